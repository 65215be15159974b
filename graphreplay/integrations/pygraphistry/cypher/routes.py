"""Which of its routes PyGraphistry takes. They differ in row order, `_edges` and bindings."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.query import (
    Condition,
    CypherQuery,
    HasLabel,
    PathLink,
    Test,
    places_in,
)
from graphreplay.integrations.pygraphistry.cypher.schema import Schema
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.plan.patterns import Direction

_FORWARD = PathLink(Direction.FORWARD)


class Route(Enum):
    PATHS = auto()
    """Joins, hop by hop: a row for each path, by first node and then by each relationship."""
    CHAIN_AND_PATHS = auto()
    """The same, after running the pattern as a chain, whose columns `_edges` then has."""
    CHAIN = auto()
    """The chain alone: each element that one variable marks, once, however it was reached."""
    SEEDED_NODE = auto()
    """A shortcut for a lone node with equalities."""
    SEEDED_HOP = auto()
    """A shortcut for a directed hop from such a node, in the order of the edge frame."""
    GROUPED_HOP = auto()
    """A shortcut for groups over a forward hop, in the order of the edge frame."""
    COUNTED_HOPS = auto()
    """A shortcut for count(*) over two forward hops."""


CHAINS = Route.CHAIN, Route.CHAIN_AND_PATHS


@dataclass(frozen=True, slots=True)
class Routed:
    route: Route
    query: CypherQuery
    """With memberships moved to the filters."""


def choose_route(query: CypherQuery, schema: Schema, empty_slots: Collection[int] = ()) -> Routed:
    """A test of membership becomes a filter, unless its list is among `empty_slots`."""
    moved = [test for test in query.conditions if _is_membership(test, empty_slots)]
    query = replace(
        query,
        filters=(*query.filters, *(test for test in moved if isinstance(test, Test))),
        conditions=tuple(test for test in query.conditions if test not in moved),
    )
    schema.check_filters(query.filters)
    route = _aggregating(query, schema) if query.aggregates else _projecting(query, schema)
    if query.comparisons and not (query.aggregates and route is Route.PATHS):
        raise Fallback(reasons.SAME_PATH)
    if query.returns_nodes and route is Route.PATHS and not schema.has_node_frame:
        raise Fallback(reasons.NO_NODES)
    # A second relationship may leave gaps in the hop numbers, which changes a dtype in `_edges`.
    if numbers_hops(query, route) and len(query.links) > 1:
        raise Fallback(reasons.LENGTH)
    return Routed(route, query)


def follows_joins(query: CypherQuery, route: Route) -> bool:
    """Whether the order in which paths were joined shows in the answer."""
    return route in (Route.PATHS, Route.CHAIN_AND_PATHS) and not query.is_sorted_fully


def numbers_hops(query: CypherQuery, route: Route) -> bool:
    """Whether `_edges` has a column of hop numbers, whose dtype tells if any edge was walked."""
    return route in CHAINS and query.has_variable_length


def walks(query: CypherQuery, route: Route) -> bool:
    """Whether the answer comes from the ends of walks, which may use a relationship again."""
    return route is Route.CHAIN and bool(query.links) and not query.is_one_directed_hop


def _is_membership(test: Condition, empty_slots: Collection[int]) -> bool:
    if not isinstance(test, Test) or test.operator != "IN":
        return False
    return getattr(test.operand, "number", None) not in empty_slots


def _projecting(query: CypherQuery, schema: Schema) -> Route:
    returned, tested = query.returned_places, places_in(query.conditions)
    if not query.links:
        is_seeded = _is_seeded(query, schema) and not (query.returns_nodes and query.has_tail)
        return Route.SEEDED_NODE if is_seeded else Route.CHAIN
    only_edges = all(place % 2 for place in returned)
    if only_edges and len(returned) > 1:
        raise Fallback(reasons.RETURN)
    if len(tested) > 1:
        return Route.PATHS
    if only_edges:
        return _chain(query)
    is_one_node = query.returns_nodes and len(returned) == 1
    if is_one_node and query.has_variable_length and not query.distinct:
        raise Fallback(reasons.LENGTH)  # it gives each node once, unlike the node's properties
    # In these cases PyGraphistry raises if WHERE reads a variable that is not returned.
    if (len(returned) > 1 or (is_one_node and query.distinct)) and not tested <= returned:
        raise Fallback(reasons.CONDITION)
    return Route.SEEDED_HOP if _takes_seeded_hop(query, schema) else Route.CHAIN_AND_PATHS


def _aggregating(query: CypherQuery, schema: Schema) -> Route:
    counts_repeats = any(
        output.aggregate in ("count", "sum", "avg") and not output.distinct
        for output in query.aggregates
    )
    if not query.links:
        return Route.CHAIN
    if not counts_repeats and len(query.returned_places) == 1:
        return _chain(query)
    is_plain = schema.has_node_frame and not (query.conditions or query.comparisons)
    if not is_plain or any(query.names[1::2]):
        return Route.PATHS
    if query.links == (_FORWARD, _FORWARD) and [o.ref for o in query.outputs] == [None]:
        return Route.COUNTED_HOPS
    if (
        query.links == (_FORWARD,)
        and all(query.names[::2])
        and query.keys
        and not query.skip
        and not any(output.distinct for output in query.aggregates)
        and not any(key.name in schema.bindings[1:3] for key in query.keys)
    ):
        _check_group_names(query, schema)
        return Route.GROUPED_HOP
    return Route.PATHS


def _check_group_names(query: CypherQuery, schema: Schema) -> None:
    """The shortcut holds the properties of both nodes, and the keys, under their bare names."""
    refs = {output.ref for output in query.outputs if output.ref and output.ref.column}
    for key in query.keys:
        if {ref for ref in refs if ref.column == key.name} - {key.ref}:
            raise Fallback(reasons.NAMES)


def _chain(query: CypherQuery) -> Route:
    """Only the marks of one directed hop, and those of the last node, are exact."""
    (place,) = query.returned_places
    if not places_in(query.conditions) <= {place}:
        raise Fallback(reasons.CONDITION)
    if query.is_one_directed_hop:
        return Route.CHAIN
    if place != len(query.names) - 1 or not query.is_sorted_fully:
        raise Fallback(reasons.RETURN)
    if any(link.most > 1 and link.direction is Direction.EITHER for link in query.links):
        raise Fallback(reasons.LENGTH)
    return Route.CHAIN


def _is_seeded(query: CypherQuery, schema: Schema) -> bool:
    """Whether all tests are equalities, each of its own column, with one on the first node."""
    if query.conditions or not schema.has_node_frame:
        return False
    tests = [test for test in query.filters if isinstance(test, Test)]
    labels = [test for test in query.filters if isinstance(test, HasLabel)]
    return (
        all(test.operator == "=" for test in tests)
        and len({test.subject for test in tests}) == len(tests)
        and any(test.subject.place == 0 for test in tests)
        and not any(schema.label_column(test).name == "labels" for test in labels)
    )


def _takes_seeded_hop(query: CypherQuery, schema: Schema) -> bool:
    if not (query.is_one_directed_hop and query.names[2] and _is_seeded(query, schema)):
        return False
    if query.returns_nodes:
        is_plain = all(isinstance(d, np.dtype | pd.StringDtype) for d in schema.nodes.values())
        return is_plain and query.returned_places == {2} and not query.has_tail
    dtypes = [schema.column(o.ref).dtype for o in query.outputs if o.ref and o.ref.place == 2]
    return all(
        isinstance(dtype, pd.StringDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "biufO")
        for dtype in dtypes
    )
