"""What graphs, answers and caches show in a notebook."""

import base64
import dataclasses
import re
import subprocess
import sys
from decimal import Decimal
from html.parser import HTMLParser
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from display.shown import marks, words

import graphreplay as gr
from graphreplay.common import text
from graphreplay.display.layout import Captions, edge_curves, lay_out
from graphreplay.results import heads
from graphreplay.results.reading import Reader

ALL = "MATCH (a)-[r]->(b) RETURN a, r, b"
HOP = [{"type": "Node", "name": "from"}, {"type": "Edge", "direction": "forward"}, {"type": "Node"}]


class Shown(HTMLParser):
    """The tags, attributes, text and tables of an object's HTML."""

    def __init__(self, thing):
        super().__init__()
        self.tags, self.attributes, self.pieces, self.rows, self._in_cell = [], [], [], [], False
        self.html = thing._repr_html_()
        self.feed(self.html)
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.pieces.append(data)
        if self._in_cell:
            self.rows[-1][-1] += data


@pytest.fixture(scope="module")
def graph(device):
    nodes = {
        "id": [1, 2, 3, 4],
        "kind": ["Person", "Person", "Person", "Shop"],
        "name": ["Ada", "Bo", "Bo", None],
    }
    edges = {
        "src": [1, 1, 2, 3, 3, 1],
        "dst": [2, 2, 1, 3, 3, 4],
        "type": ["PAID"] * 5 + ["VISITED"],
        "amount": [5, 5, 7, 8, 9, None],
    }
    return gr.Graph.from_frames(
        nodes, edges, label_column="kind", type_column="type", device=device
    )


def star(device, size):
    return gr.Graph.from_frames(
        None, {"src": [0] * size, "dst": np.arange(size) + 1}, device=device
    )


