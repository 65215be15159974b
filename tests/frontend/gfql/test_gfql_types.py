"""GFQL on decimals, on times with offsets and on durations, and its warning of many strings."""

import datetime as dt
import math
import operator
from decimal import Decimal

import pyarrow as pa
import pytest
from support.gfql_wire import call, column, eq, forward, gt, is_in, let, lt, n, predicate, ref

import graphreplay as gr

pytestmark = [pytest.mark.many_shapes, pytest.mark.filterwarnings("error::UserWarning")]

SIGNS = {name: getattr(operator, name.lower()) for name in ("EQ", "NE", "LT", "LE", "GT", "GE")}
PRICES = [*map(Decimal, ("0.10", "19.99", "-99.99", "99.99", "2.00", "0.10")), None]
LONG = [*map(Decimal, (10**37, 10**37 + 1, -(10**38) + 1, 2**53 + 1, 2, 0)), None]
COUNTS = [1, 2, -3, 2**53 + 1, 2**63 - 1, 0, None]
MOMENTS = [
    *map(
        dt.datetime.fromisoformat,
        (
            *("2024-01-31T22:00-05:00", "2024-02-01T03:00Z", "2024-03-01T01:00+09:00"),
            *("1969-12-31T23:00-04:00", "2024-06-15T12:00+05:30", "2024-01-31T22:00-05:00"),
        ),
    ),
    None,
]
HOUR = dt.timedelta(hours=1)


@pytest.fixture(scope="module", params=[[range(7)], [[0], [1, 2, 3], [4], [5, 6]]], ids=len)
def graph(request, device, tmp_path_factory):
    """In several tables, each column has several types."""
    spans = ["PT24H", "P1D", "P1DT1H", "PT-1H", "PT0S", "P1M", ""]
    folder, tables = tmp_path_factory.mktemp("types"), []
    for rows in request.param:
        lines = ["id,at:datetime,clock:time,span:duration"]
        for row in rows:
            at = MOMENTS[row].isoformat() if MOMENTS[row] else ""
            lines.append(f"{row},{at},{at[11:]},{spans[row]}")
        (path := folder / f"{rows[0]}.csv").write_text("\n".join(lines))
        tables.append(gr.Nodes(path))
    return gr.Graph(tables, [gr.Edges({"src": range(6), "dst": range(1, 7)})], device=device)


@pytest.fixture(scope="module")
def numbers(device):
    table = {"id": range(7), "price": PRICES, "long": LONG, "count": COUNTS}
    return gr.Graph([gr.Nodes(table)], device=device)


def kept(graph, match=None, **fields):
    return column(graph.gfql([n(match, **fields)]).nodes, "id")


def where(values, test):
    return [row for row, value in enumerate(values) if value is not None and test(value)]


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize(
    ("name", "values"), [("price", PRICES), ("long", LONG), ("count", COUNTS)], ids=str
)
def test_decimals_compare_exactly(numbers, name, values, sign):
    given = [*map(Decimal, ("0.1", "0.105", "-99.995", "99.995", "1e50", 2**53 + 1)), 10**37]
    if name != "count":
        given += [2, 0.1, 19.99, 19.990000000000002, 1e37, -math.inf]
    for value in given:
        expected = where(values, lambda x: SIGNS[sign](x, Decimal(str(value))))  # noqa: B023
        assert kept(numbers, {name: predicate(sign, val=value)}) == expected, value
    assert kept(numbers, {name: predicate(sign, val=Decimal("NaN"))}) == []


def test_other_tests_of_decimals(numbers):
    assert kept(numbers, {"price": predicate("Between", lower=0.1, upper=2)}) == [0, 4, 5]
    assert kept(numbers, {"price": is_in(19.99, 2, Decimal("0.101"), "a", 1e9, None)}) == [1, 4, 6]
    assert kept(numbers, {"long": [10**37 + 1, 2.0**53]}) == [1]
    assert kept(numbers, {"count": [Decimal("2.0"), Decimal("0.5"), Decimal("1e30")]}) == [1]
    assert kept(numbers, {"price": predicate("Duplicated")}) == [5]
    assert kept(numbers, {"price": predicate("IsNull")}) == [6]
    assert kept(numbers, query="price == long or price == 19.99") == [1, 4]
    assert kept(numbers, query="price != 0.1") == [1, 2, 3, 4, 6]
    assert kept(numbers, query=f"count != {2**70}") == [0, 1, 2, 3, 4, 5]
    with pytest.raises(gr.QueryError, match="'price' is of type decimal, so it cannot be tested"):
        kept(numbers, {"price": "0.10"})


