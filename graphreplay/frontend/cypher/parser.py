"""Text to parse tree, with syntax errors in the user's terms."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from io import BytesIO
from itertools import islice
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark import __version__ as lark_version
from lark.parsers.lalr_interactive_parser import InteractiveParser

from graphreplay.cache import disk
from graphreplay.common import limits
from graphreplay.common.errors import QueryError, Span, UnsupportedError, suggestion
from graphreplay.frontend.cypher import lexer, syntax
from graphreplay.frontend.cypher.tree_builder import TreeBuilder

_OPTIONS: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "propagate_positions": True}
_WRITES = {"CREATE", "DELETE", "DETACH", "DROP", "FOREACH", "INSERT", "MERGE", "REMOVE", "SET"}
_OTHER_CLAUSES = {
    *("LOAD", "SHOW", "USE", "USING", "NEXT", "WHEN", "SEARCH", "FOR", "GROUP", "TERMINATE"),
    *("ALTER", "RENAME", "GRANT", "DENY", "REVOKE", "START", "STOP", "ENABLE"),
}
_LONGEST_PREFIX = 100
_CLOSERS = {"RPAR": "')'", "RSQB": "']'", "RBRACE": "'}'", "_END": "END"}


@cache
def load_parser() -> Lark:
    """Building the tables takes far longer than reading them back, so they are kept on disk."""
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text("utf-8")

    def build() -> bytes:
        saved = BytesIO()
        Lark(grammar, **_OPTIONS).save(saved)
        return saved.getvalue()

    inputs = [grammar, repr(_OPTIONS), lark_version, sys.version]
    return Lark.load(BytesIO(disk.fetch("tables", inputs, build)))


def parse(text: str, builder: TreeBuilder | None = None) -> syntax.Statement:
    limits.CHARACTERS.check(len(text))
    parser = load_parser().parse_interactive(text)
    try:
        lexed = lexer.check_nesting(parser.lexer_thread.lex(parser.parser_state), text)
        raw = list(islice(lexed, limits.TOKENS.most + 1))
    except UnexpectedCharacters as error:
        span = Span(text, error.pos_in_stream or 0, (error.pos_in_stream or 0) + 1)
        if span.source in "'\"`":
            raise QueryError("this quote is never closed", span) from None
        if span.source == "/":
            raise QueryError("this comment is never closed", span) from None
        raise QueryError(f"unexpected character {span.source!r}", span) from None
    if not limits.TOKENS.check(len(raw)):
        raise QueryError("the query is empty")

    previous, (start, action) = raw[0], _prefix(raw)
    try:
        for token in lexer.with_terminals(raw[start:], _Expected(parser)):
            parser.feed_token(token)
            previous = token
        statement: syntax.Statement = (builder or TreeBuilder(text)).build(
            parser.feed_eof(previous)
        )
        return replace(statement, action=action) if action else statement
    except UnexpectedToken as error:
        accepted: set[str] = parser.accepts()
        raise _syntax_error(text, error.token, previous, accepted) from None


def _prefix(tokens: list[Token]) -> tuple[int, str]:
    """Its length, and EXPLAIN or PROFILE if it has one. A version and options are ignored."""
    words, at, action = [token.upper() for token in tokens[:_LONGEST_PREFIX]] + [""] * 3, 0, ""
    while words[at] in ("EXPLAIN", "PROFILE", "CYPHER"):
        if words[at] != "CYPHER":
            at, action = at + 1, "EXPLAIN" if action == "EXPLAIN" else words[at]
            continue
        at += 1 + words[at + 1][:1].isdigit()
        while words[at + 1] == "=" and words[at + 2]:
            at += 3
    return at, action


@dataclass(frozen=True)
class _Expected:
    """The terminals for which the parser has a move in its present state."""

    parser: InteractiveParser

    def __contains__(self, terminal: object) -> bool:
        return bool(terminal in self.parser.choices())


def _syntax_error(text: str, token: Token, previous: Token, accepted: set[str]) -> QueryError:
    closer = next((f"Is {_CLOSERS[t]} missing?" for t in _CLOSERS if t in accepted), None)
    if token.type == "$END":
        end = previous.end_pos or 0
        return QueryError("the query ends too early", Span(text, end, end), closer)
    span, word = Span(text, token.start_pos or 0, token.end_pos or 0), token.upper()
    if token.type == "LONG_LIST":
        return QueryError("unexpected list", span, closer)
    if "_MATCH" in accepted and word in _WRITES:
        return UnsupportedError(
            f"{word} is not supported: graphreplay is read-only",
            span,
            "Change the tables and build a new Graph.",
        )
    if "_MATCH" in accepted and word in _OTHER_CLAUSES:
        return UnsupportedError(f"{word} is not supported", span)
    if previous.type == "NAME" and previous.upper() == "WHEN":
        return UnsupportedError("a query that starts with WHEN is not supported", span)
    if previous.type == "_CALL":
        return QueryError("CALL needs a subquery in braces, or the name of a procedure", span)
    if "_MATCH" in accepted and (token == "{" or (word == "IN" and previous == "}")):
        what = "a query in braces" if token == "{" else "CALL ... IN TRANSACTIONS"
        return UnsupportedError(f"{what} is not supported", span)
    if "DYNAMIC" in accepted and token == ":":
        return QueryError("a label, or after '::' the name of a type, is missing", span)
    words = [word for word, terminal in lexer.KEYWORDS.items() if terminal in accepted]
    return QueryError(f"unexpected {span.source!r}", span, suggestion(word, words) or closer)
