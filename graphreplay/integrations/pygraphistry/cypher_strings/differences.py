"""Queries on which PyGraphistry's rows are known to differ from Cypher's, or are left open."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.functions import is_aggregate
from graphreplay.integrations.pygraphistry.cypher_strings import texts
from graphreplay.integrations.pygraphistry.cypher_strings.texts import unsupported
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.plan.patterns import Selector

_FUNCTIONS = {
    *("count", "sum", "avg", "min", "max", "collect", "coalesce", "type", "size"),
    *("tolower", "toupper", "substring", "tointeger", "tofloat", "abs", "sign", "sqrt"),
}
_OPERATORS = {
    *("=", "<>", "<", "<=", ">", ">=", "IN", "IS NULL", "IS NOT NULL", "AND", "OR", "XOR", "NOT"),
    *("STARTS WITH", "ENDS WITH", "CONTAINS", "+", "-", "*", "/"),
}
_IGNORE_REPEATS = {"count_distinct", "collect_distinct", "min", "max"}


def check_syntax(statement: s.Statement) -> None:
    patterns = (node for node in s.walk(statement) if isinstance(node, s.Element))
    maps = {id(element.properties) for element in patterns}
    for node in s.walk(statement):
        if (
            feature := "a map"
            if type(node) is s.MapLiteral and id(node) not in maps
            else _odd(node)
        ):
            raise unsupported(feature)
    for clauses in statement.branches:
        if not any(isinstance(clause, s.MatchClause) for clause in clauses):
            raise unsupported("a query with no MATCH")
        if statement.branches[1:] and any(getattr(clause, "order", ()) for clause in clauses):
            raise unsupported("ORDER BY in a UNION")
        for at, clause in enumerate(clauses):
            if isinstance(clause, s.MatchClause) and (feature := _odd_order(clauses, at, clause)):
                raise unsupported(feature)


def _odd(node: s.Syntax) -> str | None:
    match node:
        case s.FunctionCall(name=name) if name not in _FUNCTIONS:
            return f"the function {node.title}"
        case s.Operation(operator=operator) if operator not in _OPERATORS:
            return f"the operator {operator}"
        case s.Operation(operator="IN", operands=(_, items)):
            is_fixed = texts.is_constant(items) or isinstance(items, s.Parameter)
            return None if is_fixed else "IN with anything but a list of constants"
        case s.Case(subject=subject) if subject:
            return "CASE with a subject"
        case s.CallSubquery() | s.CallProcedure():
            return "CALL"
        case s.Iteration() | s.MapProjection() | s.Subquery(kind="COUNT" | "COLLECT"):
            return "a comprehension, a quantifier, or a subquery other than EXISTS"
        case s.Projection(star=True):
            return "WITH * or RETURN *"
        case s.Projection(order=()) if node.skip or node.limit:
            is_total = all(map(aggregates, node.items))
            return None if is_total else "SKIP or LIMIT without ORDER BY"
        case s.PathPattern(selector=selector) if selector is not Selector.ALL:
            return "a shortest path"
        case s.RelationshipPattern(group=s.PathPattern()) | s.DynamicLabels():
            return "a quantified path pattern or a dynamic label"
        case s.Element(where=where) if where:
            return "WHERE inside a pattern"
        case s.Element(properties=s.MapLiteral(entries=entries)) if _overwrites(node, entries):
            return "two tests of one column in a pattern, of which PyGraphistry keeps one"
        case s.RelationshipPattern(hops=s.Hops(least=least, most=most)):
            if node.variable or getattr(least, "value", 1) != 1 or not getattr(most, "value", 0):
                return "a variable length other than an unnamed *1..k"
    return None


def _overwrites(element: s.Element, entries: tuple[s.MapEntry, ...]) -> bool:
    keys = [entry.key for entry in entries] + ["type", "labels"] * bool(element.labels)
    return len(set(keys)) < len(keys)


def _odd_order(clauses: tuple[s.Clause, ...], at: int, clause: s.MatchClause) -> str | None:
    match before := clauses[at - 1] if at else None:
        case None if clause.optional:
            return "a leading OPTIONAL MATCH"
        case s.MatchClause() if not clause.optional:
            if before.optional:
                return "MATCH after OPTIONAL MATCH"
            if any(not (a and b) or a & b for a in _types(before) for b in _types(clause)):
                return "MATCH after MATCH, where PyGraphistry uses no relationship twice"
        case s.Projection(items=items) if not clause.optional:
            if sum(not aggregates(item) for item in items) != 1:
                return "MATCH after a WITH of more than one node and its aggregates"
            has_hops = any(isinstance(n, s.RelationshipPattern) for n in s.walk(clauses[:at]))
            if (
                has_hops
                and not _combines(before)
                and any(_combines(c) or getattr(c, "order", ()) for c in clauses[at:])
            ):
                return (
                    "combining rows after a WITH that repeats a node, which PyGraphistry runs apart"
                )
    return None


def aggregates(node: object) -> bool:
    return any(map(is_aggregate, s.walk(node)))


def _combines(clause: s.Clause) -> bool:
    return isinstance(clause, s.Projection) and (clause.distinct or aggregates(clause.items))


def _types(clause: s.MatchClause) -> list[set[str]]:
    links = (link for path in clause.paths for link in path.relationships)
    return [{n.name for n in s.walk(link.labels) if isinstance(n, s.Label)} for link in links]


class GraphistryPlan(NamedTuple):
    """What PyGraphistry's own compiler makes of a text."""

    is_joined: bool
    """It joins several tables, so an empty answer's columns depend on which was empty."""
    walked_to: frozenset[str]
    """The nodes that it finds as the ends of walks."""


