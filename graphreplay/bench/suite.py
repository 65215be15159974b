"""Running workloads: each graph is built once, and everything on it is measured together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from importlib import import_module
from statistics import median_low
from time import perf_counter
from typing import Any

import pyarrow as pa

import graphreplay
from graphreplay import Graph
from graphreplay.api.statement import Mode
from graphreplay.bench import hardware
from graphreplay.bench.arrays import ArrayGraph
from graphreplay.bench.cold import measure_cold
from graphreplay.bench.generators import EdgeList, uniform
from graphreplay.bench.peers import PEERS, Peer, best_of
from graphreplay.bench.reference import Reference, Rows
from graphreplay.bench.report import ArrayFigures, GraphFigures, PeerFigures, Report, WarmFigures
from graphreplay.bench.sizes import measure_growth, measure_loading
from graphreplay.bench.throughput import measure_throughput
from graphreplay.bench.timing import Budget, Case, Timing, measure
from graphreplay.bench.workloads import (
    Cold,
    Dataset,
    Fallback,
    Gfql,
    Growth,
    Job,
    Loading,
    Question,
    Throughput,
    Warm,
    Workload,
)

_FULL = Budget(calls=1024, seconds=1.0, warm_up_seconds=0.25)
_QUICK = Budget(calls=32, seconds=0.05, warm_up_seconds=0.0)


def run(
    workloads: Sequence[Workload],
    device: str = "auto",
    quick: bool = False,
    progress: Callable[[str], None] = lambda step: None,
) -> Report:
    """Measure the workloads, telling `progress` of each step. A wrong answer is a BenchError."""
    # A tiny graph first, so that no load time includes starting the device.
    device = uniform(16, 64).load(device).device
    report = Report(graphreplay.__version__, device, hardware.describe(device), quick)
    others = [workload for workload in workloads if not isinstance(workload, Gfql | Fallback)]
    if len(others) < len(workloads) and not _can_import("graphistry", report):
        workloads = others
    ranks = [
        w for w in workloads if getattr(w, "job", None) in (Job.PAGERANK, Job.PAGERANK_ITERATION)
    ]
    if ranks and device == "cpu" and not _can_import("scipy", report):
        workloads = [workload for workload in workloads if workload not in ranks]
    sharing = [workload for workload in workloads if not isinstance(workload, Growth | Loading)]
    for dataset in dict.fromkeys(workload.dataset for workload in sharing):
        progress(f"building the {dataset.name} graph")
        chosen = [workload for workload in sharing if workload.dataset is dataset]
        _run_dataset(dataset, chosen, report, progress)
    for workload in workloads:
        if isinstance(workload, Growth):
            progress(workload.name)
            report.growth.append(measure_growth(workload, device, quick, _budget(quick)))
        elif isinstance(workload, Loading):
            progress(workload.name)
            report.loading.append(measure_loading(workload, device, quick))
    order = [workload.name for workload in workloads]
    report.warm.sort(key=lambda figures: order.index(figures.name))
    return report


def _budget(quick: bool) -> Budget:
    return _QUICK if quick else _FULL


def _run_dataset(
    dataset: Dataset, workloads: Sequence[Workload], report: Report, progress: Callable[[str], None]
) -> None:
    edges = dataset.generate(report.quick)
    for workload in workloads:
        if isinstance(workload, Throughput):  # each loads a graph with a property of its own
            progress(workload.name)
            figures = measure_throughput(workload, edges, report.device, report.quick)
            report.throughput.append(figures)
    if all(isinstance(workload, Throughput) for workload in workloads):
        return
    reference = Reference(edges)
    started = perf_counter()
    graph = edges.load(report.device)
    seconds = perf_counter() - started
    report.graphs.append(GraphFigures(dataset.name, edges.node_count, len(edges.sources), seconds))

    warm = [workload for workload in workloads if isinstance(workload, Warm)]
    with ExitStack() as stack:
        peers = _open_peers(warm, edges, report, stack) if report.device == "cpu" else {}
        arrays = ArrayGraph(edges, report.device) if any(not w.batch for w in warm) else None
        for workload in warm:
            progress(workload.name)
            cases = _cases(workload.question, reference, workload.starts)
            report.warm.append(_measure_warm(workload, graph, arrays, peers, cases, report.quick))

    if cold := [workload for workload in workloads if isinstance(workload, Cold)]:
        progress("cold starts")
        cases = [_cases(workload.question, reference, 1)[0] for workload in cold]
        report.cold += measure_cold(cold, cases, report.device, report.quick)

    if gfql := [workload for workload in workloads if isinstance(workload, Gfql | Fallback)]:
        _run_gfql(gfql, edges, reference, report, progress)


def _run_gfql(
    workloads: Sequence[Gfql | Fallback],
    edges: EdgeList,
    reference: Reference,
    report: Report,
    progress: Callable[[str], None],
) -> None:
    # These import PyGraphistry, which is optional.
    from graphreplay.bench.gfql.graphs import Graphs
    from graphreplay.bench.gfql.measuring import measure_fallback, measure_gfql

    graphs = Graphs(edges, with_polars=_can_import("polars", report))
    common = graphs, reference, report.device, report.quick
    for workload in workloads:
        progress(workload.name)
        if isinstance(workload, Gfql):
            report.gfql.append(measure_gfql(workload, *common))
        else:
            report.fallbacks.append(measure_fallback(workload, *common))


def _can_import(name: str, report: Report) -> bool:
    """If not, the report says that it was skipped."""
    try:
        import_module(name)
    except ImportError:
        if name not in report.skipped:
            report.skipped.append(name)
        return False
    return True


def _open_peers(
    workloads: Sequence[Warm], edges: EdgeList, report: Report, stack: ExitStack
) -> dict[str, Peer]:
    peers = {}
    for name in sorted({rival.peer for workload in workloads for rival in workload.rivals}):
        try:
            peers[name] = stack.enter_context(closing(PEERS[name](edges)))
        except ImportError:
            if name not in report.skipped:
                report.skipped.append(name)
    return peers


def _cases(question: Question, reference: Reference, count: int) -> list[Case]:
    return [
        Case(f"$id = {start}", {"id": start}, question.answer(reference, start))
        for start in reference.starts(count)
    ]


def _measure_warm(
    workload: Warm,
    graph: Graph,
    arrays: ArrayGraph | None,
    peers: dict[str, Peer],
    cases: Sequence[Case],
    quick: bool,
) -> WarmFigures:
    question, budget = workload.question, _budget(quick)
    replay = _time_engine(workload, graph, "replay", cases, budget)
    stepped = _time_engine(workload, graph, "stepped", cases, budget)
    compared = []
    for rival in workload.rivals:
        if peer := peers.get(rival.peer):
            who = f"{workload.name} on {rival.peer}"
            way, timing = best_of(who, list(peer.ways(rival.texts)), cases, budget)
            target = None if quick else rival.target_speedup
            compared.append(
                PeerFigures(rival.peer, peer.version, way.query, way.settings, timing, target)
            )
    return WarmFigures(
        name=workload.name,
        query=question.text,
        batch=workload.batch,
        median_answer_size=median_low(question.size(case.expected) for case in cases),
        replay=replay,
        stepped=stepped,
        target_us=None if quick or graph.device == "cpu" else workload.gpu_target_us,
        peers=compared,
        arrays=_time_arrays(workload, arrays, cases, budget)
        if arrays and not workload.batch
        else None,
    )


def _time_arrays(
    workload: Warm, arrays: ArrayGraph, cases: Sequence[Case], budget: Budget
) -> ArrayFigures:
    who, answer = f"{workload.name} in {arrays.library}", workload.question.by_arrays
    timing = measure(who, lambda params: answer(arrays, params["id"]), cases, budget)
    return ArrayFigures(arrays.library, timing)


def _time_engine(
    workload: Warm, graph: Graph, mode: Mode, cases: Sequence[Case], budget: Budget
) -> Timing:
    who, text, size = f"{workload.name} ({mode})", workload.question.text, workload.batch
    if size is None:
        return measure(who, lambda one: graph.query(text, one, mode=mode).rows(), cases, budget)
    batches = [_batch(cases[first : first + size]) for first in range(0, len(cases), size)]
    many = graph.prepare(text).many
    return measure(who, lambda sets: many(sets, mode=mode).to_arrow(), batches, budget, _rows)


def _batch(cases: Sequence[Case]) -> Case:
    """Many cases as one, whose rows begin with the number of their parameter set."""
    expected: Rows = [(number, *row) for number, case in enumerate(cases) for row in case.expected]
    title = f"the batch that begins with {cases[0].title}"
    return Case(title, [case.argument for case in cases], expected)


def _rows(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*table.to_pydict().values(), strict=True))
