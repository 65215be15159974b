"""Graph queries over dataframes, compiled once and replayed as a CUDA Graph."""

import sys as _sys
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if _sys.platform == "win32":
    raise ImportError("graphreplay needs Linux. On Windows, install and run it in WSL 2.")

from graphreplay.common import hooks as _hooks
from graphreplay.common.version import VERSION as _VERSION

__version__ = _VERSION

_hooks.formatters = lambda: _import_module("graphreplay.display.formatters")
_hooks.recording = lambda *given: _import_module("graphreplay.querylog.listener").recording(*given)
_hooks.graph_of_part = lambda *given: _import_module("graphreplay.api.graph").graph_of_part(*given)

# Each name is imported on first use: NumPy, Arrow and the compiler's stages take half a second.
_HOMES = {
    "api.graph": ("Graph",),
    "api.prepared": ("Prepared",),
    "common.drawing": ("Drawing",),
    "common.errors": ("DataError", "QueryError", "ResourceError", "UnsupportedError"),
    "integrations.ipython": ("load_ipython_extension", "unload_ipython_extension"),
    "integrations.pygraphistry.switch": ("accelerate", "install", "refresh", "uninstall"),
    "io.files.options": ("Csv",),
    "io.tables": ("Edges", "Nodes"),
    "results.batch": ("Results",),
    "results.entities": ("Node", "Path", "Relationship"),
    "results.result": ("Result",),
    "results.subgraph": ("Subgraph",),
    "runtime.procedures.arrays": ("GraphArrays",),
    "runtime.profiling.profile": ("Profile",),
}
_PACKAGES = ("cache", "capture")

if TYPE_CHECKING:
    from graphreplay import cache as cache
    from graphreplay import capture as capture
    from graphreplay.api.graph import Graph as Graph
    from graphreplay.api.prepared import Prepared as Prepared
    from graphreplay.common.drawing import Drawing as Drawing
    from graphreplay.common.errors import DataError as DataError
    from graphreplay.common.errors import QueryError as QueryError
    from graphreplay.common.errors import ResourceError as ResourceError
    from graphreplay.common.errors import UnsupportedError as UnsupportedError
    from graphreplay.integrations.ipython import load_ipython_extension as load_ipython_extension
    from graphreplay.integrations.ipython import (
        unload_ipython_extension as unload_ipython_extension,
    )
    from graphreplay.integrations.pygraphistry.switch import accelerate as accelerate
    from graphreplay.integrations.pygraphistry.switch import install as install
    from graphreplay.integrations.pygraphistry.switch import refresh as refresh
    from graphreplay.integrations.pygraphistry.switch import uninstall as uninstall
    from graphreplay.io.files.options import Csv as Csv
    from graphreplay.io.tables import Edges as Edges
    from graphreplay.io.tables import Nodes as Nodes
    from graphreplay.results.batch import Results as Results
    from graphreplay.results.entities import Node as Node
    from graphreplay.results.entities import Path as Path
    from graphreplay.results.entities import Relationship as Relationship
    from graphreplay.results.result import Result as Result
    from graphreplay.results.subgraph import Subgraph as Subgraph
    from graphreplay.runtime.procedures.arrays import GraphArrays as GraphArrays
    from graphreplay.runtime.profiling.profile import Profile as Profile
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
