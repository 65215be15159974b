"""Testing a condition at each step of a search, where it can only fail as a path grows.

Those are conditions on each element or on consecutive ones, running totals, and bounds on the
length. A condition is dropped where the steps say all of it, and otherwise stays as well.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from graphreplay.common.types import BOOLEAN, INTEGER
from graphreplay.optimizer.path_lists import Linear, PathList, PathLists, constant, plus
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import (
    can_raise,
    host_reason,
    is_fixed,
    is_volatile,
    reads,
    rewrite,
    substituted,
    walk,
)
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Let,
    Loop,
    LoopKind,
    NewVar,
    Op,
    Var,
    all_of,
    case_when,
    conjuncts,
    integer,
    is_present,
    negated,
    test,
)
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import RunningTotal, Segment, is_literal

_COMPARISONS = (Op.EQUAL, Op.LESS, Op.LESS_EQUAL)
_LONGEST = 2**32
_COMMUTING = (ops.Match, ops.Project, ops.Filter, ops.Unwind, ops.Distinct, ops.Apply)


def push_into_searches(plan: Plan) -> Plan:
    if not any(map(_has_search, tree.all_operators(plan))):
        return plan
    return _pushed(plan, tree.fresh_variables(plan))


def _has_search(operator: Plan) -> bool:
    return isinstance(operator, ops.Match) and any(link.var_length for link in operator.links)


def _pushed(plan: Plan, new_var: NewVar) -> Plan:
    done: list[Plan | _Search] = []
    searches: list[_Search] = []
    for operator in tree.chain(plan)[1:]:
        inner = [_pushed(sub, new_var) for sub, _ in tree.subplans(operator, frozenset())]
        operator = tree.with_subplans(operator, inner)
        if isinstance(operator, ops.Filter) and searches:
            left = [
                p for p in conjuncts(operator.predicate) if not any(s.take(p) for s in searches)
            ]
            if not (predicate := all_of(*left)):
                continue
            operator = replace(operator, predicate=predicate)
        is_plain_sort = isinstance(operator, ops.Sort) and not (operator.skip or operator.limit)
        if not (is_plain_sort or isinstance(operator, _COMMUTING)):
            searches = []
        for search in searches:
            search.follow(operator)
        if isinstance(operator, ops.Match) and _has_search(operator):
            searches.append(_Search(operator, new_var))
        done.append(searches[-1] if _has_search(operator) else operator)
    return tree.linked(step.finished() if isinstance(step, _Search) else step for step in done)


@dataclass(frozen=True)
class _Window:
    """A predicate that holds wherever `width` strides fit into what `items` covers."""

    items: PathList
    width: int
    predicate: Callable[[Sequence[Var]], Expr]
    """Given the elements from the window's start."""
    is_exact: bool


