"""Cypher strings in transparent mode, against plain PyGraphistry."""

import numpy as np
import pandas as pd
import pytest
from support import graphistry_frames
from support.graphistry_cypher import compare, random_frames, random_params, random_text
from support.graphistry_frames import plotter

import graphreplay as gr
from graphreplay.integrations.pygraphistry.cypher_strings import requests, tables
from graphreplay.integrations.pygraphistry.graph_cache import cached_graph_of

pytestmark = pytest.mark.many_shapes

graphistry = pytest.importorskip("graphistry")
if graphistry.__version__.startswith("0.60."):
    pytest.skip("Cypher falls back on this version", allow_module_level=True)

SEED = "(a {id: $seed})"
PARAMS = {"seed": 0, "ids": [0, 1, 5], "cut": 1, "top": 4}

COVERED = [
    f"MATCH {SEED} RETURN a",
    f"MATCH {SEED}-[r]-(b) WHERE b.word STARTS WITH 'a' RETURN b",
    f"MATCH {SEED}-[*1..3]-(b) RETURN b.id // with a comment",
    f"MATCH {SEED}-->()<--(b) RETURN count(DISTINCT b.id) AS k",
    "MATCH (a:P)-[:K|L]->()-->(b) RETURN count(*)",
    "MATCH (a)-[r]->(b) RETURN type(r) AS t, toUpper(a.word) AS w, avg(b.v) AS m",
    "MATCH (a)-[:K]->(b), (a)-[:L]->(c) WHERE b.v >= $cut RETURN a.id AS x, collect(c.v) AS y",
    "MATCH (a)-->(b) WITH a, count(*) AS n WHERE n > $cut RETURN a.id AS x, n ORDER BY n DESC, x",
    "MATCH (a)-->(b) WITH a.id AS x, count(*) AS n ORDER BY n DESC, x LIMIT $top RETURN x, n",
    f"MATCH {SEED} WITH a MATCH (a)-[:K]->(c) RETURN c.id AS x",
    f"MATCH {SEED}-->(b) OPTIONAL MATCH (b)-[:K]->(c) RETURN b.id AS x, c.word AS y",
    "MATCH (a:P) UNWIND $ids AS n RETURN a.id AS x, n",
    "MATCH (a:P) RETURN a.v AS x UNION MATCH (a:Q) RETURN a.v AS x",
    "MATCH (a) WHERE (a)-[:K]->() RETURN a.id AS x",
]

DIFFERENT = {
    "MATCH (a)-[*3]->(b) RETURN b.id": "a variable length",
    "MATCH (a)-->(b) RETURN b.v + 1 AS x": "returns once",
    "MATCH (a)-->(b) WHERE a.id <> b.id RETURN b.id": "a comparison of two variables",
    "MATCH (a)-->(b) WHERE a.v > 1 OR b:P RETURN a.id, b.id": "a label test",
    "MATCH (a)-[r]->(b) RETURN a.id, r.w ORDER BY r.w": "refuses",
    "MATCH (a) RETURN a.id LIMIT 1": "without ORDER BY",
    "MATCH (a) RETURN a.id AS x, a.flag AS y ORDER BY y LIMIT 1": "rows that tie",
    "MATCH (a) RETURN a.missing": "no column holds",
    "MATCH (a) RETURN a.v / 2": "division of integers",
    "MATCH (a {v: $missing}) RETURN a.id": "a missing parameter",
    "MATCH (a)-[:K {type: 'L'}]->(b) RETURN count(*)": "two tests of one column",
    "MATCH (a) UNWIND [] AS x RETURN x": "an empty list",
    "MATCH (a) RETURN a.id AS x, size(a.word) AS y ORDER BY x LIMIT 2": "computed integers",
    "MATCH (a) RETURN a.id AS x ORDER BY x LIMIT 0": "no rows after a join or a cut",
    "MATCH (a) RETURN labels(a)": "the function labels()",
}


