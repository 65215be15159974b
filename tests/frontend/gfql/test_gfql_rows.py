"""Beyond plain chains: the row pipeline, same-path where, let, degrees, and GFQL's results."""

import random

import pandas as pd
import pyarrow as pa
import pytest
from support.gfql_graphs import from_pairs, random_sample
from support.gfql_reference import paths, run_chain
from support.gfql_wire import (
    call,
    chain,
    column,
    forward,
    gt,
    let,
    n,
    predicate,
    records,
    ref,
    reverse,
    same_path,
    undirected,
)

import graphreplay as gr
from graphreplay.runtime.tuning import tuned

pytestmark = pytest.mark.many_shapes

NODES = {
    "id": [3, 1, 2, 4, 0, 5],
    "v": pa.array([2, 1, None, 2, 5, 1], pa.int32()),
    "k": ["b", "a", None, "a", "c", "b"],
    "tags": [[1, 2], [], [3], None, [1], [2, 2]],
}
EDGES = {"src": [0, 0, 1, 2, 1, 3, 3], "dst": [1, 2, 2, 3, 2, 3, 4], "w": [5, 1, 2, 2, 7, 0, 3]}
NAMED = [n(name="a"), forward(name="e"), n(name="b")]
FROM_0 = [n({"id": 0}), forward(), n()]


@pytest.fixture(scope="module")
def graph(device):
    return gr.Graph.from_frames(NODES, EDGES, device=device)


def rows(table="nodes", **params):
    return call("rows", table=table, **params)


def select(*items, **named):
    return call("select", items=[[item, item] for item in items] + [*map(list, named.items())])


def order_by(**keys):
    return call("order_by", keys=[*map(list, keys.items())])


def group_by(*keys, **aggregations):
    named = [[name, *how.split(maxsplit=1)] for name, how in aggregations.items()]
    return call("group_by", keys=list(keys), aggregations=named)


def skip(count):
    return call("skip", value=count)


def limit(count):
    return call("limit", value=count)


