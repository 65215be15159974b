"""A generated graph with labels and relationship types, as tables that every engine can load."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay import Edges, Graph, Nodes

Ids = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class NetworkNodes:
    labels: tuple[str, ...]
    """The first is this table's alone."""
    data: pa.Table

    def __len__(self) -> int:
        return len(self.data)


@dataclass(frozen=True, slots=True, eq=False)
class NetworkEdges:
    """Relationships, whose ends are row numbers in two node tables."""

    type: str
    source: NetworkNodes
    sources: Ids
    target: NetworkNodes
    targets: Ids
    properties: dict[str, Ids | pa.Array]

    def __len__(self) -> int:
        return len(self.sources)

    def keyed(self) -> pa.Table:
        """Its table with the ids of the ends as `src` and `dst`."""
        sources = self.source.data["id"].take(self.sources)
        targets = self.target.data["id"].take(self.targets)
        return pa.table({"src": sources, "dst": targets, **self.properties})


@dataclass(slots=True, eq=False)
class Network:
    name: str = ""
    """If it has a relational schema, that is the SQL file of this name in `queries/`."""
    nodes: list[NetworkNodes] = field(default_factory=list)
    edges: list[NetworkEdges] = field(default_factory=list)

    def size(self) -> tuple[int, int]:
        return sum(map(len, self.nodes)), sum(map(len, self.edges))

    def add_nodes(self, *labels: str, **columns: Any) -> NetworkNodes:
        self.nodes.append(NetworkNodes(labels, pa.table(columns)))
        return self.nodes[-1]

    def add_edges(
        self,
        type_: str,
        sources: tuple[NetworkNodes, Ids],
        targets: tuple[NetworkNodes, Ids],
        **properties: Ids | pa.Array,
    ) -> None:
        self.edges.append(NetworkEdges(type_, *sources, *targets, properties))

    def load(self, device: str) -> Graph:
        nodes = [Nodes(table.data, table.labels) for table in self.nodes]
        edges = [
            Edges(
                t.keyed(), t.type, source_label=t.source.labels[0], target_label=t.target.labels[0]
            )
            for t in self.edges
        ]
        return Graph(nodes, edges, device=device)
