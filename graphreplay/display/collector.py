"""The nodes, relationships, paths and flows of an answer, up to a limit."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from graphreplay.common import types
from graphreplay.common.text import counted
from graphreplay.common.types import Kind
from graphreplay.display import values
from graphreplay.functions.values import EntityRef, PathValue
from graphreplay.host.graph import end_of
from graphreplay.results.entities import entities_in
from graphreplay.results.heads import CutList
from graphreplay.results.result import Result, data_of
from graphreplay.results.subgraph import Subgraph, subgraph_data
from graphreplay.storage.store import End, Store

EDGES_PER_NODE = 4
_ROWS_PER_NODE = 30
"""Rows can repeat their entities without end, so a picture reads only so many for its limit."""
_NOTHING = (
    "there is nothing to draw: return nodes, relationships or paths, or flows as rows of a source,"
    " a target and a number, or draw the Subgraph of a GFQL query"
)


@dataclass(frozen=True)
class Endpoint:
    """A value that stands for a node at the end of a flow, such as a country's name."""

    text: str


@dataclass(frozen=True)
class Flow:
    """A row that stands for an edge."""

    row: int


Element = EntityRef | Endpoint | Flow


@dataclass
class Collector:
    store: Store
    limit: int
    nodes: dict[Element, int] = field(default_factory=dict)
    edges: dict[Element, tuple[int, int]] = field(default_factory=dict)
    paths: list[list[int]] = field(default_factory=list)
    added: dict[Element, dict[str, Any]] = field(default_factory=dict)
    """What the query says of an element, beside its properties."""
    columns: dict[str, Sequence[Any]] = field(default_factory=dict)
    """Those of a result, as far as they were read."""
    amount: str | None = None
    """If the rows are flows, their first column of numbers."""
    is_whole: bool = True
    description: str = ""

    def add(self, value: Any) -> bool:
        """Take the entities in a value. False if it stopped at one that there is no room for."""
        match value:
            case EntityRef(kind=Kind.NODE):
                return self._add_nodes(value)
            case EntityRef() if value not in self.edges:
                return self._add_edge(value, *(end_of(self.store, value, end) for end in End))
            case PathValue():
                if not (self.add(value.first) and self.add(value.edges)):
                    return False
                self.paths.append(path := [self.nodes[value.first]])
                for source, target in map(self.edges.__getitem__, value.edges):
                    path.append(target if source == path[-1] else source)
            case list() | tuple():
                return all(map(self.add, value)) and not _hides_entities(value)
            case dict():
                return all(map(self.add, value.values()))
        return True

    def add_flow(self, row: int, ends: Sequence[str]) -> bool:
        source, target = (self.columns[name][row] for name in ends)
        if source is None or target is None:
            return self.add([source, target])
        own = {name: column[row] for name, column in self.columns.items() if name not in ends}
        self.added[Flow(row)] = own
        return self._add_edge(Flow(row), source, target)

    def _add_edge(self, edge: Element, source: Element, target: Element) -> bool:
        if len(self.edges) >= EDGES_PER_NODE * self.limit or not self._add_nodes(source, target):
            return False
        self.edges[edge] = self.nodes[source], self.nodes[target]
        return True

    def _add_nodes(self, *nodes: Element) -> bool:
        if len(self.nodes) + len({node for node in nodes if node not in self.nodes}) > self.limit:
            return False
        for node in nodes:
            self.nodes.setdefault(node, len(self.nodes))
        return True

    def of_kind(self, kind: Kind) -> dict[Element, Any]:
        return self.nodes if kind is Kind.NODE else self.edges

    def summary(self) -> str:
        edges = counted(len(self.edges), "relationship" if self.amount is None else "flow")
        return f"{counted(len(self.nodes), 'node')} and {edges}"


def may_hold_entities(result: Result) -> bool:
    return any(map(types.may_hold_entities, data_of(result).types()))


