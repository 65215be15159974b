"""Reading a whole query, in any of the forms that PyGraphistry's `gfql` takes."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from graphreplay.common import limits
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.predicates import read_filter
from graphreplay.frontend.gfql.reading import (
    Fields,
    ParseState,
    check_depth,
    count,
    field,
    refuse_unknown,
    required,
    wire_fields,
)
from graphreplay.frontend.gfql.steps import read_chain
from graphreplay.plan.values import type_of

_PARAMETERS = {
    "get_degrees": ("col", "degree_in", "degree_out", "engine"),
    "get_indegrees": ("col",),
    "get_outdegrees": ("col",),
    "rows": ("table", "source"),
    "count_table": ("table", "source", "alias"),
    "select": ("items",),
    "return_": ("items",),
    "with_": ("items", "extend"),
    "where_rows": ("filter_dict", "expr"),
    "order_by": ("keys",),
    "skip": ("value",),
    "limit": ("value",),
    "distinct": ("subset",),
    "unwind": ("expr", "as_"),
    "drop_cols": ("cols",),
    "group_by": ("keys", "aggregations"),
}
_LIST = (list, tuple)


def read_query(reading: ParseState, query: Any, where: Any = None, depth: int = 0) -> s.Query:
    if isinstance(query, str):
        query = _from_json(query)
    if isinstance(query, list | tuple):
        return _series(reading, query, where)
    if isinstance(query, dict) and "type" not in query:
        query = {"type": "Chain", **query} if "chain" in query else _let(query)
    type_, fields = wire_fields(query, "a query")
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


def _series(reading: ParseState, steps: Any, where: Any, ref: str | None = None) -> s.Series:
    reading.count(len(steps))
    items = [wire_fields(step, f"step {number} of the chain") for number, step in enumerate(steps)]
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


def _add_call(reading: ParseState, parts: list[s.Stage | s.Degrees], fields: Fields) -> None:
    for call in _calls(reading, fields):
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


# Calls: the row pipeline, and degrees


def _calls(reading: ParseState, fields: Fields) -> list[s.Degrees | s.RowStep]:
    name, params = required(fields, "function", str, "a call"), field(fields, "params", dict, {})
    if name not in _PARAMETERS:
        hint = suggestion(name, _PARAMETERS) or f"These are: {', '.join(_PARAMETERS)}."
        raise UnsupportedError(f"{name!r} is not among the calls that are supported", hint=hint)
    refuse_unknown(params, _PARAMETERS[name], f"the call {name}")
    if name == "count_table":
        total = field(params, "alias", str, "count(*)"), "count", None
        # After a chain with names, a bare rows() would give its paths and not its nodes.
        rows, counting = _rows(params), s.GroupBy((), (total,))
        return [counting] if rows == s.RowSource() else [rows, counting]
    return [_degrees(name, params) if name.startswith("get_") else _row_step(reading, name, params)]


def _degrees(name: str, params: Fields) -> s.Degrees:
    if name == "get_indegrees":
        return s.Degrees(field(params, "col", str, "degree_in"), None, None)
    if name == "get_outdegrees":
        return s.Degrees(None, field(params, "col", str, "degree_out"), None)
    incoming, outgoing = (field(params, end, str, end) for end in ("degree_in", "degree_out"))
    return s.Degrees(incoming, outgoing, field(params, "col", str, "degree"))


def _rows(params: Fields) -> s.RowSource:
    if (table := field(params, "table", str, "nodes")) not in ("nodes", "edges"):
        raise QueryError(f"table must be 'nodes' or 'edges', not {table!r}")
    return s.RowSource(table == "edges", field(params, "source", str))


def _row_step(reading: ParseState, name: str, params: Fields) -> s.RowStep:
    match name:
        case "rows":
            return _rows(params)
        case "where_rows":
            return s.WhereRows(
                read_filter(reading, params, "filter_dict"), field(params, "expr", str)
            )
        case "order_by":
            keys = required(params, "keys", _LIST, name)
            return s.OrderBy(tuple(_sort_key(reading, key) for key in keys))
        case "skip" | "limit":
            required(params, "value", object, name)
            slot = reading.slot(min(count(reading, params, "value") or 0, s.UNBOUNDED))
            return s.SkipLimit(slot, None) if name == "skip" else s.SkipLimit(None, slot)
        case "distinct":
            return s.DistinctRows(_names(params, "subset"))
        case "unwind":
            items = _term(reading, required(params, "expr", object, name))
            return s.UnwindRows(items, field(params, "as_", str, "value"))
        case "drop_cols":
            return s.Drop(_names(params, "cols"))
        case "group_by":
            aggregates = tuple(map(_aggregate, field(params, "aggregations", _LIST, ())))
            if not (aggregates or _names(params, "keys")):
                raise QueryError("group_by needs keys or aggregations")
            return s.GroupBy(_names(params, "keys"), aggregates)
    listed = required(params, "items", _LIST, name)
    return s.Select(tuple(_item(reading, x) for x in listed), field(params, "extend", bool, False))


def _names(params: Fields, name: str) -> tuple[str, ...]:
    names = tuple(field(params, name, _LIST, ()))
    if not all(isinstance(each, str) for each in names):
        raise QueryError(f"{name} must be names of columns, not {list(names)!r}")
    return names


def _term(reading: ParseState, value: Any) -> s.Term:
    if isinstance(value, str):
        return value
    value = reading.plain(value)
    return s.LiteralSlot(reading.slot(value), type_of(value, "a value in the row pipeline"))


def _item(reading: ParseState, item: Any) -> tuple[str, s.Term]:
    match item:
        case str():
            return item, item
        case [str(name), value]:
            return name, _term(reading, value)
    raise QueryError(f"an item must be a column or a pair (name, expression), not {item!r}")


def _sort_key(reading: ParseState, key: Any) -> tuple[s.Term, bool]:
    match key:
        case [term, str(way)] if way.lower() in ("asc", "desc"):
            return _term(reading, term), way.lower() == "desc"
    raise QueryError(f"a sort key must be a pair (expression, 'asc' or 'desc'), not {key!r}")


def _aggregate(aggregate: Any) -> tuple[str, str, str | None]:
    match aggregate:
        case [str(name), str(function)] | [str(name), str(function), None | "*"]:
            return name, function.lower(), None
        case [str(name), str(function), str(argument)]:
            return name, function.lower(), argument
    raise QueryError(f"an aggregation must be (name, function[, column]), not {aggregate!r}")
