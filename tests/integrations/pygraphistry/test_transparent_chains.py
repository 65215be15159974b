"""Chains and hops give PyGraphistry's own frames, or are left to it."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest
from support.graphistry_frames import compare, plotter, random_frames

pg = pytest.importorskip("graphistry")
from graphistry import e_forward, e_reverse, e_undirected, n  # noqa: E402
from graphistry.compute import ast  # noqa: E402
from graphistry.compute.chain import Chain  # noqa: E402
from graphistry.compute.predicates import numeric  # noqa: E402

pytestmark = pytest.mark.many_shapes


def some(g, count=3):
    ids = g._edges["src"] if g._nodes is None else g._nodes["id"]
    return ids.iloc[:count].tolist()


def seeds(g):
    return n({"id": some(g)})


def frame(g):
    return pd.DataFrame({"id": some(g, 2)})


CALLS = {
    "every node": lambda g: g.gfql([n()]),
    "one node": lambda g: g.gfql(seeds(g)),
    "named node": lambda g: g.gfql([n({"id": some(g)}, name="a")]),
    "short": lambda g: g.gfql([seeds(g), e_forward(), n()]),
    "short and named": lambda g: g.gfql([n({"id": some(g)}, name="a"), e_reverse(name="r"), n()]),
    "implied end": lambda g: g.gfql([seeds(g), e_forward()]),
    "fixed point": lambda g: g.gfql([seeds(g), e_forward(to_fixed_point=True), n(name="b")]),
    "undirected": lambda g: g.gfql(Chain([seeds(g), e_undirected(), n(name="b")])),
    "undirected hops": lambda g: g.gfql(Chain([seeds(g), e_undirected(hops=3), n()]).to_json()),
    "two steps": lambda g: g.chain([seeds(g), e_forward(hops=2), n(), e_reverse(name="s"), n()]),
    "edge label": lambda g: g.gfql([n(), e_forward(hops=2, label_edge_hops="hop"), n()]),
    "no least hop": lambda g: g.gfql([seeds(g), e_forward(min_hops=0, max_hops=2), n(name="b")]),
    "degrees": lambda g: g.gfql([seeds(g), e_forward(), n(), pg.call("get_degrees")]),
    "rows": lambda g: g.gfql([seeds(g), e_forward(), n(name="b"), ast.rows(source="b")]),
    "let": lambda g: g.gfql(
        pg.let({"x": [seeds(g), e_forward(), n()], "y": pg.ref("x", [n(), e_reverse(), n()])})
    ),
    "hop": lambda g: g.hop(frame(g), 2),
    "hop labels": lambda g: g.hop(frame(g), hops=3, label_node_hops="v", label_edge_hops="w"),
}


@pytest.mark.parametrize("name", CALLS)
def test_layouts(name, device):
    for seed, variant in enumerate(["plain", "no nodes", "edge ids", "larger"]):
        nodes, edges = random_frames(seed, 200 if variant == "larger" else 12)
        g = plotter(None if variant == "no nodes" else nodes, edges)
        g = g.bind(edge="eid", point_title="word") if variant == "edge ids" else g
        report = compare(lambda g=g: CALLS[name](g), device)
        assert (report.accelerated, report.fallbacks) == (1, 0), (variant, report)


@pytest.mark.parametrize("ids", ["int32", "Int64", "uint8", "object", "string", "str"])
def test_ids(ids, device):
    g = plotter(*random_frames(5, ids=ids))
    for name in ("short", "implied end", "hop"):
        assert compare(lambda name=name: CALLS[name](g), device).accelerated == 1


def test_names_beside_nullable_ids(device):
    g = plotter(*random_frames(5, ids="Int64"))
    chain = [n({"v": 1}, name="a"), e_forward(hops=2), n(name="b")]
    assert compare(lambda: g.gfql(chain), device).accelerated == 1


@pytest.mark.parametrize("ids", ["object", "string"])
def test_a_null_id_joins_nothing(ids, device):
    nodes, edges = random_frames(5, ids=ids)
    nodes.iloc[-1, 1] = edges.iloc[0, 1] = edges.iloc[1, 2] = None
    for g in (plotter(nodes, edges), plotter(None, edges)):
        for chain in ([n(), e_forward(), n()], [n(), e_undirected(hops=2), n(name="b")]):
            assert compare(lambda g=g, chain=chain: g.gfql(chain), device).accelerated == 1
        assert compare(lambda g=g: g.gfql([n()]), device).reasons == {"null node ids": 1}


def test_a_graph_with_no_edges(device):
    nodes, edges = random_frames(0)
    g = plotter(nodes, edges.iloc[:0])
    for name in ("short and named", "fixed point", "hop"):
        assert compare(lambda name=name: CALLS[name](g), device).accelerated == 1


@pytest.mark.parametrize("ids", ["int32", "Int64", "object", "string", "str"])
def test_a_graph_with_nothing_in_it(ids, device):
    nodes, edges = (frame.iloc[:0] for frame in random_frames(0, ids=ids))
    for g in (plotter(nodes, edges), plotter(None, edges)):
        reports = [compare(lambda g=g, call=call: call(g), device) for call in CALLS.values()]
        assert any(report.accelerated for report in reports)


@pytest.mark.parametrize("ids", ["object", "string", "str", "string[python]"])
@pytest.mark.parametrize("given", ["object", "string", "str", "string[python]"])
def test_seeds_of_another_string_dtype(ids, given, device):
    nodes, edges = random_frames(0, ids="object")
    nodes, edges = nodes.astype({"id": ids}), edges.astype({"src": ids, "dst": ids})
    starts = nodes[["id"]].iloc[:2].astype(given)
    whole, empty = plotter(nodes, edges), plotter(nodes.iloc[:0], edges.iloc[:0])
    assert compare(lambda: whole.hop(starts), device).accelerated == 1
    compare(lambda: whole.hop(starts, label_node_hops="hops", label_seeds=True), device)
    compare(lambda: empty.hop(starts), device)


NOON = pd.Timestamp("2024-02-29 12:00")
COVERED = [
    {"v": 2.0, "flag": True, "kind": "P"},
    {"v": pg.between(1, 2), "rank": pg.ne(1), "score": pg.ne(2)},
    {"tenth": pg.le(0.1), "rank": [1, 2.0, 2.5, "x"], "kind": pg.gt("P")},
    {"word": pg.contains("a."), "text": pg.startswith(("a", "b"), na=True)},
    {"word": pg.endswith("B", case=False), "score": pg.notna()},
    {"text": pg.fullmatch(r"\w+"), "word": pg.isalpha()},
    {"seen": pg.lt(NOON), "zoned": pg.is_month_start()},
    "v != 1 and not score > 1 or word in ['ab', '12']",
    "0 < rank <= 2 | `score` != 1.5",
]


@pytest.mark.parametrize("condition", COVERED, ids=range(len(COVERED)))
def test_conditions(condition, device):
    step = n(query=condition) if isinstance(condition, str) else n(condition)
    for seed in range(3):
        g = plotter(*random_frames(seed, 60))
        assert compare(lambda g=g: g.gfql([step]), device).accelerated == 1


def through(**options):
    return [n(), e_forward(**options), n()]


EVERYWHERE = ", from every node along every edge"
FALLBACKS = [
    (f"a hop range{EVERYWHERE}", through(min_hops=2, max_hops=2)),
    (f"hop labels in a chain{EVERYWHERE}", through(label_node_hops="depth")),
    ("hops must be an integer of at least 1, not 0", through(hops=0)),
    ("two steps of the chain are called 'a'", [n(name="a"), e_forward(), n(name="a")]),
    ("a step's name that clashes with a column", [n(name="v")]),
    ("a numeric predicate with another value", [n({"word": numeric.gt("a")})]),
    ("a predicate in the wire format outside a step in it", [n({"v": {"type": "IsNA"}})]),
    ("an unknown column", [n({"nothing": 1})]),
    ("a predicate on a column of this dtype", [n({"v": "one"})]),
    ("a date against timestamps with a zone", [n({"zoned": pg.gt(dt.date(2024, 2, 1))})]),
    ("a column of objects that are not all strings", [n({"tags": "x"})]),
    ("a value that is not of a built-in class", [n({"v": np.int64(1)})]),
    ("a value that is not of a built-in class", [n({"v": pg.is_in([np.int64(1)])})]),
    ("a list of more than numbers and strings", [n({"word": pg.is_in(["ab", None])})]),
    ("a number that is not finite, or that floats would round", [n({"v": pg.lt(2**60)})]),
    ("a pattern that pandas may read otherwise", [n({"word": pg.contains("(a)")})]),
    ("a pattern that pandas may read otherwise", [n({"word": pg.match("A", flags=re.I)})]),
    ("a query string on a column of this dtype", [n(query="text != 'ab'")]),
    ("a query string with more than comparisons", [n(query="v + 1 > 2")]),
    ("a query with no node or edge step", []),
    (f"rows() over paths{EVERYWHERE}", [n(name="a"), e_forward(), n(), ast.rows()]),
]


@pytest.mark.parametrize(("reason", "chain"), FALLBACKS, ids=range(len(FALLBACKS)))
def test_queries_that_fall_back(reason, chain, device):
    g = plotter(*random_frames(1))
    report = compare(lambda: g.gfql(chain), device)
    assert (report.accelerated, report.fallbacks, report.reasons) == (0, 1, {reason: 1})


def with_attrs(nodes, edges):
    nodes.attrs["origin"] = "test"
    return plotter(nodes, edges)


ODD_GRAPHS = {
    "duplicate node ids": lambda a, b: plotter(pd.concat([a, a]), b),
    "an edge index with repeats": lambda a, b: plotter(a, pd.concat([b, b])),
    "edge ids that are not unique integers or strings": lambda a, b: plotter(a, b).bind(edge="w"),
    "ids and endpoints of different types": lambda a, b: plotter(a.astype({"id": str}), b),
    "ids that are neither integers nor strings": lambda a, b: plotter(None, b.astype(float)),
    "columns that PyGraphistry would take for its own": lambda a, b: plotter(
        a.assign(p_x=1, p_y=2), b
    ),
    "a frame with attrs, flags or an unusual index of columns": with_attrs,
    "no edge frame": lambda a, b: pg.nodes(a, "id"),
}


@pytest.mark.parametrize("reason", ODD_GRAPHS)
def test_graphs_that_fall_back(reason, device):
    g = ODD_GRAPHS[reason](*random_frames(1))
    expected = {reason: 1}
    assert (
        compare(lambda: g.gfql([n(), e_forward({"w": 1}, hops=2), n()]), device).reasons == expected
    )


def test_arguments_that_fall_back(device):
    g, chain = plotter(*random_frames(1)), [n(name="a"), e_forward(), n(name="b")]
    where = [pg.compare(pg.col("a", "v"), "<", pg.col("b", "v"))]
    calls = {
        f"same-path where{EVERYWHERE}": lambda: g.gfql(chain, where=where),
        "the argument index_policy": lambda: g.gfql(chain, index_policy="off"),
        "the argument nonsense": lambda: g.gfql(chain, nonsense=1),
        "the argument return_as_wave_front": lambda: g.hop(frame(g), return_as_wave_front=1),
        "seeds that are not a pandas frame with the id column": lambda: g.hop([1]),
    }
    for reason, call in calls.items():
        assert compare(call, device).reasons == {reason: 1}


def test_scans_of_a_large_graph_on_the_cpu_stay_with_pandas():
    ids = np.arange(20_000)
    nodes = pd.DataFrame({"id": ids, "rare": ids % 100, "common": ids % 2})
    g = plotter(nodes, pd.DataFrame({"src": ids, "dst": ids[::-1]}))
    for start, is_scan in (({"rare": [7]}, False), ({"rare": [*range(50)]}, True), (None, True)):
        report = compare(lambda start=start: g.gfql([n(start), e_forward(), n()]), "cpu")
        assert report.reasons == ({"a scan that pandas does as quickly": 1} if is_scan else {})
    assert compare(lambda: g.gfql([n({"common": pg.gt(0)})]), "cpu").accelerated == 1
