"""Answers of every kind, as tables whose columns can be fingerprinted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.querylog import fingerprints
from graphreplay.querylog.fingerprints import Fingerprinter, Fingerprints, Integers, has_packed_form
from graphreplay.results.batch import Results, runs_of
from graphreplay.results.data import PackedRows, TableRows
from graphreplay.results.result import Result, data_of
from graphreplay.results.subgraph import Subgraph

Piece = tuple[Result, Integers]
"""Rows, with the number of the parameter set that each answers, or -1 if that set failed."""


@dataclass(frozen=True, slots=True)
class AnswerTable:
    """The rows of one query, for one set of parameters or for many."""

    columns: Sequence[str]
    sets: Integers
    """The number of each row's set, in rising order."""
    read: Callable[[int, Fingerprinter], Fingerprints] = field(repr=False)

    def __len__(self) -> int:
        return len(self.sets)


def of_result(result: Result) -> AnswerTable:
    return AnswerTable(result.columns, np.zeros(len(result), np.int64), _reader(result))


def of_many(results: Results) -> AnswerTable:
    return _of_pieces([_without_failed(results, *run) for run in runs_of(results)])


def of_tasks(results: Results, texts: Sequence[str]) -> list[AnswerTable]:
    """Given each task's text, the rows of each distinct text in turn."""
    by_text: dict[str, list[Piece]] = {text: [] for text in texts}
    for result, numbers in runs_of(results):
        if len(numbers):
            by_text[texts[numbers[0]]].append(_without_failed(results, result, numbers))
    return [*map(_of_pieces, by_text.values())]


def of_subgraph(subgraph: Subgraph) -> list[AnswerTable]:
    return [of_result(subgraph.nodes), of_result(subgraph.edges)]


def of_plotter(g: Any) -> list[AnswerTable]:
    return [_of_frame(g._nodes), _of_frame(g._edges)]


def _of_pieces(pieces: Sequence[Piece]) -> AnswerTable:
    sets = np.concatenate([np.zeros(0, np.int64), *(numbers for _, numbers in pieces)])
    order = np.argsort(sets, kind="stable")[np.count_nonzero(sets < 0) :]
    readers = [_reader(result) for result, _ in pieces]

    def read(column: int, fingerprinter: Fingerprinter) -> Fingerprints:
        return fingerprints.concatenated(
            [reader(column, fingerprinter) for reader in readers]
        ).take(order)

    return AnswerTable(pieces[0][0].columns if len(order) else [], sets[order], read)


def _without_failed(results: Results, result: Result, numbers: Integers) -> Piece:
    if results.failures:
        numbers = np.where(np.isin(numbers, list(results.failures)), -1, numbers)
    return result, numbers


def _of_frame(frame: Any) -> AnswerTable:
    """A frame of pandas, or of any library that gives Arrow. Its index does not count."""
    if frame is None:
        return _of_pieces([])
    if hasattr(frame, "to_arrow"):
        return _of_table(frame.to_arrow())

    def read(column: int, fingerprinter: Fingerprinter) -> Fingerprints:
        series = frame.iloc[:, column]
        if series.dtype != object:
            return fingerprinter.arrow(pa.array(series))
        if series.dropna().map(type).eq(str).all():
            return fingerprinter.arrow(pa.array(series, pa.large_string(), from_pandas=True))
        return fingerprinter.python(series.where(series.notna(), None).tolist())

    return AnswerTable([*map(str, frame.columns)], np.zeros(len(frame), np.int64), read)


def _of_table(table: pa.Table) -> AnswerTable:
    return AnswerTable(
        table.column_names, np.zeros(len(table), np.int64), partial(_from_arrow, table)
    )


def _from_arrow(table: pa.Table, column: int, fingerprinter: Fingerprinter) -> Fingerprints:
    return fingerprinter.arrow(table.column(column))


def _reader(result: Result) -> Callable[[int, Fingerprinter], Fingerprints]:
    """Kernels' rows are read where they lie, as Python objects would cost a hundred times more."""
    if isinstance(data := data_of(result), TableRows):
        return partial(_from_arrow, data.table)
    packed = (data.reader.layout, *data.fetch()) if isinstance(data, PackedRows) else None

    def read(column: int, fingerprinter: Fingerprinter) -> Fingerprints:
        fingerprinter.store = data.origin.store
        if packed is None or not has_packed_form(data.types()[column]):
            return fingerprinter.python(data.host_values()[column])
        layout, rows, heap = packed
        return fingerprinter.cells(layout.cells[column], rows, layout.row_size, heap)

    return read