PIPELINES = {
    "all nodes": ([rows()], {**NODES, "v": NODES["v"].to_pylist()}),
    "all edges": ([rows("edges"), select("src", "dst", "w")], EDGES),
    "expressions": (
        [rows(), limit(3), select("id", half="id / 2", text="k + '!'", one=1.5, none=None)],
        {
            "id": [3, 1, 2],
            "half": [1, 0, 1],
            "text": ["b!", "a!", None],
            "one": [1.5] * 3,
            "none": [None] * 3,
        },
    ),
    "with_ and drop_cols": (
        [
            rows(),
            skip(4),
            call("with_", items=[["v", "v + 1"], ["z", 7]], extend=True),
            call("drop_cols", cols=["k", "tags", "absent"]),
        ],
        {"id": [0, 5], "v": [6, 2], "z": [7, 7]},
    ),
    "where_rows": (
        [rows(), call("where_rows", filter_dict={"v": 2}, expr="k <> 'b'"), select("id")],
        {"id": [4]},
    ),
    "null is greatest, and ties keep their order": (
        [rows(), order_by(v="desc"), select("id")],
        {"id": [2, 0, 3, 4, 1, 5]},
    ),
    "pages of pages": (
        [rows(), order_by(k="asc", id="desc"), skip(1), limit(4), skip(1), limit(2), select("id")],
        {"id": [5, 3]},
    ),
    "distinct": ([rows(), select("k"), call("distinct")], {"k": ["b", "a", None, "c"]}),
    "distinct keeps first rows": (
        [rows(), call("distinct", subset=["k"]), select("id", "tags")],
        {"id": [3, 1, 2, 0], "tags": [[1, 2], [], [3], [1]]},
    ),
    "unwind": (
        [rows(), call("unwind", expr="tags", as_="tag"), select("id", "tag")],
        {"id": [3, 3, 2, 0, 5, 5], "tag": [1, 2, 3, 1, 2, 2]},
    ),
    "unwind of a value that is no list": (
        [rows(), call("unwind", expr="id", as_="item"), select("item")],
        {"item": NODES["id"]},
    ),
    "group_by": (
        [
            rows(),
            group_by("k", c="count", s="sum v * 2", m="avg id", low="min v", all="collect id"),
        ],
        {
            "k": ["b", "a", None, "c"],
            "c": [2, 2, 1, 1],
            "s": [6, 6, 0, 10],
            "m": [4.0, 2.5, 2.0, 0.0],
            "low": [1, 1, None, 5],
            "all": [[3, 5], [1, 4], [2], [0]],
        },
    ),
    "the nodes of one step": (
        [*NAMED, rows(source="b"), select("b.id", "a", next="b.v + 1")],
        {"b.id": [3, 1, 2, 4], "a": [True, True, True, False], "next": [3, 2, None, 3]},
    ),
    "the edges of a chain": (
        [n({"id": 1}), forward(name="e"), n(), rows("edges", source="e"), select("e", "dst", "w")],
        {"e": [True, True], "dst": [2, 2], "w": [2, 7]},
    ),
    "a row for each path": (
        [*NAMED, rows(), call("where_rows", expr="e.w > 1"), select("a", "e.w", "b.k")],
        {"a": [3, 1, 1, 2, 0], "e.w": [3, 2, 7, 2, 5], "b.k": ["a", None, None, "b", "a"]},
    ),
    "count_table counts nodes": ([*NAMED, call("count_table", table="nodes")], {"count(*)": [5]}),
    "count_table counts the rows so far": (
        [*NAMED, rows(), call("count_table", table="nodes", alias="paths")],
        {"paths": [7]},
    ),
    "count_table of edges": ([call("count_table", table="edges")], {"count(*)": [7]}),
    "rows again": ([rows(), select("id"), limit(2), rows()], {"id": [3, 1]}),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_gives_its_table(graph, name):
    steps, expected = PIPELINES[name]
    for _ in range(2):
        found = graph.gfql(steps)
        assert found.nodes.columns == list(expected)
        assert found.nodes.rows() == list(zip(*expected.values(), strict=True))
        assert (len(found.edges), found.stats.host_operators) == (0, 0)


@pytest.mark.parametrize("name", PIPELINES)
def test_pygraphistry_gives_the_same_table(name):
    graphistry = pytest.importorskip("graphistry")
    steps, expected = PIPELINES[name]
    nodes = pd.DataFrame(NODES | {"v": pd.array(NODES["v"].to_pylist(), "Int64")})
    theirs = graphistry.nodes(nodes, "id").edges(pd.DataFrame(EDGES), "src", "dst").gfql(steps)
    assert pa.Table.from_pandas(theirs._nodes).to_pydict() == expected


@pytest.mark.parametrize(
    ("hops", "ends"),
    [
        ({"hops": 2}, [2, 2, 3]),
        ({"max_hops": 2}, [1, 2, 2, 2, 3]),
        ({"min_hops": 0, "max_hops": 1}, [0, 1, 2]),
        ({"to_fixed_point": True}, [1, 2, 2, 2, *[3] * 6, *[4] * 6]),
    ],
    ids=str,
)
def test_paths_are_trails_and_hops_is_their_exact_length(graph, hops, ends):
    found = graph.gfql([n({"id": 0}), forward(**hops), n(name="b"), rows(), select("b")])
    assert sorted(column(found.nodes, "b")) == ends


def test_order_outlasts_shuffled_work(device):
    with tuned(shuffle=3):
        graph = gr.Graph.from_frames(NODES, EDGES, device=device)
    for name in ("distinct keeps first rows", "unwind", "group_by", "a row for each path"):
        steps, expected = PIPELINES[name]
        assert graph.gfql(steps).nodes.to_arrow().to_pydict() == expected


@pytest.mark.captured
def test_pages_are_values_of_one_shape(graph):
    def page(start, size):
        return graph.gfql([rows(), order_by(id="asc"), skip(start), limit(size), select("id")])

    page(0, 1)
    for start, size in [(0, 0), (2, 3), (4, 10**30), (9, 1)]:
        found = page(start, size)
        assert column(found.nodes, "id") == list(range(6))[start:][: min(size, 6)]
        assert (found.stats.cache_hit, found.stats.launches) == (True, 1)


def test_a_selected_column_takes_every_predicate(graph):
    lower = call("where_rows", filter_dict={"word": predicate("IsLower")})
    assert column(graph.gfql([select(word="k"), lower]).nodes, "word") == list("baacb")


def test_rows_after_a_chain_are_those_of_its_subgraph(device):
    rng = random.Random(3)
    step = forward(max_hops=3, output_min_hops=2, label_node_hops="depth")
    for _ in range(20):
        sample, steps = random_sample(rng, device), [n({"v": 1}, name="a"), step, n(name="b")]
        expected, _ = run_chain(sample.nodes, sample.edges, steps).tables(*sample[:2])
        found = records(sample.graph.gfql([*steps, skip(0)]).nodes)
        assert sorted(found, key=lambda row: row["id"]) == [expected[k] for k in sorted(expected)]


def test_the_host_runs_what_kernels_cannot(graph):
    steps = [*FROM_0, rows(), order_by(id="desc"), select(x="CASE id WHEN 1 THEN tags ELSE k END")]
    found = graph.gfql([*steps, call("distinct"), limit(2)])
    assert found.nodes.rows() == [(None,), ([],)]
    assert found.stats.host_operators > 0


WHERE = {
    "two steps": (
        [n(name="a"), forward(name="e"), n(), undirected(name="f"), n(name="c")],
        [same_path("a.v", "neq", "c.v"), same_path("e.w", "le", "f.w")],
    ),
    "several hops": (
        [n(name="a"), reverse({"w": gt(0)}, hops=3, name="e"), n(name="b")],
        [same_path("a.v", "lt", "b.v")],
    ),
}


@pytest.mark.parametrize("name", WHERE)
def test_where_keeps_what_lies_on_a_satisfying_path(device, name):
    rng = random.Random(name)
    sizes = [len(random_sample(rng, device).check(*WHERE[name]).edges) for _ in range(40)]
    assert any(sizes)


def test_rows_after_where_are_the_satisfying_paths(device):
    rng, (steps, where) = random.Random(0), WHERE["several hops"]
    for _ in range(20):
        nodes, edges, graph = random_sample(rng, device)
        found = graph.gfql(chain(*steps, rows(), select("a.id", "b.id"), where=where))
        expected = [stops for stops, _ in paths(nodes, edges, steps, where)]
        assert sorted(found.nodes.rows()) == sorted(expected)


def test_rows_after_where_can_be_those_of_one_step(graph):
    steps = [*NAMED, rows(source="b"), select("id")]
    assert graph.gfql(steps, where=[same_path("a.v", "eq", "b.v")]).nodes.rows() == [(3,), (4,)]


def test_where_takes_pygraphistrys_objects(device):
    objects = pytest.importorskip("graphistry.compute.gfql.same_path_types")
    where = [objects.compare(objects.col("a", "v"), "<", objects.col("b", "v"))]
    graph = from_pairs(device, (0, 1), (3, 2)).graph
    assert graph.gfql(NAMED, where=where).edges.rows() == [(True, 0, 1, 0, 0)]


def ids(found):
    return sorted(column(found.nodes, "id"))


def test_a_ref_runs_on_the_subgraph_of_its_binding(graph):
    query = let(near=chain(*FROM_0), further=ref("near", n({"id": 1}), forward(), n()))
    assert ids(graph.gfql(query)) == []
    assert ids(graph.gfql(query, output="near")) == [0, 1, 2]
    query = let(near=chain(*FROM_0), further=ref("near", *FROM_0))
    assert graph.gfql(query).edges.rows() == [(0, 1, 5), (0, 2, 1)]


def test_a_ref_to_nodes_finds_no_edges(graph):
    assert ids(graph.gfql(let(some=n({"id": gt(0)}), more=ref("some", forward())))) == []


def test_a_ref_reads_the_columns_that_its_binding_added(graph):
    query = let(named=chain(*NAMED), sinks=ref("named", n({"a": False})))
    found = graph.gfql(query).nodes
    assert found.columns == ["id", "a", "b", "v", "k", "tags"]
    assert found.rows() == [(4, False, True, 2, "a", None)]


def test_bindings_come_in_any_order_and_nest(graph):
    inner = let(again=ref("few", n({"id": gt(4)})))
    assert ids(graph.gfql(let(first=inner, few=n({"id": gt(2)})), output="first")) == [5]
    assert ids(graph.gfql({"last": ref("few"), "few": n({"id": gt(3)})})) == [4, 5]


def test_a_ref_keeps_tables_apart(device):
    rng = random.Random(2)
    for _ in range(10):
        sample = random_sample(rng, device, several_tables=True)
        heavy = [edge for edge in sample.edges if edge["w"]]
        found = sample.graph.gfql(let(x=forward({"w": gt(0)}), y=ref("x", call("get_outdegrees"))))
        again = sample.graph.gfql(let(x=forward({"w": gt(0)}), y=ref("x", rows("edges"))))
        assert sorted(again.nodes.rows()) == sorted(tuple(edge.values()) for edge in heavy)
        assert sum(column(found.nodes, "degree_out")) == len(heavy)


def test_degrees_count_loops_and_parallel_edges(graph):
    found = graph.gfql([call("get_degrees")])
    table = found.nodes.to_arrow().drop_columns(list(NODES))
    assert table.to_pydict() == {
        "degree_in": [2, 1, 3, 1, 0, 0],
        "degree_out": [2, 2, 1, 0, 2, 0],
        "degree": [4, 3, 4, 1, 2, 0],
    }
    assert set(table.schema.types) == {pa.int32()}
    assert len(found.edges) == 7


def test_degrees_after_a_chain_are_those_of_its_result(graph):
    found = graph.gfql([*FROM_0, call("get_indegrees", col="v"), call("get_outdegrees")]).nodes
    assert found.columns == ["id", "k", "tags", "v", "degree_out"]
    assert sorted((id_, *last) for id_, _, _, *last in found) == [(0, 0, 2), (1, 1, 0), (2, 1, 0)]


def test_a_chain_can_filter_on_degrees(graph):
    assert ids(graph.gfql([call("get_degrees", col="total"), n({"total": gt(3)})])) == [2, 3]


def test_a_subgraph_converts_with_its_types(graph):
    found = graph.gfql(FROM_0)
    expected = {"id": [0, 1, 2], "v": [5, 1, None], "k": ["c", "a", None], "tags": [[1], [], [3]]}
    assert repr(found) == "<Subgraph: 3 nodes, 2 edges>"
    assert list(found.nodes) == list(zip(*expected.values(), strict=True))
    assert found.nodes.to_arrow().to_pydict() == expected
    assert found.nodes.to_arrow()["v"].type == pa.int32()
    assert found.nodes.to_pandas()["v"].dtype == pd.Int32Dtype()
    assert found.edges.to_pandas().to_dict("list") == {"src": [0, 0], "dst": [1, 2], "w": [5, 1]}
    pytest.importorskip("polars")
    assert found.nodes.to_polars().to_dict(as_series=False) == expected


def test_string_keys_and_categories_come_back(device):
    nodes = pd.DataFrame({"id": ["é", "a", "z"], "kind": pd.Categorical(["x", None, "y"])})
    graph = gr.Graph.from_frames(nodes, {"src": ["é", "z"], "dst": ["a", "é"]}, device=device)
    found = graph.gfql([n({"id": "é"}), forward(), n()])
    assert (found.nodes.rows(), found.edges.rows()) == ([("é", "x"), ("a", None)], [("é", "a")])
    assert list(found.nodes.to_pandas()["kind"].cat.categories) == ["x", "y"]


def test_tables_may_differ_in_their_keys(device):
    people = gr.Nodes({"number": [1, 2]}, "Person", key="number")
    places = gr.Nodes({"name": ["Oslo"]}, "Place", key="name", properties=[])
    homes = gr.Edges({"src": [2], "dst": ["Oslo"]}, source_label="Person", target_label="Place")
    graph = gr.Graph([people, places], [homes], device=device)
    steps = [n(name="a"), forward({"src": 2, "dst": predicate("IsTitle")}, name="e"), n(name="b")]
    found = graph.gfql([*steps, rows(), select("a", "b", "e.dst")])
    assert found.nodes.rows() == [(2, "Oslo", "Oslo")]
    assert graph.gfql([]).edges.rows() == [(2, "Oslo")]


def test_explain_shows_searches_and_their_loops(graph):
    steps = [n({"id": 0}), forward(hops=2), n()]
    assert "MultiSourceBfs" in graph.explain(steps)
    assert "while" in graph.explain(steps).lower()
    assert "bfs::MultiSourceBfs" in graph.explain(chain(*steps), source=True)
