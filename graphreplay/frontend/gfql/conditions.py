"""Conditions as typed expressions.

In a filter dict a null cell fails every test but those that ask for it. A query string follows
pandas: a missing float, string or time is unequal to everything, and a missing integer or boolean,
which only a nullable dtype can hold, makes a comparison unknown.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span, UnsupportedError
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, STRING, Entity, ListOf, Timestamp
from graphreplay.frontend import comparisons
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.gfql import coercion, columns, derived
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import GfqlBuilder
from graphreplay.frontend.gfql.syntax import Anchor
from graphreplay.functions import registry
from graphreplay.functions.regex import accepts
from graphreplay.functions.temporal import calendar
from graphreplay.plan.analysis import host_reason, reads
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import Const, Expr, Null, Op, all_of, case_when, negated, test

_TEXT_OPS = {Anchor.ANYWHERE: Op.CONTAINS, Anchor.START: Op.STARTS_WITH, Anchor.END: Op.ENDS_WITH}


def condition_on(builder: GfqlBuilder, entity: Expr, condition: s.Condition | None) -> Expr | None:
    column = partial(column_of, builder, entity)
    return Conditions(builder, column).lower(condition) if condition else None


def column_of(builder: PlanBuilder, entity: Expr, name: str) -> Expr:
    """A column that no table has is null, with a warning."""
    assert isinstance(entity.type, Entity)
    if (value := columns.value_of(builder.store, entity, name)) is None and entity.type.tables:
        known = set(columns.names_of(builder.store, entity.type.kind))
        rules.warn_if_unknown(f"{entity.type} column", name, known, "is null")
    return value or Null()


def compared(builder: PlanBuilder, left: Expr, sign: str, right: Expr) -> Expr:
    """A comparison that null and NaN fail. Beside a number, a boolean is 0 or 1."""
    left, right = map(_in_utc, (left, right))
    if types.is_number(left.type) or types.is_number(right.type):
        left, right = (_as_number(x) if x.type is BOOLEAN else x for x in (left, right))
    if sign == "!=":
        unequal = negated(comparisons.compare(builder, Op.EQUAL, left, right))
        return test(
            Op.AND, unequal, *(negated(_is_nan(x)) for x in (left, right) if x.type is FLOAT)
        )
    if sign.startswith(">"):
        left, right, sign = right, left, sign.replace(">", "<")
    return comparisons.compare(builder, Op.EQUAL if sign == "==" else Op(sign), left, right)


@dataclass(frozen=True)
class Conditions:
    builder: GfqlBuilder
    column: Callable[[str], Expr]
    as_pandas: bool = False

    def lower(self, condition: s.Condition) -> Expr:
        match condition:
            case s.QueryString():
                return replace(self, as_pandas=True).lower(condition.condition)
            case s.Logic(word="not"):
                return negated(self.lower(condition.parts[0]))
            case s.Logic(parts=[]):
                return Const(condition.word == "and", BOOLEAN)
            case s.Logic():
                parts = [self.lower(part) for part in condition.parts]
                return test(Op(condition.word.upper()), *parts) if parts[1:] else parts[0]
        value = self.column(condition.column)
        variants = columns.split_by_type(self.builder.store, value)
        tests = [self._test(condition, variant.value) for variant in variants]
        if not any(tests):
            given = (
                f" with a {condition.class_.__name__}" if isinstance(condition, s.Compare) else ""
            )
            problem = f"column {condition.column!r} is of type {value.type}"
            raise QueryError(f"{problem}, so it cannot be tested in this way{given}")
        guarded = [
            all_of(variant.guard, t) for variant, t in zip(variants, tests, strict=True) if t
        ]
        result = test(Op.OR, *filter(None, guarded)) if guarded[1:] else guarded[0]
        assert result
        if reason := host_reason(result):
            raise UnsupportedError(f"column {condition.column!r} cannot be tested here: {reason}")
        return result

    def _test(self, condition: s.Test, value: Expr) -> Expr | None:
        """None if the test does not apply to a value of this type."""
        match condition:
            case s.Missing():
                return self._missing(value)
            case s.Member():
                return self._member(condition, _in_utc(value))
            case s.Compare() | s.CompareColumns():
                return self._comparison(condition, value)
            case _ if value.type is types.NULL:
                return Null(BOOLEAN)
            case s.Derived():
                return self._derived(condition, value)
            case s.HasText() | s.Accepts():
                return self._text(condition, value) if value.type is STRING else None

    def _missing(self, value: Expr) -> Expr:
        if value.type is types.DYNAMIC:
            flags = columns.derived(self.builder.store, value, "Missing", BOOLEAN)
            return _unless_null(flags, True)
        missing = test(Op.IS_NULL, value)
        return test(Op.OR, missing, _is_nan(value)) if value.type is FLOAT else missing

    def _comparison(self, condition: s.Compare | s.CompareColumns, value: Expr) -> Expr | None:
        sides: tuple[Expr, Expr] | None
        if isinstance(condition, s.CompareColumns):
            sides = value, self.column(condition.other)
        elif not (sides := self._sides(condition, value)):
            return None
        left, right = sides
        if not self.as_pandas:
            return compared(self.builder, left, condition.sign, right)
        sign = condition.sign.replace("!", "=")
        holds = _unless_null(compared(self.builder, left, sign, right), False)
        holds = negated(holds) if condition.sign == "!=" else holds
        for side in (value, right):
            if side.type in (INTEGER, BOOLEAN) and side.nullable and reads(side):
                holds = case_when(test(Op.IS_NULL, side), Null(BOOLEAN), holds)
        return holds

    def _sides(self, condition: s.Compare, value: Expr) -> tuple[Expr, Expr] | None:
        store, class_, slot = self.builder.store, condition.class_, condition.slot
        if value.type is types.NULL:
            return value, value
        if types.is_datetime(value.type) and class_ in (dt.date, dt.time):
            part = ("day", types.DATE) if class_ is dt.date else ("time", types.TIME)
            value = columns.derived(store, value, *part)
        elif value.type is types.DATE and class_ is dt.datetime:
            value = columns.derived(store, value, "midnight", Timestamp(False, None))
        value = _in_utc(value)
        if not (conversion := coercion.conversion(value.type, class_, condition.sign)):
            return None
        type_, convert = conversion
        given = self.builder.parameter(condition.column, type_, lambda v: convert(v[slot]))
        return value, given

    def _member(self, condition: s.Member, value: Expr) -> Expr | None:
        name, slot, type_ = condition.column, condition.slot, value.type
        if types.is_nested(type_) or type_ in (types.DYNAMIC, types.ANY, types.NUMBER):
            return None
        found: Expr = Const(False, BOOLEAN)
        if type_ is not types.NULL:
            item = types.TIMEDELTA if type_ is types.DURATION else type_
            options = self.builder.parameter(
                name, ListOf(item), lambda values: coercion.as_set(item, values[slot])
            )
            if item == type_:
                found = test(Op.IN_SET, value, options)
            else:
                found = comparisons.member(self.builder, value, options, Span(name, 0, 0))
        if not (condition.finds_null and value.nullable):
            return found
        has_null = self.builder.parameter(
            name, BOOLEAN, lambda values: any(map(coercion.is_null, values[slot]))
        )
        return case_when(self._missing(value), has_null, found)

    def _text(self, condition: s.HasText | s.Accepts, value: Expr) -> Expr:
        given = itemgetter(condition.slot)
        if isinstance(condition, s.Accepts):
            table = self.builder.parameter("automaton", ListOf(INTEGER), given)
            return accepts(value, table)
        if condition.ignore_case:
            value = registry.bind("tolower", [value], None, self.builder.new_var)
        return test(_TEXT_OPS[condition.part], value, self.builder.parameter("text", STRING, given))

    def _derived(self, condition: s.Derived, value: Expr) -> Expr | None:
        name = condition.name
        is_date = types.is_datetime(value.type) or value.type is types.DATE
        if name == "Duplicated":
            suits = not types.is_nested(value.type) and value.type is not types.DYNAMIC
        else:
            suits = is_date if name in derived.OF_DATES else value.type is STRING
        if not suits:
            return None
        return columns.derived(self.builder.store, value, name, BOOLEAN, *condition.arguments)


def _in_utc(value: Expr) -> Expr:
    """A time with an offset as the subgraph's table shows it, and anything else as it is."""
    if value.type is not types.ZONED_TIME:
        return value
    utc = Const(dt.UTC, types.ZONE)
    time = calendar.time_of(calendar.IN_ZONE(value, utc, result=calendar.type_in(utc)))
    assert time
    return time


def _as_number(flag: Expr) -> Expr:
    return case_when(flag, Const(1, INTEGER), negated(flag), Const(0, INTEGER), Null(INTEGER))


def _is_nan(value: Expr) -> Expr:
    return negated(test(Op.EQUAL, value, value))


def _unless_null(predicate: Expr, otherwise: bool) -> Expr:
    return test(Op.COALESCE, predicate, Const(otherwise, BOOLEAN))
