"""The suites: their queries, which are data files, and their targets."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files
from typing import Any

from graphreplay.bench.social.queries import Query


class Suite(StrEnum):
    SHORT = "short"
    COMPLEX = "complex"
    PATTERNS = "patterns"


@dataclass(frozen=True, slots=True, kw_only=True)
class SuiteQuery(Query):
    """A query whose rows have a total order."""

    suite: Suite
    columns: tuple[str, ...]
    dialects: Mapping[str, tuple[str, ...]]
    """For some peers, other texts with the same answer."""

    def texts(self, dialect: str) -> tuple[str, ...]:
        """What to try on an engine that speaks Cypher. Its own forms are the more promising."""
        return *self.dialects.get(dialect, ()), self.text


@dataclass(frozen=True, slots=True)
class Target:
    """For the geometric means of one suite on one backend."""

    mean_us: float | None = None
    speedup: float | None = None
    worst_speedup: float | None = None


TARGET_SCALE = 1
TARGETS = {
    "gpu": {
        Suite.SHORT: Target(mean_us=40),
        Suite.COMPLEX: Target(speedup=50, worst_speedup=1),
        Suite.PATTERNS: Target(speedup=30, worst_speedup=1),
    },
    "cpu": {
        Suite.SHORT: Target(speedup=3),
        Suite.COMPLEX: Target(speedup=5),
        Suite.PATTERNS: Target(speedup=2),
    },
}
FIRST_RUN_TARGETS_US = {"gpu": 700_000, "cpu": 400_000}

PARAMETER_SETS = {Suite.SHORT: 32, Suite.COMPLEX: 5, Suite.PATTERNS: 1}


def read(suites: Iterable[Suite]) -> list[SuiteQuery]:
    """The queries of these suites, from the shortest suite on."""
    chosen = set(suites)
    return [
        _query(suite, name, record)
        for suite in Suite
        if suite in chosen
        for name, record in tomllib.loads(data_file(f"{suite}.toml")).items()
    ]


def data_file(name: str) -> str:
    return (files(__package__) / "queries" / name).read_text(encoding="utf-8")


def _query(suite: Suite, name: str, record: dict[str, Any]) -> SuiteQuery:
    dialects = record.get("dialects", {})
    return SuiteQuery(
        name=f"{suite}-{name}",
        text=record["cypher"].strip(),
        examples=tuple(record.get("examples", [{}])),
        ordered=True,
        suite=suite,
        columns=tuple(record["columns"]),
        dialects={peer: tuple(map(str.strip, texts)) for peer, texts in dialects.items()},
    )
