"""The node and edge tables of a loaded graph, and what is known of their columns."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.caching import cached_property
from graphreplay.common.types import Type
from graphreplay.storage import layout
from graphreplay.storage.adjacency import Adjacency
from graphreplay.storage.device import (
    DeviceArray,
    DeviceTable,
    columns_in,
    on_host,
)
from graphreplay.storage.dictionary_codes import codes_in, encoded
from graphreplay.storage.keys import KeyIndex, Keys
from graphreplay.storage.memory import Array

SAMPLE_ROWS = 4096


@dataclass(frozen=True, slots=True)
class Equality:
    """That a string property has one value. It selects the edges of a partial adjacency."""

    name: str
    value: str


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    size: int
    properties: pa.Table | DeviceTable
    is_text: bool = field(default=False, kw_only=True)
    """Whether it came from a text file, in which `7` may be a string and `Name` may be `name`."""
    currencies: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """The sign that each column of amounts had in that file."""
    derived: dict[str, pa.Array] = field(default_factory=dict, kw_only=True)
    """Columns worked out from properties, which kernels read alike but users never see."""

    @cached_property
    def types(self) -> dict[str, Type]:
        return {name: _type_of(column) for name, column in columns_in(self.properties).items()}

    def match_rate(self, name: str) -> float:
        """Estimate the share of rows in which a property equals some one value."""
        if name not in self.types or not self.size:
            return 0.0
        sample = self.properties.select([name]).slice(0, SAMPLE_ROWS)[name]
        try:
            distinct = len(pc.unique(sample))
        except pa.ArrowNotImplementedError:
            return 1.0
        return 1 / (self.size if distinct == len(sample) else distinct)

    @cached_property
    def present_keys(self) -> pa.Array:
        """For each row, the names of the properties that are not null."""
        codes, patterns = np.zeros(self.size, np.int64), [list[str]()]
        for name, column in columns_in(self.properties).items():
            if not column.null_count and not pa.types.is_dictionary(column.type):
                patterns = [[*names, name] for names in patterns]
                continue
            split = pa.array(
                2 * codes + layout.present(layout.whole(on_host(column)))
            ).dictionary_encode()
            codes = split.indices.to_numpy().astype(np.int64)
            patterns = [patterns[n // 2] + [name] * (n % 2) for n in split.dictionary.to_pylist()]
        return pa.DictionaryArray.from_arrays(codes, pa.array(patterns, pa.list_(pa.string())))

    def is_repetitive(self, name: str) -> bool:
        """Whether it is a string with few values. One from the device is read in place."""
        if self.types[name] is not types.STRING or self.size <= SAMPLE_ROWS:
            return False
        on_device = isinstance(columns_in(self.properties)[name], DeviceArray)
        return not on_device and self.match_rate(name) > 8 / SAMPLE_ROWS

    def encoded(self, name: str) -> pa.DictionaryArray:
        """A string property as `dictionary_codes.encoded` gives it, kept if it is repetitive."""
        if name in self.derived:
            return encoded(self.derived[name])
        if (array := self.encodings.get(name)) is None:
            array = encoded(self.properties[name])
            if self.is_repetitive(name):
                self.encodings[name] = array
        return array

    def rows_with(self, equality: Equality) -> NDArray[np.bool_]:
        if self.types.get(equality.name) is not types.STRING:
            return np.zeros(self.size, bool)
        column = self.encoded(equality.name)
        code = column.dictionary.index(equality.value, start=1).as_py()
        return np.equal(codes_in(column), code) if code > 0 else np.zeros(self.size, bool)

    @cached_property
    def encodings(self) -> dict[str, pa.DictionaryArray]:
        """Not a field, so that a table which `replace` makes of this one has its own."""
        return {}


def _type_of(column: pa.ChunkedArray | DeviceArray) -> Type:
    if column.type == pa.uint64() and (pc.max(on_host(column)).as_py() or 0) >= 2**63:
        return types.DYNAMIC
    return types.from_arrow(column.type)


@dataclass(frozen=True, eq=False)
class NodeTable(Table):
    labels: tuple[str, ...]
    key: str
    key_column: Keys
    index: KeyIndex
    id_space: str = ""
    """That of a bulk-load header, or the global one."""

    @property
    def keys(self) -> pa.Array:
        return on_host(self.key_column)

    @cached_property
    def key_table(self) -> pa.Table:
        return pa.table({"key": self.keys})

    @property
    def key_type(self) -> Type:
        return types.INTEGER if pa.types.is_integer(self.key_column.type) else types.STRING


class RowBatch(NamedTuple):
    """Rows of an edge table that were added together, from `first` to the next batch's.

    Snapshots share a batch for as long as its rows keep their numbers. A relationship has no key,
    so only its batch and its row tell it from a parallel one.
    """

    first: int
    identity: str

    @classmethod
    def at(cls, first: int) -> tuple[RowBatch]:
        return (cls(first, uuid4().hex),)


@dataclass(frozen=True, eq=False)
class EdgeTable(Table):
    type: str
    sources: Array
    targets: Array
    """Ordinals. They are on the host unless the table came from the device."""
    bases: NDArray[np.int64]
    """Those by which its ordinals count, which need not be the store's."""
    forward: Adjacency
    backward: Adjacency
    end_names: tuple[str, str]
    """What the user's table calls its source and target columns."""
    end_labels: tuple[str | None, str | None]
    """The labels among which those were looked up."""
    undirected: bool
    id_spaces: Mapping[str, str]
    """Those that its header declared for the two columns."""
    batches: tuple[RowBatch, ...] = field(default_factory=lambda: RowBatch.at(0), kw_only=True)

    def batch_of(self, row: int) -> str:
        return self.batches[bisect_right(self.batches, row, key=lambda b: b.first) - 1].identity
