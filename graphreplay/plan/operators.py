"""The operators of a logical plan. A physical plan has all but Match, and `physical.py`'s too.

A plan describes one scope: one set of parameters, or in a subquery one outer row. Grouping,
DISTINCT, sorting and limits all hold within a scope, and code generation keys them by scope.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.patterns import Link
from graphreplay.plan.procedures import Algorithm, Procedure
from graphreplay.storage.projections import Projection
from graphreplay.storage.store import AdjacencyList

BINDS = {"binds": True}
"""Marks a field whose variables the operator gives values to, instead of reading them."""


@dataclass(frozen=True, slots=True)
class Start:
    """One row for the scope. In a subquery, it has the columns of the outer row."""


@dataclass(frozen=True, slots=True)
class Step:
    """Any operator but Start."""

    input: Plan


Plan = Start | Step


@dataclass(frozen=True, slots=True)
class Match(Step):
    """Each input row with every match of a pattern, whose parts are in no order.

    A match binds `nodes` and uses no relationship in two `links` that overlap.
    Its other variables are known.
    """

    nodes: tuple[Var, ...] = field(metadata=BINDS)
    links: tuple[Link, ...]
    predicates: tuple[Expr, ...]
    """Those that can raise see only rows that pass all the others, and do so in this order."""
    by_key: tuple[tuple[Var, Expr], ...] = ()
    """The nodes that a predicate finds by the key of one table, each with that key."""


@dataclass(frozen=True, slots=True)
class NodeKeySeek(Step):
    """Each input row with the node, if any, that has `key` in each of `tables`."""

    key: Expr
    tables: tuple[int, ...]
    node: Var = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class Unwind(Step):
    """Each input row with every item of a list."""

    items: Expr
    item: Var = field(metadata=BINDS)
    index: Var | None = field(default=None, metadata=BINDS)


@dataclass(frozen=True, slots=True)
class MultiSourceBfs(Step):
    """Searches breadth first from the `seed` of all input rows together, for up to `max_hops` hops.

    It gives one row with no columns. BfsNodes, BfsEdges and NodeState read its result, by `number`.
    Each step goes from `tail` over `edge` to `head` at some `hop`, if `predicate` holds.
    """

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
    tail: Var = field(metadata=BINDS)
    edge: Var = field(metadata=BINDS)
    head: Var = field(metadata=BINDS)
    hop: Var = field(metadata=BINDS)
    level: Var = field(metadata=BINDS)
    """The hop at which a BFS along stored adjacency lists first took the relationship."""


@dataclass(frozen=True, slots=True)
class BfsNodes(Step):
    """A row for each node of a BFS, seeds included. The input is a MultiSourceBfs or a Start."""

    bfs: int
    node: Var = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class BfsEdges(Step):
    """A row for each relationship of a BFS. The input is a MultiSourceBfs or a Start."""

    bfs: int
    tail: Var = field(metadata=BINDS)
    edge: Var = field(metadata=BINDS)
    head: Var = field(metadata=BINDS)
    level: Var = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class RunProcedure(Step):
    """Runs an algorithm or a user's procedure over the nodes of `tables`, once for a set of
    parameters, and then passes its input on. An AlgorithmResult or a ProcedureResult reads what it
    gave, by `number`.

    For each of `roles`, such as "seeds", a plan in `selections` gives the entities that have it,
    in a column of `selected`. It reads an outer row only where there is just one.
    """

    number: int
    algorithm: Algorithm | Procedure
    tables: tuple[int, ...]
    edge_tables: tuple[int, ...]
    projections: tuple[Projection, ...]
    """An algorithm's `out`, and its `in` if that is another."""
    given: tuple[str, ...]
    """The options that the call has, and the optional columns that it yields."""
    settings: tuple[Expr, ...]
    roles: tuple[str, ...]
    selections: tuple[Plan, ...]
    selected: tuple[Var, ...]


@dataclass(frozen=True, slots=True)
class AlgorithmResult(Step):
    """Each of an algorithm's rows for `node`. Optional columns that it lacks come last."""

    number: int
    algorithm: Algorithm
    node: Var
    results: tuple[Var, ...] = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class ProcedureResult(Step):
    """Adds what a user's procedure gave for a node or a relationship."""

    number: int
    entity: Var
    results: tuple[Var, ...] = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class Filter(Step):
    predicate: Expr


@dataclass(frozen=True, slots=True)
class Project(Step):
    """Adds the columns `results`. Columns that nothing reads any more fall away by themselves."""

    values: tuple[Expr, ...]
    results: tuple[Var, ...] = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class Distinct(Step):
    """One row for each combination of `keys`, passed on as soon as it is seen."""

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
    """What a collected list is sorted by. With `distinct`, one ordinal."""
    fraction: Expr | None = None
    """Of a percentile. The greatest in a group counts."""
    multiplicity: Expr | None = None
    """How many rows each stands for, in a sum or a mean."""


@dataclass(frozen=True, slots=True)
class Aggregate(Step):
    """One row for each combination of `keys`. With no keys, one row even for no input."""

    keys: tuple[Var, ...]
    reductions: tuple[Reduction, ...]
    results: tuple[Var, ...] = field(metadata=BINDS)
    in_array: bool = False


@dataclass(frozen=True, slots=True)
class SortKey:
    value: Var
    descending: bool = False


@dataclass(frozen=True, slots=True)
class Sort(Step):
    """Numbers rows in `ordinal` by their rank, and keeps `limit` of them after the first `skip`."""

    keys: tuple[SortKey, ...]
    skip: Expr | None
    limit: Expr | None
    ordinal: Var = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class Limit(Step):
    """Drops any `skip` rows, and keeps any `limit` of the rest."""

    skip: Expr | None
    limit: Expr | None


@dataclass(frozen=True, slots=True)
class Apply(Step):
    """Each input row with every row that `inner` gives for it, whose `values` become `results`."""

    inner: Plan
    optional: bool
    """Keep a row for which there is none, with null results."""
    values: tuple[Var, ...]
    results: tuple[Var, ...] = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class Union(Step):
    """The rows of all `branches`, whose `values` become `results`.

    The input is a Start or a MultiSourceBfs.
    """

    branches: tuple[Plan, ...]
    values: tuple[tuple[Var, ...], ...]
    results: tuple[Var, ...] = field(metadata=BINDS)


@dataclass(frozen=True, slots=True)
class Output(Step):
    """The result, sorted by the ordinals `order`. `checks` may raise, rows or no rows."""

    columns: tuple[Var, ...]
    order: tuple[Var, ...] = ()
    checks: tuple[Expr, ...] = ()


Relational = Unwind | Filter | Project | Distinct | Aggregate | Sort | Limit
"""The operators that the host has too."""
Calling = RunProcedure | AlgorithmResult | ProcedureResult
