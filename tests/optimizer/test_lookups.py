"""Filters on dictionary codes and IN by hashing, against the same tests written in Python."""

import datetime as dt
import math
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import tuned
from graphreplay.storage.statistics import Statistics

pytestmark = pytest.mark.many_shapes

SIZE = 5_003
KINDS = ["card", "wire", "", "wïre", "日本", None]
DAY = dt.date(2020, 1, 1)


def tables(seed=0):
    """B lacks `kind`. C's has more than 256 values, in chunks with dictionaries of their own."""
    rng = np.random.default_rng(seed)

    def drawn(values, count=SIZE):
        return [values[n] for n in rng.integers(0, len(values), count)]

    def nodes(number, **more):
        columns = {
            "id": np.arange(SIZE) + number * SIZE,
            "n": drawn([*range(200), 2**53 + 1, None]),
            "x": drawn([0.0, -0.0, 1.0, 2.5, 2.0**53, math.nan, None]),
            "name": drawn([f"é{n}" for n in range(3000)] + ["", None]),
            "day": drawn([DAY + dt.timedelta(n) for n in range(50)] + [None]),
            "price": drawn([Decimal(n).scaleb(-1) for n in range(50)] + [None]),
        }
        return pa.table(columns | more)

    many = [*KINDS, *(f"k{n}" for n in range(300))]
    chunks = [pa.array(drawn(many, size)).dictionary_encode() for size in (3000, SIZE - 3000)]
    ends = rng.integers(0, 3 * SIZE, (2, 2 * SIZE))
    return {
        "A": nodes(0, kind=drawn(KINDS)),
        "B": nodes(1),
        "C": nodes(2, kind=pa.chunked_array(chunks)),
        "P": pa.table({"src": ends[0], "dst": ends[1], "kind": drawn(KINDS[:4], 2 * SIZE)}),
    }


def build(device, given):
    nodes = [gr.Nodes(given[label], label) for label in "ABC"]
    return gr.Graph(nodes, [gr.Edges(given["P"], "P")], device=device)


def nodes_in(given):
    return [{"kind": None} | row for label in "ABC" for row in given[label].to_pylist()]


GIVEN = tables()
NODES, EDGES = nodes_in(GIVEN), GIVEN["P"].to_pylist()


@pytest.fixture(scope="module")
def graph(device):
    return build(device, GIVEN)


def is_in(value, items):
    if items is None or (value is None and items):
        return None
    return any(value == item for item in items) or (None if None in items else False)


def total(nodes, passes):
    ids = [node["id"] for node in nodes if passes(node["kind"])]
    return [(len(ids), sum(ids))]


STRINGS = ["wire", "", "日本", "k299", "absent", None]
LISTS = [["wire", ""], [], ["absent"], ["wïre", None], [f"k{n}" for n in range(0, 400, 2)], None]
TESTS = {
    "a.kind = $v": (STRINGS, lambda s, v: None not in (s, v) and s == v),
    "a.kind <> $v": (STRINGS, lambda s, v: None not in (s, v) and s != v),
    "a.kind IN $v": (LISTS, is_in),
    "NOT a.kind IN $v": (LISTS, lambda s, v: is_in(s, v) is False),
    "a.kind IS NULL OR a.kind > $v": (STRINGS[:-1], lambda s, v: s is None or s > v),
    "toUpper(a.kind) ENDS WITH $v": (
        ["RE", "ÏRE", ""],
        lambda s, v: s is not None and s.upper().endswith(v),
    ),
}


@pytest.mark.parametrize("test", TESTS)
def test_a_scan_tests_codes_and_new_values_compile_nothing(graph, test):
    (values, passes), shapes = TESTS[test], set()
    text = f"MATCH (a) WHERE {test} RETURN count(*), sum(a.id)"
    assert "byCode" in graph.explain(text, {"v": values[0]})
    for value in values:
        assert graph.query(text, {"v": value}).rows() == total(NODES, lambda s: passes(s, value))  # noqa: B023
        shapes.add(gr.cache.info().misses)
    assert len(shapes) == 1


