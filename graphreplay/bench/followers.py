"""A seeded graph of members, who follow each other, live in towns and like topics."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from graphreplay.bench.generators import Weights, codes, ranked, weighted
from graphreplay.bench.network import Ids, Network
from graphreplay.bench.workloads import FOLLOWERS

_NODES, _EDGES, _TOWNS = 100_000, 1_500_000, 2_000
_TOWNS_IN_REGION = 20

_COUNTRIES = ["India", "Brazil", "Japan", "Germany", "Kenya"]
# These two are in order of frequency.
_PLANS = ["free", "plus", "family"]
_TOPICS = [
    *("Music", "Football", "Cooking", "Film", "Travel", "Cycling", "Gardening", "Chess"),
    *("History", "Running", "Poetry", "Sailing", "Birds", "Pottery", "Opera", "Fencing"),
]


def generate(scale: float = 1, seed: int = 1) -> Network:
    """Scale 1 has 100,000 nodes and 1.5 million edges, with no self-loops or parallel edges."""
    network, rng = Network(FOLLOWERS), np.random.default_rng(seed)
    places = np.arange(round(_TOWNS * scale))
    count = round(_NODES * scale) - len(places) - len(_TOPICS)
    regions = places % max(len(_COUNTRIES), len(places) // _TOWNS_IN_REGION)
    members = network.add_nodes(
        "Member",
        name=codes("Member ", rng.permutation(count)),
        age=rng.integers(16, 80, count),
        plan=ranked(rng, _PLANS, count),
    )
    towns = network.add_nodes(
        "Town",
        name=codes("Town ", places),
        region=codes("Region ", regions),
        country=np.take(_COUNTRIES, regions % len(_COUNTRIES)),
    )
    topics = network.add_nodes("Topic", name=_TOPICS)

    fans, liked = _pairs(rng, np.ones(count), 1 / np.arange(1, len(topics) + 1), 2 * count)
    activity, fame = rng.lognormal(0, 1, count), rng.lognormal(0, 1.5, count)
    sources, targets = _pairs(rng, activity, fame, round(_EDGES * scale) - 3 * count)
    network.add_edges("FOLLOWS", (members, sources), (members, targets))
    homes = weighted(rng, 1 / (places + 1), count)
    network.add_edges("LIVES_IN", (members, np.arange(count)), (towns, homes))
    network.add_edges("LIKES", (members, fans), (topics, liked))
    return network


def _pairs(rng: Generator, sources: Weights, targets: Weights, size: int) -> tuple[Ids, Ids]:
    """Distinct pairs of unequal numbers, drawn by these weights, in random order."""
    first, second = (weighted(rng, weights, 2 * size) for weights in (sources, targets))
    distinct = np.unique((first * len(targets) + second)[first != second])
    return np.divmod(rng.permutation(distinct)[:size], len(targets))
