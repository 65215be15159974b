"""`properties`, `keys` and `.*`, for which kernels pass the entity along."""

import pyarrow as pa
import pytest

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

ANN, BOB = {"id": 1, "name": "Ann", "home": {"zip": 7}}, {"id": 2}


@pytest.fixture(scope="module")
def graph(device):
    edges = {"src": [1, 1, 2], "dst": [2, 2, 1], "w": [5, 5, None]}
    people = pa.Table.from_pylist([ANN, BOB])
    return gr.Graph([gr.Nodes(people, "P")], [gr.Edges(edges, "E")], device=device)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("MATCH (n) RETURN properties(n), keys(n) ORDER BY n.id", [(ANN, [*ANN]), (BOB, ["id"])]),
        ("MATCH (n {id: 2}) RETURN n {.*, id: null, x: 1}", [({"id": None, "x": 1},)]),
        ("MATCH (n {id: 1}) WITH n {.*, x: 3} AS m RETURN m.name, m.x, m.y", [("Ann", 3, None)]),
        (
            "MATCH (n {id: 2}) WITH n {.*, x: 3} AS m RETURN m {.*, y: 4}",
            [(BOB | {"x": 3, "y": 4},)],
        ),
        ("MATCH (n {id: 2}) WITH {a: n.id} AS m RETURN m {.*, b: 1}", [({"a": 2, "b": 1},)]),
        ("OPTIONAL MATCH (n {id: 9}) RETURN properties(n), keys(n), n {.*}", [(None,) * 3]),
        ("MATCH (n {id: 1})-->(m) RETURN n {.*}, collect(DISTINCT m {.*})", [(ANN, [BOB])]),
        ("MATCH ()-[r]->() WHERE isEmpty(properties(r)) RETURN keys(r)", [([],)]),
        ("MATCH (n) RETURN n.home ORDER BY n.id", [({"zip": 7},), (None,)]),
    ],
)
@pytest.mark.filterwarnings("ignore:There is no node property")
def test_they_need_no_host_operator(graph, text, rows):
    assert graph.query(text, strict=True).rows() == rows


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("MATCH ()-[r]->() RETURN count(DISTINCT properties(r))", [(2,)]),
        ("MATCH (n) RETURN count(DISTINCT n {.*, id: 0, name: 0, home: 0})", [(1,)]),
        ("MATCH ()-[r]->() WHERE properties(r) = {w: 5} RETURN count(*)", [(2,)]),
        ("MATCH ()-[r]->()<-[s]-() RETURN DISTINCT r {.*} = s {.*}", [(True,)]),
        ("MATCH (n) RETURN n.id ORDER BY properties(n)", [(2,), (1,)]),
        (
            "MATCH (n {id: 2}) WITH n {.*} AS m, randomUUID() AS u "
            "MATCH ({id: 1}) RETURN m, size(u)",
            [(BOB, 36)],
        ),
    ],
)
def test_the_host_compares_them_by_what_they_hold(graph, text, rows):
    assert graph.query(text).rows() == rows
    with pytest.raises(gr.UnsupportedError, match="strict"):
        graph.query(text, strict=True)


def test_a_table_may_have_more_columns_than_a_map_has_fields(device):
    row = {"id": 1, **{f"c{number}": number for number in range(100)}}
    graph = gr.Graph([gr.Nodes(pa.Table.from_pylist([row]))], device=device)
    assert graph.query("MATCH (n) RETURN n {.*}, keys(n)", strict=True).rows() == [(row, [*row])]
