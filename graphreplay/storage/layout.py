"""Arrow columns laid out as kernels read them; `values.h` declares the same forms in C++.

Booleans take a byte. Every other value takes one 64-bit word, or two if it is a string, a list
or a tagged value. A list's items and a record's fields are each followed by a word that says
whether they are null.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.types import ListOf, Timestamp, Type

Place = Callable[[NDArray[Any]], int]
"""Moves an array to where kernels can read it, keeps it there, and returns its address."""


class Tag(IntEnum):
    """What a tagged value holds, in the order in which ORDER BY puts the kinds."""

    STRING = 0
    BOOLEAN = 1
    INTEGER = 2
    FLOAT = 3


def words_of(type_: Type) -> int:
    """How many 64-bit words a value takes as an item of a list."""
    if isinstance(type_, types.Record):
        return sum(words_of(field) + 1 for field in type_.fields)
    wide = (types.STRING, types.NUMBER, types.ANY, types.TRAIL)
    return 2 if isinstance(type_, ListOf) or type_ in wide else 1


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


def text_of(array: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and UTF-8 bytes of a string array, with the first offset at zero."""
    _, offset_buffer, byte_buffer = (array := array.cast(pa.large_string())).buffers()
    if not len(array):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, 8 * array.offset)
    text = np.frombuffer(byte_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0], text


def lay_out(array: pa.Array, type_: Type, place: Place) -> NDArray[np.int64]:
    """The values of `array` as `type_`, one row of words each. Null cells hold harmless values."""
    words = np.zeros((len(array), words_of(type_)), np.int64)
    if array.null_count == len(array):
        return words
    if pa.types.is_dictionary(array.type):
        codes = array.indices.fill_null(0).to_numpy()
        return np.asarray(lay_out(array.dictionary, type_, place)[codes])
    if type_ in (types.NUMBER, types.ANY):
        own = types.from_arrow(array.type)
        assert isinstance(own, types.Simple)
        words[:, : words_of(own)] = lay_out(array, own, place)
        words[:, 1] |= Tag[own.name] << 32
    elif type_ is types.STRING:
        offsets, text = text_of(array)
        words[:, 0], words[:, 1] = offsets[:-1] + place(text), np.diff(offsets)
    elif isinstance(type_, ListOf):
        sizes = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
        flat = array.flatten()
        items = np.column_stack([lay_out(flat, type_.item, place), ~present(flat)])
        words[:, 0] = place(items) + (np.cumsum(sizes) - sizes) * (8 * items.shape[1])
        words[:, 1] = sizes
    else:
        return _one_word_each(array, type_).reshape(-1, 1)
    return words


def _one_word_each(array: pa.Array, type_: Type) -> NDArray[np.int64]:
    if type_ is types.FLOAT:
        if pa.types.is_decimal(array.type):
            array = array.cast(pa.large_string())  # the direct cast does not round to the nearest
        return np.asarray(array.cast(pa.float64()).fill_null(0).to_numpy()).view(np.int64)
    if type_ is types.DATE:
        array = array.cast(pa.date32(), safe=False).cast(pa.int32())
    elif isinstance(type_, Timestamp):
        array = array.cast(type_.arrow)
    elif type_ in (types.TIME, types.DURATION):
        array = array.cast(pa.time64("ns") if type_ is types.TIME else pa.duration("ns"))
    return np.asarray(array.cast(pa.int64()).fill_null(0).to_numpy())