@pytest.fixture(autouse=True)
def _sampled(monkeypatch):
    """A small graph is otherwise its own sample, so that no first answer could be wrong."""
    monkeypatch.setattr(requests, "SMALL_GRAPH", 0)


@pytest.mark.parametrize("text", COVERED)
def test_covered_queries(text, device):
    plain = plotter(*random_frames(0, 30)).bind(point_title="word")
    for g in (plain, plain.gfql_index_all(), plotter(*random_frames(1, 30)).bind(edge="eid")):
        assert compare(g, text, PARAMS, device) is None


@pytest.mark.parametrize("text", [COVERED[n] for n in (0, 4, 7, 12)])
def test_polars(text, device):
    polars = pytest.importorskip("polars")
    frames = random_frames(3, 30)
    assert compare(plotter(*map(polars.from_pandas, frames)), text, PARAMS, device) is None
    assert compare(plotter(*frames), text, PARAMS, device, engine="polars") is None


@pytest.mark.parametrize(("text", "feature"), DIFFERENT.items())
def test_a_fallback_names_its_feature(text, feature, device):
    assert feature in compare(plotter(*random_frames(0)), text, None, device)


@pytest.mark.parametrize("first", [0, 12])
def test_random_queries(first, device):
    reasons = []
    for seed in range(first, first + 12):
        g, text = plotter(*random_frames(seed)), random_text(seed)
        reasons += [compare(g, text, random_params(seed + turn), device) for turn in range(2)]
    assert None in reasons


@pytest.mark.parametrize("total", ["sum(x) + 1", "sum(x)", "max(x)"])
@pytest.mark.parametrize("cuts", [(999, 0, 299, 250), (250, 299, 999, 0)])
def test_a_total_of_no_rows_has_a_layout_of_its_own(total, cuts, device):
    nodes = pd.DataFrame({"id": range(301), "x": [0.25] * 300 + [None]})
    g = plotter(nodes, pd.DataFrame({"src": [0], "dst": [1]}))
    for start in ("WHERE a.id > $cut WITH a.x AS x", "WITH a.id AS i, a.x AS x WHERE i > $cut"):
        text = f"MATCH (a) {start} RETURN {total} AS s"
        assert None in [compare(g, text, {"cut": cut}, device) for cut in cuts]


def test_a_column_is_named_by_its_own_parameter(device):
    g = plotter(*random_frames(0))
    for name in "xy":
        assert compare(g, f"MATCH (a) RETURN a.v + ${name}", {name: 1}, device) is None


def test_a_subgraph(device):
    g, text = plotter(*random_frames(0)), "GRAPH { MATCH (a {id: $id})-[r]->(b) WHERE b.v > 0 }"
    report = graphistry_frames.compare(lambda: g.gfql(text, params={"id": 0}), device)
    assert report.accelerated == 1


def test_a_seeded_hop_keeps_the_node_index_unless_a_node_repeats(device):
    nodes = pd.DataFrame({"id": [2, 1, 0], "v": [5, 6, 7]}, index=[30, 20, 10])
    g = plotter(nodes, pd.DataFrame({"src": [0, 0, 1, 1, 1], "dst": [1, 2, 0, 2, 0]}))
    for seed in range(3):
        assert compare(g, f"MATCH {SEED}-->(b) RETURN b", {"seed": seed}, device) is None


def test_a_graph_without_a_node_frame(device):
    g = plotter(None, pd.DataFrame({"src": ["x", "y", "x"], "dst": ["z", "x", "y"]}))
    assert compare(g, f"MATCH {SEED}--(b) RETURN b.id", {"seed": "x"}, device) is None
    for each, seed in ((g, "nobody"), (g.bind(node="id"), "x")):
        compare(each, f"MATCH {SEED}--(b) RETURN b.id", {"seed": seed}, device)


