"""PyGraphistry's query objects in GFQL's wire format, which outlasts their classes' insides."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from graphreplay.gfql.reading import described


def is_object(value: Any) -> bool:
    return type(value).__module__.startswith("graphistry.") and hasattr(value, "to_json")


def fields_of(value: Any) -> Any:
    """The wire format of an object, or None if that would be read back as something else."""
    try:
        fields = value.to_json(validate=False)
        is_exact = _contents(revive(type(value).__name__, fields)) == _contents(value)
    except Exception:  # PyGraphistry raises errors of many classes for what it cannot read
        return None
    return fields if is_exact else None


def revive(class_name: str, fields: Any) -> Any:
    if class_name == "Chain":
        return import_module("graphistry.compute.chain").Chain.from_json(fields, validate=False)
    if class_name.startswith("AST"):
        return import_module("graphistry.compute.ast").from_json(fields, validate=False)
    return import_module("graphistry.compute.predicates.from_json").from_json(fields)


def _contents(value: Any) -> Any:
    """What an object holds, in a form that compares by value. A field that is unset is left out."""
    if isinstance(value, list | tuple):
        return [*map(_contents, value)]
    if isinstance(value, dict):
        return {key: _contents(item) for key, item in value.items()}
    if not is_object(value):
        return repr(value)
    type_ = described(value, "a query")[0] if hasattr(value, "from_json") else type(value)
    fields = {name: _contents(item) for name, item in vars(value).items()}
    return type_, {name: item for name, item in fields.items() if item not in ("None", [], {})}
