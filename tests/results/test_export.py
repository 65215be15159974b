"""Answers reach Arrow and frames as columns, with the values that `rows()` gives."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.results import result
from graphreplay.results.reading import Reader
from graphreplay.storage import memory as memories
from graphreplay.storage import subsets

pytestmark = pytest.mark.many_shapes

SIZE = 30_000
NOON = dt.datetime(2024, 3, 9, 12, tzinfo=ZoneInfo("America/New_York"))


def some(values, every):
    return [None if n % every == 0 else value for n, value in enumerate(values)]


def build(device):
    ids = range(SIZE)
    people = {
        "id": ids,
        "name": some((f"é{n}" * (n % 4) for n in ids), 5),
        "price": pa.array(some((Decimal(n - 99) / 100 for n in ids), 7), pa.decimal128(9, 2)),
        "at": [NOON + dt.timedelta(minutes=n) for n in ids],
        "tags": some(([f"t{n}"] * (n % 3) for n in ids), 11),
        "kind": pa.array(["a", "b", None] * (SIZE // 3)).dictionary_encode(),
    }
    places = {"id": [-1, -2], "name": ["Oslo", "Lima"], "spot": [b"\0", None]}
    knows = {"src": ids, "dst": [(7 * n + 1) % SIZE for n in ids], "w": some(map(float, ids), 3)}
    lives = {"src": range(0, SIZE, 2), "dst": [-1, -2] * (SIZE // 4)}
    return gr.Graph(
        [gr.Nodes(pa.table(people), "P"), gr.Nodes(pa.table(places), ["Place", "City"])],
        [gr.Edges(knows, "KNOWS"), gr.Edges(lives, "LIVES")],
        device=device,
    )


@pytest.fixture
def graph(memory, device):
    return build(device)


def plain(value):
    """Both forms of a value in one: an entity is its fields, and a null entry is left out."""
    if isinstance(value, gr.Node | gr.Relationship | gr.Path):
        value = {name: getattr(value, name) for name in value.__match_args__}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items() if item is not None}
    return [*map(plain, value)] if isinstance(value, list | tuple) else value


QUERIES = {
    "scalars": """MATCH (n:P) RETURN n.id % 2 = 0, n.name, n.price, n.price * n.id, n.at,
        date(n.at), n.at + duration('P1D'), duration({days: n.id}), coalesce(n.name, n.id),
        n.kind, null""",
    "nested": """MATCH (n:P) RETURN n.tags, [n.price, null], [t IN n.tags | {t: t, both: [[t]]}],
        CASE WHEN n.id % 3 > 0 THEN {at: n.at, is: n.id > 5, tags: n.tags} END
        ORDER BY n.id DESC""",
    "entities": """MATCH (n) OPTIONAL MATCH (n)-[r:LIVES]->(c) RETURN n, r, [c, n], n.spot""",
    "properties": """MATCH (n) OPTIONAL MATCH (n)-[r:KNOWS]->() WHERE r.w > 9
        RETURN properties(r), keys(n), n {.*, name: n.id, r: keys(r)}, [properties(n)]""",
    "paths": "MATCH p = (n:P)-[:KNOWS*0..1]-()-[:LIVES*0..1]->() WHERE n.id < 7000 RETURN p",
    "gaps": "MATCH (n:P) WITH n ORDER BY n.name, n.id WHERE n.id % 9 > 0 RETURN n.name, n",
}


@pytest.mark.parametrize("name", QUERIES)
def test_columns_hold_what_rows_do(graph, name, monkeypatch):
    answer = graph.query(QUERIES[name], strict=True)
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "columns", lambda *_: pytest.fail("it made Python values"))
        table = answer.to_arrow()
    table.validate(full=True)
    assert len(answer) > 20_000
    found = [[*row.values()] for row in table.to_pylist()]
    assert plain(found) == plain(answer.rows())


@pytest.mark.parametrize("name", QUERIES)
def test_the_cpus_cores_give_what_one_does(name, monkeypatch):
    answer = build("cpu").query(QUERIES[name])
    monkeypatch.setenv("GRAPHREPLAY_THREADS", "1")
    alone = answer.to_arrow()
    monkeypatch.setenv("GRAPHREPLAY_THREADS", "7")
    for module, least in (
        (memories, "_BYTES_FOR_A_THREAD"),
        (memories, "_RUNS_FOR_A_THREAD"),
        (subsets, "_ROWS_FOR_A_THREAD"),
    ):
        monkeypatch.setattr(module, least, 100)
    assert answer.to_arrow().equals(alone)


def test_a_type_that_one_late_value_decides(device):
    text = """UNWIND range(1, 50000) AS i RETURN
        localdatetime({year: 2000, hour: 0, minute: 0, second: 0, nanosecond: i / 50000}),
        duration({months: i / 50000}), CASE WHEN i < 50000 THEN 0.5 ELSE 9007199254740993 END"""
    times, lengths, numbers = gr.Graph(device=device).query(text, strict=True).to_arrow().columns
    assert (times.type, times[-1].value % 1000) == (pa.timestamp("ns"), 1)
    assert lengths[-1].as_py() == pa.MonthDayNano((1, 0, 0))
    assert [numbers[0].as_py(), numbers[-1].as_py()] == [0.5, 2**53 + 1]


def test_an_empty_answer_has_the_same_types(device):
    graph, text = (
        build(device),
        "MATCH p = (n:P)-[r]->() WHERE n.id < $n RETURN p, r, n.tags, n {.*}",
    )
    assert (
        graph.query(text, {"n": 0}).to_arrow().schema
        == graph.query(text, {"n": 9}).to_arrow().schema
    )


def test_frames_take_arrows_columns(device):
    text = "MATCH (n:P {id: 1}) RETURN n.price AS p, n.tags AS t, n, duration({months: n.id}) AS d"
    answer = build(device).query(text)
    frame = answer.to_pandas()
    assert all(isinstance(frame[name].dtype, pd.ArrowDtype) for name in "ptn")
    assert (frame.p[0], frame.t[0], frame.n[0]["labels"]) == (Decimal("-0.98"), ["t1"], ["P"])
    pytest.importorskip("polars")
    nested = gr.Graph(device=device).query("RETURN [{d: duration('P1M2D')}, null] AS x")
    assert nested.to_polars().item().to_list() == [
        {"d": {"months": 1, "days": 2, "nanoseconds": 0}},
        None,
    ]
    row = answer.to_polars().row(0, named=True)
    assert (row["p"], row["d"]) == (Decimal("-0.98"), {"months": 1, "days": 0, "nanoseconds": 0})


def test_a_column_that_needs_python_warns_when_it_is_long(device, monkeypatch):
    monkeypatch.setattr(result, "MANY_HOST_ROWS", 2)
    answer = gr.Graph(device=device).query("UNWIND [1, 2, 3] AS i RETURN [i, [i]] AS mixed")
    with pytest.warns(UserWarning, match="through Python.*'mixed'"):
        assert answer.to_pandas().mixed[2] == [3, [3]]


@pytest.mark.gpu
def test_a_large_answer_comes_through_pinned_memory_that_it_keeps():
    import cupy

    query = gr.Graph(device="cuda").prepare("UNWIND range(1, 1000000) AS i RETURN i * $k")
    first, second = (query({"k": k}).to_arrow()[0].chunk(0) for k in (1, 2))
    assert cupy.cuda.runtime.pointerGetAttributes(first.buffers()[1].address).type == 1
    assert np.array_equal(2 * first.to_numpy(), second.to_numpy())