def test_no_page_or_picture_is_imported_until_it_is_shown(device):
    code = (
        "import sys, graphreplay as gr;"
        f"g = gr.Graph.from_frames(None, {{'src': [1], 'dst': [2]}}, device={device!r});"
        f"repr(g.query({ALL!r})), g.explain({ALL!r}), gr.cache.info();"
        "print([name for name in sys.modules if name.startswith('graphreplay.display.')])"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert imported == "[]\n"


def test_a_graph_shows_its_schema_and_memory(graph):
    shown = Shown(graph)
    assert "4 nodes, 6 relationships" in shown.text
    starts = [row[:3] for row in shown.rows]
    assert ["Person", "3", "id"] in starts
    assert ["VISITED", "1", "Person → Shop"] in starts
    assert "name (string)" in shown.text
    host, device = graph._store.footprint()
    assert text.size(host + device if graph.device == "cpu" else host) in shown.text
    assert "0 nodes, 0 relationships" in Shown(gr.Graph(device=graph.device)).text


def test_a_result_shows_its_rows_and_how_it_ran(graph):
    gr.cache.clear()
    query = "MATCH p = (a {id: 4})<-[r]-(b) RETURN a.name, b, r, p, {n: [a.id, 0.1 + 0.2]} AS m"
    assert "cache miss" in Shown(graph.query(query)).text
    shown = Shown(graph.query(query))
    assert shown.rows[0] == ["a.name", "b", "r", "p", "m"]
    null, node, *rest = shown.rows[1]
    assert re.fullmatch(r"\(:Person \{id: 1, .*name: 'Ada'\}\)", node)
    assert (null, *rest[1:]) == ("null", "(4)<-[:VISITED]-(Ada)", "{n: [4, 0.3]}")
    assert re.search(rf"1 row · [\d.]+ .?s on {graph.device} · cache hit", shown.text)


@pytest.mark.parametrize("size", [0, 25, 200_000])
def test_only_the_rows_shown_are_decoded(graph, size, monkeypatch):
    query = "UNWIND range(1, $n) AS n WITH n ORDER BY -n WHERE n % 2 = 0 RETURN n, toString(n) AS s"
    result, columns, decoded = graph.query(query, {"n": size}), Reader.columns, []

    def counting(reader, rows, *others):
        decoded.append(len(rows) // reader.layout.row_size)
        return columns(reader, rows, *others)

    monkeypatch.setattr(Reader, "columns", counting)
    monkeypatch.setattr(Reader, "in_order", None)
    evens = range(size - size % 2, 0, -2)
    expected = evens if len(evens) <= 20 else evens[:10]
    assert Shown(result).rows[1:] == [[str(n), str(n)] for n in expected]
    assert decoded == [len(expected)]


def test_a_very_long_list_is_decoded_only_in_part(graph):
    query = "MATCH (a {id: 1}) UNWIND range(1, 30000) AS n RETURN collect(n), collect(a)"
    result = graph.query(query)
    assert [len(column[0]) for column in result._data.first(1)] == [10_000, 10_000]
    assert all(cell.endswith("… (30,000 items)") for cell in Shown(result).rows[1])
    assert result.draw().description.startswith("The first 1 node")
    assert [len(items) for items in result.rows()[0]] == [30_000, 30_000]


@pytest.mark.parametrize("count", [1, 7, 6000, 20_000])
def test_the_first_rows_are_those_of_a_stable_sort(count):
    keys = list(np.random.default_rng(count).integers(0, 3, (3, 20_000)))
    assert heads._least(keys, count).tolist() == np.lexsort(keys[::-1])[:count].tolist()


def test_a_value_that_python_cannot_hold_is_no_error(device):
    nodes = pa.table({"id": [1], "day": pa.array([2**30], pa.date32())})
    graph = gr.Graph([gr.Nodes(nodes)], device=device)
    advice = ". Return it in a column of its own, and use to_arrow()."
    assert advice in Shown(graph.query("MATCH (a) RETURN a.day")).text
    assert "date32" in Shown(graph.query("MATCH (a) RETURN a")).text


def test_columns_that_are_only_carried_are_shown(device):
    pandas = pytest.importorskip("pandas")
    cells = {"price": [Decimal("1.50")], "raw": [b"\x00"], "parts": [{"a": 1}], "z": [1 + 2j]}
    graph = gr.Graph([gr.Nodes(pandas.DataFrame({"id": [1], **cells}))], device=device)
    ((tip, _),) = marks(graph.query("MATCH (a) RETURN a").draw(), "circle")
    assert tip.splitlines()[2:] == ["price: 1.50", r"raw: b'\x00'", "parts: {a: 1}", "z: (1+2j)"]
    assert Shown(graph.gfql(HOP[2:])).rows[1] == ["1", "1.50", r"b'\x00'", "{a: 1}", "(1+2j)"]
    assert re.search(r"price \(decimal.*z \(object\)", Shown(graph).text)


def test_a_batch_shows_rows_and_failures(graph):
    results = graph.prepare("RETURN 6 / $n AS share").many([{"n": 2}, {"n": 0}, {"n": 3}])
    shown = Shown(results)
    assert shown.rows == [["query", "share"], ["0", "3"], ["2", "2"]]
    assert "Parameter set 1 failed: an integer was divided by zero" in shown.text
    assert "3 parameter sets · 1 failed · 2 rows" in shown.text
    assert "first 10 of 99 rows" in Shown(graph.prepare("RETURN 6 / $n").many([{"n": 1}] * 99)).text
    assert "0 tasks" in Shown(graph.run_all([])).text


def test_a_batchs_numbers_are_headed_as_in_its_table(graph):
    results = graph.prepare("RETURN $n AS query").many([{"n": 5}])
    assert Shown(results).rows[0] == results.to_arrow().column_names == ["_query", "query"]


def test_a_batch_shows_rows_that_come_after_many_empty_answers(graph):
    sets = [{"id": 0}] * 1000 + [{"id": 2}, {"id": 0}, {"id": 1}]
    name = "MATCH (a {id: $id}) RETURN a.name AS name"
    on_host = "MATCH (a {id: $id}) RETURN [a.name, {k: 1}][a.id / 9] AS name"
    for results in (
        *(graph.prepare(query).many(sets) for query in (name, on_host)),
        graph.run_all([(on_host if each["id"] == 2 else name, each) for each in sets]),
    ):
        assert Shown(results).rows[1:] == [["1,000", "Bo"], ["1,002", "Ada"]]
        assert "· 2 rows" in Shown(results).text


def test_a_drawing_has_each_entity_once(graph):
    drawing = graph.query(ALL).draw()
    nodes, edges = marks(drawing, "circle"), marks(drawing, "path")
    assert sorted(tip.splitlines()[:2] for tip, _ in nodes) == [
        *(["Person", f"id: {n}"] for n in (1, 2, 3)),
        ["Shop", "id: 4"],
    ]
    assert len({(tip.split()[0], circle.get("fill")) for tip, circle in nodes}) == 2
    assert len({circle.get("fill") for _, circle in nodes}) == 2
    assert sorted(re.findall(r"amount: (\d)", drawing.svg)) == [*"55789"]
    assert len({path.get("d") for _, path in edges}) == 6
    assert {"Ada", "Bo", "4", "Person (3)", "Shop (1)", "PAID (5)"} <= set(words(drawing))
    assert drawing.description == "4 nodes and 6 relationships"
    assert " id=" not in drawing.svg


@pytest.mark.parametrize(
    "returned", ["p", "collect({link: [r]})", "CASE WHEN a.id > 0 THEN [r, 1] ELSE 'none' END"]
)
def test_entities_are_found_inside_values(graph, returned):
    result = graph.query(f"MATCH p = (a)-[r]->() RETURN {returned}")
    assert result.draw().description == "4 nodes and 6 relationships"
    assert "svg" in Shown(result).tags


def test_captions_and_colours_can_be_chosen(graph):
    result = graph.query(ALL)
    assert {"1", "2", "3", "4"} <= set(words(result.draw(caption="id")))
    assert {"Ada", "7"} <= set(words(result.draw(caption={"PAID": "amount"})))
    assert {"name: Bo (2)", "name: null (1)"} <= set(words(result.draw(color="name")))
    for options, message in [
        ({"caption": "nme"}, "no node has the property 'nme'. Did you mean 'name'"),
        ({"caption": {"Persn": "name"}}, "Did you mean 'Person'"),
        ({"color": ["name"]}, "no node has the property"),
        ({"limit": 0}, "limit must be from 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.draw(**options)


def test_a_label_without_the_colours_property_keeps_its_name(device):
    nodes = [gr.Nodes({"id": [1, 2], "city": ["Oslo", None]}, "P"), gr.Nodes({"id": [3]}, "Shop")]
    drawing = gr.Graph(nodes, device=device).query("MATCH (a) RETURN a").draw(color="city")
    assert words(drawing)[3:6] == ["city: Oslo (1)", "city: null (1)", "Shop (1)"]


def test_short_captions_are_level_and_those_of_loops_lie_outside_them(device):
    edges = {"src": [1, 2, 3, 1], "dst": [2, 3, 1, 1], "note": ["6", "9", "1", "round and round"]}
    graph = gr.Graph.from_frames({"id": [1, 2, 3], "name": [*"abc"]}, edges, device=device)
    drawing = graph.query(ALL).draw(caption={"EDGE": "note"})
    assert set(edges["note"]) <= set(words(drawing))
    assert "rotate" not in drawing.svg

    loop, _ = edge_curves([0j, 100], [(0, 0), (0, 1)], [15, 15], [8, 8])
    captions = Captions(np.array([0j, 100]), np.full(2, 15), [loop])
    captions.along(loop, "round and round", 1)
    blank = ElementTree.fromstring(f"<g>{captions.texts[0]}</g>")[0]
    assert float(blank.get("x")) + float(blank.get("width")) < loop.at(0.5).real < 0


def test_each_of_several_loops_has_its_caption(device):
    types = ["KNOWS", "FOLLOWS", "REPORTS_TO", "OWNS"]
    edges = {"src": [1] * 4, "dst": [1, 1, 1, 2], "type": types}
    graph = gr.Graph.from_frames(None, edges, type_column="type", device=device)
    assert set(types) <= set(words(graph.query(ALL).draw()))


def test_a_kernel_in_a_loop_is_drawn_on_a_blank(graph):
    parts = [*ElementTree.fromstring(graph.explain("MATCH ()-[*]->(b) RETURN b").draw().svg)]
    pairs = [(under, box[1]) for under, box in pairwise(parts) if box.tag.endswith("}g")]
    assert len(pairs) > 4
    for under, box in pairs:
        assert under.get("class") == "gr-paper"
        assert all(under.get(name) == box.get(name) for name in ("x", "y", "width", "height"))


def test_a_large_answer_is_cut_and_says_so(device):
    graph = star(device, 1000)
    result, subgraph = graph.query(ALL), graph.gfql(HOP)
    for answer, whole in ((result, "in 1,000 rows"), (subgraph, "of 1,001 and 1,000")):
        assert "svg" not in Shown(answer).tags
        assert "call draw()" in Shown(answer).text
        drawing = answer.draw(limit=50)
        assert (len(marks(drawing, "circle")), len(marks(drawing, "path"))) == (50, 49)
        assert drawing.description.startswith("The first 50 nodes and 49 relationships")
        assert whole in words(drawing)[-1]


def test_many_parallel_relationships_are_one_arrow(device):
    graph = gr.Graph.from_frames(None, {"src": [1] * 40, "dst": [2] * 40}, device=device)
    ((tip, _),) = marks(drawing := graph.query(ALL).draw(), "path")
    assert tip.startswith("40 relationships")
    assert "EDGE (40)" in words(drawing)


def test_a_subgraph_shows_its_tables_and_the_columns_that_it_added(device):
    subgraph = star(device, 7).gfql(HOP)
    shown = Shown(subgraph)
    assert "First 5 of 8 nodes" in shown.text
    assert shown.rows[:2] == [["id", "from"], ["0", "true"]]
    assert "svg" in shown.tags
    assert {"from: true (1)", "from: false (7)"} <= set(words(subgraph.draw(color="from")))
    assert len(Shown(subgraph.edges).rows) == 1 + 7


@pytest.mark.parametrize("edges", [0, 30, 150])
def test_nodes_do_not_overlap(edges):
    pairs = np.random.default_rng(edges).zipf(1.3, (edges, 2)) % 80
    layout = lay_out(80, pairs.tolist(), 120, np.ones(80))
    assert min(abs(a - b) for a, b in combinations(layout.places, 2)) > 2 * layout.radius


def test_a_drawing_can_be_saved(graph, tmp_path):
    drawing = graph.query(ALL).draw()
    drawing.save(tmp_path / "a.svg")
    drawing.save(str(tmp_path / "a.html"))
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag == "{http://www.w3.org/2000/svg}svg"
    assert drawing.svg in (tmp_path / "a.html").read_text("utf-8")
    with pytest.raises(ValueError, match=r"saved as \.svg or \.html"):
        drawing.save(tmp_path / "a.png")
    assert not (tmp_path / "a.png").exists()


def test_the_cache_lists_its_shapes(graph):
    gr.cache.clear()
    for _ in range(3):
        graph.query(ALL)
    graph.gfql(HOP)
    info = gr.cache.info()
    cypher, chain = info.shapes
    assert (cypher.query, cypher.hits, cypher.kind, cypher.device) == (
        ALL,
        2,
        "query",
        graph.device,
    )
    assert (chain.query, chain.hits) == (None, 0)
    assert "MultiSourceBfs" in chain.plan
    assert cypher.bytes + chain.bytes == info.bytes
    assert Shown(info).rows[1] == ["2", text.size(cypher.bytes), graph.device, "query", ALL]


def test_the_cache_does_not_name_the_users_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "ada"))
    for folder, shown in (("ada/kernels", "~/kernels"), ("adam", tmp_path / "adam")):
        info = dataclasses.replace(gr.cache.info(), directory=tmp_path / folder)
        assert Shown(info).text.endswith(f"in {shown}")


def test_data_stays_text(device):
    odd = "<b x=\"'>&lt;$a$\x01\x1b\u202e\uffff"
    nodes = {"id": [1, 2], "name": [odd, "x" * 10**6], odd: [[odd], None]}
    graph = gr.Graph(
        [gr.Nodes(nodes, odd), gr.Nodes({"id": [3]}, "Other")],
        [gr.Edges({"src": [1, 2], "dst": [2, 3], odd: [odd, odd]}, odd)],
        device=device,
    )
    query = f"MATCH p = (a:`{odd}`)-[`r{odd}`]->() RETURN p, a, a.name, a.`{odd}` AS `{odd}`"
    result = graph.query(query)
    things = [
        *(graph, result, result.draw(color=odd, caption={odd: odd}), graph.gfql(HOP)),
        *(graph.explain(query), graph.profile(query), graph.prepare(query).many([{}])),
        gr.cache.info(),
    ]
    for shown in map(Shown, things):
        assert "<b x=\"'>&lt;$a$" in shown.text
        assert "b" not in shown.tags
        assert not re.search("[\x01\x1b\u202e\uffff]", shown.html)
        assert len(shown.html) < 100_000
        assert "mathjax_ignore" in shown.attributes[0][1]
        assert not re.search(r"\$a\$", re.sub("<svg.*?</svg>", "", shown.html, flags=re.DOTALL))
        for source in (value for name, value in shown.attributes if name == "src"):
            still = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
            assert ElementTree.fromstring(still).find(".//{*}b") is None


def test_figures_are_short():
    assert [*map(text.duration, (2.14e-5, 0.0009996, 0.25, 1234))] == [
        *("21 µs", "1.0 ms", "250 ms", "1,234 s")
    ]
    assert [*map(text.size, (1, 1023, 1536, 512 << 20))] == [
        *("1 byte", "1,023 bytes", "1.5 KiB", "512 MiB")
    ]
