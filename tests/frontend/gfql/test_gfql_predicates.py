"""GFQL's predicates and query strings keep the rows that pandas keeps."""

import datetime as dt
import operator
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.gfql_wire import column, eq, forward, ge, gt, is_in, lt, n, ne, predicate

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

MOMENTS = pd.to_datetime(
    [
        *("2024-01-01T00:00:00", "2024-02-29T23:30:00", "2023-12-31T12:00:00", None),
        *("2024-04-01T02:00:00", "1969-12-31T23:00:00", "2023-06-30T12:00:00", "2024-01-01"),
    ],
    format="ISO8601",
).as_unit("us")
TABLE = pd.DataFrame(
    {
        "id": range(8),
        "count": pd.array([1, 2, None, -3, 2, 0, 2**53 + 1, None], "Int64"),
        "ratio": [0.1, 2.0, np.nan, -3.5, np.inf, -0.0, 2.0, np.nan],
        "narrow": np.array([0.1, 2, np.nan, 0.3, 1e30, 0, 0.1, 7], np.float32),
        "flag": pd.array([True, False, None, True, False, True, None, False], "boolean"),
        "word": ["apple", "Apple Pie", None, "", "a.c", "ÉCLAIR", "42", "apple"],
        "chars": ["abc", "Ab Cd", "½", "²", " \t", "AB1", "12", None],
        "kind": pd.Categorical(["b", "a", None, "c", "a", "b", "b", "a"]),
        "at": MOMENTS,
        "zoned": MOMENTS.tz_localize("UTC").tz_convert("America/New_York"),
        "fine": MOMENTS.as_unit("ns") + pd.to_timedelta(range(8), "ns"),
        "day": pa.array(MOMENTS).cast(pa.date32(), safe=False).to_pandas(),
        "span": pd.to_timedelta([1, 2, None, 0, -5, 2, 60, 3], "s"),
        "two words": [3, 1, 4, 1, 5, 9, 2, 6],
    }
)
SIGNS = {name: getattr(operator, name.lower()) for name in ("EQ", "NE", "LT", "LE", "GT", "GE")}


@pytest.fixture(scope="module")
def graph(device):
    table = pa.Table.from_pandas(TABLE)
    # One missing float is a NaN and the other a null, and both must count as missing.
    ratio = pa.array(TABLE["ratio"].to_numpy(), mask=TABLE["id"].to_numpy() == 7)
    table = table.set_column(2, "ratio", ratio)
    return gr.Graph([gr.Nodes(table)], device=device)


def kept(graph, match=None, **fields):
    return column(graph.gfql([n(match, **fields)]).nodes, "id")


def where(mask):
    return TABLE["id"][mask.fillna(False).astype(bool)].tolist()


def moment(value, timezone="UTC"):
    return {"type": "datetime", "value": value, "timezone": timezone}


