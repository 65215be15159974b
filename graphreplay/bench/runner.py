"""A run: each graph is generated once, and its engines are timed one after another."""

from __future__ import annotations

import math
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import graphreplay
from graphreplay.bench import engines, hardware, inputs
from graphreplay.bench.answers import CanonicalAnswer, majority
from graphreplay.bench.engines import OURS, PEERS, EngineSetup, family
from graphreplay.bench.measure import TimeBudget, Trial, TrialResult
from graphreplay.bench.results import BenchReport, BenchStatus, Measurement, WorkloadResult
from graphreplay.bench.tuning import EngineClient
from graphreplay.bench.workloads import SUITES, Workload, of_suites

TIMEOUT, BRIEF_TIMEOUT, LOAD_TIMEOUT = 10.0, 2.0, 180.0
MEMORY_SHARE = 0.6
"""Of the machine's, which an engine may use unless it is told otherwise."""

_FULL = TimeBudget(timed=0.3, one_pass=3.0, warm_up=0.25, slow_call=0.5, tuning=3.0)
_BRIEF = TimeBudget(timed=0.1, one_pass=2.0, warm_up=0.1, slow_call=0.05, tuning=1.0)
_QUICK = TimeBudget(timed=0, one_pass=0.5, warm_up=0, slow_call=0.5, tuning=3.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class BenchOptions:
    """None stands for the default."""

    device: str = "auto"
    scale: float | None = None
    quick: bool = False
    brief: bool = False
    """For `--all`: slow workloads and engines are left out, and the rest get less time."""
    peers: Sequence[str] | None = None
    timeout: float | None = None
    load_timeout: float | None = None
    memory: float | None = None
    """Resident bytes, for each process."""
    time_limit: float | None = None
    """No load or workload is begun after this many seconds."""


def run(
    workloads: Sequence[Workload],
    options: BenchOptions,
    progress: Callable[[str], None] = lambda step: None,
    save: Callable[[BenchReport], object] = lambda report: None,
) -> BenchReport:
    """Measure the workloads. `save` gets the report so far each time that an engine is done."""
    workloads = [workload for workload in workloads if not (options.brief and workload.slow)]
    runner = _BenchRunner(workloads, options, progress)
    # Workloads share their engines' processes where they load the same and need no fresh ones.
    parts = defaultdict(list)
    for workload in workloads:
        parts[workload.graph, workload.figure, workload.call == "gfql"].append(workload)
    try:
        for part in parts.values():
            for _ in runner.run_part(part):
                save(runner.report)
            for workload in part:
                runner.report.unfinished.remove(workload.name)
            save(runner.report)
    except _TimeLimitError:
        progress("the time limit has passed")
        save(runner.report)
    return runner.report


def is_failure(report: BenchReport) -> bool:
    """Whether we crashed, gave a wrong answer or did not load. Being slow is no failure."""
    return any(
        one.status in (BenchStatus.DIFFERENT, BenchStatus.CRASHED, BenchStatus.LEFT_OUT)
        for result in report.results.values()
        for engine, one in result.measurements.items()
        if family(engine) == OURS
    )


def best_right(
    workload: Workload, trials: Mapping[str, Sequence[TrialResult]]
) -> tuple[dict[str, Measurement], list[CanonicalAnswer]]:
    """Each engine's quickest trial with right answers, or else its failure; and those answers."""
    # Each set has a vote of its own, because a slow engine answers only the first few.
    votes = defaultdict(list)
    has_reference = any(trial.answers for trial in trials.get(workload.reference or "", ()))
    for engine in [workload.reference or ""] if has_reference else trials:
        for trial in trials[engine]:
            for number, answer in enumerate(trial.answers):
                votes[number].append((family(engine), answer))
    right = [majority(some) for some in votes.values()]
    we_answer = any(t.answers for name in trials if family(name) == OURS for t in trials[name])

    def checked(engine: str, trial: TrialResult) -> Measurement:
        one = trial.measurement
        if one.status is BenchStatus.REFUSED and family(engine) == OURS and we_answer:
            return replace(one, status=BenchStatus.DIFFERENT)
        for number, (given, expected) in enumerate(zip(trial.answers, right, strict=False)):
            if found := given.difference(expected):
                detail = f"parameter set {number + 1}: {found}"
                return Measurement(BenchStatus.DIFFERENT, detail, one.text, one.settings)
        return one

    def rank(one: Measurement) -> tuple[int, float]:
        return list(BenchStatus).index(one.status), one.median_us or 0

    best = {name: min((checked(name, t) for t in some), key=rank) for name, some in trials.items()}
    return best, right


class _TimeLimitError(Exception):
    pass


class _BenchRunner:
    def __init__(
        self, workloads: Sequence[Workload], options: BenchOptions, progress: Callable[[str], None]
    ) -> None:
        self._started, self._options, self._progress = monotonic(), options, progress
        self._order = [workload.name for workload in workloads]
        # Here, so that a missing GPU is found before any work.
        self._device = device = graphreplay.Graph(device=options.device).device
        self._timeout = options.timeout or (BRIEF_TIMEOUT if options.brief else TIMEOUT)
        self._load_timeout = options.load_timeout or LOAD_TIMEOUT
        self._memory = int(options.memory or hardware.memory() * MEMORY_SHARE)
        backends = {"cpu": "cpu"} if device == "cpu" else {"gpu": device, "cpu": "cpu"}
        scale = options.scale or (0.01 if options.quick else 1)
        sizes = Counter(workload.group for workload in workloads)
        whole = [suite for suite in SUITES if sizes[suite] == len(of_suites([suite]))]
        self.report = BenchReport(
            version=graphreplay.__version__,
            hardware={backend: hardware.describe(name) for backend, name in backends.items()},
            scale=scale,
            quick=options.quick,
            limits=f"{self._timeout:g} s a call, {self._load_timeout:g} s of loading and "
            f"{self._memory / 1e9:.3g} GB for an engine",
            judged_suites=whole if scale == 1 and not options.quick else [],
            unfinished=list(self._order),
        )

    def run_part(self, workloads: Sequence[Workload]) -> Iterator[None]:
        """Measure workloads that share their loads. Yields whenever the report has grown."""
        first, report = workloads[0], self.report
        setups = self._setups(workloads)
        if not any(setup.name in w.engines for setup in setups for w in workloads):
            return
        self._step(f"generating the {first.graph} graph")
        data = inputs.dataset(first.graph, report.scale, report.quick)
        report.graphs[first.graph] = list(data.size())
        trials = [self._trial(w, inputs.parameter_sets(w, data, report.quick)) for w in workloads]
        done: dict[str, dict[str, list[TrialResult]]] = {w.name: {} for w in workloads}

        with TemporaryDirectory(prefix="graphreplay-") as folder, ExitStack() as stack:
            # Reading it is quicker than each process generating it.
            with (data_file := Path(folder, "graph.pickle")).open("wb") as file:
                pickle.dump(data, file, pickle.HIGHEST_PROTOCOL)
            del data  # its memory is the engines' now
            clients = [
                EngineClient(setup, data_file, self._memory, self._load_timeout, first.figure)
                for setup in setups
            ]
            if self._options.brief and first.figure == "warm":
                self._step(f"loading {', '.join(setup.title for setup in setups)}")
                with ThreadPoolExecutor(len(clients)) as pool:
                    list(pool.map(EngineClient.load, map(stack.enter_context, clients)))
            for setup, client in zip(setups, clients, strict=True):
                with client:
                    for trial in trials:
                        if self._is_asked(setup.name, trial.workload):
                            self._step(f"{setup.title}: {trial.workload.name}")
                            earlier = done[trial.workload.name].setdefault(setup.name, [])
                            earlier += client.try_all(trial, earlier)
                report.versions |= client.versions
                if client.failure:
                    report.load_failures.append(f"{setup.title}, {first.graph}: {client.failure}")
                self._record(trials, done)
                yield

    def _setups(self, workloads: Sequence[Workload]) -> list[EngineSetup]:
        """Those that are asked and installed. A reference is first, as all else depends on it."""
        setups = []
        for setup in engines.setups(workloads[0], self._device):
            if any(self._is_asked(setup.name, workload) for workload in workloads):
                missing = next((name for name in setup.needs if not find_spec(name)), None)
                if not missing:
                    setups.append(setup)
                elif missing not in self.report.not_installed:
                    self.report.not_installed.append(missing)
        return sorted(setups, key=lambda setup: all(setup.name != w.reference for w in workloads))

    def _is_asked(self, engine: str, workload: Workload) -> bool:
        peers = self._options.peers
        if engine not in (*workload.engines, *workload.baselines, workload.reference):
            return False
        if engine in PEERS and peers is not None:
            return engine in peers
        return not (self._options.brief and engine in workload.slow_engines)

    def _trial(self, workload: Workload, sets: inputs.ParameterSets) -> Trial:
        options = self._options
        budget = _QUICK if options.quick else _BRIEF if options.brief else _FULL
        return Trial(workload, sets, budget, options.timeout or workload.timeout or self._timeout)

    def _record(
        self, trials: Sequence[Trial], done: Mapping[str, Mapping[str, Sequence[TrialResult]]]
    ) -> None:
        report, results = self.report, dict(self.report.results)
        for trial in trials:
            workload = trial.workload
            best, right = best_right(workload, done[workload.name])
            control = results.get(workload.relative_to or "")
            for name, one in best.items():
                if control and one.median_us:
                    best[name] = replace(one, control_us=control.time_us(name))
            shown = dict.fromkeys([*workload.engines, *workload.baselines, *best])
            results[workload.name] = WorkloadResult(
                name=workload.name,
                group=workload.group,
                figure=workload.figure,
                sets=len(trial.sets.timed),
                empty_answers=sum(answer.is_empty for answer in right),
                limit_us=trial.timeout * 1e6,
                baselines=list(workload.baselines),
                targets={} if report.quick else workload.targets,
                measurements={name: best[name] for name in shown if name in best},
            )
        report.results = {name: results[name] for name in self._order if name in results}
        report.seconds = monotonic() - self._started

    def _step(self, step: str) -> None:
        seconds = monotonic() - self._started
        if seconds > (self._options.time_limit or math.inf):
            raise _TimeLimitError
        self._progress(f"[{seconds:3.0f} s] {step}")
