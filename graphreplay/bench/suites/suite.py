"""Running suites: every contender in turn, on one network and the same parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import graphreplay
from graphreplay import Graph
from graphreplay.bench import hardware
from graphreplay.bench.social.generator import generate
from graphreplay.bench.social.parameters import derive
from graphreplay.bench.suites import definitions, roster, worker
from graphreplay.bench.suites.contest import Contest
from graphreplay.bench.suites.definitions import PARAMETER_SETS, TARGET_SCALE, SuiteQuery
from graphreplay.bench.suites.judging import judge
from graphreplay.bench.suites.report import Limits, Report
from graphreplay.bench.suites.summaries import summarise
from graphreplay.bench.timing import Budget

LOAD_TIMEOUT = 180.0
MEMORY_SHARE = 0.6
"""Of the machine's, which an engine may use unless it is told otherwise."""

_FULL = Budget(calls=1024, seconds=0.3, warm_up_seconds=3.0)
_QUICK = Budget(calls=1, seconds=0, warm_up_seconds=0.5)
_QUICK_SETS = 3


def run(
    queries: Sequence[SuiteQuery],
    limits: Limits,
    *,
    peers: Sequence[roster.PeerName] | None = None,
    device: str = "auto",
    scale: float | None = None,
    quick: bool = False,
    progress: Callable[[str], None] = lambda step: None,
) -> Report:
    """Measure the queries on our backends and on `peers`, or with None on all that are there."""
    device = Graph(device=device).device  # so that a missing GPU is found before any work
    if scale is None:
        scale = 0.01 if quick else TARGET_SCALE
    progress("building the social network")
    network = generate(scale)
    sets = {
        query.name: derive(network, query, _QUICK_SETS if quick else PARAMETER_SETS[query.suite])
        for query in queries
    }
    backends = {"cpu": "cpu"} if device == "cpu" else {"gpu": device, "cpu": "cpu"}
    is_whole = len(queries) == len(definitions.read(query.suite for query in queries))
    report = Report(
        version=graphreplay.__version__,
        hardware={backend: hardware.describe(name) for backend, name in backends.items()},
        scale=scale,
        nodes=sum(map(len, network.nodes)),
        edges=sum(map(len, network.edges)),
        limits=limits,
        targets_apply=scale == TARGET_SCALE and is_whole and not quick,
    )

    attempts = {}
    with TemporaryDirectory(prefix="graphreplay-") as folder:
        worker.save(network, Path(folder))
        del network  # its memory is the contenders' now
        contest = Contest(Path(folder), queries, sets, _QUICK if quick else _FULL, limits, progress)
        for contender in roster.contenders(device, peers):
            figures, attempts[contender.name] = contest.run(contender)
            report.engines.append(figures)

    families = {engine.name: engine.family for engine in report.engines}
    for query in queries:
        made = {name: some[query.name] for name, some in attempts.items() if query.name in some}
        report.queries.append(judge(query, sets[query.name], made, families))
    summarise(report)
    return report
