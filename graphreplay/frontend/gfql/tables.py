"""The first rows of a row pipeline: a chain's nodes, its edges or its paths."""

from __future__ import annotations

from graphreplay.common.errors import QueryError
from graphreplay.common.types import INTEGER, Entity, Kind
from graphreplay.frontend.gfql import columns, labelling
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.chains import lower_chain
from graphreplay.frontend.gfql.lowering import Lowering, choose
from graphreplay.frontend.gfql.paths import Paths
from graphreplay.frontend.gfql.rows import Columns, keep_named
from graphreplay.frontend.gfql.tagged_ids import ENTITIES, IdTag, code, coded
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Call, Const, Expr, Null, Op, Var, is_present, test
from graphreplay.plan.operators import Reducer, Reduction
from graphreplay.plan.patterns import Direction


def lower_tagged_ids(lowering: Lowering, chain: s.Chain) -> tuple[Var, Var]:
    if chain.where:
        return Paths(lowering, chain).facts()
    return lower_chain(lowering, chain)


def lower_table(lowering: Lowering, chain: s.Chain | None, rows: s.RowSource | None) -> Columns:
    """Extend the plan to the rows, in order, and give their columns."""
    kind = Kind.RELATIONSHIP if rows and rows.of_edges else Kind.NODE
    if chain is None:
        table = _whole(lowering, kind)
    elif rows == s.RowSource() and any(step.name for step in chain.steps):
        return _paths(lowering, chain)
    else:
        table = _subgraph(lowering, chain, kind)
    if rows and rows.source:
        keep_named(lowering, table, rows.source, kind)
    return table


def _columns(lowering: Lowering, entity: Var) -> Columns:
    assert isinstance(entity.type, Entity)
    names = columns.names_of(lowering.store, entity.type.kind)
    return {name: columns.value_of(lowering.store, entity, name) or Null() for name in names}


def _in_order(lowering: Lowering, entities: list[Var]) -> None:
    numbers = ((Call(Op.ID, (entity,), INTEGER), "ordinal") for entity in entities)
    lowering.level.order = tuple(lowering.as_columns(numbers))


def _whole(lowering: Lowering, kind: Kind) -> Columns:
    if kind is Kind.RELATIONSHIP:
        step = s.EdgeStep(Direction.FORWARD, 0, True, False, False, None, None, None, None, None)
        anything = s.Chain((s.NodeStep(), s.NodeStep()), (step,))
        entity = Paths(lowering, anything).links[0].edge
    else:
        lowering.match([entity := lowering.entity(kind, "node")], [], [])
    _in_order(lowering, [entity])
    return _columns(lowering, entity)


def _paths(lowering: Lowering, chain: s.Chain) -> Columns:
    """Each name has its node's key, and `name.column` for each column."""
    paths, table = Paths(lowering, chain), Columns()
    for name, entity in paths.named.items():
        own = _columns(lowering, entity)
        if entity in paths.nodes:
            table[str(name)] = columns.key_of(lowering.store, entity)
        table |= {f"{name}.{column}": value for column, value in own.items()}
    if not table:
        raise QueryError("rows() needs a name on a node step, or on an edge step of one hop")
    steps = (link.right if link.repeat else link.edge for link in paths.links)
    _in_order(lowering, [paths.nodes[0], *steps])
    return table


def _subgraph(lowering: Lowering, chain: s.Chain, kind: Kind) -> Columns:
    """Group the facts by entity, as the host does for a chain that ends in a subgraph."""
    fact, hop = lower_tagged_ids(lowering, chain)
    entity, shown = (
        lowering.entity(kind, kind.value),
        IdTag.NODE if kind is Kind.NODE else IdTag.EDGE,
    )
    is_edge = _states(fact, code(IdTag.EDGE, 0), code(IdTag.MATCH, 0))
    lowering.keep(is_edge if kind is Kind.RELATIONSHIP else test(Op.NOT, is_edge))
    number = Call(Op.MODULO, (fact, Const(ENTITIES, INTEGER)), INTEGER)
    lowering.add(ops.Project, (Call(Op.CAST, (number,), entity.type),), (entity,))

    first = lowering.number("ordinal")
    totals = {first: Reduction(Reducer.MIN, fact)}
    added = Columns()
    for column in labelling.added_columns(chain, kind):
        hops = []
        for role, place in column.facts:
            here = _states(fact, code(role, place), code(role, place + 1))
            hops.append(lowering.new_var(INTEGER, True, column.name))
            totals[hops[-1]] = Reduction(Reducer.MIN, choose(here, hop, Null(INTEGER)))
        found = Call(Op.COALESCE, tuple(hops), INTEGER)
        added[column.name] = found if column.is_label else is_present(found)
    columns.refuse_keys(lowering.store, kind, added)
    lowering.add(ops.Aggregate, (entity,), tuple(totals.values()), tuple(totals))
    lowering.keep(test(Op.LESS, first, coded(IdTag(shown + 1), 0)))
    lowering.level.order = (first,)
    return labelling.arranged(_columns(lowering, entity), added, kind)


def _states(fact: Var, start: int, end: int) -> Expr:
    from_start = test(Op.AT_MOST, Const(start, INTEGER), fact)
    return test(Op.AND, from_start, test(Op.LESS, fact, Const(end, INTEGER)))
