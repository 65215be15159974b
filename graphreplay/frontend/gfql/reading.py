"""What the readers of a query share. They take wire JSON and PyGraphistry's objects alike."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from graphreplay.common import limits
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.frontend.gfql.syntax import Values
from graphreplay.plan.values import plain

Fields = Mapping[str, Any]

_WIRE_TYPES = {
    **dict.fromkeys(("ASTEdge", "ASTEdgeForward", "ASTEdgeReverse", "ASTEdgeUndirected"), "Edge"),
    **{f"AST{name}": name for name in ("Node", "Let", "Ref", "Call", "RemoteGraph")},
}
_BUILT_IN = frozenset({bool, int, float, str, type(None), np.float64, np.str_})
"""With those of NumPy's classes that derive from them, and so pass PyGraphistry's checks."""
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?|(?P<open>[(\[{])|(?P<close>[)\]}])"""
)


class NumpyFloat(float):
    """One that was given as NumPy's, which pandas does not round to suit a 32-bit column."""


class ParseState:
    """Gathers the values of one query."""

    expands_times = False
    """Whether `is_in` of times of day is read as one equality each, which timestamps can pass."""

    def __init__(self) -> None:
        self.values: Values = []
        self._parts = 0

    def count(self, parts: int) -> None:
        """A dict that the query holds in many places counts in each."""
        self._parts = limits.PARTS.check(self._parts + parts)

    def slot(self, value: Any) -> int:
        limits.PARTS.check(len(self.values) + 1)
        self.values.append(value)
        return len(self.values) - 1

    def nonportable(self, what: str) -> None:
        """Called for what PyGraphistry refuses or may read otherwise. Transparent mode stops."""

    def plain(self, value: Any) -> Any:
        items = value if type(value) in (list, tuple) else [value]
        if not _BUILT_IN.issuperset(map(type, items)):
            self.nonportable("a value that is not of a built-in class")
        return NumpyFloat(value) if type(value) is np.float64 else plain(value)


def has_wire_fields(value: Any) -> bool:
    """Whether it is a dict of the wire format, or an object that stands for one."""
    return isinstance(value, dict) or hasattr(value, "from_json")


def wire_fields(value: Any, what: str) -> tuple[str, Fields]:
    """The wire type and fields. An object's attributes have the same names, bar `_name`."""
    if isinstance(value, dict):
        if not isinstance(type_ := value.get("type"), str):
            raise QueryError(f"{what} needs a 'type', and has only {list(value)}")
        return type_, value
    class_ = type(value)
    if not hasattr(value, "from_json"):
        raise QueryError(f"{what} cannot be a {class_.__name__}")
    if not class_.__module__.startswith("graphistry."):
        raise UnsupportedError(f"{class_.__name__} is not one of PyGraphistry's own classes")
    return _WIRE_TYPES.get(class_.__name__, class_.__name__), vars(value)


def field(fields: Fields, name: str, class_: type | tuple[type, ...], default: Any = None) -> Any:
    """A field that is of `class_` unless it is left out or null."""
    if (value := fields.get(name)) is None:
        return default
    if not isinstance(value, class_):
        expected = (class_[0] if isinstance(class_, tuple) else class_).__name__
        raise QueryError(f"{name.lstrip('_')} must be a {expected}, not {value!r}")
    return value


def required(fields: Fields, name: str, class_: type | tuple[type, ...], what: str) -> Any:
    if (value := field(fields, name, class_)) is None:
        raise QueryError(f"{what} needs {name!r}")
    return value


def refuse_unknown(fields: Fields, known: Collection[str], what: str) -> None:
    for name in fields.keys() - known:
        raise QueryError(f"{what} has no field {name!r}", hint=suggestion(str(name), known))


def count(reading: ParseState, fields: Fields, name: str, least: int = 0) -> int | None:
    if (value := fields.get(name)) is None:
        return None
    if type(value := reading.plain(value)) is not int or value < least:
        raise QueryError(f"{name} must be an integer of at least {least}, not {value!r}")
    return value


def check_depth(text: str) -> None:
    """Refuse JSON or a Python expression that is too deep, before a recursive parser gets it."""
    if sum(map(text.count, "([{")) <= limits.NESTING.most:
        return
    depth = deepest = 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "open":
            deepest = max(deepest, limits.BRACKETS.check(depth := depth + 1))
        elif token.lastgroup == "close":
            depth -= 1
    limits.ensure_recursion_limit(deepest)
