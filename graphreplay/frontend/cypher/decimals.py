"""Decimal properties. They are returned as they are, by the host, but compute as floats, which
kernels can read them as."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.common import types
from graphreplay.common.types import Entity
from graphreplay.plan.expressions import Expr, Property
from graphreplay.storage.store import Store, Table


def computed(store: Store, expr: Expr) -> Expr:
    """An operand of arithmetic, or of a function of numbers."""
    if _tables(store, expr) and isinstance(expr, Property):
        return replace(expr, type=types.FLOAT)
    return expr


def compared(store: Store, expr: Expr, other: Expr) -> Expr:
    """One side of a comparison. It stays exact unless the other is a float."""
    if not (tables := _tables(store, expr)) or not isinstance(expr, Property):
        return expr
    is_exact = other.type in types.NUMERIC and all(expr.name in t.short_decimals for t in tables)
    return computed(store, expr) if is_exact or other.type is types.FLOAT else expr


def _tables(store: Store, expr: Expr) -> list[Table]:
    """Those that have the property, if it is a decimal in them all."""
    if not (isinstance(expr, Property) and expr.type is types.DYNAMIC):
        return []
    entity = expr.entity.type
    assert isinstance(entity, Entity)
    tables = [store.tables(entity.kind)[number] for number in entity.tables]
    tables = [table for table in tables if expr.name in table.types]
    return tables if all(expr.name in table.decimals for table in tables) else []
