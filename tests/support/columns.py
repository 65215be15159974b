"""Graphs of one node table, for tests of expressions over its columns."""

import pyarrow as pa
from hypothesis import HealthCheck, Phase, settings

import graphreplay as gr

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)

ON_HOST = "WITH n, randomUUID() AS token WHERE token <> ''"
"""What follows this runs in Python."""


def graph_of(device, **columns):
    size = len(next(iter(columns.values())))
    table = pa.table({"id": range(size), **columns})
    return gr.Graph([gr.Nodes(table, "N")], device=device)


def both_ways(graph, items, parameters=None):
    """The rows of `items`, one for each node in order: from kernels, and then from the host."""
    for step in ("", ON_HOST):
        listed = ", ".join(f"{item} AS c{number}" for number, item in enumerate(items))
        text = f"MATCH (n) {step} RETURN n.id, {listed}"
        result = graph.query(text, parameters, strict=not step)
        assert bool(result.stats.host_operators) == bool(step)
        yield [row[1:] for row in sorted(result.rows(), key=lambda row: row[0])]
