"""Chains and hops, with the columns, the order and the index that PyGraphistry gives them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, Self

import pandas as pd

from graphreplay.api.gfql import CompiledStage
from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import step_columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.chains import Reach
from graphreplay.frontend.gfql.lowering import Plannable
from graphreplay.frontend.gfql.tagged_ids import IdTag
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph, RowIndices
from graphreplay.integrations.pygraphistry.change_detection import IS_BEFORE_PANDAS_3
from graphreplay.integrations.pygraphistry.dtypes import family_of, is_nullable_integer
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    Fallback,
    Plotter,
    Request,
)
from graphreplay.integrations.pygraphistry.result_frames import assembled, masked, result_graph
from graphreplay.integrations.pygraphistry.support import (
    ConditionChecker,
    NumberSlots,
    require_joinable,
    require_selective,
)
from graphreplay.plan.patterns import Direction
from graphreplay.results.result import Result
from graphreplay.results.tagged_ids import TaggedIds


class Traversal(Request):
    """A request whose kernels give tagged ids, and whose conditions are those of steps."""

    def __init__(
        self,
        stage: Plannable,
        nodes: tuple[s.NodeStep, ...],
        edges: tuple[s.EdgeStep, ...],
        values: s.Values,
    ) -> None:
        self.key = self._stage = stage
        self._nodes, self.edge_steps, self.values = nodes, edges, values
        self.node_columns, self.edge_columns = map(self._columns, Kind)
        self.reads_edges = bool(edges) or isinstance(stage, Reach)

    def with_values(self, changes: Iterable[tuple[int, Any]]) -> Self:
        """The same request with other values in these slots."""
        values = [*self.values]
        for slot, value in changes:
            values[slot] = value
        request = object.__new__(type(self))  # `copy.copy` takes several times as long
        request.__dict__ = self.__dict__ | {"values": values}
        return request

    def conditions(self, kind: Kind) -> Iterator[s.Condition]:
        if kind is Kind.RELATIONSHIP:
            return filter(None, (step.condition for step in self.edge_steps))
        ends = (end for step in self.edge_steps for end in (step.tail, step.head))
        return filter(None, (*(step.condition for step in self._nodes), *ends))

    def _columns(self, kind: Kind) -> list[str]:
        tests = [test for condition in self.conditions(kind) for test in s.tests_in(condition)]
        others = (test.other for test in tests if isinstance(test, s.CompareColumns))
        return [*(test.column for test in tests), *others]

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        return TaggedIds.of(self._run(cached_graph, timeout))

    def _run(self, cached_graph: CachedGraph, timeout: float | None) -> Result:
        numbers, planned = cached_graph.once(self.key, lambda: self._plan(cached_graph))
        numbers.check(self.values)
        return planned.run(self.values, timeout)

    def _plan(self, cached_graph: CachedGraph) -> tuple[NumberSlots, CompiledStage]:
        checker = ConditionChecker(cached_graph)
        for kind in Kind:
            for condition in self.conditions(kind):
                checker.check(kind, condition)
        return checker.numbers, CompiledStage(self._stage, cached_graph.compiler)


def chain_quirk(chain: s.Chain, values: s.Values, node: str) -> str | None:
    """The feature for which PyGraphistry's answer to a chain departs from the rules of ours."""
    if chain.where:
        return "same-path where"
    # It drops labels without "hop" in their names, mixes those of steps, and takes any other
    # column with "hop" in its name for a label.
    if any("hop" in (step.name or "").lower() for step in chain.steps):
        return 'a step with "hop" in its name'
    for step, following in zip(chain.edges, chain.nodes[1:], strict=True):
        if (labels := step.labels) and (
            labels.nodes or (labels.edges and (chain.edges[1:] or "hop" not in labels.edges))
        ):
            return "hop labels in a chain"
        # With no least hop, the starts reach the next filter without their other columns.
        tested = {test.column for test in s.tests_in(following.condition)}
        if not values[step.slot].path_least and (
            step.tail or step.head or labels or tested - {node}
        ):
            return "a hop range"
    return None