def test_a_batch_tests_the_strings_themselves(graph):
    found = graph.prepare("MATCH (a) WHERE a.kind <> $v RETURN count(*), sum(a.id)").many(
        {"v": STRINGS}
    )
    passes = TESTS["a.kind <> $v"][1]
    assert [r.rows() for r in found] == [total(NODES, lambda s, v=v: passes(s, v)) for v in STRINGS]


def test_codes_serve_after_a_hop_and_in_a_subquery(graph):
    text = """MATCH (a) WHERE a.n < 150 OPTIONAL MATCH (a)-[p:P]->(b) WHERE p.kind <> 'card'
              WITH a, b WHERE coalesce(b.kind, 'wire') IN ['wire', 'k7'] RETURN a.id, b.id"""
    assert graph.explain(text).count("byCode") == 2
    targets = {node["id"]: [] for node in NODES if node["n"] is not None and node["n"] < 150}
    for edge in EDGES:
        if edge["src"] in targets and edge["kind"] != "card":
            targets[edge["src"]].append(edge["dst"])
    pairs = ((a, b) for a, own in targets.items() for b in own or [None])
    expected = [(a, b) for a, b in pairs if b is None or NODES[b]["kind"] in ("wire", "k7", None)]
    assert Counter(graph.query(text).rows()) == Counter(expected)


def test_a_seek_and_a_string_of_many_values_are_left_alone(graph):
    assert "byCode" not in graph.explain("MATCH ({id: 1})-->(b) WHERE b.kind <> '' RETURN b.id")
    assert "byCode" not in graph.explain("MATCH (a) WHERE a.name <> '' RETURN a.id")


def test_a_test_that_can_fail_sees_only_its_own_rows(graph):
    text = "MATCH (a:A) WHERE a.kind <> '' WITH a WHERE 8 / size(a.kind) = 2 RETURN count(*)"
    expected = sum(len(node["kind"] or "") in (3, 4) for node in NODES[:SIZE])
    assert graph.query(text).rows() == [(expected,)]


@pytest.mark.parametrize("kinds", [[None], ["wire"], [f"k{n}" for n in range(SIZE)]], ids=len)
def test_a_snapshot_keeps_the_plan_whatever_its_strings(graph, kinds):
    text = "MATCH (a) WHERE a.kind <> 'k1' RETURN count(*), sum(a.id)"
    graph.query(text)
    column = pa.array((kinds * SIZE)[:SIZE], pa.string())
    changed = GIVEN | {"A": GIVEN["A"].set_column(6, "kind", column)}
    later = graph.with_tables([gr.Nodes(changed["A"], "A")])
    assert "byCode" in later.explain(text)
    assert later.query(text).rows() == total(nodes_in(changed), lambda s: s not in (None, "k1"))


class AlwaysCoded(Statistics):
    def has_few_values(self, entity, name):
        return True


@pytest.mark.parametrize("count", [0, 254, 255, 256])
def test_dictionaries_of_any_size_fit_tiny_buffers_on_a_device(memory, device, count):
    """The given dictionary has a null and a repeated entry."""
    entries = pa.array([None, "0", *map(str, range(count))][: 2 * count], pa.string())
    kinds = pa.DictionaryArray.from_arrays(np.arange(len(entries), dtype=np.int32), entries)
    nodes = gr.Nodes(pa.table({"id": np.arange(len(kinds)), "kind": kinds}), "A")
    text = "MATCH (a) WHERE a.kind <> '7' RETURN a.kind, count(*)"
    with tuned(statistics=AlwaysCoded, first_rows=1):
        graph = gr.Graph([nodes], device=device)
    assert "byCode" in graph.explain(text)
    expected = Counter(kind for kind in entries.to_pylist() if kind not in (None, "7"))
    assert dict(graph.query(text).rows()) == expected


