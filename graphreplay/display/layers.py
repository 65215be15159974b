"""Paths and flows from left to right: which networks get layers, and each node's place in one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np

from graphreplay.display.layout import Layout, Points, components_of
from graphreplay.display.network import Network

Pairs = Sequence[tuple[int, int]]

_MOST_LAYERS, _FULLEST_LAYER = 14, 30
"""A larger picture would have to shrink until its captions could not be read."""
_SWEEPS = 6
_WIDTH, _HEIGHT = 760, 520


def arranged(network: Network, paths: Sequence[Sequence[int]], layered: bool | None) -> Network:
    """With the ends of its paths marked, and with layers if they are asked for or suit it."""
    count, steps = len(network.nodes), network.pairs
    if paths and (layered or _lead_one_way(paths)):
        starts, ends = (frozenset(path[end] for path in paths) for end in (0, -1))
        network = replace(network, starts=starts, ends=ends)
        # A path may run against its arrows.
        walked = {step: None for path in paths for step in pairwise(path)}
        steps = [*walked, *((a, b) for a, b in steps if (b, a) not in walked)]
    if layered is False or not steps:
        return network
    if not (layered or network.starts or (network.has_flows and _is_acyclic(steps))):
        return network
    layers = _layers(count, steps, network.starts)
    fits = max(layers) < _MOST_LAYERS and np.bincount(layers).max() <= _FULLEST_LAYER
    return replace(network, layers=layers) if layered or fits else network


def _lead_one_way(paths: Sequence[Sequence[int]]) -> bool:
    """Not so for `p = ()-->()`, in which most nodes both start and end a path."""
    starts = {path[0] for path in paths}
    meets_a_start = any(node in starts and node != path[0] for path in paths for node in path)
    return not meets_a_start or len({path[-1] for path in paths}) == 1


def _is_acyclic(steps: Pairs) -> bool:
    sorter = TopologicalSorter[int]()
    for source, target in steps:
        sorter.add(target, *{source} - {target})
    try:
        sorter.prepare()
    except CycleError:
        return False
    return True


def _layers(count: int, steps: Pairs, starts: frozenset[int]) -> list[int]:
    """Each node comes after all that lead to it. A cycle is cut at the node reached first."""
    following, waiting = defaultdict(list), [0] * count
    for source, target in {step: None for step in steps if step[0] != step[1]}:
        following[source].append(target)
        waiting[target] += 1
    layers, left = [0] * count, set(range(count))

    def priority(node: int) -> tuple[bool, bool, bool, int, int]:
        return waiting[node] > 0, not layers[node], node not in starts, layers[node], node

    queue = sorted(map(priority, left))
    while left:
        entry = heappop(queue)
        if (node := entry[-1]) in left and entry == priority(node):
            left.remove(node)
            for target in left.intersection(following[node]):
                waiting[target] -= 1
                layers[target] = max(layers[target], layers[node] + 1)
                heappush(queue, priority(target))
    return layers


def lay_out_layers(layers: Sequence[int], pairs: Pairs, longest: float, factor: float) -> Layout:
    """Layers are at least `longest` pixels apart. No node is over `factor` times the usual size."""
    places, top = np.array(layers, complex), 0.0
    neighbours = defaultdict(list)
    for source, target in pairs:
        neighbours[source].append(target)
        neighbours[target].append(source)
    for members in components_of(len(layers), pairs):
        _order(places, members.tolist(), neighbours)
        places[members] += 1j * (top - places[members].imag.min())
        top = places[members].imag.max() + 1.2
    radius = 13.0 if top < 12 else 8.0
    # Many edges between two layers need length, or their captions would meet where they cross.
    length = longest * (1.5 + len(pairs) / max(*layers, 1) / 5)
    across = max(longest, min(_WIDTH / max(*layers, 1), length))
    down = max(2 * radius * factor + 28, min(_HEIGHT / top, 85))
    return Layout(places.real * across + 1j * places.imag * down, radius)


def _order(places: Points, members: list[int], neighbours: dict[int, list[int]]) -> None:
    """Barycentre sweeps: a node moves level with its neighbours, so that few edges cross."""
    layers, heights = places.real.copy(), places.imag
    columns = [[n for n in members if layers[n] == x] for x in np.unique(layers[members])]
    for column in columns:
        heights[column] = np.arange(len(column)) - len(column) / 2
    for sweep in range(_SWEEPS + 1):
        way = -1 if sweep % 2 else 1
        for column in columns[::way]:
            passed = (
                [m for m in neighbours[n] if way * (layers[n] - layers[m]) > 0] for n in column
            )
            wanted = np.array(
                [heights[m or [n]].mean() for n, m in zip(column, passed, strict=True)]
            )
            order, ranks = np.lexsort((heights[column], wanted)), np.arange(len(column))
            # Pushing them apart downwards and upwards, and taking the mean, keeps them centred.
            slack = wanted[order] - ranks
            down, up = np.maximum.accumulate(slack), np.minimum.accumulate(slack[::-1])[::-1]
            heights[np.array(column)[order]] = (down + up) / 2 + ranks
