"""`graphreplay bench`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from graphreplay.bench import display, suite, workloads
from graphreplay.bench.social import queries
from graphreplay.bench.social import suite as social
from graphreplay.bench.social.generator import SMALLEST_SCALE
from graphreplay.cli.common import (
    Device,
    DeviceOption,
    blame,
    check_writable,
    plain_errors,
    say_step,
)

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
    check_writable(json, "--json")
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
    with blame("--workload"):
        listed = queries.read(file)
    with blame("--only"):
        chosen = queries.select(listed, only)
    with plain_errors():
        say_step("building the social network")
        report = social.run(
            chosen, typer.echo, device=device.value, scale=scale, quick=quick, timeout=timeout
        )
        if json:
            json.write_text(report.to_json())
    if report.failed:
        raise typer.Exit(1)


def _bench_built_in(only: list[str], device: Device, quick: bool, json: Path | None) -> None:
    with blame("--only"):
        chosen = workloads.select(only)
    with plain_errors():
        report = suite.run(chosen, device.value, quick, say_step)
        display.show(report, Console(highlight=False))
        if json:
            json.write_text(report.to_json())
