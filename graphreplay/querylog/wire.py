"""PyGraphistry's query objects as plain data.

GFQL's wire format outlasts the insides of their classes, but it loses some values. An object that
it would change goes by its attributes instead.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from graphreplay.frontend.gfql.reading import described

_PACKAGE = "graphistry.compute."
_BOOKKEEPING = ("_constructor_validated", "_gfql_validated_in_call", "lower_input", "upper_input")


def is_object(value: Any) -> bool:
    return type(value).__module__.startswith(_PACKAGE) and hasattr(value, "__dict__")


def to_wire(value: Any) -> Any:
    """None if it would be read back as something else."""
    try:
        fields = value.to_json(validate=False)
        is_exact = _contents(from_wire(type(value).__name__, fields)) == _contents(value)
    except Exception:  # PyGraphistry raises errors of many classes for what it cannot read
        return None
    return fields if is_exact else None


def from_wire(class_name: str, fields: Any) -> Any:
    if class_name == "Chain":
        return import_module(f"{_PACKAGE}chain").Chain.from_json(fields, validate=False)
    if class_name.startswith("AST"):
        return import_module(f"{_PACKAGE}ast").from_json(fields, validate=False)
    return import_module(f"{_PACKAGE}predicates.from_json").from_json(fields)


def class_path(value: Any) -> str:
    return f"{type(value).__module__.removeprefix(_PACKAGE)}.{type(value).__name__}"


def from_attributes(path: str, attributes: dict[str, Any]) -> Any:
    module, _, name = path.rpartition(".")
    value = object.__new__(getattr(import_module(_PACKAGE + module), name))
    if not is_object(value):
        raise ValueError(f"{path} is not part of a query")
    vars(value).update(attributes)
    return value


def _contents(value: Any) -> Any:
    """What an object holds, in a form that compares by value. A field that is unset is left out."""
    if isinstance(value, list | tuple):
        return [*map(_contents, value)]
    if isinstance(value, dict):
        return {key: _contents(item) for key, item in value.items()}
    if not is_object(value):
        return repr(value)
    type_ = described(value, "a query")[0] if hasattr(value, "from_json") else type(value)
    held = {name: _contents(item) for name, item in vars(value).items() if name not in _BOOKKEEPING}
    return type_, {name: item for name, item in held.items() if item not in ("None", [], {})}
