"""The maps from which times and durations are built."""

from __future__ import annotations

from collections.abc import Callable, Collection

from graphreplay.common import types
from graphreplay.common.errors import suggestion
from graphreplay.common.types import NULL, Form, Record, Type
from graphreplay.functions.overloads import CallSite
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Field,
    Null,
    Op,
    case_when,
    test,
)

Entries = dict[str, Expr]
"""By their keys, in lower case."""


def of_entries(
    site: CallSite,
    value: Expr,
    known: Collection[str],
    build: Callable[[Entries], Expr],
    null: Type,
) -> Expr | None:
    """What `build` makes of a map's entries, or null if one is. None if it is no map."""
    type_ = value.type
    if not (isinstance(type_, Record) and types.has_form(type_, Form.MAP)):
        return None
    keys = [name.lower() for name in type_.names]
    for name, key in zip(type_.names, keys, strict=True):
        if key not in known:
            raise site.error(f"{site.name}() takes no {name!r}", suggestion(name, known))
    if NULL in type_.fields:
        return Null(null)

    def built(*entries: Expr) -> Expr:
        result = build(dict(zip(keys, entries, strict=True)))
        nulls = [test(Op.IS_NULL, entry) for entry in entries if entry.nullable]
        return case_when(test(Op.OR, *nulls), Null(result.type), result) if nulls else result

    def of_record(record: Expr) -> Expr:
        return built(*(Field(record, *place) for place in enumerate(type_.fields)))

    if isinstance(value, Call) and value.op is Op.MAKE:
        return site.sharing(value.args, built)
    if isinstance(value, Const):
        entries = zip(map(value.value.get, type_.names), type_.fields, strict=True)
        return built(*(Null(own) if x is None else Const(x, own) for x, own in entries))
    return site.sharing([value], of_record)