def test_decimals_in_the_row_pipeline(numbers):
    def rows(*steps):
        return numbers.gfql([call("rows"), *steps]).nodes

    present = [price for price in PRICES if price is not None]
    assert column(rows(call("order_by", keys=[["price", "asc"]])), "price")[:6] == sorted(present)
    totals = [[word, word, "price"] for word in ("sum", "min", "max", "mean")]
    everything = call("with_", items=["price", ["all", 1]])
    found = rows(everything, call("group_by", keys=["all"], aggregations=totals))
    assert found.rows() == [(1, sum(present), min(present), max(present), float(sum(present) / 6))]
    distinct = call("distinct", subset=["count"])
    assert column(rows(distinct, call("where_rows", filter_dict={"long": 10**37})), "id") == [0]


@pytest.mark.parametrize("sign", ["EQ", "NE", "LT", "GE"])
def test_times_with_offsets(graph, sign):
    def check(name, value, read):
        expected = where(MOMENTS, lambda at: SIGNS[sign](read(at), value))
        assert kept(graph, {name: predicate(sign, val=value)}) == expected

    check("at", MOMENTS[1], lambda at: at)
    check("at", dt.datetime(2024, 2, 1, 3), lambda at: at.astimezone(dt.UTC).replace(tzinfo=None))
    check("at", dt.date(2024, 1, 31), lambda at: at.date())
    check("clock", dt.time(3), lambda at: at.astimezone(dt.UTC).time())


def test_other_tests_of_times(graph):
    assert kept(graph, {"at": is_in(MOMENTS[1], "2024-02-29T16:00", None)}) == [0, 1, 2, 5, 6]
    assert kept(graph, {"clock": is_in(dt.time(16), "06:30")}) == [2, 4]
    assert kept(graph, {"at": predicate("IsMonthEnd")}) == [0, 3, 5]
    assert kept(graph, {"at": predicate("Duplicated")}) == [1, 5]
    assert kept(graph, {"clock": predicate("Duplicated")}) == [1, 3, 5]
    assert kept(graph, query="at > '2024-02-29 16:00'") == [4]
    steps = [n(name="a"), forward(), n(name="b")]
    found = graph.gfql(steps, where=[{"eq": {"left": "a.at", "right": "b.at"}}])
    assert column(found.nodes, "id") == [0, 1]


def test_a_subgraph_that_is_queried_further_keeps_its_offsets(graph):
    hours = ref("late", call("rows"), call("select", items=[["hour", "at.hour"]]))
    late = {"type": "Chain", "chain": [n({"at": gt("2000-01-01")})]}
    found = graph.gfql(let(late=late, hours=hours))
    assert column(found.nodes, "hour") == [at.hour for at in MOMENTS if at and at.year > 2000]


def test_tables_have_utc(graph):
    for query in ([n()], [call("rows")]):
        nodes = graph.gfql(query).nodes
        table = nodes.to_arrow()
        assert (table["at"].type.tz, table["at"].to_pylist()) == ("UTC", MOMENTS)
        assert table["clock"].to_pylist() == [at and at.astimezone(dt.UTC).time() for at in MOMENTS]
        assert table["span"].type == pa.month_day_nano_interval()
        assert nodes.to_pandas().shape == (7, 4)


def test_durations_compare_by_length(graph):
    assert kept(graph, {"span": eq(24 * HOUR)}) == [0, 1]
    assert kept(graph, {"span": gt(24 * HOUR)}) == [2, 5]
    assert kept(graph, {"span": lt(24 * HOUR)}) == [3, 4]
    assert kept(graph, {"span": predicate("GE", val=24 * HOUR)}) == [0, 1, 2, 5]
    assert kept(graph, {"span": predicate("LE", val=24 * HOUR)}) == [0, 1, 3, 4]
    assert kept(graph, {"span": is_in(24 * HOUR, -HOUR, None)}) == [0, 1, 3, 6]
    assert kept(graph, {"span": predicate("Duplicated")}) == []


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (predicate("IsDigit"), r"isdigit\(\) on column 'word'. Use fullmatch"),
        (predicate("Match", pat=r"\d+$"), r"the pattern .* on column 'word'. Write \[0-9\]"),
    ],
)
def test_many_strings_in_python_warn_once(test, words):
    def graph(*sizes):
        tables = ({"id": range(size), "word": [*map(str, range(size))]} for size in sizes)
        return gr.Graph([gr.Nodes(table) for table in tables])

    graph(100_000).gfql([n({"word": test})])
    large = graph(60_000, 60_000)
    with pytest.warns(UserWarning, match=f"Over 100,000 strings .* {words}") as caught:
        large.gfql([n({"word": test})])
    assert len(caught) == 1
    assert len(large.gfql([n({"word": test}, name="again")]).nodes) == 120_000
