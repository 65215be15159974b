"""Running a whole query: its stages in turn, and the bindings of a let."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from graphreplay.api.aside import aside
from graphreplay.api.explain import Explanation, explain
from graphreplay.api.gfql_stages import Planned
from graphreplay.capture.backend import Backend
from graphreplay.common import limits
from graphreplay.common.deadline import Deadline, Pause, deadline_on
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.common.pacing import Check
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.derived import matching_within
from graphreplay.frontend.gfql.queries import read_query
from graphreplay.frontend.gfql.reading import Reading
from graphreplay.plan.operators import Output
from graphreplay.results.result import Result, Stats
from graphreplay.results.selection import Selection
from graphreplay.results.subgraph import Subgraph
from graphreplay.runtime.tuning import Tuning
from graphreplay.storage.store import Store

if TYPE_CHECKING:
    from graphreplay.runtime.profiling.profile import Profile
    from graphreplay.runtime.profiling.profiler import Profiler

T = TypeVar("T")

_REMEMBERED_STAGES = 1024
_SELECTED_IN_LINE, _COPIED_IN_LINE = 1 << 18, 1 << 12
"""So many nodes and edges take some 20 ms: to put in order, and to copy with 1,000 columns."""


class Gfql:
    """Answers queries on one stored graph."""

    def __init__(self, store: Store, backend: Backend, tuning: Tuning) -> None:
        self.store, self.backend, self.tuning = store, backend, tuning
        plan = partial(Planned, store=store, backend=backend, tuning=tuning)
        self.plan: Callable[[s.Stage], Planned] = lru_cache(_REMEMBERED_STAGES)(plan)

    def run(
        self,
        query: Any,
        where: Any,
        output: str | None,
        timeout: float | None,
        stepped: bool,
        profiler: Profiler | None = None,
    ) -> Subgraph:
        started, reading = perf_counter(), Reading()
        syntax = read_query(reading, query, where)
        if output is not None and not isinstance(syntax, s.LetQuery):
            raise QueryError("output chooses among the bindings of a let, and this is none")
        trip = _Execution(self, reading.values, deadline_on(self.store, timeout), stepped, profiler)
        answer = trip.query(syntax, ChainMap(), output)
        selection = answer.selection or Selection.everything(self.store)
        return Subgraph(selection, answer.rows, trip.stats(perf_counter() - started), answer.plan)

    def profile(self, query: Any, params: object, timeout: float | None) -> Profile[Subgraph]:
        from graphreplay.runtime.profiling.profile import Profile
        from graphreplay.runtime.profiling.profiler import Profiler

        if params:
            raise QueryError("a GFQL query takes no parameters, as it holds its own values")
        answer = self.run(query, None, None, timeout, True, profiler := Profiler())
        return Profile(answer, profiler.steps, profiler.retries)

    def explain(self, query: Any, with_source: bool) -> Explanation:
        match read_query(Reading(), query):
            case s.Series(parts=[s.Stage() as stage, *_], ref=None):
                route = self.plan(stage).query.route
                return explain(route, self.store, self.backend.name, with_source)
        raise UnsupportedError("only a chain or a row pipeline can be explained before it runs")


@dataclass
class _Binding:
    selection: Selection | None = None
    """None for the whole graph."""
    rows: Result | None = None
    plan: Output | None = None
    """The one that gave the rows."""
    graph: Gfql | None = None
    """The selection as a graph of its own, once a further stage has needed it."""


_Scope = ChainMap[str, Callable[[], _Binding]]


@dataclass
class _Execution:
    """One run of a query."""

    root: Gfql
    values: s.Values
    deadline: Deadline
    stepped: bool
    profiler: Profiler | None
    launched: list[Stats] = field(default_factory=list)
    depth: int = 0
    """How many bindings are waiting, each for the next."""

    def query(self, query: s.Query, scope: _Scope, output: str | None = None) -> _Binding:
        if isinstance(query, s.LetQuery):
            return self._let(query, scope, output)
        answer = _Binding() if query.ref is None else _bound(scope, query.ref)
        for part in query.parts:
            answer = (
                self._degrees(answer, part)
                if isinstance(part, s.Degrees)
                else self._stage(answer, part)
            )
        return answer

    def _let(self, let: s.LetQuery, outer: _Scope, output: str | None) -> _Binding:
        """A binding runs when it is first needed, so they may come in any order."""
        scope, done, begun = outer.new_child(), dict[str, _Binding](), set[str]()

        def answer(name: str, query: s.Query) -> _Binding:
            if name not in done:
                if name in begun:
                    raise QueryError(f"the binding {name!r} refers to itself, directly or not")
                begun.add(name)
                self.depth = limits.descend(self.depth)
                done[name] = self.query(query, scope)
                self.depth -= 1
            return done[name]

        scope.update({name: partial(answer, name, query) for name, query in let.bindings})
        if output is None and not let.bindings:
            return _Binding()
        try:
            return _bound(scope, _last(let) if output is None else output)
        finally:
            scope.clear()  # a cycle, which would keep every binding's graph until it is collected

    def _degrees(self, answer: _Binding, names: s.Degrees) -> _Binding:
        selection, store = _going_on(answer), self.root.store

        def count(check: Check) -> Selection:
            return (selection or Selection.everything(store)).with_degrees(names, check)

        return _Binding(self._worked_out(count, store.entity_count <= _SELECTED_IN_LINE))

    def _stage(self, answer: _Binding, stage: s.Stage) -> _Binding:
        graph = self._graph(answer)
        planned, timeout = self._plan(graph, stage), self.deadline.remaining()
        if self.profiler:
            result = planned.profile(self.values, timeout, self.profiler)
        else:
            result = planned.run(self.values, timeout, self.stepped)
        self.launched.append(result.stats)
        if (chain := stage.chain) and not stage.rows:
            select = partial(Selection.of, graph.store, chain, result)
            return _Binding(self._worked_out(select, len(result) <= _SELECTED_IN_LINE))
        return _Binding(Selection.nothing(graph.store), result, planned.query.output)

    def _worked_out(self, work: Callable[[Check], T], is_small: bool) -> T:
        check = self.deadline.remaining
        return work(check) if is_small else aside(work, check)

    def _graph(self, answer: _Binding) -> Gfql:
        """Where a further stage runs."""
        if (selection := _going_on(answer)) is None:
            return self.root
        if answer.graph is None:
            # One row of a table in chunks can take as long to gather as all of them.
            is_small = selection.store.entity_count <= _COPIED_IN_LINE
            store = self._worked_out(selection.as_store, is_small)
            answer.graph = Gfql(store, self.root.backend, self.root.tuning)
        return answer.graph

    def _plan(self, graph: Gfql, stage: s.Stage) -> Planned:
        """Planning is not counted, but a regular expression that it matches must end in time."""
        if (timeout := self.deadline.remaining()) is None:
            return graph.plan(stage)
        with Pause(), matching_within(timeout):
            return graph.plan(stage)

    def stats(self, total: float) -> Stats:
        prepare = sum(one.timings["prepare"] for one in self.launched)
        return Stats(
            self.root.backend.name,
            all(one.cache_hit for one in self.launched),
            sum(one.launches for one in self.launched),
            sum(one.host_operators for one in self.launched),
            {"prepare": prepare, "run": total - prepare},
        )


def _going_on(answer: _Binding) -> Selection | None:
    if answer.rows is not None:
        raise UnsupportedError("a ref cannot go on from a row pipeline, which leaves no graph")
    return answer.selection


def _bound(scope: _Scope, name: str) -> _Binding:
    if name not in scope:
        hint = suggestion(str(name), map(str, scope)) or f"The bindings are {list(scope)}."
        raise QueryError(f"there is no binding {name!r}", hint=hint)
    return scope[name]()


def _last(let: s.LetQuery) -> str:
    """The last binding that no other refers to."""
    used = {query.ref for _, query in let.bindings if isinstance(query, s.Series)}
    names = [name for name, _ in let.bindings]
    return next((name for name in reversed(names) if name not in used), names[-1])
