"""A graph with a replica on each worker of a Dask cluster. See docs/scaling.md."""

from importlib.util import find_spec as _find_spec

if not _find_spec("distributed"):
    raise ImportError(f"{__name__} needs Dask. Install graphreplay with its extra: [dask].")

from graphreplay.integrations.dask.graph import Graph

__all__ = ["Graph"]
