"""Remembering why calls were declined, so that the next of the same outline need not be read."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from graphreplay.integrations.pygraphistry.request import ColumnNames

_MOST_REMEMBERED = 256


class Refusal(NamedTuple):
    reason: str
    columns: ColumnNames = ColumnNames()
    """It stands while their cells do."""


class Refusals(dict[Hashable, Refusal]):
    """By outline. An outline holds no frame, and forgetting one costs only a reading."""

    def note(self, outline: Hashable | None, refusal: Refusal) -> None:
        if outline is not None:
            if len(self) >= _MOST_REMEMBERED:
                self.clear()
            self[outline] = refusal
