"""Regular expressions as deterministic automata, in tables that kernels can run.

Code points that a pattern cannot tell apart share a column. A table holds, in this order:

- the number of spans that the code points are cut into;
- the column of each of the 128 ASCII characters;
- the first code point of each span, and then the column of each;
- a row for each state, the start first: whether it accepts, and for each column (from 1) the
  position of the next state's row, or 0 once no match is possible.
"""

from __future__ import annotations

import importlib
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from graphreplay.common import deadline

# The standard library's parser has had no public name since Python 3.11.
parser = importlib.import_module("re._parser")

Ranges = list[tuple[int, int]]
"""Code points, each pair from its first up to its second."""

_END = sys.maxunicode + 1
ASCII = 128
_CASED = 0x1F000
"""No character from here on has another case."""
_MAX_NODES, _MAX_STATES, _MAX_CELLS = 2000, 1000, 20_000


class _NoAutomatonError(Exception):
    pass


def complement(ranges: Ranges) -> Ranges:
    gaps, reached = [], 0
    for start, end in [*sorted(ranges), (_END, _END)]:
        if start > reached:
            gaps.append((reached, start))
        reached = max(reached, end)
    return gaps


def class_members(ranges: Ranges) -> str:
    """The inside of a character class."""
    return "".join(rf"\U{start:08x}-\U{end - 1:08x}" for start, end in ranges)


@cache
def _characters_below(limit: int) -> str:
    return "".join(map(chr, range(limit)))


@lru_cache(maxsize=256)
def accepted(character_class: str, flags: int, limit: int) -> Ranges:
    """The code points below `limit` that `re` matches, by its own rules for case and Unicode."""
    runs = re.finditer(f"{character_class}+", _characters_below(limit), flags)
    return [run.span() for run in runs]


def scoped_flags(flags: int, on: int, off: int) -> int:
    """The flags within a group such as (?i:...)."""
    return ((flags & ~re.ASCII if on & re.UNICODE else flags) | on) & ~off


def _members(kind: str, argument: Any, flags: int) -> Ranges:
    """The code points that one item of a pattern matches."""
    if kind == "ANY":
        return [(0, _END)] if flags & re.DOTALL else complement([(10, 11)])
    listed, negated = [], kind == "NOT_LITERAL"
    for op, item in argument if kind == "IN" else [("LITERAL", argument)]:
        match str(op):
            case "NEGATE":
                negated = True
            case "LITERAL":
                listed.append((item, item + 1))
            case "RANGE":
                listed.append((item[0], item[1] + 1))
            case _:
                raise _NoAutomatonError
    if flags & re.IGNORECASE:
        limit = ASCII if flags & re.ASCII else _CASED
        listed += accepted(f"[{class_members(listed)}]", flags & (re.IGNORECASE | re.ASCII), limit)
    return complement(listed) if negated else listed


@dataclass(slots=True)
class _NfaState:
    """A state of Thompson's automaton. It consumes one character, or has ε-transitions."""

    targets: list[int]
    consumes: tuple[tuple[int, int], ...] | None = None
    anchor: str | None = None


@dataclass(slots=True)
class _Nfa:
    """Built from the end backwards. Node 0 accepts."""

    nodes: list[_NfaState] = field(default_factory=lambda: [_NfaState([])])

    def add(self, node: _NfaState) -> int:
        if len(self.nodes) == _MAX_NODES:
            raise _NoAutomatonError
        self.nodes.append(node)
        return len(self.nodes) - 1

    def sequence(self, items: Any, flags: int, then: int) -> int:
        for op, argument in reversed(list(items)):
            then = self._item(str(op), argument, flags, then)
        return then

    def _item(self, kind: str, argument: Any, flags: int, then: int) -> int:
        match kind:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                return self.add(_NfaState([then], tuple(_members(kind, argument, flags))))
            case "BRANCH":
                return self.add(_NfaState([self.sequence(arm, flags, then) for arm in argument[1]]))
            case "SUBPATTERN":
                _, on, off, items = argument
                return self.sequence(items, scoped_flags(flags, on, off), then)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, items = argument
                return self._repeat(least, most, items, flags, then)
            case "AT" if str(argument) in ("AT_BEGINNING_STRING", "AT_END_STRING"):
                return self.add(_NfaState([then], anchor=str(argument)))
            case "AT" if str(argument) == "AT_BEGINNING" and not flags & re.MULTILINE:
                return self.add(_NfaState([then], anchor="AT_BEGINNING_STRING"))
        raise _NoAutomatonError

    def _repeat(self, least: int, most: int, items: Any, flags: int, then: int) -> int:
        if least > _MAX_NODES:
            raise _NoAutomatonError
        start = then
        if most == parser.MAXREPEAT:
            start = self.add(loop := _NfaState([then]))
            loop.targets.append(self.sequence(items, flags, start))
        else:
            for _ in range(most - least):
                start = self.add(_NfaState([self.sequence(items, flags, start), then]))
        for _ in range(least):
            before, start = start, self.sequence(items, flags, start)
            if start == before:  # the items are empty, and nested repeats of them would multiply
                break
        return start

    def closure(self, starts: Iterable[int], *anchors: str) -> frozenset[int]:
        """The ε-closure, where `anchors` hold."""
        pending = list(starts)
        seen = set(pending)
        while pending:
            node = self.nodes[pending.pop()]
            if node.consumes is None and node.anchor in (None, *anchors):
                pending += (fresh := set(node.targets) - seen)
                seen |= fresh
        return frozenset(seen)


