"""The procedures that describe a graph, and SHOW. Each is a table of constants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from graphreplay.common import types
from graphreplay.common.types import BOOLEAN, STRING, Kind, ListOf, Type
from graphreplay.frontend.cypher import functions
from graphreplay.storage.device import columns_in
from graphreplay.storage.store import Store

_STRINGS = ListOf(STRING)
_TYPE_NAMES = {
    "integer": "Long",
    "float": "Double",
    "decimal": "Double",
    "datetime": "DateTime",
    "local datetime": "LocalDateTime",
    "fixed duration": "Duration",
    "value of any type": "Any",
}
"""Neo4j's, where they are not ours in camel case."""


class Listing(NamedTuple):
    columns: dict[str, Type]
    rows: Callable[[Store, Sequence[str]], Iterable[Sequence[Any]]]
    """Given the graph, and the names of its procedures. Missing values at the end are null."""
    shown: int | None = None
    """How many columns it has without a YIELD."""


def _filled(store: Store, kind: Kind) -> Iterator[tuple[Sequence[str], Any]]:
    """The tables that have rows, each with its labels or its type."""
    pairs = zip(store.names(kind), store.tables(kind), strict=True)
    return ((names, table) for names, table in pairs if table.size)


def _names(kind: Kind, store: Store, _: object) -> list[tuple[str]]:
    return sorted({(name,) for names, _ in _filled(store, kind) for name in names if name})


def _property_keys(store: Store, _: object) -> list[tuple[str]]:
    return sorted(
        {(key,) for kind in Kind for _, table in _filled(store, kind) for key in table.types}
    )


def _type_name(type_: Type) -> str:
    if isinstance(type_, ListOf):
        return f"{_type_name(type_.item)}Array"
    return _TYPE_NAMES.get(str(type_), str(type_).title().replace(" ", ""))


def _properties(kind: Kind, store: Store, _: object) -> Iterator[Sequence[Any]]:
    by_names = defaultdict(list)
    for names, table in _filled(store, kind):
        by_names[tuple(sorted(names))].append(table)
    for names, tables in sorted(by_names.items()):
        title = "".join(f":`{name.replace('`', '``')}`" for name in names)
        start = [title, [*names]] if kind is Kind.NODE else [title]
        held = defaultdict(list)
        for table in tables:
            for key, column in columns_in(table.properties).items():
                if column.null_count < table.size and table.types[key] is not types.NULL:
                    held[key].append((_type_name(table.types[key]), column.null_count))
        for key, found in held.items():
            is_mandatory = len(found) == len(tables) and not any(nulls for _, nulls in found)
            yield *start, key, sorted({name for name, _ in found}), is_mandatory
        if not held:
            yield *start, None, None, False


def _functions(store: Store, _: object) -> Iterator[Sequence[Any]]:
    for name, category in sorted(functions.by_category()):
        yield name, category, None, True, category == "Aggregating", False


def _procedures(store: Store, names: Sequence[str]) -> Iterator[Sequence[Any]]:
    own = (name for name in LISTINGS if name.startswith("db."))
    return ((name, None, "READ", False, False, False) for name in sorted([*own, *names]))


_OF_PROPERTIES: dict[str, Type] = {
    "propertyName": STRING,
    "propertyTypes": _STRINGS,
    "mandatory": BOOLEAN,
}
_UNKNOWN: dict[str, Type] = {
    **dict.fromkeys(("signature", "returnDescription", "deprecatedBy"), STRING),
    **dict.fromkeys(("argumentDescription", "rolesExecution", "rolesBoostedExecution"), _STRINGS),
}
_OF_FUNCTIONS: dict[str, Type] = {
    **dict.fromkeys(("name", "category", "description"), STRING),
    **dict.fromkeys(("isBuiltIn", "aggregating", "isDeprecated"), BOOLEAN),
    **_UNKNOWN,
}
_OF_PROCEDURES: dict[str, Type] = {
    **dict.fromkeys(("name", "description", "mode"), STRING),
    **dict.fromkeys(("worksOnSystem", "admin", "isDeprecated"), BOOLEAN),
    **_UNKNOWN,
    "option": STRING,
}
LISTINGS = {
    "db.labels": Listing({"label": STRING}, partial(_names, Kind.NODE)),
    "db.relationshipTypes": Listing(
        {"relationshipType": STRING}, partial(_names, Kind.RELATIONSHIP)
    ),
    "db.propertyKeys": Listing({"propertyKey": STRING}, _property_keys),
    "db.schema.nodeTypeProperties": Listing(
        {"nodeType": STRING, "nodeLabels": _STRINGS, **_OF_PROPERTIES},
        partial(_properties, Kind.NODE),
    ),
    "db.schema.relTypeProperties": Listing(
        {"relType": STRING, **_OF_PROPERTIES}, partial(_properties, Kind.RELATIONSHIP)
    ),
    "show functions": Listing(_OF_FUNCTIONS, _functions, shown=3),
    "show user-defined functions": Listing(_OF_FUNCTIONS, lambda *_: (), shown=3),
    "show procedures": Listing(_OF_PROCEDURES, _procedures, shown=4),
}
