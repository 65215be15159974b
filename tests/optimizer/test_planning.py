"""The plans and Programs that `explain` shows. None of these queries is run."""

import numpy as np
import pytest

import graphreplay as gr

pytestmark = pytest.mark.quick

PEOPLE, CITIES = 1000, 10


def build(device):
    ids = np.arange(PEOPLE)
    people = {"id": ids, "email": [f"{n}@example.com" for n in ids], "active": ids % 2 == 0}
    cities = {"code": [f"c{n}" for n in range(CITIES)]}
    return gr.Graph(
        [gr.Nodes(people, "Person"), gr.Nodes(cities, "City", key="code")],
        [
            gr.Edges({"src": ids, "dst": (ids * 7 + 1) % PEOPLE}, "KNOWS"),
            gr.Edges({"src": ids, "dst": [f"c{n % CITIES}" for n in ids]}, "LIVES_IN"),
        ],
        device=device,
    )


@pytest.fixture(scope="module")
def graph():
    return build("cpu")


def section(explanation, title):
    """The lines under a heading, without their common indent."""
    text = next(part for part in explanation.split("\n\n") if part.startswith(title))
    return [line.removeprefix("  ") for line in text.splitlines()[1:]]


def plan(graph, text):
    """Each operator after Start, as its name and then its arguments."""
    return [line.split() for line in section(graph.explain(text), "Plan")[1:]]


def operators(graph, text):
    return [name for name, *_ in plan(graph, text)]


def search_of(graph, text):
    [search] = [step for step in plan(graph, text) if step[0] == "VarLengthExpand"]
    return " ".join(search)


@pytest.mark.parametrize(
    ("match", "operator", "node"),
    [
        ("(a:Person {id: $id})-[:KNOWS]->(b)", "NodeKeySeek", "a"),
        ("(a:Person)-[:KNOWS]->(b {id: $id})", "NodeKeySeek", "b"),
        ("(a)-[:KNOWS]->(b)-[:KNOWS]->(c) WHERE $id = b.id", "NodeKeySeek", "b"),
        ("(a)-[:KNOWS*]->(b) WHERE b.id = 1 + 2", "NodeKeySeek", "b"),
        ("(a)-[:LIVES_IN]->(c {code: 'c1'})", "NodeKeySeek", "c"),
        ("(a:Person)-[:LIVES_IN]->(c:City)", "Scan", "c"),
        ("(a {email: 'x'})-[:LIVES_IN]->(c:City)", "Scan", "a"),
        ("(a {active: true})-[:KNOWS]->(b {email: 'x'})", "Scan", "b"),
        ("(a {email: 'x'})-[:KNOWS]->(b {active: true})", "Scan", "a"),
        ("(a {email: 'x'})-[:KNOWS]->(b {id: 1})", "NodeKeySeek", "b"),
    ],
)
def test_a_match_starts_from_its_most_selective_node(match, operator, node, graph):
    (name, *arguments), *rest = plan(graph, f"MATCH {match} RETURN count(*)")
    assert name == operator
    assert f"node={node}" in arguments
    assert "Scan" not in [name for name, *_ in rest]


def test_a_list_of_keys_is_looked_up(graph):
    text = "MATCH (a:Person) WHERE a.id IN $ids RETURN a"
    assert operators(graph, text) == ["Unwind", "NodeKeySeek", "Output"]


@pytest.mark.parametrize("condition", ["a.id > 1", "a.id = 1 OR a.active", "a.id = size(a.email)"])
def test_other_conditions_on_a_key_scan(condition, graph):
    text = f"MATCH (a:Person) WHERE {condition} RETURN a"
    assert operators(graph, text) == ["Scan", "Filter", "Output"]


def test_a_relationship_type_narrows_the_tables_to_scan(graph):
    assert "tables=Person" in plan(graph, "MATCH (a)-[:KNOWS]-(b) RETURN a")[0]


