"""The calls of a Graph, as they run while it is recording."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache, partial, reduce
from operator import or_
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import pyarrow as pa

from graphreplay.api.prepared import Mode, Prepared
from graphreplay.common.errors import QueryError
from graphreplay.frontend.cypher.binder import parameters_of
from graphreplay.frontend.cypher.parser import parse
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.plan.operators import Output
from graphreplay.querylog import answers
from graphreplay.querylog.answers import AnswerTable
from graphreplay.querylog.digests import Digest, Fingerprinted
from graphreplay.querylog.inference import infer
from graphreplay.querylog.log import LogEntry, Outcome
from graphreplay.querylog.recorder import LoggedCall, Recorder, held
from graphreplay.querylog.rules import Rule
from graphreplay.querylog.tap import Tap
from graphreplay.querylog.values import Json, UnloggableError, encode
from graphreplay.results.batch import Results
from graphreplay.results.result import Result
from graphreplay.results.subgraph import Subgraph
from graphreplay.runtime import futures
from graphreplay.runtime.parameter_sets import Resident, Sets, read_sets, snapshot

if TYPE_CHECKING:
    from graphreplay.api.graph import Graph

T = TypeVar("T")

_DEFAULTS = {"timeout": None, "strict": False, "mode": "replay", "where": None, "output": None}
_RULES: WeakKeyDictionary[Prepared, tuple[Sequence[Output], list[Rule]]] = WeakKeyDictionary()


def query(
    prepared: Prepared, params: Any, recorders: Sequence[Recorder] = (), **options: Any
) -> Result:
    def outcome_of(result: Result) -> Outcome:
        return Outcome(digests=(_digest(answers.of_result(result), prepared),))

    call = _call("query", prepared._text, options)
    call.note("params", partial(_params, params, prepared._text))
    run = partial(prepared, params, **options)
    return _run(prepared._tap, call, run, outcome_of, recorders)


def text(graph: Graph, cypher: str, params: Any, **options: Any) -> Result:
    """Parsing is part of this call, with its time and its errors."""

    def outcome_of(result: Result) -> Outcome:
        return Outcome(digests=(_digest(answers.of_result(result), graph.prepare(cypher)),))

    call = _call("query", cypher, options)
    call.note("params", partial(_params, params, cypher))
    run = partial(graph.query, cypher, params, **options)
    return _run(graph._tap, call, run, outcome_of)


def submit(prepared: Prepared, params: Any, **options: Any) -> futures.Pending:
    """It belongs to the logs that are open now, however late it runs."""
    with ExitStack() as stack:
        recorders = stack.enter_context(held(tuple(prepared._tap)))
        pending = futures.submit(partial(query, prepared, params, recorders, **options))
        holds = stack.pop_all()
    pending.add_done_callback(lambda _: holds.close())
    return pending


def many(prepared: Prepared, params: Any, timeout: float | None, mode: Mode) -> Results:
    call = _call("many", prepared._text, {"timeout": timeout, "mode": mode})
    is_table = isinstance(params, Mapping | str) or hasattr(params, "__arrow_c_stream__")
    read: list[Sets] = []
    if is_listed := isinstance(params, Iterable) and not is_table:
        params = params if isinstance(params, list | tuple) else [*map(snapshot, params)]
        call.note("sets", lambda: [_params(one, prepared._text) for one in params])

    def run() -> Results:
        started = perf_counter()
        read.append(read_sets(params, prepared._names, prepared._store.memory))
        return prepared._run_sets(read[0], timeout, mode, started)

    def outcome_of(results: Results) -> Outcome:
        digest = _digest(answers.of_many(results), prepared)
        return Outcome(digests=(digest,), failed=tuple(results.failures))

    if not is_listed:  # a table may be a stream, so it is logged as it has been read
        call.note_later("sets", partial(_table, read))
    return _run(prepared._tap, call, run, outcome_of)


def run_all(graph: Graph, tasks: Iterable[Any], timeout: float | None, mode: Mode) -> Results:
    call = _call("run_all", None, {"timeout": timeout, "mode": mode})
    if isinstance(tasks, Iterable) and not isinstance(tasks, list | tuple):
        tasks = [*map(_snapshot_task, tasks)]
    call.note("tasks", lambda: [_task(graph, *task) for task in tasks])

    def outcome_of(results: Results) -> Outcome:
        texts = [getattr(asked, "_text", asked) for asked, _ in tasks]
        by_text: dict[str, list[Prepared]] = {text: [] for text in texts}
        for asked in dict.fromkeys(asked for asked, _ in tasks):
            with suppress(QueryError):  # a text that is wrong has no rows
                prepared = graph.prepare(asked) if isinstance(asked, str) else asked
                by_text[prepared._text].append(prepared)
        tables = zip(answers.of_tasks(results, texts), by_text.values(), strict=True)
        digests = (_digest(rows, *queries) for rows, queries in tables)
        return Outcome(digests=tuple(digests), failed=tuple(results.failures))

    run = partial(graph.run_all, tasks, timeout=timeout, mode=mode)
    return _run(graph._tap, call, run, outcome_of)


def gfql(graph: Graph, chain: Any, **options: Any) -> Subgraph:
    def outcome_of(subgraph: Subgraph) -> Outcome:
        plan = subgraph._plan
        rules = infer(plan, stable=True).rule if plan else Rule(), Rule()
        parts = zip(answers.of_subgraph(subgraph), rules, strict=True)
        return Outcome(digests=tuple(Fingerprinted(rows, rule).digest() for rows, rule in parts))

    run = partial(graph.gfql, chain, **options)
    return _run(graph._tap, _call("gfql", chain, options), run, outcome_of)


def _call(name: str, asked: Any, options: dict[str, Any]) -> LoggedCall:
    call = LoggedCall(name)
    call.note("query", partial(encode, asked))
    for option, value in options.items():
        if value is not _DEFAULTS[option] and not (option == "mode" and value == "replay"):
            call.note(option, partial(encode, value))
    return call


def _run(
    tap: Tap,
    call: LoggedCall,
    run: Callable[[], T],
    outcome_of: Callable[[T], Outcome],
    recorders: Sequence[Recorder] = (),
) -> T:
    def log(entry: LogEntry) -> None:
        for recorder in holding:
            recorder.write(entry)

    with held(recorders or tuple(tap)) as holding, tap.muted():
        return call.run(run, outcome_of, log) if holding else run()


def _digest(rows: AnswerTable, *queries: Prepared) -> Digest:
    """The rules must hold whichever of the queries' plans gave the rows."""
    if not (each := [_rules(prepared) for prepared in queries if prepared._plans.outputs]):
        if len(rows):
            raise UnloggableError("its plan was forgotten while it ran")
        return Fingerprinted(rows, Rule()).digest()
    rule, firm = (reduce(or_, rules) for rules in zip(*each, strict=True))
    digest = Fingerprinted(rows, rule).digest()
    return digest if firm == rule else replace(digest, firm=Fingerprinted(rows, firm).digest())


