"""A stored graph's sizes and degrees, each worked out when the planner first asks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache, partial, wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphreplay.storage.device import held_in
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.store import Leg, Store

Legs = tuple[Leg, ...]
F = TypeVar("F", bound=Callable[..., Any])

_SAMPLE = 512
_SMALL_GRAPH = 10_000
_FAR, _FEW_ROWS = 10, 1_000


def statistics_of(store: Store) -> Statistics | None:
    """None for a small graph, whose plans stay as they are so that other graphs share them."""
    return Statistics(store) if sum(_first_sizes(store)) >= _SMALL_GRAPH else None


def carry_over(earlier: Store, store: Store) -> None:
    """A snapshot keeps its predecessor's statistics, and so its plans, until they are far off."""
    first, now = np.add(_first_sizes(earlier), _FEW_ROWS), np.add(_sizes(store), _FEW_ROWS)
    if len(first) == len(now) and (np.maximum(first / now, now / first) <= _FAR).all():
        store.statistics = earlier.statistics


def _sizes(store: Store) -> list[int]:
    return [table.size for table in (*store.nodes, *store.edges)]


def _first_sizes(store: Store) -> list[int]:
    return list(store.statistics.setdefault("sizes", _sizes(store)))


def _remembered(method: F) -> F:
    @wraps(method)
    def recall(self: Statistics, *arguments: Hashable) -> Any:
        if (key := (method.__name__, *arguments)) not in self.store.statistics:
            self.store.statistics[key] = method(self, *arguments)
        return self.store.statistics[key]

    return recall  # type: ignore[return-value]


class Statistics:
    """A plan may be slow if these are wrong, but it is right whatever they say.

    The host does the arithmetic, as CuPy would compile a kernel for each step at a first query.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._arrivals = cache(partial(_arrivals, store))

    @_remembered
    def size(self, tables: tuple[int, ...]) -> int:
        return max(1, sum(self.store.nodes[table].size for table in tables))

    @_remembered
    def edge_count(self, legs: Legs) -> int:
        return sum(self.store.side(leg).edge_count for leg in legs)

    @_remembered
    def matches(self, tables: tuple[int, ...], name: str) -> float:
        """The number of nodes in which a property equals some one value."""
        nodes = [self.store.nodes[table] for table in tables]
        return sum(table.size * table.match_rate(name) for table in nodes)

    def match_rate(self, tables: tuple[int, ...], name: str) -> float:
        return self.matches(tables, name) / self.size(tables)

    @_remembered
    def column_bytes(self, tables: tuple[int, ...], name: str) -> int:
        return sum(held_in(self.store.nodes[table].properties)[name].nbytes for table in tables)

    @_remembered
    def most_edges(self, legs: Legs) -> int:
        """A bound on the degree of any node."""
        by_table = Counter[int]()
        for leg in legs:
            by_table[leg.near_table] += self.store.side(leg).most_edges
        return max(by_table.values(), default=0)

    @_remembered
    def degree_after(self, arrival: Legs, legs: Legs) -> float:
        """The mean degree on `legs` of the nodes at which `arrival` ends, once for each arrival.

        Hubs are arrived at more often, so on a skewed graph this is far above the plain mean.
        """
        nodes, memory = self._arrivals(arrival), self.store.memory
        total, near = 0, np.isin(nodes >> 32, [leg.near_table for leg in legs])
        with memory.active():
            for leg in legs:
                rows = nodes[nodes >> 32 == leg.near_table] & 0xFFFFFFFF
                take = partial(_take, memory, self.store.side(leg).offsets)
                total += int((take(rows + 1) - take(rows)).sum())
        return total / max(1, int(near.sum()))


def _with_edges(store: Store, legs: Legs) -> list[Leg]:
    return [leg for leg in legs if store.side(leg).edge_count]


def _arrivals(store: Store, legs: Legs) -> NDArray[np.int64]:
    """The far nodes of evenly spaced relationships."""
    parts, total = [np.zeros(0, np.int64)], sum(store.side(leg).edge_count for leg in legs)
    with store.memory.active():
        for leg in _with_edges(store, legs):
            side, adjacency = store.side(leg), store.adjacency(leg.edge_table, leg.forward)
            count = -(-_SAMPLE * side.edge_count // total)
            spaced = (2 * np.arange(count) + 1) * side.edge_count // (2 * count)
            places = int(side.offsets[0]) + spaced
            tables: Any = leg.far_tables[0]
            if len(leg.far_tables) > 1:
                tables = _take(store.memory, adjacency.far_tables, places)
            parts.append(tables << 32 | _take(store.memory, adjacency.far_rows, places))
    return np.concatenate(parts)


def _take(memory: Memory, array: Array, places: NDArray[np.int64]) -> NDArray[np.int64]:
    return memory.get(array[memory.put(places)]).astype(np.int64)
