"""A pickled answer reads as the original does, and holds none of the rest of its graph."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from support.gfql_wire import chain, edge, n

import graphreplay as gr

SIZE = 20_000
PATHS = "MATCH p = (a {id: $id})-[r]->(b) RETURN a, r, p, b.name AS name"


@pytest.fixture(scope="module")
def ring(device):
    ids = np.arange(SIZE)
    nodes = {"id": ids, "name": [f"node {key}" for key in ids]}
    return gr.Graph.from_frames(
        nodes, {"src": ids, "dst": np.roll(ids, -1), "w": ids}, device=device
    )


def copy_of(answer):
    pickled = pickle.dumps(answer)
    assert len(pickled) < SIZE
    return pickle.loads(pickled)


@pytest.mark.parametrize("text", [PATHS, "PROFILE " + PATHS, PATHS + " ORDER BY [a, [1]]"])
def test_a_result(text, ring):
    copy = copy_of(copy_of(result := ring.query(text, {"id": 7})))
    assert copy.rows() == result.rows()
    assert copy.to_arrow() == result.to_arrow()
    assert copy.stats == result.stats


def test_its_entities_still_make_a_graph_and_serve_as_parameters(ring):
    copy = copy_of(ring.query(PATHS, {"id": 7}))
    assert [*copy.to_graph().to_networkx().edges(data="w")] == [(7, 8, 7)]
    assert ring.query("RETURN $r.w", {"r": copy.rows()[0][1]}).rows() == [(7,)]


def test_a_batch(ring):
    answers = ring.prepare(PATHS).many({"id": [7, 9]})
    assert [one.rows() for one in copy_of(answers)] == [one.rows() for one in answers]


def test_a_subgraph(ring):
    copy = copy_of(found := ring.gfql(chain(n({"id": 7}, name="start"), edge("forward"), n())))
    assert (copy.nodes.rows(), copy.edges.rows()) == (found.nodes.rows(), found.edges.rows())
    assert [*copy.to_graph().to_networkx().nodes(data="start")] == [(7, True), (8, False)]


def test_tables_with_no_properties_or_with_nested_dictionaries(device):
    words = pa.array(np.arange(SIZE).astype(str)).dictionary_encode()
    nodes = {"id": np.arange(SIZE), "tags": pa.ListArray.from_arrays(np.arange(SIZE + 1), words)}
    graph = gr.Graph.from_frames(nodes, {"src": [7], "dst": [8]}, device=device)
    copy = copy_of(result := graph.query("MATCH (a)-[r]->() RETURN a, r"))
    assert copy.to_arrow().to_pylist() == result.to_arrow().to_pylist()
    assert dict(copy.to_graph().to_networkx().nodes(data="tags")) == {7: ["7"], 8: ["8"]}