@pytest.mark.parametrize(
    ("name", "signs", "values"),
    [
        ("count", SIGNS, [2, -3, 2**53, 2**53 + 1, True]),
        ("count", ["EQ", "LT"], [2.0, 1.5, -np.inf]),
        ("ratio", ["EQ", "NE", "GE"], [0, 2, 0.1, np.inf, 10**30]),
        ("narrow", ["EQ", "GT"], [0.1, 0.3, 2]),
        ("flag", ["EQ"], [True, False, 1, 0]),
        ("word", ["EQ", "NE", "GT"], ["apple", "", "É"]),
        ("span", ["LE"], [dt.timedelta(seconds=2)]),
    ],
)
def test_a_comparison_fails_on_missing_values(graph, name, signs, values):
    for sign in signs:
        for value in values:
            expected = where(SIGNS[sign](TABLE[name], value) & TABLE[name].notna())
            assert kept(graph, {name: predicate(sign, val=value)}) == expected, (sign, value)


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({"count": 2}, [1, 4]),
        ({"count": np.int32(2)}, [1, 4]),
        ({"count": None}, []),
        ({"count": lt(2**70)}, [0, 1, 3, 4, 5, 6]),
        ({"ratio": np.nan}, []),
        ({"count": 2, "kind": gt("a")}, []),
        ({"count": 1, "kind": gt("a")}, [0]),
        ({"count": [2, -3, 99]}, [1, 3, 4]),
        ({"count": [2.0, 0.5, True, "2", 2**70, np.inf]}, [0, 1, 4]),
        ({"count": []}, []),
        ({"count": [1, None]}, [0]),
        ({"count": is_in(1, None)}, [0, 2, 7]),
        ({"count": is_in(1)}, [0]),
        ({"ratio": is_in(2, 0, 10**400)}, [1, 5, 6]),
        ({"ratio": is_in(np.nan)}, [2, 7]),
        ({"flag": is_in(1, 5)}, [0, 3, 5]),
        ({"kind": is_in("c", None, 3)}, [2, 3]),
        ({"count": predicate("Between", lower=0, upper=2)}, [0, 1, 4, 5]),
        ({"count": predicate("Between", lower=0, upper=2, inclusive=False)}, [0]),
        ({"count": predicate("AllOf", predicates=[ge(0), ne(2)])}, [0, 5, 6]),
        ({"ratio": predicate("IsNA")}, [2, 7]),
        ({"ratio": predicate("IsNull")}, [2, 7]),
        ({"word": predicate("NotNA")}, [0, 1, 3, 4, 5, 6, 7]),
        ({"word": predicate("NotNull")}, [0, 1, 3, 4, 5, 6, 7]),
    ],
    ids=str,
)
def test_a_filter_keeps_its_rows(graph, match, expected):
    assert kept(graph, match) == expected


