"""What the tests of recorded workloads share."""

import json

import numpy as np
from typer.testing import CliRunner

import graphreplay as gr
from graphreplay.cli import app
from graphreplay.runtime.tuning import tuned

PEOPLE = 60
given = None
"""The graph that `replay` names."""


def people():
    ids = np.arange(PEOPLE)
    return {"id": ids, "name": [f"person {n:02}" for n in ids], "age": 20 + ids % 7}


def payments():
    draws = np.random.default_rng(1)
    ends = {name: draws.integers(PEOPLE, size=600) for name in ("src", "dst")}
    return ends | {"amount": draws.random(600) * 100}


def build(device, nodes=None, edges=None, shuffle=0):
    with tuned(shuffle=shuffle):
        return gr.Graph.from_frames(nodes or people(), edges or payments(), device=device)


def changed(table, column, row, value):
    values = list(table[column])
    values[row] = value
    return table | {column: values}


def invoke(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False)


def replay(log, graph, *options):
    """The report of `graphreplay replay` on this graph."""
    global given
    given, file = graph, log.with_suffix(".json")
    result = invoke(log, "--graph", "support.logs:given", "--json", file, *options)
    assert file.exists(), result.output
    report = json.loads(file.read_text())
    assert result.exit_code == (report["total"]["checks"]["mismatched"] > 0)
    return report


def checks(report):
    return {check: count for check, count in report["total"]["checks"].items() if count}


def lines(log):
    return [json.loads(line) for line in log.read_text().splitlines()[1:]]
