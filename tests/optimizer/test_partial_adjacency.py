"""An equality on a column of kinds gets its own adjacency, and changes no answer."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import tuned

pytestmark = pytest.mark.many_shapes
PEOPLE, NODES, EDGES = 4000, 5000, 30_000


def frames(seed=0):
    """Only people know each other. Anything is liked, and some edges have no kind."""
    rng = np.random.default_rng(seed)
    rel = rng.choice(np.array(["knows", "likes", None]), EDGES, p=[0.5, 0.4, 0.1])
    sources = rng.integers(0, PEOPLE, EDGES)
    targets = np.where(
        rel == "knows", rng.integers(0, PEOPLE, EDGES), rng.integers(0, NODES, EDGES)
    )
    targets[:50] = sources[:50]
    kinds = ["person"] * PEOPLE + ["post", "photo"] * ((NODES - PEOPLE) // 2)
    nodes = {"id": np.arange(NODES), "kind": kinds, "age": rng.integers(0, 80, NODES)}
    edges = {"src": sources, "dst": targets, "rel": pa.array(rel), "w": rng.integers(0, 99, EDGES)}
    return pa.table(nodes), pa.table(edges)


def plain(nodes, edges):
    with tuned(statistics=lambda store: None):
        return gr.Graph.from_frames(nodes, edges, device="cpu")


@pytest.fixture(scope="module")
def graphs(device):
    return gr.Graph.from_frames(*frames(), device=device), plain(*frames())


def assert_same(graph, other, text):
    assert Counter(graph.query(text).rows()) == Counter(other.query(text).rows())


@pytest.mark.parametrize(
    "text",
    [
        "(a {kind: 'person'})-[{rel: 'knows'}]->(b {kind: 'person'}) RETURN b.id, count(*)",
        "(a)-[{rel: 'likes'}]->(b {kind: 'post'}) RETURN a.id, count(*)",
        "(a)-[{rel: 'knows'}]-(b)-[{rel: 'knows'}]-(c {kind: 'person'}) RETURN count(*)",
        "(a)-[{rel: 'knows'}]->(b)<-[{rel: 'likes'}]-(c) WHERE a.age < 9 RETURN count(*)",
        "(a)<-[]-(b)-[{rel: 'likes'}]->(c) WHERE a.age < 9 RETURN count(*)",
        "(a)<-[{rel: 'likes'}]-(b)-->(c) WHERE a.age < 9 RETURN count(*)",
        "(a)-[r]->(b)-[{rel: 'knows'}]->(a) WHERE 'knows' = r.rel AND r.w < 9 RETURN r.w",
        "(a {id: 7})-[*1..3 {rel: 'knows'}]-(b) RETURN count(DISTINCT b)",
        "(a) WHERE a.age = 3 RETURN a.id, COUNT { (a)-[{rel: 'likes'}]->() }",
        "(a) WHERE a.age = 3 OPTIONAL MATCH (a {kind: 'person'})<-[{rel: 'knows'}]-(b) RETURN b.id",
        "(a)-[{rel: 'absent'}]->(b {kind: 'post'}) RETURN count(*)",
    ],
)
def test_it_is_chosen_and_changes_no_answer(graphs, text):
    assert "{rel: '" in graphs[0].explain(f"MATCH {text}")
    assert_same(*graphs, f"MATCH {text}")


def test_a_test_of_an_end_goes_only_if_it_is_implied(graphs):
    text = "MATCH (a {{kind: 'person'}})-[{{rel: '{}'}}]->(b {{kind: 'person'}}) RETURN count(*)"
    knows, likes = (graphs[0].explain(text.format(rel)) for rel in ("knows", "likes"))
    assert ("kind" in knows, "a.kind" in likes, "b.kind" in likes) == (False, False, True)
    for rel in ("knows", "likes", "knows", "absent"):  # texts of one template
        assert_same(*graphs, text.format(rel))


def test_a_snapshot_gets_its_own(graphs):
    text = "MATCH ()-[{rel: 'knows'}]->(b {kind: 'person'}) RETURN count(*)"
    (nodes, edges), graph = frames(), graphs[0]
    assert_same(*graphs, text)
    demoted = nodes.set_column(1, "kind", pa.array(["post"] * 99 + ["person"] * (NODES - 99)))
    assert_same(graph.with_tables(nodes=demoted), plain(demoted, edges), text)
    both = pa.concat_tables([edges, more := frames(1)[1]])
    assert_same(graph.with_tables(edges=more, append=True), plain(nodes, both), text)
