"""`graphreplay replay`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

import graphreplay
from graphreplay.cli.common import Device, DeviceOption, as_fields, plain_errors
from graphreplay.cli.destination import check_output, replacing

if TYPE_CHECKING:
    from graphreplay.querylog.report import ReplayReport

_GRAPH_HELP = (
    "A manifest of tables or its folder, or module:attribute or file.py:attribute for a graph "
    "or a function that gives one. Repeat it for a log of several PyGraphistry graphs."
)


def replay(
    log: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A recorded log.")],
    graph: Annotated[list[str], typer.Option("--graph", metavar="GRAPH", help=_GRAPH_HELP)],
    device: DeviceOption = Device.AUTO,
    repeat: Annotated[int, typer.Option(metavar="N", min=1, help="Run the log N times.")] = 1,
    json: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write the figures to this file."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also draw them, as PNG, SVG or PDF."),
    ] = None,
) -> None:
    """Run a recorded log again, check its answers, and time each shape. A mismatch is an error."""
    # Only here, so that other commands and accelerated scripts start no slower.
    from graphreplay.querylog import replaying, summary
    from graphreplay.querylog.log import LogError

    with plain_errors(advise=as_fields):
        inputs = [log, *(file for name in graph for file in _files_of(name))]
        check_output(json, "--json", inputs)
        check_output(plot, "--plot", inputs)
        draw = _drawer(plot) if plot else None
        try:
            report = replaying.replay(log, graph, device.value, repeat, graphreplay.accelerate)
        except (LogError, ImportError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a query may hold what the terminal lacks
        summary.show(report, Console(highlight=False))
        if json:
            with replacing(json) as file:
                file.write(report.to_json().encode())
        if plot and draw:
            draw(report, plot)
    if report.failed:
        raise typer.Exit(1)


def _files_of(graph: str) -> list[Path]:
    from graphreplay.io.sources import source_at
    from graphreplay.querylog.graphs import is_path

    if not is_path(graph):
        return [Path(graph.rpartition(":")[0] or graph)] if ".py:" in graph else []
    return source_at(Path(graph)).files


def _drawer(file: Path) -> Callable[[ReplayReport, Path], None]:
    try:
        from graphreplay.querylog import plot
    except ModuleNotFoundError:
        message = "it needs matplotlib: pip install matplotlib"
        raise typer.BadParameter(message, param_hint="--plot") from None
    if file.suffix[1:].lower() not in plot.formats():
        message = f"the file's name must end in one of {', '.join(plot.formats())}"
        raise typer.BadParameter(message, param_hint="--plot")
    return plot.draw
