"""The tagged ids that a GFQL chain gave, sorted for finding its nodes and edges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphreplay.frontend.gfql.tagged_ids import ENTITIES, PLACES, IdTag, Integers, code
from graphreplay.results.result import Result, packed_rows

_FEW = 64
"""Up to so many items, Python is quicker than NumPy."""


@dataclass(frozen=True)
class TaggedIds:
    facts: Integers
    """Sorted."""
    hops: Integers | None

    @classmethod
    def of(cls, result: Result) -> TaggedIds:
        """From the column of facts, and that of hops if there is one."""
        table = np.frombuffer(packed_rows(result).fetch()[0], np.int64).reshape(
            -1, len(result.columns)
        )
        if len(result.columns) == 1:
            return cls(np.sort(table[:, 0]), None)
        table = table[np.argsort(table[:, 0])]
        return cls(np.ascontiguousarray(table[:, 0]), table[:, 1])

    def _span(self, role: IdTag, place: int, places: int = 1) -> slice:
        start, find = code(role, place), self.facts.searchsorted
        return slice(find(start), find(start + places * ENTITIES))

    def shown(self, role: IdTag, by_step: bool = True) -> Integers:
        """The nodes or the edges, each once: in the order of steps, or else in that of tables."""
        facts = self.facts[self._span(role, 0, PLACES)]
        entities = facts & ENTITIES - 1
        if len(entities) <= _FEW:
            distinct = dict.fromkeys(entities.tolist())
            return np.array(list(distinct) if by_step else sorted(distinct), np.int64)
        if role is IdTag.EDGE and facts[0] // ENTITIES == facts[-1] // ENTITIES:
            return entities
        # The parts are sorted, which a stable sort makes use of.
        order = entities.argsort(kind="stable")
        ranked = entities[order]
        firsts = order[np.concatenate(([True], ranked[1:] != ranked[:-1]))]
        return entities[np.sort(firsts) if by_step else firsts]

    def find(self, facts: list[tuple[IdTag, int]], entities: Integers) -> Integers:
        """For each entity, where the first of these facts about it is, or -1."""
        places = np.full(len(entities), -1)
        for role, place in reversed(facts):
            span = self._span(role, place)
            if len(stated := self.facts[span]):
                wanted = entities + code(role, place)
                at = stated.searchsorted(wanted).clip(max=len(stated) - 1)
                places = np.where(stated[at] == wanted, at + span.start, places)
        return places

    def hops_at(self, places: Integers) -> Integers:
        """The hops of the facts that `find` gave. They mean nothing where it found none."""
        assert self.hops is not None
        return self.hops[places]
