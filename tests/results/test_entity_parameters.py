"""Nodes and relationships of an answer, as parameters of later queries."""

import pickle

import pytest

import graphreplay as gr

PAYEES = "MATCH (a)-[p:PAID]->(b) WHERE a = $x RETURN b.id, p.amount ORDER BY p.amount"
AMOUNT = "MATCH ()-[p]->() WHERE p = $x RETURN p.amount"


@pytest.fixture(scope="module")
def bank(device):
    nodes = [
        gr.Nodes({"id": [1, 2, 3], "name": ["Ann", "Bo", "Cy"]}, "Account"),
        gr.Nodes({"id": [1], "name": ["Oslo"]}, "City"),
    ]
    paid = {"src": [1, 1, 2], "dst": [2, 2, 3], "amount": [5, 7, 100]}
    ends = {"source_label": "Account", "target_label": "Account"}
    return gr.Graph(nodes, [gr.Edges(paid, "PAID", **ends)], device=device)


@pytest.fixture(scope="module")
def nodes(bank):
    return {node["name"]: node for (node,) in bank.query("MATCH (n) RETURN n")}


@pytest.fixture(scope="module")
def edges(bank):
    return {edge["amount"]: edge for (edge,) in bank.query("MATCH ()-[p]->() RETURN p")}


def test_a_node_is_found_without_a_scan_and_compiles_once(bank, nodes):
    assert bank.query(PAYEES, {"x": nodes["Ann"]}).rows() == [(2, 5), (2, 7)]
    city = bank.query(PAYEES, {"x": nodes["Oslo"]})
    assert city.rows() == []
    assert city.stats.cache_hit
    assert "Scan" not in bank.explain(PAYEES, {"x": nodes["Ann"]})
    assert "Scan" not in bank.explain("MATCH (a:City) WHERE a IN $x RETURN a", {"x": [nodes["Bo"]]})


def test_it_stands_wherever_a_variable_may(bank, nodes, edges):
    text = """UNWIND $all AS a MATCH (a)-->(b) WHERE b IN $all AND b <> $map.other
        RETURN $n, $n.name, labels($n), type($p), endNode($p).name, a.name, b.name"""
    ann, bo, cy = nodes["Ann"], nodes["Bo"], nodes["Cy"]
    params = {"all": [ann, bo, cy, None], "map": {"other": bo}, "n": ann, "p": edges[100]}
    assert bank.query(text, params).rows() == [(ann, "Ann", ["Account"], "PAID", "Cy", "Bo", "Cy")]


def test_parallel_relationships_stay_apart(bank, edges):
    assert [bank.query(AMOUNT, {"x": edges[n]}).rows() for n in (5, 7)] == [[(5,)], [(7,)]]


def test_a_batch_takes_them(bank, nodes):
    answers = bank.prepare(PAYEES).many([{"x": nodes["Bo"]}, {"x": nodes["Oslo"]}])
    assert [answer.rows() for answer in answers] == [[(3, 100)], []]


def test_a_result_is_a_batch_of_them(bank):
    answers = bank.prepare(PAYEES).many(bank.query("MATCH (x {name: 'Bo'}) RETURN x"))
    assert answers[0].rows() == [(3, 100)]


def test_a_later_snapshot_finds_them(bank, nodes, edges):
    later = bank.update("MATCH (a) WHERE a = $x SET a:Suspect", {"x": nodes["Ann"]})
    assert later.query(PAYEES, {"x": nodes["Ann"]}).rows() == [(2, 5), (2, 7)]
    assert later.query(PAYEES, {"x": pickle.loads(pickle.dumps(nodes["Bo"]))}).rows() == [(3, 100)]
    later = later.update("MATCH ()-[p]->() SET p.amount = p.amount - 2")
    assert later.query(AMOUNT, {"x": edges[7]}).rows() == [(5,)]


def test_a_relationship_never_becomes_its_twin(bank, edges):
    twin = gr.Edges({"src": [1], "dst": [2], "amount": [5]}, "PAID")
    one, other = (bank.with_tables(edges=twin, append=True) for _ in range(2))
    assert one.query(AMOUNT, {"x": edges[5]}).rows() == [(5,)]
    *_, (appended,) = one.query("MATCH ()-[p]->() RETURN p ORDER BY id(p)")
    deleted = one.update("MATCH ()-[p]->() WHERE p = $x DELETE p", {"x": edges[5]})
    for graph, edge in ((other, appended), (bank, appended), (deleted, edges[5])):
        with pytest.raises(gr.QueryError, match=r"\$x holds a relationship .* cannot be found"):
            graph.query(AMOUNT, {"x": edge})


def test_a_key_under_another_label_is_another_node(nodes, device):
    other = gr.Graph([gr.Nodes({"id": [1]}, "City")], device=device)
    with pytest.raises(gr.QueryError, match="cannot be found"):
        other.query("RETURN $x", {"x": nodes["Ann"]})


def test_a_node_made_by_hand_is_refused(bank):
    with pytest.raises(gr.QueryError, match="no query has returned"):
        bank.query(PAYEES, {"x": gr.Node(("Account",), {"id": 1})})
