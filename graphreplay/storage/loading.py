"""Checking users' tables and building the stored form of a graph from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.errors import DataError, suggestion, warn
from graphreplay.storage.adjacency import build_adjacency
from graphreplay.storage.keys import MISSING, build_index, find_rows, refuse_duplicates
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.store import EdgeTable, NodeTable, Store
from graphreplay.storage.tables import Edges, Input, Nodes, copied, listed, read_table

MAX_NODES = 2**31 - 2
MAX_TABLE_EDGES = 2**32 - 1
MAX_NODE_TABLES = 2**16

_DROP_ADVICE = 'Pass dangling="drop" to leave such edges out.'


def load(nodes: Sequence[Nodes], edges: Sequence[Edges], memory: Memory, drop: bool) -> Store:
    if len(nodes) > MAX_NODE_TABLES:
        raise DataError(f"A graph holds at most {MAX_NODE_TABLES:,} node tables.")
    with memory.active():
        node_tables = [_load_nodes(spec, number, memory) for number, spec in enumerate(nodes)]
        bases = np.cumsum([0, *(table.size for table in node_tables)], dtype=np.int64)
        if bases[-1] > MAX_NODES:
            raise DataError(f"A graph holds at most {MAX_NODES:,} nodes, not {bases[-1]:,}.")
        loader = _EdgeLoader(node_tables, bases, memory, drop)
        edge_tables = [loader.load(spec, number) for number, spec in enumerate(edges)]
    return Store(node_tables, edge_tables, bases, memory)


def _read(spec: Nodes | Edges, place: str, names: Sequence[str], keys: Sequence[str]) -> Input:
    if not all(isinstance(name, str) for name in names):
        raise DataError(f"{place}: labels and types must be strings, not {names!r}.")
    title = f"Table {place}" + (f" ({':'.join(names)})" if names else "")
    if isinstance(spec.table, Input):
        return spec.table
    return read_table(spec.table, title, keys, listed(spec.properties))


def _load_nodes(spec: Nodes, number: int, memory: Memory) -> NodeTable:
    if not isinstance(spec, Nodes):
        raise DataError(f"nodes[{number}] is a {type(spec).__name__}; wrap it in Nodes(...).")
    labels = (spec.labels,) if isinstance(spec.labels, str) else tuple(dict.fromkeys(spec.labels))
    table = _read(spec, f"nodes[{number}]", labels, [spec.key])
    keys = copied(table.keys(spec.key))
    table.refuse_nulls(spec.key, keys, "key")
    refuse_duplicates(table, spec.key, keys)
    properties = table.properties(spec.properties)
    if spec.key in properties.column_names:
        properties = properties.set_column(properties.column_names.index(spec.key), spec.key, keys)
    index = build_index(keys, memory)
    return NodeTable(table.title, len(keys), properties, labels, spec.key, keys, index)


@dataclass(frozen=True)
class _EdgeLoader:
    nodes: list[NodeTable]
    bases: NDArray[np.int64]
    memory: Memory
    drop: bool

    def load(self, spec: Edges, number: int) -> EdgeTable:
        if not isinstance(spec, Edges):
            raise DataError(f"edges[{number}] is a {type(spec).__name__}; wrap it in Edges(...).")
        table = _read(spec, f"edges[{number}]", [spec.type], [spec.source, spec.target])
        if len(table.data) > MAX_TABLE_EDGES:
            raise DataError(f"{table.title} has over {MAX_TABLE_EDGES:,} rows. Split it.")
        sources = self._resolve(table, spec.source, spec.source_label)
        targets = self._resolve(table, spec.target, spec.target_label)
        if self.drop and not (found := (sources != MISSING) & (targets != MISSING)).all():
            kept = np.flatnonzero(self.memory.get(found))
            warn(
                f"{table.title}: dropped {len(found) - len(kept):,} of {len(found):,} "
                f"{spec.type} edges whose source or target is not a node."
            )
            table, sources, targets = table.take(kept), sources[found], targets[found]
        return EdgeTable(
            table.title,
            len(sources),
            table.properties(spec.properties, but=(spec.source, spec.target)),
            spec.type,
            self.memory.get(sources),
            self.memory.get(targets),
            forward=build_adjacency(sources, targets, self.bases, self.memory),
            backward=build_adjacency(targets, sources, self.bases, self.memory),
            end_names=(spec.source, spec.target),
        )

    def _resolve(self, table: Input, column: str, label: str | None) -> Array:
        """The ordinal of the node that each key in `column` names."""
        xp = self.memory.xp
        keys = table.keys(column)
        candidates = self._candidates(table, label)
        ordinals = xp.full(len(keys), MISSING, xp.int32)
        for number in candidates:
            rows = find_rows(self.nodes[number].keys, keys, self.memory)
            if (twice := (rows != MISSING) & (ordinals != MISSING)).any():
                row = int(twice.argmax())
                other = self.nodes[np.searchsorted(self.bases, int(ordinals[row]), "right") - 1]
                raise table.error(
                    column,
                    row,
                    f"key {keys[row].as_py()!r} is in both {other.title} "
                    f"and {self.nodes[number].title}",
                    "Say which is meant with source_label and target_label.",
                )
            ordinals = xp.where(rows == MISSING, ordinals, rows + int(self.bases[number]))
        if not self.drop and (missing := ordinals == MISSING).any():
            table.refuse_nulls(column, keys, "key", _DROP_ADVICE)
            row = int(missing.argmax())
            problem = (
                f"no {label + ' ' if label else ''}node has the key {keys[row].as_py()!r} "
                f"({int(missing.sum()):,} of {len(keys):,} edges dangle)"
            )
            raise table.error(column, row, problem, self._advice(keys, candidates))
        return ordinals

    def _candidates(self, table: Input, label: str | None) -> list[int]:
        numbers = [n for n, nodes in enumerate(self.nodes) if label in (None, *nodes.labels)]
        if label is not None and not numbers:
            hint = suggestion(str(label), (name for nodes in self.nodes for name in nodes.labels))
            problem = f"{table.title} refers to the label {label!r}, which no node table has."
            raise DataError(f"{problem} {hint}" if hint else problem)
        return numbers

    def _advice(self, keys: pa.Array, candidates: list[int]) -> str:
        held = {self.nodes[number].keys.type for number in candidates if self.nodes[number].size}
        if held and keys.type not in held:
            return "One side has integer keys and the other has strings; convert one of them."
        return _DROP_ADVICE
