"""`graphreplay bench`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from graphreplay.bench import report, runner, workloads
from graphreplay.bench.results import BenchReport
from graphreplay.bench.social.generator import SMALLEST_SCALE
from graphreplay.cli.common import (
    Device,
    DeviceOption,
    blame,
    check_writable,
    plain_errors,
    say_step,
)


class SuiteName(StrEnum):
    SHORT = "short"
    COMPLEX = "complex"
    PATTERNS = "patterns"
    EVERYDAY = "everyday"
    TRANSPARENT = "transparent"


class PeerName(StrEnum):
    LADYBUG = "ladybug"
    GRAFEO = "grafeo"
    DUCKDB = "duckdb"
    GRAPHISTRY = "graphistry"
    CUDF = "cudf"


_ONLY = (
    "Run this workload, or those with this word in their name, such as 'rmat' or 'gfql'. "
    f"May be repeated. Workloads: {', '.join(w.name for w in workloads.built_in())}. "
    "With --suite or --workload, it chooses among their queries."
)
_ALL = "Run the suites and the workloads briefly, without the slowest: all that the manual shows."
_SUITE = "Run this suite on its generated graph, beside other engines. May be repeated."
_WORKLOAD = "Run this JSON Lines file of queries on the social network, on each backend."
_SCALE = (
    "The size of the suites' graphs. "
    "The default, 1, is 17M social edges, 4M payments and 1.5M edges for transparent mode."
)
_QUICK = "Use small graphs and few calls, to see that it works."
_PEER = "Time this peer. May be repeated. The default is all that are installed."
_TIMEOUT = (
    "Give up on a query when a call takes this long "
    f"({runner.TIMEOUT:g}, or {runner.BRIEF_TIMEOUT:g} with --all)."
)
_LOAD_TIMEOUT = f"Leave an engine out once loading has taken this long ({runner.LOAD_TIMEOUT:g})."
_MEMORY = f"Stop an engine that holds this much ({runner.MEMORY_SHARE:.0%} of the machine's)."
_TIME_LIMIT = "Begin nothing more after this long, and report what was measured."
_JSON = "Also write the figures to this file, each time that an engine is done."
_MARKDOWN = "Replace the marked tables in this file, or write all to a new one. May be repeated."
_PLOT = "Also draw the times in this file, such as times.png or times.svg. Needs matplotlib."
_FROM_JSON = "Measure nothing, and report the run that --json saved in this file."

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def bench(
    device: DeviceOption = Device.AUTO,
    only: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_ONLY)] = None,
    everything: Annotated[bool, typer.Option("--all", help=_ALL)] = False,
    suite: Annotated[list[SuiteName] | None, typer.Option(help=_SUITE)] = None,
    workload: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help=_WORKLOAD)
    ] = None,
    scale: Annotated[
        float | None, typer.Option(metavar="S", min=SMALLEST_SCALE, help=_SCALE)
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help=_QUICK)] = False,
    peer: Annotated[list[PeerName] | None, typer.Option(help=_PEER)] = None,
    no_peers: Annotated[bool, typer.Option("--no-peers", help="Time no peer.")] = False,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help=_TIMEOUT)] = None,
    load_timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help=_LOAD_TIMEOUT)
    ] = None,
    memory: Annotated[float | None, typer.Option(metavar="GB", help=_MEMORY)] = None,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help=_TIME_LIMIT)] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help=_JSON)] = None,
    markdown: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", dir_okay=False, help=_MARKDOWN)
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help=_PLOT)] = None,
    from_json: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help=_FROM_JSON)
    ] = None,
) -> None:
    """Time queries on generated graphs. A wrong answer is an error; a missed target is not."""
    sources = {"--all": everything, "--suite": suite, "--workload": workload}
    _at_most_one(sources | {"--from-json": from_json})
    _at_most_one({"--no-peers": no_peers, "--peer": peer})
    if scale and not any(sources.values()):
        raise typer.BadParameter("it needs --workload, --suite or --all", param_hint="--scale")
    amounts = {"--scale": scale, "--timeout": timeout, "--load-timeout": load_timeout}
    for option, value in (amounts | {"--memory": memory, "--time-limit": time_limit}).items():
        if value is not None and not 0 < value < math.inf:
            raise typer.BadParameter("it must be positive and finite", param_hint=option)
    check_writable(json, "--json")
    writers = [*map(_markdown_writer, markdown or []), *([_plot_writer(plot)] if plot else [])]

    def save(so_far: BenchReport) -> None:
        if json:
            json.write_text(so_far.to_json())

    with plain_errors():
        if from_json:
            with blame("--from-json"):
                done = BenchReport.from_json(from_json.read_text())
            save(done)
        else:
            options = runner.BenchOptions(
                device=device.value,
                scale=scale,
                quick=quick,
                brief=everything,
                peers=[] if no_peers else peer or None,
                timeout=timeout,
                load_timeout=load_timeout,
                memory=memory and memory * 1e9,
                time_limit=time_limit,
            )
            with blame("--workload"):
                listed = _listed(everything, suite, workload, quick)
            with blame("--only"):
                chosen = workloads.select(listed, only or [])
            done = runner.run(chosen, options, say_step, save)
        typer.echo(report.render(done))
        for write in writers:
            write(done)
    if runner.is_failure(done):
        raise typer.Exit(1)


def _at_most_one(options: Mapping[str, object]) -> None:
    given = [option for option, value in options.items() if value]
    if len(given) > 1:
        raise typer.BadParameter(f"it cannot go with {given[0]}", param_hint=given[1])


def _listed(
    everything: bool, suites: list[SuiteName] | None, file: Path | None, quick: bool
) -> list[workloads.Workload]:
    if file:
        return workloads.from_file(file)
    if suites:
        return workloads.of_suites(suites)
    return workloads.of_suites(SuiteName if everything else ()) + workloads.built_in(quick)


def _markdown_writer(file: Path) -> Callable[[BenchReport], object]:
    """A function that puts a report in `file`. What would stop it is found now."""

    def updated(done: BenchReport) -> str:
        return report.update(file.read_text("utf-8") if file.exists() else "", done)

    check_writable(file, "--markdown")
    with blame("--markdown"):
        updated(BenchReport())
    return lambda done: file.write_text(updated(done), "utf-8")


def _plot_writer(file: Path) -> Callable[[BenchReport], object]:
    """A function that draws a report in `file`. What would stop it is found now."""
    check_writable(file, "--plot")
    with blame("--plot"):
        try:
            from graphreplay.bench.plot import check_format, draw
        except ImportError:
            raise ValueError("it needs matplotlib: pip install matplotlib") from None
        check_format(file)
    return lambda done: draw(done).savefig(file, dpi=150)