def test_a_repeated_edge_index_matters_only_if_an_edge_dangles(device):
    nodes, text = pd.DataFrame({"id": [0, 1, 2]}), "MATCH (a)--(b) RETURN count(*)"
    for last in (2, 9):
        edges = pd.DataFrame({"src": [0, 0, 1], "dst": [1, last, 2]}, index=[0, 0, 1])
        assert (compare(plotter(nodes, edges), text, None, device) is None) == (last == 2)


@pytest.mark.parametrize(
    ("cells", "result", "feature"),
    [
        ([1, 2**53 + 1, 3], "b.x", "past 2**53"),
        (["[10]", "[9]", "[]"], "b.x AS y ORDER BY y", "look like times or lists"),
        ([0.1, 0.2, 0.3], "sum(b.x)", "order of adding"),
        (pd.Categorical([*"abc"], categories=[*"cab"]), "b.x AS y ORDER BY y", "the order of"),
    ],
)
def test_cells_that_pandas_treats_differently(cells, result, feature, device):
    nodes = pd.DataFrame({"id": [0, 1, 2], "x": cells})
    g = plotter(nodes, pd.DataFrame({"src": [0, 1], "dst": [1, 2]}))
    assert feature in compare(g, f"MATCH (a)-->(b) RETURN {result}", None, device)


def test_edits_in_place_show(device):
    nodes, edges = random_frames(0, 30)
    g, text = plotter(nodes, edges), f"MATCH {SEED}-[r:K|L]->(b) RETURN b.id, b.word, r.w"
    assert compare(g, text, PARAMS, device) is None
    nodes.loc[nodes["id"] == 1, "word"] = "edited"
    assert compare(g, text, PARAMS, device) is None
    edges["w"].array[0] = 9
    assert compare(g, text, PARAMS, device) is None


def test_a_small_graph_checks_the_first_answer(device, monkeypatch):
    monkeypatch.setattr(requests, "SMALL_GRAPH", 1000)
    monkeypatch.setattr(tables, "_in_pandas", lambda cells, dtype: cells.to_numpy() + 1)
    assert "differs" in compare(plotter(*random_frames(0)), "MATCH (a) RETURN a.v", None, device)


def test_a_literal_of_a_kind_gets_its_own_adjacency(device):
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(0, 999, (12_000, 2)), columns=["src", "dst"])
    edges["rel"] = rng.choice(["knows", "likes"], len(edges))
    g = plotter(pd.DataFrame({"id": range(999)}), edges)
    for rel, least in (("knows", 5), ("likes", 5), ("knows", 70)):
        text = f"MATCH (a)-[{{rel: '{rel}'}}]->(b) WHERE a.id > {least} RETURN count(*) AS k"
        assert compare(g, text, None, device) is None
    assert {key[3] for key in cached_graph_of(g, device).store.caches.partial} == {"knows", "likes"}


def test_keys_follow_shapes_and_types_but_not_values():
    def key(value, params=None):
        return requests.CypherRequest(f"MATCH (a {{v: {value}}}) RETURN a.id", params).key

    assert key(1) == key(2) == key("$v", {"v": 3})
    assert key(1) != key(1.5)


def test_no_matches_keep_pygraphistrys_edge_binding(device):
    """It keeps the binding if the pattern matched and WHERE dropped all, and else it does not."""
    edges = pd.DataFrame({"src": [1], "dst": [2], "eid": [7]})
    nodes = pd.DataFrame({"id": [1, 2], "v": [0, 0]})
    g = graphistry.edges(edges, "src", "dst", edge="eid").nodes(nodes, "id")
    text = "MATCH (a {id: $seed})-->(b) WHERE b.v >= $cut RETURN b"

    def bindings():
        return [g.gfql(text, params={"seed": seed, "cut": 1})._edge for seed in (3, 1)]

    expected = bindings()
    with gr.accelerate(device=device):
        assert bindings() == expected
