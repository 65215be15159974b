"""Checking users' tables and building the stored form of a graph from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common.errors import DataError, suggestion, warn
from graphreplay.common.progress import progress
from graphreplay.io.coercion import unified
from graphreplay.io.composite_keys import CompositeKey, by_spelling, column_names, key_columns
from graphreplay.io.copying import copied
from graphreplay.io.files import is_file
from graphreplay.io.frames import by_label, by_type
from graphreplay.io.tables import Edges, InputTable, Nodes, Spec, listed, read_table
from graphreplay.storage.adjacency import build_adjacency
from graphreplay.storage.device import DeviceArray, on_host, table_of
from graphreplay.storage.keys import MISSING, Keys, build_index, find_rows
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.store import Store
from graphreplay.storage.tables import EdgeTable, NodeTable, Table

MAX_NODES = 2**31 - 2
MAX_TABLE_EDGES = 2**32 - 1
MAX_NODE_TABLES = 2**16

_DROP_ADVICE = 'Pass dangling="drop" to leave such edges out.'
_TYPES_ADVICE = "One side has integer keys and the other has strings; convert one of them."


def load(nodes: Sequence[Nodes], edges: Sequence[Edges], memory: Memory, drop: bool) -> Store:
    with progress("Loading") as step:
        nodes, edges = read_all(Nodes, nodes, memory), read_all(Edges, edges, memory)
        with memory.active():
            node_tables = [load_nodes(spec, memory) for spec in _with_progress(nodes, step)]
            loader = EdgeLoader(node_tables, bases_of(node_tables), memory, drop)
            edge_tables = [loader.load(spec) for spec in _with_progress(edges, step)]
    return Store(node_tables, edge_tables, loader.bases, memory)


def _with_progress(specs: Sequence[Spec], step: Callable[[str], None]) -> Iterator[Spec]:
    for spec in specs:
        step(f"{spec.table.title}, {len(spec.table.data):,} rows")
        yield spec


def read_all(
    class_: type[Spec], specs: Sequence[Spec], memory: Memory, earlier: Iterable[Table] = ()
) -> list[Spec]:
    """The same descriptions, each with an `InputTable` as its table.

    One becomes several if its file declares a column of labels or types.

    Text files take their spelling of a name from the `earlier` tables, or else from the others.
    They take a column's type from the others with the same labels or type.
    """
    specs = [part for n, spec in enumerate(specs) for part in _read(class_, spec, n, memory)]
    groups = defaultdict(list)
    for spec, table in zip(specs, _spelled(specs, earlier), strict=True):
        groups[frozenset(_names(spec))].append(table)
    typed = {names: iter(unified(group)) for names, group in groups.items()}
    return [replace(spec, table=next(typed[frozenset(_names(spec))])) for spec in specs]


def _spelled(specs: Sequence[Nodes | Edges], earlier: Iterable[Table]) -> Iterator[InputTable]:
    tables = [spec.table for spec in specs]
    known = {name for table in earlier for name in table.properties.column_names}
    known.update(name for table in tables if not table.is_text for name in table.data.column_names)
    for spec, table in zip(specs, tables, strict=True):
        asked_for = [*key_columns(*_keys(spec)), *column_names(spec.properties)]
        yield (table := table.spelled(known, but=asked_for))
        known.update(table.data.column_names)


def _read(class_: type[Spec], spec: Spec, number: int, memory: Memory) -> list[Spec]:
    place = f"{class_.__name__.lower()}[{number}]"
    if not isinstance(spec, class_):
        problem = f"{place} is a {type(spec).__name__}; wrap it in {class_.__name__}(...)."
        raise DataError(problem + " Open a whole graph's file with Graph.open." * is_file(spec))
    names = _names(spec)
    if not all(isinstance(name, str) for name in names):
        raise DataError(f"{place}: labels and types must be strings, not {names!r}.")
    title = f"Table {place}" + (f" ({':'.join(names)})" if names else "")
    chosen, is_all = column_names(spec.properties), spec.properties is None
    table = read_table(spec.table, title, _keys(spec), chosen, memory, no_others=not is_all)
    split: Callable[..., Any] = by_label if class_ is Nodes else by_type
    return list(split(replace(spec, table=table)))


def _names(spec: Nodes | Edges) -> tuple[str, ...]:
    return labels_of(spec) if isinstance(spec, Nodes) else (spec.type,)


def _keys(spec: Nodes | Edges) -> list[str]:
    return [spec.key] if isinstance(spec, Nodes) else [spec.source, spec.target]


def labels_of(spec: Nodes) -> tuple[str, ...]:
    return tuple(dict.fromkeys(listed(spec.labels)))


def id_space_of(spec: Nodes) -> str:
    return str(spec.table.declared.id_spaces.get(spec.key, ""))


def load_nodes(spec: Nodes, memory: Memory) -> NodeTable:
    table: InputTable = spec.table
    keys = copied(table.keys(spec.key))
    table.refuse_nulls(spec.key, keys, "key")
    table.refuse_duplicates(spec.key, keys)
    properties = table.properties(spec.properties)
    for name in properties.keys() & key_columns(spec.key):
        properties[name] = keys if name == spec.key else copied(table.keys(name))
    described = table.title, len(keys), table_of(properties), labels_of(spec), spec.key
    index = build_index(keys, memory)
    return NodeTable(
        *described,
        keys,
        index,
        id_space_of(spec),
        is_text=table.is_text,
        currencies=table.currencies,
    )


def bases_of(nodes: Sequence[NodeTable]) -> NDArray[np.int64]:
    if len(nodes) > MAX_NODE_TABLES:
        raise DataError(f"A graph holds at most {MAX_NODE_TABLES:,} node tables.")
    bases = np.cumsum([0, *(table.size for table in nodes)], dtype=np.int64)
    if bases[-1] > MAX_NODES:
        raise DataError(f"A graph holds at most {MAX_NODES:,} nodes, not {bases[-1]:,}.")
    return bases


@dataclass(frozen=True)
class ResolvedEdges:
    """Edges whose ends have been found, as ordinals in the memory that kernels read."""

    sources: Array
    targets: Array
    properties: dict[str, Any]
    on_device: bool = False
    """Whether they came from the device, so that the host is to have no copy."""


@dataclass(frozen=True)
class EdgeLoader:
    nodes: list[NodeTable]
    bases: NDArray[np.int64]
    memory: Memory
    drop: bool
    advice: str = _DROP_ADVICE
    """For an edge whose node is missing."""

    def load(self, spec: Edges) -> EdgeTable:
        return self.build(spec, self.resolve(spec))

    def resolve(self, spec: Edges) -> ResolvedEdges:
        table: InputTable = spec.table
        source_keys = table.keys(spec.source)
        sources = self._find(table, spec.source, source_keys, spec.source_label)
        targets = self._find(table, spec.target, table.keys(spec.target), spec.target_label)
        if self.drop and not (found := _both_found(sources, targets)).all():
            kept = self.memory.xp.flatnonzero(found)
            warn(
                f"{table.title}: dropped {len(found) - len(kept):,} of {len(found):,} "
                f"{spec.type} edges whose source or target is not a node."
            )
            table, sources, targets = table.take(kept, self.memory), sources[kept], targets[kept]
        properties = table.properties(spec.properties, but=key_columns(*_keys(spec)))
        return ResolvedEdges(sources, targets, properties, isinstance(source_keys, DeviceArray))

    def build(self, spec: Edges, edges: ResolvedEdges, like: EdgeTable | None = None) -> EdgeTable:
        if len(edges.sources) > MAX_TABLE_EDGES:
            raise DataError(f"{spec.table.title} has over {MAX_TABLE_EDGES:,} rows. Split it.")
        sources, targets, bases, memory = edges.sources, edges.targets, self.bases, self.memory
        return EdgeTable(
            spec.table.title,
            len(sources),
            table_of(edges.properties),
            spec.type,
            sources if edges.on_device else memory.get(sources),
            targets if edges.on_device else memory.get(targets),
            bases,
            build_adjacency(sources, targets, bases, memory, like.forward if like else None),
            build_adjacency(targets, sources, bases, memory, like.backward if like else None),
            end_names=(spec.source, spec.target),
            end_labels=(spec.source_label, spec.target_label),
            undirected=bool(spec.undirected),
            id_spaces=spec.table.declared.id_spaces,
            is_text=spec.table.is_text,
            currencies=spec.table.currencies,
        )

    def _find(self, table: InputTable, column: str, keys: Keys, label: str | None) -> Array:
        """The ordinal of the node that each of the `keys` names."""
        memory = self.memory
        candidates = self._in_space(table, column, self._candidates(table, label))
        candidates = self._as_wide(table, column, candidates)
        ordinals: Array = None if candidates else memory.xp.full(len(keys), MISSING, np.int32)
        for number in candidates:
            rows = rows_of(self.nodes[number], keys, table.is_text, memory)
            if ordinals is None:
                ordinals = self._merged(rows, rows, number) if self.bases[number] else rows
                continue
            if (twice := memory.map_rows(_both_found, bool, rows, ordinals)).any():
                row = int(twice.argmax())
                other = self.nodes[np.searchsorted(self.bases, int(ordinals[row]), "right") - 1]
                raise table.error(
                    column,
                    row,
                    f"key {keys[row].as_py()!r} is in both {other.title} "
                    f"and {self.nodes[number].title}",
                    "Say which is meant with source_label and target_label.",
                )
            ordinals = self._merged(ordinals, rows, number)
        if not self.drop and (missing := memory.map_rows(_is_missing, bool, ordinals)).any():
            table.refuse_nulls(column, keys, "key", _DROP_ADVICE)
            row = int(missing.argmax())
            problem = (
                f"no {label + ' ' if label else ''}node has the key {keys[row].as_py()!r} "
                f"({int(missing.sum()):,} of {len(keys):,} edges dangle)"
            )
            raise table.error(column, row, problem, self._advice(table, keys, row, candidates))
        return ordinals

    def _merged(self, ordinals: Array, rows: Array, number: int) -> Array:
        """`ordinals`, with those of the `rows` that were found in node table `number`."""
        xp, base = self.memory.xp, int(self.bases[number])
        return self.memory.map_rows(
            lambda old, new: xp.where(new == MISSING, old, new + base), np.int32, ordinals, rows
        )

    def _candidates(self, table: InputTable, label: str | None) -> list[int]:
        numbers = [n for n, nodes in enumerate(self.nodes) if label in (None, *nodes.labels)]
        if label is not None and not numbers:
            hint = suggestion(str(label), (name for nodes in self.nodes for name in nodes.labels))
            problem = f"{table.title} refers to the label {label!r}, which no node table has."
            raise DataError(f"{problem} {hint}" if hint else problem)
        return numbers

    def _in_space(self, table: InputTable, column: str, numbers: list[int]) -> list[int]:
        """Those in the ID space that the column declares, or else those that declare none."""
        if (space := table.declared.id_spaces.get(column)) is None or not numbers:
            return numbers
        spaces = [nodes.id_space for nodes in self.nodes]
        same = [n for n in numbers if spaces[n] == space]
        if fitting := same or [n for n in numbers if not (space and spaces[n])]:
            return fitting
        raise DataError(
            f"{table.title} refers to the ID space {space!r}, "
            f"but the nodes have only {sorted({spaces[n] for n in numbers})}."
        )

    def _as_wide(self, table: InputTable, column: str, numbers: list[int]) -> list[int]:
        """For an end of several columns, those whose keys have as many."""
        if (width := table.key_width(column)) == 1 or not numbers:
            return numbers
        if fitting := [n for n in numbers if len(key_columns(self.nodes[n].key)) == width]:
            return fitting
        raise DataError(
            f"{table.title} names its nodes by {width} columns, {column!r}, but their key is "
            f"{self.nodes[numbers[0]].key!r}. Give as many columns for both."
        )

    def _advice(self, table: InputTable, keys: Keys, row: int, candidates: list[int]) -> str:
        tables = [self.nodes[number] for number in candidates if self.nodes[number].size]
        if tables and all(isinstance(nodes.key, CompositeKey) for nodes in tables):
            key = by_spelling(on_host(keys)[row : row + 1])[0]
            if any(pc.index(by_spelling(nodes.keys), key).as_py() >= 0 for nodes in tables):
                return _TYPES_ADVICE
            return f"The nodes' key is the columns {tables[0].key!r}, in order. {self.advice}"
        pairs = [comparable_keys(nodes, keys, table.is_text) for nodes in tables]
        if pairs and all(have.type != wanted.type for have, wanted in pairs):
            return _TYPES_ADVICE
        if (key := str(keys[row].as_py())).isdigit():
            for nodes in tables:
                if other := _padded(nodes.keys, key):
                    return f"There is {other!r}, so one side may have lost its leading zeros."
        return self.advice


def _is_missing(rows: Array) -> Array:
    return rows == MISSING


def _both_found(rows: Array, others: Array) -> Array:
    return (rows != MISSING) & (others != MISSING)


def _padded(keys: pa.Array, key: str) -> str | None:
    """A key that differs from this one only in leading zeros."""
    texts = keys.cast(pa.large_string())
    row = pc.index(pc.utf8_ltrim(texts, "0"), key.lstrip("0")).as_py()
    return None if row < 0 or texts[row].as_py() == key else str(texts[row].as_py())


def rows_of(nodes: NodeTable, keys: Keys, is_text: bool, memory: Memory) -> Array:
    """For each of the `keys`, the row of its node or MISSING."""
    have, wanted = comparable_keys(nodes, keys, is_text)
    return find_rows(have, wanted, memory, nodes.index if have is nodes.key_column else None)


def comparable_keys(nodes: NodeTable, keys: Keys, is_text: bool) -> tuple[Keys, Keys]:
    """A text file's keys have no type of their own, so they meet others by their spelling."""
    have = nodes.key_column
    if isinstance(nodes.key, CompositeKey) and (is_text or nodes.is_text):
        return by_spelling(on_host(have)), by_spelling(on_host(keys))
    if have.type != keys.type and (is_text or nodes.is_text):
        return on_host(have).cast(pa.large_string()), on_host(keys).cast(pa.large_string())
    return have, keys
