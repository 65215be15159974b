"""What every plan must satisfy. The tests verify each plan after each pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphreplay.common.types import BOOLEAN, NULL, Entity, Kind
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import reads, walk
from graphreplay.plan.expressions import Expr, NodeState, Var


class InvalidPlanError(AssertionError):
    """A front end or a pass has a bug."""


def verify(plan: ops.Output) -> None:
    _Verifier().columns_after(plan, frozenset())


class _Verifier:
    def __init__(self) -> None:
        self._states: set[int] = set()
        """The numbers of the searches and the algorithms whose per-node state can be read."""

    def columns_after(self, plan: ops.Plan, outer: frozenset[Var]) -> frozenset[Var]:
        """`outer` are the columns of the enclosing query's row, which no operator drops."""
        columns = outer
        for operator in tree.chain(plan)[1:]:
            for inner, wanted in tree.subplans(operator, tree.binds(operator)):
                given = frozenset() if isinstance(operator, physical.HashJoin) else columns
                _require_columns(operator, wanted, self.columns_after(inner, given))
            _require_columns(operator, tree.needs(operator, tree.binds(operator)), columns)
            self._check_state(operator)
            _check_types(operator)
            if isinstance(operator, ops.Aggregate | ops.Distinct):
                columns = outer | reads(operator.keys)
            elif isinstance(operator, ops.MultiSourceBfs):
                columns = outer
                continue
            if rebound := columns & tree.binds(operator):
                raise _invalid(operator, f"binds {_named(rebound)} again")
            columns |= tree.binds(operator)
        return columns

    def _check_state(self, operator: ops.Plan) -> None:
        if isinstance(operator, ops.MultiSourceBfs | ops.RunProcedure):
            self._states.add(operator.number)
        own = [value for _, value in tree.arguments(operator)]
        read = {expr.bfs for expr in walk(own) if isinstance(expr, NodeState)}
        match operator:
            case ops.BfsNodes(bfs=number) | ops.BfsEdges(bfs=number):
                read.add(number)
            case ops.AlgorithmResult(number=number) | ops.ProcedureResult(number=number):
                read.add(number)
        if unknown := read - self._states:
            raise _invalid(operator, f"reads the state {min(unknown)}, which nothing has made")


def _check_types(operator: ops.Plan) -> None:
    match operator:
        case ops.Filter() if operator.predicate.type not in (BOOLEAN, NULL):
            raise _invalid(operator, f"tests a value of type {operator.predicate.type}")
        case ops.Project() | ops.Apply():
            _require_types(operator, operator.values, operator.results)
        case ops.Union():
            for values in operator.values:
                _require_types(operator, values, operator.results)
        case ops.Aggregate() if len(operator.reductions) != len(operator.results):
            raise _invalid(operator, "has not one result for each reduction")
        case physical.Expand(source=source) | physical.ExpandInto(source=source):
            if _form(source) not in (Kind.NODE, NULL):
                raise _invalid(operator, f"starts from a value of type {source.type}")


def _require_types(operator: ops.Plan, values: Sequence[Expr], results: Sequence[Var]) -> None:
    if [*map(_form, values)] != [*map(_form, results)]:
        raise _invalid(operator, f"gives {_named(results)} values of other types")


def _form(expr: Expr) -> object:
    """A column of entities may name other tables than its value does, as after a label test."""
    return expr.type.kind if isinstance(expr.type, Entity) else expr.type


def _require_columns(operator: ops.Plan, wanted: frozenset[Var], there: frozenset[Var]) -> None:
    if missing := wanted - there:
        raise _invalid(operator, f"reads {_named(missing)}, which its input lacks")


def _named(columns: Iterable[Var]) -> str:
    return ", ".join(sorted(f"{var.name}#{var.number}" for var in columns))


def _invalid(operator: ops.Plan, problem: str) -> InvalidPlanError:
    return InvalidPlanError(f"{type(operator).__name__} {problem}")
