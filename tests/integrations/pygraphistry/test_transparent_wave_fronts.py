"""`hop(return_as_wave_front=True)` gives PyGraphistry's own frames."""

import pandas as pd
import pytest
from support.graphistry_frames import compare, plotter, random_frames

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

pg = pytest.importorskip("graphistry")
pytest.importorskip("pandas", minversion="3")


def front(g, ids, **options):
    return g.hop(pd.DataFrame({"id": ids}), return_as_wave_front=True, **options)


def test_a_seed_stays_only_if_an_edge_arrives_at_it(device):
    nodes = pd.DataFrame({"id": range(3), "v": [5, 6, 7]})
    g = plotter(nodes, pd.DataFrame({"src": [0, 1, 2], "dst": [1, 2, 0]}))
    with gr.accelerate(device=device) as report:
        part, whole = (front(g, [0], hops=hops)._nodes for hops in (2, 3))
    assert report.accelerated == 2
    assert (part["id"].tolist(), part["v"].dtype) == ([1, 2], float)
    assert (whole["id"].tolist(), whole["v"].dtype) == ([0, 1, 2], int)


COVERED = {
    "one hop": {},
    "reverse": {"direction": "reverse", "hops": 2},
    "fixed point": {"to_fixed_point": True, "edge_match": {"w": pg.gt(0)}},
    "node matches": {"hops": 3, "source_node_match": {"id": pg.notna()}},
    "undirected": {"direction": "undirected"},
}


@pytest.mark.parametrize("name", COVERED)
@pytest.mark.parametrize("ids", ["int32", "Int64", "object", "string", "str"])
def test_layouts(name, ids, device):
    for seed, variant in enumerate(["plain", "no nodes", "edge ids", "no edges"]):
        nodes, edges = random_frames(seed, ids=ids)
        edges = edges.iloc[:0] if variant == "no edges" else edges
        g = plotter(None if variant == "no nodes" else nodes, edges)
        g = g.bind(edge="eid", point_title="word") if variant == "edge ids" else g
        for starts in (nodes["id"].iloc[:2], nodes["id"]):
            report = compare(lambda g=g, starts=starts: front(g, starts, **COVERED[name]), device)
            assert (report.accelerated, report.fallbacks) == (1, 0), (variant, report)


@pytest.mark.parametrize(
    "options",
    [
        {"nodes": None, "edge_match": {"w": 1}},
        {"hops": 0},
        {"min_hops": 0},
        {"label_edge_hops": "hop"},
        {"label_seeds": True},
        {"direction": "undirected", "hops": 2},
        {"direction": "undirected", "source_node_match": {"v": 1}},
        {"direction": "undirected", "destination_node_query": "v > 1"},
    ],
    ids=str,
)
def test_other_wave_fronts_are_found_in_the_part_that_they_reach(options, device):
    g = plotter(*random_frames(1))
    given = {"nodes": g._nodes[["id"]].iloc[:3], "return_as_wave_front": True, **options}
    report = compare(lambda: g.hop(**given), device)
    assert (report.accelerated, report.fallbacks) == (1, 0)
