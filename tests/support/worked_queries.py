"""Query texts, each with the plain Python that works out its answer, on small random graphs.

The graphs share one schema, so a query compiles once. Nodes are (:A:N) or (:B:N), with a unique
`id`, an integer `x` and a string `s`. Relationships have a unique `id` and an integer `w`. Type E
has two tables and joins any nodes, and F stays within A. All but `id` can be null.
"""

import random
from dataclasses import dataclass, field
from functools import cache

import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import tuned
from support.strategies import MOST_REPEATS, SCALE

GRAPHS = min(8 * SCALE, MOST_REPEATS)
PARAMETERS = [{"k": k, "n": n} for k, n in [(1, 2), (99, 0), (0, 3), (3, 1), (5, 2), (2, 4)]]
_TYPES = {"id": "int64", "x": "int64", "s": "string", "w": "int64", "src": "int64", "dst": "int64"}


@dataclass(eq=False)
class Node:
    id: int
    label: str
    x: int | None
    s: str | None
    edges: list = field(default_factory=list, repr=False)

    def steps(self, arrow="->", types="E"):
        """Each relationship with the node at its other end. A self-loop comes once."""
        return [
            (edge, edge.target if edge.source is self else edge.source)
            for edge in self.edges
            if edge.type in types
            and self in {"->": [edge.source], "<-": [edge.target], "-": [self]}[arrow]
        ]

    def neighbours(self, arrow="->", types="E"):
        return [node for _, node in self.steps(arrow, types)]

    def trails(self, least, most, arrow="->", types="E"):
        found, level = [], [Path((self,), ())]
        for length in range(most + 1):
            found += level if length >= least else []
            level = [
                Path((*path.nodes, node), (*path.edges, edge))
                for path in level
                for edge, node in path.end.steps(arrow, types)
                if length < most and edge not in path.edges
            ]
        return found


@dataclass(eq=False)
class Edge:
    id: int
    type: str
    w: int | None
    source: Node = field(repr=False)
    target: Node = field(repr=False)


@dataclass(frozen=True)
class Path:
    nodes: tuple
    edges: tuple

    @property
    def end(self):
        return self.nodes[-1]


class AnyOrder(list):
    """An expected list whose order Cypher leaves open."""


class OneOf(list):
    """The values of which Cypher allows any."""


class Queries(dict):
    """Its decorator adds a query. The function takes the nodes, $k and $n, and yields the rows."""

    def __call__(self, text, ordered=False):
        def add(rows):
            assert rows.__name__ not in self
            self[rows.__name__] = " ".join(text.split()), rows, list if ordered else AnyOrder

        return add


def known(values):
    return [value for value in values if value is not None]


def less(a, b):
    return a is not None and b is not None and a < b


def equal(a, b):
    return a is not None and a == b


def null_last(value):
    return value is None, value


def ids(entities):
    return [entity.id for entity in entities]


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups.items()


def is_chunked(number):
    """The chunked form doubles the compiling, so only GRAPHREPLAY_TEST_SCALE=2 tries every one."""
    return SCALE > 1 or number % 4 == 1


def row_count(query):
    """Of the answers to the first parameters on all graphs."""
    _, work_out, _ = query
    return sum(len(list(work_out(_model(seed)[0], **PARAMETERS[0]))) for seed in range(GRAPHS))


def check(query, device, chunked):
    text, work_out, arranged = query
    answered = False
    for seed in range(GRAPHS):
        (nodes, _), graph = _model(seed), _loaded(seed, device, chunked)
        gr.cache.clear()  # shapes remember how large their buffers had to be
        prepared = graph.prepare(text)
        cases = [(given, arranged(work_out(nodes, **given))) for given in PARAMETERS]
        cases = [
            ({k: v for k, v in given.items() if f"${k}" in text}, rows) for given, rows in cases
        ]
        answered |= any(rows for _, rows in cases)

        # Results are read last, so that one which a later run overwrites is caught as well.
        runs = [("replayed", case, prepared(case[0])) for case in cases]
        runs.append(("stepped", cases[0], prepared(cases[0][0], mode="stepped")))
        batch = prepared.many([given for given, _ in cases])
        runs += [("in a batch", *pair) for pair in zip(cases, batch, strict=True)]
        for how, (given, expected), result in runs:
            rows = result.rows()
            assert _agrees(rows, expected), (
                f"{text}\ngraph {seed}, {how} with {given}\ngave     {rows}\nexpected {expected}"
            )
    assert answered, "the answer is always empty, which shows little"


def _agrees(value, expected):
    match expected:
        case OneOf():
            return any(_agrees(value, option) for option in expected)
        case AnyOrder():
            return isinstance(value, list) and _pairs_off(value, expected)
        case list() | tuple():
            alike = isinstance(value, list | tuple) and len(value) == len(expected)
            return alike and all(map(_agrees, value, expected))
        case dict():
            alike = isinstance(value, dict) and value.keys() == expected.keys()
            return alike and all(_agrees(value[key], expected[key]) for key in expected)
        case Node():
            return isinstance(value, gr.Node) and value.properties["id"] == expected.id
        case Edge():
            return isinstance(value, gr.Relationship) and value.properties["id"] == expected.id
        case Path(nodes, edges):
            parts = isinstance(value, gr.Path) and [value.nodes, value.relationships]
            return _agrees(parts, [nodes, edges])
        case float():
            return isinstance(value, float) and value == pytest.approx(expected)
    return type(value) is type(expected) and value == expected


def _pairs_off(values, expected):
    left = list(expected)
    for value in values:
        place = next((i for i, other in enumerate(left) if _agrees(value, other)), None)
        if place is None:
            return False
        del left[place]
    return not left


@cache
def _model(seed):
    """A graph as its nodes and as tables. Few nodes make loops and parallel edges common."""
    rng = random.Random(seed)
    numbers, strings = [0, 1, 1, 2, 3, None], ["a", "b", "", "abababab-é", "abababab-b", None]
    nodes = [Node(i, "AB"[i > 4], rng.choice(numbers), rng.choice(strings)) for i in range(7)]
    a, b = nodes[:5], nodes[5:]
    across = [(a, a), (a, b), (b, a), (b, b)]
    spans = [
        ("E", None, across + rng.choices(across, k=rng.randint(0, 4))),
        ("E", "A", [(a, a)] * rng.randint(1, 4)),
        ("F", "A", [(a, a)] * rng.randint(2, 7)),
    ]
    node_tables = [
        gr.Nodes(_table([vars(node) for node in own], "id", "x", "s"), (own[0].label, "N"))
        for own in (a, b)
    ]
    edge_tables = []
    for number, (type_, label, joins) in enumerate(spans, 1):
        rows = []
        for key, join in enumerate(joins, 100 * number):
            edge = Edge(key, type_, rng.choice(numbers), *map(rng.choice, join))
            for end in {edge.source, edge.target}:
                end.edges.append(edge)
            rows.append(vars(edge) | {"src": edge.source.id, "dst": edge.target.id})
        table = _table(rows, "src", "dst", "id", "w")
        edge_tables.append(gr.Edges(table, type_, source_label=label, target_label=label))
    return nodes, (node_tables, edge_tables)


@cache
def _loaded(seed, device, chunked):
    tiny = {"first_rows": 1, "chunk_rows": 4} if chunked else {"first_rows": 1}
    with tuned(shuffle=seed // 2, **(tiny if seed % 2 else {})):
        return gr.Graph(*_model(seed)[1], device=device)


def _table(rows, *names):
    return pa.Table.from_pylist(rows, pa.schema({name: _TYPES[name] for name in names}))
