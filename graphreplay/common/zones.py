"""Time zones: their names, their offsets, and their transitions as a table for kernels."""

from __future__ import annotations

import datetime as dt
import re
from bisect import bisect_left
from functools import cache
from hashlib import blake2b
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np

from graphreplay.common.deadline import Pause
from graphreplay.common.errors import QueryError

_UTC_NAMES = ("Z", "z", "UTC", "GMT", "Etc/UTC")
_OFFSET = re.compile(r"([+-])(\d\d)(?::?([0-5]\d)(?::?([0-5]\d))?)?", re.ASCII)
_DAY = 86400
_FIRST_SECOND, _LAST_SECOND = -719_160 * _DAY, 2_932_894 * _DAY
"""Well inside the years 1 to 9999, whatever the offset."""

OFFSET_BITS = 18
"""A signed offset in seconds fits in so many."""
_YEAR = 31_556_952
_PROBES = (
    *range(-140 * _YEAR, 130 * _YEAR, 3 * _DAY),
    *range(130 * _YEAR, 532 * _YEAR, 20 * _DAY),
)
"""From 1830, before any transition, to 2502. No two are within three days, and from 2100 only
yearly rules apply, which repeat with the calendar every 400 years."""

_NAMES: dict[int, str] = {}


def parse(name: str) -> dt.tzinfo:
    """An offset such as '+01:00', or a name such as 'Europe/Paris'."""
    if name in _UTC_NAMES:
        return dt.UTC
    if found := _OFFSET.fullmatch(name):
        sign, hours, minutes, rest = found.groups("0")
        if (size := 3600 * int(hours) + 60 * int(minutes) + int(rest)) > 18 * 3600:
            raise QueryError(f"the offset {name!r} is more than 18 hours")
        return fixed(-size if sign == "-" else size)
    try:
        return ZoneInfo(name.replace(" ", "_"))  # as Neo4j reads it
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = "Give an offset such as '+01:00', or a name such as 'Europe/Paris'."
        raise QueryError(f"there is no time zone {name!r}", hint=hint) from None


def fixed(offset: int) -> dt.tzinfo:
    return dt.timezone(dt.timedelta(seconds=offset))


def seconds(offset: dt.timedelta | None) -> int:
    return offset.days * _DAY + offset.seconds if offset else 0


def name_of(zone: dt.tzinfo | None) -> str | None:
    """That of a zone whose offset depends on the date. zoneinfo and pytz keep it apart."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return None if name in _UTC_NAMES else name


def of(value: dt.time | dt.datetime) -> dt.tzinfo:
    """A value's zone, whichever library made it. A local value counts as in UTC."""
    name = name_of(value.tzinfo)
    return ZoneInfo(name) if name else fixed(seconds(value.utcoffset()))


def offset_at(zone: dt.tzinfo, second: int) -> int:
    """By how many seconds a zone is ahead of UTC at an instant."""
    second = min(max(second, _FIRST_SECOND), _LAST_SECOND)
    return seconds(dt.datetime.fromtimestamp(second, zone).utcoffset())


def offset_text(offset: int) -> str:
    size = abs(offset)
    text = f"{size // 3600:02}:{size // 60 % 60:02}:{size % 60:02}".removesuffix(":00")
    return "Z" if not offset else ("+" if offset > 0 else "-") + text


def arrow_name(zone: dt.tzinfo) -> str | None:
    """None for an offset with seconds, which Arrow cannot name."""
    if name := name_of(zone):
        return name
    offset = seconds(zone.utcoffset(None))
    return None if offset % 60 else offset_text(offset) if offset else "UTC"


def code_of(zone: dt.tzinfo) -> int:
    """How a result holds a zone: as its offset, or as a number that depends on its name alone."""
    name = name_of(zone)
    return _code(name) if name else seconds(zone.utcoffset(None))


def of_code(code: int) -> dt.tzinfo:
    if code < 1 << OFFSET_BITS:
        return fixed(code)
    if code not in _NAMES:  # the result comes from another process
        _NAMES.update((_code(name), name) for name in available_timezones())
    return ZoneInfo(_NAMES[code])


@cache
def _code(name: str) -> int:
    code = int.from_bytes(blake2b(name.encode(), digest_size=7).digest()) | 1 << 56
    _NAMES[code] = name
    return code


@cache
def table(name: str) -> bytes:
    """A `ZoneTable` of calendar.h. zoneinfo does not show its transitions, so this seeks them."""
    zone = ZoneInfo(name)
    with Pause():  # a tenth of a second, once
        offsets = [dt.datetime.fromtimestamp(second, zone).utcoffset() for second in _PROBES]
    periods = [(_FIRST_SECOND, seconds(offsets[0]))]
    for (start, before), (end, after) in pairwise(zip(_PROBES, offsets, strict=True)):
        if before != after:
            span, offset = range(start, end + 1), seconds(after)
            first = bisect_left(span, True, key=lambda second: offset_at(zone, second) == offset)
            periods.append((span[first], offset))
    packed = [start << OFFSET_BITS | offset % (1 << OFFSET_BITS) for start, offset in periods]
    text = name.encode()
    head = [_code(name), len(packed), len(text)]
    return np.array([*head, *packed], np.int64).tobytes() + text + bytes(-len(text) % 8)
