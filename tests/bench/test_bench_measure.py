"""The measuring loop. Whatever an engine does to its process, it says what happened."""

import pickle
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from support.bench_engines import MEMORY, CannotLoad, Forking, NeverLoads, Tunable, Unruly

from graphreplay import ResourceError
from graphreplay.bench import measure
from graphreplay.bench.engines import EngineSetup
from graphreplay.bench.inputs import ParameterSets
from graphreplay.bench.measure import TimeBudget, Trial
from graphreplay.bench.tuning import EngineClient
from graphreplay.bench.workloads import Workload

BUDGET = TimeBudget(timed=60, one_pass=60, warm_up=0, slow_call=30, tuning=60)
NO_ALARM = SimpleNamespace(limit=lambda seconds: nullcontext())


def sets(*numbers):
    return [{"n": number} for number in numbers]


@pytest.fixture
def scripted(monkeypatch):
    """Measures an engine whose call takes `n` seconds of a made-up clock, and gives its calls."""

    def run(timed, warm_up=(), wrong_call=None, trial=None, **workload):
        engine, calls = Unruly(), []

        def answer(params):
            calls.append(params["n"])
            return [[params["n"] + (len(calls) - 1 == wrong_call)]]

        engine.answer = answer
        monkeypatch.setattr(measure, "perf_counter", lambda: sum(calls))
        chosen = Workload(name="q", **{"calls": 6} | workload)
        one = Trial(chosen, ParameterSets(timed, warm_up), BUDGET, 999, "answer", **trial or {})
        return measure.measure(engine, one, NO_ALARM).measurement, calls

    return run


def test_a_first_call_and_a_pass_warm_up_and_whole_passes_are_timed(scripted):
    found, calls = scripted(sets(1, 2, 3, 10))
    assert calls == [1, *[1, 2, 3, 10] * 3]
    assert (found.first_us, found.median_us, found.calls, found.sets) == (1e6, 2.5e6, 8, 4)


def test_slow_calls_are_timed_once_and_only_as_many_as_there_is_time_for(scripted):
    found, calls = scripted(sets(40, 42, 44))
    assert (calls, found.median_us, found.sets) == ([40, 40, 42], 41e6, 2)


def test_with_sets_of_its_own_to_warm_up_each_set_is_timed_once(scripted):
    found, calls = scripted(sets(1, 2, 3), warm_up=sets(9))
    assert (calls, found.median_us) == ([9, 9, 1, 2, 3], 2e6)


@pytest.mark.parametrize("wrong_call", range(9))
def test_every_answer_is_checked(wrong_call, scripted):
    assert scripted(sets(1, 2), wrong_call=wrong_call)[0].status == "DIFFERENT"


@pytest.mark.parametrize(("per", "figures"), [(0, (12e6, 2e6)), (20, (0.5e6, None))])
def test_a_control_is_timed_apart(per, figures, scripted):
    found, _ = scripted(sets(2, 12), control={"n": 2}, per=per)
    assert (found.median_us, found.control_us) == figures


@pytest.mark.parametrize(
    ("bound", "made"), [("most_first_seconds", [3]), ("most_warm_up_seconds", [3, 3, 4])]
)
def test_a_trial_that_cannot_be_the_best_is_given_up(bound, made, scripted):
    found, calls = scripted(sets(3, 4), trial={bound: 2})
    assert (found.status, calls) == ("left out", made)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (RuntimeError("out of memory"), "no memory"),
        (ResourceError("the trails would take more than 100 rows"), "no memory"),
        (RuntimeError("an illegal memory access was encountered"), "CRASHED"),
    ],
)
def test_a_fault_is_not_taken_for_want_of_memory(error, status):
    def fail(params):
        raise error

    engine = Unruly()
    engine.answer = fail
    trial = Trial(Workload(name="q"), ParameterSets(sets(1)), BUDGET, 999, "answer")
    assert measure.measure(engine, trial, NO_ALARM).measurement.status == status


@pytest.fixture
def isolated(tmp_path):
    """The results of each text on an engine in its own process, and the client."""

    def run(engine, texts, timeout=0.5, load_timeout=60):
        (file := tmp_path / "graph.pickle").write_bytes(pickle.dumps(None))
        setup, results = EngineSetup("peer", engine, variant="plain"), {}
        with EngineClient(setup, file, MEMORY, load_timeout, "warm") as client:
            for text in texts:
                workload = Workload(name=text, cypher=text, calls=6)
                trial = Trial(workload, ParameterSets(sets(1, 2)), BUDGET, timeout)
                results[text] = client.try_all(trial, [])
        return results, client

    return run


def statuses(results):
    return {name: result.measurement.status for name, (result,) in results.items()}


def test_each_failure_is_named_and_a_lost_process_is_loaded_again(isolated):
    expected = {
        "refuse": "refused",
        "stumble": "CRASHED",
        "dawdle": "timed out",
        "drift": "DIFFERENT",
        "die": "CRASHED",
        "answer": "ok",
    }
    results, _ = isolated(Unruly, expected)
    assert statuses(results) == expected
    assert results["die"][0].measurement.detail == "its process ended with SIGKILL"
    assert [answer.rows for answer in results["answer"][0].answers] == [[[1]], [[2]]]


def test_an_engine_that_takes_too_much_memory_is_killed(isolated):
    assert statuses(isolated(Unruly, ["hoard"], timeout=60)[0]) == {"hoard": "no memory"}


def test_killing_a_forked_copy_keeps_the_loaded_engine(isolated):
    expected = {"answer": "ok", "hang": "timed out", "die": "CRASHED", "refuse": "refused"}
    assert statuses(isolated(Forking, expected)[0]) == expected


def test_other_settings_are_tried_only_with_a_text_that_worked(isolated):
    results, _ = isolated(Tunable, ["answer", "refuse"])
    tried = {name: [one.measurement.settings for one in some] for name, some in results.items()}
    assert tried == {"answer": ["plain, this", "plain, that"], "refuse": ["plain, this"]}


@pytest.mark.parametrize(
    ("engine", "why"),
    [(NeverLoads, "loading passed 0.5 s"), (CannotLoad, "loading failed: OSError: no licence")],
)
def test_an_engine_that_does_not_load_is_left_out(engine, why, isolated):
    results, client = isolated(engine, ["answer", "drift"], load_timeout=0.5)
    assert (set(statuses(results).values()), client.failure) == ({"left out"}, why)
