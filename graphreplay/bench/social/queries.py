"""Reading a workload file: JSON Lines, with one query and its example parameters on each."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from graphreplay.common.errors import suggestion

Params = dict[str, Any]
T = TypeVar("T")
Q = TypeVar("Q", bound="Query")

_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*["]""", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Query:
    name: str
    text: str
    examples: tuple[Params, ...] = ({},)
    """Parameters that suit some other data set."""
    ordered: bool = False
    sorted_by: tuple[str, ...] = ()
    """If given, rows that tie on these columns may come in any order."""
    unordered_lists: tuple[str, ...] = ()

    @property
    def code(self) -> str:
        """The text without its comments, strings and backticks."""
        return _NOT_CODE.sub(" ", self.text).replace("`", "")


def read(path: Path) -> list[Query]:
    """The queries of a file. A fault in it is a ValueError that names the line."""
    queries = []
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    queries.append(_query(json.loads(line)))
            except ValueError as error:
                raise ValueError(f"line {number} is not a query: {error}") from None
    if not queries:
        raise ValueError("the file holds no queries")
    return queries


def select(queries: Sequence[Q], names: Sequence[str]) -> list[Q]:
    """The queries with any of these names, or words in their names; all if none is given."""
    for name in names:
        if not any(_is_called(query, name) for query in queries):
            hint = suggestion(name, (query.name for query in queries)) or ""
            raise ValueError(f"no query is called {name!r}. {hint}".rstrip())
    return [q for q in queries if not names or any(_is_called(q, name) for name in names)]


def _is_called(query: Query, name: str) -> bool:
    return name == query.name or name in re.split("[-_]", query.name)


def _query(record: Any) -> Query:
    cases = _field(record, "cases", list, [])
    examples = [_field(case, "params", dict, {}) for case in cases]
    # A case that expects no rows is there for its odd values, such as LIMIT 0.
    ordinary = [one for one, case in zip(examples, cases, strict=True) if case.get("rows") != []]
    return Query(
        name=_field(record, "name", str),
        text=_field(record, "cypher", str),
        examples=tuple(ordinary or examples or [{}]),
        ordered=_field(record, "ordered", bool, False),
        sorted_by=tuple(_field(record, "sorted_by", list, [])),
        unordered_lists=tuple(_field(record, "unordered_lists", list, [])),
    )


def _field(record: Any, name: str, type_: type[T], default: T | None = None) -> T:
    if not isinstance(record, dict):
        raise ValueError(f"expected an object with the field {name!r}")
    value = record.get(name, default)
    if not isinstance(value, type_):
        raise ValueError(f"the field {name!r} must be a {type_.__name__}")
    return value
