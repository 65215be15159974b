"""Files that hold a whole graph, read by NetworkX or SciPy."""

from __future__ import annotations

import io
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from graphreplay.common.errors import DataError, warn
from graphreplay.common.progress import progress
from graphreplay.io.files import decode
from graphreplay.io.files.formats import GraphFormat, library, unpacked
from graphreplay.io.files.json_lines import is_rounded
from graphreplay.io.frames import FrameSpec
from graphreplay.io.loading import MAX_NODES
from graphreplay.io.naming import unused
from graphreplay.io.other_graphs import Tables, of_networkx
from graphreplay.storage.memory import Memory

_EXTRA = "graphs"
_GEXF_NAMESPACE = re.compile(rb"""(xmlns(?::viz)?=["'])http://(?:www\.)?gexf\.net/1\.[23]\b""")
"""NetworkX knows only some of the spellings that are in use."""
_GML_EXPONENT = re.compile(r'"[^"]*"|(\s[-+]?\d+)([eE][-+]?\d+)\b')


@dataclass(frozen=True)
class GraphFile:
    path: Path
    format: GraphFormat

    @property
    def files(self) -> list[Path]:
        return [self.path]

    def read(self, memory: Memory) -> Tables:
        with progress("Reading the graph"):
            if self.format is GraphFormat.MATRIX_MARKET:
                frames, nodes, edges = self._read_with("scipy.io", _matrix_market)
                return frames, *frames.split(nodes, edges, memory)
            graph = self._read_with("networkx", _READERS[self.format])
            return of_networkx(graph, self._key_of(graph), None, None, memory)

    def _read_with(self, module: str, reader: Callable[[Any, bytes], Any]) -> Any:
        imported = library(module, _EXTRA, str(self.path))
        try:
            return reader(imported, unpacked(self.path))
        except (DataError, MemoryError):
            raise
        except Exception as error:  # NetworkX checks little, so a bad file may raise anything
            problem = f"{error} is missing or unknown" if type(error) is KeyError else error
            raise DataError(f"{self.path} cannot be read as {self.format}: {problem}") from error

    def _key_of(self, graph: Any) -> str:
        if all(own is None or own == node for node, own in graph.nodes(data="id")):
            return "id"
        key = unused("id", {name for _, attributes in graph.nodes.data() for name in attributes})
        warn(f"{self.path}: nodes have an attribute 'id', so their ids are the property {key!r}.")
        return key


def _graphml(nx: Any, data: bytes) -> Any:
    """In a graph that is no multigraph, NetworkX writes edges' ids over an attribute `id`."""
    graph = nx.read_graphml(io.BytesIO(data), edge_key_type=str, force_multigraph=True)
    ids = {key for *_, key in graph.edges if isinstance(key, str)}
    if len(ids) == graph.number_of_edges():
        for (*_, key), attributes in graph.edges.items():
            attributes.setdefault("id", key)
    return _completed(graph, data)


def _gexf(nx: Any, data: bytes) -> Any:
    data = _GEXF_NAMESPACE.sub(rb"\1http://www.gexf.net/1.2draft", data)
    graph = _completed(nx.read_gexf(io.BytesIO(data)), data)
    if any("weight" in attributes for attributes in graph.edges.values()):
        for attributes in graph.edges.values():
            attributes.setdefault("weight", 1.0)  # GEXF's default, which Gephi does not write
    return graph


def _completed(graph: Any, xml: bytes) -> Any:
    """NetworkX reads only the first graph of a file, and sets attributes' defaults aside."""
    elements = (element for _, element in ElementTree.iterparse(io.BytesIO(xml)))
    counts = Counter(element.tag.rpartition("}")[2] for element in elements)
    if counts["graph"] > 1 and len(graph) < counts["node"]:
        raise ValueError(f"it has {counts['graph']} graphs. Save each in a file of its own.")
    _require_all(graph, counts["node"], counts["edge"])
    for kind, items in (("node", graph.nodes), ("edge", graph.edges)):
        for name, default in graph.graph.get(f"{kind}_default", {}).items():
            for attributes in items.values():
                attributes.setdefault(name, default)
    return graph


