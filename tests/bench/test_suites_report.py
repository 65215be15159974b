"""Whose times count, and how wins, losses and failures are summed up."""

import pytest

from graphreplay.bench.social.answers import Answer
from graphreplay.bench.suites import display
from graphreplay.bench.suites.attempts import Attempt
from graphreplay.bench.suites.definitions import Suite, SuiteQuery
from graphreplay.bench.suites.judging import judge
from graphreplay.bench.suites.report import EngineFigures, Limits, Outcome, Report, SetupFigures
from graphreplay.bench.suites.summaries import is_failure, summarise
from graphreplay.bench.timing import Timing
from graphreplay.bench.verdicts import Verdict

FAMILIES = dict.fromkeys(["gpu", "cpu", "stepped"], "graphreplay") | {
    name: name for name in ["ladybug", "duckdb", "cudf"]
}
TIMED_OUT = Attempt(Outcome(Verdict.TIMED_OUT))
REFUSED = Attempt(Outcome(Verdict.REFUSED, "not supported"))


def took(microseconds, answer=7):
    outcome = Outcome(Verdict.OK, timing=Timing(microseconds, 1), sets=1, first_us=500_000)
    return Attempt(outcome, [Answer(["n"], [[answer]])])


def judged(name="q", **attempts):
    query = SuiteQuery(name, "", suite=Suite.COMPLEX, columns=("n",), dialects={})
    lists = {who: some if isinstance(some, list) else [some] for who, some in attempts.items()}
    return judge(query, [{}], lists, FAMILIES)


def reported(*queries):
    names = list(queries[0].outcomes)
    hardware = {name: "Chip" for name in names if name in ("gpu", "cpu")}
    report = Report("0", hardware, 1, 1, 1, Limits(1, 1, 1), True, queries=list(queries))
    for name in names:
        on_gpu, setups = name in ("gpu", "cudf"), [SetupFigures("plain", "1", 1, 1)]
        report.engines.append(EngineFigures(name, FAMILIES[name], on_gpu, setups=setups))
    summarise(report)
    return report


def printed(report):
    return {" ".join(line.split()) for line in display.lines(report)}


def test_a_peers_best_is_its_quickest_right_answer():
    query = judged(cpu=took(5), ladybug=[took(1, answer=8), took(30), took(20), TIMED_OUT])
    assert query.outcomes["ladybug"].timing.median_us == 20
    assert query.agreed == ["graphreplay", "ladybug"]


def test_a_lone_peer_that_differs_has_no_time_and_confirms_nothing():
    report = reported(judged(cpu=took(5), ladybug=took(1, answer=8)))
    assert not is_failure(report)
    assert {
        "q 5.00 µs DIFFERENT -",
        "q, ladybug: DIFFERENT: row [8] against [7]",
        "q: no peer confirmed our answer",
    } <= printed(report)


def test_two_peers_outvote_all_of_our_backends():
    wrong = took(1, answer=8)
    query = judged(gpu=wrong, cpu=wrong, stepped=wrong, ladybug=took(5), duckdb=took(9))
    assert query.outcomes["cpu"].verdict is Verdict.DIFFERENT
    assert is_failure(reported(query))


def test_agreeing_on_the_first_set_does_not_hide_a_difference_in_the_second():
    def gave(*values):
        return [Attempt(took(1).outcome, [Answer(["n"], [[value]]) for value in values])]

    attempts = {"cpu": gave(1, 2), "ladybug": gave(1, 3), "duckdb": gave(1)}
    query = SuiteQuery("q", "", suite=Suite.SHORT, columns=("n",), dialects={})
    outcomes = judge(query, [{"id": 1}, {"id": 2}], attempts, FAMILIES).outcomes
    assert [one.verdict for one in outcomes.values()] == ["ok", "DIFFERENT", "ok"]


def test_losses_print_like_wins():
    report = reported(
        judged("won", cpu=took(10), ladybug=took(900), duckdb=took(160)),
        judged("lost", cpu=took(40), ladybug=took(10), duckdb=REFUSED),
    )
    assert {
        "won 10.0 µs 900 µs 160 µs 16x",
        "lost 40.0 µs 10.0 µs refused LOSS 0.25x",
        "complex: mean warm median 20.0 µs",
        "complex: mean speed-up, 2 of 2 queries 2x 5x MISSED",
        "complex: worst, lost against ladybug LOSS 0.25x",
        "all: median first run 500 ms 400 ms MISSED",
    } <= printed(report)


def test_our_timeout_stays_in_the_mean_and_misses_the_target():
    report = reported(
        judged("won", cpu=took(1), ladybug=took(40_000)),
        judged("late", cpu=TIMED_OUT, ladybug=took(10_000)),
    )
    assert not is_failure(report)
    assert {
        "late timed out 10.0 ms LOSS <0.01x",
        "complex: mean warm median >1.00 ms",
        "complex: mean speed-up, 2 of 2 queries <20x 5x MISSED",
        "We FAILED these, which count as the time limit: late",
    } <= printed(report)


def test_a_peers_timeout_is_a_bound_and_its_refusal_is_named():
    report = reported(
        judged("slow", cpu=took(1000), ladybug=TIMED_OUT),
        judged("alone", cpu=took(10), ladybug=REFUSED),
    )
    assert {
        "complex: mean speed-up, 1 of 2 queries >1,000x 5x met",
        "No peer has a time for these, so they have no speed-up: alone",
    } <= printed(report)


def test_only_the_gpu_is_compared_with_a_peer_on_the_gpu():
    report = reported(judged(gpu=took(1), cpu=took(10), ladybug=took(100), cudf=took(60)))
    means = {summary.backend: summary.mean_speedup for summary in report.summaries}
    assert means == pytest.approx({"gpu": 60, "cpu": 10})
    assert {
        "complex: mean speed-up, 1 of 1 queries 60x 50x met",
        "complex: worst, q against cudf 60x 1x met",
        "all: median first run 500 ms 700 ms met",
    } <= printed(report)
