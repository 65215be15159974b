"""Reading the node and edge steps of a chain."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from graphreplay.common import limits
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.predicates import both, read_filter, read_query_string
from graphreplay.frontend.gfql.reading import Fields, ParseState, count, field, refuse_unknown
from graphreplay.frontend.gfql.syntax import UNBOUNDED, EdgeStep, NodeStep
from graphreplay.plan.patterns import Direction

_DIRECTIONS = {
    "forward": Direction.FORWARD,
    "reverse": Direction.BACKWARD,
    "undirected": Direction.EITHER,
}
_NOT_SUPPORTED = ("prune_to_endpoints", "include_zero_hop_seed")
_NODE_FIELDS = frozenset({"type", "name", "_name", "filter_dict", "query"})
HOP_FIELDS = frozenset(
    {
        *("direction", "hops", "min_hops", "max_hops", "output_min_hops", "output_max_hops"),
        *("to_fixed_point", "label_node_hops", "label_edge_hops", "label_seeds"),
        *("edge_match", "source_node_match", "destination_node_match"),
        *("edge_query", "source_node_query", "destination_node_query"),
    }
)
_EDGE_FIELDS = HOP_FIELDS | {"type", "name", "_name", *_NOT_SUPPORTED}
_SIGNS = {"eq": "==", "neq": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def read_chain(reading: ParseState, steps: Sequence[tuple[str, Fields]], where: Any) -> s.Chain:
    """An edge at an end, or beside another edge, implies a node with no filter."""
    nodes: list[NodeStep] = []
    edges: list[EdgeStep] = []
    merges = 0
    for type_, fields in steps:
        if type_ == "Node":
            if len(nodes) > len(edges):
                reading.nonportable("adjacent node steps")
                merges = limits.descend(merges)
                nodes[-1] = _merged(reading, nodes[-1], _node(reading, fields))
            else:
                nodes.append(_node(reading, fields))
            continue
        if len(nodes) == len(edges):
            if edges:
                reading.nonportable("adjacent edge steps")
            nodes.append(NodeStep())
        edges.append(_chain_edge(reading, fields))
    if len(nodes) == len(edges):
        nodes.append(NodeStep())
    limits.EDGE_STEPS.check(len(edges))

    chain = s.Chain(tuple(nodes), tuple(edges))
    names = [step.name for step in chain.steps if step.name is not None]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise QueryError(f"two steps of the chain are called {repeated!r}")
    return replace(chain, where=tuple(_same_path(where, names))) if where else chain


def _name(fields: Fields) -> str | None:
    return field(fields, "name" if "type" in fields else "_name", str)  # type: ignore[no-any-return]


def _node(reading: ParseState, fields: Fields) -> NodeStep:
    refuse_unknown(fields, _NODE_FIELDS, "a node step")
    return NodeStep(_condition(reading, fields, "filter_dict", "query"), _name(fields))


def _merged(reading: ParseState, first: NodeStep, second: NodeStep) -> NodeStep:
    if first.name and second.name:
        reading.nonportable("adjacent node steps that both have names")
        raise UnsupportedError("two node steps in a row cannot both have names")
    return NodeStep(both(first.condition, second.condition), first.name or second.name)


def _condition(reading: ParseState, fields: Fields, match: str, query: str) -> s.Condition | None:
    if fields.get(match) is None and fields.get(query) is None:
        return None
    matched = read_filter(reading, fields, match)
    try:
        return both(matched, read_query_string(reading, fields, query))
    except UnsupportedError:
        reading.nonportable("a query string with more than comparisons")
        raise


def _chain_edge(reading: ParseState, fields: Fields) -> EdgeStep:
    refuse_unknown(fields, _EDGE_FIELDS, "an edge step")
    for name in _NOT_SUPPORTED:
        if field(fields, name, bool):
            reading.nonportable(name)
            raise UnsupportedError(f"{name} is not supported")
    count(reading, fields, "hops", least=1)
    if "direction" not in fields:
        raise QueryError("an edge step needs a direction: 'forward', 'reverse' or 'undirected'")
    if not (fields.get("hops") or fields.get("max_hops") or fields.get("to_fixed_point")):
        reading.nonportable("an edge step with no number of hops")
    if fields.get("min_hops"):
        reading.nonportable("a hop range")
    return read_edge(reading, fields)


def read_edge(reading: ParseState, fields: Fields) -> EdgeStep:
    direction = field(fields, "direction", str, "forward")
    if direction not in _DIRECTIONS:
        raise QueryError(f"direction must be one of {list(_DIRECTIONS)}, not {direction!r}")
    if any(fields.get(name, "") is None for name in ("direction", "to_fixed_point", "label_seeds")):
        reading.nonportable("a null field")
    if "" in (fields.get("label_node_hops"), fields.get("label_edge_hops")):
        reading.nonportable("a hop label with no name")
    hops = _hops(reading, fields)
    labels = s.Labels(
        field(fields, "label_node_hops", str) or None,
        field(fields, "label_edge_hops", str) or None,
        field(fields, "label_seeds", bool, False),
    )
    labelled = bool(labels.nodes or labels.edges or labels.seeds)
    sliced = (fields.get("output_min_hops"), fields.get("output_max_hops")) != (None, None)
    if sliced or hops.least > 1:
        reading.nonportable("a hop range")
    return EdgeStep(
        _DIRECTIONS[direction],
        reading.slot(hops),
        single=hops.most == hops.path_least == 1 and not (labelled or sliced),
        ranged=hops.least > 1,
        sliced=sliced,
        condition=_condition(reading, fields, "edge_match", "edge_query"),
        tail=_condition(reading, fields, "source_node_match", "source_node_query"),
        head=_condition(reading, fields, "destination_node_match", "destination_node_query"),
        labels=labels if labelled else None,
        name=_name(fields),
    )


def _hops(reading: ParseState, fields: Fields) -> s.HopValues:
    names = ("hops", "min_hops", "max_hops", "output_min_hops", "output_max_hops")
    hops, least, most, output_least, output_most = [count(reading, fields, n) for n in names]
    if most is None:
        most = hops if "hops" in fields else 1
    if most is None or field(fields, "to_fixed_point", bool):
        most = UNBOUNDED
    path_least = (hops or 1) if least is None else least
    least, output_least = least or 0, output_least or 0
    output_most = UNBOUNDED if output_most is None else output_most
    if max(least, output_least) > min(most, output_most):
        given = ", ".join(f"{n}={fields[n]}" for n in names if fields.get(n) is not None)
        raise QueryError(f"no number of hops satisfies {given}", hint="max_hops defaults to hops.")
    bounds = max(least, 1), most, output_least, output_most, path_least
    return s.HopValues(*[min(bound, UNBOUNDED) for bound in bounds])


def _same_path(where: Any, names: list[str]) -> Iterable[s.SamePath]:
    def column(reference: Any) -> tuple[str, str]:
        if isinstance(reference, str):
            name, _, column = reference.partition(".")
        else:
            name, column = getattr(reference, "alias", ""), getattr(reference, "column", "")
        if not column:
            raise QueryError(f"a side of where must be like 'a.column', not {reference!r}")
        if name not in names:
            raise QueryError(f"where refers to {name!r}, but the chain's names are {names}")
        return name, column

    if not isinstance(where, list | tuple):
        raise QueryError(f"where must be a list of comparisons, not {where!r}")
    for entry in where:
        match entry:
            case dict() if len(entry) == 1 and entry.keys() <= _SIGNS.keys():
                [(word, sides)] = entry.items()
                sides = sides if isinstance(sides, dict) else {}
                left, sign, right = sides.get("left"), _SIGNS[word], sides.get("right")
            case object(left=left, op=sign, right=right) if sign in _SIGNS.values():
                pass
            case _:
                raise QueryError(f"{entry!r} is not a comparison that where takes")
        yield s.SamePath(column(left), sign, column(right))
