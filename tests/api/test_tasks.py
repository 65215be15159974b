"""Batches in every form, queues of mixed tasks, and queries on other threads."""

import asyncio
import datetime as dt
import itertools
import os
import random
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.strategies import MOST_REPEATS

import graphreplay as gr
from graphreplay.api import tasks
from graphreplay.runtime.tuning import tuned

pytestmark = pytest.mark.quick

SIZE = 40
STEPS = (1, 7)

NEXT = "MATCH (a {id: $id})-->(b) RETURN b.name AS name ORDER BY b.id"
REACH = "MATCH (a {id: $id})-[*1..$hops]->(b) RETURN count(DISTINCT b) AS nodes"
SHARE = "MATCH (a {id: $id}) RETURN 60 / a.id AS share"
GROUPS = """MATCH (a {id: $id})-->()-->()-->(b) WITH b.id AS id, count(*) AS ways
    ORDER BY ways DESC, id LIMIT $hops RETURN id, ways"""
ON_HOST = "MATCH (a {id: $id}) RETURN keys(coalesce(a, 0)) AS names"


def after(node, hops):
    ends = [node]
    for _ in range(hops):
        ends = [(end + step) % SIZE for end in ends for step in STEPS]
    return ends


def groups(node, hops):
    ends = after(node, 3)
    return sorted({(end, ends.count(end)) for end in ends}, key=lambda g: (-g[1], g[0]))[:hops]


