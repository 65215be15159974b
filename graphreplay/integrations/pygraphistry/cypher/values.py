"""The values of a call's slots, and the types by which its plan is chosen."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.scope import ParameterRef
from graphreplay.integrations.pygraphistry.request import Fallback

REINTERPRETED = r"^\s*(?:[\[({]|\w+\(|[+-]?\d{4,9}-\d\d-\d\d|\d\d:\d\d|-?P[-\d.YMWDTHS]*[YMWDHS]$)"
"""Strings that PyGraphistry may take for lists, maps, dates, times or durations."""

_UNSAFE = re.compile(REINTERPRETED + r"|[\x00-\x1f\\`$\ud800-\udfff]|--|-\[")
"""It also writes values into the text of expressions, and reads them back."""


class ValueType(NamedTuple):
    item: type | None
    """None for an empty list."""
    is_list: bool = False


def values_of(sources: Sequence[Any], params: Any) -> list[Any]:
    given = {} if params is None else params
    if type(given) is not dict:
        raise Fallback(reasons.VALUE)
    try:
        return [given[s.name] if type(s) is ParameterRef else s for s in sources]
    except KeyError:
        raise Fallback(reasons.VALUE) from None


def typed(value: Any) -> ValueType:
    is_list = type(value) is list
    items = value if is_list else [value]
    if not items:
        return ValueType(None, is_list)
    item, *others = set(map(type, items))
    if item is int:
        is_covered = not others and max(map(abs, items)) < 2**63
    elif item is float:
        is_covered = not others and all(map(math.isfinite, items))
    elif item is str:
        is_covered = not others and not any(map(_UNSAFE.search, items))
    else:
        is_covered = item is bool and not is_list
    if not is_covered:
        raise Fallback(reasons.VALUE)
    return ValueType(item, is_list)
