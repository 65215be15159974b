"""Letting `timeout=` and Ctrl-C stop work on one long value.

Python notices Ctrl-C only between its own steps, and a time limit only where it is asked about. The
limit is kept in a context variable, as most functions over values have no other use for it.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

T = TypeVar("T")

Check = Callable[[], object]
"""Raises once a time limit has passed."""

STRETCH = 4096
"""So many items take Python a few milliseconds."""
SHORT_TEXT = 256
"""Work on a string of up to so many characters counts as one item."""
_SORTED_AT_ONCE, _SAMPLES = 16 * STRETCH, 256


def no_limit() -> None:
    pass


_check: ContextVar[Check] = ContextVar("check", default=no_limit)
current_check = _check.get


def under(check: Check, function: Callable[..., T], *args: Any) -> T:
    """Call `function` with `check` as the current check."""
    token = _check.set(check)
    try:
        return function(*args)
    finally:
        _check.reset(token)


def paced(items: Collection[T]) -> Iterable[T]:
    """The items, with a check before each stretch of them."""
    if len(items) > STRETCH:
        return chain.from_iterable(stretches(items))
    current_check()()  # short lists may be nested in a vast one
    return items


@dataclass(frozen=True, slots=True, eq=False)
class Costly:
    """A part of a sort key that may take long to compare or hash, so each time has a check."""

    value: Any

    def __eq__(self, other: Any) -> bool:
        current_check()()
        return bool(self.value == other.value)

    def __lt__(self, other: Costly) -> bool:
        return bool(self.value < other.value)  # a tuple has asked `__eq__` first

    def __hash__(self) -> int:
        current_check()()
        return hash(self.value)


def in_order(
    items: Collection[Any], key: Callable[[Any], Any] | None = None, reverse: bool = False
) -> list[Any]:
    """As `sorted`, which nothing can stop once it has its keys."""
    if len(items) <= STRETCH:
        return sorted(items, key=key, reverse=reverse)
    listed = list(items)
    key_at = (list(map(key, paced(listed))) if key else listed).__getitem__
    runs = [sorted(part, key=key_at, reverse=reverse) for part in stretches(range(len(listed)))]
    merged = heapq.merge(*runs, key=key_at, reverse=reverse)
    return [listed[place] for stretch in stretches(merged) for place in stretch]


def sorted_set(items: list[Any]) -> list[Any]:
    """As `sorted(set(items))`, and as quick: sorted runs are cut at the same sampled values."""
    if len(items) <= _SORTED_AT_ONCE:
        return sorted(set(items))
    check, runs, merged = current_check(), [], list[Any]()
    for start in range(0, len(items), _SORTED_AT_ONCE):
        check()
        runs.append(sorted(set(items[start : start + _SORTED_AT_ONCE])))
    step = _SORTED_AT_ONCE // _SAMPLES
    cuts = sorted(chain.from_iterable(run[::step] for run in runs))[::_SAMPLES]
    places = ([bisect_left(run, cut) for run in runs] for cut in cuts)
    for begins, ends in pairwise(chain(places, [[*map(len, runs)]])):
        check()
        parts = (run[begin:end] for run, begin, end in zip(runs, begins, ends, strict=True))
        merged += dict.fromkeys(sorted(chain.from_iterable(parts)))
    return merged


def stretches(items: Iterable[T]) -> Iterator[list[T]]:
    check, rest = current_check(), iter(items)
    while stretch := list(islice(rest, STRETCH)):
        check()
        yield stretch
