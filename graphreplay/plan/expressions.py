"""Typed expressions. Kernels evaluate all that have a static type, and the host the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import Any, Protocol

from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.storage.store import AdjacencyList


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
    LESS_EQUAL = "<="
    NEVER = "never"
    """False: the equality of two values whose types share none."""
    IN_LIST = "IN"
    """Three-valued membership. IN_SET is the same on a list that is sorted, with nulls last."""
    IN_SET = "IN SET"
    IN_HASH_SET = "IN HASH SET"
    """The same on what `Reducer.HASH_SET` made of a list that is not empty."""
    IN_FIXED_LIST = "IN HASHED"
    """The same on a fixed list in any order, which a kernel hashes first unless it is short."""
    AS_SET = "asSet"
    """Prepares a fixed list for IN_SET."""
    STARTS_WITH = "STARTS WITH"
    ENDS_WITH = "ENDS WITH"
    CONTAINS = "CONTAINS"
    MAY_PASS = "mayPass"
    """Whether its argument is true or raises. It does not raise itself."""
    BY_CODE = "byCode"
    """Whether its argument is true, which reads just one string property of a row.

    That is worked out for each entry of the column's dictionary, and rows look up their codes.
    """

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
    STRIDE = "stride"
    """Of a list, a start, an offset from that, a step and a number of items, all in range."""
    REVERSE = "reverse"
    RANGE = "range"

    TABLE = "table"
    """The number of an entity's table."""
    ID = "id"
    KEYS = "keys"
    """The names of an entity's properties that are not null."""
    PROPERTY = "property"
    """Of a value with no static type, by its name. Only the host has this and the next three."""
    PROPERTIES = "properties"
    MAP = "map"
    """Of a list of names and one of values."""
    MERGE = "merge"
    START_NODE = "startNode"
    END_NODE = "endNode"
    NODES = "nodes"
    ON_TRAIL = "onTrail"
    TRAIL_EDGES = "trailEdges"
    """The relationships of a search's trail, in the order walked, given their number."""

    CAST = "cast"
    """To the call's type. A mixed value that does not hold that type is an error."""
    FLOAT32 = "float32"
    """The nearest float of 32 bits, or a list of those; likewise the next."""
    FLOAT16 = "float16"
    ROW_COUNT = "rowCount"
    """Its argument, which is an error if null or negative; likewise the next two."""
    HOP_COUNT = "hopCount"
    ZERO_OR_ONE = "zeroOrOne"


COUNT_CHECKS = (Op.ROW_COUNT, Op.HOP_COUNT, Op.ZERO_OR_ONE)


@dataclass(frozen=True, slots=True)
class Var:
    """A column of the rows that flow between operators, or the variable of a Loop."""

    number: int
    type: Type
    nullable: bool = False
    name: str = field(default="", compare=False)

    def __hash__(self) -> int:
        return self.number  # passes keep sets of these, and hashing a type is slow


@dataclass(frozen=True, slots=True, eq=False)
class Const:
    """A literal or a folded constant, never null. It becomes a Param before code is generated."""

    value: Any
    type: Type
    written: Decimal | list[Any] | None = None
    """What a float literal says, or the items of a list. See `functions/float_literals.py`."""
    nullable = False


@dataclass(frozen=True, slots=True)
class NamedParam:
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
    fallible: bool
    """The host may fail to evaluate it, which is only an error if a row comes to read it."""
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
class Code:
    """The dictionary code of an entity's string `name`, or null if it has none.

    A code is one of the entities with that string, so its property `name` decodes it.
    """

    entity: Var
    name: str
    nullable = True

    @property
    def type(self) -> Type:
        return self.entity.type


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
    """Whether a relationship on `adj_lists` joins two nodes. It is false if either is null."""

    source: Expr
    target: Expr
    adj_lists: tuple[AdjacencyList, ...]
    type = types.BOOLEAN
    nullable = False


@dataclass(frozen=True, slots=True)
class Degree:
    """How many relationships on `adj_lists` leave `source`, and lead to `target` if there is one.

    It is zero if either is null.
    """

    source: Expr
    target: Expr | None
    adj_lists: tuple[AdjacencyList, ...]
    type = types.INTEGER
    nullable = False


@dataclass(frozen=True, slots=True)
class SemiJoinTest:
    """A semi-join filter: true wherever Adjacent is, and perhaps elsewhere.

    It tests a bitmap of the neighbours of `source`, so it is quick while that stays the same.
    """

    source: Expr
    target: Expr
    adj_lists: tuple[AdjacencyList, ...]
    type = types.BOOLEAN
    nullable = False


class StateField(Enum):
    """The per-node state of a MultiSourceBfs."""

    DEPTH = "depth"
    """The hops from the nearest seed; null if it was not reached."""
    ARRIVAL = "arrival"
    """The first hop, from the BFS's `min_hops` on, whose head it is; null if there is none."""
    TOUCHED = "touched"
    """Whether it is an end of any relationship that was walked."""
    RETURNS = "returns"
    """For a seed of an undirected BFS: whether, over what was walked, it is joined to another
    seed, or lies on a cycle or between two."""


