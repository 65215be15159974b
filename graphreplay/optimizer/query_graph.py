"""Consecutive MATCH clauses and filters as one unordered problem, for the join orderer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

from graphreplay.common import types
from graphreplay.common.types import BOOLEAN
from graphreplay.optimizer.cardinality import Estimator, Hop
from graphreplay.optimizer.eager_aggregation import Duplicates
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_fail, can_raise, is_fixed, is_volatile, reads, walk
from graphreplay.plan.expressions import Call, Expr, Loop, NewVar, Null, Op, Var, negated, test
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import Link, is_node
from graphreplay.plan.seeks import Seek, SeekCondition, seek_condition, seek_for

Columns = frozenset[Var]

_MANY_LINKS = 16
"""A region that has so many takes no further clause, as the search is quadratic."""
_MOST_GIVEN = 4
"""A predicate is estimated together with so many earlier ones, as two bounds are one range."""


@dataclass(frozen=True)
class Planning:
    """What holds for all the regions of a plan."""

    estimator: Estimator
    new_var: NewVar
    properties: Counter[Expr]
    """How many of each entity's properties the plan reads."""
    is_large: bool
    """Whether the graph is worth indexes, edge scans and eager aggregation."""
    is_batched: bool
    may_copy: bool
    """Whether a run may take memory in proportion to the tables that it reads."""


@dataclass(frozen=True, eq=False)
class Predicate:
    expr: Expr
    position: int
    reads: Columns
    waits_for: Columns
    """Also the columns of earlier clauses, if it can fail: it must see no row that they drop."""
    selectivity: float
    can_raise: bool
    """It then sees only whole matches, though `Op.MAY_PASS` of it can drop rows before."""


@dataclass(frozen=True)
class SeekPath:
    """A predicate by which a key or an index can find an entity."""

    predicate: Predicate
    condition: SeekCondition
    waits_for: Columns
    seek: Seek | None
    """None for an index."""


def regions(operators: Sequence[Plan]) -> Iterator[range]:
    """The positions of each run of operators that is ordered as one, and of each other operator."""
    first = 0
    while first < len(operators):
        end, links, takes_clauses = first, 0, True
        for operator in operators[first:]:
            if isinstance(operator, ops.Match) and takes_clauses:
                has_search = any(link.var_length for link in operator.links)
                is_full = (links := links + len(operator.links)) >= _MANY_LINKS
                may_raise = any(map(can_raise, operator.predicates))
                takes_clauses = not (has_search or is_full or may_raise)
            elif end == first or not _is_safe_filter(operator):
                break
            end += 1
        yield range(first, first := max(end, first + 1))


def _is_safe_filter(operator: Plan) -> bool:
    return isinstance(operator, ops.Filter) and not can_fail(operator.predicate)


