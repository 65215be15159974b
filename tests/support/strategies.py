"""Hypothesis strategies for all that can vary while the compiled kernels stay the same."""

import os

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from graphreplay.runtime.tuning import ALWAYS_HELPED
from support.graph_model import Graph, Node, Relationship

SCALE = int(os.environ.get("GRAPHREPLAY_TEST_SCALE", "1"))
"""Multiplies the number of random queries, and of graphs for each search."""
MOST_REPEATS = int(os.environ.get("GRAPHREPLAY_TEST_REPEATS", "1000000"))
"""Caps how often a test repeats its queries, for sanitizers, under which every launch is slow."""

# Few values, so that they often meet. The floats add up exactly in any order, and the long
# strings differ only after their first eight bytes.
VALUES = {
    int: [1, 0, 2, 3, -1],
    float: [0.5, 1.5, 2.0, -0.25, 2.75],
    bool: [True, False],
    str: ["a", "ab", "b", "", "bé", "abababab-a", "abababab-b"],
}


def seeded(examples):
    return settings(
        max_examples=min(examples, MOST_REPEATS),
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


_SHUFFLES = st.integers(1, 2**31)
_HELPED = _SHUFFLES.map(lambda seed: seed + ALWAYS_HELPED)
TUNINGS = {
    "default": st.just({}),
    "shuffled": st.fixed_dictionaries({"shuffle": _SHUFFLES | _HELPED}),
    "tiny": st.fixed_dictionaries(
        {
            "shuffle": st.just(0) | _SHUFFLES,
            "first_rows": st.sampled_from([1, 2]),
            "chunk_rows": st.sampled_from([2, 4, 8]),
        }
    ),
}


@st.composite
def graphs(draw, schema):
    return fill(schema, lambda values: draw(st.sampled_from(values)))


def fill(schema, pick):
    """A graph whose tables are so small that self-loops and parallel relationships are common."""

    def properties(table):
        cells = {name: pick([*VALUES[kind], None]) for name, kind in table.columns.items()}
        return {name: cell for name, cell in cells.items() if cell is not None}

    nodes = [
        [Node(number, table.labels, {"id": key, **properties(table)}) for key in table.keys]
        for number, table in enumerate(schema.nodes)
    ]
    relationships = [
        Relationship(number, table.type, properties(table), *(pick(nodes[n]) for n in join))
        for number, table in enumerate(schema.edges)
        for join in table.joins
    ]
    return Graph(schema, [node for table in nodes for node in table], relationships)


@st.composite
def parameter_sets(draw, choices, count):
    """Sets with values from the list of `choices` for each name.

    The first has no nulls or empty lists. The second has all that it can, which tends to leave
    the answer empty, so that the rest are replayed after an empty result.
    """
    filled = {name: [x for x in xs if x not in (None, [])] for name, xs in choices.items()}
    first, *rest = (
        {name: draw(st.sampled_from(values)) for name, values in allowed.items()}
        for allowed in [filled] + [choices] * (count - 2)
    )
    blank = {name: None if None in choices[name] else value for name, value in first.items()}
    return [first, blank, *rest]
