"""From a logical plan to a physical one: the passes that use the graph's statistics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from graphreplay.optimizer.aggregate_rules import (
    count_distinct_by_grouping,
    count_nodes,
    group_by_codes,
    group_by_nodes,
    group_in_array,
)
from graphreplay.optimizer.cardinality import Estimator
from graphreplay.optimizer.degrees import degrees_for_subqueries
from graphreplay.optimizer.disjunctions import union_of_seeks
from graphreplay.optimizer.eager_aggregation import (
    Duplicates,
    apply_multiplicities,
    count_optional_rows,
    duplicate_handling,
)
from graphreplay.optimizer.edge_scans import scan_edges
from graphreplay.optimizer.hash_sets import hash_lists
from graphreplay.optimizer.inclusion_exclusion import count_by_walks
from graphreplay.optimizer.intersections import intersect
from graphreplay.optimizer.join_order import best_plan
from graphreplay.optimizer.lookups import use_lookups
from graphreplay.optimizer.loop_tuning import tune_loops
from graphreplay.optimizer.partial_adjacency import use_partial_adjacency
from graphreplay.optimizer.query_graph import Planning, QueryGraph, regions
from graphreplay.optimizer.rewrites import (
    Pass,
    drop_redundant_distinct,
    everywhere,
    project_late,
    prune,
)
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import Property, Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.uniqueness import has_at_most_one_row
from graphreplay.storage.statistics import Proportions, Statistics
from graphreplay.storage.store import Store


def passes(
    store: Store, statistics: Statistics | None, is_batched: bool, may_copy: bool
) -> tuple[Pass, ...]:
    """Without `statistics`, patterns are put in order and no more.

    With `may_copy`, a run may take memory in proportion to the tables that it reads.
    """
    estimator = Estimator(statistics or Proportions(store))

    def order_joins(plan: Plan) -> Plan:
        properties = Counter(e.entity for e in {e for e in walk(plan) if isinstance(e, Property)})
        new_var, is_large = tree.fresh_variables(plan), statistics is not None
        planning = Planning(estimator, new_var, properties, is_large, is_batched, may_copy)
        ordering = _JoinOrderPass(planning)
        if is_large:
            plan = count_by_walks(plan, ordering.cost, new_var)
        return ordering.level(plan, frozenset())

    ordering: tuple[Pass, ...] = (
        partial(everywhere, partial(union_of_seeks, estimator=estimator)),
        order_joins,
        partial(everywhere, drop_redundant_distinct),
    )
    if not statistics:
        return (*ordering, project_late)
    copying = partial(everywhere, group_in_array), partial(use_lookups, statistics=statistics)
    return (
        partial(use_partial_adjacency, statistics=statistics),
        partial(everywhere, group_by_nodes),
        partial(everywhere, count_nodes),
        *ordering,
        hash_lists,
        partial(group_by_codes, statistics=statistics),
        partial(count_distinct_by_grouping, statistics=statistics),
        partial(everywhere, prune),
        project_late,
        partial(scan_edges, statistics=statistics),
        *(copying if may_copy else ()),
        partial(everywhere, partial(intersect, statistics=statistics)),
        partial(tune_loops, statistics=statistics),
    )


@dataclass(frozen=True)
class _JoinOrderPass:
    planning: Planning

    def cost(self, aggregate: Plan) -> float:
        """Of the pattern that a query starts with, whose rows end in `aggregate`."""
        operators = tree.chain(aggregate)[1:]
        end, after = (
            next(regions(operators)).stop,
            tree.wanted_after(operators, tree.binds(aggregate)),
        )
        graph = QueryGraph(operators[:end], after[end - 1], Duplicates.COUNTED, self.planning)
        return best_plan(graph, has_one_input_row=True).priority

    def level(self, plan: Plan, wanted: frozenset[Var], for_each_row: bool = False) -> Plan:
        """Replace each Match of a query or a subquery, and of those inside it."""
        planning = self.planning
        if planning.is_large:
            plan = everywhere(partial(count_optional_rows, new_var=planning.new_var), plan, wanted)
            by_degree = partial(degrees_for_subqueries, estimator=planning.estimator)
            plan = everywhere(by_degree, plan, wanted)
        operators, done = tree.chain(plan)[1:], list[Plan]()
        duplicates, after = duplicate_handling(operators), tree.wanted_after(operators, wanted)
        for region in regions(operators):
            first, last = operators[region.start], region[-1]
            if isinstance(first, ops.Match):
                handling = duplicates[last] if planning.is_large else Duplicates.KEPT
                own, is_limited = (
                    operators[region.start : region.stop],
                    _is_limited(operators[last:]),
                )
                graph = QueryGraph(own, after[last], handling, planning, is_limited)
                has_one_row = not for_each_row and has_at_most_one_row(first.input)
                done += tree.chain(best_plan(graph, has_one_row).plan)[1:]
            else:
                each = for_each_row or isinstance(first, ops.Apply)
                inner = [self.level(*sub, each) for sub in tree.subplans(first, after[last])]
                done.append(tree.with_subplans(first, inner))
        return apply_multiplicities(done, planning.new_var)[0]


def _is_limited(operators: Sequence[Plan]) -> bool:
    """Whether a LIMIT gets rows from the first of these before any operator has waited for all."""
    streaming = takewhile(lambda step: not isinstance(step, ops.Aggregate | ops.Sort), operators)
    return any(isinstance(step, ops.Limit) and step.limit for step in streaming)
