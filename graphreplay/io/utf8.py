"""Finding strings that are not UTF-8. Neither Arrow nor cuDF checks those that it is handed."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.errors import DataError
from graphreplay.common.threads import in_spans
from graphreplay.storage.device import DeviceArray, on_host
from graphreplay.storage.objects import OBJECTS

_BATCH, _ROWS_FOR_A_THREAD = 4096, 1 << 16
_SURROGATE = re.compile("[\ud800-\udfff]")


class EncodingError(DataError):
    """A table has a string that is not UTF-8."""


def check(column: pa.Array | pa.ChunkedArray | DeviceArray, place: str) -> None:
    """`place` names the table and the column. Bytes that no row refers to are no error."""
    if isinstance(column, DeviceArray) and _is_valid_on_device(column):
        return
    first, column = 0, on_host(column)
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
        if chunk.type == OBJECTS:
            _check_objects(chunk, first, place)
        for start in () if _is_valid(chunk) else range(0, len(chunk), _BATCH):
            if not _is_valid(batch := chunk.slice(start, _BATCH)):
                _decode(batch, first + start, place)
        first += len(chunk)


def _decode(cells: pa.Array, first: int, place: str) -> None:
    for row, cell in enumerate(cells, first):
        try:
            cell.as_py()
        except UnicodeDecodeError as error:
            raise EncodingError(
                f"{place}, row {row}: a string is not valid UTF-8, at byte "
                f"{error.object[error.start]:#x}. Decode the column, or cast it to binary."
            ) from None


def _check_objects(cells: pa.Array, first: int, place: str) -> None:
    """A Python string may hold surrogates. Only the pickles that have their bytes are read."""
    suspects = pc.match_substring_regex(cells.storage, r"\xed[\xa0-\xbf]").fill_null(False)
    for row in np.flatnonzero(suspects).tolist():
        if found := _surrogate_in(cells[row].as_py()):
            raise EncodingError(
                f"{place}, row {first + row}: a string is not valid UTF-8, as it holds the "
                f"surrogate {found!a}. Decode the column, or encode it as bytes."
            )


def _surrogate_in(value: object) -> str | None:
    if isinstance(value, str):
        return found[0] if (found := _SURROGATE.search(value)) else None
    if isinstance(value, dict):
        value = [*value.items()]
    items = value if isinstance(value, list | tuple | set | frozenset | np.ndarray) else ()
    return next(filter(None, map(_surrogate_in, items if np.iterable(items) else ())), None)


def _is_valid(array: pa.Array) -> bool:
    if "string" not in str(getattr(array.type, "storage_type", array.type)):
        return True
    return all(in_spans(lambda span: _validates(array[span]), len(array), _ROWS_FOR_A_THREAD))


def _validates(array: pa.Array) -> bool:
    try:
        # A slice of lists keeps the items of the whole array, which Arrow would check again.
        (pa.concat_arrays([array]) if array.type.num_fields else array).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _is_valid_on_device(column: DeviceArray) -> bool:
    """By the table of well-formed byte sequences in the Unicode standard."""
    if column.offsets is None or not len(column.values):
        return True
    with column.memory.active():
        if column.values.max() < 0x80:
            return True
        text = column.memory.xp.pad(column.values, 3)
        byte, previous = text[3:], text[2:-1]
        continues = (byte & 0xC0) == 0x80
        wrong = continues != ((previous >= 0xC0) | (text[1:-2] >= 0xE0) | (text[:-3] >= 0xF0))
        wrong |= (byte == 0xC0) | (byte == 0xC1) | (byte > 0xF4)
        wrong |= ((previous == 0xE0) & (byte < 0xA0)) | ((previous == 0xED) & (byte > 0x9F))
        wrong |= ((previous == 0xF0) & (byte < 0x90)) | ((previous == 0xF4) & (byte > 0x8F))
        return not (wrong.any() or continues[column.offsets].any())
