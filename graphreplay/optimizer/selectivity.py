"""The share of rows that pass a predicate."""

from __future__ import annotations

import math

from graphreplay.common.types import Entity, Kind
from graphreplay.plan.expressions import Adjacent, Call, Expr, Op, Property, Var
from graphreplay.plan.patterns import is_node, tables_of
from graphreplay.storage.statistics import Statistics

_DEFAULT, _LIST_ITEMS = 0.3, 10


def selectivity(predicate: Expr, statistics: Statistics) -> float:
    match predicate:
        case Call(op=Op.NOT, args=(inner,)):
            return 1 if selectivity(inner, statistics) != _DEFAULT else 1 - _DEFAULT
        case Call(op=Op.AND):
            return math.prod(selectivity(part, statistics) for part in predicate.args)
        case Call(op=Op.OR):
            return min(1, sum(selectivity(part, statistics) for part in predicate.args))
        case Call(op=Op.EQUAL):
            return min(_match_rate(side, statistics) for side in predicate.args)
        case Call(op=Op.IN_SET | Op.IN_LIST, args=(subject, _)):
            return min(_DEFAULT, _LIST_ITEMS * _match_rate(subject, statistics))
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
