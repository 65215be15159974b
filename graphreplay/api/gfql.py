"""Running a GFQL query: its stages in turn, and the bindings of a let."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from graphreplay.api.explain import Explanation, explain
from graphreplay.api.pipeline import Compiler
from graphreplay.common import deadline, limits
from graphreplay.common.deadline import Pause, within
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.lowering import Plannable, lower
from graphreplay.frontend.gfql.parser import read_query
from graphreplay.frontend.gfql.reading import ParseState
from graphreplay.plan.operators import Output
from graphreplay.results.result import Result, Stats
from graphreplay.results.selection import Selection
from graphreplay.results.subgraph import Subgraph, SubgraphData

if TYPE_CHECKING:
    from graphreplay.runtime.profiling.profile import Profile
    from graphreplay.runtime.profiling.profiler import Profiler


_REMEMBERED_STAGES = 1024


class CompiledStage:
    """One stage of a query, ready to run with any values."""

    def __init__(self, stage: Plannable, compiler: Compiler) -> None:
        started = perf_counter()
        with Pause():
            logical, converters = lower(stage, compiler.store, compiler.tuning.fold)
            self.query = compiler.compile(logical, tuple(converters))
        self._converters, self._execute = tuple(converters.values()), self.query.for_numbers()
        self._stepped, self._planning = compiler.tuning.stepped, perf_counter() - started

    def run(self, values: s.Values, timeout: float | None = None, stepped: bool = False) -> Result:
        arguments, planning, self._planning = self.arguments(values), self._planning, 0.0
        return within(timeout, self._execute, arguments, stepped or self._stepped, planning)

    def arguments(self, values: s.Values) -> tuple[Any, ...]:
        with Pause():
            return tuple([convert(values) for convert in self._converters])


class GfqlExecutor:
    """Answers queries on one stored graph."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler, self.store = compiler, compiler.store
        self.compiled = lru_cache(_REMEMBERED_STAGES)(partial(CompiledStage, compiler=compiler))

    def run(
        self,
        query: Any,
        where: Any,
        output: str | None,
        timeout: float | None,
        stepped: bool,
        profiler: Profiler | None = None,
    ) -> Subgraph:
        started, reading = perf_counter(), ParseState()
        syntax = read_query(reading, query, where)
        if output is not None and not isinstance(syntax, s.LetQuery):
            raise QueryError("output chooses among the bindings of a let, and this is none")
        execution = _Execution(self, reading.values, stepped, profiler)
        answer = within(timeout, execution.run, syntax, output)
        selection = answer.selection or Selection.everything(self.store)
        stats = execution.stats(perf_counter() - started)
        return Subgraph(SubgraphData(selection, answer.rows, answer.plan), stats)

    def profile(self, query: Any, params: object, timeout: float | None) -> Profile[Subgraph]:
        from graphreplay.runtime.profiling.profile import Profile
        from graphreplay.runtime.profiling.profiler import Profiler

        if params:
            raise QueryError("a GFQL query takes no parameters, as it holds its own values")
        answer = self.run(query, None, None, timeout, True, profiler := Profiler())
        return Profile(answer, profiler.steps, profiler.retries)

    def explain(self, query: Any, with_source: bool) -> Explanation:
        match read_query(ParseState(), query):
            case s.Series(parts=[s.Stage() as stage, *_], ref=None):
                return explain(self.compiled(stage).query, with_source)
        raise UnsupportedError("only a chain or a row pipeline can be explained before it runs")


@dataclass
class _Binding:
    selection: Selection | None = None
    """None for the whole graph."""
    rows: Result | None = None
    plan: Output | None = None
    """The one that gave the rows."""
    graph: GfqlExecutor | None = None
    """The selection as a graph of its own, once a further stage has needed it."""


_Scope = ChainMap[str, Callable[[], _Binding]]


@dataclass
class _Execution:
    """One run of a query."""

    root: GfqlExecutor
    values: s.Values
    stepped: bool
    profiler: Profiler | None
    launched: list[Stats] = field(default_factory=list)
    depth: int = 0
    """How many bindings are waiting, each for the next."""

    def run(self, query: s.Query, output: str | None) -> _Binding:
        self.root.store.warm_up()
        return self.query(query, ChainMap(), output)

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
        selection = _going_on(answer) or Selection.everything(self.root.store)
        return _Binding(selection.with_degrees(names))

    def _stage(self, answer: _Binding, stage: s.Stage) -> _Binding:
        graph = self._graph(answer)
        compiled = graph.compiled(stage)
        deadline.check()
        if self.profiler:
            result = self.profiler.run(compiled.query, compiled.arguments(self.values))
        else:
            result = compiled.run(self.values, stepped=self.stepped)
        self.launched.append(result.stats)
        if (chain := stage.chain) and not stage.rows:
            return _Binding(Selection.of(graph.store, chain, result))
        return _Binding(Selection.nothing(graph.store), result, compiled.query.plan.output)

    def _graph(self, answer: _Binding) -> GfqlExecutor:
        """Where a further stage runs."""
        if (selection := _going_on(answer)) is None:
            return self.root
        if answer.graph is None:
            answer.graph = GfqlExecutor(replace(self.root.compiler, store=selection.as_store()))
        return answer.graph

    def stats(self, total: float) -> Stats:
        prepare = sum(one.timings["prepare"] for one in self.launched)
        return Stats(
            self.root.compiler.backend.name,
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
