"""The warning that a host operator is getting many rows."""

from __future__ import annotations

from graphreplay.common.limits import MANY_HOST_ROWS
from graphreplay.plan.analysis import has_no_kernel
from graphreplay.plan.expressions import Expr, NamedParam, Property
from graphreplay.plan.printing import format_expression
from graphreplay.storage.store import Store


def many_rows_message(cause: Expr, reason: str, store: Store) -> str:
    return (
        f"Over {MANY_HOST_ROWS:,} rows go through Python, which is slow, for "
        f"{format_expression(cause, store)}: {reason}. {_advice(cause)}."
    )


def _advice(cause: Expr) -> str:
    if has_no_kernel(cause):
        return cause.function.advice
    if isinstance(cause, Property):
        return "Load its parts as columns of their own, each with one type in every table"
    if isinstance(cause, NamedParam):
        return "Pass values of one type, or several parameters"
    return "Give its branches or items one type, or return them as separate columns"
