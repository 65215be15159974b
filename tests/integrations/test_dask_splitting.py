"""An aggregate that is split gives what it gives whole. The parts run here, with no cluster.

GRAPHREPLAY_TEST_SCALE=10 tries ten times as many random queries.
"""

import datetime as dt
import math
import pickle
import random
import warnings
from unittest.mock import Mock

import numpy as np
import pyarrow as pa
import pytest
from support import worked_queries
from support.random_pipelines import random_pipeline
from support.strategies import SCALE

import graphreplay as gr
from graphreplay.common.errors import OutOfTimeError
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.optimizer import partial_aggregation
from graphreplay.optimizer.fragments import ROWS

pytest.importorskip("distributed")
from graphreplay.integrations.dask import aggregates

BIG = 2**62


@pytest.fixture(scope="module")
def graph(device):
    day = dt.datetime(2024, 10, 27, 0, 30, tzinfo=dt.UTC)  # an hour that Paris has twice
    moments = [day + dt.timedelta(hours=n % 3) for n in range(7)]
    people = {
        "id": list(range(8)),
        "team": ["red", None, "blue", "red", None, "red", "", "blue"],
        "n": [3, None, -5, 10, None, 1, 7, None],
        "x": [-0.0, None, 0.0, math.nan, None, 1.5, math.inf, -2.25],
        "big": [BIG, BIG, BIG, None, None, -BIG, -BIG, -BIG],
        "at": pa.array([*moments, None], pa.timestamp("ns", "Europe/Paris")),
        "time": [dt.time(n) for n in range(8)],
    }
    places = {"id": [8, 9], "team": ["red", "green"], "n": [0.5, 2.0]}
    links = {"src": [0, 0, 1, 2, 3, 3, 7, 8, 9], "dst": [1, 2, 2, 3, 0, 3, 8, 9, 0]}
    nodes = [gr.Nodes(people, "P"), gr.Nodes({"id": []}, "None"), gr.Nodes(places, "Q")]
    return gr.Graph(nodes, [gr.Edges(links, "R")], device=device)


def in_parts(graph, text, params=None, workers=2):
    """What the cluster would do, with all that passes between its workers pickled."""

    def sent(value):
        return pickle.loads(pickle.dumps(value))

    plan = aggregates._plan_or_run(graph, aggregates._QueryCall(text, params, None, False), workers)
    assert not isinstance(plan, gr.Result), aggregates.explain(graph, text, params, workers)
    parts = [sent(aggregates._part(graph, sent(plan), bounds)) for bounds in plan.ranges]
    return aggregates._merge(graph, sent(plan), *parts)


def spelled(result, ordered=False):
    """Unlike equality, this tells 1 from 1.0 and 0.0 from -0.0, and takes NaN for NaN."""
    rows = [repr(row) for row in result.rows()]
    return result.columns, rows if ordered else sorted(rows)


def check(graph, text, params=None):
    ordered, whole = "ORDER BY" in text.rpartition("RETURN")[2], graph.query(text, params)
    for workers in (2, 5):
        with warnings.catch_warnings(action="error"):  # as for one that ran whole after all
            merged = in_parts(graph, text, params, workers)
        assert spelled(merged, ordered) == spelled(whole, ordered), (text, params)
        assert merged.to_arrow().schema == whole.to_arrow().schema


@pytest.mark.parametrize(
    "text",
    [
        """MATCH (p:P) WHERE p.id >= $least RETURN count(*), count(p.n), sum(p.n), avg(p.n),
           sum(p.x), avg(p.x), min(p.x), max(p.x), min(p.team), max(p.at), max(p), sum(null)""",
        """MATCH (a)-[r]-(b) WHERE a.id >= $least
           WITH b.team AS team, b.at AS at, count(r) AS links, min(a.n) AS low WHERE links < 9
           RETURN team, at, links * 2, low ORDER BY links DESC, team, at SKIP 1 LIMIT 4""",
        """MATCH (a:P) WHERE a.id >= $least OPTIONAL MATCH (a)-[*1..2]->(b)
           WITH b, avg(a.id) AS mean MATCH (b)-->(c) RETURN b, count(DISTINCT c), max(mean)""",
    ],
    ids=["nulls, NaN and no rows", "groups and a limit", "more after the aggregate"],
)
def test_parts_merge_to_the_whole(graph, text):
    for least in (0, 4, 7, 99):
        check(graph, text, {"least": least})


def test_only_the_whole_sum_can_overflow(graph):
    text = "MATCH (p:P) WHERE p.id < $end RETURN sum(p.big), avg(p.big)"
    assert in_parts(graph, text, {"end": 8}, workers=2).rows() == [(0, 0.0)]
    with pytest.raises(gr.QueryError, match="overflow"):
        in_parts(graph, text, {"end": 3})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregates, "PARTS_PER_WORKER", 1)
        with pytest.warns(UserWarning, match="then run whole, because a part failed"):
            assert in_parts(graph, text, {"end": 8}).rows() == [(0, 0.0)]