def _require_all(graph: Any, nodes: int, edges: int) -> None:
    """NetworkX merges what has the same id, and makes up a node for an end that has none."""
    if len(graph) != nodes:
        raise ValueError(
            f"it lists {nodes:,} nodes, but has {len(graph):,} ids of nodes. "
            "Give each node an id of its own, and name only those in edges."
        )
    if graph.number_of_edges() < edges:
        raise ValueError(
            "edges between the same nodes would be merged. Give each an id or a key of its own"
            ', and in JSON, set "multigraph" to true.'
        )


def _gml(nx: Any, data: bytes) -> Any:
    """NetworkX and others number the nodes from 0, and write their names as labels."""
    text = decode(data, "The GML file")
    # igraph writes 1e-05, which NetworkX would read as 1 and an attribute `e` of -5.
    text = _GML_EXPONENT.sub(lambda m: f"{m[1]}.0{m[2]}" if m[1] else m[0], text)
    if not re.search(r"\skey\s", text):  # as for node-link JSON, below
        text = re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    graph = nx.parse_gml(text, label=None)
    labels = dict(graph.nodes(data="label"))
    are_names = all(isinstance(label, str) for label in labels.values())
    are_names = are_names and len({*labels.values()}) == len(labels)
    is_numbered = [*labels] == [*range(len(labels))]
    if is_numbered and are_names and any(label != str(node) for node, label in labels.items()):
        return nx.relabel_nodes(graph, labels)
    return graph


def _node_link(nx: Any, data: bytes) -> Any:
    document = json.loads(data, parse_float=lambda n: Decimal(n) if is_rounded(n) else float(n))
    edges = "links" if "links" in document else "edges"
    # Only a multigraph keeps parallel edges, but it would take an attribute `key` for its own.
    if not any("key" in edge for edge in document[edges]):
        document["multigraph"] = True
    graph = nx.node_link_graph(document, directed=True, multigraph=False, edges=edges)
    _require_all(graph, len(document["nodes"]), len(document[edges]))
    return graph


def _matrix_market(scipy_io: Any, data: bytes) -> tuple[FrameSpec, Any, Any]:
    rows, columns, _, layout, field, symmetry = scipy_io.mminfo(io.BytesIO(data))
    if rows != columns:
        raise ValueError(f"it has {rows:,} rows and {columns:,} columns, but a graph's is square.")
    if rows > MAX_NODES:
        raise ValueError(f"it has {rows:,} rows, but a graph holds at most {MAX_NODES:,} nodes.")
    if field == "complex":
        raise ValueError("its entries are complex, which a weight cannot be.")
    if field == "integer" and re.search(rb"(?m)^[^%\n]*\.0*[1-9]", data):  # SciPy would truncate it
        raise ValueError("it has a fraction, but its first line says integer. Write real there.")
    matrix = scipy_io.mmread(io.BytesIO(data), spmatrix=False)
    sources, targets = ends = matrix.nonzero() if layout == "array" else matrix.coords
    weights = matrix[ends] if layout == "array" else matrix.data
    is_undirected = symmetry in ("symmetric", "hermitian")
    kept = sources >= targets if is_undirected else slice(None)  # SciPy adds the mirror images
    edges = {"src": sources[kept] + 1, "dst": targets[kept] + 1}  # the file counts from 1
    edges |= {} if field == "pattern" else {"weight": weights[kept]}
    frames = FrameSpec("id", "src", "dst", None, None, False, is_undirected)
    return frames, {"id": np.arange(1, rows + 1)}, edges


_READERS = {
    GraphFormat.GRAPHML: _graphml,
    GraphFormat.GEXF: _gexf,
    GraphFormat.GML: _gml,
    GraphFormat.NODE_LINK: _node_link,
}
