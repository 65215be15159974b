"""Whole runs: who is asked what, and what is kept when something is missing."""

import itertools
import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from support.bench_engines import ShortSighted, on_the_cpu

from graphreplay.bench import engines, hardware, report, runner, workloads
from graphreplay.bench.results import BenchReport

EVERY = workloads.of_suites(workloads.SUITES) + workloads.built_in(quick=True)


def run(*names, save=lambda report: None, **options):
    options = runner.BenchOptions(**{"device": "cpu", "quick": True} | options)
    return runner.run(workloads.select(EVERY, names), options, save=save)


def statuses(done):
    return {
        name: {engine: one.status for engine, one in result.measurements.items()}
        for name, result in done.results.items()
    }


def replace_engines(monkeypatch, change):
    setups = engines.setups
    monkeypatch.setattr(engines, "setups", lambda *given: list(map(change, setups(*given))))


def test_a_run_with_a_gpu_times_both_backends(monkeypatch):
    def stand_in(setup):
        is_on_gpu = setup.name in {*engines.ON_GPU, "stepped"}
        return replace(setup, make=partial(on_the_cpu, setup.make)) if is_on_gpu else setup

    replace_engines(monkeypatch, stand_in)
    monkeypatch.setattr(
        runner.graphreplay, "Graph", lambda device: SimpleNamespace(device="cuda:0")
    )
    monkeypatch.setattr(hardware, "describe", str)
    names = "short-message-body", "reach-grid", "loading-gpu", "gfql-2step-rmat"
    done = run(*names, brief=True, peers=[])
    assert statuses(done) == {
        "short-message-body": dict.fromkeys(["gpu", "cpu"], "ok"),
        "reach-grid": dict.fromkeys(["gpu", "cpu", "stepped", "cupy", "numpy"], "ok"),
        "loading-gpu": dict.fromkeys(["gpu", "numpy"], "ok"),
    }
    assert "Measured on cuda:0 and cpu." in report.sections(done)["summary"]


def test_a_wrong_answer_of_ours_has_no_time_and_fails_the_run(monkeypatch):
    wrong = partial(ShortSighted, "cpu")
    replace_engines(monkeypatch, lambda s: replace(s, make=wrong) if s.name == "stepped" else s)
    done = run("reach-grid")
    assert statuses(done) == {"reach-grid": {"cpu": "ok", "stepped": "DIFFERENT", "numpy": "ok"}}
    assert done.results["reach-grid"].measurements["stepped"].detail.endswith("against [256]")
    assert runner.is_failure(done)


def test_what_is_not_installed_is_named_and_nothing_is_built_for_it(monkeypatch):
    for name in ("graphistry", "ladybug"):
        monkeypatch.setitem(sys.modules, name, None)
    done = run("neighbours-rmat", "gfql")
    assert (done.not_installed, list(done.graphs)) == (["ladybug", "graphistry"], ["rmat"])
    assert statuses(done) == {"neighbours-rmat": dict.fromkeys(["cpu", "stepped", "numpy"], "ok")}


def test_without_polars_pandas_is_still_timed(monkeypatch):
    pytest.importorskip("graphistry")
    monkeypatch.setitem(sys.modules, "polars", None)
    done = run("gfql-1step-uniform")
    measured = done.results["gfql-1step-uniform"].measurements
    assert (done.not_installed, measured["graphistry"].settings) == (["polars"], "pandas, indexed")


def test_each_engine_is_saved_and_the_time_limit_keeps_what_was_measured(monkeypatch):
    saved = []
    monkeypatch.setattr(runner, "monotonic", partial(next, itertools.count()))
    # The clock is read at the start, before each step and after each engine.
    done = run("reach-grid", time_limit=4.5, save=lambda so_far: saved.append(so_far.to_json()))
    asked = [list(statuses(BenchReport.from_json(text))["reach-grid"]) for text in saved]
    assert asked == [["numpy"], ["cpu", "numpy"], ["cpu", "numpy"]]
    assert done.unfinished == ["reach-grid"]
    assert not runner.is_failure(done)