ANSWERS = {
    NEXT: lambda node, hops: [(f"n{end}",) for end in sorted(after(node, 1))],
    REACH: lambda node, hops: [(len({e for h in range(hops) for e in after(node, h + 1)}),)],
    SHARE: lambda node, hops: [(60 // node,)],
    GROUPS: groups,
}


def ring(device):
    sources = [node for node in range(SIZE) for _ in STEPS]
    targets = [end for node in range(SIZE) for end in after(node, 1)]
    nodes = {"id": range(SIZE), "name": [f"n{node}" for node in range(SIZE)]}
    return gr.Graph.from_frames(nodes, {"src": sources, "dst": targets}, device=device)


@pytest.fixture(scope="module")
def graph(device):
    return ring(device)


def random_tasks(count, seed, texts=tuple(ANSWERS)):
    rng = random.Random(seed)
    return [
        (rng.choice(texts), {"id": rng.randrange(1, SIZE), "hops": rng.randint(1, 4)})
        for _ in range(count)
    ]


def expected(work):
    return [ANSWERS[text](params["id"], params["hops"]) for text, params in work]


def rows(results):
    return [result.rows() for result in results]


# Batches

COLUMNS = {
    "integers": [1, None, -(2**63)],
    "floats": [0.5, 2.0, -1e300],
    "booleans": [True, None, False],
    "strings": ["", None, "é" * 9],
    "lists": [["a", None], None, []],
    "dates": [dt.date(2024, 2, 29), None, dt.date(1, 1, 1)],
    "moments": [dt.datetime(2024, 2, 29, 1, 2, 3, 4), None, dt.datetime(1900, 1, 1)],
    "maps": [{"k": 1}, None, {"k": None}],
    "nulls": [None, None, None],
}


@pytest.mark.parametrize("form", ["table", "sliced table", "dicts"])
def test_columns_of_every_type(form, graph):
    query = graph.prepare("RETURN " + ", ".join(f"${name} AS {name}" for name in COLUMNS) + ", 7")
    table = pa.table(COLUMNS)
    coded = table.set_column(3, "strings", table["strings"].dictionary_encode())
    given = {
        "table": table,
        "sliced table": pa.concat_tables([coded] * 2)[3:],
        "dicts": table.to_pylist(),
    }
    assert rows(query.many(given[form])) == [
        [(*row, 7)] for row in zip(*COLUMNS.values(), strict=True)
    ]


def test_arrays_in_the_graphs_own_memory(graph, monkeypatch):
    xp = graph._store.memory.xp
    monkeypatch.setattr("graphreplay.runtime.parameter_sets.DeviceParameter.to_pylist", None)
    query = graph.prepare("MATCH (a {id: $id}) WHERE $on RETURN a.id * $by AS x, $tag AS tag")
    count = 20_000
    ids = xp.arange(2 * count, dtype="int32")[::2] % SIZE
    columns = {"id": ids, "by": xp.full(count, 0.5, "float32"), "on": ids > 0, "tag": ["t"] * count}
    table = query.many(columns).to_arrow()
    numbers = [n for n in range(count) if 2 * n % SIZE]
    assert table.to_pydict() == {
        "query": numbers,
        "x": [2 * n % SIZE / 2 for n in numbers],
        "tag": ["t"] * len(numbers),
    }


def test_python_values_in_columns_keep_their_own_types(graph):
    half = graph.prepare("RETURN $x / 2")
    results = half.many({"x": [1, 2.5, 2**70], "unused": [object()] * 3})
    assert (rows(results[:2]), list(results.failures)) == ([[(0,)], [(1.25,)]], [2])
    frame = pd.DataFrame({"x": pd.array([1, 2.5, np.nan], object), "unused": [object(), 1, "a"]})
    assert rows(half.many(frame)) == [[(0,)], [(1.25,)], [(None,)]]
    assert rows(half.many(pd.DataFrame({"x": [4, 6]}).set_index("x"))) == [[(2,)], [(3,)]]


def test_a_generator_may_use_one_dict_again_and_again(graph):
    def sets(params):
        for params["id"] in (1, 2, 5):
            yield params

    shares = [[(60,)], [(30,)], [(12,)]]
    assert rows(graph.prepare(SHARE).many(sets({}))) == shares
    assert rows(graph.run_all((SHARE, params) for params in sets({}))) == shares


def test_a_set_stops_at_its_limit_or_its_fault_while_others_go_on(graph):
    limited = graph.prepare("MATCH (a {id: $id})-[*]->(b) RETURN 1 LIMIT 2")
    assert rows(limited.many({"id": [1, -1]}, timeout=20)) == [[(1,), (1,)], []]
    failing = graph.prepare("MATCH (a {id: $id})-[r*]->() RETURN sum(size(r) / $by)")
    results = failing.many({"id": [-1, 1], "by": [1, 0]}, timeout=20)
    assert (results[0].rows(), list(results.failures)) == ([(0,)], [1])


def test_a_batch_as_a_frame(graph):
    text = "RETURN CASE WHEN $n > 1 THEN 6 / ($n - 3) END AS share"
    results = graph.prepare(text).many({"n": [1, 2, 3]})
    with pytest.raises(gr.QueryError, match="parameter set 2"):
        results.to_pandas()
    frame = results.to_pandas(skip_failed=True)
    assert frame.dtypes.astype(str).to_dict() == {"query": "int64", "share": "Int64"}
    assert frame["share"].tolist() == [pd.NA, -6]
    pytest.importorskip("polars")
    assert results.to_polars(skip_failed=True).rows() == [(0, None), (1, -6)]


def test_a_table_of_parameters_must_be_whole(graph):
    reach = graph.prepare(REACH)
    with pytest.raises(gr.QueryError, match=r"\$hops is missing. Did you mean 'hop'"):
        reach.many({"id": [1], "hop": [1]})
    with pytest.raises(gr.QueryError, match="differ in length"):
        reach.many({"id": np.arange(2), "hops": [1]})


def test_sets_that_are_at_fault_lose_no_other_answer(graph):
    sets = [{"id": 2}, {}, {"id": 2**70}, {"id": object()}, 5, {"id": 0}, {"id": 3}]
    results = graph.prepare(SHARE).many(sets)
    problems = ["is missing", "64 bits", "not a Cypher value", "must be a dict", "divided by zero"]
    assert list(results.failures) == [1, 2, 3, 4, 5]
    assert all(map(str.__contains__, results.failures.values(), problems))
    assert results.to_arrow(skip_failed=True).to_pydict() == {"query": [0, 6], "share": [30, 20]}


@pytest.mark.parametrize("text", [GROUPS, SHARE, REACH])
def test_a_batch_too_large_for_its_buffers_is_taken_in_turns(text, device, pytestconfig):
    with tuned(first_rows=4, chunk_rows=16, batch_rows=32):
        query = ring(device).prepare(text)
    work = random_tasks(300, 1, [text])
    sets = [params for _, params in work]
    assert rows(query.many(sets)) == expected(work)
    again = query.many([*sets[:200], {"id": 0, "hops": -1}, *sets[200:299]])
    assert list(again.failures) == [200]
    assert rows([*again[:200], *again[201:]]) == expected(work[:299])
    [batches] = (compiled.batches for compiled in query._statement._plans.by_types.values())
    [instance] = batches._queue._instances[pytestconfig.getoption("--stepped")].values()
    held = zip(instance.program.buffers, instance.places, strict=True)
    assert max(place.capacity for buffer, place in held if buffer.sets is not None) <= 64


# Queues


@pytest.mark.captured
def test_mixed_tasks_are_one_launch_of_a_graph_for_their_shapes(graph):
    gr.cache.clear()
    for seed, count in enumerate((50, 3000, 20)):
        work = random_tasks(count, seed)
        results = graph.run_all((graph.prepare(text), params) for text, params in work)
        assert rows(results) == expected(work)
        assert (results.stats.launches, results.stats.cache_hit) == (1, seed > 0)
    assert gr.cache.info().entries == 1


def test_mixed_tasks_in_stepped_mode(graph):
    work = random_tasks(30, 0)
    assert rows(graph.run_all(work, mode="stepped")) == expected(work)


@pytest.mark.parametrize("shuffle", [0, 5])
def test_mixed_tasks_with_tiny_buffers(shuffle, device):
    with tuned(first_rows=1, chunk_rows=8, batch_rows=16, shuffle=shuffle):
        graph = ring(device)
    work = random_tasks(120, 2, (NEXT, GROUPS, REACH))
    assert rows(graph.run_all(work)) == expected(work)


def test_texts_with_one_shape_share_an_arm_and_keep_their_columns(device):
    graph = ring(device)
    gr.cache.clear()
    texts = [f"MATCH (a {{id: {n}}}) RETURN a.name AS c{n}" for n in range(SIZE)]
    results = graph.run_all([(text, None) for text in texts])
    assert [(r.columns, r.rows()) for r in results] == [
        ([f"c{n}"], [(f"n{n}",)]) for n in range(SIZE)
    ]
    [queue] = graph._tasks._queues.values()
    assert len(queue._key.shapes) == 1
    assert queue.origin.columns == ("c0",)


def test_more_shapes_than_one_queue_takes(graph, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_SHAPES", 3)
    work = random_tasks(40, 3)
    assert rows(graph.run_all(work)) == expected(work)


def test_failures_and_host_operators_among_tasks(graph):
    work = [(SHARE, {"id": 0}), (ON_HOST, {"id": 1}), (NEXT, {"id": 1}), (SHARE, {"id": 4})]
    results = graph.run_all([*work, (REACH, {"id": 1, "hops": "two"}), ("RETRN 1", None)])
    assert list(results.failures) == [0, 4, 5]
    with pytest.raises(gr.QueryError, match=r"task 0: .*divided by zero"):
        results[0]
    assert results.stats.host_operators == 1
    assert results.to_arrow(skip_failed=True).to_pydict() == {
        "query": [1, 2, 2, 3],
        "share": [None, None, None, 15],
        "names": [["id", "name"], None, None, None],
        "name": [None, "n2", "n8", None],
    }


def test_tasks_that_are_not_tasks(graph, device):
    assert list(graph.run_all([])) == []
    with pytest.raises(TypeError, match="task 1 must be a pair"):
        graph.run_all([(NEXT, {"id": 1}), NEXT])
    with pytest.raises(ValueError, match="task 0 was prepared on another graph"):
        graph.run_all([(ring(device).prepare(NEXT), {"id": 1})])


def test_a_timeout_stops_a_queue_and_the_next_is_right(graph):
    """The endless task holds no rows, or a GPU could run out of room before it ran out of time."""
    endless = """MATCH (a)-->(b) UNWIND range(1, $n) AS x UNWIND range(1, $n) AS y
        WITH * WHERE a.id + b.id + x * y > 0 RETURN count(*)"""
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.run_all([(endless, {"n": 10**6}), (SHARE, {"id": 1})], timeout=0.05)
    assert rows(graph.run_all([(endless, {"n": 1}), (SHARE, {"id": 6})])) == [[(80,)], [(10,)]]


# Threads


def test_submit_gives_a_future(graph):
    share, params = graph.prepare(SHARE), {"id": 3}
    future = share.submit(params)
    params["id"] = 4
    assert isinstance(future, Future)
    assert future.result(60).rows() == [(20,)]
    assert "divided by zero" in str(share.submit({"id": 0}).exception(60))


def test_futures_can_be_awaited(graph):
    share = graph.prepare(SHARE)

    async def ask():
        first = await share.submit({"id": 1})
        return [first, *await asyncio.gather(*(share.submit({"id": n}) for n in (2, 3)))]

    assert rows(asyncio.run(ask())) == [[(60,)], [(30,)], [(20,)]]


def test_threads_that_mix_shapes_get_only_right_answers(graph):
    """GRAPHREPLAY_TEST_SECONDS keeps them at it for so long."""
    wrong, end = [], time.monotonic() + float(os.environ.get("GRAPHREPLAY_TEST_SECONDS", "0"))
    turns = min(20, MOST_REPEATS)

    def work(seed):
        for turn in itertools.takewhile(
            lambda turn: turn < turns or time.monotonic() < end, itertools.count()
        ):
            mixed = random_tasks(25, seed * 100 + turn)
            mixed[:4] = [(text, {"id": 1, "hops": 1}) for text in ANSWERS]
            alike = [task for task in mixed if task[0] == REACH]
            answers = [
                (mixed, graph.run_all(mixed)),
                (mixed, [graph.query(*task) for task in mixed]),
                (alike, graph.prepare(REACH).many([params for _, params in alike])),
            ]
            wrong.append(any(rows(results) != expected(asked) for asked, results in answers))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    assert len(wrong) >= 16 * turns
    assert not any(wrong)
