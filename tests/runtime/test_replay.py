"""One capture serves every value, and no run leaves anything behind for the next."""

import datetime as dt
import enum
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.casefile import exact
from support.chain_graph import FIRST, REACH, SIZE, chain, first

import graphreplay as gr
from graphreplay.capture.devices import open_backend
from graphreplay.runtime.context import LAST_EPOCH, SMALL_RESULT_BYTES, idle_contexts
from graphreplay.runtime.tuning import tuned

pytestmark = pytest.mark.quick

NEXT = "MATCH (:N {id: $id})-[:NEXT]->(b) RETURN b.id"
GROUPS = "MATCH (n:N) WHERE n.id < $below WITH n.id / 2 AS half, count(*) AS n RETURN count(*)"
SHARE = "MATCH (n:N) WHERE n.id < $below RETURN 12 / $by AS share"


@pytest.fixture
def graph(device):
    gr.cache.clear()
    return chain(device)


def assert_one_capture(graph, text, runs):
    results = [graph.query(text, params) for params, _ in runs]
    assert [result.rows() for result in results] == [rows for _, rows in runs]
    assert [result.stats.cache_hit for result in results] == [False] + [True] * (len(runs) - 1)


def test_new_values_and_nulls(graph):
    runs = [({"id": 5}, [(6,)]), ({"id": None}, []), ({"id": -1}, []), ({"id": 0}, [(1,)])]
    assert_one_capture(graph, NEXT, runs)


def test_hop_bounds(graph):
    runs = [({"id": 0, "hops": k}, [(min(k, SIZE - 1),)]) for k in (3, 0, 100, 2**63 - 1, 2**32, 1)]
    assert_one_capture(graph, REACH, runs)


def test_limits(graph):
    text = "MATCH (n:N) RETURN n.id, n.name ORDER BY n.id LIMIT $limit"
    runs = [({"limit": k}, first(min(k, SIZE))) for k in (3, 0, 1500, 10**12, 1)]
    assert_one_capture(graph, text, runs)


@pytest.mark.parametrize(
    ("column", "value"), [("id", int), ("name", "n{}".format)], ids=["keys", "strings"]
)
def test_lists_of_any_length(column, value, graph):
    runs = [
        ({"list": [value(3 * n) for n in range(length)]}, [(len(range(0, SIZE, 3)[:length]),)])
        for length in (1, 0, 33, 100_000, 2)
    ]
    assert_one_capture(graph, f"MATCH (n:N) WHERE n.{column} IN $list RETURN count(*)", runs)


def test_strings_of_any_length(graph):
    texts = ["a", "", "é" * 500_000, "nul\0inside", "b"]
    runs = [({"s": text}, [(text, len(text))]) for text in texts]
    assert_one_capture(graph, "RETURN $s, size($s)", runs)


def test_a_new_type_is_a_new_shape_and_keeps_the_old_one(graph):
    results = [graph.query("RETURN $x", {"x": x}) for x in (1, 1.0, True, 2, 2.0, False)]
    assert exact([r.rows()[0][0] for r in results]) == exact([1, 1.0, True, 2, 2.0, False])
    assert [r.stats.cache_hit for r in results] == [False] * 3 + [True] * 3


def test_texts_that_differ_in_literals_and_names_share_a_shape(graph):
    texts = [
        "MATCH (a:N {id: 1})-->(b) WHERE b.name <> 'x' RETURN b.id + 1 LIMIT 1",
        "MATCH (a:N {id: 7})-->(b) WHERE b.name <> 'longer' RETURN b.id + -2 LIMIT 5",
        "match (x:N {id: 3})-->(y) where y.name <> 'n4' return y.id + 0 as sum limit 9",
    ]
    results = [graph.query(text) for text in texts * 2]
    assert [r.rows() for r in results] == [[(3,)], [(6,)], []] * 2
    assert [r.columns for r in results] == [["b.id + 1"], ["b.id + -2"], ["sum"]] * 2
    assert [r.stats.cache_hit for r in results] == [False] + [True] * 5


