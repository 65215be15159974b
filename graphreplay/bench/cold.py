"""First runs, timed in processes of their own. Run as a module, this file is such a process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from graphreplay.bench.report import ColdFigures
from graphreplay.bench.timing import BenchError, Case, check
from graphreplay.bench.workloads import WORKLOADS, Cold


def measure_cold(
    workloads: Sequence[Cold], cases: Sequence[Case], device: str, quick: bool
) -> list[ColdFigures]:
    """Run workloads of one dataset, each on its case, in two processes that share a new cache."""
    arguments = {w.name: case.argument for w, case in zip(workloads, cases, strict=True)}
    request = json.dumps({"device": device, "quick": quick, "arguments": arguments})
    with tempfile.TemporaryDirectory(prefix="graphreplay-") as folder:
        compiled = _spawn(request, Path(folder))
        from_disk = _spawn(request, Path(folder))
    figures = []
    for workload, case in zip(workloads, cases, strict=True):
        first, second = compiled[workload.name], from_disk[workload.name]
        check(f"{workload.name} (new shape)", case, first["rows"])
        check(f"{workload.name} (from disk)", case, second["rows"])
        figures.append(
            ColdFigures(
                name=workload.name,
                query=workload.question.text,
                compiled_us=first["us"],
                from_disk_us=second["us"],
                compiled_target_us=None if quick else workload.compiled_target_us,
                from_disk_target_us=None if quick else workload.from_disk_target_us,
            )
        )
    return figures


def cache_variables(folder: Path) -> dict[str, str]:
    """The environment in which a process keeps all that it compiles in `folder`."""
    return {
        "GRAPHREPLAY_CACHE_DIR": str(folder / "kernels"),
        # Recent NVRTC keeps its output in the driver's cache, which would hide the compile.
        "CUDA_CACHE_PATH": str(folder / "driver"),
    }


def _spawn(request: str, folder: Path) -> Any:
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=request,
        env=os.environ | cache_variables(folder),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        why = done.stderr.strip() or f"exit status {done.returncode}"
        raise BenchError(f"the process for cold starts failed:\n{why}")
    return json.loads(done.stdout.splitlines()[-1])


def _first_runs(device: str, quick: bool, arguments: dict[str, Any]) -> dict[str, Any]:
    workloads = [w for w in WORKLOADS if isinstance(w, Cold) and w.name in arguments]
    graph = workloads[0].dataset.generate(quick).load(device)
    runs = {}
    for workload in workloads:
        started = perf_counter()
        rows = graph.query(workload.question.text, arguments[workload.name]).rows()
        runs[workload.name] = {"us": (perf_counter() - started) * 1e6, "rows": rows}
    return runs


if __name__ == "__main__":
    print(json.dumps(_first_runs(**json.load(sys.stdin))))
