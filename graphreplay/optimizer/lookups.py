"""Tests that become lookups, in tables which `codegen/lookups.py` fills before the rows come.

That takes a kernel, which only the rows of a scan repay, and one set of parameters for the run.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from graphreplay.common import types
from graphreplay.common.types import Entity
from graphreplay.optimizer.hash_sets import is_hashed
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import can_fail, is_fixed, reads, rewrite, walk
from graphreplay.plan.expressions import Call, Code, Expr, Null, Op, Property, Var, test
from graphreplay.plan.operators import Plan
from graphreplay.storage.statistics import Statistics


def use_lookups(plan: Plan, statistics: Statistics, after_a_scan: bool = False) -> Plan:
    done, rules = list[Plan](), _Rules(statistics)
    for step in tree.chain(plan)[1:]:
        each_row = after_a_scan and isinstance(step, ops.Apply | ops.Union)
        inner = (sub for sub, _ in tree.subplans(step, frozenset()))
        step = tree.with_subplans(step, [use_lookups(sub, statistics, each_row) for sub in inner])
        match step:
            case physical.Scan() | physical.EdgeScan():
                after_a_scan = True
            case ops.Aggregate(keys=()):
                after_a_scan = False
            case ops.Filter() if after_a_scan:
                step = replace(step, predicate=rules.in_filter(step.predicate))
            case ops.Project() if after_a_scan:
                step = replace(step, values=rewrite(step.values, rules.in_value))
            case physical.Expand() | physical.ExpandInto() if step.edge_filter:
                step = replace(step, edge_filter=rules.in_filter(step.edge_filter))
        done.append(step)
    return tree.linked(done)


@dataclass(frozen=True)
class _Rules:
    statistics: Statistics

    def in_filter(self, predicate: Expr) -> Expr:
        """Here null and false are alike, except that an error may follow the one alone."""
        if not can_fail(predicate):
            if self._tests_a_coded_string(predicate):
                return test(Op.BY_CODE, predicate)
            if isinstance(predicate, Call) and predicate.op in (Op.AND, Op.OR):
                return test(predicate.op, *map(self.in_filter, predicate.args))
        return rewrite(predicate, self.in_value)

    def in_value(self, expr: Expr) -> Expr | None:
        match expr:
            case Call(op=Op.IN_SET, args=(item, items)) if is_hashed(item.type):
                if is_fixed(item) or not is_fixed(items):
                    return None
                if isinstance(items, Call) and items.op is Op.AS_SET:  # it need not be sorted
                    items = replace(items, op=Op.CAST)
                return test(Op.IN_FIXED_LIST, item, items)
            case Call(op=Op.EQUAL, args=(left, right)):
                if codes := self._codes_of(left, right):
                    return test(Op.EQUAL, *codes)
        return None

    def _codes_of(self, left: Expr, right: Expr) -> tuple[Code, Code] | None:
        """Two values of one string property are equal just where their codes are."""
        match left, right:
            case Property(Var(type=Entity() as tables) as a, name, types.STRING), Property(
                Var() as b
            ):
                is_same = b.type == tables and replace(left, entity=b) == right
                if is_same and self.statistics.has_few_values(tables, name):
                    return Code(a, name), Code(b, name)
        return None

    def _tests_a_coded_string(self, predicate: Expr) -> bool:
        """Whether all that it reads of a row is one string property, which has few values."""
        match next((expr for expr in walk(predicate) if isinstance(expr, Property)), None):
            case Property(entity=Var(type=Entity() as entity), type=types.STRING) as string:
                others = rewrite(predicate, lambda e: Null(e.type) if e == string else None)
                is_alone = is_fixed(others) and reads(predicate) == {string.entity}
                return is_alone and self.statistics.has_few_values(entity, string.name)
        return False
