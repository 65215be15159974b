"""Parameters for a generated network, modelled on examples that were made for other data.

- An id or a name becomes that of a well-connected node. If a pattern leads to it from another
  parameter's node, it is one that the pattern reaches.
- Dates are spread over the middle of their property's range, in the order of the examples.
- A string that the network has is kept. A prefix, suffix or substring that it lacks is cut from
  one of its values.
- A list keeps its length. Everything else, such as a limit, is kept as it is.
"""

from __future__ import annotations

from itertools import cycle, islice
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.bench.social.catalog import Catalog, Row, Rows
from graphreplay.bench.social.network import Network
from graphreplay.bench.social.queries import Params, Query
from graphreplay.bench.social.uses import Use, find_uses, relationship_types

_EQUALITIES = {"=", "<>", "IN"}
_SEARCHES = {
    "STARTS WITH": pc.starts_with,
    "ENDS WITH": pc.ends_with,
    "CONTAINS": pc.match_substring,
}
_CASES = {"tolower": pc.utf8_lower, "toupper": pc.utf8_upper}
_LONGEST_PIECE = 2
"""So short that it matches enough values to fill a few pages of results."""
_DATES = range(10**11, 4 * 10**12)
"""Integers that look like epoch milliseconds: from 1973 to 2096."""
_DATE_QUANTILES = (0.2, 0.8)
_DATE_SAMPLE = 10_000


def derive(network: Network, query: Query, count: int) -> list[Params]:
    """Up to `count` different parameter sets. They do not depend on which other queries run."""
    examples = list(islice(cycle(query.examples), count))
    deriver = _Deriver(Catalog(network), query, examples)
    sets = [deriver.like(example) for example in examples]
    return [params for number, params in enumerate(sets) if params not in sets[:number]]


class _Deriver:
    def __init__(self, catalog: Catalog, query: Query, examples: list[Params]) -> None:
        self._catalog, self._examples = catalog, examples
        self._rng = np.random.default_rng(crc32(query.name.encode()))
        self._types = relationship_types(query.code)
        self._uses = find_uses(query.code)
        for name, value in examples[0].items():
            if name not in self._uses and (use := self._guess(name, value)):
                self._uses[name] = use
        self._busy: dict[tuple[str | None, str], Rows] = {}
        self._picked: dict[str, Row] = {}

    def like(self, example: Params) -> Params:
        self._picked.clear()
        used = (name for name in self._uses if name in example)
        return example | {name: self._value(name, example[name]) for name in used}

    def _guess(self, name: str, value: Any) -> Use | None:
        """The use that a parameter's name or value suggests, such as `tagName`."""
        stem = name.lower().removesuffix("s")
        for label in sorted(self._catalog.labels(), key=lambda label: (-len(label), label)):
            for key in ("id", "name"):
                if label.lower() in stem and stem.endswith(key):
                    return Use(label, key)
        return Use(None, "creationDate", "<") if _is_date(value) else None

    def _value(self, name: str, example: Any) -> Any:
        if isinstance(example, list):
            return [self._value(name, element) for element in example]
        use = self._uses[name]
        values = self._catalog.values(use.owner, use.property)
        if not values or type(values[0].as_py()) is not type(example):
            return example
        if isinstance(example, str):
            return self._string(name, example, _CASES.get(use.function, lambda same: same)(values))
        if use.property == "id":
            return self._node(name).read("id")
        if use.operator in _EQUALITIES:
            return example if _has(values, example) else self._any(values)
        return self._date(use, example, values) if _is_date(values[0].as_py()) else example

    def _string(self, name: str, example: str, values: pa.ChunkedArray) -> Any:
        use = self._uses[name]
        if search := _SEARCHES.get(use.operator):
            if pc.any(search(values, example)).as_py():
                return example
            size, whole = min(len(example), _LONGEST_PIECE), self._any(values)
            return whole[-size:] if use.operator == "ENDS WITH" else whole[:size]
        if _has(values, example):
            return example
        if self._catalog.tables(use.owner, use.property) and not use.function:
            value = self._node(name).read(use.property)
            if isinstance(value, str):
                return value
        return self._any(values)

    def _node(self, name: str) -> Row:
        use = self._uses[name]
        tables = self._catalog.tables(use.owner, use.property)
        choices = None
        if use.route and (start := self._picked.get(use.route.start)):
            choices = self._catalog.reached(start, use.route.hops, tables)
        if not choices:
            key = use.owner, use.property
            if key not in self._busy:
                self._busy[key] = self._catalog.busy(tables, self._types)
            choices = self._busy[key]
        # Two parameters name two nodes where they can: a path needs different ends.
        drawn = self._rng.choice(len(choices), min(len(choices), len(self._picked) + 1), False)
        rows = [choices[index] for index in drawn]
        self._picked[name] = next((r for r in rows if r not in self._picked.values()), rows[0])
        return self._picked[name]

    def _date(self, use: Use, example: int, values: pa.ChunkedArray) -> int:
        """Bounds on one property are moved together, so that a window stays a window."""
        bounds = [name for name, other in self._uses.items() if other.property == use.property]
        given = [one.get(name) for one in self._examples for name in bounds]
        dates = sorted({example, *(date for date in given if isinstance(date, int))})
        share = (dates.index(example) + 0.5) / len(dates)
        sample = values.take(np.arange(0, len(values), 1 + len(values) // _DATE_SAMPLE))
        return int(np.quantile(sample.to_numpy(), np.interp(share, (0, 1), _DATE_QUANTILES)))

    def _any(self, values: pa.ChunkedArray) -> Any:
        return values[self._rng.integers(len(values))].as_py()


def _has(values: pa.ChunkedArray, value: Any) -> bool:
    return bool(pc.index(values, value).as_py() >= 0)


def _is_date(value: Any) -> bool:
    return isinstance(value, int) and value in _DATES
