"""What the log reads from a query without parsing it: its parameters and its shape.

The text may be in PyGraphistry's dialect, or wrong, so it is only split into tokens.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from graphreplay.querylog.log import LogEntry
from graphreplay.querylog.values import Json

_TOKEN = re.compile(
    r"""(?P<name>`[^`]*` | \$\s*(?P<parameter>\w+|(?:`[^`]*`)+))
      | (?P<value>'(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*"
          | (?:(?<![\w)\]])-)?\b\d\w*(?:\.\d\w*)?(?:(?<=[eE])[+-]\d+)?)
      | (?:\s|//[^\n]*|/\*.*?\*/)+""",
    re.VERBOSE | re.DOTALL,
)
_LIST = re.compile(r"\[ ?\?(?: ?, ?\?)* ?\]")
_FILTERS = ("filter_dict", "edge_match", "source_node_match", "destination_node_match")


def used_parameters(params: Mapping[str, Any], cypher: str) -> dict[str, Any]:
    """Only these are logged, as the others may be secrets that the query has no use for."""
    return {name: params[name] for name in _parameters_in(cypher) if name in params}


@lru_cache(1024)
def _parameters_in(cypher: str) -> tuple[str, ...]:
    names = filter(None, (token["parameter"] for token in _TOKEN.finditer(cypher)))
    return tuple(name[1:-1].replace("``", "`") if name[0] == "`" else name for name in names)


def shape_of(entry: LogEntry) -> str:
    """The call's query, with a `?` for each value."""
    arguments = entry.arguments
    if entry.call == "run_all":
        texts = {text for text, _ in arguments["tasks"]}
        return "run_all: " + "; ".join(sorted({*map(_cypher, texts)}))
    if entry.call in ("query", "many"):
        text = _cypher(str(arguments.get("query")))
        return text if entry.call == "query" else f"many: {text}"
    ignored = ("timeout", "mode", "params")
    given = {name: value for name, value in arguments.items() if name not in ignored}
    with suppress(KeyError, TypeError, ValueError):
        given["query"] = json.loads(given["query"])
    return f"{entry.call}: {_fields(given, is_filter=False)}"


def _cypher(text: str) -> str:
    lifted = _TOKEN.sub(lambda found: found["name"] or ("?" if found["value"] else " "), text)
    return _LIST.sub("[?]", lifted).strip()


def _gfql(data: Json, is_filter: bool) -> str:
    match data:
        case {"$gfql": [_, inner]} | {"$tuple": inner}:
            return _gfql(inner, is_filter)
        case {"$object": [path, fields]}:
            return f"{path.rpartition('.')[2]}({_fields(fields, is_filter)})"
        case {"type": str(type_)} if not is_filter or type_[:1].isupper():
            fields = {name: value for name, value in data.items() if name != "type"}
            return f"{type_}({_fields(fields, is_filter)})"
        case dict() if not any(name.startswith("$") for name in data):
            return f"{{{_fields(data, is_filter)}}}"
        case list() if not is_filter:
            return f"[{', '.join(_gfql(item, is_filter) for item in data)}]"
        case str() if not is_filter:
            return _cypher(data)
        case bool() if not is_filter:
            return str(data)
    return "?"


def _fields(fields: dict[str, Json], is_filter: bool) -> str:
    parts = []
    for name, value in fields.items():
        if is_filter or (value is not False and value not in (None, [], {})):
            shown = _gfql(value, is_filter or name in _FILTERS)
            is_plain = name in ("query", "ops", "chain", "filter_dict", "direction", "val")
            parts.append(shown if is_plain else f"{name}={shown}")
    return ", ".join(parts)