def collect_result(result: Result, limit: int) -> Collector:
    data, most = data_of(result), _ROWS_PER_NODE * limit
    columns = dict(zip(result.columns, data.first(most), strict=True))
    found = Collector(data.origin.store, limit, columns=columns)
    ends = _flow_ends(columns)
    numeric = (name for name, cells in columns.items() if name not in ends and _are_numbers(cells))
    found.amount = next(numeric, None) if ends else None
    if found.amount is not None:
        if not any(isinstance(cell, EntityRef) for cell in columns[ends[0]]):
            for name in ends:
                columns[name] = [Endpoint(values.in_full(found.store, c)) for c in columns[name]]
        fits = all(found.add_flow(row, ends) for row in range(min(len(result), most)))
    elif may_hold_entities(result) or (ends and not len(result)):
        fits = all(map(found.add, zip(*columns.values(), strict=True)))
    else:
        raise ValueError(_NOTHING)
    found.is_whole, found.description = fits and len(result) <= most, found.summary()
    if not found.is_whole:
        rows = counted(len(result), "row")
        found.description = f"The first {found.summary()} in {rows}. Raise limit= to see more."
    elif len(found.nodes) > 1 and not found.edges:
        nodes = counted(len(found.nodes), "node")
        found.description = f"{nodes}. Return relationships or paths to see links."
    return found


def collect_subgraph(subgraph: Subgraph, limit: int) -> Collector:
    selection, rows, _ = subgraph_data(subgraph)
    if rows is not None:
        return collect_result(rows, limit)
    found = Collector(selection.store, limit)
    selected = {Kind.NODE: selection.nodes, Kind.RELATIONSHIP: selection.edges}
    # Where only a part fits, that of the first edges hangs together, and the first nodes may not.
    for kind in [*selected][:: 1 if len(selection.nodes.entities) <= limit else -1]:
        first = selected[kind].entities[: EDGES_PER_NODE * limit].tolist()
        found.add([EntityRef(kind, entity) for entity in first])
    for kind, own in selected.items():
        drawn = [ref.entity for ref in found.of_kind(kind) if isinstance(ref, EntityRef)]
        places = np.flatnonzero(np.isin(own.entities, drawn))
        refs = [EntityRef(kind, entity) for entity in own.entities[places].tolist()]
        found.is_whole &= len(places) == len(own.entities)
        for name, column in (own.before | own.after).items():
            found.columns[name] = []  # so that the name is known even if nothing is drawn
            for ref, value in zip(refs, column.take(places).to_pylist(), strict=True):
                found.added.setdefault(ref, {})[name] = value
    found.description = found.summary()
    if not found.is_whole:
        totals = " and ".join(f"{len(own.entities):,}" for own in selected.values())
        found.description = f"The first {found.summary()}, of {totals}. Raise limit= to see more."
    return found


def _hides_entities(items: object) -> bool:
    return isinstance(items, CutList) and isinstance(items[0], EntityRef | PathValue | list | dict)


def _flow_ends(columns: dict[str, Sequence[Any]]) -> list[str]:
    """Two columns of nodes, or where there are no entities at all the first two; or else none."""
    if len(columns) < 3:
        return []
    if holders := [name for name, cells in columns.items() if any(entities_in(list(cells)))]:
        cells = (cell for name in holders for cell in columns[name] if cell is not None)
        are_nodes = all(isinstance(c, EntityRef) and c.kind is Kind.NODE for c in cells)
        return holders if are_nodes and len(holders) == 2 else []
    ends = [*columns][:2]
    cells = (cell for name in ends for cell in columns[name])
    return ends if all(map(_can_name_a_node, cells)) else []


def _can_name_a_node(cell: Any) -> bool:
    return cell % 1 == 0 if isinstance(cell, float | Decimal) else isinstance(cell, Hashable)


def _are_numbers(cells: Sequence[Any]) -> bool:
    return {values.is_number(cell) for cell in cells if cell is not None} == {True}
