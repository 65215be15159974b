"""Stable sorts on the host. NumPy sorts values several times as fast as it finds their order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common.threads import in_parallel, morsels

Integers = NDArray[np.integer[Any]]

_MOST_PARTITIONS = 255  # a partition's number is a byte, which NumPy orders in one radix pass
_STRADDLES = 255
_SAMPLES_FOR_A_PARTITION = 64
_PREFIX_BITS = 14


def stable_order(keys: Integers) -> NDArray[np.int64]:
    """`argsort`, with ties in their given order, for under 2**32 keys that are not negative."""
    if not len(keys):
        return np.zeros(0, np.int64)
    low, place_bits = int(keys.min()), (len(keys) - 1).bit_length()
    if (int(keys.max()) - low).bit_length() + place_bits > 64:
        order = stable_order(keys.astype(np.uint32))
        return order[stable_order((keys >> 32).astype(np.uint32)[order])]
    packed = (keys - low).astype(np.int64, copy=False).view(np.uint64)
    packed <<= place_bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= (1 << place_bits) - 1
    return packed.view(np.int64)


def sort_pairs(firsts: Integers, seconds: Integers, limit: int) -> tuple[Integers, ...]:
    """Both in stable order by first and then by second, and the row that each pair came from.

    A sample sort of numbers below `limit`: each morsel is partitioned by ranges of pairs, and then
    each partition is sorted.
    """
    count, bits, spans = len(firsts), limit.bit_length(), morsels(len(firsts))
    if len(spans) == 1:
        order = stable_order(_packed(firsts, seconds, bits))
        return firsts[order], seconds[order], order.astype(np.uint32)

    parts = min(len(spans), _MOST_PARTITIONS)
    step = count // (parts * _SAMPLES_FOR_A_PARTITION) or 1
    partitions_of = _partitioner(_packed(firsts[::step], seconds[::step], bits), parts, 2 * bits)
    pairs, rows = np.empty(count, np.int64), np.empty(count, np.uint32)

    def partition(span: slice) -> Integers:
        numbers = partitions_of(own := _packed(firsts[span], seconds[span], bits))
        order = numbers.argsort(kind="stable")
        pairs[span] = own.take(order)
        np.add(order, span.start, out=rows[span], casting="unsafe")
        return np.diff(numbers.searchsorted(np.arange(parts + 1, dtype=np.uint8), sorter=order))

    sizes = np.array(in_parallel(partition, spans))
    run_starts, starts = np.append(0, sizes.cumsum()), np.append(0, sizes.sum(axis=0).cumsum())
    results = np.empty_like(firsts), np.empty_like(seconds), np.empty_like(rows)

    def sort(part: int) -> None:
        runs = np.arange(part, sizes.size, parts)
        own_firsts, own_seconds, own_rows = (r[starts[part] : starts[part + 1]] for r in results)
        order = stable_order(own := _joined(pairs, run_starts, runs))
        own = own.take(order)
        np.right_shift(own, bits, out=own_firsts, casting="unsafe")
        np.bitwise_and(own, (1 << bits) - 1, out=own_seconds, casting="unsafe")
        own_rows[:] = _joined(rows, run_starts, runs).take(order)

    in_parallel(sort, range(parts))
    return results


def _packed(firsts: Integers, seconds: Integers, bits: int) -> NDArray[np.int64]:
    packed = np.left_shift(firsts, bits, dtype=np.int64)
    packed |= seconds
    return packed


def _partitioner(sample: Integers, parts: int, bits: int) -> Callable[[Integers], Integers]:
    """Gives the partition of each `bits`-bit value. The partitions share the sample evenly."""
    splitters = np.sort(sample)[np.arange(1, parts) * len(sample) // parts]
    # A binary search is slow, and the leading bits decide for all values but those near a splitter.
    shift = max(bits - _PREFIX_BITS, 0)
    by_prefix = (splitters >> shift).searchsorted(np.arange(1 << _PREFIX_BITS)).astype(np.uint8)
    by_prefix[splitters >> shift] = _STRADDLES

    def partitions_of(values: Integers) -> Integers:
        numbers = by_prefix.take(values >> shift)
        undecided = np.flatnonzero(numbers == _STRADDLES)
        numbers[undecided] = splitters.searchsorted(values[undecided])
        return numbers

    return partitions_of


def _joined(values: Integers, starts: Integers, runs: Integers) -> Integers:
    """The chosen runs, end to end. NumPy would hand the GIL on for each, and Arrow does so once."""
    buffers = [None, pa.py_buffer(starts * values.itemsize), pa.py_buffer(values)]
    taken = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers).take(runs)
    return np.frombuffer(taken.buffers()[2] or b"", values.dtype)
