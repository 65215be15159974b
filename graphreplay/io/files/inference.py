"""The type of a column of text, judged by all of its cells."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.io.files import dates, numbers
from graphreplay.io.files.bulk_load import HeaderField
from graphreplay.io.files.cells import (
    MISSING_WORDS,
    MOSTLY,
    NULL_MARKER,
    Cells,
    Inference,
    Outlier,
    TypedColumn,
    first_where,
    first_with,
    first_without,
    matches,
    may_hold_spaces,
    plain_numbers,
    share_of,
    without,
)
from graphreplay.io.files.declared_types import distinct_items, read_declared
from graphreplay.io.files.options import Csv

_BOOLEAN = "(?i:true|false)"
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?"
_KINDS = {
    "number": f"{numbers.NUMBER}|{numbers.NEGATIVE}",
    "amount": numbers.AMOUNT,
    "date": dates.DATE,
    "boolean": _BOOLEAN,
    "time": _TIME,
}
_SAMPLE = 1000


@dataclass(frozen=True)
class ColumnReader:
    options: Csv
    delimiter: str
    padded_in_quotes: Callable[[], pa.Array]
    pool: Executor

    def keys(self, cells: Cells) -> Inference:
        if (integers := plain_numbers(cells, pa.int64(), self.pool)) is not None:
            return TypedColumn(integers)
        cells = self.strings(cells).values
        if (integers := numbers.read_keys(cells)) is not None:
            return TypedColumn(integers)
        # Keys may mix digits and letters, but one word among numbers is a total or a null.
        if _mostly(cells[:_SAMPLE], r"\d+"):
            words = pc.unique(cells.filter(pc.invert(matches(cells, r".*\d.*"))))
            if len(words) == 1:
                return TypedColumn(cells, outlier=Outlier(words[0].as_py(), "a number"))
        return TypedColumn(cells)

    def values(self, cells: Cells) -> Inference:
        if cells.null_count == len(cells):
            return TypedColumn(pa.chunked_array([pa.nulls(len(cells))]))
        date_format = self.options.date_format
        if not date_format and (plain := self._plain(cells)):
            return plain
        trimmed = self.trimmed(cells)
        sample = trimmed.drop_null()[:_SAMPLE]
        if len(known := without(sample, MISSING_WORDS).drop_null()) < len(sample) / 2:
            known = without(trimmed, MISSING_WORDS).drop_null()[:_SAMPLE]
        kind = next((k for k, pattern in _KINDS.items() if _mostly(known, pattern)), None)
        if kind is None and not (date_format and len(known)):
            return TypedColumn(self._strings(cells, trimmed))

        present = without(trimmed, MISSING_WORDS)
        own_format = None if kind == "date" else date_format
        if own_format and (formatted := dates.read_formatted(present, own_format)) is not None:
            return TypedColumn(formatted)

        def finished(found: TypedColumn) -> TypedColumn:
            """If they are strings after all, words such as NA are among them."""
            is_text = found.values.type == pa.string()
            return replace(found, values=self._strings(cells, trimmed)) if is_text else found

        inference = self._of_kind(kind, present) if kind else TypedColumn(present)
        if isinstance(inference, TypedColumn):
            return finished(inference)
        return lambda conventions: finished(inference(conventions))

    def undeclared_keys(self, cells: Cells) -> TypedColumn:
        """Bulk loaders mean strings, so only plain integers are anything else."""
        cells = self.strings(cells).values
        if cells.null_count == len(cells):
            return TypedColumn(cells.cast(pa.int64()))
        integers = plain_numbers(cells, pa.int64(), self.pool)
        return TypedColumn(cells if integers is None else integers)

    def undeclared_values(self, cells: Cells) -> Inference:
        """Bulk loaders mean strings, so a column has another type only if no spelling is lost."""
        cells = self.strings(cells).values
        if cells.null_count == len(cells):
            return self.values(cells)
        if (integers := plain_numbers(cells, pa.int64(), self.pool)) is not None:
            return TypedColumn(integers)
        if first_without(cells, "true|false") is None:
            return TypedColumn(pc.equal(cells, "true"))
        if (days := dates.iso_dates(cells)) is not None and days.type == pa.date32():
            return TypedColumn(days)
        if (floats := plain_numbers(cells, pa.float64(), self.pool)) is None:
            return TypedColumn(cells)
        # A cell loses its spelling if it is padded, as 1.10 is, or another has the same value.
        is_lost = pc.not_equal(cells, cells.take(pc.index_in(floats, floats.combine_chunks())))
        lost = first_with(cells, r".*\.\d+0") or first_where(cells, is_lost)
        return TypedColumn(cells, outlier=Outlier(lost)) if lost else TypedColumn(floats)

    def strings(self, cells: Cells) -> TypedColumn:
        return TypedColumn(self._strings(cells, self.trimmed(cells)))

    def declared(self, field: HeaderField, cells: Cells) -> TypedColumn:
        cells = self.strings(cells).values
        type_ = field.type or "string"
        values = read_declared(cells, type_, field.is_list, field.options, self.options)
        is_set = field.is_list and field.is_set and type_ != "point"
        return TypedColumn(distinct_items(values) if is_set else values)

    def _of_kind(self, kind: str, cells: Cells) -> Inference:
        if kind == "amount":
            return numbers.read_amounts(cells, self.options.decimal, self.delimiter)
        if dates.order_of(self.options.date_format) != "ydm" and (plain := self._plain(cells)):
            return plain
        if kind == "number" and first_with(cells, numbers.NUMBER) is None:
            return TypedColumn(cells)  # such as the pairs (1,2) and (3,4)
        if (outlier := first_without(cells, _KINDS[kind])) is not None:
            return TypedColumn(cells, outlier=Outlier(outlier, f"a {kind}"))
        if kind == "number":
            is_plain = first_with(cells, numbers.NEGATIVE) is None
            read = numbers.read_numbers if is_plain else numbers.read_negatives
            return read(cells, self.options.decimal, self.delimiter)
        if kind == "date":
            return dates.read_dates(cells, self.options.date_format)
        if kind == "boolean":
            return TypedColumn(pc.equal(pc.ascii_lower(cells), "true"))
        moments = pc.replace_substring_regex(cells, r"^0?(\d:)", r"0\1")
        moments = pc.binary_join_element_wise("1970-01-01", moments, " ")
        return TypedColumn(moments.cast(pa.timestamp("ns")).cast(pa.time64("ns")))

    def _plain(self, cells: Cells) -> TypedColumn | None:
        if (integers := plain_numbers(cells, pa.int64(), self.pool)) is not None:
            return TypedColumn(integers)
        if (moments := dates.iso_dates(cells)) is not None:
            return TypedColumn(moments)
        floats = plain_numbers(cells, pa.float64(), self.pool)
        if floats is None or first_without(cells, numbers.PATTERNS[","]) is None:
            return None  # they may be thousands, as in 1.234
        return TypedColumn(floats, ".")

    def trimmed(self, cells: Cells) -> Cells:
        if not may_hold_spaces(cells):
            return cells
        if _size(trimmed := pc.utf8_trim_whitespace(cells)) == _size(cells):
            return cells
        return without(trimmed, ("", NULL_MARKER, *self.options.nulls))

    def _strings(self, cells: Cells, trimmed: Cells) -> Cells:
        """Spaces around a value are meant only if they are inside quotes."""
        if trimmed is cells:
            return cells
        is_meant = pc.is_in(cells, self.padded_in_quotes())
        return pc.if_else(pc.and_(is_meant, trimmed.is_valid()), cells, trimmed)


def _mostly(sample: Cells, pattern: str) -> bool:
    return share_of(matches(sample, pattern)) >= MOSTLY


def _size(cells: Cells) -> int:
    return int(pc.sum(pc.binary_length(cells)).as_py() or 0)