@pytest.mark.parametrize(
    ("name", "patterns", "options"),
    [
        ("Contains", ["pp", "", "a.c", "^a", "e$", r"\d+", "(ie|42)", r"(p)\1"], {}),
        ("Contains", ["APPLE", "éc", "p.E"], {"case": False}),
        ("Contains", [".", "a.c"], {"regex": False}),
        ("Contains", ["APP", "é"], {"regex": False, "case": False}),
        ("Contains", ["pp"], {"na": True}),
        ("Contains", ["pp"], {"na": False}),
        ("Contains", ["^APP"], {"flags": re.IGNORECASE}),
        ("Match", ["a", "pp", "[Aa]p+", ""], {}),
        ("Match", ["AP"], {"case": False}),
        ("Fullmatch", ["apple", "a", "a.*", "", "a|apple"], {}),
        ("Startswith", ["a", "a.", "", ("A", "4")], {}),
        ("Endswith", ["e", ".c", "IR"], {}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:This pattern is interpreted as a regular expression")
def test_a_string_predicate_agrees_with_pandas(graph, name, patterns, options):
    method = getattr(TABLE["word"].astype(object).str, name.lower())
    for pattern in patterns:
        expected = where(method(pattern, **options))
        assert kept(graph, {"word": predicate(name, pat=pattern, **options)}) == expected, pattern


def test_an_affix_can_ignore_case(graph):
    assert kept(graph, {"word": predicate("Endswith", pat="PIE", case=False)}) == [1]


@pytest.mark.parametrize(
    "kind", ["Numeric", "Alpha", "Decimal", "Digit", "Lower", "Upper", "Space", "Alnum", "Title"]
)
def test_a_character_class_agrees_with_pandas(graph, kind):
    expected = where(getattr(TABLE["chars"].astype(object).str, f"is{kind.lower()}")())
    assert expected
    assert kept(graph, {"chars": predicate(f"Is{kind}")}) == expected


@pytest.mark.parametrize(
    "kind",
    ["MonthStart", "MonthEnd", "QuarterStart", "QuarterEnd", "YearStart", "YearEnd", "LeapYear"],
)
@pytest.mark.parametrize("name", ["at", "zoned", "day"])
def test_a_calendar_predicate_agrees_with_pandas(graph, name, kind):
    attribute = "is" + re.sub("[A-Z]", r"_\g<0>", kind).lower()
    expected = where(getattr(pd.to_datetime(TABLE[name]).dt, attribute))
    assert kept(graph, {name: predicate(f"Is{kind}")}) == expected


@pytest.mark.parametrize("keep", ["first", "last", False])
@pytest.mark.parametrize("name", ["count", "ratio", "kind", "at"])
def test_duplicated_agrees_with_pandas(graph, name, keep):
    expected = where(TABLE[name].duplicated(keep))
    assert kept(graph, {name: predicate("Duplicated", keep=keep)}) == expected


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({"at": ge(moment("2024-02-29T23:30:00"))}, [1, 4]),
        ({"at": ge(moment("2024-02-29T23:30:00", "America/New_York"))}, [4]),
        ({"at": ge("2024-02-29T23:30:00")}, [1, 4]),
        ({"at": ge(dt.datetime(2024, 2, 29, 23, 30))}, [1, 4]),
        ({"at": ge(np.datetime64("2024-02-29T23:30:01"))}, [4]),
        ({"at": eq({"type": "date", "value": "1969-12-31"})}, [5]),
        ({"at": eq({"type": "time", "value": "23:00:00"})}, [5]),
        ({"at": is_in(moment("2024-01-01T00:00:00"), None)}, [0, 3, 7]),
        ({"at": is_in({"type": "date", "value": "2024-01-01"})}, [0, 7]),
        ({"zoned": eq(moment("2023-12-31T19:00:00", "America/New_York"))}, [0, 7]),
        ({"zoned": eq(moment("2024-01-01T09:00:00+09:00"))}, [0, 7]),
        ({"zoned": eq({"type": "date", "value": "2023-12-31"})}, [0, 2, 7]),
        ({"zoned": eq({"type": "time", "value": "22:00:00"})}, [4]),
        ({"fine": eq(moment("2024-01-01T00:00:00"))}, [0]),
        ({"fine": eq(TABLE["fine"][7])}, [7]),
        ({"fine": is_in(TABLE["fine"][7], TABLE["fine"][0])}, [0, 7]),
        ({"day": lt({"type": "date", "value": "2023-12-31"})}, [5, 6]),
        ({"day": lt(moment("2023-12-31T00:00:01"))}, [2, 5, 6]),
    ],
    ids=str,
)
def test_dates_and_times_compare_as_instants_or_by_their_parts(graph, match, expected):
    assert kept(graph, match) == expected


@pytest.mark.parametrize(
    "text",
    [
        "count > 1",
        "0 < count <= 2",
        "not count > 1",
        "ratio != 2",
        "~(ratio < 1) & word != 'apple' | id == 0",
        "ratio == count",
        "id != ratio",
        "count < flag",
        "`two words` >= id and kind in ['a', 'c']",
        "word not in ('apple', 'a|b & c')",
        "id != [1, 2]",
        "narrow == 0.1",
        "flag",
        "at > '2024-01-01'",
    ],
)
def test_a_query_string_agrees_with_pandas(graph, text):
    assert kept(graph, query=text) == TABLE.query(text)["id"].tolist()


def test_pygraphistrys_predicates_give_its_answers(graph):
    graphistry = pytest.importorskip("graphistry")
    theirs = graphistry.nodes(TABLE, "id").edges(pd.DataFrame({"s": [0], "d": [1]}), "s", "d")
    for match in [
        {"count": graphistry.gt(1)},
        {"count": graphistry.between(0, 2)},
        {"count": graphistry.is_in([1, 2])},
        {"ratio": graphistry.isna()},
        {"word": graphistry.contains("PP", case=False)},
        {"word": graphistry.startswith(("A", "4"))},
        {"chars": graphistry.isalpha()},
        {"kind": graphistry.duplicated("last")},
        {"at": graphistry.ge(pd.Timestamp("2024-01-02"))},
        {"at": graphistry.eq(dt.date(2024, 1, 1))},
        {"at": graphistry.is_month_end()},
        {"zoned": graphistry.eq(pd.Timestamp("2024-01-01T09:00", tz="Asia/Tokyo"))},
    ]:
        step = graphistry.n(match)
        expected = theirs.gfql([step])._nodes["id"].tolist()
        assert column(graph.gfql([step]).nodes, "id") == expected, match
        assert column(graph.gfql([step.to_json()]).nodes, "id") == expected, match


@pytest.fixture(scope="module")
def mixed(device):
    """`code` is an integer, a string, a float, all null or absent, by table."""
    nodes = [
        gr.Nodes({"id": [0, 1], "code": [7, 8], "tag": ["x", "y"]}, "Number"),
        gr.Nodes({"id": [2, 3], "code": ["7", "ab"], "tag": ["x", None]}, "Text"),
        gr.Nodes({"id": [4], "code": [7.0], "tag": [None]}, ["Number", "Real"]),
        gr.Nodes({"id": [5]}, "Bare"),
    ]
    edges = [
        gr.Edges({"src": [0, 0], "dst": [1, 4], "w": [1, 2]}, "PAYS"),
        gr.Edges({"src": [1], "dst": [4], "w": [3]}, "OWES"),
    ]
    return gr.Graph(nodes, edges, device=device)


def chosen(graph, steps, name, table="nodes"):
    calls = [("rows", {"table": table}), ("select", {"items": [name]})]
    pipeline = [{"type": "Call", "function": f, "params": params} for f, params in calls]
    return column(graph.gfql([*steps, *pipeline]).nodes, name)


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({"code": 7}, [0, 4]),
        ({"code": "7"}, [2]),
        ({"code": [8, "ab", 7.0]}, [0, 1, 3, 4]),
        ({"code": is_in("7", None)}, [2, 5]),
        ({"code": predicate("IsNA")}, [5]),
        ({"code": predicate("IsAlpha")}, [3]),
        ({"tag": predicate("IsAlpha")}, [0, 1, 2]),
        ({"tag": predicate("Duplicated", keep="first")}, [2, 4, 5]),
        ({"label__Number": True}, [0, 1, 4]),
        ({"label__Number": False}, [2, 3, 5]),
    ],
    ids=str,
)
def test_a_column_is_tested_in_the_type_that_each_table_gives_it(mixed, match, expected):
    assert chosen(mixed, [n(match)], "id") == expected


