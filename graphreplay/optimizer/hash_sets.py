"""`IN` over a list that the query has collected, as a lookup in a hash set of its items."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.common import types
from graphreplay.common.types import BOOLEAN, INTEGER, DecimalType, Entity, Timestamp, Type
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import can_fail, is_volatile, outermost, reads, rewrite
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Loop,
    LoopKind,
    NewVar,
    Null,
    Op,
    Var,
    case_when,
    is_positive,
    negated,
    test,
)
from graphreplay.plan.operators import Plan, Reducer, Reduction

_START = ops.Start()
_HASHED = (INTEGER, types.FLOAT, types.STRING, types.DATE, types.NUMBER, types.ANY)
_ADDING_NO_ROWS = (ops.Project, ops.Filter, ops.Sort, ops.Limit, ops.NodeKeySeek)
_DROPPING_COLUMNS = (ops.Aggregate, ops.Distinct, ops.MultiSourceBfs)
_HOLDING_ROWS = (ops.Aggregate, ops.Sort, ops.Apply)


def is_hashed(type_: Type) -> bool:
    return type_ in _HASHED or isinstance(type_, Entity | DecimalType | Timestamp)


def hash_lists(plan: Plan) -> Plan:
    return _hash_lists(plan, tree.fresh_variables(plan))


def _hash_lists(plan: Plan, new_var: NewVar) -> Plan:
    """A set is made just before the rows that share its list multiply.

    Making it holds those rows whole, so they must be few, or have been held already.
    """
    operators = _constant_lists_first(tree.chain(plan)[1:])
    done: list[Plan] = []
    lists, is_held = frozenset[Var](), True
    for position in range(len(operators)):
        operator = operators[position]
        if not isinstance(operator, (*_ADDING_NO_ROWS, ops.Output)):
            if lists:
                sets = _Sets(lists, new_var)
                operators[position:] = sets.used_in(operators[position:])
                done, operator = [*done, *sets.operators], operators[position]
            lists, is_held = frozenset(), False
        is_held |= isinstance(operator, _HOLDING_ROWS)
        bound = tree.binds(operator) if is_held else ()
        lists |= {var for var in bound if isinstance(var.type, types.ListOf)}
        inner = [_hash_lists(sub, new_var) for sub, _ in tree.subplans(operator, frozenset())]
        done.append(tree.with_subplans(operator, inner))
    return tree.linked(done)


def _constant_lists_first(operators: list[Plan]) -> list[Plan]:
    """A `COLLECT` subquery that reads nothing of its row runs before the rows multiply."""
    done, first = list[Plan](), 0
    for operator in operators:
        done.insert(first if _is_a_constant_list(operator) else len(done), operator)
        if isinstance(operator, (*_DROPPING_COLUMNS, ops.RunProcedure)):
            first = len(done)
    return done


def _is_a_constant_list(plan: Plan) -> bool:
    match plan:
        case ops.Apply(inner=ops.Aggregate(keys=(), reductions=(only,)) as inner):
            is_constant = not tree.needs(plan, tree.binds(plan)) and not any(
                can_fail(expr) for expr in outermost(inner)
            )
            return only.reducer in (Reducer.COLLECT, Reducer.GATHER) and is_constant
    return False


class _Sets:
    def __init__(self, lists: frozenset[Var], new_var: NewVar) -> None:
        self._lists, self._new_var = lists, new_var
        self.operators: list[Plan] = []

    def used_in(self, operators: list[Plan]) -> list[Plan]:
        """The same, with lookups up to the first that drops columns."""
        changed = [tree.linked([operator]) for operator in operators]
        for position, operator in enumerate(changed):
            if isinstance(operator, ops.RunProcedure):  # it runs before its input does
                break
            changed[position] = rewrite(operator, self._lookup)
            if isinstance(operator, _DROPPING_COLUMNS):
                break
        return changed

    def _lookup(self, expr: Expr) -> Expr | None:
        match expr:
            case Loop(kind=LoopKind.ANY | LoopKind.NONE, body=Call(op=Op.EQUAL, args=sides)):
                if not frozenset() < reads(expr.items) <= self._lists or can_fail(expr.items):
                    return None
            case _:
                return None
        member, wanted = sides if expr.item in reads(sides[0]) else sides[::-1]
        is_apart = reads(member) == {expr.item} and expr.item not in reads(wanted)
        if not (is_hashed(wanted.type) and is_apart) or can_fail(member) or is_volatile(wanted):
            return None
        if not isinstance(expr.items, Var):
            items = self._new_var(expr.items.type, True, "items")
            self.operators.append(ops.Project(_START, (expr.items,), (items,)))
            expr = replace(expr, items=items)
        found = case_when(
            *(test(Op.IS_NULL, expr.items), Null(BOOLEAN)),
            is_positive(Call(Op.SIZE, (expr.items,), INTEGER)),
            test(Op.IN_HASH_SET, wanted, self._set_of(expr, member)),
            Const(False, BOOLEAN),
        )
        return found if expr.kind is LoopKind.ANY else negated(found)

    def _set_of(self, loop: Loop, member: Expr) -> Var:
        item = self._new_var(loop.item.type, True, "item")
        inside, set_ = (self._new_var(INTEGER, False, "set") for _ in range(2))
        made = Reduction(
            Reducer.HASH_SET, rewrite(member, lambda e: item if e == loop.item else None)
        )
        inner = ops.Aggregate(ops.Unwind(_START, loop.items, item), (), (made,), (inside,))
        self.operators.append(ops.Apply(_START, inner, False, (inside,), (set_,)))
        return set_
