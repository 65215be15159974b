"""`graphreplay cache`."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from graphreplay.cli.common import escape_controls, plain_errors
from graphreplay.common.text import counted


class Action(StrEnum):
    SHOW = "show"
    CLEAR = "clear"


def cache(action: Annotated[Action, typer.Argument(help="What to do.")] = Action.SHOW) -> None:
    """Show the compiled kernels that are kept on disk, or clear them."""
    from graphreplay.cache import clear, info
    from graphreplay.cache.disk import VARIABLE

    with plain_errors():
        if (found := info()).directory is None:
            typer.echo(f"No kernels are kept, as there is no usable folder. Set {VARIABLE}.")
            return
        files = counted(found.disk_entries, "compiled file")
        held = escape_controls(f"{files} ({found.disk_bytes / 1e6:,.1f} MB) in {found.directory}")
        if action is Action.CLEAR:
            clear(disk=True)
        typer.echo(f"Removed {held}" if action is Action.CLEAR else held)
