"""Whether an answer is one that the recorded query could have given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from graphreplay.api.prepared import Prepared, statement_of
from graphreplay.api.statement import Params
from graphreplay.common.deadline import within
from graphreplay.common.errors import QueryError
from graphreplay.common.types import INTEGER, Type
from graphreplay.functions.regex import NeedsHost
from graphreplay.host.expressions import Evaluator
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.builder import LogicalPlan
from graphreplay.plan.expressions import Const, NamedParam, Var
from graphreplay.querylog.answers import AnswerTable, of_result
from graphreplay.querylog.digests import Digest, RowFingerprints, sampled, short_hashes
from graphreplay.querylog.nondeterminism import CHOICE, TIES, Cut, TiedLimit, infer
from graphreplay.querylog.rule import Order, Rule
from graphreplay.runtime.compiled import CompiledQuery


class Grade(IntEnum):
    MATCHED = 0
    PARTIAL = 1
    """What could be checked is right, and the rest differs as the query allows."""
    SKIPPED = 2
    MISMATCHED = 3


class Verdict(NamedTuple):
    grade: Grade
    reason: str = ""


MATCHED = Verdict(Grade.MATCHED)


def mismatch(reason: str) -> Verdict:
    return Verdict(Grade.MISMATCHED, reason)


_OTHER_ROWS, _OTHER_ORDER = "the rows differ", "the rows are in another order"


def check(recorded: Digest, rows: AnswerTable, probe: TieProbe | None) -> Verdict:
    verdict = _check(recorded, rows, probe)
    if verdict.grade is not Grade.PARTIAL or not recorded.firm:
        return verdict
    firm = _check(recorded.firm, rows, probe)
    is_excused = firm.grade is Grade.MISMATCHED and (not probe or probe.had_choice())
    return verdict if is_excused else firm


def _check(recorded: Digest, rows: AnswerTable, probe: TieProbe | None) -> Verdict:
    rule = recorded.rule
    if recorded.count != len(rows) and not rule.any_rows:
        return mismatch(f"the number of rows is {len(rows):,}, and was {recorded.count:,}")
    if not (recorded.count and len(rows)):
        return MATCHED if recorded.count == len(rows) else Verdict(Grade.PARTIAL, rule.caveat)
    if tuple(rows.columns) != recorded.columns:
        return mismatch(f"the columns are {list(rows.columns)}, and were {list(recorded.columns)}")
    fingerprints = RowFingerprints(rows, rule)
    differ = {
        name
        for name, checksum in fingerprints.digest().sums.items()
        if not (name in recorded.sums and checksum.agrees(recorded.sums[name], fingerprints.floats))
    }
    if not differ or (rule.caveat and "all" not in differ):
        return MATCHED
    if rule.any_rows or differ == {"all"}:
        return Verdict(Grade.PARTIAL, rule.caveat)
    if "keys" in differ or ("rows" in differ and not rule.cut):
        return mismatch(_OTHER_ROWS if "rows" in differ else _OTHER_ORDER)
    if not rule.cut and rule.order is not Order.HIDDEN:
        return mismatch(_OTHER_ORDER)
    if probe and not _is_explained(recorded, rows, differ, probe):
        return mismatch(_OTHER_ROWS if "rows" in differ else _OTHER_ORDER)
    return Verdict(Grade.PARTIAL, CHOICE if "rows" in differ else TIES)


def _is_explained(recorded: Digest, rows: AnswerTable, differ: set[str], probe: TieProbe) -> bool:
    """Whether ties, which only an extended answer can show, may account for the difference."""
    places, width = sampled(len(rows)), len(rows.columns)
    has_choice = has_ties = False
    sets, firsts, counts = np.unique(rows.sets, return_index=True, return_counts=True)
    for number, first, count in zip(sets.tolist(), firsts, counts, strict=True):
        extended = probe.extend(number)
        if extended is None or len(extended.rows) < extended.skip + count:
            return True
        fingerprints = RowFingerprints(extended.rows, recorded.rule, width)
        ties = fingerprints.ties(range(width, len(extended.rows.columns)))
        shown = slice(extended.skip, extended.skip + count)
        unfinished = None if extended.is_whole else ties[-1]
        mixed = _mixed_runs(ties, fingerprints)
        outside = np.concatenate([ties[: shown.start], ties[shown.stop :]])
        has_choice |= unfinished in ties[shown] or bool(
            np.isin(ties[shown], np.intersect1d(mixed, outside)).any()
        )
        has_ties |= bool(np.isin(ties[shown], mixed).any())
        hashes = short_hashes(fingerprints.deterministic)
        for place, sample in zip(places - first, recorded.samples, strict=False):
            if 0 <= place < count:
                run = ties[shown][place]
                if run != unfinished and sample not in hashes[ties == run]:
                    return False
    return has_choice or (has_ties and "rows" not in differ)


def _mixed_runs(ties: Any, fingerprints: RowFingerprints) -> Any:
    """The runs of tied rows that are not all alike."""
    exact, inexact = fingerprints.deterministic
    differs = (exact[1:] != exact[:-1]) | (inexact[1:] != inexact[:-1])
    return np.unique(ties[1:][differs & (ties[1:] == ties[:-1])])


# Finding ties

_LIMIT = NamedParam("\0limit", INTEGER)
_DUMMY = Var(-20, INTEGER, name="dummy")
"""A result needs a column, even where there is no key."""
_NO_LIMIT = 2**62
_MARGIN = 10_000
"""How many rows to look at beyond a limit."""
_TIMEOUT = 60.0
_FAILURES = (QueryError, NeedsHost)
"""A row beyond the limit may divide by zero, for one. Then nothing is learnt."""


@dataclass(frozen=True, slots=True)
class ExtendedAnswer:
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
    """Runs a query again with its sort keys shown and a limit raised, to see which rows tie.

    It has one variant for the answer, and one for each earlier SKIP or LIMIT.
    """

    def __init__(self, query: Prepared) -> None:
        self._statement = statement_of(query)
        self._planned = cache(self._plan)

    def extend(self, params: Params | None) -> ExtendedAnswer | None:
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

    def _run(self, variant: _ProbeQuery, params: Params | None) -> ExtendedAnswer:
        statement, cut = self._statement, variant.cut
        values = statement.values_of(params)
        evaluator = Evaluator(statement.store, dict(zip(statement.names, values, strict=True)))
        skip = evaluator.value(cut.skip, {}) if cut and cut.skip else 0
        limit = evaluator.value(cut.limit, {}) if cut and cut.limit else _NO_LIMIT
        values += (min(skip + limit + _MARGIN, _NO_LIMIT),)
        result = within(
            _TIMEOUT, variant.query.execute, values, statement.is_stepped("replay"), 0.0
        )
        return ExtendedAnswer(of_result(result), skip, limit)

    def _plan(self, types: tuple[Type, ...]) -> list[_ProbeQuery]:
        inferred = infer(output := self._statement.compile(types).plan.output)
        answer = replace(output, columns=(*output.columns, *inferred.keys))
        earlier = (self._variant(_keys_at(one), one.cut) for one in inferred.tied_limits)
        return [self._variant(answer, inferred.cut), *earlier]

    def _variant(self, output: ops.Output, cut: Cut | None) -> _ProbeQuery:
        operators = [
            replace(cut, skip=None, limit=_LIMIT) if cut and operator is cut else operator
            for operator in tree.chain(output.input)[1:]
        ]
        columns = tuple(map(str, range(len(output.columns))))
        logical = LogicalPlan(replace(output, input=tree.linked(operators)), columns)
        compiler, names = self._statement.compiler, (*self._statement.names, _LIMIT.name)
        return _ProbeQuery(compiler.compile(logical, names), cut)


def _keys_at(choice: TiedLimit) -> ops.Output:
    filled = ops.Project(choice.cut, (Const(0, INTEGER),), (_DUMMY,))
    return ops.Output(filled, (_DUMMY, *choice.keys), tuple(tree.binds(choice.cut)))


def _splits_ties(extended: ExtendedAnswer) -> bool:
    ties = RowFingerprints(extended.rows, Rule()).ties(range(len(extended.rows.columns)))
    edges = (extended.skip, extended.skip + extended.limit)
    return any(0 < edge < len(ties) and ties[edge - 1] == ties[edge] for edge in edges)


@dataclass(frozen=True, slots=True)
class TieProbe:
    """The sets of parameters behind one digest. Nothing is planned until an answer differs."""

    prober: Callable[[], Prober]
    numbers: Sequence[int]
    params: Callable[[int], Mapping[str, object] | None]

    def extend(self, number: int) -> ExtendedAnswer | None:
        return self.prober().extend(self.params(number))

    def had_choice(self) -> bool:
        return any(self.prober().had_choice(self.params(number)) for number in self.numbers)
