"""What GFQL adds to a PlanBuilder: parameters that are worked out from a query's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphreplay.common.types import Type
from graphreplay.frontend.gfql.syntax import Values
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import NamedParam
from graphreplay.storage.store import Store

Convert = Callable[[Values], Any]


class GfqlBuilder(PlanBuilder):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.converters: dict[str, Convert] = {}
        """For each parameter of the plan, how to get it from a query's values."""

    def parameter(self, hint: str, type_: Type, convert: Convert) -> NamedParam:
        self.converters[name := f"{hint}#{len(self.converters)}"] = convert
        return NamedParam(name, type_)
