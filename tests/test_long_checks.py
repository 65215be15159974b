"""A quick slice of each long check: sanitizers, the differential run and the soak."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soak
from support.strategies import MOST_REPEATS

TESTS = Path(__file__).resolve().parent


def is_installed(runtime):
    """Where g++ lacks a library, it gives back just the name."""
    command = ["g++", f"-print-file-name={runtime}"]
    return shutil.which("g++") and subprocess.check_output(command, text=True).startswith("/")


@pytest.mark.parametrize(
    ("checks", "runtime", "hooks"),
    [
        ("address", "libasan.so", [b"__asan_report_load", b"__ubsan_handle"]),
        ("thread", "libtsan.so", [b"__tsan_read"]),
    ],
    ids=["address", "thread"],
)
def test_random_queries_under_sanitizers(checks, runtime, hooks, tmp_path, pytestconfig):
    if "cpu" not in pytestconfig.devices or not is_installed(runtime):
        pytest.skip(f"it needs the CPU backend, and g++ with {runtime}")
    sanitized = [TESTS.parent / "scripts" / "sanitize", checks, sys.executable]
    done = subprocess.run(
        [*sanitized, TESTS / "differential.py", "1", "1", "--graphs", "8"],
        env=os.environ | {"GRAPHREPLAY_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    if "unexpected memory mapping" in done.stderr:
        pytest.skip("this kernel randomises addresses more than the sanitizer can follow")
    assert (done.returncode, done.stdout) == (0, "seed 1: 128 pairs agree so far\n"), done.stderr
    kernels = b"".join(path.read_bytes() for path in tmp_path.glob("*.kernels"))
    assert all(hook in kernels for hook in hooks)


def test_mixed_replays_leave_nothing_behind(device):
    replays = 160 * min(200, MOST_REPEATS)
    blocks = [figures["Python's blocks"] for figures in soak.soak(replays, device)]
    assert blocks[-1] - blocks[4] < 500  # each kind of call has run 1,000 times between the two
