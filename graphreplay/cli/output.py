"""Writing a result as a table for people, or as CSV, JSON Lines or Parquet."""

from __future__ import annotations

import base64
import datetime as dt
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from numbers import Number
from typing import Any, BinaryIO

import pyarrow as pa
import typer
from rich.cells import cell_len

from graphreplay.cli.common import CONTROLS, escape_controls
from graphreplay.common import iso8601
from graphreplay.common.caching import cached_property
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.text import counted
from graphreplay.results.batch import Results, number_column
from graphreplay.results.entities import Node, Path, Relationship
from graphreplay.results.result import Result

_WIDEST = 60
"""A longer cell runs on, and does not widen its column."""
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
"""Spreadsheets may trim a cell first, and take the full-width signs for the usual ones."""
_NEEDS_QUOTES = re.compile(r'[",\r\n]|\A(\\N)?\Z|\A\s|\s\Z')
"""Without quotes, a reader would also take some text for null, and trim other text."""


@dataclass(frozen=True)
class OutputTable:
    """One result, or those of a batch after a column with the number of each set."""

    result: Result | Results

    def __post_init__(self) -> None:
        if isinstance(self.result, Results) and (failures := self.result.failures):
            number, message = next(iter(failures.items()))
            count = f"{len(failures):,} of {len(self.result):,} parameter sets failed"
            raise QueryError(f"{count}. The first is set {number}, counted from 0: {message}")

    @cached_property
    def columns(self) -> list[str]:
        if isinstance(self.result, Result):
            return self.result.columns
        own = self.result[0].columns if self.result else []
        return [number_column(own), *own]

    @cached_property
    def rows(self) -> list[tuple[Any, ...]]:
        if isinstance(self.result, Result):
            return self.result.rows()
        return [(number, *row) for number, one in enumerate(self.result) for row in one.rows()]


def write(output: OutputTable, format_: str, stream: BinaryIO, raw: bool = False) -> None:
    if format_ == "parquet":
        _write_parquet(output, stream)
        return
    if format_ == "csv":
        lines = _csv(output, raw)
    else:
        lines = _table(output) if format_ == "table" else _json_lines(output)
    if stream.isatty():
        lines = (escape_controls(line.removesuffix("\n")) + "\n" for line in lines)
    stream.writelines(line.encode(errors="backslashreplace") for line in lines)


def _table(output: OutputTable) -> Iterator[str]:
    columns = []
    for number, name in enumerate(output.columns):
        values = [row[number] for row in output.rows]
        cells = [
            escape_controls(v if isinstance(v, str) else _cypher_text(v)) for v in (name, *values)
        ]
        width = max([min(_WIDEST, cell_len(cell)) for cell in cells])
        is_numeric = {type(value) for value in values} - {type(None)} <= {int, float}
        cells.insert(1, "-" * width)
        pads = (" " * (width - cell_len(cell)) for cell in cells)
        columns.append([p + c if is_numeric else c + p for c, p in zip(cells, pads, strict=True)])
    yield from ("  ".join(cells).rstrip() + "\n" for cells in zip(*columns, strict=True))
    yield f"({counted(len(output.rows), 'row')})\n"


def _csv(output: OutputTable, raw: bool) -> Iterator[str]:
    escaped = 0
    for row in chain([output.columns], output.rows):
        cells = []
        for value in row:
            text = _cell_text(value)
            if not raw and _FORMULA.match(text) and not isinstance(value, Number):
                text, escaped = f"'{text}", escaped + 1
            # Before Python 3.12, the csv module cannot tell an empty string from a null.
            if value is not None and _NEEDS_QUOTES.search(text):
                text = '"' + text.replace('"', '""') + '"'
            cells.append(text)
        yield ",".join(cells) + "\n"
    if escaped:
        typer.echo(  # the data has changed, so no filter on warnings may hide this
            f"Warning: put an apostrophe before {counted(escaped, 'cell')} that a spreadsheet "
            "would run as a formula. Give --raw to write text as it is.",
            err=True,
        )


def _json_lines(output: OutputTable) -> Iterator[str]:
    for row in output.rows:
        line = _json_text(dict(zip(output.columns, row, strict=True)))
        yield CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


def _write_parquet(output: OutputTable, stream: BinaryIO) -> None:
    """A column that Parquet has no type for is written as JSON text."""
    import pyarrow.parquet as pq

    def fits(column: pa.Array) -> bool:
        with suppress(pa.ArrowException):
            pq.write_table(pa.table([column[:1]], ["column"]), pa.BufferOutputStream())
            return True
        return False

    typed = []
    with suppress(UnsupportedError):
        typed = output.result.to_arrow().columns
    columns = {}
    for number, name in enumerate(output.columns):
        column = typed[number] if typed else _inferred([row[number] for row in output.rows])
        if column is None or not fits(column):
            values = (row[number] for row in output.rows)
            column = pa.array([None if v is None else _json_text(v) for v in values], pa.string())
        columns[name] = column
    pq.write_table(pa.table(columns), stream)


def _inferred(values: list[Any]) -> pa.Array | None:
    with suppress(pa.ArrowException, OverflowError, TypeError):
        if (array := pa.array(values)).to_pylist() == values or pa.types.is_floating(array.type):
            return array
    return None


def _as_json(value: Any) -> Any:
    """Entities have the fields of their classes. What JSON lacks becomes a string."""
    match value:
        case None | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else json.dumps(value)
        case list() | tuple():
            return [*map(_as_json, value)]
        case dict():
            return {str(name): _as_json(item) for name, item in value.items()}
        case Node() | Relationship() | Path():
            return {name: _as_json(getattr(value, name)) for name in value.__match_args__}
        case dt.date() | dt.time():
            return value.isoformat()
        case dt.timedelta():
            return iso8601.text_of(value)
        case bytes():
            return base64.b64encode(value).decode()
    return str(value)


def _json_text(value: Any) -> str:
    return json.dumps(_as_json(value), ensure_ascii=False)


def _cell_text(value: Any) -> str:
    """For CSV, where a string needs no quotes of its own."""
    if value is None:
        return ""
    plain = value if type(value) is str else _as_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _cypher_text(value: Any) -> str:
    """As Cypher writes it."""
    match value:
        case None | str():
            return _json_text(value)
        case list() | tuple():
            return f"[{', '.join(map(_cypher_text, value))}]"
        case dict():
            return (
                f"{{{', '.join(f'{name}: {_cypher_text(item)}' for name, item in value.items())}}}"
            )
        case Node():
            return f"({_inside(value.labels, value.properties)})"
        case Relationship():
            return f"[{_inside((value.type,), value.properties)}]"
        case Path():
            text = _cypher_text(value.nodes[0])
            for step, node in zip(value.relationships, value.nodes[1:], strict=True):
                arrow = "-{}->" if step.target == node else "<-{}-"
                text += arrow.format(_cypher_text(step)) + _cypher_text(node)
            return text
    return _cell_text(value)


def _inside(names: tuple[str, ...], properties: dict[str, Any]) -> str:
    labels = "".join(f":{name}" for name in names)
    return f"{labels} {_cypher_text(properties)}".lstrip() if properties else labels
