"""Binding `CALL name({...}) YIELD ...`: the whole-graph algorithms, and users' procedures."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

from graphreplay.common import types
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.common.types import (
    Entity,
    Form,
    Kind,
    ListOf,
    Type,
)
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.call_options import bind_call
from graphreplay.frontend.cypher.catalog import LISTINGS, Listing
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.equivalents import equivalent_of
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.functions.algorithms import ALGORITHMS
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import can_raise, host_reason, reads
from graphreplay.plan.expressions import Const, Expr, Field, Var
from graphreplay.plan.patterns import (
    Direction,
    Link,
    is_literal,
)
from graphreplay.plan.procedures import Algorithm, Column, Procedure
from graphreplay.plan.uniqueness import has_at_most_one_row

_LISTINGS = {name.lower(): listing for name, listing in LISTINGS.items()}
_ALGORITHMS = {algorithm.name.lower(): algorithm for algorithm in ALGORITHMS}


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
    found = listing.rows(builder.store, _names(context))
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
    callee, block = _find(context, clause), context.block
    compute = bind_call(context, callee, clause)
    entities = _entities(context, compute)
    results = tuple(context.builder.new_var(type_, name=name) for name, type_ in _yields(compute))
    columns = {column.name: column for column in (*entities, *results)}

    if tree.needs(compute, frozenset()):
        if block.is_subquery or not _is_one_row(block.level.plan):
            hint = "Gather it first, outside any subquery: WITH collect(n) AS seeds."
            raise UnsupportedError(
                "what the options read must come from a single row", clause.span, hint
            )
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


def _is_one_row(plan: ops.Plan) -> bool:
    """At most, also after a LIMIT 1."""

    def is_uncut(step: ops.Plan) -> bool:
        limit = step.limit if isinstance(step, ops.Sort | ops.Limit) else None
        return not (limit and is_literal(limit, lambda count: count <= 1))

    return has_at_most_one_row(tree.linked([*takewhile(is_uncut, tree.chain(plan)[:0:-1])][::-1]))


def _names(context: Context) -> list[str]:
    return [*dict.fromkeys([*map(str, ALGORITHMS), *context.options.procedures])]


def _find(context: Context, clause: s.CallProcedure) -> Algorithm | Procedure:
    if own := context.options.procedures.get(clause.name):
        return own
    if clause.name not in _ALGORITHMS:
        known = _names(context)
        known += (name for name in LISTINGS if "." in name)
        hint = equivalent_of(clause.name) or suggestion(clause.name, known)
        hint = hint or f"There are {', '.join(known)}."
        message = f"the procedure {clause.name!r} is not supported"
        raise UnsupportedError(message, clause.name_span, hint)
    return _ALGORITHMS[clause.name]


def _yields(compute: ops.RunProcedure) -> list[tuple[str, Type]]:
    if isinstance(compute.algorithm, Procedure):
        return [*compute.algorithm.yields.items()]
    node, edge = Entity(Kind.NODE, compute.tables), Entity(Kind.RELATIONSHIP, compute.edge_tables)

    def type_of(column: Column) -> Type:
        if isinstance(column.type, Kind | Form):
            return (
                node if column.type is Kind.NODE else types.Record(Form.PATH, (node, ListOf(edge)))
            )
        return (
            column.weighted_type
            if column.weighted_type and "weight" in compute.given
            else column.type
        )

    wanted = (c for c in compute.algorithm.columns if not c.is_optional or c.name in compute.given)
    return [(column.name, type_of(column)) for column in wanted]


def _entities(context: Context, compute: ops.RunProcedure) -> tuple[Var, ...]:
    """A node, or a relationship between its two nodes."""
    node, edge = Entity(Kind.NODE, compute.tables), Entity(Kind.RELATIONSHIP, compute.edge_tables)
    named = {"node": node}
    if isinstance(compute.algorithm, Procedure) and compute.algorithm.kind is Kind.RELATIONSHIP:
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
        context.builder.add(
            ops.AlgorithmResult, compute.number, compute.algorithm, subject, results
        )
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
