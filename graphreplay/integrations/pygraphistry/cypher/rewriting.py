"""The Cypher that our engine runs. It returns row numbers and aggregates, in the final order."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.columns import DtypeFamily
from graphreplay.integrations.pygraphistry.cypher.matching import PatternLowering, variable
from graphreplay.integrations.pygraphistry.cypher.ordering import path_order
from graphreplay.integrations.pygraphistry.cypher.query import CypherQuery, ElementRef, ReturnItem
from graphreplay.integrations.pygraphistry.cypher.routes import Route, walks
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.storage.store import Store


def key_places(query: CypherQuery) -> list[int]:
    """The result has the row number at each of these, and then each aggregate.

    Without keys, a count of the matches comes last.
    """
    return sorted({key.ref.place for key in query.keys if key.ref})


def rewrite(query: CypherQuery, route: Route, matcher: PatternLowering, store: Store) -> str:
    text, order = _matches(query, route, matcher, store)
    rows = [f"id({variable(place)})" for place in key_places(query)]
    totals = [_aggregate(output, matcher) for output in query.aggregates]
    if not query.keys:
        return f"{text} RETURN {_aliased(totals, 'total')}, count(*) AS matches"

    sorted_by = {key.by: _sort_key(key.by, matcher) for key in query.order}
    if query.distinct or totals:
        keys = list(dict.fromkeys([*query.keys, *(by for by in sorted_by if not by.aggregate)]))
        first = [f"min({order[0]})" if len(order) == 1 else f"min([{', '.join(order)}])"]
        parts = {
            "key": [_group_key(key.ref, matcher) for key in keys if key.ref],
            "row": [f"min({row})" for row in rows],
            "total": totals,
            "first": first if order else [],
        }
        text += f" WITH {', '.join(_aliased(part, name) for name, part in parts.items() if part)}"
        names = {name: [f"{name}{i}" for i in range(len(part))] for name, part in parts.items()}
        sorted_by = dict(
            zip([*keys, *query.aggregates], names["key"] + names["total"], strict=True)
        )
        rows, order = names["row"] + names["total"], names["first"]

    sort = [sorted_by[key.by] + " DESC" * key.descending for key in query.order]
    text += f" RETURN {_aliased(rows, 'out')} ORDER BY {', '.join(sort + order)}"
    for word, slot in (("SKIP", query.skip), ("LIMIT", query.limit)):
        text += f" {word} {matcher.count(slot)}" if slot else ""
    return text


def _aliased(expressions: list[str], name: str) -> str:
    return ", ".join(f"{text} AS {name}{i}" for i, text in enumerate(expressions))


def _matches(
    query: CypherQuery, route: Route, matcher: PatternLowering, store: Store
) -> tuple[str, list[str]]:
    """The clauses that match, and what sorts their rows where ORDER BY leaves that open."""
    if walks(query, route):
        return matcher.walks(), []
    paths = matcher.paths()
    if query.is_sorted_fully:
        return paths, []
    if route is Route.CHAIN:
        return paths, [f"id({variable(min(query.returned_places))})"]
    if route is Route.SEEDED_HOP and query.returned_places == {2}:
        # Unless a node is reached twice, the shortcut keeps the order of the node frame.
        test = f"{paths} WITH count(*) = count(DISTINCT n1) AS once"
        return f"{test} {paths}", ["CASE WHEN once THEN id(n1) ELSE id(r0) END"]
    if route in (Route.SEEDED_HOP, Route.GROUPED_HOP):
        return paths, ["id(r0)"]
    return paths, path_order(query.links, store)


def _sort_key(output: ReturnItem, matcher: PatternLowering) -> str:
    if output.aggregate or not output.ref:
        return _aggregate(output, matcher)
    text = matcher.property(output.ref)
    matcher.column(output.ref).check_sorts()
    return text


def _group_key(ref: ElementRef, matcher: PatternLowering) -> str:
    if not ref.column:
        return variable(ref.place)
    text = matcher.property(ref)
    matcher.column(ref).check_groups()
    return text


def _aggregate(output: ReturnItem, matcher: PatternLowering) -> str:
    ref, function = output.ref, output.aggregate
    if not ref or not ref.column:
        return f"count(DISTINCT {variable(ref.place)})" if ref and output.distinct else "count(*)"
    column, text = matcher.column(ref), matcher.property(ref)
    if function in ("min", "max"):
        column.require(DtypeFamily.INTEGER, DtypeFamily.FLOAT, DtypeFamily.TIMESTAMP)
    elif function != "count":
        column.require(DtypeFamily.INTEGER, DtypeFamily.FLOAT)
        if column.dtype.itemsize < 8:  # pandas widens such a sum only if it has to
            raise Fallback(reasons.DTYPE)
        if function == "avg" or column.family is DtypeFamily.FLOAT:
            column.check_sums_as_floats()
    column.check_groups()
    return f"{function}({'DISTINCT ' * output.distinct}{text})"


def aggregate_dtype(output: ReturnItem, route: Route, matcher: PatternLowering) -> Any:
    if not output.ref or not output.ref.column or output.distinct:
        return np.dtype(np.int64)
    cells = pd.Series(dtype=matcher.column(output.ref).dtype)
    if isinstance(cells.dtype, pd.CategoricalDtype) and route is not Route.GROUPED_HOP:
        cells = cells.astype("string")
    function = "mean" if output.aggregate == "avg" else output.aggregate
    return cells.groupby(cells.index).agg(function).dtype
