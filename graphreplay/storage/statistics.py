"""A stored graph's sizes, degrees and samples, each worked out when the planner first asks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache, partial, wraps
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.types import Entity, Type
from graphreplay.storage.device import DeviceArray, columns_in
from graphreplay.storage.encodings import encoding_of
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.store import AdjacencyList, Store
from graphreplay.storage.tables import Table

AdjacencyLists = tuple[AdjacencyList, ...]
F = TypeVar("F", bound=Callable[..., Any])

_SAMPLE, _RUN = 512, 16
_SMALL_GRAPH, _MOST_KINDS = 10_000, 64
_MAX_DRIFT, _FEW_ROWS = 10, 1_000


def statistics_of(store: Store) -> Statistics | None:
    """None for a small graph, which gets plain plans so that other graphs share them."""
    return Statistics(store) if sum(_first_sizes(store)) >= _SMALL_GRAPH else None


def carry_over(earlier: Store, store: Store) -> None:
    """A snapshot keeps its predecessor's statistics, and so its plans, until sizes drift."""
    first, now = np.add(_first_sizes(earlier), _FEW_ROWS), np.add(_sizes(store), _FEW_ROWS)
    if len(first) == len(now) and (np.maximum(first / now, now / first) <= _MAX_DRIFT).all():
        store.statistics = earlier.statistics


def _sizes(store: Store) -> list[int]:
    return [table.size for table in (*store.nodes, *store.edges)]


def _first_sizes(store: Store) -> list[int]:
    return list(store.statistics.setdefault("sizes", _sizes(store)))


def _memoised(method: F) -> F:
    @wraps(method)
    def memoised(self: Statistics, *arguments: Hashable) -> Any:
        if (key := (method.__name__, *arguments)) not in self.store.statistics:
            self.store.statistics[key] = method(self, *arguments)
        return self.store.statistics[key]

    return memoised  # type: ignore[return-value]


