"""The parameter sets of a batch, held as one column for each parameter."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from graphreplay.common import types
from graphreplay.common.caching import cached_property
from graphreplay.common.errors import DataError, QueryError, suggestion
from graphreplay.common.types import Timestamp, Type
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.io.tables import InputTable, read_table
from graphreplay.io.utf8 import EncodingError
from graphreplay.plan.values import SELF_DESCRIBING, plain, type_of
from graphreplay.results.entities import Node, Relationship
from graphreplay.results.result import Result, data_of
from graphreplay.storage import layout
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.values import host_values

_TITLE = "The table of parameters"
_OF_KIND: dict[str, Type] = {"i": types.INTEGER, "f": types.FLOAT, "b": types.BOOLEAN}


@dataclass(frozen=True, eq=False)
class DeviceParameter:
    """An array of numbers in the memory that kernels read, which need never leave it."""

    array: Array
    memory: Memory

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, number: int) -> Any:
        with self.memory.active():
            return self.array[number].item()

    def to_pylist(self) -> list[Any]:
        with self.memory.active():
            return list(self.memory.get(self.array).tolist())


Column: TypeAlias = list[Any] | pa.Array | DeviceParameter


@dataclass(eq=False)
class ParameterBatch:
    """A set that is at fault has an entry in `failures`, and a null for what is wrong with it."""

    count: int
    columns: dict[str, Column] = field(default_factory=dict)
    types: dict[str, Type] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)

    @cached_property
    def rows(self) -> list[tuple[Any, ...]]:
        """The plain values of each set."""
        columns = [*map(_as_list, self.columns.values())]
        return list(zip(*columns, strict=True)) or [()] * self.count

    def row(self, number: int) -> tuple[Any, ...]:
        return tuple(plain(column[number]) for column in self.columns.values())

    def add(self, name: str, values: list[Any]) -> None:
        samples = dict(zip(map(type, values), values, strict=True))
        if SELF_DESCRIBING.issuperset(samples):
            found = {type_of(value, name) for value in samples.values()}
        else:
            found, values = set(), [*map(plain, values)]
            for number, value in enumerate(values):
                try:
                    found.add(type_of(value, f"parameter ${name}", None, _entity_type))
                except QueryError as error:
                    self.failures.setdefault(number, str(error))
                    values[number] = None
        # Nanoseconds span fewer years, so a timestamp that is right alone might not fit.
        precisions = {type_.nanoseconds for type_ in found if isinstance(type_, Timestamp)}
        self.types[name] = types.DYNAMIC if len(precisions) > 1 else types.unify(found)
        self.columns[name] = values


def _entity_type(value: Any) -> Type | None:
    """Only a graph can find it, so such sets run one by one."""
    return types.DYNAMIC if isinstance(value, Node | Relationship) else None


def _as_list(column: Column) -> list[Any]:
    if isinstance(column, DeviceParameter):
        return column.to_pylist()
    return column if isinstance(column, list) else host_values(column)


def read_sets(params: Any, names: Sequence[str], memory: Memory) -> ParameterBatch:
    if isinstance(params, ParameterBatch):
        return params
    if isinstance(params, Result) and any(map(types.may_hold_entities, data_of(params).types())):
        # As a table, it would give maps in the place of its nodes.
        return sets_of([dict(zip(params.columns, row, strict=True)) for row in params], names)
    tabular = isinstance(params, Mapping | str) or hasattr(params, "__arrow_c_stream__")
    if tabular or not isinstance(params, Iterable):
        return _from_table(params, names, memory)
    is_held = isinstance(params, list | tuple)
    return sets_of(list(params if is_held else map(snapshot, params)), names)


def read_parameters(file: Any, names: Sequence[str]) -> InputTable:
    try:
        return read_table(file, _TITLE, (), [name for name in names if name != NOW])
    except DataError as error:
        raise QueryError(str(error)) from None


def snapshot(params: Any) -> Any:
    """A copy, for a caller who may go on to change the dict or its lists."""
    if not isinstance(params, Mapping):
        return params
    return {name: plain(value) for name, value in params.items()}


def sets_of(dicts: list[Any], names: Sequence[str]) -> ParameterBatch:
    sets = ParameterBatch(len(dicts))
    for number, given in enumerate(dicts) if set(map(type, dicts)) != {dict} else ():
        if not isinstance(given, Mapping):
            if given is not None:
                sets.failures[number] = f"parameters must be a dict, not a {type(given).__name__}"
            dicts[number] = {}
    for name in names:
        if name == NOW:
            sets.add(name, [dt.datetime.now(dt.UTC)] * sets.count)
            continue
        try:
            values = [given[name] for given in dicts]
        except KeyError:
            values = [given.get(name) for given in dicts]
            for number, given in enumerate(dicts):
                if name not in given:
                    sets.failures.setdefault(number, _missing(name, given.keys() - names))
        sets.add(name, values)
    return sets


def _missing(name: str, others: Iterable[Any]) -> str:
    return f"parameter ${name} is missing. {suggestion(name, map(str, others)) or ''}".rstrip(". ")


def _from_table(params: Any, names: Sequence[str], memory: Memory) -> ParameterBatch:
    try:
        count, columns = _columns_of(params, names, memory)
    except EncodingError:
        raise
    except DataError as error:
        raise QueryError(str(error)) from None
    sets = ParameterBatch(count)
    for name in names if count else ():
        column = [dt.datetime.now(dt.UTC)] * count if name == NOW else columns.get(name)
        if column is None:
            raise QueryError(_missing(name, columns.keys() - names))
        if isinstance(column, list):
            sets.add(name, column)
        elif isinstance(column, DeviceParameter):
            sets.columns[name] = column
            sets.types[name] = _OF_KIND.get(column.array.dtype.kind, types.INTEGER)
        elif (type_ := types.from_arrow(column.type)) is types.DYNAMIC:
            sets.add(name, host_values(column))
        else:
            in_one_piece = column.chunk(0) if column.num_chunks == 1 else layout.whole(column)
            sets.columns[name], sets.types[name] = in_one_piece, type_
    return sets


def _columns_of(params: Any, names: Sequence[str], memory: Memory) -> tuple[int, dict[str, Any]]:
    """The number of sets, and the columns by name. Those that the query ignores are left as is."""
    is_pandas = type(params).__module__.startswith("pandas") and hasattr(params, "columns")
    if not (is_pandas or isinstance(params, Mapping)):
        used = [name for name in names if name != NOW and hasattr(params, "__arrow_c_stream__")]
        table = read_table(params, _TITLE, names=used, no_others=bool(used)).data
        return len(table), dict(zip(table.column_names, table.columns, strict=True))
    columns = dict(params.items())
    if is_pandas:
        columns = {
            name: params.index.get_level_values(name) for name in params.index.names if name
        } | columns
    for name in columns.keys() & names:
        columns[name] = _column(name, memory.adopt(columns[name]), memory)
    sizes = {len(column) for column in columns.values() if isinstance(column, Sized)}
    if len(sizes) > 1:
        raise QueryError(f"the columns of parameters differ in length: {sorted(sizes)}")
    return len(params) if is_pandas else max(sizes, default=0), columns


def _column(name: str, values: Any, memory: Memory) -> Any:
    """Python's values keep their own types, which Arrow would make one."""
    if _can_stay(values, memory):
        return DeviceParameter(values, memory)
    if isinstance(values, list | tuple):
        return list(values)
    if isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind == "O":
        in_pandas = hasattr(values, "isna")  # where NaN is a missing value
        return [None if in_pandas and isinstance(x, float) and x != x else x for x in values]
    if isinstance(values, str | bytes):
        raise QueryError(f"parameter ${name} needs a column, with a value for each set")
    return read_table({name: values}, _TITLE).data[name]


def _can_stay(values: Any, memory: Memory) -> bool:
    if type(values) is not memory.xp.ndarray or values.ndim != 1:
        return False
    return values.dtype.kind in _OF_KIND or (values.dtype.kind == "u" and values.itemsize < 8)
