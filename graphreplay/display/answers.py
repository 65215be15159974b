"""Results, batches of them and subgraphs, as tables and as networks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from graphreplay.common import types
from graphreplay.common.drawing import Drawing
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.text import counted, duration, visible
from graphreplay.common.types import Kind
from graphreplay.display.network import EDGES_PER_NODE, Caption, EntityCollector
from graphreplay.display.page import Block, Line, Page, Picture, TableCell, TextTable, number_cell
from graphreplay.display.values import cell
from graphreplay.functions.values import EntityRef
from graphreplay.results.batch import Numbers, Results, TaskResults, number_column, runs_of
from graphreplay.results.result import Result, Stats, data_of
from graphreplay.results.subgraph import Subgraph, SubgraphData, subgraph_data
from graphreplay.storage.store import Store

_ROWS, _ALL_ROWS, _COLUMNS, _HEADER = 10, 20, 30, 40
"""Up to `_ALL_ROWS` rows are all shown, and of more the first `_ROWS`."""
_SMALL_ROWS, _SMALL_NODES = 500, 100
"""An answer within both is drawn without being asked."""
_ROWS_PER_NODE = 30
"""Rows can repeat their entities without end, so a drawing reads only so many for its limit."""
_TOO_LARGE = "This is large, so call draw() to see it as a network."


def result_page(result: Result) -> Page:
    count = len(result) if len(result) <= _ALL_ROWS else _ROWS
    line = Line(" · ".join([_shown_of(count, len(result), "row"), *_stats_text(result.stats)]))
    return Page([Picture(partial(_automatic_drawing, result)), _table(result, count), line])


def batch_page(results: Results) -> Page:
    rows: list[tuple[int, Store, dict[str, Any]]] = []
    notes, total = list[Block](), 0
    noun = "task" if isinstance(results, TaskResults) else "parameter set"
    try:
        total = len(sets := _set_numbers(results))
        first = Counter(sets[: total if total <= _ALL_ROWS else _ROWS].tolist())
        for number, count in first.items():
            result = results[number]
            own = zip(*data_of(result).first(count), strict=True)
            named = (dict(zip(result.columns, row, strict=True)) for row in own)
            rows += [(number, data_of(result).origin.store, row) for row in named]
    except QueryError as error:
        notes.append(Line(_one_line(error)))
    names = [*dict.fromkeys(name for _, _, row in rows for name in row)]
    cells = [
        [number_cell(number), *(cell(store, row.get(name)) for name in names[:_COLUMNS])]
        for number, store, row in rows
    ]
    for number, message in islice(results.failures.items(), 3):
        notes.append(Line(f"{noun.capitalize()} {number} failed: {_one_line(message)}"))
    parts = [
        counted(len(results), noun),
        *([f"{len(results.failures):,} failed"] if results.failures else []),
        _shown_of(len(rows), total, "row").lower(),
        *(_stats_text(results.stats) if results.stats else []),
    ]
    table = _cut_columns([number_column(names), *names], cells, _COLUMNS + 1)
    return Page([table, *notes, Line(" · ".join(parts))])


def _set_numbers(results: Results) -> Numbers:
    """For each row in order, the number of its set or task. Most of those may have no rows."""
    sets = np.concatenate([np.zeros(0, np.int64), *(numbers for _, numbers in runs_of(results))])
    return np.sort(sets[~np.isin(sets, list(results.failures))], kind="stable")


def subgraph_page(subgraph: Subgraph) -> Page:
    selection, rows, _ = subgraph_data(subgraph)
    if rows is not None:
        return result_page(rows)
    nodes, edges = len(selection.nodes.entities), len(selection.edges.entities)
    is_small = nodes <= _SMALL_NODES and edges <= EDGES_PER_NODE * _SMALL_NODES

    def automatic_drawing() -> Drawing | Line | None:
        return Line(_TOO_LARGE) if not is_small else subgraph.draw() if nodes else None

    blocks: list[Block] = [Picture(automatic_drawing)]
    first = Subgraph(SubgraphData(selection.first(_ROWS // 2)), subgraph.stats)
    for noun, total in (("node", nodes), ("edge", edges)):
        blocks.append(Line(_shown_of(min(total, _ROWS // 2), total, noun), is_heading=True))
        try:
            blocks += [_table(getattr(first, f"{noun}s"), _ROWS)] if total else []
        except UnsupportedError as error:
            blocks.append(Line(_one_line(error)))
    return Page([*blocks, Line(" · ".join(_stats_text(subgraph.stats)))])


def draw_result(result: Result, caption: Caption, color: str | None, limit: int) -> Drawing:
    if not _may_be_drawn(result):
        raise ValueError(
            "there is nothing to draw: return nodes, relationships or paths, not their properties,"
            " or draw the Subgraph of a GFQL query"
        )
    collector = EntityCollector(data_of(result).origin.store, limit)
    is_whole = _collect(collector, result)
    return collector.draw(caption, color, _described(collector, result, is_whole))


def draw_subgraph(subgraph: Subgraph, caption: Caption, color: str | None, limit: int) -> Drawing:
    selection, rows, _ = subgraph_data(subgraph)
    if rows is not None:
        raise ValueError("there is nothing to draw: a row pipeline leaves rows, and no graph")
    collector = EntityCollector(selection.store, limit)
    selected = {Kind.NODE: selection.nodes, Kind.RELATIONSHIP: selection.edges}
    # Where only a part fits, that of the first edges hangs together, and the first nodes may not.
    for kind in [*selected][:: 1 if len(selection.nodes.entities) <= limit else -1]:
        first = selected[kind].entities[: EDGES_PER_NODE * limit].tolist()
        collector.add([EntityRef(kind, entity) for entity in first])
    is_whole = True
    for kind, own in selected.items():
        drawn = [*(collector.nodes if kind is Kind.NODE else collector.edges)]
        places = np.flatnonzero(np.isin(own.entities, [ref.entity for ref in drawn]))
        refs = [EntityRef(kind, entity) for entity in own.entities[places].tolist()]
        is_whole &= len(places) == len(own.entities)
        for name, column in (own.before | own.after).items():
            values = zip(refs, column.take(places).to_pylist(), strict=True)
            collector.added.setdefault(name, {}).update(values)
    description = collector.summary()
    if not is_whole:
        totals = " and ".join(f"{len(own.entities):,}" for own in selected.values())
        description = f"The first {description}, of {totals}. Raise limit= to see more."
    return collector.draw(caption, color, description)


def _may_be_drawn(result: Result) -> bool:
    return any(map(types.may_hold_entities, data_of(result).types()))


def _collect(collector: EntityCollector, result: Result) -> bool:
    """Whether it took everything."""
    most = _ROWS_PER_NODE * collector.limit
    return (
        all(map(collector.add, zip(*data_of(result).first(most), strict=True)))
        and len(result) <= most
    )


def _described(collector: EntityCollector, result: Result, is_whole: bool) -> str:
    if not is_whole:
        rows = counted(len(result), "row")
        return f"The first {collector.summary()} in {rows}. Raise limit= to see more."
    if len(collector.nodes) > 1 and not collector.edges:
        return (
            f"{counted(len(collector.nodes), 'node')}. Return relationships or paths to see links."
        )
    return collector.summary()


def _automatic_drawing(result: Result) -> Drawing | Line | None:
    if not _may_be_drawn(result):
        return None
    collector = EntityCollector(data_of(result).origin.store, _SMALL_NODES)
    try:
        if len(result) <= _SMALL_ROWS and _collect(collector, result):
            description = _described(collector, result, is_whole=True)
            return collector.draw(None, None, description) if collector.nodes else None
        collector.add(data_of(result).first(_ROWS) if not collector.nodes else None)
    except QueryError:  # the table says why
        return None
    return Line(_TOO_LARGE) if collector.nodes else None


def _table(result: Result, count: int) -> Block:
    try:
        columns = data_of(result).first(count)[:_COLUMNS]
    except QueryError as error:
        return Line(_one_line(error))
    store = data_of(result).origin.store
    rows = [[cell(store, value) for value in row] for row in zip(*columns, strict=True)]
    return _cut_columns(result.columns, rows, _COLUMNS)


def _cut_columns(names: Sequence[str], rows: list[list[TableCell]], most: int) -> TextTable:
    headers = [visible(name, _HEADER) for name in names[:most]]
    if len(names) <= most:
        return TextTable(headers, rows)
    more = TableCell("…", is_faint=True)
    return TextTable([*headers, f"{len(names) - most:,} more"], [[*row, more] for row in rows])


def _shown_of(shown: int, total: int, noun: str) -> str:
    return counted(total, noun) if shown == total else f"First {shown} of {counted(total, noun)}"


def _stats_text(stats: Stats) -> list[str]:
    prepare, run = stats.timings["prepare"], stats.timings["run"]
    return [
        f"{duration(run)} on {stats.device}",
        "cache hit" if stats.cache_hit else f"cache miss, {duration(prepare)} to prepare",
        *([counted(stats.launches, "launch", "launches")] if stats.launches != 1 else []),
        *([counted(stats.host_operators, "host operator")] if stats.host_operators else []),
    ]


def _one_line(message: object) -> str:
    return visible(" ".join(str(message).split()), 200)
