"""Transparent mode on cuDF's frames. "cuda" needs cuDF itself, and "cpu" has a stand-in."""

import gc
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from support import stand_in_gpu

import graphreplay as gr
from graphreplay.capture.devices import open_backend
from graphreplay.integrations.pygraphistry import cached_graph
from graphreplay.runtime.context import all_contexts

graphistry = pytest.importorskip("graphistry")
n, forward, either = graphistry.n, graphistry.e_forward, graphistry.e_undirected

NODES = pd.DataFrame(
    {"v": [5, 6, 7, 8], "id": list("abcd"), "gap": pd.array([1, None, 1, 2], "Int64")}
)
EDGES = pd.DataFrame({"s": list("abca"), "d": list("bcda"), "w": [0.5, 1.5, 2.5, 3.5]})
CHAINS = [
    [n({"id": "a"}), forward(), n()],
    [n({"id": "a"}, name="start"), forward({"w": graphistry.lt(3)}, hops=2, name="step"), n()],
    [n({"v": graphistry.is_in([8])}), either(to_fixed_point=True), n()],
    [n({"id": "d"}), forward(hops=2), n()],
]


@pytest.fixture
def cudf(device, monkeypatch):
    if device != "cpu":
        return pytest.importorskip("cudf")
    stand_in_gpu.install_gpu(monkeypatch)
    return stand_in_gpu.install_cudf(monkeypatch)


def plotter(convert=pd.DataFrame, nodes=NODES):
    g = graphistry.edges(convert(EDGES.copy()), "s", "d")
    return g if nodes is None else g.nodes(convert(nodes.copy()), "id")


def assert_same(found, expected, cudf):
    for frame, wanted in ((found._nodes, expected._nodes), (found._edges, expected._edges)):
        assert isinstance(frame, cudf.DataFrame)
        pd.testing.assert_frame_equal(frame.to_pandas(), wanted, check_dtype=False)


@pytest.mark.parametrize("chain", CHAINS)
def test_chains_give_cudf_frames(chain, cudf, device):
    with gr.accelerate(device=device) as report:
        answers = plotter(cudf.from_pandas).gfql(chain), plotter().gfql(chain, engine="cudf")
    assert (report.accelerated, report.reasons) == (2, {})
    for found in answers:
        assert_same(found, plotter().gfql(chain), cudf)


@pytest.mark.parametrize("nodes", [NODES, None], ids=["nodes", "no nodes"])
def test_hops_take_cudf_seeds(nodes, cudf, device):
    seeds = pd.DataFrame({"id": ["b"]})
    with gr.accelerate(device=device) as report:
        found = plotter(cudf.from_pandas, nodes).hop(cudf.from_pandas(seeds), hops=2)
    assert (report.accelerated, report.reasons) == (1, {})
    assert_same(found, plotter(nodes=nodes).hop(seeds, hops=2), cudf)


@pytest.mark.parametrize(
    ("table", "row", "name", "cell", "targets"),
    [
        ("_nodes", 1, "v", 5, ["b", "c", "a"]),
        ("_edges", 1, "s", "a", ["b", "c", "a"]),
        ("_edges", 0, "w", 9.0, ["a"]),
    ],
)
def test_an_edit_in_place_is_seen(table, row, name, cell, targets, cudf, device):
    g = plotter(cudf.from_pandas)
    chain = [n({"v": 5}), forward({"w": graphistry.lt(4)}), n()]
    with gr.accelerate(device=device) as report:
        assert g.gfql(chain)._edges.to_pandas()["d"].tolist() == ["b", "a"]
        getattr(g, table).loc[row, name] = cell
        assert g.gfql(chain)._edges.to_pandas()["d"].tolist() == targets
    assert report.accelerated == 2


def test_scratch_goes_with_the_frames(cudf, device, monkeypatch):
    def scratch():
        contexts = all_contexts(open_backend(device))
        return sum(len(each.scratch) + len(each.epoch_tagged) for each in contexts)

    gc.collect()
    monkeypatch.setattr("graphreplay.runtime.context._STORES", {})
    g = plotter(cudf.from_pandas)
    with gr.accelerate(device=device):
        g.gfql(CHAINS[1])
        assert scratch() > 0
        del g
        gc.collect()
        assert scratch() == 0


@pytest.mark.parametrize("proxy", ["nodes", "edges", "seeds"])
def test_proxies_of_cudf_pandas_fall_back(proxy, device, monkeypatch):
    """As with real ones, the class of a proxy is `pd.DataFrame`."""
    g, seeds = plotter(), pd.DataFrame({"id": ["a"]})
    frame = {"nodes": g._nodes, "edges": g._edges, "seeds": seeds}[proxy]
    accelerator = SimpleNamespace(is_proxy_object=lambda value: value is frame)
    monkeypatch.setitem(sys.modules, "cudf.pandas", accelerator)
    monkeypatch.setattr(cached_graph.CachedGraph, "detector_class", None)
    with gr.accelerate(device=device) as report:
        assert g.hop(seeds)._edges["d"].tolist() == ["b", "a"]
    [reason] = report.reasons
    assert reason.startswith("seeds" if proxy == "seeds" else "cudf.pandas")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ([n({"gap": 1}), forward(), n()], "a column with nulls"),
        ([n(query="v > 5"), forward(), n()], "plain comparisons"),
        ("MATCH (a)-->(b) RETURN b.v", "plain" if int(pd.__version__[0]) >= 3 else "pandas before"),
    ],
)
def test_what_cudf_may_answer_otherwise_is_left_to_it(query, reason, cudf, device):
    with gr.accelerate(device=device) as report:
        plotter(cudf.from_pandas).gfql(query)
    [given] = report.reasons
    assert reason in given
