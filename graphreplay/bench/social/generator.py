"""A seeded social network, with the schema and proportions of LDBC's but none of its data."""

from __future__ import annotations

import numpy as np

from graphreplay.bench.social.forums import add_forums
from graphreplay.bench.social.messages import Writer
from graphreplay.bench.social.network import Network
from graphreplay.bench.social.people import add_people
from graphreplay.bench.social.world import add_world

SMALLEST_SCALE = 0.005

_PERSONS = 10_000


def generate(scale: float = 1, seed: int = 1) -> Network:
    """Scale 1 has about 3 million nodes and 17 million edges."""
    if not scale >= SMALLEST_SCALE:
        raise ValueError(f"the scale must be at least {SMALLEST_SCALE}, not {scale}")
    network, rng = Network(), np.random.default_rng(seed)
    world = add_world(network, rng)
    people = add_people(network, rng, world, round(_PERSONS * scale))
    forums = add_forums(network, rng, world, people)
    Writer(network, rng, world, people, forums).add_messages()
    return network
