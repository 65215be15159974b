"""Text to parse tree, with syntax errors in the user's terms."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from io import BytesIO
from itertools import islice
from typing import Any, cast

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark import __version__ as lark_version
from lark.parsers.lalr_interactive_parser import InteractiveParser

from graphreplay.cache import disk
from graphreplay.common import limits
from graphreplay.common.errors import QueryError, Span, UnsupportedError, suggestion
from graphreplay.frontend.cypher import lexer, syntax
from graphreplay.frontend.cypher.tree_builder import TreeBuilder

_OPTIONS: dict[str, Any] = {
    "parser": "lalr",
    "lexer": "basic",
    "propagate_positions": True,
    "start": ["start", "update"],
}
_WRITES = {"CREATE", "DELETE", "DETACH", "DROP", "FOREACH", "INSERT", "MERGE", "REMOVE", "SET"}
_OTHER_CLAUSES = {
    *("LOAD", "SHOW", "USE", "USING", "NEXT", "WHEN", "SEARCH", "FOR", "GROUP", "TERMINATE"),
    *("ALTER", "RENAME", "GRANT", "DENY", "REVOKE", "START", "STOP", "ENABLE"),
}
_UPDATE_TERMINALS = frozenset(lexer.UPDATE_KEYWORDS.values())
_UPDATES = (
    "It is a query with no RETURN that ends in SET x.name = ..., SET x:Label, REMOVE, "
    "CREATE or MERGE of relationships between matched nodes, or DELETE."
)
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
    statement, action = _parsed(text, builder or TreeBuilder(text), is_update=False)
    return cast(syntax.Statement, replace(statement, action=action) if action else statement)


def parse_update(text: str) -> syntax.Update:
    update, action = _parsed(text, TreeBuilder(text), is_update=True)
    if action:
        raise UnsupportedError(f"an update takes no {action}")
    return cast(syntax.Update, update)


def _parsed(text: str, builder: TreeBuilder, is_update: bool) -> tuple[Any, str]:
    """The syntax tree, and EXPLAIN or PROFILE if the text starts with one."""
    limits.CHARACTERS.check(len(text))
    parser = load_parser().parse_interactive(text, "update" if is_update else "start")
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
        for token in lexer.with_terminals(raw[start:], _Expected(parser, is_update)):
            parser.feed_token(token)
            previous = token
        return builder.build(parser.feed_eof(previous)), action
    except UnexpectedToken as error:
        accepted: set[str] = parser.accepts()
        if is_update and (error.token.type == "$END" or _has_changes(raw, error.token)):
            token = previous if error.token.type == "$END" else error.token
            span = Span(text, token.start_pos or 0, token.end_pos or 0)
            raise UnsupportedError(
                "this is not an update that is supported", span, _UPDATES
            ) from None
        raise _syntax_error(text, error.token, previous, accepted) from None


def _has_changes(tokens: list[Token], last: Token) -> bool:
    return any(t.upper() in _WRITES and (t.start_pos or 0) <= (last.start_pos or 0) for t in tokens)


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
    is_update: bool

    def __contains__(self, terminal: object) -> bool:
        is_allowed = self.is_update or terminal not in _UPDATE_TERMINALS
        return is_allowed and terminal in self.parser.choices()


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
            f"{word} is not supported: a query is read-only",
            span,
            "Graph.update takes it, and gives a new graph.",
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
