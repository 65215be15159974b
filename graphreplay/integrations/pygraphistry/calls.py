"""Parsing the query of a call of `gfql`, `chain` or `hop`, and choosing how to answer it."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.parser import read_query
from graphreplay.frontend.gfql.reading import ParseState, wire_fields
from graphreplay.frontend.gfql.steps import read_chain, read_edge
from graphreplay.integrations.pygraphistry import degrees, versions
from graphreplay.integrations.pygraphistry.cypher_strings import differences
from graphreplay.integrations.pygraphistry.cypher_strings.requests import CypherRequest
from graphreplay.integrations.pygraphistry.reduction import ReducedRequest
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    Fallback,
    Plotter,
    Request,
)
from graphreplay.integrations.pygraphistry.selections import SelectionRequest, path_columns
from graphreplay.integrations.pygraphistry.splitting import (
    Split,
    asks_for_paths,
    function_of,
    require_plain_steps,
)
from graphreplay.integrations.pygraphistry.traversals import (
    ChainRequest,
    HopRequest,
    WaveFrontRequest,
    chain_quirk,
    hop_quirk,
)
from graphreplay.io.cudf_frames import is_proxy

Arguments = dict[str, Any]

_PATHS = "rows() over paths"
_INDEX_TEXT = re.compile(r"\s*(CREATE|DROP|SHOW)\s+GFQL\s+INDEX", re.IGNORECASE)
_QUIRKS = {
    "a hop range",
    "adjacent edge steps",
    "adjacent node steps",
    "an edge step with no number of hops",
}
"""What PyGraphistry answers in a way of its own, though it reaches no further than we do."""


class _Exact(ParseState):
    expands_times = True
    quirk: str | None = None

    def nonportable(self, what: str) -> None:
        if what not in _QUIRKS:
            raise CacheableFallback(what)
        self.quirk = what


def read_gfql_call(g: Plotter, given: Arguments) -> Request | Split:
    query, params, output = given.get("query"), given.get("params"), given.get("output")
    where, language = given.get("where"), given.get("language")
    if _is_index_statement(query):
        raise CacheableFallback("a statement that creates, drops or shows indexes")
    if type(query) is str:
        if output is not None or where is not None or language not in (None, "cypher"):
            raise CacheableFallback("a string with where, output or a language other than Cypher")
        return _cypher(g, query, params)
    if not (params is None and language is None and isinstance(where, list | tuple | None)):
        raise CacheableFallback("params or language with no string, or a where that is no list")
    is_let = type(query).__name__ == "ASTLet" or (type(query) is dict and "chain" not in query)
    if is_let and not where:
        return Split(query, output)
    if output is not None:
        raise CacheableFallback("the argument output, without a let")
    return _series(g, query, where)


def _is_index_statement(query: Any) -> bool:
    if type(query) is str:
        return bool(_INDEX_TEXT.match(query))
    name = query.get("type") if type(query) is dict else type(query).__name__
    return name in ("CreateIndex", "DropIndex", "ShowIndexes")


def _cypher(g: Plotter, text: str, params: Any) -> Request | Split:
    if versions.installed().startswith("0.60."):
        raise CacheableFallback("Cypher: PyGraphistry 0.60, which answers many queries otherwise")
    if text.lstrip()[:5].upper() != "GRAPH":
        return CypherRequest(text, params)
    query = differences.compiled(text, params)  # it runs `GRAPH { MATCH ... }` as a chain
    if query.graph_bindings or query.procedure_call or query.graph_residual_filters:
        raise CacheableFallback("Cypher: GRAPH with a name, a CALL, or a WHERE that no chain has")
    try:
        return _series(g, query.chain, None)
    except CacheableFallback as fallback:  # the chain holds values that the signature does not
        raise Fallback(str(fallback)) from None


def read_chain_call(g: Plotter, given: Arguments) -> Request | Split:
    steps, _ = _steps(query := given.get("ops"))
    if not (type(query) is list or type(query).__name__ == "Chain") or dict in map(type, steps):
        raise CacheableFallback("chain() of something other than a Chain or a list of step objects")
    return _series(g, steps, None)  # `chain` ignores where


def _steps(query: Any) -> tuple[list[Any], Any]:
    """And the query's own `where`."""
    if type(query) is list:
        return query, None
    type_, fields = ("Chain", query) if type(query) is dict else wire_fields(query, "a query")
    if type_ != "Chain":
        return [query], None
    if type(fields.get("chain")) is not list or fields.get("type") == "Let":
        raise CacheableFallback("a chain whose steps are not in a list, or that is called a Let")
    return fields["chain"], fields.get("where")


