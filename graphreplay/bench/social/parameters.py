"""Parameters for a generated network, modelled on examples that were made for other data.

- An id or a name becomes that of a well-connected node. If a pattern leads to it from another
  parameter's node, it is one that the pattern reaches.
- Dates are spread over the middle of their property's range, in the order of the examples.
- A string that the network has is kept. A prefix, suffix or substring that it lacks is cut from
  one of its values.
- A list keeps its length. Everything else, such as a limit, is kept as it is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.bench.network import Ids, Network, NetworkNodes
from graphreplay.bench.workloads import Params, Workload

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

_NODE = re.compile(r"\(\s*(\w*)\s*(?::\s*(\w+)[\w\s:|&]*)?(?:\{([^{}]*)\}\s*)?\)")
_LINK = re.compile(r"\s*<?-\s*\[\s*\w*\s*:([\w\s:|]+)\]\s*->?\s*")
_TYPES = re.compile(r"-\s*\[\s*\w*\s*:([\w\s:|]+)")
_DECLARED = re.compile(r"[(\[]\s*(\w+)\s*:\s*(\w+)")
_ENTRY = re.compile(r"(\w+)\s*:\s*\$(\w+)")
_RENAMED = re.compile(r"(?:\bWITH|\bUNWIND|,)\s*\$(\w+)\s+AS\s+(\w+)", re.IGNORECASE)
_ELEMENT = re.compile(r"(?<![\w$.])(\w+)\s+IN\s+(\w+\.\w+)", re.IGNORECASE)

_OPERATOR = r"(?P<operator><>|<=|>=|=|<|>|\bIN\b|\b(?:STARTS|ENDS)\s+WITH\b|\bCONTAINS\b)"
_OPERAND = r"(?<![\w$.])(?:(?P<function>\w+)\(\s*)?(?P<operand>\w+(?:\.\w+)?)(?(function)\s*\))"
_PARAMETER = r"\$(?P<parameter>\w+)"
# As look-aheads, so that both halves of `$a <= x < $b` are found.
_COMPARISONS = [
    re.compile(rf"(?={left}\s*{_OPERATOR}\s*{right})", re.IGNORECASE)
    for left, right in ((_OPERAND, _PARAMETER), (_PARAMETER, _OPERAND))
]

_BUSY = (0.85, 0.98)
"""The quantiles of degree between which a node has plenty around it, yet is not a top hub."""
_FEWEST_BUSY = 5


def derive(network: Network, query: Workload, count: int) -> list[Params]:
    """Up to `count` different parameter sets. They do not depend on which other queries run."""
    examples = list(islice(cycle(query.examples), count))
    sampler = _ParameterSampler(NetworkLookup(network), query, examples)
    sets = [sampler.like(example) for example in examples]
    return [params for number, params in enumerate(sets) if params not in sets[:number]]


class _ParameterSampler:
    def __init__(self, lookup: NetworkLookup, query: Workload, examples: list[Params]) -> None:
        self._lookup, self._examples = lookup, examples
        self._rng = np.random.default_rng(crc32(query.name.encode()))
        self._types = relationship_types(query.code)
        self._uses = find_uses(query.code)
        for name, value in examples[0].items():
            if name not in self._uses and (use := self._guess(name, value)):
                self._uses[name] = use
        self._busy: dict[tuple[str | None, str], NodeRows] = {}
        self._picked: dict[str, NodeRow] = {}

    def like(self, example: Params) -> Params:
        self._picked.clear()
        used = (name for name in self._uses if name in example)
        return example | {name: self._value(name, example[name]) for name in used}

    def _guess(self, name: str, value: Any) -> ParameterUse | None:
        """The use that a parameter's name or value suggests, such as `tagName`."""
        stem = name.lower().removesuffix("s")
        for label in sorted(self._lookup.labels(), key=lambda label: (-len(label), label)):
            for key in ("id", "name"):
                if label.lower() in stem and stem.endswith(key):
                    return ParameterUse(label, key)
        return ParameterUse(None, "creationDate", "<") if _is_date(value) else None

    def _value(self, name: str, example: Any) -> Any:
        if isinstance(example, list):
            return [self._value(name, element) for element in example]
        use = self._uses[name]
        values = self._lookup.values(use.owner, use.property)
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
        if self._lookup.tables(use.owner, use.property) and not use.function:
            value = self._node(name).read(use.property)
            if isinstance(value, str):
                return value
        return self._any(values)

    def _node(self, name: str) -> NodeRow:
        use = self._uses[name]
        tables = self._lookup.tables(use.owner, use.property)
        choices = None
        if use.path and (start := self._picked.get(use.path.start)):
            choices = self._lookup.reached(start, use.path.hops, tables)
        if not choices:
            key = use.owner, use.property
            if key not in self._busy:
                self._busy[key] = self._lookup.busy(tables, self._types)
            choices = self._busy[key]
        # Two parameters name two nodes where they can: a path needs different ends.
        drawn = self._rng.choice(len(choices), min(len(choices), len(self._picked) + 1), False)
        rows = [choices[index] for index in drawn]
        self._picked[name] = next((r for r in rows if r not in self._picked.values()), rows[0])
        return self._picked[name]

    def _date(self, use: ParameterUse, example: int, values: pa.ChunkedArray) -> int:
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


@dataclass(frozen=True, slots=True)
class ParameterPath:
    """The way through a pattern from the node that another parameter picks."""

    start: str
    hops: tuple[frozenset[str], ...]
    """The relationship types that each hop allows."""


@dataclass(frozen=True, slots=True)
class ParameterUse:
    owner: str | None
    """The label or relationship type that has the property, if the text says."""
    property: str
    operator: str = "="
    function: str = ""
    """What is applied to the property first, in lower case."""
    path: ParameterPath | None = None


