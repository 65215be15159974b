"""What kernels cannot do runs in Python: visibly, as late as it can, and with the same answers."""

import datetime as dt

import pyarrow as pa
import pytest
from support.casefile import exact

import graphreplay as gr

pytestmark = pytest.mark.quick

NAMES = ["anna", "bob", "cyd", "dee"]
DOUBLED = r"'.*(.)\\1.*'"
"""Matches anna and dee. No finite automaton has back references."""
MIXED = "CASE WHEN a.id % 2 = 0 THEN [a.id] ELSE a.name END"

ON_THE_HOST = [
    (f"RETURN a.name =~ {DOUBLED}", [True, False, False, True], "=~ has no kernel"),
    (f"RETURN {MIXED}", ["anna", [2], "cyd", [4]], "no one type that kernels can hold"),
    ("RETURN date(a.born).year", [1991, 1992, 1993, 1994], "date has no kernel"),
]
ITEMS = pytest.mark.parametrize(("clause", "values", "reason"), ON_THE_HOST)


@pytest.fixture(scope="module")
def graph(device):
    """A chain 1 -> 2 -> 3 -> 4."""
    people = {"id": [1, 2, 3, 4], "name": NAMES, "born": [f"199{n}-05-17" for n in range(1, 5)]}
    knows = {"src": [1, 2, 3], "dst": [2, 3, 4], "since": [2001, 2002, 2003]}
    return gr.Graph([gr.Nodes(people, "P")], [gr.Edges(knows, "KNOWS")], device=device)


def person(number):
    return {"id": number, "name": NAMES[number - 1], "born": f"199{number}-05-17"}


def stages(graph, text):
    """Where each part of a query runs, in order."""
    titles = {"Plan": "kernels", "Host": "host"}
    first_words = [part.split()[0] for part in graph.explain(text).split("\n\n")]
    return [titles[word] for word in first_words if word in titles]


@ITEMS
def test_a_host_operator_is_counted_and_explained(clause, values, reason, graph):
    text = f"MATCH (a:P) {clause} ORDER BY a.id"
    result = graph.query(text)
    assert exact(result.rows()) == exact([[value] for value in values])
    titles = [line for line in graph.explain(text).splitlines() if line.startswith("Host operator")]
    assert result.stats.host_operators == len(titles) > 0
    assert reason in titles[0]


@ITEMS
def test_strict_refuses_a_host_operator_cold_and_warm(clause, values, reason, graph):
    text = f"MATCH (a:P) WHERE a.id > $least {clause} ORDER BY a.id"
    for _ in range(2):
        with pytest.raises(gr.UnsupportedError, match=f"(?s)strict=True.*{reason}"):
            graph.query(text, {"least": 3}, strict=True)
        assert graph.query(text, {"least": 3}).rows() == [(values[3],)]


@pytest.mark.parametrize(
    ("condition", "params"),
    [
        ("a.id = date('2024-02-29').month", {}),
        ("a.id = date($day).month", {"day": "2024-02-29"}),
        ("a.id = size($things)", {"things": [1, {"a": [2, "b"]}]}),
        (f"a.id = 2 AND $word =~ {DOUBLED}", {"word": "moon"}),
        ("a.name =~ 'b[aeiou]+.'", {}),
    ],
)
def test_strict_accepts_what_is_worked_out_before_the_launch(condition, params, graph):
    result = graph.query(f"MATCH (a:P) WHERE {condition} RETURN a.name", params, strict=True)
    assert (result.rows(), result.stats.host_operators) == ([("bob",)], 0)


def test_strict_accepts_mixed_constants_as_results(graph):
    result = graph.query("RETURN [1, 'a', {b: [2.5, null]}], $x", {"x": [1, [2]]}, strict=True)
    assert exact(result.rows()) == exact([([1, "a", {"b": [2.5, None]}], [1, [2]])])
    assert result.stats.host_operators == 0


@pytest.mark.captured
def test_the_host_sees_only_the_rows_that_a_limit_keeps(graph):
    text = f"MATCH (a:P) RETURN a.name =~ {DOUBLED} ORDER BY a.id DESC LIMIT 2"
    before, after = graph.explain(text).split("Host operator")
    assert "limit=2" in before
    assert "limit" not in after
    graph.query(text)
    result = graph.query(text)
    assert result.rows() == [(True,), (False,)]
    assert (result.stats.launches, result.stats.host_operators) == (1, 1)


