"""Long loops on the CPU get worker threads."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="it counts threads")

SCRIPT = """
import os, sys, threading, time
import graphreplay as gr

g = gr.Graph(device="cpu")
total = g.prepare("UNWIND range(1, $n) AS i RETURN sum(i % 7)")

def run(n):
    assert total({"n": 7 * n}).rows() == [(21 * n,)]

def most_workers(n, seconds):
    counts, done = [], threading.Event()
    def watch():
        while not done.wait(0.0001):
            counts.append(len(os.listdir("/proc/self/task")))
    before, end = len(os.listdir("/proc/self/task")) + 1, time.monotonic() + seconds
    (watcher := threading.Thread(target=watch)).start()
    while time.monotonic() < end and max(counts, default=0) <= before:
        run(n)
    done.set(), watcher.join()
    return max(counts) - before

run(1)
time.sleep(0.1)  # the compiler's threads end
print(most_workers(3_000_000, float(sys.argv[1])) > 0, flush=True)
if not (child := os.fork()):
    run(3_000_000)
    os._exit(0)
print(os.waitpid(child, 0)[1])
"""


def run(threads, seconds=1):
    command = [sys.executable, "-W", "ignore", "-c", SCRIPT, str(seconds)]
    environment = os.environ | {"GRAPHREPLAY_THREADS": threads}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_a_long_loop_gets_workers_and_a_fork_is_safe():
    done = run("3", seconds=60)
    assert done.stdout.split() == ["True", "0"], done.stderr


def test_one_thread_can_be_asked_for():
    done = run("1")
    assert done.stdout.split() == ["False", "0"], done.stderr


@pytest.mark.parametrize("threads", ["0", "many"])
def test_a_bad_number_of_threads(threads):
    assert "GRAPHREPLAY_THREADS must be a positive integer" in run(threads).stderr
