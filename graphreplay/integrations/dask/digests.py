"""Hashes of tables that go by their values, and not by how Arrow happens to hold them."""

from __future__ import annotations

from hashlib import blake2b

import numpy as np
import pyarrow as pa

from graphreplay.querylog import fingerprints
from graphreplay.querylog.fingerprints import Fingerprinter
from graphreplay.storage.objects import OBJECTS
from graphreplay.storage.store import Store

_ROWS_AT_ONCE = 1 << 18


def row_hashes(table: pa.Table) -> fingerprints.Hashes:
    """Columns of Python's objects are left out, as two processes may spell one differently."""
    hashes = np.zeros(len(table), np.uint64)
    names = [field.name for field in table.schema if field.type != OBJECTS]
    for first in range(0, len(table) if names else 0, _ROWS_AT_ONCE):
        rows = table.slice(first, _ROWS_AT_ONCE)
        fields = {name: Fingerprinter().arrow(rows[name]) for name in names}
        hashes[first : first + len(rows)] = fingerprints.records("map", len(rows), fields).exact
    return hashes


def digest_of(store: Store) -> str:
    """It is the same for two stores if they have the same rows under the same numbers."""
    digest = blake2b(digest_size=16)
    for table in (*store.nodes, *store.edges):
        digest.update(repr((table.size, table.types)).encode(errors="surrogatepass"))
        digest.update(row_hashes(table.properties).data)
    for nodes in store.nodes:
        digest.update(repr(nodes.labels).encode(errors="surrogatepass"))
        digest.update(row_hashes(pa.table({"key": nodes.keys})).data)
    for edges in store.edges:
        digest.update(edges.type.encode(errors="surrogatepass"))
        for ordinals in (edges.sources, edges.targets):
            digest.update(np.ascontiguousarray(store.memory.to_host(ordinals)).data)
    return digest.hexdigest()
