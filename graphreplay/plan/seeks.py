"""Predicates that confine a node to a few known values, so that it is found without a scan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from graphreplay.common import types
from graphreplay.common.types import ListOf
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_raise, is_volatile, reads
from graphreplay.plan.expressions import (
    Call,
    Expr,
    InTables,
    Loop,
    LoopKind,
    NewVar,
    Op,
    Property,
    Var,
    conjuncts,
)
from graphreplay.plan.patterns import is_node, tables_of
from graphreplay.storage.store import Store


@dataclass(frozen=True)
class SeekCondition:
    """`predicate` only holds where a node's property `name`, or with no name the node itself,
    equals `value`, or if `many` an item of it."""

    predicate: Expr
    name: str | None
    value: Expr
    many: bool = False
    distinct: bool = True
    exact: bool = True
    """Whether the predicate says no more than that."""


def seek_condition(predicate: Expr, node: Var) -> SeekCondition | None:
    def about(subject: Expr, value: Expr, many: bool = False) -> SeekCondition | None:
        subject = _uncast(subject)
        if node in reads(value) or is_volatile(value):
            return None
        if isinstance(subject, Property) and subject.entity == node:
            return SeekCondition(predicate, subject.name, _uncast(value), many)
        return SeekCondition(predicate, None, value, many) if subject == node else None

    match predicate:
        case Call(op=Op.EQUAL, args=(left, right)):
            return about(left, right) or about(right, left)
        case Call(op=Op.IN_SET, args=(subject, items)):
            return about(subject, items, many=True)
        case Loop(kind=LoopKind.ANY, item=item, body=Call(op=Op.EQUAL, args=(left, right))):
            others = [side for side in (left, right) if side != item]
            condition = about(others[0], predicate.items, many=True) if len(others) == 1 else None
            return condition and replace(condition, distinct=False)
        case Call(op=Op.OR):
            return _in_every_branch(predicate, node)
    return None


def _in_every_branch(predicate: Call, node: Var) -> SeekCondition | None:
    """`(n.k = a AND ...) OR (n.k = b AND ...)` implies `n.k IN [a, b]`."""
    branches = [
        {
            (condition.name, condition.value.type): condition.value
            for part in conjuncts(branch)
            if (condition := seek_condition(part, node)) and not condition.many
        }
        for branch in predicate.args
    ]
    for name, type_ in branches[0]:
        if all((name, type_) in branch for branch in branches):
            items = Call(Op.MAKE, tuple(branch[name, type_] for branch in branches), ListOf(type_))
            return SeekCondition(predicate, name, items, many=True, distinct=False, exact=False)
    return None


def _uncast(expr: Expr) -> Expr:
    """Look through a cast that only tags a value, or widens an entity's tables, to compare it."""
    match expr:
        case Call(op=Op.CAST, args=(value,), type=types.NUMBER | types.ANY | types.Entity()):
            return value
    return expr


@dataclass(frozen=True)
class Seek:
    """Finds nodes by a condition on the nodes themselves, or on the keys of `tables`."""

    condition: SeekCondition
    tables: tuple[int, ...]

    def plan(self, input_: ops.Plan, node: Var, new_var: NewVar) -> ops.Plan:
        if self.condition.distinct:
            return self._candidates(input_, node, new_var)
        # An item that is in the list twice must not match twice.
        found = new_var(node.type, False, node.name)
        inner = ops.Distinct(self._candidates(ops.Start(), found, new_var), (found,))
        return ops.Apply(input_, inner, False, (found,), (node,))

    def _candidates(self, plan: ops.Plan, node: Var, new_var: NewVar) -> ops.Plan:
        value = self.condition.value
        if isinstance(value.type, ListOf):
            item = new_var(value.type.item, True, "item")
            plan, value = ops.Unwind(plan, value, item), item
        if self.condition.name is not None:
            return ops.NodeKeySeek(plan, value, self.tables, node)
        return ops.Project(ops.Filter(plan, InTables(value, self.tables)), (value,), (node,))


def seek_for(condition: SeekCondition, node: Var, store: Store) -> Seek | None:
    name, type_ = condition.name, condition.value.type
    if isinstance(type_, ListOf) != condition.many or (
        reads(condition.value) and can_raise(condition.value)
    ):
        return None
    key_type = type_.item if isinstance(type_, ListOf) else type_
    if name is None:
        return Seek(condition, tables_of(node)) if is_node(key_type) else None
    tables = {n: store.nodes[n] for n in tables_of(node) if name in store.nodes[n].types}
    if key_type in (types.INTEGER, types.STRING) and all(t.key == name for t in tables.values()):
        return Seek(
            condition, tuple(n for n, table in tables.items() if table.key_type is key_type)
        )
    return None


def found_by_key(
    nodes: Iterable[Var], predicates: Sequence[Expr], store: Store
) -> tuple[tuple[Var, Expr], ...]:
    """The nodes for which the predicates leave one candidate at most, each with what decides it."""
    return tuple(
        (node, condition.value)
        for node in nodes
        for predicate in predicates
        if (condition := seek_condition(predicate, node)) and not condition.many
        if (seek := seek_for(condition, node, store))
        if len(seek.tables) <= 1 or condition.name is None
    )
