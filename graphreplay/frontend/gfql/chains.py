"""A chain as waves: forward along each edge step, and then back from its last node.

The rules are PyGraphistry's, and docs/gfql.md states them. Each edge step takes three waves:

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
from graphreplay.frontend.gfql.tagged_ids import IdTag, coded, fact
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
    is_present,
    negated,
    test,
)
from graphreplay.plan.patterns import Direction, adj_lists_along, tables_of


def lower_chain(builder: GfqlBuilder, chain: s.Chain) -> tuple[Var, Var]:
    """Extend the plan to give a row for each fact. Returns the columns of facts and hops."""
    if any(s.has_duplicated(later.condition) for later in chain.nodes[1:]):
        message = "duplicated() is supported in the first node step, not in later ones"
        raise UnsupportedError(message)
    waves = _Waves(builder)
    node = builder.new_entity(Kind.NODE, "node")
    builder.match([node], [], [condition_on(builder, node, chain.nodes[0].condition)])
    if not chain.edges:
        return waves.state(coded(IdTag.NODE, 0), node)

    any_longer = not all(edge.single for edge in chain.edges)
    steps = [
        _StepSearches(waves, edge, place, any_longer) for place, edge in enumerate(chain.edges)
    ]
    for step, following in zip(steps, chain.nodes[1:], strict=True):
        step.go_forward(node, retraced=True)
        node = waves.reached(step.forward)
        builder.filter(step.leads_to(node))
        builder.filter(condition_on(builder, node, following.condition))
    for step in reversed(steps):
        step.go_back(node)
        if step.place:
            node = waves.reached(step.last)
            builder.filter(step.passes(node), step.starts_at(node))

    for step, before in zip(steps, [None, *steps], strict=False):
        step.report(
            start_is_shown=not step.syntax.sliced or bool(before and not before.syntax.sliced)
        )
    with waves.branch():
        node = waves.reached(steps[-1].back)
        builder.filter(_is_seed(steps[-1].back, node))
        role = IdTag.MATCH if chain.edges[-1].sliced else IdTag.NODE
        waves.state(coded(role, 2 * len(steps)), node)
    return waves.union()


def lower_hop(builder: GfqlBuilder, hop: s.HopCall) -> tuple[Var, Var]:
    """As `lower_chain`, for all that one BFS walks."""
    waves, node = _Waves(builder), builder.new_entity(Kind.NODE, "node")
    seeds = None
    if hop.seeds is not None:
        by_key = Conditions(builder, lambda _: columns.key_of(builder.store, node))
        seeds = by_key.lower(s.Member("seeds", hop.seeds, finds_null=False))
    builder.match([node], [], [seeds])
    step = _StepSearches(waves, hop.step, 0, any_longer=False)
    step.go_forward(node, retraced=False)
    with waves.branch():
        node = waves.reached(step.forward)
        builder.filter(NodeState(StateField.TOUCHED, step.forward, node))
        waves.state(coded(IdTag.NODE, 1), node)
    step.report_edges(step.forward, None)
    step.report_labels()
    return waves.union()


@dataclass(frozen=True)
class _Arc:
    tail: Var
    edge: Var
    head: Var
    hop: Var
    level: Var


class _Waves:
    """Numbers the waves of a plan, and gathers the branches that report on them."""

    def __init__(self, builder: GfqlBuilder) -> None:
        self.builder, self._numbers = builder, count(1)
        self._branches: list[ops.Plan] = []
        self._stated: list[tuple[Var, Var]] = []

    def arc(self) -> _Arc:
        entity, number = self.builder.new_entity, self.builder.new_integer
        tail, head = entity(Kind.NODE, "tail"), entity(Kind.NODE, "head")
        return _Arc(tail, entity(Kind.RELATIONSHIP, "edge"), head, number("hop"), number("level"))

    def add(self, bfs: Callable[[ops.Plan, int], ops.MultiSourceBfs]) -> int:
        self.builder.add(bfs, number := next(self._numbers))
        return number

    def reached(self, bfs: int) -> Var:
        self.builder.add(ops.Reached, bfs, node := self.builder.new_entity(Kind.NODE, "node"))
        return node

    def walked(self, bfs: int) -> _Arc:
        arc = self.arc()
        self.builder.add(ops.Walked, bfs, arc.tail, arc.edge, arc.head, arc.level)
        return arc

    @contextmanager
    def branch(self) -> Iterator[None]:
        with self.builder.nested() as level:
            yield
        self._branches.append(level.plan)

    def state(self, code: Expr, entity: Var, hop: Expr | None = None) -> tuple[Var, Var]:
        stated = (fact(code, entity), "fact"), (hop or _integer(0), "hop")
        first, second = self.builder.as_columns(stated)
        self._stated.append((first, second))
        return first, second

    def union(self) -> tuple[Var, Var]:
        results = self.builder.new_integer("fact"), self.builder.new_integer("hop")
        self.builder.add(ops.Union, tuple(self._branches), tuple(self._stated), results)
        return results


class _StepSearches:
    """The waves of one edge step. Its numbers of hops, and what follows from them, are values."""

    forward: int
    back: int
    last: int
    """The BFS that gets back to the start: `back`, unless the step is ranged."""
    cut: int

    def __init__(self, waves: _Waves, syntax: s.EdgeStep, place: int, any_longer: bool) -> None:
        self.waves, self.builder, self.syntax, self.place = waves, waves.builder, syntax, place
        self.undirected = syntax.direction is Direction.EITHER
        self.least = self._value("min_hops", lambda hops: hops.least)
        self.most = self._value("hops", lambda hops: hops.most)
        self.single = Const(syntax.single, BOOLEAN)
        self.longer = self._value("longer", lambda hops: hops.most > 1)
        # Otherwise the cut would keep every edge.
        lopsided = any_longer and self.undirected and bool(syntax.tail or syntax.head)
        self.is_cut = self._value("cut", lambda hops: lopsided or 1 < hops.most < s.UNBOUNDED)

    def _value(self, hint: str, convert: Callable[[s.HopValues], int | bool]) -> Expr:
        slot, type_ = self.syntax.slot, type(convert(s.HopValues(1, 1, 1, 1)))
        return self.builder.parameter(
            hint, BOOLEAN if type_ is bool else INTEGER, lambda values: convert(values[slot])
        )

    def _bfs(
        self,
        seed: Var,
        along: int | None,
        arc: _Arc,
        allowed: Expr | None,
        retraced: Expr | None = None,
    ) -> int:
        store, tables = self.builder.store, tables_of(arc.edge)
        ways = along or tuple(adj_lists_along(store, tables, self.syntax.direction))
        least = _integer(1) if along else self.least
        settings = seed, ways, self.undirected, least, self.most, allowed, retraced
        columns = arc.tail, arc.edge, arc.head, arc.hop, arc.level
        return self.waves.add(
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
        exempt = negated(self.longer), negated(_is_seed(bfs, node))
        return test(Op.AND, arrives, test(Op.OR, *exempt, NodeState(StateField.RETURNS, bfs, node)))

    def leads_to(self, node: Var) -> Expr:
        """With `min_hops=0`, a start that has a way on counts as an end too."""
        stays = self._value("stays", lambda hops: not hops.path_least)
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
        arc = self.waves.arc()
        matches = condition_on(self.builder, arc.edge, self.syntax.condition)
        allowed = all_of(matches, self._matches(arc.tail, arc.head))
        self.forward = self._bfs(
            seed, None, arc, allowed, Const(True, BOOLEAN) if retraced else None
        )

    def go_back(self, seed: Var) -> None:
        if self.syntax.ranged:
            self._go_back_in_range(seed)
            return
        arc = self.waves.arc()
        # The last hop must land on a start. One directed hop always does, which spares a lookup.
        spared = [] if self.undirected else [negated(self.longer)]
        lands = test(Op.OR, *spared, test(Op.LESS, arc.hop, self.most), self.starts_at(arc.head))
        matches = None
        if self.undirected and (self.syntax.tail or self.syntax.head):
            is_end = self.ends_at(self.forward, arc.tail) if self.syntax.head else None
            wanted = all_of(is_end, self._matches(arc.head, arc.tail))
            matches = wanted and test(Op.OR, self.single, wanted)
        self.back = self.last = self._bfs(
            seed, self.forward, arc, all_of(lands, matches), self.is_cut
        )

        seed, arc = self.waves.reached(self.back), self.waves.arc()
        self.builder.filter(self.is_cut, self.starts_at(seed))
        matches = self._matches(arc.tail, arc.head) if self.undirected else None
        self.cut = self._bfs(seed, self.back, arc, matches)

    def _go_back_in_range(self, seed: Var) -> None:
        """First over the edges at or past the least hop, then by shortest ways to the start."""
        arc = self.waves.arc()
        length = Call(
            Op.ADD, (NodeState(StateField.DEPTH, self.forward, arc.head), arc.hop), INTEGER
        )
        in_range = test(Op.AT_MOST, self.least, arc.level), test(Op.AT_MOST, length, self.most)
        matches = self._matches(arc.head, arc.tail) if self.undirected else None
        self.back = self._bfs(seed, self.forward, arc, all_of(*in_range, matches))

        seed, arc = self.waves.reached(self.back), self.waves.arc()
        early = test(Op.LESS, NodeState(StateField.DEPTH, self.forward, seed), self.least)
        self.builder.filter(is_present(NodeState(StateField.ARRIVAL, self.back, seed)), early)
        descends = test(Op.EQUAL, arc.level, NodeState(StateField.DEPTH, self.forward, arc.tail))
        self.last = self._bfs(seed, self.forward, arc, descends)

    def report(self, start_is_shown: bool) -> None:
        waves, builder, sliced = self.waves, self.builder, self.syntax.sliced
        start = coded(IdTag.NODE if start_is_shown else IdTag.MATCH, 2 * self.place)
        passed = coded(IdTag.NODE, 2 * self.place + 1)
        with waves.branch():
            node = waves.reached(self.last)
            builder.filter(self.passes(node), self.starts_at(node) if sliced else None)
            waves.state(case_when(self.starts_at(node), start, passed), node)
        if not self.syntax.ranged:
            self.report_edges(self.back, negated(self.is_cut))
            self.report_edges(self.cut, None)
        else:
            self.report_edges(self.back, None)
            self.report_edges(self.last, None)
            if not sliced:
                with waves.branch():
                    node = waves.reached(self.back)
                    builder.filter(is_present(NodeState(StateField.ARRIVAL, self.back, node)))
                    waves.state(passed, node)
        self.report_labels()

    def report_edges(self, bfs: int, when: Expr | None) -> None:
        """With an output range, the nodes of a step are the ends of the edges that it shows."""
        shown = None
        for end in ("edge", "tail", "head") if self.syntax.sliced else ("edge",):
            with self.waves.branch():
                arc = self.waves.walked(bfs)
                if self.syntax.sliced:
                    least = self._value("output_min_hops", lambda hops: hops.output_least)
                    most = self._value("output_max_hops", lambda hops: hops.output_most)
                    shown = all_of(
                        test(Op.AT_MOST, least, arc.level), test(Op.AT_MOST, arc.level, most)
                    )
                self.builder.filter(when, shown)
                if end == "edge":
                    self.waves.state(coded(IdTag.EDGE, self.place), arc.edge, arc.level)
                else:
                    self.waves.state(coded(IdTag.NODE, 2 * self.place + 1), getattr(arc, end))

    def report_labels(self) -> None:
        """A seed has 0 if seeds are labelled, or else the hop by which a directed BFS returns."""
        if not (labels := self.syntax.labels) or not labels.nodes:
            return
        with self.waves.branch():
            node = self.waves.reached(self.forward)
            hop: Expr = NodeState(StateField.DEPTH, self.forward, node)
            if not labels.seeds and self.undirected:
                self.builder.filter(negated(self.starts_at(node)))
            elif not labels.seeds:
                hop = case_when(
                    self.starts_at(node), NodeState(StateField.ARRIVAL, self.forward, node), hop
                )
                self.builder.filter(is_present(hop))
            known = Call(Op.COALESCE, (hop, _integer(0)), INTEGER)
            self.waves.state(coded(IdTag.LABEL, self.place), node, known)


def _is_seed(bfs: int, node: Var) -> Expr:
    return test(Op.EQUAL, NodeState(StateField.DEPTH, bfs, node), _integer(0))


def _integer(value: int) -> Expr:
    return Const(value, INTEGER)
