"""The `graphreplay` command."""

from __future__ import annotations

import typer
from rich.console import Console

from graphreplay.cli.bench import bench
from graphreplay.cli.common import Device, DeviceOption, plain_errors
from graphreplay.cli.replay import replay
from graphreplay.demo import run_demo

app = typer.Typer(
    help="Graph queries over dataframes, compiled once and replayed as a CUDA Graph.",
    epilog="python -m graphreplay SCRIPT.py runs a script with PyGraphistry accelerated.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(device: DeviceOption = Device.AUTO) -> None:
    """Ask an analyst's questions of a generated payments graph, cold and then warm."""
    with plain_errors():
        run_demo(device.value, Console(highlight=False))


app.command()(bench)
app.command()(replay)
