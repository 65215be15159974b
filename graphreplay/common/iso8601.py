"""Dates, times and durations as ISO 8601 text.

Python's `fromisoformat` lacks ordinal dates, quarters and short forms such as 2015-07.
"""

from __future__ import annotations

import datetime as dt
import re
from fractions import Fraction
from typing import Any

from graphreplay.common import ticks
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.ticks import DAY, HOUR, MINUTE, SECOND

_DATE = r"""
    (?P<year>\d{4}|[+-]\d{1,9}(?=-|$))
    (?: -?(?P<month>\d\d) (?:-?(?P<day>\d\d))?
      | -(?P<month_>\d\d?) (?:-(?P<day_>\d\d?))?
      | -?W(?P<week>\d\d) (?:-?(?P<dayofweek>\d))?
      | -?Q(?P<quarter>\d) (?:-?(?P<dayofquarter>\d\d))?
      | -?(?P<ordinalday>\d{3}) )?
"""
_TIME = r"""
    (?P<hour>\d\d?) (?: :?(?P<minute>\d\d) (?: :?(?P<second>\d\d) (?:[.,](?P<fraction>\d{1,9}))?)?)?
"""
_ZONE = r"(?P<timezone>Z|[+-][\d:]+)? (?:\[(?P<name>[^\]]+)\])?"
_FORMS = {
    "date": _DATE,
    "localtime": f"T?{_TIME}",
    "localdatetime": f"{_DATE} (?:T{_TIME})?",
    "datetime": f"{_DATE} (?:T{_TIME} {_ZONE})?",
}
_AMOUNT = r"[+-]?\d{1,30}(?:[.,]\d{1,30})?"
_DURATIONS = (
    rf"""(?P<sign>[+-]?) P (?!$)
    (?:(?P<years>{_AMOUNT})Y)? (?:(?P<months>{_AMOUNT})M)?
    (?:(?P<weeks>{_AMOUNT})W)? (?:(?P<days>{_AMOUNT})D)?
    (?:T (?!$) (?:(?P<hours>{_AMOUNT})H)? (?:(?P<minutes>{_AMOUNT})M)?
               (?:(?P<seconds>{_AMOUNT})S)?)?""",
    r"""(?P<sign>[+-]?) P (?P<years>\d{4}) -?(?P<months>\d\d) -?(?P<days>\d\d)
    T (?P<hours>\d\d) :?(?P<minutes>\d\d) :?(?P<seconds>\d\d(?:[.,]\d{1,9})?)""",
)
_FLAGS = re.VERBOSE | re.ASCII | re.IGNORECASE
_UTC_NAMES = ("Z", "UTC", "GMT", "Etc/UTC")


def components(kind: str, text: str) -> dict[str, Any]:
    """The map, with keys in lower case, that means the same as `text` to the function `kind`."""
    if not (found := re.fullmatch(_FORMS[kind], text, _FLAGS)):
        raise QueryError(f"{kind}() cannot read {text!r}", hint="It takes ISO 8601 text.")
    parts = {key.rstrip("_"): part for key, part in found.groupdict().items() if part}
    if fraction := parts.pop("fraction", None):
        parts["nanosecond"] = fraction.ljust(9, "0")
    if name := parts.pop("name", None):
        zone(name)
    return {key: part if key == "timezone" else int(part) for key, part in parts.items()}


def amounts(text: str) -> dict[str, Fraction]:
    """How many of each unit a duration has."""
    for form in _DURATIONS:
        if found := re.fullmatch(form, text, _FLAGS):
            parts = found.groupdict()
            sign = -1 if parts.pop("sign") == "-" else 1
            return {unit: sign * Fraction(n.replace(",", ".")) for unit, n in parts.items() if n}
    raise QueryError(f"duration() cannot read {text!r}", hint="It takes text such as 'P1DT2H'.")


def fixed_offset(name: str) -> int | None:
    """The nanoseconds by which a zone is ahead of UTC, unless that depends on the date."""
    if name in _UTC_NAMES or name == "z":
        return 0
    if not (found := re.fullmatch(r"([+-])(\d\d)(?::?([0-5]\d)(?::?00)?)?", name, re.ASCII)):
        return None
    sign, hours, minutes = found.groups("0")
    return int(sign + hours) * HOUR + int(sign + minutes) * MINUTE


def zone(name: str) -> dt.tzinfo:
    if (offset := fixed_offset(name)) is None:
        hint = "Give an offset in hours and minutes, such as '+01:00'."
        raise UnsupportedError(f"the time zone {name!r} is not supported", hint=hint)
    if abs(offset) > 18 * HOUR:
        raise QueryError(f"the offset {name!r} is more than 18 hours")
    return dt.timezone(ticks.to_duration(offset))


def zone_name(moment: dt.datetime) -> str | None:
    """The name of a zone whose offset depends on the date. zoneinfo and pytz keep it apart."""
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    return None if name in _UTC_NAMES else name


def offset_text(moment: dt.datetime) -> str:
    if not (offset := ticks.of_offset(moment)):
        return "Z"
    return ("+" if offset > 0 else "-") + _clock_text(abs(offset)).removesuffix(":00")


def text_of(value: dt.date | dt.time | dt.timedelta) -> str:
    if isinstance(value, dt.timedelta):
        return _duration_text(ticks.of_duration(value))
    if isinstance(value, dt.time):
        return _clock_text(ticks.of_day(value))
    if not isinstance(value, dt.datetime):
        return value.isoformat()
    text = f"{value.date().isoformat()}T{_clock_text(ticks.of_day(value))}"
    if value.tzinfo is None:
        return text
    return text + offset_text(value) + (f"[{name}]" if (name := zone_name(value)) else "")


def _fraction_text(nanoseconds: int) -> str:
    return f".{nanoseconds % SECOND:09}".rstrip("0").rstrip(".")


def _clock_text(time: int) -> str:
    whole = f"{time // HOUR:02}:{time // MINUTE % 60:02}:{time // SECOND % 60:02}"
    return whole + _fraction_text(time)


def _duration_text(length: int) -> str:
    sign, length = "-" * (length < 0), abs(length)
    days, hours, minutes = length // DAY, length // HOUR % 24, length // MINUTE % 60
    clock = "".join(f"{sign}{n}{unit}" for n, unit in ((hours, "H"), (minutes, "M")) if n)
    if length % MINUTE or not length:
        clock += f"{sign}{length // SECOND % 60}{_fraction_text(length)}S"
    return "P" + (f"{sign}{days}D" if days else "") + (f"T{clock}" if clock else "")
