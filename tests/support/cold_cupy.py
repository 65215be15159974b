"""Queries that read tables on a GPU, by a clock that runs only while CuPy compiles.

CUPY_CACHE_DIR=EMPTY_FOLDER python tests/support/cold_cupy.py
"""

import os
from pathlib import Path

import numpy as np

import graphreplay as gr
from graphreplay.capture.devices import open_backend
from graphreplay.common import deadline
from support.device_columns import COLUMNS, on_device, table
from support.gfql_wire import call, forward, let, lt, n, ref

SIZE = 3000
PARTS = [0, 1, 200, 600, SIZE]
"""Some of CuPy's functions have other kernels for short arrays."""


def compiled():
    return len([*Path(os.environ["CUPY_CACHE_DIR"]).iterdir()])


def load(key):
    memory, rows = open_backend("cuda").memory, np.arange(SIZE)
    ids = [*map(key, rows)]
    nodes = {f"v{n}": on_device(memory, c.take(rows % len(c))) for n, c in enumerate(COLUMNS)}
    nodes |= table(memory, id=ids, k=rows)
    return gr.Graph.from_frames(nodes, table(memory, src=ids, dst=ids[::-1]), device="cuda")


def main():
    deadline.perf_counter = lambda: 1e4 * compiled()
    for text in ("size(keys(coalesce(a, 0)))", "size(toStringList([p, 1]))"):
        assert len(load(int).query(f"MATCH p = (a)-->() RETURN {text}", timeout=1000)) == SIZE
    for graph in map(load, (int, str)):
        assert len(graph.gfql([call("get_degrees")], timeout=1000).nodes) == SIZE
        for size in PARTS:
            query = let(a=[n({"k": lt(size)}), forward(), n()], b=ref("a", n(), forward(), n()))
            assert len(graph.gfql(query, timeout=1000).edges) == size
    print(compiled())


if __name__ == "__main__":
    main()
