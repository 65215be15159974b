"""Tables of every accepted form and column type, and the errors for those that are wrong."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.casefile import exact

import graphreplay as gr

PEOPLE = {"id": [1, 2, 3], "name": ["Ann", None, "Zoë"]}
KNOWS = {"src": [1, 2, 3], "dst": [2, 3, 1], "since": [2010, 2015, None]}
NO_EDGES = {"src": [], "dst": []}
PAIRS = "MATCH (a)-->(b) RETURN a.id, b.id"
OSLO = ZoneInfo("Europe/Oslo")


def rows(graph, text, **params):
    return sorted(graph.query(text, params).rows(), key=lambda row: row[0])


def chunked(columns):
    table = pa.table(columns)
    return pa.concat_tables([table.slice(0, 1), table.slice(1, 0), table.slice(1)])


def sliced(columns):
    return pa.table({name: [values[-1], *values, None] for name, values in columns.items()})[1:-1]


def dictionary_encoded(columns):
    """Each chunk has a dictionary of its own."""
    table = pa.table(columns)
    parts = ([c.dictionary_encode() for c in part.columns] for part in (table[:1], table[1:]))
    return pa.concat_tables(pa.table(part, names=table.column_names) for part in parts)


def pandas_of(dtype):
    def convert(columns):
        frame = pd.DataFrame(columns).convert_dtypes()
        return frame.astype(dtype) if dtype else frame

    return convert


FORMS = {
    "dict": dict,
    "numpy": lambda columns: {name: np.array(values) for name, values in columns.items()},
    "arrow": pa.table,
    "arrow chunked": chunked,
    "arrow sliced": sliced,
    "arrow dictionary": dictionary_encoded,
    "arrow batch": pa.record_batch,
    "arrow stream": lambda columns: pa.table(columns).to_reader(),
    "pandas object": pandas_of(object),
    "pandas nullable": pandas_of(None),
    "pandas category": pandas_of("category"),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas named index": lambda columns: pandas_of(None)(columns).set_index(next(iter(columns))),
    "pandas reversed": lambda columns: pandas_of(None)(columns)[::-1],
    "polars": lambda columns: pytest.importorskip("polars").DataFrame(columns),
}


def assert_holds_people(graph):
    assert rows(graph, "MATCH (a)-[r]->(b) RETURN a.id, a.name, r.since, b.id") == [
        (1, "Ann", 2010, 2),
        (2, None, 2015, 3),
        (3, "Zoë", None, 1),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_table(form, device):
    assert_holds_people(gr.Graph.from_frames(*map(FORMS[form], (PEOPLE, KNOWS)), device=device))


def test_parquet_paths(tmp_path, device):
    nodes, edges = tmp_path / "nodes.parquet", tmp_path / "edges.parquet"
    pq.write_table(pa.table(PEOPLE), nodes, row_group_size=2)
    pq.write_table(pa.table(KNOWS), edges)
    graph = gr.Graph.from_frames(nodes, str(edges), device=device)
    nodes.unlink()
    assert_holds_people(graph)


KEYS = {
    "dense": pa.array([2, 0, 1]),
    "negative": pa.array([-1, -3, 0]),
    "sparse": pa.array([10**15, 7, -(10**12)]),
    "extreme": pa.array([2**63 - 1, -(2**63), 0]),
    "int8": pa.array([-128, 127, 0], pa.int8()),
    "uint64": pa.array([2**63 - 1, 1, 0], pa.uint64()),
    "string": pa.array(["", "東京", "a" * 300]),
    "string view": pa.array(["a", "b", "longer than twelve bytes"], pa.string_view()),
    "categorical": pa.array(["1", "01", "1.0"]).dictionary_encode(),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys(kind, device):
    a, b, c = KEYS[kind].to_pylist()
    edges = {"src": [a, b, c], "dst": [b, c, a]}
    graph = gr.Graph.from_frames({"id": KEYS[kind]}, edges, device=device)
    after = graph.prepare("MATCH ({id: $id})-->(b) RETURN b.id")
    assert [after({"id": key}).rows() for key in (a, b, c)] == [[(b,)], [(c,)], [(a,)]]
    assert after({"id": "absent" if isinstance(a, str) else 99}).rows() == []


def test_whole_floats_are_integer_keys(device):
    graph = gr.Graph.from_frames({"id": [1.0, 2.0]}, {"src": [1], "dst": [2.0]}, device=device)
    assert exact(rows(graph, PAIRS)) == exact([(1, 2)])


DAYS = [dt.date(1969, 12, 31), dt.date(2024, 2, 29)]
TIMES = [dt.datetime(1969, 12, 31, 23, 59, 59), dt.datetime(2024, 7, 1, 12)]
INSTANTS = [time.replace(tzinfo=OSLO) for time in TIMES]

# For each type, two values in ascending order.
ORDERED_COLUMNS = [
    (pa.bool_(), [False, True]),
    (pa.int8(), [-128, 127]),
    (pa.uint32(), [0, 2**32 - 1]),
    (pa.int64(), [-(2**63), 2**63 - 1]),
    (pa.float32(), [-0.25, 1.5]),
    (pa.float64(), [0.1, 1e300]),
    (pa.string(), ["", "é"]),
    (pa.large_string(), ["a", "ab"]),
    (pa.dictionary(pa.int8(), pa.string()), ["high", "low"]),
    (pa.date32(), DAYS),
    (pa.date64(), DAYS),
    (pa.timestamp("s"), TIMES),
    (pa.timestamp("ms"), [TIMES[1], TIMES[1].replace(microsecond=1000)]),
    (pa.timestamp("us"), [dt.datetime.min, dt.datetime.max]),
    (pa.timestamp("ns"), TIMES),
    (pa.timestamp("ns"), [pd.Timestamp(10**18 + 1), pd.Timestamp(10**18 + 2)]),
    (pa.timestamp("ms", "Europe/Oslo"), INSTANTS),
]


def graph_of_column(column, device):
    return gr.Graph([gr.Nodes({"id": range(len(column)), "v": column})], device=device)


@pytest.mark.parametrize(("type_", "values"), ORDERED_COLUMNS, ids=lambda x: str(x)[:24])
def test_columns_come_back_and_filter(type_, values, device):
    low, high = values
    graph = graph_of_column(pa.array([high, None, low], type_), device)
    text = "MATCH (n) RETURN n.id, n.v, n.v = $v, n.v > $v, n.v IN $list"
    found = rows(graph, text, v=low, list=[high])
    assert found == [
        (0, high, False, True, True),
        (1, None, None, None, None),
        (2, low, True, False, False),
    ]
    assert isinstance(found[0][1], type(high))


@pytest.mark.filterwarnings("ignore:The types datetime and local datetime do not compare")
def test_zoned_timestamps_compare_as_instants_and_keep_their_zone(device):
    graph = graph_of_column(pa.array(INSTANTS, pa.timestamp("us", "Europe/Oslo")), device)
    text = "MATCH (n) WHERE n.v = $at RETURN n.v"
    [(found,)] = rows(graph, text, at=dt.datetime(2024, 7, 1, 10, tzinfo=dt.UTC))
    assert found.isoformat() == "2024-07-01T12:00:00+02:00"
    assert rows(graph, text, at=dt.datetime(2024, 7, 1, 10)) == []


def test_nanosecond_columns_compare_with_times_beyond_their_range(device):
    graph = graph_of_column(pa.array(TIMES, pa.timestamp("ns")), device)
    text = "MATCH (n) WHERE $start < n.v < $end RETURN n.id"
    assert rows(graph, text, start=dt.datetime.min, end=dt.datetime.max) == [(0,), (1,)]


@pytest.mark.parametrize(
    ("type_", "a", "b"),
    [
        (pa.list_(pa.int32()), 1, -2),
        (pa.large_list(pa.int64()), 2**40, 0),
        (pa.list_(pa.float64()), 0.5, 2.0),
        (pa.list_(pa.bool_()), True, False),
        (pa.list_(pa.string()), "é", ""),
        (pa.list_(pa.date32()), *DAYS),
    ],
    ids=str,
)
def test_list_columns(type_, a, b, device):
    column = pa.array([[b, b], [b, a], None, [], [b, None], [b]], type_)[1:]
    graph = graph_of_column(column, device)
    assert exact(rows(graph, "MATCH (n) RETURN n.id, n.v, $v IN n.v", v=a)) == exact(
        [
            (0, [b, a], True),
            (1, None, None),
            (2, [], False),
            (3, [b, None], None),
            (4, [b], False),
        ]
    )


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int64(), 2)), [[1, 2], None, [3, 4]]),
        (pa.array([[[1], []], [None]]), [[[1], []], [None]]),
        (pa.array([None, None]), [None, None]),
        (pa.array([None, None], pa.string()), [None, None]),
        (pa.array([float("nan"), None]), [float("nan"), None]),
        (pd.Series([1.5, float("nan")]), [1.5, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["a", None], dtype="string"), ["a", None]),
        (pd.Series(["a", float("nan")], dtype=object), ["a", None]),
        (pd.Series([TIMES[1], None]), [TIMES[1], None]),
        (np.array(["2024-02-29", "NaT"], "datetime64[D]"), [DAYS[1], None]),
        (np.arange(6)[::-3], [5, 2]),
        (pa.DictionaryArray.from_arrays([1, 0], ["a", None]), [None, "a"]),
        (pa.array([Decimal("1.50"), None]), [Decimal("1.50"), None]),
        (pa.array([{"x": 1}, None]), [{"x": 1}, None]),
    ],
)
def test_other_columns_come_back(column, expected, device):
    found = rows(graph_of_column(column, device), "MATCH (n) RETURN n.id, n.v")
    assert exact([value for _, value in found]) == exact(expected)


@pytest.mark.parametrize(
    ("column", "condition"),
    [([2, "a", None], "n.v > 1"), ([{"x": 2}, {"x": 1}], "n.v.x > 1")],
)
def test_the_host_computes_on_a_column_that_kernels_cannot_type(column, condition, device):
    graph, text = graph_of_column(column, device), f"MATCH (n) WHERE {condition} RETURN n.id"
    assert rows(graph, text) == [(0,)]
    with pytest.raises(gr.UnsupportedError, match="no one type that kernels can hold"):
        graph.query(text, strict=True)


def test_tables_share_labels_and_types(device):
    graph = gr.Graph(
        [
            gr.Nodes({"id": [1, 2], "name": ["Ann", "Bob"]}, "Person"),
            gr.Nodes({"id": [1], "text": ["post"]}, ["Post", "Message"]),
            gr.Nodes({"code": ["c"], "text": ["comment"]}, ["Comment", "Message"], key="code"),
        ],
        [
            gr.Edges({"src": [2], "dst": [1]}, "LIKES", source_label="Person", target_label="Post"),
            gr.Edges(
                {"who": [1], "what": ["c"], "stars": [5]},
                "LIKES",
                source="who",
                target="what",
                source_label="Person",
                target_label="Message",
            ),
        ],
        device=device,
    )
    text = "MATCH (p)-[r:LIKES]->(m:Message) RETURN p.name, r.stars, m.text, m:Post"
    assert rows(graph, text) == [("Ann", 5, "comment", False), ("Bob", None, "post", True)]


def test_one_edge_table_may_join_many_node_tables(device):
    nodes = [gr.Nodes({"id": [1, 4]}, "A"), gr.Nodes({"id": []}, "B"), gr.Nodes({"id": [2, 3]})]
    edges = [gr.Edges({"src": [1, 1, 2, 3], "dst": [4, 2, 3, 1]})]
    graph = gr.Graph(nodes, edges, device=device)
    assert set(rows(graph, PAIRS)) == {(1, 4), (1, 2), (2, 3), (3, 1)}


def test_properties_default_to_all_but_the_endpoints_and_can_be_chosen(device):
    def only_relationship(of_nodes, of_edges):
        nodes = gr.Nodes({"id": [1], "a": [2], "b": [3]}, properties=of_nodes)
        edges = gr.Edges({"src": [1], "dst": [1], "w": [4]}, properties=of_edges)
        [(found,)] = gr.Graph([nodes], [edges], device=device).query("MATCH ()-[r]->() RETURN r")
        return found.source.properties, found.properties

    assert only_relationship(None, None) == ({"id": 1, "a": 2, "b": 3}, {"w": 4})
    assert only_relationship(["b"], ["src"]) == ({"b": 3}, {"src": 1})
    assert only_relationship([], []) == ({}, {})


def test_from_frames_reads_labels_and_types_from_columns(device):
    graph = gr.Graph.from_frames(
        {"key": ["a", "b", "c"], "kind": ["User", "Shop", None]},
        {"from": ["a", "a", "c"], "to": ["b", "c", "b"], "how": ["PAYS", "KNOWS", "PAYS"]},
        node="key",
        source="from",
        target="to",
        label_column="kind",
        type_column="how",
        device=device,
    )
    text = "MATCH (a)-[:PAYS]->(b:Shop) RETURN a.key, a:User, a:%"
    assert rows(graph, text) == [("a", True, True), ("c", False, False)]


def test_from_frames_takes_lists_of_labels(device):
    nodes = {"id": [1, 2, 3, 4], "labels": [["B", "A"], ["A"], [], None]}
    graph = gr.Graph.from_frames(nodes, NO_EDGES, label_column="labels", device=device)
    assert rows(graph, "MATCH (n) RETURN n.id, n:A, n:B") == [
        (1, True, True),
        (2, True, False),
        (3, False, False),
        (4, False, False),
    ]


def test_from_frames_without_nodes_takes_them_from_the_edges(device):
    graph = gr.Graph.from_frames(None, {"src": [5, 5], "dst": [-7, 5]}, device=device)
    assert set(rows(graph, "MATCH (a)-[:EDGE]->(b) RETURN a.id, b.id")) == {(5, -7), (5, 5)}
    assert repr(graph) == f"<Graph on {graph.device}: 2 nodes, 2 edges>"


@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"nodes": [gr.Nodes({"id": [1]})]},
        {"nodes": [gr.Nodes({"id": []})], "edges": [gr.Edges(NO_EDGES)]},
    ],
    ids=["no tables", "no edge tables", "no rows"],
)
def test_empty_graphs(tables, device):
    graph = gr.Graph(**tables, device=device)
    assert rows(graph, "MATCH (a)-->(b) RETURN count(*)") == [(0,)]


def test_a_graph_is_a_snapshot_of_numpy_and_pandas_tables(device):
    nodes = {"id": np.array([1, 2]), "v": np.array([10, 20])}
    edges = pd.DataFrame({"src": [1], "dst": [2], "w": [0.5]})
    graph = gr.Graph.from_frames(nodes, edges, device=device)
    nodes["id"][:] = nodes["v"][:] = 0
    edges.loc[0] = [2, 1, 9.0]
    assert rows(graph, "MATCH (a)-[r]->(b) RETURN a.id, r.w, b.v") == [(1, 0.5, 20)]


def test_a_graph_is_a_snapshot_of_arrow_tables_over_numpy_memory(device):
    ids, values = np.array([1, 2]), np.array([10, 20])
    graph = gr.Graph([gr.Nodes(pa.table({"id": ids, "v": values}))], device=device)
    ids[:] = values[:] = 0
    assert rows(graph, "MATCH (n) RETURN n.id, n.v") == [(1, 10), (2, 20)]


def test_dangling_edges_can_be_dropped(device):
    edges = {"src": [9, 1, 2, None, 3], "dst": [1, 2, 9, 1, 1], "since": [0, 1, 2, 3, 4]}
    with pytest.warns(UserWarning, match="dropped 3 of 5") as caught:
        graph = gr.Graph.from_frames(PEOPLE, edges, dangling="drop", device=device)
    assert caught[0].filename == __file__
    assert rows(graph, "MATCH (a)-[r]->(b) RETURN a.id, a.name, r.since, b.id") == [
        (1, "Ann", 1, 2),
        (3, "Zoë", 4, 1),
    ]


@pytest.mark.filterwarnings("error")
def test_dropping_no_edge_does_not_warn(device):
    assert_holds_people(gr.Graph.from_frames(PEOPLE, KNOWS, dangling="drop", device=device))


def test_dangling_takes_only_its_two_values():
    with pytest.raises(ValueError, match="'error' or 'drop', not 'ignore'"):
        gr.Graph(dangling="ignore", device="cpu")


def assert_mentions(error, fragments):
    assert [part for part in fragments if part not in str(error)] == [], str(error)


@pytest.mark.parametrize(
    ("table", "options", "fragments"),
    [
        ({"ID": [5]}, {}, ["no column 'id'", "Did you mean 'ID'?"]),
        ({"a": [5], "b": [6]}, {}, ["no column 'id'", "['a', 'b']"]),
        ({"id": [5]}, {"properties": ["age"]}, ["no column 'age'"]),
        ({"id": [5, 6, 5]}, {}, ["column 'id', row 2", "duplicate key 5", "row 0"]),
        ({"id": ["a", "b", "b"]}, {}, ["column 'id', row 2", "duplicate key 'b'", "row 1"]),
        ({"id": [5, None, None]}, {}, ["column 'id', row 1", "null", "2 of 3"]),
        (pd.DataFrame({"id": [5, None]}), {}, ["column 'id', row 1", "null"]),
        ({"id": [5.0, 6.5]}, {}, ["column 'id', row 1", "6.5"]),
        ({"id": np.array([5, 2**63], np.uint64)}, {}, ["column 'id', row 1", str(2**63)]),
        ({"id": [True]}, {}, ["column 'id', row 0", "integers or strings"]),
        ({"id": [5, 6], "v": "ab"}, {}, ["column 'v'", "one str"]),
        ({"id": [5, 6], "v": [1]}, {}, ["cannot be read", "length"]),
        (pa.table([[5], [6]], names=["id", "id"]), {}, ["more than one column called 'id'"]),
        ([5, 6], {}, ["of type list", "Arrow or pandas"]),
        ("absent.parquet", {}, ["no file 'absent.parquet'"]),
        (__file__, {}, ["cannot be read"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_bad_node_tables(table, options, fragments, device):
    with pytest.raises(gr.DataError) as caught:
        gr.Graph([gr.Nodes(PEOPLE), gr.Nodes(table, "City", **options)], device=device)
    assert_mentions(caught.value, ["nodes[1] (City)", *fragments])


@pytest.mark.parametrize(
    ("table", "options", "fragments"),
    [
        ({"src": [1]}, {}, ["no column 'dst'"]),
        (
            {"src": [1, 1, 1], "dst": [2, 9, 8]},
            {},
            ["column 'dst', row 1", "key 9", "2 of 3", 'dangling="drop"'],
        ),
        ({"src": [1, None], "dst": [2, 2]}, {}, ["column 'src', row 1", "null"]),
        ({"src": ["1"], "dst": [2]}, {}, ["column 'src', row 0", "integer keys", "strings"]),
        ({"src": [1, 3], "dst": [2, 2]}, {}, ["column 'src', row 1", "Person", "City"]),
        ({"src": [1], "dst": [2]}, {"target_label": "City"}, ["column 'dst', row 0", "no City"]),
        ({"src": [1], "dst": [2]}, {"source_label": "Persn"}, ["Did you mean 'Person'?"]),
    ],
    ids=["missing", "dangling", "null", "key type", "ambiguous", "wrong label", "unknown label"],
)
def test_bad_edge_tables(table, options, fragments, device):
    nodes = [gr.Nodes(PEOPLE, "Person"), gr.Nodes({"id": [3]}, "City")]
    with pytest.raises(gr.DataError) as caught:
        gr.Graph(nodes, [gr.Edges(table, "KNOWS", **options)], device=device)
    assert_mentions(caught.value, ["edges[0] (KNOWS)", *fragments])


@pytest.mark.parametrize(
    ("nodes", "edges", "options", "fragments"),
    [
        (
            {"id": [1, 2, 1], "kind": ["A", "A", "B"]},
            NO_EDGES,
            {"label_column": "kind"},
            ["node table, column 'id', row 2", "duplicate key 1"],
        ),
        (
            PEOPLE,
            {"src": [1, 1, 1], "dst": [2, 2, 9], "how": ["A", "A", "B"]},
            {"type_column": "how"},
            ["edge table, column 'dst', row 2", "key 9"],
        ),
        (
            PEOPLE,
            {"src": [1, 1], "dst": [2, 2], "how": ["A", None]},
            {"type_column": "how"},
            ["edge table, column 'how', row 1", "type is null"],
        ),
        (PEOPLE, KNOWS, {"label_column": "kind"}, ["node table has no column 'kind'"]),
        (None, KNOWS, {"label_column": "kind"}, ["'kind' needs a node table"]),
        (None, {"src": [1], "dst": ["a"]}, {}, ["edge table", "'src' and 'dst'"]),
    ],
    ids=["duplicate", "dangling", "null type", "missing", "no nodes", "key types"],
)
def test_from_frames_errors_point_into_the_whole_frame(nodes, edges, options, fragments, device):
    with pytest.raises(gr.DataError) as caught:
        gr.Graph.from_frames(nodes, edges, **options, device=device)
    assert_mentions(caught.value, fragments)


def test_bare_tables_must_be_wrapped():
    with pytest.raises(gr.DataError, match=r"nodes\[0\] is a DataFrame; wrap it in Nodes"):
        gr.Graph(pd.DataFrame(PEOPLE), device="cpu")
    with pytest.raises(gr.DataError, match=r"edges\[0\] is a dict; wrap it in Edges"):
        gr.Graph([gr.Nodes(PEOPLE)], [KNOWS], device="cpu")
