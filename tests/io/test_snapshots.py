"""`with_tables` gives what loading the new tables would, and shares the rest."""

import gc
import weakref
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import seeded

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

EDGES = "MATCH (a)-[r]->(b) RETURN a.id, labels(a), type(r), r.w, b.id, endNode(r).v"
BACKWARDS = "MATCH (b {id: $id})<-[r]-(a) RETURN a.id, r.w"
NODES = "MATCH (n) RETURN n.id, labels(n), n.v"


def answers(graph, ids=()):
    results = [graph.query(NODES), graph.query(EDGES)]
    results += [graph.query(BACKWARDS, {"id": key}) for key in ids]
    return [sorted(result.rows(), key=repr) for result in results]


def shop(device, **options):
    nodes = [
        gr.Nodes({"id": [1, 2], "v": ["Ann", "Bo"]}, "Person"),
        gr.Nodes({"id": [10, 11], "v": ["pen", "ink"]}, "Item"),
    ]
    edges = [
        gr.Edges({"src": [1], "dst": [2], "w": [5]}, "KNOWS"),
        gr.Edges({"src": [2, 1], "dst": [11, 10], "w": [6, 7]}, "BUYS", target_label="Item"),
    ]
    return gr.Graph(nodes, edges, device=device, **options)


def test_appending_leaves_the_first_graph_as_it_was(device):
    before = answers(graph := shop(device))
    fresh = graph.with_tables(
        [gr.Nodes({"id": [3], "v": ["Cy"]}, "Person")],
        [gr.Edges({"src": [3], "dst": [10], "w": [8]}, "BUYS")],
        append=True,
    )
    assert answers(fresh) == [
        sorted([*before[0], (3, ["Person"], "Cy")], key=repr),
        [*before[1], (3, ["Person"], "BUYS", 8, 10, "pen")],
    ]
    assert answers(graph) == before
    assert fresh.query("CALL degree() YIELD node, degree RETURN sum(degree)").rows() == [(8,)]


def test_edges_follow_their_nodes_to_new_rows(device):
    fresh = shop(device).with_tables(gr.Nodes({"id": [11, 12, 10], "v": ["a", "b", "c"]}, "Item"))
    assert answers(fresh)[1] == [
        (1, ["Person"], "BUYS", 7, 10, "c"),
        (1, ["Person"], "KNOWS", 5, 2, "Bo"),
        (2, ["Person"], "BUYS", 6, 11, "a"),
    ]


def test_edges_that_lose_a_node_dangle(device):
    graph, items = shop(device), gr.Nodes({"id": [11], "v": ["ink"]}, "Item")
    with pytest.raises(gr.DataError, match=r"BUYS.*no Item node has the key 10"):
        graph.with_tables(items)
    with pytest.warns(UserWarning, match="dropped 1 of 2"):
        assert len(graph.with_tables(items, dangling="drop").query(EDGES)) == 2
    with pytest.warns(UserWarning, match="dropped 1 of 2"):
        assert len(shop(device, dangling="drop").with_tables(items).query(EDGES)) == 2


def test_untouched_tables_are_shared_and_the_first_graph_is_let_go(device):
    answers(graph := shop(device))
    fresh = graph.with_tables(gr.Nodes({"id": [3], "v": ["Cy"]}, "Person"), append=True)
    old, new = graph._store, fresh._store
    assert new.nodes[1].properties is old.nodes[1].properties
    assert new.edges[1].forward.neighbour_rows is old.edges[1].forward.neighbour_rows
    assert new.caches.columns
    assert all(column is old.caches.columns[key] for key, column in new.caches.columns.items())
    left = weakref.ref(old)
    del graph, old
    gc.collect()
    assert left() is None


def test_a_table_of_a_new_name_is_added(device):
    fresh = shop(device).with_tables(
        gr.Nodes({"id": [20], "v": ["Oslo"]}, "City"),
        gr.Edges({"src": [1], "dst": [20], "w": [0]}, "LIVES_IN"),
    )
    assert (1, ["Person"], "LIVES_IN", 0, 20, "Oslo") in answers(fresh)[1]
    assert len(answers(fresh)[1]) == 4


def test_tables_of_one_type_are_told_apart_by_their_ends(device):
    def likes(target, label=None):
        return gr.Edges({"src": [1], "dst": [target]}, "LIKES", target_label=label)

    graph = shop(device).with_tables(edges=[likes(2, "Person"), likes(10, "Item")])
    text = "MATCH ()-[:LIKES]->(b) RETURN b.id ORDER BY b.id"
    assert graph.with_tables(edges=likes(11, "Item")).query(text).rows() == [(2,), (11,)]
    with pytest.raises(gr.DataError, match="source_label and target_label"):
        graph.with_tables(edges=likes(11))


