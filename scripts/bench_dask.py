"""Time one long batch on one one-thread CPU worker, and on several. See docs/scaling.md."""

import os
import statistics
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pyarrow.parquet as pq
import typer
from distributed import Client, LocalCluster

import graphreplay as gr
from graphreplay.bench import generators
from graphreplay.integrations.dask import Graph

QUERY = "MATCH ({id: $id})-->()-->()-->(d) WHERE d.id % 3 = 0 RETURN count(*) AS paths"
NODES, EDGES, TARGET = 50_000, 800_000, 0.8
"""The target is a share of the number of workers."""


def cluster_of(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        memory_limit=None,
    )


def main(workers: int = 2, sets: int = 50_000, repeats: int = 5) -> None:
    """A wrong answer is an error; a missed target is not."""
    os.environ["GRAPHREPLAY_THREADS"] = "1"  # the workers inherit it
    params = {"id": np.random.default_rng(2).integers(0, NODES, sets)}
    medians = {}
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "nodes.parquet"), Path(folder, "edges.parquet")
        for table, file in zip(generators.uniform(NODES, EDGES).tables(), files, strict=True):
            pq.write_table(table, file)

        def timed(name, many, expected=None):
            """The first call, in which each worker compiles, does not count."""
            times, running = [], []
            for _ in range(repeats + 1):
                started = perf_counter()
                answers = (results := many()).to_arrow()
                times.append(perf_counter() - started)
                running.append(results.stats.timings["run"])
                if expected is not None and not answers.equals(expected):
                    raise SystemExit(f"{name}: the answers differ from those without Dask")
            medians[name], low, high = statistics.median(times[1:]), min(times[1:]), max(times[1:])
            at_once = sum(running[1:]) / sum(times[1:])
            spread = f"from {low:.2f} to {high:.2f}, with {at_once:.2f} launches at once"
            print(f"{name:>12}: {medians[name]:6.2f} s, {spread}", flush=True)
            return answers

        with gr.Graph.from_frames(*files, device="cpu") as local:
            expected = timed("without Dask", lambda: local.prepare(QUERY).many(params))
        for count in (1, workers):
            with (
                cluster_of(count) as cluster,
                Client(cluster),
                Graph.from_frames(*files, device="cpu") as graph,
            ):
                timed(f"workers: {count}", lambda: graph.many(QUERY, params), expected)

    speed_up = medians["workers: 1"] / medians[f"workers: {workers}"]
    print(f"{sets:,} sets: {speed_up:.2f} times one worker; the target is {TARGET * workers:g}")


if __name__ == "__main__":
    typer.run(main)
