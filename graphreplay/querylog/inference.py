"""Working out from a plan what its answer is sure to be.

One pass follows two things through the operators: the doubt about each column, and which columns
fix which others. An order is total if its keys fix every column that is read after it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from graphreplay.common.types import INTEGER, Entity
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import is_volatile, outermost, reads
from graphreplay.plan.expressions import Expr, Property, Var
from graphreplay.plan.operators import Finds, Plan, Reducer
from graphreplay.querylog.doubts import NONE, ROUNDED, SUMMED, Doubt, doubt_of, joined
from graphreplay.querylog.rules import Order, Rule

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
class Inferred:
    rule: Rule
    keys: tuple[Var, ...]
    """What the rows are sure to be sorted by, whether or not the answer shows it."""
    cut: Cut | None
    choices: tuple[TiedLimit, ...]


@dataclass(frozen=True, slots=True)
class _Ranking:
    keys: tuple[Var, ...]
    whole: bool
    """Whether the rows are sorted by these keys and by nothing that is in doubt."""


def infer(output: ops.Output, *, stable: bool = False, firm: bool = False) -> Inferred:
    """What every right answer to a plan has in common.

    Args:
        output: The plan.
        stable: Its rows have a total order from the start, as they do in GFQL.
        firm: Suppose that none of the `choices` falls between rows that tie.
    """
    last = next(op for op in ops.chain(output.input)[::-1] if not isinstance(op, ops.Project))
    flow = _RowProperties(stable, final=last, firm=firm)
    flow.follow(output.input, frozenset((*output.columns, *output.order)))
    doubts = [flow.doubt(column) for column in output.columns]
    ranking = flow.ranking(output.order)
    settled = [var for var, doubt in zip(output.columns, doubts, strict=True) if not doubt.open]
    shown = flow.shown(ranking.keys, output.columns)

    caveats = [flow.any_rows, *(doubt.open for doubt in doubts), *flow.caveats]
    if output.order and not flow.cut and flow.is_total(ranking, settled):
        order, shown = Order.TOTAL, ()
    elif output.order and flow.sorts:
        order = Order.KEYS if len(shown) == len(ranking.keys) else Order.HIDDEN
        caveats.append("" if ranking.keys else TIES)
    else:
        order, shown = Order.NONE, ()
    rule = Rule(
        order,
        shown,
        cut=flow.cut is not None,
        rounded=tuple(n for n, doubt in enumerate(doubts) if doubt.rounded),
        shuffled=tuple((n, d) for n, doubt in enumerate(doubts) for d in sorted(doubt.shuffled)),
        open=tuple(n for n, doubt in enumerate(doubts) if doubt.open),
        any_rows=bool(flow.any_rows),
        caveat=next(filter(None, caveats), ""),
    )
    return Inferred(rule, ranking.keys, flow.cut, tuple(flow.choices))


@dataclass
class _RowProperties:
    """What is known of the rows of one scope, after the operators so far."""

    stable: bool
    final: Plan | None = None
    doubts: dict[Var, Doubt] = field(default_factory=dict)
    fixes: list[tuple[Vars, Vars]] = field(default_factory=list)
    """Rows that agree on the first columns agree on the second."""
    values: dict[Var, Expr] = field(default_factory=dict)
    rankings: dict[Var, _Ranking] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    any_rows: str = ""
    """Why the rows may differ even in their settled columns, or in number."""
    sorts: bool = False
    cut: Cut | None = None
    choices: list[TiedLimit] = field(default_factory=list)
    firm: bool = False

    def doubt(self, expr: Expr) -> Doubt:
        return doubt_of(expr, self.doubts)

    def follow(self, plan: Plan, wanted: Vars) -> None:
        operators = ops.chain(plan)
        for operator, live in zip(operators, ops.wanted_after(operators, wanted), strict=True):
            self._step(operator, live)

    def ranking(self, columns: Iterable[Var]) -> _Ranking:
        """Keys count up to the first whose ties may fall either way."""
        keys: list[Var] = []
        for column in columns:
            if earlier := self.rankings.get(column):
                keys += earlier.keys
                if not earlier.whole:
                    return _Ranking(tuple(keys), False)
                continue
            doubt = self.doubt(column)
            keys += [] if doubt.open or doubt.shuffled else [column]
            if doubt.unlike:
                return _Ranking(tuple(keys), False)
        return _Ranking(tuple(keys), True)

    def is_total(self, ranking: _Ranking, columns: Iterable[Var]) -> bool:
        return (self.stable and ranking.whole) or self._fixed_by(ranking.keys) >= set(columns)

    def shown(self, keys: Sequence[Var], columns: Sequence[Var]) -> tuple[int, ...]:
        """The numbers of the columns that hold the leading keys."""
        values, numbers = [self.values.get(column, column) for column in columns], []
        for key in keys:
            if (value := self.values.get(key, key)) not in values:
                break
            numbers.append(values.index(value))
        return tuple(numbers)

    def _fixed_by(self, columns: Iterable[Var]) -> set[Var]:
        known = set(columns)
        while more := {v for given, then in self.fixes if given <= known for v in then} - known:
            known |= more
        return known

    def _fix(self, given: object, then: object) -> None:
        if not is_volatile(given):
            self.fixes.append((reads(given), reads(then)))

    def _unsettle(self, reason: str) -> None:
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
                        self.doubts[result] = self.doubt(result) | inner.doubt(value)
            case _:
                self._match(operator, live)

    def _match(self, operator: Plan, live: Vars) -> None:
        """Any other operator finds or drops rows by what it reads."""
        for plan, wanted in ops.subplans(operator, live):
            inner = self._inner(plan, wanted)
            self.doubts |= {column: inner.doubt(column) for column in wanted}
            if isinstance(operator, ops.Compute):
                self._unsettle(joined(map(inner.doubt, wanted)).open)
        given = [v for name, v in ops.arguments(operator) if name not in ("table", "seeds")]
        self._unsettle(joined(map(self.doubt, outermost(given))).open)
        match operator:
            case ops.NodeKeySeek(tables=[_]):
                self._fix(operator.key, operator.node)
            case ops.VarLengthExpand(finds=Finds.SHORTEST):
                self.doubts[operator.trail] = Doubt(open="shortestPath picks one of equal paths")
                self._fix((operator.source, operator.goal, operator.target), operator.length)
            case ops.Computed():
                self.doubts[operator.result] = SUMMED
                self._fix(operator.node, operator.result)
            case ops.Yielded():
                self.doubts |= dict.fromkeys(operator.results, SUMMED)
                self._fix(operator.entity, operator.results)

    def _project(self, project: ops.Project) -> None:
        for value, result in zip(project.values, project.results, strict=True):
            self.doubts[result] = self.doubt(value)
            self._fix(value, result)
            if not is_volatile(value):
                self.values[result] = value
            match value:
                case Property(is_key=True, entity=Var(type=Entity(tables=[_])) as node):
                    self._fix(result, node)

    def _unwind(self, unwind: ops.Unwind) -> None:
        items = self.doubt(unwind.items)
        self._unsettle(items.open)
        self.doubts[unwind.item] = items.item()
        if unwind.index and 0 in items.shuffled:
            self.doubts[unwind.index] = Doubt(open="it unwinds a list in no set order")
        elif unwind.index:
            self._fix((unwind.items, unwind.index), unwind.item)

    def _group_by(self, keys: tuple[Var, ...]) -> None:
        """A key in doubt splits no group if the others fix it."""
        fixed = self._fixed_by(key for key in keys if not self.doubt(key).unlike)
        self._unsettle(joined(self.doubt(key) for key in keys if key not in fixed).unlike)

    def _aggregate(self, aggregate: ops.Aggregate) -> None:
        self._group_by(aggregate.keys)
        for reduction, result in zip(aggregate.reductions, aggregate.results, strict=True):
            doubt = self._reduced(reduction, aggregate.keys)
            self.doubts[result] = doubt | Doubt(open=self.any_rows)
        self._fix(aggregate.keys, aggregate.results)
        if not aggregate.keys:
            self.any_rows = ""

    def _reduced(self, reduction: ops.Reduction, keys: tuple[Var, ...]) -> Doubt:
        if (argument := reduction.argument) is None:
            return NONE
        doubt = self.doubt(argument)
        if reduction.distinct or reduction.reducer in (Reducer.MIN, Reducer.MAX):
            doubt |= Doubt(open=replace(doubt, summed=doubt.summed and reduction.distinct).unlike)
        if reduction.reducer in _SUMS:
            is_exact = argument.type is INTEGER and reduction.reducer in _SUMS[:2]
            return doubt | (ROUNDED if is_exact else SUMMED)
        if reduction.reducer not in (Reducer.COLLECT, Reducer.GATHER):
            return doubt
        if argument in reduction.order:
            return doubt.listed()
        ranking = self.ranking(key for key in reduction.order if isinstance(key, Var))
        if self.is_total(replace(ranking, keys=(*keys, *ranking.keys)), reads(argument)):
            return doubt.listed()
        if self.sorts and not self._fixed_by(keys) >= set(ranking.keys):
            self.caveats.append("the items of a list may tie on what they are sorted by")
        return doubt.listed(shuffled=True)

    def _sort(self, operator: Cut, live: Vars) -> None:
        columns = [key.value for key in operator.keys] if isinstance(operator, ops.Sort) else []
        ranking, live = self.ranking(columns), live - ops.binds(operator)
        is_total = self.is_total(ranking, live)
        if isinstance(operator, ops.Sort):
            self.sorts = True
            # Keys that fix the row do so whatever follows them, unless they are sums that may tie.
            whole = is_total and not joined(map(self.doubt, ranking.keys)).summed
            self.rankings[operator.ordinal] = _Ranking(ranking.keys, whole)
            self.doubts[operator.ordinal] = NONE if is_total else Doubt(open=TIES)
        if not (counts := [count for count in (operator.skip, operator.limit) if count]):
            return
        self._unsettle(joined(map(self.doubt, counts)).open)
        if is_total:
            return
        if operator is self.final:
            self.cut = operator
            return
        self.choices.append(TiedLimit(operator, ranking.keys))
        for column in () if self.firm else live - self._fixed_by(ranking.keys):
            self.doubts[column] = self.doubt(column) | Doubt(open=CHOICE)

    def _apply(self, apply: ops.Apply, live: Vars) -> None:
        inner = self._inner(apply.inner, frozenset(ops.kept(apply.values, apply.results, live)))
        fixed = inner._fixed_by(())
        for value, result in zip(apply.values, apply.results, strict=True):
            # A subquery's order holds within each outer row, and says nothing across them.
            across = Doubt(open=TIES if value in inner.rankings else "")
            self.doubts[result] = inner.doubt(value) | across
            if value in fixed and not inner.doubt(value).unlike:
                self._fix(tuple(ops.free(apply.inner, frozenset(apply.values))), result)

    def _inner(self, plan: Plan, wanted: Vars) -> _RowProperties:
        """Follow a subquery, for which the columns of the outer row are constants."""
        fixes = [(frozenset[Var](), ops.free(plan, wanted))]
        inner = _RowProperties(self.stable, None, dict(self.doubts), fixes, caveats=self.caveats)
        inner.follow(plan, wanted)
        self._unsettle(inner.any_rows)
        return inner
