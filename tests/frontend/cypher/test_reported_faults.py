"""Kinds of fault that users have reported against other graph engines."""

import pandas as pd
import pytest

import graphreplay as gr

FLIGHTS = {
    "src": ["OSL", "OSL", "OSL", "CPH", "AMS", "LIS"],
    "dst": ["CPH", "CPH", "AMS", "AMS", "LIS", "FNC"],
    "minutes": [70, 75, 110, 85, 180, 105],
    "meal": [None, "snack", "lunch", None, "dinner", "snack"],
}


@pytest.fixture(scope="module")
def flights(device):
    """Nothing flies to or from SVG."""
    airports = {"id": ["LIS", "SVG", "OSL", "FNC", "AMS", "CPH"]}
    return gr.Graph.from_frames(airports, FLIGHTS, device=device)


def test_a_replay_keeps_nothing_of_the_last_start_node(flights):
    longest = flights.prepare("""
        MATCH (a {id: $code}) OPTIONAL MATCH (a)-[f]->(b)
        RETURN b.id, count(f), max(f.minutes) AS most ORDER BY most DESC LIMIT 2
    """)
    answers = {
        "OSL": [("AMS", 1, 110), ("CPH", 2, 75)],
        "SVG": [(None, 0, None)],
        "LIS": [("FNC", 1, 105)],
        "???": [],
    }
    for code in [*answers, *reversed(answers)]:
        assert longest({"code": code}).rows() == answers[code]


def test_skip_and_limit_are_read_on_every_call(flights):
    page = flights.prepare("MATCH ()-[f]->() RETURN f.minutes ORDER BY f.minutes SKIP $a LIMIT $n")
    ordered = [(minutes,) for minutes in sorted(FLIGHTS["minutes"])]
    for first, size in [(2, 2), (0, 100), (5, 3), (1, 0), (6, 1), (0, 1)]:
        assert page({"a": first, "n": size}).rows() == ordered[first : first + size]


def test_a_result_read_late_is_not_overwritten(flights):
    meals = flights.prepare(
        "MATCH ({id: $code})-[f]->(b) RETURN b.id, collect(f.meal) ORDER BY b.id"
    )
    oslo, stavanger, amsterdam = (meals({"code": code}) for code in ("OSL", "SVG", "AMS"))
    assert oslo.rows() == [("AMS", ["lunch"]), ("CPH", ["snack"])]
    assert stavanger.rows() == []
    assert amsterdam.rows() == [("LIS", ["dinner"])]


@pytest.mark.parametrize(
    ("meals", "inside", "outside"),
    [(["snack"], 2, 2), (["lunch", None], 1, 0), ([None], 0, 0), ([], 0, 6)],
)
def test_membership_is_unknown_where_a_null_could_decide_it(meals, inside, outside, flights):
    for negation, count in [("", inside), ("NOT", outside)]:
        text = f"MATCH ()-[f]->() WHERE {negation} f.meal IN $meals RETURN count(*)"
        assert flights.query(text, {"meals": meals}).rows() == [(count,)]


def test_a_loop_is_not_matched_once_in_each_direction(device):
    graph = gr.Graph.from_frames(None, {"src": [8, 8, 8], "dst": [8, 8, 9]}, device=device)
    result = graph.query("MATCH (a)--(b) RETURN a.id, b.id, count(*), COUNT { (a)--(a) }")
    assert sorted(result) == [(8, 8, 2, 2), (8, 9, 1, 2), (9, 8, 1, 0)]


def test_a_short_path_does_not_hide_a_longer_one_that_meets_the_lower_bound(flights):
    match = "MATCH ({id: 'OSL'})-[*2..3]->(b)"
    counted = flights.query(f"{match} RETURN b.id, count(*)")
    assert sorted(counted) == [("AMS", 2), ("FNC", 1), ("LIS", 3)]
    assert sorted(flights.query(f"{match} RETURN DISTINCT b.id")) == [("AMS",), ("FNC",), ("LIS",)]


def test_a_frame_changed_in_place_changes_new_graphs_only(device):
    frame, text = pd.DataFrame(FLIGHTS), "MATCH ()-[f]->({id: 'AMS'}) RETURN sum(f.minutes)"
    before = gr.Graph.from_frames(None, frame, device=device)
    assert before.query(text).rows() == [(195,)]
    frame.loc[0, "dst"] = "AMS"
    frame.loc[2, "minutes"] = 100
    assert gr.Graph.from_frames(None, frame, device=device).query(text).rows() == [(255,)]
    assert before.query(text).rows() == [(195,)]


@pytest.mark.parametrize("edge_count", [0, 1])
def test_keys_are_not_positions_and_nodes_need_no_edges(edge_count, device):
    keys = [2**62, 0, -(2**40)]
    edges = pd.DataFrame({"src": [-(2**40)], "dst": [2**62]}).head(edge_count)
    graph = gr.Graph.from_frames({"id": keys}, edges, device=device)
    result = graph.query("MATCH (a) OPTIONAL MATCH (a)-->(b) RETURN a.id, b.id ORDER BY a.id")
    assert result.rows() == [(-(2**40), 2**62 if edge_count else None), (0, None), (2**62, None)]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_is_compared_by_value_however_it_is_stored(dtype, device):
    nodes = {
        "id": ["Århus", "Bodø", "Cork"],
        "is": ["Port", "Hub", "Port"],
        "gate": ["", "B", None],
    }
    edges = {"src": ["Bodø", "Cork", "Bodø"], "dst": ["Cork", "Århus", "Århus"]}
    edges["by"] = ["AIR", "SEA", "AIR"]
    frames = (pd.DataFrame(table).astype(dtype) for table in (nodes, edges))
    graph = gr.Graph.from_frames(*frames, label_column="is", type_column="by", device=device)
    result = graph.query("MATCH (p:Port)<-[:AIR]-(:Hub) RETURN p.id, p.gate ORDER BY p.id")
    assert result.rows() == [("Cork", None), ("Århus", "")]


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (None, {"origin": ["OSL"], "dst": ["CPH"]}, "'src'"),
        ({"id": ["OSL", "CPH", "OSL"]}, {"src": ["OSL"], "dst": ["CPH"]}, "'OSL'"),
    ],
)
def test_a_faulty_table_is_refused_with_what_is_wrong(nodes, edges, message, device):
    with pytest.raises(gr.DataError, match=message):
        gr.Graph.from_frames(nodes, edges, device=device)


@pytest.mark.parametrize("params", [{"n": -3}, {"n": 1.5}, {"n": "1"}, {"n": None}, {"m": 1}])
def test_a_warm_query_still_checks_its_parameters(params, flights):
    last = flights.prepare("MATCH (a) RETURN a.id ORDER BY a.id DESC LIMIT $n")
    assert last({"n": 2}).rows() == [("SVG",), ("OSL",)]
    with pytest.raises(gr.QueryError, match=r"LIMIT|\$n is missing"):
        last(params)
    assert last({"n": 1}).rows() == [("SVG",)]


def test_lookups_of_different_keys_compile_once(flights):
    gr.cache.clear()
    for code in [*FLIGHTS["dst"], "SVG", "a key that is longer, and absent"]:
        result = flights.query("MATCH ({id: $code})<--() RETURN count(*)", {"code": code})
        assert result.rows() == [(FLIGHTS["dst"].count(code),)]
    assert gr.cache.info().misses == 1
