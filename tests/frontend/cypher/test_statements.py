"""Prefixes, hints, the procedures that describe a graph, and what is refused."""

import pytest

import graphreplay as gr

pytestmark = pytest.mark.many_shapes


@pytest.fixture(scope="module")
def graph(device):
    people = gr.Nodes({"id": [1, 2], "name": ["Ada", None]}, "Person")
    knows = gr.Edges({"src": [1], "dst": [2], "since": [2020]}, "KNOWS")
    return gr.Graph([people], [knows], device=device)


COUNT = "MATCH (p:Person) RETURN count(*) AS n"


def test_prefixes_and_hints(graph):
    explained, profiled = graph.query(f"EXPLAIN {COUNT}"), graph.query(f"PROFILE {COUNT}")
    assert (explained.columns, explained.rows(), profiled.rows()) == (["n"], [], [(2,)])
    assert "Scan" in explained.plan
    assert "Scan" in str(profiled.plan)
    hinted = COUNT.replace("RETURN", "USING SCAN p:Person RETURN")
    assert graph.query(f"CYPHER 25 runtime=parallel {hinted}").rows() == [(2,)]
    assert graph.query("MATCH (p) FINISH").rows() == []


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("CALL db.labels()", [("Person",)]),
        ("CALL db.relationshipTypes()", [("KNOWS",)]),
        ("CALL db.propertyKeys()", [("id",), ("name",), ("since",)]),
        (
            "CALL db.schema.nodeTypeProperties() YIELD propertyName, propertyTypes, mandatory "
            "RETURN propertyName, propertyTypes, mandatory",
            [("id", ["Long"], True), ("name", ["String"], False)],
        ),
        ("SHOW PROCEDURES YIELD name WHERE name = 'pagerank' RETURN name", [("pagerank",)]),
        ("SHOW FUNCTIONS YIELD name WHERE name = 'toUpper' RETURN DISTINCT name", [("toUpper",)]),
    ],
)
def test_describing_the_graph(graph, text, rows):
    assert sorted(graph.query(text).rows()) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CALL gds.pageRank.stream('g')", r"Use CALL pagerank\(\)"),
        ("RETURN apoc.coll.reverse([1])", r"Use reverse\(list\)"),
        ("RETURN cosh(1)", "not supported"),
        ("CALL dbms.components()", "not supported"),
    ],
)
def test_explain_refuses_what_running_does(graph, text, message):
    for call in (graph.query, graph.explain):
        with pytest.raises(gr.UnsupportedError, match=message):
            call(text)
