"""`timeout=` stops work in Python too: a match that backtracks, and loops over long values."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import stopping
from support.regex_versions import needs_backreferences

import graphreplay as gr
from graphreplay.common import deadline
from graphreplay.common.errors import OutOfTimeError
from graphreplay.common.types import INTEGER, ListOf
from graphreplay.functions import timed_regex
from graphreplay.runtime.packing import Heap

PATTERN = r"(a+)+\1b"
ENDLESS, MATCHING = "a" * 60, "a" * 60 + "b"
LONG = 20_000


def graph_of(text):
    return gr.Graph([gr.Nodes({"id": [1], "s": [text]})], device="cpu")


@pytest.fixture
def ticking_clock(monkeypatch):
    """Each reading is a second later, so a timeout allows that many checks."""
    monkeypatch.setattr(deadline, "perf_counter", itertools.count().__next__)


@needs_backreferences
@pytest.mark.parametrize("subject", ["n.s", "$s", "'{}'"])
def test_a_timeout_stops_a_match_that_backtracks(subject):
    def ask(text, timeout):
        query = f"MATCH (n) RETURN {subject.format(text)} =~ {PATTERN!r}"
        return graph_of(text).query(query, {"s": text}, timeout=timeout).rows()

    with pytest.raises(gr.ResourceError, match="timeout"):
        ask(ENDLESS, 0.1)
    assert ask(MATCHING, 600) == [(True,)]
    assert ask("b" * 60, 600) == [(False,)]


@needs_backreferences
def test_a_timeout_stops_a_match_on_another_thread():
    query = graph_of(ENDLESS).prepare("MATCH (n) RETURN n.s =~ $p")
    with ThreadPoolExecutor() as pool, pytest.raises(gr.ResourceError, match="timeout"):
        pool.submit(query, {"p": PATTERN}, timeout=0.1).result()


@needs_backreferences
def test_a_timeout_stops_a_match_in_gfql():
    chain = [{"type": "Node", "filter_dict": {"s": {"type": "Contains", "pat": PATTERN}}}]
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph_of(ENDLESS).gfql(chain, timeout=0.1)
    graph = gr.Graph([gr.Nodes({"id": [1, 2, 3], "s": ["b", None, "c" + MATCHING]})], device="cpu")
    assert [row[0] for row in graph.gfql(chain, timeout=600).nodes.rows()] == [3]


@needs_backreferences
@pytest.mark.parametrize("timeout", [None, 600])
def test_ctrl_c_stops_a_match(timeout):
    query = graph_of("").prepare("MATCH (n) RETURN n.s + $s =~ $p")
    assert query({"s": MATCHING, "p": PATTERN}, timeout=timeout).rows() == [(True,)]
    endless = {"s": ENDLESS, "p": PATTERN}
    _, was_stopped = stopping.after_ctrl_c(partial(query, timeout=timeout), endless)
    assert was_stopped


def test_in_gfql_each_batch_of_a_column_gets_the_whole_timeout(monkeypatch):
    matches, clock = timed_regex.matches, [0.0]

    def slow_matches(*given):
        clock[0] += 0.1
        return matches(*given)

    monkeypatch.setattr(timed_regex, "matches", slow_matches)
    monkeypatch.setattr(deadline, "perf_counter", lambda: clock[0])
    nodes = gr.Nodes({"id": range(LONG), "s": [f"user{n} x" for n in range(LONG)]})
    chain = [{"type": "Node", "filter_dict": {"s": {"type": "Contains", "pat": r"\buser123\b"}}}]
    assert len(gr.Graph([nodes], device="cpu").gfql(chain, timeout=600).nodes) == 1
    assert clock[0] > 600


@pytest.mark.usefixtures("ticking_clock")
@pytest.mark.parametrize(
    "returned",
    [
        "-1 IN xs",
        "xs = xs",
        "xs < xs",
        "size(toStringList(xs))",
        "size([x IN xs WHERE x = 1])",
        "size(split(s, ['a', toString(size(xs))]))",
        "count(DISTINCT xs)",
        "size(max(xs))",
        "xs ORDER BY xs",
    ],
)
def test_the_deadline_is_checked_within_one_long_value(returned):
    query = graph_of("").prepare(
        f"MATCH (n) WITH [[n.id] + keys(coalesce(n, 0))] + $xs AS xs, $s AS s RETURN {returned}"
    )
    assert len(query({"xs": [0], "s": "a"}, timeout=1000)) == 1
    with pytest.raises(OutOfTimeError):
        query({"xs": [*range(LONG)], "s": "a" * LONG}, timeout=1000)


@pytest.mark.parametrize("returned", ["x = x", "x < x", "count(DISTINCT x)", "1 ORDER BY x"])
def test_a_timeout_stops_a_walk_over_lists_that_share_their_items(returned):
    query = graph_of("").prepare(
        "MATCH (n) WITH reduce(x = keys(coalesce(n, 0)), i IN range(1, $depth) | [x, x]) AS x "
        f"RETURN {returned}"
    )
    assert len(query({"depth": 3})) == 1
    with pytest.raises(OutOfTimeError):
        query({"depth": 60}, timeout=0.05)


def test_a_timeout_stops_a_function_of_many_long_strings():
    text = "RETURN size(toFloatList([i IN range(1, 40000) | $a]))"
    with pytest.raises(OutOfTimeError):
        graph_of("").query(text, {"a": "0" * 4_000_000}, timeout=0.03)


def test_trimming_does_not_take_the_product_of_two_lengths():
    params = {"a": "0" * 4_000_000 + "1", "b": "x" * 4_000_000 + "0"}
    assert graph_of("").query("RETURN trim($a, $b)", params).rows() == [("1",)]


def test_long_strings_are_sorted_and_grouped_on_the_host():
    texts = ["a" * size + end for size in (255, 256, 257, 900) for end in ("", "A", "b")]
    found = graph_of("").query(
        "UNWIND $texts + [[1]] + $texts AS t WITH DISTINCT t RETURN t ORDER BY t", {"texts": texts}
    )
    assert [text for (text,) in found.rows()] == [[1], *sorted(texts)]


@pytest.mark.usefixtures("ticking_clock")
def test_the_deadline_is_checked_while_many_lists_are_packed():
    with pytest.raises(OutOfTimeError):
        deadline.within(
            100, Heap(0).item, [[n] * 100 for n in range(1000)], ListOf(ListOf(INTEGER))
        )


def test_a_list_that_stands_in_many_others_is_packed_once():
    heap, row = Heap(0), [*range(100)]
    heap.item([[row] * 100] * 100, ListOf(ListOf(ListOf(INTEGER))))
    assert len(heap.data) == 100 * (16 + 24 + 24)
