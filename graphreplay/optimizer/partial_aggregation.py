"""Partial aggregation: an aggregate over a scan, as parts that each take a range of its nodes.

Up to the aggregate, every row comes from one scanned node and is made without regard to other
rows. So the ranges share out its input exactly, and counts, sums and extremes can be combined.
Whatever follows the aggregate is left as it is, and runs once, after the parts are merged.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from graphreplay.common import types
from graphreplay.common.types import FLOAT, INTEGER, NUMBER, Entity, Kind, Type
from graphreplay.optimizer.eager_aggregation import is_row_by_row
from graphreplay.optimizer.fragments import PhysicalPlan
from graphreplay.optimizer.placement import unpacking
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import is_volatile
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    NamedParam,
    Null,
    Op,
    Var,
    case_when,
    id_of,
    is_positive,
    test,
)
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.patterns import tables_of
from graphreplay.plan.uniqueness import node_for_key
from graphreplay.storage.store import Store

RANGE = ("\0first", "\0end")
"""The parameters that bound the nodes of a part. No user can name them."""

MOST_GROUPS = 10_000
"""Of one part. They cross the host as Python's values, so more would cost what the split saves."""

_START = ops.Start()


class NotSplittableError(Exception):
    """A query is not to be split. The message says why."""


@dataclass(frozen=True)
class Split:
    """Both plans are yet to be placed, which depends on the device."""

    node: Var
    part: ops.Output
    """It takes RANGE. If it gives more than MOST_GROUPS rows, some may be missing."""
    merge: ops.Output
    """It takes the rows of all parts in ROWS, and gives the query's answer."""
    columns: tuple[str, ...]

    def ranges(self, store: Store, parts: int) -> list[tuple[int, int]]:
        """Values for RANGE that cover each node once, with about as many nodes in each."""
        tables = np.array(sorted(tables_of(self.node)), np.int64)
        starts = np.cumsum([0, *(store.nodes[table].size for table in tables)])
        cuts = np.arange(1, parts) * starts[-1] // parts
        positions = np.searchsorted(starts[:-1], cuts, side="right") - 1
        inner = tables[positions] << 32 | cuts - starts[positions]
        return list(pairwise([0, *inner.tolist(), 2**63 - 1]))


def split(query: PhysicalPlan, store: Store) -> Split:
    """Raises Whole unless the answer is sure to be the same."""
    *operators, output = tree.chain(query.output)[1:]
    position = next(
        (n for n, step in enumerate(operators) if isinstance(step, ops.Aggregate)), None
    )
    if position is None:
        raise NotSplittableError("its answer needs no aggregate outside a subquery or a UNION")
    if query.fragment is None:
        raise NotSplittableError("part of it runs on the host")
    before, aggregate, after = operators[:position], operators[position], operators[position + 1 :]
    assert isinstance(aggregate, ops.Aggregate)
    _check_rows(before)
    _check_groups(before, aggregate, store)
    node, match = _first_scan(query.fragment.plan, before)

    numbers = tree.fresh_numbers(query.output)
    aggregates = _PartialAggregates(numbers)
    for reduction, result in zip(aggregate.reductions, aggregate.results, strict=True):
        aggregates.add(reduction, result)
    columns = (*aggregate.keys, *aggregates.partial)
    if not columns:
        raise NotSplittableError("nothing reads what it aggregates")
    if not all(_serialises_exactly(column.type) for column in columns):
        raise NotSplittableError("its groups cannot be passed between workers exactly")

    part = [_within_range(step, node) if step is match else step for step in before]
    part.append(_aggregate(aggregate.keys, aggregates.partial))
    if aggregate.keys:
        part.append(ops.Limit(_START, None, Const(MOST_GROUPS + 1, INTEGER)))
    merge = [*unpacking(columns), _aggregate(aggregate.keys, aggregates.merged)]
    if means := aggregates.means:
        merge.append(ops.Project(_START, tuple(means.values()), tuple(means)))
    assert isinstance(output, ops.Output)
    merged = replace(output, input=tree.linked([*merge, *after]))
    return Split(node, ops.Output(tree.linked(part), columns), merged, query.columns)


def _check_rows(before: Sequence[Plan]) -> None:
    for operator in _with_inner(before):
        if isinstance(operator, ops.Calling):
            raise NotSplittableError("it calls a procedure")
        if isinstance(operator, ops.Limit | ops.Sort) and (operator.skip or operator.limit):
            raise NotSplittableError("SKIP or LIMIT comes before its aggregate")
    if is_volatile(before[-1:]):
        raise NotSplittableError("it has a value that differs on each call")
    if not all(map(is_row_by_row, before)):
        raise NotSplittableError("DISTINCT, ORDER BY or UNION comes before its aggregate")


