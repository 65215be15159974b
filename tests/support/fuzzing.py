"""What the fuzzers share: a graph with a column of every type, and the rule that they check."""

import datetime as dt
import warnings
from decimal import Decimal

import numpy as np
import pyarrow as pa

import graphreplay as gr
from graphreplay.common.errors import CompilerError

_MOMENT = dt.datetime(2024, 2, 29, 12, 30)
COLUMNS = {
    "v": pa.array([1, None, -3]),
    "f": pa.array([0.5, float("nan"), None]),
    "narrow": pa.array([0.1, None, 2], pa.float32()),
    "name": pa.array(["Ada", "", None]),
    "kind": pa.array(["x", None, "é"]).dictionary_encode(),
    "flag": pa.array([True, False, None]),
    "day": pa.array([_MOMENT.date(), None, dt.date.min]),
    "at": pa.array([_MOMENT, None, dt.datetime.max]),
    "zoned": pa.array([_MOMENT, _MOMENT, None], pa.timestamp("ns", "Europe/Paris")),
    "clock": pa.array([dt.time(1, 2), None, dt.time.max]),
    "span": pa.array([dt.timedelta(hours=1), dt.timedelta(-1), None]),
    "tags": pa.array([["a", None], [], None]),
    "grid": pa.array([[[1], []], None, [None]]),
    "price": pa.array([Decimal("1.50"), None, Decimal("-2.25")]),
    "raw": pa.array([b"a", None, b""]),
    "pair": pa.array([{"x": 1}, None, {"x": None}]),
    "nothing": pa.nulls(3),
}
PROPERTIES = [*COLUMNS, "id", "mixed", "odd", "w"]


def fuzzed_graph(device):
    people = pa.table({"id": [0, 1, 2], **COLUMNS, "mixed": [1, 2, 3], "odd": COLUMNS["day"]})
    posts = {"id": ["a", "b"], "v": [1.5, 2], "mixed": ["1", None], "odd": [1, 2]}
    knows = pa.table({"src": [0, 1, 2], "dst": [1, 2, 0], "w": [1, 2, 3], **COLUMNS})
    likes = {"src": [0, 0], "dst": ["a", "b"], "w": [0.5, None]}
    graph = gr.Graph(
        [gr.Nodes(people, "P"), gr.Nodes(posts, ["Q", "M"])],
        [
            gr.Edges(knows, "KNOWS", source_label="P", target_label="P"),
            gr.Edges(likes, "LIKES", source_label="P", target_label="Q"),
        ],
        device=device,
    )
    graph.procedure(lambda g, by=1: np.full(g.node_count, by), name="own", yields={"score": int})
    return graph


def is_accepted(action, case):
    """Whether `action` succeeds. It may only fail with an error that blames the query."""
    try:
        with warnings.catch_warnings(action="ignore"):
            action()
    except BaseException as error:
        if isinstance(error, gr.QueryError) and not isinstance(error, CompilerError):
            return False
        error.add_note(f"The case is {case!r}")
        raise
    return True