@dataclass(frozen=True, slots=True)
class NodeState:
    state_field: StateField
    bfs: int
    node: Var

    @property
    def nullable(self) -> bool:
        return self.state_field in (StateField.DEPTH, StateField.ARRIVAL)

    @property
    def type(self) -> Type:
        return types.INTEGER if self.nullable else types.BOOLEAN


@dataclass(frozen=True, slots=True)
class Call:
    op: Op
    args: tuple[Expr, ...]
    type: Type

    @property
    def nullable(self) -> bool:
        match self.op:
            case op if op in (Op.IS_NULL, Op.MAKE, Op.MAY_PASS, Op.BY_CODE, *COUNT_CHECKS):
                return False
            case Op.COALESCE:
                return all(arg.nullable for arg in self.args)
            case Op.CASE:
                return any(arg.nullable for arg in (*self.args[1::2], self.args[-1]))
            case Op.IN_LIST | Op.IN_SET | Op.IN_HASH_SET | Op.IN_FIXED_LIST | Op.ITEM:
                return True
            case Op.EQUAL | Op.LESS | Op.LESS_EQUAL if types.is_nested(self.args[0].type):
                return True
        # Mixed values may turn out not to be comparable.
        return any(arg.nullable or arg.type in (types.ANY, types.DYNAMIC) for arg in self.args)


class Callee(Protocol):
    """What passes know of a function. It is a `functions.overloads.Overload`."""

    @property
    def name(self) -> str: ...
    @property
    def partial(self) -> bool: ...
    @property
    def raises(self) -> bool: ...
    @property
    def volatile(self) -> bool: ...
    @property
    def advice(self) -> str: ...
    @property
    def has_kernel(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class Invoke:
    """A library function. A null argument gives null, and the function is not called."""

    function: Callee
    args: tuple[Expr, ...]
    type: Type

    @property
    def nullable(self) -> bool:
        return self.function.partial or any(arg.nullable for arg in self.args)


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


class LoopKind(Enum):
    """What a Loop makes of its `body`, which is evaluated for each item."""

    LIST = "list"
    """The body's values, for the items that pass `where`."""
    ALL = "all"
    ANY = "any"
    NONE = "none"
    SINGLE = "single"
    REDUCE = "reduce"
    """The last value of `accumulator`, which starts as `initial` and then takes the body's."""
    ALL_REDUCE = "allReduce"
    """Whether `where` holds of each such value after the first."""


@dataclass(frozen=True, slots=True)
class Loop:
    """An iteration over a list within one row. It is null if the list is."""

    kind: LoopKind
    item: Var
    items: Expr
    body: Expr
    type: Type
    where: Expr | None = None
    accumulator: Var | None = None
    initial: Expr | None = None
    nullable = True


Expr = (
    Var
    | Const
    | NamedParam
    | Param
    | Null
    | Property
    | Code
    | Field
    | InTables
    | Adjacent
    | Degree
    | SemiJoinTest
    | NodeState
    | Call
    | Invoke
    | Let
    | Loop
)

NewVar = Callable[[Type, bool, str], Var]
"""Makes a variable that the plan does not have yet, from its type, nullability and name."""


def in_order(columns: Iterable[Var]) -> tuple[Var, ...]:
    return tuple(sorted(columns, key=lambda var: var.number))


def conjuncts(predicate: Expr) -> list[Expr]:
    if isinstance(predicate, Call) and predicate.op is Op.AND:
        return [part for arg in predicate.args for part in conjuncts(arg)]
    return [predicate]


def test(op: Op, *args: Expr) -> Call:
    """A call that gives a boolean."""
    return Call(op, args, types.BOOLEAN)


def negated(predicate: Expr) -> Call:
    return test(Op.NOT, predicate)


def is_untrue(predicate: Expr) -> Call:
    """Whether it is false or null."""
    return test(Op.COALESCE, negated(predicate), Const(True, types.BOOLEAN))


def is_present(value: Expr) -> Call:
    return negated(test(Op.IS_NULL, value))


def is_positive(value: Expr) -> Call:
    return test(Op.LESS, integer(0), value)


def all_of(*predicates: Expr | None) -> Expr | None:
    """The conjunction of those that are given, if any are."""
    given = [predicate for predicate in predicates if predicate]
    return test(Op.AND, *given) if len(given) > 1 else next(iter(given), None)


def case_when(*branches: Expr) -> Call:
    """Conditions and values in turn, and then the default."""
    return Call(Op.CASE, branches, branches[-1].type)


def integer(value: int) -> Const:
    return Const(value, types.INTEGER)


def id_of(entity: Expr) -> Call:
    return Call(Op.ID, (entity,), types.INTEGER)
