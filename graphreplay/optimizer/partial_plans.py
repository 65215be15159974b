"""Plans for a part of a query graph, with their estimated costs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from graphreplay.optimizer.cardinality import AccessPath, Origin
from graphreplay.optimizer.eager_aggregation import Duplicates
from graphreplay.optimizer.query_graph import Columns, Predicate, QueryGraph
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Call, Expr, Op, Var
from graphreplay.plan.operators import Plan


class Cost:
    """Nanoseconds on a CPU core for each row, roughly."""

    SCAN, FILTER, DEGREE, EDGE, EXPAND_INTO, EXPAND = 1, 2, 3, 3, 6, 8
    SEEK, AGGREGATE, BUILD, PROBE = 30, 25, 60, 20
    LATER = 20
    """What a row is taken to cost later, when two plans for the same columns are compared."""


@dataclass(frozen=True, slots=True)
class PartialPlan:
    graph: QueryGraph
    plan: Plan
    cost: float
    rows: float
    unbound: Columns
    pending: frozenset[Predicate]
    origins: dict[Var, Origin]
    knows_rows: bool
    """Whether `rows` rests on statistics alone, and on no guess at the input or at a search."""
    lists: tuple[tuple[Var, Expr], ...] = ()
    """For each search so far, its list of relationships and how that is made from its trail."""

    @property
    def priority(self) -> float:
        return self.cost + self.rows * Cost.LATER

    @property
    def holds_trails(self) -> bool:
        """Its rows cannot then be stored, as a trail lasts only as long as its chunk."""
        bound = self.graph.trails - self.unbound
        return bool(bound) and not bound.isdisjoint(self.needed())

    def has(self, columns: Columns) -> bool:
        return self.unbound.isdisjoint(columns)

    def origin(self, node: Var) -> Origin:
        return self.origins.get(node, AccessPath.GIVEN)

    def access_cost(self, var: Var) -> float:
        return self.graph.planning.estimator.access_cost(var, self.origin(var))

    def then(self, *operators: Any, cost: float = 0, growth: float = 1) -> PartialPlan:
        """With more operators. `cost` and `growth` are for each row."""
        plan = self.plan
        for operator in operators:
            plan = replace(operator, input=plan)
        cost, rows = self.cost + self.rows * cost, self.rows * growth
        return replace(self, plan=plan, cost=cost, rows=rows)

    def without(self, predicates: Iterable[Predicate]) -> PartialPlan:
        """An operator sees to these."""
        return replace(self, pending=self.pending.difference(predicates))

    def binding(self, nodes: Mapping[Var, Origin], *others: Var) -> PartialPlan:
        """With these columns bound, and the filters that have waited for them."""
        new = [*nodes, *others]
        unbound, origins = self.unbound.difference(new), {**self.origins, **nodes}
        waiting = dict.fromkeys(p for var in new for p in self.graph.waiting_for(var))
        return replace(self, unbound=unbound, origins=origins).filtered(waiting)

    def filtered(self, candidates: Iterable[Predicate]) -> PartialPlan:
        ready = [p for p in candidates if self.has(p.waits_for) and p in self.pending]
        if not (ready := [p for p in ready if not p.can_raise]):
            return self
        is_whole = self.has(self.graph.columns)
        plan, cost, rows = self.plan, self.cost, self.rows
        for predicate in sorted(ready, key=lambda p: p.position):
            access = max(map(self.access_cost, predicate.reads), default=1)
            cost, rows = cost + rows * Cost.FILTER * access, rows * predicate.selectivity
            if not (
                is_whole and isinstance(test := predicate.expr, Call) and test.op is Op.MAY_PASS
            ):
                plan = ops.Filter(plan, predicate.expr)
        pending = self.pending.difference(ready)
        return replace(self, plan=plan, cost=cost, rows=rows, pending=pending)

    def needed(self, besides: Var | None = None) -> set[Var]:
        """The columns that anything still to come reads, apart from the hop over `besides`."""
        graph = self.graph
        tested = set[Var]().union(*(predicate.reads for predicate in self.pending))
        needed = tested | graph.wanted
        for hop in graph.hops:
            if hop.edge in self.unbound and hop.edge != besides:
                needed |= {hop.source, hop.target, *graph.reads_of_search.get(hop.edge, ())}
                needed |= {r.var_length.trail for r in graph.overlapping[hop.edge] if r.var_length}
            elif hop.edge in tested and graph.duplicates is not Duplicates.KEPT:
                needed |= {hop.source, hop.target}  # a degree leaves the edge out by its ends
            if (run := hop.link.var_length) and run.edges in needed:
                needed |= {run.trail, run.length}
        return needed
