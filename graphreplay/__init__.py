"""Graph queries over dataframes, compiled once and replayed as a CUDA Graph."""

import sys as _sys
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if _sys.platform == "win32":
    raise ImportError("graphreplay needs Linux. On Windows, install and run it in WSL 2.")

__version__ = "0.1.0"

# Each name is imported on first use: NumPy, Arrow and the compiler's stages take half a second.
_HOMES = {
    "display.drawing": ("Drawing",),
    "errors": ("DataError", "QueryError", "ResourceError", "UnsupportedError"),
    "gfql.subgraph": ("Subgraph",),
    "graph": ("Graph",),
    "integrations.ipython": ("load_ipython_extension", "unload_ipython_extension"),
    "integrations.pygraphistry.switch": ("accelerate", "install", "refresh", "uninstall"),
    "prepared": ("Prepared",),
    "procedures.arrays": ("GraphArrays",),
    "profiling.profile": ("Profile",),
    "replay.batch": ("Results",),
    "replay.entities": ("Node", "Path", "Relationship"),
    "replay.result": ("Result",),
    "storage.files.options": ("Csv",),
    "storage.tables": ("Edges", "Nodes"),
}
_PACKAGES = ("cache", "capture")

if TYPE_CHECKING:
    from graphreplay import cache as cache
    from graphreplay import capture as capture
    from graphreplay.display.drawing import Drawing as Drawing
    from graphreplay.errors import DataError as DataError
    from graphreplay.errors import QueryError as QueryError
    from graphreplay.errors import ResourceError as ResourceError
    from graphreplay.errors import UnsupportedError as UnsupportedError
    from graphreplay.gfql.subgraph import Subgraph as Subgraph
    from graphreplay.graph import Graph as Graph
    from graphreplay.integrations.ipython import load_ipython_extension as load_ipython_extension
    from graphreplay.integrations.ipython import (
        unload_ipython_extension as unload_ipython_extension,
    )
    from graphreplay.integrations.pygraphistry.switch import accelerate as accelerate
    from graphreplay.integrations.pygraphistry.switch import install as install
    from graphreplay.integrations.pygraphistry.switch import refresh as refresh
    from graphreplay.integrations.pygraphistry.switch import uninstall as uninstall
    from graphreplay.prepared import Prepared as Prepared
    from graphreplay.procedures.arrays import GraphArrays as GraphArrays
    from graphreplay.profiling.profile import Profile as Profile
    from graphreplay.replay.batch import Results as Results
    from graphreplay.replay.entities import Node as Node
    from graphreplay.replay.entities import Path as Path
    from graphreplay.replay.entities import Relationship as Relationship
    from graphreplay.replay.result import Result as Result
    from graphreplay.storage.files.options import Csv as Csv
    from graphreplay.storage.tables import Edges as Edges
    from graphreplay.storage.tables import Nodes as Nodes
else:
    __all__ = sorted([*_PACKAGES, *(name for names in _HOMES.values() for name in names)])

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

    def __getattr__(name: str) -> object:
        if name in _PACKAGES:
            return _import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(_import_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
