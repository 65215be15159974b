"""The types by which a call is bound, where only its values show them."""

from __future__ import annotations

import sys
from decimal import Decimal
from typing import Any

from graphreplay.common import types
from graphreplay.common.decimals import EXACT, MOST_DIGITS
from graphreplay.common.errors import QueryError
from graphreplay.common.types import DecimalType, Entity, Type
from graphreplay.functions import registry
from graphreplay.functions.values import EntityRef
from graphreplay.host.arithmetic import float_overflow
from graphreplay.plan.values import INTEGERS, type_of


def as_argument(value: Any) -> Any:
    """A number that its own type cannot hold, as a decimal with no more digits than it needs."""
    if type(value) is int and value not in INTEGERS:
        if abs(value) > sys.float_info.max:
            raise float_overflow()
        return Decimal(value)
    is_long = isinstance(value, Decimal) and value.is_finite() and not _is_short(value)
    return EXACT.normalize(value) if is_long else value


def _is_short(number: Decimal) -> bool:
    return type_of(number, "this") is not types.DYNAMIC


def is_exact(number: Decimal | int) -> bool:
    """Whether exact arithmetic can take it."""
    return Decimal(number).is_finite() and _is_short(as_argument(number))


def argument_type(value: Any) -> Type:
    if isinstance(value, Decimal) and not is_exact(value):
        if not value.is_finite():
            return types.FLOAT
        scale = max(0, -int(value.as_tuple().exponent))
        return DecimalType(MOST_DIGITS, min(scale, MOST_DIGITS))
    if isinstance(value, EntityRef):
        return Entity(value.kind, ())
    try:
        return (
            registry.EMPTY_MAP if isinstance(value, dict) and not value else type_of(value, "this")
        )
    except QueryError:
        return types.DYNAMIC
