"""Parsing the query of a call of `gfql`, `chain` or `hop` into a request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.parser import read_query
from graphreplay.frontend.gfql.reading import ParseState, wire_fields
from graphreplay.frontend.gfql.steps import read_chain, read_edge
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.cypher import read_cypher
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    ColumnNames,
    Fallback,
    Plotter,
    Request,
)
from graphreplay.integrations.pygraphistry.selections import NOT_COVERED, SelectionRequest
from graphreplay.integrations.pygraphistry.traversals import (
    ChainRequest,
    HopRequest,
    WaveFrontRequest,
)
from graphreplay.io.cudf_frames import is_proxy

Arguments = dict[str, Any]


class _Exact(ParseState):
    def nonportable(self, what: str) -> None:
        raise CacheableFallback(what)


def read_gfql_call(g: Plotter, given: Arguments) -> Request:
    query, params, output = given.get("query"), given.get("params"), given.get("output")
    if given.get("where") is not None:
        raise CacheableFallback("same-path where")
    if type(query) is str and output is None and given.get("language") in (None, "cypher"):
        return read_cypher(query, params)
    if params is not None or given.get("language") is not None:
        raise CacheableFallback("an error in the query")
    if type(query).__name__ == "ASTLet":
        return _let(query, output)
    if output is not None:
        raise CacheableFallback("the argument output")
    return _series(_steps(query))


def read_chain_call(g: Plotter, given: Arguments) -> Request:
    steps = _steps(query := given.get("ops"))
    if not (type(query) is list or type(query).__name__ == "Chain") or dict in map(type, steps):
        raise CacheableFallback("an error in the query")
    return _series(steps)


def _steps(query: Any) -> list[Any]:
    if type(query) is list:
        return query
    type_, fields = wire_fields(query, "a query")
    if type_ != "Chain" and not isinstance(query, dict):
        return [query]
    if type_ != "Chain" or type(fields.get("chain")) is not list:
        raise CacheableFallback("a query in this form")
    if fields.get("where"):
        raise CacheableFallback("same-path where")
    return fields["chain"]  # type: ignore[no-any-return]


def _series(steps: list[Any]) -> Request:
    reading = _Exact()
    query = read_query(reading, steps)
    assert isinstance(query, s.Series)
    first = query.parts[0] if query.parts else None
    if not (isinstance(first, s.Stage) and (chain := first.chain)):
        raise CacheableFallback("a query that does not start with a chain")
    types = [wire_fields(step, "a step")[0] for step in steps]
    length = types.index("Call") if "Call" in types else len(types)
    is_whole = length == 2 * len(chain.edges) + 1
    request = ChainRequest(chain, reading.values, is_whole)
    if length == len(steps):
        return request
    if first.rows[:1] == (s.RowSource(),) and any(step.name for step in chain.steps):
        functions = [wire_fields(step, "a step")[1]["function"] for step in steps[length:]]
        if not is_whole or functions not in (["rows", "select"], ["rows", "return_"]):
            raise CacheableFallback(NOT_COVERED)
        return _selection(steps[:length], first)
    return CompoundRequest([request], lambda g, answers: answers[0].gfql(steps[length:]))


def _selection(steps: list[Any], stage: s.Stage) -> Request:
    """PyGraphistry builds paths from the wire format of the steps, so its values are what count."""
    wire = [step if type(step) is dict else step.to_json(validate=False) for step in steps]
    reading, select = _Exact(), stage.rows[1]
    assert isinstance(select, s.Select)
    chain = read_chain(reading, [wire_fields(step, "a step") for step in wire], None)
    # Even a range of one hop is joined by the rules for several.
    is_ranged = any(step.get("max_hops") is not None for step in wire)
    if is_ranged or chain != stage.chain:
        raise CacheableFallback(NOT_COVERED)
    return SelectionRequest(chain, reading.values, select)


def _let(let: Any, output: str | None) -> Request:
    bindings = let.bindings
    chains = [name for name, bound in bindings.items() if type(bound).__name__ == "Chain"]
    others = (bound for name, bound in bindings.items() if name not in chains)
    if not chains or any(type(bound).__name__ != "ASTRef" for bound in others):
        raise CacheableFallback("a let with more than chains and refs")

    def finish(g: Plotter, answers: list[Plotter]) -> Plotter:
        answered = bindings | dict(zip(chains, answers, strict=True))
        return g.gfql(type(let)(answered), output=output)

    return CompoundRequest([_series(_steps(bindings[name])) for name in chains], finish)


def read_hop_call(g: Plotter, given: Arguments) -> Request:
    reading, seeds = _Exact(), given.pop("nodes", None)
    if type(is_wave_front := given.pop("return_as_wave_front", False)) is not bool:
        raise CacheableFallback("the argument return_as_wave_front")
    request, step = WaveFrontRequest if is_wave_front else HopRequest, read_edge(reading, given)
    if seeds is None:
        return request(s.HopCall(None, step), reading.values, None)
    node = g._node or "id"
    is_pandas = type(seeds) is pd.DataFrame and not is_proxy(seeds)
    if not is_pandas or type(ids := seeds.get(node)) is not pd.Series:
        raise Fallback("seeds that are not a pandas frame with the id column")
    if not {*map(type, keys := ids.tolist())} <= {int, str}:
        raise Fallback("seeds of another dtype than the ids")
    return request(s.HopCall(reading.slot(keys), step), reading.values, ids.dtype)


class CompoundRequest(Request):
    """A query in which calls or refs follow a chain.

    The chain, whose cost would grow with the graph, runs here. PyGraphistry then does the rest on
    what the chain gave, exactly as it would have.
    """

    def __init__(
        self, parts: Sequence[Request], finish: Callable[[Plotter, list[Plotter]], Plotter]
    ) -> None:
        """`finish` gets the graph that was asked, and the answer to each part."""
        self._parts, self._finish = parts, finish
        self.key = tuple(part.key for part in parts)
        self.node_columns = [name for part in parts for name in part.node_columns]
        self.edge_columns = [name for part in parts for name in part.edge_columns]

    def reads(self, cached_graph: CachedGraph) -> ColumnNames:
        parts = [part.reads(cached_graph) for part in self._parts]
        nodes = [name for part in parts for name in part.nodes]
        return ColumnNames(nodes, [name for part in parts for name in part.edges])

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        for part in self._parts:
            part.check_support(g, cached_graph)

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> list[Any]:
        return [part.fetch(cached_graph, timeout) for part in self._parts]

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: list[Any]) -> Plotter:
        pairs = zip(self._parts, fetched, strict=True)
        answers = [part.present(g, cached_graph, found) for part, found in pairs]
        try:
            return self._finish(g, answers)
        except Exception:  # the whole call is to raise it, in its own context
            raise Fallback("an error in the query") from None
