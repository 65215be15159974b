"""How wins, losses and failures are summed up, and put into a page."""

from pathlib import Path

import pytest

from graphreplay.bench import report
from graphreplay.bench.results import BenchReport, BenchStatus, Measurement, WorkloadResult
from graphreplay.bench.runner import is_failure
from graphreplay.bench.workloads import built_in

pytestmark = pytest.mark.quick

TIMED_OUT = Measurement(BenchStatus.TIMED_OUT)
REFUSED = Measurement(BenchStatus.REFUSED, "not supported")
WRONG = Measurement(BenchStatus.DIFFERENT, "row [8] against [7]")


def took(us, **others):
    return Measurement(BenchStatus.OK, median_us=us, first_us=500_000, sets=2, **others)


def result(name, group="complex", targets=None, **measured):
    baselines = [engine for engine in measured if engine not in ("gpu", "cpu")]
    return WorkloadResult(name, group, "warm", 2, 0, 1e6, baselines, targets or {}, measured)


def run_of(*results, **others):
    hardware = {name: f"a {name}" for name in results[0].measurements if name in ("gpu", "cpu")}
    suites = ["complex"] if results[0].group == "complex" else []
    fields = {"hardware": hardware, "judged_suites": suites} | others
    return BenchReport(results={one.name: one for one in results}, **fields)


def lines(run):
    page = report.update("", run)
    return {" ".join(line.split()).strip("| ") for line in page.splitlines()}


@pytest.mark.parametrize(
    ("microseconds", "text"),
    [(7.123, "7.12 µs"), (40, "40.0 µs"), (999.7, "1.00 ms"), (2.5e5, "250 ms"), (2e9, "2,000 s")],
)
def test_durations(microseconds, text):
    assert report.duration(microseconds) == text


def test_losses_print_like_wins():
    run = run_of(
        result("won", cpu=took(10), ladybug=took(900), duckdb=took(160)),
        result("lost", cpu=took(40), ladybug=took(10), duckdb=REFUSED),
    )
    assert {
        "won | 10.0 µs | 900 µs | 160 µs | 16",
        "lost | 40.0 µs | 10.0 µs | refused | LOSS 0.25",
        "- lost: duckdb: refused: not supported",
        "cpu, complex | 20.0 µs | 40.0 µs | 500 ms | 2.0 | 0.25, against ladybug",
        "2 complex reads | 20.0 µs | 2.0",
        "The CPU loses 1 of the 2 queries.",
        "lost, cpu | 40.0 µs | ladybug, 10.0 µs",
        "0 of 2 targets were met.",
        "complex, cpu | speed-up 2 | speed-up 5",
        "median first run, cpu | 500 ms | 400 ms",
    } <= lines(run)


def test_a_peer_that_differs_confirms_nothing_and_only_our_error_fails_the_run():
    run = run_of(result("q", cpu=took(5), ladybug=WRONG))
    assert {"q | 5.00 µs | DIFFERENT", "- q: no other engine confirmed our answer"} <= lines(run)
    assert not is_failure(run)
    assert is_failure(run_of(result("q", cpu=WRONG, ladybug=took(5))))


def test_our_timeout_stays_in_the_mean_and_misses_the_target():
    run = run_of(
        result("won", cpu=took(1), ladybug=took(40_000)),
        result("late", cpu=TIMED_OUT, ladybug=took(10_000)),
    )
    assert not is_failure(run)
    assert {
        "late | timed out | 10.0 ms | LOSS <0.01",
        "2 complex reads | >1.00 ms | <20",
        "late, cpu | FAILED | ladybug, 10.0 ms",
        "complex, cpu | speed-up 20 | speed-up 5",
    } <= lines(run)


def test_a_peers_timeout_is_a_bound_and_its_refusal_leaves_the_query_out():
    run = run_of(
        result("slow", cpu=took(1000), ladybug=TIMED_OUT),
        result("alone", cpu=took(10), ladybug=REFUSED),
    )
    row = "cpu, complex | 100 µs | 1.00 ms | 500 ms | >1,000 on 1 of 2 | >1,000, against ladybug"
    assert row in lines(run)


