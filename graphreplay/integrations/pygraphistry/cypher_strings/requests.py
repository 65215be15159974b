"""A call of `gfql` with a Cypher string."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import QueryError, ResourceError
from graphreplay.common.types import Entity, Kind
from graphreplay.frontend.cypher import syntax as s
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph, RowIndices
from graphreplay.integrations.pygraphistry.comparison import is_same_answer
from graphreplay.integrations.pygraphistry.cypher_strings import dialect, differences, texts
from graphreplay.integrations.pygraphistry.cypher_strings.plans import CypherPlan
from graphreplay.integrations.pygraphistry.cypher_strings.tables import TableLayout
from graphreplay.integrations.pygraphistry.cypher_strings.texts import unsupported
from graphreplay.integrations.pygraphistry.polars_frames import is_polars, require_convertible
from graphreplay.integrations.pygraphistry.request import (
    ColumnNames,
    Fallback,
    Plotter,
    Request,
    first_line,
)
from graphreplay.integrations.pygraphistry.support import are_keys
from graphreplay.plan.values import type_of
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import Store

SMALL_GRAPH = 1000
"""Up to so many nodes and edges, a graph is its own sample."""
_REMEMBERED = 1024
_GRAPHISTRY_PLANS: dict[Hashable, differences.GraphistryPlan] = {}


@lru_cache(_REMEMBERED)
def _checked(text: str) -> tuple[ColumnNames, bool, frozenset[type | None]]:
    statement = texts.read_text(text).statement
    differences.check_syntax(statement)
    constants = (texts.value_of(n, None) for n in s.walk(statement) if texts.is_constant(n))
    has_hops = any(isinstance(n, s.RelationshipPattern) for n in s.walk(statement))
    return (
        dialect.columns_named(statement),
        has_hops,
        frozenset(map(texts.special_class_of, constants)),
    )


class CypherRequest(Request):
    is_exact = False

    def __init__(self, text: str, params: Any) -> None:
        self._text, self._parsed = text, texts.read_text(text)
        self._params = {**params} if type(params) is dict else params
        self._columns, self.reads_edges, special_classes = _checked(text)
        values = [texts.value_of(slot, params) for slot in self._parsed.slots]
        self._special_classes = special_classes.union(map(texts.special_class_of, values))
        self._values = {str(number): value for number, value in enumerate(values)}
        self._types = {name: type_of(value, name) for name, value in self._values.items()}
        self.key = self._parsed.shape, self._special_classes, *self._types.values()

    def reads(self, cached_graph: CachedGraph) -> ColumnNames:
        return self._columns

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        super().check_support(g, cached_graph)
        if self.in_polars and not is_polars(g._edges):
            require_convertible([d for kind in Kind for d in cached_graph.dtypes(kind).values()])
        if edge := cached_graph.bindings.edge:
            has_keys = cached_graph.holds(Kind.RELATIONSHIP, edge, are_keys)
        else:
            has_keys = is_polars(g._edges) or cached_graph.index_holds(g, are_keys)
        # A hop brings all edges of one id, and their ends. Only joins drop the others again.
        some_dangle = cached_graph.store.edges[0].size < len(g._edges)
        if not has_keys and (edge or some_dangle or self._shape(cached_graph)[0].walked_to):
            raise Fallback("Cypher: an edge index or edge ids with repeats or nulls")

    def _shape(self, graph: CachedGraph) -> tuple[differences.GraphistryPlan, list[str]]:
        """With the slots that may name a kind, whose literals the optimiser must see."""
        if len(_GRAPHISTRY_PLANS) >= _REMEMBERED:
            _GRAPHISTRY_PLANS.clear()
        # A refusal is not remembered, as it may be of this call's values alone.
        their_plan = _GRAPHISTRY_PLANS.get(self.key) or differences.graphistry_plan_of(
            self._text, self._params
        )
        _GRAPHISTRY_PLANS[self.key] = their_plan

        def make() -> tuple[differences.GraphistryPlan, list[str]]:
            names = [name for kind in Kind for name in graph.columns(kind)]
            if any(name.startswith("__") or "." in name for name in names):
                raise unsupported("a column named like PyGraphistry's own, with '__' or '.'")
            graph.load(*dialect.columns_named(self._translated(graph, their_plan, [])))
            return their_plan, [*_kinds(self._parsed, graph.store)]

        return graph.once(self.key, make)

    def _translated(
        self, graph: CachedGraph, their_plan: differences.GraphistryPlan, kinds: list[str]
    ) -> s.Statement:
        slots = zip(self._values, self._parsed.slots, strict=True)
        changes: dict[tuple[int, int], s.Expression] = {}
        for name, slot in slots:
            literal = s.Literal(slot.span, self._values[name], str)
            changes[slot.span.start, slot.span.end] = (
                literal if name in kinds else s.Parameter(slot.span, name)
            )
        nodes = graph.columns(Kind.NODE)
        return dialect.translated(self._parsed.statement, nodes, changes, their_plan.walked_to)

    def fetch(
        self, cached_graph: CachedGraph, timeout: float | None
    ) -> tuple[CypherPlan, pa.Table]:
        their_plan, kinds = self._shape(cached_graph)

        def make() -> CypherPlan:
            statement = self._translated(cached_graph, their_plan, kinds)
            return CypherPlan(cached_graph, statement, self._types, self._special_classes)

        try:
            plan = cached_graph.once((self.key, *map(self._values.get, kinds), CypherPlan), make)
            return plan, plan.run(self._values, timeout)
        except ResourceError:
            raise
        except QueryError as error:
            raise Fallback(f"Cypher: {first_line(error)}") from None

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        plan, found = fetched
        is_empty = plan.is_empty(found)
        if is_empty and (self._shape(cached_graph)[0].is_joined or plan.may_drop_all(self._values)):
            raise Fallback("Cypher: no rows after a join or a cut, which can change the columns")
        if is_empty and g._edge:  # it stays or goes by the step at which the matches ran out
            raise Fallback("Cypher: no matches on a graph that binds an edge id")
        is_mask = plan.lists_nodes and len(found.columns[-1].unique()) == len(found)
        key = is_empty, plan.null_signature(found.columns), is_mask, self.in_polars, g._node
        if key not in plan.layouts:
            plan.layouts[key] = cached_graph.attempt(
                lambda: self._layout(g, cached_graph, plan, found, is_mask)
            )
        layout, reason = plan.layouts[key]
        if reason:
            raise Fallback(reason)
        return layout.present(g, cached_graph, found)

    def _layout(
        self, g: Plotter, graph: CachedGraph, plan: CypherPlan, found: pa.Table, is_mask: bool
    ) -> TableLayout:
        nodes, edges = np.arange(graph.store.node_count), np.arange(len(g._edges))
        if not (is_whole := len(nodes) + len(edges) <= SMALL_GRAPH):
            nodes, edges = graph.not_empty(*plan.sample(self._values))
        small = g.edges(_rows(g._edges, edges))
        small = small if g._nodes is None else small.nodes(_rows(g._nodes, nodes))
        engine = "polars" if self.in_polars else "pandas"
        try:
            answer = small.gfql(self._text, params=self._params, engine=engine)
        except Exception:
            raise unsupported(f"a query that PyGraphistry's {engine} engine refuses") from None
        layout = TableLayout(answer, plan, graph, is_mask)
        if is_whole and not is_same_answer(layout.present(g, graph, found), answer, False):
            raise unsupported("an answer that differs from PyGraphistry's")
        table = answer._nodes
        shown = [
            table[name if name in table.columns else table.columns[0]] for name in plan.columns
        ]
        cells = [column.to_arrow() if self.in_polars else pa.array(column) for column in shown]
        if plan.null_signature(cells) != plan.null_signature(found.columns):
            raise unsupported("an answer whose dtypes a sample of its matches does not show")
        return layout


def _kinds(parsed: texts.ParsedText, store: Store) -> Iterator[str]:
    numbers = {id(slot): str(number) for number, slot in enumerate(parsed.slots)}
    for node in s.walk(parsed.statement):
        match node:
            case (
                s.MapEntry(key=name, value=value)
                | s.Operation(operator="=", operands=(s.PropertyAccess(name=name), value))
            ) if getattr(value, "kind", None) is str and id(value) in numbers:
                having = (Entity(k, (0,)) for k in Kind if name in store.tables(k)[0].types)
                if any(Statistics(store).is_category(entity, name) for entity in having):
                    yield numbers[id(value)]


def _rows(frame: Any, rows: RowIndices) -> Any:
    return frame[rows] if is_polars(frame) else frame.take(rows).set_axis(range(1, len(rows) + 1))
