"""A chain as multi-source BFSs: forward along each edge step, and then back from its last node.

The rules are PyGraphistry's, and docs/gfql.md states them. Each edge step takes three searches:

- `forward` goes from the nodes that the step starts at, over stored adjacency;
- `back` retraces it, from the nodes at which the next step has survived;
- `cut` retraces that from the start again, where going back may have kept too much.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import BOOLEAN, INTEGER, Kind
from graphreplay.frontend.gfql import columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import GfqlBuilder
from graphreplay.frontend.gfql.conditions import Conditions, condition_on
from graphreplay.frontend.gfql.tagged_ids import ID_COLUMN, IdTag, prefix, tagged_id
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    NodeState,
    Op,
    StateField,
    Var,
    all_of,
    case_when,
    integer,
    is_present,
    negated,
    test,
)
from graphreplay.plan.patterns import Direction, adj_lists_along, tables_of


def lower_chain(builder: GfqlBuilder, chain: s.Chain) -> tuple[Var, Var]:
    """Extend the plan to give a row for each tagged id. Returns the columns of ids and hops."""
    if any(s.has_duplicated(later.condition) for later in chain.nodes[1:]):
        message = "duplicated() is supported in the first node step, not in later ones"
        raise UnsupportedError(message)
    searches = _Searches(builder)
    node = builder.new_entity(Kind.NODE, "node")
    builder.match([node], [], [condition_on(builder, node, chain.nodes[0].condition)])
    if not chain.edges:
        return searches.emit(prefix(IdTag.NODE, 0), node)

    has_multi_hop = not all(edge.single for edge in chain.edges)
    steps = [
        _EdgeStepLowering(searches, edge, position, has_multi_hop)
        for position, edge in enumerate(chain.edges)
    ]
    for step, following in zip(steps, chain.nodes[1:], strict=True):
        step.go_forward(node, retraced=True)
        node = searches.reached(step.forward)
        builder.filter(step.leads_to(node))
        builder.filter(condition_on(builder, node, following.condition))
    for step in reversed(steps):
        step.go_back(node)
        if step.position:
            node = searches.reached(step.last)
            builder.filter(step.passes(node), step.starts_at(node))

    for step, before in zip(steps, [None, *steps], strict=False):
        step.emit(
            start_is_shown=not step.syntax.sliced or bool(before and not before.syntax.sliced)
        )
    with searches.branch():
        node = searches.reached(steps[-1].back)
        builder.filter(_is_seed(steps[-1].back, node))
        tag = IdTag.MATCH if chain.edges[-1].sliced else IdTag.NODE
        searches.emit(prefix(tag, 2 * len(steps)), node)
    return searches.union()


def lower_hop(builder: GfqlBuilder, hop: s.HopCall) -> tuple[Var, Var]:
    """As `lower_chain`, for all that one BFS walks."""
    searches, node = _Searches(builder), builder.new_entity(Kind.NODE, "node")
    builder.match([node], [], [_is_among(builder, node, hop.seeds)])
    step = _EdgeStepLowering(searches, hop.step, 0, has_multi_hop=False)
    step.go_forward(node, retraced=False)
    with searches.branch():
        node = searches.reached(step.forward)
        builder.filter(NodeState(StateField.TOUCHED, step.forward, node))
        searches.emit(prefix(IdTag.NODE, 1), node)
    step.emit_edges(step.forward, None)
    step.emit_labels()
    return searches.union()


@dataclass(frozen=True, slots=True)
class Reach:
    """All that the forward pass of a chain touches, from the keys in the slot `seeds` if given."""

    chain: s.Chain
    seeds: int | None
    unfiltered: frozenset[int]
    """The positions of the node steps that pass every node seen by the edge step before them."""


def lower_reach(builder: GfqlBuilder, reach: Reach) -> Var:
    """Extend the plan to give a row for each tagged id, and return their column."""
    searches, node, chain = _Searches(builder), builder.new_entity(Kind.NODE, "node"), reach.chain
    first = condition_on(builder, node, chain.nodes[0].condition)
    builder.match([node], [], [_is_among(builder, node, reach.seeds), first])
    if not chain.edges:
        return searches.emit(prefix(IdTag.NODE, 0), node)[0]
    steps: list[_EdgeStepLowering] = []
    for position, edge in enumerate(chain.edges):
        if steps:
            node = searches.reached(steps[-1].forward)
            if position not in reach.unfiltered:
                builder.filter(is_present(NodeState(StateField.ARRIVAL, steps[-1].forward, node)))
                builder.filter(condition_on(builder, node, chain.nodes[position].condition))
        steps.append(_EdgeStepLowering(searches, edge, position, has_multi_hop=False))
        steps[-1].go_forward(node, retraced=False)
    for step in steps:
        with searches.branch():
            searches.emit(prefix(IdTag.NODE, step.position), searches.reached(step.forward))
        step.emit_edges(step.forward, None)
    return searches.union()[0]


def _is_among(builder: GfqlBuilder, node: Var, seeds: int | None) -> Expr | None:
    if seeds is None:
        return None
    by_key = Conditions(builder, lambda _: columns.key_of(builder.store, node))
    return by_key.lower(s.Member("seeds", seeds, finds_null=False))


@dataclass(frozen=True)
class _BfsEdge:
    """The variables of one step of a BFS."""

    tail: Var
    relationship: Var
    head: Var
    hop: Var
    level: Var


class _Searches:
    """Numbers the searches of a plan, and gathers the branches that emit tagged ids from them."""

    def __init__(self, builder: GfqlBuilder) -> None:
        self.builder, self._numbers = builder, count(1)
        self._branches: list[ops.Plan] = []
        self._emitted: list[tuple[Var, Var]] = []

    def new_edge(self) -> _BfsEdge:
        entity, number = self.builder.new_entity, self.builder.new_integer
        tail, head = entity(Kind.NODE, "tail"), entity(Kind.NODE, "head")
        return _BfsEdge(
            tail, entity(Kind.RELATIONSHIP, "edge"), head, number("hop"), number("level")
        )

    def add(self, bfs: Callable[[ops.Plan, int], ops.MultiSourceBfs]) -> int:
        self.builder.add(bfs, number := next(self._numbers))
        return number

    def reached(self, bfs: int) -> Var:
        self.builder.add(ops.BfsNodes, bfs, node := self.builder.new_entity(Kind.NODE, "node"))
        return node

    def walked(self, bfs: int) -> _BfsEdge:
        edge = self.new_edge()
        self.builder.add(ops.BfsEdges, bfs, edge.tail, edge.relationship, edge.head, edge.level)
        return edge

    @contextmanager
    def branch(self) -> Iterator[None]:
        with self.builder.nested() as level:
            yield
        self._branches.append(level.plan)

    def emit(self, prefix_: Expr, entity: Var, hop: Expr | None = None) -> tuple[Var, Var]:
        values = (tagged_id(prefix_, entity), ID_COLUMN), (hop or integer(0), "hop")
        first, second = self.builder.as_columns(values)
        self._emitted.append((first, second))
        return first, second

    def union(self) -> tuple[Var, Var]:
        results = self.builder.new_integer(ID_COLUMN), self.builder.new_integer("hop")
        self.builder.add(ops.Union, tuple(self._branches), tuple(self._emitted), results)
        return results


class _EdgeStepLowering:
    """The searches of one edge step. Its hop counts, and what follows from them, are parameters."""

    forward: int
    back: int
    last: int
    """The BFS that gets back to the start: `back`, unless the step is ranged."""
    cut: int

    def __init__(
        self, searches: _Searches, syntax: s.EdgeStep, position: int, has_multi_hop: bool
    ) -> None:
        self.searches, self.builder = searches, searches.builder
        self.syntax, self.position = syntax, position
        self.undirected = syntax.direction is Direction.EITHER
        self.least = self._parameter("min_hops", lambda hops: hops.least)
        self.most = self._parameter("hops", lambda hops: hops.most)
        self.single = Const(syntax.single, BOOLEAN)
        self.is_multi_hop = self._parameter("longer", lambda hops: hops.most > 1)
        # Otherwise the cut would keep every edge.
        asymmetric = has_multi_hop and self.undirected and bool(syntax.tail or syntax.head)
        self.is_cut = self._parameter("cut", lambda hops: asymmetric or 1 < hops.most < s.UNBOUNDED)

    def _parameter(self, hint: str, convert: Callable[[s.HopValues], int | bool]) -> Expr:
        slot, type_ = self.syntax.slot, type(convert(s.HopValues(1, 1, 1, 1)))
        return self.builder.parameter(
            hint, BOOLEAN if type_ is bool else INTEGER, lambda values: convert(values[slot])
        )

    def _bfs(
        self,
        seed: Var,
        along: int | None,
        edge: _BfsEdge,
        predicate: Expr | None,
        retraced: Expr | None = None,
    ) -> int:
        store, tables = self.builder.store, tables_of(edge.relationship)
        adj_lists = along or tuple(adj_lists_along(store, tables, self.syntax.direction))
        least = integer(1) if along else self.least
        settings = seed, adj_lists, self.undirected, least, self.most, predicate, retraced
        columns = edge.tail, edge.relationship, edge.head, edge.hop, edge.level
        return self.searches.add(
            lambda plan, number: ops.MultiSourceBfs(plan, number, *settings, *columns)
        )

    def _matches(self, source: Var, destination: Var) -> Expr | None:
        return all_of(
            condition_on(self.builder, source, self.syntax.tail),
            condition_on(self.builder, destination, self.syntax.head),
        )

    def starts_at(self, node: Var) -> Expr:
        return _is_seed(self.forward, node)

    def ends_at(self, bfs: int, node: Var) -> Expr:
        """Going to and fro over one undirected edge does not make a seed an end."""
        arrives = is_present(NodeState(StateField.ARRIVAL, bfs, node))
        if not self.undirected:
            return arrives
        exempt = negated(self.is_multi_hop), negated(_is_seed(bfs, node))
        return test(Op.AND, arrives, test(Op.OR, *exempt, NodeState(StateField.RETURNS, bfs, node)))

    def leads_to(self, node: Var) -> Expr:
        """With `min_hops=0`, a start that has a way on counts as an end too."""
        stays = self._parameter("stays", lambda hops: not hops.path_least)
        touched = NodeState(StateField.TOUCHED, self.forward, node)
        return case_when(stays, touched, self.ends_at(self.forward, node))

    def passes(self, node: Var) -> Expr:
        """Whether going back keeps a node."""
        if self.syntax.ranged:
            return NodeState(StateField.TOUCHED, self.last, node)
        if not self.undirected:
            return self.ends_at(self.back, node)
        both_ends = NodeState(StateField.TOUCHED, self.back, node)
        return case_when(self.single, both_ends, self.ends_at(self.back, node))

    def go_forward(self, seed: Var, retraced: bool) -> None:
        edge = self.searches.new_edge()
        matches = condition_on(self.builder, edge.relationship, self.syntax.condition)
        predicate = all_of(matches, self._matches(edge.tail, edge.head))
        self.forward = self._bfs(
            seed, None, edge, predicate, Const(True, BOOLEAN) if retraced else None
        )

    def go_back(self, seed: Var) -> None:
        if self.syntax.ranged:
            self._go_back_in_range(seed)
            return
        edge = self.searches.new_edge()
        # The last hop must land on a start. One directed hop always does, which spares a lookup.
        spared = [] if self.undirected else [negated(self.is_multi_hop)]
        lands = test(Op.OR, *spared, test(Op.LESS, edge.hop, self.most), self.starts_at(edge.head))
        matches = None
        if self.undirected and (self.syntax.tail or self.syntax.head):
            is_end = self.ends_at(self.forward, edge.tail) if self.syntax.head else None
            wanted = all_of(is_end, self._matches(edge.head, edge.tail))
            matches = wanted and test(Op.OR, self.single, wanted)
        self.back = self.last = self._bfs(
            seed, self.forward, edge, all_of(lands, matches), self.is_cut
        )

        seed, edge = self.searches.reached(self.back), self.searches.new_edge()
        self.builder.filter(self.is_cut, self.starts_at(seed))
        matches = self._matches(edge.tail, edge.head) if self.undirected else None
        self.cut = self._bfs(seed, self.back, edge, matches)

    def _go_back_in_range(self, seed: Var) -> None:
        """First over the edges at or past the least hop, then by shortest ways to the start."""
        edge = self.searches.new_edge()
        length = Call(
            Op.ADD, (NodeState(StateField.DEPTH, self.forward, edge.head), edge.hop), INTEGER
        )
        in_range = (
            test(Op.LESS_EQUAL, self.least, edge.level),
            test(Op.LESS_EQUAL, length, self.most),
        )
        matches = self._matches(edge.head, edge.tail) if self.undirected else None
        self.back = self._bfs(seed, self.forward, edge, all_of(*in_range, matches))

        seed, edge = self.searches.reached(self.back), self.searches.new_edge()
        early = test(Op.LESS, NodeState(StateField.DEPTH, self.forward, seed), self.least)
        self.builder.filter(is_present(NodeState(StateField.ARRIVAL, self.back, seed)), early)
        descends = test(Op.EQUAL, edge.level, NodeState(StateField.DEPTH, self.forward, edge.tail))
        self.last = self._bfs(seed, self.forward, edge, descends)

    def emit(self, start_is_shown: bool) -> None:
        searches, builder, sliced = self.searches, self.builder, self.syntax.sliced
        start = prefix(IdTag.NODE if start_is_shown else IdTag.MATCH, 2 * self.position)
        passed = prefix(IdTag.NODE, 2 * self.position + 1)
        with searches.branch():
            node = searches.reached(self.last)
            builder.filter(self.passes(node), self.starts_at(node) if sliced else None)
            searches.emit(case_when(self.starts_at(node), start, passed), node)
        if not self.syntax.ranged:
            self.emit_edges(self.back, negated(self.is_cut))
            self.emit_edges(self.cut, None)
        else:
            self.emit_edges(self.back, None)
            self.emit_edges(self.last, None)
            if not sliced:
                with searches.branch():
                    node = searches.reached(self.back)
                    builder.filter(is_present(NodeState(StateField.ARRIVAL, self.back, node)))
                    searches.emit(passed, node)
        self.emit_labels()

    def emit_edges(self, bfs: int, when: Expr | None) -> None:
        """With an output range, the nodes of a step are the ends of the edges that it shows."""
        shown = None
        for end in ("edge", "tail", "head") if self.syntax.sliced else ("edge",):
            with self.searches.branch():
                edge = self.searches.walked(bfs)
                if self.syntax.sliced:
                    least = self._parameter("output_min_hops", lambda hops: hops.output_least)
                    most = self._parameter("output_max_hops", lambda hops: hops.output_most)
                    shown = all_of(
                        test(Op.LESS_EQUAL, least, edge.level),
                        test(Op.LESS_EQUAL, edge.level, most),
                    )
                self.builder.filter(when, shown)
                if end == "edge":
                    self.searches.emit(
                        prefix(IdTag.EDGE, self.position), edge.relationship, edge.level
                    )
                else:
                    self.searches.emit(
                        prefix(IdTag.NODE, 2 * self.position + 1), getattr(edge, end)
                    )

    def emit_labels(self) -> None:
        """A seed has 0 if seeds are labelled, or else the hop by which a directed BFS returns."""
        if not (labels := self.syntax.labels) or not labels.nodes:
            return
        with self.searches.branch():
            node = self.searches.reached(self.forward)
            hop: Expr = NodeState(StateField.DEPTH, self.forward, node)
            if not labels.seeds and self.undirected:
                self.builder.filter(negated(self.starts_at(node)))
            elif not labels.seeds:
                hop = case_when(
                    self.starts_at(node), NodeState(StateField.ARRIVAL, self.forward, node), hop
                )
                self.builder.filter(is_present(hop))
            known = Call(Op.COALESCE, (hop, integer(0)), INTEGER)
            self.searches.emit(prefix(IdTag.LABEL, self.position), node, known)


def _is_seed(bfs: int, node: Var) -> Expr:
    return test(Op.EQUAL, NodeState(StateField.DEPTH, bfs, node), integer(0))
