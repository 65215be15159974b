"""How the value of an expression may differ between two right runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from graphreplay.common import types
from graphreplay.common.types import Form, Type
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.plan.analysis import outermost, reads
from graphreplay.plan.expressions import Call, Expr, Field, Gives, Invoke, Let, Loop, Named, Op, Var

_BLIND_TO_ORDER = {Op.SIZE, Op.IS_NULL, Op.IN_LIST, Op.IN_SET}
_KEEP_ITEMS = {Op.CAST, Op.COALESCE, Op.CASE, Op.REVERSE, Op.CONCATENATE, Op.AS_SET}
_STEPWISE = ("round", "floor", "ceil", "sign")
_LIST_ORDER = "it reads by position from a list in no set order"


@dataclass(frozen=True, slots=True)
class Doubt:
    rounded: bool = False
    """It may hold computed floats, whose last digits depend on the device."""
    summed: bool = False
    """Those digits depend on the order of a sum as well, so that even ties may break."""
    shuffled: frozenset[int] = frozenset()
    """The depths at which its lists may come in any order. The outermost is 0."""
    open: str = ""
    """Why it may be another value altogether."""

    def __or__(self, other: Doubt) -> Doubt:
        return Doubt(
            self.rounded or other.rounded,
            self.summed or other.summed,
            self.shuffled | other.shuffled,
            self.open or other.open,
        )

    def listed(self, *, shuffled: bool = False) -> Doubt:
        """That of a list of such values."""
        depths = {depth + 1 for depth in self.shuffled} | ({0} if shuffled else set())
        return replace(self, shuffled=frozenset(depths))

    def item(self) -> Doubt:
        """That of the items of such a list, taken all together."""
        return replace(self, shuffled=frozenset(depth - 1 for depth in self.shuffled if depth))

    def within(self, type_: Type) -> Doubt:
        """Without what cannot apply to a value of this type."""
        nests = types.is_nested(type_) or type_ is types.DYNAMIC
        floats = nests or type_ in (types.FLOAT, types.NUMBER, types.ANY)
        depths = self.shuffled if nests else frozenset()
        return Doubt(self.rounded and floats, self.summed and floats, depths, self.open)

    @property
    def unlike(self) -> str:
        """Why two such values may be equal in one run and not in another."""
        if self.summed:
            return self.open or "it groups by a sum of floats"
        return self.open or ("it compares lists in no set order" if self.shuffled else "")


NONE, ROUNDED, SUMMED = Doubt(), Doubt(rounded=True), Doubt(rounded=True, summed=True)


def joined(doubts: Iterable[Doubt]) -> Doubt:
    return reduce(or_, doubts, NONE)


def doubt_of(expr: Expr, columns: Mapping[Var, Doubt]) -> Doubt:
    return _doubt(expr, columns).within(expr.type)


def _doubt(expr: Expr, columns: Mapping[Var, Doubt]) -> Doubt:
    match expr:
        case Var():
            return columns.get(expr, NONE)
        case Named() if expr.name == NOW:
            return Doubt(open="it reads the clock")
        case Invoke(volatile=True):
            return Doubt(open=f"it calls {expr.function}()")
        case Let():
            return doubt_of(expr.body, {**columns, expr.item: doubt_of(expr.value, columns)})
        case Loop():
            return _of_loop(expr, columns)
    given = joined(doubt_of(part, columns) for part in outermost(expr))
    match expr:
        case Field():
            return given.item() if types.has_form(expr.record.type, Form.LIST) else given
        case Call(op=Op.MAKE) if expr.type is types.DYNAMIC:  # a list or a map
            return given | given.listed()
        case Call(op=Op.MAKE):
            return given if types.has_form(expr.type, Form.MAP) else given.listed()
        case Call(op=Op.ITEM | Op.SLICE) if 0 not in given.shuffled:
            return given.item() if expr.op is Op.ITEM else given
        case Call() if expr.op in _KEEP_ITEMS | _BLIND_TO_ORDER:
            return given
        case Invoke() if given.summed and _is_stepwise(expr):
            return given | Doubt(open="it rounds a sum of floats")
        case Call() | Invoke():
            return given | ROUNDED | Doubt(open=_LIST_ORDER if given.shuffled else "")
    return given


def _is_stepwise(call: Invoke) -> bool:
    """Whether the least change in an argument can make the value jump."""
    return call.type in (types.STRING, types.INTEGER) or call.function.startswith(_STEPWISE)


def _of_loop(loop: Loop, columns: Mapping[Var, Doubt]) -> Doubt:
    items = doubt_of(loop.items, columns)
    inner = {**columns, loop.item: items.item()}
    if loop.total and loop.first:
        inner[loop.total] = doubt_of(loop.first, columns)
    chosen = doubt_of(loop.where, inner) if loop.where else NONE
    body = doubt_of(loop.body, inner) | Doubt(open=items.open or chosen.open)
    if loop.gives is Gives.LIST:
        return body.listed(shuffled=0 in items.shuffled)
    if loop.total is None:
        return body
    body |= inner[loop.total]
    if 0 not in items.shuffled:
        return body
    return body | (SUMMED if _is_sum(loop) else Doubt(open=_LIST_ORDER))


def _is_sum(loop: Loop) -> bool:
    match loop.body:
        case Call(op=Op.ADD, args=terms) if loop.type in types.NUMERIC:
            return [term for term in terms if loop.total in reads(term)] == [loop.total]
    return False
