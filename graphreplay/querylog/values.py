"""Parameters as JSON and back. What JSON lacks is an object whose one key starts with `$`."""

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

from graphreplay.frontend.gfql.reading import wire_fields
from graphreplay.plan.values import INTEGERS, plain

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
    if _is_gfql_object(value):
        if (fields := _to_wire(value)) is None:
            return {"$object": [_class_path(value), encode(vars(value), convert=convert)]}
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
            return _from_wire(name, fields) if objects else fields
        case "$object":
            return _from_attributes(*decode(body, objects=True))
    if tag not in _DECODERS:
        raise ValueError(f"there is no kind of value called {tag}")
    return _DECODERS[tag](body)


def _standard(value: Any) -> Json:
    class_ = type(value)
    if class_ is dt.datetime:
        return {"$datetime": _datetime(value)}
    if class_ is dt.date:
        return {"$date": value.isoformat()}
    if class_ is dt.time and isinstance(value.tzinfo, dt.timezone | None):
        return {"$time": value.isoformat()}
    if class_ is dt.timedelta:
        return {"$duration": [value.days, value.seconds, value.microseconds]}
    if class_ is Decimal:
        return {"$decimal": str(value)}
    return {"$bytes": _text(value)} if class_ is bytes else None


def _datetime(value: dt.datetime) -> list[str]:
    """The offset settles the hour that occurs twice, and the name of the zone the rest."""
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return [dt.datetime.isoformat(value), *([zone] if zone else [])]


def _from_datetime(body: list[str]) -> dt.datetime:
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
        whole = _datetime(value.to_pydatetime(warn=False))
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
    moment = pandas.Timestamp(_from_datetime(whole)).as_unit(unit)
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
    "$datetime": _from_datetime,
    "$duration": lambda body: dt.timedelta(*body),
    "$numpy": _from_numpy,
    "$arrow": lambda body: _table(body).column(0).combine_chunks(),
    "$timestamp": _from_timestamp,
    "$timedelta": lambda body: import_module("pandas").Timedelta(np.timedelta64(*body)),
    "$frame": lambda body: _table(body).to_pandas(),
}


# PyGraphistry's query objects. GFQL's wire format is more stable than their attributes, but it
# loses some values. An object that it would change is logged by its attributes instead.

_PACKAGE = "graphistry.compute."
_BOOKKEEPING = ("_constructor_validated", "_gfql_validated_in_call", "lower_input", "upper_input")


def _is_gfql_object(value: Any) -> bool:
    return type(value).__module__.startswith(_PACKAGE) and hasattr(value, "__dict__")


def _to_wire(value: Any) -> Any:
    """None if it would be read back as something else."""
    try:
        fields = value.to_json(validate=False)
        is_exact = _contents(_from_wire(type(value).__name__, fields)) == _contents(value)
    except Exception:  # PyGraphistry raises errors of many classes for what it cannot read
        return None
    return fields if is_exact else None


def _from_wire(class_name: str, fields: Any) -> Any:
    if class_name == "Chain":
        return import_module(f"{_PACKAGE}chain").Chain.from_json(fields, validate=False)
    if class_name.startswith("AST"):
        return import_module(f"{_PACKAGE}ast").from_json(fields, validate=False)
    return import_module(f"{_PACKAGE}predicates.from_json").from_json(fields)


def _class_path(value: Any) -> str:
    return f"{type(value).__module__.removeprefix(_PACKAGE)}.{type(value).__name__}"


def _from_attributes(path: str, attributes: dict[str, Any]) -> Any:
    module, _, name = path.rpartition(".")
    value = object.__new__(getattr(import_module(_PACKAGE + module), name))
    if not _is_gfql_object(value):
        raise ValueError(f"{path} is not part of a query")
    vars(value).update(attributes)
    return value


def _contents(value: Any) -> Any:
    """What an object holds, in a form that compares by value. A field that is unset is left out."""
    if isinstance(value, list | tuple):
        return [*map(_contents, value)]
    if isinstance(value, dict):
        return {key: _contents(item) for key, item in value.items()}
    if not _is_gfql_object(value):
        return repr(value)
    type_ = wire_fields(value, "a query")[0] if hasattr(value, "from_json") else type(value)
    held = {name: _contents(item) for name, item in vars(value).items() if name not in _BOOKKEEPING}
    return type_, {name: item for name, item in held.items() if item not in ("None", [], {})}
