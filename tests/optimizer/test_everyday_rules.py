"""The rules for scans, groups and joins, on a graph large enough for each: that they are chosen,
and that they give the answers of the plain plan."""

from collections import Counter

import pytest
from support.payments import EDGES, RULES, build
from support.plans import plan_of

import graphreplay as gr
from graphreplay.plan import physical, tree
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

pytestmark = pytest.mark.many_shapes


@pytest.fixture(scope="module")
def plain():
    with tuned(statistics=lambda store: None):
        return build("cpu")


@pytest.fixture(scope="module")
def graph(device):
    return build(device)


def comparable(result):
    return Counter(map(repr, result.rows()))


@pytest.mark.parametrize(("sign", "text"), [(s, t) for s, texts in RULES.items() for t in texts])
def test_a_rule_is_chosen_and_changes_no_answer(graph, plain, sign, text):
    assert sign in graph.explain(text)
    assert comparable(graph.query(text)) == comparable(plain.query(text))


@pytest.mark.parametrize(
    "condition",
    [
        "a.id = 7 OR b.id = 7",
        "a.id = 0 OR b.id IN [0, 1, 1] OR (a.id = 1 AND b.risk > 9)",
        "(a.id = 3 AND p.w > 0) OR (b.id = 3 AND a.risk < 9) OR a.id = 3",
        "(a.id = x OR b.id = x) AND 100 / (p.w + 99) > 0",
    ],
)
def test_an_or_across_variables_is_a_union_of_seeks(graph, plain, condition):
    text = "UNWIND [2, 2, null] AS x MATCH (a)-[p]-(b) WHERE {} RETURN x, a.id, b.id, p.tx"
    assert "Union" in graph.explain(text.format(condition))
    expected = plain.query(text.format(f"coalesce({condition}, false)"))
    assert len(expected)
    assert comparable(graph.query(text.format(condition))) == comparable(expected)


def test_the_cpu_counts_distinct_values_by_grouping(graph, plain):
    text = "MATCH (a)-[p]->(b) RETURN p.kind, count(DISTINCT b.risk), count(p.w), min(a.name)"
    assert ("counted" in graph.explain(text)) == (graph.device == "cpu")
    assert comparable(graph.query(text)) == comparable(plain.query(text))


def test_a_filter_that_is_tried_early_still_raises_for_a_match(graph):
    text = "MATCH (a:A)-[:P]->()-[:Q]->() WHERE 10 / (a.id - $id) = 3 RETURN count(*)"
    assert "mayPass" in graph.explain(text)
    with pytest.raises(gr.QueryError, match="zero"):
        graph.query(text, {"id": 0})
    assert set(graph.prepare(text).many({"id": [-5, 0, 10**6]}).failures) == {1}


def test_a_limit_keeps_a_long_cycle_from_being_joined(graph):
    text = "MATCH ({id: 900})" + "-[:P]->()" * 5 + "-[:P]->({id: 800}) RETURN 1"
    assert "HashJoin" in graph.explain(text)
    assert "HashJoin" not in graph.explain(f"{text} LIMIT 5")


def test_a_batch_looks_each_set_up_in_an_index(graph, plain):
    text, wanted = "MATCH (a)-[:P {tx: $tx}]->() RETURN a.id", [5, None, -1, 70_000]
    found = graph.prepare(text).many({"tx": wanted})
    assert [r.rows() for r in found] == [plain.query(text, {"tx": tx}).rows() for tx in wanted]


@pytest.mark.parametrize(
    ("match", "values"),
    [
        ("(a)-[p:P {level: $x}]->()", [1.5, None, float("nan"), 1.5, -1.0, 8750.0]),
        ("(a)-[p:Q]-() WHERE toUpper(a.country) = $x AND p.w < $n", ["C1", "", None, "C2", "C1"]),
    ],
)
@pytest.mark.parametrize("ending", ["a.id, p.tx", "p.tx ORDER BY p.tx LIMIT $n", "1 LIMIT $n"])
def test_a_batch_with_no_index_is_one_join(graph, plain, match, values, ending):
    text, sets = f"MATCH {match} RETURN {ending}", [{"x": x, "n": 3} for x in values]
    query = graph.prepare(text)
    steps = tree.chain(plan_of(query, sets[0], batched=True).fragment.plan)
    assert any(isinstance(step, physical.HashJoin) and step.is_shared for step in steps)
    found = query.many([{"x": values[0], "n": -1}, *sets])  # the first fails, if it has a LIMIT
    assert [comparable(found[n + 1]) for n in range(len(sets))] == [
        comparable(plain.query(text, s)) for s in sets
    ]


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ("p.at AS x, p.tx AS y", "x DESC, y"),
        ("p.kind AS x, a.name AS y", "x, y DESC"),
        ("a.id AS x, b.id AS y, count(*) AS n", "n DESC, x, y"),
    ],
)
def test_a_top_k_of_any_size_takes_memory_for_that_size(plain, device, rows, order):
    text = f"MATCH (a)-[p:P]->(b) RETURN {rows} ORDER BY {order}"
    expected = plain.query(text).rows()
    with tuned(first_rows=256, chunk_rows=4096):
        query = build(device).prepare(f"{text} SKIP $skip LIMIT $limit")
    for skip, limit in ((0, 1500), (0, 3), (9000, 2), (0, 0), (0, EDGES)):
        assert query({"skip": skip, "limit": limit}).rows() == expected[skip : skip + limit]


def test_a_top_k_of_rows_in_the_opposite_order_fits_a_memory_limit(device):
    text = "UNWIND range(1, 3000000) AS x WITH x ORDER BY x DESC LIMIT 2000 RETURN min(x), count(*)"
    with gr.Graph(device=device, memory_limit="16MB") as graph:
        assert graph.query(text).rows() == [(2_998_001, 2000)]


def test_threads_that_take_rows_ahead_leave_no_empty_group():
    text = "UNWIND range(1, 9000) AS x WITH x % 3000 AS key, count(*) AS n RETURN n, count(*)"
    with tuned(shuffle=ALWAYS_HELPED + 1):
        graph = gr.Graph(device="cpu")
    assert graph.query(text).rows() == [(3, 3000)]
