"""The benchmark of transparent mode: what it times, what it refuses to count, and its tables."""

import json
import math
import sys
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby

import pytest
from rich.console import Console

pytest.importorskip("graphistry")
pytest.importorskip("polars")

import graphistry
import polars as pl
from graphistry.compute.ComputeMixin import ComputeMixin

import graphreplay as gr
from graphreplay.bench import display, generators, suite, workloads
from graphreplay.bench.gfql import checks, measuring
from graphreplay.bench.gfql.graphs import Graphs
from graphreplay.bench.reference import Reference
from graphreplay.bench.report import ColdFigures, FallbackFigures, GfqlFigures, Report
from graphreplay.bench.timing import BenchError, Timing

EDGES = generators.uniform(200, 800)
REFERENCE = Reference(EDGES)
[ONE_HOP] = workloads.select(["gfql-1step-uniform"])
[EARLY] = workloads.select(["gfql-fallback-early"])
SETTINGS = ["pandas", "pandas, indexed", "Polars", "Polars, indexed"]


@pytest.fixture
def graphs():
    return Graphs(EDGES, with_polars=True)


def printed(report):
    console = Console(width=80, color_system=None)
    with console.capture() as capture:
        display.show(report, console)
    return [" ".join(line.split()) for line in capture.get().splitlines()]


def test_a_quick_run_has_every_figure(device):
    before = ComputeMixin.gfql
    report = suite.run(workloads.select(["gfql"]), device, quick=True)
    figures = json.loads(report.to_json())
    assert ComputeMixin.gfql is before
    assert (len(figures["gfql"]), figures["warm"], figures["skipped"]) == (5, [], [])
    for row in figures["gfql"]:
        times = {name: timing["median_us"] for name, timing in row["settings"].items()}
        assert list(times) == SETTINGS
        assert times[row["best"]] == min(times.values())
        assert {t["calls"] for t in row["settings"].values()} == {row["accelerated"]["calls"]}
        assert row["median_answer_edges"] > 0
        assert row["target_speedup"] is None
    assert [(row["reasons"], row["target_overhead"]) for row in figures["fallbacks"]] == [
        (["an indexed graph"], None),
        (["a number that is not finite, or that floats would round"], None),
    ]


@pytest.mark.parametrize("workload", workloads.select(["gfql"]), ids=lambda w: w.name)
def test_the_printed_call_is_the_timed_one(workload):
    class Echo:
        gfql = list

    names = vars(graphistry) | {"g": Echo, "seed": 7, "inf": math.inf}
    shown, timed = eval(workload.chain.text, names), measuring.steps(workload.chain, 7)
    assert [step.to_json() for step in shown] == [step.to_json() for step in timed]


def test_settings_are_what_they_are_called(graphs):
    for name, g in graphs.settings.items():
        indexes = getattr(g, "_gfql_index_registry", None)
        assert isinstance(g._edges, pl.DataFrame) == name.startswith("Polars")
        assert bool(indexes and not indexes.is_empty()) == name.endswith("indexed")


def record_calls(monkeypatch):
    """The start node of each call, and whether transparent mode was on."""
    calls, original, steps = [], ComputeMixin.gfql, measuring.steps

    def recording(chain, start):
        calls.append((start, ComputeMixin.gfql is not original))
        return steps(chain, start)

    monkeypatch.setattr(measuring, "steps", recording)
    return calls


def test_all_sides_get_the_same_fresh_seeds_and_only_ours_is_patched(graphs, monkeypatch):
    calls = record_calls(monkeypatch)
    measuring.measure_gfql(ONE_HOP, graphs, REFERENCE, "cpu", quick=True)
    ours = [start for start, patched in calls if patched][1:]  # the first call compiles
    assert len(set(ours)) == len(ours)
    assert [start for start, patched in calls if not patched] == ours * len(SETTINGS)


def test_fallbacks_take_turns_at_going_first(graphs, monkeypatch):
    calls = record_calls(monkeypatch)
    measuring.measure_fallback(EARLY, graphs, REFERENCE, "cpu", quick=True)
    timed = [call for call in calls if call[0] != calls[0][0]]  # the rest are to warm up
    turns = [(on, len(list(run))) for on, run in groupby(patched for _, patched in timed)]
    assert turns == [(False, 8), (True, 16), (False, 8)]
    assert (len(set(timed)), len({start for start, _ in timed})) == (32, 16)


def test_a_call_that_falls_back_is_no_speed_up(graphs):
    declined = replace(ONE_HOP, chain=workloads.Chain((1,), score_below=math.inf))
    with pytest.raises(BenchError, match=r"not accelerated at every call: 0 .*\n.*not finite"):
        measuring.measure_gfql(declined, graphs, REFERENCE, "cpu", quick=True)


def test_an_accelerated_call_is_no_fallback(graphs):
    with pytest.raises(BenchError, match="did not fall back at every call: 9 accelerated"):
        measuring.measure_fallback(replace(EARLY, indexed=False), graphs, REFERENCE, "cpu", True)


