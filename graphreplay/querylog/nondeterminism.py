"""Nondeterminism analysis: what all correct answers to a plan have in common.

One pass over the operators tracks how each column may vary between runs, and the functional
dependencies among columns. An order is total if its keys determine every column read after it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import reduce
from operator import or_
from typing import Any

from graphreplay.common import types
from graphreplay.common.types import INTEGER, Entity, Form, Type
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import is_volatile, outermost, reads
from graphreplay.plan.expressions import (
    Call,
    Expr,
    Field,
    Invoke,
    Let,
    Loop,
    LoopKind,
    NamedParam,
    Op,
    Property,
    Var,
)
from graphreplay.plan.operators import PathMode, Plan, Reducer

# The result of the analysis


class Order(StrEnum):
    NONE = "none"
    TOTAL = "total"
    KEYS = "keys"
    """Rows that tie on the columns `keys` may come in any order."""
    HIDDEN = "hidden"
    """Rows may tie, and the answer does not show all that they were sorted by."""


@dataclass(frozen=True, slots=True)
class Rule:
    """Columns go by number. The log holds the rule, so a later planner cannot change a digest."""

    order: Order = Order.NONE
    keys: tuple[int, ...] = ()
    cut: bool = False
    """A final SKIP or LIMIT may have chosen among rows that tie."""
    rounded: tuple[int, ...] = ()
    """The columns whose floats are computed, and so compared with a tolerance."""
    shuffled: tuple[tuple[int, int], ...] = ()
    """Each column, with a depth of nesting, at which lists may come in any order."""
    open: tuple[int, ...] = ()
    """The columns whose values may differ."""
    any_rows: bool = False
    """Even the number of rows may differ."""
    caveat: str = ""
    """Why an answer that passes may yet be wrong, apart from `cut` and a hidden order."""

    def __or__(self, other: Rule) -> Rule:
        """What holds under either rule."""
        same_order = (self.order, self.keys) == (other.order, other.keys)
        return Rule(
            self.order if same_order else Order.HIDDEN,
            self.keys if same_order else (),
            self.cut or other.cut,
            tuple(sorted({*self.rounded, *other.rounded})),
            tuple(sorted({*self.shuffled, *other.shuffled})),
            tuple(sorted({*self.open, *other.open})),
            self.any_rows or other.any_rows,
            self.caveat or other.caveat,
        )

    def depths(self, column: int) -> frozenset[int]:
        return frozenset(depth for its, depth in self.shuffled if its == column)

    def to_json(self) -> dict[str, Any]:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Rule:
        return cls(
            Order(data.get("order", Order.NONE)),
            tuple(map(int, data.get("keys", ()))),
            bool(data.get("cut")),
            tuple(map(int, data.get("rounded", ()))),
            tuple((int(column), int(depth)) for column, depth in data.get("shuffled", ())),
            tuple(map(int, data.get("open", ()))),
            bool(data.get("any_rows")),
            str(data.get("caveat", "")),
        )


# Expressions

_IGNORE_ORDER = {Op.SIZE, Op.IS_NULL, Op.IN_LIST, Op.IN_SET}
_KEEP_ITEMS = {Op.CAST, Op.COALESCE, Op.CASE, Op.REVERSE, Op.CONCATENATE, Op.AS_SET}
_STEPWISE = ("round", "floor", "ceil", "sign")
_LIST_ORDER = "it reads by position from a list in no set order"


@dataclass(frozen=True, slots=True)
class Variation:
    """How a value may differ between two correct runs."""

    rounded: bool = False
    """It may hold computed floats, whose last digits depend on the device."""
    summed: bool = False
    """Those digits depend on the order of a sum as well, so that even ties may break."""
    shuffled: frozenset[int] = frozenset()
    """The depths at which its lists may come in any order. The outermost is 0."""
    open: str = ""
    """Why it may be another value altogether."""

    def __or__(self, other: Variation) -> Variation:
        return Variation(
            self.rounded or other.rounded,
            self.summed or other.summed,
            self.shuffled | other.shuffled,
            self.open or other.open,
        )

    def listed(self, *, shuffled: bool = False) -> Variation:
        """That of a list of such values."""
        depths = {depth + 1 for depth in self.shuffled} | ({0} if shuffled else set())
        return replace(self, shuffled=frozenset(depths))

    def item(self) -> Variation:
        """That of the items of such a list, taken all together."""
        return replace(self, shuffled=frozenset(depth - 1 for depth in self.shuffled if depth))

    def within(self, type_: Type) -> Variation:
        """Without what cannot apply to a value of this type."""
        nests = types.is_nested(type_) or type_ is types.DYNAMIC
        floats = nests or type_ in (types.FLOAT, types.NUMBER, types.ANY)
        depths = self.shuffled if nests else frozenset()
        return Variation(self.rounded and floats, self.summed and floats, depths, self.open)

    @property
    def unstable_equality(self) -> str:
        """Why two such values may be equal in one run and not in another."""
        if self.summed:
            return self.open or "it groups by a sum of floats"
        return self.open or ("it compares lists in no set order" if self.shuffled else "")


NONE, ROUNDED, SUMMED = Variation(), Variation(rounded=True), Variation(rounded=True, summed=True)


def combined(variations: Iterable[Variation]) -> Variation:
    return reduce(or_, variations, NONE)


def variation_of(expr: Expr, columns: Mapping[Var, Variation]) -> Variation:
    return _variation(expr, columns).within(expr.type)


def _variation(expr: Expr, columns: Mapping[Var, Variation]) -> Variation:
    match expr:
        case Var():
            return columns.get(expr, NONE)
        case NamedParam() if expr.name == NOW:
            return Variation(open="it reads the clock")
        case Invoke(volatile=True):
            return Variation(open=f"it calls {expr.function}()")
        case Let():
            return variation_of(
                expr.body, {**columns, expr.item: variation_of(expr.value, columns)}
            )
        case Loop():
            return _of_loop(expr, columns)
    given = combined(variation_of(part, columns) for part in outermost(expr))
    match expr:
        case Field():
            return given.item() if types.has_form(expr.record.type, Form.LIST) else given
        case Call(op=Op.MAKE) if expr.type is types.DYNAMIC:  # a list or a map
            return given | given.listed()
        case Call(op=Op.MAKE):
            return given if types.has_form(expr.type, Form.MAP) else given.listed()
        case Call(op=Op.ITEM | Op.SLICE) if 0 not in given.shuffled:
            return given.item() if expr.op is Op.ITEM else given
        case Call() if expr.op in _KEEP_ITEMS | _IGNORE_ORDER:
            return given
        case Invoke() if given.summed and _is_stepwise(expr):
            return given | Variation(open="it rounds a sum of floats")
        case Call() | Invoke():
            return given | ROUNDED | Variation(open=_LIST_ORDER if given.shuffled else "")
    return given


def _is_stepwise(call: Invoke) -> bool:
    """Whether the least change in an argument can make the value jump."""
    return call.type in (types.STRING, types.INTEGER) or call.function.startswith(_STEPWISE)


def _of_loop(loop: Loop, columns: Mapping[Var, Variation]) -> Variation:
    items = variation_of(loop.items, columns)
    inner = {**columns, loop.item: items.item()}
    if loop.accumulator and loop.initial:
        inner[loop.accumulator] = variation_of(loop.initial, columns)
    chosen = variation_of(loop.where, inner) if loop.where else NONE
    body = variation_of(loop.body, inner) | Variation(open=items.open or chosen.open)
    if loop.kind is LoopKind.LIST:
        return body.listed(shuffled=0 in items.shuffled)
    if loop.accumulator is None:
        return body
    body |= inner[loop.accumulator]
    if 0 not in items.shuffled:
        return body
    return body | (SUMMED if _is_sum(loop) else Variation(open=_LIST_ORDER))


def _is_sum(loop: Loop) -> bool:
    match loop.body:
        case Call(op=Op.ADD, args=terms) if loop.type in types.NUMERIC:
            return [term for term in terms if loop.accumulator in reads(term)] == [loop.accumulator]
    return False


# Operators

Vars = frozenset[Var]
Cut = ops.Sort | ops.Limit

CHOICE = "SKIP or LIMIT chooses among rows in no total order"
TIES = "rows may tie on what they are sorted by"
_SUMS = (Reducer.SUM, Reducer.AVG, Reducer.STDEV, Reducer.STDEV_P)


@dataclass(frozen=True, slots=True)
class TiedLimit:
    """A SKIP or LIMIT before the end of a query, whose keys may tie."""

    cut: Cut
    keys: tuple[Var, ...]


@dataclass(frozen=True, slots=True)
class PlanProperties:
    rule: Rule
    keys: tuple[Var, ...]
    """What the rows are sure to be sorted by, whether or not the answer shows it."""
    cut: Cut | None
    tied_limits: tuple[TiedLimit, ...]


@dataclass(frozen=True, slots=True)
class _Ordering:
    keys: tuple[Var, ...]
    whole: bool
    """Whether the rows are sorted by these keys and by nothing that varies."""


def infer(output: ops.Output, *, stable: bool = False, firm: bool = False) -> PlanProperties:
    """What every correct answer to a plan has in common.

    Args:
        output: The plan.
        stable: Its rows have a total order from the start, as they do in GFQL.
        firm: Suppose that none of the `tied_limits` falls between rows that tie.
    """
    last = next(op for op in ops.chain(output.input)[::-1] if not isinstance(op, ops.Project))
    properties = _RowProperties(stable, final=last, firm=firm)
    properties.follow(output.input, frozenset((*output.columns, *output.order)))
    variations = [properties.variation(column) for column in output.columns]
    ordering = properties.ordering(output.order)
    deterministic = [
        var for var, variation in zip(output.columns, variations, strict=True) if not variation.open
    ]
    shown = properties.shown(ordering.keys, output.columns)

    caveats = [
        properties.any_rows,
        *(variation.open for variation in variations),
        *properties.caveats,
    ]
    if output.order and not properties.cut and properties.is_total(ordering, deterministic):
        order, shown = Order.TOTAL, ()
    elif output.order and properties.sorts:
        order = Order.KEYS if len(shown) == len(ordering.keys) else Order.HIDDEN
        caveats.append("" if ordering.keys else TIES)
    else:
        order, shown = Order.NONE, ()
    rule = Rule(
        order,
        shown,
        cut=properties.cut is not None,
        rounded=tuple(n for n, variation in enumerate(variations) if variation.rounded),
        shuffled=tuple(
            (n, d) for n, variation in enumerate(variations) for d in sorted(variation.shuffled)
        ),
        open=tuple(n for n, variation in enumerate(variations) if variation.open),
        any_rows=bool(properties.any_rows),
        caveat=next(filter(None, caveats), ""),
    )
    return PlanProperties(rule, ordering.keys, properties.cut, tuple(properties.tied_limits))


@dataclass
class _RowProperties:
    """What is known of the rows of one scope, after the operators so far."""

    stable: bool
    final: Plan | None = None
    variations: dict[Var, Variation] = field(default_factory=dict)
    dependencies: list[tuple[Vars, Vars]] = field(default_factory=list)
    """Functional ones: rows that agree on the first columns agree on the second."""
    values: dict[Var, Expr] = field(default_factory=dict)
    orderings: dict[Var, _Ordering] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    any_rows: str = ""
    """Why the rows may differ even in their deterministic columns, or in number."""
    sorts: bool = False
    cut: Cut | None = None
    tied_limits: list[TiedLimit] = field(default_factory=list)
    firm: bool = False

    def variation(self, expr: Expr) -> Variation:
        return variation_of(expr, self.variations)

    def follow(self, plan: Plan, wanted: Vars) -> None:
        operators = ops.chain(plan)
        for operator, live in zip(operators, ops.wanted_after(operators, wanted), strict=True):
            self._step(operator, live)

    def ordering(self, columns: Iterable[Var]) -> _Ordering:
        """Keys count up to the first whose ties may fall either way."""
        keys: list[Var] = []
        for column in columns:
            if earlier := self.orderings.get(column):
                keys += earlier.keys
                if not earlier.whole:
                    return _Ordering(tuple(keys), False)
                continue
            variation = self.variation(column)
            keys += [] if variation.open or variation.shuffled else [column]
            if variation.unstable_equality:
                return _Ordering(tuple(keys), False)
        return _Ordering(tuple(keys), True)

    def is_total(self, ordering: _Ordering, columns: Iterable[Var]) -> bool:
        return (self.stable and ordering.whole) or self.closure(ordering.keys) >= set(columns)

    def shown(self, keys: Sequence[Var], columns: Sequence[Var]) -> tuple[int, ...]:
        """The numbers of the columns that hold the leading keys."""
        values, numbers = [self.values.get(column, column) for column in columns], []
        for key in keys:
            if (value := self.values.get(key, key)) not in values:
                break
            numbers.append(values.index(value))
        return tuple(numbers)

    def closure(self, columns: Iterable[Var]) -> set[Var]:
        """The columns that these determine."""
        known = set(columns)
        pairs = self.dependencies
        while more := {v for given, then in pairs if given <= known for v in then} - known:
            known |= more
        return known

    def _add_dependency(self, given: object, then: object) -> None:
        if not is_volatile(given):
            self.dependencies.append((reads(given), reads(then)))

    def _mark_any_rows(self, reason: str) -> None:
        self.any_rows = self.any_rows or reason

    def _step(self, operator: Plan, live: Vars) -> None:
        match operator:
            case ops.Project():
                self._project(operator)
            case ops.Unwind():
                self._unwind(operator)
            case ops.Aggregate():
                self._aggregate(operator)
            case ops.Distinct():
                self._group_by(operator.keys)
            case ops.Sort() | ops.Limit():
                self._sort(operator, live)
            case ops.Apply():
                self._apply(operator, live)
            case ops.Union():
                for branch, values in zip(operator.branches, operator.values, strict=True):
                    inner = self._inner(branch, frozenset(values))
                    self.sorts |= inner.sorts
                    for value, result in zip(values, operator.results, strict=True):
                        self.variations[result] = self.variation(result) | inner.variation(value)
            case _:
                self._match(operator, live)

    def _match(self, operator: Plan, live: Vars) -> None:
        """Any other operator finds or drops rows by what it reads."""
        for plan, wanted in ops.subplans(operator, live):
            inner = self._inner(plan, wanted)
            self.variations |= {column: inner.variation(column) for column in wanted}
            if isinstance(operator, ops.RunProcedure):
                self._mark_any_rows(combined(map(inner.variation, wanted)).open)
        given = [v for name, v in ops.arguments(operator) if name not in ("table", "seeds")]
        self._mark_any_rows(combined(map(self.variation, outermost(given))).open)
        match operator:
            case ops.NodeKeySeek(tables=[_]):
                self._add_dependency(operator.key, operator.node)
            case ops.VarLengthExpand(mode=PathMode.SHORTEST):
                self.variations[operator.trail] = Variation(
                    open="shortestPath picks one of equal paths"
                )
                self._add_dependency(
                    (operator.source, operator.goal, operator.target), operator.length
                )
            case ops.AlgorithmResult():
                self.variations[operator.result] = SUMMED
                self._add_dependency(operator.node, operator.result)
            case ops.ProcedureResult():
                self.variations |= dict.fromkeys(operator.results, SUMMED)
                self._add_dependency(operator.entity, operator.results)

    def _project(self, project: ops.Project) -> None:
        for value, result in zip(project.values, project.results, strict=True):
            self.variations[result] = self.variation(value)
            self._add_dependency(value, result)
            if not is_volatile(value):
                self.values[result] = value
            match value:
                case Property(is_key=True, entity=Var(type=Entity(tables=[_])) as node):
                    self._add_dependency(result, node)

    def _unwind(self, unwind: ops.Unwind) -> None:
        items = self.variation(unwind.items)
        self._mark_any_rows(items.open)
        self.variations[unwind.item] = items.item()
        if unwind.index and 0 in items.shuffled:
            self.variations[unwind.index] = Variation(open="it unwinds a list in no set order")
        elif unwind.index:
            self._add_dependency((unwind.items, unwind.index), unwind.item)

    def _group_by(self, keys: tuple[Var, ...]) -> None:
        """A key that varies splits no group if the others determine it."""
        determined = self.closure(key for key in keys if not self.variation(key).unstable_equality)
        self._mark_any_rows(
            combined(self.variation(key) for key in keys if key not in determined).unstable_equality
        )

    def _aggregate(self, aggregate: ops.Aggregate) -> None:
        self._group_by(aggregate.keys)
        for reduction, result in zip(aggregate.reductions, aggregate.results, strict=True):
            variation = self._reduced(reduction, aggregate.keys)
            self.variations[result] = variation | Variation(open=self.any_rows)
        self._add_dependency(aggregate.keys, aggregate.results)
        if not aggregate.keys:
            self.any_rows = ""

    def _reduced(self, reduction: ops.Reduction, keys: tuple[Var, ...]) -> Variation:
        if (argument := reduction.argument) is None:
            return NONE
        variation = self.variation(argument)
        if reduction.distinct or reduction.reducer in (Reducer.MIN, Reducer.MAX):
            variation |= Variation(
                open=replace(
                    variation, summed=variation.summed and reduction.distinct
                ).unstable_equality
            )
        if reduction.reducer in _SUMS:
            is_exact = argument.type is INTEGER and reduction.reducer in _SUMS[:2]
            return variation | (ROUNDED if is_exact else SUMMED)
        if reduction.reducer not in (Reducer.COLLECT, Reducer.GATHER):
            return variation
        if argument in reduction.order:
            return variation.listed()
        ordering = self.ordering(key for key in reduction.order if isinstance(key, Var))
        if self.is_total(replace(ordering, keys=(*keys, *ordering.keys)), reads(argument)):
            return variation.listed()
        if self.sorts and not self.closure(keys) >= set(ordering.keys):
            self.caveats.append("the items of a list may tie on what they are sorted by")
        return variation.listed(shuffled=True)

    def _sort(self, operator: Cut, live: Vars) -> None:
        columns = [key.value for key in operator.keys] if isinstance(operator, ops.Sort) else []
        ordering, live = self.ordering(columns), live - ops.binds(operator)
        is_total = self.is_total(ordering, live)
        if isinstance(operator, ops.Sort):
            self.sorts = True
            # Keys that determine the row do so whatever follows, unless they are sums that may tie.
            whole = is_total and not combined(map(self.variation, ordering.keys)).summed
            self.orderings[operator.ordinal] = _Ordering(ordering.keys, whole)
            self.variations[operator.ordinal] = NONE if is_total else Variation(open=TIES)
        if not (counts := [count for count in (operator.skip, operator.limit) if count]):
            return
        self._mark_any_rows(combined(map(self.variation, counts)).open)
        if is_total:
            return
        if operator is self.final:
            self.cut = operator
            return
        self.tied_limits.append(TiedLimit(operator, ordering.keys))
        for column in () if self.firm else live - self.closure(ordering.keys):
            self.variations[column] = self.variation(column) | Variation(open=CHOICE)

    def _apply(self, apply: ops.Apply, live: Vars) -> None:
        inner = self._inner(apply.inner, frozenset(ops.kept(apply.values, apply.results, live)))
        determined = inner.closure(())
        for value, result in zip(apply.values, apply.results, strict=True):
            # A subquery's order holds within each outer row, and says nothing across them.
            across = Variation(open=TIES if value in inner.orderings else "")
            self.variations[result] = inner.variation(value) | across
            if value in determined and not inner.variation(value).unstable_equality:
                self._add_dependency(tuple(ops.free(apply.inner, frozenset(apply.values))), result)

    def _inner(self, plan: Plan, wanted: Vars) -> _RowProperties:
        """Follow a subquery, for which the columns of the outer row are constants."""
        dependencies = [(frozenset[Var](), ops.free(plan, wanted))]
        inner = _RowProperties(
            self.stable, None, dict(self.variations), dependencies, caveats=self.caveats
        )
        inner.follow(plan, wanted)
        self._mark_any_rows(inner.any_rows)
        return inner
