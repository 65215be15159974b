"""The lists that one aggregate collects take its rows in the same order, so they can be zipped."""

import numpy as np
import pytest

import graphreplay as gr

EDGES = 30_000


@pytest.mark.parametrize("order", ["", "WITH a, r, b ORDER BY b.id % 2"])
def test_collected_lists_line_up(device, order):
    numbers = np.arange(EDGES)
    edges = {"src": numbers % 3, "dst": numbers, "double": 2 * numbers}
    graph = gr.Graph.from_frames(None, edges, device=device)
    query = f"MATCH (a)-[r]->(b) {order} RETURN a.id, collect(b.id), collect(r.double)"

    rows = sorted(graph.query(query).rows())

    assert [sorted(targets) for _, targets, _ in rows] == [[*range(n, EDGES, 3)] for n in range(3)]
    assert all(doubles == [2 * target for target in targets] for _, targets, doubles in rows)
