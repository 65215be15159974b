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
from graphreplay.common.durations import Duration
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
from graphreplay.storage import objects, offsets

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


def _zone(column: _DeclaredColumn, value: dt.datetime | dt.time) -> dt.tzinfo:
    if not dates.has_real_offset(value):
        raise ValueError(value)
    return value.tzinfo or zones.parse(column.defaults.get("timezone", "Z"))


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
    if column.cells.null_count == len(column.cells):
        return column.cells.cast(pa.timestamp("us", None if is_local else "UTC"))
    plain = None if column.options.date_format else dates.iso_dates(column.cells)
    local = pa.timestamp("us")
    if plain is not None and plain.type != pa.date32() and (plain.type == local) == is_local:
        return plain

    def parse(text: str) -> tuple[int, dt.tzinfo]:
        clock, _, name = text.removesuffix("]").partition("[")
        moment = _moment(column, clock)
        if is_local and (moment.tzinfo or name):
            raise ValueError(text)
        zone = zones.parse(name) if name else _zone(column, moment)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        return ticks.since_epoch(moment) + _nanoseconds(text), zone

    def build(values: list[tuple[int, dt.tzinfo]]) -> pa.Array:
        counts, own = zip(*values, strict=True)
        if any(count % 1000 for count in counts) and max(map(abs, counts)) < 2**63:
            moments = pa.array(counts, pa.timestamp("ns"))
        else:
            moments = pa.array([count // 1000 for count in counts], local)
        return moments if is_local else offsets.with_zones(moments, own)

    return column.parsed(parse, build)


def _dates_or_timestamps(column: _DeclaredColumn) -> Cells:
    return _dates(column) if first_without(column.cells, "[^:]*") is None else _timestamps(column)


def _time(text: str) -> dt.time:
    return dt.time.fromisoformat(re.sub(r"^(\d:)", r"0\1", text))


def _local_times(column: _DeclaredColumn) -> Cells:
    def parse(text: str) -> int:
        if (time := _time(text)).tzinfo:
            raise ValueError(text)
        return ticks.of_day(time) + _nanoseconds(text)

    return column.parsed(parse, partial(pa.array, type=pa.time64("ns")))


def _times(column: _DeclaredColumn) -> Cells:
    def parse(text: str) -> tuple[int, int]:
        time = _time(text)
        moment = dt.datetime.combine(ticks.EPOCH, time, _zone(column, time))
        return ticks.since_epoch(moment) + _nanoseconds(text), zones.seconds(moment.utcoffset())

    def build(values: list[tuple[int, int]]) -> pa.Array:
        instants = pa.array([instant for instant, _ in values], pa.timestamp("ns"))
        return offsets.column_of(instants, pa.array([own for _, own in values]), is_time=True)

    return column.parsed(parse, build)


def _durations(column: _DeclaredColumn) -> Cells:
    def parse(text: str) -> Duration:
        if abs((value := iso8601.duration(text)).nanoseconds) >= 2**63:
            raise CellError(text, "has over 292 years in its hours, minutes and seconds")
        return value

    def build(values: list[Duration]) -> pa.Array:
        if any(value.months or value.days for value in values):
            parts = [(value.months, value.days, value.nanoseconds) for value in values]
            return pa.array(parts, pa.month_day_nano_interval())
        return pa.array([value.nanoseconds for value in values], pa.duration("ns"))

    return column.parsed(parse, build)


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
    "localtime": _local_times,
    "duration": _durations,
    "point": _points,
}
