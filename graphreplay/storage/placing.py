"""Which of a store's tables each new one stands for: its number, or None if it is a further one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from graphreplay.errors import DataError
from graphreplay.storage.loading import labels_of
from graphreplay.storage.store import Store
from graphreplay.storage.tables import Edges, Nodes

_EdgeName = tuple[str, str | None, str | None]


def node_places(store: Store, specs: Sequence[Nodes], append: bool) -> list[int | None]:
    old = [frozenset(table.labels) for table in store.nodes]
    return _places(old, [frozenset(labels_of(spec)) for spec in specs], specs, append)


def edge_places(store: Store, specs: Sequence[Edges], append: bool) -> list[int | None]:
    old = [(table.type, *table.end_labels) for table in store.edges]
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
    """Labels at the ends tell tables of one type apart. One that is left out fits any."""
    own = spec.type, spec.source_label, spec.target_label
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