def test_a_limit_stays_after_a_host_filter(graph):
    text = f"MATCH (a:P) WHERE a.name =~ {DOUBLED} RETURN a.id ORDER BY a.id LIMIT 2"
    assert graph.query(text).rows() == [(1,), (4,)]


def test_kernels_resume_after_a_host_operator(graph):
    text = f"""
        MATCH (a:P) WITH a WHERE a.id >= $least AND a.name =~ {DOUBLED}
        MATCH (a)-[:KNOWS*1..2]-(b) RETURN a.id, b.id ORDER BY a.id, b.id
    """
    where = stages(graph, text)
    assert (where[0], where[1], where[-1]) == ("kernels", "host", "kernels")
    answers = {1: [(1, 2), (1, 3), (4, 2), (4, 3)], 9: [], 2: [(4, 2), (4, 3)]}
    for least, rows in answers.items():
        assert graph.query(text, {"least": least}).rows() == rows
    assert graph.query(text, {"least": 1}).stats.cache_hit


def test_kernels_pass_mixed_values_along(graph):
    text = f"""
        MATCH (a:P) WITH a, CASE WHEN a.id > 1 THEN {MIXED} END AS mixed
        MATCH (a)-[:KNOWS]-(b) RETURN b.id, mixed ORDER BY a.id, b.id
    """
    assert stages(graph, text) == ["kernels", "host", "kernels"]
    expected = [(2, None), (1, [2]), (3, [2]), (2, "cyd"), (4, "cyd"), (3, [4])]
    assert exact(graph.query(text).rows()) == exact(expected)


def test_mixed_values_that_kernels_passed_along_are_grouped_by_value(graph):
    text = """
        MATCH (a:P) WITH a, CASE WHEN a.id > 1 THEN [0] ELSE 'first' END AS mixed
        MATCH (a)-[:KNOWS]-() RETURN mixed, count(*) AS n ORDER BY n
    """
    assert graph.query(text).rows() == [("first", 1), ([0], 5)]


@pytest.mark.parametrize(
    ("rest", "rows"),
    [
        ("OPTIONAL MATCH {} RETURN a.id, b.id", [(1, None), (2, 1), (3, 4), (4, None)]),
        ("WHERE EXISTS {{ MATCH {} }} RETURN a.id", [(2,), (3,)]),
        ("RETURN a.id, COUNT {{ MATCH {} }}", [(1, 0), (2, 1), (3, 1), (4, 0)]),
        ("CALL {{ WITH a MATCH {} RETURN b }} RETURN a.id, b.name", [(2, "anna"), (3, "dee")]),
    ],
)
def test_a_host_operator_inside_a_subquery(rest, rows, graph):
    text = "MATCH (a:P) " + rest.format(f"(a)-[:KNOWS]-(b) WHERE b.name =~ {DOUBLED}")
    result = graph.query(text)
    assert sorted(result.rows()) == rows
    assert result.stats.host_operators == graph.explain(text).count("Host operator") > 0
    with pytest.raises(gr.UnsupportedError, match="=~ has no kernel"):
        graph.query(text, strict=True)


@pytest.mark.parametrize(("union", "ids"), [("UNION", [1, 3, 4]), ("UNION ALL", [1, 3, 4, 4])])
def test_a_host_operator_in_one_part_of_a_union(union, ids, graph):
    result = graph.query(f"""
        MATCH (a:P) WHERE a.name =~ {DOUBLED} RETURN a.id AS id
        {union} MATCH (a:P) WHERE a.id > 2 RETURN a.id AS id
    """)
    assert sorted(number for (number,) in result) == ids
    assert result.stats.host_operators > 0


def test_many_keeps_its_sets_and_their_failures_apart(graph):
    prepared = graph.prepare(
        f"MATCH (a:P {{id: $id}}) RETURN a.name =~ {DOUBLED} AS d, 6 / $by AS q"
    )
    results = prepared.many({"id": [1, 2, 9, 3], "by": [1, 0, 1, 2]})
    assert [results[n].rows() for n in (0, 2, 3)] == [[(True, 6)], [], [(False, 3)]]
    assert results.stats.host_operators > 0
    with pytest.raises(gr.QueryError, match=r"parameter set 1: .*zero"):
        results[1]
    table = prepared.many({"id": [9, 4, 2], "by": [1, 2, 3]}).to_arrow()
    assert table.to_pydict() == {"query": [1, 2], "d": [True, False], "q": [3, 2]}


