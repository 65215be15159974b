"""Lowering: one stage of a query becomes a logical plan."""

from __future__ import annotations

from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import Convert, GfqlBuilder
from graphreplay.frontend.gfql.chains import Reach, lower_hop, lower_reach
from graphreplay.frontend.gfql.paths import PathRows, lower_path_rows
from graphreplay.frontend.gfql.row_pipeline import RowPipeline, lower_table, lower_tagged_ids
from graphreplay.frontend.gfql.tagged_ids import ID_COLUMN
from graphreplay.plan.builder import LogicalPlan
from graphreplay.plan.expressions import Var
from graphreplay.storage.store import Store

Plannable = s.Stage | s.HopCall | PathRows | Reach


def lower(stage: Plannable, store: Store, fold: bool) -> tuple[LogicalPlan, dict[str, Convert]]:
    """The plan, and for each of its parameters how to get it from a query's values.

    A hop and a reach give tagged ids, as does a stage with no row steps. The rest give tables.
    """
    builder = GfqlBuilder(store)
    return builder.finish(_lower(builder, stage, fold)), builder.converters


def _lower(builder: GfqlBuilder, stage: Plannable, fold: bool) -> dict[str, Var]:
    if isinstance(stage, PathRows):
        return lower_path_rows(builder, stage)
    if isinstance(stage, Reach):
        return {ID_COLUMN: lower_reach(builder, stage)}
    if isinstance(stage, s.HopCall):
        return _id_columns(*lower_hop(builder, stage), (stage.step,))
    if stage.chain and not stage.rows:
        return _id_columns(*lower_tagged_ids(builder, stage.chain), stage.chain.edges)
    rows = stage.rows[0] if isinstance(stage.rows[0], s.RowSource) else None
    table = lower_table(builder, stage.chain, rows)
    pipeline = RowPipeline(builder, table, rows.source if rows else None, fold)
    for step in stage.rows[bool(rows) :]:
        pipeline.add(step)
    held = builder.as_columns((value, name) for name, value in pipeline.columns.items())
    return dict(zip(pipeline.columns, held, strict=True))


def _id_columns(ids: Var, hop: Var, steps: tuple[s.EdgeStep, ...]) -> dict[str, Var]:
    return {ID_COLUMN: ids, "hop": hop} if any(step.labels for step in steps) else {ID_COLUMN: ids}