def hop_quirk(hop: s.HopCall, values: s.Values, is_wave_front: bool) -> str | None:
    """As `chain_quirk`, for a call of `hop`."""
    step, hops = hop.step, values[hop.step.slot]
    if step.labels and (hop.seeds is None or not hops.most):
        return "hop labels with no seeds or no hops"
    is_odd = (
        IS_BEFORE_PANDAS_3  # the dtypes of `concat` depend on how a frame is split into blocks
        or step.labels
        # With no seeds or no least hop, the starts stay, as rows with nothing but an id.
        or hop.seeds is None
        or 0 in (hops.most, hops.path_least)
        # The edges alone do not tell which way they were walked.
        or (step.direction is Direction.EITHER and (not step.single or step.tail or step.head))
    )
    return "return_as_wave_front" if is_wave_front and is_odd else None


class ChainRequest(Traversal):
    def __init__(self, chain: s.Chain, values: s.Values, written: list[Any]) -> None:
        """`written` has the user's steps, which may leave out a node step at either end."""
        super().__init__(s.Stage(chain), chain.nodes, chain.edges, values)
        self.chain, self.written = chain, written
        self.is_short = len(written) == len(chain.steps) and _is_short(chain)
        self._columns_added = {kind: step_columns.added_columns(chain, kind) for kind in Kind}

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        edge = cached_graph.bindings.edge
        if not self.edge_steps:
            super().check_support(g, cached_graph)
        if self.is_short and (self.edge_steps or not self._nodes[0].condition):
            require_selective(cached_graph, self._nodes[0], self.values)
        if self.edge_steps and not self.is_short:
            require_joinable(g, cached_graph)
        elif not self.is_short and edge not in (None, *cached_graph.edges.dtypes):
            raise CacheableFallback("an edge id that is no column of its own")
        self._check_names(cached_graph)

    def _check_names(self, cached_graph: CachedGraph) -> None:
        names = [step.name for step in self.chain.steps if step.name is not None]
        labels = [
            step.labels.edges for step in self.edge_steps if step.labels and step.labels.edges
        ]
        if any(
            name[:2] in ("", "__")
            or name.endswith(("_x", "_y"))
            or any(name in cached_graph.dtypes(kind) for kind in Kind)
            for name in (*names, *labels)
        ):
            raise CacheableFallback("a step's name that clashes with a column")

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: TaggedIds) -> Plotter:
        rows = fetched.shown(IdTag.NODE, by_step=not self.is_short)
        return self.subgraph(g, cached_graph, fetched, rows, fetched.shown(IdTag.EDGE))

    def subgraph(
        self,
        g: Plotter,
        cached_graph: CachedGraph,
        fetched: TaggedIds,
        rows: RowIndices,
        edge_rows: RowIndices,
    ) -> Plotter:
        """With the store's nodes and edges in the order given."""
        node, _, _, edge = cached_graph.bindings
        short, frame = self.is_short, cached_graph.node_frame(g)
        names = self._added(Kind.NODE, fetched, rows)
        if names and not short and is_nullable_integer(cached_graph.dtypes(Kind.NODE)[node]):
            # A name before an edge step is narrowed by `isin`, which gives these ids' own booleans.
            narrowed = (step.name for step in self._nodes[:-1] if step.name)
            names |= {name: pd.array(names[name], "boolean") for name in narrowed}
        if names or (self.edge_steps and not short):
            nodes = assembled(frame, cached_graph.columns(Kind.NODE), rows, node, names)
        elif self.edge_steps or self._nodes[0].condition:
            nodes = masked(frame, rows)
        else:
            nodes = frame if cached_graph.nodes else frame.copy()

        names = self._added(Kind.RELATIONSHIP, fetched, edge_rows)
        if not self.edge_steps:
            edges = g._edges.iloc[:0]
            if edge and not short:
                edges = edges[[edge, *edges.columns.drop(edge)]]
        elif names or not short:
            edges = assembled(
                g._edges,
                cached_graph.columns(Kind.RELATIONSHIP),
                cached_graph.frame_rows(edge_rows),
                None if short else edge,
                names,
            )
        else:
            edges = masked(g._edges, cached_graph.frame_rows(edge_rows))
        return result_graph(g, cached_graph, nodes, edges)

    def _added(self, kind: Kind, ids: TaggedIds, rows: RowIndices) -> dict[str, Any]:
        added = {}
        for column in self._columns_added[kind]:
            at = ids.find(column.tags, rows)
            if column.is_label and not len(at):  # its dtype depends on where the rows ran out
                raise Fallback("a hop label in a chain that matches nothing")
            added[column.name] = ids.hops_at(at) if column.is_label else at >= 0
        return added


