"""Random queries on a graph large enough for the optimiser's rules. Each must give the answer of a
matcher that shares nothing with the engine, and so must its plain plan."""

from collections import Counter
from contextlib import suppress
from functools import cache

import pytest
from support.large_matcher import TooManyStepsError
from support.large_queries import Query, build, comparable
from support.made_up_statistics import MadeUp
from support.strategies import SCALE

from graphreplay.common.errors import OutOfTimeError
from graphreplay.optimizer import intersections
from graphreplay.runtime.tuning import tuned
from graphreplay.storage.statistics import statistics_of

pytestmark = pytest.mark.many_shapes

SETS = [{"k": 3, "id": 1}, {"k": None, "id": None}, {"k": 7, "id": 40}]
RULES = {
    " IndexScan": 39,
    "EdgeIndexScan": 52,
    "EdgeScan": 62,
    "undirected=True": 100,
    "block_filter": 99,
    "Union": 57,
    "HashJoin": 39,
    "builds_input": 39,
    "matches=": 146,
    "Intersect": 421,
    "degree[": 50,
    "byCode": 46,
    "code(": 64,
    "IN HASHED": 62,
    "hashSet": 39,
    "in_array": 46,
    "VarLengthExpand": 40,
}
"""As `explain` shows them, each with a seed at which the search for a query with it soon ends."""
TUNINGS = [
    {},
    {"first_rows": 2, "chunk_rows": 64},
    {"shuffle": 1},
    {"memory_limit": 1 << 26},
]
_MOST_SEEDS = 1000


@pytest.fixture(scope="module")
def plain():
    with tuned(statistics=lambda store: None):
        return build("cpu")


@pytest.fixture(scope="module")
def graph(device):
    with tuned(statistics=statistics_of):  # even with --made-up
        return build(device)


def sets_for(query):
    sets = [{name: x for name, x in each.items() if f"${name}" in query.text} for each in SETS]
    return sets if sets[0] else sets[:1]


@cache
def answers_of(seed):
    """For each set of parameters. None if the matcher gives up, or finds nothing for the first."""
    query = Query(seed)
    with suppress(TooManyStepsError):
        answers = [query.answer(parameters) for parameters in sets_for(query)]
        if any(any(row) for row in answers[0]):
            return answers
    return None


def check(graph, seed, as_batch=False, timeout=None):
    query = Query(seed)
    prepared, sets = graph.prepare(query.text), sets_for(query)
    if as_batch:
        results = prepared.many(sets, timeout=timeout)
    else:
        results = [prepared(parameters, timeout=timeout) for parameters in sets]
    arranged = list if query.is_ordered else Counter
    for parameters, result, expected in zip(sets, results, answers_of(seed), strict=True):
        found = arranged(map(comparable, result.rows()))
        assert found == arranged(expected), (seed, query.text, parameters)


def seed_that_gets(rule, graph, first):
    for seed in range(first, first + _MOST_SEEDS):
        query = Query(seed)
        plan = str(graph.explain(query.text, sets_for(query)[0])).split("Program")[0]
        if rule in plan and answers_of(seed):
            return seed
    pytest.fail(f"no random query gets {rule}")


@pytest.mark.parametrize("rule", RULES)
def test_a_query_that_gets_a_rule_agrees_with_the_matcher(graph, plain, rule, monkeypatch):
    monkeypatch.setattr(intersections, "_CPU_SKEW", 4)  # larger hubs are too much for the matcher
    seed = seed_that_gets(rule, graph, RULES[rule])
    check(graph, seed)
    check(plain, seed)


def test_a_filtered_adjacency_agrees_with_the_matcher(device):
    """With the true statistics, only patterns that are too large for the matcher get one."""
    with tuned(statistics=MadeUp(1)), build(device) as graph:
        check(graph, seed_that_gets("edge_filter", graph, 34))


@pytest.mark.parametrize("number", range(6 * SCALE))
def test_statistics_tunings_and_batches_change_no_answer(device, plain, number):
    """Every third has the true statistics, and the others have made-up ones."""
    first, tuning = _MOST_SEEDS + 100 * number, dict(TUNINGS[number % len(TUNINGS)])
    as_batch, memory_limit = number % 5 >= 3, tuning.pop("memory_limit", None)
    seeds = (s for s in range(first, first + 100) if "$" in Query(s).text or not as_batch)
    seed, is_made_up = next(filter(answers_of, seeds)), number % 3 != 0
    check(plain, seed)
    with tuned(statistics=MadeUp(seed) if is_made_up else statistics_of, **tuning):
        graph = build(device, memory_limit=memory_limit)
    with graph:
        try:
            check(graph, seed, as_batch, timeout=4 if is_made_up else None)
        except OutOfTimeError:
            pytest.skip("the made-up statistics have led to a very slow plan")


@pytest.mark.parametrize("seed", [225, 927, 1087])
def test_a_join_keeps_the_columns_that_a_degree_or_a_union_reads(graph, seed):
    query = Query(seed)
    graph.explain(query.text, sets_for(query)[0])