MEMBERS = {
    "n": [*range(0, 400, 3), 2**53],
    "x": [0.0, math.nan, *(n / 2 for n in range(3, 99))],
    "name": ["", *(f"é{n}" for n in range(0, 9000, 2))],
    "day": [DAY + dt.timedelta(n) for n in range(0, 99, 2)],
    "price": [Decimal(n).scaleb(-2) for n in range(0, 999, 15)],
}
MIXED = [1.0, 2**53 + 1, 2.5, 0, 7, math.nan, 2.0**53, 199.0, 3.5]


@pytest.mark.parametrize(
    ("name", "members"),
    [
        *MEMBERS.items(),
        ("n", MIXED),
        ("x", MIXED),
        ("x", [2**53 + 1, *range(9)]),
        ("n", ["1", 2] * 5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_in_a_list_of_any_length_is_one_shape(graph, name, members):
    text, shapes = f"MATCH (a) RETURN a.{name} IN $items, count(*)", set()
    assert "IN HASHED" in graph.explain(text, {"items": members})
    values = Counter(node[name] for node in NODES)
    for items in (
        members,
        [*members, None],
        members[:5] * 2,
        members[:4],
        [None, *members[:2]],
        [],
        None,
    ):
        expected = Counter()
        for value, count in values.items():
            expected[is_in(value, items)] += count
        assert dict(graph.query(text, {"items": items}).rows()) == expected
        shapes.add(gr.cache.info().misses)
    assert len(shapes) == 1


FEW = "MATCH (b:B) WHERE b.n < 50"
COUNT = "RETURN count(*) AS c"


@pytest.mark.parametrize(
    "text",
    [
        f"MATCH (a) WHERE a.n IN [x IN $ids | x + 1] {COUNT}",
        f"MATCH (a) WHERE a.n IN range(0, size($ids) - 1) {COUNT}",
        f"WITH [x IN $ids | x + 1] AS items MATCH (a) WHERE a.n IN items {COUNT}",
        f"CALL {{ {FEW} RETURN collect(b.n) AS items }} MATCH (a) WHERE a.n IN items {COUNT}",
        f"CALL {{ {FEW} WITH collect(b.n) AS l MATCH (a) WHERE a.n IN l {COUNT} }} RETURN c",
        f"RETURN COUNT {{ {FEW} WITH collect(b.n) AS l MATCH (a) WHERE a.n IN l RETURN a }}",
        f"WITH COLLECT {{ {FEW} RETURN b.n }} AS items MATCH (a) WHERE a.n IN items {COUNT}",
        f"{FEW} WITH collect(b) AS l MATCH (a) WHERE a.n IN [x IN l | x.n] {COUNT}",
        f"{FEW} WITH collect(b.n) AS l MATCH (a) WHERE a.n IN l[1..] + [-1] {COUNT}",
        f"MATCH (a) WHERE a.n IN COLLECT {{ {FEW} RETURN b.n }} {COUNT}",
    ],
)
def test_in_a_computed_list_is_a_lookup(graph, text):
    params = {"ids": [*range(-1, 49)]} if "$" in text else None
    assert "IN HASH" in graph.explain(text, params)
    expected = sum(node["n"] in range(50) for node in NODES)
    assert graph.query(text, params).rows() == [(expected,)]


def test_each_row_of_a_subquery_has_its_own_set(graph):
    text = """UNWIND [0, 3, 9] AS k CALL { WITH k MATCH (b:B) WHERE b.n < k WITH collect(b.n) AS l
              MATCH (a) WHERE a.n IN l + [100] RETURN count(*) AS c } RETURN k, c"""
    assert "IN HASH SET" in graph.explain(text)
    expected = {k: sum(node["n"] in (*range(k), 100) for node in NODES) for k in (0, 3, 9)}
    assert dict(graph.query(text).rows()) == expected


def test_a_list_that_can_fail_is_not_made_for_no_rows(graph):
    for items in ("[x IN l | 1 / x]", f"COLLECT {{ {FEW} RETURN 1 / b.n }}"):
        text = f"{FEW} WITH collect(b.n) AS l MATCH (a) WHERE a.n < 0 WITH * WHERE a.n IN {items}"
        assert graph.query(f"{text} {COUNT}").rows() == [(0,)]
