"""The syntax tree. Nodes that differ only in where they stand are equal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from typing import Any, TypeVar

from graphreplay.common.errors import Span
from graphreplay.plan.expressions import LoopKind
from graphreplay.plan.patterns import Direction, PathMode, Selector
from graphreplay.plan.tracing import Trace

T = TypeVar("T")

NOW = "\0now"
"""The parameter that clock functions read, so that they agree within a run and stay in kernels."""


@dataclass(frozen=True, slots=True)
class Syntax:
    span: Span = field(compare=False, repr=False)


def walk(node: Any, into_subqueries: bool = True) -> Iterator[Syntax]:
    """`node` and everything in it, parents first."""
    pending = [node]
    while pending:
        if isinstance(node := pending.pop(), tuple):
            pending += node[::-1]
        elif isinstance(node, Syntax):
            yield node
            if type(node) not in _LEAVES and (into_subqueries or type(node) is not Subquery):
                pending += [getattr(node, member.name) for member in fields(node)[:0:-1]]


def transform(node: T, change: Callable[[Any], Any]) -> T:
    """`node`, with `change` applied to it and to everything in it, parents last."""
    result: Any = node
    if isinstance(node, tuple):
        result = tuple(transform(item, change) for item in node)
    elif isinstance(node, Syntax):
        members = {m.name: transform(getattr(node, m.name), change) for m in fields(node)[1:]}
        result = change(replace(result, **members))
    return result  # type: ignore[no-any-return]


def has_subquery(node: Any) -> bool:
    return any(isinstance(part, Subquery | PatternPredicate) for part in walk(node))


def names_in(node: Any) -> set[str]:
    return {part.name for part in walk(node) if isinstance(part, Variable)}


def conjuncts(node: Expression | None) -> list[Expression]:
    if isinstance(node, Operation) and node.operator == "AND":
        return [part for operand in node.operands for part in conjuncts(operand)]
    return [node] if node else []


# Expressions


@dataclass(frozen=True, slots=True)
class Literal(Syntax):
    value: bool | int | float | str | None
    kind: type
    """Keeps 1, 1.0 and true apart, which Python holds equal."""
    written: Decimal | None = field(default=None, repr=False)
    """All the digits of a float."""


class TracedLiteral(Syntax):
    """A proxy for a literal or a list of them. To read, compare or hash it pins it in the trace."""

    untraced: Literal | ListLiteral
    trace: Trace
    number: int

    def __init__(self, untraced: Literal | ListLiteral, trace: Trace, number: int) -> None:
        super().__init__(untraced.span)
        vars(self).update(untraced=untraced, trace=trace, number=number)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.untraced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pinned(), name)

    def __eq__(self, other: object) -> bool:
        return self._pinned() == other

    def __hash__(self) -> int:
        return hash(self._pinned())

    def _pinned(self) -> Syntax:
        self.trace.pin(self.number)
        return self.untraced


_LEAVES = (Literal, TracedLiteral)


@dataclass(frozen=True, slots=True)
class Restriction(Syntax):
    """As in `n WHERE n.age > 17`, which only an algorithm's options take."""

    variable: Expression
    where: Expression


@dataclass(frozen=True, slots=True)
class Parameter(Syntax):
    name: str


@dataclass(frozen=True, slots=True)
class Variable(Syntax):
    name: str


@dataclass(frozen=True, slots=True)
class PropertyAccess(Syntax):
    subject: Expression
    name: str


@dataclass(frozen=True, slots=True)
class Operation(Syntax):
    """An operator as it is written, in capitals, with its operands. "[]" and "[..]" index."""

    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class FunctionCall(Syntax):
    name: str
    """In lower case."""
    arguments: tuple[Expression, ...]
    distinct: bool = False
    star: bool = False

    @property
    def title(self) -> str:
        """The name as it was written, for messages."""
        return f"{self.span.source.partition('(')[0].strip()}()"


@dataclass(frozen=True, slots=True)
class Subject(Syntax):
    """In a condition of a CASE, the subject of that."""


@dataclass(frozen=True, slots=True)
class Case(Syntax):
    subject: Expression | None
    branches: tuple[tuple[Expression, Expression], ...]
    default: Expression | None


@dataclass(frozen=True, slots=True)
class ListLiteral(Syntax):
    items: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class MapLiteral(Syntax):
    entries: tuple[MapEntry, ...]


@dataclass(frozen=True, slots=True)
class MapEntry(Syntax):
    key: str
    value: Expression


@dataclass(frozen=True, slots=True)
class MapProjection(Syntax):
    subject: Variable
    entries: tuple[MapEntry, ...]
    all_properties: bool


@dataclass(frozen=True, slots=True)
class Iteration(Syntax):
    """A list comprehension, a quantifier or a reduce."""

    kind: LoopKind
    variable: Variable
    items: Expression
    where: Expression | None
    body: Expression | None
    accumulator: Variable | None = None
    initial: Expression | None = None


@dataclass(frozen=True, slots=True)
class Subquery(Syntax):
    """EXISTS, COUNT or COLLECT. A pattern comprehension is the last of these."""

    kind: str
    statement: Statement


