"""Parameters that come as text, from a file or a shell, and so have no type of their own."""

from __future__ import annotations

import datetime as dt
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.io.files.numbers import whole_keys
from graphreplay.io.tables import InputTable

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_TIME = re.compile(r"\d\d:\d\d.*")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", re.IGNORECASE)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,18})(\.\d+(e[-+]?\d+)?)?", re.IGNORECASE)
_ANY_NUMBER = re.compile(r"[-+]?(\d{1,19}|(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?)", re.IGNORECASE)


def value_of(text: str) -> Any:
    """What a key would be in a CSV file, so 007 and 1e5 are strings."""
    if date := _DATE.fullmatch(text):
        return (dt.datetime if date[1] else dt.date).fromisoformat(text)
    if text in ("true", "false", "null") or text.startswith(("[", "{", '"')):
        return json.loads(text)
    number = json.loads(text) if _NUMBER.fullmatch(text) else text
    return text if isinstance(number, int) and not -(2**63) <= number < 2**63 else number


def fitted(value: Any, type_: Type, otherwise: Any) -> Any:
    """A string or an integer as a value of this type, if it spells one."""
    if isinstance(value, list):
        return [fitted(item, type_, item) for item in value]
    if type_ is types.STRING:
        return str(value) if type(value) in (str, int) else otherwise
    if not isinstance(value, str):
        return otherwise
    if type_ in types.NUMERIC and _ANY_NUMBER.fullmatch(value):
        number = int(value) if value.lstrip("-+").isdecimal() else float(value)
        return number if abs(number) < 2**63 else otherwise
    if isinstance(type_, types.DecimalType) and _DECIMAL.fullmatch(value):
        return Decimal(value)
    if type_ is types.BOOLEAN and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if (type_ is types.DATE or types.is_datetime(type_)) and _DATE.fullmatch(value):
        with suppress(ValueError):
            return value_of(value)
    if type_ is types.ZONED_TIME and _TIME.fullmatch(value):
        with suppress(ValueError):
            time = dt.time.fromisoformat(value)
            return time if time.tzinfo else time.replace(tzinfo=dt.UTC)  # as in a file of nodes
    return otherwise


def fitted_columns(
    sets: InputTable, wanted: Mapping[str, Type], keys: Collection[str]
) -> dict[str, Any]:
    """`wanted` has the types of the properties that they meet, and `keys` stand for nodes."""
    columns = dict(zip(sets.data.column_names, sets.data.columns, strict=True))
    for name in columns.keys() & wanted.keys():
        given = types.from_arrow(columns[name].type)
        if name in sets.declared.typed and types.is_temporal(given):
            continue
        if sets.is_text and wanted[name] is types.STRING:
            columns[name] = sets.as_written(name)
            if name in keys and (integers := whole_keys(columns[name])) is not None:
                columns[name] = integers.cast("string")  # as in a file of nodes, 12.0 is 12
        elif sets.is_text and (given, wanted[name]) == (types.TIME, types.ZONED_TIME):
            columns[name] = fitted(columns[name].cast("string").to_pylist(), wanted[name], None)
        elif (given is types.STRING) != (wanted[name] is types.STRING):
            values = columns[name].to_pylist()
            columns[name] = fitted(values, wanted[name], values)
    return columns
