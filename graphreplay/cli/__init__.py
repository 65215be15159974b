"""The `graphreplay` command. Each command imports the engine only when it runs."""

from __future__ import annotations

import typer

from graphreplay.cli import cache, doctor, query, replay
from graphreplay.cli.common import Device, DeviceOption, plain_errors

app = typer.Typer(
    help="Graph queries over dataframes, compiled once and replayed as a CUDA Graph.",
    epilog="python -m graphreplay SCRIPT.py runs a script with PyGraphistry accelerated.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _command in (query.query, query.explain, doctor.doctor, cache.cache, replay.replay):
    app.command()(_command)


@app.command()
def demo(device: DeviceOption = Device.AUTO) -> None:
    """Ask an analyst's questions of a generated payments graph, cold and then warm."""
    from rich.console import Console

    from graphreplay.cli.demo import run_demo

    with plain_errors():
        run_demo(device.value, Console(highlight=False))


@app.command(
    "bench",
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def _bench(context: typer.Context) -> None:
    """Time queries on generated graphs. A wrong answer is an error; a missed target is not."""
    # Even its options come from the benchmarks' modules, so it parses them itself.
    from graphreplay.cli import bench

    bench.app(context.args, prog_name=context.command_path)
