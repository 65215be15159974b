"""Forums: a wall for each person, photo albums and groups, with their members and tags."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from graphreplay.bench.generators import Ids
from graphreplay.bench.social import draws, words
from graphreplay.bench.social.draws import DAY
from graphreplay.bench.social.network import Network, NodeTable
from graphreplay.bench.social.people import People, Related
from graphreplay.bench.social.world import World


class Kind(IntEnum):
    WALL = 0
    ALBUM = 1
    GROUP = 2


@dataclass(frozen=True, slots=True, eq=False)
class Forums:
    table: NodeTable
    kinds: Ids
    created: Ids
    moderators: Ids
    topics: Related
    """Each has at least one."""
    circles: Related
    """The moderator and the members."""
    joined: Ids
    """When each row of `circles` joined."""


def add_forums(network: Network, rng: Generator, world: World, people: People) -> Forums:
    persons = len(people.table)
    activity = np.sqrt(people.friends.groups.sizes + 1)
    owners = [np.arange(persons), *(draws.weighted(rng, activity, n * persons) for n in (7, 1))]
    kinds = np.repeat(np.arange(len(Kind)), list(map(len, owners)))
    moderators = np.concatenate(owners)
    everything, is_wall = np.arange(len(kinds)), kinds == Kind.WALL
    opened = people.created[moderators]
    created = np.where(is_wall, opened, draws.later(rng, opened, 200 * DAY))

    subjects = people.interests.pick(rng, moderators)
    on_walls = people.interests  # a person's wall has the same row number as they do
    tagged, tags = draws.distinct_pairs(
        np.append(everything, on_walls.owners), np.append(subjects, on_walls.others)
    )
    table = network.add_nodes(
        "Forum",
        id=draws.dated_ids(rng, created),
        title=_titles(people, kinds, moderators, world.tags.data["name"].take(subjects)),
        creationDate=created,
    )
    network.add_edges("HAS_MODERATOR", (table, everything), (people.table, moderators))
    network.add_edges("HAS_TAG", (table, tagged), (world.tags, tags))

    forums, members = _memberships(rng, people, kinds, moderators)
    joined = draws.later(rng, np.maximum(created[forums], people.created[members]), 30 * DAY)
    network.add_edges("HAS_MEMBER", (table, forums), (people.table, members), joinDate=joined)
    circles = Related.of(np.append(everything, forums), np.append(moderators, members), len(table))
    topics = Related.of(tagged, tags, len(table))
    return Forums(table, kinds, created, moderators, topics, circles, np.append(created, joined))


def _titles(people: People, kinds: Ids, moderators: Ids, subjects: pa.Array) -> pa.Array:
    profiles = people.table.data
    owners = words.joined(profiles["firstName"], " ", profiles["lastName"]).take(moderators)
    titles = {
        Kind.WALL: words.joined("Wall of ", owners),
        Kind.ALBUM: words.joined("Album on ", subjects, " by ", owners),
        Kind.GROUP: words.joined("Group about ", subjects),
    }
    return pa.concat_arrays(titles[kind].filter(kinds == kind).combine_chunks() for kind in Kind)


def _memberships(rng: Generator, people: People, kinds: Ids, moderators: Ids) -> tuple[Ids, Ids]:
    """A wall has all of its owner's friends and an album some. A group has strangers too."""
    friends, persons = people.friends, len(people.table)
    popularity = friends.groups.sizes[moderators]
    shared = draws.weighted(rng, popularity * (kinds != Kind.WALL), 103 * persons)
    appeal = np.minimum(rng.lognormal(0, 1.4, len(kinds)), 100)
    public = draws.weighted(rng, appeal * (kinds == Kind.GROUP), 36 * persons)
    forums = np.concatenate([friends.owners, shared, public])
    members = np.concatenate(
        [
            friends.others,
            friends.pick(rng, moderators[shared]),
            draws.mixed(
                rng, 0.5, rng.choice(friends.others, len(public)), rng.choice(persons, len(public))
            ),
        ]
    )
    guests = members != moderators[forums]
    return draws.distinct_pairs(forums[guests], members[guests])
