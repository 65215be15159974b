"""Reading cells as the types that a bulk-load header declares."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import iso8601, ticks, zones
from graphreplay.common.errors import QueryError
from graphreplay.io.files import dates, numbers
from graphreplay.io.files.cells import (
    MISSING_WORDS,
    CellError,
    Cells,
    first_where,
    first_without,
    matches,
    without,
)
from graphreplay.io.files.options import Csv, option
from graphreplay.storage import objects

T = TypeVar("T")

NEPTUNE_DATE = "date or datetime"

_FLOAT = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity|nan))"
_ENTRY = re.compile(r"""\s*["']?([\w-]+)["']?\s*:\s*["']?(.+?)["']?\s*""")
_AXES = (
    {"x", "y"},
    {"x", "y", "z"},
    {"longitude", "latitude"},
    {"longitude", "latitude", "height"},
)


def read_declared(
    cells: Cells, type_: str, is_list: bool, defaults: Mapping[str, str], options: Csv
) -> Cells:
    """`defaults` are those of the header, as in `datetime{timezone:+01:00}`."""

    def read(values: Cells) -> Cells:
        if type_ not in ("string", "char"):
            has_nan = type_ in ("float", "double")
            nulls = tuple(word for word in MISSING_WORDS if not (has_nan and word == "NaN"))
            values = without(pc.utf8_trim_whitespace(values), nulls)
        return TYPES[type_](_DeclaredColumn(values, type_, defaults, options))

    if not is_list:
        return read(cells)
    lists = split_lists(cells).combine_chunks()
    try:
        items = read(pa.chunked_array([lists.values])).combine_chunks()
    except CellError as error:
        at = pc.index(pc.utf8_trim_whitespace(lists.values), error.value.strip()).as_py()
        cell = cells[pc.list_parent_indices(lists)[at].as_py()].as_py()
        raise CellError(cell, f"has the item {error.value!r}, which {error.problem}") from None
    return pa.chunked_array([pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())])


def distinct_items(lists: Cells) -> Cells:
    """Each list with only the first of its equal items."""
    whole = lists.combine_chunks()
    items, rows = whole.flatten(), pc.list_parent_indices(whole).to_numpy()
    codes = pc.index_in(items, items).to_numpy()
    firsts = np.sort(np.unique(rows << 32 | codes, return_index=True)[1])
    offsets = np.searchsorted(rows[firsts], np.arange(len(whole) + 1)).astype(np.int32)
    return pa.chunked_array(
        [pa.ListArray.from_arrays(offsets, items.take(firsts), mask=whole.is_null())]
    )


def split_lists(cells: Cells) -> Cells:
    """At each semicolon that has no backslash before it. No file has a zero byte."""
    marked = pc.replace_substring(pc.replace_substring(cells, ";", "\0"), "\\\0", ";")
    return pc.split_pattern(marked, "\0")


def parse_map(text: str) -> dict[str, str] | None:
    """Such as `{x: 1, crs: 'cartesian'}`, with the keys in lower case."""
    entries = [_ENTRY.fullmatch(entry) for entry in text[1:-1].split(",")]
    if not (text.startswith("{") and text.endswith("}") and all(entries)):
        return None
    return {entry[1].lower(): entry[2] for entry in entries if entry}


@dataclass(frozen=True)
class _DeclaredColumn:
    cells: Cells
    type: str
    defaults: Mapping[str, str]
    options: Csv

    def mismatch(self, value: str, *options: str) -> CellError:
        return CellError(value, f"does not fit the declared type {self.type}", *options)

    def matching(self, pattern: str) -> Cells:
        if (value := first_without(self.cells, pattern)) is not None:
            raise self.mismatch(value)
        return self.cells

    def digits(self) -> Cells:
        """Both formats have a decimal point and no groups, unless the user says otherwise."""
        if mark := self.options.decimal:
            return numbers.normalised(self.matching(f"{numbers.PATTERNS[mark]}|NaN"), mark)
        if (value := first_without(self.cells, _FLOAT)) is not None:
            one = pa.chunked_array([[value]])
            marks = (m for m, fits in numbers.PATTERNS.items() if first_without(one, fits) is None)
            raise self.mismatch(value, *(option("decimal", mark) for mark in marks))
        return pc.utf8_ltrim(self.cells, "+")

    def parsed(self, parse: Callable[[str], T], build: Callable[[list[T]], pa.Array]) -> Cells:
        """Each distinct value goes through Python once."""
        distinct, values = pc.unique(self.cells).drop_null(), []
        for text in distinct.to_pylist():
            try:
                values.append(parse(text))
            except (ValueError, KeyError, OverflowError, QueryError):
                raise self.mismatch(text) from None
        return pc.take(build(values), pc.index_in(self.cells, distinct))


def _integers(column: _DeclaredColumn, bits: int = 64) -> Cells:
    digits = pc.replace_substring_regex(column.digits(), r"\.0*$", "")  # as pandas saves them
    if value := first_where(column.cells, pc.invert(matches(digits, r"-?\d+"))):
        raise column.mismatch(value)
    with suppress(pa.ArrowInvalid):
        return digits.cast(f"int{bits}").cast(pa.int64())
    limit = 1 << (bits - 1)
    pairs = zip(column.cells.to_pylist(), digits.to_pylist(), strict=True)
    raise column.mismatch(next(c for c, n in pairs if c and not -limit <= int(n[:99]) < limit))


