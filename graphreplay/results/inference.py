"""Arrow columns for values that have no one type, which only Python can go through."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from graphreplay.common.errors import UnsupportedError
from graphreplay.results.entities import Node, Path, Relationship


def column_of(name: str, values: Sequence[Any]) -> pa.Array:
    """Entities become structs, and values of mixed types a union."""
    classes = list(dict.fromkeys(type(value) for value in values if value is not None))
    try:
        if len(classes) > 1:
            return _union(values, classes)
        if classes == [int] and max(filter(None, values), default=0) >= 2**63:
            return pa.array(values, pa.uint64())
        return pa.array([_plain(value) for value in values])
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        message = f"column {name!r} has no single Arrow type ({error})"
        raise UnsupportedError(message, hint="Use rows() or to_pandas().") from None


def _union(values: Sequence[Any], classes: list[type]) -> pa.Array:
    codes = [0 if value is None else classes.index(type(value)) for value in values]
    children = [
        pa.array([_plain(v) if type(v) is class_ else None for v in values]) for class_ in classes
    ]
    return pa.UnionArray.from_sparse(pa.array(codes, pa.int8()), children)


def _plain(value: Any) -> Any:
    if isinstance(value, Node):
        return {"labels": value.labels, "properties": value.properties}
    if isinstance(value, Relationship):
        ends = {"source": _plain(value.source), "target": _plain(value.target)}
        return {"type": value.type, "properties": value.properties, **ends}
    if isinstance(value, Path):
        return _plain({"nodes": list(value.nodes), "relationships": list(value.relationships)})
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        classes = set(map(type, value))
        if Decimal in classes and classes <= {Decimal, int, float, type(None)}:
            number = float if float in classes else Decimal
            return [None if item is None else number(item) for item in value]
        return [_plain(item) for item in value]
    return value
