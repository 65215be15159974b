"""Keys of several columns, UUIDs, columns named by integers, and graphs with no edges."""

import json
import pickle
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.contents import edges_of, nodes_of

import graphreplay as gr
from graphreplay.io.composite_keys import decoded, encoded
from graphreplay.storage import objects

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error::UserWarning")]

KEYS = {"node": ["bank", "no"], "source": ["b1", "n1"], "target": ["b2", "n2"]}
ACCOUNTS = {"bank": ["x", "y", "x"], "no": np.array([1, 1, 2], np.int32)}
X1, Y1, X2, Z9 = ("x", 1), ("y", 1), ("x", 2), ("z", 9)


def payments(*pairs, **columns):
    cells = zip(*((*source, *target) for source, target in pairs), strict=True)
    return dict(zip(("b1", "n1", "b2", "n2"), map(list, cells), strict=True)) | columns


def paid(graph):
    return sorted(ends[:2] for ends in edges_of(graph, "bank", "no"))


def test_a_key_of_two_columns(device):
    edges = payments((X1, Y1), (Y1, X2), amount=[5, 7])
    graph = gr.Graph.from_frames(ACCOUNTS, edges, **KEYS, device=device)
    [(a, payment, b)] = graph.query("MATCH (a {bank: 'y', no: 1})-[p]->(b) RETURN a, p, b")
    assert (a.properties, b.properties) == ({"bank": "y", "no": 1}, {"bank": "x", "no": 2})
    assert payment.properties == {"amount": 7}
    with pytest.raises(gr.QueryError, match="'no' is part of the key"):
        graph.update("MATCH (a) SET a.no = 5")


@settings(max_examples=50)
@given(st.lists(st.tuples(*[st.text('"\\, u02[]1\n\0')] * 2, st.integers(-9, 9)), min_size=1))
def test_different_tuples_are_different_keys(rows):
    columns = zip(*rows, strict=True)
    keys = encoded([*map(pa.array, columns, [pa.large_string()] * 2 + [pa.int64()])])
    assert [tuple(json.loads(key, strict=False)) for key in keys.to_pylist()] == rows
    assert [*zip(*(part.to_pylist() for part in decoded(keys, 3)), strict=True)] == rows


def test_edges_imply_nodes_with_the_columns_of_the_key(device):
    edges = payments((X1, Y1), (Y1, X1))
    named = gr.Graph.from_frames(None, edges, **KEYS, device=device)
    assert nodes_of(named) == [{"bank": "x", "no": 1}, {"bank": "y", "no": 1}]
    unnamed = gr.Graph.from_frames(None, edges, **KEYS | {"node": "id"}, device=device)
    assert nodes_of(unnamed) == [{"b1": "x", "n1": 1}, {"b1": "y", "n1": 1}]
    other = gr.Edges(payments((Z9, X1)), "OWES", source=KEYS["source"], target=KEYS["target"])
    assert paid(named.with_tables(edges=other)) == [(X1, Y1), (Y1, X1), (Z9, X1)]


@pytest.mark.parametrize("nodes", [ACCOUNTS, None])
def test_such_keys_last_through_saves_pickles_and_snapshots(nodes, device, tmp_path):
    first = gr.Graph.from_frames(nodes, payments((X1, Y1)), **KEYS, device=device)
    first.save(tmp_path)
    assert json.loads((tmp_path / "graph.json").read_text())["version"] == 2
    for graph in (first, gr.Graph.open(tmp_path, device=device), pickle.loads(pickle.dumps(first))):
        more = nodes and {"bank": ["z"], "no": [9]}
        longer = graph.with_tables(more, payments((Z9, X1)), append=True)
        assert paid(longer) == [(X1, Y1), (Z9, X1)]
        assert paid(graph.with_tables(edges=payments((X2, X1)))) == [(X2, X1)]
        assert paid(longer.with_tables({"bank": ["z", "y", "x"], "no": [9, 1, 1]})) == paid(longer)
        with pytest.raises(gr.DataError, match=r'key \'\["y", 1\]\' already'):
            graph.with_tables({"bank": ["y"], "no": [1]}, append=True)


def test_a_recorded_save_of_version_2_opens_and_takes_more(device):
    graph = gr.Graph.open(Path(__file__).parents[1] / "recorded" / "saved-2", device=device)
    odd = ('"q\\', 2)
    assert edges_of(graph, "bank", "no") == [(X1, odd, {"amount": 5})]
    assert paid(graph.with_tables(edges=payments((odd, X1)), append=True)) == [(odd, X1), (X1, odd)]
    with pytest.raises(gr.DataError, match="Append new nodes together with their edges"):
        graph.with_tables(edges=payments((Z9, X1)), append=True)


def test_other_graphs_are_saved_for_earlier_releases_too(tmp_path):
    gr.Graph.from_frames({"id": [1]}, None, device="cpu").save(tmp_path)
    assert json.loads((tmp_path / "graph.json").read_text())["version"] == 1


def test_the_parts_of_keys_in_text_files_meet_by_their_spelling(device, tmp_path):
    (tmp_path / "n.csv").write_text("Bank,No\nx,007\nx,7\ny,1\n")
    (tmp_path / "e.csv").write_text("b1,n1,b2,n2\nx,7,y,1\n")
    nodes = {"file": "n.csv", "key": KEYS["node"]}
    edges = {"file": "e.csv", "source": KEYS["source"], "target": KEYS["target"]}
    (tmp_path / "tables.json").write_text(json.dumps({"nodes": [nodes], "edges": [edges]}))
    assert paid(gr.Graph.open(tmp_path, device=device)) == [(("x", "7"), ("y", "1"))]


