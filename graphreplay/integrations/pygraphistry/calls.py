"""Reading the arguments of `gfql`, `chain` and `hop`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphreplay.integrations.pygraphistry.cypher import read_cypher
from graphreplay.integrations.pygraphistry.request import Declined, Plotter, Request

Reader = Callable[[Plotter, tuple[Any, ...], dict[str, Any]], Request]


def _gfql(g: Plotter, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
    if len(args) == 1 and type(args[0]) is str and kwargs.keys() <= {"params"}:
        return read_cypher(g, args[0], kwargs.get("params"))
    raise Declined("not yet")


READERS: dict[str, Reader] = {"gfql": _gfql, "chain": _gfql, "hop": _gfql}
