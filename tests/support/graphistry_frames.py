"""Graphs for PyGraphistry, and comparing its answers with and without acceleration."""

import warnings

import numpy as np
import pandas as pd

import graphreplay as gr

WORDS = ["ab", "abc", "Ab", "b 1", "", "12", "a.b"]
DAYS = pd.to_datetime(["2024-01-01", "2024-02-29", "2024-03-31", "2025-12-31"])
_PER_RESULT = {"_nodes", "_edges"}


def random_frames(seed, size=12, ids="int64"):
    """Nodes and edges with nulls, parallel edges, self-loops, a dangling edge and odd indexes."""
    rng = np.random.default_rng(seed)
    keys = rng.permutation(2 * size)[: size + 1]
    keys = keys if ids.lower().startswith(("int", "uint")) else np.char.add("n", keys.astype(str))
    count = int(rng.integers(size // 2, 2 * size))

    def draw(pool, rows, dtype, nulls=0.0):
        cells = [
            None if rng.random() < nulls else pool[n] for n in rng.integers(len(pool), size=rows)
        ]
        return pd.Series(cells, dtype=dtype)

    nodes = pd.DataFrame(
        {
            "v": draw(range(4), size, "int32"),
            "id": pd.Series(keys[:size].tolist(), dtype=ids),
            "score": draw([0.5, 1.5, 2.0], size, "float64", 0.2),
            "tenth": draw([0.1, 0.2], size, "float32", 0.2),
            "rank": draw(range(4), size, "Int64", 0.2),
            "word": draw(WORDS, size, "object", 0.2),
            "text": draw(WORDS, size, "string", 0.2),
            "kind": draw("PQ", size, pd.CategoricalDtype([*"QPZ"]), 0.2),
            "flag": draw([True, False], size, "bool"),
            "seen": draw(DAYS, size, "datetime64[ns]", 0.2),
            "zoned": draw(DAYS, size, "datetime64[us]", 0.2).dt.tz_localize("+02:00"),
            "tags": draw([[1], [], ["x", 2]], size, "object"),
        }
    )
    edges = pd.DataFrame(
        {
            "w": draw(range(4), count, "int64"),
            "src": draw(keys.tolist(), count, ids),
            "dst": draw(keys[:size].tolist(), count, ids),
            "eid": rng.permutation(count),
        }
    )
    return nodes.set_axis(rng.permutation(size)), edges.set_axis(rng.permutation(count) + 5)


def plotter(nodes, edges):
    import graphistry

    g = graphistry.edges(edges, "src", "dst")
    return g if nodes is None else g.nodes(nodes, "id")


def _outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            answer = call()
        except Exception as error:
            answer = error
    return answer, [(warning.category, str(warning.message)) for warning in caught]


def compare(call, device, **settings):
    """Assert that `call` gives the same graph, error and warnings either way. Gives the report."""
    expected, expected_warnings = _outcome(call)
    with gr.accelerate(device=device, **settings) as report:
        given, given_warnings = _outcome(call)
    assert type(given) is type(expected), (given, expected)
    assert given_warnings == expected_warnings
    if isinstance(expected, Exception):
        assert str(given) == str(expected)
        return report
    for part in _PER_RESULT:
        ours, theirs = getattr(given, part), getattr(expected, part)
        if isinstance(theirs, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True, obj=part)
        elif theirs is not None:  # Polars'
            assert (ours.schema, ours.rows()) == (theirs.schema, theirs.rows()), part
        assert type(ours) is type(theirs), part
    for name in {*vars(given), *vars(expected)} - _PER_RESULT - {"_gfql_index_registry"}:
        ours, theirs = getattr(given, name), getattr(expected, name)
        assert ours is theirs or ours == theirs, name
    return report
