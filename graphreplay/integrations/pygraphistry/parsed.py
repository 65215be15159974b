"""A cache of chains that were read, so that one which differs only in its values is not."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from graphreplay.integrations.pygraphistry.request import Request
from graphreplay.integrations.pygraphistry.traversals import ChainRequest

_MOST_CHAINS = 256
_SCALARS = frozenset({bool, int, float, str})


class ParsedChains:
    """By outline. Each has the slot of each of its filters' values."""

    def __init__(self) -> None:
        self._chains: dict[Hashable, tuple[ChainRequest, list[int]]] = {}

    def get(self, outline: Hashable, operands: list[Any]) -> Request | None:
        if not (known := self._chains.get(outline)):
            return None
        request, slots = known
        return request.with_values(zip(slots, operands, strict=True))

    def add(self, outline: Hashable, operands: list[Any], request: Request) -> None:
        """It is kept only if reading put each operand, unchanged, in one slot of its own."""
        if type(request) is not ChainRequest or not _SCALARS.issuperset(map(type, operands)):
            return
        held = [id(value) for value in request.values]
        slots = [held.index(id(operand)) for operand in operands if held.count(id(operand)) == 1]
        if len(set(slots)) == len(operands):
            if len(self._chains) >= _MOST_CHAINS:
                self._chains.clear()
            self._chains[outline] = request, slots
