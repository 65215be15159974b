"""Finding an engine's best: loading it in its own process, and trying its texts and settings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic

from graphreplay.bench.engines import EngineSetup
from graphreplay.bench.isolation import IsolatedProcess, ProcessLostError
from graphreplay.bench.measure import EngineHost, Trial, TrialResult
from graphreplay.bench.results import BenchStatus

_GRACE_SECONDS = 5.0
"""How long an engine has to notice its time limit. Killing it means loading it again."""
_OUTPACED = 2
"""A trial is given up once it is this many times slower than one that worked."""
_NOTICEABLE_SECONDS = 0.25
"""One call that is quicker than this is never a reason to give up."""


class EngineClient:
    """An engine in a process of its own. If that is lost, it is loaded again while time remains."""

    def __init__(
        self, setup: EngineSetup, data_file: Path, memory: int, load_timeout: float, figure: str
    ) -> None:
        self.versions: dict[str, str] = {}
        self.failure = ""
        """Why it was not asked some or all of the workloads."""
        self._setup, self._memory, self._counts_bytes = setup, memory, figure == "load"
        self._host = partial(EngineHost, data_file, memory)
        self._load_timeout = self._loading_left = load_timeout
        self._load_seconds, self._bytes_per_edge = 0.0, None
        self._process: IsolatedProcess | None = None

    def __enter__(self) -> EngineClient:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def load(self) -> IsolatedProcess | None:
        if self._process or self.failure:
            return self._process
        if self._loading_left <= self._load_seconds:
            self.failure = f"loading again would pass {self._load_timeout:g} s in all"
            return None
        self._process = IsolatedProcess(self._host, self._memory, _GRACE_SECONDS)
        try:
            self.versions, self._load_seconds, self._bytes_per_edge = self._process.call(
                "load", self._setup.make, self._loading_left, self._counts_bytes
            )
        except ProcessLostError as error:
            self._process, is_late = None, error.status is BenchStatus.TIMED_OUT
            why = f"passed {self._load_timeout:g} s" if is_late else f"failed: {error}"
            self.failure = f"loading {why}"
        self._loading_left -= self._load_seconds
        return self._process

    def try_all(self, trial: Trial, earlier: Sequence[TrialResult]) -> list[TrialResult]:
        """Try each text, and then each other setting with the quickest text.

        `earlier` are the results of the same engine in other setups.
        """
        if not (process := self.load()):
            return [trial.failed(BenchStatus.LEFT_OUT, self.failure)]
        workload = trial.workload
        needs_every_set = self._setup.name == workload.reference or workload.control
        if needs_every_set and len(trial.sets.timed) > 1:
            trial = replace(trial, budget=replace(trial.budget, one_pass=math.inf))
        try:
            texts, (usual, *others) = process.call("choices", workload)
        except ProcessLostError as error:
            self._process = None
            return [trial.failed(error.status, str(error))]
        results: list[TrialResult] = []
        for text in texts:
            results.append(self._try(replace(trial, text=text, settings=usual), results, earlier))
        if times := {
            r.measurement.text: r.measurement.median_us or 0 for r in results if r.answers
        }:
            trial = replace(trial, text=min(times, key=times.__getitem__))
            deadline = monotonic() + trial.budget.tuning
            for settings in others:
                if monotonic() < deadline:
                    results.append(self._try(replace(trial, settings=settings), results, earlier))
        return results

    def _try(
        self, trial: Trial, own: Sequence[TrialResult], earlier: Sequence[TrialResult]
    ) -> TrialResult:
        if not (process := self.load()):
            return trial.failed(BenchStatus.LEFT_OUT, self.failure)
        worked = [result for result in (*earlier, *own) if result.answers]
        # Not those of other setups, where a better setting may have made the difference.
        medians = [(result.measurement.median_us or math.inf) / 1e6 for result in own]
        trial = replace(
            trial,
            timeout=min(trial.timeout, _noticeable(_OUTPACED * r.slowest_seconds for r in worked)),
            most_first_seconds=_noticeable((r.measurement.first_us or 0) / 1e6 for r in worked),
            most_warm_up_seconds=_OUTPACED * min(medians, default=math.inf),
        )
        try:
            result: TrialResult = process.call("measure", trial)
        except ProcessLostError as error:
            self._process, result = None, trial.failed(error.status, str(error))
        settings = ", ".join(filter(None, [self._setup.variant, trial.settings]))
        one = replace(result.measurement, settings=settings)
        if result.answers:
            one = replace(
                one, load_us=self._load_seconds * 1e6, bytes_per_edge=self._bytes_per_edge
            )
        return replace(result, measurement=one)


def _noticeable(seconds: Iterable[float]) -> float:
    return max(_NOTICEABLE_SECONDS, min(seconds, default=math.inf))
