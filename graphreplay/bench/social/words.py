"""Invented names and text, as Arrow strings. Some letters are not ASCII."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from graphreplay.bench.generators import Ids
from graphreplay.bench.social.draws import zipf

# All have two letters, so different sequences of them spell different words.
_SYLLABLES = [c + v for c in "bdfghklmnprstvz" for v in "aeiou"] + ["lé", "mü", "ño", "ša", "ør"]
_VOCABULARY = 5_000
_SENTENCES = 20_000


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