def test_a_second_graph_with_the_same_schema_compiles_nothing(graph, device):
    other = chain(device, size=3, prefix="other")
    results = [g.query(FIRST, {"below": 4}) for g in (graph, other, graph)]
    others = [(0, "other0"), (1, "other1"), (2, "other2")]
    assert [r.rows() for r in results] == [first(4), others, first(4)]
    assert [r.stats.cache_hit for r in results] == [False, True, True]


def test_a_larger_graph_can_follow_a_smaller_one_through_a_search(device):
    gr.cache.clear()
    for size in (3, 300_000):
        result = chain(device, size).query(REACH, {"id": size - 3, "hops": 5})
        assert result.rows() == [(2,)]
    assert result.stats.cache_hit


@pytest.mark.captured
def test_a_warm_query_is_one_launch(graph):
    graph.query(REACH, {"id": 0, "hops": 1})
    stats = graph.query(REACH, {"id": 0, "hops": 50}, strict=True).stats
    assert (stats.device, stats.launches, stats.host_operators) == (graph.device, 1, 0)
    assert stats.timings.keys() == {"prepare", "run"}


def test_stepped_mode_launches_each_kernel(graph):
    result = graph.query(REACH, {"id": 0, "hops": 50}, mode="stepped")
    assert result.rows() == [(50,)]
    assert result.stats.launches > 50


def test_an_unknown_mode_is_refused_even_when_warm(graph):
    graph.query(NEXT, {"id": 0})
    with pytest.raises(ValueError, match="'replay' or 'stepped', not 'eager'"):
        graph.query(NEXT, {"id": 0}, mode="eager")


