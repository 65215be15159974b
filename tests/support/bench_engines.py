"""Stand-in engines for the benchmark harness. Other processes import them, so they lie here."""

import itertools
import os
import signal
import sys
import time
from types import SimpleNamespace

from graphreplay.bench.engines.arrays import ArrayAdapter
from graphreplay.bench.engines.base import EngineAdapter, TimedCall
from graphreplay.bench.engines.ours import GraphreplayAdapter

MEMORY = 500_000_000


class Unruly(EngineAdapter):
    """A query's text names one of its methods."""

    refusals = (LookupError,)

    def __init__(self):
        self.versions, self._calls = {}, itertools.count()

    def load(self, data, memory):
        pass

    def prepare(self, workload, text, settings, timeout):
        return TimedCall(getattr(self, text))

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


class NeverLoads(Unruly):
    def load(self, data, memory):
        time.sleep(60)


class CannotLoad(Unruly):
    def load(self, data, memory):
        raise OSError("no licence")


class ShortSighted(GraphreplayAdapter):
    """Wrong about anything beyond two hops."""

    def prepare(self, workload, text, settings, timeout):
        return super().prepare(workload, text.replace("[*]", "[*..2]"), settings, timeout)


def on_the_cpu(make):
    """What `make`, a partial that names a device or CuPy, would make without a GPU."""
    if make.func is ArrayAdapter:
        return ArrayAdapter("numpy")
    return make.func("cpu", *make.args[1:])


def install_counting_cupy(monkeypatch, readings):
    pool = SimpleNamespace(used_bytes=iter(readings).__next__)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(get_default_memory_pool=lambda: pool))
