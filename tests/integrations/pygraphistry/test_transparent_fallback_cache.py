"""A call that falls back is not read twice, and no other call falls back because of it."""

import gc
import math
import weakref

import numpy as np
import pandas as pd
import pytest
from support.graphistry_frames import compare, plotter

import graphreplay as gr
from graphreplay.integrations.pygraphistry import (
    call_signatures,
    dispatch,
    graph_cache,
)
from graphreplay.integrations.pygraphistry.background import WORKER

pytestmark = pytest.mark.many_shapes

pg = pytest.importorskip("graphistry")
ast = pytest.importorskip("graphistry.compute.ast")
n, e = pg.n, pg.e_forward

INEXACT = "a number that is not finite, or that floats would round"


@pytest.fixture(autouse=True)
def _nothing_remembered(monkeypatch):
    monkeypatch.setattr(dispatch, "_PARSE_FALLBACKS", call_signatures.FallbackCache())
    monkeypatch.setattr(dispatch, "_PARSED_CHAINS", dispatch.ParsedChains())


@pytest.fixture
def readings(monkeypatch):
    """One entry for each call that is read."""
    calls, read_call = [], dispatch.read_call
    monkeypatch.setattr(dispatch, "read_call", lambda *a: calls.append(a[0]) or read_call(*a))
    return calls


def line(ids=(0, 1, 2, 3)):
    nodes = pd.DataFrame({"id": ids, "v": range(4), "val": range(4), "word": [*"abcd"]})
    return plotter(nodes, pd.DataFrame({"src": [0, 1, 2], "dst": [1, 2, 3]}))


def node(**filters):
    return lambda g: g.gfql([n(filters)])


def edge(**options):
    wire = {"type": "Edge", "direction": "forward", "hops": 1, **options}
    return lambda g: g.gfql([{"type": "Node"}, wire, {"type": "Node"}])


def cypher(text, **params):
    return lambda g: g.gfql(text, params=params)


def limited(count):
    limit = {"type": "Call", "function": "limit", "params": {"value": count}}
    return lambda g: g.gfql([n({"v": 1}), ast.rows(), limit])


REPEATED = {
    INEXACT: lambda k: node(id=k, v=pg.lt(math.inf)),
    "an unknown column": lambda k: node(nothing=pg.is_in([k, 7]), word=f"w{k}"),
    "prune_to_endpoints": lambda k: edge(prune_to_endpoints=True, edge_match={"src": k}),
    "a value that is not of a built-in class": lambda k: node(v=np.float32(k)),
    "a step's name that clashes with a column": lambda k: lambda g: g.gfql([n({"v": k}, "v")]),
    "Cypher: a property that no column holds, or types that do not compare": lambda k: cypher(
        "MATCH (a {id: $k}) RETURN a.nothing", k=k
    ),
}


@pytest.mark.parametrize("reason", REPEATED)
def test_a_fallback_is_counted_each_time_but_read_once(reason, readings, device):
    g = line()
    for k in range(3):
        report = compare(lambda k=k: REPEATED[reason](k)(g), device)
        assert (report.accelerated, report.fallbacks, report.reasons) == (0, 1, {reason: 1})
    assert len(readings) == 1


BY_WORD = "MATCH (a {word: $word}) RETURN a.id"
NEIGHBOURS = {
    "infinity": (node(v=pg.lt(math.inf)), node(v=pg.lt(2.5))),
    "NaN": (node(v=math.nan), node(v=2.0)),
    "what floats round": (node(v=pg.gt(-(2**53))), node(v=pg.gt(1 - 2**53))),
    "beyond 64 bits": (node(id=2**63), node(id=2**63 - 1)),
    "the greatest of a list": (node(v=[1, 2**53, 2]), node(v=[1, 3, 2])),
    "the least of a list": (node(v=[1, -(2**53), 2]), node(v=[1, -3, 2])),
    "a float in a list": (node(v=pg.is_in([1.0, math.inf])), node(v=pg.is_in([1.0, 2.0]))),
    "None in a list": (node(word=pg.is_in(["a", None])), node(word=pg.is_in(["a", "b"]))),
    "a value's class": (node(v="1"), node(v=1)),
    "True for 1": (node(v=True), node(v=1)),
    "a NumPy number": (node(val=np.float32(1)), node(val=1.0)),
    "a column": (node(nothing=1), node(v=1)),
    "a pattern": (node(word=pg.contains("(a)")), node(word=pg.contains("[a]"))),
    "a query string": (lambda g: g.gfql([n(query="v + 1")]), lambda g: g.gfql([n(query="v > 1")])),
    "a number of hops": (edge(min_hops=2, max_hops=2), edge(min_hops=0, max_hops=2)),
    "True for one hop": (edge(hops=True), edge(hops=1)),
    "None for False": (edge(to_fixed_point=None), edge(to_fixed_point=False)),
    "a limit": (limited(-1), limited(1)),
    "an argument": (
        lambda g: g.gfql([n()], strict="always"),
        lambda g: g.gfql([n()], strict="warn"),
    ),
    "the method": (lambda g: g.chain([{"type": "Node"}]), lambda g: g.gfql([{"type": "Node"}])),
    "Cypher's string": (cypher(BY_WORD, word="[a]"), cypher(BY_WORD, word="a")),
    "Cypher's class": (cypher(BY_WORD, word=1), cypher(BY_WORD, word="a")),
}


