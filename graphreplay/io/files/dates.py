"""Dates as people write them. Arrow's strptime would take 31 February for a day in March."""

from __future__ import annotations

import datetime as dt
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.io.files.cells import CellError, Cells, Inference, TypedColumn, first_with
from graphreplay.io.files.options import option
from graphreplay.storage import offsets

Integers = NDArray[np.int64]

_MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
_MONTH_NUMBERS = {"sept": 9} | {
    name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])
}
_MONTH = "|".join(_MONTH_NUMBERS)
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?(?:[ \x{202f}]?(?P<half>[ap]m))?"
    r"(?: ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
)
_PARTS = (
    rf"(?i:(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/.]|\.? )"
    rf"(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/.]|[.,]? )(?P<c>\d{{4}}|\d\d?){_CLOCK})"
)
_NUMERIC = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)\d{4}"
_SHORT = r"\d\d?/\d\d?/\d\d|\d\d-\d\d-\d\d|\d\d\.\d\d\.\d\d"  # but not the version 1.2.10
_NAMED = (
    rf"(?:\d\d?(?:st|nd|rd|th|\.)?[-/ ](?:{_MONTH})|(?:{_MONTH})\.?[-/ ]\d\d?(?:st|nd|rd|th)?)"
    r"(?:[-/]|[.,]? )(?:\d\d|\d{4})"
)
DATE = rf"(?i:(?:{_NUMERIC}|{_SHORT}|{_NAMED}){re.sub(r'P<[a-z]+>', ':', _CLOCK)})"
_ISO_ZONE = r"(?P<zone>Z|[-+]\d\d(?::?\d\d)?)$"
_WIDEST_OFFSET = dt.timedelta(hours=18)
_CODES = {"d": "%d", "m": "%m", "y": "%Y"}
_DATE_WORDS = {
    *("date", "datetime", "timestamp", "day", "datum", "when", "since", "until", "at", "on"),
    *("born", "birthday", "birthdate", "dob", "created", "updated"),
}
_SERIAL_ZERO, _SERIALS = dt.date(1899, 12, 30), range(18_264, 54_789)  # 1950 to 2049


def serial_date(name: str, values: Cells) -> dt.date | None:
    """The first date, if a column's name and numbers suggest a spreadsheet's serial numbers."""
    words = map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+", name))
    if values.type not in (pa.int64(), pa.float64()) or _DATE_WORDS.isdisjoint(words):
        return None
    least, most = pc.min_max(values).as_py().values()
    if least is None or not _SERIALS.start <= least <= most < _SERIALS.stop:
        return None
    return _SERIAL_ZERO + dt.timedelta(values.drop_null()[0].as_py())


def iso_dates(cells: Cells) -> Cells | None:
    head = cells.drop_null()[:100]  # a cast is slow to fail
    for type_ in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            head.cast(type_)
            values = cells.cast(type_)
            # Arrow has a year 0, which Python lacks.
            if pc.year(pc.min(values)).as_py() < 1:
                return None
            return _with_iso_offsets(values, cells) if getattr(type_, "tz", None) else values
    return None


def _with_iso_offsets(instants: Cells, cells: Cells) -> Cells | None:
    """None if a cell has no such time zone."""
    first = pc.extract_regex(cells[pc.index(cells.is_valid(), True).as_py()], _ISO_ZONE)["zone"]
    if pc.all(pc.ends_with(cells, first.as_py())).as_py():
        ends = pa.array([first]).dictionary_encode()
    else:
        ends = pc.binary_slice(cells.cast(pa.binary()), -len("+01:00")).dictionary_encode()
        ends = ends.combine_chunks()
    seconds = _seconds(pc.extract_regex(ends.dictionary.cast(pa.string()), _ISO_ZONE).field("zone"))
    if _is_too_wide(seconds).any():
        return None
    own = pa.array(seconds).take(ends.indices)
    return pa.chunked_array([offsets.with_offsets(instants.combine_chunks(), own)])


def has_real_offset(moment: dt.datetime | dt.time) -> bool:
    """Python takes any below 24 hours."""
    return abs(moment.utcoffset() or dt.timedelta()) <= _WIDEST_OFFSET


