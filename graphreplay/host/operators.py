"""The relational operators over rows of Python values, for one scope."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from graphreplay.common import deadline
from graphreplay.common.decimals import of_units
from graphreplay.common.durations import Duration
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import DURATIONS, DecimalType, Type
from graphreplay.functions.temporal.durations import divided
from graphreplay.functions.values import sort_key
from graphreplay.host import arithmetic
from graphreplay.host.expressions import Evaluator, Row
from graphreplay.plan import operators as ops
from graphreplay.plan.operators import Reducer


def apply(op: ops.Relational, rows: Iterable[Row], evaluator: Evaluator) -> Iterator[Row]:
    value = evaluator.value
    match op:
        case ops.Filter():
            yield from (row for row in rows if value(op.predicate, row))
        case ops.Project():
            pairs = list(zip(op.results, op.values, strict=True))
            yield from (row | {var.number: value(e, row) for var, e in pairs} for row in rows)
        case ops.Unwind():
            for row in rows:
                items = value(op.items, row)
                listed = items if isinstance(items, list) else [] if items is None else [items]
                for index, item in enumerate(listed):
                    place = {op.index.number: index} if op.index else {}
                    yield row | {op.item.number: item} | place
        case ops.Distinct():
            yield from (members[0] for members in _groups(op, rows))
        case ops.Aggregate():
            for members in _groups(op, rows) if op.keys else [list(rows)]:
                row = {key.number: members[0][key.number] for key in op.keys}
                for result, reduction in zip(op.results, op.reductions, strict=True):
                    try:
                        row[result.number] = _reduce(reduction, members, evaluator)
                    except OverflowError:
                        raise arithmetic.float_overflow() from None
                yield row
        case ops.Sort():
            ordered = list(rows)
            for key in reversed(op.keys):
                ordered = _sorted(ordered, key)
            for rank, row in enumerate(_limited(op, ordered, evaluator)):
                yield row | {op.ordinal.number: rank}
        case ops.Limit():
            yield from _limited(op, rows, evaluator)


def _groups(op: ops.Distinct | ops.Aggregate, rows: Iterable[Row]) -> Iterable[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(sort_key(row[key.number]) for key in op.keys), []).append(row)
    return groups.values()


def _sorted(rows: list[Row], key: ops.SortKey) -> list[Row]:
    number = key.value.number
    return sorted(rows, key=lambda row: sort_key(row[number]), reverse=key.descending)


def _limited(op: ops.Sort | ops.Limit, rows: Iterable[Row], evaluator: Evaluator) -> Iterator[Row]:
    skip, limit = (evaluator.value(count, {}) if count else None for count in (op.skip, op.limit))
    return islice(islice(rows, skip, None), limit)


def _reduce(reduction: ops.Reduction, rows: list[Row], evaluator: Evaluator) -> Any:
    reducer, value = reduction.reducer, evaluator.value
    if reduction.argument is None:
        return len(rows)
    if reduction.order:
        rows = sorted(rows, key=lambda row: [sort_key(value(key, row)) for key in reduction.order])
    items = [value(reduction.argument, row) for row in deadline.checked(rows)]
    if reducer is not Reducer.GATHER:
        items = [item for item in items if item is not None]
    if reduction.distinct:
        firsts: dict[tuple[Any, ...], Any] = {}
        for item in deadline.checked(items):
            firsts.setdefault(sort_key(item), item)
        items = list(firsts.values())
    if reduction.fraction:
        given = (value(reduction.fraction, row) for row in deadline.checked(rows))
        fraction = max((x for x in given if x is not None), key=sort_key, default=None)
        between = reducer is Reducer.PERCENTILE_CONT
        return None if fraction is None else _percentile(items, fraction, between)

    match reducer:
        case Reducer.COUNT:
            return len(items)
        case Reducer.SUM:
            return (
                arithmetic.checked(arithmetic.total(items))
                if items
                else _zero(reduction.argument.type)
            )
        case Reducer.AVG:
            if not items:
                return None
            if isinstance(total := arithmetic.total(items), Duration):
                return divided(total, len(items))
            return (total if isinstance(total, int) else float(total)) / len(items)
        case Reducer.MIN | Reducer.MAX:
            extreme = min if reducer is Reducer.MIN else max
            return extreme(deadline.checked(items), key=sort_key, default=None)
        case Reducer.STDEV | Reducer.STDEV_P:
            if len(items) < 2:
                return 0.0
            if not all(map(math.isfinite, items)):
                return math.nan
            stdev = statistics.stdev if reducer is Reducer.STDEV else statistics.pstdev
            return float(stdev(deadline.checked(items)))
    return items


def _percentile(items: list[Any], fraction: float, between: bool) -> Any:
    if not 0 <= fraction <= 1:
        raise QueryError(Fault.BAD_PERCENTILE.message)
    if not (items := sorted(items, key=sort_key)):
        return None
    if not between:
        return items[max(0, math.ceil(fraction * len(items)) - 1)]
    place = fraction * (len(items) - 1)
    low, high = math.floor(place), math.ceil(place)
    return items[low] if low == high else items[low] * (high - place) + items[high] * (place - low)


def _zero(type_: Type) -> Any:
    if isinstance(type_, DecimalType):
        return of_units(0, type_.scale)
    return Duration(0, 0, 0) if type_ in DURATIONS else 0
