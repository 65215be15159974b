"""The answers to a batch, or to a queue of tasks."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common.caching import cached_property
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.hooks import Displayable
from graphreplay.io.naming import unused
from graphreplay.results import frames
from graphreplay.results.data import Origin, PackedRows
from graphreplay.results.reading import sorting_order
from graphreplay.results.result import Result, Stats, packed_rows

if TYPE_CHECKING:
    import pandas
    import polars

Numbers = NDArray[np.int64]


class Results(Displayable, Sequence[Result]):
    """The answers to many parameter sets or tasks, in the order in which those were given.

    If one failed, taking its answer raises its QueryError; the others are unaffected.
    """

    _noun = "parameter set"

    def __init__(self, count: int, failures: dict[int, str], stats: Stats | None) -> None:
        self._count = count
        self.failures = dict(sorted(failures.items()))
        """The message of each one that failed, by its number."""
        self.stats = stats
        """How they were run; None if nothing was."""

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        failed = f", {len(self.failures):,} failed" if self.failures else ""
        return f"<Results of {self._count:,} {self._noun}s{failed}>"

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

    def to_arrow(self, *, skip_failed: bool = False) -> pa.Table:
        """All rows in one table, after a column "query" with the number of each one's set or task.

        That name takes a leading underscore if a query has such a column of its own.

        Args:
            skip_failed: Leave out those that failed, instead of raising the first one's error.
        """
        if self.failures and not skip_failed:
            self._raise_if_failed(min(self.failures))
        if len(self.failures) == self._count:
            return pa.table({"query": pa.array([], pa.int64())})
        table, numbers = self._table()
        return table.add_column(0, number_column(table.column_names), pa.array(numbers))

    def to_pandas(self, *, skip_failed: bool = False) -> pandas.DataFrame:
        """The table of `to_arrow` as a pandas frame."""
        return frames.pandas_frame(self.to_arrow(skip_failed=skip_failed))

    def to_polars(self, *, skip_failed: bool = False) -> polars.DataFrame:
        """The table of `to_arrow` as a Polars frame."""
        return frames.polars_frame(self.to_arrow(skip_failed=skip_failed))

    def _raise_if_failed(self, number: int) -> None:
        if number in self.failures:
            raise QueryError(f"{self._noun} {number}: {self.failures[number]}")

    def _answer(self, number: int) -> Result:
        raise NotImplementedError

    def _table(self) -> tuple[pa.Table, Numbers]:
        """The rows of those that did not fail, in order, and whose each row is."""
        raise NotImplementedError

    def _runs(self) -> Iterator[tuple[Result, Numbers]]:
        """As `_table`, in several results. They may have rows of those that failed."""
        for number in range(self._count):
            if number not in self.failures:
                yield (answer := self._answer(number)), np.full(len(answer), number)


class BatchRows:
    """A result whose rows carry the numbers of their sets. It is sorted when first read."""

    def __init__(self, whole: Result) -> None:
        self._whole, self.stats = packed_rows(whole), whole.stats

    @cached_property
    def _fetched(self) -> tuple[bytes, bytes, Numbers]:
        reader, (rows, heap) = self._whole.reader, self._whole.fetch()
        if not reader.layout.order_offsets:
            return rows, heap, np.arange(self._whole.count)
        return rows, heap, reader.field(rows, reader.layout.order_offsets[0], "i8").copy()

    def of_sets(self, first: int, end: int, names: tuple[str, ...]) -> tuple[Result, Numbers]:
        whole, (rows, heap, numbers) = self._whole, self._fetched
        start, stop = numbers.searchsorted((first, end)).tolist()
        reader, size = whole.reader.sorted, whole.reader.layout.row_size
        own = rows[start * size : stop * size]
        origin = whole.origin._replace(columns=names)
        data = PackedRows(origin, reader, stop - start, own, heap, whole.has_nulls, whole.trace)
        return Result(data), numbers[start:stop]


class BatchSlice(Results):
    """Answers that are a run of the sets of one launch."""

    def __init__(
        self, ordered: BatchRows, origin: Origin, first: int, count: int, failures: dict[int, str]
    ) -> None:
        super().__init__(count, failures, ordered.stats)
        self._ordered, self._names, self._first = ordered, origin.columns, first

    def _answer(self, number: int) -> Result:
        number += self._first
        return self._ordered.of_sets(number, number + 1, self._names)[0]

    def _runs(self) -> Iterator[tuple[Result, Numbers]]:
        result, numbers = self._ordered.of_sets(self._first, self._first + len(self), self._names)
        yield result, numbers - self._first if self._first else numbers

    def _table(self) -> tuple[pa.Table, Numbers]:
        [(result, numbers)] = self._runs()
        table = result.to_arrow()
        if not self.failures:
            return table, numbers
        kept = ~np.isin(numbers, list(self.failures))
        return table.filter(kept), numbers[kept]


class SeparateResults(Results):
    """Answers that were found separately, as those of a query with host operators are."""

    def __init__(self, answers: dict[int, Result], failures: dict[int, str]) -> None:
        stats = total([answer.stats for answer in answers.values()])
        super().__init__(len(answers) + len(failures), failures, stats)
        self._answers = answers

    def _answer(self, number: int) -> Result:
        return self._answers[number]

    def _table(self) -> tuple[pa.Table, Numbers]:
        tables = [answer.to_arrow() for answer in self._answers.values()]
        return _joined(tables), np.repeat(list(self._answers), [len(table) for table in tables])


class TaskResults(Results):
    """The answers to tasks, from those to each group of them."""

    _noun = "task"

    def __init__(self, groups: Sequence[tuple[list[int], Results]], stats: Stats | None) -> None:
        """Each group comes with the numbers of its tasks."""
        failures = {
            numbers[n]: message for numbers, part in groups for n, message in part.failures.items()
        }
        super().__init__(sum(len(part) for _, part in groups), failures, stats)
        self._groups = groups

    @cached_property
    def _places(self) -> dict[int, tuple[Results, int]]:
        return {task: (part, n) for numbers, part in self._groups for n, task in enumerate(numbers)}

    def _answer(self, number: int) -> Result:
        part, own = self._places[number]
        return part._answer(own)

    def _runs(self) -> Iterator[tuple[Result, Numbers]]:
        for tasks, part in self._groups:
            numbers = np.array(tasks, np.int64)
            yield from ((result, numbers[own]) for result, own in part._runs())

    def _table(self) -> tuple[pa.Table, Numbers]:
        groups = [(tasks, *part._table()) for tasks, part in self._groups if _has_answers(part)]
        numbers = np.concatenate(
            [np.fromiter(tasks, np.int64, len(tasks))[own] for tasks, _, own in groups]
        )
        order = sorting_order([numbers])
        return _joined([table for _, table, _ in groups]).take(order), numbers[order]


def number_column(taken: Container[str]) -> str:
    """The name of the column that says whose each row is, beside a query's own columns."""
    return unused("query", taken)


def _has_answers(results: Results) -> bool:
    return len(results.failures) < len(results)


def runs_of(results: Results) -> Iterator[tuple[Result, Numbers]]:
    """All rows, in results of one query each, with the number of each row's set or task.

    They may include rows of those that failed.
    """
    return results._runs()


def total(each: Sequence[Stats]) -> Stats | None:
    """The stats of several runs as one."""
    if not each:
        return None
    timings = {name: sum(one.timings[name] for one in each) for name in each[0].timings}
    hit, launches = all(one.cache_hit for one in each), sum(one.launches for one in each)
    return Stats(each[0].device, hit, launches, max(one.host_operators for one in each), timings)


def _joined(tables: list[pa.Table]) -> pa.Table:
    """A column is null in the rows of the tables that lack it."""
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        message = f"the answers have no common Arrow types ({error})"
        raise UnsupportedError(message, hint="Take them one by one.") from None
