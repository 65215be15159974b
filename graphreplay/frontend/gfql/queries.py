"""Reading a whole query, in any of the forms that PyGraphistry's `gfql` takes."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from graphreplay.common import limits
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.brackets import check_depth
from graphreplay.frontend.gfql.calls import read_call
from graphreplay.frontend.gfql.reading import Fields, Reading, described, required
from graphreplay.frontend.gfql.steps import read_chain


def read_query(reading: Reading, query: Any, where: Any = None, depth: int = 0) -> s.Query:
    if isinstance(query, str):
        query = _from_json(query)
    if isinstance(query, list | tuple):
        return _series(reading, query, where)
    if isinstance(query, dict) and "type" not in query:
        query = {"type": "Chain", **query} if "chain" in query else _let(query)
    type_, fields = described(query, "a query")
    if type_ in ("Let", "QueryDAG"):
        if where:
            raise QueryError("where belongs to a chain, not to a let")
        bindings = required(fields, "bindings", dict, "a let").items()
        reading.count(len(bindings))
        depth = limits.descend(depth)
        return s.LetQuery(
            tuple([(name, read_query(reading, q, None, depth)) for name, q in bindings])
        )
    if type_ not in ("Chain", "Ref", "ChainRef"):
        return _series(reading, [query], where)
    if where and fields.get("where"):
        raise QueryError("where is given twice: in the chain, and beside it")
    steps = required(fields, "chain", (list, tuple), f"a {type_}")
    ref = None if type_ == "Chain" else required(fields, "ref", str, "a Ref")
    return _series(reading, steps, where or fields.get("where"), ref)


def _let(bindings: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Let", "bindings": bindings}


def _from_json(text: str) -> Any:
    if text.lstrip()[:1] not in ("[", "{"):
        hint = "For Cypher, use query()."
        raise QueryError("a string given to gfql must be JSON of the wire format", hint=hint)
    limits.CHARACTERS.check(len(text))
    check_depth(text)
    try:
        return json.loads(text)
    except ValueError as error:
        raise QueryError(f"the query is not valid JSON: {error}") from None


def _series(reading: Reading, steps: Any, where: Any, ref: str | None = None) -> s.Series:
    reading.count(len(steps))
    items = [described(step, f"step {number} of the chain") for number, step in enumerate(steps)]
    for type_, _ in items:
        if type_ not in ("Node", "Edge", "Call"):
            raise UnsupportedError(f"a chain has steps of type Node, Edge or Call, not {type_!r}")
    runs = [list(run) for _, run in groupby(items, lambda item: item[0] == "Call")]
    chains = sum(run[0][0] != "Call" for run in runs)
    if chains > 1:
        hint = "Use let and ref to run a chain on the result of a call."
        raise QueryError("a call cannot stand between the steps of a chain", hint=hint)
    if where and not chains:
        raise QueryError("where needs a chain with named steps")

    parts: list[s.Stage | s.Degrees] = []
    for run in runs:
        if run[0][0] == "Call":
            for _, fields in run:
                _add_call(reading, parts, fields)
        else:
            _append(parts, s.Stage(read_chain(reading, run, where)))
    return s.Series(tuple(parts), ref)


def _add_call(reading: Reading, parts: list[s.Stage | s.Degrees], fields: Fields) -> None:
    for call in read_call(reading, fields):
        if isinstance(call, s.Degrees):
            _append(parts, call)
        elif parts and isinstance(last := parts[-1], s.Stage):
            limits.OPERATORS.check(len(last.rows) + 1)
            parts[-1] = s.Stage(last.chain, (*last.rows, call))
        else:
            parts.append(s.Stage(None, (call,)))


def _append(parts: list[s.Stage | s.Degrees], part: s.Stage | s.Degrees) -> None:
    if parts and isinstance(parts[-1], s.Stage) and parts[-1].rows:
        raise UnsupportedError("only row steps can follow a row step, as it leaves no graph")
    parts.append(part)
