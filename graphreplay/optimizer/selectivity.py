"""The share of rows that pass a predicate.

A test of one property against literals is tried on a sample of its column. Any other gets a guess.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import types
from graphreplay.common.errors import QueryError
from graphreplay.common.types import Entity, Kind
from graphreplay.host.expressions import Evaluator
from graphreplay.plan.analysis import rewrite
from graphreplay.plan.expressions import (
    Adjacent,
    Call,
    Const,
    Expr,
    Invoke,
    Null,
    Op,
    Property,
    Var,
    conjuncts,
)
from graphreplay.plan.patterns import is_node, tables_of
from graphreplay.plan.tracing import peek
from graphreplay.storage.statistics import Statistics

LIST_ITEMS = 10
"""A guess, as a plan must not depend on the length of a list."""
_DEFAULT, _EQUAL = 0.3, 0.02
_FEW_HITS = 4
"""Fewer rows of a sample than this may have a value by chance."""
_STEP = 3
"""Estimates are powers of this, so that similar literals get one plan, and share its kernels."""

_CONNECTIVES = {Op.AND: pc.and_kleene, Op.OR: pc.or_kleene}
_COMPARISONS = {Op.EQUAL: pc.equal, Op.LESS: pc.less, Op.LESS_EQUAL: pc.less_equal}
_STRING_TESTS = {
    Op.STARTS_WITH: pc.starts_with,
    Op.ENDS_WITH: pc.ends_with,
    Op.CONTAINS: pc.match_substring,
}


def selectivity(predicate: Expr, statistics: Statistics) -> float:
    return conjunction_selectivity([predicate], statistics)


def conjunction_selectivity(predicates: Iterable[Expr], statistics: Statistics) -> float:
    """Tests of one property are tried together, so two bounds are one range.

    Those of different properties are taken to be independent.
    """
    share, sampled = 1.0, defaultdict[Property, list[tuple[Expr, pa.Array]]](list)
    for predicate in (part for whole in predicates for part in conjuncts(whole)):
        trial = _Trial(statistics)
        if (passing := trial.run(predicate)) is not None and trial.subject:
            sampled[trial.subject].append((predicate, passing))
        else:
            share *= _guess(predicate, statistics)
    return share * math.prod(_estimate(tests, statistics) for tests in sampled.values())


def _estimate(tests: list[tuple[Expr, pa.Array]], statistics: Statistics) -> float:
    """From some predicates on one property, each with the rows of its sample that pass."""
    passing = reduce(pc.and_kleene, [passing for _, passing in tests])
    if passing.true_count < _FEW_HITS:
        guess = min(_guess(predicate, statistics) for predicate, _ in tests)
        if guess * len(passing) < _FEW_HITS:  # as for one value of many, which it knows better
            return guess
    return float(_STEP ** round(math.log(max(passing.true_count, 0.5) / len(passing), _STEP)))


class _UnknownError(Exception):
    """A sample cannot tell."""


class _Trial:
    """Evaluates a predicate on a sample of `subject`, the one property that it may read."""

    def __init__(self, statistics: Statistics) -> None:
        self._statistics = statistics
        self.subject: Property | None = None

    def run(self, predicate: Expr) -> pa.Array | None:
        """Arrow lacks some comparisons, such as that of a float with an integer past 2 ** 53."""
        try:
            return self._test(predicate)
        except (_UnknownError, QueryError, pa.ArrowException, ArithmeticError, ValueError):
            return None

    def _test(self, predicate: Expr) -> pa.Array:
        match predicate:
            case Call(op=Op.NOT, args=(inner,)):
                return pc.invert(self._test(inner))
            case Call(op=op) if op in _CONNECTIVES:
                return reduce(_CONNECTIVES[op], map(self._test, predicate.args))
            case Call(op=Op.IS_NULL, args=(subject,)):
                return pc.is_null(self._sample(subject))
            case Call(op=op, args=(left, right)) if op in _COMPARISONS:
                if isinstance(_uncast(left), Property):
                    return _COMPARISONS[op](self._sample(left), pa.scalar(self._literal(right)))
                return _COMPARISONS[op](pa.scalar(self._literal(left)), self._sample(right))
            case Call(op=op, args=(subject, part)) if op in _STRING_TESTS:
                if part.type is types.STRING and (text := self._literal(part)) is not None:
                    return _STRING_TESTS[op](self._sample(subject), text)
            case Call(op=Op.IN_SET, args=(subject, items)):
                values, sample = self._literal(items), self._sample(subject)
                found = pc.is_in(sample, pa.array(values or []))
                return pc.if_else(pc.is_valid(sample), found, None)
            case Property(type=types.BOOLEAN):
                return self._sample(predicate)
        raise _UnknownError

    def _sample(self, value: Expr) -> pa.Array:
        match value := _uncast(value):
            case Property(entity=Var(type=Entity() as entity)) if self.subject in (None, value):
                if (sample := self._statistics.sample(entity, value.name, value.type)) is not None:
                    self.subject = value
                    return sample
        raise _UnknownError

    def _literal(self, value: Expr) -> Any:
        """It is not pinned, so one text's literals choose the plan for all of its template."""
        match value := _uncast(value):
            case Const():
                return peek(value)
            case Invoke() if value.type is not types.BOOLEAN and not value.function.volatile:
                # As where a literal is rounded to the type of a decimal or a timestamp.
                plain = rewrite(value, lambda e: None if e is value else self._constant(e))
                return Evaluator(self._statistics.store, {}).value(plain, {})
        raise _UnknownError

    def _constant(self, value: Expr) -> Expr:
        literal = self._literal(value)
        return Null(value.type) if literal is None else Const(literal, value.type)


def _uncast(value: Expr) -> Expr:
    while isinstance(value, Call) and value.op in (Op.CAST, Op.AS_SET):
        (value,) = value.args
    return value


def _guess(predicate: Expr, statistics: Statistics) -> float:
    match predicate:
        case Call(op=Op.NOT, args=(inner,)):
            return 1 if selectivity(inner, statistics) != _DEFAULT else 1 - _DEFAULT
        case Call(op=Op.MAY_PASS, args=(inner,)):
            return selectivity(inner, statistics)
        case Call(op=Op.OR):
            return min(1, sum(selectivity(part, statistics) for part in predicate.args))
        case Call(op=Op.EQUAL):
            rates = [_match_rate(side, statistics) for side in predicate.args]
            return _EQUAL if set(rates) == {_DEFAULT} else min(rates)
        case Call(op=Op.IN_SET | Op.IN_LIST, args=(subject, _)):
            return min(_DEFAULT, LIST_ITEMS * _match_rate(subject, statistics))
        case Adjacent() | Call(op=Op.IS_NULL | Op.ON_TRAIL):
            return _DEFAULT / 2
    return _DEFAULT


def _match_rate(value: Expr, statistics: Statistics) -> float:
    """The share of rows in which `value` equals a typical one of its values."""
    match value:
        case Property(entity=Var(type=Entity(kind=Kind.NODE, tables=tables))):
            return statistics.match_rate(tables, value.name)
        case Property(entity=Var(type=Entity(tables=tables))):
            return statistics.edge_match_rate(tables, value.name)
        case Var(type=Entity()):
            return 1 / statistics.size(tables_of(value)) if is_node(value.type) else 1e-6
    return _DEFAULT