@pytest.mark.parametrize(
    ("nodes", "edges", "names", "message"),
    [
        ({"bank": ["x", "x"], "no": [1, 1]}, None, {}, r"\['bank', 'no'\], row 1: duplicate key"),
        ({"bank": ["x", None], "no": [1, 1]}, None, {}, "row 1: the key is null"),
        ({"bank": ["x"]}, None, {}, "has no column 'no'"),
        ({"bank": ["x"], "no": [1.5]}, None, {}, "column 'no', row 0: key 1.5"),
        (ACCOUNTS, None, {"node": []}, "A key needs a column"),
        (ACCOUNTS, payments((X1, Z9)), {}, r'no node has the key \'\["z", 9\]\''),
        (ACCOUNTS, payments((X1, ("y", "1"))), {}, "One side has integer keys"),
        (None, payments((X1, ("y", "1"))), {}, "integer keys in one of the columns"),
        (ACCOUNTS, payments((X1, Y1)), {"source": "n1"}, "key is the columns"),
        ({"bank": ["x"]}, payments((X1, Y1)), {"node": "bank"}, "as many columns"),
        (None, payments((X1, Y1)), {"target": "n2"}, "as many columns"),
        (None, payments((X1, Y1)), {"node": "name"}, "as many columns"),
        (None, None, {}, "needs a table"),
    ],
)
def test_bad_keys_of_several_columns(nodes, edges, names, message):
    with pytest.raises(gr.DataError, match=message):
        gr.Graph.from_frames(nodes, edges, **KEYS | names, device="cpu")


def test_uuids_are_keys_by_their_text(device):
    a, b = uuid.UUID(int=2**127 + 0xABC), uuid.UUID(int=0)
    typed = pa.array([None, a.bytes, b.bytes], pa.uuid())
    for column in ([a, b], pd.Series([a, b]), typed[1:], objects.column_of([a, b])):
        graph = gr.Graph.from_frames({"id": column}, {"src": [str(a)], "dst": [b]}, device=device)
        assert edges_of(graph) == [(str(a), str(b), {})]
    with pytest.raises(gr.DataError, match="row 0: the key is null"):
        gr.Graph.from_frames({"id": typed}, None, device=device)


def test_other_uuids_and_those_in_parameters_are_text_too(device):
    a, b = uuid.UUID(int=1), uuid.UUID(int=2)
    typed = pa.array([b.bytes], pa.uuid())
    nodes = {
        "id": [a],
        "phone": pa.DictionaryArray.from_arrays([0], typed),
        "cards": pa.ListArray.from_arrays([0, 1], typed),
    }
    graph = gr.Graph.from_frames(nodes, None, device=device)
    assert nodes_of(graph) == [{"id": str(a), "phone": str(b), "cards": [str(b)]}]
    found = graph.query("MATCH (n {phone: $b}) WHERE n.id IN $a RETURN 1", {"a": [a], "b": b})
    assert len(found) == 1


def test_a_file_that_lacks_a_column_of_a_key_is_told_which_option_names_it(tmp_path):
    (path := tmp_path / "table.csv").write_text("bank,num\nx,1\n")
    with pytest.raises(gr.DataError, match=r"no column 'no'.* with key=, or node="):
        gr.Graph.from_frames(path, None, **KEYS, device="cpu")
    with pytest.raises(gr.DataError, match=r"no column 'no'.* with key=, or node="):
        gr.Graph([gr.Nodes(path, key=KEYS["node"])], device="cpu")
    with pytest.raises(gr.DataError, match=r"no column 'b1'.* with source= and target="):
        gr.Graph.from_frames(None, path, **KEYS, device="cpu")


def test_columns_may_be_named_by_integers(device):
    edges = pd.DataFrame([["PAID", 1, 2, 5]])
    graph = gr.Graph.from_frames(None, edges, source=1, target=2, type_column=0, device=device)
    assert edges_of(graph.with_tables(edges=edges)) == [(1, 2, {"0": "PAID", "3": 5})]
    assert "PAID" in repr(graph.schema)
    nodes = gr.Nodes(pd.DataFrame([[1, "a"], [2, "b"]]), key=0, properties=[1])
    graph = gr.Graph(nodes, gr.Edges(edges, source=1, target=2, properties=[3]), device=device)
    assert edges_of(graph, "1") == [("a", "b", {"3": 5})]


def test_a_graph_of_nodes_alone_takes_edges_later(device):
    graph = gr.Graph.from_frames({"id": [1, 2]}, None, device=device)
    assert (nodes_of(graph), edges_of(graph)) == ([{"id": 1}, {"id": 2}], [])
    for append in (False, True):
        later = graph.with_tables(edges={"src": [1], "dst": [2]}, append=append)
        assert edges_of(later) == [(1, 2, {})]


def test_chunks_of_dictionaries_that_arrow_cannot_join(device):
    words = [[None, *(f"{letter}{n}" for n in range(99))] for letter in "ab"]
    codes = pa.array(range(100), pa.int8())
    column = pa.chunked_array([pa.DictionaryArray.from_arrays(codes, own) for own in words])
    lists = pa.chunked_array([pa.ListArray.from_arrays(range(101), own) for own in column.chunks])
    nodes = {"id": range(200), "word": column, "list": lists}
    graph = gr.Graph.from_frames(nodes, None, device=device)
    assert [node["list"][0] for node in nodes_of(graph)] == words[0] + words[1]
    assert [node.get("word") for node in nodes_of(graph)] == words[0] + words[1]