def test_a_filter_comes_before_an_expansion_unless_it_can_fail(graph):
    text = "MATCH (a:Person {{id: 1}})-[:KNOWS]->(b) WHERE {} RETURN b"
    assert operators(graph, text.format("a.active"))[1:3] == ["Filter", "Expand"]
    assert operators(graph, text.format("1 / a.id > 0"))[1:3] == ["Expand", "Filter"]


def test_a_cycle_is_closed_by_testing_for_an_edge(graph):
    names = operators(graph, "MATCH (a)-[:KNOWS]->(b)-[:KNOWS]->(c)-[:KNOWS]->(a) RETURN a")
    assert [name for name in names if name != "Filter"] == [
        "Scan",
        "Expand",
        "Expand",
        "ExpandInto",
        "Output",
    ]


@pytest.mark.parametrize(
    ("rest", "finds"),
    [
        ("RETURN count(DISTINCT b)", "ends"),
        ("RETURN DISTINCT b.email", "ends"),
        ("RETURN min(b.id), max(b.id)", "ends"),
        ("WITH DISTINCT b RETURN count(*)", "ends"),
        ("MATCH (b)-[:KNOWS]->(c) RETURN DISTINCT c", "ends"),
        ("RETURN DISTINCT b LIMIT 5", "ends"),
        ("RETURN b", "all"),
        ("RETURN count(b)", "all"),
        ("RETURN count(DISTINCT b), count(*)", "all"),
        ("RETURN DISTINCT b, length(p)", "all"),
        ("WHERE size(r) % 2 = 0 RETURN DISTINCT b", "all"),
        ("WITH b LIMIT 5 RETURN DISTINCT b", "all"),
        ("WITH b, count(*) AS ways RETURN DISTINCT ways", "all"),
        (", (b)-[:KNOWS]->(c) RETURN DISTINCT c", "all"),
    ],
)
def test_reach_replaces_trails_only_where_the_answer_is_equal(rest, finds, graph):
    steps = plan(graph, f"MATCH p = (a:Person {{id: 1}})-[r:KNOWS*1..3]->(b) {rest}")
    [search] = [step for step in steps if step[0] == "VarLengthExpand"]
    assert f"selector={finds}" in search


def test_a_shortest_path_looks_both_ends_up_first(graph):
    text = "MATCH p = shortestPath((a {id: $a})-[:KNOWS*]-(b {id: $b})) RETURN length(p)"
    first, second, search, *_ = plan(graph, text)
    assert (first[0], second[0]) == ("NodeKeySeek", "NodeKeySeek")
    assert search[:2] == ["VarLengthExpand", "selector=shortest"]


@pytest.mark.parametrize("function", ["shortestPath", "allShortestPaths"])
def test_a_shortest_path_with_an_open_end_searches_one_way(function, graph):
    text = f"MATCH p = {function}((a {{id: 1}})-[:KNOWS*]->(b)) RETURN length(p)"
    assert "reverse_adj_lists" not in search_of(graph, text)


def test_a_shortest_path_between_known_nodes_searches_from_both(graph):
    text = "MATCH p = shortestPath((a {id: 1})-[:KNOWS*]->(b {id: 2})) RETURN length(p)"
    assert "reverse_adj_lists=[(Person)<-[KNOWS]-]" in search_of(graph, text)


@pytest.mark.parametrize(
    ("condition", "inside"),
    [
        ("all(n IN nodes(p) WHERE n.active)", True),
        ("none(n IN nodes(p) WHERE n.active)", True),
        ("all(r IN relationships(p) WHERE type(r) = 'KNOWS')", True),
        ("none(r IN steps WHERE type(r) = 'LIVES_IN')", True),
        ("any(n IN nodes(p) WHERE n.active)", False),
        ("single(n IN nodes(p) WHERE n.active)", False),
        ("NOT all(n IN nodes(p) WHERE n.active)", False),
    ],
)
def test_a_condition_on_every_step_is_tested_inside_the_search(condition, inside, graph):
    text = f"MATCH p = (a {{id: 1}})-[steps*]->(b) WHERE {condition} RETURN count(*)"
    assert ("predicate=" in search_of(graph, text)) is inside
    assert any("IN" in step for step in plan(graph, text)) is not inside


