"""The first rows of a row pipeline: a chain's nodes, its edges or its paths."""

from __future__ import annotations

from graphreplay.common.errors import QueryError
from graphreplay.common.types import INTEGER, Entity, Kind
from graphreplay.frontend.gfql import columns, labelling
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import GfqlBuilder
from graphreplay.frontend.gfql.chains import lower_chain
from graphreplay.frontend.gfql.paths import Paths
from graphreplay.frontend.gfql.rows import Columns, keep_named
from graphreplay.frontend.gfql.tagged_ids import ENTITIES, IdTag, code, coded
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Null,
    Op,
    Var,
    case_when,
    id_of,
    is_present,
    test,
)
from graphreplay.plan.operators import Reducer, Reduction
from graphreplay.plan.patterns import Direction


def lower_tagged_ids(builder: GfqlBuilder, chain: s.Chain) -> tuple[Var, Var]:
    if chain.where:
        return Paths(builder, chain).facts()
    return lower_chain(builder, chain)


def lower_table(builder: GfqlBuilder, chain: s.Chain | None, rows: s.RowSource | None) -> Columns:
    """Extend the plan to the rows, in order, and give their columns."""
    kind = Kind.RELATIONSHIP if rows and rows.of_edges else Kind.NODE
    if chain is None:
        table = _whole(builder, kind)
    elif rows == s.RowSource() and any(step.name for step in chain.steps):
        return _paths(builder, chain)
    else:
        table = _subgraph(builder, chain, kind)
    if rows and rows.source:
        keep_named(builder, table, rows.source, kind)
    return table


def _columns(builder: GfqlBuilder, entity: Var) -> Columns:
    assert isinstance(entity.type, Entity)
    names = columns.names_of(builder.store, entity.type.kind)
    return {name: columns.value_of(builder.store, entity, name) or Null() for name in names}


def _whole(builder: GfqlBuilder, kind: Kind) -> Columns:
    if kind is Kind.RELATIONSHIP:
        step = s.EdgeStep(Direction.FORWARD, 0, True, False, False, None, None, None, None, None)
        anything = s.Chain((s.NodeStep(), s.NodeStep()), (step,))
        entity = Paths(builder, anything).links[0].edge
    else:
        builder.match([entity := builder.new_entity(kind, "node")], [], [])
    builder.set_order([id_of(entity)])
    return _columns(builder, entity)


def _paths(builder: GfqlBuilder, chain: s.Chain) -> Columns:
    """Each name has its node's key, and `name.column` for each column."""
    paths, table = Paths(builder, chain), Columns()
    for name, entity in paths.named.items():
        own = _columns(builder, entity)
        if entity in paths.nodes:
            table[str(name)] = columns.key_of(builder.store, entity)
        table |= {f"{name}.{column}": value for column, value in own.items()}
    if not table:
        raise QueryError("rows() needs a name on a node step, or on an edge step of one hop")
    steps = (link.right if link.repeat else link.edge for link in paths.links)
    builder.set_order(map(id_of, [paths.nodes[0], *steps]))
    return table


def _subgraph(builder: GfqlBuilder, chain: s.Chain, kind: Kind) -> Columns:
    """Group the facts by entity, as the host does for a chain that ends in a subgraph."""
    fact, hop = lower_tagged_ids(builder, chain)
    entity, shown = (
        builder.new_entity(kind, kind.value),
        IdTag.NODE if kind is Kind.NODE else IdTag.EDGE,
    )
    is_edge = _states(fact, code(IdTag.EDGE, 0), code(IdTag.MATCH, 0))
    builder.filter(is_edge if kind is Kind.RELATIONSHIP else test(Op.NOT, is_edge))
    number = Call(Op.MODULO, (fact, Const(ENTITIES, INTEGER)), INTEGER)
    builder.add(ops.Project, (Call(Op.CAST, (number,), entity.type),), (entity,))

    first = builder.new_integer("ordinal")
    totals = {first: Reduction(Reducer.MIN, fact)}
    added = Columns()
    for column in labelling.added_columns(chain, kind):
        hops = []
        for role, place in column.facts:
            here = _states(fact, code(role, place), code(role, place + 1))
            hops.append(builder.new_var(INTEGER, True, column.name))
            totals[hops[-1]] = Reduction(Reducer.MIN, case_when(here, hop, Null(INTEGER)))
        found = Call(Op.COALESCE, tuple(hops), INTEGER)
        added[column.name] = found if column.is_label else is_present(found)
    columns.refuse_keys(builder.store, kind, added)
    builder.aggregate([entity], totals)
    builder.filter(test(Op.LESS, first, coded(IdTag(shown + 1), 0)))
    builder.level.order = (first,)
    return labelling.arranged(_columns(builder, entity), added, kind)


def _states(fact: Var, start: int, end: int) -> Expr:
    from_start = test(Op.AT_MOST, Const(start, INTEGER), fact)
    return test(Op.AND, from_start, test(Op.LESS, fact, Const(end, INTEGER)))