def test_want_of_memory_runs_whole_but_want_of_time_does_not(graph, monkeypatch):
    text = "MATCH (p) RETURN count(*)"
    monkeypatch.setattr(aggregates, "_launch", Mock(side_effect=gr.ResourceError("no memory")))
    with pytest.warns(UserWarning, match=r"a part failed \(no memory"):
        assert in_parts(graph, text).rows() == [(10,)]
    monkeypatch.setattr(aggregates, "_launch", Mock(side_effect=OutOfTimeError))
    with pytest.raises(gr.ResourceError, match="timeout"):
        in_parts(graph, text)


@pytest.mark.parametrize("name", [*partial_aggregation.RANGE, ROWS, NOW])
def test_no_query_can_name_the_engines_own_parameters(graph, name):
    with pytest.raises(gr.QueryError, match="cannot start with a NUL"):
        graph.query(f"MATCH (p) WHERE p.id > $`{name}` RETURN count(*)", {name: 3})


def test_too_many_groups_run_whole(graph, monkeypatch):
    monkeypatch.setattr(partial_aggregation, "MOST_GROUPS", 1)
    text = "MATCH (p) RETURN p.id % 5, count(*)"
    with pytest.warns(UserWarning, match="a part has over 1 groups"):
        assert sorted(in_parts(graph, text).rows()) == [(n, 2) for n in range(5)]
    assert "groups by a node" in aggregates.explain(graph, "MATCH (p) RETURN p, count(*)", None, 2)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("MATCH (p) RETURN p.id", "no aggregate"),
        ("MATCH (p) RETURN count(*) AS n UNION RETURN 1 AS n", "outside a subquery or a UNION"),
        ("MATCH (p) WITH count(*) AS n RETURN 1", "nothing reads"),
        ("MATCH (p {id: $id})-->(q) RETURN count(*)", "does not start with a scan"),
        ("UNWIND [1, 2] AS n MATCH (p) RETURN count(*)", "does not start with a scan"),
        ("MATCH (p)-->(q) RETURN count(DISTINCT q)", "a DISTINCT aggregate"),
        ("MATCH (p) RETURN collect(p.id)", "other than count"),
        ("MATCH (p) RETURN stDev(p.id)", "other than count"),
        ("MATCH (p) RETURN sum(p.n)", "a mixture of integers and floats"),
        ("MATCH (p) WITH p LIMIT 3 RETURN count(*)", "LIMIT comes before"),
        ("MATCH (p) CALL { MATCH (q) RETURN q LIMIT 1 } RETURN max(q.id)", "LIMIT comes before"),
        ("MATCH (p) WITH DISTINCT p.team AS team RETURN count(*)", "DISTINCT, ORDER BY or UNION"),
        ("MATCH (p) WHERE randomUUID() < '8' RETURN count(*)", "runs on the host"),
        ("CALL degree() YIELD node RETURN count(*)", "calls a procedure"),
        ("MATCH (p) RETURN properties(p), count(*)", "runs on the host"),
        ("MATCH (p:P) RETURN p {.*}, count(*)", "cannot be passed"),
        ("MATCH (p) WHERE rand() < 0.5 RETURN count(*)", "differs on each call"),
    ],
)
def test_explain_says_why_a_query_runs_whole(graph, text, reason):
    first = aggregates.explain(graph, text, None, workers=2).splitlines()[0]
    assert first.startswith("Whole on one worker, because ")
    assert reason in first


def test_the_scan_is_the_one_that_costing_chose():
    rng = np.random.default_rng(0)
    ends = {"src": rng.integers(0, 3000, 20_000), "dst": rng.integers(0, 3000, 20_000)}
    graph = gr.Graph.from_frames({"id": np.arange(3000)}, ends, device="cpu")
    text = "MATCH (a)-->(b)<--(c) WHERE b.id < 2000 AND a <> b RETURN count(*)"
    assert aggregates.explain(graph, text, None, 2).startswith("Split into 8 parts by the scan of")
    check(graph, text)


@pytest.mark.parametrize("seed", range(SCALE))
def test_random_pipelines(device, seed):
    rng, graphs = random.Random(seed), [worked_queries._loaded(n, device, False) for n in range(4)]
    while True:
        body, _, names = random_pipeline(rng)[0].rpartition(" RETURN ")
        if "n" not in names.split(", "):
            continue
        key, value = (rng.choice(names.split(", ")) for _ in range(2))
        items = [f"count({value})", "count(*)", "sum(n.x)", "avg(n.x)", "min(n.s)", "max(n.id)"]
        is_null = f"{key} IS NULL"  # which any type allows, and no list's order affects
        text = f"{body} RETURN {', '.join([*rng.sample([is_null, 'n.s'], seed % 3), *items])}"
        if aggregates.explain(graphs[0], text, {"k": 1, "n": 1}, 2).startswith("Split"):
            break
    for graph, params in zip(graphs, worked_queries.PARAMETERS, strict=False):
        check(graph, text, params)
