"""Operations of a bound plan that pandas or Polars do otherwise, for its types or its cells."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from graphreplay.common import types
from graphreplay.common.types import FLOAT, INTEGER, STRING, Entity, Kind
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.change_detection import IS_BEFORE_PANDAS_3
from graphreplay.integrations.pygraphistry.cypher_strings import texts
from graphreplay.integrations.pygraphistry.cypher_strings.texts import unsupported
from graphreplay.integrations.pygraphistry.dtypes import family_of
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import Call, Const, Expr, Invoke, Null, Op, Property, Var
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.patterns import is_node

_ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.NEGATE, Op.ABS, Op.CASE, Op.COALESCE)
_SUMMED_BITS = 22
"""A float holds any sum of 2**31 numbers of this many bits, in whatever order they are added."""


class Semantics:
    """Falls back on what differs, and knows which column of a frame a value comes from."""

    def __init__(
        self, plan: Plan, graph: CachedGraph, special_classes: Collection[type | None]
    ) -> None:
        self._graph, self._special_classes, self.operators = (
            graph,
            special_classes,
            [*tree.all_operators(plan)],
        )
        self._definitions: dict[Expr, Any] = {}
        for step in self.operators:
            if isinstance(step, ops.Project | ops.Apply):
                self._definitions.update(zip(step.results, step.values, strict=True))
            elif isinstance(step, ops.Aggregate):
                self._definitions.update(zip(step.results, step.reductions, strict=True))
        for expr in walk(plan):
            self._check_expression(expr)
        for step in self.operators:
            self._check_operator(step)
        if any(map(self._may_widen, walk(plan))) and any(map(self._hides_misses, self.operators)):
            raise unsupported("integers of an OPTIONAL MATCH, which PyGraphistry may make floats")
        values = (
            v for step in self.operators if isinstance(step, ops.Project) for v in step.values
        )
        if any(map(_drops_rows, self.operators)) and any(map(_may_make_null_integer, values)):
            raise unsupported("computed integers, which a null that is dropped would make floats")

    def definition(self, expr: Any) -> Any:
        """What an alias stands for. An extreme is one of the values that it is taken from."""
        if isinstance(expr, Reduction) and expr.reducer in (Reducer.MIN, Reducer.MAX):
            return self.definition(expr.argument)
        known = self._definitions.get(expr) if isinstance(expr, Var) else None
        return self.definition(known) if known and not isinstance(expr.type, Entity) else expr

    def dtype(self, expr: Any) -> Any:
        """That of its column, or None for a computed value."""
        if isinstance(held := self.definition(expr), Property):
            return self._graph.dtypes(_kind(held))[held.name]
        return None

    def null_sensitivity(self, var: Var) -> tuple[bool, bool]:
        """Whether its dtype may depend on having some nulls, and on having only nulls."""
        is_computed = self.dtype(var) is None and not isinstance(var.type, Entity)
        is_grouped = any(isinstance(step, ops.Aggregate) for step in self.operators)
        is_inferred = is_grouped or any(isinstance(x, ops.Apply) for x in self.operators)
        is_whole = is_inferred and var.type in (INTEGER, types.BOOLEAN)
        return is_computed or is_whole, is_computed or (
            is_inferred and not isinstance(var.type, Entity)
        )

    def _family(self, expr: Any) -> str | None:
        return None if (dtype := self.dtype(expr)) is None else family_of(dtype)

    def _require(self, expr: Any, test: Callable[[pd.Series], bool], otherwise: str) -> None:
        """Of each column of its own kind, strings or numbers, that its value comes from."""
        for part in walk(self.definition(expr)):
            if isinstance(part, Var) and self.definition(part) != part:
                self._require(part, test, otherwise)
            elif isinstance(part, Property) and (part.type is STRING) == (expr.type is STRING):
                is_testable = part.type in (STRING, INTEGER, FLOAT)
                if is_testable and not self._graph.holds(_kind(part), part.name, test):
                    raise unsupported(f"a column with {otherwise}")

    def _check_expression(self, expr: Expr) -> None:
        if expr.type is FLOAT and int in self._special_classes:
            raise unsupported("an integer past 2**53 among floats")
        match expr:
            case Property(entity=entity, name=name):
                is_end = _kind(expr) is Kind.RELATIONSHIP and name in self._graph.bindings[1:3]
                family = self._family(expr)
                if is_end:
                    raise unsupported("an endpoint column as a property")
                if family == "other" or (family == "float" and self._is_narrow(expr)):
                    raise unsupported(f"a column of the dtype {self.dtype(expr)}")
                if types.is_number(expr.type) and (entity.nullable or not expr.is_key):
                    self._require(expr, _are_plain_numbers, "infinity, -0.0 or integers past 2**53")
            case Call(op=Op.NEVER):
                raise unsupported("a comparison of values of different types")
            case Call(op=Op.CAST, type=types.NUMBER | types.FLOAT, args=(number,)):
                self._require(number, _are_plain_numbers, "infinity, -0.0 or integers past 2**53")
            case Call(op=Op.EQUAL | Op.LESS | Op.LESS_EQUAL | Op.IN_LIST | Op.IN_SET, args=args):
                dtypes = [dtype for arg in args if (dtype := self.dtype(arg)) is not None]
                if {*map(family_of, dtypes)} & {"category", "time"} and dtypes[0] != dtypes[-1]:
                    raise unsupported("a comparison of categories or times of different dtypes")
                for arg in args:
                    self._check_compared(arg, expr.op in (Op.LESS, Op.LESS_EQUAL))
            case Call(op=Op.DIVIDE, args=(_, divisor)):
                divisor = _uncast(divisor)
                if expr.type is INTEGER or not (isinstance(divisor, Const) and divisor.value):
                    raise unsupported("division of integers, or by anything but a literal")
            case Call(op=Op.CASE | Op.COALESCE) if expr.type in (types.NUMBER, types.ANY):
                raise unsupported("CASE or coalesce with values of several types")
            case Call(op=op, args=args) if op in _ARITHMETIC and any(map(self._is_narrow, args)):
                raise unsupported("arithmetic on integers of under 64 bits, which may wrap")
            case Call(args=args) | Invoke(args=args) if getattr(expr, "op", None) is not Op.IS_NULL:
                if "category" in map(self._family, args):
                    raise unsupported("a function or a string test of categories")
                if isinstance(expr, Invoke) and args[0].type is STRING:
                    if str in self._special_classes or types.is_number(expr.type) != (
                        expr.function.name == "size"
                    ):
                        raise unsupported(f"{expr.function.name}() of such a string")
                    self._require(args[0], _have_plain_casing, "letters past Latin-1")

    def _may_widen(self, expr: Any) -> bool:
        is_plain = isinstance(dtype := self.dtype(expr), np.dtype) and dtype.kind in "iub"
        return is_plain and self.definition(expr).entity.nullable

    def _hides_misses(self, step: Plan) -> bool:
        """Whether the answer could then have floats and no null that shows why."""
        if isinstance(step, ops.Project):
            return any(self._may_widen(x) for v in step.values for x in walk(v) if x is not v)
        if isinstance(step, ops.Aggregate):
            used = [r.argument for r in step.reductions if r.reducer is not Reducer.COUNT]
            return any(map(self._may_widen, walk(used)))
        return _drops_rows(step)

    def _is_narrow(self, expr: Expr) -> bool:
        return self._family(expr) in ("integer", "float") and self.dtype(expr).itemsize < 8

    def _check_compared(self, expr: Expr, is_ordered: bool) -> None:
        if expr.type is STRING:
            self._require(expr, _are_plain_strings, "strings that look like times or lists")
        if is_ordered and (self._family(expr) == "category" or not _is_sortable(expr)):
            raise unsupported(f"the order of values of the type {self.dtype(expr) or expr.type}")

    def _check_operator(self, step: Plan) -> None:
        match step:
            case ops.Sort():
                for key in (key.value for key in step.keys):
                    categories = getattr(self.dtype(key), "categories", pd.Index([]))
                    is_spelt = len(categories) and categories.is_monotonic_increasing
                    self._check_compared(key, not is_spelt and key.type is not types.BOOLEAN)
            case ops.Unwind() if step.item.type is types.NULL:
                raise unsupported("UNWIND of an empty list")
            case ops.Union():
                for column in zip(*step.values, strict=True):
                    if len({(var.type, self.dtype(var)) for var in column}) > 1:
                        raise unsupported("a UNION whose parts differ in their dtypes")
            case ops.Aggregate():
                kinds = (key.type.kind for key in step.keys if isinstance(key.type, Entity))
                whole = (family_of(d) for kind in kinds for d in self._graph.dtypes(kind).values())
                if IS_BEFORE_PANDAS_3 and "category" in (*whole, *map(self._family, step.keys)):
                    raise unsupported("grouping by categories, of which pandas 2 keeps unused ones")
                for reduction in step.reductions:
                    self._check_reduction(reduction.reducer, reduction.argument)

    def _check_reduction(self, reducer: Reducer, argument: Expr | None) -> None:
        if argument is None or reducer is Reducer.COUNT or isinstance(argument, Const):
            return
        if reducer in (Reducer.MIN, Reducer.MAX):
            self._check_compared(argument, is_ordered=True)
        elif reducer is Reducer.COLLECT:
            if argument.type not in (INTEGER, FLOAT, STRING, types.BOOLEAN):
                raise unsupported(f"collect() of values of the type {argument.type}")
        elif reducer is Reducer.AVG or argument.type is not INTEGER:
            summed = _uncast(argument)
            if self.dtype(summed) is None:
                raise unsupported("a sum in floats, whose rounding depends on the order of adding")
            self._require(summed, _sum_exactly, "floats whose sum depends on the order of adding")
        elif self._is_narrow(argument):
            raise unsupported("arithmetic on integers of under 64 bits, which may wrap")


def _drops_rows(step: Plan) -> bool:
    return isinstance(step, ops.Filter) or any(getattr(step, n, 0) for n in ("skip", "limit"))


def _may_make_null_integer(value: Expr) -> bool:
    parts = (x for x in walk(value) if isinstance(x, Null | Property))
    is_computed = value.type is INTEGER and not isinstance(value, Property)
    return is_computed and any(isinstance(x, Null) or x.type is not INTEGER for x in parts)


def _kind(held: Property) -> Kind:
    return Kind.NODE if is_node(held.entity.type) else Kind.RELATIONSHIP


def _uncast(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Call) and expr.op is Op.CAST else expr


def _is_sortable(expr: Expr) -> bool:
    return expr.type is STRING or types.is_number(expr.type) or types.is_datetime(expr.type)


def _are_plain_numbers(cells: pd.Series) -> bool:
    numbers = cells.dropna().to_numpy(float)
    is_held = np.abs(numbers) < (np.inf if cells.dtype.kind == "f" else EXACT_IN_FLOATS)
    return bool(is_held.all() and not np.signbit(numbers[numbers == 0]).any())


def _lack(pattern: str) -> Callable[[pd.Series], bool]:
    return lambda cells: (
        not (cells.drop_duplicates().dropna().astype("string[pyarrow]").str.contains(pattern).any())
    )


_are_plain_strings, _have_plain_casing = _lack(texts.REINTERPRETED), _lack(texts.SPECIAL_CASING)


def _sum_exactly(cells: pd.Series) -> bool:
    numbers = cells.dropna().to_numpy(float)
    _, exponent = np.frexp(np.abs(numbers).max(initial=0))
    scaled = np.ldexp(numbers, _SUMMED_BITS - exponent)
    return bool(exponent <= _SUMMED_BITS and (scaled == np.rint(scaled)).all())
