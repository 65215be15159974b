"""Refusing a query that is nested too deeply as its tokens are read, before the work of parsing.

What is counted here is at most the depth of the syntax tree, which `tree.py` checks in full.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from lark import Token

from graphreplay.common import limits
from graphreplay.common.errors import Span
from graphreplay.frontend.cypher.tokens import KEYWORDS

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
    KEYWORDS.keys() - _PRECEDENCE.keys() - _OPERANDS
)


@dataclass
class _Bracket:
    depth: int
    """The open square brackets, braces and CASEs. A parenthesis may add no level."""
    chains: Counter[int] = field(default_factory=Counter)
    """For each precedence, how many operators have come since a looser one."""


def bounded(tokens: Iterable[Token], text: str) -> Iterator[Token]:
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
