"""A Cypher text on a graph, compiled once for each choice of parameter types."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from operator import itemgetter
from time import perf_counter
from typing import Any, Literal, NamedTuple, TypeVar

import pyarrow as pa

from graphreplay.api.closing import until_closed
from graphreplay.api.explain import Explanation, explain, guess_types
from graphreplay.api.pipeline import Compiler
from graphreplay.api.templates import TemplateMatch
from graphreplay.common import deadline
from graphreplay.common.deadline import Pause, within
from graphreplay.common.errors import (
    ProcedureError,
    QueryError,
    ResourceError,
    Span,
    UnsupportedError,
    suggestion,
)
from graphreplay.common.limits import bounded_depth
from graphreplay.common.types import DYNAMIC, Entity, Type
from graphreplay.frontend.cypher.binder import bind, parameters_of
from graphreplay.frontend.cypher.context import Options
from graphreplay.frontend.cypher.parameter_types import infer_parameter_types, key_parameters
from graphreplay.frontend.cypher.parser import parse
from graphreplay.frontend.cypher.syntax import NOW, Statement
from graphreplay.functions.regex import NeedsHost
from graphreplay.functions.values import EntityRef
from graphreplay.host.expressions import Evaluator
from graphreplay.io.files import is_file
from graphreplay.optimizer.fragments import Fragment, host_reasons, steps_of
from graphreplay.plan.builder import LogicalPlan
from graphreplay.plan.operators import Output
from graphreplay.plan.values import SELF_DESCRIBING, fits, plain, type_of
from graphreplay.results.batch import Results, SeparateResults
from graphreplay.results.data import TableRows
from graphreplay.results.entity_parameters import with_references
from graphreplay.results.result import Result, ResultWithPlan, data_of
from graphreplay.runtime import futures
from graphreplay.runtime.compiled import CompiledQuery, Execute
from graphreplay.runtime.packing import Values
from graphreplay.runtime.parameter_sets import ParameterBatch, read_parameters, read_sets, snapshot
from graphreplay.runtime.procedures.registry import Procedures
from graphreplay.runtime.profiling.profile import Profile
from graphreplay.runtime.queue import BatchRunner
from graphreplay.storage.store import Store

T = TypeVar("T")

Params = Mapping[str, Any]
Mode = Literal["replay", "stepped"]
Types = tuple[Type, ...]

_NUMBERS = {bool, int, float}
_SHORT_TEXT = 4096


class _Variant(NamedTuple):
    batched: bool = False
    regex_on_host: bool = False


_NO_PARAMETERS: tuple[Types, _Variant] = (), _Variant()


class _PlanCache:
    """Replaced as a whole, so that a thread which is still planning fills only the old one."""

    def __init__(self) -> None:
        self.by_types: dict[tuple[Types, _Variant], CompiledQuery] = {}
        self.by_classes: dict[tuple[type, ...], Execute] = {}
        """For the warm path, where the classes of the values tell their types."""


class PreparedStatement:
    """What is behind a `Prepared`."""

    compiler: Compiler = until_closed()

    def __init__(
        self,
        text: str,
        compiler: Compiler,
        procedures: Procedures,
        match: TemplateMatch | None = None,
        syntax: Statement | None = None,
    ) -> None:
        """`syntax` takes the place of what the text would be parsed as."""
        if not isinstance(text, str):
            raise TypeError(f"a query must be a string, not {type(text).__name__}")
        self.text, self._match = text, match
        self._parsed = (syntax, parameters_of(syntax)) if syntax else None
        names = match.template.parameters if match else None
        self.names = tuple(self.spans) if names is None else names
        self.compiler, self._procedures = compiler, procedures
        self._pick = _picker(self.names)
        self._modes = {"replay": compiler.tuning.stepped, "stepped": True}
        procedures.inform(self)
        plans = self._plans = _PlanCache()
        # With no parameters the plan is decided already, so the first run can take the warm path.
        if match and names == () and (compiled := match.known(_NO_PARAMETERS)):
            plans.by_types[_NO_PARAMETERS], plans.by_classes[()] = compiled, compiled.for_numbers()

    @property
    def syntax(self) -> Statement:
        return self._parse()[0]

    @property
    def spans(self) -> dict[str, Span]:
        return self._parse()[1]

    @property
    def _action(self) -> str:
        """A text that has one is always parsed, as it shares no plan."""
        return self._parsed[0].action if self._parsed else ""

    def _parse(self) -> tuple[Statement, dict[str, Span]]:
        """Not a `cached_property`, which would slow the warm path's reading of attributes."""
        if self._parsed is None:
            with bounded_depth():
                is_short = len(self.text) <= _SHORT_TEXT
                self._parsed = (_remembered if is_short else _parsed)(self.text)
        return self._parsed

    @property
    def store(self) -> Store:
        return self.compiler.store

    @property
    def outputs(self) -> list[Output]:
        """The plans that it has been compiled to so far."""
        return [compiled.plan.output for compiled in list(self._plans.by_types.values())]

    def forget_plans(self) -> None:
        self._plans = _PlanCache()

    # Parameters

    def values_of(self, params: Params | None) -> Values:
        params = {} if params is None else params
        if not isinstance(params, Mapping):
            raise QueryError(f"parameters must be a dict, not a {type(params).__name__}")
        if NOW in self.names:
            params = {**params, NOW: dt.datetime.now(dt.UTC)}
        for name in self.names:
            if name not in params:
                hint = suggestion(name, [str(given) for given in params if given not in self.spans])
                raise QueryError(f"parameter ${name} is missing", self.spans[name], hint)
        return tuple([self._value(name, params[name]) for name in self.names])

    def types_of(self, values: Values) -> Types:
        return tuple(map(self._type, self.names, values))

    def guessed_types(self, params: Params | None) -> Types:
        """Parameters that are not given take the first type with which the query makes sense."""
        known = {name: self._type(name, value) for name, value in self._given(params).items()}
        return guess_types(self.names, known, lambda types: self.compile(types).plan.output)

    def sets_of(self, params: Any) -> ParameterBatch:
        """A text file cannot say whether 7 is a string, so the property that it meets decides."""
        if is_file(params):
            from graphreplay.runtime.text_parameters import fitted_columns

            table, about = read_parameters(params, self.names), (self.syntax, self.store)
            params = table.data
            if table.is_text:
                params = fitted_columns(
                    table, infer_parameter_types(*about), key_parameters(*about)
                )
        return read_sets(params, self.names, self.store.memory)

    def is_stepped(self, mode: Mode) -> bool:
        return is_stepped(mode) or self._modes["replay"]

    def _given(self, params: Params | None) -> dict[str, Any]:
        given = {**(params or {}), NOW: dt.datetime.now(dt.UTC)}
        return {name: self._value(name, given[name]) for name in self.names if name in given}

    def _value(self, name: str, given: Any) -> Any:
        return with_references(plain(given), self.store, f"parameter ${name}")

    def _entity_type(self, value: Any) -> Type | None:
        """Of any table, so that all nodes share a shape."""
        if not isinstance(value, EntityRef):
            return None
        return Entity(value.kind, tuple(range(len(self.store.tables(value.kind)))))

    def _type(self, name: str, value: Any) -> Type:
        with suppress(QueryError):  # only the error needs a span, and so a parse
            return type_of(value, name, None, self._entity_type)
        return type_of(value, f"parameter ${name}", self.spans[name], self._entity_type)

    # Compiling

    def compile(
        self, types: Types, batched: bool = False, regex_on_host: bool = False
    ) -> CompiledQuery:
        return self._compile(types, _Variant(batched, regex_on_host), self.syntax)

    def bound(
        self, types: Types, regex_on_host: bool = False, syntax: Statement | None = None
    ) -> LogicalPlan:
        compiler, by_name = self.compiler, dict(zip(self.names, types, strict=True))
        options = Options(compiler.tuning.fold, regex_on_host, self._procedures.by_name)
        with bounded_depth():
            return bind(syntax or self.syntax, compiler.store, by_name, options)

    def _compile(self, types: Types, variant: _Variant, syntax: Statement) -> CompiledQuery:
        logical = self.bound(types, variant.regex_on_host, syntax)
        return self.compiler.compile(logical, self.names, text=self.text, batched=variant.batched)

    def _cached(self, plans: _PlanCache, types: Types, variant: _Variant) -> CompiledQuery:
        if compiled := plans.by_types.get(key := (types, variant)):
            return compiled
        for (expected, its_variant), other in list(plans.by_types.items()):
            if its_variant == variant and all(map(fits, types, expected)):
                return other
        with Pause():
            if self._match and not variant.batched:
                compiled = self._match.compiled(key, partial(self._compile, *key))
            return plans.by_types.setdefault(key, compiled or self.compile(types, *variant))

    # One set of parameters

    def run(
        self,
        params: Params | None,
        timeout: float | None = None,
        strict: bool = False,
        mode: Mode = "replay",
    ) -> Result:
        try:
            values = self._pick(params)
            execute, stepped = self._plans.by_classes[tuple(map(type, values))], self._modes[mode]
        except (KeyError, TypeError):
            pass
        else:
            try:
                if timeout is None:
                    return execute(values, stepped, 0.0)
                return within(timeout, execute, values, stepped, 0.0)
            except NeedsHost:
                pass
        return within(timeout, self._plan_and_run, params, strict, mode)

    def submit(
        self, params: Params | None, timeout: float | None, strict: bool, mode: Mode
    ) -> futures.Pending:
        return futures.submit(partial(self.run, snapshot(params), timeout, strict, mode))

    def _plan_and_run(self, params: Params | None, strict: bool, mode: Mode) -> Result:
        started = perf_counter()
        if self._action == "EXPLAIN":
            return self._explained(params)
        if self._action == "PROFILE":
            profile = self.profile(params, None)
            return ResultWithPlan(data_of(profile.result), profile)
        with Pause():
            values, stepped = self.values_of(params), self.is_stepped(mode)
            types, plans = self.types_of(values), self._plans

        def run(regex_on_host: bool) -> Result:
            compiled = self._cached(plans, types, _Variant(regex_on_host=regex_on_host))
            if strict and (reasons := host_reasons(compiled.plan.placement)):
                message = "strict=True refuses this query, because part of it runs on the host"
                raise UnsupportedError(message, hint="\n  ".join(reasons))
            execute = compiled.execute
            if compiled.runner and SELF_DESCRIBING.issuperset(classes := tuple(map(type, values))):
                execute = compiled.for_numbers() if _NUMBERS.issuperset(classes) else execute
                plans.by_classes[classes] = execute
            return execute(values, stepped, perf_counter() - started)

        return _with_regex_in_kernels_first(run)

    def _explained(self, params: Params | None) -> Result:
        """The query's columns with no rows."""
        with Pause():
            plan, compiled = self.explain(params, False), self.compile(self.guessed_types(params))
        empty = pa.table([pa.nulls(0)] * len(names := compiled.origin.columns), names)
        return ResultWithPlan(TableRows(compiled.origin, empty, 0, (True, 0, 0.0, 0.0)), plan)

    def explain(self, params: Params | None, with_source: bool) -> Explanation:
        types, evaluator = self.guessed_types(params), Evaluator(self.store, self._given(params))

        def describe(regex_on_host: bool) -> Explanation:
            compiled = self.compile(types, regex_on_host=regex_on_host)
            fragments = (s for s in steps_of(compiled.plan.placement) if isinstance(s, Fragment))
            for slot in (slot for fragment in fragments for slot in fragment.slots):
                try:
                    evaluator.value(slot, {})
                except UnsupportedError:
                    raise
                except (KeyError, QueryError):  # only the run needs all values to be right
                    pass
            return explain(compiled, with_source)

        return _with_regex_in_kernels_first(describe)

    def profile(self, params: Params | None, timeout: float | None) -> Profile[Result]:
        from graphreplay.runtime.profiling.profiler import Profiler

        values = self.values_of(params)

        def run(regex_on_host: bool) -> Profile[Result]:
            compiled = self.compile(self.types_of(values), regex_on_host=regex_on_host)
            result = within(timeout, (profiler := Profiler()).run, compiled, values)
            return Profile(result, profiler.steps, profiler.retries)

        return _with_regex_in_kernels_first(run)

    # Many sets

    def many(self, params: Any, timeout: float | None, mode: Mode) -> Results:
        started, sets = perf_counter(), self.sets_of(params)
        return within(timeout, self.run_sets, sets, mode, started)

    def run_sets(self, sets: ParameterBatch, mode: Mode, started: float | None = None) -> Results:
        started, stepped = started or perf_counter(), self.is_stepped(mode)
        if batches := self.batches(sets):
            with suppress(NeedsHost, ProcedureError):  # one by one shows which sets it fails for
                return batches.run(sets, stepped, perf_counter() - started)
        return self._one_by_one(sets, mode)

    def batches(self, sets: ParameterBatch) -> BatchRunner | None:
        """What runs these sets in one launch, if anything can."""
        types = tuple(sets.types.values())
        if len(sets.failures) == sets.count or DYNAMIC in types or self._action:
            return None
        return self._cached(self._plans, types, _Variant(batched=True)).batches

    def _one_by_one(self, sets: ParameterBatch, mode: Mode) -> Results:
        answers, failures = {}, dict(sets.failures)
        for number in deadline.checked(n for n in range(sets.count) if n not in sets.failures):
            try:
                params = dict(zip(self.names, sets.rows[number], strict=True))
                answers[number] = self.run(params, mode=mode)
            except (ResourceError, UnsupportedError):
                raise
            except QueryError as error:
                failures[number] = str(error)
        return SeparateResults(answers, failures)


def _parsed(text: str) -> tuple[Statement, dict[str, Span]]:
    return (syntax := parse(text)), parameters_of(syntax)


_remembered = lru_cache(256)(_parsed)
"""Each snapshot prepares its texts anew, and parsing would be a third of that."""


def _picker(names: tuple[str, ...]) -> Callable[[Any], Values]:
    if len(names) == 1:
        (name,) = names
        return lambda params: (params[name],)
    return itemgetter(*names) if names else lambda params: ()


def _with_regex_in_kernels_first(attempt: Callable[[bool], T]) -> T:
    """Only a pattern's value shows whether it has an automaton that is small enough."""
    with suppress(NeedsHost):
        return attempt(False)
    return attempt(True)


def is_stepped(mode: Mode) -> bool:
    if mode not in ("replay", "stepped"):
        raise ValueError(f"mode must be 'replay' or 'stepped', not {mode!r}")
    return mode == "stepped"
