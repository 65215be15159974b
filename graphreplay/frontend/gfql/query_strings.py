"""Reading the comparisons and boolean operators of pandas' query strings."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

from graphreplay.common import limits
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.frontend.gfql import predicates
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.brackets import check_depth
from graphreplay.frontend.gfql.reading import Fields, Reading, field
from graphreplay.frontend.gfql.syntax import Condition, Logic

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[&|@]""")
_WORDS = {"&": " and ", "|": " or "}
"""pandas gives these the precedence of the words, unlike Python."""
_SIGNS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_MIRRORED = str.maketrans("<>", "><")
_SUBSET = "A query string may have columns, literals, comparisons, 'in', 'and', 'or' and 'not'."


def read_query_string(reading: Reading, fields: Fields, name: str) -> Condition | None:
    if (text := field(fields, name, str)) is None:
        return None
    tree, quoted = _parse(text)
    return s.QueryString(_Translation(reading, text, quoted).condition(tree))


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[ast.expr, dict[str, str]]:
    """The tree, and the columns in backticks by the names that stand for them in it."""
    limits.CHARACTERS.check(len(text))
    quoted: dict[str, str] = {}

    def respelled(token: re.Match[str]) -> str:
        if token[0] == "@":
            raise UnsupportedError(f"{text!r} refers to a Python variable", hint=_SUBSET)
        if token[0][0] != "`":
            return _WORDS.get(token[0], token[0])
        quoted[name := f"_quoted_{token.start()}_"] = token[0][1:-1]
        return name

    check_depth(source := _TOKEN.sub(respelled, text).strip())
    try:
        return ast.parse(source, mode="eval").body, quoted
    except (MemoryError, RecursionError):  # how Python's parser says that its stack is full
        raise limits.NESTING.error() from None
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", error)
        raise QueryError(f"the query string {text!r} cannot be read: {reason}") from None


@dataclass(frozen=True)
class _Translation:
    reading: Reading
    text: str
    quoted: dict[str, str]

    def condition(self, node: ast.expr, depth: int = 0) -> Condition:
        self.reading.count(1)
        depth = limits.descend(depth)
        match node:
            case ast.BoolOp():
                word = "and" if isinstance(node.op, ast.And) else "or"
                return Logic(word, tuple([self.condition(part, depth) for part in node.values]))
            case ast.UnaryOp(op=ast.Not() | ast.Invert()):
                return Logic("not", (self.condition(node.operand, depth),))
            case ast.Compare():
                pairs = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
                return Logic("and", tuple(self._comparison(op, *pair) for pair, op in pairs))
            case ast.Name():
                self.reading.lenient("a bare column in a query string")
                return predicates.compare(self.reading, self._column(node), "==", True)
        raise self._outside(node)

    def _comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Condition:
        sign = _SIGNS.get(type(op))
        if sign and isinstance(right, ast.Name) and not isinstance(left, ast.Name):
            left, right, sign = right, left, sign.translate(_MIRRORED)
        column = self._column(left)
        if sign and isinstance(right, ast.Name):
            return s.CompareColumns(column, sign, self._column(right))
        value = self._literal(right)
        if sign and not isinstance(value, list | tuple):
            return predicates.compare(self.reading, column, sign, value)
        if not isinstance(op, ast.In | ast.NotIn | ast.Eq | ast.NotEq):
            raise self._outside(right)
        options = list(value) if isinstance(value, list | tuple) else [value]
        found = predicates.member(self.reading, column, options, finds_null=True)
        return found if isinstance(op, ast.In | ast.Eq) else Logic("not", (found,))

    def _column(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Name):
            raise self._outside(node)
        return self.quoted.get(node.id, node.id)

    def _literal(self, node: ast.expr) -> Any:
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            raise self._outside(node) from None
        if not isinstance(value, int | float | str | list | tuple):
            raise self._outside(node)
        return value

    def _outside(self, node: ast.expr) -> UnsupportedError:
        part = ast.unparse(node)
        return UnsupportedError(f"{part} is not supported in {self.text!r}", hint=_SUBSET)
