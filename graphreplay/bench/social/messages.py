"""Posts, the trees of comments under them, and the likes and tags of both."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from graphreplay.bench.generators import Ids
from graphreplay.bench.social import draws, words
from graphreplay.bench.social.draws import DAY, HOUR
from graphreplay.bench.social.forums import Forums, Kind
from graphreplay.bench.social.network import Network, NodeTable
from graphreplay.bench.social.people import People
from graphreplay.bench.social.world import World

_POSTS = {Kind.WALL: 12, Kind.ALBUM: 74, Kind.GROUP: 14}
"""For each person. Those in albums are photos."""
_DIRECT_REPLIES = 100
"""For each person. Each further level of the reply trees is half the size of the one above."""


@dataclass(frozen=True, slots=True, eq=False)
class Messages:
    forums: Ids
    authors: Ids
    created: Ids

    def __len__(self) -> int:
        return len(self.forums)


@dataclass(frozen=True, slots=True, eq=False)
class Writer:
    """Adds the messages to a network that has everything else."""

    network: Network
    rng: Generator
    world: World
    people: People
    forums: Forums

    def add_messages(self) -> None:
        posts = self._posts()
        is_text = self.forums.kinds[posts.forums] != Kind.ALBUM
        comments, parents = self._comments(posts, is_text)
        ids = draws.dated_ids(self.rng, np.append(posts.created, comments.created))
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
        busy = np.where(forums.kinds == Kind.ALBUM, rng.random(len(sizes)), sizes)
        homes = np.concatenate(
            [
                draws.weighted(rng, busy * (forums.kinds == kind), each * len(self.people.table))
                for kind, each in _POSTS.items()
            ]
        )
        members, joined = self._visitors(homes)
        in_group = forums.kinds[homes] == Kind.GROUP
        authors = np.where(in_group, members, forums.moderators[homes])
        earliest = np.where(in_group, joined, forums.created[homes])
        photos, texts = (draws.later(rng, earliest, wait) for wait in (HOUR, 200 * DAY))
        return Messages(homes, authors, np.where(forums.kinds[homes] == Kind.ALBUM, photos, texts))

    def _comments(self, posts: Messages, is_text: NDArray[np.bool]) -> tuple[Messages, Ids]:
        """The comments, and their parents as rows of the posts followed by the comments."""
        above, first, open_to_replies = posts, 0, is_text
        count = _DIRECT_REPLIES * len(self.people.table)
        levels, parents = [], []
        while count:
            appeal = self.rng.lognormal(0, 1, len(above)) * open_to_replies
            answered = draws.weighted(self.rng, appeal, count)
            homes = above.forums[answered]
            authors, joined = self._visitors(homes)
            created = draws.later(self.rng, np.maximum(above.created[answered], joined), 6 * HOUR)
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

    def _add_posts(self, posts: Messages, ids: Ids, is_text: NDArray[np.bool]) -> NodeTable:
        nothing = pa.scalar(None, pa.string())
        sentences = self.rng.geometric(0.4, len(posts)) * is_text
        content = pc.if_else(is_text, words.texts(self.rng, sentences), nothing)
        languages = pc.list_element(self.people.table.data["speaks"], 0).take(posts.authors)
        table = self.network.add_nodes(
            "Post",
            "Message",
            id=ids,
            imageFile=pc.if_else(is_text, nothing, words.joined("img", words.digits(ids), ".jpg")),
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

    def _add_comments(self, comments: Messages, ids: Ids) -> NodeTable:
        is_long = self.rng.random(len(comments)) < 0.35
        content = words.texts(self.rng, self.rng.geometric(0.55, len(comments)) * is_long)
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

    def _add_authors(self, table: NodeTable, messages: Messages) -> None:
        """Who wrote each message, and where: nearly always in their own country."""
        rows, countries = np.arange(len(messages)), self.world.countries
        abroad = self.rng.integers(0, len(countries), len(rows))
        places = draws.mixed(self.rng, 0.95, self.people.countries[messages.authors], abroad)
        self.network.add_edges("HAS_CREATOR", (table, rows), (self.people.table, messages.authors))
        self.network.add_edges("IS_LOCATED_IN", (table, rows), (countries, places))

    def _add_tags(
        self, table: NodeTable, messages: Messages, taggable: NDArray[np.bool], each: float
    ) -> None:
        tagged = draws.weighted(self.rng, taggable, int(each * len(messages)))
        topics = self.forums.topics.pick(self.rng, messages.forums[tagged])
        tags = draws.mixed(self.rng, 0.35, topics, self.world.popular_tags(self.rng, len(tagged)))
        tagged, tags = draws.distinct_pairs(tagged, tags)
        self.network.add_edges("HAS_TAG", (table, tagged), (self.world.tags, tags))

    def _add_likes(self, table: NodeTable, messages: Messages, each: float) -> None:
        circles = self.forums.circles
        audience = np.sqrt(circles.groups.sizes[messages.forums] - 1)
        appeal = audience * np.minimum(self.rng.lognormal(0, 1.7, len(messages)), 300)
        liked = draws.weighted(self.rng, appeal, int(each * len(messages)))
        liked, seats = draws.distinct_pairs(
            liked, circles.groups.pick(self.rng, messages.forums[liked])
        )
        earliest = np.maximum(messages.created[liked], self.forums.joined[seats])
        self.network.add_edges(
            "LIKES",
            (self.people.table, circles.others[seats]),
            (table, liked),
            creationDate=draws.later(self.rng, earliest, 2 * DAY),
        )

    def _visitors(self, forums: Ids) -> tuple[Ids, Ids]:
        """Someone from each of these forums, and when they joined it."""
        seats = self.forums.circles.groups.pick(self.rng, forums)
        return self.forums.circles.others[seats], self.forums.joined[seats]
