"""Scales, layers and flows in drawings, and what the widget is given."""

import html
import math
import sys
from decimal import Decimal
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from display.shown import marks, words

import graphreplay as gr
from graphreplay.display import svg
from graphreplay.display.forces import lay_out_large
from graphreplay.display.scales import Scale, shade

ALL = "MATCH (a)-[r]->(b) RETURN a, r, b, a.id * 10 AS tens, -r.amount AS debt, b.id * 10"
PATHS = """MATCH p = (a)-[*1..4]-(b) WHERE a.id IN $from AND b.id IN $to AND length(p) <= $most
    RETURN p"""
FLOWS = "MATCH (a)-[r]->(b) RETURN a, b, sum(r.amount) AS total, count(*) AS n"
CITY_FLOWS = "MATCH (a)-[r]->(b) RETURN a.city, b.city, sum(r.amount) AS total"
ODD = "<img src=x onerror=alert(1)>"


def graph_of(device, pairs, amounts=None, scores=None, cities=None):
    """All have one schema, so that they share their compiled queries."""
    ids = sorted({end for pair in pairs for end in pair})
    nodes = {"id": ids, "score": scores or [0.5] * len(ids), "city": cities or ["Oslo"] * len(ids)}
    sources, targets = map(list, zip(*pairs, strict=True))
    amounts = [n if n is None else Decimal(f"{n:.2f}") for n in amounts or [1] * len(pairs)]
    edges = {"src": sources, "dst": targets, "amount": pa.array(amounts, pa.decimal128(9, 2))}
    return gr.Graph([gr.Nodes(nodes, "P")], [gr.Edges(edges, "PAID")], device=device)


@pytest.fixture(scope="module")
def graph(device):
    """A diamond from 1 to 4, in which 1 pays 2 twice, and a tail to 5."""
    return graph_of(
        device,
        [(1, 2), (1, 2), (1, 3), (2, 4), (3, 4), (4, 5)],
        amounts=[1000.1, 0.2, -5, 40, None, 7],
        scores=[-2.0, 0.0, 6.0, math.nan, None],
        cities=["Oslo", "Lima", "Lima", "Pune", None],
    )


def circles(drawing, attribute):
    """By the node's id."""
    found = {int(tip.split()[2]): c.get(attribute) for tip, c in marks(drawing, "circle")}
    return found if attribute == "fill" else {n: float(value) for n, value in found.items()}


def outlined(drawing, shape):
    groups = ElementTree.fromstring(drawing.svg).iterfind(".//{*}g[{*}title]")
    return {int(g[0].text.split()[2]) for g in groups if any(e.tag.endswith(shape) for e in g[2:])}


def paths(graph, sources, targets, most=4):
    return graph.query(PATHS, {"from": sources, "to": targets, "most": most})


def test_numbers_give_colours_sizes_and_widths(graph):
    drawing = graph.query(ALL).draw(color="score", size="score", width="amount")
    shades = {1: shade(0), 2: shade(0.25), 3: shade(1), 4: svg.GREY, 5: svg.GREY}
    assert circles(drawing, "fill") == shades
    areas = {n: radius**2 for n, radius in circles(drawing, "r").items()}
    assert areas[4] == areas[5] < areas[1]
    assert (areas[2] - areas[1]) / (areas[3] - areas[1]) == pytest.approx(0.25, abs=0.01)
    lines = {tip.partition("amount: ")[2]: line for tip, line in marks(drawing, "path")}
    widths = [float(lines[n].get("stroke-width")) for n in ("", "-5.00", "40.00", "1000.10")]
    assert all(a < b for a, b in pairwise(widths))
    assert [n for n, line in lines.items() if line.get("stroke-dasharray")] == [""]
    legend = {"score: -2", "6", "score: null (2)", "amount: -5.00", "1,000.10", "no amount"}
    assert legend <= set(words(drawing))


def test_a_scale_takes_any_number():
    scale = Scale.of("x", [-1e308, None, math.inf, math.nan, 1e308])
    assert [*map(scale.share, (-math.inf, 0, Decimal(0), math.inf))] == [0, 0.5, 0.5, 1]
    assert Scale.of("x", [None, math.nan, math.inf]) is None
    assert (Scale.of("x", [7, 7]).share(7), str(Scale.of("x", [7, 7]))) == (0.5, "x: 7")
    assert str(Scale.of("x", [59.91271, 59.91312])) == "x: 59.91271 to 59.91312"


@pytest.mark.parametrize(
    ("count", "categorical", "is_scale"),
    [(10, None, False), (11, None, True), (10, False, True), (11, True, False)],
)
def test_a_few_integers_are_categories(device, count, categorical, is_scale):
    result = graph_of(device, [*pairwise(range(count))]).query(ALL)
    fills = circles(result.draw(color="id", categorical=categorical), "fill")
    assert fills[0] == (shade(0) if is_scale else svg.PALETTE[0])


