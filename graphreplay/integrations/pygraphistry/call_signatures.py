"""A call's signature: its arguments as a key, with only as much of a filter's values as matters.

It is computed just after PyGraphistry has emptied the processor's caches, where time follows the
amount of code that is touched. So it is one loop over plain attributes, and knows nothing of steps.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Iterable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from graphreplay.integrations.pygraphistry.request import ColumnNames

EXACT_IN_FLOATS = 2**53

_FILTERS = frozenset({"filter_dict", "edge_match", "source_node_match", "destination_node_match"})
_OPERANDS = frozenset({"val", "lower", "upper", "options"})
_MOST_FALLBACKS = 256
_LONGEST = 4096
"""Of lists, as a further pass would slow accelerated calls, and of signatures, being kept."""

# Where the walk is: among steps and calls, among a filter's values, or in a predicate's fields.
_IN_QUERY, _IN_FILTER, _IN_PREDICATE = range(3)

_known_classes: set[type] = set()
"""PyGraphistry's classes that have been met, and whose attributes are all that is read of them."""


class _UnknownError(Exception):
    """Only parsing the call can tell what this value means."""


def signature_of(
    method: str, args: tuple[Any, ...], kwargs: dict[str, Any], operands: list[Any]
) -> Hashable | None:
    """Calls with one signature parse and fall back alike. One with none is parsed every time.

    The values that the signature leaves out are added to `operands`.
    """
    if method == "hop":  # PyGraphistry takes long enough over one for parsing not to count
        return None
    parts: list[Any] = [method]
    try:
        _add(parts, operands, enumerate(args), _IN_QUERY)
        if kwargs:
            if type(params := kwargs.get("params")) is dict:
                _add(parts, operands, params.items(), _IN_FILTER)
                kwargs = kwargs | {"params": {}}
            _add(parts, operands, kwargs.items(), _IN_QUERY)
    except (_UnknownError, RecursionError):
        return None
    return tuple(parts) if len(parts) <= _LONGEST else None


def _add(
    parts: list[Any], operands: list[Any], fields: Iterable[tuple[Any, Any]], place: int
) -> None:
    """Each field gives its name, its class, as `1 == True`, and what else matters about it."""
    for name, value in fields:
        parts.append(name)
        if value is None:  # as most fields of a step are
            continue
        parts.append(class_ := type(value))
        is_operand = place == _IN_FILTER or (place == _IN_PREDICATE and name in _OPERANDS)
        if is_operand and class_ is not dict and not hasattr(value, "from_json"):
            operands.append(value)
        if class_ in _known_classes:
            _add(parts, operands, value.__dict__.items(), place and _IN_PREDICATE)
        elif class_ is dict:
            is_filter = place == _IN_QUERY and name in _FILTERS
            _add(
                parts, operands, value.items(), _IN_FILTER if is_filter else place and _IN_PREDICATE
            )
        elif class_ is int or class_ is float or class_ is np.float64:
            if not is_operand:
                parts.append(value if class_ is int else value.hex())  # NaN equals nothing
            elif -EXACT_IN_FLOATS < value < EXACT_IN_FLOATS:
                parts.append("exact")
            else:
                parts.append("large" if -(2**63) <= value < 2**63 else "huge")
        elif class_ is str or class_ is bool:
            parts.append("" if is_operand else value)
        elif class_ is list or class_ is tuple:
            if len(value) > _LONGEST:
                raise _UnknownError
            parts.append(len(value))
            if is_operand:
                _add(parts, operands, enumerate(_extremes(value)), _IN_FILTER)
            else:
                _add(parts, operands, enumerate(value), place and _IN_PREDICATE)
        elif not (is_operand and isinstance(value, np.generic | dt.date)):
            _add_unfamiliar(parts, operands, value, place and _IN_PREDICATE)
    parts.append(...)


def _extremes(values: list[Any] | tuple[Any, ...]) -> Iterable[Any]:
    """Those of a list's values that stand for the rest."""
    classes = set(map(type, values))
    if classes == {int}:
        return min(values), max(values)
    return values[:1] if classes == {str} else values


def _add_unfamiliar(parts: list[Any], operands: list[Any], value: Any, place: int) -> None:
    class_ = type(value)
    if not class_.__module__.startswith("graphistry.") or not hasattr(value, "__dict__"):
        raise _UnknownError
    if isinstance(value, Enum):
        parts.append(value)
    else:
        _known_classes.add(class_)
        _add(parts, operands, value.__dict__.items(), place)


class CachedFallback(NamedTuple):
    reason: str
    columns: ColumnNames = ColumnNames()
    """It holds while their cells are unchanged."""


class FallbackCache(dict[Hashable, CachedFallback]):
    """By signature, so that the next such call is not parsed. A signature holds no frame."""

    def add(self, signature: Hashable | None, cached: CachedFallback) -> None:
        if signature is not None:
            if len(self) >= _MOST_FALLBACKS:
                self.clear()
            self[signature] = cached
