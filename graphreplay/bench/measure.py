"""The measuring loop. It runs in the process that holds the engine."""

from __future__ import annotations

import math
import os
import pickle
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from graphreplay.bench.answers import CanonicalAnswer
from graphreplay.bench.engines.base import EngineAdapter, TimedCall
from graphreplay.bench.inputs import ParameterSets
from graphreplay.bench.isolation import Alarm, AlarmTimeout, IsolatedProcess, ProcessLostError
from graphreplay.bench.results import BenchStatus, Measurement
from graphreplay.bench.workloads import Workload
from graphreplay.common.errors import ResourceError

_OUT_OF_MEMORY = re.compile(r"(?<!illegal )\bmemory\b|bad_alloc|unable to allocate", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class TimeBudget:
    """In seconds, for one engine on one workload."""

    timed: float
    """No further pass over the parameter sets is begun after this long."""
    one_pass: float
    """A pass that takes this long leaves its remaining sets out."""
    warm_up: float
    """Separate warm-up sets are repeated for this long, so that clocks rise."""
    slow_call: float
    """Calls that take this long gain nothing from warming up, so their first pass is timed."""
    tuning: float
    """No further setting is tried after this long."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One text of a workload, with one of the engine's settings."""

    workload: Workload
    sets: ParameterSets
    budget: TimeBudget
    timeout: float
    text: str = ""
    settings: str = ""
    most_first_seconds: float = math.inf
    """The trial is given up if its first call takes longer, as an earlier one was quicker."""
    most_warm_up_seconds: float = math.inf
    """Likewise for the median call of its warm-up."""

    def failed(self, status: BenchStatus, detail: str) -> TrialResult:
        if status is BenchStatus.TIMED_OUT:
            detail = f"a call passed {self.timeout:.3g} s"
        return TrialResult(Measurement(status, detail, self.text, self.settings))


@dataclass(frozen=True, slots=True)
class TrialResult:
    """A measurement whose answers have yet to be compared with those of other engines."""

    measurement: Measurement
    answers: Sequence[CanonicalAnswer] = ()
    """For the first few parameter sets, or for all."""
    slowest_seconds: float = 0


class _CallSample(NamedTuple):
    answer: Any
    seconds: float


def measure(engine: EngineAdapter, trial: Trial, alarm: Alarm) -> TrialResult:
    """Whatever the engine raises becomes the result's status."""
    started = perf_counter()
    limit = trial.timeout + engine.compile_seconds

    def timed(params: Any) -> _CallSample:
        nonlocal started
        with alarm.limit(limit):
            run, argument = call.run, call.bind(params)
            started = perf_counter()
            answer = run(argument)
            return _CallSample(answer, perf_counter() - started)

    try:
        with alarm.limit(limit):
            call = engine.prepare(trial.workload, trial.text, trial.settings, trial.timeout)
        return _measure(timed, call, trial, compiles=bool(engine.compile_seconds))
    except BaseException as error:  # such as the alarm, or a panic in Rust
        status = _status(error, engine, perf_counter() - started >= trial.timeout)
        return trial.failed(status, f"{type(error).__name__}: {error}")


def _measure(
    timed: Callable[[Any], _CallSample], call: TimedCall, trial: Trial, compiles: bool
) -> TrialResult:
    workload, budget, sets = trial.workload, trial.budget, trial.sets.timed
    gave_up = trial.failed(BenchStatus.LEFT_OUT, "another text or setting was quicker")

    def one_pass(some: Sequence[Any], most_seconds: float) -> list[_CallSample]:
        samples, spent = [], 0.0
        for params in some:
            samples.append(timed(params))
            if (spent := spent + samples[-1].seconds) > most_seconds:
                break
        return samples

    separate = trial.sets.warm_up
    first = timed((separate or sets)[0])
    if first.seconds > trial.most_first_seconds:
        return gave_up
    warm_until = perf_counter() + budget.warm_up
    if first.seconds > budget.one_pass and not (separate or compiles):
        warm_up = [first]
    else:
        warm_up = one_pass(separate or sets, budget.warm_up if separate else budget.one_pass)
    if _median(warm_up) > trial.most_warm_up_seconds:
        return gave_up

    if separate:
        while perf_counter() < warm_until:
            one_pass(separate, budget.warm_up)
        samples = every = one_pass(sets, budget.one_pass)
        sets = sets[: len(samples)]
    elif _median(warm_up) > budget.slow_call:
        samples = every = warm_up
        sets = sets[: len(warm_up)]
    else:
        # In whole passes, so that each set weighs the same for every engine.
        sets, samples, deadline = sets[: len(warm_up)], [], perf_counter() + budget.timed
        while not samples or (len(samples) < workload.calls and perf_counter() < deadline):
            samples += one_pass(sets, math.inf)
        every = warm_up + samples

    # Each set's first answer goes to be compared with other engines'. The rest must equal it.
    rows = [call.rows(sample.answer) for sample in every[: len(sets)]]
    answers = [
        CanonicalAnswer.of(workload, params, some, call.layout(sample.answer))
        for params, some, sample in zip(sets, rows, every, strict=False)
    ]
    repeats = list(zip(cycle(range(len(sets))), every[len(sets) :]))
    for number, sample in repeats if separate else [(0, first), *repeats]:
        if (given := call.rows(sample.answer)) != rows[number]:
            answer = CanonicalAnswer.of(workload, sets[number], given)
            if found := answer.difference(answers[number]):
                return trial.failed(BenchStatus.DIFFERENT, f"between two calls: {found}")

    median_us, control_us = _medians_us(workload, sets, samples)
    measurement = Measurement(
        BenchStatus.OK,
        text=trial.text,
        settings=trial.settings,
        median_us=median_us,
        control_us=control_us,
        first_us=first.seconds * 1e6,
        calls=len(samples),
        sets=len(sets),
        fallback=call.fallback(),
    )
    return TrialResult(measurement, answers, max(one.seconds for one in (first, *every)))


def _medians_us(
    workload: Workload, sets: Sequence[Any], samples: Sequence[_CallSample]
) -> tuple[float, float | None]:
    """The workload's figure, and that of its control."""
    if not workload.control:
        return _median(samples) * 1e6, None
    pairs = list(zip(cycle(workload.control.items() <= one.items() for one in sets), samples))
    own = _median([sample for is_control, sample in pairs if not is_control]) * 1e6
    control = _median([sample for is_control, sample in pairs if is_control]) * 1e6
    return (abs(own - control) / workload.per, None) if workload.per else (own, control)


def _median(samples: Sequence[_CallSample]) -> float:
    return median(sample.seconds for sample in samples)


def _status(error: BaseException, engine: EngineAdapter, is_late: bool) -> BenchStatus:
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return BenchStatus.OUT_OF_MEMORY
    if isinstance(error, AlarmTimeout) or is_late:  # each engine has its own error for a stop
        return BenchStatus.TIMED_OUT
    if type(error) is ResourceError:  # a bound on rows, which one backend may reach first
        return BenchStatus.OUT_OF_MEMORY
    if isinstance(error, ImportError):
        return BenchStatus.LEFT_OUT
    return BenchStatus.REFUSED if isinstance(error, engine.refusals) else BenchStatus.CRASHED


class EngineHost:
    """Holds one engine. Its methods are called through an `IsolatedProcess`, and `load` first."""

    _engine: EngineAdapter

    def __init__(self, data_file: Path, memory: int, alarm: Alarm) -> None:
        self._data_file, self._memory, self._alarm = data_file, memory, alarm

    def load(
        self, make: Callable[[], EngineAdapter], timeout: float, counts_bytes: bool
    ) -> tuple[dict[str, str], float, float | None]:
        """Returns its libraries' versions, the seconds of loading, and its bytes for an edge."""
        folder = self._data_file.parent
        os.environ["GRAPHREPLAY_CACHE_DIR"] = str(folder / "kernels")
        # Recent NVRTC keeps its output in the driver's cache, which would hide the compile.
        os.environ["CUDA_CACHE_PATH"] = str(folder / "driver")
        os.chdir(folder)  # for whatever an engine spills
        warnings.simplefilter("ignore")
        with self._data_file.open("rb") as file:
            data = pickle.load(file)
        with self._alarm.limit(timeout):
            self._engine = engine = make()
            started = perf_counter()
            engine.load(data, self._memory)
            seconds = perf_counter() - started
            return engine.versions, seconds, engine.bytes_per_edge(data) if counts_bytes else None

    def choices(self, workload: Workload) -> tuple[Sequence[str], Sequence[str]]:
        """The texts and the settings to try."""
        return self._engine.texts(workload), self._engine.settings

    def measure(self, trial: Trial) -> TrialResult:
        if not self._engine.forks:
            return measure(self._engine, trial, self._alarm)
        make = partial(_ForkedHost, self._engine)
        with closing(IsolatedProcess(make, self._memory, grace=0, method="fork")) as copy:
            try:
                result: TrialResult = copy.call("measure", trial)
            except ProcessLostError as error:
                return trial.failed(error.status, str(error))
        return result


class _ForkedHost:
    def __init__(self, engine: EngineAdapter, alarm: Alarm) -> None:
        self.measure = partial(measure, engine, alarm=alarm)
