"""The options of a CALL: the part of the graph that it runs on, its seeds, and its settings."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span, UnsupportedError, suggestion, warn
from graphreplay.common.types import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    NULL,
    STRING,
    Entity,
    Kind,
    ListOf,
    Type,
)
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.frontend.typing_rules import mismatch
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import host_reason, is_fixed, outermost
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import Call, Const, Expr, InTables, Null, Op, Var
from graphreplay.plan.patterns import Direction, Link, is_node, tables_of
from graphreplay.plan.procedures import Algorithm, Option, Procedure
from graphreplay.storage.projections import Projection

_WAYS = {"out": (True,), "in": (False,), "both": (True, False)}
_EXPECT: dict[Type, Callable[[PlanBuilder, Expr, str, Span], Expr]] = {
    BOOLEAN: rules.condition,
    INTEGER: rules.integer,
    FLOAT: rules.number,
}


def bind_call(
    context: Context, callee: Algorithm | Procedure, clause: s.CallProcedure
) -> ops.RunProcedure:
    if isinstance(callee, Algorithm):
        general, settings = ("nodes", "relationships", *callee.options), callee.settings
    else:
        general, settings = ("seeds",) * callee.seeded, callee.options
    known = ("labels", "types", *general, *(option.name for option in settings))
    options = _Options(context, _entries(clause, known), clause)
    given = [name for name in general if name in options.written]
    selectors = {
        "nodes": options.restricted,
        "relationships": options.restricted,
        "seeds": options.listed,
        "targets": options.listed,
    }
    selections = {role: selectors[role](role) for role in given if role in selectors}
    projections: tuple[Projection, ...] = ()
    if isinstance(callee, Algorithm):
        if callee.needs_seeds and "seeds" not in given:
            raise QueryError(f"{callee} needs seeds, from which to measure", clause.span)
        named = {column.name for column, _ in clause.yields or ()}
        given += (c.name for c in callee.columns if c.is_optional and c.name in named)
        projections = options.projections(callee)
    return ops.RunProcedure(
        ops.Start(),
        context.builder.new_var(NULL).number,
        callee,
        options.tables,
        options.edge_tables,
        projections,
        tuple(given),
        tuple(map(options.setting, settings)),
        tuple(selections),
        tuple(plan for plan, _ in selections.values()),
        tuple(entity for _, entity in selections.values()),
    )


def _entries(clause: s.CallProcedure, known: tuple[str, ...]) -> dict[str, s.Expression]:
    written: dict[str, s.Expression] = {}
    listed = f"Its options are {', '.join(known)}."
    match clause.arguments:
        case [s.MapLiteral(entries=entries)]:
            for entry in entries:
                if entry.key not in known:
                    hint = suggestion(entry.key, known) or listed
                    raise QueryError(f"{clause.name} has no option {entry.key!r}", entry.span, hint)
                if entry.key in written:
                    raise QueryError(f"the option {entry.key!r} is given twice", entry.span)
                written[entry.key] = entry.value
        case [first, *_]:
            message = f"{clause.name} takes its options in one map, written out as {{name: value}}"
            raise QueryError(message, first.span, listed)
    return written


class _Options:
    def __init__(
        self, context: Context, written: dict[str, s.Expression], clause: s.CallProcedure
    ) -> None:
        self.context, self.written, self.clause = context, written, clause
        self.binder = Binder(context, context.block.scope)
        self.tables = self._tables(Kind.NODE, "labels")
        self.edge_tables = self._tables(Kind.RELATIONSHIP, "types")

    def _strings(self, option: str) -> list[str]:
        """Names decide the shape of a query, so they cannot be parameters."""
        node = self.written[option]
        items = node.items if isinstance(node, s.ListLiteral) else (node,)
        strings = [item.value for item in items if isinstance(item, s.Literal)]
        if len(strings) < len(items) or not all(isinstance(string, str) for string in strings):
            raise QueryError(f"{option} must be written out in the query, in quotes", node.span)
        return [str(string) for string in strings]

    def _string(self, option: str) -> str:
        if isinstance(self.written[option], s.ListLiteral):
            raise QueryError(f"{option} takes one name, not a list", self.written[option].span)
        return self._strings(option)[0]

    def _choice(self, option: str, choices: tuple[str, ...]) -> str:
        if (string := self._string(option)) not in choices:
            *others, last = map(repr, choices)
            message = f"{option} must be {', '.join(others)} or {last}"
            raise QueryError(message, self.written[option].span)
        return string

    def _tables(self, kind: Kind, option: str) -> tuple[int, ...]:
        if option not in self.written:
            return tuple(sorted(self.context.tables_with(kind, None)))
        labels = (s.Label(self.written[option].span, string) for string in self._strings(option))
        return tuple(sorted({n for label in labels for n in self.context.tables_with(kind, label)}))

    def projections(self, algorithm: Algorithm) -> tuple[Projection, ...]:
        """A call that could choose a direction, and does not, leaves that to each edge table."""
        is_chosen = "direction" in self.written
        direction = self._choice("direction", (*_WAYS,)) if is_chosen else algorithm.direction
        follows_tables = "direction" in algorithm.options and not is_chosen
        weight, edges = self._weight(), self.context.builder.store.edges

        def along(direction: str, is_reversed: bool = False) -> Projection:
            ways = (
                (table, forward != is_reversed)
                for table in self.edge_tables
                for forward in _WAYS[
                    "both" if follows_tables and edges[table].undirected else direction
                ]
            )
            return Projection(self.tables, tuple(sorted(ways)), weight)

        if algorithm.keeps_directions_apart and direction == "both":
            follows_tables = False
            return along("out"), along("in")
        return (*dict.fromkeys([along(direction), along(direction, algorithm.reads_in)]),)

    def _weight(self) -> str | None:
        if "weight" not in self.written:
            return None
        name, span = self._string("weight"), self.written["weight"].span
        tables = [self.context.builder.store.edges[table] for table in self.edge_tables]
        known = {column for table in tables for column in table.types}
        if name not in known and tables:
            raise QueryError(f"these relationships have no {name!r}", span, suggestion(name, known))
        for type_ in (table.types.get(name, NULL) for table in tables):
            if not types.is_number(type_) and type_ is not NULL:
                raise mismatch("weight", "numbers", type_, span)
        return name

    def setting(self, option: Option) -> Expr:
        name, node = option.name, self.written.get(option.name)
        default = None if option.default is None else Const(option.default, option.type)
        if not node:
            if default:
                return default
            raise QueryError(f"{self.clause.name} needs the option {name!r}", self.clause.span)
        if option.choices:
            return Const(option.choices.index(self._choice(name, option.choices)), INTEGER)
        if s.has_subquery(node) or not is_fixed(value := self.binder.bind(node)):
            raise QueryError(f"{name} cannot depend on the rows", node.span)
        value = _EXPECT[option.type](self.context.builder, value, name, node.span)
        value = rules.cast(self.context.builder, value, option.type)
        return Call(Op.COALESCE, (value, default), option.type) if default else value

    def listed(self, option: str) -> tuple[ops.Plan, Var]:
        """The plan that finds them, from nodes or from keys. Others match nothing."""
        builder, node, tables = self.context.builder, self.written[option], self.tables
        value = self.binder.bind(node)
        found = builder.new_var(Entity(Kind.NODE, tables), name=option.removesuffix("s"))
        item = value.type.item if isinstance(value.type, ListOf) else value.type
        if not (is_node(item) or item in (INTEGER, STRING, NULL)) or host_reason(value):
            raise mismatch(option, "nodes, or their keys", value.type, node.span)
        rows: ops.Plan = ops.Start()
        if isinstance(value.type, ListOf):
            rows = ops.Unwind(rows, value, each := builder.new_var(item, True, "item"))
            value = each
        if is_node(item):
            among = InTables(value, tuple(n for n in tables_of(value) if n in tables))
            return ops.Project(ops.Filter(rows, among), (value,), (found,)), found
        keyed = tuple(n for n in tables if builder.store.nodes[n].key_type is item)
        if tables and not keyed and item is not NULL:
            warn(f"No node here has a key of type {item}, so the {option} match nothing.")
        return ops.NodeKeySeek(rows, Null(INTEGER) if item is NULL else value, keyed, found), found

    def restricted(self, option: str) -> tuple[ops.Plan, Var]:
        """The plan of a MATCH for the nodes, or the relationships, that pass a condition."""
        context, node = self.context, self.written[option]
        if not (isinstance(node, s.Restriction) and isinstance(node.variable, s.Variable)):
            message = f"{option} takes a name and a condition, as in {option}: x WHERE x.size > 1"
            raise QueryError(message, node.span)
        name, builder = node.variable.name, context.builder
        ends = [builder.new_var(Entity(Kind.NODE, self.tables), name=name)]
        entity, links = ends[0], []
        if option == "relationships":
            ends = [builder.new_var(entity.type) for _ in range(2)]
            entity = builder.new_var(Entity(Kind.RELATIONSHIP, self.edge_tables), name=name)
            links = [Link(ends[0], entity, ends[1], Direction.FORWARD)]
        with context.nested({**context.block.scope, name: entity}) as inner:
            binder, conditions = Binder(context, inner.scope), s.conjuncts(node.where)
            plain = [*takewhile(lambda condition: not s.has_subquery(condition), conditions)]
            builder.match(ends, links, [part for each in plain for part in binder.conditions(each)])
            binder.filter(conditions[len(plain) :])
        for operator in tree.all_operators(inner.level.plan):
            if reason := next(
                filter(None, map(host_reason, outermost(tree.operands(operator)))), None
            ):
                raise UnsupportedError(
                    f"this condition must run in kernels, but {reason}", node.span
                )
        return inner.level.plan, entity
