"""Following a variable-length link: its pattern as the search meets it, and the operator."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from graphreplay.common.types import INTEGER
from graphreplay.optimizer.cardinality import AccessPath, Estimator, Hop
from graphreplay.optimizer.partial_plans import Cost, PartialPlan
from graphreplay.optimizer.query_graph import columns_of, differs
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import reads, substituted
from graphreplay.plan.expressions import (
    Call,
    Expr,
    InTables,
    Let,
    NewVar,
    Op,
    Var,
    all_of,
    in_order,
    integer,
    negated,
    test,
)
from graphreplay.plan.patterns import (
    Joint,
    Link,
    PathMode,
    Segment,
    Selector,
    VarLength,
    adj_lists_along,
    adj_lists_between,
    is_literal,
    leads_only_to,
    tables_of,
)
from graphreplay.storage.store import Store

_START = ops.Start()
_SEARCH_STEPS = 3
"""A guess, as a plan must not depend on the bounds of a search."""
_FEW_ENDS = 1024
"""Among so few nodes, as in a hierarchy of kinds, a search is taken to reach all."""
_FEW_TRAILS = 10_000
"""So few are quicker to enumerate than a PathSearch is to compile."""
_UNDIRECTED_PASSES = 8
"""An undirected PathSearch for ends takes about as long as so many trails for each edge."""
_WITH_GOAL = 0.9
"""A goal can end a search early, but is not worth a search for each of several."""


def search(state: PartialPlan, hop: Hop, run: VarLength) -> PartialPlan:
    """Its steps avoid what its MATCH has taken so far, and later hops avoid its trail."""
    planning, overlapping = state.graph.planning, state.graph.overlapping[hop.edge]
    estimator, has_goal = planning.estimator, hop.target not in state.unbound
    taken = [link for link in overlapping if link.edge not in state.unbound]
    if run.selector is Selector.ENDS and taken != overlapping:
        run = replace(run, selector=Selector.ALL)
    general = _path_search(state, hop, run, taken)
    step = _simplified(general, state, hop, run) or general
    if not isinstance(step, ops.Apply):
        state = replace(state, lists=(*state.lists, (run.edges, _edges(hop, run))))

    tests = {differs(link.edge, hop.link) for link in taken}
    state = state.without(p for p in state.graph.waiting_for(run.trail) if p.expr in tests)
    walks, size = estimator.fan_out(hop) ** _SEARCH_STEPS, estimator.size(hop.target)
    is_bounded = run.selector is Selector.ENDS and size <= _FEW_ENDS
    rows = size if is_bounded else walks if run.selector is Selector.ALL else min(walks, size)
    cost = Cost.EXPAND * max(walks, rows) * (_WITH_GOAL if has_goal else 1)
    state = state.then(step, cost=cost, growth=rows / size if has_goal else rows)
    found = {} if has_goal else {hop.target: AccessPath.GROUPED if is_bounded else AccessPath.GIVEN}
    state = replace(state, knows_rows=state.knows_rows and is_bounded)
    return state.binding(found, *columns_of(hop.link))


def _edges(hop: Hop, run: VarLength) -> Expr:
    edges = Call(Op.TRAIL_EDGES, (run.trail, run.length), run.edges.type)
    return Call(Op.REVERSE, (edges,), edges.type) if hop.is_from_right else edges


def _path_search(
    state: PartialPlan, hop: Hop, run: VarLength, taken: Sequence[Link]
) -> physical.PathSearch:
    way, store = -1 if hop.is_from_right else 1, state.graph.planning.estimator.store
    repetitions = tuple(
        _repetition(store, hop, _reversed(segment) if way < 0 else segment, entry, taken)
        for segment, entry in zip(run.segments[::way], (None, *run.joints[::way]), strict=True)
    )
    target, end_filter = hop.target if hop.target in state.unbound else None, None
    if target:  # or the search would take pains over ends that nobody wants
        waiting = (p for p in state.graph.waiting_for(target) if not p.can_raise)
        ready = [p.expr for p in waiting if state.has(p.waits_for - {target})]
        tests = ready if run.selector is not Selector.ALL else []
        end_filter = all_of(InTables(target, tables_of(target)), *tests)
    if (condition := all_of(*run.conditions)) and run.edges in reads(condition):
        condition = Let(run.edges, _edges(hop, run), condition)
    return physical.PathSearch(
        _START,
        run.selector,
        run.wanted,
        run.mode,
        hop.source,
        None if target else hop.target,
        repetitions,
        end_filter,
        condition,
        target,
        run.trail,
        run.length,
        (*run.local_variables, *run.lengths),
    )


def _reversed(segment: Segment) -> Segment:
    """From the right, the iteration that has been met already is the right one of a pair."""
    elements, previous = segment.elements, segment.previous
    exchanged = dict(zip(elements + previous, previous + elements, strict=True)) if previous else {}
    return replace(
        segment,
        elements=elements[::-1],
        directions=tuple(direction.reversed for direction in segment.directions[::-1]),
        previous=previous[::-1],
        pair_predicates=substituted(segment.pair_predicates, exchanged),
    )


def _repetition(
    store: Store, hop: Hop, segment: Segment, entry: Joint | None, taken: Sequence[Link]
) -> physical.Repetition:
    """Each predicate goes to the first transition that knows all that it reads."""
    run, elements, previous = hop.link.var_length, segment.elements, segment.previous
    assert run
    pairs = substituted(segment.pair_predicates, dict(zip(previous[-1:], elements, strict=False)))
    places = {var: max(0, at - 1) // 2 for at, var in enumerate(elements)}

    def due(predicates: Sequence[Expr], place: int) -> list[Expr]:
        return [p for p in predicates if max([0, *(places.get(v, 0) for v in reads(p))]) == place]

    remembered = in_order(reads(pairs).intersection(previous))
    keeps = tuple(elements[previous.index(var)] for var in remembered)
    transitions: list[physical.Transition] = []
    for place, direction in reversed([*enumerate(segment.directions)]):
        tail, edge, head = own = elements[2 * place : 2 * place + 3]
        along = adj_lists_along(store, tables_of(edge), direction, hop.link.only)
        adj_lists = adj_lists_between(
            hop.adj_lists if edge == hop.edge else along, tables_of(tail), tables_of(head)
        )
        predicate = all_of(
            None if leads_only_to(adj_lists, head) else InTables(head, tables_of(head)),
            *(differs(edge, link) for link in taken),
            *due(segment.predicates, place),
            *substituted(run.node_filters, {run.via: head}),
        )
        paired = all_of(*due(pairs, place))
        read = reads(predicate, paired, keeps, () if transitions else segment.totals)
        given = in_order(read & {*elements, *previous} - {*own}) if place else remembered
        step = physical.Transition(adj_lists, tail, edge, head, predicate, paired, given, keeps)
        transitions, keeps = [step, *transitions], given
    if entry:
        known = InTables(entry.node, tables_of(entry.node))
        entry = replace(entry, predicates=(known, *entry.predicates))
    bounds = segment.least, segment.most
    return physical.Repetition(entry, tuple(transitions), *bounds, segment.count, segment.totals)


def _simplified(
    general: physical.PathSearch, state: PartialPlan, hop: Hop, run: VarLength
) -> ops.Plan | None:
    """One repeated relationship needs no automaton, where enumerating or a plain BFS is exact."""
    segment, step = run.segments[0], general.repetitions[0].transitions[0]
    has_history = segment.pair_predicates or segment.totals or run.conditions or run.wanted
    if step.edge != hop.edge or has_history or run.mode is not PathMode.TRAIL:
        return None
    is_near = is_literal(segment.least, lambda least: least <= 1) or (
        isinstance(segment.least, Call) and segment.least.op is Op.ZERO_OR_ONE
    )
    if run.is_selective and not is_near:
        return None
    if run.selector is Selector.ENDS:
        few_steps = _steps_worth_enumerating(state.graph.planning.estimator, hop)
        is_one_way = reads(segment.predicates) & {step.tail, step.head} or (
            step.tail.type != step.head.type
        )
        if hop.undirected and is_one_way:  # BFS finds a cycle by walking half of it backwards
            return None
        if not (is_near or is_literal(segment.most, lambda most: most <= few_steps)):
            return None

    simple = _expansion(general, hop, run, run.selector is Selector.SHORTEST and bool(general.goal))
    may_return = run.is_selective and run.has_cycles
    if not (may_return and set(tables_of(hop.source)).intersection(tables_of(hop.target))):
        return simple
    if is_literal(segment.least, lambda least: least == 0):
        return simple
    if run.selector is not Selector.SHORTEST or not is_literal(segment.least, lambda n: n == 1):
        return None
    return _with_cycles(simple, general, hop, run, state.graph.planning.new_var)


def _steps_worth_enumerating(estimator: Estimator, hop: Hop) -> float:
    if not hop.undirected:
        return math.log(_FEW_TRAILS, estimator.fan_out(hop))
    statistics, lists = estimator.statistics, hop.adj_lists
    trails = max(_FEW_TRAILS, _UNDIRECTED_PASSES * statistics.edge_count(lists))
    return math.log(trails, max(2, statistics.degree_after(lists, lists)))


def _expansion(
    general: physical.PathSearch, hop: Hop, run: VarLength, is_bidirectional: bool
) -> physical.VarLengthExpand:
    segment, step = run.segments[0], general.repetitions[0].transitions[0]
    back, predicate = None, step.predicate
    if is_bidirectional:
        back = adj_lists_between(hop.reverse_adj_lists, tables_of(step.head), tables_of(step.tail))
        if not leads_only_to(back, step.tail):
            predicate = all_of(InTables(step.tail, tables_of(step.tail)), predicate)
    return physical.VarLengthExpand(
        _START,
        run.selector,
        hop.source,
        general.goal,
        step.adj_lists,
        back,
        hop.undirected,
        segment.least,
        segment.most,
        predicate,
        step.tail,
        step.edge,
        step.head,
        general.target,
        run.trail,
        run.length,
    )


def _with_cycles(
    paths: ops.Plan, general: physical.PathSearch, hop: Hop, run: VarLength, new_var: NewVar
) -> ops.Apply:
    """A BFS finds the shortest paths to other nodes, but not the one that returns to its source."""
    columns = (run.length, run.edges, *filter(None, [general.target]))
    cycle = _shortest_cycle(general, hop, run, new_var)
    if general.target:
        cycle = [
            ops.Filter(_START, InTables(hop.source, tables_of(hop.target))),
            *cycle,
            ops.Project(_START, (hop.source,), (hop.target,)),
        ]
    else:
        cycle = [ops.Filter(_START, test(Op.EQUAL, hop.source, hop.target)), *cycle]
    branches = [cycle, [paths, ops.Project(_START, (_edges(hop, run),), (run.edges,))]]
    branches = branches[: 1 if hop.source == hop.target else 2]
    found: tuple[Var, ...] = tuple(new_var(var.type, False, var.name) for var in columns)
    union = ops.Union(_START, tuple(map(tree.linked, branches)), (columns,) * len(branches), found)
    return ops.Apply(_START, union, False, found, columns)


def _shortest_cycle(
    general: physical.PathSearch, hop: Hop, run: VarLength, new_var: NewVar
) -> list[ops.Plan]:
    """Each first step, with the shortest way back that avoids it, and then the best of those."""
    step, most, one = general.repetitions[0].transitions[0], run.segments[0].most, integer(1)
    first, second, rest, ordinal = (
        new_var(like.type, False, like.name)
        for like in (step.edge, step.head, run.length, run.length)
    )
    of_first = {step.tail: hop.source, step.edge: first, step.head: second}
    allowed = all_of(test(Op.LESS_EQUAL, one, most), substituted(step.predicate, of_first))
    assert allowed
    search = _expansion(general, hop, run, is_bidirectional=True)
    way_back = replace(
        search,
        source=second,
        goal=hop.source,
        target=None,
        min_hops=integer(0),
        max_hops=Call(Op.SUBTRACT, (most, one), INTEGER),
        predicate=all_of(negated(test(Op.EQUAL, step.edge, first)), search.predicate),
        length=rest,
    )
    type_ = run.edges.type
    parts = Call(Op.MAKE, (first,), type_), Call(Op.TRAIL_EDGES, (run.trail, rest), type_)
    edges = Call(Op.CONCATENATE, parts, type_)
    edges = Call(Op.REVERSE, (edges,), type_) if hop.is_from_right else edges
    return [
        physical.Expand(_START, hop.source, step.adj_lists, first, second),
        ops.Filter(_START, allowed),
        way_back,
        ops.Project(_START, (Call(Op.ADD, (rest, one), INTEGER), edges), (run.length, run.edges)),
        ops.Sort(_START, (ops.SortKey(run.length),), None, one, ordinal),
    ]
