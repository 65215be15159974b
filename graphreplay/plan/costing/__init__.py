"""A second look at a whole plan, with the graph's statistics at hand.

Each MATCH is first planned alone, by plain degrees. Here what follows it is known too.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import count, groupby

from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import walk
from graphreplay.plan.costing import weights
from graphreplay.plan.costing.degrees import degrees_for_subqueries
from graphreplay.plan.costing.grouping import count_nodes, group_by_nodes
from graphreplay.plan.costing.loops import shape_loops, shortlist
from graphreplay.plan.costing.ordering import Run, can_move, reorder
from graphreplay.plan.costing.steps import Steps
from graphreplay.plan.expressions import Property, Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.rewrites import everywhere, project_late, prune
from graphreplay.plan.seeks import NewVar
from graphreplay.storage.statistics import Statistics


def refine(plan: ops.Output, statistics: Statistics) -> ops.Output:
    numbers = count(max((e.number for e in walk(plan) if isinstance(e, Var)), default=0) + 1)
    refiner = _Refiner(statistics, lambda *about: Var(next(numbers), *about))
    refined = everywhere(count_nodes, everywhere(group_by_nodes, plan))
    refined = everywhere(project_late, everywhere(prune, refiner.level(refined, frozenset())))
    refined = shape_loops(everywhere(shortlist, refined), statistics)
    assert isinstance(refined, ops.Output)
    return refined


@dataclass(frozen=True)
class _Refiner:
    statistics: Statistics
    new_var: NewVar

    def level(self, plan: Plan, wanted: frozenset[Var]) -> Plan:
        """Refine a query or a subquery, and those inside it."""
        outer = ops.free(plan, wanted)
        plan = everywhere(
            lambda operator, after: weights.count_optional_rows(operator, after, self.new_var),
            plan,
            wanted,
        )
        operators = ops.chain(everywhere(degrees_for_subqueries, plan, wanted))[1:]
        weighable, steps = weights.weighable(operators), Steps(self.new_var)
        wanted_after = ops.wanted_after(operators, wanted)
        properties = Counter(e.entity for e in {e for e in walk(plan) if isinstance(e, Property)})
        for movable, group in groupby(range(len(operators)), lambda n: can_move(operators[n])):
            numbers = list(group)
            if movable:
                own, last = [operators[n] for n in numbers], numbers[-1]
                reorder(
                    Run(own, wanted_after[last], outer, weighable[last], properties),
                    self.statistics,
                    steps,
                )
                continue
            for n in numbers:
                inner = [self.level(*sub) for sub in ops.subplans(operators[n], wanted_after[n])]
                steps.add(ops.with_subplans(operators[n], inner))
        return ops.linked(steps.operators)
