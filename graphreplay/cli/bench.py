"""`graphreplay bench`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from graphreplay.bench import display, hardware, suite, workloads
from graphreplay.bench.social import queries
from graphreplay.bench.social import suite as social
from graphreplay.bench.social.generator import SMALLEST_SCALE
from graphreplay.bench.suites import definitions, summaries
from graphreplay.bench.suites import display as suites_display
from graphreplay.bench.suites import suite as suites
from graphreplay.bench.suites.definitions import Suite
from graphreplay.bench.suites.report import Limits, Report
from graphreplay.bench.suites.roster import PeerName
from graphreplay.bench.timing import BenchError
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
    "With --suite or --workload, it chooses among their queries."
)
_WORKLOAD_HELP = (
    "Run this JSON Lines file of queries on a generated social network instead. "
    "With a GPU, both backends run and their answers are compared."
)
_SCALE_HELP = "The size of that network. The default, 1, is about 3M nodes and 17M edges."
_TIMEOUT_HELP = (
    f"Give up on a query on that network when a call takes this long ({social.TIMEOUT:g})."
)
_SUITE_HELP = (
    "Run this suite on a generated social network instead, beside other engines. May be repeated."
)
_PEER_HELP = "Time this peer. May be repeated. The default is all that are installed."
_LOAD_HELP = f"Leave an engine out once loading has taken this long ({suites.LOAD_TIMEOUT:g})."
_MEMORY_HELP = f"Stop an engine that holds this much ({suites.MEMORY_SHARE:.0%} of the machine's)."
_PLOT_HELP = "Also draw the times in this file, such as times.png or times.svg. Needs matplotlib."
_SUITES = "With --suite"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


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
    suite_names: Annotated[list[Suite] | None, typer.Option("--suite", help=_SUITE_HELP)] = None,
    peer: Annotated[
        list[PeerName] | None, typer.Option(help=_PEER_HELP, rich_help_panel=_SUITES)
    ] = None,
    no_peers: Annotated[
        bool, typer.Option("--no-peers", help="Time only this engine.", rich_help_panel=_SUITES)
    ] = False,
    load_timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help=_LOAD_HELP, rich_help_panel=_SUITES)
    ] = None,
    memory: Annotated[
        float | None, typer.Option(metavar="GB", help=_MEMORY_HELP, rich_help_panel=_SUITES)
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help=_PLOT_HELP, rich_help_panel=_SUITES),
    ] = None,
) -> None:
    """Time queries on generated graphs. A wrong answer is an error; a missed target is not."""
    check_writable(json, "--json")
    check_writable(plot, "--plot")
    for_network = {"--scale": scale, "--timeout": timeout}
    amounts = {"--load-timeout": load_timeout, "--memory": memory}
    if not suite_names:
        _forbid(
            amounts | {"--peer": peer, "--no-peers": no_peers, "--plot": plot}, "it needs --suite"
        )
    if not suite_names and not workload:
        _forbid(for_network, "it needs --workload or --suite")
    if suite_names:
        _forbid({"--workload": workload}, "it cannot go with --suite")
    if no_peers:
        _forbid({"--peer": peer}, "it cannot go with --no-peers")
    for option, value in (for_network | amounts).items():
        if value is not None and not 0 < value < math.inf:
            raise typer.BadParameter("it must be positive and finite", param_hint=option)

    if suite_names:
        limits = Limits(
            call_seconds=timeout or social.TIMEOUT,
            load_seconds=load_timeout or suites.LOAD_TIMEOUT,
            memory=int(memory * 1e9 if memory else hardware.memory() * suites.MEMORY_SHARE),
        )
        peers = [] if no_peers else peer or None
        _bench_suites(suite_names, only or [], peers, device, scale, quick, limits, json, plot)
    elif workload:
        _bench_file(workload, only or [], device, scale, quick, timeout or social.TIMEOUT, json)
    else:
        _bench_built_in(only or [], device, quick, json)


def _forbid(options: Mapping[str, object], why: str) -> None:
    for option, value in options.items():
        if value is not None and value is not False:
            raise typer.BadParameter(why, param_hint=option)


def _bench_suites(
    names: list[Suite],
    only: list[str],
    peers: list[PeerName] | None,
    device: Device,
    scale: float | None,
    quick: bool,
    limits: Limits,
    json: Path | None,
    plot: Path | None,
) -> None:
    with blame("--only"):
        chosen = queries.select(definitions.read(names), only)
    with blame("--plot"):
        save_plot = _plotter(plot) if plot else None
    with plain_errors(BenchError):
        report = suites.run(
            chosen,
            limits,
            peers=peers,
            device=device.value,
            scale=scale,
            quick=quick,
            progress=say_step,
        )
        if json:
            json.write_text(report.to_json())
        typer.echo("\n".join(suites_display.lines(report)))
        if save_plot:
            save_plot(report)
    if summaries.is_failure(report):
        raise typer.Exit(1)


def _plotter(file: Path) -> Callable[[Report], None]:
    """A function that draws a report in `file`. What would stop it is a ValueError now."""
    try:
        from graphreplay.bench.suites.plot import check_format, draw
    except ImportError:
        raise ValueError("it needs matplotlib: pip install matplotlib") from None
    check_format(file)
    return lambda report: draw(report).savefig(file, dpi=150)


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
    with plain_errors(BenchError):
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
    with plain_errors(BenchError):
        report = suite.run(chosen, device.value, quick, say_step)
        display.show(report, Console(highlight=False))
        if json:
            json.write_text(report.to_json())