def test_long_values_that_start_alike_have_their_own_colours(device):
    cities = [f"Llanfairpwllgwyngyllgogery {end}" for end in ("East", "West")]
    drawing = graph_of(device, [(1, 2)], cities=cities).query(ALL).draw(color="city")
    assert len({*circles(drawing, "fill").values()}) == 2
    assert f"city: {cities[1]} (1)" in words(drawing)


def test_a_column_describes_the_entities_that_have_one_value_of_it(graph, device):
    drawing = graph.query(ALL).draw(size="tens", color="debt")
    radii = circles(drawing, "r")
    assert radii[5] < radii[1] < radii[2] < radii[3] < radii[4]
    assert {"tens of a: 10", "debt: -1,000.10"} <= set(words(drawing))
    strokes = {tip.split()[-1]: line.get("stroke") for tip, line in marks(drawing, "path")}
    assert (strokes["-1000.10"], strokes["5.00"]) == (shade(0), shade(1))

    chain = graph_of(device, [(1, 2), (2, 3)]).query(ALL).draw(size="b.id * 10")
    assert [tip.split()[-1] for tip, _ in marks(chain, "circle")] == ["Oslo", "20", "30"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "city"}, "a scale needs numbers, but 'city' has 'Oslo'"),
        ({"color": "city", "categorical": False}, "a scale needs numbers"),
        ({"size": "amount"}, "no node has the property 'amount'"),
        ({"width": "amont"}, "no relationship has the property 'amont'. Did you mean 'amount'"),
        ({"size": 3}, "no node has the property 3"),
        ({"size": "debt"}, "column 'debt' has several values for one node"),
        ({"layered": "yes"}, "layered must be True, False or None"),
        ({"categorical": True}, "color=, which is not given"),
    ],
)
def test_an_option_that_does_not_suit_is_refused(graph, options, message):
    with pytest.raises(ValueError, match=message):
        graph.query(ALL).draw(**options)


@pytest.mark.parametrize(("start", "end"), [(1, 5), (5, 1)])
def test_paths_run_from_left_to_right_whichever_way_their_arrows_point(graph, start, end):
    drawing = paths(graph, [start], [end]).draw()
    x = circles(drawing, "cx")
    assert x[2] == x[3]
    assert sorted([1, 2, 4, 5], key=x.get) == [1, 2, 4, 5][:: 1 if start == 1 else -1]
    assert (outlined(drawing, "circle"), outlined(drawing, "rect")) == ({start}, {end})
    assert {"start", "end"} <= set(words(drawing))


def test_the_way_back_of_a_cycle_bends_round_its_nodes(device):
    drawing = paths(graph_of(device, [(1, 2), (2, 3), (3, 1)]), [1], [1]).draw()
    x, y = circles(drawing, "cx"), circles(drawing, "cy")
    assert x[1] < min(x[2], x[3])
    assert outlined(drawing, "circle") == outlined(drawing, "rect") == {1}
    assert y[1] == y[2] == y[3]
    controls = [line.get("d").split("C")[1].split()[0] for _, line in marks(drawing, "path")]
    lifts = sorted(abs(float(control.split(",")[1]) - y[1]) for control in controls)
    assert lifts[1] < 1
    assert lifts[2] > circles(drawing, "r")[2]


def test_layers_can_be_asked_for_or_refused(graph):
    everyone = [1, 2, 3, 4, 5]
    assert "start" not in words(paths(graph, everyone, everyone, most=1).draw())
    x = circles(graph.query(ALL).draw(layered=True), "cx")
    assert x[1] < x[2] == x[3] < x[4] < x[5]
    result = paths(graph, [1], [5])
    assert circles(result.draw(layered=False), "cx") != circles(result.draw(), "cx")
    assert outlined(result.draw(layered=False), "rect") == {5}
    assert paths(graph, [9], [9]).draw(layered=True, size="score").description.startswith("0 nodes")


def test_rows_of_two_nodes_and_a_number_are_flows(graph):
    result = graph.query(FLOWS)
    drawing = result.draw()
    assert drawing.description == "5 nodes and 5 flows"
    assert drawing.svg in result._repr_html_()
    assert {"1,000.30", "-5.00", "40.00", "7.00"} <= set(words(drawing))
    tip, _ = max(marks(drawing, "path"), key=lambda pair: float(pair[1].get("stroke-width")))
    assert tip == "flow\ntotal: 1000.30\nn: 2"
    x = circles(drawing, "cx")
    assert x[1] < x[2] == x[3] < x[4] < x[5]
    assert "n: 1" in words(result.draw(width="n"))
    assert result.draw(limit=2).description.startswith("The first 2 nodes and 1 flow in 5 rows")


