"""A plan under construction, in which one row may stand for many."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from graphreplay.common.types import INTEGER
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Call, Const, Expr, NewVar, Op, Var, is_present
from graphreplay.plan.operators import Plan, Reducer, Reduction


@dataclass
class Steps:
    new_var: NewVar
    operators: list[Plan] = field(default_factory=list)
    weight: Var | None = None
    """How many rows each stands for, until the next aggregate. It is never zero."""

    def add(self, operator: Plan) -> None:
        if isinstance(operator, ops.Multiplicity):
            self._multiply(operator.factor)
            return
        if isinstance(operator, ops.Aggregate) and self.weight:
            operator = replace(operator, reductions=tuple(map(self._weighed, operator.reductions)))
        if isinstance(operator, ops.Aggregate | ops.Distinct):
            self.weight = None
        self.operators.append(operator)

    def column(self, value: Expr, name: str) -> Var:
        result = self.new_var(value.type, value.nullable, name)
        self.add(ops.Project(ops.Start(), (value,), (result,)))
        return result

    def merge(self, keys: tuple[Var, ...], counted: bool) -> None:
        """Make one row of all that agree on `keys`, of which there must be some."""
        if not counted:
            self.add(ops.Distinct(ops.Start(), keys))
            return
        total = self.new_var(INTEGER, False, "weight")
        self.add(ops.Aggregate(ops.Start(), keys, (Reduction(Reducer.COUNT, None),), (total,)))
        self.weight = total

    def _multiply(self, factor: Expr) -> None:
        product = Call(Op.MULTIPLY, (self.weight, factor), INTEGER) if self.weight else factor
        self.weight = self.column(product, "weight")

    def _weighed(self, reduction: Reduction) -> Reduction:
        assert self.weight
        if reduction.reducer is not Reducer.COUNT or reduction.distinct:
            return reduction
        if reduction.argument is None:
            return Reduction(Reducer.SUM, self.weight)
        cases = is_present(reduction.argument), self.weight, Const(0, INTEGER)
        return Reduction(Reducer.SUM, Call(Op.CASE, cases, INTEGER))
