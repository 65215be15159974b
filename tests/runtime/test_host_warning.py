"""A query that sends many rows through Python says so once, with the cause and a remedy."""

import datetime as dt
import warnings

import pytest

import graphreplay as gr
from graphreplay.runtime import hybrid


@pytest.fixture
def graph(device):
    people = gr.Nodes({"id": [1, 2, 3], "name": ["anna", "bob", "cyd"], "at": [1, 2, 3]}, "P")
    days = gr.Nodes({"id": [4], "at": [dt.date(2024, 7, 1)]}, "D")
    return gr.Graph([people, days], device=device)


def warnings_of(graph, text, params=None):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        graph.query(text, params)
    assert all(warning.filename == __file__ for warning in caught)
    return [str(warning.message) for warning in caught]


def test_it_warns_once_past_100_000_rows(graph):
    text = "UNWIND range(1, $n) AS i WITH i WHERE toString(i) =~ $p RETURN count(*)"
    params = {"p": r"(.)\1"}
    assert warnings_of(graph, text, params | {"n": 100_000}) == []
    [message] = warnings_of(graph, text, params | {"n": 100_001})
    assert all(part in message for part in ("100,000 rows", "toString(i)", "no backreference"))
    assert warnings_of(graph, text, params | {"n": 100_001}) == []


@pytest.mark.parametrize(
    ("text", "expression", "advice"),
    [
        ("MATCH (n:P) RETURN size(randomUUID())", "randomUUID()", "limit the rows before it"),
        ("MATCH (n) RETURN count(DISTINCT n.at)", "n.at", "one type in every table"),
        ("MATCH (n:P) RETURN CASE n.id WHEN 1 THEN [1] ELSE 'a' END", "'a'", "its branches"),
        # The rows are many only after the cause, and only over all runs of a subquery.
        (
            "UNWIND [randomUUID(), randomUUID(), randomUUID()] AS x RETURN max(x)",
            "randomUUID()",
            "limit the rows",
        ),
        (
            "MATCH (n:P) CALL (n) { RETURN randomUUID() AS x } RETURN x",
            "randomUUID()",
            "limit the rows",
        ),
    ],
)
def test_it_names_the_expression_and_a_remedy(text, expression, advice, graph, monkeypatch):
    monkeypatch.setattr(hybrid, "MANY_HOST_ROWS", 2)
    [message] = warnings_of(graph, text)
    assert expression in message
    assert advice in message


def test_strict_refuses_any_python_work_for_each_row(graph):
    with pytest.raises(gr.UnsupportedError, match="strict"):
        graph.query("MATCH (n) RETURN n.id, $mixed", {"mixed": [1, [2]]}, strict=True)


def test_returning_stored_cells_is_no_host_operator(graph, monkeypatch):
    monkeypatch.setattr(hybrid, "MANY_HOST_ROWS", 2)
    assert warnings_of(graph, "MATCH (n) RETURN n.at") == []


def test_a_frame_warns_of_a_column_that_it_holds_as_objects(graph):
    text = "UNWIND range(0, 100000) AS x RETURN CASE WHEN x > 5 THEN x ELSE 'few' END AS mixed"
    result = graph.query(text)
    with pytest.warns(UserWarning, match="column 'mixed' has no one type"):
        assert result.to_pandas()["mixed"][5:7].tolist() == ["few", 6]
