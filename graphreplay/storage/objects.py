"""Python objects that Arrow has no type for, carried in a column all the same."""

from __future__ import annotations

import pickle
from collections.abc import Iterable
from typing import Any

import pyarrow as pa


class _Object(pa.ExtensionScalar):  # type: ignore[misc]
    def as_py(self, **options: Any) -> Any:
        return None if self.value is None else pickle.loads(self.value.as_py())


class _Objects(pa.ExtensionType):  # type: ignore[misc]
    """Pickles, which later edits of the objects do not reach. It must never be registered with
    Arrow: a file that names this type would then be unpickled."""

    def __init__(self) -> None:
        super().__init__(pa.large_binary(), "graphreplay.objects")

    def __hash__(self) -> int:
        return hash(self.extension_name)

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> _Objects:
        return OBJECTS

    def __arrow_ext_scalar_class__(self) -> type[_Object]:
        return _Object


OBJECTS = _Objects()


def column_of(values: Iterable[Any]) -> pa.Array:
    """Raises TypeError for an object that cannot be copied."""
    try:
        pickles = [None if value is None else pickle.dumps(value) for value in values]
    except (pickle.PickleError, AttributeError, TypeError) as error:
        raise TypeError(f"{error}. Drop the column, or leave it out of properties=.") from error
    return pa.ExtensionArray.from_storage(OBJECTS, pa.array(pickles, pa.large_binary()))


def unpacked(column: Any) -> Any:
    """A column of objects as a list of them, and any other as it is."""
    return column.to_pylist() if getattr(column, "type", None) == OBJECTS else column
