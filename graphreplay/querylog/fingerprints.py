"""Fingerprints of whole columns, which are the same whether kernels, Arrow or Python hold them.

A value's fingerprint is a hash of its exact parts, and a number that moves only slightly when its
inexact floats do. Logs hold sums of fingerprints, so a change here needs a new format version.
"""

from __future__ import annotations

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.codegen.program import ResultCell
from graphreplay.common import ticks, types
from graphreplay.common.durations import Duration
from graphreplay.common.types import (
    DateTime,
    DecimalType,
    Entity,
    Form,
    Kind,
    ListOf,
    Record,
    Timestamp,
    Type,
)
from graphreplay.functions.values import EntityRef, PathValue
from graphreplay.plan.values import INTEGERS, plain
from graphreplay.storage import layout, subsets
from graphreplay.storage.encodings import words_of
from graphreplay.storage.encodings.primitives import Tag
from graphreplay.storage.store import End, Store

Hashes = NDArray[np.uint64]
Integers = NDArray[np.int64]

_SHIFT = np.uint64(32)
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


class Fingerprints(NamedTuple):
    exact: Hashes
    """Zero for a null."""
    inexact: NDArray[np.float64]

    def take(self, rows: Any) -> Fingerprints:
        return Fingerprints(self.exact[rows], self.inexact[rows])


def nulls(count: int) -> Fingerprints:
    return Fingerprints(np.zeros(count, np.uint64), np.zeros(count))


def scattered(count: int, parts: Iterable[tuple[Any, Fingerprints]]) -> Fingerprints:
    """Each part in its rows, and nulls in the rest."""
    whole = nulls(count)
    for rows, part in parts:
        whole.exact[rows], whole.inexact[rows] = part
    return whole


def concatenated(parts: Sequence[Fingerprints]) -> Fingerprints:
    if len(parts) == 1:
        return parts[0]
    return Fingerprints(*map(np.concatenate, zip(nulls(0), *parts, strict=True)))


def words(kind: str, values: NDArray[Any]) -> Fingerprints:
    """Values that 64 bits tell apart."""
    return Fingerprints(_mixed(values.astype(np.uint64) ^ _salt(kind)), np.zeros(len(values)))


def floats(values: NDArray[np.float64], *, rounded: bool) -> Fingerprints:
    values = np.where(np.isnan(values), np.nan, values) + 0.0  # one NaN, and one zero
    if not rounded:
        return words("float", values.view(np.uint64))
    finite = np.isfinite(values)
    exact = words("float", np.where(finite, 0.0, values).view(np.uint64)).exact
    # An error in this is a relative one in a large float, and an absolute one in a small float.
    return Fingerprints(exact, np.arcsinh(np.where(finite, values, 0.0)))


def texts(kind: str, data: Any, starts: Integers, sizes: Integers) -> Fingerprints:
    """Runs of the bytes in `data`, taken eight at a time."""
    padded = np.concatenate([np.frombuffer(data, np.uint8), np.zeros(8, np.uint8)])
    counts = (sizes + 7) // 8
    places = places_in(counts)
    left = np.minimum(np.repeat(sizes, counts) - 8 * places, 8)
    pieces = unaligned(padded, "<u8")[np.repeat(starts, counts) + 8 * places] & _LOW_BYTES[left]
    sums = _sums(_mixed(_mixed(pieces) + places.astype(np.uint64)), counts)
    return words(kind, sums + sizes.astype(np.uint64))


def lists(items: Fingerprints, sizes: Integers, *, shuffled: bool) -> Fingerprints:
    """Each list has the next `sizes` of the items."""
    placed = numbered(items, np.zeros(len(items.exact), np.int64) if shuffled else places_in(sizes))
    exact = words("list", _sums(placed.exact, sizes)).exact
    return Fingerprints(exact, _sums(placed.inexact * (1 + fractions(placed.exact)), sizes))


def records(
    kind: str, count: int, fields: Mapping[str, Fingerprints], *, sparse: bool = False
) -> Fingerprints:
    """The order of the fields does not count. If `sparse`, nor does one that is null."""
    exact, inexact = nulls(count)
    for name, field in fields.items():
        named = _mixed(field.exact ^ (salt := _salt(name)))
        exact += np.where(field.exact, named, 0) if sparse else named
        inexact += field.inexact * (1 + int(salt) / 2**64)
    return Fingerprints(_mixed(exact ^ _salt(kind)), inexact)


