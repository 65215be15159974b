"""Cypher's durations, which count months, days and nanoseconds apart."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa

from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.ticks import (
    DAY,
    HOUR,
    MICROSECOND,
    MILLISECOND,
    MINUTE,
    SECOND,
    remainder,
    truncated,
)

MONTH = 2_629_746 * SECOND
"""The mean month of the Gregorian calendar, by which lengths are compared and months divided."""

PARTS = (
    {"years": 12 * MONTH, "quarters": 3 * MONTH, "months": MONTH},
    {"weeks": 7 * DAY, "days": DAY},
    {
        "hours": HOUR,
        "minutes": MINUTE,
        "seconds": SECOND,
        "milliseconds": MILLISECOND,
        "microseconds": MICROSECOND,
        "nanoseconds": 1,
    },
)
"""For each part of a duration, the units that count towards it."""


@dataclass(frozen=True, slots=True)
class Duration:
    months: int
    days: int
    nanoseconds: int

    def __post_init__(self) -> None:
        if max(abs(self.months), abs(self.days)) >= 2**31 or abs(self.nanoseconds) >= 1000 << 62:
            raise QueryError(Fault.DURATION_RANGE.message)

    @classmethod
    def of(cls, value: AnyDuration | pa.MonthDayNano) -> Duration:
        """A timedelta is elapsed time, so it has no days."""
        if isinstance(value, dt.timedelta):
            whole = value.days * DAY + value.seconds * SECOND + value.microseconds * MICROSECOND
            return cls(0, 0, whole + int(getattr(value, "nanoseconds", 0)))
        return value if isinstance(value, Duration) else cls(*value)

    @classmethod
    def carried(cls, months: int, days: int, rest: int) -> Duration:
        """From the length of each part. What is left of a month or a day goes to the next part."""
        days += remainder(months, MONTH)
        return cls(truncated(months, MONTH), truncated(days, DAY), rest + remainder(days, DAY))

    def in_days(self) -> Duration:
        """The same length as Python counts it, in days of 24 hours and the rest."""
        return Duration.carried(0, self.length, 0)

    @property
    def lengths(self) -> tuple[int, int, int]:
        return self.months * MONTH, self.days * DAY, self.nanoseconds

    @property
    def length(self) -> int:
        return sum(self.lengths)


AnyDuration: TypeAlias = Duration | dt.timedelta
