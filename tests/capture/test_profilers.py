"""A process in which a profiler has run keeps working."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.driver_calls import load_cupti

pytestmark = [pytest.mark.gpu, pytest.mark.captured]

FROM_COLD = """
from concurrent.futures import ThreadPoolExecutor
from support.driver_calls import driver_calls
from support.chain_graph import FIRST, REACH, chain, first
import graphreplay as gr

graph = chain("cuda")
with driver_calls():
    graph.query(FIRST, {"below": 1})

def answers(n):
    reached = graph.query(REACH, {"id": 0, "hops": n})
    return reached.rows(), graph.query(FIRST, {"below": n}).rows()

with ThreadPoolExecutor(4) as pool:
    for _ in range(40):
        gr.cache.clear()
        assert list(pool.map(answers, range(8))) == [([(n,)], first(n)) for n in range(8)]
"""


def test_threads_capture_at_once_after_cupti_has_been_used():
    """In a process of its own, as a failure is a deadlock."""
    load_cupti()
    ended = subprocess.run(
        [sys.executable, "-c", FROM_COLD], cwd=Path(__file__).parents[1], timeout=120
    )
    assert ended.returncode == 0
