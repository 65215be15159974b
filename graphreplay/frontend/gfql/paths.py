"""A chain as a pattern with a row for each path: for `where`, and for `rows()` over names."""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter

from graphreplay.common import types
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import INTEGER, Kind, ListOf
from graphreplay.frontend.gfql import columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import GfqlBuilder
from graphreplay.frontend.gfql.conditions import column_of, compared, condition_on
from graphreplay.frontend.gfql.tagged_ids import ID_COLUMN, IdTag, prefix, tagged_id
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import host_reason
from graphreplay.plan.expressions import Call, Const, Expr, Op, Var, case_when, id_of, test
from graphreplay.plan.patterns import Direction, Link, Segment, VarLength


class Paths:
    """Extends the plan. A step of several hops stands for each of its trails."""

    def __init__(self, builder: GfqlBuilder, chain: s.Chain) -> None:
        """As in PyGraphistry, `where` changes what a path is.

        Without it, no edge serves two steps of one path, and `hops=k` means exactly k.
        """
        self._builder = builder
        self._least = attrgetter("least" if chain.where else "path_least")
        self.nodes = [builder.new_entity(Kind.NODE, step.name or "node") for step in chain.nodes]
        filters = [
            condition_on(builder, node, step.condition)
            for node, step in zip(self.nodes, chain.nodes, strict=True)
        ]
        linked = [self._link(step, position) for position, step in enumerate(chain.edges)]
        self.links = [link for link, _ in linked]

        self.named = {step.name: n for step, n in zip(chain.nodes, self.nodes, strict=True)}
        for step, link in zip(chain.edges, self.links, strict=True):
            self.named |= {} if link.var_length else {step.name: link.edge}
        self.named.pop(None, None)

        if not (chain.where and linked):
            predicates = [*filters, *(t for _, ts in linked for t in ts)]
            builder.match(self.nodes, self.links, predicates)
        else:
            for position, (link, tests) in enumerate(linked):
                new = slice(position + 1 if position else 0, position + 2)
                builder.match(self.nodes[new], [link], [*filters[new], *tests])
        builder.filter(*map(self._comparison, chain.where))

    def _link(self, step: s.EdgeStep, position: int) -> tuple[Link, list[Expr | None]]:
        """The link, and the predicates that its match must pass."""
        builder, slot, least = self._builder, step.slot, self._least
        if step.labels or step.sliced:
            raise UnsupportedError(
                "hop labels and output ranges do not go with where, or with paths"
            )
        left, right = self.nodes[position : position + 2]
        edge = builder.new_entity(Kind.RELATIONSHIP, step.name or "edge")
        matches = condition_on(builder, edge, step.condition)
        if step.single:
            ends = condition_on(builder, left, step.tail), condition_on(builder, right, step.head)
            return Link(left, edge, right, step.direction), [matches, *ends]

        tests = [matches]
        if step.tail or step.head:
            if step.direction is Direction.EITHER:
                problem = "source and destination matches on an undirected step of several hops"
                raise UnsupportedError(f"{problem} do not go with where, or with paths")
            way = 1 if step.direction is Direction.FORWARD else -1
            source, target = self._ends(edge)[::way]
            tests += [
                condition_on(builder, source, step.tail),
                condition_on(builder, target, step.head),
            ]
        tail, head, via = (builder.new_entity(Kind.NODE, name) for name in ("tail", "head", "via"))
        segment = Segment(
            (tail, edge, head),
            (step.direction,),
            least=builder.parameter("min_hops", INTEGER, lambda values: least(values[slot])),
            most=builder.parameter("hops", INTEGER, lambda values: values[slot].most),
            count=builder.new_integer("length"),
            predicates=tuple(filter(None, tests)),
        )
        trail = builder.new_var(types.TRAIL, name="trail")
        edges = builder.new_var(ListOf(edge.type), name="edges")
        var_length = VarLength((segment,), via, trail, segment.count, edges)
        return Link(left, edge, right, step.direction, var_length), []

    def _ends(self, edge: Var) -> list[Expr]:
        return [
            columns.end_of(self._builder.store, op, edge) for op in (Op.START_NODE, Op.END_NODE)
        ]

    def _comparison(self, where: s.SamePath) -> Expr:
        left, right = self._side(*where.left), self._side(*where.right)
        comparison = compared(self._builder, left, where.sign, right)
        if reason := host_reason(comparison):
            raise UnsupportedError(f"where cannot compare these columns: {reason}")
        return comparison

    def _side(self, name: str, column: str) -> Expr:
        if not (entity := self.named.get(name)):
            raise UnsupportedError(f"where cannot read {name!r}, which is a step of several hops")
        return column_of(self._builder, entity, column)

    def tagged_ids(self) -> tuple[Var, Var]:
        """Go on to a row for each tagged id of what lies on some path, as `lower_chain` gives."""
        builder = self._builder
        ids = [tagged_id(prefix(IdTag.NODE, 2 * j), node) for j, node in enumerate(self.nodes)]
        for position, link in enumerate(self.links):
            edge = link.edge
            if link.var_length:
                edge = builder.new_entity(Kind.RELATIONSHIP, "edge")
                builder.add(ops.Unwind, link.var_length.edges, edge)
                ids += [
                    tagged_id(prefix(IdTag.NODE, 2 * position + 1), end) for end in self._ends(edge)
                ]
            ids.append(tagged_id(prefix(IdTag.EDGE, position), edge))

        # Unwinding their numbers, instead of a list of them, takes no memory for each path.
        which = builder.new_integer("which")
        bounds = tuple(Const(bound, INTEGER) for bound in (0, len(ids) - 1, 1))
        builder.add(ops.Unwind, Call(Op.RANGE, bounds, ListOf(INTEGER)), which)
        cases = [(test(Op.EQUAL, which, Const(n, INTEGER)), one) for n, one in enumerate(ids)]
        chosen = case_when(*(part for case in cases[:-1] for part in case), ids[-1])
        column = builder.as_column(chosen, ID_COLUMN)
        builder.add(ops.Distinct, (column,))
        return column, builder.as_column(Const(0, INTEGER), "hop")


# For transparent mode: paths of single hops, as joins from left to right would build them


@dataclass(frozen=True, slots=True)
class PathRows:
    """For each path, the row numbers at `places`. Nodes have the even positions, edges the odd.

    Paths are sorted by first node and then by each edge. An undirected step lists every edge
    forwards and then backwards.
    """

    chain: s.Chain
    places: tuple[int, ...]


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
    rows = builder.as_columns((id_of(entities[position]), "row") for position in wanted.places)
    return {f"row{position}": row for position, row in zip(wanted.places, rows, strict=True)}
