"""GFQL chains give what a set-based model gives. Each shape is replayed with many values."""

import json
import os
import random

import numpy as np
import pytest
from support.gfql_graphs import MOST_NODES, from_pairs, loaded, random_rows, random_sample
from support.gfql_reference import run_chain
from support.gfql_wire import chain, column, forward, ge, le, n, records, reverse, undirected

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

pytestmark = pytest.mark.many_shapes

SCALE = int(os.environ.get("GRAPHREPLAY_TEST_SCALE", "1"))


def some(rng, **fields):
    return n({"id": rng.sample(range(MOST_NODES), rng.choice([1, 1, 2, 3, 9]))}, **fields)


def hops(rng):
    return rng.choice([{"to_fixed_point": True}, *({"hops": k} for k in (1, 2, 2, 3, 4))])


def hop_range(rng):
    least = rng.randint(2, 3)
    ends = [{"to_fixed_point": True}, *({"max_hops": least + more} for more in range(3))]
    return {"min_hops": least, **rng.choice(ends)}


def output_range(rng):
    least = rng.randint(1, 2)
    shown = {"output_min_hops": least, "output_max_hops": least + rng.randint(0, 1)}
    return {"max_hops": rng.randint(least, 4), **shown}


def matches(rng):
    return {
        "edge_match": {"w": ge(rng.randint(0, 1))},
        "source_node_match": {"v": ge(rng.randint(0, 1))},
        "destination_node_match": {"v": le(rng.randint(1, 3))},
    }


def labels(seeds):
    return {"label_node_hops": "depth", "label_edge_hops": "step", "label_seeds": seeds}


def between(rng, *steps):
    return [some(rng, name="a"), *steps, some(rng, name="z")]


SHAPES = {
    "forward": lambda r: between(r, forward(name="e", **hops(r))),
    "undirected": lambda r: between(r, undirected(name="e", **hops(r))),
    "reverse with matches": lambda r: between(r, reverse(**hops(r), **matches(r), **labels(False))),
    "undirected with matches": lambda r: between(r, undirected(**hops(r), **matches(r))),
    "two steps": lambda r: between(
        r, undirected(name="e", **hops(r)), n(name="b"), forward(name="f", **hops(r))
    ),
    "ranged": lambda r: between(r, forward(name="e", **hop_range(r), **labels(True))),
    "undirected and ranged": lambda r: between(r, undirected(**hop_range(r), **labels(False))),
    "sliced": lambda r: between(r, forward(name="e", **output_range(r))),
}


def check_many(shape, device, graphs, several_tables=False, **options):
    rng, sizes = random.Random(shape), []
    for _ in range(graphs * SCALE):
        sample = random_sample(rng, device, several_tables)
        sizes += [len(sample.check(SHAPES[shape](rng), **options).edges) for _ in range(6)]
    assert any(sizes)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_chain_agrees_with_the_model(device, shape):
    check_many(shape, device, graphs=30)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_order_of_work_changes_nothing(device, shape):
    with tuned(shuffle=ALWAYS_HELPED + 7):
        check_many(shape, device, graphs=10)


@pytest.mark.parametrize("shape", SHAPES)
def test_buffers_grow_from_one_row(device, shape):
    gr.cache.clear()
    with tuned(first_rows=1):
        check_many(shape, device, graphs=10)


def test_a_chain_runs_in_chunks(device):
    gr.cache.clear()
    with tuned(first_rows=1, chunk_rows=2):
        check_many("undirected", device, graphs=10, several_tables=True)


@pytest.mark.parametrize("shape", ["undirected", "ranged"])
def test_stepped_launches_change_nothing(device, shape):
    check_many(shape, device, graphs=4, mode="stepped")


def test_a_chain_crosses_tables(device):
    check_many("undirected", device, graphs=20, several_tables=True)


