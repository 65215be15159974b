"""Running a query again with its sort keys shown and a limit raised, to see which rows tie."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from graphreplay.api.prepared import Prepared, statement_of
from graphreplay.api.statement import Params
from graphreplay.common.deadline import Deadline
from graphreplay.common.errors import QueryError
from graphreplay.common.types import INTEGER, Type
from graphreplay.functions.table import NeedsHost
from graphreplay.host.expressions import Evaluator
from graphreplay.plan import operators as ops
from graphreplay.plan.builder import LogicalPlan
from graphreplay.plan.expressions import Const, Named, Var
from graphreplay.querylog.answers import AnswerTable, of_result
from graphreplay.querylog.digests import Fingerprinted
from graphreplay.querylog.inference import Cut, TiedLimit, infer
from graphreplay.querylog.rules import Rule
from graphreplay.runtime.compiled import CompiledQuery

_LIMIT = Named("\0limit", INTEGER)
_FILLER = Var(-20, INTEGER, name="filler")
"""A result needs a column, even where there is no key."""
_NO_LIMIT = 2**62
_MARGIN = 10_000
"""How many rows to look at beyond a limit."""
_TIMEOUT = 60.0
_FAILURES = (QueryError, NeedsHost)
"""A row beyond the limit may divide by zero, for one. Then nothing is learnt."""


@dataclass(frozen=True, slots=True)
class Wider:
    """Rows with those before and after them, and the sort keys as the last columns."""

    rows: AnswerTable
    skip: int
    limit: int

    @property
    def is_whole(self) -> bool:
        """Whether it goes on to the last row that there is."""
        return len(self.rows) < self.skip + self.limit + _MARGIN


@dataclass(frozen=True, slots=True)
class _ProbeQuery:
    query: CompiledQuery
    cut: Cut | None


class Prober:
    """Holds the variants of one query: for its answer, and for each earlier SKIP or LIMIT."""

    def __init__(self, query: Prepared) -> None:
        self._statement = statement_of(query)
        self._planned = cache(self._plan)

    def widen(self, params: Params | None) -> Wider | None:
        with suppress(*_FAILURES):
            return self._run(self._variants(params)[0], params)
        return None

    def had_choice(self, params: Params | None) -> bool:
        """Whether an earlier SKIP or LIMIT may have fallen between rows that tie."""
        with suppress(*_FAILURES):
            return any(_splits_ties(self._run(one, params)) for one in self._variants(params)[1:])
        return True

    def _variants(self, params: Params | None) -> list[_ProbeQuery]:
        return self._planned(self._statement.types_of(self._statement.values_of(params)))

    def _run(self, variant: _ProbeQuery, params: Params | None) -> Wider:
        statement, cut = self._statement, variant.cut
        values = statement.values_of(params)
        evaluator = Evaluator(statement.store, dict(zip(statement.names, values, strict=True)))
        skip = evaluator.value(cut.skip, {}) if cut and cut.skip else 0
        limit = evaluator.value(cut.limit, {}) if cut and cut.limit else _NO_LIMIT
        values += (min(skip + limit + _MARGIN, _NO_LIMIT),)
        with Deadline(_TIMEOUT):
            result = variant.query.execute(values, statement.is_stepped("replay"), 0.0)
        return Wider(of_result(result), skip, limit)

    def _plan(self, types: tuple[Type, ...]) -> list[_ProbeQuery]:
        inferred = infer(output := self._statement.compile(types).plan.output)
        answer = replace(output, columns=(*output.columns, *inferred.keys))
        earlier = (self._variant(_keys_at(one), one.cut) for one in inferred.choices)
        return [self._variant(answer, inferred.cut), *earlier]

    def _variant(self, output: ops.Output, cut: Cut | None) -> _ProbeQuery:
        operators = [
            replace(cut, skip=None, limit=_LIMIT) if cut and operator is cut else operator
            for operator in ops.chain(output.input)[1:]
        ]
        columns = tuple(map(str, range(len(output.columns))))
        logical = LogicalPlan(replace(output, input=ops.linked(operators)), columns)
        compiler, names = self._statement.compiler, (*self._statement.names, _LIMIT.name)
        return _ProbeQuery(compiler.compile(logical, names, use_statistics=False), cut)


def _keys_at(choice: TiedLimit) -> ops.Output:
    filled = ops.Project(choice.cut, (Const(0, INTEGER),), (_FILLER,))
    return ops.Output(filled, (_FILLER, *choice.keys), tuple(ops.binds(choice.cut)))


def _splits_ties(wider: Wider) -> bool:
    ties = Fingerprinted(wider.rows, Rule()).ties(range(len(wider.rows.columns)))
    edges = (wider.skip, wider.skip + wider.limit)
    return any(0 < edge < len(ties) and ties[edge - 1] == ties[edge] for edge in edges)


@dataclass(frozen=True, slots=True)
class TieProbe:
    """The sets of parameters behind one digest. Nothing is planned until an answer differs."""

    prober: Callable[[], Prober]
    numbers: Sequence[int]
    params: Callable[[int], Mapping[str, object] | None]

    def widen(self, number: int) -> Wider | None:
        return self.prober().widen(self.params(number))

    def had_choice(self) -> bool:
        return any(self.prober().had_choice(self.params(number)) for number in self.numbers)
