"""Binding a variable-length link: its segments, and its variables as lists or single values."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from graphreplay.common import types
from graphreplay.common.errors import QueryError
from graphreplay.common.types import DYNAMIC, INTEGER, Entity, Kind, ListOf
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.elements import conditions_of, conflict, needs_subquery, unnamed
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.frontend.cypher.paths import nodes_of, path_of
from graphreplay.plan import patterns
from graphreplay.plan.analysis import host_reason, is_volatile
from graphreplay.plan.expressions import Call, Expr, LoopKind, Op, Var, integer
from graphreplay.plan.patterns import (
    Direction,
    Joint,
    Link,
    PathMode,
    Segment,
    VarLength,
    is_literal,
    tables_of,
)

_UNBOUNDED = 2**63 - 1


class RunBinder:
    def __init__(self, binder: Binder, later: Collection[str], left: Var) -> None:
        """`binder` has the names that a step may read, and `later` are the others of the MATCH."""
        self._binder, self._later, self._left = binder, {*later}, left
        self._context, self._builder = binder.context, binder.context.builder
        self._places: list[tuple[s.Variable, Var, int, int | None]] = []
        """Each variable with its element, segment and position. A joint has no position."""
        self.values: list[tuple[s.Variable, Expr]] = []
        """What its variables are outside it."""
        self.conditions: list[s.Expression] = []
        """Those that no step can test, on the variables of `values`."""

    def bind(
        self,
        path: s.PathPattern,
        parts: Sequence[s.RelationshipPattern],
        nodes: Sequence[s.Element],
        is_repeatable: bool,
    ) -> tuple[Var, VarLength]:
        """`nodes` stand between the `parts`. Also gives the edge that stands for the link."""
        builder, mode = self._builder, path.mode or PathMode.WALK
        mode = PathMode.TRAIL if mode is PathMode.WALK and not is_repeatable else mode
        for part in parts:
            if mode is PathMode.WALK and part.hops and not part.hops.most:
                message = "with REPEATABLE ELEMENTS a quantifier needs an upper bound"
                raise QueryError(message, part.hops.span)
        segments = [self._segment(n, part, path.is_function) for n, part in enumerate(parts)]
        joints = [self._joint(number + 1, node) for number, node in enumerate(nodes)]

        edge, *others = edges = [x for segment in segments for x in segment.elements[1::2]]
        length = builder.new_integer("length") if others else segments[0].count
        edge = builder.new_var(types.unify(x.type for x in edges)) if others else edge
        adj_lists = patterns.adj_lists_along(builder.store, tables_of(edge), Direction.EITHER)
        passed = Entity(Kind.NODE, tuple(sorted({each.source_table for each in adj_lists})))
        run = VarLength(
            tuple(segments),
            builder.new_var(passed, name="via"),
            builder.new_var(types.TRAIL, name="trail"),
            length,
            builder.new_var(ListOf(edge.type), name=edge.name or "edges"),
            tuple(joints),
            mode=mode,
            selector=path.selector,
            wanted=self._wanted(path.wanted),
            has_cycles=not path.is_function,
        )
        self.values += self._values(
            Link(self._left, edge, self._left, Direction.EITHER, run), parts
        )
        return edge, run

    def _count(self, node: s.Expression | None, default: int, op: Op, what: str) -> Expr:
        if node is None:
            return integer(default)
        return rules.count(self._builder, op, self._binder.bind(node), what, node.span)

    def _wanted(self, node: s.Expression | None) -> Expr | None:
        wanted = self._count(node, 1, Op.ROW_COUNT, "a number of paths")
        if node and is_literal(wanted, lambda count: count == 0):
            raise QueryError("a selector must choose at least one path", node.span)
        return None if is_literal(wanted, lambda count: count == 1) else wanted

    def _segment(self, number: int, part: s.RelationshipPattern, is_function: bool) -> Segment:
        plain = s.Element(part.span)
        group = part.group or s.PathPattern(part.span, (plain, plain), (part,))
        pairs = zip(group.relationships, group.nodes[1:], strict=True)
        written = [group.nodes[0], *(element for pair in pairs for element in pair)]
        elements = [
            self._builder.new_var(type_, name=element.variable.name if element.variable else "")
            for element, type_ in zip(written, self._types(group), strict=True)
        ]
        scope, conditions = dict[str, Var](), list[s.Expression]()
        for position, (element, var) in enumerate(zip(written, elements, strict=True)):
            conditions += self._declare(element, var, scope, number, position, bool(part.hops))
        predicates = self._predicates(conditions + s.conjuncts(group.where), scope, bool(part.hops))

        hops = part.hops or s.Hops(part.span, None, s.Literal(part.span, 1, int))
        least = Op.ZERO_OR_ONE if is_function else Op.HOP_COUNT
        return Segment(
            tuple(elements),
            tuple(link.direction for link in group.relationships),
            self._count(hops.least, 1, least, "a path length"),
            self._count(hops.most, _UNBOUNDED, Op.HOP_COUNT, "a path length"),
            self._builder.new_integer("length"),
            predicates,
        )

    def _joint(self, number: int, element: s.Element) -> Joint:
        tables = self._context.tables_with(Kind.NODE, element.labels)
        node = self._builder.new_var(Entity(Kind.NODE, tuple(sorted(tables))), name="joint")
        scope: dict[str, Var] = {}
        conditions = self._declare(element, node, scope, number, None, is_repeated=False)
        return Joint(node, self._predicates(conditions, scope, is_repeated=False))

    def _types(self, group: s.PathPattern) -> Iterator[Entity]:
        """Those of its nodes and relationships in turn, as narrow as its neighbours make each."""
        tables_with = self._context.tables_with
        nodes = [tables_with(Kind.NODE, node.labels) for node in group.nodes]
        edges = [(*sorted(tables_with(Kind.RELATIONSHIP, x.labels)),) for x in group.relationships]
        for at, link in enumerate(group.relationships):
            along = patterns.adj_lists_along(self._builder.store, edges[at], link.direction)
            joining = patterns.adj_lists_between(along, nodes[at], nodes[at + 1])
            nodes[at] &= {adj_list.source_table for adj_list in joining}
            nodes[at + 1] &= {table for adj_list in joining for table in adj_list.neighbour_tables}
        for at, tables in enumerate(nodes):
            yield Entity(Kind.NODE, tuple(sorted(tables)))
            yield from (Entity(Kind.RELATIONSHIP, own) for own in edges[at : at + 1])

    def _declare(
        self,
        element: s.Element,
        var: Var,
        scope: dict[str, Var],
        segment: int,
        position: int | None,
        is_repeated: bool,
    ) -> list[s.Expression]:
        """Give an element its names in the `scope` of one iteration. Returns its conditions."""
        own, name = unnamed(element, var), element.variable
        scope[own.name] = var
        self._places.append((own, var, segment, position))
        conditions = conditions_of(element, own)
        if not name:
            return conditions
        is_same = s.Operation(name.span, "=", (own, name))
        earlier = (var for other, var, _, _ in self._places if other == name)
        if not (known := self._binder.scope.get(name.name) or next(earlier, None)):
            scope[name.name] = var
            self._places.append((name, var, segment, position))
        elif is_repeated and name.name not in scope:
            is_list = isinstance(known.type, ListOf) or known.type in (DYNAMIC, types.NULL)
            if patterns.is_node(var.type) or not is_list:
                raise conflict(name, known, f"a list of {var.type}s")
            scope[name.name] = var
            self.conditions.append(is_same)
        elif known.type not in (DYNAMIC, types.NULL) and str(known.type) != str(var.type):
            raise conflict(name, known, f"a {var.type}")
        else:
            conditions.append(is_same)
        return conditions

    def _predicates(
        self, conditions: Sequence[s.Expression], scope: dict[str, Var], is_repeated: bool
    ) -> tuple[Expr, ...]:
        """Those that a step can test. The others are left for the whole path."""
        binder, predicates = replace(self._binder, scope={**self._binder.scope, **scope}), []
        for condition in conditions:
            names = s.names_in(condition)
            if not (names & self._later - scope.keys() or needs_subquery(binder, condition)):
                bound = binder.conditions(condition)
                if not (any(map(host_reason, bound)) or is_volatile(bound)):
                    predicates += bound
                    continue
            self.conditions.append(_in_each(condition, scope) if is_repeated else condition)
        return tuple(predicates)

    def _values(
        self, link: Link, parts: Sequence[s.RelationshipPattern]
    ) -> Iterator[tuple[s.Variable, Expr]]:
        run, used = link.var_length, s.names_in(tuple(self.conditions))
        assert run
        nodes, starts = nodes_of(path_of(self._left, [link])), list[Expr]([integer(0)])
        for segment in run.segments:
            size = Call(Op.MULTIPLY, (segment.count, integer(len(segment.directions))), INTEGER)
            starts.append(Call(Op.ADD, (starts[-1], size), INTEGER))
        for variable, var, number, position in self._places:
            if variable.name[0] == "\0" and variable.name not in used:
                continue
            items, segment = (
                nodes if patterns.is_node(var.type) else run.edges,
                run.segments[number],
            )
            if position is None or not parts[number].hops:
                yield variable, Call(Op.ITEM, (items, starts[number]), var.type)
            elif var == link.edge:
                yield variable, run.edges
            else:
                steps = integer(position // 2), integer(len(segment.directions)), segment.count
                yield variable, Call(Op.STRIDE, (items, starts[number], *steps), ListOf(var.type))


def _in_each(condition: s.Expression, scope: dict[str, Var]) -> s.Expression:
    """A condition on one iteration, as one on the lists of all."""
    span = condition.span
    index, one = s.Variable(span, "\0index"), s.Literal(span, 1, int)
    for name in sorted(s.names_in(condition) & scope.keys()):
        item = s.ListLiteral(span, (s.Operation(span, "[]", (s.Variable(span, name), index)),))
        condition = s.Iteration(span, LoopKind.ALL, s.Variable(span, name), item, None, condition)
    size = s.FunctionCall(span, "size", (s.Variable(span, next(iter(scope))),))
    bounds = s.Literal(span, 0, int), s.Operation(span, "-", (size, one))
    indexes = s.FunctionCall(span, "range", bounds)
    return s.Iteration(span, LoopKind.ALL, index, indexes, None, condition)
