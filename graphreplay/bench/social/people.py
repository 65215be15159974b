"""Persons, with their homes, studies, jobs, interests and friends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from graphreplay.bench.generators import Ids
from graphreplay.bench.social import draws, words
from graphreplay.bench.social.draws import DAY, END, START, Groups
from graphreplay.bench.social.network import Network, NodeTable
from graphreplay.bench.social.world import World

_BROWSERS = ["Firefox", "Chrome", "Internet Explorer", "Safari", "Opera"]
_DOMAINS = ["example.com", "example.org", "example.net", "mail.example", "post.example"]
_LANGUAGES = ["en", "zh", "es", "hi", "ar", "pt", "fr", "de", "ru", "ja", "tr", "ko", "it", "sw"]
_YEAR = 365 * DAY + DAY // 4

_FRIENDS = 41
"""Sought by a person on average. About 36 are left once repeated pairs are dropped."""


@dataclass(frozen=True, slots=True, eq=False)
class Related:
    """For each row of one table, some rows of another."""

    owners: Ids
    others: Ids
    groups: Groups

    @classmethod
    def of(cls, owners: Ids, others: Ids, count: int) -> Related:
        return cls(owners, others, Groups.by(owners, count))

    def pick(self, rng: Generator, owners: Ids) -> Ids:
        return self.others[self.groups.pick(rng, owners)]


@dataclass(frozen=True, slots=True, eq=False)
class People:
    table: NodeTable
    created: Ids
    countries: Ids
    interests: Related
    """Everyone has at least one."""
    friends: Related
    """Each friendship from both of its ends."""


def add_people(network: Network, rng: Generator, world: World, count: int) -> People:
    everyone = np.arange(count)
    countries = draws.zipf(rng, len(world.countries), count, 0.9)
    cities = world.cities.by_country.pick(rng, countries, skew=2)
    created = rng.integers(START, END - 90 * DAY, count)
    born = rng.integers(10 * 365, 20 * 365, count) * DAY
    table = _add_profiles(network, rng, countries, created, born)
    network.add_edges("IS_LOCATED_IN", (table, everyone), (world.cities.table, cities))
    _add_careers(network, rng, world, table, countries, 1970 + born // _YEAR)

    favourites = world.popular_tags(rng, count)
    fans = draws.weighted(rng, rng.exponential(1, count), 24 * count)
    fans, tags = draws.distinct_pairs(
        np.concatenate([everyone, fans]),
        np.concatenate([favourites, world.popular_tags(rng, len(fans))]),
    )
    network.add_edges("HAS_INTEREST", (table, fans), (world.tags, tags))

    firsts, seconds = _friendships(rng, cities, favourites)
    since = draws.later(rng, np.maximum(created[firsts], created[seconds]), 90 * DAY)
    network.add_edges("KNOWS", (table, firsts), (table, seconds), creationDate=since)
    friends = Related.of(np.append(firsts, seconds), np.append(seconds, firsts), count)
    return People(table, created, countries, Related.of(fans, tags, count), friends)


def _add_profiles(
    network: Network, rng: Generator, countries: Ids, created: Ids, born: Ids
) -> NodeTable:
    count = len(created)
    ids, first_names = draws.dated_ids(rng, created), words.common_names(rng, 1_200, count, 2)

    # A country's own language first, and then the most widely spoken ones.
    spoken = np.column_stack([countries % len(_LANGUAGES), np.tile(np.arange(4), (count, 1))])
    speaks = (rng.random(spoken.shape) < [1, 0.8, 0.1, 0.15, 0.1]) & (spoken != spoken[:, :1])
    speaks[:, 0] = True

    has_address = rng.random((count, len(_DOMAINS))) < 0.3
    has_address[np.arange(count), rng.integers(0, len(_DOMAINS), count)] = True
    owners, domains = np.nonzero(has_address)
    users = words.joined(pc.utf8_lower(first_names), words.digits(ids)).take(owners)
    addresses = words.joined(users, "@", pa.array(_DOMAINS).take(domains))

    return network.add_nodes(
        "Person",
        id=ids,
        firstName=first_names,
        lastName=words.common_names(rng, 2_000, count),
        gender=pa.array(["female", "male"]).take(rng.integers(0, 2, count)),
        birthday=born,
        creationDate=created,
        locationIP=words.addresses(rng, count),
        browserUsed=pa.array(_BROWSERS).take(draws.zipf(rng, len(_BROWSERS), count)),
        speaks=words.lists(pa.array(_LANGUAGES).take(spoken[speaks]), speaks.sum(axis=1)),
        email=words.lists(addresses, has_address.sum(axis=1)),
    )


def _add_careers(
    network: Network, rng: Generator, world: World, table: NodeTable, countries: Ids, born_in: Ids
) -> None:
    students = np.flatnonzero(rng.random(len(table)) < 0.8)
    schools = world.universities.by_country.pick(rng, countries[students], skew=6)
    years = born_in[students] + rng.integers(19, 24, len(students))
    network.add_edges(
        "STUDY_AT", (table, students), (world.universities.table, schools), classYear=years
    )
    workers = rng.integers(0, len(table), int(2.4 * len(table)))
    firms = world.companies.by_country.pick(rng, countries[workers], skew=2)
    workers, firms = draws.distinct_pairs(workers, firms)
    years = born_in[workers] + rng.integers(18, 24, len(workers))
    network.add_edges("WORK_AT", (table, workers), (world.companies.table, firms), workFrom=years)


def _friendships(rng: Generator, cities: Ids, favourites: Ids) -> tuple[Ids, Ids]:
    """Pairs of persons, each once: mostly neighbours, or fans of one tag, and a few strangers.

    Persons stand in a line, ordered by what they share. Each puts out a hand for every friend
    sought, further the more there are, and adjacent hands are joined. Friends therefore have
    friends in common, and degrees keep their skew.
    """
    count = len(cities)
    sociability = np.minimum(rng.lognormal(0, 1.15, count), 50) * (rng.random(count) > 0.03)
    reach = 8 + _FRIENDS * sociability / sociability.mean()
    hands = []
    for shared, share in ((cities, 0.45), (favourites, 0.45), (rng.permutation(count), 0.1)):
        places = np.argsort(np.lexsort((rng.random(count), shared)))
        owners = draws.weighted(rng, sociability, 2 * int(share * _FRIENDS * count / 2))
        hands.append(owners[np.argsort(rng.laplace(places[owners], reach[owners]) % count)])
    pairs = np.sort(np.concatenate(hands).reshape(-1, 2))
    return draws.distinct_pairs(*pairs[pairs[:, 0] != pairs[:, 1]].T)
