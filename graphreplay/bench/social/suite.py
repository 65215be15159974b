"""Running the queries of a workload file on a generated network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter

import graphreplay
from graphreplay import Graph
from graphreplay.bench import hardware
from graphreplay.bench.social import display
from graphreplay.bench.social.generator import generate
from graphreplay.bench.social.measuring import measure
from graphreplay.bench.social.network import Network
from graphreplay.bench.social.parameters import derive
from graphreplay.bench.social.queries import Query
from graphreplay.bench.social.report import Backend, Report
from graphreplay.bench.timing import Budget

TIMEOUT = 10.0

_SETS = 3
_FULL = Budget(calls=150, seconds=0.15, warm_up_seconds=0.75)
_QUICK = Budget(calls=1, seconds=0, warm_up_seconds=0.75)


def run(
    queries: Sequence[Query],
    say: Callable[[str], None],
    *,
    device: str = "auto",
    scale: float | None = None,
    quick: bool = False,
    timeout: float = TIMEOUT,
) -> Report:
    """Measure the queries on the CPU, and on `device` too if that is a GPU, saying each line."""
    device = Graph(device=device).device  # so that a missing GPU is found before any work
    if scale is None:
        scale = 0.01 if quick else 1
    started = perf_counter()
    network = generate(scale)
    seconds = perf_counter() - started
    cpu, on_cpu = _load(network, "cpu")
    gpu, on_gpu = (None, None) if device == "cpu" else _load(network, device)
    nodes, edges = sum(map(len, network.nodes)), sum(map(len, network.edges))
    report = Report(graphreplay.__version__, scale, nodes, edges, seconds, on_cpu, on_gpu)

    width = max(12, *(len(query.name) for query in queries))
    for line in display.heading(report, width):
        say(line)
    for query in queries:
        sets = derive(network, query, _SETS)
        report.queries.append(measure(query, sets, cpu, gpu, _QUICK if quick else _FULL, timeout))
        say(display.row(report, report.queries[-1], width))
    for line in display.summary(report):
        say(line)
    return report


def _load(network: Network, device: str) -> tuple[Graph, Backend]:
    started = perf_counter()
    graph = network.load(device)
    return graph, Backend(graph.device, hardware.describe(graph.device), perf_counter() - started)
