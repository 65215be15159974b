"""Every text of every suite's queries gives the answer that this engine gives."""

from functools import cache, partial

import pytest

from graphreplay.bench.social.answers import Answer, difference
from graphreplay.bench.social.generator import SMALLEST_SCALE, generate
from graphreplay.bench.social.parameters import derive
from graphreplay.bench.suites.definitions import Suite, read
from graphreplay.bench.suites.engines.duckdb import DuckDB
from graphreplay.bench.suites.engines.grafeo import Grafeo
from graphreplay.bench.suites.engines.graphistry import Graphistry
from graphreplay.bench.suites.engines.ladybug import Ladybug, for_one_table

QUERIES = {query.name: query for query in read(Suite)}
FOR_GRAPHISTRY = ["short-friend-list", "complex-friends-feed"]


@cache
def network():
    return generate(SMALLEST_SCALE)


@cache
def graph():
    return network().load("cpu")


@cache
def answers(name):
    query = QUERIES[name]
    sets = derive(network(), query, 3)
    results = [graph().query(query.text, params, strict=True) for params in sets]
    return [(p, Answer(r.columns, r.rows())) for p, r in zip(sets, results, strict=True)]


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_has_its_columns_and_finds_something(name):
    assert all(tuple(answer.columns) == QUERIES[name].columns for _, answer in answers(name))
    assert not all(answer.is_empty for _, answer in answers(name))


@pytest.mark.parametrize(
    ("libraries", "load", "names"),
    [
        ("ladybug", partial(Ladybug, merged=True), QUERIES),
        ("ladybug", partial(Ladybug, merged=False), QUERIES),
        ("grafeo", Grafeo, QUERIES),
        ("duckdb", DuckDB, [query.name for query in read([Suite.PATTERNS])]),
        ("graphistry polars", partial(Graphistry, frames="polars"), FOR_GRAPHISTRY),
        (
            "graphistry",
            partial(Graphistry, frames="pandas"),
            [*FOR_GRAPHISTRY, "patterns-negated-tag"],
        ),
    ],
    ids=["ladybug-merged", "ladybug-split", "grafeo", "duckdb", "polars", "pandas"],
)
def test_a_peer_agrees_in_every_text_that_it_accepts(libraries, load, names):
    for library in libraries.split():
        pytest.importorskip(library)
    engine = load(network(), 2**31)
    for name in names:
        query = QUERIES[name]
        for number, text in enumerate(engine.texts(query)):
            try:
                ask = engine.asker(text, engine.settings[0], 60)
                replies = [ask(params) for params, _ in answers(name)]
            except engine.refusals:
                assert number > 0, f"the first text of {name} was refused"
                continue
            for reply, (params, ours) in zip(replies, answers(name), strict=True):
                theirs = Answer(query.columns, engine.rows(reply, query.columns))
                assert difference(query, params, theirs, ours) is None, text


@pytest.mark.parametrize(
    ("pattern", "merged"),
    [
        ("(p:Post {id: $id})", "(p:Message {id: $id, isPost: true})"),
        ("(:Comment)-[:HAS_TAG]->()", "(:Message {isPost: false})-[:HAS_TAG]->()"),
        ("(:Comment)-[:REPLY_OF]->(:Post)", "(:Message)-[:REPLY_OF]->(:Message {isPost: true})"),
        ("()-[:CONTAINER_OF]->(p:Post)", "()-[:CONTAINER_OF]->(p:Message)"),
        ("()<-[:REPLY_OF]-(c:Comment)", "()<-[:REPLY_OF]-(c:Message)"),
    ],
)
def test_one_table_of_messages_tests_a_flag_only_where_it_must(pattern, merged):
    assert for_one_table(pattern) == merged