def numbered(values: Fingerprints, numbers: Integers) -> Fingerprints:
    """Each value together with a number."""
    return Fingerprints(
        _mixed(values.exact + (numbers + 1).astype(np.uint64) * _ODD[1]), values.inexact
    )


def fractions(hashes: Hashes) -> NDArray[np.float64]:
    return hashes.astype(np.float64) * 2.0**-64


def places_in(sizes: Integers) -> Integers:
    """For runs of these sizes, the place of each item in its run."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def unaligned(data: Any, dtype: str) -> NDArray[Any]:
    """The value that starts at each byte."""
    count = max(0, len(data) - np.dtype(dtype).itemsize + 1)
    return np.ndarray(count, dtype, data, 0, 1)


def _sums(values: NDArray[Any], sizes: Integers) -> NDArray[Any]:
    sums, filled = np.zeros(len(sizes), values.dtype), sizes > 0
    sums[filled] = np.add.reduceat(values, (np.cumsum(sizes) - sizes)[filled])
    return sums


def _mixed(values: Hashes) -> Hashes:
    for factor in _ODD:
        values = (values ^ values >> _SHIFT) * factor
    return values ^ values >> _SHIFT


@lru_cache(4096)
def _salt(name: str) -> np.uint64:
    digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


_TICKS: dict[Type, str] = {types.DATE: "date", types.TIME: "time", types.TIMEDELTA: "duration"}
_IN_ORDER = 2**31
"""A depth at which no list is shuffled."""


def has_packed_form(type_: Type) -> bool:
    """Whether `Fingerprinter.cells` reads it. The others are known by their Python values."""
    return not any(
        isinstance(part, DecimalType)
        or part in (types.ZONED_TIME, *types.DURATIONS)
        or getattr(part, "form", None) in (Form.PROPERTIES, Form.PROPERTY)
        for part in types.parts_of(type_)
    )


class _Bytes(NamedTuple):
    """Values as kernels wrote them: one at each of the places `at` in `data`."""

    data: bytes
    at: Integers
    result_heap: bytes

    def read(self, offset: int, dtype: str = "<i8") -> Any:
        return unaligned(self.data, dtype)[self.at + offset]

    def moved(self, offset: int, rows: Any = slice(None)) -> _Bytes:
        return self._replace(at=self.at[rows] + offset)


@dataclass
class Fingerprinter:
    """Computes the fingerprints of one column. `depth` counts the lists that enclose the values."""

    store: Store | None = None
    rounded: bool = False
    shuffled: frozenset[int] = frozenset()
    as_floats: bool = False
    """Take integers for floats, as a sort does."""
    floats: int = 0
    """How many floats it has met."""

    # What kernels wrote

    def cells(
        self, cell: ResultCell, rows: bytes, row_size: int, result_heap: bytes
    ) -> Fingerprints:
        starts = _Bytes(rows, np.arange(0, len(rows), row_size), result_heap)
        if cell.null_offset is None:
            return self._packed(cell.type, starts.moved(cell.offset), 0)
        return self._nullable(cell.type, starts, cell.offset, cell.null_offset, 0)

    def _nullable(
        self, type_: Type, raw: _Bytes, offset: int, flag: int, depth: int
    ) -> Fingerprints:
        if not (absent := raw.read(flag, "u1")).any():
            return self._packed(type_, raw.moved(offset), depth)
        present = self._packed(type_, raw.moved(offset, absent == 0), depth)
        return scattered(len(absent), [(absent == 0, present)])

    def _packed(self, type_: Type, raw: _Bytes, depth: int) -> Fingerprints:
        if type_ is types.NULL or not len(raw.at):
            return nulls(len(raw.at))
        match type_:
            case types.BOOLEAN:
                return words("boolean", raw.read(0, "u1"))
            case types.INTEGER:
                return self._integers(raw.read(0))
            case types.FLOAT:
                return self._floats(raw.read(0, "<f8"))
            case types.STRING:
                return texts("string", raw.result_heap, raw.read(0), raw.read(8))
            case types.NUMBER | types.ANY:
                return self._tagged(raw)
            case Timestamp():
                return _timestamps(raw.read(0) * (1 if type_.nanoseconds else 1000), type_.zone)
            case DateTime():
                return _timestamps(raw.read(0) * 1000 + raw.read(8), type_.zone)
            case Entity():
                return self._entities(type_.kind, raw.read(0))
            case ListOf():
                sizes, flag = raw.read(8), 8 * words_of(type_.item)
                at = np.repeat(raw.read(0), sizes) + places_in(sizes) * (flag + 8)
                items = _Bytes(raw.result_heap, at, raw.result_heap)
                return self._lists(
                    self._nullable(type_.item, items, 0, flag, depth + 1), sizes, depth
                )
            case Record():
                return self._record(type_, raw, depth)
        return words(_TICKS[type_], raw.read(0))

    def _tagged(self, raw: _Bytes) -> Fingerprints:
        tags = raw.read(12, "<u4")

        def held(tag: int) -> Fingerprints:
            own = raw.moved(0, tags == tag)
            if tag == Tag.STRING:
                sizes = own.read(8, "<u4").astype(np.int64)
                return texts("string", raw.result_heap, own.read(0), sizes)
            scalars = {Tag.FLOAT: types.FLOAT, Tag.BOOLEAN: types.BOOLEAN}
            return self._packed(scalars.get(Tag(tag), types.INTEGER), own, 0)

        return scattered(len(tags), ((tags == tag, held(tag)) for tag in np.unique(tags)))

    def _record(self, type_: Record, raw: _Bytes, depth: int) -> Fingerprints:
        inner = {Form.MAP: depth, Form.LIST: depth + 1, Form.PATH: _IN_ORDER}[type_.form]
        ends = [0, *accumulate(8 * words_of(field) + 8 for field in type_.fields)]
        fields = [
            self._nullable(field, raw, start, end - 8, inner)
            for field, start, end in zip(type_.fields, ends, ends[1:], strict=False)
        ]
        if type_.form is Form.MAP:
            return records("map", len(raw.at), dict(zip(type_.names, fields, strict=True)))
        if type_.form is Form.PATH:
            return _paths(*fields)
        items = Fingerprints(
            *(np.stack(parts, axis=1).ravel() for parts in zip(*fields, strict=True))
        )
        return self._lists(items, np.full(len(raw.at), len(fields)), depth)

    # Arrow

    def arrow(self, array: pa.Array | pa.ChunkedArray, depth: int = 0) -> Fingerprints:
        if isinstance(array, pa.ChunkedArray):
            array = layout.whole(array)
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if array.null_count == len(array):
            return nulls(len(array))
        if array.null_count:
            present = array.is_valid().to_numpy(zero_copy_only=False)
            return scattered(len(array), [(present, self.arrow(array.drop_null(), depth))])
        match type_ := types.from_arrow(array.type):
            case types.BOOLEAN:
                return words("boolean", array.to_numpy(zero_copy_only=False))
            case types.INTEGER:
                return self._integers(array.to_numpy())
            case types.FLOAT:
                return self._floats(array.to_numpy().astype(np.float64))
            case types.STRING:
                return _arrow_texts("string", array)
            case types.DATE:
                return words("date", array.cast(pa.date32()).view(pa.int32()).to_numpy())
            case Timestamp():
                return _timestamps(_ticks(array), type_.zone)
            case types.TIME | types.TIMEDELTA:
                return words(_TICKS[type_], _ticks(array))
            case ListOf():
                sizes = pc.list_value_length(array).to_numpy().astype(np.int64)
                return self._lists(self.arrow(array.flatten(), depth + 1), sizes, depth)
        if pa.types.is_struct(array.type):
            parts = zip(array.type, array.flatten(), strict=True)
            fields = {field.name: self.arrow(part, depth) for field, part in parts}
            return records("map", len(array), fields)
        return self.python(array.to_pylist(), depth)

    # Python

    def python(self, values: Sequence[Any], depth: int = 0) -> Fingerprints:
        groups: dict[object, list[int]] = defaultdict(list)
        values = [
            value if isinstance(value, EntityRef | PathValue) else plain(value) for value in values
        ]
        for row, value in enumerate(values):
            if value is not None:
                groups[_group_key(value)].append(row)
        parts = (
            (rows, self._of_one_type([values[n] for n in rows], depth)) for rows in groups.values()
        )
        return scattered(len(values), parts)

    def _of_one_type(self, values: list[Any], depth: int) -> Fingerprints:
        def each(read: Callable[[Any], int]) -> Integers:
            return np.array([read(value) % 2**64 for value in values], np.uint64).view(np.int64)

        match first := values[0]:
            case int() if first not in INTEGERS:
                return _arrow_texts("integer", pa.array(map(hex, values)))
            case bool() | int() | float():
                return self.arrow(pa.array(values))
            case str():
                return _arrow_texts(
                    "string", pa.array(v.encode(errors="surrogatepass") for v in values)
                )
            case dt.datetime():
                return _timestamps(each(ticks.since_epoch), first.tzinfo)
            case dt.date():
                return words("date", each(ticks.of_date))
            case dt.time() if not first.tzinfo:
                return words("time", each(ticks.of_day))
            case dt.timedelta() | Duration():
                return words("duration", each(lambda value: Duration.of(value).length))
            case EntityRef():
                return self._entities(first.kind, each(lambda value: value.entity))
            case PathValue():
                edges = self.python([value.edges for value in values], _IN_ORDER)
                return _paths(self.python([value.first for value in values]), edges)
            case list():
                items = self.python([item for value in values for item in value], depth + 1)
                return self._lists(items, each(len), depth)
            case dict():
                fields = {str(key): self.python([v[key] for v in values], depth) for key in first}
                return records("map", len(values), fields)
        # The default text of an object holds its address, which no two runs share.
        has_text = " at 0x" not in str(first)
        return _arrow_texts(
            type(first).__name__, pa.array(str(v) if has_text else "" for v in values)
        )

    # What they share

    def _integers(self, values: Integers) -> Fingerprints:
        if self.as_floats:
            return self._floats(values.astype(np.float64))
        return words("integer", values)

    def _floats(self, values: Any) -> Fingerprints:
        self.floats += len(values)
        return floats(values, rounded=self.rounded)

    def _lists(self, items: Fingerprints, sizes: Integers, depth: int) -> Fingerprints:
        return lists(items, sizes, shuffled=depth in self.shuffled)

    def _entities(self, kind: Kind, references: Integers) -> Fingerprints:
        """By what they hold, and not by where the tables happen to have them."""
        distinct, places = np.unique(references, return_inverse=True)
        tables, rows = distinct >> 32, distinct & 0xFFFFFFFF
        parts = (
            (tables == table, self._stored(kind, table, rows[tables == table]))
            for table in np.unique(tables).tolist()
        )
        return scattered(len(distinct), parts).take(places)

    def _stored(self, kind: Kind, number: int, rows: Integers) -> Fingerprints:
        assert self.store
        exactly = Fingerprinter(self.store)
        data = subsets.taken(self.store.tables(kind)[number].properties, rows)
        held = {name: exactly.arrow(data[name]) for name in data.column_names}
        fields = {"properties": records("map", len(rows), held, sparse=True)}
        if kind is Kind.RELATIONSHIP:
            for end in End:
                ends = np.asarray(self.store.ends(number, end, rows.tolist()))
                fields[end.value] = self._entities(Kind.NODE, ends)
        labels = ":".join(sorted(self.store.names(kind)[number]))
        return records(f"{kind.value}:{labels}", len(rows), fields)


def _group_key(value: Any) -> object:
    """Equal for values that can be taken together."""
    match value:
        case EntityRef():
            return value.kind
        case dict():
            return frozenset(value)
        case int():
            return type(value), value in INTEGERS
    return type(value), getattr(value, "tzinfo", None) is None


def _ticks(array: pa.Array) -> Any:
    """Nanoseconds. They may wrap around, which does a hash no harm."""
    counts = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32()).to_numpy()
    return counts.astype(np.int64) * ticks.UNITS[array.type.unit]


def _timestamps(nanoseconds: Integers, zone: object) -> Fingerprints:
    return words("datetime" if zone else "local datetime", nanoseconds)


def _paths(first: Fingerprints, edges: Fingerprints) -> Fingerprints:
    return records("path", len(first.exact), {"first": first, "edges": edges})


def _arrow_texts(kind: str, array: pa.Array) -> Fingerprints:
    array = array.cast(pa.large_binary())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    return texts(kind, data or b"", bounds[:-1], np.diff(bounds))