@pytest.mark.parametrize("kept", ["true", "false"])
def test_a_timeout_stops_the_host_whether_or_not_rows_come_out(kept, graph):
    prepared = graph.prepare(f"""
        MATCH (a:P {{id: 1}}) WITH date(a.born) AS born
        UNWIND range(1, $n) AS i UNWIND range(1, $n) AS j
        WITH born WHERE (born.year + i + j > 0) = {kept} RETURN count(*)
    """)
    with pytest.raises(gr.ResourceError, match="timeout"):
        prepared({"n": 20_000}, timeout=0.05)
    with pytest.raises(gr.ResourceError, match="timeout"):
        prepared.many([{"n": 1}, {"n": 20_000}], timeout=0.05)
    assert prepared({"n": 2}, timeout=60).rows() == [(4 if kept == "true" else 0,)]


def test_each_pattern_runs_where_it_can(graph):
    prepared = graph.prepare("MATCH (a:P) WHERE a.name =~ $pattern RETURN a.id ORDER BY a.id")
    plain, doubled = {"pattern": "[bc].*"}, {"pattern": r".*(.)\1.*"}
    for _ in range(2):
        in_kernels, on_the_host = prepared(plain, strict=True), prepared(doubled)
        assert (in_kernels.rows(), in_kernels.stats.host_operators) == ([(2,), (3,)], 0)
        assert on_the_host.rows() == [(1,), (4,)]
        assert on_the_host.stats.host_operators > 0
        with pytest.raises(gr.UnsupportedError, match="=~"):
            prepared(doubled, strict=True)
    assert [one.rows() for one in prepared.many([plain, doubled])] == [[(2,), (3,)], [(1,), (4,)]]


def test_explain_shows_that_a_given_pattern_needs_the_host(graph):
    text = "MATCH (a:P) WHERE a.name =~ $pattern RETURN a.id"
    assert "Host operator" not in graph.explain(text, {"pattern": "[bc].*"})
    assert "Host operator" in graph.explain(text, {"pattern": r".*(.)\1.*"})


def test_columns_from_the_host_keep_their_types(graph):
    text = "MATCH (a:P) WHERE a.id <= $last RETURN a.id AS id, date(a.born) AS born ORDER BY id"
    result = graph.query(text, {"last": 2})
    columns = {"id": [1, 2], "born": [dt.date(1991, 5, 17), dt.date(1992, 5, 17)]}
    schema = pa.schema({"id": pa.int64(), "born": pa.date32()})
    assert result.to_arrow() == pa.table(columns, schema)
    assert result.to_pandas().to_dict("list") == columns
    assert graph.query(text, {"last": 0}).to_arrow() == schema.empty_table()


def test_a_mixed_column_converts_without_changing_its_values(graph):
    result = graph.query(f"MATCH (a:P) RETURN {MIXED} AS mixed ORDER BY a.id")
    values = ["anna", [2], "cyd", [4]]
    assert result.to_arrow()["mixed"].to_pylist() == values
    assert result.to_pandas()["mixed"].tolist() == values


@pytest.mark.parametrize("condition", ["true", f"a.name =~ {DOUBLED}"], ids=["kernels", "host"])
def test_paths_maps_and_lists_of_nodes_convert(condition, graph):
    result = graph.query(f"""
        MATCH p = (a:P {{id: 4}})<-[:KNOWS]-(b) WITH p, a, b WHERE {condition}
        RETURN p, nodes(p) AS people, {{friend: b, ids: [a.id, b.id]}} AS map
    """)
    dee, cyd = (gr.Node(("P",), person(number)) for number in (4, 3))
    path = gr.Path((dee, cyd), (gr.Relationship("KNOWS", {"since": 2003}, cyd, dee),))
    row = (path, [dee, cyd], {"friend": cyd, "ids": [4, 3]})
    assert result.rows() == [row]

    dee, cyd = ({"labels": ["P"], "properties": person(number)} for number in (4, 3))
    knows = {"type": "KNOWS", "properties": {"since": 2003}, "source": cyd, "target": dee}
    assert result.to_arrow().to_pydict() == {
        "p": [{"nodes": [dee, cyd], "relationships": [knows]}],
        "people": [[dee, cyd]],
        "map": [{"friend": cyd, "ids": [4, 3]}],
    }
    assert result.to_pandas().iloc[0].to_dict() == result.to_arrow().to_pylist()[0]