@pytest.mark.captured
@pytest.mark.parametrize(
    ("text", "answer"),
    [(FIRST, first), (GROUPS, lambda below: [(below // 2,)])],
    ids=["sort", "groups"],
)
def test_buffers_grow_once_and_stay_grown(text, answer, device):
    gr.cache.clear()
    with tuned(first_rows=16):
        graph = chain(device)
    sizes = (2, SIZE, SIZE, 0, 100)
    results = [graph.query(text, {"below": below}) for below in sizes]
    assert [r.rows() for r in results] == [answer(below) for below in sizes]
    assert [r.stats.launches > 1 for r in results] == [False, True, False, False, False]
    assert [r.stats.cache_hit for r in results] == [False, True, True, True, True]


@pytest.mark.parametrize("count", [3, SMALL_RESULT_BYTES // 8], ids=["small", "large"])
def test_results_outlive_later_replays_the_cache_and_the_graph(count, device):
    graph = chain(device, size=count)
    kept = graph.query(FIRST, {"below": count})
    for prefix in ("x", "y"):
        assert chain(device, count, prefix).query(FIRST, {"below": count}).rows() != first(count)
    gr.cache.clear()
    del graph
    assert kept.rows() == first(count)


def test_results_at_the_edge_of_the_mailbox(device):
    most = SMALL_RESULT_BYTES // 8
    graph = chain(device, size=most + 1)
    for below in (most - 1, most, most + 1):
        result = graph.query("MATCH (n:N) WHERE n.id < $below RETURN n.id", {"below": below})
        assert sorted(result.rows()) == [(n,) for n in range(below)]


class Colour(enum.StrEnum):
    RED = "red"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.int32(-5), -5),
        (np.uint64(2**63 - 1), 2**63 - 1),
        (np.float32(0.5), 0.5),
        (np.float64(0.1), 0.1),
        (np.True_, True),
        (np.str_("é"), "é"),
        (Colour.RED, "red"),
        (pa.scalar(7), 7),
        (pd.NA, None),
        (np.datetime64("2024-02-29"), dt.date(2024, 2, 29)),
        (np.datetime64("2024-02-29T12:30"), dt.datetime(2024, 2, 29, 12, 30)),
        ((1, np.int8(2)), [1, 2]),
        ({3}, [3]),
        (range(2), [0, 1]),
        (np.arange(2), [0, 1]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pa.array([1, None]), [1, None]),
    ],
)
def test_parameters_from_other_libraries(given, expected, graph):
    assert exact(graph.query("RETURN $x", {"x": given}).rows()) == exact([(expected,)])


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        (None, gr.QueryError, r"\$id is missing"),
        ({"ids": 1}, gr.QueryError, r"(?s)\$id is missing.*Did you mean 'ids'"),
        ([1], gr.QueryError, "must be a dict, not a list"),
        ({"id": 2**63}, gr.QueryError, r"\$id holds a value beyond 64 bits"),
        ({"id": "\ud800"}, gr.QueryError, r"\$id holds text that is not valid Unicode"),
        ({"id": object()}, gr.QueryError, r"\$id holds .* not a Cypher value"),
    ],
)
def test_bad_parameters_are_refused_cold_and_warm(params, error, message, graph):
    for _ in range(2):
        with pytest.raises(error, match=message):
            graph.query(NEXT, params)
        assert graph.query(NEXT, {"id": 1, "unused": object()}).rows() == [(2,)]


@pytest.mark.parametrize("value", [{"a": 1}, [1, [2]]])
def test_maps_and_mixed_lists_are_parameters_that_equal_no_key(value, graph):
    assert exact(graph.query("RETURN $x", {"x": value}).rows()) == exact([(value,)])
    assert graph.query(NEXT, {"id": value}).rows() == []
    assert graph.query(NEXT, {"id": 1}).rows() == [(2,)]


def test_prepare_finds_syntax_errors_at_once_and_compiles_on_the_first_call(graph):
    with pytest.raises(gr.QueryError, match="ends too early"):
        graph.prepare("MATCH (n) RETURN")
    after = graph.prepare(NEXT)
    assert gr.cache.info().misses == 0
    assert [after({"id": n}).rows() for n in (1, 2)] == [[(2,)], [(3,)]]
    assert graph.query(NEXT, {"id": 3}).stats.cache_hit


@pytest.mark.parametrize(
    "form",
    [dict, pa.table, pd.DataFrame, lambda columns: ({"id": n} for n in columns["id"])],
    ids=["columns", "arrow", "pandas", "dicts"],
)
def test_many_takes_dicts_or_a_table(form, graph):
    results = graph.prepare(NEXT).many(form({"id": [7, -1, 7, 0]}))
    assert [result.rows() for result in results] == [[(8,)], [], [(8,)], [(1,)]]


def test_many_takes_a_pandas_table_with_missing_integers(graph):
    results = graph.prepare(NEXT).many(pd.DataFrame({"id": pd.array([None, 7], "Int64")}))
    assert [result.rows() for result in results] == [[], [(8,)]]


def test_the_results_of_many_are_a_sequence(graph):
    results = graph.prepare(NEXT).many([{"id": n} for n in range(4)])
    assert len(results) == 4
    assert (results[-1].columns, results[-1].rows(), len(results[-1])) == (["b.id"], [(4,)], 1)
    assert [result.rows() for result in results[1::2]] == [[(2,)], [(4,)]]
    with pytest.raises(IndexError):
        results[4]


def test_many_keeps_order_limits_and_lists_apart_for_each_set(graph):
    text = "MATCH (n:N) WHERE n.id IN $ids RETURN n.name ORDER BY n.id DESC LIMIT $limit"
    sets = [{"ids": [1, 3, 2], "limit": 2}, {"ids": [], "limit": 2}, {"ids": [1, 5], "limit": 9}]
    results = graph.prepare(text).many(sets)
    assert [result.rows() for result in results] == [[("n3",), ("n2",)], [], [("n5",), ("n1",)]]
    assert results.to_arrow().to_pydict() == {
        "query": [0, 0, 2, 2],
        "n.name": ["n3", "n2", "n5", "n1"],
    }
    assert results[2].to_arrow().to_pydict() == {"n.name": ["n5", "n1"]}


def test_the_number_column_of_many_makes_way_for_the_querys_own(graph):
    results = graph.prepare(f"{NEXT} AS query").many([{"id": 4}])
    assert results.to_arrow().to_pydict() == {"_query": [0], "query": [5]}


@pytest.mark.captured
def test_batches_of_any_size_are_one_launch_of_one_capture(graph):
    reach = graph.prepare(REACH)
    for number, size in enumerate((2, 5000, 1)):
        results = reach.many([{"id": n, "hops": n % 4} for n in range(size)])
        expected = [[(len(range(n + 1, SIZE)[: n % 4]),)] for n in range(size)]
        assert [result.rows() for result in results] == expected
        assert (results.stats.launches, results.stats.cache_hit) == (1, number > 0)


def test_an_empty_batch(graph):
    results = graph.prepare(NEXT).many([])
    assert list(results) == []
    assert results.to_arrow().num_rows == 0


def test_a_failing_set_leaves_the_others_and_the_next_batch_alone(graph):
    share = graph.prepare(SHARE)
    results = share.many({"below": [1, 2, 2], "by": [3, 0, 4]})
    assert (results[0].rows(), results[2].rows()) == ([(4,)], [(3,), (3,)])
    for take in (lambda: results[1], results.to_arrow):
        with pytest.raises(gr.QueryError, match=r"parameter set 1: .*divided by zero"):
            take()
    again = share.many({"below": [1, 1, 1], "by": [1, 2, 3]})
    assert again.to_arrow()["share"].to_pylist() == [12, 6, 4]


def test_many_says_which_set_is_malformed(graph):
    with pytest.raises(gr.QueryError, match=r"set 1: parameter \$id is missing"):
        graph.prepare(NEXT).many([{"id": 1}, {}]).to_arrow()


@pytest.mark.parametrize("mode", ["replay", "stepped"])
def test_a_timeout_stops_a_query_and_the_next_is_right(mode, graph):
    text = """
        MATCH (a), (b), (c), (d), (e)
        WHERE a.id < $n AND b.id < $n AND c.id < $n AND d.id < $n AND e.id < $n
        RETURN count(*)
    """
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.query(text, {"n": SIZE}, timeout=0.2, mode=mode)
    assert graph.query(text, {"n": 2}, mode=mode).rows() == [(32,)]
    assert graph.query(REACH, {"id": 0, "hops": 9}, timeout=600, mode=mode).rows() == [(9,)]


@pytest.mark.parametrize(
    ("text", "params"),
    [(REACH, {"id": 0, "hops": 50}), (GROUPS, {"below": 100})],
    ids=["visited", "groups"],
)
def test_marks_from_before_epochs_wrap_around_are_not_seen_after(text, params, graph):
    graph.query(text, params)
    context = idle_contexts(open_backend(graph.device))[-1]
    # Each run after a wrap takes the very epochs that the one before it left in the tables.
    for epoch in (LAST_EPOCH, LAST_EPOCH, LAST_EPOCH - 1):
        context.epoch = epoch
        assert graph.query(text, params).rows() == [(50,)]
    assert graph.query(text, params).rows() == [(50,)]
    assert context.epoch < 100


def test_threads_share_a_graph_from_cold(graph):
    def answers(thread):
        return [
            (
                graph.query(REACH, {"id": thread, "hops": n}).rows(),
                graph.query(FIRST, {"below": n + thread}).rows(),
            )
            for n in range(50)
        ]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(answers, range(4)))
    assert found == [[([(n,)], first(n + thread)) for n in range(50)] for thread in range(4)]
    assert gr.cache.info().misses == 2