class _Search:
    """A Match with variable-length links, which takes over conditions."""

    def __init__(self, match: ops.Match, new_var: NewVar) -> None:
        self._match, self._new_var = match, new_var
        self._definitions: dict[Var, Expr] = {}
        self._lists = PathLists(match.links, self._definitions)
        self._runs = {link.edge: link.var_length for link in match.links if link.var_length}
        self._selecting: Var | None = None
        """The selective link whose own condition is in hand."""
        self._predicates: list[Expr] = []
        self._unknown = {*tree.binds(match)} - {node for node, _ in match.by_key}
        for edge, run in [*self._runs.items()]:
            self._selecting = edge
            left = tuple(each for each in run.conditions if not self.take(each))
            self._runs[edge] = replace(self._runs[edge], conditions=left)
        self._selecting = None
        self._predicates[:0] = [each for each in match.predicates if not self.take(each)]

    def follow(self, operator: Plan) -> None:
        self._unknown |= tree.binds(operator)
        if isinstance(operator, ops.Project):
            pairs = zip(operator.results, operator.values, strict=True)
            self._definitions.update(pair for pair in pairs if not is_volatile(pair[1]))

    def finished(self) -> ops.Match:
        links = (replace(x, var_length=self._runs.get(x.edge)) for x in self._match.links)
        return replace(self._match, links=tuple(links), predicates=tuple(self._predicates))

    def take(self, condition: Expr) -> bool:
        """Whether nothing is left to test of it."""
        match self._lists.resolved(condition):
            case Loop(kind=LoopKind.ALL) as loop:
                return self._take_all(loop, loop.body)
            case Loop(kind=LoopKind.NONE) as loop:
                return self._take_all(loop, negated(loop.body))
            case Call(op=Op.NOT, args=(Loop(kind=LoopKind.ANY) as loop,)):
                return self._take_all(loop, negated(loop.body))
            case Loop(kind=LoopKind.ALL_REDUCE) as loop:
                return self._take_total(loop)
            case Call(op=Op.NOT, args=(Call(op=Op.IS_NULL, args=(value,)),)) if self._selecting:
                return not value.nullable
            case Call(op=op, args=(left, right)) if op in _COMPARISONS and left.type is INTEGER:
                return self._take_bound(op, left, right)
        return False

    def _may_start_left(self, edge: Var) -> bool:
        """Whether no much better plan starts from the right."""
        link, scanned = self._lists.links[edge], {*self._match.nodes} - {*dict(self._match.by_key)}
        return link.left not in scanned or link.right in scanned

    def _may_change(self, items: PathList) -> bool:
        """What follows a selector must not change its choice."""
        runs = [(edge, self._runs[edge]) for edge in items.links if edge in self._runs]
        return bool(runs) and all(not r.is_selective or e == self._selecting for e, r in runs)

    def _inlined(self, expr: Expr, items: PathList, *own: Var) -> Expr | None:
        """In terms of what is known when the search starts, if a kernel can evaluate that."""
        if self._selecting:  # it waits for what its conditions read
            own += (*self._match.nodes, *(x.edge for x in self._match.links if not x.var_length))
        elif self._may_start_left(items.links[0]):
            own += (self._lists.links[items.links[0]].left,)
        expr = rewrite(expr, lambda e: self._lists.resolved(e) if isinstance(e, Var) else None)
        is_known = self._unknown.isdisjoint(reads(expr).difference(own))
        return expr if is_known and not (host_reason(expr) or is_volatile(expr)) else None

    def _segments(self, items: PathList) -> Iterator[tuple[Var, int, Segment]]:
        for edge in items.links:
            for number, segment in enumerate(
                self._runs[edge].segments if edge in self._runs else ()
            ):
                if items.segment in (None, number):
                    yield edge, number, segment

    def _set(self, edge: Var, number: int, segment: Segment) -> None:
        run = self._runs[edge]
        segments = (*run.segments[:number], segment, *run.segments[number + 1 :])
        self._runs[edge] = replace(run, segments=segments)

    # Elements, alone or consecutive

    def _take_all(self, loop: Loop, body: Expr) -> bool:
        if not (window := self._window(loop, body)) or not self._may_change(items := window.items):
            return False
        links = [self._lists.links[edge] for edge in items.links]
        if window.width == 0:
            ends = dict.fromkeys(node for link in links for node in (link.left, link.right))
            self._predicates += (window.predicate([node]) for node in ends)
            for edge in self._runs.keys() & items.links:
                run = self._runs[edge]
                filters = *run.node_filters, window.predicate([run.via])
                self._runs[edge] = replace(run, node_filters=filters)
            return window.is_exact
        fixed = [link for link in links if not link.var_length]
        if window.width == 1:
            self._predicates += (window.predicate([x.left, x.edge, x.right]) for x in fixed)
        segments = [*self._segments(items)]
        for edge, number, segment in segments:
            self._set(edge, number, self._with_window(segment, window))
        return window.is_exact and (window.width == 1 or len(segments) + len(fixed) == 1)

    def _with_window(self, segment: Segment, window: _Window) -> Segment:
        elements, stride = segment.elements, window.items.stride
        for start in range(0, len(elements) - 1, stride):
            if start + window.width * stride < len(elements):
                predicates = *segment.predicates, window.predicate(elements[start:])
                segment = replace(segment, predicates=predicates)
                continue
            previous = segment.previous or tuple(
                self._new_var(var.type, False, f"previous {var.name}") for var in elements
            )
            pairs = *segment.pair_predicates, window.predicate((previous[:-1] + elements)[start:])
            segment = replace(segment, previous=previous, pair_predicates=pairs)
        return segment

    def _window(self, loop: Loop, body: Expr) -> _Window | None:
        lists = self._lists
        if items := lists.list_of(loop.items):
            uses, first, last, is_exact = {loop.item: (items, 0)}, 0, items.extra - 1, True
        elif indexed := self._indexed(loop, body):
            body, uses, first, last, is_exact = indexed
            items = next(iter(uses.values()))[0]
        else:
            return None

        def at(elements: Callable[[int], Expr], predicate: Expr) -> Expr:
            return substituted(
                predicate,
                {
                    var: own.item(elements(own.first + (first + offset) * own.stride))
                    for var, (own, offset) in uses.items()
                },
            )

        places = {
            place: self._new_var(link.left.type if place % 2 == 0 else link.edge.type, False, "")
            for link in [lists.links[items.links[0]]]
            for place in range((first - last) * items.stride + 1)
            if first - last <= 2
        }
        if not places or not (predicate := self._inlined(at(places.__getitem__, body), items)):
            return None
        if can_raise(predicate):  # only a whole match may raise
            predicate, is_exact = test(Op.MAY_PASS, predicate), False
        general = predicate
        return _Window(
            items,
            first - last,
            lambda elements: substituted(
                general, dict(zip(places.values(), elements, strict=False))
            ),
            is_exact,
        )

    def _indexed(
        self, loop: Loop, body: Expr
    ) -> tuple[Expr, dict[Var, tuple[PathList, int]], int, int, bool] | None:
        """For a loop over indexes: its body with a variable for each list and offset that it reads.

        The indexes then run from the first number, to the strides of the path plus the second.
        """
        lists, index = self._lists, Counter[Var | None]([loop.item])
        uses: dict[Var, tuple[PathList, int]] = {}
        if (
            not isinstance(indexes := lists.resolved(loop.items), Call)
            or indexes.op is not Op.RANGE
        ):
            return None

        def name(expr: Expr) -> Expr | None:
            if not (isinstance(expr, Call) and expr.op is Op.ITEM):
                return None
            if not (items := lists.list_of(expr.args[0])):
                return None
            place = lists.linear(expr.args[1])
            if place is None or (offset := constant(plus(place, index, -1))) is None:
                return None
            uses[var := self._new_var(expr.type, True, "item")] = items, offset
            return var

        body = rewrite(body, name)
        if len({(own.links, own.segment, own.stride) for own, _ in uses.values()}) != 1:
            return None
        strides = lists.strides(next(iter(uses.values()))[0])
        low, high, step = map(lists.linear, indexes.args)
        low, high = (high, low) if constant(step) == -1 else (low, high)
        first, last = constant(low), None if high is None else constant(plus(high, strides, -1))
        if first is None or last is None or constant(step) not in (1, -1):
            return None
        inside = (
            max(first, *(-offset for _, offset in uses.values())),
            min(last, *(own.extra - 1 - offset for own, offset in uses.values())),
        )
        body = rewrite(body, lambda e: _decided(e, lists, loop.item, strides, *inside))
        return body, uses, *inside, inside == (first, last)

    # Running totals

    def _take_total(self, loop: Loop) -> bool:
        items, total = self._lists.list_of(loop.items), loop.accumulator
        if not items or items.is_sliced or items.links[1:] or not self._may_change(items):
            return False
        assert total and loop.initial and loop.where  # noqa: PT018
        link, run = self._lists.links[items.links[0]], self._runs[items.links[0]]
        segment, step = run.segments[0], (loop.body, loop.where)
        if run.joints or len(segment.elements) != items.stride + 1:
            return False

        def for_element(element: Var) -> tuple[Expr, ...]:
            return substituted(step, {loop.item: items.item(element)})

        initial, first_tests = loop.initial, []
        if items.extra:  # a list of all nodes has one before the first iteration
            update, passes = for_element(link.left)
            initial = Let(renamed := replace(total, number=self._number()), initial, update)
            initial = substituted(initial, {total: renamed})
            first_tests = [substituted(passes, {total: initial})]
        element = segment.elements[items.stride if items.extra else items.first]
        parts = [
            self._inlined(x, items, element) for x in (initial, *for_element(element), *first_tests)
        ]
        if not self._may_start_left(link.edge) or len(known := [*filter(None, parts)]) < len(parts):
            return False
        totals = *segment.totals, RunningTotal(total, *known[:3])
        self._set(link.edge, 0, replace(segment, totals=totals))
        self._predicates += known[3:]
        return True

    def _number(self) -> int:
        return self._new_var(INTEGER, False, "").number

    # Lengths

    def _take_bound(self, op: Op, left: Expr, right: Expr) -> bool:
        left, right = map(self._lists.resolved, (left, right))
        is_upper = is_fixed(right)
        varying, bound = (left, right) if is_upper else (right, left)
        counted = {var: edge for edge, run in self._runs.items() for var in run.lengths}
        parts = (part for e in walk(varying) for part in walk(self._lists.resolved(e)))
        if not is_fixed(bound) or host_reason(bound) or not any(map(self._is_of_path, parts)):
            return False
        length = self._lists.linear(varying) or Counter()
        terms = [var for var in length if var]
        if not terms or not all(var in counted and length[var] == 1 for var in terms):
            return False

        slack, is_whole = -length[None], len(terms) == 1
        for var in terms:
            run = self._runs[edge := counted[var]]
            may_change = not run.is_selective or edge == self._selecting
            chosen = [(n, x) for n, x in enumerate(run.segments) if var in (run.length, x.count)]
            is_whole &= may_change and len(chosen) == 1
            for number, segment in chosen:
                size = len(segment.directions) if var == run.length else 1
                if (is_upper or op is Op.EQUAL) and (may_change or var == run.length):
                    segment = _at_most(segment, bound, slack - (op is Op.LESS), size)
                if (not is_upper or op is Op.EQUAL) and is_whole:
                    segment = _at_least(segment, bound, slack + (op is Op.LESS), size)
                self._set(edge, number, segment)
        if is_whole:  # a path of no steps has passed no test yet
            is_possible = test(Op.LESS if op is Op.LESS else Op.LESS_EQUAL, integer(-slack), bound)
            self._predicates.append(
                is_possible if is_upper or op is Op.EQUAL else is_present(bound)
            )
        return is_whole

    def _is_of_path(self, expr: Expr) -> bool:
        """Asked first, as reading the literals of other comparisons would pin them."""
        return any(expr in (run.edges, *run.lengths) for run in self._runs.values())