def find_uses(code: str) -> dict[str, ParameterUse]:
    """What each parameter is first compared with. A path's start comes before its end.

    This reads common forms only, and does not need the query to be one that the engine accepts.
    """
    for parameter, alias in _RENAMED.findall(code):
        code = re.sub(rf"(?<![\w$.]){alias}\b(?!\s*:)", f"${parameter}", code)
    owners = dict(reversed(_DECLARED.findall(code)))
    uses: dict[str, ParameterUse] = {}
    for parameter, use in (*_in_patterns(code, owners), *_in_comparisons(code, owners)):
        uses.setdefault(parameter, use)
    return uses


def relationship_types(code: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(_TYPES.findall(code))))


def _in_patterns(code: str, owners: dict[str, str]) -> Iterator[tuple[str, ParameterUse]]:
    path, end = None, 0
    for node in _NODE.finditer(code):
        link, end = _LINK.fullmatch(code, end, node.start()), node.end()
        if path and link:
            path = ParameterPath(path.start, (*path.hops, frozenset(re.findall(r"\w+", link[1]))))
        else:
            path = None
        variable, label, entries = node.groups("")
        for name, parameter in _ENTRY.findall(entries):
            yield parameter, ParameterUse(label or owners.get(variable), name, path=path)
            path = ParameterPath(parameter, ())


def _in_comparisons(code: str, owners: dict[str, str]) -> Iterator[tuple[str, ParameterUse]]:
    elements: dict[str, str] = dict(_ELEMENT.findall(code))
    for found in (found for form in _COMPARISONS for found in form.finditer(code)):
        operand: str = found["operand"]
        variable, _, name = elements.get(operand, operand).partition(".")
        if name:
            operator, function = " ".join(found["operator"].upper().split()), found["function"]
            use = ParameterUse(owners.get(variable), name, operator, (function or "").lower())
            yield found["parameter"], use


@dataclass(frozen=True, slots=True)
class NodeRow:
    table: NetworkNodes
    number: int

    def read(self, name: str) -> Any:
        return self.table.data[name][self.number].as_py()


@dataclass(frozen=True, slots=True, eq=False)
class NodeRows:
    """Nodes from several tables, as positions in those tables laid end to end."""

    tables: Sequence[NetworkNodes]
    positions: Ids

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: int) -> NodeRow:
        position = int(self.positions[index])
        for table in self.tables:
            if position < len(table):
                break
            position -= len(table)
        return NodeRow(table, position)


@dataclass(frozen=True, slots=True, eq=False)
class NetworkLookup:
    """Looks things up in a network's tables, with no help from the engine."""

    network: Network

    def labels(self) -> set[str]:
        return {label for table in self.network.nodes for label in table.labels}

    def tables(self, label: str | None, name: str) -> list[NetworkNodes]:
        """Those with this label, if one is given, and this property."""
        labelled = (table for table in self.network.nodes if label in (None, *table.labels))
        return [table for table in labelled if name in table.data.column_names]

    def values(self, owner: str | None, name: str) -> pa.ChunkedArray | None:
        """A property's values on a label or type, without nulls and with lists flattened."""
        columns = [table.data[name] for table in self.tables(owner, name)]
        for edges in self.network.edges:
            if owner in (None, edges.type) and name in edges.properties:
                columns.append(pa.chunked_array([edges.properties[name]]))
        if not columns:
            return None
        values = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
        return (pc.list_flatten(values) if pa.types.is_list(values.type) else values).drop_null()

    def busy(self, tables: Sequence[NetworkNodes], types: frozenset[str]) -> NodeRows:
        """Nodes that have as many of these relationship types as any does, and a high degree."""
        degrees = np.hstack([self._degrees(table, sorted(types)) for table in tables])
        variety = np.count_nonzero(degrees, axis=0)
        varied = np.flatnonzero(variety == variety.max())
        if not variety.any():
            return NodeRows(tables, varied)
        ranked = varied[np.argsort(degrees.sum(axis=0)[varied], kind="stable")]
        low, high = (round(share * len(ranked)) for share in _BUSY)
        return NodeRows(tables, ranked[max(0, min(low, high - _FEWEST_BUSY)) : high])

    def reached(
        self, start: NodeRow, hops: Sequence[frozenset[str]], tables: Sequence[NetworkNodes]
    ) -> NodeRows:
        """The other nodes of `tables` that these hops lead to, taken in either direction."""
        here = {table: np.zeros(len(table), bool) for table in self.network.nodes}
        here[start.table][start.number] = True
        for types in hops:
            there = {table: np.zeros_like(marks) for table, marks in here.items()}
            for type_ in types:
                for source, source_rows, target, target_rows in self._both_ways(type_):
                    there[target][target_rows[here[source][source_rows]]] = True
            here = there
        if hops:
            here[start.table][start.number] = False
        return NodeRows(tables, np.flatnonzero(np.concatenate([here[table] for table in tables])))

    def _degrees(self, table: NetworkNodes, types: Sequence[str]) -> Ids:
        degrees = np.zeros((len(types), len(table)), np.int64)
        for of_type, type_ in zip(degrees, types, strict=True):
            for source, rows, _, _ in self._both_ways(type_):
                if source is table:
                    of_type += np.bincount(rows, minlength=len(table))
        return degrees

    def _both_ways(self, type_: str) -> Iterator[tuple[NetworkNodes, Ids, NetworkNodes, Ids]]:
        for edges in self.network.edges:
            if edges.type == type_:
                yield edges.source, edges.sources, edges.target, edges.targets
                yield edges.target, edges.targets, edges.source, edges.sources
