"""The operators of a logical plan.

A plan describes one scope: one set of parameters, or in a subquery one outer row. Grouping,
DISTINCT, sorting and limits all hold within a scope, and code generation keys them by scope.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from itertools import count
from typing import Any, TypeVar

from graphreplay.plan.analysis import reads, walk
from graphreplay.plan.expressions import Expr, NewVar, Var
from graphreplay.plan.patterns import Link, PathMode
from graphreplay.plan.procedures import Procedure
from graphreplay.storage.store import AdjacencyList

T = TypeVar("T")

_BINDS = {"binds": True}
"""Marks a field whose variables the operator gives values to, instead of reading them."""


@dataclass(frozen=True, slots=True)
class Start:
    """One row for the scope. In a subquery, it has the columns of the outer row."""


@dataclass(frozen=True, slots=True)
class Match:
    """Each input row with every match of a pattern, whose parts are in no order.

    A match binds `nodes` and uses no relationship in two `links`. Its other variables are known.
    """

    input: Plan
    nodes: tuple[Var, ...] = field(metadata=_BINDS)
    links: tuple[Link, ...]
    predicates: tuple[Expr, ...]
    """Those that can raise see only rows that pass all the others, and do so in this order."""
    by_key: tuple[tuple[Var, Expr], ...] = ()
    """The nodes that a predicate finds by the key of one table, each with that key."""


@dataclass(frozen=True, slots=True)
class Scan:
    """Each input row with every node of `node`'s tables."""

    input: Plan
    node: Var = field(metadata=_BINDS)
    vectorised_filter: Expr | None = None
    """Comparisons that later filters imply. It may leave out nodes for which they are not true."""
    block_filter: Expr | None = None
    """The same, for whole blocks of rows by their least and greatest values."""


@dataclass(frozen=True, slots=True)
class EdgeScan:
    """Each input row with every relationship of `edge`'s tables, in the order that they have."""

    input: Plan
    source: Var = field(metadata=_BINDS)
    edge: Var = field(metadata=_BINDS)
    target: Var = field(metadata=_BINDS)
    undirected: bool = False
    """Whether each but a self-loop gives a second row, with its ends exchanged."""
    vectorised_filter: Expr | None = None
    block_filter: Expr | None = None


@dataclass(frozen=True, slots=True)
class EdgeIndexScan:
    """As EdgeScan, but it leaves out most relationships whose property `name` is not `value`."""

    input: Plan
    name: str
    value: Expr
    source: Var = field(metadata=_BINDS)
    edge: Var = field(metadata=_BINDS)
    target: Var = field(metadata=_BINDS)
    undirected: bool = False


