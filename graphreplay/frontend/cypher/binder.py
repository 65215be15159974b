"""A whole statement, bound against a graph's schema and the types of its parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span
from graphreplay.common.types import INTEGER, Type, is_list
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import NOT_IMPORTED, Context, Options, QueryBlock
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.frontend.cypher.match import bind_match
from graphreplay.frontend.cypher.procedures import bind_procedure
from graphreplay.frontend.cypher.projection import bind_projection
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.builder import LogicalPlan, PlanBuilder
from graphreplay.plan.expressions import Call, Const, Expr, Op, Var
from graphreplay.storage.store import Store


def parameters_of(statement: s.Statement) -> dict[str, Span]:
    """The names of a statement's parameters, each with a place where it is used."""
    return {part.name: part.span for part in s.walk(statement) if isinstance(part, s.Parameter)}


def bind(
    statement: s.Statement, store: Store, parameter_types: Mapping[str, Type], options: Options
) -> LogicalPlan:
    context = Context(PlanBuilder(store), parameter_types, options, _statement)
    _statement(context, statement, must_return=True)
    return context.builder.finish(context.block.scope)


def _statement(context: Context, statement: s.Statement, must_return: bool) -> None:
    """Bind a statement at the start of a block, whose scope becomes the columns it returns."""
    if len(statement.branches) == 1:
        _clauses(context, statement.branches[0], must_return)
        return
    block, branches = context.block, list[QueryBlock]()
    opening, block.level.plan = block.level.plan, ops.Start()
    for clauses in statement.branches:
        with context.nested(block.scope, imports=bool(block.imported)) as branch:
            branch.level.plan = opening
            _clauses(context, clauses, must_return)
            context.builder.one_ordinal()
        if not _returns(clauses):
            branch.scope = {}
        if branches and branch.scope.keys() != branches[0].scope.keys():
            hint = f"The first returns {', '.join(branches[0].scope)}."
            message = "all parts of a UNION must return the same column names"
            raise QueryError(message, clauses[-1].span, hint)
        branches.append(branch)
    _union(context, branches, statement.distinct)


def _union(context: Context, branches: Sequence[QueryBlock], distinct: bool) -> None:
    builder, names = context.builder, list(branches[0].scope)
    rows: list[list[Expr]] = [[branch.scope[name] for name in names] for branch in branches]
    if not distinct:  # each part keeps its order, after those before it
        for number, (row, branch) in enumerate(zip(rows, branches, strict=True)):
            row += [Const(number, INTEGER), *(branch.level.order or [Const(0, INTEGER)])]
    results = tuple(
        builder.new_var(types.unify(v.type for v in column), any(v.nullable for v in column), name)
        for name, column in zip([*names, "part", "ordinal"], zip(*rows, strict=True), strict=False)
    )
    values = []
    for row, branch in zip(rows, branches, strict=True):
        pairs = zip(row, results, strict=True)
        cast = ((rules.cast(builder, value, var.type), "value") for value, var in pairs)
        with builder.nested(branch.level):
            values.append(tuple(builder.as_columns(cast)))
    builder.add(ops.Union, tuple(branch.level.plan for branch in branches), tuple(values), results)
    context.block.scope = dict(zip(names, results, strict=False))
    if distinct and results:
        builder.add(ops.Distinct, results)
    elif any(branch.level.order for branch in branches) or all(map(_is_one_row, branches)):
        builder.level.order = results[len(names) :]


def _is_one_row(branch: QueryBlock) -> bool:
    return all(isinstance(step, ops.Project) for step in tree.chain(branch.level.plan)[1:])


def _returns(clauses: Sequence[s.Clause]) -> bool:
    first, *rest = clauses
    if isinstance(first, s.CallProcedure) and (
        not rest or (first.name.startswith("show ") and all(map(_is_paging, rest)))
    ):
        return True
    return isinstance(last := clauses[-1], s.Projection) and last.final


def _is_paging(clause: s.Clause) -> bool:
    return isinstance(clause, s.Projection) and clause.star and not clause.items


def _clauses(context: Context, clauses: Sequence[s.Clause], must_return: bool) -> None:
    if not context.block.imported:
        _import_by_leading_with(context.block, clauses[0])
    for clause in clauses:
        match clause:
            case s.MatchClause():
                bind_match(context, clause)
            case s.UnwindClause():
                _unwind(context, clause)
            case s.CallSubquery():
                _call(context, clause)
            case s.CallProcedure():
                bind_procedure(context, clause)
            case s.Projection(final=True) if clause is not clauses[-1]:
                message = f"{clause.span.source[:6].upper()} must be the last clause"
                raise QueryError(message, clause.span, "Did you mean WITH?")
            case _:
                bind_projection(context, clause)
    if must_return and not _returns(clauses):
        raise QueryError("a query must end with RETURN", clauses[-1].span)


def _import_by_leading_with(block: QueryBlock, first: s.Clause) -> None:
    """Each part of a CALL without parentheses sees only what its own leading WITH names."""
    importing = isinstance(first, s.Projection) and not first.final
    if not (importing and getattr(first, "star", False)):
        for name in block.scope.keys() - (s.names_in(first) if importing else set()):
            del block.scope[name]
            block.out_of_scope[name] = NOT_IMPORTED


def _unwind(context: Context, clause: s.UnwindClause) -> None:
    block = context.block
    items = Binder(context, block.scope).bind(clause.items)
    if items.type not in (types.NULL, types.DYNAMIC) and not is_list(items.type):
        items = rules.unless_null(items, rules.make_list(context.builder, [items]))
    items, held = rules.as_list(context.builder, items, "UNWIND", clause.span)
    item = context.builder.unwind(items, held, clause.variable.name)
    block.declare(clause.variable.name, item, clause.variable.span)


def _call(context: Context, clause: s.CallSubquery) -> None:
    block = context.block
    binder = Binder(context, block.scope)
    imported = block.scope
    if clause.imports is not None and not clause.imports_all:
        imported = {variable.name: binder.variable(variable) for variable in clause.imports}
    with context.nested(imported, imports=clause.imports is not None) as inner:
        _statement(context, clause.statement, must_return=True)
    if not inner.scope:  # it ends in FINISH, and so leaves the rows as they are
        return
    returned = {n: var for n, var in inner.scope.items() if block.scope.get(n) != var}
    results = context.apply(inner, [*returned.values(), *inner.level.order], clause.optional)
    for name, var in returned.items():
        block.declare(name, results[var], clause.span)
    ordinals = (results[ordinal] for ordinal in inner.level.order)
    context.builder.set_order([*block.level.order, *map(_or_zero, ordinals)])


def _or_zero(ordinal: Var) -> Expr:
    """An ordinal is never null, but those of an OPTIONAL CALL can be."""
    return Call(Op.COALESCE, (ordinal, Const(0, INTEGER)), INTEGER) if ordinal.nullable else ordinal
