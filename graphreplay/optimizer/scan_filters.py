"""The part of a scan's filters that can be tested for many rows at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from graphreplay.common.types import Type
from graphreplay.optimizer.cardinality import Estimator
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import can_fail, is_fixed, reads
from graphreplay.plan.expressions import Call, Expr, Op, Property, Var, all_of, test
from graphreplay.plan.operators import Plan
from graphreplay.plan.uniqueness import has_at_most_one_row
from graphreplay.storage.encodings import is_ranked, words_of
from graphreplay.storage.statistics import Statistics

_COMPARISONS = (Op.EQUAL, Op.LESS, Op.LESS_EQUAL)
_MANY_ROWS = 1 << 17
"""A smaller table is scanned in about the time of the kernel that would test its blocks."""

_Accept = Callable[[Expr], bool]


def vectorised(scan: physical.Scan | physical.EdgeScan, rest: Sequence[Plan]) -> Plan:
    def accept(expr: Expr) -> bool:
        is_by_code = isinstance(expr, Call) and expr.op is Op.BY_CODE
        return reads(expr) == {entity} if is_by_code else _compares(expr, entity, is_ranked)

    entity = _scanned(scan)
    return replace(scan, vectorised_filter=_implied_by_filters(rest, accept))


def skip_blocks(plan: Plan, statistics: Statistics) -> Plan:
    """Let the scan that a query starts from leave out blocks by a zone map."""
    operators = tree.chain(plan)[1:]
    for position, scan in enumerate(operators):
        if not isinstance(scan, physical.Scan | physical.EdgeScan) or not has_at_most_one_row(
            scan.input
        ):
            continue
        if Estimator(statistics).size(_scanned(scan)) >= _MANY_ROWS:
            accept = partial(_compares, entity=_scanned(scan), takes=_has_a_zone_map)
            block_filter = _implied_by_filters(operators[position + 1 :], accept)
            operators[position] = replace(scan, block_filter=block_filter)
    return tree.linked(operators)


def _has_a_zone_map(type_: Type) -> bool:
    return is_ranked(type_) and words_of(type_) == 1


def _scanned(scan: physical.Scan | physical.EdgeScan) -> Var:
    return scan.node if isinstance(scan, physical.Scan) else scan.edge


def _implied_by_filters(rest: Sequence[Plan], accept: _Accept) -> Expr | None:
    """A filter that can fail must see the rows that it would have, so only those before count."""
    filters = takewhile(lambda op: isinstance(op, ops.Filter) and not can_fail(op.predicate), rest)
    predicates = [op.predicate for op in filters if isinstance(op, ops.Filter)]
    return _implied_by_all(predicates, accept)


def _implied_by_all(predicates: Iterable[Expr], accept: _Accept) -> Expr | None:
    return all_of(*(_implied(predicate, accept) for predicate in predicates))


def _implied(predicate: Expr, accept: _Accept) -> Expr | None:
    """Comparisons, joined by AND and OR, that are true wherever `predicate` is."""
    match predicate:
        case Call(op=Op.AND):
            return _implied_by_all(predicate.args, accept)
        case Call(op=Op.OR):
            parts = [part for arg in predicate.args if (part := _implied(arg, accept))]
            return test(Op.OR, *parts) if len(parts) == len(predicate.args) else None
        case Call(op=Op.NOT):
            return predicate if accept(predicate.args[0]) else None
    return predicate if accept(predicate) else None


def _compares(expr: Expr, entity: Var, takes: Callable[[Type], bool]) -> bool:
    """Whether it compares a property of `entity` with a value that is the same for all."""
    if not isinstance(expr, Call) or expr.op not in _COMPARISONS:
        return False
    own = [arg for arg in expr.args if isinstance(arg, Property) and arg.entity == entity]
    others = [arg for arg in expr.args if is_fixed(arg) or isinstance(arg, Var)]
    return len(own) == len(others) == 1 and takes(own[0].type)
