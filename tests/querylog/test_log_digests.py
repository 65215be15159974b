"""A digest lets pass what a query leaves open, and nothing else."""

import datetime as dt
import math

import numpy as np
import pyarrow as pa
import pytest
from support import logs
from support.logs import build, changed, checks, payments, people, replay

import graphreplay as gr
from graphreplay.querylog import answers
from graphreplay.querylog.checking import Grade, check
from graphreplay.querylog.digests import RowFingerprints
from graphreplay.querylog.fingerprints import Fingerprinter
from graphreplay.querylog.rule import Order, Rule

pytestmark = pytest.mark.many_shapes

NAMES = "MATCH (a) RETURN a.name AS name"
BY_AGE = "MATCH (a) RETURN a.name AS name, a.age AS age ORDER BY a.age"
BY_HIDDEN_AGE = f"{NAMES} ORDER BY a.age"
TOTALS = "MATCH (a)-[p]->() RETURN a.id AS id, sum(p.amount) AS paid"
PAYEES = "MATCH (a)-->(b) RETURN a.id AS id, collect([b.age, b.id]) AS payees"
RANKED = "MATCH (a) WITH a ORDER BY a.age, a.id RETURN collect(a.name) AS names"
RANDOM = "MATCH (a) RETURN a.name AS name, rand() AS luck, datetime() AS now"
ENTITIES = "MATCH p = (a)-[r]->(b) RETURN p, r, b"
PAID_BY_YOUNGEST = "MATCH (a) WITH a ORDER BY a.age LIMIT {limit} MATCH (a)-->(b) RETURN b.name"
"""Nine people share the least age."""

RENAMED = changed(people(), "name", 0, "somebody else")
AGES_REVERSED = people() | {"age": people()["age"][::-1]}


def verdict(tmp_path, recorded_on, query, replayed_on):
    with recorded_on.record(log := tmp_path / "work.jsonl"):
        recorded_on.query(query)
    [found] = checks(replay(log, replayed_on))
    return found


def upside_down(table):
    return {name: column[::-1] for name, column in table.items()}


@pytest.mark.parametrize(
    ("query", "at_worst"),
    [
        (NAMES, "matched"),
        (BY_AGE, "matched"),
        (TOTALS, "matched"),
        (PAYEES, "matched"),
        (RANKED, "matched"),
        (ENTITIES, "matched"),
        (BY_HIDDEN_AGE, "partial"),
        (f"{NAMES} LIMIT 5", "partial"),
        (f"{BY_AGE} SKIP 3 LIMIT 12", "partial"),
        (f"{BY_HIDDEN_AGE} SKIP 3 LIMIT 12", "partial"),
        ("MATCH (a) WITH a LIMIT 5 MATCH (a)-->(b) RETURN count(*)", "partial"),
        ("MATCH (a) RETURN collect(a.name)[0]", "partial"),
        (PAID_BY_YOUNGEST.format(limit=5), "partial"),
        ("MATCH (a) WITH a ORDER BY a.id MATCH (a)-->(b) RETURN DISTINCT b.id", "partial"),
        (RANDOM, "partial"),
    ],
)
def test_the_order_of_work_raises_no_alarm(query, at_worst, device, tmp_path):
    other = build(device, upside_down(people()), upside_down(payments()), shuffle=5)
    assert verdict(tmp_path, build(device), query, other) in ("matched", at_worst)


@pytest.mark.parametrize(
    ("query", "nodes", "edges"),
    [
        (NAMES, RENAMED, None),
        (RANDOM, RENAMED, None),
        (ENTITIES, RENAMED, None),
        (ENTITIES, None, changed(payments(), "amount", 7, 1.5)),
        (TOTALS, None, changed(payments(), "amount", 7, payments()["amount"][7] + 0.001)),
        (PAYEES, changed(people(), "age", 3, 99), None),
        (RANKED, AGES_REVERSED, None),
        (PAID_BY_YOUNGEST.format(limit=9), AGES_REVERSED, None),
        ("MATCH (a) WITH a LIMIT 500 MATCH (a)-->(b) RETURN b.name", RENAMED, None),
        (BY_HIDDEN_AGE, AGES_REVERSED, None),
        (f"{BY_AGE} SKIP 3 LIMIT 12", people() | {"age": people()["age"] + 1}, None),
        (f"{BY_AGE} SKIP 3 LIMIT 12", changed(people(), "name", 56, "somebody else"), None),
        (f"{BY_HIDDEN_AGE} SKIP 3 LIMIT 12", AGES_REVERSED, None),
        (f"{NAMES} LIMIT 5", people() | {"name": ["nobody"] * logs.PEOPLE}, None),
        (f"{NAMES} LIMIT 500", changed(people(), "name", 2, "somebody else"), None),
    ],
)
def test_a_changed_answer_is_caught(query, nodes, edges, device, tmp_path):
    assert verdict(tmp_path, build(device), query, build(device, nodes, edges)) == "mismatched"


def test_what_was_only_partly_checked_is_reported(device, tmp_path):
    graph = build(device)
    with graph.record(log := tmp_path / "work.jsonl"):
        graph.query(NAMES)
        graph.query(RANDOM)
    [finding] = replay(log, graph)["findings"]
    assert finding == {"check": "partial", "reason": "it calls rand()", "lines": [3]}


