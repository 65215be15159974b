"""The warning that a host operator is getting many rows."""

from __future__ import annotations

from graphreplay.plan.analysis import has_no_kernel, host_reason
from graphreplay.plan.expressions import Expr, NamedParam, Property
from graphreplay.plan.printing import format_expression
from graphreplay.storage.store import Store

MANY_ROWS = 100_000


def many_rows_message(cause: Expr, store: Store) -> str:
    return (
        f"Over {MANY_ROWS:,} rows go through Python, which is slow, for "
        f"{format_expression(cause, store)}: {host_reason(cause)}. {_advice(cause)}."
    )


def _advice(cause: Expr) -> str:
    if has_no_kernel(cause):
        if cause.function == "=~":
            return "Use one short pattern for all rows, with no backreference, lookaround or \\b"
        return "Filter, aggregate or limit the rows before it, or load its values as a column"
    if isinstance(cause, Property):
        return "Load that column with one type in every table, or give the pattern a label or type"
    if isinstance(cause, NamedParam):
        return "Pass values of one type, or several parameters"
    return "Give its branches or items one type, or return them as separate columns"
