"""The tables of a generated graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from graphreplay import Edges, Graph, Nodes
from graphreplay.bench.generators import Ids


@dataclass(frozen=True, slots=True, eq=False)
class NodeTable:
    labels: tuple[str, ...]
    """The first is this table's alone."""
    data: pa.Table

    def __len__(self) -> int:
        return len(self.data)


@dataclass(frozen=True, slots=True, eq=False)
class EdgeTable:
    """Relationships, whose ends are row numbers in two node tables."""

    type: str
    source: NodeTable
    sources: Ids
    target: NodeTable
    targets: Ids
    properties: dict[str, Ids]

    def __len__(self) -> int:
        return len(self.sources)

    def keyed(self) -> pa.Table:
        """Its table with the ids of the ends as `src` and `dst`."""
        sources = self.source.data["id"].take(self.sources)
        targets = self.target.data["id"].take(self.targets)
        return pa.table({"src": sources, "dst": targets, **self.properties})


@dataclass(slots=True, eq=False)
class Network:
    nodes: list[NodeTable] = field(default_factory=list)
    edges: list[EdgeTable] = field(default_factory=list)

    def add_nodes(self, *labels: str, **columns: Any) -> NodeTable:
        self.nodes.append(NodeTable(labels, pa.table(columns)))
        return self.nodes[-1]

    def add_edges(
        self,
        type_: str,
        sources: tuple[NodeTable, Ids],
        targets: tuple[NodeTable, Ids],
        **properties: Ids,
    ) -> None:
        self.edges.append(EdgeTable(type_, *sources, *targets, properties))

    def load(self, device: str) -> Graph:
        nodes = [Nodes(table.data, table.labels) for table in self.nodes]
        edges = [
            Edges(
                t.keyed(), t.type, source_label=t.source.labels[0], target_label=t.target.labels[0]
            )
            for t in self.edges
        ]
        return Graph(nodes, edges, device=device)