def test_only_the_gpu_is_compared_with_a_peer_on_the_gpu():
    run = run_of(result("q", gpu=took(1), cpu=took(10), ladybug=took(100), cudf=took(60)))
    assert {"1 complex reads | 1.00 µs | 10.0 µs | 60 | 10", "4 of 5 targets were met."} <= lines(
        run
    )


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ({"us": 40}, "q, cpu | 50.0 µs | 40.0 µs"),
        ({"us": 60}, "1 of 1 targets were met."),
        ({"ratio": 1.05}, "q, cpu | ratio 1.25 | ratio 1.05"),
        ({"bytes_per_edge": 24}, "q, cpu | bytes per edge 25 | bytes per edge 24"),
        ({"speedup": 5}, "q, cpu | speed-up 0.5 | speed-up 5"),
        ({"speedup": 5, "over": "ladybug"}, "1 of 1 targets were met."),
        ({"speedup": 5, "over": "grafeo"}, "No target applies"),
        ({"speedup": 5, "needs": "polars"}, "No target applies"),
    ],
)
def test_a_workloads_targets(target, line):
    ours = took(50, control_us=40, bytes_per_edge=25)
    one = result("q", "traversals", {"cpu": target}, cpu=ours, numpy=took(25), ladybug=took(500))
    assert any(found.startswith(line) for found in lines(run_of(one, not_installed=["polars"])))


def test_a_run_that_was_cut_short_says_so_and_judges_no_suite():
    found = lines(
        run_of(result("q", gpu=took(1)), hardware={"gpu": "", "cpu": ""}, unfinished=["q"])
    )
    assert "The run was cut short." in found
    assert any(line.startswith("No target applies") for line in found)


def test_a_run_survives_json():
    run = run_of(result("q", targets={"cpu": {"us": 4}}, cpu=took(5), ladybug=TIMED_OUT))
    assert BenchReport.from_json(run.to_json()) == run
    with pytest.raises(ValueError, match="did not write it"):
        BenchReport.from_json("[]")


def test_only_the_marked_regions_of_a_page_change():
    page = (
        "a\n<!-- bench:complex -->\nold\n<!-- /bench -->\nb\n<!-- bench:cold -->\n<!-- /bench -->"
    )
    run = run_of(result("q", cpu=took(5)))
    updated = report.update(page, run)
    assert updated == (
        "a\n<!-- bench:complex -->\n\n"
        "| Warm median |     cpu |\n| ----------- | ------: |\n| q           | 5.00 µs |\n\n"
        "<!-- /bench -->\nb\n<!-- bench:cold -->\n\n"
        "The run has nothing for this table.\n\n<!-- /bench -->"
    )
    assert report.update(updated, run) == updated


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("my notes", "it needs regions"),
        ("<!-- bench:cold -->\ntext\n<!-- bench:gfql -->\n<!-- /bench -->", "it needs regions"),
        ("<!-- bench:warm -->\n<!-- /bench -->", "no section is called 'warm'"),
    ],
)
def test_a_page_that_would_lose_text_is_refused(page, message):
    with pytest.raises(ValueError, match=message):
        report.update(page, BenchReport())


def test_the_manual_has_a_region_for_every_table_of_a_whole_run():
    page = (Path(__file__).parents[2] / "docs" / "performance.md").read_text("utf-8")
    left_out = {w.group for w in built_in()} - {w.group for w in built_in() if not w.slow}
    for name in report.sections(BenchReport()).keys() - {"summary", "queries", *left_out}:
        assert f"<!-- bench:{name} -->" in page


def transparent_run(**versions):
    targets = {"cpu": {"speedup": 0.9, "over": "pandas"}}
    left = took(125, fallback="a list")
    return run_of(
        result("ours", "transparent", targets, cpu=took(5), pandas=took(90), graphistry=took(50)),
        result("left", "transparent", targets, cpu=left, pandas=took(100), graphistry=took(50)),
        judged_suites=["transparent"],
        versions=versions,
    )


def test_a_fallback_is_marked_and_counts_in_the_means():
    assert {
        "left | 125 µs, FELL BACK | 100 µs | 50.0 µs | LOSS 0.4",
        "- left: cpu: fell back: a list",
        "Transparent mode leaves 1 of them to PyGraphistry.",
        "1 of 3 targets were met.",
        "left, cpu | speed-up 0.8 | speed-up 0.9",
        "transparent, cpu | speed-up 2 | speed-up 3",
    } <= lines(transparent_run(polars="2"))


def test_the_mean_over_pygraphistrys_best_is_not_judged_unless_polars_was_timed():
    assert "1 of 2 targets were met." in lines(transparent_run())
