"""The tagged ids that a GFQL chain gave, sorted for finding its nodes and edges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphreplay.frontend.gfql.tagged_ids import ENTITY_RANGE, POSITIONS, IdTag, Integers, first_id
from graphreplay.results.result import Result, packed_rows

_FEW = 64
"""Up to so many items, Python is quicker than NumPy."""


@dataclass(frozen=True)
class TaggedIds:
    ids: Integers
    """Sorted."""
    hops: Integers | None

    @classmethod
    def of(cls, result: Result) -> TaggedIds:
        """From the column of ids, and that of hops if there is one."""
        table = np.frombuffer(packed_rows(result).fetch()[0], np.int64).reshape(
            -1, len(result.columns)
        )
        if len(result.columns) == 1:
            return cls(np.sort(table[:, 0]), None)
        table = table[np.argsort(table[:, 0])]
        return cls(np.ascontiguousarray(table[:, 0]), table[:, 1])

    def _span(self, tag: IdTag, place: int, places: int = 1) -> slice:
        start, find = first_id(tag, place), self.ids.searchsorted
        return slice(find(start), find(start + places * ENTITY_RANGE))

    def shown(self, tag: IdTag, by_step: bool = True) -> Integers:
        """The nodes or the edges, each once: in the order of steps, or else in that of tables."""
        ids = self.ids[self._span(tag, 0, POSITIONS)]
        entities = ids & ENTITY_RANGE - 1
        if len(entities) <= _FEW:
            distinct = dict.fromkeys(entities.tolist())
            return np.array(list(distinct) if by_step else sorted(distinct), np.int64)
        if tag is IdTag.EDGE and ids[0] // ENTITY_RANGE == ids[-1] // ENTITY_RANGE:
            return entities
        # The parts are sorted, which a stable sort makes use of.
        order = entities.argsort(kind="stable")
        ranked = entities[order]
        firsts = order[np.concatenate(([True], ranked[1:] != ranked[:-1]))]
        return entities[np.sort(firsts) if by_step else firsts]

    def find(self, tags: list[tuple[IdTag, int]], entities: Integers) -> Integers:
        """For each entity, where it first has one of these tags, or -1."""
        places = np.full(len(entities), -1)
        for tag, place in reversed(tags):
            span = self._span(tag, place)
            if len(tagged := self.ids[span]):
                wanted = entities + first_id(tag, place)
                at = tagged.searchsorted(wanted).clip(max=len(tagged) - 1)
                places = np.where(tagged[at] == wanted, at + span.start, places)
        return places

    def hops_at(self, places: Integers) -> Integers:
        """The hops of the ids that `find` gave. They mean nothing where it found none."""
        assert self.hops is not None
        return self.hops[places]
