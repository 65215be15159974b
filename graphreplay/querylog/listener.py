"""The query log, as a graph's listener. `Graph.record` reaches it through `common/hooks.py`."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial, reduce
from operator import or_
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import pyarrow as pa

from graphreplay.api.graph import Graph, listener_slot, run_gfql, run_tasks, run_text, store_of
from graphreplay.api.listening import NO_LISTENER, Arguments
from graphreplay.api.prepared import Prepared, statement_of
from graphreplay.api.statement import PreparedStatement
from graphreplay.common.errors import QueryError
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.plan.operators import Output
from graphreplay.querylog import answers
from graphreplay.querylog.answers import AnswerTable
from graphreplay.querylog.digests import Digest, RowFingerprints
from graphreplay.querylog.log import LogEntry, Outcome
from graphreplay.querylog.nondeterminism import infer
from graphreplay.querylog.query_text import used_parameters
from graphreplay.querylog.recorder import LoggedCall, Recorder, held
from graphreplay.querylog.rule import Rule
from graphreplay.querylog.values import Json, UnloggableError, encode
from graphreplay.results.batch import Results
from graphreplay.results.result import Result
from graphreplay.results.subgraph import Subgraph, subgraph_data
from graphreplay.runtime import futures
from graphreplay.runtime.parameter_sets import DeviceParameter, ParameterBatch, snapshot

T = TypeVar("T")

_attaching = threading.Lock()
_signature = cache(inspect.signature)


class _LogListener(list[Recorder]):
    """The logs that are recording one graph."""

    def __call__(self, function: Callable[[*Arguments], T], /, *args: *Arguments) -> T:
        with held([log for log in tuple(self) if log not in _in_call.get()]) as recorders:
            if not recorders:
                return function(*args)
            (_, target), *named = _signature(function).bind(*args).arguments.items()
            return cast(T, _HANDLERS[function](recorders, target, **dict(named)))


@contextmanager
def recording(graph: Graph, path: str | os.PathLike[str]) -> Iterator[None]:
    slot, recorder = listener_slot(graph), Recorder(path, graph.device)
    with _attaching:
        logs = slot.call = slot.call if isinstance(slot.call, _LogListener) else _LogListener()
        logs.append(recorder)
    try:
        yield
    finally:
        with _attaching:
            logs.remove(recorder)
            slot.call = logs or NO_LISTENER
        recorder.close()


# Each call of a graph, as it runs while it is recorded

Logs = Sequence[Recorder]
"""Those that are held open for a call."""

_in_call = ContextVar[Logs]("in a logged call", default=())
"""The logs that have the running call. They omit its inner calls, which its replay makes too."""
_DEFAULTS = {"timeout": None, "strict": False, "mode": "replay", "where": None, "output": None}
_RULES: WeakKeyDictionary[PreparedStatement, tuple[Sequence[Output], list[Rule]]] = (
    WeakKeyDictionary()
)


def _prepared_call(logs: Logs, statement: PreparedStatement, params: Any, **options: Any) -> Result:
    return _query(logs, statement.text, lambda: statement, params, options)


def _graph_query(logs: Logs, graph: Graph, text: str, params: Any, **options: Any) -> Result:
    """Parsing is part of this call, with its time and its errors."""
    return _query(logs, text, lambda: statement_of(graph.prepare(text)), params, options)


def _query(
    logs: Logs,
    text: str,
    statement: Callable[[], PreparedStatement],
    params: Any,
    options: dict[str, Any],
) -> Result:
    def outcome_of(result: Result) -> Outcome:
        return Outcome(digests=(_digest(answers.of_result(result), statement()),))

    call = _call("query", text, options)
    call.note("params", partial(_params, params, text))
    return _run(logs, call, lambda: statement().run(params, **options), outcome_of)


def _submit(
    logs: Logs, statement: PreparedStatement, params: Any, **options: Any
) -> futures.Pending:
    """It belongs to the logs that are open now, however late it runs."""
    with ExitStack() as stack:
        logs = stack.enter_context(held(logs))
        pending = futures.submit(
            partial(_prepared_call, logs, statement, snapshot(params), **options)
        )
        holds = stack.pop_all()
    pending.add_done_callback(lambda _: holds.close())
    return pending


def _many(logs: Logs, statement: PreparedStatement, params: Any, **options: Any) -> Results:
    call, read = _call("many", statement.text, options), list[ParameterBatch]()
    is_table = isinstance(params, Mapping | str) or hasattr(params, "__arrow_c_stream__")
    if isinstance(params, Iterable) and not is_table:
        params = params if isinstance(params, list | tuple) else [*map(snapshot, params)]
        call.note("sets", lambda: [_params(one, statement.text) for one in params])
    else:  # a table may be a stream, so it is logged as it has been read
        call.note_later("sets", partial(_table, read))

    def run() -> Results:
        read.append(statement.sets_of(params))
        return statement.many(read[0], **options)

    def outcome_of(results: Results) -> Outcome:
        digest = _digest(answers.of_many(results), statement)
        return Outcome(digests=(digest,), failed=tuple(results.failures))

    return _run(logs, call, run, outcome_of)


def _run_all(logs: Logs, graph: Graph, tasks: Iterable[Any], **options: Any) -> Results:
    call = _call("run_all", None, options)
    if isinstance(tasks, Iterable) and not isinstance(tasks, list | tuple):
        tasks = [*map(_snapshot_task, tasks)]
    call.note("tasks", lambda: [_task(graph, *task) for task in tasks])

    def outcome_of(results: Results) -> Outcome:
        texts = [
            query if isinstance(query, str) else statement_of(query).text for query, _ in tasks
        ]
        by_text: dict[str, list[PreparedStatement]] = {text: [] for text in texts}
        for query in dict.fromkeys(query for query, _ in tasks):
            with suppress(QueryError):  # a text that is wrong has no rows
                statement = statement_of(graph.prepare(query) if isinstance(query, str) else query)
                by_text[statement.text].append(statement)
        tables = zip(answers.of_tasks(results, texts), by_text.values(), strict=True)
        digests = (_digest(rows, *statements) for rows, statements in tables)
        return Outcome(digests=tuple(digests), failed=tuple(results.failures))

    return _run(logs, call, partial(run_tasks, graph, tasks, **options), outcome_of)


def _gfql(logs: Logs, graph: Graph, query: Any, **options: Any) -> Subgraph:
    def outcome_of(subgraph: Subgraph) -> Outcome:
        plan = subgraph_data(subgraph).plan
        rules = infer(plan, stable=True).rule if plan else Rule(), Rule()
        parts = zip(answers.of_subgraph(subgraph), rules, strict=True)
        return Outcome(digests=tuple(RowFingerprints(rows, rule).digest() for rows, rule in parts))

    run = partial(run_gfql, graph, query, **options)
    return _run(logs, _call("gfql", query, options), run, outcome_of)


_HANDLERS: dict[Callable[..., Any], Callable[..., Any]] = {
    run_text: _graph_query,
    run_tasks: _run_all,
    run_gfql: _gfql,
    PreparedStatement.run: _prepared_call,
    PreparedStatement.submit: _submit,
    PreparedStatement.many: _many,
}
"""For each function that a listener sees, what runs it and logs it."""


def _call(name: str, query: Any, options: dict[str, Any]) -> LoggedCall:
    call = LoggedCall(name)
    call.note("query", partial(encode, query))
    for option, value in options.items():
        if value is not _DEFAULTS[option] and not (option == "mode" and value == "replay"):
            call.note(option, partial(encode, value))
    return call


def _run(
    logs: Logs, call: LoggedCall, run: Callable[[], T], outcome_of: Callable[[T], Outcome]
) -> T:
    def log(entry: LogEntry) -> None:
        for recorder in logs:
            recorder.write(entry)

    token = _in_call.set((*_in_call.get(), *logs))
    try:
        return call.run(run, outcome_of, log)
    finally:
        _in_call.reset(token)


def _digest(rows: AnswerTable, *statements: PreparedStatement) -> Digest:
    """The rules must hold whichever of the statements' plans gave the rows."""
    if not (each := [_rules(statement) for statement in statements if statement.outputs]):
        if len(rows):
            raise UnloggableError("its plan was forgotten while it ran")
        return RowFingerprints(rows, Rule()).digest()
    rule, firm = (reduce(or_, rules) for rules in zip(*each, strict=True))
    digest = RowFingerprints(rows, rule).digest()
    return digest if firm == rule else replace(digest, firm=RowFingerprints(rows, firm).digest())


