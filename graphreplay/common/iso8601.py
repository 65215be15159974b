"""Dates, times and durations as ISO 8601 text.

Python's `fromisoformat` lacks ordinal dates, quarters and short forms such as 2015-07.
"""

from __future__ import annotations

import datetime as dt
import re
from fractions import Fraction
from typing import Any

from graphreplay.common import durations, ticks, zones
from graphreplay.common.durations import AnyDuration, Duration
from graphreplay.common.errors import QueryError
from graphreplay.common.ticks import HOUR, MINUTE, SECOND, remainder, truncated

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
    "time": f"T?{_TIME} (?P<timezone>Z|[+-][\\d:]+)?",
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


def components(kind: str, text: str) -> dict[str, Any]:
    """The map, with keys in lower case, that means the same as `text` to the function `kind`.

    If the text has both an offset and the name of a zone, that is under "name".
    """
    if not (found := re.fullmatch(_FORMS[kind], text, _FLAGS)):
        raise QueryError(f"{kind}() cannot read {text!r}", hint="It takes ISO 8601 text.")
    parts = {key.rstrip("_"): part for key, part in found.groupdict().items() if part}
    if fraction := parts.pop("fraction", None):
        parts["nanosecond"] = fraction.ljust(9, "0")
    if "name" in parts and "timezone" not in parts:
        parts["timezone"] = parts.pop("name")
    return {key: x if key in ("timezone", "name") else int(x) for key, x in parts.items()}


def duration(text: str) -> Duration:
    for form in _DURATIONS:
        if found := re.fullmatch(form, text, _FLAGS):
            given = found.groupdict("0")
            sign = -1 if given.pop("sign") == "-" else 1
            amounts = {unit: sign * Fraction(n.replace(",", ".")) for unit, n in given.items()}
            lengths = (
                round(sum(amounts.get(unit, 0) * size for unit, size in units.items()))
                for units in durations.PARTS
            )
            return Duration.carried(*lengths)
    raise QueryError(f"duration() cannot read {text!r}", hint="It takes text such as 'P1DT2H'.")


def offset_text(value: dt.time | dt.datetime) -> str:
    return zones.offset_text(ticks.of_offset(value) // SECOND)


def text_of(value: dt.date | dt.time | AnyDuration) -> str:
    """time_text.h writes the same."""
    if isinstance(value, AnyDuration):
        parts = Duration.of(value)
        return _duration_text(parts.in_days() if isinstance(value, dt.timedelta) else parts)
    if not isinstance(value, dt.time | dt.datetime):
        return value.isoformat()
    time = ticks.of_day(value)
    text = f"{time // HOUR:02}:{time // MINUTE % 60:02}:{time // SECOND % 60:02}{_fraction(time)}"
    if isinstance(value, dt.datetime):
        text = f"{value.date().isoformat()}T{text}"
    if value.tzinfo is None:
        return text
    name = zones.name_of(value.tzinfo)
    return text + offset_text(value) + (f"[{name}]" if name else "")


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds % SECOND:09}".rstrip("0").rstrip(".")


def _duration_text(value: Duration) -> str:
    def counted(**counts: int) -> str:
        return "".join(f"{count}{unit}" for unit, count in counts.items() if count)

    months, time = value.months, value.nanoseconds
    date = counted(Y=truncated(months, 12), M=remainder(months, 12), D=value.days)
    clock = counted(H=truncated(time, HOUR), M=truncated(remainder(time, HOUR), MINUTE))
    if time % MINUTE or not (date or clock):
        clock += f"{'-' * (time < 0)}{abs(time) // SECOND % 60}{_fraction(abs(time))}S"
    return f"P{date}T{clock}" if clock else f"P{date}"
