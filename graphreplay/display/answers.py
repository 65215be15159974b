"""Results, batches of them and subgraphs, as tables and as networks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from graphreplay.common.drawing import Drawing
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.text import counted, duration, visible
from graphreplay.display.collector import (
    EDGES_PER_NODE,
    collect_result,
    collect_subgraph,
    may_hold_entities,
)
from graphreplay.display.network import Network
from graphreplay.display.page import Block, Line, Page, Picture, TableCell, TextTable, number_cell
from graphreplay.display.picture import PICTURE, draw_network
from graphreplay.display.styling import Medium, Options, styled
from graphreplay.display.values import cell
from graphreplay.results.batch import Numbers, Results, TaskResults, number_column, runs_of
from graphreplay.results.entities import entities_in
from graphreplay.results.result import Result, Stats, data_of
from graphreplay.results.subgraph import Subgraph, SubgraphData, subgraph_data
from graphreplay.storage.store import Store

_ROWS, _ALL_ROWS, _COLUMNS, _HEADER = 10, 20, 30, 40
"""Up to `_ALL_ROWS` rows are all shown, and of more the first `_ROWS`."""
_SMALL_ROWS, _SMALL_NODES = 500, 100
"""An answer within both is drawn without being asked."""
_TOO_LARGE = "This is large, so call draw() or explore() to see it as a network."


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


def network_of(answer: Result | Subgraph, options: Options, medium: Medium) -> Network:
    options.check(medium)
    if isinstance(answer, Subgraph):
        return styled(collect_subgraph(answer, options.limit), options, medium)
    return styled(collect_result(answer, options.limit), options, medium)


def _automatic_drawing(result: Result) -> Drawing | Line | None:
    if not may_hold_entities(result):
        return None
    try:
        is_short = len(result) <= _SMALL_ROWS
        if not any(
            entities_in([*map(list, data_of(result).first(_SMALL_ROWS if is_short else _ROWS))])
        ):
            return None
        if is_short and (found := collect_result(result, _SMALL_NODES)).is_whole:
            return draw_network(styled(found, Options(_SMALL_NODES), PICTURE))
    except QueryError:  # the table says why
        return None
    return Line(_TOO_LARGE)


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