@pytest.mark.parametrize("difference", NEIGHBOURS)
def test_a_call_that_differs_a_little_is_accelerated(difference, device):
    g, (unsupported, covered) = line(), NEIGHBOURS[difference]
    for _ in range(2):
        assert compare(lambda: unsupported(g), device).fallbacks == 1
        assert compare(lambda: covered(g), device).accelerated == 1


def test_a_limit_that_falls_back_on_running_is_not_remembered(device):
    g, text = line(), "MATCH (a) RETURN a.id AS x ORDER BY x LIMIT $count"
    assert compare(lambda: g.gfql(text, params={"count": -1}), device).fallbacks == 1
    with gr.accelerate(device=device) as report:
        assert g.gfql(text, params={"count": 2})._nodes["x"].tolist() == [0, 1]
    assert report.accelerated == 1


def test_a_query_that_is_edited_is_read_again(device):
    g, query = line(), [n({"v": pg.lt(math.inf)})]
    assert compare(lambda: g.gfql(query), device).reasons == {INEXACT: 1}
    query[0].filter_dict["v"].val = 2
    assert compare(lambda: g.gfql(query), device).accelerated == 1


def test_a_chain_is_read_once_for_all_its_values(readings, device):
    g = line()
    for low, high, word in ((1, 3, "b"), (0, 2, "a"), (2, 2, "c"), (3, 4, "c")):
        chain = [n({"v": pg.ge(low), "word": word}), e({"dst": pg.lt(high)}), n()]
        assert compare(lambda chain=chain: g.gfql(chain), device).accelerated == 1
    assert len(readings) == 1


@pytest.mark.parametrize(
    "chain",
    [
        lambda a, b: [n({"v": a}), e(hops=2), n({"val": b})],
        lambda a, b: [n({"v": a}, query="val < 1"), e(hops=2), n({"val": b})],
        lambda a, b: [n({"v": [a]}), e(hops=2), n({"val": pg.is_in([b, b])})],
        lambda a, b: [n({"word": "abc"[a]}), e(hops=2), n({"word": pg.contains("b")})],
    ],
)
def test_values_that_were_equal_at_first_are_told_apart(chain, device):
    g = line()
    for a, b in ((1, 1), (0, 1), (1, 2), (0, 2), (2, 2)):
        assert compare(lambda a=a, b=b: g.gfql(chain(a, b)), device).accelerated == 1


def walk(g):
    return g.gfql([n({"v": 0}), e(hops=2), n()])


def test_other_frames_and_bindings_are_checked_anew(device):
    g = line(ids=(0, 1, 2, 2))
    for other in (line(), g.bind(node="v"), g.nodes(g._nodes[:3])):
        assert compare(lambda: walk(g), device).reasons == {"duplicate node ids": 1}
        assert compare(lambda other=other: walk(other), device).accelerated == 1


def test_frames_that_are_mended_in_place_are_checked_anew(device):
    g = line(ids=(0, 1, 2, 2))
    g._nodes.attrs["origin"], g._edges.index = "test", [0, 0, 1]

    def reason():
        [only] = compare(lambda: walk(g), device).reasons or [None]
        return only

    assert reason() == reason() == "a frame with attrs, flags or an unusual index of columns"
    g._nodes.attrs.clear()
    assert reason() == reason() == "duplicate node ids"
    g._nodes["id"] = range(4)
    assert reason() == reason() == "an edge index with repeats"
    g._edges.index = range(3)
    assert reason() is None


@pytest.mark.parametrize("remedy", ["verify", "refresh"])
def test_frames_that_are_mended_through_a_raw_array(remedy, device):
    ids = np.array([0, 1, 2, 2])
    g = line().nodes(pd.DataFrame({"id": ids, "v": range(4)}, copy=False))
    assert compare(lambda: walk(g), device).reasons == {"duplicate node ids": 1}
    ids[3] = 3
    if remedy == "refresh":
        gr.refresh(g)
    assert compare(lambda: walk(g), device, verify=remedy == "verify").accelerated == 1


def test_a_shape_that_was_compiling_then_gives_its_own_reason(device):
    g = line()
    with gr.accelerate(device=device, wait=False) as report:
        for _ in range(3):
            node(v=math.inf)(g)
            WORKER.finish()
    assert report.reasons == {"compiling": 1, INEXACT: 2}


def test_a_query_that_contains_itself_is_left_to_pygraphistry(device):
    g, query = line(), []
    query.append(query)
    assert compare(lambda: g.gfql(query), device).reasons == {"a step cannot be a list": 1}


def test_cached_fallbacks_are_bounded(device, monkeypatch):
    monkeypatch.setattr(call_signatures, "_MOST_FALLBACKS", 4)
    g = line()
    with gr.accelerate(device=device) as report:
        for number in range(10):
            g.gfql([n({"v": math.inf}, f"a{number}")])
            g.gfql([n({"word": pg.is_in(["a", None])}, f"a{number}")])
    assert report.fallbacks == 20
    assert 0 < len(dispatch._PARSE_FALLBACKS) <= 4
    assert 0 < len(graph_cache.cached_graph_of(g, device).fallbacks) <= 4


def test_cached_fallbacks_keep_no_frame_alive(device, request):
    g = line()
    with gr.accelerate(device=device):
        for _ in range(2):
            node(v=math.inf)(g)
            node(word=pg.is_in(["a", None]))(g)
        gc.collect()
        gc.disable()
        request.addfinalizer(gc.enable)
        left = [
            weakref.ref(x) for x in (g._nodes, g._edges, graph_cache.cached_graph_of(g, device))
        ]
        del g
        assert [reference() for reference in left] == [None] * 3
