"""A text's syntax tree and shape, and the values of a call."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from graphreplay.common.errors import QueryError
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.parser import parse
from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.request import CacheableFallback, Fallback, first_line

REINTERPRETED = r"^\s*(?:[\[({]|\w+\(|[+-]?\d{4,9}-\d\d-\d\d.|\d\d:\d\d|-?P[-\d.YMWDTHS]*[YMWDHS]$)"
"""Strings that PyGraphistry may take for lists, maps, times or durations."""
SPECIAL_CASING = r"[^\x00-\x7f\xc0-\xde\xe0-\xfe]"
"""Outside these letters, Python, Arrow and Polars do not all change case alike."""

_UNSAFE = re.compile(REINTERPRETED + r"|[\x00-\x1f\\`$\ud800-\udfff]|--|-\[")
"""PyGraphistry also writes values into the text of expressions, and reads them back."""


def unsupported(feature: str) -> CacheableFallback:
    return CacheableFallback(f"Cypher: {feature}")


class ParsedText(NamedTuple):
    statement: s.Statement
    shape: tuple[str, ...]
    """The text around its slots, and the items that name their own columns."""
    slots: tuple[s.Expression, ...]
    """Its parameters, and the literals that may vary without a new plan."""


@lru_cache(maxsize=1024)
def read_text(text: str) -> ParsedText:
    if "\\" in text or "`" in text:
        raise unsupported("escapes or backticks")
    try:
        statement = parse(text)
    except QueryError as error:
        raise unsupported(f"syntax that graphreplay does not read: {first_line(error)}") from None
    slots = [slot for _, slot in sorted({x.span.start: x for x in _slots(statement)}.items())]
    cuts = [0, *(at for slot in slots for at in (slot.span.start, slot.span.end)), len(text)]
    shape = tuple(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    titles = (n.span.source for n in s.walk(statement) if isinstance(n, s.Item) and not n.alias)
    return ParsedText(statement, (*shape, *titles), tuple(slots))


def _slots(statement: s.Statement) -> Iterator[Any]:
    """Literals stay where they may name a column or bound a length."""
    fixed: set[int] = set()
    for node in s.walk(statement):
        if isinstance(node, s.Parameter) and node.name != s.NOW:
            yield node
        elif id(node) in fixed:
            continue
        elif isinstance(node, s.Item | s.SortItem | s.Hops) or is_constant(node):
            fixed.update(map(id, s.walk(node)))
            yield from [node] * is_constant(node)


def is_constant(node: s.Syntax) -> bool:
    items = node.items if isinstance(node, s.ListLiteral) else (node,)
    return all(isinstance(item, s.Literal) and item.value is not None for item in items)


def value_of(node: Any, params: Any) -> Any:
    if isinstance(node, s.ListLiteral):
        return [item.value for item in node.items]  # type: ignore[union-attr]
    if isinstance(node, s.Literal):
        return node.value
    if type(params) is not dict or node.name not in params:
        raise unsupported("a missing parameter")
    return [*value] if type(value := params[node.name]) is list else value


def special_class_of(value: Any) -> type | None:
    """`int` if floats would round it, and `str` if it has special casing."""
    items = value if type(value) is list else [value]
    class_, *others = set(map(type, items)) or {bool}
    if others or class_ not in (bool, int, float, str):
        raise unsupported("a value other than Python's numbers, strings, booleans or a list of one")
    if class_ is str:
        if any(map(_UNSAFE.search, items)):
            raise Fallback("Cypher: a string that PyGraphistry may read as a time, list or syntax")
        return str if re.search(SPECIAL_CASING, "".join(items)) else None
    largest = max(map(abs, items), default=0)
    if largest >= 2**63 or (class_ is float and not all(map(math.isfinite, items))):
        raise Fallback("Cypher: NaN, or a number past 64-bit integers")
    return int if class_ is int and largest >= EXACT_IN_FLOATS else None
