"""A workload's graph and parameter sets. The same workload and scale always give the same ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphreplay.bench import followers, generators, payments
from graphreplay.bench.generators import Dataset, EdgeList
from graphreplay.bench.network import Network
from graphreplay.bench.social.generator import generate
from graphreplay.bench.social.parameters import derive
from graphreplay.bench.workloads import FOLLOWERS, GRAPHS, PAYMENTS, SOCIAL, Params, Workload

_QUICK_SETS, _SEEDS = 3, 4
_ALTERNATE_AFTER = 8
"""How many sets are timed before the control takes over. A machine drifts by more than the
difference that a control is there to show."""


@dataclass(frozen=True, slots=True)
class ParameterSets:
    """Each set is a dict, or for a batch a list of dicts."""

    timed: Sequence[Any]
    warm_up: Sequence[Any] = ()
    """If there are none, the timed sets warm up too, and are then timed repeatedly."""


def dataset(name: str, scale: float, quick: bool) -> Dataset:
    """`scale` sizes the suites' graphs, and `quick` the other graphs."""
    if name == SOCIAL:
        return generate(scale)
    if name == PAYMENTS:
        return payments.generate(scale)
    if name == FOLLOWERS:
        return followers.generate(scale)
    graph = GRAPHS[name]
    size = (graph["quick"] if quick else graph)["size"]
    edges: EdgeList = getattr(generators, graph["generator"])(*size)
    if "copies" in graph:
        edges = edges.copied(graph["copies"])
    return edges.with_ages() if graph.get("ages") else edges


def parameter_sets(workload: Workload, data: Dataset, quick: bool) -> ParameterSets:
    count = min(workload.sets, _QUICK_SETS) if quick else workload.sets
    if workload.parameters == "examples" and isinstance(data, Network):
        return ParameterSets(workload.examples[:count])
    if isinstance(data, Network):
        return ParameterSets(derive(data, workload, count))
    sets: list[Any] = _drawn(workload, data)
    if size := workload.batch:
        sets = [sets[first : first + size] for first in range(0, len(sets), size)]
    warm_up = sets[len(sets) - workload.warm_up_sets - workload.spare_sets :]
    timed = _with_control(sets[:count], workload.control) if workload.control else sets[:count]
    return ParameterSets(timed, warm_up)


def _drawn(workload: Workload, edges: EdgeList) -> list[Params]:
    count = (workload.sets + workload.spare_sets) * (workload.batch or 1)
    if workload.parameters == "start-nodes":
        return [{"id": node} for node in edges.start_nodes(count)]
    if workload.parameters == "node-pairs":
        return [{"id": one, "other": other} for one, other in edges.node_pairs(count)]
    if workload.parameters == "seeds":
        return [{"seeds": edges.start_nodes(_SEEDS)}]
    return list(workload.examples)


def _with_control(sets: list[Params], control: Params) -> list[Params]:
    both = []
    for number, first in enumerate(range(0, len(sets), _ALTERNATE_AFTER)):
        some = sets[first : first + _ALTERNATE_AFTER]
        controls = [params | control for params in some]
        # Whichever goes second finds the rows in the processor's cache.
        both += some + controls if number % 2 else controls + some
    return both
