"""A second look at a whole plan, with the graph's statistics at hand.

Each MATCH is first planned alone, by plain degrees. Here what follows it is known too.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby

from graphreplay.optimizer.degrees import degrees_for_subqueries
from graphreplay.optimizer.eager_aggregation import count_optional_rows, weighable
from graphreplay.optimizer.grouping import count_nodes, group_by_nodes
from graphreplay.optimizer.join_order import JoinRegion, can_move, reorder
from graphreplay.optimizer.loops import shape_loops
from graphreplay.optimizer.rewrites import Pass, everywhere, project_late, prune
from graphreplay.optimizer.steps import Steps
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import NewVar, Property, Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.uniqueness import has_at_most_one_row
from graphreplay.storage.statistics import Statistics


def passes(statistics: Statistics) -> tuple[Pass, ...]:
    return (
        partial(everywhere, group_by_nodes),
        partial(everywhere, count_nodes),
        partial(order_joins, statistics=statistics),
        partial(everywhere, prune),
        project_late,
        partial(shape_loops, statistics=statistics),
    )


def order_joins(plan: Plan, statistics: Statistics) -> Plan:
    numbers = count(max((e.number for e in walk(plan) if isinstance(e, Var)), default=0) + 1)
    optimiser = _Optimiser(statistics, lambda *about: Var(next(numbers), *about))
    return optimiser.level(plan, frozenset())


@dataclass(frozen=True)
class _Optimiser:
    statistics: Statistics
    new_var: NewVar

    def level(self, plan: Plan, wanted: frozenset[Var], for_each_row: bool = False) -> Plan:
        """Refine a query or a subquery, and those inside it."""
        plan = everywhere(partial(count_optional_rows, new_var=self.new_var), plan, wanted)
        operators = ops.chain(everywhere(degrees_for_subqueries, plan, wanted))[1:]
        repeats, wanted_after = weighable(operators), ops.wanted_after(operators, wanted)
        properties = Counter(e.entity for e in {e for e in walk(plan) if isinstance(e, Property)})
        steps = Steps(self.new_var)
        for movable, group in groupby(range(len(operators)), lambda n: can_move(operators[n])):
            numbers = list(group)
            if movable:
                first, last = numbers[0], numbers[-1]
                own, before = operators[first : last + 1], ops.linked(operators[:first])
                is_alone = not for_each_row and has_at_most_one_row(before)
                run = JoinRegion(own, wanted_after[last], is_alone, repeats[last], properties)
                reorder(run, self.statistics, steps)
                continue
            for n in numbers:
                each = for_each_row or isinstance(operators[n], ops.Apply)
                subplans = ops.subplans(operators[n], wanted_after[n])
                steps.add(ops.with_subplans(operators[n], [self.level(*s, each) for s in subplans]))
        return ops.linked(steps.operators)
