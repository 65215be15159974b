"""Stored columns laid out as kernels read them, in the forms that `encodings` describes.

A list's items are each followed by a word that says whether they are null.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.types import DateTime, ListOf, Type
from graphreplay.storage import offsets
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.encodings import encoding_of, words_of
from graphreplay.storage.encodings.base import Place
from graphreplay.storage.memory import Array


def whole(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    """One contiguous array, with offsets wide enough for any amount of text."""
    if pa.types.is_string(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def present(array: pa.Array) -> NDArray[np.bool_]:
    """Which cells are not null."""
    if pa.types.is_dictionary(array.type) and array.dictionary.null_count:
        array = array.dictionary_decode()
    return np.asarray(pc.is_valid(array).to_numpy(zero_copy_only=False))


def lay_out(array: pa.Array | DeviceArray, type_: Type, place: Place) -> Array:
    """The values of `array` as `type_`, one row of words each. Null cells hold harmless values.

    Raises ArrowInvalid if a value does not fit.
    """
    if isinstance(array, DeviceArray):
        return _scalars(array, type_, place)
    if array.null_count == len(array):
        return np.zeros((len(array), words_of(type_)), np.int64)
    if pa.types.is_dictionary(array.type):
        return lay_out(array.dictionary, type_, place)[array.indices.fill_null(0).to_numpy()]
    if isinstance(type_, ListOf):
        return _lists(array, type_.item, place)
    if isinstance(array.type, offsets.WithOffsets):
        return _with_offsets(array, type_, place)
    if type_ is types.FLOAT and pa.types.is_decimal(array.type):
        # The direct cast does not round to the nearest.
        array = array.cast(pa.large_string()).cast(pa.float64())
    return _scalars(DeviceArray.of_arrow(array), type_, place)


def _scalars(column: DeviceArray, type_: Type, place: Place) -> Array:
    first, *rest = parts = encoding_of(type_).lay_out(column, place)
    if not rest:
        return first.reshape(-1, 1)  # type: ignore[union-attr]
    words = column.memory.xp.empty((len(column), len(parts)), np.int64)
    for number, part in enumerate(parts):
        words[:, number] = part
    return words


def _lists(array: pa.Array, item: Type, place: Place) -> Array:
    sizes = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
    flat = array.flatten()
    items = np.column_stack([lay_out(flat, item, place), ~present(flat)])
    starts = place(items) + (np.cumsum(sizes) - sizes) * (8 * items.shape[1])
    return np.column_stack([starts, sizes])


def _with_offsets(array: pa.Array, type_: Type, place: Place) -> Array:
    if type_ is not types.ZONED_TIME and not isinstance(type_, DateTime):
        return lay_out(offsets.in_utc(array), type_, place)
    instants, seconds = offsets.parts_of(array)
    words = lay_out(instants, type_, place)
    words[:, -1] = seconds.fill_null(0).to_numpy()
    return words
