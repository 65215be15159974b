"""The arguments of `gfql`, `chain` and `hop`, and the engine that they ask for."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphreplay.common.errors import QueryError
from graphreplay.frontend.gfql.steps import HOP_FIELDS
from graphreplay.integrations.pygraphistry.adapted_requests import FilteredHopRequest, PolarsRequest
from graphreplay.integrations.pygraphistry.calls import (
    Arguments,
    read_chain_call,
    read_gfql_call,
    read_hop_call,
)
from graphreplay.integrations.pygraphistry.cudf_graphs import CudfRequest, is_cudf
from graphreplay.integrations.pygraphistry.indexes import for_indexes
from graphreplay.integrations.pygraphistry.polars_frames import is_polars, require_convertible
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    Fallback,
    Plotter,
    Request,
    first_line,
)
from graphreplay.integrations.pygraphistry.splitting import Split
from graphreplay.integrations.pygraphistry.support import is_indexed
from graphreplay.integrations.pygraphistry.traversals import ChainRequest, HopRequest

POSITIONAL = {"gfql": ("query", "engine"), "chain": ("ops", "engine"), "hop": ("nodes", "hops")}
"""For each method, the names of the arguments that may be given by position."""


class _Method(NamedTuple):
    read: Callable[[Plotter, Arguments], Request | Split]
    named: Collection[str]
    defaults: Arguments
    """Further arguments, which are understood only at these values."""


_ADAPTERS = {"cudf": CudfRequest, "polars": PolarsRequest}
_METHODS = {
    "gfql": _Method(
        read_gfql_call,
        ("params", "output", "where", "language", "strict", "validate"),
        {"policy": None, "index_policy": None},
    ),
    "chain": _Method(
        read_chain_call,
        ("strict",),
        {"policy": None, "start_nodes": None, "validate_schema": True},
    ),
    "hop": _Method(
        read_hop_call,
        HOP_FIELDS | {"return_as_wave_front"},
        {"include_zero_hop_seed": False, "target_wave_front": None},
    ),
}


def read_call(method: str, g: Plotter, args: tuple[Any, ...], kwargs: Arguments) -> Request | Split:
    (read, named, defaults), positional = _METHODS[method], POSITIONAL[method]
    given = {**dict(zip(positional, args, strict=False)), **kwargs}
    if len(given) != len(args) + len(kwargs):
        raise CacheableFallback("an argument that is given twice")
    engine = _engine(g, given.pop("engine", "auto"))
    if method == "hop":
        given = {name: _hop_argument(g, name, value, engine) for name, value in given.items()}
    for name in sorted(given.keys() - {*named, *positional}):
        if name not in defaults or given.pop(name) is not defaults[name]:
            raise CacheableFallback(f"the argument {name}")
    match = given.get("edge_match")
    try:
        request = read(g, given)
    except QueryError as error:
        raise CacheableFallback(first_line(error)) from None
    _require_checks_pass(g, request, given)
    if engine == "cudf" or getattr(request, "is_exact", True):
        if is_indexed(g):
            request = for_indexes(request, g, given, engine)
        if engine != "pandas":
            request = _ADAPTERS[engine](request)
        elif type(request) is HopRequest and match and not g._edges.index.is_unique:
            is_plain = not (
                g._edge
                or request.edge_steps[0].labels
                or any(g._edges.index.names)
                or g._edges.index.nlevels > 1
            )
            request = FilteredHopRequest(request, match) if is_plain else request
    if isinstance(request, Request):
        request.in_polars, request.is_indexed = engine == "polars", is_indexed(g)
    return request


def _require_checks_pass(g: Plotter, request: Request | Split, given: Arguments) -> None:
    """`strict` only says what an unknown name does, and a plain chain with one falls back."""
    strict = given.get("strict")
    is_level = type(strict) is bool or strict in ("strict", "warn", "quiet")
    if strict is not None and not (is_level and type(request) is ChainRequest):
        raise CacheableFallback("the argument strict, with more than a plain chain or no level")
    if given.get("validate"):
        options = {name: given.get(name) for name in ("where", "language", "params")}
        try:
            g.gfql_validate(given.get("query"), strict=True, **options)
        except Exception:
            raise Fallback("validate=True, on a query with an error or an unknown name") from None


def _hop_argument(g: Plotter, name: str, value: Any, engine: str) -> Any:
    """Seeds as a pandas frame, and NumPy's integers as Python's, which `gfql` would refuse."""
    if name.endswith("_match") and type(value) is dict:
        return {
            k: v.item() if isinstance(v, np.integer | np.bool_) else v for k, v in value.items()
        }
    if name == "nodes" and engine == "polars" and type(value) is pd.DataFrame:
        require_convertible([*value.dtypes])
    elif (
        name == "nodes"
        and _library(value) == engine != "pandas"
        and g._node in (None, *value.columns)
    ):
        return value[[g._node or "id"]].to_pandas()
    return value


def _library(frame: Any) -> str:
    return "cudf" if is_cudf(frame) else "polars" if is_polars(frame) else "pandas"


def _engine(g: Plotter, asked: Any) -> str:
    """The library that PyGraphistry would compute in, and whose frames it would return."""
    own = _library(g._edges)
    if (engine := getattr(asked, "value", asked)) not in ("auto", "pandas", "polars", "cudf"):
        raise CacheableFallback("an engine other than pandas, Polars or cuDF")
    if engine in ("auto", own):
        return own
    if own != "pandas" or not (engine in sys.modules or find_spec(engine)):
        raise Fallback("an engine that does not suit the frames, or is not installed")
    return str(engine)
