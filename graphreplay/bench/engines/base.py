"""What the harness needs of an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar
from zlib import crc32

import pyarrow as pa

from graphreplay.bench.generators import Dataset
from graphreplay.bench.workloads import Workload


@dataclass(frozen=True, slots=True)
class TimedCall:
    """A workload, ready to be asked. Only `run` is timed."""

    run: Callable[[Any], Any]
    """Fetches a whole answer, in the form that suits the engine."""
    bind: Callable[[Any], Any] = lambda params: params
    """Turns a parameter set into the argument of `run`."""
    rows: Callable[[Any], Sequence[Sequence[Any]]] = list
    """Turns an answer into Python values."""
    layout: Callable[[Any], str | None] = lambda answer: None
    """What the engine promises of an answer besides its rows."""
    fallback: Callable[[], str] = str
    """Why transparent mode left any of the calls so far to PyGraphistry."""


class EngineAdapter(ABC):
    """Making one imports its library and starts its device, so that `load` times neither."""

    versions: dict[str, str]
    """Of its libraries, by name."""
    settings: Sequence[str] = ("",)
    """The choices that may change its speed, the most promising first."""
    refusals: tuple[type[BaseException], ...] = ()
    """The errors with which it turns a query down. Any other is a crash."""
    dialect: ClassVar[str] = ""
    forks: ClassVar[bool] = False
    """Whether to ask in a forked copy, which can be killed without losing the loaded data."""
    compile_seconds: ClassVar[float] = 0
    """How long a call may take beyond its limit, for an engine whose first call compiles."""

    @abstractmethod
    def load(self, data: Any, memory: int) -> None:
        """Load a dataset of a kind that its workloads have, within so many bytes."""

    @abstractmethod
    def prepare(
        self, workload: Workload, text: str, settings: str, timeout: float
    ) -> TimedCall: ...

    def texts(self, workload: Workload) -> Sequence[str]:
        """The forms of the query to try, the most promising first."""
        return *workload.dialects.get(self.dialect, ()), workload.cypher

    def bytes_per_edge(self, data: Dataset) -> float | None:
        """What a load leaves allocated, if the engine can tell."""
        return None


def checksums(table: pa.Table) -> list[tuple[int, ...]]:
    """A large answer as one row: its length, and each column's checksum after sorting the rows.

    The first column is a key. All are strings or of a fixed width, and have no nulls, whose slots
    may hold anything.
    """
    if not table.num_rows:
        return []
    # Engines differ in how they lay out strings, and a column's name is not part of the answer.
    columns = [
        column
        if pa.types.is_primitive(t := column.type) or pa.types.is_decimal(t)
        else column.cast(pa.large_string())
        for column in table.columns
    ]
    names = list(map(str, range(len(columns))))
    (batch,) = pa.table(columns, names).combine_chunks().sort_by(names[0]).to_batches()
    return [(len(batch), *(crc32(batch.select([name]).serialize()) for name in names))]


def numbered(answers: Iterable[Iterable[Sequence[Any]]]) -> list[tuple[Any, ...]]:
    """The answers of a batch as one, whose rows begin with the number of their parameter set."""
    return [(number, *row) for number, rows in enumerate(answers) for row in rows]
