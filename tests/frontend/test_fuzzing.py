"""Whatever a query holds, it is answered or refused with a QueryError that is no CompilerError.

Each query is planned and its source generated, and a few are compiled and run.
GRAPHREPLAY_TEST_SCALE=10 tries ten times as many.
"""

import datetime as dt
import random
from decimal import Decimal
from functools import partial

import pytest
from support import fuzzed_calls
from support.fuzzed_cypher import PARAMETERS, Sentences, parameters_for
from support.fuzzed_gfql import Queries
from support.fuzzing import fuzzed_graph, is_accepted
from support.strategies import SCALE

import graphreplay as gr

QUERIES, RUNS = 600, 3


def read(*results):
    for result in results:
        result.rows()


@pytest.mark.parametrize("seed", range(SCALE))
def test_cypher(seed, device):
    rng, graph, accepted = random.Random(seed), fuzzed_graph(device), []
    sentences = Sentences(rng)
    for _ in range(QUERIES):
        text = sentences.query()
        params = parameters_for(text, rng)
        given = params if rng.random() < 0.9 else None
        if is_accepted(partial(graph.explain, text, given, source=True), (text, given)):
            sentences.accept(text)
            accepted.append((text, params))
    assert len(accepted) > QUERIES // 8

    def run(text, params):
        read(graph.query(text, params, timeout=5))

    for case in rng.sample(accepted, RUNS):
        is_accepted(partial(run, *case), case)


@pytest.mark.parametrize("seed", range(SCALE))
def test_calls_on_columns(seed, device):
    rng, graph = random.Random(seed), fuzzed_graph(device)

    def planned(clauses):
        text = f"{fuzzed_calls.OPENING} {clauses}"
        return is_accepted(partial(graph.explain, text, PARAMETERS, source=True), text)

    calls = [fuzzed_calls.on_columns(rng) for _ in range(QUERIES // 4)]
    items = [f"{call} AS x{n}" for n, call in enumerate(calls) if planned(f"RETURN {call}")]
    uses = [*filter(planned, (fuzzed_calls.use_of_columns(rng) for _ in range(QUERIES // 12)))]
    # The compiler sees all of a query's items, even if the first then fails.
    for clauses in (f"RETURN {', '.join(items)}", uses[0]):
        text = f"{fuzzed_calls.OPENING} {clauses}"
        is_accepted(partial(graph.query, text, PARAMETERS, timeout=5), text)


@pytest.mark.parametrize("seed", range(SCALE))
def test_calls_on_the_host(seed):
    rng, graph = random.Random(seed), fuzzed_graph("cpu")
    cases = [fuzzed_calls.on_the_host(rng) for _ in range(2 * QUERIES)]
    assert sum(is_accepted(partial(graph.query, *case), case) for case in cases) > QUERIES // 4


@pytest.mark.parametrize("call", ["x ^ 2", "toFloat(x)", "round(x)", "avg(x)"])
def test_an_integer_that_no_float_can_hold(call):
    with pytest.raises(gr.QueryError, match="beyond 64 bits"):
        fuzzed_graph("cpu").query(f"UNWIND $x[..1] AS x RETURN {call}", {"x": [10**400, []]})


def test_a_moment_before_the_year_1_in_utc_is_ordered():
    early, late = (
        dt.datetime.min.replace(tzinfo=dt.timezone(dt.timedelta(hours=h))) for h in (2, 1)
    )
    result = fuzzed_graph("cpu").query(
        "UNWIND $x AS x RETURN x ORDER BY x", {"x": [late, 1, early]}
    )
    assert result.rows() == [(early,), (late,), (1,)]


def test_a_decimal_makes_and_scales_a_duration():
    query = "RETURN [duration({days: $x}), duration('P1D') * $x] AS lengths"
    result = fuzzed_graph("cpu").query(query, {"x": Decimal("0.5")})
    assert result.rows() == [([dt.timedelta(hours=12)] * 2,)]


@pytest.mark.parametrize("seed", range(SCALE))
def test_gfql(seed, device):
    rng, graph = random.Random(seed), fuzzed_graph(device)
    queries = Queries(rng)
    cases = [queries.query() for _ in range(QUERIES)]
    accepted = [q for q in cases if is_accepted(partial(graph.explain, q, source=True), q)]
    assert len(accepted) > QUERIES // 8

    def run(query):
        found = graph.gfql(query, timeout=5)
        read(found.nodes, found.edges)

    lets = [query for query in cases if "bindings" in query]  # which cannot be explained
    for query in rng.sample(accepted, RUNS) + lets[:RUNS]:
        is_accepted(partial(run, query), query)
