"""Strings as codes: positions in a dictionary for filters, and entities for groups."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.storage import layout

_NARROW = 256
"""A dictionary of up to so many entries has codes of one byte. `Dictionary` in graph.h agrees."""


def encoded(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """A null has the code zero, whose entry is a placeholder. The other entries are distinct."""
    array = layout.whole(column)
    is_coded = pa.types.is_dictionary(array.type)  # its own entries may repeat, or be null
    distinct = (array.dictionary if is_coded else array).cast(pa.large_string()).dictionary_encode()
    indices = distinct.indices.take(array.indices) if is_coded else distinct.indices
    entries = pa.concat_arrays([pa.array([""], pa.large_string()), distinct.dictionary])
    codes = indices.fill_null(-1).to_numpy().astype("u1" if len(entries) <= _NARROW else "u4")
    codes += 1
    mask = codes == 0 if indices.null_count else None
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=mask), entries, safe=False)


def codes_in(column: pa.DictionaryArray) -> NDArray[Any]:
    """Those of an `encoded` column."""
    return np.frombuffer(column.indices.buffers()[1], str(column.indices.type), len(column))


def entity_codes(
    columns: Mapping[int, pa.DictionaryArray],
) -> tuple[dict[int, pa.Array], pa.Array, pa.Array]:
    """As `plan.expressions.Code` has them, from `encoded` columns by their tables' numbers.

    Also gives the distinct strings, and the code of each, which is null if no row has it.
    """
    entries = [column.dictionary[1:] for column in columns.values()]
    strings = pa.concat_arrays(entries or [pa.array([], pa.large_string())])
    merged = np.arange(len(strings))
    if len(entries) > 1:
        distinct = strings.dictionary_encode()
        strings, merged = distinct.dictionary, distinct.indices.to_numpy()
    by_table = np.split(merged + 1, np.cumsum([*map(len, entries)])[:-1]) if entries else []
    entities, numbers = np.full(len(strings) + 1, -1), {}
    for (table, column), by_code in zip(columns.items(), by_table, strict=True):
        numbers[table] = np.append(0, by_code)[codes_in(column)]
        entities[numbers[table]] = table << 32 | np.arange(len(column))
    codes = {table: pa.array(entities[own], mask=own == 0) for table, own in numbers.items()}
    return codes, strings, pa.array(entities[1:], mask=entities[1:] < 0)