class QueryGraph:
    """The nodes, hops and predicates of a region, after which `wanted` are read."""

    def __init__(
        self,
        region: Sequence[Plan],
        wanted: Columns,
        duplicates: Duplicates,
        planning: Planning,
        is_limited: bool = False,
    ) -> None:
        """If it `is_limited`, a LIMIT may stop it after its first rows."""
        self.is_limited = is_limited
        self.wanted, self.duplicates, self.planning = wanted, duplicates, planning
        self.nodes: list[Var] = []
        self.hops: list[Hop] = []
        self.predicates: list[Predicate] = []
        self.overlapping = defaultdict[Var, list[Link]](list)
        """By the edge of a variable-length link, those that it may share no relationship with."""
        self.waits_for: dict[Var, Columns] = {}
        """By the edge of a variable-length link, what must be bound before the search."""
        self.reads_of_search: dict[Var, Columns] = {}
        self._earlier: Columns = frozenset()
        self._by_column = defaultdict[Var, list[Predicate]](list)
        self.seeks = defaultdict[Var, list[SeekPath]](list)
        for operator in region:
            if isinstance(operator, ops.Match):
                self._add_match(operator)
            else:
                assert isinstance(operator, ops.Filter)
                self._add_predicate(operator.predicate)
        self.columns = self._earlier
        """Those that the search binds. Lists of relationships are made after it."""
        runs = [hop.link.var_length for hop in self.hops if hop.link.var_length]
        self.trails, self.lists = reads([r.trail for r in runs]), reads([r.edges for r in runs])
        read = wanted.union(*(p.reads for p in self.predicates), *self.waits_for.values())
        ends = {node for hop in self.hops for node in (hop.source, hop.target)}
        self.outer = (read | ends) - self.columns - self.lists
        """The columns of the input that it reads or passes on."""

    def _add_match(self, match: ops.Match) -> None:
        self.nodes += match.nodes
        self.hops += map(self.planning.estimator.hop, match.links)
        for link in match.links:
            if run := link.var_length:
                read = reads(replace(run, conditions=()))
                read |= reads(run.conditions) - {link.left, link.right}
                read -= set(link.columns)
                self.reads_of_search[link.edge] = read
                self.waits_for[link.edge] = self._earlier | read
        for a, b in combinations(match.links, 2):
            if a.overlaps(b):
                self._add_uniqueness(a, b)
        for predicate in match.predicates:
            self._add_predicate(predicate)
        self._earlier |= reads(match.nodes, [columns_of(link) for link in match.links])

    def _add_uniqueness(self, a: Link, b: Link) -> None:
        for link, other in ((a, b), (b, a)):
            if link.var_length:
                self.overlapping[link.edge].append(other)
        if not b.var_length:
            self._add_predicate(differs(b.edge, a))
        elif not a.var_length:
            self._add_predicate(differs(a.edge, b))

    def _add_predicate(self, expr: Expr) -> None:
        if isinstance(expr, Call) and expr.op is Op.NEVER and not can_raise(expr):
            self._add_predicate(Null(BOOLEAN))  # which reads nothing, and so comes before any scan
        estimator, read = self.planning.estimator, reads(expr)
        earlier = self._earlier if can_fail(expr) else frozenset()
        alike = (p.expr for var in read for p in self._by_column[var] if p.reads == read)
        share = estimator.selectivity(expr, [*islice(alike, _MOST_GIVEN)] if len(read) == 1 else [])
        predicate = Predicate(
            expr, len(self.predicates), read, read | earlier, share, can_raise(expr)
        )
        self.predicates.append(predicate)
        for var in predicate.waits_for:
            self._by_column[var].append(predicate)
        for var in read:
            if condition := seek_condition(expr, var):
                seek = seek_for(condition, var, estimator.store) if is_node(var.type) else None
                can_index = self.planning.is_large and not predicate.can_raise
                if seek or (can_index and estimator.can_index(var, condition)):
                    waits_for = reads(condition.value) | earlier
                    self.seeks[var].append(SeekPath(predicate, condition, waits_for, seek))
        seeks = (path for var in read for path in self.seeks[var] if path.predicate is predicate)
        if (
            predicate.can_raise
            and self.planning.is_large
            and _can_be_tried(expr)
            and not any(seeks)
        ):
            self._add_predicate(test(Op.MAY_PASS, expr))

    def waiting_for(self, column: Var) -> list[Predicate]:
        return self._by_column[column]


def _can_be_tried(predicate: Expr) -> bool:
    """On rows that may never match, it must not take long or make large values."""
    is_bounded = not any(
        isinstance(e, Loop) or (types.is_nested(e.type) and not is_fixed(e))
        for e in walk(predicate)
    )
    return is_bounded and bool(reads(predicate)) and not is_volatile(predicate)


def columns_of(link: Link) -> tuple[Var, ...]:
    """What a hop binds besides its target. The edge of a search only marks it as done."""
    run = link.var_length
    return (link.edge, run.trail, *run.lengths) if run else (link.edge,)


def differs(edge: Var, link: Link) -> Expr:
    """That `link` has not taken the relationship `edge`."""
    if link.var_length:
        return negated(test(Op.ON_TRAIL, edge, link.var_length.trail))
    return negated(test(Op.EQUAL, edge, link.edge))