def _columns(nfa: _Nfa) -> tuple[list[int], list[int], list[frozenset[int]]]:
    """The first code point and the column of each span, and the nodes that consume each."""
    groups: dict[tuple[tuple[int, int], ...], list[int]] = {}
    for number, node in enumerate(nfa.nodes):
        if node.consumes:
            groups.setdefault(node.consumes, []).append(number)
    starts = sorted({0, *(edge for ranges in groups for pair in ranges for edge in pair)} - {_END})
    consumers: list[set[int]] = [set() for _ in starts]
    for ranges, numbers in groups.items():
        for start, end in ranges:
            for span in consumers[bisect_left(starts, start) : bisect_left(starts, end)]:
                span.update(numbers)
    columns: dict[frozenset[int], int] = {}
    of_span = [columns.setdefault(frozenset(span), len(columns) + 1) for span in consumers]
    return starts, of_span, list(columns)


def _determinised(nfa: _Nfa, start: int) -> list[int]:
    starts, of_span, columns = _columns(nfa)
    of_ascii = [of_span[bisect_right(starts, code) - 1] for code in range(ASCII)]
    table = [len(starts), *of_ascii, *starts, *of_span]
    first_row = len(table)
    # The start is left out of `rows`: it alone may pass the anchor at the beginning.
    states = [nfa.closure([start], "AT_BEGINNING_STRING")]
    rows: dict[frozenset[int], int] = {frozenset(): 0}
    for number, state in enumerate(states):
        deadline.check()
        anchors = ["AT_END_STRING", *["AT_BEGINNING_STRING"] * (number == 0)]
        table.append(int(0 in nfa.closure(state, *anchors)))
        for consumers in columns:
            after = nfa.closure(nfa.nodes[node].targets[0] for node in state & consumers)
            if after not in rows:
                rows[after] = first_row + len(states) * (len(columns) + 1)
                states.append(after)
            table.append(rows[after])
        if len(states) > _MAX_STATES or len(table) > _MAX_CELLS:
            raise _NoAutomatonError
    return table


def transition_table(
    pattern: re.Pattern[str], open_start: bool = False, open_end: bool = False
) -> list[int] | None:
    """The automaton for whole strings, unless the pattern needs memory or too many states.

    At an open end, any text may lie beyond the match.
    """
    nfa = _Nfa()
    try:
        items, anything = parser.parse(pattern.pattern, pattern.flags), parser.parse(".*")
        start = nfa.sequence(anything, re.DOTALL, 0) if open_end else 0
        start = nfa.sequence(items, pattern.flags, start)
        start = nfa.sequence(anything, re.DOTALL, start) if open_start else start
        return _determinised(nfa, start)
    except (_NoAutomatonError, RecursionError):
        return None


def accepts(table: list[int], text: str) -> bool:
    spans, starts = table[0], 1 + ASCII
    row = starts + 2 * spans
    for code in map(ord, text):
        if code < ASCII:
            column = table[1 + code]
        else:
            column = table[bisect_right(table, code, starts, starts + spans) - 1 + spans]
        if not (row := table[row + column]):
            return False
    return bool(table[row])