def test_the_model_agrees_with_pygraphistry():
    graphistry, pandas = pytest.importorskip("graphistry"), pytest.importorskip("pandas")
    rng = random.Random(0)
    for shape in ["forward", "undirected", "undirected with matches", "two steps"] * 4 * SCALE:
        (nodes, edges), steps = random_rows(rng), SHAPES[shape](rng)
        links = pandas.DataFrame(edges, columns=["src", "dst", "eid", "w"], dtype="Int64")
        points = pandas.DataFrame(nodes, dtype="Int64")
        theirs = graphistry.nodes(points, "id").edges(links, "src", "dst").gfql(steps)
        ours = run_chain(nodes, edges, steps)
        assert (set(theirs._nodes["id"]), set(theirs._edges["eid"])) == (ours.nodes, ours.edges)
        for name, members in ours.node_names.items():
            assert set(theirs._nodes["id"][theirs._nodes[name]]) == members


def from_to(start, step, end):
    return [n({"id": [start]}), step, n({"id": end if isinstance(end, list) else [end]})]


def pairs(found):
    return sorted(zip(column(found.edges, "src"), column(found.edges, "dst"), strict=True))


@pytest.fixture
def line(device):
    return from_pairs(device, (0, 1), (1, 2), (2, 3), (3, 4)).graph


def test_a_node_on_the_way_back_stays_without_its_edges(device):
    graph = from_pairs(device, (0, 1), (1, 2), (2, 3), (3, 4), (0, 3)).graph
    found = graph.gfql(from_to(0, forward(hops=3), 4))
    assert sorted(column(found.nodes, "id")) == [0, 2, 3, 4]
    assert pairs(found) == [(0, 3), (3, 4)]


@pytest.mark.parametrize(
    ("edges", "returns"),
    [
        ([(0, 1)], False),
        ([(0, 1), (0, 1)], True),
        ([(0, 0)], True),
        ([(0, 1), (1, 2), (2, 0)], True),
        ([(0, 1), (1, 2), (2, 1)], False),
        ([(0, 1), (1, 2), (2, 1), (0, 3), (3, 4), (4, 3)], True),
        ([(0, 1), (1, 1), (0, 2), (2, 2)], False),
    ],
)
def test_an_undirected_seed_is_an_end_only_on_or_between_cycles(device, edges, returns):
    found = from_pairs(device, *edges).check(from_to(0, undirected(hops=3), 0))
    assert bool(len(found.nodes)) == returns


def test_a_range_keeps_the_way_to_its_ends(device):
    graph = from_pairs(device, (0, 1), (1, 2), (2, 3), (0, 4)).graph
    step = forward(min_hops=2, max_hops=2, **labels(True))
    found = graph.gfql(from_to(0, step, [1, 2, 3, 4]))
    assert sorted(found.nodes.rows()) == [(0, 0, 0), (1, 1, 1), (2, 2, 2)]
    assert found.edges.columns == ["step", "src", "dst", "eid", "w"]
    assert sorted(found.edges.rows()) == [(1, 0, 1, 0, 0), (2, 1, 2, 1, 1)]


def test_an_output_range_shows_its_edges_and_their_ends(line):
    found = line.gfql(from_to(0, forward(max_hops=4, output_min_hops=2, output_max_hops=3), 4))
    assert pairs(found) == [(1, 2), (2, 3)]
    assert sorted(found.nodes.rows()) == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("least", [0, 1])
def test_only_a_minimum_of_zero_lets_a_start_be_an_end(line, least):
    step = forward(min_hops=least, max_hops=2)
    assert pairs(line.gfql(from_to(0, step, [0, 1]))) == [(0, 1)]
    assert len(line.gfql(from_to(0, step, 0)).nodes) == 1 - least


def test_node_steps_are_implied(device):
    sample = from_pairs(device, (0, 1), (1, 2), (5, 6))
    assert pairs(sample.check([forward(), forward()])) == [(0, 1), (1, 2)]


def test_a_name_replaces_a_column_and_follows_the_key(line):
    found = line.gfql([n({"id": [1]}, name="v"), forward(name="w"), n({"id": [2]}, name="end")])
    assert records(found.nodes) == [
        {"id": 1, "v": True, "end": False},
        {"id": 2, "v": False, "end": True},
    ]
    assert found.nodes.columns == ["id", "v", "end"]
    assert (found.edges.columns, found.edges.rows()) == (["w", "src", "dst", "eid"], [(1, 1, 2, 1)])


