"""A query text on a graph, planned once for each choice of parameter types."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any, Literal

from graphreplay.capture.backend import Backend
from graphreplay.cypher import syntax
from graphreplay.cypher.binder import bind, parameters_of
from graphreplay.cypher.parser import parse
from graphreplay.errors import DataError, QueryError, ResourceError, UnsupportedError, suggestion
from graphreplay.explain import explain
from graphreplay.plan.query import Query
from graphreplay.plan.values import fits, plain, type_of
from graphreplay.replay.packing import Values, Write
from graphreplay.replay.result import Result, Results
from graphreplay.replay.runner import Runner
from graphreplay.storage.store import Store
from graphreplay.storage.tables import read_table
from graphreplay.storage.types import Type, unify
from graphreplay.tuning import Tuning

Params = Mapping[str, Any]
Mode = Literal["replay", "stepped"]

_NUMBERS = {bool, int, float}
_SELF_DESCRIBING = {*_NUMBERS, str, dt.date, type(None)}
"""Classes whose values all have one type, so that the class alone picks the plan."""


class Prepared:
    """A parsed query. Call it with one set of parameters, or give `many` a batch of them."""

    def __init__(self, text: str, store: Store, backend: Backend, tuning: Tuning) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a query must be a string, not {type(text).__name__}")
        with _bounded_depth():
            self._statement = parse(text)
            self._spans = parameters_of(self._statement)
        self._text, self._names = text, tuple(self._spans)
        self._store, self._backend, self._tuning = store, backend, tuning
        self._modes = {"replay": tuning.stepped, "stepped": True}
        self._runners: dict[tuple[tuple[Type, ...], bool], Runner] = {}
        self._by_classes: dict[tuple[type, ...], tuple[Runner, Write]] = {}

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
        try:
            values = tuple([params[name] for name in self._names])  # type: ignore[index]
            runner, write = self._by_classes[tuple(map(type, values))]
            stepped = self._modes[mode]
        except (KeyError, TypeError):
            pass
        else:
            return runner.run(write, values, timeout, stepped)

        started = perf_counter()
        values = self._values(params)
        runner = self._runner(self._types(values), batched=False)
        write = runner.packer.write_one
        if _SELF_DESCRIBING.issuperset(classes := tuple(map(type, values))):
            if _NUMBERS.issuperset(classes):
                write = runner.packer.numbers_only or write
            self._by_classes[classes] = runner, write
        return runner.run(write, values, timeout, self._stepped(mode), perf_counter() - started)

    def many(
        self, params: Iterable[Params] | Any, *, timeout: float | None = None, mode: Mode = "replay"
    ) -> Results:
        """Run the query for many sets of parameters in one launch.

        Args:
            params: A dict for each set, or a table with a column for each parameter.
            timeout: Seconds for the whole batch.
            mode: As in `Graph.query`.
        """
        started, stepped = perf_counter(), self._stepped(mode)
        sets = self._sets(params)
        if not sets:
            return Results(0, None, {})
        types = tuple(map(self._shared_type, self._names, zip(*sets, strict=True)))
        runner = self._runner(types, batched=True)
        return runner.run_batch(sets, timeout, stepped, perf_counter() - started)

    def _explain(self, params: Params | None, with_source: bool) -> str:
        """Parameters that are not given are taken for integers, or lists of them after IN."""
        lists = {
            part.operands[1].name
            for part in syntax.walk(self._statement)
            if isinstance(part, syntax.Operation)
            and part.operator == "IN"
            and isinstance(part.operands[1], syntax.Parameter)
        }
        guesses = {name: [0] if name in lists else 0 for name in self._names}
        query = self._plan(self._types(self._values({**guesses, **(params or {})})))
        return explain(query, self._store, self._backend.name, with_source)

    def _stepped(self, mode: Mode) -> bool:
        if mode not in self._modes:
            raise ValueError(f"mode must be 'replay' or 'stepped', not {mode!r}")
        return self._modes[mode]

    def _values(self, params: Params | None, where: str = "") -> Values:
        params = {} if params is None else params
        if not isinstance(params, Mapping):
            raise QueryError(f"parameters must be a dict, not a {type(params).__name__}{where}")
        for name, span in self._spans.items():
            if name not in params:
                hint = suggestion(
                    name, [str(given) for given in params if given not in self._spans]
                )
                raise QueryError(f"parameter ${name} is missing{where}", span, hint)
        return tuple([plain(params[name]) for name in self._names])

    def _sets(self, params: Any) -> list[Values]:
        tabular = isinstance(params, Mapping | str) or hasattr(params, "__arrow_c_stream__")
        if tabular or not isinstance(params, Iterable):
            try:
                params = read_table(params, "The table of parameters").data.to_pylist()
            except DataError as error:
                raise QueryError(str(error)) from None
        return [self._values(one, f" in set {number}") for number, one in enumerate(params)]

    def _types(self, values: Values) -> tuple[Type, ...]:
        return tuple(map(self._type, self._names, values))

    def _type(self, name: str, value: Any) -> Type:
        return type_of(value, f"parameter ${name}", self._spans[name])

    def _shared_type(self, name: str, values: Sequence[Any]) -> Type:
        samples = dict(zip(map(type, values), values, strict=True))
        telling = samples.values() if _SELF_DESCRIBING.issuperset(samples) else values
        if shared := unify({self._type(name, value) for value in telling}):
            return shared
        message = f"parameter ${name} has types that cannot share a batch"
        raise UnsupportedError(message, self._spans[name])

    def _runner(self, types: tuple[Type, ...], batched: bool) -> Runner:
        if runner := self._runners.get((types, batched)):
            return runner
        for (expected, for_batches), runner in list(self._runners.items()):
            if for_batches == batched and all(map(fits, types, expected)):
                return runner
        query = self._plan(types)
        runner = Runner(query, self._names, batched, self._store, self._backend, self._tuning)
        return self._runners.setdefault((types, batched), runner)

    def _plan(self, types: tuple[Type, ...]) -> Query:
        with _bounded_depth():
            return bind(self._statement, self._store, dict(zip(self._names, types, strict=True)))


@contextmanager
def _bounded_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise ResourceError("the query is nested too deeply, or has too many clauses") from None
