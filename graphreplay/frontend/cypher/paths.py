"""Named paths: their values, and conditions that hold at every step of one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

from graphreplay.common import types
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import INTEGER, Entity, Form, Kind, ListOf, Record
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.plan.analysis import can_raise, host_reason
from graphreplay.plan.expressions import Call, Const, Expr, Gives, Op, Var, test
from graphreplay.plan.operators import Finds
from graphreplay.plan.patterns import Link


@dataclass(frozen=True)
class Walk:
    """A path of a MATCH, as it is written and as it is bound."""

    syntax: s.PathPattern
    nodes: tuple[Var, ...]
    links: tuple[Link, ...]


def declare(
    context: Context, walks: list[Walk], name: Callable[[s.Variable, Var], None]
) -> dict[Var, Expr]:
    """Give each named path a column, and another for its length. Returns their values."""
    derived: dict[Var, Expr] = {}
    for walk in walks:
        if variable := walk.syntax.variable:
            value = _path(walk)
            name(variable, path := context.builder.new_var(value.type, name=variable.name))
            length = context.block.lengths[path] = context.builder.new_integer("length")
            parts: list[Expr] = [link.repeat.length for link in walk.links if link.repeat]
            parts.append(Const(len(walk.links) - len(parts), INTEGER))
            total = reduce(lambda a, b: Call(Op.ADD, (a, b), INTEGER), parts)
            derived |= {path: value, length: total}
    return derived


def _path(walk: Walk) -> Expr:
    passed = [link.repeat.via for link in walk.links if link.repeat]
    node = types.unify([Entity(Kind.NODE, ()), *(var.type for var in (*walk.nodes, *passed))])
    edges = ListOf(types.unify([Entity(Kind.RELATIONSHIP, ()), *(k.edge.type for k in walk.links)]))
    runs: list[Expr] = [
        link.repeat.edges if link.repeat else Call(Op.MAKE, (link.edge,), edges)
        for link in walk.links
    ]
    joined = reduce(
        lambda a, b: Call(Op.CONCATENATE, (a, b), edges), runs or [Call(Op.MAKE, (), edges)]
    )
    return Call(Op.MAKE, (walk.nodes[0], joined), Record(Form.PATH, (node, edges)))


@dataclass(frozen=True)
class Pushed:
    predicates: list[Expr]
    links: dict[Link, Link]


def push_into_steps(outer: Binder, condition: s.Expression, walks: list[Walk]) -> Pushed | None:
    """Turn `all` or `none` over a path's parts into a condition on each of them.

    A search then never takes a step that fails it, and the path need not be built.
    """
    if not (isinstance(condition, s.Iteration) and condition.gives in (Gives.ALL, Gives.NONE)):
        return None
    body, name = condition.body, condition.variable.name
    parts = _parts(condition.items, walks)
    if not parts or not body or s.has_subquery(body) or s.names_in(body) - {name, *outer.scope}:
        return None

    def holds(var: Var) -> Expr:
        met = outer.with_variable(name, var).condition(body, "WHERE")
        return met if condition.gives is Gives.ALL else test(Op.NOT, met)

    nodes, links = parts
    predicates = [holds(node) for node in nodes]
    stepwise = {}
    for link in links:
        if link.repeat:
            stepwise[link] = holds(link.repeat.via if nodes else link.edge)
        elif not nodes:
            predicates.append(holds(link.edge))
    if any(can_raise(p) or host_reason(p) for p in [*predicates, *stepwise.values()]):
        return None
    changed = {
        link: replace(link, repeat=replace(link.repeat, allowed=(*link.repeat.allowed, allowed)))
        for link, allowed in stepwise.items()
        if link.repeat
    }
    return Pushed(predicates, changed)


def _parts(items: s.Expression, walks: list[Walk]) -> tuple[tuple[Var, ...], list[Link]] | None:
    """The links that `items` lists the parts of, and the nodes too if it lists nodes."""
    for walk in walks:
        match items:
            case s.FunctionCall(name="nodes" | "relationships", arguments=(path,)):
                if path == walk.syntax.variable:
                    return walk.nodes if items.name == "nodes" else (), list(walk.links)
            case s.Variable():
                for written, link in zip(walk.syntax.relationships, walk.links, strict=True):
                    if link.repeat and written.variable == items:
                        return (), [link]
    return None


def refuse_on_shortest(clause: s.MatchClause, condition: s.Expression) -> None:
    """In Cypher a condition on a shortest path picks the shortest that meets it, which is a
    different search. Only an upper bound on the length is the same as filtering afterwards."""
    shortest = [path for path in clause.paths if path.finds is not Finds.TRAILS]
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