def order_of(date_format: str | None) -> str:
    """Such as "dmy"."""
    codes = re.findall("%([dmbByY])", date_format or "")
    return "".join(codes).lower().replace("b", "m")


def read_dates(cells: Cells, date_format: str | None) -> Inference:
    """Every cell matches DATE. They stay strings if most are no day, as with serial numbers."""
    dates, given = _Dates(cells), order_of(date_format)
    orders = [given] if given in dates.orders(given) else dates.orders(given)
    days = {order: dates.days(order) for order in orders}
    invalid = {order: np.isnat(found) for order, found in days.items()}
    best = min(orders, key=lambda order: invalid[order].sum())
    if invalid[best].mean() > 0.5 and orders != [given]:
        return TypedColumn(cells)
    if invalid[best].any():
        value = dates.text(invalid[best])
        problem = f"is no date, when the column is read as {dates.format(best)}"
        raise CellError(value, problem, option("nulls", [value]))

    fitting = [order for order in orders if not invalid[order].any()]
    choices = [option("date_format", dates.format(order)) for order in fitting]
    if dates.short_years(best).any() and orders != [given]:
        raise CellError(dates.text(dates.short_years(best)), "has a year of two digits", *choices)
    differs = days[best] != days[fitting[-1]]
    # Nobody who writes dots puts the month first.
    if not differs.any() or dates.dotted[differs].all():
        return TypedColumn(
            dates.column(days[best]), best if len(fitting) == 1 < len(orders) else None
        )

    def by_conventions(conventions: set[str]) -> TypedColumn:
        if len(seen := conventions & days.keys()) == 1:
            return TypedColumn(dates.column(days[seen.pop()]))
        problem = "may have the day or the month first, and no other date shows which"
        raise CellError(dates.text(differs), problem, *choices)

    return by_conventions


def read_formatted(cells: Cells, date_format: str) -> Cells | None:
    """For any other spelling. None if the first cell does not have it."""

    def parsed(text: str) -> dt.datetime | None:
        with suppress(ValueError):
            moment = dt.datetime.strptime(text, date_format)
            # strptime takes the number 202411 for 2024-1-1.
            is_number = text.isdigit() and moment.strftime(date_format) != text
            return moment if has_real_offset(moment) and not is_number else None
        return None

    if parsed(str(first_with(cells, "(?s:.*)"))) is None:
        return None
    distinct = pc.unique(cells).drop_null()
    moments = [parsed(text) for text in distinct.to_pylist()]
    if None in moments:
        value = distinct[moments.index(None)].as_py()
        raise CellError(value, f"is no date of the form {date_format}", option("nulls", [value]))
    found = [*filter(None, moments)]
    if not re.search("%[HIMcX]", date_format):
        values = pa.array([moment.date() for moment in found])
    elif own := [moment.tzinfo for moment in found if moment.tzinfo]:
        values = offsets.with_zones(pa.array(found, pa.timestamp("us", "UTC")), own)
    else:
        values = pa.array(found, pa.timestamp("us"))
    return pc.take(values, pc.index_in(cells, distinct))


