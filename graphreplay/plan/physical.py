"""The operators that only the optimiser makes: access paths, hops, joins and their aids."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphreplay.plan.expressions import Expr, SemiJoinTest, Var
from graphreplay.plan.operators import BINDS, Plan, SortKey, Step
from graphreplay.plan.patterns import Joint, PathMode, RunningTotal, Selector
from graphreplay.storage.store import AdjacencyList


@dataclass(frozen=True, slots=True)
class Scan(Step):
    """Each input row with every node of `node`'s tables."""

    node: Var = field(metadata=BINDS)
    vectorised_filter: Expr | None = None
    """Comparisons that later filters imply. It may leave out nodes for which they are not true."""
    block_filter: Expr | None = None
    """The same, for whole blocks of rows by their least and greatest values."""


@dataclass(frozen=True, slots=True)
class EdgeScan(Step):
    """Each input row with every relationship of `edge`'s tables, in the order that they have."""

    source: Var = field(metadata=BINDS)
    edge: Var = field(metadata=BINDS)
    target: Var = field(metadata=BINDS)
    undirected: bool = False
    """Whether each but a self-loop gives a second row, with its ends exchanged."""
    vectorised_filter: Expr | None = None
    block_filter: Expr | None = None


@dataclass(frozen=True, slots=True)
class IndexScan(Step):
    """As Scan, but it leaves out most of the nodes whose property `name` is not `value`."""

    name: str
    value: Expr
    node: Var = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class EdgeIndexScan(Step):
    """As EdgeScan, but it leaves out most relationships whose property `name` is not `value`."""

    name: str
    value: Expr
    source: Var = field(metadata=BINDS)
    edge: Var = field(metadata=BINDS)
    target: Var = field(metadata=BINDS)
    undirected: bool = False


@dataclass(frozen=True, slots=True)
class Expand(Step):
    """One row per relationship on `adj_lists` from `source` to a node of `target`'s tables."""

    source: Var
    adj_lists: tuple[AdjacencyList, ...]
    edge: Var = field(metadata=BINDS)
    target: Var = field(metadata=BINDS)
    inline: int = 0
    """If not zero, it is a loop within the kernel, which should take at most so many iterations."""
    prefetch: bool = False
    edge_filter: Expr | None = None
    """It reads only `edge`. Once for a run, `adj_lists` are copied with only those that pass."""
    vectorised_filter: SemiJoinTest | None = None
    """A test of `target` that a later hop implies. It may leave out the rows that fail it."""


@dataclass(frozen=True, slots=True)
class ExpandInto(Step):
    """One row per relationship on `adj_lists` between two nodes that are both known."""

    source: Var
    target: Var
    adj_lists: tuple[AdjacencyList, ...]
    edge: Var = field(metadata=BINDS)
    edge_filter: Expr | None = None


@dataclass(frozen=True, slots=True)
class Intersect(Step):
    """One row per pair of `edges`, one from each of `sources`, that lead to the same `target`.

    Each input row walks the shorter of its two lists, and searches the other.
    """

    sources: tuple[Var, Var]
    adj_lists: tuple[tuple[AdjacencyList, ...], tuple[AdjacencyList, ...]]
    edges: tuple[Var, Var] = field(metadata=BINDS)
    target: Var = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class VarLengthExpand(Step):
    """Trails of `min_hops` to `max_hops` steps from `source`. A shortest one is never a cycle.

    Each step takes an `edge` from `tail` to `head`, for which `predicate` must hold.
    """

    selector: Selector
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
    tail: Var = field(metadata=BINDS)
    edge: Var = field(metadata=BINDS)
    head: Var = field(metadata=BINDS)
    target: Var | None = field(metadata=BINDS)
    trail: Var = field(metadata=BINDS)
    length: Var = field(metadata=BINDS)
    pull: tuple[AdjacencyList, ...] = ()
    """`adj_lists` reversed, if a level with a large frontier may pull instead of push."""
    is_listed: bool = False
    """Whether `predicate` reads copies of properties that are in the order of `adj_lists`."""
    is_vectorised: bool = False
    """Whether it is first tested for many of a node's relationships at once."""


@dataclass(frozen=True, slots=True)
class Transition:
    """One relationship of a segment, in the direction of the search."""

    adj_lists: tuple[AdjacencyList, ...]
    tail: Var
    edge: Var
    head: Var
    predicate: Expr | None
    pair_predicate: Expr | None
    """It holds unless this is the first iteration."""
    given: tuple[Var, ...]
    """The earlier elements that it reads or passes on. The one before it `keeps` their values."""
    keeps: tuple[Var, ...]


@dataclass(frozen=True, slots=True)
class Repetition:
    """A segment, in the direction of the search."""

    entry: Joint | None
    transitions: tuple[Transition, ...]
    least: Expr
    most: Expr
    count: Var
    totals: tuple[RunningTotal, ...]


@dataclass(frozen=True, slots=True)
class PathSearch(Step):
    """As VarLengthExpand, for any pattern, path mode and selector."""

    selector: Selector
    wanted: Expr | None
    mode: PathMode
    source: Var
    goal: Var | None
    repetitions: tuple[Repetition, ...]
    end_filter: Expr | None
    condition: Expr | None
    """It reads `trail`, and decides which paths the selector sees."""
    target: Var | None = field(metadata=BINDS)
    trail: Var = field(metadata=BINDS)
    length: Var = field(metadata=BINDS)
    variables: tuple[Var, ...] = field(metadata=BINDS)
    """Those of its repetitions, of which only the counts outlast the search."""
    is_listed: bool = False
    is_vectorised: bool = False


@dataclass(frozen=True, slots=True)
class HashJoin(Step):
    """Each input row with the `columns` of every row of `other` whose `other_keys` are its `keys`.

    Null joins nothing, but NaN joins NaN. `other` reads no outer row, so it runs once for a set of
    parameters.
    """

    other: Plan
    keys: tuple[Expr, ...]
    other_keys: tuple[Expr, ...]
    columns: tuple[Var, ...] = field(metadata=BINDS)
    matches: Var | None = field(default=None, metadata=BINDS)
    """If given, an input row goes on just once, with the number of rows that it joins."""
    builds_input: bool = False
    """Whether the hash table holds the input, and not `other`."""
    is_shared: bool = False
    """Whether `other`, which then reads no parameter either, runs once for a whole batch."""


@dataclass(frozen=True, slots=True)
class TopKThreshold(Step):
    """Drops some of the rows that `key` alone puts past the limit of the Sort that follows."""

    key: SortKey
    skip: Expr | None
    limit: Expr
    is_shared: bool = False
    """Whether all threads raise one threshold, instead of one each."""


@dataclass(frozen=True, slots=True)
class Multiplicity(Step):
    """Each row stands for `factor` times as many. Eager aggregation makes it a column."""

    factor: Expr


Matching = (
    Scan
    | EdgeScan
    | IndexScan
    | EdgeIndexScan
    | Expand
    | ExpandInto
    | Intersect
    | VarLengthExpand
    | PathSearch
    | HashJoin
)
"""What a Match becomes, together with NodeKeySeek and the relational operators."""