def _decided(
    expr: Expr, lists: PathLists, index: Var, strides: Linear, first: int, last: int
) -> Expr | None:
    """A comparison, such as `i = 0`, that comes out the same for all indexes in a range."""
    if not (isinstance(expr, Call) and expr.op in _COMPARISONS and index in reads(expr)):
        return None
    left, right = map(lists.linear, expr.args)
    if left is None or right is None:
        return None
    difference = plus(left, right, -1)
    of_index, of_size = difference[index], difference[next(var for var in strides if var)]
    rest = constant(plus(plus(difference, strides, -of_size), Counter([index]), -of_index))
    if rest is None:
        return None
    # Its value at the first index of the shortest path, and its slopes towards all the others.
    start, slopes = (
        rest + of_index * first + of_size * (first - last),
        (of_index + of_size, of_size),
    )
    if (start > 0 and min(slopes) >= 0) or (expr.op is Op.LESS and start == 0 <= min(slopes)):
        return Const(False, BOOLEAN)
    if (start < 0 and max(slopes) <= 0) or (expr.op is Op.LESS_EQUAL and start == 0 >= max(slopes)):
        return Const(expr.op is not Op.EQUAL, BOOLEAN)
    return None


def _iterations(bound: Expr, added: int, size: int) -> Expr:
    """`(bound + added) / size`, from a bound that may be null or far out of range."""
    clamped = case_when(
        *(test(Op.LESS, integer(_LONGEST), bound), integer(_LONGEST)),
        *(test(Op.LESS, integer(-added), bound), bound),
        integer(-added),
    )
    return Call(
        Op.DIVIDE, (Call(Op.ADD, (clamped, integer(added)), INTEGER), integer(size)), INTEGER
    )


def _at_most(segment: Segment, bound: Expr, added: int, size: int) -> Segment:
    most = _iterations(bound, added, size)
    return replace(segment, most=case_when(test(Op.LESS, most, segment.most), most, segment.most))


def _at_least(segment: Segment, bound: Expr, added: int, size: int) -> Segment:
    if is_literal(bound, lambda n: n + added <= size) and is_literal(segment.least, bool):
        return segment
    least, old = _iterations(bound, added + size - 1, size), segment.least
    return replace(segment, least=case_when(test(Op.LESS, old, least), least, old))
