"""Each dict in a column keeps its keys, their order and the types of its values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.gfql_wire import column, n

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

VALUES = "MATCH (n) RETURN n.x ORDER BY n.id"
COLUMNS = [
    [{"a": 1}, {"b": 2}],
    [None, {"a": 1}, {}],
    [{"a": 1, "b": None}, {"a": 1}],
    [{"a": 1, "b": 2}, {"b": 3, "a": 4}],
    [{"b": 1, "a": 2}, {"b": 3, "a": None}],
    [{"a": 1}, {"a": 2.5}],
    [{"a": [1, 2.5]}, {"a": []}],
    [{"a": None}, {"a": {"b": 1}}, {"a": {"c": 1}}],
    [[], [{"a": 1}], [None, {"b": 2}]],
    [[[{"a": 1}, {"a": 0.5}]], None],
    [{b"a": 1}, {b"a": 2}],
]


def graph_of(cells, device):
    return gr.Graph([gr.Nodes({"id": range(len(cells)), "x": cells})], device=device)


def written(result):
    return repr([value for (value,) in result.rows()])


@pytest.mark.parametrize("cells", COLUMNS, ids=str)
@pytest.mark.parametrize("holder", [list, pd.Series])
def test_dicts_come_back_as_they_were_given(device, cells, holder):
    graph = graph_of(holder(cells), device)
    assert written(graph.query(VALUES)) == repr(cells)
    assert repr(column(graph.gfql([n()]).nodes, "x")) == repr(cells)


def test_queries_see_only_a_dicts_own_keys(device):
    graph = graph_of(pd.Series([np.nan, {"a": 1}, {"b": 2, "a": None}]), device)
    query = "MATCH (n) RETURN keys(n.x), n.x = {a: 1}, n.x.b ORDER BY n.id"
    assert graph.query(query).rows() == [(None,) * 3, (["a"], True, None), (["b", "a"], False, 2)]


def test_values_of_other_libraries_in_dicts_are_cyphers(device):
    graph = graph_of([{"a": np.int64(1), "b": (2, 3)}, {"b": np.arange(2), "a": pd.NA}], device)
    assert graph.query("MATCH (n) RETURN n.x.a + 1, n.x.b[1] ORDER BY n.id").rows() == [
        (2, 3),
        (None, 1),
    ]


def test_networkx_attributes(device):
    nx = pytest.importorskip("networkx")
    source = nx.DiGraph([(0, 1, {"x": {"a": 1}}), (1, 2, {"x": {"b": 0.5}})])
    graph = gr.Graph.from_networkx(source, device=device)
    query = "MATCH (n)-[r]->() RETURN r.x ORDER BY n.id"
    assert written(graph.query(query)) == "[{'a': 1}, {'b': 0.5}]"


@pytest.mark.parametrize("holder", [list, pd.Series, iter])
def test_batch_parameters(device, holder):
    cells = [{"a": 1}, {"a": 0.5, "b": None}]
    answers = gr.Graph(device=device).prepare("RETURN $x").many({"x": holder(cells)})
    assert [*map(written, answers)] == [repr([cell]) for cell in cells]


def test_a_key_for_each_row_takes_no_column_for_each(device):
    graph = graph_of([{f"k{row}": row} for row in range(100_000)], device)
    assert graph.query("MATCH (n {id: 7}) RETURN n.x").rows() == [({"k7": 7},)]


def test_dicts_with_the_same_keys_stay_structs(device):
    graph = graph_of([{"a": 1, "b": [0.5]}, None, {"a": None, "b": []}], device)
    expected = pa.struct({"a": pa.int64(), "b": pa.list_(pa.float64())})
    assert graph.gfql([n()]).nodes.to_arrow()["x"].type == expected


def test_arrow_gets_one_struct(device):
    graph = graph_of([{"a": 1}, {"b": 2}], device)
    row, _ = graph.query("MATCH (n) RETURN n ORDER BY n.id").to_arrow()["n"].to_pylist()
    assert row["properties"] == {"id": 0, "x": {"a": 1, "b": None}}
    assert graph.query(VALUES).to_pandas()["n.x"].tolist() == [{"a": 1}, {"b": 2}]


@pytest.mark.parametrize("cells", COLUMNS, ids=str)
def test_appended_tables(device, cells):
    more = gr.Nodes({"id": [len(cells)], "x": cells[-1:]})
    graph = graph_of(cells[:-1], device).with_tables(nodes=more, append=True)
    assert written(graph.query(VALUES)) == repr(cells)
