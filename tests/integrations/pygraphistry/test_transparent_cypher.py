"""Cypher strings in transparent mode, against plain PyGraphistry."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import graphreplay as gr
from graphreplay.integrations.pygraphistry import joins
from graphreplay.integrations.pygraphistry.cypher import read_cypher, reasons

pytestmark = pytest.mark.many_shapes

graphistry = pytest.importorskip("graphistry")

IS_PANDAS_OLD = int(pd.__version__.partition(".")[0]) < 3
BINDINGS = ("_node", "_source", "_destination", "_edge", "_point_title")
SEED = "(a {id: $seed})"
ALLOWED = [[], [joins.MISORDERED]] if joins.can_misorder() else [[]]

COVERED = [
    # A lone node
    f"MATCH {SEED} RETURN a",
    "MATCH (a:P) WHERE a.score IS NULL OR NOT a.v >= $cut RETURN a.word, a.id AS id",
    "MATCH (a) RETURN a.word AS w, count(*) AS k, avg(a.score) AS mean ORDER BY k DESC",
    # The shortcuts
    f"MATCH {SEED}-[r]->(b) RETURN b.id, b.word",
    "MATCH (a {v: $cut})<-[r:K]-(b) RETURN a.id AS x, r.w AS w ORDER BY w DESC SKIP 1 LIMIT $top",
    "MATCH (a)-->(b) WHERE b.id IN $ids RETURN count(*) AS k, b.type AS t",
    "MATCH (a:P)-[:K|L]->()-->(b) RETURN count(*)",
    # Joins
    f"MATCH {SEED}-[r]-(b) WHERE b.word STARTS WITH 'a' RETURN b",
    f"MATCH {SEED}-->()<--(b) RETURN DISTINCT b.rank, b.seen",
    f"MATCH {SEED}-[*1..3]-(b) RETURN b.id",
    f"MATCH {SEED}-[:K*1..2]->(b) RETURN DISTINCT b ORDER BY b.score DESC",
    "MATCH (a)-[r]-()-->(b) WHERE a.id <> b.id RETURN b.v AS v, sum(r.w) AS s, max(b.rank) AS m",
    "MATCH (a)-->(b) WHERE (a.v < b.v) RETURN a, b LIMIT $top",
    f"MATCH {SEED}<--(b) RETURN sum(b.score), min(b.seen), count(b.rank)",
    # Chains, whose walks may use a relationship again
    f"MATCH {SEED}-->()<--(b) RETURN count(DISTINCT b.id) AS k",
    "MATCH (a:Q)-[r]->(b) RETURN r.w, r.type",
]

UNSUPPORTED = [
    ("MATCH (a)-[*3]->(b) RETURN b.id", reasons.LENGTH),
    ("MATCH (a)-[*1..3]->(b) RETURN b", reasons.LENGTH),
    ("MATCH (a)-->(b)-->(c), (a)-->(c) RETURN count(*)", reasons.PATTERN),
    ("MATCH (a) OPTIONAL MATCH (a)-->(b) RETURN a.id, b.id", reasons.CLAUSES),
    ("MATCH (a)-[r]->(b) RETURN a.id, r.w ORDER BY r.w", reasons.ORDER),
    ("MATCH (a)-->(b) WHERE a.id <> b.id RETURN b.id", reasons.SAME_PATH),
    ("MATCH (a:P:Q)-->(b) RETURN count(DISTINCT b)", reasons.PATTERN),
    ("MATCH (a) RETURN a.id OFFSET 1", reasons.SPELLING),
    ("MATCH (a) RETURN a.missing", reasons.UNKNOWN),
    ("MATCH (a {v: 'one'}) RETURN a.id", reasons.VALUE),
    ("MATCH (a {v: $missing}) RETURN a.id", reasons.VALUE),
    ("MATCH (a) WHERE a.word > '2024-01-01' RETURN a.id", reasons.VALUE),
    ("MATCH (a) RETURN collect(a.id)", reasons.RETURN),
    ("MATCH (v)-->(b) RETURN v.id", reasons.NAMES),
]


def random_frames(seed, size):
    """With a hub, parallel edges, self-loops, a dangling edge, and indexes in no order."""
    rng = np.random.default_rng(seed)

    def draw(pool, count, dtype):
        return pd.Series([pool[i] for i in rng.integers(len(pool), size=count)], dtype=dtype)

    ids = rng.permutation(size).tolist()
    nodes = {
        "v": draw(range(4), size, "int64"),
        "type": draw("PQ", size, "category"),
        "id": ids,
        "score": draw([0.5, 1.5, 2.25, None], size, "float64"),
        "rank": draw([1, 2, 3, None], size, "Int64"),
        "word": draw(["ab", "abc", "b", "", "é", None], size, object if seed % 2 else "str"),
        "seen": draw(["2024-01-01", "2025-06-15", None], size, "datetime64[us]"),
    }
    ends = [*ids, *[0] * 4]
    edges = {
        "src": [0, 0, 1, 0, *draw(ends, 2 * size, "int64")],
        "dst": [1, 1, 1, size, *draw(ends, 2 * size, "int64")],
        "eid": rng.permutation(2 * size + 4),
        "w": draw(range(4), 2 * size + 4, "int64"),
        "type": draw("KL", 2 * size + 4, "str"),
    }
    frames = pd.DataFrame(nodes), pd.DataFrame(edges)
    return [frame.set_axis(rng.permutation(len(frame))) for frame in frames]


def graph_of(nodes, edges, **bindings):
    return graphistry.edges(edges, "src", "dst").nodes(nodes, "id").bind(**bindings)


def outcome(g, text, params):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = g.gfql(text, params=params)
        except Exception as error:
            result = error
    return result, [str(warning.message) for warning in caught]


def compare(g, text, params, device):
    """The reasons for falling back, once both answers have proved to be the same."""
    want, warned = outcome(g, text, params)
    with gr.accelerate(device=device) as report:
        got, also_warned = outcome(g, text, params)
    assert (type(got), also_warned) == (type(want), warned)
    if not isinstance(want, Exception):
        assert_frame_equal(got._nodes, want._nodes, check_exact=True)
        assert_frame_equal(got._edges, want._edges, check_exact=True)
        assert [getattr(got, name) for name in BINDINGS] == [getattr(want, n) for n in BINDINGS]
    assert report.accelerated + report.fallbacks == 1
    if IS_PANDAS_OLD:
        assert list(report.reasons) == [reasons.OLD_PANDAS]
        pytest.skip(reasons.OLD_PANDAS)
    if reasons.OLD_PYGRAPHISTRY in report.reasons:
        assert graphistry.__version__.startswith("0.60.")
        pytest.skip(reasons.OLD_PYGRAPHISTRY)
    return list(report.reasons)


@pytest.mark.parametrize("text", COVERED)
def test_covered_queries(text, device):
    plain = graph_of(*random_frames(0, 30), point_title="word")
    bound = graph_of(*random_frames(1, 30), edge="eid")
    for g, seed in ((plain, 0), (plain, 7), (plain, -1), (bound, 0)):
        params = {"seed": seed, "ids": [seed, 1, 5] * (seed >= 0), "cut": seed % 4, "top": 6}
        assert compare(g, text, params, device) in ALLOWED


@pytest.mark.parametrize(("text", "reason"), UNSUPPORTED)
def test_unsupported_queries(text, reason, device):
    assert compare(graph_of(*random_frames(0, 8)), text, None, device) == [reason]


@pytest.mark.parametrize(
    ("tail", "is_at_risk"),
    [
        ("(a)-->(b) RETURN a.id, b.id", True),
        ("(a)-[r]->(b) RETURN b.id, count(*)", True),
        ("(a {id: 4})-->()-->(b) RETURN b.id", True),
        ("(a {id: 4})-[*1..2]->(b) RETURN b.id", True),
        ("(a)-->(b) WHERE (b.id <> 0) RETURN a.id, b.id", True),
        # The order is settled otherwise, or no merge keeps the length without being one-to-one.
        ("(a)-->(b) RETURN b.id ORDER BY b.id", False),
        ("(a)-->(b) WHERE (a.id <> 0) RETURN a.id, b.id", False),
        ("(a)<--(b) WHERE a.id < 3 RETURN a.id, b.id LIMIT 9", False),
    ],
)
def test_merges_that_keep_their_length(tail, is_at_risk, device):
    """Six nodes have six edges, and the three that 4 reaches have three."""
    edges = pd.DataFrame({"src": [4, 4, 1, 4, 1, 2], "dst": [2, 1, 3, 0, 4, 5]})
    expected = [joins.MISORDERED] if is_at_risk and joins.can_misorder() else []
    g = graph_of(pd.DataFrame({"id": range(6)}), edges)
    assert compare(g, f"MATCH {tail}", None, device) == expected


def test_a_seeded_hop_keeps_the_node_index_unless_a_node_repeats(device):
    nodes = pd.DataFrame({"id": [2, 1, 0], "v": [5, 6, 7]}, index=[30, 20, 10])
    g = graph_of(nodes, pd.DataFrame({"src": [0, 0, 1, 1, 1], "dst": [1, 2, 0, 2, 0]}))
    for seed in range(3):
        assert compare(g, f"MATCH {SEED}-->(b) RETURN b", {"seed": seed}, device) == []


def test_a_graph_without_a_node_frame(device):
    edges = pd.DataFrame({"src": ["x", "y", "x"], "dst": ["z", "x", "y"]})
    g, text = graphistry.edges(edges, "src", "dst"), f"MATCH {SEED}--(b) RETURN b.id"
    assert compare(g, text, {"seed": "x"}, device) == []
    assert compare(g, text, {"seed": "nobody"}, device) == [reasons.NO_NODES]
    assert compare(g.bind(node="id"), text, {"seed": "x"}, device) == [reasons.NO_NODES]


def test_repeated_edge_ids_matter_only_if_an_edge_dangles(device):
    nodes, text = pd.DataFrame({"id": [0, 1, 2]}), "MATCH (a)--(b) RETURN count(*)"
    for last, expected in ((2, []), (9, [reasons.EDGE_IDS])):
        edges = pd.DataFrame({"src": [0, 0, 1], "dst": [1, last, 2]}, index=[0, 0, 1])
        assert compare(graph_of(nodes, edges), text, None, device) == expected


@pytest.mark.parametrize(
    ("cells", "result", "reason"),
    [
        ([1, 2**53 + 1, 3], "b.x", reasons.CONTENT),
        (["[10]", "[9]", "[]"], "b.x AS y ORDER BY y", reasons.CONTENT),
        ([0.1, 0.2, 0.3], "sum(b.x)", reasons.INEXACT_SUM),
        (pd.Categorical([*"abc"], categories=[*"cab"]), "b.x AS y ORDER BY y", reasons.DTYPE),
    ],
)
def test_cells_that_pandas_treats_differently(cells, result, reason, device):
    nodes = pd.DataFrame({"id": [0, 1, 2], "x": cells})
    g = graph_of(nodes, pd.DataFrame({"src": [0, 1], "dst": [1, 2]}))
    assert compare(g, f"MATCH (a)-->(b) RETURN {result}", None, device) == [reason]


def test_masks_that_pandas_cannot_combine(device):
    nodes, edges = random_frames(0, 30)
    g = graph_of(nodes.astype({"word": "string[pyarrow]"}), edges)
    assert compare(g, "MATCH (a {rank: 1, word: 'b'}) RETURN count(*)", None, device) == [
        reasons.DTYPE
    ]


def test_edits_in_place_show(device):
    nodes, edges = random_frames(0, 30)
    g, text = graph_of(nodes, edges), f"MATCH {SEED}-[r]->(b) RETURN b.id, b.word"
    assert compare(g, text, {"seed": 0}, device) == []
    nodes.loc[nodes["id"] == 1, "word"] = "edited"
    edges.iloc[1, edges.columns.get_loc("dst")] = 2
    assert compare(g, text, {"seed": 0}, device) == []


@pytest.mark.skipif(IS_PANDAS_OLD, reason=reasons.OLD_PANDAS)
def test_keys_follow_shapes_and_types_but_not_values():
    def key(value, params=None):
        return read_cypher(f"MATCH (a {{v: {value}}}) RETURN a.id", params).key

    assert key(1) == key(2) == key("$v", {"v": 3})
    assert key(1) != key(1.5)
