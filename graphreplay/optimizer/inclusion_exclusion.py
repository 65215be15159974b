"""Counting the matches of a pattern whose hops must all differ, without enumerating them.

Hops that may repeat a relationship are counted by eager aggregation, in time for the edges alone.
The matches are those, less the ones in which some hops take the same relationship. By Möbius
inversion that is a signed sum over the partitions of the hops, with each block made one hop.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, takewhile

from graphreplay.common.types import FLOAT, INTEGER, Entity, Kind
from graphreplay.optimizer.eager_aggregation import takes_a_multiplicity
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import can_fail, outermost, substituted
from graphreplay.plan.expressions import NewVar, Op, Var, integer, is_positive, negated, test
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.patterns import Direction, Link, tables_of

_START = ops.Start()
_MOST_TERMS = 16
_COMPILING_COST = 2e8
"""Nanoseconds that each term must save, as it has kernels of its own to be compiled."""
_GAIN = 4


@dataclass(frozen=True)
class _Term:
    """A pattern in which some hops have been made one."""

    blocks: tuple[tuple[Link, ...], ...] = ()
    same: tuple[tuple[Var, Var], ...] = ()
    """Pairs of nodes that are one in consequence."""
    different: tuple[tuple[Var, Var], ...] = ()
    """An undirected hop takes a self-loop once, and so only in one of its two orientations."""

    @property
    def coefficient(self) -> int:
        return math.prod(-n for block in self.blocks for n in range(1, len(block)))

    def with_link(self, link: Link) -> Iterator[_Term]:
        yield replace(self, blocks=(*self.blocks, (link,)))
        for position, block in enumerate(self.blocks):
            if not (first := block[0]).overlaps(link):
                continue
            blocks = (*self.blocks[:position], (*block, link), *self.blocks[position + 1 :])
            (tail, head), (left, right) = _ends(first), _ends(link)
            yield _Term(blocks, (*self.same, (tail, left), (head, right)), self.different)
            if link.direction is Direction.EITHER:
                same = (*self.same, (tail, right), (head, left))
                yield _Term(blocks, same, (*self.different, (tail, head)))


def _ends(link: Link) -> tuple[Var, Var]:
    return (
        (link.right, link.left) if link.direction is Direction.BACKWARD else (link.left, link.right)
    )


def _terms(links: Sequence[Link]) -> Iterator[_Term]:
    if not links:
        yield _Term()
        return
    for term in _terms(links[:-1]):
        yield from term.with_link(links[-1])


def count_by_walks(plan: Plan, cost: Callable[[Plan], float], new_var: NewVar) -> Plan:
    """For a query that starts with a Match and an aggregate of it, if that costs far less."""
    match, *rest = operators = tree.chain(plan)[1:]
    position = len([*takewhile(lambda step: isinstance(step, ops.Project | ops.Filter), rest)])
    if not (isinstance(match, ops.Match) and isinstance(total := rest[position], ops.Aggregate)):
        return plan
    if not _applies(match, rest[:position], total):
        return plan
    # A block takes the direction of its first hop, so those that have one come first.
    links = sorted(match.links, key=lambda link: link.direction is Direction.EITHER)
    terms = [*islice(_terms(links), _MOST_TERMS + 1)]
    if len(terms) > _MOST_TERMS or (before := cost(total)) < _COMPILING_COST * len(terms):
        return plan

    rows = new_var(INTEGER, False, "rows")
    reductions, results = (
        (*total.reductions, Reduction(Reducer.COUNT, None)),
        (*total.results, rows),
    )
    counted = replace(total, reductions=reductions, results=results)
    branches = [b for t in terms if (b := _branch(t, match, [*rest[:position], counted], new_var))]
    if _GAIN * sum(map(cost, branches)) > before:
        return plan
    keys, parts = total.keys, tuple(new_var(r.type, r.nullable, r.name) for r in results)
    values = tuple((*branch.keys, *branch.results) for branch in branches)
    union = ops.Union(_START, tuple(branches), values, (*keys, *parts))
    sums = ops.Aggregate(_START, keys, tuple(Reduction(Reducer.SUM, p) for p in parts), results)
    occurring = [ops.Filter(_START, is_positive(rows))] if keys else []
    return tree.linked([union, sums, *occurring, *operators[position + 2 :]])


def _applies(match: ops.Match, between: Sequence[Plan], total: ops.Aggregate) -> bool:
    """Rows that are no matches come and go again, so they must neither raise nor round."""
    pairs = [(a, b) for a, b in combinations(match.links, 2) if a.overlaps(b)]
    expressions = outermost([match.predicates, total.reductions, *map(tree.operands, between)])
    return (
        len(pairs) > 1
        and not any(link.var_length for link in match.links)
        and all((a.edge.type, a.only) == (b.edge.type, b.only) for a, b in pairs)
        and not any(map(can_fail, expressions))
        and all(map(_is_exact_sum, total.reductions))
    )


def _is_exact_sum(reduction: Reduction) -> bool:
    if reduction.reducer is Reducer.SUM and reduction.argument:
        return takes_a_multiplicity(reduction) and reduction.argument.type is not FLOAT
    return reduction.reducer is Reducer.COUNT and not reduction.distinct


def _branch(
    term: _Term, match: ops.Match, rest: Sequence[Plan], new_var: NewVar
) -> ops.Aggregate | None:
    """None if it can have no rows. Each hop is a Match of its own, so that they need not differ."""
    merged = {node: frozenset([node]) for node in match.nodes}
    for a, b in term.same:
        merged |= dict.fromkeys(both := merged[a] | merged[b], both)
    renamed = {link.edge: b[0].edge for b in term.blocks for link in b}
    for nodes in dict.fromkeys(merged.values()):
        tables = set.intersection(*(set(tables_of(node)) for node in nodes))
        if not tables:
            return None
        name = min(nodes, key=lambda node: node.number).name
        renamed |= dict.fromkeys(nodes, new_var(Entity(Kind.NODE, (*sorted(tables),)), False, name))
    if any(renamed[a] == renamed[b] for a, b in term.different):
        return None
    different = (negated(test(Op.EQUAL, a, b)) for a, b in term.different)
    steps = [
        ops.Match(_START, tuple(dict.fromkeys(renamed[node] for node in match.nodes)), (), ()),
        *(ops.Match(_START, (), block[:1], ()) for block in term.blocks),
        *(ops.Filter(_START, predicate) for predicate in (*match.predicates, *different)),
        *rest[:-1],
        physical.Multiplicity(_START, integer(term.coefficient)),
        rest[-1],
    ]
    branch = substituted(tree.linked(steps), renamed)
    assert isinstance(branch, ops.Aggregate)
    return branch