@dataclass(frozen=True, slots=True)
class PatternPredicate(Syntax):
    path: PathPattern


@dataclass(frozen=True, slots=True)
class Label(Syntax):
    name: str


@dataclass(frozen=True, slots=True)
class LabelOperation(Syntax):
    """`&`, `|`, `!`, or `%` with no operands."""

    operator: str
    operands: tuple[Labels, ...]


@dataclass(frozen=True, slots=True)
class DynamicLabels(Syntax):
    """`$(names)`, of which an entity must have all, or `$any(names)`."""

    names: Expression
    needs_all: bool


Labels = Label | LabelOperation | DynamicLabels


@dataclass(frozen=True, slots=True)
class HasLabels(Syntax):
    subject: Expression
    labels: Labels


Expression = (
    Literal
    | Parameter
    | Restriction
    | Variable
    | PropertyAccess
    | Operation
    | FunctionCall
    | Subject
    | Case
    | ListLiteral
    | MapLiteral
    | HasLabels
    | MapProjection
    | Iteration
    | Subquery
    | PatternPredicate
)


# Patterns


@dataclass(frozen=True, slots=True)
class Element(Syntax):
    """What is written between the brackets of a node or a relationship."""

    variable: Variable | None = None
    labels: Labels | None = None
    properties: MapLiteral | Parameter | None = None
    where: Expression | None = None


@dataclass(frozen=True, slots=True)
class Hops(Syntax):
    least: Expression | None
    most: Expression | None


@dataclass(frozen=True, slots=True)
class RelationshipPattern(Element):
    direction: Direction = Direction.EITHER
    hops: Hops | None = None
    group: PathPattern | None = None
    """What a quantified path pattern repeats. It then has only `hops` besides."""


@dataclass(frozen=True, slots=True)
class PathPattern(Syntax):
    nodes: tuple[Element, ...]
    relationships: tuple[RelationshipPattern, ...]
    variable: Variable | None = None
    selector: Selector = Selector.ALL
    wanted: Expression | None = None
    """The selector's number of paths or groups."""
    mode: PathMode | None = None
    where: Expression | None = None
    """Inside its parentheses, and so before the selector."""
    is_function: bool = False
    """shortestPath and allShortestPaths select after the WHERE of their MATCH."""


# Clauses


@dataclass(frozen=True, slots=True)
class MatchClause(Syntax):
    paths: tuple[PathPattern, ...]
    where: Expression | None
    optional: bool = False
    is_repeatable: bool = False


@dataclass(frozen=True, slots=True)
class UnwindClause(Syntax):
    items: Expression
    variable: Variable


@dataclass(frozen=True, slots=True)
class CallSubquery(Syntax):
    statement: Statement
    imports: tuple[Variable, ...] | None
    """The variables in parentheses, if it has those."""
    imports_all: bool
    optional: bool


@dataclass(frozen=True, slots=True)
class CallProcedure(Syntax):
    name: str
    """In lower case."""
    name_span: Span = field(compare=False, repr=False)
    arguments: tuple[Expression, ...]
    yields: tuple[tuple[Variable, Variable], ...]
    """Each column with the name that it gets. With none, all keep their own."""
    where: Expression | None
    optional: bool = False
    yields_all: bool = False
    """Whether it says `YIELD *`, without which SHOW gives only some columns."""


@dataclass(frozen=True, slots=True)
class Item(Syntax):
    expression: Expression
    alias: Variable | None


@dataclass(frozen=True, slots=True)
class SortItem(Syntax):
    expression: Expression
    descending: bool


@dataclass(frozen=True, slots=True)
class Projection(Syntax):
    """WITH, or RETURN if `final`. FILTER, LET and FINISH are forms of these."""

    distinct: bool
    star: bool
    items: tuple[Item, ...]
    order: tuple[SortItem, ...]
    skip: Expression | None
    limit: Expression | None
    where: Expression | None = None
    final: bool = False


Clause = MatchClause | UnwindClause | CallSubquery | CallProcedure | Projection


@dataclass(frozen=True, slots=True)
class Statement(Syntax):
    """Several `branches` are a UNION."""

    branches: tuple[tuple[Clause, ...], ...]
    distinct: bool = False
    action: str = ""
    """EXPLAIN or PROFILE, if it starts with one."""


# Updates


@dataclass(frozen=True, slots=True)
class SetProperty(Syntax):
    variable: Variable
    name: str
    value: Expression
    """Null for a REMOVE."""


@dataclass(frozen=True, slots=True)
class SetLabel(Syntax):
    variable: Variable
    label: str
    is_added: bool


@dataclass(frozen=True, slots=True)
class Delete(Syntax):
    variable: Variable
    detaches: bool


@dataclass(frozen=True, slots=True)
class Create(Syntax):
    path: PathPattern
    merges: bool


Change = SetProperty | SetLabel | Delete | Create


@dataclass(frozen=True, slots=True)
class Update(Syntax):
    clauses: tuple[Clause, ...]
    changes: tuple[Change, ...]
