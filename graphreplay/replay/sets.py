"""The parameter sets of a batch, held as one column for each parameter."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from graphreplay.cypher.syntax import NOW
from graphreplay.errors import DataError, QueryError, suggestion
from graphreplay.plan.values import SELF_DESCRIBING, plain, type_of
from graphreplay.storage import layout, types
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.tables import read_table
from graphreplay.storage.types import Type

_OF_KIND: dict[str, Type] = {"i": types.INTEGER, "f": types.FLOAT, "b": types.BOOLEAN}


@dataclass(frozen=True, eq=False)
class Resident:
    """An array of numbers in the memory that kernels read, which need never leave it."""

    array: Array
    memory: Memory

    def to_pylist(self) -> list[Any]:
        with self.memory.active():
            return list(self.memory.get(self.array).tolist())


Column: TypeAlias = list[Any] | pa.Array | Resident


@dataclass(eq=False)
class Sets:
    """A set that is at fault has an entry in `failures`, and a null for what is wrong with it."""

    count: int
    columns: dict[str, Column] = field(default_factory=dict)
    types: dict[str, Type] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)

    @cached_property
    def rows(self) -> list[tuple[Any, ...]]:
        """The plain values of each set."""
        columns = [c if isinstance(c, list) else c.to_pylist() for c in self.columns.values()]
        return list(zip(*columns, strict=True)) or [()] * self.count

    def add(self, name: str, values: list[Any]) -> None:
        samples = dict(zip(map(type, values), values, strict=True))
        if SELF_DESCRIBING.issuperset(samples):
            found = {type_of(value, name) for value in samples.values()}
        else:
            found, values = set(), [*map(plain, values)]
            for number, value in enumerate(values):
                try:
                    found.add(type_of(value, f"parameter ${name}"))
                except QueryError as error:
                    self.failures.setdefault(number, str(error))
                    values[number] = None
        self.columns[name], self.types[name] = values, types.unify(found)


def read_sets(params: Any, names: Sequence[str], memory: Memory) -> Sets:
    tabular = isinstance(params, Mapping | str) or hasattr(params, "__arrow_c_stream__")
    if tabular or not isinstance(params, Iterable):
        return _from_table(params, names, memory)
    return sets_of(list(params), names)


def sets_of(dicts: list[Any], names: Sequence[str]) -> Sets:
    sets = Sets(len(dicts))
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


def _from_table(params: Any, names: Sequence[str], memory: Memory) -> Sets:
    resident = {}
    if isinstance(params, Mapping):
        params = {name: memory.adopt(values) for name, values in params.items()}
        resident = {name: values for name, values in params.items() if _can_stay(values, memory)}
        params = {name: values for name, values in params.items() if name not in resident}
    try:
        table = read_table(params, "The table of parameters").data
    except DataError as error:
        raise QueryError(str(error)) from None
    sizes = {
        *map(len, resident.values()),
        *([len(table)] if table.num_columns or not resident else []),
    }
    if len(sizes) > 1:
        raise QueryError(f"the columns of parameters differ in length: {sorted(sizes)}")

    sets, known = Sets(sizes.pop()), [*table.column_names, *resident]
    for name in names if sets.count else ():
        if name == NOW:
            sets.add(name, [dt.datetime.now(dt.UTC)] * sets.count)
        elif name in resident:
            sets.columns[name] = Resident(resident[name], memory)
            sets.types[name] = _OF_KIND.get(resident[name].dtype.kind, types.INTEGER)
        elif name not in known:
            raise QueryError(_missing(name, set(known) - set(names)))
        elif (
            type_ := types.from_arrow((column := layout.whole(table[name])).type)
        ) is types.DYNAMIC:
            sets.add(name, column.to_pylist())
        else:
            sets.columns[name], sets.types[name] = column, type_
    return sets


def _can_stay(values: Any, memory: Memory) -> bool:
    if type(values) is not memory.xp.ndarray or values.ndim != 1:
        return False
    return values.dtype.kind in _OF_KIND or (values.dtype.kind == "u" and values.itemsize < 8)
