"""A seeded social network, with the schema and proportions of LDBC's but none of its data.

It is made in four steps, each from the results of those before: the world (places, organisations
and tags), persons, forums and messages. The order of the random draws decides the data.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from graphreplay.bench.network import Ids, Network, NetworkNodes
from graphreplay.bench.social import sample
from graphreplay.bench.social.sample import DAY, END, HOUR, START, RowGroups
from graphreplay.bench.workloads import SOCIAL


class ForumKind(IntEnum):
    WALL = 0
    ALBUM = 1
    GROUP = 2


SMALLEST_SCALE = 0.005

_PERSONS = 10_000

_PLACES = {"Continent": 6, "Country": 110, "City": 1_350}
_ORGANISATIONS = {"Company": 1_600, "University": 6_400}
_TRADES = ["Freight", "Foods", "Metals", "Software", "Textiles", "Energy"]
_SCHOOLS = ["University", "College", "Institute", "Polytechnic", "Academy"]
_TAGS = 16_000
_TAG_CLASSES = 70

_BROWSERS = ["Firefox", "Chrome", "Internet Explorer", "Safari", "Opera"]
_DOMAINS = ["example.com", "example.org", "example.net", "mail.example", "post.example"]
_LANGUAGES = ["en", "zh", "es", "hi", "ar", "pt", "fr", "de", "ru", "ja", "tr", "ko", "it", "sw"]
_YEAR = 365 * DAY + DAY // 4

_FRIENDS = 41
"""Sought by a person on average. About 36 are left once repeated pairs are dropped."""

_POSTS = {ForumKind.WALL: 12, ForumKind.ALBUM: 74, ForumKind.GROUP: 14}
"""For each person. Those in albums are photos."""
_DIRECT_REPLIES = 100
"""For each person. Each further level of the reply trees is half the size of the one above."""


def generate(scale: float = 1, seed: int = 1) -> Network:
    """Scale 1 has about 3 million nodes and 17 million edges."""
    if not scale >= SMALLEST_SCALE:
        raise ValueError(f"the scale must be at least {SMALLEST_SCALE}, not {scale}")
    network, rng = Network(SOCIAL), np.random.default_rng(seed)
    world = _add_world(network, rng)
    people = _add_people(network, rng, world, round(_PERSONS * scale))
    forums = _add_forums(network, rng, world, people)
    MessageGenerator(network, rng, world, people, forums).add_messages()
    return network


@dataclass(frozen=True, slots=True, eq=False)
class NodesByCountry:
    """Nodes that each lie in a country."""

    table: NetworkNodes
    by_country: RowGroups


@dataclass(frozen=True, slots=True, eq=False)
class World:
    """The same size at every scale. In each table the first rows are the most popular."""

    countries: NetworkNodes
    cities: NodesByCountry
    companies: NodesByCountry
    universities: NodesByCountry
    tags: NetworkNodes

    def popular_tags(self, rng: Generator, count: int) -> Ids:
        return sample.zipf(rng, len(self.tags), count, 0.85)


def _add_world(network: Network, rng: Generator) -> World:
    names = sample.names(rng, sum(_PLACES.values()))
    continents, countries, cities = _add_named(network, rng, names, _PLACES, "Place")
    continent_of = rng.permutation(sample.covering(rng, len(continents), len(countries)))
    country_of = sample.covering(rng, len(countries), len(cities))
    _add_parents(network, "IS_PART_OF", countries, continents, continent_of)
    _add_parents(network, "IS_PART_OF", cities, countries, country_of)
    towns = NodesByCountry(cities, RowGroups.by(country_of, len(countries)))
    companies, universities = _add_organisations(network, rng, countries, towns)
    return World(countries, towns, companies, universities, _add_tags(network, rng))


def _add_organisations(
    network: Network, rng: Generator, countries: NetworkNodes, cities: NodesByCountry
) -> tuple[NodesByCountry, NodesByCountry]:
    endings = pa.concat_arrays(
        pa.array(choices).take(rng.integers(0, len(choices), count))
        for choices, count in zip((_TRADES, _SCHOOLS), _ORGANISATIONS.values(), strict=True)
    )
    names = sample.joined(sample.names(rng, len(endings)), "_", endings)
    companies, universities = _add_named(network, rng, names, _ORGANISATIONS, "Organisation")
    seats = sample.covering(rng, len(countries), len(companies))
    campuses = sample.covering(rng, len(countries), len(universities))
    _add_parents(network, "IS_LOCATED_IN", companies, countries, seats)
    towns = cities.by_country.pick(rng, campuses, skew=2)
    _add_parents(network, "IS_LOCATED_IN", universities, cities.table, towns)
    return (
        NodesByCountry(companies, RowGroups.by(seats, len(countries))),
        NodesByCountry(universities, RowGroups.by(campuses, len(countries))),
    )


def _add_tags(network: Network, rng: Generator) -> NetworkNodes:
    names = sample.joined(sample.common_names(rng, 2_000, _TAGS), "_", sample.names(rng, _TAGS))
    [tags] = _add_named(network, rng, names, {"Tag": _TAGS})
    [classes] = _add_named(
        network, rng, sample.names(rng, _TAG_CLASSES), {"TagClass": _TAG_CLASSES}
    )
    _add_parents(network, "HAS_TYPE", tags, classes, len(classes) - 1 - sample.zipf(rng, 60, _TAGS))
    children = np.arange(1, len(classes))
    network.add_edges("IS_SUBCLASS_OF", (classes, children), (classes, rng.integers(0, children)))
    return tags


def _add_named(
    network: Network, rng: Generator, names: pa.Array, counts: dict[str, int], *shared: str
) -> list[NetworkNodes]:
    """A table for each label in `counts`. They have the `shared` labels too, so no id repeats."""
    ids, urls = sample.sparse_ids(rng, len(names)), sample.joined("https://example.org/", names)
    tables, start = [], 0
    for label, count in counts.items():
        rows = slice(start, start := start + count)
        tables.append(
            network.add_nodes(label, *shared, id=ids[rows], name=names[rows], url=urls[rows])
        )
    return tables


def _add_parents(
    network: Network, type_: str, children: NetworkNodes, parents: NetworkNodes, rows: Ids
) -> None:
    network.add_edges(type_, (children, np.arange(len(children))), (parents, rows))


@dataclass(frozen=True, slots=True, eq=False)
class RelatedRows:
    """For each row of one table, some rows of another."""

    owners: Ids
    others: Ids
    groups: RowGroups

    @classmethod
    def of(cls, owners: Ids, others: Ids, count: int) -> RelatedRows:
        return cls(owners, others, RowGroups.by(owners, count))

    def pick(self, rng: Generator, owners: Ids) -> Ids:
        return self.others[self.groups.pick(rng, owners)]


@dataclass(frozen=True, slots=True, eq=False)
class People:
    table: NetworkNodes
    created: Ids
    countries: Ids
    interests: RelatedRows
    """Everyone has at least one."""
    friends: RelatedRows
    """Each friendship from both of its ends."""


def _add_people(network: Network, rng: Generator, world: World, count: int) -> People:
    everyone = np.arange(count)
    countries = sample.zipf(rng, len(world.countries), count, 0.9)
    cities = world.cities.by_country.pick(rng, countries, skew=2)
    created = rng.integers(START, END - 90 * DAY, count)
    born = rng.integers(10 * 365, 20 * 365, count) * DAY
    table = _add_profiles(network, rng, countries, created, born)
    network.add_edges("IS_LOCATED_IN", (table, everyone), (world.cities.table, cities))
    _add_careers(network, rng, world, table, countries, 1970 + born // _YEAR)

    favourites = world.popular_tags(rng, count)
    fans = sample.weighted(rng, rng.exponential(1, count), 24 * count)
    fans, tags = sample.distinct_pairs(
        np.concatenate([everyone, fans]),
        np.concatenate([favourites, world.popular_tags(rng, len(fans))]),
    )
    network.add_edges("HAS_INTEREST", (table, fans), (world.tags, tags))

    firsts, seconds = _friendships(rng, cities, favourites)
    since = sample.later(rng, np.maximum(created[firsts], created[seconds]), 90 * DAY)
    network.add_edges("KNOWS", (table, firsts), (table, seconds), creationDate=since)
    friends = RelatedRows.of(np.append(firsts, seconds), np.append(seconds, firsts), count)
    return People(table, created, countries, RelatedRows.of(fans, tags, count), friends)


def _add_profiles(
    network: Network, rng: Generator, countries: Ids, created: Ids, born: Ids
) -> NetworkNodes:
    count = len(created)
    ids, first_names = sample.dated_ids(rng, created), sample.common_names(rng, 1_200, count, 2)

    # A country's own language first, and then the most widely spoken ones.
    spoken = np.column_stack([countries % len(_LANGUAGES), np.tile(np.arange(4), (count, 1))])
    speaks = (rng.random(spoken.shape) < [1, 0.8, 0.1, 0.15, 0.1]) & (spoken != spoken[:, :1])
    speaks[:, 0] = True

    has_address = rng.random((count, len(_DOMAINS))) < 0.3
    has_address[np.arange(count), rng.integers(0, len(_DOMAINS), count)] = True
    owners, domains = np.nonzero(has_address)
    users = sample.joined(pc.utf8_lower(first_names), sample.digits(ids)).take(owners)
    addresses = sample.joined(users, "@", pa.array(_DOMAINS).take(domains))

    return network.add_nodes(
        "Person",
        id=ids,
        firstName=first_names,
        lastName=sample.common_names(rng, 2_000, count),
        gender=pa.array(["female", "male"]).take(rng.integers(0, 2, count)),
        birthday=born,
        creationDate=created,
        locationIP=sample.addresses(rng, count),
        browserUsed=pa.array(_BROWSERS).take(sample.zipf(rng, len(_BROWSERS), count)),
        speaks=sample.lists(pa.array(_LANGUAGES).take(spoken[speaks]), speaks.sum(axis=1)),
        email=sample.lists(addresses, has_address.sum(axis=1)),
    )


def _add_careers(
    network: Network,
    rng: Generator,
    world: World,
    table: NetworkNodes,
    countries: Ids,
    born_in: Ids,
) -> None:
    students = np.flatnonzero(rng.random(len(table)) < 0.8)
    schools = world.universities.by_country.pick(rng, countries[students], skew=6)
    years = born_in[students] + rng.integers(19, 24, len(students))
    network.add_edges(
        "STUDY_AT", (table, students), (world.universities.table, schools), classYear=years
    )
    workers = rng.integers(0, len(table), int(2.4 * len(table)))
    firms = world.companies.by_country.pick(rng, countries[workers], skew=2)
    workers, firms = sample.distinct_pairs(workers, firms)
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
        owners = sample.weighted(rng, sociability, 2 * int(share * _FRIENDS * count / 2))
        hands.append(owners[np.argsort(rng.laplace(places[owners], reach[owners]) % count)])
    pairs = np.sort(np.concatenate(hands).reshape(-1, 2))
    return sample.distinct_pairs(*pairs[pairs[:, 0] != pairs[:, 1]].T)


@dataclass(frozen=True, slots=True, eq=False)
class Forums:
    table: NetworkNodes
    kinds: Ids
    created: Ids
    moderators: Ids
    topics: RelatedRows
    """Each has at least one."""
    circles: RelatedRows
    """The moderator and the members."""
    joined: Ids
    """When each row of `circles` joined."""


def _add_forums(network: Network, rng: Generator, world: World, people: People) -> Forums:
    persons = len(people.table)
    activity = np.sqrt(people.friends.groups.sizes + 1)
    owners = [np.arange(persons), *(sample.weighted(rng, activity, n * persons) for n in (7, 1))]
    kinds = np.repeat(np.arange(len(ForumKind)), list(map(len, owners)))
    moderators = np.concatenate(owners)
    everything, is_wall = np.arange(len(kinds)), kinds == ForumKind.WALL
    opened = people.created[moderators]
    created = np.where(is_wall, opened, sample.later(rng, opened, 200 * DAY))

    subjects = people.interests.pick(rng, moderators)
    on_walls = people.interests  # a person's wall has the same row number as they do
    tagged, tags = sample.distinct_pairs(
        np.append(everything, on_walls.owners), np.append(subjects, on_walls.others)
    )
    table = network.add_nodes(
        "Forum",
        id=sample.dated_ids(rng, created),
        title=_titles(people, kinds, moderators, world.tags.data["name"].take(subjects)),
        creationDate=created,
    )
    network.add_edges("HAS_MODERATOR", (table, everything), (people.table, moderators))
    network.add_edges("HAS_TAG", (table, tagged), (world.tags, tags))

    forums, members = _memberships(rng, people, kinds, moderators)
    joined = sample.later(rng, np.maximum(created[forums], people.created[members]), 30 * DAY)
    network.add_edges("HAS_MEMBER", (table, forums), (people.table, members), joinDate=joined)
    circles = RelatedRows.of(
        np.append(everything, forums), np.append(moderators, members), len(table)
    )
    topics = RelatedRows.of(tagged, tags, len(table))
    return Forums(table, kinds, created, moderators, topics, circles, np.append(created, joined))


def _titles(people: People, kinds: Ids, moderators: Ids, subjects: pa.Array) -> pa.Array:
    profiles = people.table.data
    owners = sample.joined(profiles["firstName"], " ", profiles["lastName"]).take(moderators)
    titles = {
        ForumKind.WALL: sample.joined("Wall of ", owners),
        ForumKind.ALBUM: sample.joined("Album on ", subjects, " by ", owners),
        ForumKind.GROUP: sample.joined("Group about ", subjects),
    }
    return pa.concat_arrays(
        titles[kind].filter(kinds == kind).combine_chunks() for kind in ForumKind
    )


def _memberships(rng: Generator, people: People, kinds: Ids, moderators: Ids) -> tuple[Ids, Ids]:
    """A wall has all of its owner's friends and an album some. A group has strangers too."""
    friends, persons = people.friends, len(people.table)
    popularity = friends.groups.sizes[moderators]
    shared = sample.weighted(rng, popularity * (kinds != ForumKind.WALL), 103 * persons)
    appeal = np.minimum(rng.lognormal(0, 1.4, len(kinds)), 100)
    public = sample.weighted(rng, appeal * (kinds == ForumKind.GROUP), 36 * persons)
    forums = np.concatenate([friends.owners, shared, public])
    members = np.concatenate(
        [
            friends.others,
            friends.pick(rng, moderators[shared]),
            sample.mixed(
                rng, 0.5, rng.choice(friends.others, len(public)), rng.choice(persons, len(public))
            ),
        ]
    )
    guests = members != moderators[forums]
    return sample.distinct_pairs(forums[guests], members[guests])


