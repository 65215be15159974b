"""Between Lark's lexer and its parser: a limit on nesting, and the choice of terminals.

Cypher reserves no word, and `(a)` or `[x` can open several constructs that differ only later. So a
token's terminal can take more context than an LALR(1) parser has.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from lark import Token

from graphreplay.common import limits
from graphreplay.common.errors import Span
from graphreplay.frontend.cypher.type_names import end_of_type

_KEPT_KEYWORDS = {"ALL", "ASC", "ASCENDING", "DESC", "DESCENDING", "DISTINCT"}
_KEYWORD_LIST = """
    AND AS BY CALL CASE CONTAINS ELSE END ENDS FALSE FILTER FINISH IN IS LET LIMIT MATCH NOT NULL
    OFFSET OPTIONAL OR ORDER RETURN SKIP STARTS THEN TRUE UNION UNWIND WHEN WHERE WITH XOR YIELD
"""
KEYWORDS = {word: word for word in _KEPT_KEYWORDS} | {w: f"_{w}" for w in _KEYWORD_LIST.split()}

UPDATE_KEYWORDS = {w: w for w in ("CREATE", "DETACH", "MERGE")} | {
    word: f"_{word}" for word in ("DELETE", "REMOVE", "SET")
}

_PHRASES = {
    "MATCH_MODE": r"(REPEATABLE ELEMENT|DIFFERENT (RELATIONSHIP|EDGE))(S| BINDINGS)?",
    "NORMALIZED": r"IS (NOT )?(NFK?[CD] )?NORMALIZED",
    "SHOW": r"SHOW (ALL |BUILT IN |USER DEFINED )?(FUNCTION|PROCEDURE)S?"
    r"( EXECUTABLE( BY (CURRENT USER|\w+))?)?",
    "_HINT": r"USING ((\w+ )?INDEX (SEEK )?\w+ : \w+ \( \w+( , \w+)* \)|SCAN \w+ : \w+"
    r"|JOIN ON \w+( , \w+)*)",
}
"""Terminals of several tokens, as patterns over their words."""
_PHRASE_WORDS = 64
_PHRASE_STARTS = {"REPEATABLE", "DIFFERENT", "IS", "SHOW", "USING"}
_PATH_WORDS = {
    *("ANY", "ALL", "SHORTEST", "PATH", "PATHS", "GROUP", "GROUPS"),
    *("WALK", "TRAIL", "ACYCLIC", "SIMPLE"),
}
_HALF_TEST = re.compile(
    r"(=~?|[<>]=?|<>|!=|: :|IS \w+|IS :|(STARTS|ENDS) WITH|CONTAINS ['\"$]\S*|IN \[)( |$)"
)
_BEFORE_A_NAME = {
    "WHERE": (")", "]", ":"),
    "IS": (")", "]", ":", "{"),
    **dict.fromkeys(("FILTER", "LET", "FINISH"), ("=",)),
}
"""What shows, if it follows a keyword, that this is a variable."""
_REDUCTIONS = {"REDUCE", "ALLREDUCE"}
_SPECIAL_CALLS = {*_REDUCTIONS, "SHORTESTPATH", "ALLSHORTESTPATHS"}
_QUANTIFIERS = {"ALL", "ANY", "NONE", "SINGLE"}
_SUBQUERIES = {"EXISTS", "COUNT", "COLLECT"}
_NAMES = {"NAME", "QUOTED_NAME"}
_LINK_START = re.compile(r"<?-(\[|->?([+*]|\{[^}]*\})?\()")
_AFTER_A_NODE_NAME = (":", "{", "$", "WHERE")
_CHAINS = (
    "NOT",
    "IN IS STARTS ENDS CONTAINS =~",
    "+ - ||",
    "* / %",
    "^",
    "unary+ unary- !",
    ". [",
)
"""The operators that add a level each time that they repeat, loosest first."""
_PRECEDENCE = {word: rank for rank, words in enumerate(_CHAINS) for word in words.split()}
_OPERANDS = {"NULL", "TRUE", "FALSE", "CASE", "END"}
_SEPARATORS = {",", "=", "<>", "!=", "<", "<=", ">", ">=", "|", "&"} | (
    KEYWORDS.keys() - _PRECEDENCE.keys() - _OPERANDS - {"FILTER", "LET", "FINISH"}
)


def with_terminals(tokens: list[Token], expected: Container[str]) -> Iterator[Token]:
    """Yield the tokens with their final types. `expected` follows the parser as it is fed."""
    stream = _TokenIndex(tokens)
    index = 0
    while index < len(tokens):
        token = tokens[index]
        if "_ON_SUBJECT" in expected and _HALF_TEST.match(stream.words(index, 2)):
            yield from (token.update(type_) for type_ in ("_ON_SUBJECT", "SUBJECT"))
        type_, last = next((t for t in stream.terminals(index) if t[0] in expected), (None, index))
        is_name = type_ in ("FUNCTION", "PROCEDURE")
        typed_token = token.update(type_, ("" if is_name else " ").join(tokens[index : last + 1]))
        typed_token.end_pos = tokens[last].end_pos
        yield typed_token
        index = last + 1


class _TokenIndex:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.closer: dict[int, int] = {}
        self.opener: dict[int, int] = {}
        """For each token, the bracket that it is directly inside."""
        self.last_bar: dict[int, int] = {}
        self.with_comma: set[int] = set()
        self.with_from: set[int] = set()
        opened = [-1]
        for index, token in enumerate(tokens):
            if token in (")", "]", "}") and len(opened) > 1:
                self.closer[opened.pop()] = index
            self.opener[index] = opened[-1]
            if token in ("(", "[", "{"):
                opened.append(index)
            elif token == "|":
                self.last_bar[opened[-1]] = index
            elif token == ",":
                self.with_comma.add(opened[-1])
            elif re.match(r"FROM ([\w'\"$(])", self.words(index, 2) if len(token) == 4 else ""):
                self.with_from.add(opened[-1])
        self.last_name: dict[int, int] = {}
        for index in reversed(range(len(tokens))):
            if tokens[index] == "." and self.is_name(index + 1):
                self.last_name[index - 1] = self.end_of_dotted_name(index + 1)

    def word(self, index: int) -> str:
        return self.tokens[index].upper() if 0 <= index < len(self.tokens) else ""

    def is_name(self, index: int) -> bool:
        return index < len(self.tokens) and self.tokens[index].type in _NAMES

    def words(self, index: int, count: int) -> str:
        own = self.tokens[index : index + count]
        return " ".join("QUOTED" if each.type == "QUOTED_NAME" else each.upper() for each in own)

    def terminals(self, index: int) -> Iterator[tuple[str, int]]:
        """What a token could start besides its plain terminal, most specific first, and its end."""
        word, last = self.word(index), self.end_of_dotted_name(index)
        if word in _PHRASE_STARTS:
            words = self.words(index, _PHRASE_WORDS)
            for terminal, pattern in _PHRASES.items():
                if found := re.match(f"(?:{pattern})(?= |$)", words):
                    yield terminal, index + found[0].count(" ")
        if word in ("IS", ":") and (end := self._end_of_type_predicate(index)):
            yield "TYPED", end - 1
        yield from ((terminal, index) for terminal in self._of_one_token(index))
        if self.is_name(index):
            yield "PROCEDURE", last
            if self.word(last + 1) == "(":
                yield "FUNCTION", last

    def _of_one_token(self, index: int) -> Iterator[str]:
        word, following = self.word(index), self.word(index + 1)
        if self.is_name(index):
            if following == "IN" and self._declares(index):
                yield "ITERATOR"
            if following == "(" and word in _SPECIAL_CALLS:
                yield f"_{word}"
            if following == "{" and word in _SUBQUERIES:
                yield "SUBQUERY"
            if word == "TRIM" and following == "(" and index + 1 in self.with_from:
                yield "_TRIM"
            if word in ("BOTH", "LEADING", "TRAILING", "FROM"):
                yield "_FROM" if word == "FROM" else "TRIM_SIDE"
            if word in _PATH_WORDS and following != "=":
                yield "PATH_WORD"
            if word == "ALL" and self.is_name(index + 1) and following not in KEYWORDS:
                yield "_EVERY_ROW"
            if word in KEYWORDS and following not in _BEFORE_A_NAME.get(word, ()):
                yield KEYWORDS[word]
            if word in UPDATE_KEYWORDS:
                yield UPDATE_KEYWORDS[word]
        elif word == "(":
            if following == "(" or self.word(index + 2) == "=":
                yield "_GROUP_OPEN"
            if self._opens_pattern(index):
                yield "_PATTERN_OPEN"
        elif word in ("$ALL", "$ANY") and following == "(":
            yield "DYNAMIC"
        elif word == "[" and self._opens_pattern_comprehension(index):
            yield "_COMPREHENSION_OPEN"
        elif word == "|" and self._ends_iteration(index):
            yield "_GIVES"

    def end_of_dotted_name(self, index: int) -> int:
        return self.last_name.get(index, index)

    def _end_of_type_predicate(self, index: int) -> int | None:
        if not (start := re.match(r"(IS (NOT )?)?: : |IS (NOT )?TYPED ", self.words(index, 5))):
            return None

        def word(at: int) -> str:
            gives = self.word(at) == "|" and at + 1 < len(self.tokens) and self._ends_iteration(at)
            return "" if gives and not self.tokens[at + 1].isupper() else self.word(at)

        return end_of_type(word, index + start[0].count(" "))

    def _declares(self, index: int) -> bool:
        """Whether `name IN` introduces a variable here, instead of testing one."""
        opener = self.opener[index]
        if self.word(opener) == "[":
            return opener == index - 1 and opener not in self.with_comma
        function = self.word(opener - 1)
        if opener == index - 1:
            return function in _QUANTIFIERS
        return function in _REDUCTIONS and self.word(index - 1) == ","

    def _ends_iteration(self, index: int) -> bool:
        """Whether a bar starts what a comprehension gives, instead of joining two labels."""
        opener = self.opener[index]
        return self.last_bar.get(opener) == index and (
            self.word(opener + 2) == "IN"
            or self.word(opener - 1) in _REDUCTIONS
            or self._opens_pattern_comprehension(opener)
        )

    def _opens_pattern(self, index: int) -> bool:
        """Whether a parenthesis holds a node pattern and a relationship follows it."""
        if (close := self.closer.get(index)) is None:
            return False
        after_name = index + 1 + self.is_name(index + 1)
        if after_name != close and not self.word(after_name).startswith(_AFTER_A_NODE_NAME):
            return False
        return bool(_LINK_START.match("".join(self.tokens[close + 1 : close + 11])))

    def _opens_pattern_comprehension(self, index: int) -> bool:
        named = self.is_name(index + 1) and self.word(index + 2) == "="
        start = index + (3 if named else 1)
        return index in self.last_bar and self.word(start) == "(" and self._opens_pattern(start)


@dataclass
class _Bracket:
    depth: int
    """The open square brackets, braces and CASEs. A parenthesis may add no level."""
    chains: Counter[int] = field(default_factory=Counter)
    """For each precedence, how many operators have come since a looser one."""


def check_nesting(tokens: Iterable[Token], text: str) -> Iterator[Token]:
    """Refuse deep nesting as tokens are read, before the work of parsing.

    What is counted here is at most the depth of the syntax tree, which is checked in full later.
    """
    brackets, previous = [_Bracket(0)], ""
    for token in tokens:
        word, inner = token.upper(), brackets[-1]
        if token.type == "NAME" and previous in (".", ":"):
            word = ""  # a property or a label, even if it is spelled like a keyword
        elif word == "WITH" and previous in ("STARTS", "ENDS"):
            word = ""
        elif word in ("+", "-") and previous in _PRECEDENCE:
            word = f"unary{word}"
        depth = 0
        if word in _SEPARATORS:
            inner.chains.clear()
        elif (rank := _PRECEDENCE.get(word)) is not None:
            for tighter in range(rank + 1, len(_CHAINS)):
                inner.chains.pop(tighter, None)
            inner.chains[rank] += 1
            depth = inner.chains[rank]
        if word in ("(", "[", "{"):
            brackets.append(_Bracket(inner.depth + (word != "(")))
        elif word in (")", "]", "}") and len(brackets) > 1:
            brackets.pop()
        inner.depth += (word == "CASE") - (word == "END")
        is_deep = max(depth, brackets[-1].depth) > limits.NESTING.most
        if is_deep or len(brackets) - 1 > limits.BRACKETS.most:
            span = Span(text, token.start_pos or 0, token.end_pos or 0)
            raise (limits.NESTING if is_deep else limits.BRACKETS).error(span)
        previous = word
        yield token
