"""The digest of an answer: checksums of its rows, each ignoring something that may differ."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphreplay.common.caching import cached_property
from graphreplay.querylog import fingerprints
from graphreplay.querylog.answers import AnswerTable
from graphreplay.querylog.fingerprints import Fingerprinter, Fingerprints, Integers
from graphreplay.querylog.rule import Order, Rule

TOLERANCE = 1e-9
"""For one computed float: relative if it is above 1, and otherwise absolute."""
_SAMPLES = 32


@dataclass(frozen=True, slots=True)
class Checksum:
    """Of a multiset of rows. Nothing is rounded, so no value is near a boundary."""

    exact: str
    inexact: complex = 0j

    @classmethod
    def of(cls, rows: Fingerprints) -> Checksum:
        exact = f"{int(rows.exact.sum()):016x}"
        if not rows.inexact.any():
            return cls(exact)
        # Each row turns a unit vector, whose direction its exact parts choose, by its floats.
        start = 2j * np.pi * fingerprints.fractions(rows.exact)
        return cls(exact, complex((np.exp(start + 1j * rows.inexact) - np.exp(start)).sum()))

    def agrees(self, other: Checksum, floats: int) -> bool:
        """Errors point in all directions, so they add up as the root of their number."""
        tolerance = 4 * TOLERANCE * math.sqrt(floats)
        return self.exact == other.exact and abs(self.inexact - other.inexact) <= tolerance

    def to_json(self) -> Any:
        return [self.exact, self.inexact.real, self.inexact.imag] if self.inexact else self.exact

    @classmethod
    def from_json(cls, data: Any) -> Checksum:
        return cls(data) if isinstance(data, str) else cls(data[0], complex(*data[1:]))


@dataclass(frozen=True, slots=True)
class Digest:
    columns: tuple[str, ...]
    count: int
    rule: Rule
    sums: dict[str, Checksum]
    """By the names that `RowFingerprints.digest` gives them."""
    samples: tuple[int, ...] = ()
    """Short hashes of the rows at `sampled` places, where the answer alone cannot show ties."""
    firm: Digest | None = None
    """A stricter one, which holds if no SKIP or LIMIT before the end fell between tied rows."""

    def to_json(self) -> dict[str, Any]:
        sums = {name: checksum.to_json() for name, checksum in self.sums.items()}
        samples = "".join(f"{sample:08x}" for sample in self.samples)
        optional = {
            "rule": self.rule.to_json(),
            "samples": samples,
            "firm": self.firm and self.firm.to_json(),
        }
        data = {"columns": self.columns, "count": self.count, "sums": sums}
        return data | {name: value for name, value in optional.items() if value}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Digest:
        samples = np.frombuffer(bytes.fromhex(data.get("samples", "")), ">u4")
        digest = cls(
            tuple(data["columns"]),
            int(data["count"]),
            Rule.from_json(data.get("rule", {})),
            {name: Checksum.from_json(value) for name, value in data["sums"].items()},
            tuple(samples.tolist()),
            cls.from_json(data["firm"]) if "firm" in data else None,
        )
        if digest.count and not set(digest.rule.keys) <= set(range(len(digest.columns))):
            raise ValueError("a digest is sorted by a column that it lacks")
        return digest


def sampled(count: int) -> Integers:
    taken = min(count, _SAMPLES)
    return np.arange(taken) * (count - 1) // max(taken - 1, 1)


def short_hashes(rows: Fingerprints) -> Any:
    return rows.exact.astype(np.uint32)


class RowFingerprints:
    """The fingerprints of an answer's rows under a rule."""

    def __init__(self, rows: AnswerTable, rule: Rule, width: int | None = None) -> None:
        """Only the first `width` columns belong to the answer, if it has more."""
        self._rows, self._rule = rows, rule
        self._columns = range(len(rows.columns) if width is None else width)
        self.floats = 0
        """How many floats have gone into the fingerprints."""

    def digest(self) -> Digest:
        rows, rule = self._rows, self._rule
        if not len(rows):
            return Digest(tuple(rows.columns), 0, rule, {})
        places, deterministic = (
            np.arange(len(rows)),
            fingerprints.numbered(self.deterministic, rows.sets),
        )
        parts = {"rows": deterministic}
        if rule.order is not Order.NONE:
            ranks = self.ties(rule.keys) if rule.order is Order.KEYS else places
            parts["order"] = fingerprints.numbered(deterministic, ranks)
        if rule.cut:
            keys = self._joined(map(self._key, rule.keys))
            parts["keys"] = fingerprints.numbered(fingerprints.numbered(keys, rows.sets), places)
        if rule.caveat:
            whole = self._joined(self._column(n, frozenset()) for n in self._columns)
            whole = fingerprints.numbered(whole, rows.sets)
            parts["all"] = (
                whole if rule.order is Order.NONE else fingerprints.numbered(whole, places)
            )
        is_sampled = rule.cut or rule.order is Order.HIDDEN
        samples = (
            short_hashes(self.deterministic)[sampled(len(rows))].tolist() if is_sampled else []
        )
        sums = {name: Checksum.of(part) for name, part in parts.items()}
        return Digest(tuple(rows.columns), len(rows), rule, sums, tuple(samples))

    @cached_property
    def deterministic(self) -> Fingerprints:
        """Each row, without the columns that may differ."""
        rule = self._rule
        return self._joined(
            self._column(n, rule.depths(n)) for n in self._columns if n not in rule.open
        )

    def ties(self, keys: Iterable[int]) -> Integers:
        """For each row, the number of the run of rows with which it ties on these columns."""
        differs = np.diff(self._rows.sets) != 0
        for exact, inexact in map(self._key, keys):
            differs |= (exact[1:] != exact[:-1]) | (np.abs(np.diff(inexact)) > TOLERANCE)
        return np.concatenate([[0], np.cumsum(differs)])[: len(self._rows)]

    def _key(self, column: int) -> Fingerprints:
        """A column as a sort sees it, in which 1 and 1.0 are equal."""
        found = self._read(column, fingerprinter := Fingerprinter(rounded=True))
        if 0 < fingerprinter.floats != len(self._rows):
            return self._read(column, Fingerprinter(rounded=True, as_floats=True))
        return found

    def _column(self, column: int, depths: frozenset[int]) -> Fingerprints:
        return self._read(
            column, Fingerprinter(rounded=column in self._rule.rounded, shuffled=depths)
        )

    def _read(self, column: int, fingerprinter: Fingerprinter) -> Fingerprints:
        found = self._rows.read(column, fingerprinter)
        self.floats = max(
            self.floats, fingerprinter.floats * len(self._columns) * fingerprinter.rounded
        )
        return found

    def _joined(self, columns: Iterable[Fingerprints]) -> Fingerprints:
        fields = {str(number): column for number, column in enumerate(columns)}
        return fingerprints.records("row", len(self._rows), fields)