def _rules(statement: PreparedStatement) -> list[Rule]:
    """The rule, and the stricter one for `Digest.firm`."""
    outputs = statement.outputs
    known, rules = _RULES.get(statement, ((), []))
    if [*map(id, known)] != [*map(id, outputs)]:
        rules = [
            reduce(or_, (infer(output, firm=firm).rule for output in outputs))
            for firm in (False, True)
        ]
        _RULES[statement] = outputs, rules
    return rules


def _params(params: Any, cypher: str) -> Json:
    if isinstance(params, Mapping):
        params = used_parameters(params, cypher)
    elif params is not None:
        params = []  # whatever they hold, the call fails for their not being a dict
    return encode(params)


def _table(read: list[ParameterBatch]) -> Json:
    if not read or read[0].failures:
        raise UnloggableError("the table of parameters has a fault")
    columns = {
        name: pa.array(column.memory.get(column.array))
        if isinstance(column, DeviceParameter)
        else column
        for name, column in read[0].columns.items()
        if name != NOW
    }
    return encode(columns or [{}] * read[0].count)


def _snapshot_task(task: Any) -> Any:
    is_pair = isinstance(task, list | tuple) and len(task) == 2
    return (task[0], snapshot(task[1])) if is_pair else task


def _task(graph: Graph, query: Any, params: Any) -> Json:
    if isinstance(query, str):
        return [str(query), _params(params, query)]
    if not isinstance(query, Prepared) or statement_of(query).store is not store_of(graph):
        raise UnloggableError("a task is not a query of this graph")
    return [statement_of(query).text, _params(params, statement_of(query).text)]
