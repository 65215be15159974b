"""Running a modelled query on the engine, in every way there is, against the reference."""

import contextlib
from collections import Counter

import pyarrow as pa
from hypothesis import assume

import graphreplay as gr
from graphreplay.capture.devices import open_backend
from graphreplay.runtime.context import LAST_EPOCH, idle_contexts
from graphreplay.runtime.tuning import tuned
from support import graph_model, reference

_ARROW = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.string()}


def check(graph, query, parameter_sets, device, tuning, as_tasks=False):
    """The first set should hold no null, so that the kernels compiled for it serve the rest."""
    cases = []
    for parameters in parameter_sets:
        with contextlib.suppress(reference.NoAnswerError):
            cases.append((parameters, reference.answer(graph, query, parameters)))
    assume(cases)
    compare(graph, query, cases, device, tuning, as_tasks)


def compare(graph, query, cases, device, tuning, as_tasks=False, epochs_left=5):
    """Each case is a set of parameters with its answer. Epochs wrap around part of the way."""
    gr.cache.clear()  # shapes remember how large their buffers had to be, and then never overflow
    with tuned(**tuning):
        loaded = _load(graph, device)
    prepared = loaded.prepare(str(query))
    for context in idle_contexts(open_backend(device)):
        context.epoch = LAST_EPOCH - epochs_left

    # Results are read last, so that one which a later run overwrites is caught as well.
    runs = [("replayed", case, prepared(case[0])) for case in [*cases, cases[0]]]
    runs.append(("stepped", cases[0], prepared(cases[0][0], mode="stepped")))
    for batch in (cases, cases[::-2]):
        results = prepared.many([parameters for parameters, _ in batch])
        runs += [("in a batch", *pair) for pair in zip(batch, results, strict=True)]
    if as_tasks:
        tasks = [task for given, _ in cases for task in ((prepared, given), ("RETURN 1", None))]
        runs += [("as tasks", *p) for p in zip(cases, loaded.run_all(tasks)[::2], strict=True)]

    for how, (parameters, expected), result in runs:
        assert result.columns == list(query.clauses[-1].items)
        rows = result.rows()
        assert _agrees(rows, expected), (
            f"{query}\n{how} with {parameters}\ngave     {rows}\nexpected {expected}"
        )


def _agrees(rows, ties):
    start = 0
    for tie in ties:
        if not _tally(rows[start : start + tie.kept]) <= _tally(tie.rows):
            return False
        start += tie.kept
    return start == len(rows)


def _tally(rows):
    return Counter(tuple(map(_comparable, row)) for row in rows)


def _comparable(value):
    match value:
        case gr.Node() | graph_model.Node():
            return frozenset(value.labels), _properties(value)
        case gr.Relationship() | graph_model.Relationship():
            ends = _comparable(value.source), _comparable(value.target)
            return value.type, _properties(value), ends
        case float():
            return float, round(value, 9)  # a sum of averages depends on the order of adding
    return type(value), value


def _properties(entity):
    return frozenset((key, _comparable(value)) for key, value in entity.properties.items())


def _load(graph, device):
    nodes, edges = [], []
    for number, table in enumerate(graph.schema.nodes):
        own = [node for node in graph.nodes if node.table == number]
        columns = {"id": _keys(own), **_columns(table, own)}
        nodes.append(gr.Nodes(pa.table(columns), table.labels))
    for number, table in enumerate(graph.schema.edges):
        own = [edge for edge in graph.relationships if edge.table == number]
        columns = {
            "src": _keys([edge.source for edge in own]),
            "dst": _keys([edge.target for edge in own]),
            **_columns(table, own),
        }
        ends = {"source_label": table.source_label, "target_label": table.target_label}
        edges.append(gr.Edges(pa.table(columns), table.type, **ends))
    return gr.Graph(nodes, edges, device=device)


def _keys(nodes):
    return pa.array([node.properties["id"] for node in nodes], None if nodes else pa.int64())


def _columns(table, entities):
    return {
        name: pa.array([entity.properties.get(name) for entity in entities], _ARROW[kind])
        for name, kind in table.columns.items()
    }
