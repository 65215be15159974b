"""Typed expressions. They hold shape only: every literal has become a parameter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from typing import Any

from graphreplay.storage import types
from graphreplay.storage.types import Timestamp, Type


class Op(Enum):
    """What a Call computes. Unless noted, a null argument gives null."""

    NOT = "NOT"
    XOR = "XOR"
    AND = "AND"
    """Three-valued, left to right, and no further than needed. OR and COALESCE stop early too."""
    OR = "OR"
    COALESCE = "coalesce"
    CASE = "CASE"
    """Arguments alternate between conditions and values, and end with the default."""
    IS_NULL = "isNull"

    EQUAL = "="
    """Comparisons take arguments of one type."""
    LESS = "<"
    AT_MOST = "<="
    NEVER = "never"
    """False: the equality of two values whose types share none."""
    IN_LIST = "IN"
    """Three-valued membership. IN_SET is the same on a list that is sorted, with nulls last."""
    IN_SET = "IN SET"
    STARTS_WITH = "STARTS WITH"
    ENDS_WITH = "ENDS WITH"
    CONTAINS = "CONTAINS"
    ON_TRAIL = "onTrail"

    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    MODULO = "%"
    POWER = "^"
    NEGATE = "negate"
    ABS = "abs"
    CONCATENATE = "concatenate"
    SIZE = "size"

    CAST = "cast"
    """To the call's type. A mixed value that does not hold that type is an error."""
    CLAMP = "clamp"
    """Microseconds as nanoseconds, or the nearest that fit: enough for a comparison."""
    ROW_COUNT = "rowCount"
    """Its argument, which is an error if null or negative; likewise the next two."""
    HOP_COUNT = "hopCount"
    ZERO_OR_ONE = "zeroOrOne"


@dataclass(frozen=True, slots=True)
class Var:
    """A column of the rows that flow between operators."""

    number: int
    type: Type
    nullable: bool = False
    name: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Param:
    """A value that arrives with each launch: a `$parameter` or a lifted literal."""

    slot: int
    type: Type
    nullable: bool
    name: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Null:
    type: Type = types.NULL
    nullable = True


@dataclass(frozen=True, slots=True)
class Property:
    entity: Expr
    name: str
    type: Type
    is_key: bool

    @property
    def nullable(self) -> bool:
        return self.entity.nullable or not self.is_key


@dataclass(frozen=True, slots=True)
class InTables:
    """Whether an entity is in one of `tables`. Label and type tests come down to this."""

    entity: Expr
    tables: tuple[int, ...]
    type = types.BOOLEAN

    @property
    def nullable(self) -> bool:
        return self.entity.nullable


@dataclass(frozen=True, slots=True)
class Call:
    op: Op
    args: tuple[Expr, ...]
    type: Type

    @property
    def nullable(self) -> bool:
        match self.op:
            case Op.IS_NULL | Op.ROW_COUNT | Op.HOP_COUNT | Op.ZERO_OR_ONE:
                return False
            case Op.COALESCE:
                return all(arg.nullable for arg in self.args)
            case Op.CASE:
                return any(arg.nullable for arg in (*self.args[1::2], self.args[-1]))
            case Op.IN_LIST | Op.IN_SET:
                return True
        # Mixed values may turn out not to be comparable.
        return any(arg.nullable or arg.type is types.ANY for arg in self.args)


Expr = Var | Param | Null | Property | InTables | Call

_CHECKED = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.NEGATE, Op.ABS}


def walk(node: Any) -> Iterator[Expr]:
    """Every expression in `node`, which may be any nesting of tuples and dataclasses."""
    if isinstance(node, Expr):
        yield node
    if isinstance(node, tuple | list):
        for item in node:
            yield from walk(item)
    elif is_dataclass(node) and not isinstance(node, Var | Param):
        for member in fields(node):
            yield from walk(getattr(node, member.name))


def reads(*nodes: Any) -> frozenset[Var]:
    return frozenset(expr for expr in walk(nodes) if isinstance(expr, Var))


def can_raise(expr: Expr) -> bool:
    """Whether some row could make `expr` fail. If so it must see no rows beyond its own."""
    return any(isinstance(part, Call) and _raises(part) for part in walk(expr))


def _raises(call: Call) -> bool:
    if call.op is Op.CAST:
        return call.args[0].type is types.ANY or gains_precision(call.args[0].type, call.type)
    return call.op in _CHECKED and call.type is not types.FLOAT


def gains_precision(before: Type, after: Type) -> bool:
    """Whether a cast turns microseconds into nanoseconds, which span fewer years."""
    match before, after:
        case Timestamp(nanoseconds=False), Timestamp(nanoseconds=True):
            return True
    return False


def conjuncts(predicate: Expr) -> list[Expr]:
    if isinstance(predicate, Call) and predicate.op is Op.AND:
        return [part for arg in predicate.args for part in conjuncts(arg)]
    return [predicate]


def test(op: Op, *args: Expr) -> Call:
    """A call that gives a boolean."""
    return Call(op, args, types.BOOLEAN)


def all_of(predicates: list[Expr]) -> Expr | None:
    if len(predicates) > 1:
        return test(Op.AND, *predicates)
    return predicates[0] if predicates else None