def _is_short(chain: s.Chain) -> bool:
    """Whether PyGraphistry answers by masks, which keep the order and the index of the frames."""
    if len(chain.edges) > 1 or any(_has_query_string(step.condition) for step in chain.steps):
        return False
    plain_nodes = all(step == s.NodeStep() for step in chain.nodes)
    return all(
        step.single
        and not (step.tail or step.head)
        and (plain_nodes or step.direction is not Direction.EITHER)
        for step in chain.edges
    )


def _has_query_string(condition: s.Condition | None) -> bool:
    if isinstance(condition, s.Logic):
        return any(map(_has_query_string, condition.parts))
    return isinstance(condition, s.QueryString)


class HopRequest(Traversal):
    def __init__(self, hop: s.HopCall, values: s.Values, seeds_dtype: Any) -> None:
        super().__init__(hop, (), (hop.step,), values)
        self._hop, self._seeds_dtype = hop, seeds_dtype
        self.chain = s.Chain((s.NodeStep(), s.NodeStep()), (hop.step,))

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        require_joinable(g, cached_graph)
        if self._hop.seeds is not None:
            own = cached_graph.dtypes(Kind.NODE)[cached_graph.bindings.node]
            is_same_family = family_of(self._seeds_dtype) == family_of(own)
            if not is_same_family or self._turns_object(own, cached_graph):
                raise Fallback("seeds of another dtype than the ids")

    def _turns_object(self, ids: Any, cached_graph: CachedGraph) -> bool:
        """Whether joining the seeds to the ids may cost those their string dtype."""
        if not isinstance(ids, pd.StringDtype):
            return False
        if (labels := self._hop.step.labels) and labels.seeds:
            return bool(ids.storage == "python" or ids != self._seeds_dtype)
        return bool(ids != self._seeds_dtype and not cached_graph.store.node_count)

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: TaggedIds) -> Plotter:
        frame, labels = cached_graph.node_frame(g), self._hop.step.labels
        node_rows, edge_rows = fetched.shown(IdTag.NODE), fetched.shown(IdTag.EDGE)
        node_label, edge_label = {}, {}
        if labels and labels.nodes:
            at = fetched.find([(IdTag.LABEL, 0)], node_rows)
            hops = pd.arrays.IntegerArray(fetched.hops_at(at), at < 0)
            node_label[_free_name(labels.nodes, frame)] = hops
        if labels and labels.edges:
            at = fetched.find([(IdTag.EDGE, 0)], edge_rows)
            edge_label[_free_name(labels.edges, g._edges)] = fetched.hops_at(at).astype(
                int if len(at) else float
            )
        nodes = assembled(frame, cached_graph.columns(Kind.NODE), node_rows, after=node_label)
        edges = assembled(
            g._edges,
            cached_graph.columns(Kind.RELATIONSHIP),
            cached_graph.frame_rows(edge_rows),
            after=edge_label,
        )
        return result_graph(g, cached_graph, nodes, edges)


def _free_name(name: str, frame: pd.DataFrame) -> str:
    candidates = (f"{name}_{number}" if number else name for number in count())
    return next(candidate for candidate in candidates if candidate not in frame.columns)


class WaveFrontRequest(HopRequest):
    """`hop(return_as_wave_front=True)`: the same edges, and only the nodes that are arrived at."""

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: TaggedIds) -> Plotter:
        whole, node = super().present(g, cached_graph, fetched), cached_graph.bindings.node
        nodes = whole._nodes
        is_reached = nodes[node].isin(self.heads(whole._edges, cached_graph))
        if is_reached.all():
            return whole
        # PyGraphistry appends the other starts as bare ids and drops them again, which leaves
        # each column in a dtype that has a null: integers become floats.
        padded = pd.concat([nodes[is_reached], nodes.loc[~is_reached, [node]]], ignore_index=True)
        return whole.nodes(padded[padded.index < is_reached.sum()])

    def heads(self, edges: pd.DataFrame, cached_graph: CachedGraph) -> pd.Series:
        sources, targets = edges[cached_graph.bindings.source], edges[cached_graph.bindings.target]
        match self._hop.step.direction:
            case Direction.FORWARD:
                return targets
            case Direction.BACKWARD:
                return sources
        assert self._hop.seeds is not None
        seeds = self.values[self._hop.seeds]
        return pd.concat([targets[sources.isin(seeds)], sources[targets.isin(seeds)]])