def compiled(text: str, params: Any) -> Any:
    compile_ = import_module("graphistry.compute.gfql_unified")._compile_string_query
    try:
        return compile_(text, language=None, params=params, engine_key="pandas")
    except Exception:
        raise Fallback("Cypher: a query that PyGraphistry refuses") from None


def graphistry_plan_of(text: str, params: Any) -> GraphistryPlan:
    whole = compiled(text, params)
    stages, chains = list(getattr(whole, "branches", [whole])), []
    for stage in stages:
        extras = stage.execution_extras
        _check_distinct(stage.chain.chain)
        if stage.optional_reentry or stage.optional_null_fill:
            raise unsupported("an OPTIONAL MATCH whose missing rows PyGraphistry adds afterwards")
        if stage.optional_projection_row_guard:
            raise unsupported("an OPTIONAL MATCH that PyGraphistry refuses if it misses")
        if stage.start_nodes_query:
            if stage.reentry_plan.scalar_only or stage.reentry_plan.free_form:
                raise unsupported("a MATCH after WITH that does not start at a node of the WITH")
            stages.append(stage.start_nodes_query)
        if join := extras.connected_match_join:
            chains += join.pattern_chains
        elif join := extras.connected_optional_match:
            chains += [join.base_chain, *(arm.chain for arm in join.arms)]
        else:
            chains.append(stage.chain)
    if any(chain.where for chain in chains):
        raise unsupported("a comparison of two variables that PyGraphistry joins inexactly")
    return GraphistryPlan(
        len(chains) > 1, frozenset(filter(None, (_walked_to(c.chain) for c in chains)))
    )


def _check_distinct(steps: list[Any]) -> None:
    calls = [step for step in steps if getattr(step, "function", "where_rows") != "where_rows"]
    if calls[1:] and "binding_ops" in calls[0].params and calls[1].function == "distinct":
        raise unsupported("DISTINCT nodes, for which PyGraphistry compares whole paths")


def _walked_to(steps: list[Any]) -> str | None:
    """`rows(source=...)` gives each element that a chain marks once, not a row for each path."""
    calls = [step for step in steps if hasattr(step, "function")]
    edges = [step for step in steps if hasattr(step, "direction")]
    if not (edges and calls and (source := calls[0].params.get("source"))):
        return None
    if calls[0].params.get("table") == "nodes" and not _ignores_repeats(calls):
        raise unsupported("a node that PyGraphistry returns once, however many paths reach it")
    ranges = [edge for edge in edges if edge.to_fixed_point or (edge.max_hops or edge.hops) != 1]
    if len(edges) == 1 and not ranges and edges[0].direction != "undirected":
        return None
    if source != steps[2 * len(edges)]._name or any(e.direction == "undirected" for e in ranges):
        raise unsupported("a lone variable of a path, which PyGraphistry marks inexactly")
    return str(source)


def _ignores_repeats(calls: list[Any]) -> bool:
    for call in calls:
        if call.function == "group_by":
            return _IGNORE_REPEATS.issuperset(each[1] for each in call.params["aggregations"])
        if call.function in ("distinct", "skip", "limit"):
            return bool(call.function == "distinct")
    return False
