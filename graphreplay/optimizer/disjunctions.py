"""An OR across the variables of a pattern, as a union of matches that each start with a seek."""

from __future__ import annotations

from graphreplay.optimizer.cardinality import Estimator
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import can_raise, reads
from graphreplay.plan.expressions import Call, Expr, Op, Var, conjuncts, in_order, is_untrue
from graphreplay.plan.operators import Plan
from graphreplay.plan.seeks import seek_condition, seek_for

_START = ops.Start()
_MOST_BRANCHES, _FEW, _MANY_ROWS = 4, 1 / 1000, 10_000


def union_of_seeks(plan: Plan, wanted: frozenset[Var], estimator: Estimator) -> Plan | None:
    """A match belongs to the first branch that it satisfies, so none is given twice."""
    if not isinstance(plan, ops.Match) or len(own := set(plan.nodes)) < 2:
        return None
    if any(link.var_length or not {link.left, link.right} <= own for link in plan.links):
        return None
    safe = [predicate for predicate in plan.predicates if not can_raise(predicate)]
    ors = [p for p in safe if isinstance(p, Call) and p.op is Op.OR]
    if not ors or any(_finds_few(predicate, plan, estimator) for predicate in safe):
        return None
    for either in ors:
        branches = [conjuncts(branch) for branch in either.args]
        if len(branches) <= _MOST_BRANCHES and all(
            any(_finds_few(part, plan, estimator) for part in parts) for parts in branches
        ):
            rest, untrue = [p for p in safe if p is not either], [*map(is_untrue, either.args)]
            return _union(plan, wanted, [(*b, *untrue[:n], *rest) for n, b in enumerate(branches)])
    return None


def _finds_few(predicate: Expr, match: ops.Match, estimator: Estimator) -> bool:
    """Whether it leaves a few candidates for something, which a key or an index can find."""
    for entity in (*match.nodes, *(link.edge for link in match.links)):
        condition = seek_condition(predicate, entity)
        if not condition or reads(condition.value) & tree.binds(match):
            continue
        if entity in match.nodes and seek_for(condition, entity, estimator.store):
            return True
        if condition.name and not condition.many:
            return estimator.selectivity(predicate) <= _FEW and estimator.size(entity) >= _MANY_ROWS
    return False


def _union(match: ops.Match, wanted: frozenset[Var], alternatives: list[tuple[Expr, ...]]) -> Plan:
    raising = [*filter(can_raise, match.predicates)]
    columns = in_order((wanted | reads(raising)) & tree.binds(match))
    branches = tuple(ops.Match(_START, match.nodes, match.links, each) for each in alternatives)
    plan: Plan = ops.Union(_START, branches, (columns,) * len(branches), columns)
    if not isinstance(match.input, ops.Start):
        plan = ops.Apply(match.input, plan, False, columns, columns)
    for predicate in raising:
        plan = ops.Filter(plan, predicate)
    return plan
