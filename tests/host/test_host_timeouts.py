"""`timeout=` stops work in Python too: a match that backtracks, and a walk over one long value."""

import os
import random
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphreplay as gr
from graphreplay.common import pacing
from graphreplay.common.errors import OutOfTimeError
from graphreplay.common.types import INTEGER, STRING, ListOf
from graphreplay.functions import backtracking
from graphreplay.functions.table import FUNCTIONS
from graphreplay.host.expressions import _as_set
from graphreplay.host.values import equal, sort_key
from graphreplay.runtime.packing import Heap

PATTERN = r"(a+)+\1b"
ENDLESS, MATCHING = "a" * 60, "a" * 60 + "b"
LONG = 20_000


def graph_of(text):
    return gr.Graph([gr.Nodes({"id": [1], "s": [text]})], device="cpu")


def idle_children():
    return backtracking._idle[os.getpid()]


@pytest.fixture(autouse=True)
def _no_idle_children():
    backtracking._end_idle()


@pytest.mark.parametrize("subject", ["n.s", "$s", "'{}'"])
def test_a_timeout_stops_a_match_that_backtracks(subject):
    def ask(text, timeout):
        query = f"MATCH (n) RETURN {subject.format(text)} =~ {PATTERN!r}"
        return graph_of(text).query(query, {"s": text}, timeout=timeout).rows()

    with pytest.raises(gr.ResourceError, match="timeout"):
        ask(ENDLESS, 0.1)
    assert not idle_children()
    assert ask(MATCHING, 600) == [(True,)]
    assert ask("b" * 60, 600) == [(False,)]
    assert len(idle_children()) == 1


def test_a_timeout_stops_a_match_on_another_thread():
    query = graph_of(ENDLESS).prepare("MATCH (n) RETURN n.s =~ $p")
    with ThreadPoolExecutor() as pool, pytest.raises(gr.ResourceError, match="timeout"):
        pool.submit(query, {"p": PATTERN}, timeout=0.1).result()


def test_a_timeout_stops_a_match_in_gfql():
    chain = [{"type": "Node", "filter_dict": {"s": {"type": "Contains", "pat": PATTERN}}}]
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph_of(ENDLESS).gfql(chain, timeout=0.1)
    graph = gr.Graph([gr.Nodes({"id": [1, 2, 3], "s": ["b", None, "c" + MATCHING]})], device="cpu")
    assert [row[0] for row in graph.gfql(chain, timeout=600).nodes.rows()] == [3]


@pytest.mark.parametrize(
    ("pattern", "timeout"),
    [(r".*\bb\b.*", 600), (r"(?=.*a)(?=.*b).{8,}", 600), (r"(a+)\1b", 600), (PATTERN, None)],
)
def test_no_process_is_started_for_a_quick_match_or_without_a_timeout(pattern, timeout):
    graph_of(MATCHING).query("MATCH (n) RETURN n.s =~ $p", {"p": pattern}, timeout=timeout)
    assert not idle_children()


@pytest.mark.parametrize(
    "pattern",
    ["(a|aa)*b", "(?=(a*)*b)", "(?>(a*)*b)", "a*" * 12 + "b", "a?" * 40 + "b", "((){9999}){9999}"],
)
def test_patterns_that_explode_are_not_taken_for_quick(pattern):
    assert not backtracking._is_quick(re.compile(pattern), "fullmatch", [ENDLESS])


def match_with_a_limit():
    return pacing.under(lambda: None, FUNCTIONS["=~"], MATCHING, PATTERN)


def test_a_child_that_has_died_is_replaced():
    assert match_with_a_limit()
    idle_children()[0].kill()
    idle_children()[0].wait()
    assert match_with_a_limit()


@pytest.mark.parametrize("executable", ["", "/no/such/python", "false"])
def test_a_match_warns_and_goes_on_where_no_python_starts(executable, monkeypatch):
    monkeypatch.setattr(sys, "executable", executable)
    with pytest.warns(UserWarning, match="timeout= cannot stop it"):
        assert match_with_a_limit()


