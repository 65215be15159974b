"""Graph queries over dataframes, compiled once and replayed as a CUDA Graph."""

from graphreplay import cache, capture
from graphreplay.errors import DataError, QueryError, ResourceError, UnsupportedError
from graphreplay.gfql.subgraph import Subgraph
from graphreplay.graph import Graph
from graphreplay.integrations.ipython import load_ipython_extension, unload_ipython_extension
from graphreplay.integrations.pygraphistry.switch import accelerate, install, refresh, uninstall
from graphreplay.prepared import Prepared
from graphreplay.procedures.arrays import GraphArrays
from graphreplay.replay.batch import Results
from graphreplay.replay.entities import Node, Path, Relationship
from graphreplay.replay.result import Result
from graphreplay.storage.tables import Edges, Nodes

__version__ = "0.1.0"

__all__ = [
    "DataError",
    "Edges",
    "Graph",
    "GraphArrays",
    "Node",
    "Nodes",
    "Path",
    "Prepared",
    "QueryError",
    "Relationship",
    "ResourceError",
    "Result",
    "Results",
    "Subgraph",
    "UnsupportedError",
    "accelerate",
    "cache",
    "capture",
    "install",
    "load_ipython_extension",
    "refresh",
    "uninstall",
    "unload_ipython_extension",
]
