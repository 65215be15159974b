"""An edge table with more rows, at a cost that follows their number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.io.coercion import concatenated
from graphreplay.io.loading import MAX_NODES, MAX_TABLE_EDGES, ResolvedEdges
from graphreplay.storage.adjacency import Adjacency, build_adjacency, widened
from graphreplay.storage.device import columns_in
from graphreplay.storage.growth import extended, with_few_chunks
from graphreplay.storage.memory import HOST
from graphreplay.storage.segments import Integers, with_edges
from graphreplay.storage.store import End, Store, entities_of, ordinals_of
from graphreplay.storage.tables import EdgeTable, RowBatch


def appended_edges(
    store: Store, number: int, parts: Sequence[ResolvedEdges], title: str, bases: Integers
) -> EdgeTable:
    """The node tables may have gained rows too, and now start at `bases`."""
    old, memory = store.edges[number], store.memory
    sized = [(len(part.sources), part.properties) for part in parts]
    columns = concatenated(title, [(old.size, columns_in(old.properties)), *sized])
    added = [
        np.concatenate([memory.get(part.sources) for part in parts]),
        np.concatenate([memory.get(part.targets) for part in parts]),
    ]
    if (size := old.size + len(added[0])) > MAX_TABLE_EDGES:
        raise DataError(f"{old.title} would have over {MAX_TABLE_EDGES:,} rows.")
    entities, own = [entities_of(more, bases, np) for more in added], _with_room(old.bases, bases)
    ordinals = [
        extended(store.ordinals(number, end, own), ordinals_of(more, own), HOST)
        for end, more in zip(End, entities, strict=True)
    ]

    def longer(adjacency: Adjacency, source: int) -> Adjacency:
        wide, rows = widened(adjacency, bases, memory), np.arange(old.size, size)
        if made := with_edges(wide, entities[source], entities[1 - source], rows, bases, memory):
            return made
        sources, neighbours = (
            memory.put(np.concatenate([store.ordinals(number, [*End][n], bases), added[n]]))
            for n in (source, 1 - source)
        )
        return build_adjacency(sources, neighbours, bases, memory, like=adjacency)

    return replace(
        old,
        size=size,
        properties=pa.table({name: with_few_chunks(column) for name, column in columns.items()}),
        sources=ordinals[0],
        targets=ordinals[1],
        bases=own,
        forward=longer(old.forward, 0),
        backward=longer(old.backward, 1),
        batches=old.batches + RowBatch.at(old.size),
        derived={},
    )


def _with_room(own: Integers, bases: Integers) -> Integers:
    """Those for a table's ordinals. Gaps between node tables let them gain rows and move none."""
    sizes = np.diff(bases)
    if len(own) == len(bases) and (np.diff(own) >= sizes).all():
        return own
    spaced = np.cumsum([0, *(sizes + sizes // 4)])
    return spaced if spaced[-1] <= MAX_NODES else bases
