"""Similarities of vectors, from 0 to 1. As in Neo4j, they take and give floats of 32 bits."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import FLOAT, NULL, ListOf
from graphreplay.functions.casts import coerced
from graphreplay.functions.overloads import CallSite, Function, Overload
from graphreplay.plan.expressions import Expr, Loop, LoopKind


def _similarity(is_cosine: bool, first: list[Any], second: list[Any]) -> float:
    with np.errstate(over="ignore"):
        a, b = (np.array(own, float).astype(np.float32).astype(float) for own in (first, second))
    fits = 0 < len(a) == len(b) and np.isfinite([a, b]).all()
    if not fits or (is_cosine and not (a.any() and b.any())):
        raise QueryError(Fault.BAD_VECTOR.message)
    if is_cosine:
        return float(np.float32(max(0, (1 + a @ b / math.sqrt((a @ a) * (b @ b))) / 2)))
    return float(np.float32(1 / (1 + (a - b) @ (a - b))))


def _of_floats(site: CallSite, vector: Expr) -> Expr:
    if vector.type in (ListOf(FLOAT), ListOf(NULL)):
        return vector
    if isinstance(vector.type, ListOf):
        item = site.new_var(vector.type.item, True, "item")
        if number := coerced(item, FLOAT):
            return Loop(LoopKind.LIST, item, vector, number, ListOf(FLOAT))
    raise site.mismatch("a list of numbers", vector)


def _function(name: str) -> Function:
    is_cosine, name = name == "cosine", f"vector.similarity.{name}"
    kernel = f"collections::similarity<{str(is_cosine).lower()}>(cancel_check, fail, {{0}}, {{1}})"
    python = partial(_similarity, is_cosine)
    overload = Overload(name, (), FLOAT, python, kernel, "collections", raises=True)

    def expand(site: CallSite, *vectors: Expr) -> Expr:
        return overload(*(_of_floats(site, vector) for vector in vectors))

    return Function(name, expand=expand, counts=(2,), result=FLOAT)


FUNCTIONS = _function("cosine"), _function("euclidean")
