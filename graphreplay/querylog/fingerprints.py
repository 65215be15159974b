"""Fingerprints of whole columns of values, in NumPy.

The print of a value is a hash of its exact parts, and a number that moves only slightly when its
inexact floats do. Logs hold sums of prints, so changing one here needs a new version of the format.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
Integers = NDArray[np.int64]

_SHIFT = np.uint64(32)
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


class Fingerprints(NamedTuple):
    exact: Hashes
    """Zero for a null."""
    inexact: NDArray[np.float64]

    def take(self, rows: Any) -> Fingerprints:
        return Fingerprints(self.exact[rows], self.inexact[rows])


def nulls(count: int) -> Fingerprints:
    return Fingerprints(np.zeros(count, np.uint64), np.zeros(count))


def scattered(count: int, parts: Iterable[tuple[Any, Fingerprints]]) -> Fingerprints:
    """Each part in its rows, and nulls in the rest."""
    whole = nulls(count)
    for rows, part in parts:
        whole.exact[rows], whole.inexact[rows] = part
    return whole


def concatenated(parts: Sequence[Fingerprints]) -> Fingerprints:
    if len(parts) == 1:
        return parts[0]
    return Fingerprints(*map(np.concatenate, zip(nulls(0), *parts, strict=True)))


def words(kind: str, values: NDArray[Any]) -> Fingerprints:
    """Values that 64 bits tell apart."""
    return Fingerprints(_mixed(values.astype(np.uint64) ^ _salt(kind)), np.zeros(len(values)))


def floats(values: NDArray[np.float64], *, rounded: bool) -> Fingerprints:
    values = np.where(np.isnan(values), np.nan, values) + 0.0  # one NaN, and one zero
    if not rounded:
        return words("float", values.view(np.uint64))
    finite = np.isfinite(values)
    exact = words("float", np.where(finite, 0.0, values).view(np.uint64)).exact
    # An error in this is a relative one in a large float, and an absolute one in a small float.
    return Fingerprints(exact, np.arcsinh(np.where(finite, values, 0.0)))


def texts(kind: str, data: Any, starts: Integers, sizes: Integers) -> Fingerprints:
    """Runs of the bytes in `data`, taken eight at a time."""
    padded = np.concatenate([np.frombuffer(data, np.uint8), np.zeros(8, np.uint8)])
    counts = (sizes + 7) // 8
    places = places_in(counts)
    left = np.minimum(np.repeat(sizes, counts) - 8 * places, 8)
    pieces = unaligned(padded, "<u8")[np.repeat(starts, counts) + 8 * places] & _LOW_BYTES[left]
    sums = _sums(_mixed(_mixed(pieces) + places.astype(np.uint64)), counts)
    return words(kind, sums + sizes.astype(np.uint64))


def lists(items: Fingerprints, sizes: Integers, *, shuffled: bool) -> Fingerprints:
    """Each list has the next `sizes` of the items."""
    placed = numbered(items, np.zeros(len(items.exact), np.int64) if shuffled else places_in(sizes))
    exact = words("list", _sums(placed.exact, sizes)).exact
    return Fingerprints(exact, _sums(placed.inexact * (1 + fractions(placed.exact)), sizes))


def records(
    kind: str, count: int, fields: Mapping[str, Fingerprints], *, sparse: bool = False
) -> Fingerprints:
    """The order of the fields does not count. If `sparse`, nor does one that is null."""
    exact, inexact = nulls(count)
    for name, field in fields.items():
        named = _mixed(field.exact ^ (salt := _salt(name)))
        exact += np.where(field.exact, named, 0) if sparse else named
        inexact += field.inexact * (1 + int(salt) / 2**64)
    return Fingerprints(_mixed(exact ^ _salt(kind)), inexact)


def numbered(values: Fingerprints, numbers: Integers) -> Fingerprints:
    """Each value together with a number."""
    return Fingerprints(
        _mixed(values.exact + (numbers + 1).astype(np.uint64) * _ODD[1]), values.inexact
    )


def fractions(hashes: Hashes) -> NDArray[np.float64]:
    return hashes.astype(np.float64) * 2.0**-64


def places_in(sizes: Integers) -> Integers:
    """For runs of these sizes, the place of each item in its run."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def unaligned(data: Any, dtype: str) -> NDArray[Any]:
    """The value that starts at each byte."""
    count = max(0, len(data) - np.dtype(dtype).itemsize + 1)
    return np.ndarray(count, dtype, data, 0, 1)


def _sums(values: NDArray[Any], sizes: Integers) -> NDArray[Any]:
    sums, filled = np.zeros(len(sizes), values.dtype), sizes > 0
    sums[filled] = np.add.reduceat(values, (np.cumsum(sizes) - sizes)[filled])
    return sums


def _mixed(values: Hashes) -> Hashes:
    for factor in _ODD:
        values = (values ^ values >> _SHIFT) * factor
    return values ^ values >> _SHIFT


@lru_cache(4096)
def _salt(name: str) -> np.uint64:
    digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))
