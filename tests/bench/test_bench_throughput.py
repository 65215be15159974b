"""The benchmarks of batches, queues and PageRank check their answers and print their misses."""

import pytest
from rich.console import Console

from graphreplay.bench import display, suite, throughput, workloads
from graphreplay.bench.report import Report, ThroughputFigures
from graphreplay.bench.timing import BenchError


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [("many-counts", "> 50", "> 51"), ("pagerank-whole", "damping: 0.85", "damping: 0.8")],
)
def test_a_wrong_answer_is_an_error(name, right, wrong, device, monkeypatch):
    for text in ("_TWO_HOPS", "_PAGERANK"):
        monkeypatch.setattr(throughput, text, getattr(throughput, text).replace(right, wrong))
    with pytest.raises(BenchError, match=f"{name} gave a wrong answer"):
        suite.run(workloads.select([name]), device, quick=True)


def test_a_miss_prints_as_plainly_as_a_win():
    rows = [
        ThroughputFigures("slow", 500, None, None, 400, None),
        ThroughputFigures("quick", 100, "a loop", 3000, None, 20),
    ]
    console = Console(record=True, width=100)
    display.show(Report("0", "cuda:0", "a card", False, throughput=rows), console)
    lines = [" ".join(line.split()) for line in console.export_text().splitlines()]
    assert "slow 500 µs - - 400 µs MISSED" in lines
    assert "quick 100 µs 3.00 ms 30.00x 20x met" in lines
