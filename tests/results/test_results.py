"""A result as Python rows, Arrow, pandas and Polars."""

import datetime as dt

import pandas as pd
import pyarrow as pa
import pytest
from support.casefile import build_graph, exact

import graphreplay as gr

pytestmark = pytest.mark.quick

NOON = dt.datetime(2024, 2, 29, 12, tzinfo=dt.UTC)
TABLE = pa.table(
    {
        "id": [0, 1, 2],
        "flag": [True, None, False],
        "big": [2**53 + 1, None, -1],
        "ratio": [0.5, None, -2.0],
        "name": ["é", None, ""],
        "day": [NOON.date(), None, dt.date(1960, 1, 1)],
        "at": pa.array([NOON, None, NOON], pa.timestamp("us", "UTC")),
        "tags": [["a", None], None, []],
    }
)
ITEMS = ", ".join(f"n.{name} AS {name}" for name in TABLE.column_names)
EVERYTHING = f"MATCH (n) WHERE n.id < $below RETURN {ITEMS} ORDER BY id"

ANN = gr.Node(("Person",), {"id": 1, "name": "Ann"})
NAMELESS = gr.Node(("Person",), {"id": 2})
OSLO = gr.Node(("City", "Place"), {"id": 3, "size": 7})


@pytest.fixture(scope="module")
def first(device):
    """Gives the first rows of TABLE as a Result."""
    graph = gr.Graph([gr.Nodes(TABLE)], device=device)
    return lambda count: graph.query(EVERYTHING, {"below": count})


@pytest.fixture(scope="module")
def people(device):
    drawing = (
        "(ann:Person {id: 1, name: 'Ann'})-[:KNOWS {since: 2010}]->(:Person {id: 2}), "
        "(ann)-[:LIVES_IN]->(:City:Place {id: 3, size: 7})"
    )
    return build_graph(drawing, device)


def test_rows_are_tuples_of_python_values(first):
    result = first(3)
    expected = [tuple(row.values()) for row in TABLE.to_pylist()]
    assert (result.columns, len(result)) == (TABLE.column_names, 3)
    assert result.rows() == list(result) == expected
    assert exact(result.rows()) == exact(expected)


def test_changing_what_a_result_gave_leaves_it_alone(first):
    result = first(1)
    result.rows()[0][-1].clear()
    result.columns.clear()
    frame = result.to_pandas()
    frame.loc[0, "big"] = 0
    assert result.to_arrow().equals(TABLE[:1])


@pytest.mark.parametrize("count", [3, 1, 0], ids=["nulls", "no nulls", "empty"])
def test_to_arrow_keeps_types_and_values(count, first):
    table = first(count).to_arrow()
    table.validate(full=True)
    assert table.schema == TABLE.schema
    assert table.equals(TABLE[:count])


def test_to_pandas_rounds_no_integer_for_a_null(first):
    frame = first(3).to_pandas()
    assert list(frame) == TABLE.column_names
    assert [str(frame[name].dtype) for name in ("id", "flag", "big", "ratio", "at")] == [
        "int64",
        "boolean",
        "Int64",
        "float64",
        "datetime64[us, UTC]",
    ]
    assert frame.iloc[0].tolist() == list(TABLE.to_pylist()[0].values())
    assert frame.iloc[1].isna().tolist() == [False] + [True] * 7


def test_an_empty_frame_has_the_types_of_a_full_one(first):
    pd.testing.assert_frame_equal(first(0).to_pandas(), first(1).to_pandas()[:0])


@pytest.mark.parametrize("count", [3, 0])
def test_to_polars(count, first):
    polars = pytest.importorskip("polars")
    frame, expected = first(count).to_polars(), polars.DataFrame(TABLE[:count])
    assert (frame.schema, frame.rows()) == (expected.schema, expected.rows())


def test_a_large_result_converts_like_a_small_one(device):
    names = [None if n % 7 == 0 else "é" * (n % 5) for n in range(30_000)]
    table = pa.table({"id": range(len(names)), "name": names})
    graph = gr.Graph([gr.Nodes(table)], device=device)
    result = graph.query("MATCH (n) RETURN n.id AS id, n.name AS name")
    assert result.to_arrow().sort_by("id").equals(table)
    assert dict(result.rows()) == dict(enumerate(names))


def test_nodes_have_labels_and_no_null_properties(people):
    assert set(people.query("MATCH (n) RETURN n").rows()) == {(ANN,), (NAMELESS,), (OSLO,)}


def test_relationships_keep_their_own_direction(people):
    assert set(people.query("MATCH ()<-[r]-() RETURN r").rows()) == {
        (gr.Relationship("KNOWS", {"since": 2010}, ANN, NAMELESS),),
        (gr.Relationship("LIVES_IN", {}, ANN, OSLO),),
    }


def test_entities_are_structs_in_arrow_and_in_pandas(people):
    result = people.query("MATCH (a)-[r:LIVES_IN]->(c) RETURN a, r")
    ann = {"labels": ["Person"], "properties": ANN.properties}
    oslo = {"labels": ["City", "Place"], "properties": OSLO.properties}
    lives_in = {"type": "LIVES_IN", "properties": {}, "source": ann, "target": oslo}
    assert result.to_arrow().to_pylist() == [{"a": ann, "r": lives_in}]
    assert result.to_pandas().iloc[0].tolist() == [ann, lives_in]


def test_an_empty_column_of_nodes_is_still_a_struct(people):
    result = people.query("MATCH (n:Person {id: 99}) RETURN n")
    assert pa.types.is_struct(result.to_arrow().schema.field("n").type)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [(1, 2.5, [1.0, 2.5]), (2**53 + 1, 2.5, [2**53 + 1, 2.5]), (1, "a", [1, "a"])],
    ids=["numbers", "numbers that floats cannot hold", "any"],
)
def test_mixed_columns_lose_no_value(a, b, expected, device):
    graph = build_graph(f"({{id: 1, v: {a!r}}}), ({{id: 2, v: {b!r}}})", device)
    result = graph.query("MATCH (n) RETURN n.v AS v ORDER BY n.id")
    assert exact(result.rows()) == exact([(a,), (b,)])
    assert exact(result.to_arrow()["v"].to_pylist()) == exact(expected)
    assert exact(result.to_pandas()["v"].tolist()) == exact(expected)


def test_a_column_of_only_nulls(people):
    result = people.query("RETURN null AS nothing, 1 AS one")
    assert result.to_arrow().to_pylist() == [{"nothing": None, "one": 1}]
    assert result.to_pandas().isna().iloc[0].tolist() == [True, False]


def test_what_arrow_cannot_hold_is_refused_with_the_reason():
    nodes = {"id": [1, 2], "thing": [1j, {2}]}
    result = gr.Graph([gr.Nodes(nodes)], device="cpu").query("MATCH (n) RETURN n")
    assert len(result.rows()) == 2
    with pytest.raises(gr.UnsupportedError, match=r"no single Arrow type .*complex"):
        result.to_arrow()
