"""The process that holds one loaded engine."""

from __future__ import annotations

import os
import pickle
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from time import perf_counter

from graphreplay.bench.cold import cache_variables
from graphreplay.bench.social.network import Network
from graphreplay.bench.suites.attempts import Attempt, Job, attempt
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.engines.base import Engine
from graphreplay.bench.suites.isolation import Child, Clock, LostError
from graphreplay.bench.suites.roster import Load

_NETWORK = "network.pickle"


def save(network: Network, folder: Path) -> None:
    """Leave the network where workers will look. That is quicker than each generating it."""
    with (folder / _NETWORK).open("wb") as file:
        pickle.dump(network, file, pickle.HIGHEST_PROTOCOL)


class Worker:
    """Its methods are called through a `Child`, and `load` first."""

    _engine: Engine

    def __init__(self, folder: Path, memory: int, clock: Clock) -> None:
        self._folder, self._memory, self._clock = folder, memory, clock

    def load(self, load: Load, timeout: float) -> tuple[str, float]:
        """Returns the engine's version, and the seconds that loading took."""
        home = Path(tempfile.mkdtemp(dir=self._folder))
        os.environ.update(cache_variables(home))
        os.chdir(home)  # for whatever an engine spills
        warnings.simplefilter("ignore")
        with (self._folder / _NETWORK).open("rb") as file:
            network = pickle.load(file)
        started = perf_counter()
        with self._clock.limit(timeout):
            self._engine = load(network, self._memory)
        return self._engine.version, perf_counter() - started

    def choices(self, query: SuiteQuery) -> tuple[Sequence[str], Sequence[str]]:
        """The texts and the settings to try."""
        return self._engine.texts(query), self._engine.settings

    def attempt(self, job: Job) -> Attempt:
        if not self._engine.forks:
            return attempt(self._engine, job, self._clock)
        copy = Child(partial(_Copy, self._engine), self._memory, grace=0, method="fork")
        with closing(copy):
            try:
                done: Attempt = copy.call("attempt", job)
            except LostError as error:
                return job.failed(error.verdict, str(error))
        return done


class _Copy:
    def __init__(self, engine: Engine, clock: Clock) -> None:
        self._engine, self._clock = engine, clock

    def attempt(self, job: Job) -> Attempt:
        return attempt(self._engine, job, self._clock)
