"""Paths of single hops, as joins from left to right would build them. Transparent mode asks."""

from __future__ import annotations

from dataclasses import dataclass

from graphreplay.common.types import INTEGER
from graphreplay.frontend.gfql import columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import GfqlBuilder
from graphreplay.frontend.gfql.paths import Paths
from graphreplay.plan.expressions import Call, Const, Op, Var, case_when, id_of, test
from graphreplay.plan.operators import Reducer, Reduction
from graphreplay.plan.patterns import Direction


@dataclass(frozen=True, slots=True)
class PathRows:
    """For each path, the row numbers at `places`. Nodes have the even places, and edges the odd.

    Paths are sorted by first node and then by each edge. An undirected step lists every edge
    forwards and then backwards.
    """

    chain: s.Chain
    places: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class JoinSizes:
    """One row: the paths before edge step `number`, those after, and the most that one became.

    The join itself neither tests the next node, nor minds an edge that a path has used.
    """

    chain: s.Chain
    number: int


def lower_path_rows(builder: GfqlBuilder, wanted: PathRows) -> dict[str, Var]:
    paths = Paths(builder, wanted.chain)
    entities, order = paths.nodes[:1], [id_of(paths.nodes[0])]
    for link in paths.links:
        entities += [link.edge, link.right]
        if link.direction is Direction.EITHER:
            source = columns.end_of(builder.store, Op.START_NODE, link.edge)
            is_forward = test(Op.EQUAL, id_of(source), id_of(link.left))
            order.append(case_when(is_forward, Const(0, INTEGER), Const(1, INTEGER)))
        order.append(id_of(link.edge))
    builder.set_order(order)
    rows = builder.as_columns((id_of(entities[place]), "row") for place in wanted.places)
    return {f"row{place}": row for place, row in zip(wanted.places, rows, strict=True)}


def lower_join_sizes(builder: GfqlBuilder, wanted: JoinSizes) -> dict[str, Var]:
    chain, number, count = wanted.chain, wanted.number, Reduction(Reducer.COUNT, None)
    here = Paths(builder, s.Chain(chain.nodes[: number + 1], chain.edges[:number])).nodes[-1]
    paths, degree = builder.new_integer("paths"), builder.new_integer("degree")
    builder.aggregate([here], {paths: count})
    with builder.nested() as inner:
        Paths(builder, s.Chain((s.NodeStep(),) * 2, (chain.edges[number],)), here)
        builder.aggregate([], {degree: count})
    degree = builder.apply(inner, [degree])[degree]
    totals = {
        builder.new_integer("before"): Reduction(Reducer.SUM, paths),
        builder.new_integer("after"): Reduction(
            Reducer.SUM, Call(Op.MULTIPLY, (paths, degree), INTEGER)
        ),
        builder.new_var(INTEGER, True, "most"): Reduction(Reducer.MAX, degree),
    }
    builder.aggregate([], totals)
    return {total.name: total for total in totals}
