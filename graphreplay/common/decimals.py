"""Python's decimals as counts of their smallest unit, and back."""

from __future__ import annotations

import decimal
from decimal import Decimal

MOST_DIGITS, MOST_IN_ONE_WORD = 38, 18

EXACT = decimal.Context(prec=1000, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
"""Python's own context rounds to 28 digits, and the user may have changed it."""


def as_written(number: float | Decimal) -> Decimal:
    """A float counts as the shortest decimal that rounds to it."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def to_units(number: Decimal | int, scale: int) -> int:
    """It must have no more digits after the point than `scale`."""
    return int(EXACT.scaleb(number, scale))


def of_units(units: int, scale: int) -> Decimal:
    return EXACT.scaleb(units, -scale)
