"""Indexes and zone maps on the properties that kernels hold as one word."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.common.types import INTEGER, Kind
from graphreplay.optimizer.cardinality import Estimator
from graphreplay.storage.keys import is_indexable

SIZE = 40_000
START = dt.datetime(1965, 1, 1, tzinfo=dt.UTC)
VALUES = {
    pa.date32(): lambda n: START.date() + dt.timedelta(n),
    pa.date64(): lambda n: START.date() + dt.timedelta(n),
    pa.timestamp("s", "UTC"): lambda n: START + dt.timedelta(n, n),
    pa.timestamp("ns"): lambda n: START.replace(tzinfo=None) + dt.timedelta(n),
    pa.decimal128(9, 2): lambda n: Decimal(n - 99).scaleb(-2),
    pa.dictionary(pa.int32(), pa.string()): lambda n: "é" * (n % 3) + str(n),
    pa.int16(): lambda n: n - 99,
}


@pytest.mark.parametrize("type_", VALUES, ids=str)
def test_an_index_finds_the_rows_with_a_value(memory, device, monkeypatch, type_):
    monkeypatch.setattr(Estimator, "can_index", lambda _, __, found: is_indexable(found.value.type))
    value_of = VALUES[type_]
    values = [None if row % 7 == 0 else value_of(row % 5000) for row in range(SIZE)]
    table = pa.table({"id": np.arange(SIZE), "v": pa.array(values, type_)})
    graph = gr.Graph([gr.Nodes(table, "A")], device=device)
    text = "MATCH (a:A {v: $v}) RETURN a.id ORDER BY a.id"
    assert "IndexScan" in graph.explain(text, {"v": value_of(0)})
    between = [Decimal("0.015")] if pa.types.is_decimal(type_) else []
    for value in (*map(value_of, (0, 99, 4999, 5000)), *between):
        expected = [(row,) for row, own in enumerate(values) if own == value]
        assert graph.query(text, {"v": value}).rows() == expected


def test_a_zone_map_counts_in_the_footprint(memory, device):
    store = gr.Graph([gr.Nodes({"id": np.arange(SIZE)}, "A")], device=device)._store
    store.column(Kind.NODE, 0, "id", INTEGER)
    before = store.footprint()[1]
    bounds = memory.get(store.zone_map(Kind.NODE, 0, "id", INTEGER))
    assert bounds[[0, -1]].tolist() == [[0, 4095], [SIZE // 4096 * 4096, SIZE - 1]]
    assert store.footprint()[1] == before + bounds.nbytes
