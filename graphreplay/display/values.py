"""The host's values as short text. The cost follows what is shown, not the size of the value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from graphreplay.common import iso8601
from graphreplay.common.durations import Duration
from graphreplay.common.errors import QueryError
from graphreplay.common.text import visible
from graphreplay.common.types import Kind
from graphreplay.display.page import TableCell
from graphreplay.functions.values import EntityRef, PathValue
from graphreplay.host.graph import end_of
from graphreplay.results.heads import CutList
from graphreplay.storage.device import DeviceTable
from graphreplay.storage.store import End, Store
from graphreplay.storage.values import host_value

_NAMING = ("name", "title", "label", "caption", "full_name", "username", "firstname", "first_name")
_CELL = 80


def cell(store: Store, value: Any) -> TableCell:
    if value is None:
        return TableCell("null", is_faint=True)
    return TableCell(as_text(store, value, _CELL), is_number(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def number_text(number: int | float | Decimal, digits: int = 4) -> str:
    """With separators. Floats have so many digits, or all those before the point."""
    if isinstance(number, float):
        return f"{number:,.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:,.{digits}g}"
    return f"{number:,f}" if isinstance(number, Decimal) else f"{number:,}"


def in_full(store: Store, value: Any) -> str:
    return value if isinstance(value, str) else "".join(_pieces(store, value))


def as_text(store: Store, value: Any, most: int) -> str:
    """Strings are quoted only inside other values."""
    if isinstance(value, str):
        return visible(value, most)
    items = value.total if isinstance(value, CutList) else len(value) if type(value) is list else 0
    text, count = "", f" ({items:,} items)" if items > 1 else ""
    for piece in _pieces(store, value):
        if len(text := text + piece) > most:
            return visible(text, most) + count
    return visible(text, most)


def read(store: Store, entity: EntityRef, name: str) -> Any:
    table = store.tables(entity.kind)[entity.table]
    if name not in table.types:
        return None
    held = table.properties  # indexing a DeviceTable would fetch the whole column
    column = held.held[name] if isinstance(held, DeviceTable) else held[name]
    try:
        return host_value(column[entity.row])
    except (QueryError, pa.ArrowException):  # such as a date past the year 9999
        return f"<{column.type}>"


def properties(store: Store, entity: EntityRef) -> Iterator[tuple[str, Any]]:
    for name in store.tables(entity.kind)[entity.table].types:
        if (value := read(store, entity, name)) is not None:
            yield name, value


def label_of(store: Store, entity: EntityRef) -> str:
    if entity.kind is Kind.NODE:
        return ":".join(store.nodes[entity.table].labels)
    return store.edges[entity.table].type


def name_of(store: Store, node: EntityRef) -> Any:
    """What a reader would call a node."""
    table = store.nodes[node.table]
    columns = {name.lower(): name for name in table.types}
    names = (read(store, node, columns[name]) for name in _NAMING if name in columns)
    name = next((name for name in names if isinstance(name, str) and name), None)
    return name or key_of(store, node)


def key_of(store: Store, node: EntityRef) -> Any:
    return store.nodes[node.table].key_column[node.row].as_py()


def _pieces(store: Store, value: Any) -> Iterator[str]:
    match value:
        case None | bool():
            yield "null" if value is None else str(value).lower()
        case float():
            yield repr(float(f"{value:.10g}"))
        case str() | bytes():
            yield repr(value[: 2 * _CELL])
        case list() | tuple():
            yield from _listed(store, "[]", ((None, item) for item in value))
        case dict():
            yield from _listed(store, "{}", value.items())
        case EntityRef():
            label, own = label_of(store, value), properties(store, value)
            start, end = "()" if value.kind is Kind.NODE else "[]"
            yield f"{start}:{label}" if label else start
            if first := next(own, None):
                yield " " * bool(label)
                yield from _listed(store, "{}", (pair for part in ([first], own) for pair in part))
            yield end
        case PathValue():
            yield from _path(store, value)
        case Duration():
            yield iso8601.text_of(value)
        case Decimal():
            yield f"{value:f}"
        case _:
            yield str(value)


def _listed(store: Store, brackets: str, items: Iterable[tuple[Any, Any]]) -> Iterator[str]:
    yield brackets[0]
    for number, (name, item) in enumerate(items):
        yield ", " * bool(number) + ("" if name is None else f"{name}: ")
        yield from _pieces(store, item)
    yield brackets[1]


def _path(store: Store, path: PathValue) -> Iterator[str]:
    node = path.first
    yield f"({as_text(store, name_of(store, node), 24)})"
    for edge in path.edges:
        source, target = (end_of(store, edge, end) for end in End)
        link = f"-[:{label_of(store, edge)}]-"
        link, node = (f"{link}>", target) if source == node else (f"<{link}", source)
        yield f"{link}({as_text(store, name_of(store, node), 24)})"
