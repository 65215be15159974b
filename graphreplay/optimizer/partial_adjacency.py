"""Kinds in columns: an equality that stands for a relationship type gets adjacency of its own.

It is a partial index. The test leaves the plan, and so do tests of the ends that it implies.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from graphreplay.common.types import STRING, Entity
from graphreplay.optimizer.cardinality import Estimator
from graphreplay.optimizer.rewrites import everywhere
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import reads, walk
from graphreplay.plan.expressions import Call, Const, Expr, Op, Property, Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import Link
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.tables import Equality

_RARE = 1 / 8
"""The test for so rare a kind stays, if it saves the other nodes from further tests."""


def use_partial_adjacency(plan: Plan, statistics: Statistics) -> Plan:
    properties = {expr for expr in walk(plan) if isinstance(expr, Property)}

    def rule(match: Plan, wanted: frozenset[Var]) -> Plan | None:
        if not isinstance(match, ops.Match):
            return None
        for link in (link for link in match.links if not link.only):
            reads_more = sum(expr.entity == link.edge for expr in properties) > 1
            is_whole = len(match.links) == 1 and len(match.nodes) == 2 and not match.by_key
            if reads_more and is_whole and not link.var_length:
                return None  # a scan reads those columns in their order
            tests = link.var_length.segments[0].predicates if link.var_length else match.predicates
            for test, only in _equalities(tests, link.edge, statistics):
                return _restricted(match, link, test, only, statistics)
        return None

    return everywhere(rule, plan)


def _equalities(
    tests: Iterable[Expr], entity: Var, statistics: Statistics
) -> Iterator[tuple[Expr, Equality]]:
    for test in tests:
        if isinstance(test, Call) and test.op is Op.EQUAL and isinstance(entity.type, Entity):
            match sorted(test.args, key=lambda side: isinstance(side, Const)):
                case [Property(entity=owner, name=name) as held, Const() as constant]:
                    is_own = owner == entity and held.type is STRING
                    if is_own and statistics.is_category(entity.type, name):
                        yield test, Equality(name, constant.value)


def _restricted(
    match: ops.Match, link: Link, test: Expr, only: Equality, statistics: Statistics
) -> ops.Match:
    done, new = [test], replace(link, only=only)
    if run := link.var_length:
        (segment,) = run.segments  # as no other has the link's own edge
        others = tuple(other for other in segment.predicates if other is not test)
        new = replace(new, var_length=replace(run, segments=(replace(segment, predicates=others),)))
    else:
        estimator, store = Estimator(statistics), statistics.store
        for way in (hop := estimator.hop(new), hop.reversed):
            own = [p for p in match.predicates if reads(p) == {way.source}]
            for implied, equality in _equalities(own, way.source, statistics):
                spares_work = own[1:] and estimator.selectivity(implied) < _RARE
                if not spares_work and all(store.leaves_only(a, equality) for a in way.adj_lists):
                    done.append(implied)
    return replace(
        match,
        links=tuple(new if other is link else other for other in match.links),
        predicates=tuple(p for p in match.predicates if not any(p is each for each in done)),
    )
