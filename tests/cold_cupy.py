"""Queries that read tables on a GPU, by a clock that runs only while CuPy compiles.

CUPY_CACHE_DIR=EMPTY_FOLDER python tests/cold_cupy.py
"""

import os
from pathlib import Path

import numpy as np
from gfql_wire import call, forward, let, n, ref
from test_device_columns import COLUMNS, on_device, table

import graphreplay as gr
from graphreplay.capture.devices import open_backend
from graphreplay.replay import countdown

SIZE = 600
GFQL = [
    [call("get_degrees")],
    let(a=[n({"k": 1}), forward(), n()], b=ref("a", n(), forward(), n())),
]
CYPHER = ["MATCH (n) RETURN size(keys(n))", "MATCH p = ()-->() RETURN size(toStringList([p, 1]))"]


def compiled():
    return len([*Path(os.environ["CUPY_CACHE_DIR"]).iterdir()])


def graph(key):
    memory, rows = open_backend("cuda").memory, np.arange(SIZE)
    ids = [*map(key, rows)]
    nodes = {f"v{n}": on_device(memory, c.take(rows % len(c))) for n, c in enumerate(COLUMNS)}
    nodes |= table(memory, id=ids, k=rows % 3)
    return gr.Graph.from_frames(nodes, table(memory, src=ids, dst=ids[::-1]), device="cuda")


if __name__ == "__main__":
    countdown.perf_counter = lambda: 1e4 * compiled()
    for text in CYPHER:
        print(len(graph(int).query(text, timeout=1000)))
    for key in (int, str):
        for query in GFQL:
            print(len(graph(key).gfql(query, timeout=1000).edges))
    assert compiled()
