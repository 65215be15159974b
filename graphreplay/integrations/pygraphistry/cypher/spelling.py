"""Our grammar is wider than PyGraphistry's, so only spellings that both read alike get through."""

from __future__ import annotations

import re

from graphreplay.frontend.cypher.syntax import Syntax
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.request import Fallback

_STRING = re.compile(r"""'[^'\\]*'|"[^"\\]*\"""")
_OUTSIDE_STRINGS = re.compile(r"[\w \t\r\n()\[\]{}<>=!.,:$*|'-]*(;[ \t\r\n]*)?", re.ASCII)
_ONLY_OURS = re.compile(r"\bOFFSET\b|\s\.|\.\s|\w\s*<-\d", re.IGNORECASE)
_WORDS = """
    ALL AND ANY AS ASC ASCENDING BY CALL CASE CONTAINS DESC DESCENDING DISTINCT ELSE END ENDS EXISTS
    FALSE GRAPH IN IS LIMIT MATCH NONE NOT NULL OPTIONAL OR ORDER RETURN SINGLE SKIP STARTS THEN
    TRUE UNION UNWIND USE WHEN WHERE WITH XOR YIELD
"""
_RESERVED = frozenset(_WORDS.split())

NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
RELATIONSHIP = re.compile(r"--|-->|<--|-\[.*\]->?|<-\[.*\]-", re.DOTALL)
ITEM = re.compile(
    r"(\w+(\.\w+)?|\w+\((\*|(DISTINCT )?\w+(\.\w+)?)\))(\s+(AS\s+)?\w+)?", re.IGNORECASE
)
"""An item of RETURN or of ORDER BY. Its text names a column, so it has no loose spaces."""


def without_strings(text: str) -> str:
    return _STRING.sub("''", text)


def check_text(text: str) -> None:
    """Turn away comments, escapes, quoted names and arithmetic, without parsing."""
    bare = without_strings(text)
    if not _OUTSIDE_STRINGS.fullmatch(bare) or _ONLY_OURS.search(bare):
        raise Fallback(reasons.SPELLING)


def check_source(node: Syntax, form: re.Pattern[str]) -> None:
    if not form.fullmatch(node.span.source):
        raise Fallback(reasons.SPELLING)


def checked_name(name: str) -> str:
    if name.upper() in _RESERVED or not name[0].isalpha():
        raise Fallback(reasons.SPELLING)
    return name
