"""Matching with Python's `re` in such a way that `timeout=` can stop it.

`re` can backtrack for exponential time, and only a signal to the main thread ends that. So under a
time limit, a match that is not sure to be quick runs in a child process, which can be killed.
"""

from __future__ import annotations

import atexit
import math
import os
import pickle
import re
import select
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from graphreplay.common import deadline
from graphreplay.common.errors import warn
from graphreplay.functions import automata

Method = Literal["search", "match", "fullmatch"]

_QUICK = 5_000_000
"""So many steps take `re` a tenth of a second at worst."""
_MILLISECONDS_BETWEEN_CHECKS = 10


def matches(pattern: re.Pattern[str], method: Method, texts: list[str]) -> list[bool]:
    """Whether that method of the pattern finds a match, for each text."""
    if deadline.is_set() and texts and not _is_quick(pattern, method, texts):
        try:
            return _in_child(pattern, method, texts)
        except OSError as error:
            warn(f"A regular expression runs where timeout= cannot stop it, because: {error}")
    match = getattr(pattern, method)
    return [match(text) is not None for text in texts]


# How long a match can take


class _Cost(NamedTuple):
    """Upper bounds for a part of a pattern that starts at one place in a text."""

    ways: float
    """How often what follows it is tried."""
    steps: float


def _is_quick(pattern: re.Pattern[str], method: Method, texts: list[str]) -> bool:
    length = 1 << max(map(len, texts)).bit_length()  # rounded up, so that few are worked out
    starts = len(texts) * (length if method == "search" else 1)
    return starts * _most_steps(pattern, length) <= _QUICK


@lru_cache(maxsize=1024)
def _most_steps(pattern: re.Pattern[str], length: int) -> float:
    try:
        return sum(_sequence(automata.parser.parse(pattern.pattern, pattern.flags), length))
    except (OverflowError, RecursionError):
        return math.inf


def _sequence(items: Any, length: int) -> _Cost:
    ways = steps = 1.0
    for op, argument in items:
        cost = _item(str(op), argument, length)
        ways, steps = ways * cost.ways, steps + ways * cost.steps
    return _Cost(ways, steps)


def _item(kind: str, argument: Any, length: int) -> _Cost:
    match kind:
        case "LITERAL" | "NOT_LITERAL" | "ANY" | "AT":
            return _Cost(1, 1)
        case "IN":
            return _Cost(1, len(argument))
        case "GROUPREF":
            return _Cost(1, length)
        case "SUBPATTERN":
            return _sequence(argument[3], length)
        case "ASSERT" | "ASSERT_NOT":
            return _Cost(1, sum(_sequence(argument[1], length)))
        case "BRANCH":
            arms = [_sequence(arm, length) for arm in argument[1]]
            return _Cost(sum(arm.ways for arm in arms), sum(arm.steps for arm in arms))
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, items = argument
            # Only the required turns, and one more, can match nothing.
            turn, turns = _sequence(items, length), min(most, least + length + 1)
            if turn.ways == 1:
                return _Cost(turns - least + 1, turns * turn.steps + 1)
            ways = turn.ways ** (turns + 1)
            return _Cost(ways, ways * turn.steps)
    return _Cost(math.inf, math.inf)


# The child processes

_idle: defaultdict[int, list[subprocess.Popen[bytes]]] = defaultdict(list)
"""By the process that started them, so that one made by `fork` starts its own."""


def _in_child(pattern: re.Pattern[str], method: Method, texts: list[str]) -> list[bool]:
    is_new = not (child := _idle_child())
    child = child or _new_child()
    try:
        assert child.stdin
        assert child.stdout
        if is_new:  # were a short timeout to kill it as it starts, no later call would do better
            child.stdout.read(1)
        pickle.dump((pattern, method, texts), child.stdin)
        child.stdin.flush()
        answer = select.poll()
        answer.register(child.stdout, select.POLLIN)
        while not answer.poll(_MILLISECONDS_BETWEEN_CHECKS):
            deadline.check()
        if len(found := child.stdout.read(len(texts))) < len(texts):
            raise ChildProcessError("its process ended")
    except BaseException:
        _end(child)
        raise
    _idle[os.getpid()].append(child)
    return list(map(bool, found))


def _idle_child() -> subprocess.Popen[bytes] | None:
    with suppress(IndexError):
        while (child := _idle[os.getpid()].pop()).poll() is not None:
            _end(child)
        return child
    return None


def _new_child() -> subprocess.Popen[bytes]:
    if not sys.executable or getattr(sys, "frozen", False):
        raise ChildProcessError("there is no Python to start")
    program = Path(__file__).with_name("matcher.py")
    return subprocess.Popen(
        [sys.executable, "-P", "-S", program, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C at a terminal is for the parent to act on
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), child:
        child.kill()


@atexit.register
def _end_idle() -> None:
    for child in _idle.pop(os.getpid(), []):
        _end(child)
