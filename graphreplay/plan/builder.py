"""Building a logical plan, an operator at a time. Both languages do so through PlanBuilder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations, count
from typing import NamedTuple

from graphreplay.common import limits
from graphreplay.common.errors import Span
from graphreplay.common.types import INTEGER, Entity, Kind, ListOf, Record, Type
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import host_reason, outermost, raises_on_rows
from graphreplay.plan.expressions import Const, Expr, Null, Var, all_of, conjuncts
from graphreplay.plan.float_widths import FloatWidths
from graphreplay.plan.patterns import Link
from graphreplay.plan.seeks import found_by_key
from graphreplay.storage.store import Store

# Of Python's stack, in the passes that take most.
_FRAMES_FOR_AN_OPERATOR, _FRAMES_FOR_A_LEVEL = 3, 5


@dataclass(frozen=True, slots=True)
class LogicalPlan:
    output: ops.Output
    columns: tuple[str, ...]
    """The names of the output's columns."""


@dataclass
class Level:
    """The plan of a query or a subquery that is under construction."""

    plan: ops.Plan = field(default_factory=ops.Start)
    order: tuple[Var, ...] = ()
    """The ordinals by which the rows are sorted, once they have an order."""


class PlanBuilder:
    """Adds operators to `level`, which is the whole query or the subquery being built."""

    def __init__(self, store: Store) -> None:
        self.store, self.level = store, Level()
        self.size, self.widths = PlanSize(), FloatWidths(store)
        self.checks: list[Expr] = []
        """Evaluated at the start of every run, for the errors that they may raise."""
        self._numbers = count()

    def finish(self, columns: Mapping[str, Var]) -> LogicalPlan:
        level, checks = self.level, tuple(self.checks)
        output = ops.Output(level.plan, tuple(columns.values()), level.order, checks)
        return LogicalPlan(output, tuple(columns))

    # Variables

    def new_var(self, type_: Type, nullable: bool = False, name: str = "") -> Var:
        return Var(next(self._numbers), type_, nullable, name)

    def new_integer(self, name: str) -> Var:
        return self.new_var(INTEGER, name=name)

    def new_entity(self, kind: Kind, name: str) -> Var:
        return self.new_var(self.any_entity(kind), name=name)

    def any_entity(self, kind: Kind) -> Entity:
        """The type of a node, or of a relationship, that can be in any table."""
        return Entity(kind, tuple(range(len(self.store.tables(kind)))))

    # Operators

    def add(self, operator: Callable[..., ops.Plan], *arguments: object) -> None:
        """`operator` is called with the plan so far as its input, and then `arguments`."""
        self.level.plan = operator(self.level.plan, *arguments)
        self.size.add_operator(self.level.plan)
        self.widths.add(self.level.plan)

    def match(
        self, nodes: Iterable[Var], links: Iterable[Link], predicates: Iterable[Expr | None]
    ) -> None:
        """A predicate for the host follows the Match, and so does any that it may be guarding."""
        inside, after = list[Expr](), list[Expr]()
        for part in (part for whole in predicates if whole for part in conjuncts(whole)):
            waits = host_reason(part) or (after and raises_on_rows(part))
            (after if waits else inside).append(part)
        nodes, links = tuple(nodes), tuple(links)
        if nodes or links:
            by_key = found_by_key(nodes, inside, self.store)
            self.add(ops.Match, nodes, links, tuple(inside), by_key)
        for predicate in after if nodes or links else inside + after:
            self.filter(predicate)

    def filter(self, *predicates: Expr | None) -> None:
        if predicate := all_of(*predicates):
            self.add(ops.Filter, predicate)

    def as_columns(self, exprs: Iterable[tuple[Expr, str]]) -> list[Var]:
        """A column for each expression and name, projected unless it is a column already."""
        columns: list[Var] = []
        computed: dict[Var, Expr] = {}
        for expr, name in exprs:
            if isinstance(expr, Var):
                columns.append(expr)
            else:
                columns.append(self.new_var(expr.type, expr.nullable, name))
                computed[columns[-1]] = expr
        if computed:
            self.add(ops.Project, tuple(computed.values()), tuple(computed))
        return columns

    def as_column(self, expr: Expr, name: str) -> Var:
        return self.as_columns([(expr, name)])[0]

    def unwind(self, items: Expr, item_type: Type, name: str) -> Var:
        """A row for each item, in the list's order."""
        item, index = self.new_var(item_type, True, name), self.new_integer("index")
        self.add(ops.Unwind, items, item, index)
        self.level.order += (index,)
        return item

    def aggregate(
        self,
        keys: Iterable[Var],
        reductions: Mapping[Var, ops.Reduction],
        keep_order: bool = False,
    ) -> None:
        """With `keep_order`, each group of ordered rows takes the place of its first."""
        first: dict[Var, ops.Reduction] = {}
        if keep_order and (ordinal := self.one_ordinal()):
            first[self.new_integer("ordinal")] = ops.Reduction(ops.Reducer.MIN, ordinal)
        results = {**reductions, **first}
        self.add(ops.Aggregate, tuple(dict.fromkeys(keys)), tuple(results.values()), tuple(results))
        self.level.order = tuple(first)

    # Order

    def sort(
        self, keys: Iterable[ops.SortKey], skip: Expr | None = None, limit: Expr | None = None
    ) -> None:
        """An earlier order settles ties."""
        keys = (*keys, *map(ops.SortKey, self.level.order))
        self.level.order = (self.new_integer("ordinal"),)
        self.add(ops.Sort, keys, skip, limit, *self.level.order)

    def limit(self, skip: Expr | None, limit: Expr | None) -> None:
        if self.level.order:
            self.sort((), skip, limit)
        else:
            self.add(ops.Limit, skip, limit)

    def set_order(self, ordinals: Iterable[Expr]) -> None:
        """Order the rows by integers that are never null, with no Sort."""
        self.level.order = tuple(self.as_columns((ordinal, "ordinal") for ordinal in ordinals))

    def one_ordinal(self) -> Var | None:
        """The order of the rows as a single column."""
        if len(self.level.order) > 1:
            self.sort(())
        return self.level.order[0] if self.level.order else None

    # Subqueries

    @contextmanager
    def nested(self, level: Level | None = None) -> Iterator[Level]:
        """Add operators to a new subquery, or to `level`."""
        outer, self.level = self.level, level or Level()
        try:
            yield self.level
        finally:
            self.level = outer

    def apply(self, inner: Level, values: Iterable[Var], optional: bool = False) -> dict[Var, Var]:
        """Run a subquery for each row. Returns the column that each of its `values` becomes."""
        results = {v: self.new_var(v.type, v.nullable or optional, v.name) for v in values}
        self.add(ops.Apply, inner.plan, optional, tuple(results), tuple(results.values()))
        return results


