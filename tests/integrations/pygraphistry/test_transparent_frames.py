"""Frames as people have them, and queries of several parts, against plain PyGraphistry."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from support.graphistry_frames import compare, plotter, random_frames

pg = pytest.importorskip("graphistry")
from graphistry import call, col, e_forward, e_undirected, let, n, ref  # noqa: E402
from graphistry.compute import ast, between, eq, ge, is_in, ne  # noqa: E402

pytestmark = pytest.mark.many_shapes
PLAIN = ["id", "v", "score", "text", "flag"]


def frames(seed=0, ids="int64"):
    nodes, edges = random_frames(seed, 30, ids)
    return nodes[PLAIN], edges[edges["src"].isin(nodes["id"])]


def calls(g, **options):
    start = n({"v": pg.le(1)}, name="a")
    yield lambda: g.gfql([start, e_forward({"w": pg.gt(0)}, hops=2), n()], **options)
    yield lambda: g.gfql([start, e_forward(), n(), e_undirected(), n({"flag": True})], **options)


def retyped(ids, nodes_dtype, edges_dtype):
    nodes, edges = frames(ids=ids)
    ends = dict.fromkeys(("src", "dst"), edges_dtype)
    return plotter(nodes.astype({"id": nodes_dtype}), edges.astype(ends))


GRAPHS = {
    "widths": lambda: retyped("int64", "int32", "int64"),
    "string dtypes": lambda: retyped("object", "string", "object"),
    "categorical endpoints": lambda: retyped("object", "string", "category"),
    "Arrow": lambda: plotter(*(f.convert_dtypes(dtype_backend="pyarrow") for f in frames())),
    "indexed": lambda: plotter(*frames()).gfql_index_all(),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_kinds_of_pandas_graphs(name, device):
    assert [compare(each, device).accelerated for each in calls(GRAPHS[name]())] == [1, 1]


@pytest.mark.parametrize("is_indexed", [False, True])
def test_polars(is_indexed, device):
    polars = pytest.importorskip("polars")
    own = plotter(*map(polars.from_pandas, frames()))
    own = own.gfql_index_all() if is_indexed else own
    for each in (*calls(own), *calls(plotter(*frames()), engine="polars")):
        assert compare(each, device).accelerated == 1


def test_an_edit_of_a_polars_frame_shows(device):
    polars = pytest.importorskip("polars")
    g = plotter(*map(polars.from_pandas, frames()))
    for weight in (0, 3):
        g._edges.replace_column(0, polars.Series("w", [weight] * len(g._edges)))
        assert compare(next(calls(g)), device).accelerated == 1


def test_numpy_scalars(device):
    g = plotter(*frames())
    for value in (np.float64(1.5), pg.is_in([np.float64(0.5)])):
        assert compare(lambda value=value: g.gfql([n({"score": value})]), device).accelerated == 1
    assert compare(lambda: g.hop(edge_match={"w": np.int64(1)}), device).accelerated == 1
    assert compare(lambda: g.gfql([n({"v": np.int64(1)})]), device).fallbacks == 1  # it raises


def test_concatenated_edges(device):
    nodes, edges = frames()
    parts = (part.reset_index(drop=True) for _, part in edges.groupby("w"))
    g = plotter(nodes, pd.concat(parts))
    assert compare(lambda: g.gfql([n({"v": 1}), e_forward(), n()]), device).accelerated == 1
    assert compare(lambda: g.hop(nodes[:5], 2, edge_match={"w": 1}), device).accelerated == 1
    assert compare(lambda: g.hop(nodes[:5], 2), device).fallbacks == 1


START = n({"v": 1}, name="a")
STEP = [START, e_forward(), n(name="b")]
QUERIES = {
    "a range": lambda g: g.gfql([START, e_forward(min_hops=2, max_hops=3), n()]),
    "an output range": lambda g: g.hop(g._nodes[:3], max_hops=3, output_min_hops=2),
    "where": lambda g: g.gfql(STEP, where=[pg.compare(col("a", "v"), "<", col("b", "v"))]),
    "rows": lambda g: g.gfql([*STEP, ast.rows(source="b"), ast.order_by([("id", "asc")])]),
    "degrees": lambda g: g.gfql([call("get_degrees")]),
    "a call first": lambda g: g.gfql([call("get_degrees"), n({"degree": pg.gt(1)}), e_forward()]),
    "a layout": lambda g: g.gfql([*STEP, call("get_topological_levels", {"warn_cycles": False})]),
    "a let": lambda g: g.gfql(
        let({"x": STEP, "y": ref("x", [n(), e_forward()]), "z": n({"v": 2})}), output="y"
    ),
}


@pytest.mark.parametrize("name", QUERIES)
def test_more_of_a_query(name, device):
    for seed in range(3):
        g = plotter(*frames(seed))
        assert compare(lambda g=g: QUERIES[name](g), device).accelerated == 1


def test_dates_and_times_of_day(device):
    cells = ["2023-03-12 09:00", "2023-03-12 00:00", "1969-12-31 17:00", "2023-11-05 09:00", None]
    plain = pd.Series(pd.to_datetime(cells)).dt.as_unit("ns")
    columns = {
        "plain": plain,
        "days": plain.dt.date.astype("date32[pyarrow]"),
        "fixed": plain.dt.tz_localize("+05:30"),
        "summer": plain.dt.tz_localize("US/Eastern"),
        "fine": plain + pd.Timedelta(1),
    }
    g = plotter(pd.DataFrame({"id": range(5), **columns}), pd.DataFrame({"src": [0], "dst": [1]}))

    def passes(column, predicate):
        step = {"type": "Node", "filter_dict": {column: predicate}}
        step = step if type(predicate) is dict else n({column: predicate})
        return compare(lambda: g.gfql([step]), device).accelerated

    def wire(type_, value, **rest):
        return {"type": "GE", "val": {"type": type_, "value": value, **rest}}

    nine, day = dt.time(9), dt.date(2023, 3, 12)
    for predicate in (ne(day), eq(dt.date(1969, 12, 31))):
        assert [passes(column, predicate) for column in columns] == [1, 1, 0, 0, 0]
    for predicate in (between(nine, dt.time(17)), is_in([nine, dt.time(0)])):
        assert [passes(column, predicate) for column in columns] == [1, 0, 1, 0, 0]
    assert passes("plain", ge(nine)) == passes("plain", wire("time", "09:00:00")) == 1
    assert not passes("plain", wire("time", "09:00"))  # it raises
    for clock, exists in (("05:00:00", True), ("02:30:00", False)):
        local = wire("datetime", f"2023-03-12T{clock}", timezone="US/Eastern")
        assert passes("plain", local) == exists


@pytest.mark.parametrize("options", [{"strict": True}, {"strict": "quiet"}, {"validate": True}])
def test_strict_and_validate(options, device):
    g = plotter(*frames())
    assert compare(next(calls(g, **options)), device).accelerated == 1
    for query in ([n({"nothing": 1})], "MATCH (a) RETURN a.nothing"):
        assert compare(lambda query=query: g.gfql(query, **options), device).fallbacks == 1