class _Dates:
    """The distinct values of a column, in parts."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._distinct = cells, pc.unique(cells).drop_null()
        self._parts = pc.extract_regex(self._distinct, f"^{_PARTS}$")
        self.mark = self._parts.field("mark")[0].as_py().strip() or " "
        self.dotted = np.asarray(pc.starts_with(self._parts.field("mark"), "."))
        self._sizes = {name: self._size(name) for name in "abc"}
        self._named, self._numbers = {}, {}
        for name in "abc":
            part = pc.ascii_lower(self._parts.field(name))
            found = pc.index_in(part, pa.array(_MONTH_NUMBERS))
            months = pa.array(map(str, _MONTH_NUMBERS.values())).take(found)
            self._named[name] = found.is_valid().to_numpy(zero_copy_only=False)
            self._numbers[name] = pc.coalesce(months, part).cast(pa.int64()).to_numpy()
        self._year_first = (self._sizes["a"] == 4) & ~self._named["a"]

    def text(self, mask: NDArray[np.bool_]) -> str:
        return str(self._distinct[int(mask.argmax())].as_py())

    def orders(self, given: str) -> list[str]:
        """Those in which the dates could be written, the likeliest first."""
        if self._year_first.all():
            return ["ydm" if given == "ydm" else "ymd"]
        if self._named["a"].all():
            return ["mdy"]
        orders = ["dmy"] if self._named["b"].all() else ["dmy", "mdy"]
        return orders if (self._sizes["c"] == 4).any() else [*orders, "ymd"]

    def format(self, order: str) -> str:
        codes = _CODES | ({"y": "%y"} if self.short_years(order).any() else {})
        codes |= {"m": "%b"} if (self._named["a"] | self._named["b"]).all() else {}
        return str(self.mark.join(codes[letter] for letter in order))

    def short_years(self, order: str) -> NDArray[np.bool_]:
        return np.asarray(self._field("y", order, self._sizes) < 4)

    def days(self, order: str) -> NDArray[np.datetime64]:
        """NaT for a day that no calendar has."""
        year, month, day = (self._field(letter, order, self._numbers) for letter in "ymd")
        century = np.where(year < 69, 2000, 1900)  # as in strptime
        year = year + century * self.short_years(order)
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        exists = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        return np.where(exists, days, np.datetime64("NaT", "D"))

    def column(self, days: NDArray[np.datetime64]) -> Cells:
        values = self._moments(days) if self._size("hour").any() else pa.array(days)
        return pc.take(values, pc.index_in(self._cells, self._distinct))

    def _field(self, letter: str, order: str, parts: dict[str, Integers]) -> Integers:
        """A column may mix spellings, and some show their own order."""
        own = [self._year_first & (order[0] != "y"), self._named["a"], self._named["b"]]
        orders = ["ymd", "mdy", "ymd" if order == "ymd" else "dmy", order]
        *others, usual = (parts["abc"[one.index(letter)]] for one in orders)
        return np.select(own, others, usual)

    def _moments(self, days: NDArray[np.datetime64]) -> pa.Array:
        hour, minute, second = map(self._number, ("hour", "minute", "second"))
        has_half = self._size("half") > 0
        if (wrong := (hour > np.where(has_half, 12, 23)) | (minute > 59) | (second > 59)).any():
            raise CellError(self.text(wrong), "has no such time of day")
        if (zoned := self._size("zone") > 0).any() and not zoned.all():
            raise CellError(self.text(~zoned), f"has no time zone, but {self.text(zoned)!r} has")
        is_late = pc.starts_with(self._parts.field("half"), "p", ignore_case=True)
        hour = np.where(has_half, hour % 12 + 12 * is_late.to_numpy(zero_copy_only=False), hour)
        ahead = _seconds(self._parts.field("zone"))
        if (wrong := _is_too_wide(ahead)).any():
            raise CellError(self.text(wrong), "has no such time zone")
        seconds = days.astype(np.int64) * 86400 + hour * 3600 + minute * 60 + second - ahead
        nanoseconds = self._number("fraction") * 10 ** (9 - self._size("fraction"))
        if (nanoseconds % 1000).any() and np.abs(seconds).max() < 2**63 // 10**9:
            moments = pa.array(seconds * 10**9 + nanoseconds, pa.timestamp("ns"))
        else:
            moments = pa.array(seconds * 10**6 + nanoseconds // 1000, pa.timestamp("us"))
        return offsets.with_offsets(moments, pa.array(ahead)) if zoned.any() else moments

    def _size(self, name: str) -> Integers:
        return np.asarray(pc.binary_length(self._parts.field(name)), np.int64)

    def _number(self, name: str) -> Integers:
        return np.asarray(pc.utf8_lpad(self._parts.field(name), 1, "0").cast(pa.int64()))


def _seconds(zones: pa.Array) -> Integers:
    """By which each is ahead of UTC."""

    def of(zone: str) -> int:
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        return (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if zone.startswith("-") else 1)

    coded = zones.dictionary_encode()
    return np.asarray(pa.array(map(of, coded.dictionary.to_pylist())).take(coded.indices))


def _is_too_wide(seconds: Integers) -> NDArray[np.bool_]:
    return np.abs(seconds) > _WIDEST_OFFSET.total_seconds()
