"""Binding MATCH: its paths become a Pattern, typed as narrowly as the schema allows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

from graphreplay.common import limits, types
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import DYNAMIC, Entity, Kind
from graphreplay.frontend import comparisons
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.elements import (
    conditions_of,
    conflict,
    has_dynamic_labels,
    is_unnamed,
    needs_subquery,
    unnamed,
)
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.frontend.cypher.paths import acyclic_across, differ, length_of, path_of, select
from graphreplay.frontend.cypher.quantified import RunBinder
from graphreplay.plan import operators as ops
from graphreplay.plan import patterns
from graphreplay.plan.analysis import host_reason, is_volatile, reads, substituted
from graphreplay.plan.expressions import Call, Expr, Op, Var, in_order, integer, is_present, test
from graphreplay.plan.patterns import Link, PathMode, Selector, tables_of


def bind_match(context: Context, clause: s.MatchClause) -> None:
    if not clause.optional:
        _MatchBinder(context, clause).bind()
        return
    with context.nested(context.block.scope) as inner:
        _MatchBinder(context, clause).bind()
    context.apply_optional(inner)


@dataclass(eq=False)
class _BoundNode:
    """A node of the pattern, however often it is written, with the tables it can still be in."""

    name: str
    tables: set[int]
    known: Var | None


@dataclass(eq=False)
class _BoundLink:
    """One relationship or quantified pattern of a path, or all of a path that has a selector."""

    path: s.PathPattern
    parts: tuple[s.RelationshipPattern, ...]
    left: _BoundNode
    right: _BoundNode
    tables: set[int]
    direction: patterns.Direction
    unique_in: int | None

    @property
    def is_selective(self) -> bool:
        return self.path.selector is not Selector.ALL

    @property
    def is_run(self) -> bool:
        return self.is_selective or bool(self.parts[0].hops)


class _MatchBinder:
    def __init__(self, context: Context, clause: s.MatchClause) -> None:
        self.context, self.clause = context, clause
        self.scope = context.block.scope
        self.outer = dict(self.scope)
        self.named: dict[str, _BoundNode] = {}
        self.mentions: list[tuple[s.Element, _BoundNode]] = []
        self.nodes: dict[_BoundNode, Var] = {}
        self.written: list[_BoundLink] = []
        self.links: dict[_BoundLink, Link] = {}
        self.unnamed: dict[str, Var] = {}
        """The elements that conditions are about, under names that no user has."""
        self.derived: dict[Var, Expr] = {}
        """Paths, their lengths and their parts, which are computed from what is matched."""
        self.inside: dict[str, _BoundLink] = {}
        """The names whose values a selector chooses."""
        self.predicates: list[Expr] = []
        self.deferred: list[s.Expression] = []
        """Conditions with subqueries, which add operators and so are bound after the match."""
        self.enumerated: _BoundLink | None = None
        """A link whose selector must wait for such a condition, or for one on the host."""

    @property
    def binder(self) -> Binder:
        return Binder(self.context, self.scope | self.unnamed)

    def bind(self) -> None:
        clause = self.clause
        for number, path in enumerate(clause.paths):
            self._collect(number, path)
            limits.PATTERN.check(len(self.mentions) + len(self.written), path.span)
        while any([self._narrow(link) for link in self.written]):  # noqa: C419 - no short cut
            pass
        for condition in self._declare_all():
            self._add_before_selector(condition)
        self._refuse_shared_selector()
        chosen: list[s.Expression] = []
        for condition in s.conjuncts(clause.where):
            if all(link.path.is_function for link in self._selectors_of(condition)):
                self._add_before_selector(condition)
            else:
                chosen.append(condition)
        if self.enumerated:
            self._enumerate(self.enumerated)
            self.binder.filter(chosen)
        else:
            for condition in chosen:
                self._add(condition)
            self._match()

    def _match(self) -> None:
        builder, derived = self.context.builder, self.derived
        late = [predicate for predicate in self.predicates if reads(predicate) & derived.keys()]
        early = tuple(p for p in self.predicates if not reads(p) & derived.keys())
        new = tuple(var for node, var in self.nodes.items() if not node.known)
        builder.match(new, [self.links[link] for link in self.written], early)
        if derived:
            builder.add(ops.Project, tuple(derived.values()), tuple(derived))
        for predicate in late:
            builder.filter(predicate)
        self.binder.filter(self.deferred)

    def _enumerate(self, written: _BoundLink) -> None:
        """Match all paths, and select among those that each input row is left with."""
        context, link = self.context, self.links[written]
        run = link.var_length
        assert run
        every = replace(run, selector=Selector.ALL, wanted=None, conditions=())
        self.links[written] = replace(link, var_length=every)
        self.predicates += run.conditions
        new = {name: var for name, var in self.scope.items() if name not in self.outer}
        chosen = [var for name, var in new.items() if self.inside.get(name) is written]
        others = (x.var_length.edges if x.var_length else x.edge for x in self.links.values())
        keys = {*new.values(), *self.nodes.values(), *others} - {*chosen, run.edges}
        with context.nested(self.scope) as inner:
            self._match()
            kept = dict(
                zip(chosen, select(context.builder, run, in_order(keys), chosen), strict=True)
            )
        results = context.apply(inner, [kept.get(var, var) for var in new.values()])
        self.scope.update((name, results[kept.get(var, var)]) for name, var in new.items())

    # The shape of the pattern

    def _collect(self, number: int, path: s.PathPattern) -> None:
        is_selective = path.selector is not Selector.ALL and bool(path.relationships)
        ends = (path.nodes[0], path.nodes[-1]) if is_selective else path.nodes
        runs = [path.relationships] if is_selective else [(x,) for x in path.relationships]
        unique_in: int | None = 0
        if self.clause.is_repeatable:
            unique_in = None if path.mode in (None, PathMode.WALK) else number
        for parts, (left, right) in zip(runs, pairwise([*map(self._node, ends)]), strict=True):
            steps = [step for x in parts for step in (x.group.relationships if x.group else [x])]
            tables = (self.context.tables_with(Kind.RELATIONSHIP, step.labels) for step in steps)
            direction, *others = {step.direction for step in steps}
            direction = patterns.Direction.EITHER if others else direction
            link = _BoundLink(path, parts, left, right, set().union(*tables), direction, unique_in)
            self.written.append(link)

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
            raise conflict(variable, var, f"a {kind.value}")
        return var

    def _narrow(self, link: _BoundLink) -> bool:
        """Rule out tables that the link cannot join. Returns whether any were."""
        left, right, store = link.left.tables, link.right.tables, self.context.builder.store
        before = len(left), len(right), len(link.tables)
        edge_tables, direction = tuple(sorted(link.tables)), link.direction
        adj_lists = patterns.adj_lists_along(store, edge_tables, direction)
        if link.is_run:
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

    def _declare_all(self) -> list[s.Expression]:
        """Returns the conditions that are written inside the pattern, and left for after it."""
        self.nodes = {
            node: self._node_var(node) for node in dict.fromkeys(n for _, n in self.mentions)
        }
        self.scope.update((name, self.nodes[node]) for name, node in self.named.items())
        conditions = []
        for element, node in self.mentions:
            if node.known and element.labels and not has_dynamic_labels(element):
                labels = self.binder.has_labels(node.known, element.labels, element.span)
                self.predicates.append(labels)
            conditions += self._conditions_of(element, self.nodes[node])
        for link in (link for link in self.written if not link.is_run):
            self.links[link] = self._link(link)
            conditions += self._conditions_of(link.parts[0], self.links[link].edge)
        visible = dict(self.scope)
        for link in (link for link in self.written if link.is_run):
            conditions += self._run(link, visible)
        for path in self.clause.paths:
            self._declare_path(path)
            conditions += s.conjuncts(path.where)
        return conditions

    def _node_var(self, node: _BoundNode) -> Var:
        if not node.known:
            entity = Entity(Kind.NODE, tuple(sorted(node.tables)))
            return self.context.builder.new_var(entity, name=node.name)
        if node.known.nullable:
            self.predicates.append(is_present(node.known))
        return node.known

    def _declare(self, variable: s.Variable, var: Var) -> None:
        if other := self.scope.get(variable.name):
            raise conflict(variable, other, f"another {var.type}")
        self.scope[variable.name] = var

    def _link(self, link: _BoundLink) -> Link:
        variable, builder = link.parts[0].variable, self.context.builder
        entity = Entity(Kind.RELATIONSHIP, tuple(sorted(link.tables)))
        edge = builder.new_var(entity, name=variable.name if variable else "")
        known = variable and self._known(variable, Kind.RELATIONSHIP)
        if variable and self.clause.is_repeatable and (own := self.scope.get(variable.name)):
            known = known or (own if getattr(own.type, "kind", None) is entity.kind else None)
        if known:
            self.predicates.append(comparisons.compare(builder, Op.EQUAL, edge, known))
        elif variable:
            self._declare(variable, edge)
        left, right = self.nodes[link.left], self.nodes[link.right]
        return Link(left, edge, right, link.direction, unique_in=link.unique_in)

    def _run(self, link: _BoundLink, visible: dict[str, Var]) -> list[s.Expression]:
        left, right, path = self.nodes[link.left], self.nodes[link.right], link.path
        declared = {x.variable.name for x in _named_parts(self.clause) if x.variable}
        binder = RunBinder(Binder(self.context, visible), declared - visible.keys(), left)
        joints = path.nodes[1:-1] if link.is_selective else ()
        edge, run = binder.bind(path, link.parts, joints, self.clause.is_repeatable)
        self.links[link] = Link(left, edge, right, link.direction, run, unique_in=link.unique_in)
        self.context.block.lengths[run.edges] = run.length
        for variable, value in binder.values:
            var = self._column(value, variable.name)
            if is_unnamed(variable):
                self.unnamed[variable.name] = var
            else:
                self._declare(variable, var)
            if link.is_selective:
                self.inside[variable.name] = link
        return binder.conditions

    def _column(self, value: Expr, name: str) -> Var:
        if isinstance(value, Var):
            return value
        self.derived[var := self.context.builder.new_var(value.type, name=name)] = value
        return var

    def _declare_path(self, path: s.PathPattern) -> None:
        """A named path gets a column, and another for its length."""
        written = [link for link in self.written if link.path is path]
        links = [self.links[link] for link in written]
        first = next(
            self.nodes[node] for element, node in self.mentions if element is path.nodes[0]
        )
        if path.mode is PathMode.ACYCLIC:
            self.predicates += acyclic_across(self.context.builder, links)
        if variable := path.variable:
            self._declare(variable, var := self._column(path_of(first, links), variable.name))
            self.context.block.lengths[var] = self._column(length_of(links), "length")
            self.inside.update((variable.name, link) for link in written if link.is_selective)

    # Conditions

    def _conditions_of(self, element: s.Element, var: Var) -> list[s.Expression]:
        self.unnamed[(variable := unnamed(element, var)).name] = var
        return conditions_of(element, variable)

    def _add(self, condition: s.Expression) -> None:
        if needs_subquery(self.binder, condition):
            self.deferred.append(condition)
        else:
            self.predicates += self.binder.conditions(condition)

    def _selectors_of(self, condition: s.Expression) -> set[_BoundLink]:
        return {self.inside[name] for name in s.names_in(condition) & self.inside.keys()}

    def _add_before_selector(self, condition: s.Expression) -> None:
        """One that reads only the ends of a path may just as well come after."""
        if not (selectors := self._selectors_of(condition)):
            return self._add(condition)
        written, *others = selectors
        link = self.links[written]
        run = link.var_length
        assert run
        if not (run.has_cycles or run.conditions):
            is_empty = test(Op.EQUAL, run.segments[0].least, integer(0))
            self.predicates.append(test(Op.OR, differ(link.left, link.right), is_empty))
        bound = [] if needs_subquery(self.binder, condition) else self.binder.conditions(condition)
        bound = [substituted(predicate, self.derived) for predicate in bound]
        lists = reads([x.columns for x in self.links.values() if x.var_length and x is not link])
        if bound and not (
            any(map(host_reason, bound)) or is_volatile(bound) or reads(bound) & lists
        ):
            run = replace(run, conditions=(*run.conditions, *bound))
            self.links[written] = replace(link, var_length=run)
            return None
        if others or self.enumerated not in (None, written):
            message = "such conditions on several shortest paths of one MATCH are not supported"
            raise UnsupportedError(message, condition.span, "Give each a MATCH of its own.")
        self.enumerated = written
        return self._add(condition)

    def _refuse_shared_selector(self) -> None:
        """Engines disagree on whether a shortest path must avoid the rest of its MATCH."""
        for written, other in permutations(self.written, 2):
            if written.is_selective and self.links[written].overlaps(self.links[other]):
                raise UnsupportedError(
                    "a shortest path that could share a relationship with another part of its "
                    "MATCH is not supported",
                    written.path.span,
                    "Give it a MATCH of its own.",
                )


def _named_parts(clause: s.MatchClause) -> Iterator[s.PathPattern | s.Element]:
    paths = [*clause.paths]
    for path in paths:
        yield path
        yield from (*path.nodes, *path.relationships)
        paths += (link.group for link in path.relationships if link.group)