@dataclass(frozen=True, slots=True)
class IndexScan:
    """As Scan, but it leaves out most of the nodes whose property `name` is not `value`."""

    input: Plan
    name: str
    value: Expr
    node: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class NodeKeySeek:
    """Each input row with the node, if any, that has `key` in each of `tables`."""

    input: Plan
    key: Expr
    tables: tuple[int, ...]
    node: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Unwind:
    """Each input row with every item of a list."""

    input: Plan
    items: Expr
    item: Var = field(metadata=_BINDS)
    index: Var | None = field(default=None, metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Expand:
    """One row per relationship on `adj_lists` from `source` to a node of `target`'s tables."""

    input: Plan
    source: Var
    adj_lists: tuple[AdjacencyList, ...]
    edge: Var = field(metadata=_BINDS)
    target: Var = field(metadata=_BINDS)
    inline: int = 0
    """If not zero, it is a loop within the kernel, which should take at most so many iterations."""
    prefetch: bool = False
    edge_filter: Expr | None = None
    """It reads only `edge`. Once for a run, `adj_lists` are copied with only those that pass."""


@dataclass(frozen=True, slots=True)
class ExpandInto:
    """One row per relationship on `adj_lists` between two nodes that are both known."""

    input: Plan
    source: Var
    target: Var
    adj_lists: tuple[AdjacencyList, ...]
    edge: Var = field(metadata=_BINDS)
    edge_filter: Expr | None = None


@dataclass(frozen=True, slots=True)
class Intersect:
    """One row per pair of `edges`, one from each of `sources`, that lead to the same `target`.

    Each input row walks the shorter of its two lists, and searches the other.
    """

    input: Plan
    sources: tuple[Var, Var]
    adj_lists: tuple[tuple[AdjacencyList, ...], tuple[AdjacencyList, ...]]
    edges: tuple[Var, Var] = field(metadata=_BINDS)
    target: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class VarLengthExpand:
    """Walks of `min_hops` to `max_hops` steps from `source`.

    Each step takes an `edge` to a node `via`, for which `predicate` must hold.
    """

    input: Plan
    mode: PathMode
    source: Var
    goal: Var | None
    """The only node at which walks may end, if it is known already."""
    adj_lists: tuple[AdjacencyList, ...]
    reverse_adj_lists: tuple[AdjacencyList, ...] | None
    """The adjacency lists by which to search from the goal as well."""
    undirected: bool
    min_hops: Expr
    max_hops: Expr
    predicate: Expr | None
    edge: Var = field(metadata=_BINDS)
    via: Var = field(metadata=_BINDS)
    target: Var | None = field(metadata=_BINDS)
    trail: Var = field(metadata=_BINDS)
    length: Var = field(metadata=_BINDS)
    pull: tuple[AdjacencyList, ...] = ()
    """`adj_lists` reversed, if a level with a large frontier may pull instead of push."""


@dataclass(frozen=True, slots=True)
class MultiSourceBfs:
    """Searches breadth first from the `seed` of all input rows together, for up to `max_hops` hops.

    It gives one row with no columns. BfsNodes, BfsEdges and NodeState read its result, by `number`.
    Each step goes from `tail` over `edge` to `head` at some `hop`, if `predicate` holds.
    """

    input: Plan
    number: int
    seed: Var
    along: tuple[AdjacencyList, ...] | int
    """Stored adjacency lists, or the earlier BFS whose steps this one follows backwards."""
    undirected: bool
    min_hops: Expr
    """The first hop that counts as an arrival."""
    max_hops: Expr
    predicate: Expr | None
    retraced: Expr | None
    """Whether a later BFS follows this one backwards, so that its steps must be stored."""
    tail: Var = field(metadata=_BINDS)
    edge: Var = field(metadata=_BINDS)
    head: Var = field(metadata=_BINDS)
    hop: Var = field(metadata=_BINDS)
    level: Var = field(metadata=_BINDS)
    """The hop at which a BFS along stored adjacency lists first took the relationship."""


@dataclass(frozen=True, slots=True)
class BfsNodes:
    """A row for each node of a BFS, seeds included. The input is a MultiSourceBfs or a Start."""

    input: Plan
    bfs: int
    node: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class BfsEdges:
    """A row for each relationship of a BFS. The input is a MultiSourceBfs or a Start."""

    input: Plan
    bfs: int
    tail: Var = field(metadata=_BINDS)
    edge: Var = field(metadata=_BINDS)
    head: Var = field(metadata=_BINDS)
    level: Var = field(metadata=_BINDS)


class Algorithm(Enum):
    """The value is the name of its procedure."""

    PAGERANK = "pagerank"
    COMPONENTS = "components"
    DISTANCES = "distances"
    CORES = "kcore"
    DEGREE = "degree"
    TRIANGLES = "triangles"


@dataclass(frozen=True, slots=True)
class RunProcedure:
    """Runs an algorithm or a user's procedure over the nodes of `tables`, once for a set of
    parameters, and then passes its input on. An AlgorithmResult or a ProcedureResult reads what it
    gave, by `number`.

    `seeds` gives a row for each `seed`. It reads an outer row only where there is just one.
    """

    input: Plan
    number: int
    algorithm: Algorithm | Procedure
    tables: tuple[int, ...]
    edge_tables: tuple[int, ...]
    adj_lists: tuple[AdjacencyList, ...]
    weight: str | None
    settings: tuple[Expr, ...]
    seeds: Plan | None
    seed: Var | None


@dataclass(frozen=True, slots=True)
class AlgorithmResult:
    """Adds an algorithm's result for `node`, and drops the row if there is none."""

    input: Plan
    number: int
    node: Var
    result: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class ProcedureResult:
    """Adds what a user's procedure gave for a node or a relationship."""

    input: Plan
    number: int
    entity: Var
    results: tuple[Var, ...] = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Filter:
    input: Plan
    predicate: Expr


@dataclass(frozen=True, slots=True)
class Project:
    """Adds the columns `results`. Columns that nothing reads any more fall away by themselves."""

    input: Plan
    values: tuple[Expr, ...]
    results: tuple[Var, ...] = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Distinct:
    """One row for each combination of `keys`, passed on as soon as it is seen."""

    input: Plan
    keys: tuple[Var, ...]
    in_array: bool = False
    """Whether its one key is a node, and it is to have a slot for each instead of hashing."""


class Reducer(Enum):
    COUNT = "count"
    SUM = "sum"
    AVG = "avg"
    MIN = "min"
    MAX = "max"
    STDEV = "stdev"
    STDEV_P = "stdevp"
    COLLECT = "collect"
    GATHER = "gather"
    """Like COLLECT, but it keeps nulls."""
    PERCENTILE_CONT = "percentilecont"
    PERCENTILE_DISC = "percentiledisc"
    HASH_SET = "hashSet"
    """An integer that stands for the values, nulls too, in `Op.IN_HASH_SET`."""


@dataclass(frozen=True, slots=True)
class Reduction:
    """An aggregate over the values of `argument` that are not null, or over rows without one."""

    reducer: Reducer
    argument: Expr | None
    distinct: bool = False
    order: tuple[Expr, ...] = ()
    """What a collected list is sorted by. With `distinct`, the argument or one ordinal."""
    fraction: Expr | None = None
    """Of a percentile. The greatest in a group counts."""
    multiplicity: Expr | None = None
    """How many rows each stands for, in a sum or a mean."""


@dataclass(frozen=True, slots=True)
class Aggregate:
    """One row for each combination of `keys`. With no keys, one row even for no input."""

    input: Plan
    keys: tuple[Var, ...]
    reductions: tuple[Reduction, ...]
    results: tuple[Var, ...] = field(metadata=_BINDS)
    in_array: bool = False


@dataclass(frozen=True, slots=True)
class SortKey:
    value: Var
    descending: bool = False


@dataclass(frozen=True, slots=True)
class Sort:
    """Numbers rows in `ordinal` by their rank, and keeps `limit` of them after the first `skip`."""

    input: Plan
    keys: tuple[SortKey, ...]
    skip: Expr | None
    limit: Expr | None
    ordinal: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class TopKThreshold:
    """Drops some of the rows that `key` alone puts past the limit of the Sort that follows."""

    input: Plan
    key: SortKey
    skip: Expr | None
    limit: Expr
    is_shared: bool = False
    """Whether all threads raise one threshold, instead of one each."""


@dataclass(frozen=True, slots=True)
class Multiplicity:
    """Each row stands for `factor` times as many. Eager aggregation makes it a column."""

    input: Plan
    factor: Expr


@dataclass(frozen=True, slots=True)
class Limit:
    """Drops any `skip` rows, and keeps any `limit` of the rest."""

    input: Plan
    skip: Expr | None
    limit: Expr | None


@dataclass(frozen=True, slots=True)
class Apply:
    """Each input row with every row that `inner` gives for it, whose `values` become `results`."""

    input: Plan
    inner: Plan
    optional: bool
    """Keep a row for which there is none, with null results."""
    values: tuple[Var, ...]
    results: tuple[Var, ...] = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Union:
    """The rows of all `branches`, whose `values` become `results`.

    The input is a Start or a MultiSourceBfs.
    """

    input: Plan
    branches: tuple[Plan, ...]
    values: tuple[tuple[Var, ...], ...]
    results: tuple[Var, ...] = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class HashJoin:
    """Each input row with the `columns` of every row of `other` whose `other_keys` are its `keys`.

    Null joins nothing, but NaN joins NaN. `other` reads no outer row, so it runs once for a set of
    parameters.
    """

    input: Plan
    other: Plan
    keys: tuple[Expr, ...]
    other_keys: tuple[Expr, ...]
    columns: tuple[Var, ...] = field(metadata=_BINDS)
    matches: Var | None = field(default=None, metadata=_BINDS)
    """If given, an input row goes on just once, with the number of rows that it joins."""
    builds_input: bool = False
    """Whether the hash table holds the input, and not `other`."""
    is_shared: bool = False
    """Whether `other`, which then reads no parameter either, runs once for a whole batch."""


@dataclass(frozen=True, slots=True)
class Output:
    """The result, sorted by the ordinals `order`. `checks` may raise, rows or no rows."""

    input: Plan
    columns: tuple[Var, ...]
    order: tuple[Var, ...] = ()
    checks: tuple[Expr, ...] = ()


Relational = Unwind | Filter | Project | Distinct | Aggregate | Sort | Limit
"""The operators that the host has too."""
Matching = (
    Match
    | Scan
    | EdgeScan
    | IndexScan
    | EdgeIndexScan
    | NodeKeySeek
    | Expand
    | ExpandInto
    | Intersect
    | VarLengthExpand
    | MultiSourceBfs
    | BfsNodes
    | BfsEdges
)
Calling = RunProcedure | AlgorithmResult | ProcedureResult
ROW_BY_ROW = (Match, Unwind, Filter, Project, Apply, Multiplicity)
"""What these give for one input row does not depend on the others."""
Step = (
    Matching
    | Calling
    | HashJoin
    | Apply
    | Union
    | Relational
    | TopKThreshold
    | Multiplicity
    | Output
)
Plan = Start | Step


def arguments(plan: Plan) -> Iterator[tuple[str, Any]]:
    """An operator's fields, apart from its input."""
    return ((f.name, getattr(plan, f.name)) for f in fields(plan) if f.name != "input")


def operands(plan: Plan) -> list[Any]:
    return [value for _, value in arguments(plan)]


def binds(plan: Plan) -> frozenset[Var]:
    if isinstance(plan, Match):
        return reads(plan.nodes, [link.columns for link in plan.links])
    return reads([getattr(plan, f.name) for f in fields(plan) if f.metadata.get("binds")])


def kept(values: Iterable[T], results: Iterable[Var], wanted: frozenset[Var]) -> list[T]:
    """The `values` whose results something reads."""
    return [value for value, result in zip(values, results, strict=True) if result in wanted]


def subplans(plan: Plan, wanted: frozenset[Var]) -> list[tuple[Plan, frozenset[Var]]]:
    """The plans inside an operator, each with the columns that it must give."""
    match plan:
        case Apply():
            return [(plan.inner, frozenset(kept(plan.values, plan.results, wanted)))]
        case Union():
            given = (frozenset(kept(values, plan.results, wanted)) for values in plan.values)
            return list(zip(plan.branches, given, strict=True))
        case HashJoin():
            return [(plan.other, wanted.intersection(plan.columns) | reads(plan.other_keys))]
        case RunProcedure() if plan.seeds:
            return [(plan.seeds, reads(plan.seed))]
    return []


def with_subplans(plan: Plan, plans: Sequence[Any]) -> Plan:
    match plan:
        case Apply():
            return replace(plan, inner=plans[0])
        case Union():
            return replace(plan, branches=tuple(plans))
        case HashJoin():
            return replace(plan, other=plans[0])
        case RunProcedure() if plan.seeds:
            return replace(plan, seeds=plans[0])
    return plan


def needs(plan: Plan, wanted: frozenset[Var]) -> frozenset[Var]:
    """The columns that an operator must be given if `wanted` are read after it."""
    match plan:
        case Project():
            used = reads(kept(plan.values, plan.results, wanted))
        case Aggregate():
            used = reads(plan.keys, kept(plan.reductions, plan.results, wanted))
        case HashJoin():
            used = reads(plan.keys)
        case Apply() | Union() | RunProcedure():
            used = frozenset().union(*(free(*inner) for inner in subplans(plan, wanted)))
        case _:
            used = reads(operands(plan))
    return (wanted | used) - binds(plan)


def wanted_after(operators: Sequence[Plan], wanted: frozenset[Var]) -> list[frozenset[Var]]:
    """For each operator of a chain, the columns that are read after it."""
    after = [wanted]
    for operator in operators[:0:-1]:
        after.append(needs(operator, after[-1]))
    return after[::-1]


def free(plan: Plan, wanted: frozenset[Var]) -> frozenset[Var]:
    """The columns of the outer row that a subquery reads."""
    for operator in reversed(chain(plan)):
        wanted = needs(operator, wanted)
    return wanted


def chain(plan: Plan) -> list[Plan]:
    """The operators of a plan, from its start to `plan` itself."""
    operators = [plan]
    while not isinstance(plan, Start):
        operators.append(plan := plan.input)
    return operators[::-1]


def fresh_numbers(plan: Plan) -> Iterator[int]:
    """Numbers for variables that the plan does not have."""
    return count(max((e.number for e in walk(plan) if isinstance(e, Var)), default=0) + 1)


def fresh_variables(plan: Plan) -> NewVar:
    numbers = fresh_numbers(plan)
    return lambda *about: Var(next(numbers), *about)


def linked(operators: Iterable[Any]) -> Plan:
    """The plan that passes rows through `operators` in turn."""
    plan: Plan = Start()
    for operator in operators:
        plan = replace(operator, input=plan)
    return plan