@pytest.mark.parametrize(
    ("nodes", "append", "message"),
    [
        (gr.Nodes({"id": [3, 2]}, "Person"), True, "row 1: the graph has a node with the key 2"),
        (gr.Nodes({"id": ["x"]}, "Person"), True, "keys are of type integer"),
        (gr.Nodes({"k": [3]}, "Person", key="k"), True, "keys in 'id'"),
        (gr.Nodes({"id": [3], "v": [1]}, "Person"), True, "column 'v' cannot be appended"),
        ([gr.Nodes({"id": [n]}, "Person") for n in (1, 2)], False, "Give one for each"),
        ({"id": [3]}, True, r"Wrap the nodes in Nodes\(...\)"),
    ],
)
def test_bad_changes(nodes, append, message, device):
    with pytest.raises(gr.DataError, match=message):
        shop(device).with_tables(nodes, append=append)


@pytest.mark.parametrize(
    ("first", "more", "expected"),
    [
        ([1], pd.Series([2.0, None]), [1, 2, None]),
        ([1], [2.5], [1.0, 2.5]),
        (pa.array([1], pa.int8()), [1000], [1, 1000]),
        (pa.array([0.5], pa.float32()), [0.1], [0.5, 0.1]),
        (pd.Categorical(["a"]), pd.Categorical(["b"]), ["a", "b"]),
        (pd.Categorical(["a"]), ["b"], ["a", "b"]),
        (["a"], pd.Series([np.nan]), ["a", None]),
        ([None], ["a"], [None, "a"]),
        ([1, "a"], [2], [1, "a", 2]),
    ],
)
def test_appended_columns_lose_nothing(first, more, expected, device):
    graph = gr.Graph([gr.Nodes({"id": range(len(first)), "v": first})], device=device)
    nodes = gr.Nodes({"id": range(9, 9 + len(more)), "v": more})
    found = graph.with_tables(nodes, append=True).query("MATCH (n) RETURN n.v ORDER BY n.id")
    assert repr([value for (value,) in found]) == repr(expected)


