"""Which answers agree, and so whose times count."""

import numpy as np
import pytest

from graphreplay.bench.answers import CanonicalAnswer
from graphreplay.bench.measure import TrialResult
from graphreplay.bench.results import BenchStatus, Measurement
from graphreplay.bench.runner import best_right
from graphreplay.bench.workloads import Workload

TIMED_OUT = TrialResult(Measurement(BenchStatus.TIMED_OUT))
REFUSED = TrialResult(Measurement(BenchStatus.REFUSED, "not supported"))
BY_KEY = {"ordered": True, "sorted_by": ("key",)}


@pytest.mark.parametrize(
    ("ending", "declared", "one", "other", "agree"),
    [
        ("", {}, [(1, 1), (2, 2)], [(2, 2), (1, 1)], True),
        ("", {}, [(1, 1), (1, 1), (2, 2)], [(1, 1), (2, 2), (2, 2)], False),
        ("", {}, [(1, 1)], [], False),
        ("", {}, [(1, 1)], [(1, 1.0)], False),
        ("", {}, [(1, 1)], [(1, True)], False),
        ("", {}, [(np.nan, [1.0])], [(np.nan, [1 + 1e-10])], True),
        ("", {}, [(1, {"x": 1.0})], [(1, {"x": 1 + 1e-8})], False),
        ("", {}, [(1, [1, 2])], [(1, [2, 1])], False),
        ("", {"unordered_lists": ("value",)}, [(1, [1, 2])], [(1, [2, 1])], True),
        ("", {"ordered": True}, [(1, 1), (1, 2)], [(1, 2), (1, 1)], False),
        ("", BY_KEY, [(1, 1), (1, 2)], [(1, 2), (1, 1)], True),
        ("", BY_KEY, [(1, 1), (2, 2)], [(2, 2), (1, 1)], False),
        ("LIMIT $two", BY_KEY, [(1, 1), (2, 2)], [(1, 1), (2, 3)], True),
        ("LIMIT $two", BY_KEY, [(1, 1), (2, 2)], [(1, 1), (3, 2)], False),
        ("LIMIT $two", BY_KEY, [(1, 1), (2, 2)], [(1, 3), (2, 2)], False),
        ("LIMIT 3", BY_KEY, [(1, 1), (2, 2)], [(1, 1), (2, 3)], False),
        ("SKIP 1 LIMIT 3", BY_KEY, [(1, 1), (2, 2)], [(1, 3), (2, 2)], True),
        ("LIMIT 1", {}, [(1, 1)], [(2, 2)], True),
    ],
)
def test_answers_may_differ_only_in_what_is_left_open(ending, declared, one, other, agree):
    text = f"RETURN key, value {ending}"
    workload = Workload(name="q", cypher=text, columns=["key", "value"], **declared)
    first, second = (CanonicalAnswer.of(workload, {"two": 2}, rows) for rows in (one, other))
    assert (first.difference(second) is None) == agree


def gave(*values, us=1):
    """A trial with one answer for each parameter set."""
    answers = [CanonicalAnswer([[value]]) for value in values]
    return TrialResult(Measurement(BenchStatus.OK, median_us=us), answers)


def best(reference=None, **trials):
    lists = {name: some if isinstance(some, list) else [some] for name, some in trials.items()}
    return best_right(Workload(name="q", reference=reference), lists)[0]


def test_a_peers_best_is_its_quickest_right_answer():
    found = best(cpu=gave(7), ladybug=[gave(8), gave(7, us=30), gave(7, us=20), TIMED_OUT])
    assert found["ladybug"].median_us == 20


def test_a_wrong_answer_has_no_time_and_says_how():
    wrong = best(cpu=gave(1, 2), ladybug=gave(1, 3), duckdb=gave(1))["ladybug"]
    assert (wrong.median_us, wrong.detail) == (None, "parameter set 2: row [3] against [2]")


@pytest.mark.parametrize(
    ("trials", "statuses"),
    [
        ({"cpu": gave(7), "ladybug": gave(8)}, ["ok", "DIFFERENT"]),
        ({"gpu": gave(7), "cpu": gave(8)}, ["ok", "DIFFERENT"]),
        (
            {"gpu": gave(8), "cpu": gave(8), "ladybug": gave(7), "duckdb": gave(7)},
            ["DIFFERENT", "DIFFERENT", "ok", "ok"],
        ),
        (
            {"reference": "numpy", "cpu": gave(8), "ladybug": gave(8), "numpy": gave(7)},
            ["DIFFERENT", "DIFFERENT", "ok"],
        ),
        ({"reference": "numpy", "cpu": gave(8), "numpy": TIMED_OUT}, ["ok", "timed out"]),
        ({"gpu": REFUSED, "cpu": gave(7), "ladybug": REFUSED}, ["DIFFERENT", "ok", "refused"]),
        ({"gpu": REFUSED, "cpu": REFUSED, "ladybug": gave(7)}, ["refused", "refused", "ok"]),
    ],
)
def test_the_reference_is_right_or_else_the_majority_with_ours_counted_once(trials, statuses):
    assert [one.status for one in best(**trials).values()] == statuses