class _Size(NamedTuple):
    parts: int
    depth: int


class PlanSize:
    """How large a plan has grown, so that a front end stops at a limit and not minutes later.

    A part counts once for each use. `nullIf` and others use an operand twice, and nesting those
    doubles the work of every later pass, although the objects themselves stay few.
    """

    def __init__(self) -> None:
        self.parts = self._operators = self._depth = 0
        self._sizes: dict[int, tuple[Expr | Type, _Size]] = {}
        """By identity, as hashing takes as long as a pass. Holding each keeps its identity."""

    def add_operator(self, operator: ops.Plan) -> None:
        """A Match counts as the scans, hops and filters that it will become."""
        if isinstance(operator, ops.Match):
            pairs = sum(a.overlaps(b) for a, b in combinations(operator.links, 2))
            steps = max(len(operator.nodes), len(operator.links))
            self._operators += steps + len(operator.predicates) + pairs
        else:
            self._operators += 1
        limits.OPERATORS.check(self._operators)
        self._make_room()

    def add_parts(self, count: int, span: Span | None = None) -> None:
        self.parts = limits.PARTS.check(self.parts + count, span)

    def add_expression(self, expr: Expr, before: int, span: Span) -> None:
        """Its operands have been added already, since `parts` was `before`."""
        if isinstance(expr.type, ListOf | Record):
            type_ = self._size(expr.type)
            limits.TYPE_PARTS.check(type_.parts, span)
            limits.TYPE_NESTING.check(type_.depth - 1, span)
            limits.descend(type_.depth - 1)
        if not isinstance(expr, Const | Null):
            size = self._size(expr)
            self.add_parts(max(0, before + size.parts - self.parts), span)
            self._depth = max(self._depth, size.depth)
            self._make_room()

    def _make_room(self) -> None:
        frames = _FRAMES_FOR_AN_OPERATOR * self._operators + _FRAMES_FOR_A_LEVEL * self._depth
        limits.ensure_recursion_limit(frames)

    def _size(self, node: Expr | Type) -> _Size:
        if known := self._sizes.get(id(node)):
            return known[1]
        inside = [node.item] if isinstance(node, ListOf) else getattr(node, "fields", None)
        parts = depth = 0
        for size in map(self._size, inside or outermost(node)):
            parts, depth = parts + size.parts, max(depth, size.depth)
        self._sizes[id(node)] = node, (size := _Size(parts + 1, depth + 1))
        return size