def test_nothing_is_compiled_when_sizes_change_places(device):
    def nodes(label, count):
        return gr.Nodes({"id": range(count), "v": np.arange(count) % (count // 10)}, label)

    def edges(count):
        ends = {"src": np.arange(count) % 2000, "dst": np.arange(count) % 1999}
        return gr.Edges(ends, source_label="A", target_label="B")

    text = "MATCH (a:A {v: 1})-->(b:B {v: 1}) RETURN count(*)"
    graph = gr.Graph([nodes("A", 2000), nodes("B", 5000)], [edges(2000)], device=device)
    graph.query(text)
    tables = [nodes("A", 12_000), nodes("B", 2000)], [edges(9000)]
    result, anew = graph.with_tables(*tables).query(text), gr.Graph(*tables, device=device)
    if device == "cpu":  # plans on a GPU are not refined by size
        assert anew.explain(text) != graph.explain(text)
    assert result.stats.cache_hit
    assert result.rows() == anew.query(text).rows()


def test_plans_are_made_anew_once_sizes_are_far_off(device):
    text = "MATCH (a:Person)-[:BUYS]->(b:Item) RETURN count(*)"
    people = gr.Nodes({"id": range(1, 50_000)}, "Person", properties=[])
    graph = shop(device)
    assert "Item" not in graph.explain(text).split("Scan")[1].splitlines()[0]
    assert "Item" in graph.with_tables(people).explain(text).split("Scan")[1].splitlines()[0]


def test_procedures_come_along_and_see_the_new_tables(device):
    graph = shop(device)
    graph.procedure(
        lambda arrays: arrays.xp.ones(arrays.node_count), name="one", yields={"x": float}
    )
    text = "CALL one() YIELD x RETURN sum(x)"
    assert graph.query(text).rows() == [(4.0,)]
    fresh = graph.with_tables(gr.Nodes({"id": [3]}, "Person"), append=True)
    assert (fresh.query(text).rows(), graph.query(text).rows()) == ([(5.0,)], [(4.0,)])


def test_nodes_that_edges_imply_come_and_go_with_them(device):
    graph = gr.Graph.from_frames(None, {"src": ["a"], "dst": ["b"]}, device=device)
    more, text = {"src": ["c"], "dst": ["a"]}, "MATCH (n) RETURN n.id ORDER BY n.id"
    assert graph.with_tables(edges=more, append=True).query(text).rows() == [("a",), ("b",), ("c",)]
    assert graph.with_tables(edges=more).query(text).rows() == [("a",), ("c",)]


KEYS = range(8)
NODE_ROWS = st.lists(
    st.tuples(st.sampled_from(KEYS), st.sampled_from("PQ"), st.integers(0, 9)),
    unique_by=lambda row: row[0],
)
EDGE_ROWS = st.lists(
    st.tuples(
        st.sampled_from(KEYS), st.sampled_from(KEYS), st.sampled_from("ST"), st.integers(0, 9)
    )
)
CHANGES = st.tuples(st.none() | NODE_ROWS, st.none() | EDGE_ROWS, st.booleans())


def frame(rows, names):
    return rows if rows is None else {n: [row[i] for row in rows] for i, n in enumerate(names)}


@pytest.mark.filterwarnings("ignore:.*dropped")
@seeded(150)
@given(changes=st.lists(CHANGES, min_size=1, max_size=3))
def test_any_series_of_frames_answers_as_its_rows_say(changes, device):
    nodes = [(0, "P", 0), (1, "Q", 1)]
    edges = [(a, b, type_, 0) for a in (0, 1) for b in (0, 1) for type_ in "ST"]
    names = ("id", "label", "v"), ("src", "dst", "type", "w")
    options = {"label_column": "label", "type_column": "type", "dangling": "drop"}
    graph = gr.Graph.from_frames(*map(frame, (nodes, edges), names), **options, device=device)
    answers(graph, [0])
    misses = gr.cache.info().misses
    for new_nodes, new_edges, append in changes:
        if append and new_nodes:
            new_nodes = [row for row in new_nodes if row[0] not in {key for key, _, _ in nodes}]
        graph = graph.with_tables(*map(frame, (new_nodes, new_edges), names), append=append)
        nodes = nodes if new_nodes is None else nodes * append + new_nodes
        edges = edges if new_edges is None else edges * append + new_edges
        known = {key: (label, value) for key, label, value in nodes}
        edges = [edge for edge in edges if edge[0] in known and edge[1] in known]
        expected = [
            [(key, [label], value) for key, label, value in nodes],
            [(a, [known[a][0]], type_, w, b, known[b][1]) for a, b, type_, w in edges],
            *([(a, w) for a, b, _, w in edges if b == key] for key in KEYS),
        ]
        assert answers(graph, KEYS) == [sorted(rows, key=repr) for rows in expected]
    assert gr.cache.info().misses == misses


def test_edges_follow_their_nodes_when_tables_differ_in_their_type_of_key(device):
    nodes = [gr.Nodes({"id": [1, 2]}, "Person"), gr.Nodes({"id": ["pen", "ink"]}, "Item")]
    graph = gr.Graph(nodes, [gr.Edges({"src": [1, 2], "dst": ["ink", "pen"]})], device=device)
    graph = graph.with_tables(gr.Nodes({"id": ["ink", "cap", "pen"]}, "Item"))
    assert sorted(graph.query("MATCH (a)-->(b) RETURN a.id, b.id").rows()) == [
        (1, "ink"),
        (2, "pen"),
    ]


def test_floats_that_are_appended_to_decimals_round_none():
    exact = Decimal("12345678901234567.89")
    graph = gr.Graph([gr.Nodes({"id": [1], "v": [exact]})])
    graph = graph.with_tables(gr.Nodes({"id": [2, 3], "v": [0.125, None]}), append=True)
    rows = graph.query("MATCH (n) RETURN n.v ORDER BY n.id").rows()
    assert rows == [(exact,), (Decimal("0.125"),), (None,)]


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("labels", [["Person", "Suspect"], []])
def test_a_label_more_or_fewer_does_not_clone_a_node(labels, append, device):
    with pytest.raises(
        gr.DataError, match="row 1: the key 2 is that of a node with the labels Per"
    ):
        shop(device).with_tables(gr.Nodes({"id": [3, 2]}, labels), append=append)


@pytest.mark.parametrize("append", [False, True])
def test_a_node_can_move_to_other_labels_and_is_not_cloned_later(append, device):
    moved = shop(device).with_tables(
        [gr.Nodes({"id": [1]}, "Person"), gr.Nodes({"id": [2]}, ["Person", "Suspect"])]
    )
    assert moved.query("MATCH (a:Person)-->(b:Suspect) RETURN a.id, b.id").rows() == [(1, 2)]
    with pytest.raises(gr.DataError, match="Person:Suspect"):
        moved.with_tables(gr.Nodes({"id": [2] if append else [1, 2]}, "Person"), append=append)


def test_tables_that_only_share_a_label_may_share_keys(device):
    graph = gr.Graph(gr.Nodes({"id": [1]}, ["Post", "Message"]), device=device)
    graph = graph.with_tables(gr.Nodes({"id": [1]}, ["Comment", "Message"]))
    assert graph.query("MATCH (m:Message) RETURN count(m)").rows() == [(2,)]
