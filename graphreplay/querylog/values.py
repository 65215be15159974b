"""Parameters as JSON and back. What JSON lacks is an object with one key, which starts with `$`."""

from __future__ import annotations

import datetime as dt
import math
import re
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from decimal import Decimal
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from graphreplay.plan.values import INTEGERS, plain
from graphreplay.querylog import wire

Json = Any

_SURROGATE = re.compile("[\ud800-\udfff]")


class UnloggableError(Exception):
    """A value would not come back from the log as it is."""


def encode(value: Any, *, convert: bool = True) -> Json:
    """With `convert`, a class that has no tag is logged as the plain value that a query sees."""

    def each(items: Any) -> list[Json]:
        return [encode(item, convert=convert) for item in items]

    class_ = type(value)
    if value is None or class_ is bool or (class_ is str and not _SURROGATE.search(value)):
        return value
    if class_ is int:
        return value if value in INTEGERS else {"$int": hex(value)}
    if class_ is float:
        return value if math.isfinite(value) else {"$float": repr(value)}
    if class_ is list:
        return each(value)
    if class_ is tuple:
        return {"$tuple": each(value)}
    if class_ is dict:
        if all(type(key) is str and key.isascii() and key[:1] != "$" for key in value):
            return dict(zip(value, each(value.values()), strict=True))
        return {"$map": [each(pair) for pair in value.items()]}
    if wire.is_object(value):
        if (fields := wire.to_wire(value)) is None:
            return {"$object": [wire.class_path(value), encode(vars(value), convert=convert)]}
        return {"$gfql": [class_.__name__, encode(fields, convert=convert)]}
    if tagged := _standard(value) or _numpy(value) or _arrow(value) or _pandas(value):
        return tagged
    if convert and type(converted := plain(value)) is not class_:
        return encode(converted)
    raise UnloggableError(f"the log cannot hold this {class_.__name__}")


def decode(data: Json, *, objects: bool = False) -> Any:
    """With `objects`, the wire format comes back as the objects that it stands for."""

    def each(items: Json) -> list[Any]:
        return [decode(item, objects=objects) for item in items]

    if isinstance(data, list):
        return each(data)
    if not isinstance(data, dict):
        return data
    if len(data) != 1 or not (tag := next(iter(data))).startswith("$"):
        return dict(zip(data, each(data.values()), strict=True))
    body = data[tag]
    match tag:
        case "$tuple":
            return tuple(each(body))
        case "$map":
            return dict(map(each, body))
        case "$gfql":
            name, fields = each(body)
            return wire.from_wire(name, fields) if objects else fields
        case "$object":
            return wire.from_attributes(*decode(body, objects=True))
    if tag not in _DECODERS:
        raise ValueError(f"there is no kind of value called {tag}")
    return _DECODERS[tag](body)


def _standard(value: Any) -> Json:
    class_ = type(value)
    if class_ is dt.datetime:
        return {"$datetime": _moment(value)}
    if class_ is dt.date:
        return {"$date": value.isoformat()}
    if class_ is dt.time and isinstance(value.tzinfo, dt.timezone | None):
        return {"$time": value.isoformat()}
    if class_ is dt.timedelta:
        return {"$duration": [value.days, value.seconds, value.microseconds]}
    if class_ is Decimal:
        return {"$decimal": str(value)}
    return {"$bytes": _text(value)} if class_ is bytes else None


def _moment(value: dt.datetime) -> list[str]:
    """The offset settles the hour that occurs twice, and the name of the zone the rest."""
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return [dt.datetime.isoformat(value), *([zone] if zone else [])]


def _from_moment(body: list[str]) -> dt.datetime:
    moment = dt.datetime.fromisoformat(body[0])
    if len(body) == 1:
        return moment
    readings = (moment.replace(tzinfo=ZoneInfo(body[1]), fold=fold) for fold in (0, 1))
    return next((one for one in readings if one.utcoffset() == moment.utcoffset()), moment)


def _numpy(value: Any) -> Json:
    if not (type(value) is np.ndarray or isinstance(value, np.generic)):
        return None
    if value.dtype.kind not in "biufmMU" or not value.dtype.itemsize:
        return None
    shape = list(value.shape) if type(value) is np.ndarray else None
    return {"$numpy": [value.dtype.str, shape, _text(value.tobytes())]}


def _from_numpy(body: Json) -> Any:
    dtype, shape, text = body
    array = np.frombuffer(b64decode(text), dtype).copy()
    return array[0] if shape is None else array.reshape(shape)


def _arrow(value: Any) -> Json:
    return {"$arrow": _stream(pa.table({"": value}))} if isinstance(value, pa.Array) else None


def _pandas(value: Any) -> Json:
    if (pandas := sys.modules.get("pandas")) is None:
        return None
    if type(value) is pandas.Timestamp:
        whole = _moment(value.to_pydatetime(warn=False))
        return {"$timestamp": [whole, value.nanosecond, value.unit]}
    if type(value) is pandas.Timedelta:
        return {"$timedelta": [int(value.asm8.view("i8")), value.unit]}
    if type(value) is pandas.DataFrame:
        table = pa.Table.from_pandas(value)
        if table.to_pandas().equals(value):
            return {"$frame": _stream(table)}
    return None


def _from_timestamp(body: Json) -> Any:
    whole, nanosecond, unit = body
    pandas = import_module("pandas")
    moment = pandas.Timestamp(_from_moment(whole)).as_unit(unit)
    return moment + pandas.Timedelta(nanosecond, "ns") if nanosecond else moment


def _stream(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return _text(sink.getvalue().to_pybytes())


def _table(text: str) -> pa.Table:
    table = pa.ipc.open_stream(b64decode(text)).read_all()
    table.validate(full=True)
    return table


def _text(data: bytes) -> str:
    return b64encode(data).decode()


_DECODERS: dict[str, Callable[[Json], Any]] = {
    "$int": lambda body: int(body, 16),
    "$float": float,
    "$decimal": Decimal,
    "$bytes": b64decode,
    "$date": dt.date.fromisoformat,
    "$time": dt.time.fromisoformat,
    "$datetime": _from_moment,
    "$duration": lambda body: dt.timedelta(*body),
    "$numpy": _from_numpy,
    "$arrow": lambda body: _table(body).column(0).combine_chunks(),
    "$timestamp": _from_timestamp,
    "$timedelta": lambda body: import_module("pandas").Timedelta(np.timedelta64(*body)),
    "$frame": lambda body: _table(body).to_pandas(),
}
