"""Logging PyGraphistry's calls, whether they are accelerated or fall back."""

from __future__ import annotations

import json
import os
import re
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from itertools import count
from typing import Any

from graphreplay.integrations.pygraphistry.arguments import POSITIONAL
from graphreplay.integrations.pygraphistry.request import Plotter
from graphreplay.querylog import answers
from graphreplay.querylog.answers import AnswerTable
from graphreplay.querylog.digests import RowFingerprints
from graphreplay.querylog.log import LogEntry, Outcome
from graphreplay.querylog.query_text import used_parameters
from graphreplay.querylog.recorder import LoggedCall, Recorder, held
from graphreplay.querylog.rule import Order, Rule
from graphreplay.querylog.values import UnloggableError, encode

# A call that falls back has no plan, so its text must do.
_SORTS = re.compile(r"\border(?:_|(?:\s|\\[nrt])+)by\b", re.IGNORECASE)
_VARIES = re.compile(
    r"\b(?:rand|randomUUID|timestamp|(?:local)?(?:date)?time|date)(?:\.\w+)? ?\( ?\)", re.IGNORECASE
)


class PlotterRecorder(Recorder):
    """It numbers graphs by their frames, so that a call on an earlier answer can be replayed."""

    def __init__(self, path: str | os.PathLike[str], device: str) -> None:
        super().__init__(path, device)
        self._numbers: dict[tuple[object, ...], int] = {}
        self._next, self._numbering = count().__next__, threading.Lock()

    def add(self, entry: LogEntry, g: Plotter, answer: Plotter | None) -> None:
        with self._numbering:
            graph = self._numbers.get(_identity(g))
            graph = self._number(g) if graph is None else graph
            is_new = hasattr(answer, "_edges") and _identity(answer) not in self._numbers
            self.write(replace(entry, graph=graph, gives=self._number(answer) if is_new else None))

    def _number(self, g: Plotter) -> int:
        number = self._numbers[key := _identity(g)] = self._next()
        for frame in (g._nodes, g._edges):
            if hasattr(frame, "__weakref__"):  # another frame may come to have its address
                weakref.finalize(frame, self._numbers.pop, key, None).atexit = False
        return number


def _identity(g: Plotter) -> tuple[object, ...]:
    return id(g._nodes), id(g._edges), g._node, g._source, g._destination, g._edge


def record(
    recordings: Sequence[PlotterRecorder],
    method: str,
    g: Plotter,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    run: Callable[[], Plotter],
) -> Plotter:
    call, answered = LoggedCall(f"graphistry.{method}"), list[Plotter]()
    with call.or_unlogged():
        for name, value in _arguments(method, args, kwargs).items():
            value = value.value if name == "engine" and isinstance(value, Enum) else value
            call.entry.arguments[name] = encode(value, convert=False)

    def outcome_of(answer: Plotter) -> Outcome:
        answered.append(answer)
        text = json.dumps(call.entry.arguments)
        tables = answers.of_plotter(answer)
        return Outcome(
            digests=tuple(RowFingerprints(rows, _rule(text, rows)).digest() for rows in tables)
        )

    def log(entry: LogEntry) -> None:
        for recording in holding:
            recording.add(entry, g, answered[0] if answered else None)

    with held(recordings) as holding:
        return call.run(run, outcome_of, log) if holding else run()


def _arguments(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    names = POSITIONAL[method]
    if len(args) > len(names) or kwargs.keys() & names[: len(args)]:
        raise UnloggableError("its arguments cannot be told by name")
    arguments = dict(zip(names, args, strict=False)) | kwargs
    if isinstance(params := arguments.get("params"), Mapping):
        query = arguments.get("query")  # only a Cypher string reads parameters
        arguments["params"] = used_parameters(params, query) if isinstance(query, str) else {}
    return arguments


def _rule(text: str, rows: AnswerTable) -> Rule:
    """In pandas, ties and limits fall the same way every time."""
    varies = _VARIES.search(text)
    return Rule(
        Order.TOTAL if _SORTS.search(text) else Order.NONE,
        rounded=tuple(range(len(rows.columns))),
        any_rows=bool(varies),
        caveat=f"it calls {varies[0]}" if varies else "",
    )
