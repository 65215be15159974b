"""The followers graph, and the suite that asks PyGraphistry's Cypher on it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from graphreplay.bench import followers, inputs, workloads
from graphreplay.bench.answers import CanonicalAnswer
from graphreplay.bench.engines.graphistry import GraphistryAdapter, TransparentAdapter
from graphreplay.bench.social.generator import SMALLEST_SCALE

QUERIES = {query.name: query for query in workloads.of_suites(["transparent"])}
PATHS = QUERIES["transparent-all-paths"]

network = cache(lambda: inputs.dataset(workloads.FOLLOWERS, SMALLEST_SCALE, False))


@cache
def untouched(frames, settings):
    pytest.importorskip("graphistry")
    pytest.importorskip(frames)
    engine = GraphistryAdapter(frames, [settings])
    engine.load(network(), 2**31)
    return engine


@pytest.fixture
def transparent(device):
    pytest.importorskip("graphistry")
    engine = TransparentAdapter(device)
    engine.load(network(), 2**31)
    with engine._patch:
        yield engine


def prepared(engine, query):
    return engine.prepare(query, query.cypher, engine.settings[0], 60)


def answer(call, query, params):
    frame = call.run(call.bind(params))
    return CanonicalAnswer.of(query, params, call.rows(frame), call.layout(frame))


def test_the_graph_has_its_size_and_follows_its_seed():
    same, other = (followers.generate(SMALLEST_SCALE, seed) for seed in (1, 2))
    assert same.size() == other.size() == (500, 7_500)
    assert same.nodes[0].data == network().nodes[0].data != other.nodes[0].data
    assert np.array_equal(same.edges[0].targets, network().edges[0].targets)


def test_follows_are_skewed_with_no_loops_and_no_edge_repeats():
    follows = network().edges[0]
    assert not np.any(follows.sources == follows.targets)
    assert np.bincount(follows.targets).max() > 10 * len(follows) / len(follows.target)
    for table in network().edges:
        assert len(set(zip(table.sources, table.targets, strict=True))) == len(table)


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_each_parameter_set_finds_something_and_polars_agrees(query):
    sets = inputs.parameter_sets(query, network(), False).timed
    assert sets == query.examples
    plain = prepared(untouched("pandas", "not indexed"), query)
    right = [answer(plain, query, params) for params in sets]
    assert not any(one.is_empty for one in right)
    best = prepared(untouched("polars", "indexed"), query)
    for params, one in zip(sets, right, strict=True):
        assert answer(best, query, params).difference(one) is None


@pytest.mark.many_shapes
def test_an_accelerated_call_has_the_answer_and_dtypes_and_no_reason(transparent):
    follows = network().edges[0]
    paths = np.bincount(follows.sources, minlength=len(follows.source))[follows.targets].sum()
    call = prepared(transparent, PATHS)
    expected = CanonicalAnswer([[int(paths)]], "{'paths': 'int64'}")
    assert (answer(call, PATHS, {}), call.fallback()) == (expected, "")


def test_a_call_that_falls_back_says_why(transparent):
    query = replace(PATHS, cypher="CALL graphistry.degree()", columns=["nodeId"])
    call = prepared(transparent, query)
    assert len(answer(call, query, {}).rows) == network().size()[0]
    assert call.fallback()
