"""Which of a store's tables each new one stands for: its number, or None if it is a further one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from graphreplay.common.errors import DataError
from graphreplay.io.loading import id_space_of, labels_of
from graphreplay.io.tables import Edges, Nodes
from graphreplay.storage.store import Store

_NodeName = tuple[frozenset[str], str]
_EdgeName = tuple[str | None, ...]


def node_places(store: Store, specs: Sequence[Nodes], append: bool) -> list[int | None]:
    old = [(frozenset(table.labels), table.id_space) for table in store.nodes]
    return _places(old, [_node_name(old, spec) for spec in specs], specs, append)


def id_spaces_meet(a: str, b: str) -> bool:
    """A table that names no ID space stands for nodes in any space."""
    return a == b or not (a and b)


def _node_name(known: list[_NodeName], spec: Nodes) -> _NodeName:
    own = frozenset(labels_of(spec)), id_space_of(spec)
    if own in known:
        return own
    fitting = (name for name in known if name[0] == own[0] and id_spaces_meet(name[1], own[1]))
    return next(fitting, own)


def edge_places(store: Store, specs: Sequence[Edges], append: bool) -> list[int | None]:
    old = [(t.type, *t.end_labels, *map(t.id_spaces.get, t.end_names)) for t in store.edges]
    return _places(old, [_name_among(old, spec) for spec in specs], specs, append)


def _places(
    old: Sequence[Hashable], new: Sequence[Hashable], specs: Sequence[Nodes | Edges], append: bool
) -> list[int | None]:
    numbers = defaultdict(list)
    for number, name in enumerate(old):
        numbers[name].append(number)
    if append:
        return [numbers[name][-1] if numbers[name] else None for name in new]
    for spec, name in zip(specs, new, strict=True):
        if name in old and new.count(name) != old.count(name):
            raise DataError(
                f"{spec.table.title}: {new.count(name)} of the new tables stand for "
                f"{old.count(name)} of the graph's. Give one for each, or pass append=True."
            )
    return [numbers[name].pop(0) if numbers[name] else None for name in new]


def _name_among(known: list[_EdgeName], spec: Edges) -> _EdgeName:
    """Labels and ID spaces tell tables of one type apart. One that is left out fits any."""
    spaces = map(spec.table.declared.id_spaces.get, (spec.source, spec.target))
    own = spec.type, spec.source_label, spec.target_label, *spaces
    fitting = {
        name
        for name in known
        if all(a is None or b is None or a == b for a, b in zip(name, own, strict=True))
    }
    if len(fitting) > 1 and own not in fitting:
        raise DataError(
            f"{spec.table.title}: the graph has {len(fitting)} tables of this type. "
            "Say which is meant with source_label and target_label."
        )
    return fitting.pop() if len(fitting) == 1 else own
