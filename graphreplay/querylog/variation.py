"""How the value of an expression may differ between two correct runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from graphreplay.common import types
from graphreplay.common.types import Form, Type
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.plan.analysis import outermost, reads
from graphreplay.plan.expressions import (
    Call,
    Expr,
    Field,
    Invoke,
    Let,
    Loop,
    LoopKind,
    NamedParam,
    Op,
    Var,
)

_IGNORE_ORDER = {Op.SIZE, Op.IS_NULL, Op.IN_LIST, Op.IN_SET}
_KEEP_ITEMS = {Op.CAST, Op.COALESCE, Op.CASE, Op.REVERSE, Op.CONCATENATE, Op.AS_SET}
_STEPWISE = ("round", "floor", "ceil", "sign")
_LIST_ORDER = "it reads by position from a list in no set order"


@dataclass(frozen=True, slots=True)
class Variation:
    """How a value may differ between two correct runs."""

    rounded: bool = False
    """It may hold computed floats, whose last digits depend on the device."""
    summed: bool = False
    """Those digits depend on the order of a sum as well, so that even ties may break."""
    shuffled: frozenset[int] = frozenset()
    """The depths at which its lists may come in any order. The outermost is 0."""
    open: str = ""
    """Why it may be another value altogether."""

    def __or__(self, other: Variation) -> Variation:
        return Variation(
            self.rounded or other.rounded,
            self.summed or other.summed,
            self.shuffled | other.shuffled,
            self.open or other.open,
        )

    def listed(self, *, shuffled: bool = False) -> Variation:
        """That of a list of such values."""
        depths = {depth + 1 for depth in self.shuffled} | ({0} if shuffled else set())
        return replace(self, shuffled=frozenset(depths))

    def item(self) -> Variation:
        """That of the items of such a list, taken all together."""
        return replace(self, shuffled=frozenset(depth - 1 for depth in self.shuffled if depth))

    def within(self, type_: Type) -> Variation:
        """Without what cannot apply to a value of this type."""
        nests = types.is_nested(type_) or type_ is types.DYNAMIC
        floats = nests or type_ in (types.FLOAT, types.NUMBER, types.ANY)
        depths = self.shuffled if nests else frozenset()
        return Variation(self.rounded and floats, self.summed and floats, depths, self.open)

    @property
    def unstable_equality(self) -> str:
        """Why two such values may be equal in one run and not in another."""
        if self.summed:
            return self.open or "it groups by a sum of floats"
        return self.open or ("it compares lists in no set order" if self.shuffled else "")


NONE, ROUNDED, SUMMED = Variation(), Variation(rounded=True), Variation(rounded=True, summed=True)


def combined(variations: Iterable[Variation]) -> Variation:
    return reduce(or_, variations, NONE)


def variation_of(expr: Expr, columns: Mapping[Var, Variation]) -> Variation:
    return _variation(expr, columns).within(expr.type)


def _variation(expr: Expr, columns: Mapping[Var, Variation]) -> Variation:
    match expr:
        case Var():
            return columns.get(expr, NONE)
        case NamedParam() if expr.name == NOW:
            return Variation(open="it reads the clock")
        case Invoke() if expr.function.volatile:
            return Variation(open=f"it calls {expr.function.name}()")
        case Let():
            return variation_of(
                expr.body, {**columns, expr.item: variation_of(expr.value, columns)}
            )
        case Loop():
            return _of_loop(expr, columns)
    given = combined(variation_of(part, columns) for part in outermost(expr))
    match expr:
        case Field():
            return given.item() if types.has_form(expr.record.type, Form.LIST) else given
        case Call(op=Op.MAKE) if expr.type is types.DYNAMIC:  # a list or a map
            return given | given.listed()
        case Call(op=Op.MAKE):
            return given if types.is_map(expr.type) else given.listed()
        case Call(op=Op.ITEM | Op.SLICE) if 0 not in given.shuffled:
            return given.item() if expr.op is Op.ITEM else given
        case Call() if expr.op in _KEEP_ITEMS | _IGNORE_ORDER:
            return given
        case Invoke() if given.summed and _is_stepwise(expr):
            return given | Variation(open="it rounds a sum of floats")
        case Call() | Invoke():
            return given | ROUNDED | Variation(open=_LIST_ORDER if given.shuffled else "")
    return given


def _is_stepwise(call: Invoke) -> bool:
    """Whether the least change in an argument can make the value jump."""
    return call.type in (types.STRING, types.INTEGER) or call.function.name.startswith(_STEPWISE)


def _of_loop(loop: Loop, columns: Mapping[Var, Variation]) -> Variation:
    items = variation_of(loop.items, columns)
    inner = {**columns, loop.item: items.item()}
    if loop.accumulator and loop.initial:
        inner[loop.accumulator] = variation_of(loop.initial, columns)
    chosen = variation_of(loop.where, inner) if loop.where else NONE
    body = variation_of(loop.body, inner) | Variation(open=items.open or chosen.open)
    if loop.kind is LoopKind.LIST:
        return body.listed(shuffled=0 in items.shuffled)
    if loop.accumulator is None:
        return body
    body |= inner[loop.accumulator]
    if 0 not in items.shuffled:
        return body
    return body | (SUMMED if _is_sum(loop) else Variation(open=_LIST_ORDER))


def _is_sum(loop: Loop) -> bool:
    match loop.body:
        case Call(op=Op.ADD, args=terms) if loop.type in types.NUMERIC:
            return [term for term in terms if loop.accumulator in reads(term)] == [loop.accumulator]
    return False