@pytest.mark.parametrize(
    ("measure", "workload"),
    [(measuring.measure_gfql, ONE_HOP), (measuring.measure_fallback, EARLY)],
)
def test_a_wrong_answer_of_ours_is_caught(measure, workload, graphs, monkeypatch):
    @contextmanager
    def faulty(device):
        with gr.accelerate(device=device) as counts, monkeypatch.context() as patch:
            gfql = ComputeMixin.gfql

            def wrong(g, query):
                answer = gfql(g, query)
                return answer.nodes(answer._nodes.astype({"age": float}))

            patch.setattr(ComputeMixin, "gfql", wrong)
            yield counts

    monkeypatch.setattr(measuring, "accelerate", faulty)
    with pytest.raises(BenchError, match=rf"{workload.name} \(.*\) gave wrong nodes for seed = "):
        measure(workload, graphs, REFERENCE, "cpu", quick=True)


def test_a_wrong_answer_of_another_setting_is_caught(graphs):
    g = graphs.settings["Polars"]
    graphs.settings["Polars"] = g.edges(g._edges.with_columns(pl.col("year") + 1))
    with pytest.raises(BenchError, match=r"\(Polars\) gave wrong edges for seed = "):
        measuring.measure_gfql(ONE_HOP, graphs, REFERENCE, "cpu", quick=True)


@pytest.mark.parametrize(
    ("change", "has_same_rows"),
    [
        (lambda frame: frame[::-1].reset_index(drop=True), True),
        (lambda frame: frame.set_axis(frame.index + 1), True),
        (lambda frame: frame[frame.columns[::-1]], True),
        (pl.from_pandas, True),
        (lambda frame: frame[1:], False),
        (lambda frame: frame.take([0, *range(len(frame))]), False),
        (lambda frame: frame.drop(columns="kind"), False),
        (lambda frame: frame.assign(amount=frame["amount"] + 1e-9), False),
    ],
    ids=["order", "index", "columns", "library", "lost", "repeated", "narrower", "value"],
)
def test_frames_are_checked_exactly_and_rows_in_any_layout(change, has_same_rows, graphs):
    g = graphs.plain
    given, expected = {0: g.edges(change(g._edges))}, {0: g}
    with pytest.raises(BenchError, match="it gave wrong edges for seed = 0"):
        checks.same_frames("it", given, expected)
    if has_same_rows:
        checks.same_rows("it", given, expected)
    else:
        with pytest.raises(BenchError, match="it gave wrong edges for seed = 0"):
            checks.same_rows("it", given, expected)


@pytest.mark.parametrize(
    ("on_cpu", "with_polars", "target"), [(True, True, 2), (False, True, None), (True, False, None)]
)
def test_where_a_target_applies(on_cpu, with_polars, target, monkeypatch):
    monkeypatch.setattr(measuring, "_WARM_UP_SECONDS", 0)
    workload, graphs = replace(ONE_HOP, starts=1, target_on_cpu=on_cpu), Graphs(EDGES, with_polars)
    figures = measuring.measure_gfql(workload, graphs, REFERENCE, "cpu", quick=False)
    assert figures.target_speedup == target


def test_without_polars_pandas_is_still_timed(monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    report = suite.run([ONE_HOP], "cpu", quick=True)
    assert (report.skipped, list(report.gfql[0].settings)) == (["polars"], SETTINGS[:2])


def test_without_pygraphistry_nothing_is_built_or_claimed(monkeypatch):
    monkeypatch.setitem(sys.modules, "graphistry", None)
    report = suite.run(workloads.select(["gfql"]), "cpu", quick=True)
    assert (report.skipped, report.graphs, report.gfql) == (["graphistry"], [], [])
    assert not any("matched" in line for line in printed(report))


def test_losses_print_like_wins():
    def gfql(name, ours):
        settings = {"pandas": Timing(9e4, 7), "Polars": Timing(2e4, 7)}
        return GfqlFigures(name, "[call]", "0", 1200, Timing(ours, 7), settings, "Polars", 25)

    def fallback(name, patched):
        return FallbackFigures(name, "", ["a reason"], Timing(200, 9), Timing(patched, 9), 0.05)

    report = Report("0", "cpu", "Some Chip", False)
    report.gfql += [gfql("fast", 500), gfql("slow", 4e4)]
    report.fallbacks += [fallback("cheap", 204), fallback("dear", 220)]
    assert {
        "fast 1,200 90.0 ms 20.0 ms 500 µs 40.00x 25x met",
        "slow 1,200 90.0 ms 20.0 ms 40.0 ms 0.50x 25x MISSED",
        "slow: PyGraphistry 0 was best with Polars",
        "7 calls of [call]",
        "cheap 9 200 µs 204 µs +2.0% 5% met",
        "dear 9 200 µs 220 µs +10.0% 5% MISSED",
        "dear fell back on a reason",
    } <= set(printed(report))


def test_the_closing_lines_claim_only_what_was_checked():
    report = Report("0", "cpu", "Some Chip", False)
    report.fallbacks.append(FallbackFigures("", "", [], Timing(1, 1), Timing(1, 1), None))
    gfql = "Every timed GFQL answer matched PyGraphistry's own on pandas."
    assert printed(report)[-2:] == ["", gfql]
    report.cold.append(ColdFigures("", "", 1, 1, None, None))
    assert printed(report)[-2:] == ["Every timed Cypher answer matched the NumPy reference.", gfql]
