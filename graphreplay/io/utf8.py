"""Finding strings that are not UTF-8. Neither Arrow nor cuDF checks those that it is handed."""

from __future__ import annotations

import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.storage.device import DeviceArray, on_host

_BATCH = 4096


class EncodingError(DataError):
    """A table has a string that is not UTF-8."""


def check(column: pa.Array | pa.ChunkedArray | DeviceArray, place: str) -> None:
    """`place` names the table and the column. Bytes that no row refers to are no error."""
    if isinstance(column, DeviceArray) and _is_valid_on_device(column):
        return
    first, column = 0, on_host(column)
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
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


def _is_valid(array: pa.Array) -> bool:
    if "string" not in str(getattr(array.type, "storage_type", array.type)):
        return True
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