class Statistics:
    """A plan may be slow if these are wrong, but it is right whatever they say.

    The host does the arithmetic, as CuPy would compile a kernel for each step at a first query.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._neighbours = cache(partial(_sample_neighbours, store))

    @_memoised
    def size(self, tables: tuple[int, ...]) -> int:
        return max(1, sum(self.store.nodes[table].size for table in tables))

    @_memoised
    def edge_count(self, adj_lists: AdjacencyLists) -> int:
        return sum(self.store.offsets(adj_list).edge_count for adj_list in adj_lists)

    @_memoised
    def matches(self, tables: tuple[int, ...], name: str) -> float:
        """The number of nodes in which a property equals some one value."""
        nodes = [self.store.nodes[table] for table in tables]
        return sum(table.size * table.match_rate(name) for table in nodes)

    def match_rate(self, tables: tuple[int, ...], name: str) -> float:
        return self.matches(tables, name) / self.size(tables)

    @_memoised
    def edge_table_size(self, tables: tuple[int, ...]) -> int:
        return max(1, sum(self.store.edges[table].size for table in tables))

    @_memoised
    def edge_match_rate(self, tables: tuple[int, ...], name: str) -> float:
        edges = [self.store.edges[table] for table in tables]
        return sum(t.size * t.match_rate(name) for t in edges) / self.edge_table_size(tables)

    @_memoised
    def has_few_values(self, entity: Entity, name: str) -> bool:
        """Whether nearly all rows of a string property are encoded anyway when it is first read."""
        tables = [self.store.tables(entity.kind)[number] for number in entity.tables]
        having = [table for table in tables if name in table.types]
        coded = sum(table.size for table in having if table.is_repetitive(name))
        return coded > 0.9 * sum(table.size for table in having)

    @_memoised
    def is_category(self, entity: Entity, name: str) -> bool:
        """Whether a string property has so few values that it may stand for labels or types."""
        tables = [self.store.tables(entity.kind)[number] for number in entity.tables]
        having = [table for table in tables if name in table.types]
        are_coded = bool(having) and all(table.is_repetitive(name) for table in having)
        return are_coded and all(len(t.encoded(name).dictionary) <= _MOST_KINDS for t in having)

    @_memoised
    def sample(self, entity: Entity, name: str, type_: Type) -> pa.Array | None:
        """Values of a property from all over its tables, unless Arrow cannot give them one type."""
        tables = [self.store.tables(entity.kind)[number] for number in entity.tables]
        total = sum(table.size for table in tables)
        if not total or types.is_nested(type_) or type_ is types.DYNAMIC:
            return None
        if not (arrow := encoding_of(type_).arrow):
            return None
        parts = (_sample_of(t, name, -(-_SAMPLE * t.size // total)) for t in tables if t.size)
        try:
            return pa.concat_arrays([run for part in parts for run in part.cast(arrow).chunks])
        except pa.ArrowException:
            return None

    @_memoised
    def most_edges(self, adj_lists: AdjacencyLists) -> int:
        """A bound on the degree of any node."""
        by_table = Counter[int]()
        for adj_list in adj_lists:
            by_table[adj_list.source_table] += self.store.offsets(adj_list).most_edges
        return max(by_table.values(), default=0)

    @_memoised
    def degree_after(self, arrival: AdjacencyLists, adj_lists: AdjacencyLists) -> float:
        """The mean degree on `adj_lists` of the neighbours in `arrival`, once for each edge.

        Hubs are reached more often, so on a skewed graph this is far above the plain mean.
        """
        nodes, memory = self._neighbours(arrival), self.store.memory
        total, is_source = 0, np.isin(nodes >> 32, [one.source_table for one in adj_lists])
        with memory.active():
            for adj_list in adj_lists:
                rows = nodes[nodes >> 32 == adj_list.source_table] & 0xFFFFFFFF
                own = self.store.offsets(adj_list)
                total += int(
                    (_take(memory, own.ends, rows) - _take(memory, own.begins, rows)).sum()
                )
        return total / max(1, int(is_source.sum()))


class Proportions(Statistics):
    """Those of a graph like this one, but large and with no hubs. They suit a plain plan."""

    def size(self, tables: tuple[int, ...]) -> int:
        return _SMALL_GRAPH * super().size(tables)

    def edge_count(self, adj_lists: AdjacencyLists) -> int:
        return _SMALL_GRAPH * super().edge_count(adj_lists)

    def match_rate(self, tables: tuple[int, ...], name: str) -> float:
        return _SMALL_GRAPH * super().match_rate(tables, name)

    def sample(self, entity: Entity, name: str, type_: Type) -> None:
        return None

    def degree_after(self, arrival: AdjacencyLists, adj_lists: AdjacencyLists) -> float:
        sources = tuple({adj_list.source_table for adj_list in adj_lists})
        return self.edge_count(adj_lists) / self.size(sources)


def _spaced(count: int, size: int) -> NDArray[np.int64]:
    """So many evenly spaced numbers below `size`."""
    return (2 * np.arange(count) + 1) * size // (2 * count)


def _sample_of(table: Table, name: str, count: int) -> pa.ChunkedArray:
    """About `count` values, at a cost that does not grow with the table."""
    if name not in table.types:
        return pa.chunked_array([pa.nulls(count)])
    column, rows = columns_in(table.properties)[name], _spaced(count, table.size)
    if isinstance(column, DeviceArray):
        return pa.chunked_array([column.take(rows).on_host])
    if column.num_chunks == 1 and not pa.types.is_string_view(column.type):
        return pa.chunked_array([column.chunk(0).take(rows)])
    # Arrow may join all the chunks to take from them, and a call for each row is too slow.
    runs = (column.slice(first, min(count, _RUN)) for first in rows[::_RUN].tolist())
    return pa.chunked_array([chunk for run in runs for chunk in run.chunks], column.type)


def _sample_neighbours(store: Store, adj_lists: AdjacencyLists) -> NDArray[np.int64]:
    """Those of evenly spaced relationships."""
    parts = [np.zeros(0, np.int64)]
    total = sum(store.offsets(adj_list).edge_count for adj_list in adj_lists)
    with store.memory.active():
        for adj_list in adj_lists:
            if not (own := store.offsets(adj_list)).positions:
                continue
            adjacency = store.adjacency_of(adj_list)
            count = -(-_SAMPLE * own.edge_count // total)
            places = own.positions.start + _spaced(count, len(own.positions))
            tables: Any = adj_list.neighbour_tables[0]
            if len(adj_list.neighbour_tables) > 1:
                tables = _take(store.memory, adjacency.neighbour_tables, places)
            parts.append(tables << 32 | _take(store.memory, adjacency.neighbour_rows, places))
    return np.concatenate(parts)


def _take(memory: Memory, array: Array, places: NDArray[np.int64]) -> NDArray[np.int64]:
    return memory.get(array[memory.put(places)]).astype(np.int64)
