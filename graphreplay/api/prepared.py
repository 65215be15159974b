"""A query text on a graph, planned once for each choice of parameter types."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

from graphreplay.api.closing import until_closed
from graphreplay.api.explain import Explanation, explain, guess_and_plan
from graphreplay.capture.backend import Backend
from graphreplay.common.deadline import Deadline, Pause
from graphreplay.common.errors import (
    ProcedureError,
    QueryError,
    ResourceError,
    UnsupportedError,
    suggestion,
)
from graphreplay.common.limits import bounded_depth
from graphreplay.common.types import DYNAMIC, Type
from graphreplay.frontend.cypher.binder import bind, parameters_of
from graphreplay.frontend.cypher.context import Options
from graphreplay.frontend.cypher.fitting import key_parameters, wanted_types
from graphreplay.frontend.cypher.parser import parse
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.functions.table import NeedsHost
from graphreplay.host.expressions import Evaluator
from graphreplay.io.files import is_file
from graphreplay.optimizer.fragments import Fragment, PhysicalPlan, steps_of
from graphreplay.plan.operators import Output
from graphreplay.plan.values import SELF_DESCRIBING, fits, plain, type_of
from graphreplay.querylog.tap import Tap
from graphreplay.results.batch import OneByOne, Results
from graphreplay.results.result import Origin, Result
from graphreplay.runtime.futures import Pending, submit
from graphreplay.runtime.hybrid import HybridExecutor
from graphreplay.runtime.packing import Values, Write
from graphreplay.runtime.parameter_sets import Sets, read_parameters, read_sets, snapshot
from graphreplay.runtime.procedures.registry import Procedures
from graphreplay.runtime.queue import Batches
from graphreplay.runtime.runner import Runner
from graphreplay.runtime.tuning import Tuning
from graphreplay.storage.store import Store

if TYPE_CHECKING:
    from graphreplay.runtime.profiling.profile import Profile

Params = Mapping[str, Any]
Mode = Literal["replay", "stepped"]

_NUMBERS = {bool, int, float}


class _Purpose(Enum):
    SINGLE = auto()
    BATCH = auto()
    HOST_REGEX = auto()


class _Plans:
    """Replaced as a whole, so that a thread which is still planning fills only the old one."""

    def __init__(self) -> None:
        self.variants: dict[tuple[tuple[Type, ...], _Purpose], Runner | HybridExecutor] = {}
        self.by_classes: dict[tuple[type, ...], tuple[Runner, Write]] = {}
        self.batched: dict[Runner, Batches] = {}
        self.outputs: list[Output] = []


class Prepared:
    """A parsed query. Call it with one set of parameters, or give `many` a batch of them."""

    _store: Store = until_closed()

    def __init__(
        self,
        text: str,
        store: Store,
        backend: Backend,
        tuning: Tuning,
        procedures: Procedures | None = None,
        tap: Tap | None = None,
    ) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a query must be a string, not {type(text).__name__}")
        with bounded_depth():
            self._statement = parse(text)
            self._spans = parameters_of(self._statement)
        self._text, self._names = text, tuple(self._spans)
        self._store, self._backend, self._tuning = store, backend, tuning
        self._modes = {"replay": tuning.stepped, "stepped": True}
        self._procedures = procedures or Procedures()
        self._procedures.inform(self)
        self._tap = Tap() if tap is None else tap
        self._forget_plans()

    def _forget_plans(self) -> None:
        self._plans = _Plans()

    def __repr__(self) -> str:
        return f"<Prepared {self._text!r}>"

    def __call__(
        self,
        params: Params | None = None,
        *,
        timeout: float | None = None,
        strict: bool = False,
        mode: Mode = "replay",
    ) -> Result:
        """Run the query. The arguments are those of `Graph.query`."""
        if self._tap and self._tap.is_listening():
            from graphreplay.querylog import calls

            return calls.query(self, params, timeout=timeout, strict=strict, mode=mode)
        try:
            values = tuple([params[name] for name in self._names])  # type: ignore[index]
            runner, write = self._plans.by_classes[tuple(map(type, values))]
            stepped = self._modes[mode]
        except (KeyError, TypeError):
            pass
        else:
            try:
                return runner.run(write, values, timeout, stepped)
            except NeedsHost:
                pass
        return self._plan_and_run(params, timeout, strict, mode)

    def _plan_and_run(
        self, params: Params | None, timeout: float | None, strict: bool, mode: Mode
    ) -> Result:
        started = perf_counter()
        with Pause():
            values, stepped = self._values(params), self._stepped(mode)
            types, plans = self._types(values), self._plans

        def run(use: _Purpose) -> Result:
            runner = self._variant(plans, types, use)
            if isinstance(runner, HybridExecutor):
                if strict and runner.reasons:
                    message = "strict=True refuses this query, because part of it runs on the host"
                    raise UnsupportedError(message, hint="\n  ".join(runner.reasons))
                return runner.run(values, timeout, stepped, perf_counter() - started)
            write: Write = runner.packer.write_one
            if SELF_DESCRIBING.issuperset(classes := tuple(map(type, values))):
                if _NUMBERS.issuperset(classes):
                    write = runner.packer.numbers_only() or write
                plans.by_classes[classes] = runner, write
            return runner.run(write, values, timeout, stepped, perf_counter() - started)

        with suppress(NeedsHost):  # a pattern among the parameters has no small automaton
            return run(_Purpose.SINGLE)
        return run(_Purpose.HOST_REGEX)

    def submit(
        self,
        params: Params | None = None,
        *,
        timeout: float | None = None,
        strict: bool = False,
        mode: Mode = "replay",
    ) -> Pending:
        """Start the query on another thread. The arguments are those of `Graph.query`.

        Returns:
            A `concurrent.futures.Future` of the Result, which can also be awaited.
        """
        params = snapshot(params)
        if self._tap and self._tap.is_listening():
            from graphreplay.querylog import calls

            return calls.submit(self, params, timeout=timeout, strict=strict, mode=mode)
        return submit(partial(self, params, timeout=timeout, strict=strict, mode=mode))

    def many(
        self, params: Iterable[Params] | Any, *, timeout: float | None = None, mode: Mode = "replay"
    ) -> Results:
        """Run the query for many sets of parameters, in one launch unless it has host operators.

        Args:
            params: A dict for each set, or a table with a column for each parameter. In a dict of
                columns, CuPy arrays of numbers stay on the GPU.
            timeout: Seconds for the whole batch.
            mode: As in `Graph.query`.
        """
        if is_file(params):
            params = self._sets_in(params)
        if self._tap and self._tap.is_listening():
            from graphreplay.querylog import calls

            return calls.many(self, params, timeout, mode)
        started, sets = perf_counter(), read_sets(params, self._names, self._store.memory)
        return self._run_sets(sets, timeout, mode, started)

    def _sets_in(self, file: Any) -> Any:
        """A text file cannot say whether 7 is a string, so the property that it meets decides."""
        from graphreplay.runtime.text_parameters import fitted_columns

        table, about = read_parameters(file, self._names), (self._statement, self._store)
        if not table.is_text:
            return table.data
        return fitted_columns(table, wanted_types(*about), key_parameters(*about))

    def _run_sets(
        self, sets: Sets, timeout: float | None, mode: Mode, started: float | None = None
    ) -> Results:
        started, stepped = started or perf_counter(), self._stepped(mode)
        batches, deadline = self._batches(sets), Deadline(timeout)
        if batches:
            with suppress(NeedsHost, ProcedureError):  # one by one shows which sets it fails for
                return batches.run(sets, timeout, stepped, perf_counter() - started)
        return self._one_by_one(sets, deadline, mode)

    def _batches(self, sets: Sets) -> Batches | None:
        """What runs these sets in one launch, if anything can."""
        types, plans = tuple(sets.types.values()), self._plans
        if len(sets.failures) == sets.count or DYNAMIC in types:
            return None
        if not isinstance(runner := self._variant(plans, types, _Purpose.BATCH), Runner):
            return None
        return plans.batched.get(runner) or plans.batched.setdefault(runner, Batches(runner))

    def _one_by_one(self, sets: Sets, deadline: Deadline, mode: Mode) -> Results:
        answers, failures = {}, dict(sets.failures)
        for number in (number for number in range(sets.count) if number not in sets.failures):
            try:
                params = dict(zip(self._names, sets.rows[number], strict=True))
                answers[number] = self(params, timeout=deadline.remaining(), mode=mode)
            except (ResourceError, UnsupportedError):
                raise
            except QueryError as error:
                failures[number] = str(error)
        return OneByOne(answers, failures)

    def _explain(self, params: Params | None, with_source: bool) -> Explanation:
        """Parameters that are not given take the first type with which the query makes sense."""
        given = {name: plain(value) for name, value in (params or {}).items()}
        given[NOW] = dt.datetime.now(dt.UTC)
        known = {name: self._type(name, given[name]) for name in self._names if name in given}
        query = guess_and_plan(self._names, known, self._plan)
        launches = (step for step in steps_of(query.route) if isinstance(step, Fragment))
        try:
            for slot in (slot for launch in launches for slot in launch.slots):
                with suppress(KeyError, QueryError):  # only the run needs all values to be right
                    Evaluator(self._store, given).value(slot, {})
        except NeedsHost:
            query = guess_and_plan(self._names, known, partial(self._plan, regex_on_host=True))
        return explain(query.route, self._store, self._backend.name, with_source)

    def _profile(self, params: Params | None, timeout: float | None) -> Profile[Result]:
        from graphreplay.runtime.profiling.profile import Profile
        from graphreplay.runtime.profiling.profiler import Profiler

        values = self._values(params)

        def run(regex_on_host: bool) -> Profile[Result]:
            query, profiler = self._plan(self._types(values), regex_on_host), Profiler()
            engine = self._origin(query), self._backend, self._tuning
            result = profiler.run(query, self._names, values, *engine, timeout, self._text)
            return Profile(result, profiler.steps, profiler.retries)

        with suppress(NeedsHost):
            return run(regex_on_host=False)
        return run(regex_on_host=True)

    def _stepped(self, mode: Mode) -> bool:
        return is_stepped(mode) or self._tuning.stepped

    def _values(self, params: Params | None) -> Values:
        params = {} if params is None else params
        if not isinstance(params, Mapping):
            raise QueryError(f"parameters must be a dict, not a {type(params).__name__}")
        if NOW in self._spans:
            params = {**params, NOW: dt.datetime.now(dt.UTC)}
        for name, span in self._spans.items():
            if name not in params:
                hint = suggestion(
                    name, [str(given) for given in params if given not in self._spans]
                )
                raise QueryError(f"parameter ${name} is missing", span, hint)
        return tuple([plain(params[name]) for name in self._names])

    def _types(self, values: Values) -> tuple[Type, ...]:
        return tuple(map(self._type, self._names, values))

    def _type(self, name: str, value: Any) -> Type:
        return type_of(value, f"parameter ${name}", self._spans[name])

    def _variant(
        self, plans: _Plans, types: tuple[Type, ...], use: _Purpose
    ) -> Runner | HybridExecutor:
        if variant := plans.variants.get((types, use)):
            return variant
        for (expected, its_use), variant in list(plans.variants.items()):
            if its_use is use and all(map(fits, types, expected)):
                return variant
        with Pause():
            query = self._plan(types, regex_on_host=use is _Purpose.HOST_REGEX)
            variant = self._runner(query, self._names, batched=use is _Purpose.BATCH)
        plans.outputs.append(query.output)
        return plans.variants.setdefault((types, use), variant)

    def _runner(
        self, query: PhysicalPlan, names: tuple[str, ...], batched: bool
    ) -> Runner | HybridExecutor:
        origin, backend, tuning = self._origin(query), self._backend, self._tuning
        runner = partial(Runner, origin=origin, backend=backend, tuning=tuning, text=self._text)
        if query.launch:
            return runner(query.launch, names, batched=batched)
        return HybridExecutor(query, names, origin, runner)

    def _origin(self, query: PhysicalPlan) -> Origin:
        return Origin(query.columns, self._store, self._backend.name)

    def _plan(self, types: tuple[Type, ...], regex_on_host: bool = False) -> PhysicalPlan:
        by_name = dict(zip(self._names, types, strict=True))
        with bounded_depth():
            statistics = self._tuning.statistics(self._store)
            options = Options(
                self._tuning.fold, regex_on_host, self._procedures.by_name, statistics
            )
            return bind(self._statement, self._store, by_name, options)


def is_stepped(mode: Mode) -> bool:
    if mode not in ("replay", "stepped"):
        raise ValueError(f"mode must be 'replay' or 'stepped', not {mode!r}")
    return mode == "stepped"
