"""A parsed query, as users hold it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphreplay.api.listening import ListenerSlot
from graphreplay.api.statement import Mode, Params, PreparedStatement
from graphreplay.results.batch import Results
from graphreplay.results.result import Result
from graphreplay.runtime.futures import Pending


class Prepared:
    """A parsed query. Call it with one set of parameters, or give `many` a batch of them."""

    def __init__(self, statement: PreparedStatement, slot: ListenerSlot) -> None:
        self._statement, self._slot = statement, slot

    def __repr__(self) -> str:
        return f"<Prepared {self._statement.text!r}>"

    def __call__(
        self,
        params: Params | None = None,
        *,
        timeout: float | None = None,
        strict: bool = False,
        mode: Mode = "replay",
    ) -> Result:
        """Run the query. The arguments are those of `Graph.query`."""
        return self._slot.call(
            PreparedStatement.run, self._statement, params, timeout, strict, mode
        )

    def submit(
        self,
        params: Params | None = None,
        *,
        timeout: float | None = None,
        strict: bool = False,
        mode: Mode = "replay",
    ) -> Pending:
        """Start the query on another thread. The arguments are those of `Graph.query`.

        Returns:
            A `concurrent.futures.Future` of the Result, which can also be awaited.
        """
        return self._slot.call(
            PreparedStatement.submit, self._statement, params, timeout, strict, mode
        )

    def many(
        self, params: Iterable[Params] | Any, *, timeout: float | None = None, mode: Mode = "replay"
    ) -> Results:
        """Run the query for many sets of parameters, in one launch unless it has host operators.

        Args:
            params: A dict for each set, or a table with a column for each parameter. In a dict of
                columns, CuPy arrays of numbers stay on the GPU.
            timeout: Seconds for the whole batch.
            mode: As in `Graph.query`.
        """
        return self._slot.call(PreparedStatement.many, self._statement, params, timeout, mode)


def statement_of(prepared: Prepared) -> PreparedStatement:
    """For the rest of the package, as a `Prepared` shows only what is meant for users."""
    return prepared._statement
