"""Files that hold a whole graph."""

import gzip
import json
import sys
from decimal import Decimal

import networkx as nx
import pytest
from support.contents import edges_of, nodes_of

import graphreplay as gr

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error::UserWarning")]

WRITERS = {
    "net.graphml": nx.write_graphml,
    "net.xml": nx.write_graphml,
    "net.gexf": nx.write_gexf,
    "net.gml.gz": nx.write_gml,
    "tables.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph))),
}
MATRIX = "%%MatrixMarket matrix "


@pytest.fixture
def opened(tmp_path):
    def opened(text):
        (path := tmp_path / "net").write_bytes(gzip.compress(text.encode()))
        return gr.Graph.open(path, device="cpu")

    return opened


def graphml(body, keys=""):
    start = '<?xml version="1.0"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    return f'{start}{keys}<graph edgedefault="directed">{body}</graph></graphml>'


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("class_", [nx.MultiDiGraph, nx.MultiGraph])
def test_what_networkx_writes(name, class_, device, tmp_path):
    network = class_([("007", "é", {"weight": 1.5}), ("007", "é", {"weight": 2.5})])
    network.add_node("alone", size=3)
    WRITERS[name](network, path := tmp_path / name)
    graph = gr.Graph.open(path, device=device)
    sizes = {node["id"]: node.get("size") for node in nodes_of(graph)}
    assert sizes == {"007": None, "é": None, "alone": 3}
    weights = [(a, b, own["weight"]) for a, b, own in edges_of(graph)]
    assert weights == [("007", "é", 1.5), ("007", "é", 2.5)]
    assert graph.to_networkx().is_directed() == network.is_directed()
    with pytest.raises(gr.DataError, match=r"is a whole graph in .* Open it with Graph\.open"):
        gr.Graph.from_frames(None, path, device=device)
    with pytest.raises(gr.DataError, match=r"with Graph\.open"):
        gr.Graph(path, device=device)


def test_defaults_and_an_attribute_called_id(opened):
    keys = """<key id="k" for="node" attr.name="id" attr.type="int"/>
    <key id="b" for="node" attr.name="open" attr.type="boolean"><default>false</default></key>"""
    with pytest.warns(UserWarning, match="their ids are the property '_id'"):
        graph = opened(graphml('<node id="n0"><data key="k">5</data></node>', keys))
    assert nodes_of(graph) == [{"_id": "n0", "id": 5, "open": False}]


@pytest.mark.parametrize(
    ("nodes", "ids"),
    [
        ('node [id 0 label "a"] node [id 1 label "b"]', ["a", "b"]),
        ('node [id 0 label "a"] node [id 1 label "a"]', [0, 1]),
        ('node [id 5 label "a"] node [id 9 label "b"]', [5, 9]),
        ("node [id 0] node [id 1]", [0, 1]),
    ],
)
def test_gml_labels_are_keys_where_ids_only_number_them(opened, nodes, ids):
    assert [node["id"] for node in nodes_of(opened(f'Creator "x"\ngraph\n[ {nodes} ]'))] == ids


def test_an_edge_keeps_its_own_attribute_called_id(opened):
    edges = '<edge id="e0" source="a" target="b"><data key="k">T-7</data></edge>'
    edges += '<edge id="e1" source="b" target="a"/>'
    keys = '<key id="k" for="edge" attr.name="id" attr.type="string"/>'
    graph = opened(graphml(f'<node id="a"/><node id="b"/>{edges}', keys))
    assert edges_of(graph) == [("a", "b", {"id": "T-7"}), ("b", "a", {"id": "e1"})]


def test_gml_as_igraph_writes_it(opened):
    edges = 'edge [ source 0 target 0 weight 1e-05 ] edge [ source 0 target 0 note "a 1e5" ]'
    graph = opened(f'Creator "igraph"\nVersion 1\ngraph\n[ node [ id 0 ] {edges} ]')
    assert edges_of(graph) == [(0, 0, {"weight": 1e-5}), (0, 0, {"note": "a 1e5"})]


@pytest.mark.parametrize("space", ["www.gexf.net/1.3", "gexf.net/1.3", "gexf.net/1.2"])
def test_gexf_in_any_namespace_and_with_the_default_weight(opened, space):
    edges = '<edge id="0" source="a" target="a" weight="2.0"/><edge id="1" source="a" target="a"/>'
    body = f'<graph><nodes><node id="a"/></nodes><edges>{edges}</edges></graph>'
    graph = opened(f'<gexf xmlns="http://{space}">{body}</gexf>')
    assert [own["weight"] for *_, own in edges_of(graph)] == [2, 1]


def test_node_link_as_d3_has_it(opened):
    link = '{"source": "b", "target": "a", "sum": 99999999999999.99}'
    graph = opened(f'{{"nodes": [{{"id": "a"}}, {{"id": "b"}}], "links": [{link}, {link}]}}')
    assert edges_of(graph) == [("b", "a", {"sum": Decimal("99999999999999.99")})] * 2


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("coordinate real general\n3 3 2\n2 1 0\n2 1 5", [(2, 1, 0), (2, 1, 5)]),
        ("coordinate pattern symmetric\n% note\n3 3 2\n1 1\n2 1", [(1, 1, None), (1, 2, None)]),
        ("coordinate integer skew-symmetric\n3 3 1\n2 1 4", [(1, 2, -4), (2, 1, 4)]),
        ("coordinate integer general\n3 3 0", []),
        ("array integer general\n3 3\n0\n7" + "\n0" * 7, [(2, 1, 7)]),
    ],
)
def test_matrix_market(opened, text, edges):
    graph = opened(f"{MATRIX}{text}\n")
    assert [node["id"] for node in nodes_of(graph)] == [1, 2, 3]
    assert [(a, b, own.get("weight")) for a, b, own in edges_of(graph)] == edges


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (graphml('<node id="a"/><node id="a"/>'), "lists 2 nodes, but has 1 ids"),
        (graphml('<node id="a"/><edge source="a" target="b"/>'), "lists 1 nodes, but has 2 ids"),
        (graphml('<node id="a"/>' + '<edge id="e" source="a" target="a"/>' * 2), "be merged"),
        (graphml('<node id="a"/></graph><graph><node id="b"/>'), "it has 2 graphs"),
        (graphml("<node"), "cannot be read as GraphML: not well-formed"),
        ("graph [ node [", "cannot be read as GML"),
        ('{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 0}]}', "lists 1 nodes"),
        ('{"nodes": [{"id": "a"}], "edges": [{"from": "a"}]}', "'source' is missing"),
        (f"{MATRIX}coordinate real general\n2 3 0\n", "2 rows and 3 columns"),
        (f"{MATRIX}coordinate integer general\n2 2 1\n1 1 1.5\n", "has a fraction"),
        (f"{MATRIX}coordinate complex general\n2 2 0\n", "complex"),
        (f"{MATRIX}coordinate real general\n2 2 2\n1 1 1\n", "cannot be read as Matrix Market"),
    ],
)
def test_files_that_would_be_misread_are_refused(opened, text, message):
    with pytest.raises(gr.DataError, match=message):
        opened(text)


def test_a_missing_library_is_named(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(gr.DataError, match="pip install networkx"):
        opened(graphml(""))
