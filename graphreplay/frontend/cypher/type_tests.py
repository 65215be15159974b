"""The kinds of type that both the operators and the library of functions tell apart."""

from __future__ import annotations

from graphreplay.common import types
from graphreplay.common.types import Form, ListOf, Timestamp, Type


def is_temporal(type_: Type) -> bool:
    return isinstance(type_, Timestamp) or type_ in (types.DATE, types.TIME, types.DURATION)


def is_list(type_: Type) -> bool:
    return isinstance(type_, ListOf) or types.has_form(type_, Form.LIST)
