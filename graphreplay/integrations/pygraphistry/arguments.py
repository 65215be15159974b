"""The arguments of `gfql`, `chain` and `hop`, and the engine that they ask for."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from importlib.util import find_spec
from typing import Any, NamedTuple

from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.frontend.gfql.steps import HOP_FIELDS
from graphreplay.integrations.pygraphistry.calls import (
    Arguments,
    read_chain_call,
    read_gfql_call,
    read_hop_call,
)
from graphreplay.integrations.pygraphistry.cudf_graphs import CudfRequest, is_cudf
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    Fallback,
    Plotter,
    Request,
)

POSITIONAL = {"gfql": ("query", "engine"), "chain": ("ops", "engine"), "hop": ("nodes", "hops")}
"""For each method, the names of the arguments that may be given by position."""


class _Method(NamedTuple):
    read: Callable[[Plotter, Arguments], Request]
    named: Collection[str]
    defaults: Arguments
    """Further arguments, which are understood only at these values."""


_METHODS = {
    "gfql": _Method(
        read_gfql_call,
        ("params", "output", "where", "language"),
        {"policy": None, "strict": None, "index_policy": None, "validate": False},
    ),
    "chain": _Method(
        read_chain_call,
        (),
        {"policy": None, "strict": None, "start_nodes": None, "validate_schema": True},
    ),
    "hop": _Method(
        read_hop_call,
        HOP_FIELDS | {"return_as_wave_front"},
        {"include_zero_hop_seed": False, "target_wave_front": None},
    ),
}


def read_call(method: str, g: Plotter, args: tuple[Any, ...], kwargs: Arguments) -> Request:
    (read, named, defaults), positional = _METHODS[method], POSITIONAL[method]
    given = {**dict(zip(positional, args, strict=False)), **kwargs}
    if len(given) != len(args) + len(kwargs):
        raise CacheableFallback("an error in the query")
    engine = given.pop("engine", "auto")
    if (engine := getattr(engine, "value", engine)) not in ("auto", "pandas", "cudf"):
        raise CacheableFallback("an engine other than pandas or cuDF")
    if on_cudf := engine == "cudf" or is_cudf(g._edges):
        if engine == "pandas" or not ("cudf" in sys.modules or find_spec("cudf")):
            raise Fallback("an engine that does not suit the frames, or is not installed")
        if is_cudf(given.get("nodes")):
            given["nodes"] = given["nodes"][[g._node or "id"]].to_pandas()
    for name in sorted(given.keys() - {*named, *positional}):
        if name not in defaults or given.pop(name) is not defaults[name]:
            raise CacheableFallback(f"the argument {name}")
    try:
        return CudfRequest(read(g, given)) if on_cudf else read(g, given)
    except UnsupportedError:
        raise CacheableFallback("a feature that is not supported") from None
    except QueryError:
        raise CacheableFallback("an error in the query") from None