def test_plain_values_can_be_the_ends_of_flows(graph):
    result = graph.query(CITY_FLOWS)
    drawing = result.draw()
    assert drawing.description == "4 nodes and 3 flows"
    assert {"Oslo", "Lima", "Pune", "null", "995.30", "40.00"} <= set(words(drawing))
    assert "<svg" not in result._repr_html_()
    with pytest.raises(ValueError, match="no node has the property 'score'"):
        result.draw(size="score")


def test_an_arrow_for_many_relationships_has_their_sum(device):
    graph = graph_of(device, [(1, 2)] * 5 + [(2, 3)], amounts=[0.1, 0.1, 0.1, None, 9, 4])
    shown = words(graph.query(ALL).draw(width="amount"))
    assert {"\N{MULTIPLICATION SIGN}5 = 9.30", "amount: 4.00", "9.30"} <= set(shown)


def test_flows_stay_text(device):
    drawing = graph_of(device, [(1, 2)], cities=[ODD, "<script>"]).query(CITY_FLOWS).draw()
    assert "<script>" in words(drawing)
    assert "<img" not in drawing.svg


def test_a_large_layout_keeps_clusters_apart():
    ends = np.random.default_rng(0).integers(0, 200, (1600, 2)) + np.repeat([[0], [200]], 800, 0)
    first, second = lay_out_large(400, [*map(tuple, ends.tolist()), (0, 200)]).reshape(2, -1)
    assert abs(first.mean() - second.mean()) > 2 * (first.std() + second.std())


def test_a_missing_widget_library_is_named(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipysigma", None)
    with pytest.raises(ImportError, match=r"needs ipysigma .* its extra: \[explore\]"):
        graph.query(ALL).explore()


class TestWidget:
    @pytest.fixture(autouse=True)
    def _installed(self):
        pytest.importorskip("ipysigma")

    def test_it_has_properties_colours_and_sizes(self, graph):
        widget = graph.query(ALL).explore(color="score", size="score", width="amount")
        nodes = {node["key"]: node["attributes"] for node in widget.data["nodes"]}
        palette = dict(widget.visual_variables["nodeColor"]["palette"])
        low, high, null = (nodes[f"{n} (P)"] for n in (1, 3, 5))
        assert (low["city:"], low["score:"], low["label"]) == ("Oslo", "-2.0", "1")
        assert [palette[n["color"]] for n in (low, high, null)] == [shade(0), shade(1), svg.GREY]
        assert null["size"] < low["size"] < high["size"]
        both = max(widget.data["edges"], key=lambda edge: edge["attributes"]["size"])
        assert (both["source"], both["target"]) == ("1 (P)", "2 (P)")
        listed = {"[:PAID {amount: 1000.10}]", "[:PAID {amount: 0.20}]"}
        assert listed <= set(both["attributes"].values())
        assert widget.clickable_edges

    def test_it_marks_the_ends_of_paths(self, graph):
        widget = paths(graph, [1], [5]).explore()
        roles = {node["key"]: node["attributes"].get("path") for node in widget.data["nodes"]}
        assert (roles["1 (P)"], roles["2 (P)"], roles["5 (P)"]) == ("start", None, "end")
        assert widget.layout["1 (P)"]["x"] < widget.layout["4 (P)"]["x"]
        assert paths(graph, [9], [9]).explore().data["nodes"] == []

    def test_loops_and_edges_that_lie_under_others_are_listed(self, device):
        data = (
            graph_of(device, [(1, 1), (1, 2), (2, 1)], amounts=[3, 4, 5]).query(ALL).explore().data
        )
        assert "3.00" in data["nodes"][0]["attributes"].values()
        for edge in (edge for edge in data["edges"] if edge["source"] != edge["target"]):
            assert {"4.00", "5.00"} <= set(edge["attributes"].values())

    def test_it_holds_more_than_a_drawing_does(self, device):
        data = graph_of(device, [(n // 2, n + 1) for n in range(300)]).query(ALL).explore().data
        assert (len(data["nodes"]), len(data["edges"])) == (301, 300)

    def test_what_it_writes_as_html_is_escaped(self, device):
        nodes = {"id": [1, 2], "name": [ODD, ODD], ODD: [ODD, ODD], "x": [7, 8], "size": [7, 8]}
        edges = {"src": [1, 2], "dst": [2, 1], ODD: [ODD, ODD]}
        graph = gr.Graph([gr.Nodes(nodes, ODD)], [gr.Edges(edges, ODD)], device=device)
        widget = graph.gfql([{"type": "Edge", "direction": "forward"}]).explore(color=ODD)
        for item in (*widget.data["nodes"], *widget.data["edges"]):
            assert item["attributes"][f"{html.escape(ODD)}:"] == ODD
            assert not any("<img" in name or name == "x" for name in item["attributes"])
        for variable in ("nodeColor", "edgeColor"):
            ((category, _),) = widget.visual_variables[variable]["palette"]
            assert category.startswith(html.escape(ODD))
            assert "<" not in category
        assert len({node["key"] for node in widget.data["nodes"]}) == 2
