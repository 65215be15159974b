"""Loads that are shared among threads, against plain references."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from support.stand_in_gpu import StandInMemory

import graphreplay as gr
from graphreplay.api.graph import store_of
from graphreplay.common import threads
from graphreplay.io.copying import copied_columns
from graphreplay.storage.adjacency import build_adjacency
from graphreplay.storage.keys import build_index, hashes
from graphreplay.storage.memory import HOST
from graphreplay.storage.sorting import sort_pairs

NODES, EDGES = 1000, 20_000
SHAPES = {
    "uniform": lambda rng: rng.integers(0, NODES, (2, EDGES)),
    "skewed": lambda rng: NODES * rng.random((2, EDGES)) ** 6,
    "hub": lambda rng: [np.full(EDGES, 500), rng.integers(0, NODES, EDGES)],
    "to one table": lambda rng: [rng.integers(0, NODES, EDGES), rng.integers(700, NODES, EDGES)],
    "all parallel": lambda rng: np.full((2, EDGES), NODES - 1),
    "one edge": lambda rng: [[3], [800]],
    "empty": lambda rng: [[], []],
}
KEYS = {
    "dense": lambda numbers: pa.array(numbers - 7),
    "sparse": lambda numbers: pa.array(numbers * 10**12 - 2**62),
    "strings": lambda numbers: pa.array([f"é{n}" for n in numbers]),
}


@pytest.fixture(autouse=True, params=[3, 100], ids="{} threads".format)
def small_morsels(request, monkeypatch):
    threads.in_parallel(str, [1, 2])  # the pool is to keep its usual size
    monkeypatch.setattr(threads, "thread_count", lambda: request.param)
    monkeypatch.setattr(threads, "_SMALLEST_MORSEL", 64)
    monkeypatch.setattr("graphreplay.storage.keys._LOOKUPS_FOR_A_THREAD", 64)


@pytest.mark.parametrize("bases", [[0, NODES], [0, 0, 1, 400, 400, 700, NODES, NODES]])
@pytest.mark.parametrize("shape", SHAPES)
def test_adjacency_is_sorted_with_parallel_edges_in_table_order(shape, bases):
    sources, targets = np.array(SHAPES[shape](np.random.default_rng(1))).astype(np.int32)
    bases, order = np.array(bases), np.lexsort((targets, sources))
    source_tables, tables = np.searchsorted(bases, [sources[order], targets[order]], "right") - 1
    for memory in HOST, StandInMemory():
        built = build_adjacency(memory.put(sources), memory.put(targets), bases, memory)
        rows = memory.get(built.edge_rows)
        assert np.array_equal(rows, order) or memory.is_gpu  # its stand-in's sort is not stable
        assert np.array_equal(sources[rows], sources[order])
        assert np.array_equal(memory.get(built.neighbour_rows), targets[order] - bases[tables])
        assert list(built.by_source) == sorted({*source_tables})
        for table, part in built.by_source.items():
            below = [(sources < n).sum() for n in range(bases[table], bases[table + 1] + 1)]
            assert memory.get(part.offsets).tolist() == below
            assert (part.edge_count, part.most_edges) == (below[-1] - below[0], max(np.diff(below)))
            assert part.neighbour_tables == tuple(sorted({*tables[source_tables == table]}))
            assert part.offsets.dtype == rows.dtype == built.neighbour_rows.dtype == np.uint32
        if any(len(part.neighbour_tables) > 1 for part in built.by_source.values()):
            assert np.array_equal(memory.get(built.neighbour_tables), tables)
        else:
            assert built.neighbour_tables is None


def test_edges_to_one_table_keep_the_tables_of_the_adjacency_before():
    bases, ends = np.array([0, 2, 4]), np.array([[0, 0], [1, 3], [3, 2]], np.int32)
    like = build_adjacency(ends[0], ends[1], bases, HOST)
    built = build_adjacency(ends[0], ends[2], bases, HOST, like)
    assert (built.neighbour_tables.tolist(), built.neighbour_rows.tolist()) == ([1, 1], [0, 1])


@pytest.mark.parametrize("count", [100, EDGES])
def test_pairs_that_leave_no_bits_for_their_row(count):
    rng, limit = np.random.default_rng(2), 2**31 - 2
    pool = np.append(rng.integers(0, limit, count // 10), [0, limit - 1]).astype(np.int32)
    firsts, seconds = rng.choice(pool, count), rng.choice(pool[-4:], count)
    order = np.lexsort((seconds, firsts))
    expected = firsts[order], seconds[order], order
    assert np.array_equal(sort_pairs(firsts, seconds, limit), expected)


def graph_of(keys, numbers, ends, **options):
    nodes = [gr.Nodes({"id": KEYS[keys](part)}) for part in np.split(numbers, [300, 301])]
    edges = {"src": KEYS[keys](ends[0]), "dst": KEYS[keys](ends[1])}
    return gr.Graph(nodes, [gr.Edges(edges)], device="cpu", **options)


@pytest.mark.parametrize("keys", KEYS)
def test_endpoints_are_found_in_several_tables(keys):
    rng = np.random.default_rng(3)
    numbers, ends = rng.permutation(NODES), rng.integers(0, NODES, (2, EDGES))
    (table,) = store_of(graph_of(keys, numbers, numbers[ends])).edges
    assert np.array_equal([table.sources, table.targets], ends)


@pytest.mark.parametrize("keys", KEYS)
def test_errors_name_the_first_bad_row(keys):
    ends = np.zeros((2, EDGES), np.int64)
    ends[1, [15_000, 19_000]] = NODES, -1
    with pytest.raises(gr.DataError, match=r"row 15000: no node .*\(2 of 20,000"):
        graph_of(keys, np.arange(NODES), ends)
    with pytest.raises(gr.DataError, match=r"row 15000: key .* is in both"):
        graph_of(keys, np.array([NODES, *range(NODES + 1)]), ends)


@pytest.mark.parametrize("keys", KEYS)
def test_the_key_index_has_each_row_in_its_bucket(keys):
    column = KEYS[keys](np.arange(NODES))
    index = build_index(column, HOST)
    buckets = hashes(column, HOST) & np.uint64(index.mask)
    assert np.array_equal(index.rows, np.argsort(buckets, kind="stable"))
    assert np.array_equal(index.starts, np.sort(buckets).searchsorted(range(index.mask + 2)))


def test_a_late_string_that_is_not_utf8_is_found():
    names = pa.array([b"a"] * 200_000 + [b"\xff"]).view(pa.string())
    with pytest.raises(gr.DataError, match="row 200000: a string is not valid UTF-8"):
        gr.Graph([gr.Nodes({"id": np.arange(len(names)), "name": names})], device="cpu")


def test_large_columns_are_copied():
    cells = [1, None], [True, None], ["é", None], ["", ""], [Decimal("1.5"), None], [[1], []]
    arrays = [pa.array(pair * 40_000) for pair in (*cells, [None, None])]
    columns = [pa.chunked_array(c) for a in arrays for c in ([a], [a[3:]], [a[:9]], [a, a])]
    copies = copied_columns({str(number): column for number, column in enumerate(columns)})

    def addresses(column):
        return {buffer.address for chunk in column.chunks for buffer in chunk.buffers() if buffer}

    for column, copy in zip(columns, copies.values(), strict=True):
        copy.validate(full=True)
        assert copy.equals(column)
        assert not addresses(copy) & addresses(column)
