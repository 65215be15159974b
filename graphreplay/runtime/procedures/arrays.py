"""Part of a graph as the arrays that a user's procedure is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.caching import cached_property
from graphreplay.common.errors import suggestion
from graphreplay.storage import layout
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.store import End, Store
from graphreplay.storage.tables import Table

DTYPES: dict[types.Type, str] = {types.BOOLEAN: "?", types.INTEGER: "i8", types.FLOAT: "f8"}


class GraphArrays:
    """The nodes that a CALL has chosen, numbered from zero, and the edges among them.

    Nodes are in the order of their tables and rows, and edges in the order of their sources. Each
    array that is taken from here is a copy, so the function may change it.
    """

    def __init__(self, part: GraphPart) -> None:
        self._part = part
        self.xp: Any = part.memory.xp
        """CuPy on a GPU, and NumPy on the CPU."""
        self.node_count: int = part.node_count
        self.edge_count: int = len(part.edge_rows)
        self.nodes: Mapping[str, Array] = _Properties(
            part, "node", part.nodes, slice(self.node_count)
        )
        """The properties that are numbers or booleans. One with nulls has floats, and NaN."""
        self.edges: Mapping[str, Array] = _Properties(part, "edge", part.edges, part.edge_rows)
        """Like `nodes`."""

    def __repr__(self) -> str:
        return f"<GraphArrays: {self.node_count:,} nodes, {self.edge_count:,} edges>"

    @property
    def sources(self) -> Array:
        """For each edge, the number of the node that it leaves, as int32."""
        return self._part.copy_of("sources", lambda: self._part.sources)

    @property
    def targets(self) -> Array:
        """For each edge, the number of the node that it enters, as int32."""
        return self._part.copy_of("targets", lambda: self._part.targets)

    @property
    def offsets(self) -> Array:
        """Node `n` has the edges from `offsets[n]` up to `offsets[n + 1]`, as int32."""
        part, starts = self._part, np.arange(self.node_count + 1)
        return part.copy_of("offsets", lambda: part.sources.searchsorted(starts).astype(np.int32))


class GraphPart:
    """Some node tables and edge tables. It does not keep their Store alive."""

    def __init__(self, store: Store, tables: Sequence[int], edge_tables: Sequence[int]) -> None:
        self.memory: Memory = store.memory
        edges = [store.edges[number] for number in edge_tables]
        # A part with no tables takes no rows from all of them, so that its properties have types.
        self.nodes = [store.nodes[number] for number in tables] or list(store.nodes)
        self.edges = edges or list(store.edges)
        self.node_bases, self.node_count = _bases(store.nodes, tables)
        self.edge_bases, self.all_edges = _bases(store.edges, edge_tables)
        self._held: dict[Any, Array] = {}

        numbers = np.full(store.node_count, -1, np.int32)
        for table in tables:
            first, last = store.bases[table : table + 2]
            numbers[first:last] = self.node_bases[table] + np.arange(last - first)
        sources, targets = (
            numbers[_joined([store.ordinals(n, end, store.bases) for n in edge_tables], "i4")]
            for end in End
        )
        among = np.flatnonzero((sources >= 0) & (targets >= 0))
        with self.memory.active():
            order = self.memory.get(self.memory.put(sources[among]).argsort(kind="stable"))
        self.edge_rows = among[order]
        """For each edge of the part, its place among all the rows of `edges`."""
        self.sources, self.targets = sources[self.edge_rows], targets[self.edge_rows]

    def held(self, key: Any, make: Callable[[], NDArray[Any]]) -> Array:
        if key not in self._held:
            with self.memory.apart():
                self._held.setdefault(key, self.memory.put(make()))
        return self._held[key]

    def copy_of(self, key: Any, make: Callable[[], NDArray[Any]]) -> Array:
        """CuPy has no read-only arrays, and a change to one of ours would outlast the run."""
        return self.held(key, make).copy()


class _Properties(Mapping[str, Array]):
    def __init__(self, part: GraphPart, noun: str, tables: Sequence[Table], rows: Any) -> None:
        self._part, self._noun, self._tables, self._rows = part, noun, tables, rows

    @cached_property
    def _types(self) -> dict[str, set[types.Type]]:
        names = dict.fromkeys(name for table in self._tables for name in table.types)
        return {name: {t.types.get(name, types.NULL) for t in self._tables} for name in names}

    def __contains__(self, name: Any) -> bool:
        return name in self._types and self._types[name] <= {*DTYPES, types.NULL}

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._types if name in self)

    def __repr__(self) -> str:
        return f"<Properties {list(self)}>"

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Array:
        if self._tables and name not in self._types:
            hint = suggestion(str(name), self._types) or ""
            raise KeyError(f"these {self._noun}s have no property {name!r}. {hint}".rstrip(". "))
        if self._tables and name not in self:
            raise KeyError(f"the property {name!r} is not made of numbers or booleans")
        return self._part.copy_of((self._noun, name), lambda: self._read(name))

    def _read(self, name: str) -> NDArray[Any]:
        return _joined([_numbers(table, name) for table in self._tables], "f8")[self._rows]  # type: ignore[no-any-return]


def _numbers(table: Table, name: str) -> NDArray[Any]:
    if table.types.get(name, types.NULL) is types.NULL:
        return np.full(table.size, np.nan)
    column = layout.whole(table.properties[name])
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    dtype = np.dtype("f8" if column.null_count else DTYPES[table.types[name]])
    column = column.cast(pa.from_numpy_dtype(dtype), safe=dtype.kind != "f")
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _joined(arrays: list[NDArray[Any]], dtype_of_none: str) -> NDArray[Any]:
    return np.concatenate(arrays) if arrays else np.zeros(0, dtype_of_none)


def _bases(tables: Sequence[Table], chosen: Sequence[int]) -> tuple[NDArray[np.int64], int]:
    """Where the rows of each table begin among those of the chosen ones, and their number."""
    sizes = [table.size * (number in chosen) for number, table in enumerate(tables)]
    bases = np.cumsum([0, *sizes])
    return bases, int(bases[-1])
