"""Degrees in place of hops whose rows are only counted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphreplay.common.types import INTEGER, Entity, Kind
from graphreplay.optimizer.cardinality import Estimator, Hop
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import can_fail, reads, rewrite
from graphreplay.plan.expressions import (
    Call,
    Const,
    Degree,
    Expr,
    InTables,
    Null,
    Op,
    Var,
    all_of,
    case_when,
    integer,
    is_positive,
    negated,
    test,
)
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.patterns import leads_only_to, tables_of
from graphreplay.storage.store import AdjacencyList


def differs_from(predicate: Expr, edge: Var) -> Var | None:
    """The relationship that `edge` must not be, if that is all that `predicate` says."""
    match predicate:
        case Call(op=Op.NOT, args=(Call(op=Op.EQUAL, args=(Var() as a, Var() as b)),)):
            return b if a == edge != b else a if b == edge != a else None
    return None


def degree_without(hop: Hop, used: Sequence[Hop]) -> Expr:
    """Less the relationships used already. Two of the hops `used` may have taken the same one."""
    degree: Expr = Degree(hop.source, None, hop.adj_lists)
    for position, earlier in enumerate(used):
        is_on = test(Op.OR, *(_is_on(earlier, adj_list, hop.source) for adj_list in hop.adj_lists))
        is_new = (negated(test(Op.EQUAL, earlier.edge, other.edge)) for other in used[:position])
        taken = case_when(test(Op.AND, is_on, *is_new), integer(1), integer(0))
        degree = Call(Op.SUBTRACT, (degree, taken), INTEGER)
    return degree


def _is_on(earlier: Hop, adj_list: AdjacencyList, node: Var) -> Expr:
    """Whether its relationship is among those that `adj_list` has for `node`."""
    op = Op.START_NODE if adj_list.forward else Op.END_NODE
    end: Expr = Call(op, (earlier.edge,), Entity(Kind.NODE, ()))
    if not earlier.undirected:
        end = earlier.forward.source if adj_list.forward else earlier.forward.target
    tables = {node: adj_list.source_table, earlier.edge: adj_list.edge_table}
    in_tables = (InTables(var, (n,)) for var, n in tables.items() if tables_of(var) != (n,))
    return test(Op.AND, test(Op.EQUAL, end, node), *in_tables)


def degrees_for_subqueries(plan: Plan, wanted: frozenset[Var], estimator: Estimator) -> Plan | None:
    """A subquery that counts one hop, or asks whether it exists, is a degree.

    Within a filter the degree takes its column's place, so that the filter can move.
    """
    if isinstance(plan, ops.Filter) and isinstance(apply := plan.input, ops.Apply):
        if not wanted & tree.binds(apply) and (value := _value_of(apply, estimator)):
            predicate = rewrite(plan.predicate, lambda e: value if e in apply.results else None)
            return replace(plan, input=apply.input, predicate=predicate)
    elif isinstance(plan, ops.Apply) and (value := _value_of(plan, estimator)):
        return ops.Project(plan.input, (value,), plan.results)
    return None


def _value_of(apply: ops.Apply, estimator: Estimator) -> Expr | None:
    total = apply.inner
    if not isinstance(total, ops.Aggregate) or total.keys or total.results != apply.values:
        return None
    match total.reductions, _row_count(total.input, estimator):
        case [Reduction(reducer=Reducer.COUNT, argument=None)], count if count:
            return count
        case [Reduction(reducer=Reducer.MAX, argument=Const() as witness)], count if count:
            return case_when(is_positive(count), witness, Null(witness.type))
    return None


def _row_count(plan: Plan, estimator: Estimator) -> Expr | None:
    """How many rows a subquery gives, if it is one hop and conditions on the outer row."""
    operators = tree.chain(plan)[1:]
    match [step for step in operators if not isinstance(step, ops.Filter)]:
        case [ops.Match(links=[link]) as match] if not link.var_length:
            hop = estimator.hop(link)
        case _:
            return None
    hop = hop.reversed if hop.source in match.nodes else hop
    if not match.nodes:
        degree = Degree(hop.source, hop.target, hop.adj_lists)
    elif match.nodes == (hop.target,) != (hop.source,) and leads_only_to(hop.adj_lists, hop.target):
        degree = Degree(hop.source, None, hop.adj_lists)
    else:
        return None
    conditions = [*match.predicates, *(s.predicate for s in operators if isinstance(s, ops.Filter))]
    if reads(conditions) & tree.binds(match) or any(map(can_fail, conditions)):
        return None
    guard = all_of(*conditions)
    return case_when(guard, degree, integer(0)) if guard else degree
