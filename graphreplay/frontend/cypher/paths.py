"""The value of a path, and what is done with whole paths once they are matched."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

from graphreplay.common import types
from graphreplay.common.types import BOOLEAN, INTEGER, Entity, Form, Kind, ListOf, Record
from graphreplay.plan import operators as ops
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import (
    Call,
    Expr,
    Field,
    Let,
    Loop,
    LoopKind,
    Op,
    Var,
    integer,
    negated,
    test,
)
from graphreplay.plan.patterns import Link, Selector, VarLength


def path_of(first: Var, links: Sequence[Link]) -> Call:
    passed = [link.var_length.via for link in links if link.var_length]
    ends = (first, *(link.right for link in links))
    node = types.unify([Entity(Kind.NODE, ()), *(var.type for var in (*ends, *passed))])
    edges = ListOf(types.unify([Entity(Kind.RELATIONSHIP, ()), *(k.edge.type for k in links)]))
    runs: list[Expr] = [
        link.var_length.edges if link.var_length else Call(Op.MAKE, (link.edge,), edges)
        for link in links
    ]
    joined = reduce(
        lambda a, b: Call(Op.CONCATENATE, (a, b), edges), runs or [Call(Op.MAKE, (), edges)]
    )
    return Call(Op.MAKE, (first, joined), Record(Form.PATH, (node, edges)))


def nodes_of(path: Expr) -> Call:
    assert isinstance(path.type, Record)
    return Call(Op.NODES, (path,), ListOf(path.type.fields[0]))


def length_of(links: Sequence[Link]) -> Expr:
    parts: list[Expr] = [link.var_length.length for link in links if link.var_length]
    parts.append(integer(len(links) - len(parts)))
    return reduce(lambda a, b: Call(Op.ADD, (a, b), INTEGER), parts)


def differ(a: Expr, b: Expr) -> Expr:
    return negated(test(Op.EQUAL, a, b))


def acyclic_across(builder: PlanBuilder, links: Sequence[Link]) -> list[Expr]:
    """That a path repeats no node, given that none of its searches does."""
    if not any(link.var_length for link in links):
        ends = [*(link.left for link in links[:1]), *(link.right for link in links)]
        return [differ(a, b) for a, b in combinations(ends, 2)]
    if len(links) == 1:
        return []
    path = nodes_of(path_of(links[0].left, links))
    assert isinstance(path.type, ListOf)
    node, other = (builder.new_var(path.type.item, True, "node") for _ in range(2))
    nodes = builder.new_var(path.type, name="nodes")
    is_once = Loop(LoopKind.SINGLE, other, nodes, test(Op.EQUAL, node, other), BOOLEAN)
    return [Let(nodes, path, Loop(LoopKind.ALL, node, nodes, is_once, BOOLEAN))]


def select(
    builder: PlanBuilder, run: VarLength, keys: Sequence[Var], chosen: Sequence[Var]
) -> list[Var]:
    """Apply the selector of `run` to the rows that agree in `keys`. Gives the columns `chosen`."""
    columns, wanted = (run.length, *chosen), run.wanted or integer(1)
    row = Call(Op.MAKE, columns, Record(Form.LIST, tuple(var.type for var in columns)))
    rows, lengths = (builder.new_var(ListOf(t), name="paths") for t in (row.type, INTEGER))
    reductions = {
        rows: ops.Reduction(ops.Reducer.COLLECT, row, order=(run.length,)),
        lengths: ops.Reduction(ops.Reducer.COLLECT, run.length, True, order=(run.length,)),
    }
    builder.aggregate(keys, reductions)

    def first(items: Var) -> Expr:
        return Call(Op.SLICE, (items, integer(0), wanted), items.type)

    item = builder.new_var(row.type, True, "path")
    builder.add(ops.Unwind, first(rows) if run.selector is Selector.SHORTEST else rows, item)
    length, *values = (Field(item, at, var.type, False) for at, var in enumerate(columns))
    builder.filter(
        test(Op.LESS_EQUAL, length, Call(Op.ITEM, (first(lengths), integer(-1)), INTEGER))
    )
    return builder.as_columns(zip(values, (var.name for var in chosen), strict=True))
