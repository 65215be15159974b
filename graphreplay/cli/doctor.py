"""`graphreplay doctor`."""

from __future__ import annotations

import platform
import shlex
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import typer

import graphreplay
from graphreplay.cli.common import escape_controls, plain_errors

if TYPE_CHECKING:
    from graphreplay.capture.gpus import Driver, Gpu

_QUERY = "MATCH (a {id: $id})-[*]->(b) RETURN count(DISTINCT b) AS reached"  # it has a loop
_WATCHDOG = (
    "the GPU drives a display, so the system ends a query that runs for a few seconds, and CUDA\n"
    "then fails until Python is restarted. Pass timeout=1, or use a GPU with no display."
)


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    is_fine: bool
    detail: str


def doctor() -> None:
    """Check the compiler and the GPU, and say what to install. It fails if no query can run."""
    from graphreplay.capture.gpus import find_driver

    with plain_errors():
        driver = find_driver()
        queries = [_query("cpu"), *([_query("cuda")] if driver else [])]
        findings = [_compiler(), queries[0], *_gpu(driver), *queries[1:]]
        typer.echo(f"graphreplay {graphreplay.__version__} on Python {platform.python_version()}")
        for finding in findings:
            detail = escape_controls(finding.detail, keep="\n").replace("\n", "\n" + " " * 22)
            typer.echo(f"{'ok' if finding.is_fine else 'no':4}{finding.subject:20}{detail}")
    if not any(query.is_fine for query in queries):
        raise typer.Exit(1)


def _compiler() -> Diagnosis:
    from graphreplay.capture.compiler import find_compiler

    try:
        return Diagnosis("C++ compiler", True, shlex.join(find_compiler()))
    except graphreplay.ResourceError as error:
        return Diagnosis("C++ compiler", False, str(error))


def _query(device: str) -> Diagnosis:
    subject = f"Query on the {'CPU' if device == 'cpu' else 'GPU'}"
    try:
        graph = graphreplay.Graph.from_frames(None, {"src": [1, 2], "dst": [2, 3]}, device=device)
        rows = graph.query(_QUERY, {"id": 1}).rows()
    except Exception as error:  # drivers and compilers each raise their own kinds
        return Diagnosis(subject, False, "\n".join(str(error).splitlines()[:6]))
    return Diagnosis(subject, rows == [(2,)], "works" if rows == [(2,)] else f"wrongly gave {rows}")


def _gpu(driver: Driver | None) -> list[Diagnosis]:
    from graphreplay.capture.devices import FIRST_WITH_SWITCH, OLDEST_DRIVER

    if driver is None:
        advice = "For a GPU, install one for CUDA 12.4 or later. The CPU needs none."
        found = Diagnosis("NVIDIA driver", False, f"not found. {advice}")
        unsupported = Diagnosis("Conditional nodes", False, "they need a driver")
        return [found, _nvrtc(None, "cuda13"), unsupported]
    support = "loops, branches and switches"
    if driver.version < OLDEST_DRIVER:
        support = "they need a driver for CUDA 12.4 or later. Install a newer one."
    elif driver.version < FIRST_WITH_SWITCH:
        support = "loops and branches. With CUDA 12.8, run_all would take one launch."
    gpu = driver.gpus[0] if driver.gpus else None
    return [
        Diagnosis("NVIDIA driver", True, "for CUDA {}.{}".format(*driver.version)),
        Diagnosis("GPU", bool(gpu), str(gpu or "the driver finds none")),
        *([Diagnosis("Display watchdog", False, _WATCHDOG)] if gpu and gpu.has_watchdog else []),
        _nvrtc(gpu, driver.extra_for(gpu)),
        Diagnosis("Conditional nodes", driver.version >= OLDEST_DRIVER, support),
    ]


def _nvrtc(gpu: Gpu | None, extra: str) -> Diagnosis:
    try:
        nvrtc = import_module("graphreplay.capture.nvrtc")
        target = f", compiling for {nvrtc.target_for(gpu)}" if gpu else ""
        return Diagnosis("NVRTC", True, "{}.{}".format(*nvrtc.version()) + target)
    except graphreplay.ResourceError as error:
        return Diagnosis("NVRTC", False, str(error))
    except Exception:  # the package may be there without the library
        advice = f'For a GPU, run in the clone of graphreplay: pip install ".[{extra}]"'
        return Diagnosis("NVRTC", False, f"not found. {advice}")
