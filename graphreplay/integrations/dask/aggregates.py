"""One query: an aggregate in parts where its plan allows, and anything else on one worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from graphreplay.api.graph import Graph
from graphreplay.api.prepared import statement_of
from graphreplay.api.statement import Params, PreparedStatement
from graphreplay.common.deadline import within
from graphreplay.common.errors import OutOfTimeError, QueryError, held_warnings, warn
from graphreplay.common.limits import bounded_depth
from graphreplay.common.types import Type
from graphreplay.functions.regex import NeedsHost
from graphreplay.integrations.dask.jobs import Cluster
from graphreplay.optimizer import partial_aggregation
from graphreplay.optimizer.fragments import ROWS
from graphreplay.optimizer.partial_aggregation import RANGE, NotSplittableError, Split
from graphreplay.plan.builder import LogicalPlan
from graphreplay.plan.operators import Output
from graphreplay.results.data import Trace
from graphreplay.results.result import Result, data_of
from graphreplay.runtime.parameter_sets import snapshot

PARTS_PER_WORKER = 4
"""Ranges of nodes differ in their work, but each part scans all nodes and has groups to merge."""

_splits: WeakKeyDictionary[PreparedStatement, dict[tuple[Type, ...], Split | None]] = (
    WeakKeyDictionary()
)


@dataclass(frozen=True)
class _QueryCall:
    text: str
    params: Params | None
    timeout: float | None
    strict: bool


@dataclass(frozen=True)
class _SharedPlan:
    """One worker makes it for all, as a GPU and a CPU might not choose the same first scan."""

    call: _QueryCall
    split: Split
    values: Mapping[str, Any]
    """Those of the parameters, and the one time that the query takes for now."""
    ranges: list[tuple[int, int]]


@dataclass(frozen=True)
class _PartialGroups:
    records: list[list[Any]]
    """As ROWS takes them."""
    trace: Trace


def query(
    cluster: Cluster,
    text: str,
    params: Params | None,
    timeout: float | None,
    strict: bool,
    split: bool,
) -> Result:
    call = _QueryCall(text, snapshot(params), timeout, strict)
    workers = cluster.size() if split else 1
    answer: Result | _SharedPlan = cluster.ask(_plan_or_run, call, workers)
    if isinstance(answer, Result):
        return answer
    parts = cluster.start([cluster.job(_part, answer, bounds) for bounds in answer.ranges])
    try:
        merged: Result = cluster.ask(_merge, answer, inputs=parts)
    finally:
        for part in parts:
            part.release()
    return merged


def explain(graph: Graph, text: str, params: Params | None, workers: int) -> str:
    statement = statement_of(graph.prepare(text))
    with held_warnings():  # those of wrong guesses would mislead
        planned = statement.compile(statement.guessed_types(params)).plan
        described = graph.explain(text, params)
    try:
        node = partial_aggregation.split(planned, statement.store).node
        if workers == 1:
            raise NotSplittableError("there is no other")
    except NotSplittableError as reason:
        return f"Whole on one worker, because {reason}\n{described}"
    scan = f"the scan of {node.name}" if node.name.isidentifier() else "its first scan"
    return f"Split into {PARTS_PER_WORKER * workers} parts by {scan}, and merged\n{described}"


def _whole(graph: Graph, call: _QueryCall) -> Result:
    return graph.query(call.text, call.params, timeout=call.timeout, strict=call.strict)


def _plan_or_run(graph: Graph, call: _QueryCall, workers: int) -> Result | _SharedPlan:
    if workers == 1:
        return _whole(graph, call)
    statement = statement_of(graph.prepare(call.text))
    values = statement.values_of(call.params)
    known, types = _splits.setdefault(statement, {}), statement.types_of(values)
    if types not in known:
        planned = statement.compile(types).plan
        try:
            with bounded_depth():
                known[types] = partial_aggregation.split(planned, statement.store)
        except NotSplittableError:
            known[types] = None
    if (split := known[types]) is None:
        return _whole(graph, call)
    by_name = dict(zip(statement.names, values, strict=True))
    ranges = split.ranges(statement.store, PARTS_PER_WORKER * workers)
    return _SharedPlan(call, split, by_name, ranges)


def _part(
    graph: Graph, plan: _SharedPlan, bounds: tuple[int, int]
) -> _PartialGroups | NotSplittableError:
    try:
        result = _launch(graph, plan, plan.split.part, dict(zip(RANGE, bounds, strict=True)))
        if len(result) > partial_aggregation.MOST_GROUPS:
            raise NotSplittableError(f"a part has over {partial_aggregation.MOST_GROUPS:,} groups")
        records = [[*row, None] for row in zip(*data_of(result).host_values(), strict=True)]
    except (QueryError, NeedsHost, NotSplittableError) as error:
        return _reason(error)
    return _PartialGroups(records, data_of(result).trace)


def _merge(graph: Graph, plan: _SharedPlan, *parts: _PartialGroups | NotSplittableError) -> Result:
    """After an error the query runs whole. A partial sum can overflow where the whole does not."""
    done = [part for part in parts if isinstance(part, _PartialGroups)]
    reason = next((part for part in parts if isinstance(part, NotSplittableError)), None)
    if reason is None:
        try:
            records = [record for part in done for record in part.records]
            result = _launch(graph, plan, plan.split.merge, {ROWS: records})
        except (QueryError, NeedsHost, NotSplittableError) as error:
            reason = _reason(error)
        else:
            hits, *amounts = zip(data_of(result).trace, *(part.trace for part in done), strict=True)
            launches, preparing, spent = map(sum, amounts)
            data_of(result).trace = all(hits), launches, preparing, spent
            return result
    result = _whole(graph, plan.call)
    warn(f"The query was split and then run whole, because {reason}. split=False saves the try.")
    return result


def _launch(graph: Graph, plan: _SharedPlan, output: Output, extra: Mapping[str, Any]) -> Result:
    compiler = statement_of(graph.prepare(plan.call.text)).compiler
    values = {**plan.values, **extra}
    logical = LogicalPlan(output, plan.split.columns)
    compiled = compiler.compile(logical, tuple(values), text=plan.call.text)
    if not compiled.runner:
        raise NotSplittableError("part of it runs on the host")
    return within(plan.call.timeout, compiled.execute, tuple(values.values()), False, 0.0)


def _reason(error: Exception) -> NotSplittableError:
    """Why to run the query whole, which may need less memory too. Only time cannot be made up."""
    if isinstance(error, OutOfTimeError):
        raise error
    if isinstance(error, NeedsHost):
        return NotSplittableError("part of it runs on the host")
    return (
        error
        if isinstance(error, NotSplittableError)
        else NotSplittableError(f"a part failed ({error})")
    )
