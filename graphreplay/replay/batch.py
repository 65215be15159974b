"""The answers to a batch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.errors import QueryError, UnsupportedError
from graphreplay.replay.result import Result, Stats


class Results(Sequence[Result]):
    """The answers to a batch, in the order of its parameter sets.

    If a set failed, taking its answer raises its QueryError; the others are unaffected.
    """

    def __init__(self, count: int, failures: dict[int, str], stats: Stats | None) -> None:
        self._count, self._failures = count, failures
        self.stats = stats
        """How the batch was run; None if it was empty."""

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
        return self._answer(number)

    def to_arrow(self) -> pa.Table:
        """All rows in one table, after a column "query" with the number of each one's set.

        That name takes a leading underscore if the query has such a column of its own.
        """
        if not self._count:
            return pa.table({"query": pa.array([], pa.int64())})
        self._raise_if_failed(min(self._failures, default=0))
        table, numbers = self._table()
        name = "query"
        while name in table.column_names:
            name = f"_{name}"
        return table.add_column(0, name, pa.array(numbers))

    def _raise_if_failed(self, number: int) -> None:
        if number in self._failures:
            raise QueryError(f"parameter set {number}: {self._failures[number]}")

    def _answer(self, number: int) -> Result:
        raise NotImplementedError

    def _table(self) -> tuple[pa.Table, NDArray[np.int64]]:
        raise NotImplementedError


class OneLaunch(Results):
    """Answers that are parts of one result, whose rows carry the numbers of their sets."""

    def __init__(self, count: int, failures: dict[int, str], whole: Result) -> None:
        super().__init__(count, failures, whole.stats)
        self._whole = whole

    def _answer(self, number: int) -> Result:
        whole, (rows, spill, numbers) = self._whole, self._sorted
        first, last = np.searchsorted(numbers, (number, number + 1)).tolist()
        size = whole._reader.layout.row_size
        own = rows[first * size : last * size]
        return Result(
            whole._origin, whole._reader, last - first, own, spill, whole._has_nulls, whole._trace
        )

    def _table(self) -> tuple[pa.Table, NDArray[np.int64]]:
        return self._whole.to_arrow(), self._sorted[2]

    @cached_property
    def _sorted(self) -> tuple[bytes, bytes, NDArray[np.int64]]:
        reader, (rows, spill) = self._whole._reader, self._whole._fetch()
        return rows, spill, reader.field(rows, reader.layout.order_offsets[0], "i8").copy()


class OneByOne(Results):
    """Answers that were found separately, as those of a query with host operators are."""

    def __init__(self, answers: dict[int, Result], failures: dict[int, str]) -> None:
        each = [answer.stats for answer in answers.values()]
        stats = None
        if each:
            timings = {name: sum(one.timings[name] for one in each) for name in each[0].timings}
            hit, launches = all(one.cache_hit for one in each), sum(one.launches for one in each)
            stats = Stats(each[0].device, hit, launches, each[0].host_operators, timings)
        super().__init__(len(answers) + len(failures), failures, stats)
        self._answers = answers

    def _answer(self, number: int) -> Result:
        return self._answers[number]

    def _table(self) -> tuple[pa.Table, NDArray[np.int64]]:
        tables = [answer.to_arrow() for answer in self._answers.values()]
        numbers = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        try:
            return pa.concat_tables(tables, promote_options="permissive"), numbers
        except pa.ArrowException as error:
            message = f"the answers have no common Arrow types ({error})"
            raise UnsupportedError(message, hint="Take them one by one.") from None
