"""The passes that use the graph's statistics.

Each MATCH is first planned alone, by mean degrees. These passes see the whole plan.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from graphreplay.optimizer.aggregate_rules import (
    count_nodes,
    degrees_for_subqueries,
    group_by_codes,
    group_by_nodes,
    group_in_array,
)
from graphreplay.optimizer.eager_aggregation import (
    EagerAggregator,
    count_optional_rows,
    duplicate_handling,
)
from graphreplay.optimizer.edge_scans import scan_edges
from graphreplay.optimizer.hash_sets import hash_lists
from graphreplay.optimizer.join_order import JoinRegion, can_move, reorder
from graphreplay.optimizer.loop_tuning import tune_loops
from graphreplay.optimizer.rewrites import Pass, everywhere, project_late, prune
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import NewVar, Property, Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.uniqueness import has_at_most_one_row
from graphreplay.storage.statistics import Statistics


def passes(statistics: Statistics, may_copy: bool) -> tuple[Pass, ...]:
    """With `may_copy`, a run may take memory in proportion to the tables that it reads."""
    return (
        partial(everywhere, group_by_nodes),
        partial(everywhere, count_nodes),
        partial(order_joins, statistics=statistics, may_copy=may_copy),
        hash_lists,
        partial(group_by_codes, statistics=statistics),
        partial(everywhere, prune),
        project_late,
        partial(scan_edges, statistics=statistics),
        *([partial(everywhere, group_in_array)] if may_copy else []),
        partial(tune_loops, statistics=statistics),
    )


def order_joins(plan: Plan, statistics: Statistics, may_copy: bool) -> Plan:
    ordering = _JoinOrderPass(statistics, ops.fresh_variables(plan), may_copy)
    return ordering.level(plan, frozenset())


@dataclass(frozen=True)
class _JoinOrderPass:
    statistics: Statistics
    new_var: NewVar
    may_copy: bool

    def level(self, plan: Plan, wanted: frozenset[Var], for_each_row: bool = False) -> Plan:
        """Optimise a query or a subquery, and those inside it."""
        plan = everywhere(partial(count_optional_rows, new_var=self.new_var), plan, wanted)
        operators = ops.chain(everywhere(degrees_for_subqueries, plan, wanted))[1:]
        duplicates, wanted_after = (
            duplicate_handling(operators),
            ops.wanted_after(operators, wanted),
        )
        properties = Counter(e.entity for e in {e for e in walk(plan) if isinstance(e, Property)})
        chain = EagerAggregator(self.new_var)
        for movable, group in groupby(range(len(operators)), lambda n: can_move(operators[n])):
            numbers = list(group)
            if movable:
                first, last = numbers[0], numbers[-1]
                own, before = operators[first : last + 1], ops.linked(operators[:first])
                has_one_row = not for_each_row and has_at_most_one_row(before)
                region = JoinRegion(
                    own,
                    wanted_after[last],
                    has_one_row,
                    duplicates[last],
                    properties,
                    self.may_copy,
                )
                reorder(region, self.statistics, chain)
                continue
            for n in numbers:
                each = for_each_row or isinstance(operators[n], ops.Apply)
                subplans = ops.subplans(operators[n], wanted_after[n])
                chain.add(ops.with_subplans(operators[n], [self.level(*s, each) for s in subplans]))
        return ops.linked(chain.operators)
