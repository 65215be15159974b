"""What a search leaves in its queue must not be read after the next chunk has reused it."""

import numpy as np
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import tuned

pytestmark = pytest.mark.quick

SIZE = 40


@pytest.fixture
def ring(device):
    ids = np.arange(SIZE)
    with tuned(first_rows=2, chunk_rows=4):
        edges = {"src": ids, "dst": (ids + 1) % SIZE, "n": ids}
        return gr.Graph.from_frames({"id": ids}, edges, device=device)


def steps_from(start):
    return [(start + step) % SIZE for step in range(3)]


def test_paths_outlast_a_sort(ring):
    query = "MATCH (a)-[rs*3]->() RETURN a.id, [r IN rs | r.n] ORDER BY a.id"
    assert ring.query(query).rows() == [(start, steps_from(start)) for start in range(SIZE)]


def test_paths_outlast_a_later_start_from_a_list(ring):
    query = """
        MATCH (a)-[rs*3]->(b), (c) WHERE c IN [b, b]
        RETURN a.id, [r IN rs | r.n], c.id ORDER BY a.id
    """
    expected = [(start, steps_from(start), (start + 3) % SIZE) for start in range(SIZE)]
    assert ring.query(query).rows() == expected
