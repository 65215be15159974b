"""Part of a stored graph, with the columns that a query has added to it."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common import deadline
from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import columns, step_columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.tagged_ids import IdTag
from graphreplay.results.result import Result
from graphreplay.results.tagged_ids import TaggedIds
from graphreplay.storage import subsets
from graphreplay.storage.partial_store import PartialStore
from graphreplay.storage.store import End, Store, ordinals_of
from graphreplay.storage.subsets import EntitySubset, Integers

_EDGES_FOR_A_CHECK = 1 << 18


@dataclass(frozen=True)
class Selection:
    store: Store
    nodes: EntitySubset
    edges: EntitySubset

    @classmethod
    def everything(cls, store: Store) -> Selection:
        return cls(store, *(EntitySubset(subsets.entities(store, kind), {}, {}) for kind in Kind))

    @classmethod
    def nothing(cls, store: Store) -> Selection:
        return cls(store, *(EntitySubset(np.zeros(0, np.int64), {}, {}) for _ in Kind))

    @classmethod
    def of(cls, store: Store, chain: s.Chain, result: Result) -> Selection:
        ids = TaggedIds.of(result)

        def chosen(kind: Kind, tag: IdTag) -> EntitySubset:
            entities, added = ids.shown(tag), {}
            # As in PyGraphistry, the node steps of a chain with `where` leave no columns.
            unnamed = chain.where and kind is Kind.NODE
            for column in [] if unnamed else step_columns.added_columns(chain, kind):
                deadline.check()
                at = ids.find(column.tags, entities)
                if column.is_label:
                    added[column.name] = pa.array(ids.hops_at(at), mask=at < 0)
                else:
                    added[column.name] = pa.array(at >= 0)
            columns.refuse_keys(store, kind, added)
            return EntitySubset(entities, added, {})

        return cls(store, chosen(Kind.NODE, IdTag.NODE), chosen(Kind.RELATIONSHIP, IdTag.EDGE))

    def __reduce__(self) -> tuple[Any, ...]:
        store = PartialStore(self.store, self.nodes.entities, self.edges.entities)
        return Selection, (store, self.nodes, self.edges)

    def with_degrees(self, names: s.Degrees) -> Selection:
        outgoing, incoming = (self._degrees(end) for end in End)
        counts = zip(astuple(names), (incoming, outgoing, incoming + outgoing), strict=True)
        added = {name: pa.array(values, pa.int32()) for name, values in counts if name}
        columns.refuse_keys(self.store, Kind.NODE, added)
        return replace(self, nodes=self.nodes._replace(after=self.nodes.after | added))

    def _degrees(self, end: End) -> Integers:
        store, edges = self.store, self.edges.entities
        degrees = np.zeros(store.node_count, np.int64)
        for first in range(0, len(edges), _EDGES_FOR_A_CHECK):
            deadline.check()
            ends = subsets.ends(store, edges[first : first + _EDGES_FOR_A_CHECK], end)
            np.add.at(degrees, ordinals_of(ends, store.bases), 1)
        return degrees[ordinals_of(self.nodes.entities, store.bases)]

    def first(self, count: int) -> Selection:
        """The first nodes and the first edges, which need not join them."""

        def cut(part: EntitySubset) -> EntitySubset:
            before, after = ({n: c[:count] for n, c in added.items()} for added in part[1:])
            return EntitySubset(part.entities[:count], before, after)

        return Selection(self.store, cut(self.nodes), cut(self.edges))

    def table(self, kind: Kind) -> pa.Table:
        store, part = self.store, self.nodes if kind is Kind.NODE else self.edges
        own = subsets.properties(store, kind, part.entities)
        if kind is Kind.RELATIONSHIP and store.edges:
            for name, end in zip(store.edges[0].end_names, End, strict=True):
                own[name] = subsets.keys(store, subsets.ends(store, part.entities, end))
        own = {name: own[name] for name in columns.names_of(store, kind)}
        kept = step_columns.arranged(own, part.before, kind)
        return pa.table({n: c for n, c in kept.items() if n not in part.after} | part.after)

    def as_store(self) -> Store:
        """A graph of its own, in which added columns are properties."""
        return subsets.subgraph(self.store, self.nodes, self.edges)
