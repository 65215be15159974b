"""Graphs that differ only in their properties share one adjacency."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from support.graphistry_frames import compare, plotter

import graphreplay as gr

pg = pytest.importorskip("graphistry")
from graphistry import e_forward, n  # noqa: E402

from graphreplay.integrations.pygraphistry import cached_graph, graph_cache  # noqa: E402
from graphreplay.integrations.pygraphistry.background import WORKER  # noqa: E402

pytestmark = [
    pytest.mark.many_shapes,
    pytest.mark.skipif(int(pd.__version__[0]) < 3, reason="`assign` copies every column"),
]
CHAIN = [n({"v": 0}), e_forward({"w": pg.gt(0)}), n({"k": pg.isalpha()})]


@pytest.fixture
def loads(monkeypatch):
    calls, load = [], cached_graph.CachedGraph._load_structure
    monkeypatch.setattr(
        cached_graph.CachedGraph, "_load_structure", lambda self: calls.append(1) or load(self)
    )
    return calls


def frames(ids="int64"):
    nodes = pd.DataFrame({"id": range(6), "v": [0, 1, 2] * 2, "k": [*"a1b2c3"]})
    edges = pd.DataFrame({"src": [0, 1, 2, 3, 4, 5, 9], "dst": [2, 2, 4, 4, 1, 1, 0], "w": 1})
    return nodes.astype({"id": ids}), edges.astype({"src": ids, "dst": ids})


def variant(nodes, edges, number):
    if number % 3 == 2:
        return plotter(nodes, edges.assign(w=(np.arange(7) + number) % 2))
    name = "vk"[number % 3]
    return plotter(nodes.assign(**{name: np.roll(nodes[name], number + 1)}), edges)


_SHARES_NO_OBJECT = pytest.mark.skipif(
    pd.__version__.startswith("3.0"), reason="its copies of an Arrow column share no Python object"
)
STRINGS = pytest.param("str", marks=_SHARES_NO_OBJECT)


@pytest.mark.parametrize("ids", ["int64", "Int32", STRINGS])
def test_a_loop_over_temporary_frames_loads_once(ids, loads, device):
    nodes, edges = frames(ids)
    with gr.accelerate(device=device):
        given = [variant(nodes, edges, number).gfql(CHAIN) for number in range(6)]
    for number, answer in enumerate(given):
        expected = variant(nodes, edges, number).gfql(CHAIN)
        pd.testing.assert_frame_equal(answer._nodes, expected._nodes)
        pd.testing.assert_frame_equal(answer._edges, expected._edges)
    assert len(loads) == 1


def test_other_ids_or_endpoints_are_loaded_anew(loads, device):
    nodes, edges = frames()
    graphs = [
        plotter(nodes, edges),
        plotter(nodes.assign(id=[1, 0, 2, 3, 4, 5]), edges),
        plotter(nodes, edges.assign(dst=0)),
        plotter(nodes, edges.iloc[1:]),
        plotter(None, edges),
    ]
    for g in graphs:
        assert compare(lambda g=g: g.hop(), device).accelerated == 1
    assert len(loads) == len(graphs)


def test_a_loop_comes_to_be_accelerated_in_the_background(loads, device):
    nodes, edges = frames()
    with gr.accelerate(device=device, wait=False) as report:
        for number in range(6):
            variant(nodes, edges, number).gfql(CHAIN)
            WORKER.finish()
    assert (set(report.reasons), len(loads)) == ({"compiling"}, 1)
    assert report.accelerated >= 1  # the rest too, unless planning takes longer than PyGraphistry


@pytest.mark.parametrize("ids", ["int64", STRINGS])
def test_the_adjacency_goes_with_the_last_frame_that_has_its_endpoints(ids, device, request):
    nodes, edges = frames(ids)
    with gr.accelerate(device=device):
        g = plotter(nodes.assign(other=0.5), edges.assign(w=2))
        cells = g._nodes["other"].to_numpy().base
        g.gfql(CHAIN)
        gc.collect()
        gc.disable()
        request.addfinalizer(gc.enable)
        store = weakref.ref(graph_cache.cached_graph_of(g, device).store)
        left = [weakref.ref(x) for x in (g._nodes, g._edges, cells)]
        del g, cells
        assert ([reference() for reference in left], bool(store())) == ([None] * 3, True)
        del edges
        assert store() is None
