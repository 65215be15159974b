"""Text to `CypherQuery`, once for each text."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from graphreplay.common.errors import QueryError
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.parser import parse
from graphreplay.integrations.pygraphistry.cypher import reasons, spelling
from graphreplay.integrations.pygraphistry.cypher.conditions import read_element, read_where
from graphreplay.integrations.pygraphistry.cypher.query import CypherQuery, PathLink
from graphreplay.integrations.pygraphistry.cypher.returning import read_order, read_outputs
from graphreplay.integrations.pygraphistry.cypher.scope import NameScope
from graphreplay.integrations.pygraphistry.request import CacheableFallback, Fallback
from graphreplay.plan.patterns import PathMode

MOST_LINKS = 3
"""With a fourth, the columns of unnamed relationships collide in PyGraphistry's joins."""
_MOST_HOPS = 6
"""Each hop that a path may have adds a sort key."""


class ParsedCypher(NamedTuple):
    query: CypherQuery
    signature: str
    """Equal for equal queries, and quicker to hash."""
    sources: tuple[Any, ...]


def read(text: str) -> ParsedCypher:
    if isinstance(reading := _remembered(text), str):
        raise CacheableFallback(reading)
    return reading


@lru_cache(maxsize=1024)
def _remembered(text: str) -> ParsedCypher | str:
    try:
        spelling.check_text(text)
        return _read(parse(text))
    except Fallback as fallback:
        return str(fallback)
    except (QueryError, RecursionError):
        return reasons.SPELLING


def _read(statement: s.Statement) -> ParsedCypher:
    match statement.branches:
        case ((s.MatchClause(optional=False) as clause, s.Projection(final=True) as result),):
            path, *others = clause.paths
        case _:
            raise Fallback(reasons.CLAUSES)
    elements = [*path.nodes, *path.relationships]
    elements[::2], elements[1::2] = path.nodes, path.relationships
    names = tuple(spelling.checked_name(e.variable.name) if e.variable else None for e in elements)
    named = [name for name in names if name]
    is_chain = not (others or path.variable) and path.mode is PathMode.TRAILS
    if not (is_chain and 0 < len(set(named)) == len(named)) or len(path.nodes) > MOST_LINKS + 1:
        raise Fallback(reasons.PATTERN)

    scope = NameScope(names)
    inline = [test for place, e in enumerate(elements) for test in read_element(e, place, scope)]
    where = read_where(clause, scope)
    outputs = read_outputs(result, scope)
    query = CypherQuery(
        names,
        tuple(map(_link, path.relationships)),
        (*inline, *where.filters),
        where.comparisons,
        where.conditions,
        outputs,
        result.distinct,
        read_order(result, outputs, scope),
        scope.slot(result.skip) if result.skip else None,
        scope.slot(result.limit) if result.limit else None,
    )
    return ParsedCypher(query, repr(query), tuple(scope.sources))


def _link(relationship: s.RelationshipPattern) -> PathLink:
    spelling.check_source(relationship, spelling.RELATIONSHIP)
    match relationship.hops:
        case None:
            return PathLink(relationship.direction)
        # PyGraphistry loses paths when the lower bound is over 1.
        case s.Hops(least=s.Literal(value=1) as least, most=s.Literal(value=int(count)) as most):
            if 1 < count <= _MOST_HOPS and not relationship.variable:
                spelling.check_source(least, spelling.NUMBER)
                spelling.check_source(most, spelling.NUMBER)
                return PathLink(relationship.direction, count)
    raise Fallback(reasons.LENGTH)
