"""Grouping with enough rows and groups to fill a thread's partitions, against Arrow's."""

import numpy as np
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

ROWS = 150_000
REDUCTIONS = "count(*), count(n.x), sum(n.x), min(n.x), max(n.x), avg(n.x)"
KEYS = {
    "few": lambda rng: rng.integers(0, 12, ROWS),
    "many": lambda rng: rng.integers(0, ROWS // 4, ROWS),
    "distinct": lambda rng: rng.permutation(ROWS),
    "skewed": lambda rng: rng.zipf(1.1, ROWS) % 1_000_003,
    "clustered": lambda rng: np.cumsum(rng.random(ROWS) < 0.05),
}


@pytest.fixture(params=[0, ALWAYS_HELPED + 1], ids=["adaptive", "threads"], autouse=True)
def _workers(request):
    with tuned(**{"shuffle": request.param} if request.param else {}):
        yield


def table_of(keys, type_):
    rng = np.random.default_rng(1)
    key = pa.array(KEYS[keys](rng), mask=rng.random(ROWS) < 0.01).cast(type_)
    x = pa.array(rng.integers(-1000, 1000, ROWS), mask=rng.random(ROWS) < 0.2)
    return pa.table({"id": np.arange(ROWS), "k": key, "x": x})


def grouped(table):
    reductions = [("x", name) for name in ("count", "sum", "min", "max", "mean")]
    by_key = table.group_by("k", use_threads=False)  # ThreadSanitizer cannot follow Arrow's
    groups = by_key.aggregate([("id", "count"), *reductions]).to_pylist()
    return {
        (g["k"], g["id_count"], g["x_count"], g["x_sum"] or 0, g["x_min"], g["x_max"], g["x_mean"])
        for g in groups
    }


def check(result, expected):
    rows = result.rows()
    assert len(rows) == len(expected)
    assert set(rows) == expected


@pytest.mark.parametrize("type_", [pa.int64(), pa.string()], ids=str)
@pytest.mark.parametrize("keys", KEYS)
def test_groups_by_a_property(device, keys, type_):
    table = table_of(keys, type_)
    graph, expected = gr.Graph([gr.Nodes(table)], device=device), grouped(table)
    for _ in range(2):
        check(graph.query(f"MATCH (n) RETURN n.k, {REDUCTIONS}"), expected)


@pytest.mark.parametrize("keys", ["distinct", "clustered"])
def test_groups_by_a_node(device, keys):
    table = table_of(keys, pa.int64()).drop_null()
    edges = gr.Edges(table, "R", source="k", target="id")
    graph = gr.Graph([gr.Nodes({"id": np.arange(ROWS)})], [edges], device=device)
    text = f"MATCH (a)-[n]->() WITH a, n RETURN a.id, {REDUCTIONS}"
    assert "in_array" in str(graph.explain(text))
    check(graph.query(text), grouped(table))


def test_each_set_of_a_batch_has_its_own_groups(device):
    text = "UNWIND range(1, $n) AS x WITH x % $m AS k, sum(x) AS s RETURN count(*), sum(s)"
    sets = {"n": [700_000, 0, 5, 100_000], "m": [300_000, 1, 2, 7]}
    found = [result.rows() for result in gr.Graph(device=device).prepare(text).many(sets)]
    assert found == [[(min(n, m), n * (n + 1) // 2)] for n, m in zip(*sets.values(), strict=True)]


def test_the_cpus_memory_follows_the_groups_and_not_the_rows():
    text = "UNWIND range(1, $n) AS x WITH x % $m AS k, count(*) AS c RETURN count(*), sum(c)"
    graph = gr.Graph(device="cpu", memory_limit=16 << 20)
    assert graph.query(text, {"n": 3_000_000, "m": 100_000}).rows() == [(100_000, 3_000_000)]
    with pytest.raises(gr.ResourceError, match="groups"):
        graph.query(text, {"n": 3_000_000, "m": 3_000_000})


def test_a_timeout_stops_it_and_leaves_nothing_behind(device):
    text = "UNWIND range(1, $n) AS x UNWIND range(1, $n) AS y RETURN (x * y) % 99991, count(*)"
    graph = gr.Graph(device=device)
    assert len(graph.query(text, {"n": 1}).rows()) == 1
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.query(text, {"n": 200_000}, timeout=0.3)
    assert sorted(graph.query(text, {"n": 2}).rows()) == [(1, 1), (2, 2), (4, 1)]