def _rules(prepared: Prepared) -> list[Rule]:
    """The rule, and the firm one."""
    outputs = tuple(prepared._plans.outputs)
    known, rules = _RULES.get(prepared, ((), []))
    if [*map(id, known)] != [*map(id, outputs)]:
        rules = [
            reduce(or_, (infer(output, firm=firm).rule for output in outputs))
            for firm in (False, True)
        ]
        _RULES[prepared] = outputs, rules
    return rules


def _params(params: Any, cypher: str) -> Json:
    """Only those that the query reads: the others are no business of the log's."""
    if isinstance(params, Mapping):
        params = {name: params[name] for name in _parameters_in(cypher) if name in params}
    return encode(params)


@lru_cache(1024)
def _parameters_in(cypher: str) -> tuple[str, ...]:
    try:
        return tuple(parameters_of(parse(cypher)))
    except QueryError:
        return ()


def _table(read: list[Sets]) -> Json:
    if not read or read[0].failures:
        raise UnloggableError("the table of parameters has a fault")
    columns = {
        name: pa.array(column.memory.get(column.array)) if isinstance(column, Resident) else column
        for name, column in read[0].columns.items()
        if name != NOW
    }
    return encode(columns or [{}] * read[0].count)


def _snapshot_task(task: Any) -> Any:
    is_pair = isinstance(task, list | tuple) and len(task) == 2
    return (task[0], snapshot(task[1])) if is_pair else task


def _task(graph: Graph, asked: Any, params: Any) -> Json:
    if isinstance(asked, str):
        return [str(asked), _params(params, asked)]
    if not isinstance(asked, Prepared) or asked._store is not graph._store:
        raise UnloggableError("a task is not a query of this graph")
    return [asked._text, _params(params, asked._text)]
