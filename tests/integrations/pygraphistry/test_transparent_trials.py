"""Under `install`, a shape is ours only once it has proved to be the same and no slower."""

import time

import pandas as pd
import pytest
from support.graphistry_frames import plotter

import graphreplay as gr
from graphreplay.integrations.pygraphistry import traversals
from graphreplay.integrations.pygraphistry.background import DIFFERS, SLOWER, WORKER

pytestmark = pytest.mark.many_shapes
pg = pytest.importorskip("graphistry")

CHAIN = [pg.n({"id": 0}), pg.e_forward(hops=2), pg.n()]
QUERIES = {
    "chain": CHAIN,
    "split": [*CHAIN, pg.call("get_degrees")],
    "Cypher": "MATCH (a {id: 0})-->()-->(b) RETURN b.id",
}


def three_calls(query, device):
    g = plotter(pd.DataFrame({"id": range(4)}), pd.DataFrame({"src": [0, 1, 2], "dst": [1, 2, 3]}))
    expected = g.gfql(query)._nodes
    with gr.accelerate(device=device, wait=False) as report:
        for _ in range(3):
            pd.testing.assert_frame_equal(g.gfql(query)._nodes, expected)
            WORKER.finish()
    return report


def changing(monkeypatch, change):
    present = traversals.ChainRequest.present
    monkeypatch.setattr(traversals.ChainRequest, "present", lambda *given: change(present(*given)))


@pytest.mark.parametrize("name", QUERIES)
def test_a_shape_that_passes_is_ours_and_its_gain_is_reported(name, device):
    report = three_calls(QUERIES[name], device)
    assert (report.accelerated, report.reasons) == (2, {"compiling": 1})
    assert report.seconds_saved != 0
    assert "s saved" in str(report)


def test_a_shape_that_differs_is_left_to_pygraphistry(device, monkeypatch):
    changing(monkeypatch, lambda answer: answer.nodes(answer._nodes[::-1]))
    assert three_calls(CHAIN, device).reasons == {"compiling": 1, DIFFERS: 2}


def test_a_shape_that_is_slower_is_left_to_pygraphistry(device, monkeypatch):
    clock = iter(range(0, 10**6, 1000))
    monkeypatch.setattr(time, "thread_time", lambda: next(clock))
    assert three_calls(CHAIN, device).reasons == {"compiling": 1, SLOWER: 2}