def test_a_batch_is_checked_set_by_set(device, tmp_path):
    graph = build(device)
    query = "MATCH (a {id: $id})-->(b) RETURN b.name ORDER BY b.age LIMIT 3"
    with graph.record(log := tmp_path / "work.jsonl"):
        graph.prepare(query).many({"id": np.arange(20)})
    shuffled = build(device, edges=upside_down(payments()), shuffle=5)
    assert "mismatched" not in checks(replay(log, shuffled))
    assert checks(replay(log, build(device, AGES_REVERSED))) == {"mismatched": 1}


def grade(before, after, **rule):
    before, after = (answers._of_table(pa.table(table)) for table in (before, after))
    return check(RowFingerprints(before, Rule(**rule)).digest(), after, None).grade


def test_no_float_lies_on_a_boundary():
    for value in [0.0, 0.5, 1.0, 0.1 + 0.2, 1.0000005, 2.0**40, 1e300]:
        below, above = ({"x": [math.nextafter(value, to)]} for to in (-math.inf, math.inf))
        assert grade(below, above, rounded=(0,)) is Grade.MATCHED
        assert grade(below, above) is Grade.MISMATCHED


def test_one_float_among_many_counts():
    values = np.random.default_rng(0).lognormal(5, 4, 100_000)
    noisy = values[::-1] * (1 + 1e-13)
    assert grade({"x": values}, {"x": noisy}, rounded=(0,)) is Grade.MATCHED
    noisy[np.argmin(np.abs(noisy - 3))] *= 1.001
    assert grade({"x": values}, {"x": noisy}, rounded=(0,)) is Grade.MISMATCHED


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a": [1, 2], "b": [1.5, 2.5]}, {"a": [1, 2], "b": [2.5, 1.5]}),
        ({"a": [1.0, 2.0], "b": [1.5, 2.5]}, {"a": [1.0, 2.0], "b": [2.5, 1.5]}),
        ({"a": [1, 1, 2]}, {"a": [1, 2, 2]}),
        ({"a": [1]}, {"a": [1.0]}),
        ({"a": [1]}, {"a": [True]}),
        ({"a": [0]}, {"a": [None]}),
        ({"a": [1]}, {"b": [1]}),
        ({"a": [math.nan]}, {"a": [math.inf]}),
        ({"a": ["a"]}, {"a": ["a\0"]}),
        ({"a": ["12345678abcdefgh"]}, {"a": ["abcdefgh12345678"]}),
        ({"a": [[1, 2]]}, {"a": [[2, 1]]}),
        ({"a": [[1.0, 2.0]]}, {"a": [[2.0, 1.0]]}),
        ({"a": [[1], []]}, {"a": [[1], [None]]}),
    ],
)
def test_tables_that_are_nearly_alike_differ(before, after):
    assert grade(before, after, rounded=(0, 1)) is Grade.MISMATCHED


def test_rows_may_move_only_among_their_ties():
    before, by_key = {"key": [1, 1, 2], "x": ["a", "b", "c"]}, {"order": Order.KEYS, "keys": (0,)}
    tied = {"key": [1, 1, 2], "x": ["b", "a", "c"]}
    assert grade(before, tied, **by_key) is Grade.MATCHED
    assert grade(before, tied, order=Order.TOTAL) is Grade.MISMATCHED
    assert grade(before, upside_down(before), **by_key) is Grade.MISMATCHED


def test_sums_that_tie_may_fall_either_way():
    before = {"key": [0.6, 0.1 + 0.2 + 0.3], "x": ["a", "b"]}
    after = before | {"x": ["b", "a"]}
    assert grade(before, after, order=Order.KEYS, keys=(0,), rounded=(0,)) is Grade.MATCHED


def test_kernels_arrow_and_python_give_the_same_fingerprints(device):
    moment = dt.datetime(2024, 2, 29, 12, 30, 1, 5)
    columns = {
        "flag": [True, False, None],
        "text": ["", "longer than eight bytes, and é", None],
        "day": [moment.date(), dt.date(1900, 1, 1), None],
        "local": [moment, dt.datetime(9999, 1, 1), None],
        "zoned": [moment.replace(tzinfo=dt.UTC), None, None],
        "clock": [moment.time(), None, None],
        "span": [dt.timedelta(-3, 4, 5), None, None],
        "nested": [[[1.5, None], []], None, [None]],
    }
    graph = gr.Graph.from_frames(
        {"id": [0, 1, 2], **columns}, {"src": [0], "dst": [1]}, device=device
    )
    result = graph.query(
        f"MATCH (a) OPTIONAL MATCH p = (a)-[r]->() RETURN {', '.join(f'a.{c}' for c in columns)}, "
        "a, r, p, {id: a.id, text: a.text}, [a.id, a.day], "
        "CASE a.id WHEN 0 THEN 1 WHEN 1 THEN a.text ELSE 2.5 END ORDER BY a.id"
    )
    rows, fingerprinter = answers.of_result(result), Fingerprinter(graph._store)
    packed = [rows.read(n, fingerprinter).exact.tolist() for n in range(len(result.columns))]
    assert packed == [
        fingerprinter.python(column).exact.tolist() for column in result._data.host_values()
    ]
    stored = [fingerprinter.arrow(pa.array(column)).exact.tolist() for column in columns.values()]
    assert packed[: len(columns)] == stored
