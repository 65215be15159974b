"""Reading conditions: filter dicts with their predicates, and pandas' query strings."""

from __future__ import annotations

import ast
import datetime as dt
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from graphreplay.common import limits
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.frontend.gfql import derived
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.reading import (
    Fields,
    ParseState,
    check_depth,
    field,
    has_wire_fields,
    refuse_unknown,
    required,
    wire_fields,
)
from graphreplay.frontend.gfql.syntax import Anchor, Condition, Logic
from graphreplay.functions import automata

_NEVER = Logic("or", ())

_SIGNS = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_PARTS = {
    "Contains": Anchor.ANYWHERE,
    "Startswith": Anchor.START,
    "Endswith": Anchor.END,
    "Match": Anchor.START,
    "Fullmatch": Anchor.WHOLE,
}
_FIELDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_SIGNS, ("val",)),
    **dict.fromkeys(("Startswith", "Endswith"), ("pat", "case", "na")),
    **dict.fromkeys(("Match", "Fullmatch"), ("pat", "case", "na", "flags")),
    **dict.fromkeys(("IsNA", "IsNull", "NotNA", "NotNull", *derived.PREDICATES), ()),
    "Contains": ("pat", "case", "na", "flags", "regex"),
    "Between": ("lower", "upper", "inclusive"),
    "IsIn": ("options",),
    "AllOf": ("predicates",),
    "Duplicated": ("keep",),
}
_SCALARS = (bool, int, float, Decimal, str, dt.datetime, dt.date, dt.time, dt.timedelta)
_SPECIAL = re.compile(r"[.^$*+?{}\[\]\\|()]")
_PORTABLE = re.compile(
    r"(?:[\w \-.,:;@/=<>#%&'\"!^$*+?\]]|\[(?![\[:])|\\[dDwWsS.\\*+?()$^-]|\{\d+(?:,\d*)?\})*", re.A
)
"""Without groups or branches, and with only the escapes on which Python and RE2 agree."""
_PLAIN_DAY_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d")
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[&|@]""")
_WORDS = {"&": " and ", "|": " or "}
"""pandas gives these the precedence of the words, unlike Python."""
_AST_SIGNS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_FLIPPED = str.maketrans("<>", "><")
_SUBSET = "A query string may have columns, literals, comparisons, 'in', 'and', 'or' and 'not'."


def read_filter(reading: ParseState, fields: Fields, name: str) -> Condition | None:
    tests = []
    for column, value in field(fields, name, dict, {}).items():
        if not isinstance(column, str):
            raise QueryError(f"the keys of {name} must be names of columns, not {column!r}")
        if type(value) not in _SCALARS and has_wire_fields(value):
            if isinstance(value, dict) and "type" not in fields:
                reading.nonportable("a predicate in the wire format outside a step in it")
            tests.append(_predicate(reading, column, value))
        elif isinstance(value := reading.plain(value), list):
            tests.append(_member(reading, column, value, finds_null=False))
        else:
            if not isinstance(value, int | float | str):
                reading.nonportable("a filter value that is not a number or a string")
            tests.append(_compare(reading, column, "==", value))
    return both(*tests)


def both(*conditions: Condition | None) -> Condition | None:
    parts = tuple(filter(None, conditions))
    return Logic("and", parts) if len(parts) > 1 else parts[0] if parts else None


def _compare(reading: ParseState, column: str, sign: str, value: Any) -> Condition:
    if value is None:
        return _NEVER
    class_ = next((class_ for class_ in _SCALARS if isinstance(value, class_)), None)
    if class_ is None:
        raise QueryError(f"column {column!r} cannot be compared with a {type(value).__name__}")
    if class_ is int and not -(2**63) <= value < 2**63:
        reading.nonportable("an integer beyond 64 bits")
        value, class_ = Decimal(value), Decimal
    return s.Compare(column, sign, reading.slot(value), class_)


def _member(reading: ParseState, column: str, options: list[Any], finds_null: bool) -> Condition:
    if not set(map(type, options)) <= {int, float, str}:
        reading.nonportable("a list of more than numbers and strings")
        options = [_operand(reading, option) for option in options]
    return s.Member(column, reading.slot(options), finds_null)


def _predicate(reading: ParseState, column: str, predicate: Any, depth: int = 0) -> Condition:
    reading.count(1)
    name, fields = wire_fields(predicate, f"the predicate on {column!r}")
    if name in ("datetime", "date", "time"):
        reading.nonportable("a date outside a predicate")
        return _compare(reading, column, "==", _operand(reading, predicate))
    if name not in _FIELDS:
        raise QueryError(f"there is no predicate {name!r}", hint=suggestion(name, _FIELDS))
    if isinstance(predicate, dict):
        refuse_unknown(fields, ("type", *_FIELDS[name]), f"the predicate {name}")
        if any(value is None for key, value in fields.items() if key != "na"):
            reading.nonportable("a null field")
    # PyGraphistry has two classes of each name, and those of this module take only numbers.
    if type(predicate).__module__.endswith(".numeric") and not all(
        type(fields.get(key, 0)) in (int, float, np.float64) for key in ("val", "lower", "upper")
    ):
        reading.nonportable("a numeric predicate with another value")
    if sign := _SIGNS.get(name):
        return _compare(reading, column, sign, _bound(reading, fields, "val", name))
    if name in _PARTS:
        return _text(reading, column, name, fields)
    if name in derived.PREDICATES:
        return s.Derived(column, name)
    match name:
        case "Between":
            equal = "=" * field(fields, "inclusive", bool, True)
            low, high = (_bound(reading, fields, end, name) for end in ("lower", "upper"))
            if isinstance(low, str) or isinstance(high, str):
                reading.nonportable("a range of strings")
            ends = (f">{equal}", low), (f"<{equal}", high)
            return Logic("and", tuple(_compare(reading, column, *end) for end in ends))
        case "IsIn":
            options = required(fields, "options", list, name)
            if reading.expands_times and options and all(map(_is_time, options)):
                times = (x if type(x) is dt.time else _operand(reading, x) for x in options)
                return Logic("or", tuple(_compare(reading, column, "==", x) for x in times))
            return _member(reading, column, reading.plain(options), finds_null=True)
        case "AllOf":
            parts = required(fields, "predicates", list, name)
            if not parts:
                raise QueryError("AllOf needs at least one predicate")
            depth = limits.descend(depth)
            return Logic("and", tuple([_predicate(reading, column, x, depth) for x in parts]))
        case "IsNA" | "IsNull":
            return s.Missing(column)
        case "NotNA" | "NotNull":
            return Logic("not", (s.Missing(column),))
    if (keep := fields.get("keep", "first")) not in ("first", "last", False):
        raise QueryError(f"keep must be 'first', 'last' or False, not {keep!r}")
    return s.Derived(column, name, (keep,))


def _is_time(value: Any) -> bool:
    if type(value) is dict:
        return value.get("type") == "time"
    return type(value) is dt.time and not value.tzinfo


def _bound(reading: ParseState, fields: Fields, name: str, predicate: str) -> Any:
    return _operand(reading, required(fields, name, object, predicate))


def _operand(reading: ParseState, value: Any) -> Any:
    """A value in a predicate, where dates and times have a form of their own."""
    if hasattr(value, "as_pandas_value"):
        value = value.to_json()
    if not isinstance(value, dict):
        return reading.plain(value)
    if value.keys() - {"type", "value", "timezone"}:
        raise QueryError(f"{value!r} is not a date or a time of the wire format")
    try:
        class_: Any = {"datetime": dt.datetime, "date": dt.date, "time": dt.time}[value["type"]]
        if class_ is not dt.datetime and not _PLAIN_DAY_OR_TIME.fullmatch(value["value"]):
            reading.nonportable("a date or time that is not written as YYYY-MM-DD or HH:MM:SS")
        moment = class_.fromisoformat(value["value"])
        if class_ is dt.datetime and not moment.tzinfo:
            zone = value.get("timezone", "UTC")
            moment = moment.replace(tzinfo=dt.UTC if zone.upper() == "UTC" else ZoneInfo(zone))
            if moment.utcoffset() != moment.replace(fold=1).utcoffset():
                reading.nonportable("a local time that its zone skips or repeats")
    except (KeyError, TypeError, ValueError, AttributeError, OSError):
        raise QueryError(f"{value!r} is not a date or a time of the wire format") from None
    return moment


def _text(reading: ParseState, column: str, name: str, fields: Fields) -> Condition:
    affix = name in ("Startswith", "Endswith")
    patterns = required(fields, "pat", (str, list, tuple) if affix else str, name)
    patterns = [patterns] if isinstance(patterns, str) else patterns
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise QueryError(f"{name} needs strings, not {patterns!r}")
    ignore_case, flags = not field(fields, "case", bool, True), field(fields, "flags", int, 0)
    if flags or not patterns or (ignore_case and not "".join(patterns).isascii()):
        reading.nonportable("a pattern that pandas may read otherwise")

    parts: list[Condition] = [s.Missing(column)] if field(fields, "na", bool) else []
    for pattern in patterns:
        is_text = affix or not field(fields, "regex", bool, True)
        is_text |= not (flags or ignore_case or name == "Fullmatch" or _SPECIAL.search(pattern))
        if is_text:
            value = pattern.lower() if ignore_case else pattern
            parts.append(s.HasText(column, _PARTS[name], reading.slot(value), ignore_case))
        else:
            options = flags | re.IGNORECASE * ignore_case
            parts.append(_regex(reading, column, _PARTS[name], pattern, options))
    return parts[0] if len(parts) == 1 else Logic("or", tuple(parts))


def _regex(reading: ParseState, column: str, part: Anchor, pattern: str, flags: int) -> Condition:
    if not _PORTABLE.fullmatch(pattern) or re.search(r"[*+?}]\+|\\\$$", pattern):
        reading.nonportable("a pattern that pandas may read otherwise")
    if table := _automaton(pattern, flags, part):
        return s.Accepts(column, reading.slot(table))
    return s.Derived(column, "Regex", (pattern, flags, part))


@lru_cache(maxsize=256)
def _automaton(pattern: str, flags: int, part: Anchor) -> list[int] | None:
    limits.REGEX.check(len(pattern))
    try:
        compiled = re.compile(pattern, flags)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise QueryError(f"{pattern!r} is not a regular expression: {error}") from None
    return automata.transition_table(compiled, part is Anchor.ANYWHERE, part is not Anchor.WHOLE)


# Query strings: the comparisons and boolean operators


def read_query_string(reading: ParseState, fields: Fields, name: str) -> Condition | None:
    if (text := field(fields, name, str)) is None:
        return None
    tree, quoted = _parse_query_string(text)
    return s.QueryString(_QueryStringReader(reading, text, quoted).condition(tree))


@lru_cache(maxsize=256)
def _parse_query_string(text: str) -> tuple[ast.expr, dict[str, str]]:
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
class _QueryStringReader:
    reading: ParseState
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
                self.reading.nonportable("a bare column in a query string")
                return _compare(self.reading, self._column(node), "==", True)
        raise self._outside(node)

    def _comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Condition:
        sign = _AST_SIGNS.get(type(op))
        if sign and isinstance(right, ast.Name) and not isinstance(left, ast.Name):
            left, right, sign = right, left, sign.translate(_FLIPPED)
        column = self._column(left)
        if sign and isinstance(right, ast.Name):
            return s.CompareColumns(column, sign, self._column(right))
        value = self._literal(right)
        if sign and not isinstance(value, list | tuple):
            return _compare(self.reading, column, sign, value)
        if not isinstance(op, ast.In | ast.NotIn | ast.Eq | ast.NotEq):
            raise self._outside(right)
        options = list(value) if isinstance(value, list | tuple) else [value]
        found = _member(self.reading, column, options, finds_null=True)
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