def test_each_row_keeps_the_type_of_its_table(mixed):
    assert mixed.gfql([n({"label__Number": False})]).edges.rows() == []
    assert mixed.gfql([n({"code": "7"})]).nodes.rows() == [(2, "7", "x")]
    assert mixed.gfql([n({"code": 7})]).nodes.rows() == [(0, 7, "x"), (4, 7, None)]
    assert column(mixed.gfql([n({"code": [8, "ab"]})]).nodes, "code") == [8, "ab"]


def test_edges_have_their_endpoints_and_type_as_columns(mixed):
    for source, type_, expected in [(0, "PAYS", [2]), (0, "OWES", []), (1, "OWES", [3])]:
        step = forward({"src": source, "dst": gt(1), "type": type_})
        assert column(mixed.gfql([step]).edges, "w") == expected


def test_duplicated_is_refused_where_it_would_compare_other_rows(mixed):
    repeated = predicate("Duplicated", keep="first")
    for steps in ([forward({"src": repeated})], [forward(), n({"tag": repeated})]):
        with pytest.raises(gr.UnsupportedError, match=r"duplicated\(\)"):
            mixed.gfql(steps)


@pytest.mark.parametrize(
    ("test", "expected"),
    [(1, []), ([1], []), (predicate("IsAlpha"), []), (predicate("IsNA"), list(range(8)))],
    ids=str,
)
def test_an_unknown_column_is_null_with_a_warning(graph, test, expected):
    with pytest.warns(UserWarning, match="no node column 'cuont'.*Did you mean 'count'"):
        assert kept(graph, {"cuont": test}) == expected
