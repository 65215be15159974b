"""What Cypher adds to a PlanBuilder: names, parameters, labels and options."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from graphreplay.common.errors import QueryError, Span
from graphreplay.common.types import Kind, Type
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.typing_rules import warn_if_unknown
from graphreplay.plan.builder import Level, PlanBuilder
from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.procedures import Procedure

NOT_IMPORTED = "It belongs to the outer query. Import it, as in CALL (name) { ... }."


@dataclass
class QueryBlock:
    """The query or subquery that is being bound: its plan, and its names."""

    level: Level
    scope: dict[str, Var] = field(default_factory=dict)
    imported: dict[str, Var] = field(default_factory=dict)
    """Variables of the outer query, which no WITH drops."""
    out_of_scope: dict[str, str] = field(default_factory=dict)
    """Names that were or are defined elsewhere in the query, each with how to get at it."""
    lengths: dict[Var, Var] = field(default_factory=dict)
    """For paths and lists of relationships, a column that spares building them to ask."""
    is_subquery: bool = False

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
        builder: PlanBuilder,
        parameter_types: Mapping[str, Type],
        options: Options,
        bind_statement: Callable[[Context, s.Statement, bool], None],
    ) -> None:
        self.builder, self.parameter_types, self.options = builder, parameter_types, options
        self.bind_statement = bind_statement
        """Statements hold expressions, which hold statements. This closes that circle."""
        self.block = QueryBlock(builder.level)

    @contextmanager
    def nested(
        self, scope: Mapping[str, Var], imports: bool = True, guards: Iterable[Expr] = ()
    ) -> Iterator[QueryBlock]:
        """Bind a subquery that starts with `scope`. If it `imports` that, no WITH drops it.

        It has no rows to start from unless all `guards` hold.
        """
        outer = self.block
        imported = dict(scope) if imports else {}
        unseen = outer.out_of_scope | dict.fromkeys(outer.scope.keys() - scope.keys(), NOT_IMPORTED)
        with self.builder.nested() as level:
            for guard in guards:
                self.builder.filter(guard)
            self.block = QueryBlock(level, dict(scope), imported, unseen, dict(outer.lengths), True)
            try:
                yield self.block
            finally:
                self.block = outer

    def apply(
        self, inner: QueryBlock, values: Iterable[Var], optional: bool = False
    ) -> dict[Var, Var]:
        """As `PlanBuilder.apply`. A path brings the column of its length along."""
        given = list(dict.fromkeys(values))
        given += [inner.lengths[value] for value in given if value in inner.lengths]
        results = self.builder.apply(inner.level, given, optional)
        self.block.lengths |= {
            results[v]: results[n] for v, n in inner.lengths.items() if v in results
        }
        return results

    def apply_optional(self, inner: QueryBlock) -> None:
        """Take over the names that a block has added, with nulls for a row that it drops."""
        new = {name: var for name, var in inner.scope.items() if name not in self.block.scope}
        results = self.apply(inner, new.values(), optional=True)
        self.block.scope.update((name, results[var]) for name, var in new.items())

    def known_length(self, value: Expr) -> Var | None:
        return self.block.lengths.get(value) if isinstance(value, Var) else None

    def tables_with(self, kind: Kind, labels: s.Labels | None) -> set[int]:
        """The tables whose labels, or whose type, may satisfy a label expression."""
        names = self.builder.store.names(kind)
        everything = set(range(len(names)))
        match labels:
            case None | s.DynamicLabels():
                return everything
            case s.LabelOperation(operator="!") if s.DynamicLabels in map(type, s.walk(labels)):
                return everything
            case s.Label(name=name):
                what = "label" if kind is Kind.NODE else "relationship type"
                known = {label for table in names for label in table}
                warn_if_unknown(what, name, known, "matches nothing")
                return {number for number in everything if name in names[number]}
        operands = [self.tables_with(kind, operand) for operand in labels.operands]
        if labels.operator == "&":
            return everything.intersection(*operands)
        if labels.operator == "|":
            return set().union(*operands)
        if labels.operator == "!":
            return everything - operands[0]
        return {number for number in everything if names[number]}
