"""A chain as a pattern with a row for each path: for `where`, and for `rows()` over names."""

from __future__ import annotations

from operator import attrgetter

from graphreplay.common import types
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import INTEGER, Kind, ListOf
from graphreplay.frontend.gfql import columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import GfqlBuilder
from graphreplay.frontend.gfql.conditions import column_of, compared, condition_on
from graphreplay.frontend.gfql.tagged_ids import IdTag, coded, fact
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import host_reason
from graphreplay.plan.expressions import Call, Const, Expr, Op, Var, case_when, test
from graphreplay.plan.patterns import Direction, Link, Repeat


class Paths:
    """Extends the plan. A step of several hops stands for each of its trails."""

    def __init__(self, builder: GfqlBuilder, chain: s.Chain, start: Var | None = None) -> None:
        """As in PyGraphistry, `where` changes what a path is.

        Without it, no edge serves two steps of one path, and `hops=k` means exactly k.
        `start` is a node that the plan has already, to stand for the first.
        """
        self._builder = builder
        self._least = attrgetter("least" if chain.where else "path_least")
        self.nodes = [builder.new_entity(Kind.NODE, step.name or "node") for step in chain.nodes]
        self.nodes[0] = start or self.nodes[0]
        filters = [
            condition_on(builder, node, step.condition)
            for node, step in zip(self.nodes, chain.nodes, strict=True)
        ]
        linked = [self._link(step, place) for place, step in enumerate(chain.edges)]
        self.links = [link for link, _ in linked]

        self.named = {step.name: n for step, n in zip(chain.nodes, self.nodes, strict=True)}
        for step, link in zip(chain.edges, self.links, strict=True):
            self.named |= {} if link.repeat else {step.name: link.edge}
        self.named.pop(None, None)

        first = 1 if start else 0
        if not (chain.where and linked):
            predicates = [*filters, *(t for _, ts in linked for t in ts)]
            builder.match(self.nodes[first:], self.links, predicates)
        else:
            for place, (link, tests) in enumerate(linked):
                new = slice(place + 1 if place else first, place + 2)
                builder.match(self.nodes[new], [link], [*filters[new], *tests])
        builder.filter(*map(self._comparison, chain.where))

    def _link(self, step: s.EdgeStep, place: int) -> tuple[Link, list[Expr | None]]:
        """The link, and the predicates that its match must pass."""
        builder, slot, least = self._builder, step.slot, self._least
        if step.labels or step.sliced:
            raise UnsupportedError(
                "hop labels and output ranges do not go with where, or with paths"
            )
        left, right = self.nodes[place : place + 2]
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
            tail, head = self._ends(edge)[::way]
            tests += [
                condition_on(builder, tail, step.tail),
                condition_on(builder, head, step.head),
            ]
        repeat = Repeat(
            ops.Finds.TRAILS,
            least=builder.parameter("min_hops", INTEGER, lambda values: least(values[slot])),
            most=builder.parameter("hops", INTEGER, lambda values: values[slot].most),
            allowed=tuple(filter(None, tests)),
            via=builder.new_entity(Kind.NODE, "via"),
            trail=builder.new_var(types.TRAIL, name="trail"),
            length=builder.new_integer("length"),
            edges=builder.new_var(ListOf(edge.type), name="edges"),
        )
        return Link(left, edge, right, step.direction, repeat), []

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

    def facts(self) -> tuple[Var, Var]:
        """Go on to a row for each fact about what lies on some path, as `lower_chain` gives."""
        builder = self._builder
        stated = [fact(coded(IdTag.NODE, 2 * j), node) for j, node in enumerate(self.nodes)]
        for place, link in enumerate(self.links):
            edge = link.edge
            if link.repeat:
                edge = builder.new_entity(Kind.RELATIONSHIP, "edge")
                builder.add(ops.Unwind, link.repeat.edges, edge)
                stated += [fact(coded(IdTag.NODE, 2 * place + 1), end) for end in self._ends(edge)]
            stated.append(fact(coded(IdTag.EDGE, place), edge))

        # Unwinding their numbers, instead of a list of them, takes no memory for each path.
        which = builder.new_integer("which")
        bounds = tuple(Const(bound, INTEGER) for bound in (0, len(stated) - 1, 1))
        builder.add(ops.Unwind, Call(Op.RANGE, bounds, ListOf(INTEGER)), which)
        cases = [(test(Op.EQUAL, which, Const(n, INTEGER)), one) for n, one in enumerate(stated)]
        chosen = case_when(*(part for case in cases[:-1] for part in case), stated[-1])
        first, hop = builder.as_columns([(chosen, "fact"), (Const(0, INTEGER), "hop")])
        builder.add(ops.Distinct, (first,))
        return first, hop