def _with_inner(operators: Sequence[Plan]) -> Iterator[Plan]:
    for operator in operators:
        yield operator
        for inner, _ in tree.subplans(operator, frozenset()):
            yield from _with_inner(tree.chain(inner))


def _check_groups(before: Sequence[Plan], aggregate: ops.Aggregate, store: Store) -> None:
    """Grouping by a node or by its key is known beforehand to give too many."""
    values: dict[Var, Expr] = {}
    for project in (step for step in before if isinstance(step, ops.Project)):
        values.update(zip(project.results, project.values, strict=True))
    for key in aggregate.keys:
        match (node_for_key(values.get(key)) or key).type:
            case Entity(Kind.NODE, tables) if _size(store, tables) > MOST_GROUPS:
                raise NotSplittableError(
                    f"it groups by a node, of which there are over {MOST_GROUPS:,}"
                )


def _size(store: Store, tables: Sequence[int]) -> int:
    return sum(store.nodes[table].size for table in tables)


def _first_scan(fragment: Plan, before: Sequence[Plan]) -> tuple[Var, ops.Match]:
    """The node that join ordering made the fragment start from, and what binds it."""
    steps = tree.chain(fragment)[1:]
    first = next(step for step in steps if not isinstance(step, ops.Filter | ops.Project))
    node = first.source if isinstance(first, physical.EdgeScan) else getattr(first, "node", None)
    if node and isinstance(first, physical.Scan | physical.EdgeScan) and tables_of(node):
        for operator in before:
            if isinstance(operator, ops.Match) and node in operator.nodes:
                return node, operator
    raise NotSplittableError("it does not start with a scan")


def _within_range(match: ops.Match, node: Var) -> Plan:
    """Unlike arithmetic, comparisons cannot fail, so join ordering is as free as before."""
    number, (first, end) = id_of(node), (NamedParam(name, INTEGER) for name in RANGE)
    inside = test(Op.AND, test(Op.LESS_EQUAL, first, number), test(Op.LESS, number, end))
    return replace(match, predicates=(inside, *match.predicates))


def _aggregate(keys: tuple[Var, ...], reductions: dict[Var, Reduction]) -> ops.Aggregate:
    return ops.Aggregate(_START, keys, tuple(reductions.values()), tuple(reductions))


def _serialises_exactly(type_: Type) -> bool:
    """Whether the host's values hold all of a type, without the tables."""
    return not any(
        part in (types.DYNAMIC, types.TRAIL) or types.has_form(part, types.Form.PROPERTIES)
        for part in types.parts_of(type_)
    )


class _PartialAggregates:
    """The reductions of a part and of the merge, and the means that follow from the latter."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers
        self.partial: dict[Var, Reduction] = {}
        self.merged: dict[Var, Reduction] = {}
        self.means: dict[Var, Expr] = {}

    def add(self, reduction: Reduction, result: Var) -> None:
        reducer, argument = reduction.reducer, reduction.argument
        if reduction.distinct:
            raise NotSplittableError("it has a DISTINCT aggregate")
        if reducer in (Reducer.SUM, Reducer.AVG) and argument and argument.type is NUMBER:
            # A part with one float would round its integers, which may cancel in the whole.
            raise NotSplittableError("it sums a mixture of integers and floats")
        if reducer in (Reducer.COUNT, Reducer.SUM):
            self._two_phase(reduction, Reducer.SUM, result)
        elif reducer in (Reducer.MIN, Reducer.MAX):
            self._two_phase(reduction, reducer, result)
        elif reducer is Reducer.AVG and argument:
            self.means[result] = self._mean(argument)
        else:
            raise NotSplittableError("it has an aggregate other than count, sum, avg, min and max")

    def _two_phase(self, reduction: Reduction, combined_by: Reducer, result: Var) -> Var:
        part = replace(result, number=next(self._numbers))
        self.partial[part], self.merged[result] = reduction, Reduction(combined_by, part)
        return result

    def _mean(self, argument: Expr) -> Expr:
        def summed(reducer: Reducer, type_: Type) -> Var:
            result = Var(next(self._numbers), type_, name=reducer.value)
            return self._two_phase(Reduction(reducer, argument), Reducer.SUM, result)

        total = summed(Reducer.SUM, INTEGER if argument.type is INTEGER else NUMBER)
        rows = summed(Reducer.COUNT, INTEGER)
        mean = Call(Op.DIVIDE, tuple(Call(Op.CAST, (x,), FLOAT) for x in (total, rows)), FLOAT)
        return case_when(is_positive(rows), mean, Null(FLOAT))
