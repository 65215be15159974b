"""A hop whose rows are only counted, as its source's degree less the relationships used already."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.common.types import INTEGER, Entity, Kind
from graphreplay.optimizer.cardinality import Hop
from graphreplay.plan.expressions import (
    Call,
    Degree,
    Expr,
    InTables,
    Op,
    Var,
    case_when,
    integer,
    negated,
    test,
)
from graphreplay.plan.patterns import tables_of
from graphreplay.storage.store import AdjacencyList


def differs_from(predicate: Expr, edge: Var) -> Var | None:
    """The relationship that `edge` must not be, if that is all that `predicate` says."""
    match predicate:
        case Call(op=Op.NOT, args=(Call(op=Op.EQUAL, args=(Var() as a, Var() as b)),)):
            return b if a == edge != b else a if b == edge != a else None
    return None


def degree_without(hop: Hop, used: Sequence[Hop]) -> Expr:
    """Two of the hops `used` may have taken one relationship, which then counts once."""
    degree: Expr = Degree(hop.source, None, hop.adj_lists)
    for position, earlier in enumerate(used):
        is_on = test(Op.OR, *(_is_on(earlier, adj_list, hop.source) for adj_list in hop.adj_lists))
        is_new = (negated(test(Op.EQUAL, earlier.edge, other.edge)) for other in used[:position])
        taken = case_when(test(Op.AND, is_on, *is_new), integer(1), integer(0))
        degree = Call(Op.SUBTRACT, (degree, taken), INTEGER)
    return degree


def _is_on(earlier: Hop, adj_list: AdjacencyList, node: Var) -> Expr:
    """Whether its relationship is among those that `adj_list` has for `node`."""
    op = Op.START_NODE if adj_list.forward else Op.END_NODE
    end: Expr = Call(op, (earlier.edge,), Entity(Kind.NODE, ()))
    if stored := earlier.forward:
        end = stored.source if adj_list.forward else stored.target
    tables = {node: adj_list.source_table, earlier.edge: adj_list.edge_table}
    in_tables = (InTables(var, (n,)) for var, n in tables.items() if tables_of(var) != (n,))
    return test(Op.AND, test(Op.EQUAL, end, node), *in_tables)
