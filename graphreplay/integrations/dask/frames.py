"""A batch whose parameters and answers are Dask frames, and stay on the workers."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain
from operator import methodcaller
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas
import pyarrow as pa
from dask.delayed import delayed

from graphreplay.api.graph import Graph
from graphreplay.api.prepared import statement_of
from graphreplay.common import types
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.types import Type
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.integrations.dask.batches import parameter_names
from graphreplay.integrations.dask.jobs import Cluster
from graphreplay.results.batch import Numbers, Results, SeparateResults, number_column, runs_of
from graphreplay.results.frames import pandas_series
from graphreplay.results.result import data_of
from graphreplay.runtime.parameter_sets import read_sets
from graphreplay.storage.encodings import encoding_of
from graphreplay.storage.memory import Memory

_NULLABLE = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}


@dataclass(frozen=True)
class _FrameSchema:
    """All partitions must have the same dtypes, so those follow from the plan and not the rows."""

    columns: dict[str, Type]
    error_column: str | None

    def frame(self, results: Results, first: int) -> pandas.DataFrame:
        """Each failure becomes a row of nulls."""
        runs, failures = list(runs_of(results)), results.failures
        failed = np.fromiter(failures, np.int64)
        numbers = np.concatenate([*(own for _, own in runs), failed])
        count = len(numbers) - len(failed)
        order = np.argsort(numbers, kind="stable")
        order = order[(order >= count) | ~np.isin(numbers[order], failed)]
        rows, numbers = np.minimum(order, count), numbers[order]
        series = {number_column(self.columns): pandas.Series(numbers + first)}
        data = [data_of(result) for result, _ in runs]
        columns, values = cache(methodcaller("columns")), cache(methodcaller("values"))
        for place, (name, type_) in enumerate(self.columns.items()):
            if (held := _arrow_type(type_)) is None:
                series[name] = _objects([values(own)[place] for own in data], rows)
            else:
                pieces = [columns(own)[place] for own in data]
                pairs = zip(pieces, data, strict=True)
                arrays = [values(own)[place] if piece is None else piece for piece, own in pairs]
                series[name] = _series(name, arrays, rows, held)
        if self.error_column is not None:
            messages = pa.array(map(failures.get, numbers.tolist()), pa.string())
            series[self.error_column] = messages.to_pandas()
        return pandas.DataFrame(series)


def many(
    cluster: Cluster, text: str, params: Any, timeout: float | None, error_column: str | None
) -> dd.DataFrame:
    sample = read_sets(params._meta_nonempty, parameter_names(text), Memory())
    given = tuple(
        types.DYNAMIC if isinstance(sample.columns[name], list) and name != NOW else type_
        for name, type_ in sample.types.items()
    )
    schema = _FrameSchema(cluster.ask(_columns, text, given), error_column)
    if error_column in (number_column(schema.columns), *schema.columns):
        raise ValueError(f"error_column={error_column!r} is a column of the answers already")

    partitions, token = params.to_delayed(), uuid.uuid4().hex
    firsts = delayed(_firsts)(*map(delayed(len), partitions))
    answer = delayed(cluster.job(_answer, text, timeout, schema), name=f"graphreplay-batch-{token}")
    answers = [
        answer(partition, firsts[number], dask_key_name=(f"graphreplay-answers-{token}", number))
        for number, partition in enumerate(partitions)
    ]
    meta = schema.frame(SeparateResults({}, {}), 0)
    with dask.config.set({"dataframe.convert-string": False}):  # or lists would become strings
        frame: dd.DataFrame = dd.from_delayed(answers, meta, verify_meta=False)
    cluster.lease.share_with(frame.expr)  # which every frame that is made from it holds
    return frame


def _firsts(*sizes: int) -> list[int]:
    return [0, *accumulate(sizes)]


def _columns(graph: Graph, text: str, given: tuple[Type, ...]) -> dict[str, Type]:
    planned = statement_of(graph.prepare(text)).compile(given).plan
    return dict(zip(planned.columns, (var.type for var in planned.output.columns), strict=True))


def _answer(
    graph: Graph, text: str, timeout: float | None, schema: _FrameSchema, params: Any, first: int
) -> pandas.DataFrame:
    results = graph.prepare(text).many(params, timeout=timeout)
    if results.failures and schema.error_column is None:
        number, message = next(iter(results.failures.items()))
        hint = "With error_column= the other sets are answered."
        raise QueryError(f"parameter set {first + number}: {message}", hint=hint)
    return schema.frame(results, first)


def _arrow_type(type_: Type) -> pa.DataType | None:
    """None for what a frame holds as objects."""
    is_object = type_ in (types.NULL, types.DYNAMIC, types.DATE, types.TIME, types.ZONED_TIME)
    return None if is_object or types.is_nested(type_) else encoding_of(type_).arrow


def _objects(pieces: list[Sequence[Any]], rows: Numbers) -> pandas.Series:
    """These rows of the pieces, which are laid end to end and followed by a null."""
    values = [*chain.from_iterable(pieces), None]
    return pandas.Series([values[row] for row in rows.tolist()], dtype=object)


def _series(name: str, pieces: list[Any], rows: Numbers, held: pa.DataType) -> pandas.Series:
    """As `_objects`, in one of Arrow's types."""
    try:
        arrays = [(pa.array(p) if isinstance(p, Sequence) else p).cast(held) for p in pieces]
    except (pa.ArrowException, OverflowError):
        message = f"column {name!r} has values that a Dask column of {held} cannot hold exactly"
        raise UnsupportedError(message, hint="Convert it, as with toFloat().") from None
    column = pa.chunked_array([*arrays, pa.nulls(1, held)]).take(rows)
    if pa.types.is_decimal(held):
        return pandas_series(column)
    return column.to_pandas(types_mapper=_NULLABLE.get if held in _NULLABLE else None)
