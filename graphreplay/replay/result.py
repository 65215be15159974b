"""The answer to a query, and the answers to a batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.codegen.status import Fault
from graphreplay.errors import QueryError
from graphreplay.replay import arrow
from graphreplay.replay.reading import Reader
from graphreplay.storage import types
from graphreplay.storage.memory import Array
from graphreplay.storage.store import Store

if TYPE_CHECKING:
    import pandas
    import polars


@dataclass(frozen=True, slots=True)
class Stats:
    """How a query was run."""

    device: str
    """Such as "cpu" or "cuda:0"."""
    cache_hit: bool
    """Whether its shape was in memory already, so that nothing was compiled or loaded."""
    launches: int
    """One for a replay, and one more after each overflow. In stepped mode, one for each kernel."""
    host_operators: int
    """Operators that ran in Python between launches."""
    timings: dict[str, float]
    """Seconds: "prepare" to plan, compile, capture and allocate, and "run" for the rest."""


class Origin(NamedTuple):
    """What the results of one prepared query have in common."""

    columns: tuple[str, ...]
    store: Store
    device: str


Trace = tuple[bool, int, float, float]
"""Stats before anyone asks for them: cache hit, launches, seconds to prepare, and in all."""


class Result:
    """The rows of an answer. It owns them, so later queries leave it as it is."""

    __slots__ = ("_count", "_has_nulls", "_origin", "_reader", "_rows", "_spill", "_trace")

    def __init__(
        self,
        origin: Origin,
        reader: Reader,
        count: int,
        rows: bytes | Array,
        spill: bytes | Array,
        has_nulls: bool,
        trace: Trace,
    ) -> None:
        self._origin = origin
        self._reader = reader
        self._count = count
        self._rows = rows
        self._spill = spill
        self._has_nulls = has_nulls
        self._trace = trace

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._origin.columns)

    @property
    def stats(self) -> Stats:
        """How the query was run."""
        hit, launches, prepare, total = self._trace
        timings = {"prepare": prepare, "run": total - prepare}
        return Stats(self._origin.device, hit, launches, 0, timings)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows())

    def __repr__(self) -> str:
        return f"<Result: {self._count:,} x {len(self._origin.columns)} {self.columns}>"

    def rows(self) -> list[tuple[Any, ...]]:
        """The rows, as tuples of Python values."""
        direct = self._reader.direct
        if direct and not self._has_nulls:
            return list(direct(self._fetch()[0]))
        return list(zip(*self._values(), strict=True))

    def to_arrow(self) -> pa.Table:
        """The rows as an Arrow table. Nodes and relationships become structs."""
        arrays = [
            arrow.from_values(name, cell.type, column, self._origin.store)
            if isinstance(column, list)
            else column
            for name, cell, column in zip(
                self.columns, self._reader.layout.cells, self._columns(), strict=True
            )
        ]
        return pa.table(arrays, names=self.columns)

    def to_pandas(self) -> pandas.DataFrame:
        """The rows as a pandas frame. Integers and booleans with nulls get nullable dtypes."""
        import pandas

        nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
        series = {}
        cells = self._reader.layout.cells
        for name, cell, column in zip(self.columns, cells, self._columns(), strict=True):
            if not isinstance(column, list):
                mapper = nullable.get if column.null_count else None
                series[name] = column.to_pandas(types_mapper=mapper)
            elif cell.type is types.NUMBER and arrow.floats_hold(column):
                series[name] = pandas.Series(column, dtype="float64")
            else:
                series[name] = pandas.Series(column, dtype=object)
        return pandas.DataFrame(series)

    def to_polars(self) -> polars.DataFrame:
        """The rows as a Polars frame."""
        import polars

        table = self.to_arrow()
        series = (
            polars.Series(name, column.to_pylist(), dtype=polars.Object)
            if pa.types.is_union(column.type)  # which Polars does not have
            else polars.Series(name, column)
            for name, column in zip(self.columns, table.columns, strict=True)
        )
        return polars.DataFrame(list(series))

    def _fetch(self) -> tuple[bytes, bytes]:
        """The rows in their final order and their spill. A large result leaves the device here."""
        rows, spill = self._rows, self._spill
        if type(rows) is not bytes or type(spill) is not bytes:
            memory = self._origin.store.memory
            with memory.active():
                rows, spill = (
                    part if type(part) is bytes else memory.get(part).tobytes()
                    for part in (rows, spill)
                )
            self._rows, self._spill = rows, spill
        return (self._reader.in_order(rows) if self._reader.layout.order_offsets else rows), spill

    def _values(self) -> list[Sequence[Any]]:
        return self._reader.columns(*self._fetch(), self._origin.store)

    def _columns(self) -> list[pa.Array | list[Any]]:
        """Each column as an Arrow array where that is quick, and otherwise as Python values."""
        reader, data = self._reader, self._fetch()
        arrays = [arrow.vectorised(reader, cell, *data) for cell in reader.layout.cells]
        if all(array is not None for array in arrays):
            return arrays
        pairs = zip(arrays, self._values(), strict=True)
        return [list(values) if array is None else array for array, values in pairs]


class Results(Sequence[Result]):
    """The answers to a batch, in the order of its parameter sets.

    If a set failed, taking its answer raises its QueryError; the others are unaffected.
    """

    def __init__(self, count: int, whole: Result | None, faults: dict[int, Fault]) -> None:
        self._count, self._whole, self._faults = count, whole, faults

    @property
    def stats(self) -> Stats | None:
        """How the batch was run; None if it was empty."""
        return None if self._whole is None else self._whole.stats

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<Results of {self._count:,} parameter sets>"

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        if isinstance(index, slice):
            return [self[number] for number in range(self._count)[index]]
        number = range(self._count)[index]
        self._raise_if_failed(number)
        whole = self._whole
        assert whole is not None
        rows, spill, numbers = self._sorted
        first, last = np.searchsorted(numbers, (number, number + 1)).tolist()
        size = whole._reader.layout.row_size
        own = rows[first * size : last * size]
        return Result(
            whole._origin, whole._reader, last - first, own, spill, whole._has_nulls, whole._trace
        )

    def to_arrow(self) -> pa.Table:
        """All rows in one table, after a column "query" with the number of each one's set.

        That name takes a leading underscore if the query has such a column of its own.
        """
        if self._whole is None:
            return pa.table({"query": pa.array([], pa.int64())})
        self._raise_if_failed(min(self._faults, default=0))
        name = "query"
        while name in self._whole.columns:
            name = f"_{name}"
        return self._whole.to_arrow().add_column(0, name, pa.array(self._sorted[2]))

    @cached_property
    def _sorted(self) -> tuple[bytes, bytes, NDArray[np.int64]]:
        assert self._whole is not None
        reader, (rows, spill) = self._whole._reader, self._whole._fetch()
        return rows, spill, reader.field(rows, reader.layout.order_offsets[0], "i8").copy()

    def _raise_if_failed(self, number: int) -> None:
        if number in self._faults:
            raise QueryError(f"parameter set {number}: {self._faults[number].message}")
