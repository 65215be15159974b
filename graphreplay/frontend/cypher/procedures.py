"""Binding `CALL name({...}) YIELD ...`: the whole-graph algorithms, and users' procedures."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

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
from graphreplay.frontend.cypher.catalog import LISTINGS, Listing
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.equivalents import equivalent_of
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.frontend.typing_rules import mismatch
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import can_raise, host_reason, is_fixed, reads
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import Call, Const, Expr, Field, InTables, Null, Op, Var
from graphreplay.plan.operators import Algorithm
from graphreplay.plan.patterns import (
    Direction,
    Link,
    adj_lists_along,
    adj_lists_between,
    is_node,
    tables_of,
)
from graphreplay.plan.procedures import Option, Procedure
from graphreplay.plan.uniqueness import has_at_most_one_row
from graphreplay.storage.store import AdjacencyList

_DIRECTIONS = {"out": Direction.FORWARD, "in": Direction.BACKWARD, "both": Direction.EITHER}
_EXPECT: dict[Type, Callable[[PlanBuilder, Expr, str, Span], Expr]] = {
    BOOLEAN: rules.condition,
    INTEGER: rules.integer,
    FLOAT: rules.number,
}
_PAGERANK_SETTINGS = (
    Option("damping", FLOAT, 0.85),
    Option("tolerance", FLOAT, 1e-6),
    Option("iterations", INTEGER, 100),
)


@dataclass(frozen=True)
class _Callee:
    algorithm: Algorithm | Procedure
    yields: dict[str, Type]
    direction: str = "out"
    options: tuple[str, ...] = ()
    """Besides labels, types and the settings."""
    settings: tuple[Option, ...] = ()
    kind: Kind = Kind.NODE


_LISTINGS = {name.lower(): listing for name, listing in LISTINGS.items()}
_TRAVERSAL_OPTIONS = ("direction", "weight", "seeds")
_BUILT_IN = {
    "pagerank": _Callee(
        Algorithm.PAGERANK, {"score": FLOAT}, "out", _TRAVERSAL_OPTIONS, _PAGERANK_SETTINGS
    ),
    "distances": _Callee(Algorithm.DISTANCES, {"distance": FLOAT}, "out", _TRAVERSAL_OPTIONS),
    "degree": _Callee(Algorithm.DEGREE, {"degree": INTEGER}, "both", ("direction",)),
    "components": _Callee(Algorithm.COMPONENTS, {"component": INTEGER}),
    "kcore": _Callee(Algorithm.CORES, {"core": INTEGER}, "both"),
    "triangles": _Callee(Algorithm.TRIANGLES, {"triangles": INTEGER}, "both"),
}


def bind_procedure(context: Context, clause: s.CallProcedure) -> None:
    if clause.optional:
        with context.nested(context.block.scope) as inner:
            bind_procedure(context, replace(clause, optional=False))
        context.apply_optional(inner)
    elif listing := _LISTINGS.get(clause.name):
        _list(context, clause, listing)
    else:
        _run(context, clause)


def _list(context: Context, clause: s.CallProcedure, listing: Listing) -> None:
    if clause.arguments:
        raise QueryError(f"{clause.name_span.source} takes no arguments", clause.span)
    builder, columns = context.builder, listing.columns
    found = listing.rows(builder.store, [*_BUILT_IN, *context.options.procedures])
    rows = [[*row, *[None] * (len(columns) - len(row))] for row in found]
    record = types.Record(types.Form.LIST, tuple(columns.values()))
    row = builder.unwind(Const(rows, ListOf(record)), record, "row")
    values = ((Field(row, at, type_), name) for at, (name, type_) in enumerate(columns.items()))
    named = [*zip(columns, builder.as_columns(values), strict=True)]
    _declare(
        context,
        clause,
        dict(named if clause.yields or clause.yields_all else named[: listing.shown]),
    )
    Binder(context, context.block.scope).filter(s.conjuncts(clause.where))


def _run(context: Context, clause: s.CallProcedure) -> None:
    """Each row so far goes on with every node or relationship, and its results."""
    procedure, block = _find(context, clause), context.block
    compute = _CallBinder(context, procedure, clause).operator()
    entities = _entities(context, compute, procedure.kind)
    results = tuple(
        context.builder.new_var(type_, name=name) for name, type_ in procedure.yields.items()
    )
    columns = {column.name: column for column in (*entities, *results)}

    if compute.seeds and tree.free(compute.seeds, reads(compute.seed)):
        if block.is_subquery or not has_at_most_one_row(block.level.plan):
            hint = "Gather them first, outside any subquery: WITH collect(n) AS seeds."
            raise UnsupportedError("the seeds must come from a single row", clause.span, hint)
        with context.nested(block.scope) as inner:
            inner.level.plan = compute
            _read(context, compute, entities, results, [])
        given = context.apply(inner, columns.values())
        _declare(context, clause, {name: given[column] for name, column in columns.items()})
        conditions = s.conjuncts(clause.where)
    else:
        block.level.plan = replace(compute, input=block.level.plan)
        _declare(context, clause, columns)
        conditions = _read(context, compute, entities, results, s.conjuncts(clause.where))
    Binder(context, block.scope).filter(conditions)


def _find(context: Context, clause: s.CallProcedure) -> _Callee:
    if own := context.options.procedures.get(clause.name):
        return _Callee(own, own.yields, "out", ("seeds",) * own.seeded, own.options, own.kind)
    if clause.name not in _BUILT_IN:
        known = [*_BUILT_IN, *context.options.procedures]
        known += (name for name in LISTINGS if "." in name)
        hint = equivalent_of(clause.name) or suggestion(clause.name, known)
        hint = hint or f"There are {', '.join(known)}."
        message = f"the procedure {clause.name!r} is not supported"
        raise UnsupportedError(message, clause.name_span, hint)
    return _BUILT_IN[clause.name]


def _entities(context: Context, compute: ops.RunProcedure, kind: Kind) -> tuple[Var, ...]:
    """A node, or a relationship between its two nodes."""
    node, edge = Entity(Kind.NODE, compute.tables), Entity(Kind.RELATIONSHIP, compute.edge_tables)
    named = {"node": node}
    if kind is Kind.RELATIONSHIP:
        named = {"source": node, "relationship": edge, "target": node}
    return tuple(context.builder.new_var(type_, name=name) for name, type_ in named.items())


def _read(
    context: Context,
    compute: ops.RunProcedure,
    entities: tuple[Var, ...],
    results: tuple[Var, ...],
    conditions: list[s.Expression],
) -> list[s.Expression]:
    """Conditions on the entities alone may spare a scan. Returns the others."""
    block, early, late = context.block, list[Expr](), []
    for condition in conditions:
        bound = (
            [] if s.has_subquery(condition) else Binder(context, block.scope).conditions(condition)
        )
        if bound and reads(bound).isdisjoint(results) and not any(map(_must_wait, bound)):
            early += bound
        else:
            late.append(condition)
    match entities:
        case source, subject, target:
            link = Link(source, subject, target, Direction.FORWARD)
            context.builder.match([source, target], [link], early)
        case _:
            subject = entities[0]
            context.builder.match(entities, [], early)
    if isinstance(compute.algorithm, Algorithm):
        context.builder.add(ops.AlgorithmResult, compute.number, subject, *results)
    else:
        context.builder.add(ops.ProcedureResult, compute.number, subject, results)
    return late


def _must_wait(predicate: Expr) -> bool:
    return can_raise(predicate) or bool(host_reason(predicate))


def _declare(context: Context, clause: s.CallProcedure, columns: dict[str, Var]) -> None:
    everything = [(s.Variable(clause.span, name),) * 2 for name in columns]
    for column, alias in clause.yields or everything:
        if column.name not in columns:
            hint = f"It yields {' and '.join(', '.join(columns).rsplit(', ', 1))}."
            raise QueryError(f"{clause.name} does not yield {column.name!r}", column.span, hint)
        context.block.declare(alias.name, columns[column.name], alias.span)


class _CallBinder:
    """Reads the options of one call."""

    def __init__(self, context: Context, procedure: _Callee, clause: s.CallProcedure) -> None:
        self.context, self.procedure, self.clause = context, procedure, clause
        self.binder = Binder(context, context.block.scope)
        self.options: dict[str, s.Expression] = {}
        known = (
            "labels",
            "types",
            *procedure.options,
            *(option.name for option in procedure.settings),
        )
        listed = f"Its options are {', '.join(known)}."
        match clause.arguments:
            case [s.MapLiteral(entries=entries)]:
                for entry in entries:
                    if entry.key not in known:
                        hint = suggestion(entry.key, known) or listed
                        raise QueryError(
                            f"{clause.name} has no option {entry.key!r}", entry.span, hint
                        )
                    if entry.key in self.options:
                        raise QueryError(f"the option {entry.key!r} is given twice", entry.span)
                    self.options[entry.key] = entry.value
            case [first, *_]:
                message = (
                    f"{clause.name} takes its options in one map, written out as {{name: value}}"
                )
                raise QueryError(message, first.span, listed)

    def operator(self) -> ops.RunProcedure:
        context, algorithm = self.context, self.procedure.algorithm
        tables = self._tables(Kind.NODE, "labels")
        edge_tables = self._tables(Kind.RELATIONSHIP, "types")
        seeds, seed = self._seeds(tables) if "seeds" in self.options else (None, None)
        if algorithm is Algorithm.DISTANCES and not seeds:
            raise QueryError("distances needs seeds, from which to measure", self.clause.span)
        settings = tuple(map(self._setting, self.procedure.settings))
        adj_lists = self._adj_lists(tables, edge_tables) if isinstance(algorithm, Algorithm) else ()
        weight = self._weight(edge_tables)
        number = context.builder.new_var(NULL).number
        return ops.RunProcedure(
            ops.Start(),
            number,
            algorithm,
            tables,
            edge_tables,
            adj_lists,
            weight,
            settings,
            seeds,
            seed,
        )

    def _strings(self, option: str) -> list[str]:
        """Names decide the shape of a query, so they cannot be parameters."""
        node = self.options[option]
        items = node.items if isinstance(node, s.ListLiteral) else (node,)
        strings = [item.value for item in items if isinstance(item, s.Literal)]
        if len(strings) < len(items) or not all(isinstance(string, str) for string in strings):
            raise QueryError(f"{option} must be written out in the query, in quotes", node.span)
        return [str(string) for string in strings]

    def _string(self, option: str) -> str:
        if isinstance(self.options[option], s.ListLiteral):
            raise QueryError(f"{option} takes one name, not a list", self.options[option].span)
        return self._strings(option)[0]

    def _tables(self, kind: Kind, option: str) -> tuple[int, ...]:
        if option not in self.options:
            return tuple(sorted(self.context.tables_with(kind, None)))
        labels = (s.Label(self.options[option].span, string) for string in self._strings(option))
        return tuple(sorted({n for label in labels for n in self.context.tables_with(kind, label)}))

    def _adj_lists(
        self, tables: tuple[int, ...], edge_tables: tuple[int, ...]
    ) -> tuple[AdjacencyList, ...]:
        string = (
            self._string("direction") if "direction" in self.options else self.procedure.direction
        )
        if string not in _DIRECTIONS:
            raise QueryError(
                "direction must be 'out', 'in' or 'both'", self.options["direction"].span
            )
        algorithm, direction = self.procedure.algorithm, _DIRECTIONS[string]
        store = self.context.builder.store
        if algorithm is Algorithm.PAGERANK:  # each node gathers from those that lead to it
            direction = direction.reversed
        adj_lists: list[AdjacencyList] = []
        for table in edge_tables:
            both_ways = store.edges[table].undirected and self._follows_tables()
            adj_lists += adj_lists_along(
                store, (table,), Direction.EITHER if both_ways else direction
            )
        counts_ends = algorithm is Algorithm.DEGREE  # a self-loop has two
        return tuple(
            replace(adj_list, skip_loops=False) if counts_ends else adj_list
            for adj_list in adj_lists_between(adj_lists, {*tables}, {*tables})
        )

    def _follows_tables(self) -> bool:
        """Whether the call has a direction to choose, and leaves that to each edge table."""
        return "direction" in self.procedure.options and "direction" not in self.options

    def _weight(self, edge_tables: tuple[int, ...]) -> str | None:
        if "weight" not in self.options or "weight" not in self.procedure.options:
            return None
        name, store = self._string("weight"), self.context.builder.store
        span = self.options["weight"].span
        known = {column for table in edge_tables for column in store.edges[table].types}
        if name not in known and edge_tables:
            raise QueryError(f"these relationships have no {name!r}", span, suggestion(name, known))
        for type_ in (store.edges[table].types.get(name, NULL) for table in edge_tables):
            if not types.is_number(type_) and type_ is not NULL:
                raise mismatch("weight", "numbers", type_, span)
        return name

    def _setting(self, option: Option) -> Expr:
        name, node = option.name, self.options.get(option.name)
        default = None if option.default is None else Const(option.default, option.type)
        if not node:
            if default:
                return default
            raise QueryError(f"{self.clause.name} needs the option {name!r}", self.clause.span)
        if s.has_subquery(node) or not is_fixed(value := self.binder.bind(node)):
            raise QueryError(f"{name} cannot depend on the rows", node.span)
        value = _EXPECT[option.type](self.context.builder, value, name, node.span)
        value = rules.cast(self.context.builder, value, option.type)
        return Call(Op.COALESCE, (value, default), option.type) if default else value

    def _seeds(self, tables: tuple[int, ...]) -> tuple[ops.Plan, Var]:
        """The plan that finds them, from nodes or from keys. Others match nothing."""
        context, node = self.context, self.options["seeds"]
        value = self.binder.bind(node)
        seed = context.builder.new_var(Entity(Kind.NODE, tables), name="seed")
        item = value.type.item if isinstance(value.type, ListOf) else value.type
        if not (is_node(item) or item in (INTEGER, STRING, NULL)) or host_reason(value):
            raise mismatch("seeds", "nodes, or their keys", value.type, node.span)
        rows: ops.Plan = ops.Start()
        if isinstance(value.type, ListOf):
            rows = ops.Unwind(rows, value, each := context.builder.new_var(item, True, "item"))
            value = each
        if is_node(item):
            among = InTables(value, tuple(n for n in tables_of(value) if n in tables))
            return ops.Project(ops.Filter(rows, among), (value,), (seed,)), seed
        keyed = tuple(n for n in tables if context.builder.store.nodes[n].key_type is item)
        if tables and not keyed and item is not NULL:
            warn(f"No node here has a key of type {item}, so the seeds match nothing.")
        return ops.NodeKeySeek(rows, Null(INTEGER) if item is NULL else value, keyed, seed), seed
