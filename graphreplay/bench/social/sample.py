"""Random columns: indices, times, ids, and invented names and text, of which some is not ASCII."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from graphreplay.bench.network import Ids

HOUR = 3_600_000
DAY = 24 * HOUR
START = 1_262_304_000_000
"""The network opens with 2010, in epoch milliseconds."""
END = 1_356_998_400_000
"""Everything has happened by the end of 2012."""

# All have two letters, so different sequences of them spell different words.
_SYLLABLES = [c + v for c in "bdfghklmnprstvz" for v in "aeiou"] + ["lé", "mü", "ño", "ša", "ør"]
_VOCABULARY = 5_000
_SENTENCES = 20_000


@dataclass(frozen=True, slots=True, eq=False)
class RowGroups:
    """The rows of a table, grouped by a column of small integers."""

    rows: Ids
    starts: Ids
    sizes: Ids

    @classmethod
    def by(cls, keys: Ids, count: int) -> RowGroups:
        sizes = np.bincount(keys, minlength=count)
        return cls(np.argsort(keys, kind="stable"), np.cumsum(sizes) - sizes, sizes)

    def pick(self, rng: Generator, keys: Ids, skew: float = 1) -> Ids:
        """A row of each key's group, which has to have one. Skew over 1 favours the first rows."""
        places = (rng.random(len(keys)) ** skew * self.sizes[keys]).astype(np.int64)
        picked: Ids = self.rows[self.starts[keys] + places]
        return picked


def weighted(rng: Generator, weights: NDArray[Any], count: int) -> Ids:
    """Indices in proportion to their weights, in ascending order."""
    return np.repeat(np.arange(len(weights)), rng.multinomial(count, weights / weights.sum()))


def zipf(rng: Generator, choices: int, count: int, exponent: float = 1) -> Ids:
    """Indices in random order, of which the lowest are the most frequent."""
    return rng.permutation(weighted(rng, np.arange(1.0, choices + 1) ** -exponent, count))


def covering(rng: Generator, choices: int, count: int) -> Ids:
    """Like `zipf`, but in ascending order and with every index at least once."""
    return np.sort(np.concatenate([np.arange(choices), zipf(rng, choices, count - choices)]))


def mixed(rng: Generator, share: float, these: Ids, others: Ids) -> Ids:
    """Each row from `these` with the chance `share`, and else from `others`."""
    return np.where(rng.random(len(these)) < share, these, others)


def distinct_pairs(firsts: Ids, seconds: Ids) -> tuple[Ids, Ids]:
    """Each pair once, sorted."""
    pairs = np.sort(firsts << 32 | seconds)
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pairs >> 32, pairs & 0xFFFF_FFFF


def later(rng: Generator, times: Ids, typical_wait: int) -> Ids:
    """A time after each of these, and before the END."""
    waits = rng.exponential(typical_wait, len(times)).astype(np.int64)
    return times + waits % (END - times)


def sparse_ids(rng: Generator, count: int, periods: Ids | int = 0) -> Ids:
    """Distinct ids with gaps between them, and with their period in the high bits."""
    return np.cumsum(rng.integers(1, 4, count)) + (periods << 36)


def dated_ids(rng: Generator, created: Ids) -> Ids:
    return sparse_ids(rng, len(created), (created - START) // (60 * DAY))


def joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def digits(numbers: Ids) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def lists(values: pa.Array, sizes: Ids) -> pa.Array:
    """Cut values into consecutive lists of these sizes."""
    return pa.ListArray.from_arrays(np.cumulative_sum(sizes, include_initial=True), values)


def words(rng: Generator, count: int, syllables: int) -> pa.Array:
    """Distinct words in lower case."""
    shape = (len(_SYLLABLES),) * syllables
    numbers = rng.choice(len(_SYLLABLES) ** syllables, count, replace=False)
    return joined(*map(pa.array(_SYLLABLES).take, np.unravel_index(numbers, shape)))


def names(rng: Generator, count: int, syllables: int = 3) -> pa.Array:
    """Distinct capitalised words."""
    return pc.utf8_capitalize(words(rng, count, syllables))


def common_names(rng: Generator, choices: int, count: int, syllables: int = 3) -> pa.Array:
    """Names that repeat, a few of them often."""
    return names(rng, choices, syllables).take(zipf(rng, choices, count, 0.7))


def addresses(rng: Generator, count: int) -> pa.Array:
    """Strings in the form of IPv4 addresses."""
    return pc.binary_join_element_wise(*map(digits, rng.integers(1, 224, (4, count))), ".")


def texts(rng: Generator, sentence_counts: Ids) -> pa.Array:
    """A text of so many sentences for each count. With none, it is a one-word remark."""
    sizes = rng.integers(3, 10, _SENTENCES)
    used = words(rng, _VOCABULARY, 3).take(zipf(rng, _VOCABULARY, int(sizes.sum())))
    sentences = joined(pc.utf8_capitalize(pc.binary_join(lists(used, sizes), " ")), ".")
    drawn = sentences.take(rng.integers(0, _SENTENCES, sentence_counts.sum()))
    remarks = pa.concat_arrays([words(rng, 8, syllables) for syllables in (1, 2, 3)])
    return pc.if_else(
        sentence_counts > 0,
        pc.binary_join(lists(drawn, sentence_counts), " "),
        remarks.take(rng.integers(0, len(remarks), len(sentence_counts))),
    )
