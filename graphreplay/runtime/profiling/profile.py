"""What `Graph.profile` gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from graphreplay.common import hooks
from graphreplay.common.hooks import Displayable
from graphreplay.runtime.steps import Step

if TYPE_CHECKING:
    from graphreplay.common.drawing import Drawing
    from graphreplay.results.result import Result
    from graphreplay.results.subgraph import Subgraph

Answer = TypeVar("Answer", "Result", "Subgraph")


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Displayable, Generic[Answer]):
    """A query's answer, and the rows and time of each step. It prints as a table."""

    result: Answer
    """A Result, or for GFQL a Subgraph."""
    steps: list[Step]
    """Each has `kind`, `name`, `operators`, `launches`, `rows_in`, `rows_out`, `seconds`, and the
    `steps` inside it."""
    retries: int
    """Attempts that ended because a buffer had to grow. The steps leave them out."""

    def draw(self) -> Drawing:
        """The steps as a picture, with their loops and branches."""
        return hooks.formatters().draw(self)

    def __repr__(self) -> str:
        return hooks.formatters().text(self)
