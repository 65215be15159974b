"""The `graphreplay` command."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from graphreplay import DataError, QueryError
from graphreplay.bench import display, suite, workloads
from graphreplay.bench.timing import BenchError
from graphreplay.demo import run_demo

app = typer.Typer(
    help="Graph queries over dataframes, compiled once and replayed as a CUDA Graph.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


DeviceOption = Annotated[
    Device, typer.Option(help="Where queries run. 'auto' takes a GPU if one works.")
]

_ONLY_HELP = (
    "Run this workload, or those with this word in their name, such as 'rmat' or 'cold'. "
    f"May be repeated. Workloads: {', '.join(workload.name for workload in workloads.WORKLOADS)}."
)


@app.command()
def demo(device: DeviceOption = Device.AUTO) -> None:
    """Ask an analyst's questions of a generated payments graph, cold and then warm."""
    with _plain_errors():
        run_demo(device.value, Console(highlight=False))


@app.command()
def bench(
    device: DeviceOption = Device.AUTO,
    only: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_ONLY_HELP)] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use small graphs and few calls, to see that it works.")
    ] = False,
    json: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write the figures to this file."),
    ] = None,
) -> None:
    """Time queries on generated graphs. A wrong answer is an error; a missed target is not."""
    try:
        chosen = workloads.select(only or [])
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--only") from None
    if json and not os.access(json if json.exists() else json.parent, os.W_OK):
        raise typer.BadParameter(f"cannot write to {json}", param_hint="--json")
    with _plain_errors():
        report = suite.run(chosen, device.value, quick, _say_step)
        display.show(report, Console(highlight=False))
        if json:
            json.write_text(report.to_json())


def _say_step(step: str) -> None:
    # A spinner's thread would take the GIL in the middle of timings.
    typer.secho(f"{step} ...", err=True, dim=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """End with one message, and no traceback, on an error that is the user's to act on."""
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly when the reader of a pipe has left
    except (QueryError, DataError, BenchError, OSError) as error:
        typer.echo(f"{type(error).__name__}: {error}", err=True)
        raise typer.Exit(1) from None
