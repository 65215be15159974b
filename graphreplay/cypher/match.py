"""Binding MATCH: its paths become a Pattern, typed as narrowly as the schema allows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from graphreplay.cypher import syntax as s
from graphreplay.cypher import typing_rules as rules
from graphreplay.cypher.context import Context
from graphreplay.cypher.expressions import Binder
from graphreplay.errors import QueryError, UnsupportedError
from graphreplay.plan import operators as ops
from graphreplay.plan import patterns
from graphreplay.plan.expressions import Call, Expr, Op, Var, conjuncts, reads, test
from graphreplay.plan.matching import plan_match
from graphreplay.plan.patterns import Link, Pattern, Repeat, tables_of
from graphreplay.storage import types
from graphreplay.storage.types import INTEGER, Entity, Kind

_UNBOUNDED = 2**63 - 1


def bind_match(context: Context, clause: s.Match) -> None:
    _Match(context).bind(clause)


@dataclass(eq=False)
class _Node:
    """A node of the pattern, however often it is written, with the tables it can still be in."""

    name: str
    tables: set[int]
    known: Var | None


@dataclass(eq=False)
class _Link:
    path: s.Path
    syntax: s.Relationship
    left: _Node
    right: _Node
    tables: set[int]


class _Match:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.outer = dict(context.scope)
        self.binder = Binder(context, context.scope)
        self.named: dict[str, _Node] = {}
        self.mentions: list[tuple[s.Element, _Node]] = []
        self.links: list[_Link] = []
        self.predicates: list[Expr] = []

    def bind(self, clause: s.Match) -> None:
        context = self.context
        for path in clause.paths:
            self._collect(path)
        while any([self._narrow(link) for link in self.links]):  # noqa: C419 - no short cut
            pass

        nodes = {node: self._node_var(node) for _, node in self.mentions}
        context.scope.update((name, nodes[node]) for name, node in self.named.items())
        links = [self._link(link, nodes[link.left], nodes[link.right]) for link in self.links]
        lengths = self._declare_lengths(clause, links)
        self._refuse_shared_shortest()

        for element, node in self.mentions:
            if node.known and element.labels:
                labels = self.binder.has_labels(node.known, element.labels, element.span)
                self.predicates.append(labels)
            self.predicates += self._conditions(self.binder, element, nodes[node])
        for written, link in zip(self.links, links, strict=True):
            if not link.repeat:
                self.predicates += self._conditions(self.binder, written.syntax, link.edge)
        if clause.where:
            self._refuse_conditions_on_shortest(clause, clause.where)
            self.predicates += conjuncts(self.binder.condition(clause.where, "WHERE"))

        late = [predicate for predicate in self.predicates if reads(predicate) & lengths.keys()]
        early = tuple(predicate for predicate in self.predicates if predicate not in late)
        new = tuple(var for node, var in nodes.items() if not node.known)
        pattern = Pattern(new, tuple(links), early)
        context.plan = plan_match(context.plan, pattern, context.store, context.new_var)
        if lengths:
            context.plan = ops.Project(context.plan, tuple(lengths.values()), tuple(lengths))
        for predicate in late:
            context.plan = ops.Filter(context.plan, predicate)

    # The shape of the pattern

    def _collect(self, path: s.Path) -> None:
        if path.shortest and len(path.relationships) != 1:
            raise QueryError("shortestPath needs a pattern with one relationship", path.span)
        nodes = [self._node(element) for element in path.nodes]
        for relationship, left, right in zip(path.relationships, nodes, nodes[1:], strict=False):
            tables = self.context.tables_with(Kind.RELATIONSHIP, relationship.labels)
            self.links.append(_Link(path, relationship, left, right, tables))

    def _node(self, element: s.Element) -> _Node:
        tables = self.context.tables_with(Kind.NODE, element.labels)
        if element.variable is None:
            node = _Node("", tables, None)
        else:
            name, known = element.variable.name, self._known(element.variable, Kind.NODE)
            node = self.named.setdefault(name, _Node(name, tables, known))
            node.tables &= tables.intersection(tables_of(known)) if known else tables
        self.mentions.append((element, node))
        return node

    def _known(self, variable: s.Variable, kind: Kind) -> Var | None:
        """The column from an earlier clause that a pattern variable refers to, if any."""
        var = self.outer.get(variable.name)
        if var and var.type is not types.NULL and getattr(var.type, "kind", None) is not kind:
            raise _conflict(variable, var, f"a {kind.value}")
        if var and isinstance(var.type, types.Carried):
            raise _conflict(variable, var, f"a {kind.value}")
        return var

    def _narrow(self, link: _Link) -> bool:
        """Rule out tables that the link cannot join. Returns whether any were."""
        left, right, store = link.left.tables, link.right.tables, self.context.store
        before = len(left), len(right), len(link.tables)
        edge_tables, direction = tuple(sorted(link.tables)), link.syntax.direction
        legs = patterns.legs_along(store, edge_tables, direction)
        if link.syntax.hops:
            back = patterns.legs_along(store, edge_tables, direction.reversed)
            right &= patterns.reachable_tables(legs, left)
            left &= patterns.reachable_tables(back, right)
        else:
            legs = patterns.legs_between(legs, left, right)
            left &= {leg.near_table for leg in legs}
            right &= {table for leg in legs for table in leg.far_tables}
            link.tables &= {leg.edge_table for leg in legs}
        return before != (len(left), len(right), len(link.tables))

    # Variables

    def _node_var(self, node: _Node) -> Var:
        if not node.known:
            entity = Entity(Kind.NODE, tuple(sorted(node.tables)))
            return self.context.new_var(entity, name=node.name)
        if node.known.nullable:
            self.predicates.append(test(Op.NOT, test(Op.IS_NULL, node.known)))
        return node.known

    def _declare(self, variable: s.Variable, var: Var) -> None:
        if other := self.context.scope.get(variable.name):
            raise _conflict(variable, other, f"another {var.type}")
        self.context.scope[variable.name] = var

    def _link(self, link: _Link, left: Var, right: Var) -> Link:
        syntax, variable = link.syntax, link.syntax.variable
        entity = Entity(Kind.RELATIONSHIP, tuple(sorted(link.tables)))
        edge = self.context.new_var(entity, name=variable.name if variable else "")
        if syntax.hops or link.path.shortest:
            return Link(left, edge, right, syntax.direction, self._repeat(link, edge))
        if variable and (known := self._known(variable, Kind.RELATIONSHIP)):
            same = rules.compare(self.context, Op.EQUAL, edge, known, variable.span)
            self.predicates.append(same)
        elif variable:
            self._declare(variable, edge)
        return Link(left, edge, right, syntax.direction)

    def _repeat(self, link: _Link, edge: Var) -> Repeat:
        context, syntax, shortest = self.context, link.syntax, link.path.shortest
        outer = Binder(context, self.outer)
        if syntax.where or (syntax.variable and syntax.variable.name in self.outer):
            what = "WHERE inside" if syntax.where else "an existing variable on"
            message = f"{what} a variable-length relationship is not supported yet"
            raise UnsupportedError(message, syntax.span)
        if not syntax.hops and syntax.variable:
            hint = "Give the relationship a length, such as *1..1."
            raise UnsupportedError("this variable is not supported yet", syntax.span, hint)
        for part in s.walk(tuple(value for _, value in getattr(syntax.properties, "entries", ()))):
            if isinstance(part, s.Variable) and part.name in self.named.keys() - self.outer.keys():
                message = "a variable-length relationship cannot refer to its own MATCH yet"
                raise UnsupportedError(message, part.span)

        def bound(node: s.Expression | None, default: int, op: Op) -> Expr:
            value = outer.bind(node) if node else context.constant(default, syntax.span)
            return rules.count(context, op, value, "a path length", (node or syntax).span)

        hops = syntax.hops or s.Hops(syntax.span, None, s.Literal(syntax.span, 1, int))
        return Repeat(
            least=bound(hops.least, 1, Op.ZERO_OR_ONE if shortest else Op.HOP_COUNT),
            most=bound(hops.most, _UNBOUNDED, Op.HOP_COUNT),
            shortest=shortest,
            allowed=tuple(self._conditions(outer, syntax, edge)),
            trail=context.new_var(types.TRAIL, name="trail"),
            length=context.new_var(INTEGER, name="length"),
        )

    def _declare_lengths(self, clause: s.Match, links: list[Link]) -> dict[Var, Expr]:
        """Declare named paths and lists of relationships. Each is held as its length."""
        lengths: dict[Var, Expr] = {}

        def declare(variable: s.Variable, type_: types.Type, length: Expr) -> None:
            self._declare(variable, var := self.context.new_var(type_, name=variable.name))
            lengths[var] = length

        pairs = list(zip(self.links, links, strict=True))
        for written, link in pairs:
            if link.repeat and written.syntax.variable:
                declare(written.syntax.variable, types.HOPS, link.repeat.length)
        for path in clause.paths:
            if path.variable:
                own = [link for written, link in pairs if written.path is path]
                parts: list[Expr] = [link.repeat.length for link in own if link.repeat]
                parts.append(self.context.constant(len(own) - len(parts), path.span))
                total = reduce(lambda a, b: Call(Op.ADD, (a, b), INTEGER), parts)
                declare(path.variable, types.PATH, total)
        return lengths

    # Conditions

    def _conditions(self, binder: Binder, element: s.Element, var: Var) -> list[Expr]:
        if isinstance(element.properties, s.Parameter):
            hint = "Name each property, as in {id: $id}."
            span = element.properties.span
            raise QueryError("a parameter cannot stand for a pattern's properties", span, hint)
        conditions = []
        for key, value in element.properties.entries if element.properties else ():
            actual = binder.property(var, key.name, key.span)
            wanted = binder.bind(value)
            conditions.append(rules.compare(self.context, Op.EQUAL, actual, wanted, value.span))
        if element.where:
            conditions += conjuncts(binder.condition(element.where, "WHERE"))
        return conditions

    def _refuse_shared_shortest(self) -> None:
        """Engines disagree on whether a shortest path must avoid the rest of its MATCH."""
        for written in self.links:
            others = (other.tables for other in self.links if other is not written)
            if written.path.shortest and any(written.tables & tables for tables in others):
                raise UnsupportedError(
                    "a shortestPath that could share a relationship with another part of its "
                    "MATCH is not supported",
                    written.path.span,
                    "Give it a MATCH of its own.",
                )

    def _refuse_conditions_on_shortest(self, clause: s.Match, where: s.Expression) -> None:
        """In Cypher such a condition picks the shortest path that meets it, which is a different
        search. Only an upper bound on the length is the same as filtering afterwards."""
        names = {
            variable.name
            for path in clause.paths
            if path.shortest
            for variable in (path.variable, path.relationships[0].variable)
            if variable
        }
        match where:
            case s.Operation(operator="AND"):
                for operand in where.operands:
                    self._refuse_conditions_on_shortest(clause, operand)
                return
            case (
                s.Operation(operator="<" | "<=", operands=(s.Function(name="length"), rest))
                | s.Operation(operator=">" | ">=", operands=(rest, s.Function(name="length")))
            ):
                where = rest
        for part in s.walk(where):
            if isinstance(part, s.Variable) and part.name in names:
                raise UnsupportedError(
                    "this condition on a shortestPath is not supported yet",
                    part.span,
                    "To filter the shortest paths once they are found, use WITH ... WHERE.",
                )


def _conflict(variable: s.Variable, var: Var, wanted: str) -> QueryError:
    message = f"variable {variable.name!r} is of type {var.type} already, and cannot be {wanted}"
    return QueryError(message, variable.span)
