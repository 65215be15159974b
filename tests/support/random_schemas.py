"""Random schemas, which fix the sizes of tables and which tables relationships join."""

from support.graph_model import EdgeTable, NodeTable, Schema

LABELS = ["A", "B", "C", "X"]
TYPES = ["R", "S", "T"]

PROPERTIES = {
    "i": [int],
    "f": [float],
    "b": [bool],
    "s": [str],
    "n": [int, float],
    "m": [int, str, str, float, bool],
}
"""The classes from which each table picks one for the column."""


def random_schema(rng):
    nodes = [NodeTable(("A", "X"), _keys(rng, 0, rng.randint(3, 4)), _columns(rng))]
    if rng.random() < 0.85:
        nodes.append(NodeTable(("B", "X"), _keys(rng, 4, rng.randint(1, 3)), _columns(rng)))
    if rng.random() < 0.4:
        nodes.append(NodeTable(("A", "X"), _keys(rng, 8, rng.randint(0, 2)), _columns(rng)))
    if rng.random() < 0.5:
        # Its keys are strings, or the same integers as those of another table.
        keys = rng.choice([(1, 0), ("a", "ab")])
        nodes.append(NodeTable(("C",), keys, _columns(rng)))
    rng.shuffle(nodes)

    edges = [_edge_table(rng, nodes, "R", ["X"], rng.randint(5, 7))]
    labels = sorted({label for table in nodes if table.keys for label in table.labels})
    for type_ in rng.sample(TYPES, rng.randint(1, 3)):
        edges.append(_edge_table(rng, nodes, type_, labels, rng.choice([0, 2, 3, 3, 4])))
    rng.shuffle(edges)
    return Schema(nodes, edges)


def _keys(rng, first, count):
    return tuple(rng.sample(range(first, first + count), count))


def _columns(rng):
    return {name: rng.choice(kinds) for name, kinds in PROPERTIES.items() if rng.random() < 0.9}


def _edge_table(rng, nodes, type_, labels, size):
    ends = rng.choice(labels), rng.choice(labels)
    sources, targets = (
        [number for number, table in enumerate(nodes) if label in table.labels for _ in table.keys]
        for label in ends
    )
    joins = tuple((rng.choice(sources), rng.choice(targets)) for _ in range(size))
    return EdgeTable(type_, *ends, joins, _columns(rng))
