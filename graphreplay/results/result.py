"""The answer to a query."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.io import cudf_frames
from graphreplay.results import arrow, device, frames
from graphreplay.results.entities import presented
from graphreplay.results.heads import first_columns
from graphreplay.results.reading import Reader
from graphreplay.storage import objects
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.memory import Array
from graphreplay.storage.store import Store

if TYPE_CHECKING:
    import cudf
    import cupy
    import pandas
    import polars

    from graphreplay.common.drawing import Drawing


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

    __slots__ = ("_count", "_has_nulls", "_origin", "_reader", "_result_heap", "_rows", "_trace")
    _host_operators = 0

    def __init__(
        self,
        origin: Origin,
        reader: Reader,
        count: int,
        rows: bytes | Array,
        result_heap: bytes | Array,
        has_nulls: bool,
        trace: Trace,
    ) -> None:
        self._origin = origin
        self._reader = reader
        self._count = count
        self._rows = rows
        self._result_heap = result_heap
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
        return Stats(self._origin.device, hit, launches, self._host_operators, timings)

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
        if tuples := self._reader.tuples:
            return tuples(*self._fetch())
        return list(zip(*self._values(), strict=True))

    def to_arrow(self) -> pa.Table:
        """The rows as an Arrow table. Nodes and relationships become structs."""
        arrays = [
            arrow.from_values(name, type_, column, self._origin.store)
            if isinstance(column, list)
            else column
            for name, type_, column in zip(
                self.columns, self._types(), map(objects.unpacked, self._columns()), strict=True
            )
        ]
        return pa.table(arrays, names=self.columns)

    def to_pandas(self) -> pandas.DataFrame:
        """The rows as a pandas frame. Integers and booleans with nulls get nullable dtypes."""
        import pandas

        series = {}
        for name, type_, column in zip(
            self.columns, self._types(), map(objects.unpacked, self._columns()), strict=True
        ):
            if not isinstance(column, list):
                series[name] = frames.pandas_series(column)
            elif type_ is types.NUMBER and arrow.floats_hold(column):
                series[name] = pandas.Series(column, dtype="float64")
            else:
                series[name] = pandas.Series(column, dtype=object)
        return pandas.DataFrame(series)

    def to_polars(self) -> polars.DataFrame:
        """The rows as a Polars frame."""
        return frames.polars_frame(self.to_arrow())

    def draw(
        self,
        *,
        caption: str | Mapping[str, str] | None = None,
        color: str | None = None,
        limit: int = 300,
    ) -> Drawing:
        """Draw the nodes, relationships and paths in the rows as a network.

        Args:
            caption: The property to write beside nodes, or one for each label or relationship
                type. By default it is a name or a title, or else the node's key.
            color: A property to colour nodes by, instead of their labels.
            limit: The most nodes to draw. The drawing says if any are left out.

        Raises:
            ValueError: No column can hold a node, a relationship or a path.
        """
        from graphreplay.display.answers import draw_result

        return draw_result(self, caption, color, limit)

    def _repr_html_(self) -> str:
        from graphreplay.display.answers import result_page

        return result_page(self).html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from graphreplay.display.answers import result_page

        printer.text(result_page(self).text())

    def _first(self, count: int) -> Sequence[Sequence[Any]]:
        """As `_host_values`, for up to `count` rows. The others are not decoded."""
        memory, count = self._origin.store.memory, min(count, self._count)
        return first_columns(self._reader, self._rows, self._result_heap, memory, count)

    def to_cudf(self) -> cudf.DataFrame:
        """The rows as a cuDF frame. Numbers, strings and timestamps do not leave the GPU."""
        with self._origin.store.memory.apart():  # on the stream that cuDF uses
            columns = self._device_columns()
        return cudf_frames.frame_of(columns)

    def to_cupy(self) -> dict[str, cupy.ndarray]:
        """A CuPy array for each column, which does not leave the GPU. A null float is NaN.

        Raises:
            UnsupportedError: A column is not of numbers or booleans, or has other nulls.
            ResourceError: The graph is not on a GPU.
        """
        return device.arrays_of(self._device_columns(), self._origin.store.memory)

    def _device_columns(self) -> dict[str, DeviceArray | pa.Array]:
        memory = self._origin.store.memory
        columns: Sequence[DeviceArray | None] = [None] * len(self._origin.columns)
        if memory.is_gpu and type(self) is Result and self._count:
            columns = device.columns_of(self._reader.layout, self._rows, self._result_heap, memory)
        table: Any = self.to_arrow() if any(column is None for column in columns) else None
        return {
            name: table[name].combine_chunks() if column is None else column
            for name, column in zip(self.columns, columns, strict=True)
        }

    def _fetch(self) -> tuple[bytes, bytes]:
        """The rows in their final order and their result heap. A large result leaves the device here."""
        rows, result_heap = self._rows, self._result_heap
        if type(rows) is not bytes or type(result_heap) is not bytes:
            memory = self._origin.store.memory
            with memory.active():
                rows, result_heap = (
                    part if type(part) is bytes else memory.get(part).tobytes()
                    for part in (rows, result_heap)
                )
            self._rows, self._result_heap = rows, result_heap
        return (
            self._reader.in_order(rows) if self._reader.layout.order_offsets else rows
        ), result_heap

    def _types(self) -> Sequence[Type]:
        return [cell.type for cell in self._reader.layout.cells]

    def _host_values(self) -> Sequence[Sequence[Any]]:
        return self._reader.columns(*self._fetch())

    def _values(self) -> list[Sequence[Any]]:
        return [
            presented(self._origin.store, column) if types.may_hold_entities(type_) else column
            for type_, column in zip(self._types(), self._host_values(), strict=True)
        ]

    def _columns(self) -> list[pa.Array | list[Any]]:
        """Each column as an Arrow array where that is quick, and otherwise as Python values."""
        reader, data = self._reader, self._fetch()
        arrays = [arrow.vectorised(reader, cell, *data) for cell in reader.layout.cells]
        if all(array is not None for array in arrays):
            return arrays
        pairs = zip(arrays, self._values(), strict=True)
        return [list(values) if array is None else array for array, values in pairs]


class HostResult(Result):
    """An answer whose last rows the host made."""

    def __init__(
        self,
        origin: Origin,
        column_types: Sequence[Type],
        columns: Sequence[list[Any]],
        trace: Trace,
        host_operators: int,
    ) -> None:
        self._origin, self._trace, self._count = origin, trace, len(columns[0])
        self._column_types, self._held = column_types, columns
        self._host_operators = host_operators

    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self._values(), strict=True))

    def _types(self) -> Sequence[Type]:
        return self._column_types

    def _host_values(self) -> Sequence[Sequence[Any]]:
        return self._held

    def _first(self, count: int) -> Sequence[Sequence[Any]]:
        return [column[:count] for column in self._held]

    def _values(self) -> list[Sequence[Any]]:
        return [presented(self._origin.store, column) for column in self._held]  # copies them too

    def _columns(self) -> list[pa.Array | list[Any]]:
        return [
            arrow.simple(type_, column)
            for type_, column in zip(self._types(), self._values(), strict=True)
        ]
