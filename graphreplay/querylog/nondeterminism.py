"""Nondeterminism analysis: what all correct answers to a plan have in common.

One pass over the operators tracks how each column may vary between runs, and the functional
dependencies among columns. An order is total if its keys determine every column read after it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from graphreplay.common.types import INTEGER, Entity
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import is_volatile, outermost, reads
from graphreplay.plan.expressions import (
    Expr,
    Property,
    Var,
)
from graphreplay.plan.operators import Plan, Reducer
from graphreplay.plan.patterns import Selector
from graphreplay.plan.procedures import Rows
from graphreplay.querylog.rule import Order, Rule
from graphreplay.querylog.variation import NONE, ROUNDED, SUMMED, Variation, combined, variation_of

Vars = frozenset[Var]
Cut = ops.Sort | ops.Limit

CHOICE = "SKIP or LIMIT chooses among rows in no total order"
TIES = "rows may tie on what they are sorted by"
_ONE_OF_EQUAL_PATHS = Variation(open="shortestPath picks one of equal paths")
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
    last = next(op for op in tree.chain(output.input)[::-1] if not isinstance(op, ops.Project))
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
        operators = tree.chain(plan)
        for operator, live in zip(operators, tree.wanted_after(operators, wanted), strict=True):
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
        for plan, wanted in tree.subplans(operator, live):
            inner = self._inner(plan, wanted)
            self.variations |= {column: inner.variation(column) for column in wanted}
            if isinstance(operator, ops.RunProcedure):
                self._mark_any_rows(combined(map(inner.variation, wanted)).open)
        given = [v for name, v in tree.arguments(operator) if name != "selections"]
        self._mark_any_rows(combined(map(self.variation, outermost(given))).open)
        match operator:
            case ops.Match():
                for node, key in operator.by_key:
                    self._add_dependency(key, node)
                for link in operator.links:
                    if (run := link.var_length) and run.selector is Selector.SHORTEST:
                        chosen = run.edges, *run.lengths[1:]
                        self.variations |= dict.fromkeys(chosen, _ONE_OF_EQUAL_PATHS)
                        if not run.wanted:
                            self._add_dependency((link.left, link.right), run.length)
            case ops.AlgorithmResult():
                algorithm = operator.algorithm
                varies = Variation(open=f"{algorithm} picks one of several right answers")
                for column, result in zip(algorithm.columns, operator.results, strict=False):
                    self.variations[result] = varies if column.varies else SUMMED
                if algorithm.rows is not Rows.ANY:
                    self._add_dependency(operator.node, operator.results)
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
        if reduction.fraction:
            variation |= self.variation(reduction.fraction)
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
        ordering = self.ordering(key for key in reduction.order if isinstance(key, Var))
        if self.is_total(replace(ordering, keys=(*keys, *ordering.keys)), reads(argument)):
            return variation.listed()
        if self.sorts and not self.closure(keys) >= set(ordering.keys):
            self.caveats.append("the items of a list may tie on what they are sorted by")
        return variation.listed(shuffled=True)

    def _sort(self, operator: Cut, live: Vars) -> None:
        columns = [key.value for key in operator.keys] if isinstance(operator, ops.Sort) else []
        ordering, live = self.ordering(columns), live - tree.binds(operator)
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
        inner = self._inner(apply.inner, frozenset(tree.kept(apply.values, apply.results, live)))
        determined = inner.closure(())
        for value, result in zip(apply.values, apply.results, strict=True):
            # A subquery's order holds within each outer row, and says nothing across them.
            across = Variation(open=TIES if value in inner.orderings else "")
            self.variations[result] = inner.variation(value) | across
            if value in determined and not inner.variation(value).unstable_equality:
                self._add_dependency(tuple(tree.free(apply.inner, frozenset(apply.values))), result)

    def _inner(self, plan: Plan, wanted: Vars) -> _RowProperties:
        """Follow a subquery, for which the columns of the outer row are constants."""
        dependencies = [(frozenset[Var](), tree.free(plan, wanted))]
        inner = _RowProperties(
            self.stable, None, dict(self.variations), dependencies, caveats=self.caveats
        )
        inner.follow(plan, wanted)
        self._mark_any_rows(inner.any_rows)
        return inner
