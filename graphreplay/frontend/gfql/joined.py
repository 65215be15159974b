"""Paths of single hops, as joins from left to right would build them. Transparent mode asks."""

from __future__ import annotations

from dataclasses import dataclass

from graphreplay.common.types import INTEGER
from graphreplay.frontend.gfql import columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.lowering import Lowering, choose
from graphreplay.frontend.gfql.paths import Paths
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Call, Const, Expr, Op, Var, test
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


def lower_path_rows(lowering: Lowering, wanted: PathRows) -> dict[str, Var]:
    paths = Paths(lowering, wanted.chain)
    entities, order = paths.nodes[:1], [_row(paths.nodes[0])]
    for link in paths.links:
        entities += [link.edge, link.right]
        if link.direction is Direction.EITHER:
            source = columns.end_of(lowering.store, Op.START_NODE, link.edge)
            is_forward = test(Op.EQUAL, _row(source), _row(link.left))
            order.append(choose(is_forward, Const(0, INTEGER), Const(1, INTEGER)))
        order.append(_row(link.edge))
    lowering.level.order = tuple(lowering.as_columns((key, "ordinal") for key in order))
    rows = lowering.as_columns((_row(entities[place]), "row") for place in wanted.places)
    return {f"row{place}": row for place, row in zip(wanted.places, rows, strict=True)}


def _row(entity: Expr) -> Expr:
    return Call(Op.ID, (entity,), INTEGER)


def lower_join_sizes(lowering: Lowering, wanted: JoinSizes) -> dict[str, Var]:
    chain, number, count = wanted.chain, wanted.number, Reduction(Reducer.COUNT, None)
    here = Paths(lowering, s.Chain(chain.nodes[: number + 1], chain.edges[:number])).nodes[-1]
    paths, degree = lowering.number("paths"), lowering.number("degree")
    lowering.add(ops.Aggregate, (here,), (count,), (paths,))
    with lowering.nested({}) as inner:
        Paths(lowering, s.Chain((s.NodeStep(),) * 2, (chain.edges[number],)), here)
        lowering.add(ops.Aggregate, (), (count,), (degree,))
    degree = lowering.apply(inner, [degree])[degree]
    totals = {
        lowering.number("before"): Reduction(Reducer.SUM, paths),
        lowering.number("after"): Reduction(
            Reducer.SUM, Call(Op.MULTIPLY, (paths, degree), INTEGER)
        ),
        lowering.new_var(INTEGER, True, "most"): Reduction(Reducer.MAX, degree),
    }
    lowering.add(ops.Aggregate, (), tuple(totals.values()), tuple(totals))
    return {total.name: total for total in totals}
