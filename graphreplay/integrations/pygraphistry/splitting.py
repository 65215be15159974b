"""Queries with calls or bindings, split into chains, which are ours, and PyGraphistry's calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from graphreplay.frontend.gfql.reading import wire_fields
from graphreplay.integrations.pygraphistry import degrees
from graphreplay.integrations.pygraphistry.request import CacheableFallback, Fallback, Plotter
from graphreplay.integrations.pygraphistry.support import is_indexed

Outcome = tuple[Plotter | None, str | None]
"""An answer if there is one, and a reason unless it is ours."""
Attempt = Callable[[Plotter, list[Any]], Outcome]
"""Tries `gfql` on a graph, with these steps."""

_NEW_GRAPHS = {"umap", "hypergraph"}
"""The only calls that may stand between two chains."""


@contextmanager
def errors_left_to_whole_call() -> Iterator[None]:
    """What PyGraphistry raises on a part, it is to raise anew in the context of the user's call."""
    try:
        yield
    except Fallback:
        raise
    except Exception as error:
        raise Fallback(f"a part on which PyGraphistry raises {type(error).__name__}") from None


def function_of(step: Any) -> str | None:
    type_, fields = wire_fields(step, "a step")
    return fields.get("function") if type_ == "Call" else None


def require_plain_steps(steps: list[Any]) -> None:
    for type_, fields in (wire_fields(step, "a step") for step in steps):
        if type_ not in ("Node", "Edge", "Call"):
            raise CacheableFallback(f"a step of type {type_}")
        if "binding_ops" in (fields.get("params") or ()):  # it searches the whole graph again
            raise CacheableFallback("a row step with binding_ops")


def asks_for_paths(chain: list[Any], call: Any) -> bool:
    """A bare `rows()` after named steps gives their paths, which their subgraph does not tell."""
    if function_of(call) != "rows":
        return False
    params = wire_fields(call, "a step")[1].get("params") or {}
    steps = [wire_fields(step, "a step")[1] for step in chain]
    return (
        params.get("table", "nodes") == "nodes"
        and params.get("source") is params.get("alias_endpoints") is None
        and any(step.get("name", step.get("_name")) is not None for step in steps)
    )


@dataclass(frozen=True)
class Split:
    query: Any
    """A list of steps, or a let in any of its forms."""
    output: str | None = None

    def answer(self, g: Plotter, attempt: Attempt) -> Outcome:
        """It counts as ours if any chain was."""
        from graphistry.compute.ast import ASTLet

        run, query = _Run(attempt, len(g._edges)), self.query
        with errors_left_to_whole_call():
            if type(query) is list:
                answer = run.series(g, query)
            else:
                if type(query) is dict:
                    query = ASTLet.from_json(query) if query.get("type") == "Let" else ASTLet(query)
                answer = run.let(g, query, {}, self.output)
        return answer, None if run.is_ours else run.reason


@dataclass
class _Run:
    attempt: Attempt
    edge_count: int
    is_ours: bool = False
    reason: str = "calls with no chain on the whole graph"
    has_called: bool = False

    def series(self, g: Plotter, steps: list[Any]) -> Plotter:
        require_plain_steps(steps)
        runs = [list(run) for _, run in groupby(steps, lambda step: function_of(step) is None)]
        inner = (set(map(function_of, run)) for run in runs[1:-1] if function_of(run[0]))
        if not all(functions & _NEW_GRAPHS for functions in inner):
            raise Fallback("a call between the steps of a chain")
        if runs and function_of(runs[0][0]):
            calls = runs.pop(0)
            if function_of(calls[0]) in degrees.FUNCTIONS and g._node and g._nodes is not None:
                g, calls = self._part(g, calls[:1], is_needed=False), calls[1:]
            g, self.has_called = g.gfql(calls), True
        while runs:
            chain, calls, runs = runs[0], runs[1] if runs[1:] else [], runs[2:]
            if calls and is_indexed(g):  # row steps may then read the indexes themselves
                raise Fallback("an indexed graph: a call after a chain")
            if calls and asks_for_paths(chain, calls[0]):
                chain, calls = chain + calls, []
            base, g = g, self._part(g, chain, is_needed=not (self.is_ours or self.has_called))
            if calls:
                g = g.bind()
                g._gfql_rows_base_graph = base  # row steps look up what a name has overwritten
                g, self.has_called = g.gfql(calls), True
                if getattr(g, "_gfql_rows_base_graph", None):
                    g._gfql_rows_base_graph = None
        return g

    def _part(self, g: Plotter, steps: list[Any], is_needed: bool) -> Plotter:
        """If one that `is_needed` is not ours, the whole call falls back untouched."""
        answer, reason = None, "a chain on edges that a call has changed"
        # Loading other edges for one chain would take longer than PyGraphistry does.
        if g._edges is not None and len(g._edges) == self.edge_count:
            answer, why = self.attempt(g, steps)
            if why is None:
                self.is_ours = True
                return answer
            reason = why
        if answer is None and is_needed:
            raise Fallback(reason)
        self.reason = reason
        return g.gfql(steps) if answer is None else answer

    def let(self, g: Plotter, let: Any, outer: dict[str, Plotter], output: str | None) -> Plotter:
        from graphistry.compute.chain_let import determine_execution_order

        let.validate()
        scope, order = {**outer}, determine_execution_order(let.bindings, set(outer))
        for name in order:
            match type(bound := let.bindings[name]).__name__:
                case "ASTLet":
                    scope[name] = self.let(g, bound, scope, None)
                case "ASTRef":
                    scope[name] = self.series(scope[bound.ref], bound.chain)
                case "Chain":
                    scope[name] = self._bound_series(g, bound.chain)
                case class_ if class_.startswith(("ASTNode", "ASTEdge")):
                    scope[name] = self._bound_series(g, [bound])
                case "ASTCall" if bound.function in degrees.FUNCTIONS:
                    scope[name] = self._bound_series(g, [bound])
                case _:
                    scope[name], self.has_called = g.gfql(type(let)({name: bound})), True
        return scope[order[-1] if output is None else output] if order else g.gfql(let)

    def _bound_series(self, g: Plotter, steps: list[Any]) -> Plotter:
        """A let makes a node frame if there is none. So does a chain, which keeps the cache."""
        is_chain = steps and not any(map(function_of, steps))
        return self.series(g if is_chain else g.materialize_nodes(), steps)
