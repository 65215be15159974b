"""Graphs with PyGraphistry's own indexes, which change the order and the labels of its answers."""

import pandas as pd
import pytest
from support.graphistry_frames import compare, plotter, random_frames

pg = pytest.importorskip("graphistry")
from graphistry import e_forward, e_reverse, n  # noqa: E402

pytestmark = pytest.mark.many_shapes


def graphs():
    """Each source has many edges, as NumPy's sort keeps few in order."""
    nodes, edges = random_frames(3, 30)
    edges = pd.concat([edges[edges["src"].isin(nodes["id"])]] * 4, ignore_index=True)
    g = plotter(nodes, edges.set_axis(edges.index[::-1]))
    whole = g.gfql_index_all()
    return whole, g.create_index("edge_out_adj"), whole.edges(g._edges.copy())


def test_hops_from_few_seeds_and_from_many(device):
    options = [{"hops": 2}, {"direction": "reverse"}, {"edge_match": {"w": 1}}]
    if pd.__version__ >= "3":
        options.append({"hops": 2, "return_as_wave_front": True})
    for g in graphs():
        for seeds in (g._nodes[:4], g._nodes):
            for each in options:
                assert compare(lambda: g.hop(seeds, **each), device).accelerated == 1  # noqa: B023


def test_lookups_and_single_hops(device):
    for g in graphs():
        ids = g._nodes["id"].tolist()[:12]
        for chain in (
            [n({"id": ids})],
            [n({"id": [*ids, 0.5]})],
            [n({"id": pg.is_in(ids)}), e_forward(), n()],
            [n({"v": 1}, name="a"), e_reverse({"w": 1}, name="e"), n()],
            [n({"v": pg.eq(1)}, name="a"), e_reverse({"w": 1}, name="e"), n()],
        ):
            assert compare(lambda: g.gfql(chain), device).accelerated == 1  # noqa: B023


def test_what_falls_back_says_why(device):
    g = plotter(*random_frames(3, 30)).gfql_index_all()
    for query in ({"type": "CreateIndex", "kind": "node_id"}, "DROP GFQL INDEX FOR node_id"):
        report = compare(lambda query=query: g.gfql(query), device)
        assert report.reasons == {"a statement that creates, drops or shows indexes": 1}
    dangling = g.edges(g._edges.assign(dst=-1)).gfql_index_all()
    (reason,) = compare(lambda: dangling.hop(g._nodes[:2], 2), device).reasons
    assert reason.startswith("an indexed graph: a hop with dangling edges")
