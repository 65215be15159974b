"""`graphreplay doctor`."""

from __future__ import annotations

import ctypes
import platform
import shlex
from dataclasses import dataclass
from importlib import import_module

import typer

import graphreplay
from graphreplay.cli.common import harmless, plain_errors

_LOOPS, _SWITCHES = (12, 4), (12, 8)
_QUERY = "MATCH (a {id: $id})-[*]->(b) RETURN count(DISTINCT b) AS reached"  # it has a loop

Version = tuple[int, int]


@dataclass(frozen=True)
class Finding:
    subject: str
    is_fine: bool
    detail: str


def doctor() -> None:
    """Check the compiler and the GPU, and say what to install. It fails if no query can run."""
    with plain_errors():
        driver = driver_version()
        queries = [_query("cpu"), *([_query("cuda")] if driver else [])]
        findings = [_compiler(), queries[0], *_gpu(driver), *queries[1:]]
        typer.echo(f"graphreplay {graphreplay.__version__} on Python {platform.python_version()}")
        for finding in findings:
            detail = harmless(finding.detail, keep="\n").replace("\n", "\n" + " " * 22)
            typer.echo(f"{'ok' if finding.is_fine else 'no':4}{finding.subject:20}{detail}")
    if not any(query.is_fine for query in queries):
        raise typer.Exit(1)


def driver_version() -> Version | None:
    """Asked of the driver itself, as the packages that wrap it may be what is missing."""
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(found := ctypes.c_int()))
    except OSError:
        return None
    return (found.value // 1000, found.value % 1000 // 10) if found.value else None


def _compiler() -> Finding:
    from graphreplay.capture.compiler import find_compiler

    try:
        return Finding("C++ compiler", True, shlex.join(find_compiler()))
    except graphreplay.ResourceError as error:
        return Finding("C++ compiler", False, str(error))


def _query(device: str) -> Finding:
    subject = f"Query on the {'CPU' if device == 'cpu' else 'GPU'}"
    try:
        graph = graphreplay.Graph.from_frames(None, {"src": [1, 2], "dst": [2, 3]}, device=device)
        rows = graph.query(_QUERY, {"id": 1}).rows()
    except Exception as error:  # drivers and compilers each raise their own kinds
        return Finding(subject, False, "\n".join(str(error).splitlines()[:6]))
    return Finding(subject, rows == [(2,)], "works" if rows == [(2,)] else f"wrongly gave {rows}")


def _gpu(driver: Version | None) -> list[Finding]:
    extra = "cuda12" if driver and driver < (13, 0) else "cuda13"
    try:
        major, minor = import_module("graphreplay.capture.nvrtc").version()
        nvrtc = Finding("NVRTC", True, f"{major}.{minor}")
    except Exception:  # the package may be there without the library
        advice = f'For a GPU, run in the clone of graphreplay: pip install ".[{extra}]"'
        nvrtc = Finding("NVRTC", False, f"not found. {advice}")
    if driver is None:
        advice = "For a GPU, install one for CUDA 12.4 or later. The CPU needs none."
        found = Finding("NVIDIA driver", False, f"not found. {advice}")
        return [found, nvrtc, Finding("Conditional nodes", False, "they need a driver")]
    support = "loops, branches and switches"
    if driver < _LOOPS:
        support = "they need a driver for CUDA 12.4 or later. Install a newer one."
    elif driver < _SWITCHES:
        support = "loops and branches. With CUDA 12.8, run_all would take one launch."
    found = Finding("NVIDIA driver", True, f"for CUDA {driver[0]}.{driver[1]}")
    return [found, nvrtc, Finding("Conditional nodes", driver >= _LOOPS, support)]
