"""The payments graph, and the everyday suite on it beside DuckDB."""

from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from graphreplay.bench import inputs, payments, workloads
from graphreplay.bench.answers import CanonicalAnswer
from graphreplay.bench.engines.base import checksums
from graphreplay.bench.engines.duckdb import DuckDBAdapter
from graphreplay.bench.engines.ours import GraphreplayAdapter
from graphreplay.bench.social.generator import SMALLEST_SCALE

QUERIES = {query.name: query for query in workloads.of_suites(["everyday"])}

network = cache(lambda: inputs.dataset(workloads.PAYMENTS, SMALLEST_SCALE, False))


@cache
def loaded(make, *arguments):
    engine = make(*arguments)
    engine.load(network(), 2**31)
    return engine


def test_the_graph_has_its_size_and_follows_its_seed():
    same, other = (payments.generate(SMALLEST_SCALE, seed) for seed in (1, 2))
    assert same.size() == (1_500, 20_000)
    assert same.nodes[0].data == network().nodes[0].data
    assert same.edges[0].keyed() == network().edges[0].keyed() != other.edges[0].keyed()


def test_payments_are_skewed_in_time_order_and_never_to_the_payer():
    (paid,) = network().edges
    table = paid.keyed()
    assert not np.any(paid.sources == paid.targets)
    assert np.bincount(paid.targets).max() > 20 * len(paid) / len(paid.target)
    assert table["booked"] == table["booked"].sort()
    assert len(table["reference"].unique()) == len(paid)
    amounts = table["amount"].to_pylist()
    assert min(amounts) > 0
    assert np.median(amounts) == pytest.approx(40, rel=0.05)
    assert {amount.as_tuple().exponent for amount in amounts} == {-2}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_each_parameter_set_finds_something_and_duckdb_agrees(query, device):
    pytest.importorskip("duckdb")
    sets = inputs.parameter_sets(query, network(), False).timed
    assert sets == query.examples
    ours = loaded(GraphreplayAdapter, device)
    assert list(ours._graph.query(query.cypher, sets[0], strict=True).columns) == query.columns
    calls = [
        engine.prepare(query, engine.texts(query)[0], engine.settings[0], 60)
        for engine in (ours, loaded(DuckDBAdapter))
    ]
    for params in sets:
        given, right = (
            CanonicalAnswer.of(query, params, call.rows(call.run(call.bind(params))))
            for call in calls
        )
        assert not right.is_empty
        assert given.difference(right) is None


def test_duckdb_gets_a_string_with_a_quote_as_it_is():
    pytest.importorskip("duckdb")
    engine = loaded(DuckDBAdapter)
    call = engine.prepare(QUERIES["everyday-statement"], "SELECT $order", engine.settings[0], 60)
    assert call.run(call.bind({"order": "O'Neill"})) == [("O'Neill",)]


TABLE = pa.table({"id": [2, 1, 3], "name": ["a", "bc", "a"], "amount": [Decimal("0.10")] * 3})


def with_column(name, values):
    return TABLE.set_column(TABLE.column_names.index(name), name, values)


@pytest.mark.parametrize(
    ("other", "agrees"),
    [
        (TABLE.take([2, 0, 1]), True),
        (pa.concat_tables([TABLE[:1], TABLE[1:]]), True),
        (TABLE.rename_columns(["x", "x", "y"]), True),
        (with_column("name", TABLE["name"].dictionary_encode()), True),
        (with_column("name", TABLE["name"].cast(pa.string_view())), True),
        (with_column("amount", TABLE["amount"].cast(pa.decimal128(38, 2))), True),
        (TABLE[:0], False),
        (TABLE.take([0, 1, 1]), False),
        (with_column("name", pa.array(["bc", "a", "a"])), False),
        (with_column("name", pa.array(["ca", "b", "a"])), False),
        (with_column("amount", pa.array([Decimal("0.10"), Decimal("0.11"), None])), False),
    ],
)
def test_checksums_ignore_order_and_layout_but_no_value(other, agrees):
    assert (checksums(other) == checksums(TABLE)) == agrees
