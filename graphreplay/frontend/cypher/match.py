"""Binding MATCH: its paths become a Pattern, typed as narrowly as the schema allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

from graphreplay.common import limits, types
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.types import DYNAMIC, INTEGER, Entity, Form, Kind, ListOf, Record
from graphreplay.frontend import comparisons
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.expressions import Binder, as_adjacency
from graphreplay.plan import operators as ops
from graphreplay.plan import patterns
from graphreplay.plan.analysis import can_raise, host_reason, is_volatile, reads
from graphreplay.plan.expressions import Call, Const, Expr, LoopKind, Op, Var, is_present, negated
from graphreplay.plan.patterns import Link, PathMode, VarLength, tables_of

_UNBOUNDED = 2**63 - 1


def bind_match(context: Context, clause: s.MatchClause) -> None:
    if not clause.optional:
        _MatchBinder(context).bind(clause)
        return
    outer = context.block.scope
    with context.nested(outer) as inner:
        _MatchBinder(context).bind(clause)
    new = {name: var for name, var in inner.scope.items() if name not in outer}
    results = context.apply(inner, new.values(), optional=True)
    outer.update((name, results[var]) for name, var in new.items())


@dataclass(eq=False)
class _BoundNode:
    """A node of the pattern, however often it is written, with the tables it can still be in."""

    name: str
    tables: set[int]
    known: Var | None


@dataclass(eq=False)
class _BoundLink:
    path: s.PathPattern
    syntax: s.RelationshipPattern
    left: _BoundNode
    right: _BoundNode
    tables: set[int]


class _MatchBinder:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.scope = context.block.scope
        self.outer = dict(self.scope)
        self.binder = Binder(context, self.scope)
        self.named: dict[str, _BoundNode] = {}
        self.mentions: list[tuple[s.Element, _BoundNode]] = []
        self.links: list[_BoundLink] = []
        self.predicates: list[Expr] = []
        self.deferred: list[Callable[[], list[Expr]]] = []
        """Conditions with subqueries, which add operators and so are bound after the match."""

    def bind(self, clause: s.MatchClause) -> None:
        context = self.context
        for path in clause.paths:
            self._collect(path)
            limits.PATTERN.check(len(self.mentions) + len(self.links), path.span)
        while any([self._narrow(link) for link in self.links]):  # noqa: C419 - no short cut
            pass

        nodes = {node: self._node_var(node) for _, node in self.mentions}
        self.scope.update((name, nodes[node]) for name, node in self.named.items())
        links = {link: self._link(link, nodes[link.left], nodes[link.right]) for link in self.links}
        derived = _declare_paths(context, self._paths(clause, nodes, links), self._declare)
        self._refuse_shared_shortest()

        for element, node in self.mentions:
            if node.known and element.labels:
                labels = self.binder.has_labels(node.known, element.labels, element.span)
                self.predicates.append(labels)
            self._add_conditions(element, nodes[node])
        for written, link in links.items():
            if not link.var_length:
                self._add_conditions(written.syntax, link.edge)
        paths = self._paths(clause, nodes, links)
        for condition in s.conjuncts(clause.where):
            if pushed := _push_into_steps(Binder(context, self.outer), condition, paths):
                self.predicates += pushed.predicates
                links = {written: pushed.links.get(link, link) for written, link in links.items()}
                paths = self._paths(clause, nodes, links)
            else:
                _refuse_on_shortest(clause, condition)
                self._add(condition, partial(self.binder.conditions, condition))

        late = [predicate for predicate in self.predicates if reads(predicate) & derived.keys()]
        early = tuple(p for p in self.predicates if not reads(p) & derived.keys())
        new = tuple(var for node, var in nodes.items() if not node.known)
        context.builder.match(new, links.values(), early)
        if derived:
            context.builder.add(ops.Project, tuple(derived.values()), tuple(derived))
        for predicate in late:
            context.builder.filter(predicate)
        for bind in self.deferred:
            for predicate in bind():
                context.builder.filter(predicate)

    def _paths(
        self, clause: s.MatchClause, nodes: dict[_BoundNode, Var], links: dict[_BoundLink, Link]
    ) -> list[_BoundPath]:
        by_element = {id(element): nodes[node] for element, node in self.mentions}
        return [
            _BoundPath(
                path,
                tuple(by_element[id(element)] for element in path.nodes),
                tuple(link for written, link in links.items() if written.path is path),
            )
            for path in clause.paths
        ]

    # The shape of the pattern

    def _collect(self, path: s.PathPattern) -> None:
        if path.mode is not PathMode.TRAILS and len(path.relationships) != 1:
            raise QueryError("a shortest path needs a pattern with one relationship", path.span)
        nodes = [self._node(element) for element in path.nodes]
        for relationship, left, right in zip(path.relationships, nodes, nodes[1:], strict=False):
            tables = self.context.tables_with(Kind.RELATIONSHIP, relationship.labels)
            self.links.append(_BoundLink(path, relationship, left, right, tables))

    def _node(self, element: s.Element) -> _BoundNode:
        tables = self.context.tables_with(Kind.NODE, element.labels)
        if element.variable is None:
            node = _BoundNode("", tables, None)
        else:
            name, known = element.variable.name, self._known(element.variable, Kind.NODE)
            node = self.named.setdefault(name, _BoundNode(name, tables, known))
            node.tables &= tables.intersection(tables_of(known)) if known else tables
        self.mentions.append((element, node))
        return node

    def _known(self, variable: s.Variable, kind: Kind) -> Var | None:
        """The column from an earlier clause that a pattern variable refers to, if any."""
        var = self.outer.get(variable.name)
        if var and var.type is DYNAMIC:
            entity = self.context.builder.any_entity(kind)
            var = self.context.builder.as_column(Call(Op.CAST, (var,), entity), variable.name)
            self.outer[variable.name] = var
        if var and var.type is not types.NULL and getattr(var.type, "kind", None) is not kind:
            raise _conflict(variable, var, f"a {kind.value}")
        return var

    def _narrow(self, link: _BoundLink) -> bool:
        """Rule out tables that the link cannot join. Returns whether any were."""
        left, right, store = link.left.tables, link.right.tables, self.context.builder.store
        before = len(left), len(right), len(link.tables)
        edge_tables, direction = tuple(sorted(link.tables)), link.syntax.direction
        adj_lists = patterns.adj_lists_along(store, edge_tables, direction)
        if link.syntax.hops:
            back = patterns.adj_lists_along(store, edge_tables, direction.reversed)
            right &= patterns.reachable_tables(adj_lists, left)
            left &= patterns.reachable_tables(back, right)
        else:
            joining = patterns.adj_lists_between(adj_lists, left, right)
            left &= {adj_list.source_table for adj_list in joining}
            right &= {table for adj_list in joining for table in adj_list.neighbour_tables}
            link.tables &= {adj_list.edge_table for adj_list in joining}
        return before != (len(left), len(right), len(link.tables))

    # Variables

    def _node_var(self, node: _BoundNode) -> Var:
        if not node.known:
            entity = Entity(Kind.NODE, tuple(sorted(node.tables)))
            return self.context.builder.new_var(entity, name=node.name)
        if node.known.nullable:
            self.predicates.append(is_present(node.known))
        return node.known

    def _declare(self, variable: s.Variable, var: Var) -> None:
        if other := self.scope.get(variable.name):
            raise _conflict(variable, other, f"another {var.type}")
        self.scope[variable.name] = var

    def _link(self, link: _BoundLink, left: Var, right: Var) -> Link:
        syntax, variable = link.syntax, link.syntax.variable
        entity = Entity(Kind.RELATIONSHIP, tuple(sorted(link.tables)))
        edge = self.context.builder.new_var(entity, name=variable.name if variable else "")
        if syntax.hops or link.path.mode is not PathMode.TRAILS:
            var_length = self._var_length(link, edge)
            if variable:
                self._name_list(variable, var_length, syntax)
            return Link(left, edge, right, syntax.direction, var_length)
        if variable and (known := self._known(variable, Kind.RELATIONSHIP)):
            self.predicates.append(comparisons.compare(self.context.builder, Op.EQUAL, edge, known))
        elif variable:
            self._declare(variable, edge)
        return Link(left, edge, right, syntax.direction)

    def _name_list(
        self, variable: s.Variable, var_length: VarLength, syntax: s.RelationshipPattern
    ) -> None:
        known = self.outer.get(variable.name)
        if not syntax.hops or (known and var_length.mode is not PathMode.TRAILS):
            raise UnsupportedError("this variable on a shortest path is not supported", syntax.span)
        if not known:
            self._declare(variable, var_length.edges)
            self.context.block.lengths[var_length.edges] = var_length.length
        elif isinstance(known.type, ListOf) or known.type in (DYNAMIC, types.NULL):
            self.predicates.append(
                comparisons.compare(self.context.builder, Op.EQUAL, var_length.edges, known)
            )
        else:
            raise _conflict(variable, known, "a list of relationships")

    def _var_length(self, link: _BoundLink, edge: Var) -> VarLength:
        context, syntax, finds = self.context, link.syntax, link.path.mode
        own = {syntax.variable.name: edge} if syntax.variable else {}
        binder, conditions = Binder(context, self.outer | own), (syntax.properties, syntax.where)
        allowed = None
        if not (
            s.has_subquery(conditions)
            or s.names_in(conditions) & self.named.keys() - self.outer.keys()
        ):
            allowed = self._properties(binder, syntax, edge) + binder.conditions(syntax.where)
        if allowed is None or any(map(host_reason, allowed)) or is_volatile(allowed):
            raise UnsupportedError(
                "this condition cannot stand inside a variable-length relationship",
                syntax.span,
                "Name the path, and test all(r IN relationships(path) WHERE ...).",
            )

        def bound(node: s.Expression | None, default: int, op: Op) -> Expr:
            value = binder.bind(node) if node else Const(default, INTEGER)
            return rules.count(context.builder, op, value, "a path length", (node or syntax).span)

        hops = syntax.hops or s.Hops(syntax.span, None, s.Literal(syntax.span, 1, int))
        adj_lists = patterns.adj_lists_along(
            context.builder.store, tables_of(edge), patterns.Direction.EITHER
        )
        passed = Entity(Kind.NODE, tuple(sorted({adj_list.source_table for adj_list in adj_lists})))
        return VarLength(
            finds,
            min_hops=bound(
                hops.least, 1, Op.HOP_COUNT if finds is PathMode.TRAILS else Op.ZERO_OR_ONE
            ),
            max_hops=bound(hops.most, _UNBOUNDED, Op.HOP_COUNT),
            step_filters=tuple(allowed),
            via=context.builder.new_var(passed, name="via"),
            trail=context.builder.new_var(types.TRAIL, name="trail"),
            length=context.builder.new_integer("length"),
            edges=context.builder.new_var(ListOf(edge.type), name=edge.name or "edges"),
        )

    # Conditions

    def _add(self, written: s.Syntax | None, bind: Callable[[], list[Expr]]) -> None:
        if s.has_subquery(written) and not as_adjacency(self.binder, written):
            self.deferred.append(bind)
        else:
            self.predicates += bind()

    def _add_conditions(self, element: s.Element, var: Var) -> None:
        self._add(element.properties, partial(self._properties, self.binder, element, var))
        self._add(element.where, partial(self.binder.conditions, element.where))

    def _properties(self, binder: Binder, element: s.Element, var: Var) -> list[Expr]:
        if isinstance(element.properties, s.Parameter):
            hint = "Name each property, as in {id: $id}."
            span = element.properties.span
            raise QueryError("a parameter cannot stand for a pattern's properties", span, hint)
        return [
            comparisons.compare(
                self.context.builder,
                Op.EQUAL,
                binder.property(var, entry.key, entry.span),
                binder.bind(entry.value),
                entry.span,
            )
            for entry in (element.properties.entries if element.properties else ())
        ]

    def _refuse_shared_shortest(self) -> None:
        """Engines disagree on whether a shortest path must avoid the rest of its MATCH."""
        for written in self.links:
            others = (other.tables for other in self.links if other is not written)
            if written.path.mode is not PathMode.TRAILS and any(
                written.tables & tables for tables in others
            ):
                raise UnsupportedError(
                    "a shortestPath that could share a relationship with another part of its "
                    "MATCH is not supported",
                    written.path.span,
                    "Give it a MATCH of its own.",
                )


def _conflict(variable: s.Variable, var: Var, wanted: str) -> QueryError:
    message = f"variable {variable.name!r} is of type {var.type} already, and cannot be {wanted}"
    return QueryError(message, variable.span)


# Named paths: their values, and conditions that hold at every step of one


@dataclass(frozen=True)
class _BoundPath:
    """A path of a MATCH, as it is written and as it is bound."""

    syntax: s.PathPattern
    nodes: tuple[Var, ...]
    links: tuple[Link, ...]


def _declare_paths(
    context: Context, paths: list[_BoundPath], name: Callable[[s.Variable, Var], None]
) -> dict[Var, Expr]:
    """Give each named path a column, and another for its length. Returns their values."""
    derived: dict[Var, Expr] = {}
    for bound in paths:
        if variable := bound.syntax.variable:
            value = _path_value(bound)
            name(variable, path := context.builder.new_var(value.type, name=variable.name))
            length = context.block.lengths[path] = context.builder.new_integer("length")
            parts: list[Expr] = [link.var_length.length for link in bound.links if link.var_length]
            parts.append(Const(len(bound.links) - len(parts), INTEGER))
            total = reduce(lambda a, b: Call(Op.ADD, (a, b), INTEGER), parts)
            derived |= {path: value, length: total}
    return derived


def _path_value(bound: _BoundPath) -> Expr:
    passed = [link.var_length.via for link in bound.links if link.var_length]
    node = types.unify([Entity(Kind.NODE, ()), *(var.type for var in (*bound.nodes, *passed))])
    edges = ListOf(
        types.unify([Entity(Kind.RELATIONSHIP, ()), *(k.edge.type for k in bound.links)])
    )
    runs: list[Expr] = [
        link.var_length.edges if link.var_length else Call(Op.MAKE, (link.edge,), edges)
        for link in bound.links
    ]
    joined = reduce(
        lambda a, b: Call(Op.CONCATENATE, (a, b), edges), runs or [Call(Op.MAKE, (), edges)]
    )
    return Call(Op.MAKE, (bound.nodes[0], joined), Record(Form.PATH, (node, edges)))


@dataclass(frozen=True)
class _PushedDown:
    predicates: list[Expr]
    links: dict[Link, Link]


def _push_into_steps(
    outer: Binder, condition: s.Expression, paths: list[_BoundPath]
) -> _PushedDown | None:
    """Turn `all` or `none` over a path's parts into a condition on each of them.

    A search then never takes a step that fails it, and the path need not be built.
    """
    if not (isinstance(condition, s.Iteration) and condition.kind in (LoopKind.ALL, LoopKind.NONE)):
        return None
    body, name = condition.body, condition.variable.name
    parts = _parts(condition.items, paths)
    if not parts or not body or s.has_subquery(body) or s.names_in(body) - {name, *outer.scope}:
        return None

    def holds(var: Var) -> Expr:
        met = outer.with_variable(name, var).condition(body, "WHERE")
        return met if condition.kind is LoopKind.ALL else negated(met)

    nodes, links = parts
    predicates = [holds(node) for node in nodes]
    stepwise = {}
    for link in links:
        if link.var_length:
            stepwise[link] = holds(link.var_length.via if nodes else link.edge)
        elif not nodes:
            predicates.append(holds(link.edge))
    if any(can_raise(p) or host_reason(p) for p in [*predicates, *stepwise.values()]):
        return None
    changed = {
        link: replace(
            link,
            var_length=replace(
                link.var_length, step_filters=(*link.var_length.step_filters, allowed)
            ),
        )
        for link, allowed in stepwise.items()
        if link.var_length
    }
    return _PushedDown(predicates, changed)


def _parts(
    items: s.Expression, paths: list[_BoundPath]
) -> tuple[tuple[Var, ...], list[Link]] | None:
    """The links that `items` lists the parts of, and the nodes too if it lists nodes."""
    for bound in paths:
        match items:
            case s.FunctionCall(name="nodes" | "relationships", arguments=(path,)):
                if path == bound.syntax.variable:
                    return bound.nodes if items.name == "nodes" else (), list(bound.links)
            case s.Variable():
                for written, link in zip(bound.syntax.relationships, bound.links, strict=True):
                    if link.var_length and written.variable == items:
                        return (), [link]
    return None


def _refuse_on_shortest(clause: s.MatchClause, condition: s.Expression) -> None:
    """In Cypher a condition on a shortest path picks the shortest that meets it, which is a
    different search. Only an upper bound on the length is the same as filtering afterwards."""
    shortest = [path for path in clause.paths if path.mode is not PathMode.TRAILS]
    names = s.names_in(tuple((p.variable, p.relationships[0].variable) for p in shortest))
    match condition:
        case (
            s.Operation(operator="<" | "<=", operands=(s.FunctionCall(name="length"), rest))
            | s.Operation(operator=">" | ">=", operands=(rest, s.FunctionCall(name="length")))
        ):
            condition = rest
        case s.Operation(operator="IS NOT NULL", operands=(s.Variable(),)):
            return
    for part in s.walk(condition):
        if isinstance(part, s.Variable) and part.name in names:
            raise UnsupportedError(
                "this condition on a shortestPath is not supported",
                part.span,
                "To filter the shortest paths once they are found, use WITH ... WHERE.",
            )
