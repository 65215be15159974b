"""Plan signatures: the keys under which compiled shapes are cached."""

from __future__ import annotations

from dataclasses import dataclass

from graphreplay.cache.shapes import Description
from graphreplay.common.types import Type
from graphreplay.plan.operators import Output
from graphreplay.plan.tree import chain
from graphreplay.runtime.tuning import Tuning


@dataclass(frozen=True, slots=True)
class Signature:
    """All that decides what is compiled: no value, no variable's name, and no size of any data."""

    device: str
    plan: Output
    parameter_types: tuple[Type, ...]
    batched: bool
    tuning: Tuning


@dataclass(frozen=True, slots=True)
class QueueSignature:
    """The shapes of one task queue."""

    shapes: tuple[Signature, ...]
    tuning: Tuning


Key = Signature | QueueSignature


def describe(key: Key) -> Description:
    if isinstance(key, QueueSignature):
        return Description("; ".join(map(_operators, key.shapes)), "tasks", key.shapes[0].device)
    return Description(_operators(key), "batch" if key.batched else "query", key.device)


def _operators(signature: Signature) -> str:
    return " > ".join(type(operator).__name__ for operator in chain(signature.plan)[1:])
