"""Floats of 16 and 32 bits compare as they do in pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.gfql_wire import call, column, ge, n

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

WRITTEN = [0.1, 0.7, 0.9, None]


@pytest.fixture(scope="module", params=["float32", "float16"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(scope="module")
def graph(device, dtype):
    w = pa.array(np.array(WRITTEN, dtype), from_pandas=True)
    lists = pa.ListArray.from_arrays([0, 1, 2, 4, 4], w)
    nodes = {"id": [0, 1, 2, 3], "w": w, "written": WRITTEN, "cast": w.cast("f8"), "ws": lists}
    return gr.Graph.from_frames(nodes, {"src": [0], "dst": [1], "w": w[1:2]}, device=device)


@pytest.mark.parametrize(
    ("clauses", "ids"),
    [
        ("WHERE n.w = 0.7 AND -n.w = -$w", [1]),
        ("WHERE 0.7 <= n.w <= $w", [1]),
        ("WHERE n.w IN [0.1, $w, 3]", [0, 1]),
        ("WHERE CASE n.w WHEN 0.7 THEN true END", [1]),
        ("WHERE coalesce(n.w, 0.7) = 0.7", [1, 3]),
        ("WHERE n.w = n.cast AND n.w <> n.written", [0, 1, 2]),
        ("WHERE 0.7 IN n.ws AND n.ws = [0.7] AND any(x IN n.ws WHERE x = $w)", [1]),
        ("WHERE EXISTS { (n {w: 0.7})<-[{w: 0.7}]-() }", [1]),
        ("WITH n, n.w AS w WHERE w = 0.7", [1]),
        ("WITH n, max(n.w) AS w, collect(n.w) AS ws WHERE w = 0.7 AND ws[0] = 0.7", [1]),
        ("CALL (n) { RETURN n.w AS w } WITH n, w WHERE w = 0.7", [1]),
        ("UNWIND [0.1, $w] AS w WITH n WHERE n.w = w", [0, 1]),
        ("WHERE n.w = 0.7 AND keys(properties(n)) <> []", [1]),
    ],
)
def test_comparisons(graph, clauses, ids):
    query = f"MATCH (n) {clauses} RETURN n.id ORDER BY n.id"
    assert graph.query(query, {"w": 0.7}).rows() == [*zip(ids)]


def test_a_value_is_returned_exactly(graph, dtype):
    assert graph.query("MATCH (n {w: 0.7}) RETURN n.w").rows() == [(float(dtype.type(0.7)),)]


def test_gfql_rows(graph):
    steps = [n({"id": ge(0)}), call("rows"), call("where_rows", expr="w = 0.7")]
    assert column(graph.gfql(steps).nodes, "id") == [1]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("sign", "method"), [("=", "eq"), ("<", "lt"), (">=", "ge")])
def test_comparisons_agree_with_pandas(sign, method, device, dtype):
    rng = np.random.default_rng(0)
    written = [*rng.normal(size=300) * 10.0 ** rng.integers(-9, 7, 300), 65519.9, 65520, 2049, 0]
    frame = pd.DataFrame({"id": range(len(written)), "w": np.array(written, dtype)})
    graph = gr.Graph(gr.Nodes(frame), device=device)
    query = graph.prepare(f"MATCH (n) WHERE n.w {sign} $w RETURN count(*)")
    values = [*map(float, written), *frame["w"].tolist()]
    expected = [[(getattr(frame["w"], method)(w).sum(),)] for w in values]
    assert [query({"w": w}).rows() for w in values] == expected
    assert [answer.rows() for answer in query.many({"w": values})] == expected
    among = "MATCH (n) WHERE n.w IN $ws RETURN count(*)"
    assert graph.query(among, {"ws": values[: len(written)]}).rows() == [(len(written),)]
