"""A graph's procedures: reading a function's signature, and replacing one by another."""

from __future__ import annotations

import inspect
import re
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from graphreplay.cache.shapes import SHAPES
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, Kind, Type
from graphreplay.plan.procedures import Option, Procedure

_TYPES: dict[Any, Type] = {bool: BOOLEAN, int: INTEGER, float: FLOAT}
_ANNOTATIONS = _TYPES | {class_.__name__: type_ for class_, type_ in _TYPES.items()}
_KINDS = {"node": Kind.NODE, "edge": Kind.RELATIONSHIP}
_ENTITY_COLUMNS = {"node": ("node",), "edge": ("source", "relationship", "target")}
_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)


class Planner(Protocol):
    def forget_plans(self) -> None: ...


class Procedures:
    def __init__(self) -> None:
        self.by_name: dict[str, Procedure] = {}
        self._planners: weakref.WeakKeyDictionary[Planner, None] = weakref.WeakKeyDictionary()
        self._releases: dict[str, Callable[[], Any]] = {}

    def inform(self, planner: Planner) -> None:
        """Tell `planner` whenever a procedure is replaced."""
        self._planners[planner] = None

    def planners(self) -> list[Planner]:
        return list(filter(None, [each() for each in self._planners.keyrefs()]))

    def close(self) -> None:
        self.by_name.clear()
        while self._releases:
            self._releases.popitem()[1]()

    def register(
        self, function: Callable[..., Any], name: str | None, yields: Mapping[str, type], per: str
    ) -> None:
        self._add(_read(function, name, yields, per))

    def copy(self) -> Procedures:
        """For another graph. What was recorded holds this one's arrays, so it has new owners."""
        copy = Procedures()
        for procedure in list(self.by_name.values()):
            copy._add(replace(procedure, owner=object()))
        return copy

    def _add(self, procedure: Procedure) -> None:
        self.by_name[procedure.name] = procedure
        if release := self._releases.get(procedure.name):
            for planner in self.planners():
                planner.forget_plans()
            release()
        # Recordings hold device memory, which should go with the graph and not wait for eviction.
        self._releases[procedure.name] = weakref.finalize(self, SHAPES.release, procedure.owner)


def _read(function: Any, name: str | None, yields: Mapping[str, type], per: str) -> Procedure:
    if not callable(function):
        raise TypeError(f"a procedure must be a function, not a {type(function).__name__}")
    name = getattr(function, "__name__", "") if name is None else name
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(f"a query could not call {name!r}. Give a name of letters and digits.")
    if per not in _KINDS:
        raise ValueError(f"per must be 'node' or 'edge', not {per!r}")
    if not (isinstance(yields, Mapping) and yields and all(isinstance(c, str) for c in yields)):
        raise TypeError("yields must give each column's name and type, as in {'score': float}")
    for column, class_ in yields.items():
        if column in _ENTITY_COLUMNS[per]:
            raise ValueError(f"the column {column!r} is yielded already. Choose another name.")
        if not any(class_ is known for known in _TYPES):
            raise TypeError(f"the column {column!r} must be a float, an int or a bool")

    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY:
        raise TypeError(f"{name} must take the graph's arrays as its first argument")
    bound = function.keywords if isinstance(function, partial) else {}
    named = [parameter for parameter in parameters[1:] if parameter.name not in bound]
    for parameter in named:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{name} must take each option by its name, unlike {parameter}")
    options = tuple(_option(name, parameter) for parameter in named if parameter.name != "seeds")
    columns = {column: _TYPES[class_] for column, class_ in yields.items()}
    seeded = len(options) < len(named)
    return Procedure(name.lower(), function, options, seeded, _KINDS[per], columns, object())


def _option(procedure: str, parameter: inspect.Parameter) -> Option:
    name, default = parameter.name, parameter.default
    if name in ("labels", "types"):
        raise TypeError(f"{procedure} cannot take {name!r}, which chooses its part of the graph")
    required, annotated = default is parameter.empty, parameter.annotation is not parameter.empty
    type_ = _ANNOTATIONS.get(parameter.annotation if annotated else type(default))
    widened = type_ is FLOAT and type(default) is int
    if type_ is None or not (required or widened or _TYPES.get(type(default)) is type_):
        raise TypeError(
            f"the option {name!r} of {procedure} must be a float, an int or a bool, "
            "by its annotation or its default"
        )
    return Option(name, type_, None if required else float(default) if widened else default)
