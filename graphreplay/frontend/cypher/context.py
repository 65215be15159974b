"""What every part of binding shares: the schema, the parameters, and the plan so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span, suggestion, warn
from graphreplay.common.types import Entity, Kind, Type
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.extent import Extent
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.float_widths import FloatWidths
from graphreplay.plan.procedures import Procedure
from graphreplay.storage.store import Store

NOT_IMPORTED = "It belongs to the outer query. Import it, as in CALL (name) { ... }."


@dataclass
class Level:
    """The query or subquery that is being bound."""

    scope: dict[str, Var] = field(default_factory=dict)
    imported: dict[str, Var] = field(default_factory=dict)
    """Variables of the outer query, which no WITH drops."""
    out_of_reach: dict[str, str] = field(default_factory=dict)
    """Names that were or are defined elsewhere in the query, each with how to get at it."""
    plan: ops.Plan = field(default_factory=ops.Start)
    order: tuple[Var, ...] = ()
    """The ordinals by which the rows are sorted, once they have an order."""
    lengths: dict[Var, Var] = field(default_factory=dict)
    """For paths and lists of relationships, a column that spares building them to ask."""
    is_inner: bool = False

    def declare(self, name: str, var: Var, span: Span) -> None:
        if name in self.scope:
            raise QueryError(f"variable {name!r} is defined already", span)
        self.scope[name] = var


@dataclass(frozen=True)
class Options:
    fold: bool = True
    regex_on_host: bool = False
    procedures: Mapping[str, Procedure] = field(default_factory=dict)


class Context:
    def __init__(
        self,
        store: Store,
        parameter_types: Mapping[str, Type],
        options: Options,
        bind_statement: Callable[[Context, s.Statement, bool], None],
    ) -> None:
        self.store, self.parameter_types, self.options = store, parameter_types, options
        self.bind_statement = bind_statement
        """Statements hold expressions, which hold statements. This closes that circle."""
        self.level = Level()
        self.checks: list[Expr] = []
        self.extent, self.widths = Extent(), FloatWidths(store)
        self._numbers = count()

    def add(self, operator: Callable[..., ops.Plan], *arguments: object) -> None:
        before = self.level.plan
        self.level.plan = operator(before, *arguments)
        self.extent.add_operators(self.level.plan, before)
        self.widths.add(self.level.plan)

    @contextmanager
    def nested(
        self, scope: Mapping[str, Var], lasting: bool = True, guards: Iterable[Expr] = ()
    ) -> Iterator[Level]:
        """Bind a subquery that starts with `scope`, and keeps that throughout if `lasting`.

        It has no rows to start from unless all `guards` hold.
        """
        outer = self.level
        imported = dict(scope) if lasting else {}
        unseen = outer.out_of_reach | dict.fromkeys(outer.scope.keys() - scope.keys(), NOT_IMPORTED)
        self.level = Level(
            dict(scope), imported, unseen, lengths=dict(outer.lengths), is_inner=True
        )
        for guard in guards:
            self.add(ops.Filter, guard)
        try:
            yield self.level
        finally:
            self.level = outer

    def apply(self, inner: Level, values: Iterable[Var], optional: bool = False) -> dict[Var, Var]:
        """Run a subquery for each row. Returns the column that each of its `values` becomes."""
        given = list(dict.fromkeys(values))
        given += [inner.lengths[value] for value in given if value in inner.lengths]
        results = {v: self.new_var(v.type, v.nullable or optional, v.name) for v in given}
        self.add(ops.Apply, inner.plan, optional, tuple(results), tuple(results.values()))
        self.level.lengths |= {
            results[v]: results[n] for v, n in inner.lengths.items() if v in results
        }
        return results

    def one_ordinal(self) -> Var | None:
        """The order of the rows as a single column."""
        if len(self.level.order) > 1:
            self.sort((), None, None)
        return self.level.order[0] if self.level.order else None

    def sort(self, keys: Iterable[ops.SortKey], skip: Expr | None, limit: Expr | None) -> None:
        """An earlier order settles ties."""
        keys = (*keys, *map(ops.SortKey, self.level.order))
        self.level.order = (self.new_var(types.INTEGER, name="ordinal"),)
        self.add(ops.Sort, keys, skip, limit, *self.level.order)

    def new_var(self, type_: Type, nullable: bool = False, name: str = "") -> Var:
        return Var(next(self._numbers), type_, nullable, name)

    def as_columns(self, exprs: Iterable[tuple[Expr, str]]) -> list[Var]:
        """A column for each expression and name, projected unless it is a column already."""
        columns: list[Var] = []
        computed: dict[Var, Expr] = {}
        for expr, name in exprs:
            if isinstance(expr, Var):
                columns.append(expr)
            else:
                columns.append(self.new_var(expr.type, expr.nullable, name))
                computed[columns[-1]] = expr
        if computed:
            self.add(ops.Project, tuple(computed.values()), tuple(computed))
        return columns

    def any_entity(self, kind: Kind) -> Entity:
        """The type of a node, or of a relationship, that can be in any table."""
        return Entity(kind, tuple(range(len(self.store.tables(kind)))))

    def tables_with(self, kind: Kind, labels: s.Labels | None) -> set[int]:
        """The tables whose labels, or whose type, satisfy a label expression."""
        names = self.store.names(kind)
        everything = set(range(len(names)))
        match labels:
            case None:
                return everything
            case s.Label(name=name):
                what = "label" if kind is Kind.NODE else "relationship type"
                known = {label for table in names for label in table}
                self.warn_if_unknown(what, name, known, "matches nothing")
                return {number for number in everything if name in names[number]}
        operands = [self.tables_with(kind, operand) for operand in labels.operands]
        if labels.operator == "&":
            return everything.intersection(*operands)
        if labels.operator == "|":
            return set().union(*operands)
        if labels.operator == "!":
            return everything - operands[0]
        return {number for number in everything if names[number]}

    @staticmethod
    def warn_if_unknown(what: str, name: str, known: set[str], effect: str) -> None:
        if name not in known:
            hint = suggestion(name, sorted(known)) or ""
            warn(f"There is no {what} {name!r} here, so it {effect}. {hint}".rstrip())


def mismatch(
    what: str, expected: str, given: Type, span: Span, hint: str | None = None
) -> QueryError:
    return QueryError(f"{what} needs {expected}, but this is of type {given}", span, hint)
