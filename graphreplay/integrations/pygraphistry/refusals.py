"""Remembering why calls were declined, so that the next of the same outline need not be read."""

from __future__ import annotations

from collections.abc import Hashable

_MOST_REMEMBERED = 256


class Refusals(dict[Hashable, str]):
    """Reasons by outline. An outline holds no frame, and forgetting one costs only a reading."""

    def note(self, outline: Hashable | None, reason: str) -> None:
        if outline is not None:
            if len(self) >= _MOST_REMEMBERED:
                self.clear()
            self[outline] = reason
