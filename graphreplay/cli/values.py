"""The values of an answer as JSON, and as text for people."""

from __future__ import annotations

import base64
import datetime as dt
import json
import math
from typing import Any

from graphreplay.common import iso8601
from graphreplay.results.entities import Node, Path, Relationship


def as_json(value: Any) -> Any:
    """Entities have the fields of their classes. What JSON lacks becomes a string."""
    match value:
        case None | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else json.dumps(value)
        case list() | tuple():
            return [*map(as_json, value)]
        case dict():
            return {str(name): as_json(item) for name, item in value.items()}
        case Node() | Relationship() | Path():
            return {name: as_json(getattr(value, name)) for name in value.__match_args__}
        case dt.date() | dt.time():
            return value.isoformat()
        case dt.timedelta():
            return iso8601.text_of(value)
        case bytes():
            return base64.b64encode(value).decode()
    return str(value)


def json_text(value: Any) -> str:
    return json.dumps(as_json(value), ensure_ascii=False)


def cell_text(value: Any) -> str:
    """For CSV, where a string needs no quotes of its own."""
    if value is None:
        return ""
    plain = value if type(value) is str else as_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def readable(value: Any) -> str:
    """As Cypher writes it."""
    match value:
        case None | str():
            return json_text(value)
        case list() | tuple():
            return f"[{', '.join(map(readable, value))}]"
        case dict():
            return f"{{{', '.join(f'{name}: {readable(item)}' for name, item in value.items())}}}"
        case Node():
            return f"({_inside(value.labels, value.properties)})"
        case Relationship():
            return f"[{_inside((value.type,), value.properties)}]"
        case Path():
            text = readable(value.nodes[0])
            for step, node in zip(value.relationships, value.nodes[1:], strict=True):
                arrow = "-{}->" if step.target == node else "<-{}-"
                text += arrow.format(readable(step)) + readable(node)
            return text
    return cell_text(value)


def _inside(names: tuple[str, ...], properties: dict[str, Any]) -> str:
    labels = "".join(f":{name}" for name in names)
    return f"{labels} {readable(properties)}".lstrip() if properties else labels
