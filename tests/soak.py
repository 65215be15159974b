"""Mixed replays for a long time, with the memory in use after each tenth of them.

python tests/soak.py REPLAYS [DEVICE]
"""

import contextlib
import gc
import os
import sys
from pathlib import Path

import numpy as np

import graphreplay as gr

SIZE = 1000
NEXT = "MATCH (a {id: $id})-->(b) RETURN b.name AS name ORDER BY name"
REACH = "MATCH (a {id: $id})-[*1..2]->(b) WHERE NOT b.name IN $names RETURN count(DISTINCT b)"
SHARE = "MATCH (a {id: $id}) RETURN a, 60 / (a.id % 3)"
ON_HOST = "MATCH (a {id: $id}) RETURN keys(coalesce(a, 0))"


def replays(device):
    """Yields after each one. Half are the plainest call, and the rest of eight other kinds."""
    rng = np.random.default_rng(0)
    nodes = {"id": range(SIZE), "name": [f"n{n}" for n in range(SIZE)]}
    edges = {"src": rng.integers(0, SIZE, 5 * SIZE), "dst": rng.integers(0, SIZE, 5 * SIZE)}
    graph = gr.Graph.from_frames(nodes, edges, device=device)
    others = [
        lambda given: graph.query(NEXT, given, timeout=600, mode="stepped").to_arrow(),
        lambda given: graph.query(REACH, given).rows(),
        lambda given: graph.query(SHARE, given).rows(),
        lambda given: graph.query(ON_HOST, given).rows(),
        lambda given: graph.prepare(NEXT).submit(given).result().rows(),
        lambda given: graph.prepare(NEXT).many([given] * 3).to_arrow(),
        lambda given: graph.run_all([(NEXT, given), (SHARE, given)])[0].rows(),
        lambda given: graph.gfql([{"type": "Node", "filter_dict": {"id": given["id"]}}]).nodes,
    ]
    plain = [lambda given: graph.query(NEXT, given).rows()] * len(others)
    while True:
        for call in plain + others:
            node = int(rng.integers(SIZE))
            with contextlib.suppress(gr.QueryError):  # a third of SHARE's divide by zero
                call({"id": node, "names": [f"n{node}"] * (1 + node % 50)})
            yield


def in_use(device):
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    figures = {"host bytes": resident, "Python's blocks": sys.getallocatedblocks()}
    if device != "cpu":
        import cupy

        free, total = cupy.cuda.runtime.memGetInfo()
        figures["device bytes"] = total - free
    return figures


def soak(count, device):
    each = replays(device)
    for _ in range(10):
        for _ in range(count // 10):
            next(each)
        yield in_use(device)


if __name__ == "__main__":
    for figures in soak(int(sys.argv[1]), sys.argv[2] if sys.argv[2:] else "cpu"):
        print(", ".join(f"{value:,} {name}" for name, value in figures.items()), flush=True)