@pytest.mark.parametrize(
    "match",
    [
        "(a:Person), (b:Person) WHERE a.email = b.email",
        "(a:Person) MATCH (b:Person {email: a.email})",
        "(a:Person)-[:KNOWS]->(x), (b:Person)-[:LIVES_IN]->(c) WHERE x.email = b.email",
        "(a:Person) WITH a.email AS email MATCH (b:Person) WHERE toLower(b.email) = email",
    ],
)
def test_a_value_join_probes_a_table_and_forms_no_cross_product(match, graph):
    names = operators(graph, f"MATCH {match} RETURN count(*)")
    assert (names.count("Scan"), names.count("HashJoin")) == (1, 1)


def test_an_optional_value_join_probes_too(graph):
    text = "MATCH (a:Person) OPTIONAL MATCH (b:Person) WHERE b.email = a.email RETURN b.id"
    inner = [step[1] for step in plan(graph, text) if step[0] == "|"]
    assert "HashJoin" in inner
    assert "Scan" not in inner


def test_a_join_on_a_key_is_a_lookup(graph):
    text = "MATCH (a:Person), (b:Person) WHERE b.id = size(a.email) RETURN count(*)"
    assert operators(graph, text) == ["Scan", "NodeKeySeek", "Aggregate", "Output"]


@pytest.mark.parametrize("condition", ["NOT (b)-->(a)", "(a)<-[:KNOWS]-(b)", "NOT (a)--(b)"])
def test_an_edge_between_known_nodes_is_tested_without_a_subquery(condition, graph):
    text = f"MATCH (a)-[:KNOWS]->(b) WHERE {condition} RETURN count(*)"
    assert operators(graph, text) == ["Scan", "Expand", "Filter", "Aggregate", "Output"]


@pytest.mark.parametrize(
    ("text", "control"),
    [
        ("MATCH (a {id: 1})-[:KNOWS]->(b) RETURN b.id", []),
        ("MATCH (a {id: 1})-[:KNOWS*]->(b) RETURN count(DISTINCT b)", ["WHILE"]),
        ("MATCH p = shortestPath(({id: 1})-[*]->({id: 2})) RETURN length(p)", ["WHILE"]),
        ("MATCH (a:Person) RETURN a.email ORDER BY a.email", ["IF", "  WHILE"]),
    ],
)
def test_the_program_shows_its_loops_and_branches(text, control, graph):
    program = section(graph.explain(text), "Program")
    assert [line for line in program if line.strip() in ("WHILE", "IF")] == control


def test_source_is_shown_on_request_and_uses_the_querys_names(graph):
    text = "MATCH (someone:Person) RETURN someone.email"
    brief, full = graph.explain(text), graph.explain(text, source=True)
    assert "KERNEL" not in brief
    assert full.startswith(brief)
    assert "KERNEL(scan_someone" in full


def test_values_do_not_change_the_source(graph):
    def source(id_, email, hops, limit):
        text = f"MATCH ({{id: {id_}}})-[*..{hops}]->(b {{email: '{email}'}}) RETURN b LIMIT {limit}"
        return graph.explain(text, source=True).partition("\nKernels\n")[2]

    assert source(1, "a", 1, 1) == source(-5, "longer", 9, 0) != ""


def test_explain_takes_the_types_of_parameters_from_their_values(graph):
    text = "MATCH (c:City {code: $code}) RETURN size($code)"
    assert "NodeKeySeek" in graph.explain(text, {"code": "c1"})
    with pytest.raises(gr.QueryError, match="of type boolean"):
        graph.explain(text, {"code": True})


def test_explain_names_the_device_and_compiles_nothing(device):
    graph = build(device)
    gr.cache.clear()
    assert f"one launch on {graph.device}" in graph.explain("MATCH (a) RETURN count(*)")
    assert gr.cache.info().entries == 0