def _series(g: Plotter, query: Any, where: Any) -> Request | Split:
    steps, own_where = _steps(query)
    require_plain_steps(steps)
    functions = [function_of(step) for step in steps]
    if all(functions) and (not steps or functions[0] not in degrees.FUNCTIONS):
        raise CacheableFallback("a query with no node or edge step")
    length = next((at for at, function in enumerate(functions) if function), len(steps))
    calls, has_where = steps[length:], bool(where or own_where)
    has_paths = bool(calls) and asks_for_paths(steps[:length], calls[0])
    if calls and not (has_where or has_paths):
        if steps[1:]:
            return Split(steps)
        match read_query(ParseState(), steps):
            case s.Series(parts=[s.Degrees() as names]):
                return degrees.DegreesRequest(names)
    if not length or not all(functions[length:]):
        raise CacheableFallback("same-path where or rows() over paths, in a chain after a call")

    reading, chain = _read_chain(steps[:length], where or own_where)
    quirk = chain_quirk(chain, reading.values, g._node or "id") or reading.quirk
    if not (quirk or has_paths):
        return ChainRequest(chain, reading.values, steps[:length])
    if has_paths and not has_where:
        if length != len(chain.steps):
            raise CacheableFallback(f"{_PATHS} that do not start and end at a node")
        # It builds paths from the wire format of the steps, so those values are what count.
        wire = [x if type(x) is dict else x.to_json(validate=False) for x in steps[:length]]
        reading, rewritten = _read_chain(wire, None)
        if rewritten != chain:
            raise CacheableFallback(f"{_PATHS}, with a filter that the wire format changes")
        # Even a range of one hop is joined by the rules for several.
        is_plain = not quirk and all(step.get("max_hops") is None for step in wire)
        if is_plain and (columns := path_columns(g, chain, calls)):
            return SelectionRequest(chain, reading.values, columns, wire, calls)
    if (has_where or has_paths) and g._nodes is None:
        raise Fallback(f"{quirk or _PATHS}, on a graph with no node frame")
    if has_where and not chain.edges:
        raise CacheableFallback("same-path where with no edge step")
    return ReducedRequest(
        quirk or _PATHS, chain, None, reading.values, lambda g: g.gfql(query, where=where)
    )


def _read_chain(steps: list[Any], where: Any) -> tuple[_Exact, s.Chain]:
    """To PyGraphistry, an edge step in the wire format that does not say its hops has no bound."""
    reading, items = _Exact(), [wire_fields(step, "a step") for step in steps]
    items = [(type_, {"hops": None, **x} if type_ == "Edge" else x) for type_, x in items]
    return reading, read_chain(reading, items, where)


def read_hop_call(g: Plotter, given: Arguments) -> Request:
    reading, fields = _Exact(), {**given}
    if type(is_wave_front := fields.pop("return_as_wave_front", False)) is not bool:
        raise CacheableFallback("the argument return_as_wave_front")
    seeds, slot, dtype = fields.pop("nodes", None), None, None
    step = read_edge(reading, fields)
    if seeds is not None:
        is_pandas = type(seeds) is pd.DataFrame and not is_proxy(seeds)
        if not is_pandas or type(ids := seeds.get(g._node or "id")) is not pd.Series:
            raise Fallback("seeds that are not a pandas frame with the id column")
        if not {*map(type, keys := ids.tolist())} <= {int, str}:
            raise Fallback("seeds of another dtype than the ids")
        slot, dtype = reading.slot(keys), ids.dtype
    hop = s.HopCall(slot, step)
    if not (quirk := reading.quirk or hop_quirk(hop, reading.values, is_wave_front)):
        return (WaveFrontRequest if is_wave_front else HopRequest)(hop, reading.values, dtype)
    chain = s.Chain((s.NodeStep(), s.NodeStep()), (step,))
    return ReducedRequest(quirk, chain, slot, reading.values, lambda g: g.hop(**given))
