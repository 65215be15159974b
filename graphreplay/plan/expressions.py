"""Typed expressions. Kernels evaluate all that have a static type, and the host the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import Enum
from typing import Any, TypeVar

from graphreplay.storage import types
from graphreplay.storage.store import Leg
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
    """In kernels, comparisons take arguments of one type."""
    LESS = "<"
    AT_MOST = "<="
    NEVER = "never"
    """False: the equality of two values whose types share none."""
    IN_LIST = "IN"
    """Three-valued membership. IN_SET is the same on a list that is sorted, with nulls last."""
    IN_SET = "IN SET"
    AS_SET = "asSet"
    """Prepares a fixed list for IN_SET."""
    STARTS_WITH = "STARTS WITH"
    ENDS_WITH = "ENDS WITH"
    CONTAINS = "CONTAINS"

    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    MODULO = "%"
    POWER = "^"
    NEGATE = "negate"
    ABS = "abs"
    CONCATENATE = "concatenate"
    """Of two strings, or two lists."""

    MAKE = "make"
    """The list or record of the call's type that holds the arguments, nulls included."""
    SIZE = "size"
    ITEM = "item"
    """A list's item by its index, from the end if negative; null if there is none."""
    SLICE = "slice"
    REVERSE = "reverse"
    RANGE = "range"
    PERCENTILE_CONT = "percentileCont"
    """Of a sorted list and a fraction; likewise the next."""
    PERCENTILE_DISC = "percentileDisc"

    TABLE = "table"
    """The number of an entity's table."""
    ID = "id"
    START_NODE = "startNode"
    END_NODE = "endNode"
    NODES = "nodes"
    ON_TRAIL = "onTrail"
    TRAIL_EDGES = "trailEdges"
    """The relationships of a search's trail, in the order walked, given their number."""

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
    """A column of the rows that flow between operators, or the variable of a Loop."""

    number: int
    type: Type
    nullable: bool = False
    name: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True, eq=False)
class Const:
    """A literal or a folded constant, never null. It becomes a Param before code is generated."""

    value: Any
    type: Type
    nullable = False


@dataclass(frozen=True, slots=True)
class Named:
    """A `$parameter`. It too becomes a Param."""

    name: str
    type: Type
    nullable = True


@dataclass(frozen=True, slots=True)
class Param:
    """A value that arrives with each launch."""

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
class Field:
    """A field of a record, by its position."""

    record: Expr
    index: int
    type: Type
    nullable: bool = True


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
class Adjacent:
    """Whether a relationship on `legs` joins two nodes. It is false if either is null."""

    source: Expr
    target: Expr
    legs: tuple[Leg, ...]
    type = types.BOOLEAN
    nullable = False


@dataclass(frozen=True, slots=True)
class Call:
    op: Op
    args: tuple[Expr, ...]
    type: Type

    @property
    def nullable(self) -> bool:
        match self.op:
            case Op.IS_NULL | Op.MAKE | Op.ROW_COUNT | Op.HOP_COUNT | Op.ZERO_OR_ONE:
                return False
            case Op.COALESCE:
                return all(arg.nullable for arg in self.args)
            case Op.CASE:
                return any(arg.nullable for arg in (*self.args[1::2], self.args[-1]))
            case Op.IN_LIST | Op.IN_SET | Op.ITEM | Op.PERCENTILE_CONT | Op.PERCENTILE_DISC:
                return True
            case Op.EQUAL | Op.LESS | Op.AT_MOST if types.is_nested(self.args[0].type):
                return True
        # Mixed values may turn out not to be comparable.
        return any(arg.nullable or arg.type in (types.ANY, types.DYNAMIC) for arg in self.args)


@dataclass(frozen=True, slots=True)
class Invoke:
    """A library function. A null argument gives null, and the function is not called."""

    function: str
    """Its key in `host.functions.FUNCTIONS`."""
    args: tuple[Expr, ...]
    type: Type
    kernel: str | None = None
    """C++ with `{0}`, `{1}`... for the arguments and `{heap}`; None if only the host has it."""
    header: str | None = None
    """The optional header that declares what `kernel` calls."""
    partial: bool = False
    """It can give null by itself, so `kernel` gives an `Item`."""
    raises: bool = False
    """`kernel` may call `fail`."""
    volatile: bool = False
    """Two calls with the same arguments may differ, so it is never folded or lifted."""

    @property
    def nullable(self) -> bool:
        return self.partial or self.kernel is None or any(arg.nullable for arg in self.args)


@dataclass(frozen=True, slots=True)
class Let:
    """`body`, in which `item` stands for `value`, which is evaluated once."""

    item: Var
    value: Expr
    body: Expr

    @property
    def type(self) -> Type:
        return self.body.type

    @property
    def nullable(self) -> bool:
        return self.body.nullable


