"""Refusing text that is nested too deeply, before Python's recursive parsers get it."""

from __future__ import annotations

import re

from graphreplay.common import limits

_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?|(?P<open>[(\[{])|(?P<close>[)\]}])"""
)


def check_depth(text: str) -> None:
    """For JSON and Python expressions."""
    if sum(map(text.count, "([{")) <= limits.NESTING.most:
        return
    depth = deepest = 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "open":
            deepest = max(deepest, limits.BRACKETS.check(depth := depth + 1))
        elif token.lastgroup == "close":
            depth -= 1
    limits.make_room(deepest)
