"""The library of scalar functions, over plain Python values. None is never an argument."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphreplay.functions import conversions, numbers, regex, temporal, temporal_constructors, text
from graphreplay.functions.regex import NeedsHost

__all__ = ["FUNCTIONS", "NeedsHost"]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **numbers.FUNCTIONS,
    **text.FUNCTIONS,
    **conversions.FUNCTIONS,
    **regex.FUNCTIONS,
    **temporal.FUNCTIONS,
    **temporal_constructors.FUNCTIONS,
}
"""By the name that an `Invoke` gives."""