def test_a_child_ends_when_its_parent_is_killed():
    """It inherits a pipe, which stays open for as long as it lives."""
    script = f"""
import os, subprocess
from graphreplay.host import pacing, regex
subprocess.DEVNULL = 2
pacing.under(lambda: os.kill(os.getpid(), 9), regex.FUNCTIONS["=~"], {ENDLESS!r}, {PATTERN!r})
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=600)
    assert ended.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    "returned",
    [
        "size(range(size(keys(n)), $n))",
        "-1 IN xs",
        "xs = xs",
        "xs < xs",
        "size(toStringList(xs))",
        "count(DISTINCT xs)",
        "xs ORDER BY xs",
        "s =~ n.s",
    ],
)
def test_the_time_is_looked_at_within_one_long_value(returned, monkeypatch):
    """The time is up once a long value has been begun."""
    stretches = pacing.stretches

    def slow_stretches(items):
        for stretch in stretches(items):
            clock[0] += 2000
            begun.append(len(stretch))
            yield stretch

    query = graph_of("a*").prepare(
        f"MATCH (n) WITH n, [properties(n)] + $xs AS xs, $s AS s RETURN {returned}"
    )
    params, clock, begun = {"n": LONG, "xs": [*range(LONG)], "s": "a" * LONG}, [0.0], []
    assert len(query(params)) == 1
    monkeypatch.setattr(pacing, "stretches", slow_stretches)
    monkeypatch.setattr("graphreplay.common.deadline.perf_counter", lambda: clock[0])
    with pytest.raises(OutOfTimeError):
        query(params, timeout=1000)
    assert len(begun) == 1


ZEROS = "0" * 4_000_000


@pytest.mark.parametrize("call", ["trim($a, $b)", "toFloatList([i IN range(1, 4000) | $a])"])
def test_a_timeout_stops_a_function_of_long_strings(call):
    """Unstopped, each takes many seconds."""
    params = {"a": ZEROS + "1", "b": "x" * len(ZEROS) + "0"}
    with pytest.raises(OutOfTimeError):
        graph_of("").query(f"RETURN size({call})", params, timeout=0.03)


@pytest.mark.parametrize(
    ("function", "one", "other"),
    [(FUNCTIONS["split"], ZEROS, ["1", "2"] * 25), (equal, [ZEROS] * 50, [ZEROS] * 50)],
    ids=["split", "equal"],
)
def test_the_time_is_looked_at_for_each_pass_over_a_long_string(function, one, other):
    checks = []
    assert pacing.under(lambda: checks.append(1), function, one, other)
    assert len(checks) >= 50


@pytest.mark.parametrize("wrapped", [lambda x: ZEROS + x, lambda x: [x], lambda x: {"k": x}])
def test_the_time_is_looked_at_while_long_values_are_sorted(wrapped):
    keys, checks = [sort_key(wrapped(letter)) for letter in "ba"] * 50, []
    assert pacing.under(lambda: checks.append(1), pacing.in_order, keys)[0] is keys[1]
    assert len(checks) >= 50


def test_long_strings_are_sorted_and_grouped_on_the_host():
    texts = ["a" * size + end for size in (255, 256, 257, 900) for end in ("", "A", "b")]
    found = graph_of("").query(
        "UNWIND $texts + [[1]] + $texts AS t WITH DISTINCT t RETURN t ORDER BY t", {"texts": texts}
    )
    assert [text for (text,) in found.rows()] == [[1], *sorted(texts)]


@pytest.mark.parametrize(
    ("name", "strip"), [("trim", str.strip), ("ltrim", str.lstrip), ("rtrim", str.rstrip)]
)
@pytest.mark.parametrize("middle", ["", "é", "é a é"])
def test_a_long_string_is_trimmed_in_steps(name, strip, middle):
    checks, text = [], "a " * LONG + middle + " a" * LONG
    found = pacing.under(lambda: checks.append(1), FUNCTIONS[name], text, "a " * 50)
    assert found == strip(text, "a ")
    assert len(checks) > 2 * LONG // pacing.STRETCH


def test_the_time_is_looked_at_while_long_strings_become_a_set():
    checks, texts = [], [ZEROS + letter for letter in "bca"] * 20
    assert pacing.under(lambda: checks.append(1), _as_set, texts) == sorted(texts[:3])
    assert len(checks) >= len(texts)


def test_a_split_at_several_delimiters_takes_the_first_that_fits():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices("ab", k=rng.randrange(12)))
        delimiters = ["".join(rng.choices("ab", k=rng.randint(1, 3))) for _ in range(3)]
        assert FUNCTIONS["split"](text, delimiters) == re.split("|".join(delimiters), text)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_long_sort_is_stable(reverse):
    items = list(enumerate(random.Random(0).choices(range(50), k=LONG)))

    def key(item):
        return item[1]

    assert pacing.in_order(items, key, reverse) == sorted(items, key=key, reverse=reverse)


@pytest.mark.parametrize("values", [3, 50_000, 10**9])
def test_a_long_list_becomes_a_sorted_set_in_steps(values):
    items, checks = random.Random(0).choices(range(values), k=200_000), []
    assert pacing.under(lambda: checks.append(1), pacing.sorted_set, items) == sorted(set(items))
    assert len(checks) > 4


def test_the_time_is_looked_at_while_a_long_list_is_packed(monkeypatch):
    packed, stretch = [], Heap._stretch
    monkeypatch.setattr(Heap, "_stretch", lambda *given: packed.append(1) or stretch(*given))
    with pytest.raises(OutOfTimeError):
        graph_of("").query("UNWIND $xs AS x RETURN count(x)", {"xs": ["a"] * LONG}, timeout=0)
    assert len(packed) == 1


def test_the_time_is_looked_at_while_many_short_lists_are_packed():
    checks, lists = [], [[n] * 100 for n in range(1000)]
    Heap(0, lambda: checks.append(1)).item(lists, ListOf(ListOf(INTEGER)))
    assert len(checks) > 10


def test_the_time_is_looked_at_while_long_strings_are_packed():
    checks = []
    Heap(0, lambda: checks.append(1)).item(["a" * 200_000] * 50, ListOf(STRING))
    assert len(checks) >= 49


def test_a_list_that_stands_in_many_others_is_packed_once():
    heap, row = Heap(0, pacing.no_limit), [*range(100)]
    heap.item([[row] * 100] * 100, ListOf(ListOf(ListOf(INTEGER))))
    assert len(heap.data) == 100 * (16 + 24 + 24)


def test_in_gfql_each_stretch_of_a_column_gets_the_whole_timeout(monkeypatch):
    matches, clock = backtracking.matches, [0.0]

    def slow_matches(*given):
        clock[0] += 400
        pacing.current_check()()
        return matches(*given)

    monkeypatch.setattr(backtracking, "matches", slow_matches)
    monkeypatch.setattr("graphreplay.common.deadline.perf_counter", lambda: clock[0])
    nodes = gr.Nodes({"id": range(LONG), "s": [f"user{n} x" for n in range(LONG)]})
    chain = [{"type": "Node", "filter_dict": {"s": {"type": "Contains", "pat": r"\buser123\b"}}}]
    assert len(gr.Graph([nodes], device="cpu").gfql(chain, timeout=600).nodes) == 1
    assert clock[0] > 600
