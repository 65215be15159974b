"""Whatever an engine does to its process, the run goes on and says what happened."""

import itertools
import os
import signal
import time

import pytest

from graphreplay.bench.social.network import Network
from graphreplay.bench.suites import worker
from graphreplay.bench.suites.contest import Contest
from graphreplay.bench.suites.definitions import Suite, SuiteQuery
from graphreplay.bench.suites.engines.base import Engine
from graphreplay.bench.suites.report import Limits
from graphreplay.bench.suites.roster import Contender
from graphreplay.bench.timing import Budget
from graphreplay.bench.verdicts import Verdict

MEMORY = 500_000_000


class Unruly(Engine):
    """A query's text names one of its methods."""

    version = "1"
    refusals = (LookupError,)

    def __init__(self, network, memory):
        self._calls = itertools.count()

    def texts(self, query):
        return [query.text]

    def asker(self, text, settings, timeout):
        return getattr(self, text)

    def answer(self, params):
        return [[params["n"]]]

    def drift(self, params):
        return [[next(self._calls)]]

    def refuse(self, params):
        raise LookupError("no such thing")

    def stumble(self, params):
        raise TypeError("a bug")

    def dawdle(self, params):
        time.sleep(60)

    def hang(self, params):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        time.sleep(60)

    def hoard(self, params):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        self.hoarded = b"x" * MEMORY
        time.sleep(60)

    def die(self, params):
        os.kill(os.getpid(), signal.SIGKILL)


class Forking(Unruly):
    forks = True


class Tunable(Unruly):
    settings = ("this", "that")


def never_loads(network, memory):
    time.sleep(60)


def cannot_load(network, memory):
    raise OSError("no licence")


@pytest.fixture
def run(tmp_path):
    def run(load, texts, call_seconds=0.5, load_seconds=60, needs=()):
        queries = [
            SuiteQuery(text, text, suite=Suite.SHORT, columns=("n",), dialects={}) for text in texts
        ]
        worker.save(Network(), tmp_path)
        sets = {text: [{"n": 1}, {"n": 2}] for text in texts}
        limits = Limits(call_seconds, load_seconds, MEMORY)
        contest = Contest(tmp_path, queries, sets, Budget(6, 60, 60), limits, lambda step: None)
        return contest.run(Contender("peer", "peer", {"plain": load}, needs))

    return run


def verdicts(attempts):
    return {name: attempt.outcome.verdict for name, (attempt,) in attempts.items()}


def test_each_failure_is_named_and_only_a_lost_process_is_loaded_again(run):
    expected = {
        "refuse": Verdict.REFUSED,
        "stumble": Verdict.CRASHED,
        "dawdle": Verdict.TIMED_OUT,
        "drift": Verdict.DIFFERENT,
        "die": Verdict.CRASHED,
        "answer": Verdict.OK,
    }
    figures, attempts = run(Unruly, expected)
    assert verdicts(attempts) == expected
    assert figures.setups[0].loads == 2
    assert attempts["die"][0].outcome.detail == "its process ended with SIGKILL"
    assert [answer.rows for answer in attempts["answer"][0].answers] == [[[1]], [[2]]]
    assert attempts["answer"][0].outcome.timing.calls == 6


def test_an_engine_that_takes_too_much_memory_is_killed(run):
    _, attempts = run(Unruly, ["hoard"], call_seconds=60)
    assert verdicts(attempts) == {"hoard": Verdict.OUT_OF_MEMORY}


def test_killing_a_forked_copy_keeps_the_loaded_engine(run):
    expected = {"hang": Verdict.TIMED_OUT, "die": Verdict.CRASHED, "answer": Verdict.OK}
    figures, attempts = run(Forking, expected)
    assert verdicts(attempts) == expected
    assert figures.setups[0].loads == 1


def test_other_settings_are_tried_only_with_a_text_that_worked(run):
    _, attempts = run(Tunable, ["answer", "refuse"])
    tried = {name: [one.outcome.settings for one in some] for name, some in attempts.items()}
    assert tried == {"answer": ["plain, this", "plain, that"], "refuse": ["plain, this"]}


@pytest.mark.parametrize(
    ("load", "why"),
    [(never_loads, "loading passed 0.5 s"), (cannot_load, "loading failed: OSError: no licence")],
)
def test_an_engine_that_does_not_load_is_left_out(run, load, why):
    figures, attempts = run(load, ["answer", "drift"], load_seconds=0.5)
    assert set(verdicts(attempts).values()) == {Verdict.LEFT_OUT}
    assert (figures.setups[0].left_out, figures.setups[0].loads) == (why, 0)


def test_a_peer_that_is_not_installed_is_named(run):
    figures, attempts = run(Unruly, ["answer"], needs=("no_such_module",))
    assert (figures.absent, attempts) == ("no_such_module is not installed", {})
