"""A profile gives the query's answer, and counts that can be worked out from the graph."""

import pickle

import pytest

import graphreplay as gr
from graphreplay.runtime.steps import walk
from graphreplay.runtime.tuning import tuned

# 0 pays 1, 2 and 3; those pay 4 and 5; then 4 -> 6 -> 7.
EDGES = {"src": [0, 0, 0, 1, 2, 3, 3, 4, 6], "dst": [1, 2, 3, 4, 4, 4, 5, 6, 7]}
NODES = {"id": list(range(8)), "odd": [bool(n % 2) for n in range(8)]}
TWO_HOPS = "MATCH (a {id: $id})-->(b)-->(c) RETURN c.id AS id, count(*) AS n ORDER BY id"


def build(device, **tuning):
    """With no statistics, so that every device has the same plan."""
    with tuned(statistics=lambda store: None, **tuning):
        return gr.Graph.from_frames(NODES, EDGES, device=device)


@pytest.fixture(scope="module")
def graph(device):
    return build(device)


def named(profile, start):
    return [step for step, _ in walk(profile.steps) if step.name.startswith(start)]


def counts(profile, start):
    (step,) = named(profile, start)
    return step.launches, step.rows_in, step.rows_out


def test_each_kernel_has_its_rows_and_its_time(graph):
    for _ in range(2):
        profile = graph.profile(TWO_HOPS, {"id": 0})
        assert profile.result.rows() == [(4, 3), (5, 1)]
        assert counts(profile, "expand_b") == (1, 3, None)
        assert counts(profile, "expand_c") == (1, 4, 2)
        assert counts(profile, "in_order") == (1, 2, 2)
        assert counts(profile, "publish") == (1, None, None)
        assert counts(profile, "IF") == counts(profile, "merge") == (0, None, None)
    (launch,) = profile.steps
    kernels = [step for step, _ in walk(launch.steps) if step.kind == "kernel" and step.launches]
    assert launch.seconds == pytest.approx(sum(step.seconds for step in kernels))
    assert 0 < launch.seconds <= profile.result.stats.timings["run"]
    assert len(kernels) == profile.result.stats.launches
    assert named(profile, "expand_c")[0].operators[0].startswith("Expand")


def test_it_shares_its_shape_with_queries_but_keeps_its_own_names(graph):
    graph.query(TWO_HOPS, {"id": 0})
    profile = graph.profile(TWO_HOPS.replace("(b)", "(middle)"), {"id": 3})
    assert profile.result.stats.cache_hit
    assert counts(profile, "expand_middle") == (1, 2, None)
    assert graph.query(TWO_HOPS, {"id": 0}, mode="stepped").rows() == [(4, 3), (5, 1)]
    assert counts(profile, "expand_middle") == (1, 2, None)


def test_a_loop_counts_its_iterations(graph):
    profile = graph.profile("MATCH (a {id: 0})-[*]->(b) RETURN b.id")
    trails = 3 + 4 + 3 + 3
    assert len(profile.result) == trails
    assert counts(profile, "level") == (4, trails, trails)
    assert "WHILE, 4 iterations" in str(profile)
    assert "WHILE, 4 iterations" in profile.draw().svg


def test_attempts_that_overflow_are_left_out_and_chunks_add_up(device):
    profile = build(device, first_rows=1, chunk_rows=2).profile(TWO_HOPS, {"id": 0})
    assert profile.result.rows() == [(4, 3), (5, 1)]
    assert profile.retries > 0
    iterations, *rows = counts(profile, "expand_b")
    assert iterations > 1
    assert rows == [3, None]
    assert counts(profile, "expand_c") == (iterations, 4, 2)
    assert [step.launches for step in named(profile, "next_chunk")] == [1, iterations]


def test_a_kernel_that_a_limit_may_have_stopped_has_no_count_of_its_input(graph):
    query = "MATCH (a) RETURN a.id LIMIT $n"
    assert counts(graph.profile(query, {"n": 2}), "scan") == (1, None, 2)
    assert counts(graph.profile(query, {"n": 20}), "scan") == (1, 8, 8)


def test_host_operators_have_rows_and_time(graph):
    query = "MATCH (a) WHERE CASE WHEN a.odd THEN [1] ELSE a.id END = [1] RETURN a.id ORDER BY a.id"
    profile = graph.profile(query)
    assert profile.result.rows() == graph.query(query).rows() == [(1,), (3,), (5,), (7,)]
    host = named(profile, "Host operator")[0]
    assert (profile.steps[0].rows_out, host.rows_in, host.rows_out) == (8, 8, 4)
    assert host.seconds > 0
    assert sum(step.seconds for step in profile.steps) <= profile.result.stats.timings["run"]


def test_a_procedure_is_one_step(device):
    graph = build(device)
    graph.procedure(lambda g: g.xp.ones(g.node_count), name="ones", yields={"one": float})
    profile = graph.profile("CALL ones() YIELD one RETURN sum(one)")
    assert profile.result.rows() == [(8.0,)]
    assert counts(profile, "CALL ones") == (1, None, None)


def test_a_chain(graph):
    hop = {"type": "Edge", "direction": "forward", "hops": 2}
    chain = [{"type": "Node", "filter_dict": {"id": 0}}, hop, {"type": "Node"}]
    profile = graph.profile({"type": "Chain", "chain": chain})
    assert sorted(row[0] for row in profile.result.nodes) == [0, 1, 2, 3, 4, 5]
    forward = named(profile, "bfs")[0]
    assert (forward.launches, forward.rows_in, forward.rows_out) == (2, 7, 7)
    assert "6 nodes, 7 edges" in str(profile)
    with pytest.raises(gr.QueryError, match="takes no parameters"):
        graph.profile(chain, {"id": 1})


def test_errors_are_those_of_a_query(graph):
    with pytest.raises(gr.QueryError, match=r"parameter \$id is missing"):
        graph.profile(TWO_HOPS)
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.profile(TWO_HOPS, {"id": 0}, timeout=0)
    assert graph.query(TWO_HOPS, {"id": 0}).rows() == [(4, 3), (5, 1)]


def test_explain_is_a_string_that_draws_the_same_steps(graph):
    explanation = graph.explain(TWO_HOPS)
    assert isinstance(explanation, str)
    assert pickle.loads(pickle.dumps(explanation)).draw() == explanation.draw()
    outline = explanation.split(f"on {graph.device}\n")[1].splitlines()
    assert [line.split()[0] for line in outline] == [
        step.name for step, _ in walk(graph.profile(TWO_HOPS, {"id": 0}).steps[0].steps)
    ]
    assert all(f">{line.split()[0]}<" in explanation._repr_html_() for line in outline)
    assert explanation.draw().description.endswith("1 loop, 1 branch")
