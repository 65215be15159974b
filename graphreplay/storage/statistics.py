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
from graphreplay.storage.store import AdjacencyList, Store

AdjacencyLists = tuple[AdjacencyList, ...]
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
    def edge_count(self, adj_lists: AdjacencyLists) -> int:
        return sum(self.store.offsets(adj_list).edge_count for adj_list in adj_lists)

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
    def most_edges(self, adj_lists: AdjacencyLists) -> int:
        """A bound on the degree of any node."""
        by_table = Counter[int]()
        for adj_list in adj_lists:
            by_table[adj_list.source_table] += self.store.offsets(adj_list).most_edges
        return max(by_table.values(), default=0)

    @_remembered
    def degree_after(self, arrival: AdjacencyLists, adj_lists: AdjacencyLists) -> float:
        """The mean degree on `adj_lists` of the nodes at which `arrival` ends, once for each arrival.

        Hubs are arrived at more often, so on a skewed graph this is far above the plain mean.
        """
        nodes, memory = self._arrivals(arrival), self.store.memory
        total, near = 0, np.isin(nodes >> 32, [adj_list.source_table for adj_list in adj_lists])
        with memory.active():
            for adj_list in adj_lists:
                rows = nodes[nodes >> 32 == adj_list.source_table] & 0xFFFFFFFF
                take = partial(_take, memory, self.store.offsets(adj_list).offsets)
                total += int((take(rows + 1) - take(rows)).sum())
        return total / max(1, int(near.sum()))


def _with_edges(store: Store, adj_lists: AdjacencyLists) -> list[AdjacencyList]:
    return [adj_list for adj_list in adj_lists if store.offsets(adj_list).edge_count]


def _arrivals(store: Store, adj_lists: AdjacencyLists) -> NDArray[np.int64]:
    """The far nodes of evenly spaced relationships."""
    parts, total = (
        [np.zeros(0, np.int64)],
        sum(store.offsets(adj_list).edge_count for adj_list in adj_lists),
    )
    with store.memory.active():
        for adj_list in _with_edges(store, adj_lists):
            side, adjacency = (
                store.offsets(adj_list),
                store.adjacency(adj_list.edge_table, adj_list.forward),
            )
            count = -(-_SAMPLE * side.edge_count // total)
            spaced = (2 * np.arange(count) + 1) * side.edge_count // (2 * count)
            places = int(side.offsets[0]) + spaced
            tables: Any = adj_list.neighbour_tables[0]
            if len(adj_list.neighbour_tables) > 1:
                tables = _take(store.memory, adjacency.neighbour_tables, places)
            parts.append(tables << 32 | _take(store.memory, adjacency.neighbour_rows, places))
    return np.concatenate(parts)


def _take(memory: Memory, array: Array, places: NDArray[np.int64]) -> NDArray[np.int64]:
    return memory.get(array[memory.put(places)]).astype(np.int64)
