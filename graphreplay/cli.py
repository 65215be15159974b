"""The `graphreplay` command."""

from __future__ import annotations

import math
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
from graphreplay.bench.social import queries
from graphreplay.bench.social import suite as social
from graphreplay.bench.social.generator import SMALLEST_SCALE
from graphreplay.bench.timing import BenchError
from graphreplay.demo import run_demo

app = typer.Typer(
    help="Graph queries over dataframes, compiled once and replayed as a CUDA Graph.",
    epilog="python -m graphreplay SCRIPT.py runs a script with PyGraphistry accelerated.",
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
    "Run this workload, or those with this word in their name, such as 'rmat' or 'gfql'. "
    f"May be repeated. Workloads: {', '.join(workload.name for workload in workloads.WORKLOADS)}. "
    "With --workload, it chooses among the file's queries."
)
_WORKLOAD_HELP = (
    "Run this JSON Lines file of queries on a generated social network instead. "
    "With a GPU, both backends run and their answers are compared."
)
_SCALE_HELP = "The size of that network. The default, 1, is about 3M nodes and 17M edges."
_TIMEOUT_HELP = f"Give up on a query of that file when a call takes this long ({social.TIMEOUT:g})."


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
    workload: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help=_WORKLOAD_HELP)
    ] = None,
    scale: Annotated[
        float | None, typer.Option(metavar="S", min=SMALLEST_SCALE, help=_SCALE_HELP)
    ] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help=_TIMEOUT_HELP)] = None,
) -> None:
    """Time queries on generated graphs. A wrong answer is an error; a missed target is not."""
    if json and not os.access(json if json.exists() else json.parent, os.W_OK):
        raise typer.BadParameter(f"cannot write to {json}", param_hint="--json")
    for option, value in (("--scale", scale), ("--timeout", timeout)):
        if value is not None and not workload:
            raise typer.BadParameter("it needs --workload", param_hint=option)
        if value is not None and not 0 < value < math.inf:
            raise typer.BadParameter("it must be positive and finite", param_hint=option)
    if workload:
        _bench_file(workload, only or [], device, scale, quick, timeout or social.TIMEOUT, json)
    else:
        _bench_built_in(only or [], device, quick, json)


def _bench_file(
    file: Path,
    only: list[str],
    device: Device,
    scale: float | None,
    quick: bool,
    timeout: float,
    json: Path | None,
) -> None:
    with _blame("--workload"):
        listed = queries.read(file)
    with _blame("--only"):
        chosen = queries.select(listed, only)
    with _plain_errors():
        _say_step("building the social network")
        report = social.run(
            chosen, typer.echo, device=device.value, scale=scale, quick=quick, timeout=timeout
        )
        if json:
            json.write_text(report.to_json())
    if report.failed:
        raise typer.Exit(1)


def _bench_built_in(only: list[str], device: Device, quick: bool, json: Path | None) -> None:
    with _blame("--only"):
        chosen = workloads.select(only)
    with _plain_errors():
        report = suite.run(chosen, device.value, quick, _say_step)
        display.show(report, Console(highlight=False))
        if json:
            json.write_text(report.to_json())


def _say_step(step: str) -> None:
    # A spinner's thread would take the GIL in the middle of timings.
    typer.secho(f"{step} ...", err=True, dim=True)


@contextmanager
def _blame(option: str) -> Iterator[None]:
    """Report a ValueError as a fault in this option."""
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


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
