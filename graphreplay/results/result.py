"""The answer to a query."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from graphreplay.common import hooks, types
from graphreplay.common.errors import warn
from graphreplay.common.hooks import Displayable
from graphreplay.common.limits import MANY_HOST_ROWS
from graphreplay.io import cudf_frames
from graphreplay.results import device, frames, inference
from graphreplay.results.data import PackedRows, ResultData
from graphreplay.results.exact import exact_columns
from graphreplay.storage import subsets
from graphreplay.storage.device import DeviceArray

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


class Result(Displayable):
    """The rows of an answer. It owns them, so later queries leave it as it is."""

    __slots__ = ("_data",)

    def __init__(self, data: ResultData) -> None:
        self._data = data

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._data.origin.columns)

    @property
    def stats(self) -> Stats:
        """How the query was run."""
        hit, launches, prepare, total = self._data.trace
        timings = {"prepare": prepare, "run": total - prepare}
        return Stats(self._data.origin.device, hit, launches, self._data.host_operators, timings)

    @property
    def plan(self) -> Any:
        """What `Graph.explain` or `Graph.profile` gives, if the query starts with that word."""
        return None

    def __len__(self) -> int:
        return self._data.count

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows())

    def __repr__(self) -> str:
        return f"<Result: {self._data.count:,} x {len(self._data.origin.columns)} {self.columns}>"

    def rows(self) -> list[tuple[Any, ...]]:
        """The rows, as tuples of Python values."""
        return self._data.rows()

    def to_arrow(self) -> pa.Table:
        """The rows as an Arrow table. Nodes and relationships become structs."""
        names = self._data.origin.columns
        arrays = [
            inference.column_of(name, column) if isinstance(column, list) else column
            for name, column in zip(names, self._columns(), strict=True)
        ]
        return pa.Table.from_arrays(arrays, names)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        """So that it is a table, here and for other libraries."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> pandas.DataFrame:
        """The rows as a pandas frame.

        Integers and booleans with nulls get nullable dtypes. Decimals, lists, maps, nodes,
        relationships and paths get Arrow's.
        """
        self._warn_of_unions(columns := self._columns())
        return frames.pandas_frame(dict(zip(self.columns, columns, strict=True)))

    def to_polars(self) -> polars.DataFrame:
        """The rows as a Polars frame."""
        self._warn_of_unions((table := self.to_arrow()).columns)
        return frames.polars_frame(table)

    def to_graph(self) -> Any:
        """A `Graph` of the nodes, relationships and paths in the rows, and the relationships' ends.

        Raises:
            ValueError: No column can hold any.
        """
        data, store = self._data, self._data.origin.store
        if not any(map(types.may_hold_entities, data.types())):
            raise ValueError("there is no graph in it: return nodes, relationships or paths")
        part = subsets.spanned(store, *data.entities())
        return hooks.graph_of_part(part, store, data.origin.device)

    def draw(
        self,
        *,
        caption: str | Mapping[str, str] | None = None,
        color: str | None = None,
        size: str | None = None,
        width: str | None = None,
        categorical: bool | None = None,
        layered: bool | None = None,
        limit: int = 300,
    ) -> Drawing:
        """Draw the nodes, relationships and paths in the rows, or rows such as `a, b, sum(x)`.

        Args:
            caption: The property or column to write beside nodes, or one for each label or
                relationship type. By default it is a name or a title, or else the node's key.
            color: A property or column to colour by, instead of labels. Numbers get a scale.
            size: A property or column of numbers, for the sizes of nodes.
            width: Likewise, for the widths of arrows. For flows, it is their first number.
            categorical: Whether each value of `color` gets a colour of its own. By default all
                but numbers do, and so do up to ten different integers.
            layered: Whether to lay it out from left to right. By default paths and flows are.
            limit: The most nodes to draw. The drawing says if any are left out.

        Raises:
            ValueError: There is nothing to draw, or an option names nothing that suits it.
        """
        return hooks.formatters().draw(
            self,
            caption=caption,
            color=color,
            size=size,
            width=width,
            categorical=categorical,
            layered=layered,
            limit=limit,
        )

    def explore(
        self,
        *,
        caption: str | Mapping[str, str] | None = None,
        color: str | None = None,
        size: str | None = None,
        width: str | None = None,
        categorical: bool | None = None,
        layered: bool | None = None,
        limit: int = 20_000,
    ) -> Any:
        """Show what `draw` would in a notebook widget, with zoom, search and properties on a click.

        The arguments are those of `draw`. It returns an `ipysigma.Sigma`.

        Raises:
            ImportError: The extra `explore` is not installed.
            ValueError: As for `draw`.
        """
        return hooks.formatters().explore(
            self,
            caption=caption,
            color=color,
            size=size,
            width=width,
            categorical=categorical,
            layered=layered,
            limit=limit,
        )

    def to_cudf(self) -> cudf.DataFrame:
        """The rows as a cuDF frame. Numbers, strings and timestamps do not leave the GPU."""
        with self._data.origin.store.memory.apart():  # on the stream that cuDF uses
            columns = self._device_columns()
        return cudf_frames.frame_of(columns)

    def to_cupy(self) -> dict[str, cupy.ndarray]:
        """A CuPy array for each column, which does not leave the GPU. A null float is NaN.

        Raises:
            UnsupportedError: A column is not of numbers or booleans, or has other nulls.
            ResourceError: The graph is not on a GPU.
        """
        return device.arrays_of(self._device_columns(), self._data.origin.store.memory)

    def _exact_columns(self) -> dict[str, Any]:
        """What `io.conversion` loads it as."""
        return dict(zip(self.columns, exact_columns(self._data), strict=True))

    def _columns(self) -> list[pa.Array | pa.ChunkedArray | list[Any]]:
        """Python's values stand in where Arrow has no type."""
        data = self._data
        columns = data.columns()
        if all(column is not None for column in columns):
            return columns
        pairs = zip(self.columns, columns, strict=True)
        self._warn_of_objects(name for name, column in pairs if column is None)
        return [
            list(own) if c is None else c for c, own in zip(columns, data.values(), strict=True)
        ]

    def _warn_of_unions(self, columns: Sequence[Any]) -> None:
        """Frames hold their values as Python's objects."""
        kinds = zip(self.columns, (getattr(c, "type", None) for c in columns), strict=True)
        self._warn_of_objects(name for name, kind in kinds if isinstance(kind, pa.UnionType))

    def _warn_of_objects(self, names: Iterator[str]) -> None:
        is_large = self._data.count > MANY_HOST_ROWS and not self._data.host_operators
        if is_large and (name := next(names, None)) is not None:
            warn(
                f"Over {MANY_HOST_ROWS:,} rows go through Python, which is slow, as column "
                f"{name!r} has no one type. Return its parts as separate columns."
            )

    def _device_columns(self) -> dict[str, DeviceArray | pa.Array]:
        columns = self._data.device_columns()
        table: Any = self.to_arrow() if any(column is None for column in columns) else None
        return {
            name: table[name].combine_chunks() if column is None else column
            for name, column in zip(self.columns, columns, strict=True)
        }


class ResultWithPlan(Result):
    __slots__ = ("_plan",)

    def __init__(self, data: ResultData, plan: object) -> None:
        self._data, self._plan = data, plan

    @property
    def plan(self) -> Any:
        return self._plan


def data_of(result: Result) -> ResultData:
    """For the rest of the package, as a `Result` shows only what is meant for users."""
    return result._data


def packed_rows(result: Result) -> PackedRows:
    """The data of a result that is known to come straight from kernels."""
    data = data_of(result)
    assert isinstance(data, PackedRows)
    return data