def _floats(column: _DeclaredColumn) -> Cells:
    values = column.digits().cast(pa.float64())
    if value := first_where(
        column.cells, pc.and_(pc.is_inf(values), matches(column.cells, r".*\d"))
    ):
        raise column.mismatch(value)
    return values


def _booleans(column: _DeclaredColumn) -> Cells:
    return pc.equal(pc.ascii_lower(column.matching("(?i:true|false)")), "true")


def _moment(column: _DeclaredColumn, text: str) -> dt.datetime:
    with suppress(ValueError):
        if date_format := column.options.date_format:
            return dt.datetime.strptime(text, date_format)
    if re.match(r"\d\d?[-/. ]", text):
        raise column.mismatch(text, *(option("date_format", f) for f in ("%d/%m/%Y", "%m/%d/%Y")))
    return dt.datetime.fromisoformat(text)


def _zone(name: str) -> dt.tzinfo:
    try:
        return zones.parse(name)
    except QueryError as error:
        raise ValueError(name) from error


def _nanoseconds(text: str) -> int:
    """Those beyond the microseconds, at which Python stops."""
    found = re.search(r"[.,]\d{6}(\d{1,3})", text)
    return int(found[1].ljust(3, "0")) if found else 0


def _dates(column: _DeclaredColumn) -> Cells:
    def parse(text: str) -> dt.date:
        moment = _moment(column, text)
        if moment.tzinfo or moment.time() != dt.time():
            raise ValueError(text)
        return moment.date()

    return column.parsed(parse, partial(pa.array, type=pa.date32()))


def _timestamps(column: _DeclaredColumn, is_local: bool = False) -> Cells:
    zone = None if is_local else "UTC"
    is_plain = column.cells.null_count < len(column.cells) and not column.options.date_format
    plain = dates.iso_dates(column.cells) if is_plain else None
    if plain is not None and plain.type == pa.timestamp("us", zone):
        return plain

    def parse(text: str) -> int:
        clock, _, name = text.removesuffix("]").partition("[")
        moment = _moment(column, clock)
        if is_local and (moment.tzinfo or name):
            raise ValueError(text)
        if not moment.tzinfo:
            moment = moment.replace(tzinfo=_zone(name or column.defaults.get("timezone", "Z")))
        return ticks.since_epoch(moment) + _nanoseconds(text)

    def build(values: list[int]) -> pa.Array:
        if any(value % 1000 for value in values) and max(map(abs, values)) < 2**63:
            return pa.array(values, pa.timestamp("ns", zone))
        return pa.array([value // 1000 for value in values], pa.timestamp("us", zone))

    return column.parsed(parse, build)


def _dates_or_timestamps(column: _DeclaredColumn) -> Cells:
    return _dates(column) if first_without(column.cells, "[^:]*") is None else _timestamps(column)


def _times(column: _DeclaredColumn, is_local: bool = False) -> Cells:
    def parse(text: str) -> int:
        time = dt.time.fromisoformat(re.sub(r"^(\d:)", r"0\1", text))
        if is_local and time.tzinfo:
            raise ValueError(text)
        zone = time.tzinfo or _zone(column.defaults.get("timezone", "Z"))
        moment = dt.datetime.combine(ticks.EPOCH, time, zone)
        return ticks.since_epoch(moment) % ticks.DAY + _nanoseconds(text)

    return column.parsed(parse, partial(pa.array, type=pa.time64("ns")))


def _durations(column: _DeclaredColumn) -> Cells:
    def parse(text: str) -> int:
        if (parts := iso8601.duration(text)).months:
            raise CellError(text, "has years or months, but a duration must have a fixed length")
        length = parts.length
        if abs(length) >= 2**63:
            raise CellError(text, "is longer than a duration can be, which is 292 years")
        return int(length)

    return column.parsed(parse, partial(pa.array, type=pa.duration("ns")))


def _points(column: _DeclaredColumn) -> Cells:
    """As maps, since queries have no type for points."""

    def parse(text: str) -> dict[str, Any]:
        given = parse_map(text) or {}
        if given.keys() - {"crs", "srid"} not in _AXES:
            raise ValueError(text)
        entries = {**column.defaults, **given}.items()
        return {key: {"crs": str, "srid": int}.get(key, float)(value) for key, value in entries}

    return column.parsed(parse, objects.column_of)


TYPES: dict[str, Callable[[_DeclaredColumn], Cells]] = {
    "string": lambda column: column.cells,
    "char": lambda column: column.matching("(?s:.)"),
    "byte": partial(_integers, bits=8),
    "short": partial(_integers, bits=16),
    "int": _integers,  # neo4j-admin too widens it to 64 bits
    "long": _integers,
    "float": _floats,
    "double": _floats,
    "bool": _booleans,
    "boolean": _booleans,
    "date": _dates,
    NEPTUNE_DATE: _dates_or_timestamps,
    "datetime": _timestamps,
    "localdatetime": partial(_timestamps, is_local=True),
    "time": _times,
    "localtime": partial(_times, is_local=True),
    "duration": _durations,
    "point": _points,
}