class Gives(Enum):
    """What a Loop makes of its `body`, which is evaluated for each item."""

    LIST = "list"
    """The body's values, for the items that pass `where`."""
    ALL = "all"
    ANY = "any"
    NONE = "none"
    SINGLE = "single"
    REDUCE = "reduce"
    """The last value of `total`, which starts as `first` and takes the body's value each time."""


@dataclass(frozen=True, slots=True)
class Loop:
    """An iteration over a list within one row. It is null if the list is."""

    gives: Gives
    item: Var
    items: Expr
    body: Expr
    type: Type
    where: Expr | None = None
    total: Var | None = None
    first: Expr | None = None
    nullable = True


Expr = (
    Var
    | Const
    | Named
    | Param
    | Null
    | Property
    | Field
    | InTables
    | Adjacent
    | Call
    | Invoke
    | Let
    | Loop
)

T = TypeVar("T")

_LEAVES = (Var, Const, Named, Param, Null, Leg, Timestamp, types.ListOf, types.Entity, types.Record)
_CHECKED = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.NEGATE, Op.ABS, Op.RANGE}


def parts(node: Any) -> list[Any]:
    """What is directly inside a tuple, an expression or an operator."""
    if isinstance(node, tuple | list):
        return list(node)
    if isinstance(node, _LEAVES) or not is_dataclass(node):
        return []
    return [getattr(node, member.name) for member in fields(node)]


def walk(node: Any) -> Iterator[Expr]:
    """Every expression in `node`, which may be any nesting of tuples and dataclasses."""
    pending = [node]
    while pending:
        if isinstance(node := pending.pop(), Expr):
            yield node
        pending += parts(node)[::-1]


def outermost(node: Any) -> list[Expr]:
    """The expressions inside `node` that are inside no other."""
    return [
        e for part in parts(node) for e in ([part] if isinstance(part, Expr) else outermost(part))
    ]


def rewrite(node: T, change: Callable[[Expr], Expr | None]) -> T:
    """Replace the outermost expressions in `node` for which `change` gives another."""
    result: Any = node
    if isinstance(node, Expr) and (changed := change(node)) is not None:
        result = changed
    elif isinstance(node, tuple):
        result = tuple([rewrite(item, change) for item in node])
    elif is_dataclass(node) and not isinstance(node, _LEAVES):
        members = {f.name: rewrite(getattr(node, f.name), change) for f in fields(node)}
        result = replace(result, **members)
    return result  # type: ignore[no-any-return]


def reads(*nodes: Any) -> frozenset[Var]:
    """The columns that `nodes` mention. The variables of a Loop or Let are not columns."""
    found, local = set(), set()
    for expr in walk(nodes):
        if isinstance(expr, Var):
            found.add(expr)
        elif isinstance(expr, Loop | Let):
            local |= {expr.item, getattr(expr, "total", None)}
    return frozenset(found - local)


def is_fixed(expr: Expr) -> bool:
    """Whether an expression has one value for a whole run, which the parameters decide."""
    return not reads(expr) and not is_volatile(expr)


def is_volatile(node: Any) -> bool:
    return any(isinstance(expr, Invoke) and expr.volatile for expr in walk(node))


def can_raise(expr: Expr) -> bool:
    """Whether some row could make `expr` fail. If so it must see no rows beyond its own."""
    return any(map(_raises, walk(expr)))


def _raises(expr: Expr) -> bool:
    if isinstance(expr, Invoke):
        return expr.raises or expr.volatile
    if not isinstance(expr, Call):
        return False
    if expr.op is Op.CAST:
        narrows = expr.args[0].type in (types.ANY, types.DYNAMIC) or expr.type is types.INTEGER
        return narrows or gains_precision(expr.args[0].type, expr.type)
    return expr.op in _CHECKED and expr.type is not types.FLOAT


def host_reason(expr: Expr) -> str | None:
    """Why kernels cannot evaluate `expr`, if they cannot. What is fixed is done before them."""
    if expr.type is not types.DYNAMIC and is_fixed(expr):
        return None
    if reason := next(filter(None, map(host_reason, outermost(expr))), None):
        return reason
    if isinstance(expr, Invoke) and expr.kernel is None:
        return f"{expr.function} has no kernel for these arguments"
    if expr.type is not types.DYNAMIC:
        return None
    if isinstance(expr, Property):
        return f"property {expr.name!r} has no one type that kernels can hold"
    name = f"{expr.name!r}" if isinstance(expr, Var | Named) and expr.name else "a value"
    return f"{name} has no one type that kernels can hold"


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


def is_present(value: Expr) -> Call:
    return test(Op.NOT, test(Op.IS_NULL, value))


def all_of(predicates: list[Expr]) -> Expr | None:
    if len(predicates) > 1:
        return test(Op.AND, *predicates)
    return predicates[0] if predicates else None