@dataclass(frozen=True, slots=True, eq=False)
class Messages:
    forums: Ids
    authors: Ids
    created: Ids

    def __len__(self) -> int:
        return len(self.forums)


@dataclass(frozen=True, slots=True, eq=False)
class MessageGenerator:
    """Adds the messages to a network that has everything else."""

    network: Network
    rng: Generator
    world: World
    people: People
    forums: Forums

    def add_messages(self) -> None:
        posts = self._posts()
        is_text = self.forums.kinds[posts.forums] != ForumKind.ALBUM
        comments, parents = self._comments(posts, is_text)
        ids = sample.dated_ids(self.rng, np.append(posts.created, comments.created))
        post_table = self._add_posts(posts, ids[: len(posts)], is_text)
        comment_table = self._add_comments(comments, ids[len(posts) :])
        direct, nested = np.flatnonzero(parents < len(posts)), np.flatnonzero(parents >= len(posts))
        for replies, parent in (
            (direct, (post_table, parents[direct])),
            (nested, (comment_table, parents[nested] - len(posts))),
        ):
            self.network.add_edges("REPLY_OF", (comment_table, replies), parent)

    def _posts(self) -> Messages:
        rng, forums = self.rng, self.forums
        sizes = forums.circles.groups.sizes
        busy = np.where(forums.kinds == ForumKind.ALBUM, rng.random(len(sizes)), sizes)
        homes = np.concatenate(
            [
                sample.weighted(rng, busy * (forums.kinds == kind), each * len(self.people.table))
                for kind, each in _POSTS.items()
            ]
        )
        members, joined = self._visitors(homes)
        in_group = forums.kinds[homes] == ForumKind.GROUP
        authors = np.where(in_group, members, forums.moderators[homes])
        earliest = np.where(in_group, joined, forums.created[homes])
        photos, texts = (sample.later(rng, earliest, wait) for wait in (HOUR, 200 * DAY))
        return Messages(
            homes, authors, np.where(forums.kinds[homes] == ForumKind.ALBUM, photos, texts)
        )

    def _comments(self, posts: Messages, is_text: NDArray[np.bool]) -> tuple[Messages, Ids]:
        """The comments, and their parents as rows of the posts followed by the comments."""
        above, first, open_to_replies = posts, 0, is_text
        count = _DIRECT_REPLIES * len(self.people.table)
        levels, parents = [], []
        while count:
            appeal = self.rng.lognormal(0, 1, len(above)) * open_to_replies
            answered = sample.weighted(self.rng, appeal, count)
            homes = above.forums[answered]
            authors, joined = self._visitors(homes)
            created = sample.later(self.rng, np.maximum(above.created[answered], joined), 6 * HOUR)
            levels.append(Messages(homes, authors, created))
            parents.append(first + answered)
            above, first, open_to_replies = levels[-1], first + len(above), np.ones(count, bool)
            count //= 2
        comments = Messages(
            np.concatenate([level.forums for level in levels]),
            np.concatenate([level.authors for level in levels]),
            np.concatenate([level.created for level in levels]),
        )
        return comments, np.concatenate(parents)

    def _add_posts(self, posts: Messages, ids: Ids, is_text: NDArray[np.bool]) -> NetworkNodes:
        nothing = pa.scalar(None, pa.string())
        sentences = self.rng.geometric(0.4, len(posts)) * is_text
        content = pc.if_else(is_text, sample.texts(self.rng, sentences), nothing)
        languages = pc.list_element(self.people.table.data["speaks"], 0).take(posts.authors)
        table = self.network.add_nodes(
            "Post",
            "Message",
            id=ids,
            imageFile=pc.if_else(
                is_text, nothing, sample.joined("img", sample.digits(ids), ".jpg")
            ),
            **self._origins(posts),
            language=pc.if_else(is_text, languages, nothing),
            content=content,
            length=pc.utf8_length(content).fill_null(0).cast(pa.int64()),
        )
        rows = np.arange(len(posts))
        self.network.add_edges("CONTAINER_OF", (self.forums.table, posts.forums), (table, rows))
        self._add_authors(table, posts)
        self._add_tags(table, posts, is_text, 0.77)
        self._add_likes(table, posts, 0.88)
        return table

    def _add_comments(self, comments: Messages, ids: Ids) -> NetworkNodes:
        is_long = self.rng.random(len(comments)) < 0.35
        content = sample.texts(self.rng, self.rng.geometric(0.55, len(comments)) * is_long)
        table = self.network.add_nodes(
            "Comment",
            "Message",
            id=ids,
            **self._origins(comments),
            content=content,
            length=pc.utf8_length(content).cast(pa.int64()),
        )
        self._add_authors(table, comments)
        self._add_tags(table, comments, is_long, 1.5)
        self._add_likes(table, comments, 0.8)
        return table

    def _origins(self, messages: Messages) -> dict[str, pa.Array]:
        profiles = self.people.table.data
        return {
            "creationDate": pa.array(messages.created),
            "locationIP": profiles["locationIP"].take(messages.authors),
            "browserUsed": profiles["browserUsed"].take(messages.authors),
        }

    def _add_authors(self, table: NetworkNodes, messages: Messages) -> None:
        """Who wrote each message, and where: nearly always in their own country."""
        rows, countries = np.arange(len(messages)), self.world.countries
        abroad = self.rng.integers(0, len(countries), len(rows))
        places = sample.mixed(self.rng, 0.95, self.people.countries[messages.authors], abroad)
        self.network.add_edges("HAS_CREATOR", (table, rows), (self.people.table, messages.authors))
        self.network.add_edges("IS_LOCATED_IN", (table, rows), (countries, places))

    def _add_tags(
        self, table: NetworkNodes, messages: Messages, taggable: NDArray[np.bool], each: float
    ) -> None:
        tagged = sample.weighted(self.rng, taggable, int(each * len(messages)))
        topics = self.forums.topics.pick(self.rng, messages.forums[tagged])
        tags = sample.mixed(self.rng, 0.35, topics, self.world.popular_tags(self.rng, len(tagged)))
        tagged, tags = sample.distinct_pairs(tagged, tags)
        self.network.add_edges("HAS_TAG", (table, tagged), (self.world.tags, tags))

    def _add_likes(self, table: NetworkNodes, messages: Messages, each: float) -> None:
        circles = self.forums.circles
        audience = np.sqrt(circles.groups.sizes[messages.forums] - 1)
        appeal = audience * np.minimum(self.rng.lognormal(0, 1.7, len(messages)), 300)
        liked = sample.weighted(self.rng, appeal, int(each * len(messages)))
        liked, seats = sample.distinct_pairs(
            liked, circles.groups.pick(self.rng, messages.forums[liked])
        )
        earliest = np.maximum(messages.created[liked], self.forums.joined[seats])
        self.network.add_edges(
            "LIKES",
            (self.people.table, circles.others[seats]),
            (table, liked),
            creationDate=sample.later(self.rng, earliest, 2 * DAY),
        )

    def _visitors(self, forums: Ids) -> tuple[Ids, Ids]:
        """Someone from each of these forums, and when they joined it."""
        seats = self.forums.circles.groups.pick(self.rng, forums)
        return self.forums.circles.others[seats], self.forums.joined[seats]