@pytest.mark.parametrize(
    "steps",
    [
        [n({"id": [0]}, name="id")],
        from_to(0, forward(name="dst"), 1),
        from_to(0, forward(min_hops=2, max_hops=2, **labels(True) | {"label_node_hops": "id"}), 2),
    ],
)
def test_a_name_cannot_replace_a_key(line, steps):
    with pytest.raises(gr.QueryError, match="cannot be called"):
        line.gfql(steps)


def test_a_node_step_alone_has_no_edges(line):
    found = line.gfql([n({"id": [3, 1]})])
    assert found.nodes.rows() == [(1, 1), (3, 3)]
    assert (found.edges.columns, found.edges.rows()) == (["src", "dst", "eid", "w"], [])


def test_an_empty_chain_is_the_whole_graph(line):
    found = line.gfql([])
    assert (len(found.nodes), len(found.edges)) == (5, 4)


@pytest.mark.parametrize("nodes", [[], [{"id": 0, "v": 0}]], ids=["no nodes", "no edges"])
def test_empty_tables_give_their_columns(device, nodes):
    found = loaded(nodes, [], device).check(from_to(0, forward(), 1))
    assert (found.nodes.columns, found.edges.columns) == (["id", "v"], ["src", "dst", "eid", "w"])


def test_a_graph_needs_no_tables(device):
    found = gr.Graph(device=device).gfql([n(), forward(), n()])
    assert (found.nodes.rows(), found.edges.rows()) == ([], [])


def test_every_spelling_of_a_chain_is_read(line):
    steps = from_to(0, forward(hops=2), 2)
    for query in (steps, tuple(steps), chain(*steps), {"chain": steps}, json.dumps(chain(*steps))):
        assert pairs(line.gfql(query)) == [(0, 1), (1, 2)]


def test_pygraphistrys_objects_are_read(line):
    ast = pytest.importorskip("graphistry.compute.ast")
    steps = [ast.n({"id": [0]}, name="a"), ast.e_forward(hops=2), ast.n({"id": [2]})]
    whole = pytest.importorskip("graphistry.compute.chain").Chain(steps)
    for query in (steps, whole, whole.to_json()):
        assert line.gfql(query).nodes.rows() == [(0, True, 0), (1, False, 1), (2, False, 2)]


@pytest.mark.captured
def test_new_values_and_hop_counts_are_one_launch_of_the_same_shape(device):
    rng = random.Random(1)
    sample = from_pairs(device, *((rng.randrange(9), rng.randrange(9)) for _ in range(14)))
    sample.check(between(rng, undirected(to_fixed_point=True, **matches(rng))))
    for count in [{"hops": 1}, {"hops": 2}, {"hops": 3}, {"to_fixed_point": True}] * 3:
        steps = between(rng, undirected(**count, **matches(rng)))
        for seeds in (steps[0]["filter_dict"]["id"], [], list(range(200))):
            stats = sample.check([n({"id": seeds}, name="a"), *steps[1:]]).stats
            assert (stats.cache_hit, stats.launches, stats.host_operators) == (True, 1, 0)


@pytest.fixture
def long_line(device):
    ids = np.arange(100_000)
    return gr.Graph.from_frames({"id": ids}, {"src": ids[:-1], "dst": ids[1:]}, device=device)


@pytest.mark.captured
def test_results_survive_later_replays(long_line):
    spans = [(0, 30_000), (5, 8), (60_000, 90_000), (9, 2)]
    found = [long_line.gfql(from_to(a, forward(hops=30_000), b)) for a, b in spans]
    for (start, end), one in zip(spans, found, strict=True):
        assert pairs(one) == [(i, i + 1) for i in range(start, end)]


def test_a_timeout_stops_a_bfs_and_spares_the_next(long_line):
    with pytest.raises(gr.ResourceError, match="timeout"):
        long_line.gfql(from_to(0, forward(to_fixed_point=True), 99_999), timeout=0)
    assert pairs(long_line.gfql(from_to(5, forward(hops=3), 7), timeout=60)) == [(5, 6), (6, 7)]
