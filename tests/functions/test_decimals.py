"""Decimals in kernels and on the host, against Python's `decimal`."""

import decimal
from collections import defaultdict
from decimal import Decimal as D  # noqa: N817
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.columns import ON_HOST, both_ways, graph_of, seeded

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

MODES = ("UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN")


@pytest.fixture(autouse=True)
def _all_digits():
    with decimal.localcontext(prec=200):
        yield


def amounts(digits, scale):
    """Small, round and extreme ones among them."""
    most = 10**digits - 1
    ties = st.builds(lambda a, b: 5 * a * 10**b, st.integers(-9, 9), st.integers(0, digits - 2))
    units = (
        st.integers(-most, most) | st.integers(-999, 999) | ties | st.sampled_from([most, -most])
    )
    return units.map(lambda count: D(f"{count}e{-scale}"))


def lists_of(*strategies):
    return st.lists(st.tuples(*strategies), min_size=8, max_size=20)


def columns(rows, **types):
    return {
        name: pa.array(own, types[name])
        for name, own in zip(types, zip(*rows, strict=True), strict=True)
    }


def check(graph, rows, cases, parameters=None):
    """Types count, and so do the digits after the point."""
    expected = [[python(*row) for python in cases.values()] for row in rows]
    for found in both_ways(graph, cases, parameters):
        for row, own, wanted in zip(rows, found, expected, strict=True):
            for text, a, b in zip(cases, own, wanted, strict=True):
                assert (type(a), a) == (type(b), b), (text, row)
                assert not isinstance(b, D) or a.as_tuple().exponent == b.as_tuple().exponent, text


@pytest.mark.parametrize(
    ("first", "second", "digits"),
    [((9, 2), (8, 4), (9, 8)), ((18, 2), (18, 0), (18, 18)), ((38, 6), (30, 10), (22, 16))],
)
@seeded
@given(data=st.data())
def test_arithmetic_and_comparison(device, first, second, digits, data):
    a, b = amounts(digits[0], first[1]), amounts(digits[1], second[1]).filter(bool)
    rows = data.draw(lists_of(a, b, st.integers(-(10**9), 10**9)))
    types = {"a": pa.decimal128(*first), "b": pa.decimal128(*second), "k": pa.int64()}
    cases = {
        "n.a + n.b": lambda a, b, k: a + b,
        "n.a - n.b": lambda a, b, k: a - b,
        "n.a * n.b": lambda a, b, k: a * b,
        "n.a % n.b": lambda a, b, k: a % b,
        "n.a / n.b": lambda a, b, k: float(Fraction(a) / Fraction(b)),
        "n.k - n.a * n.k": lambda a, b, k: k - a * k,
        "-n.a * 1.10 + 0.005": lambda a, b, k: -a * D("1.10") + D("0.005"),
        "abs(n.a)": lambda a, b, k: abs(a),
        "[n.a < n.b, n.a = n.b, n.a >= n.k, n.a = n.a * 1.0]": lambda a, b, k: [
            *(a < b, a == b, a >= k, True)
        ],
        "CASE WHEN n.k > 0 THEN n.a ELSE 0 END": lambda a, b, k: a if k > 0 else a * 0,
    }
    check(graph_of(device, **columns(rows, **types)), rows, cases)


@pytest.mark.parametrize(("precision", "scale"), [(12, 3), (37, 20), (37, 0), (30, 30)])
@seeded
@given(data=st.data())
def test_rounding_and_conversion(device, precision, scale, data):
    rows = data.draw(lists_of(amounts(precision, scale), st.integers(0, 40)))

    def rounded(x, digits, mode):
        return x.quantize(D(1).scaleb(-min(digits, scale)), f"ROUND_{mode}")

    cases = {
        f"round(n.x, 1, '{mode}')": lambda x, k, mode=mode: rounded(x, 1, mode) for mode in MODES
    }
    cases |= {
        "round(n.x, 2)": lambda x, k: rounded(x, 2, "HALF_UP"),
        "round(n.x)": lambda x, k: rounded(x + D("0.5"), 0, "FLOOR"),
        "round(n.x, n.k, 'HALF_EVEN')": lambda x, k: rounded(x, k, "HALF_EVEN") + 0 * x,
        "floor(n.x)": lambda x, k: rounded(x, 0, "FLOOR"),
        "ceil(n.x)": lambda x, k: rounded(x, 0, "CEILING"),
        "sign(n.x)": lambda x, k: (x > 0) - (x < 0),
        "toFloat(n.x)": lambda x, k: float(x),
        "toIntegerOrNull(n.x)": lambda x, k: int(x) if -(2**63) <= int(x) < 2**63 else None,
        "toString(n.x)": lambda x, k: f"{x:f}",
    }
    types = {"x": pa.decimal128(precision, scale), "k": pa.int64()}
    check(graph_of(device, **columns(rows, **types)), rows, cases)


LIMITS = amounts(6, 3) | st.integers(-999, 999) | st.floats(-999, 999) | st.floats()


@pytest.mark.parametrize("precision", [6, 38])
@seeded
@given(rows=lists_of(amounts(4, 2)), limit=LIMITS)
def test_a_parameter_of_any_precision_is_compared_as_written(device, precision, rows, limit):
    exact = D(repr(limit)) if isinstance(limit, float) else limit

    def compared(x):
        if exact != exact:
            return [False] * 6
        return [x < exact, x <= exact, x == exact, x >= exact, x > exact, x in (exact, 1)]

    rows.append((D(exact).quantize(D("0.01")),) if exact == exact and abs(exact) < 999 else rows[0])
    graph = graph_of(device, **columns(rows, x=pa.decimal128(precision, 2)))
    text = "[n.x < $p, n.x <= $p, $p = n.x, $p <= n.x, n.x > $p, n.x IN [$p, 1]]"
    if exact != exact:
        text = text.replace(", 1]", "]")
    check(graph, rows, {text: compared}, {"p": limit})


def test_amounts_of_any_size_share_a_shape(device):
    query = graph_of(device, x=[D("1.50"), D("20.00")]).prepare(
        "MATCH (n) WHERE n.x > $least RETURN count(*)"
    )
    results = [query({"least": least}) for least in (D("1.5"), D("1.499"), D(300), 1, 1.75)]
    assert [result.rows() for result in results] == [[(1,)], [(2,)], [(0,)], [(2,)], [(1,)]]
    assert all(result.stats.cache_hit for result in results[1:])


@pytest.mark.parametrize(("precision", "digits"), [(18, 18), (38, 36)])
@seeded
@given(data=st.data())
def test_groups_and_order(device, precision, digits, data):
    rows = data.draw(lists_of(amounts(2, 1).map(lambda x: x % 2), amounts(digits, 2)))
    types = {"k": pa.decimal128(precision, 1), "x": pa.decimal128(precision, 2)}
    graph, groups = graph_of(device, **columns(rows, **types)), defaultdict(list)
    for key, amount in rows:
        groups[key].append(amount)
    expected = [
        (key, sum(xs), sum(set(xs)), min(xs), max(xs), float(Fraction(sum(xs)) / len(xs)))
        for key, xs in sorted(groups.items(), reverse=True)
    ]
    for step in ("", ON_HOST):
        text = f"""MATCH (n) {step} RETURN n.k, sum(n.x), sum(DISTINCT n.x), min(n.x), max(n.x),
            avg(n.x) ORDER BY n.k DESC"""
        assert graph.query(text, strict=not step).rows() == expected


MOST = D("9" * 38)


@pytest.mark.parametrize("step", ["", ON_HOST])
@pytest.mark.parametrize("item", ["n.x + 1", "-1 - n.x", "n.x * n.x", "n.x + 0.5", "sum(abs(n.x))"])
def test_overflow_is_an_error(device, item, step):
    graph = graph_of(device, x=pa.array([MOST, MOST, -MOST], pa.decimal128(38, 0)))
    with pytest.raises(gr.QueryError, match="decimal overflow"):
        graph.query(f"MATCH (n) {step} RETURN {item}")


def test_only_a_final_sum_overflows_and_no_comparison_does(device):
    amounts = pa.array([MOST] * 5 + [-MOST] * 4, pa.decimal128(38, 0))
    graph = graph_of(device, x=amounts, y=pa.array([D("0.5")] * 9, pa.decimal128(38, 30)))
    text = "MATCH (n) RETURN sum(n.x), count(CASE WHEN n.x > n.y THEN 1 END)"
    assert graph.query(text, strict=True).rows() == [(MOST, 5)]


def test_examples(device):
    graph = graph_of(
        device, x=[D("0.30"), None], f=[0.3, 1.0], long=[D("0.1" + "0" * 20 + "1")] * 2
    )
    cases = {
        "n.x / 0.1": (3.0, None),
        "n.x / 0": (float("inf"), None),
        "n.x = n.f": (True, None),
        "n.x + n.f": (0.6, None),
        "n.x ^ 2": (0.09, None),
        "n.long = 0.1000000000000000000001": (True, True),
        "n.long = 0.1": (False, False),
        "coalesce(n.x, 0.5)": (D("0.30"), D("0.50")),
        "'$' + n.x": ("$0.30", None),
        "[n.id, n.x]": ([0, D("0.30")], [1, None]),
        "n.x IN [0.301]": (False, None),
        "reduce(t = 0.0, x IN [n.x, n.x, n.x] | t + x)": (D("0.90"), None),
        "reduce(t = 1, x IN [n.x, n.x] | t * x)": (0.09, None),
    }
    for found in both_ways(graph, cases):
        assert repr(dict(zip(cases, zip(*found, strict=True), strict=True))) == repr(cases)
    with pytest.raises(gr.QueryError, match="divided by zero"):
        graph.query("MATCH (n) RETURN n.x % n.id")
    assert graph.query("MATCH (n {id: 1}) RETURN sum(n.x), avg(n.x)").rows() == [(D("0.00"), None)]


def test_tables_that_differ_in_scale_or_in_kind(device):
    columns = [[D("1.5")], pa.array([D("1.50"), D("0.25")], pa.decimal256(20, 2)), [2], [0.25]]
    nodes = [
        gr.Nodes({"id": range(10 * n, 10 * n + len(own)), "x": own}, "ABCD"[n])
        for n, own in enumerate(columns)
    ]
    graph, text = (
        gr.Graph(nodes, device=device),
        "MATCH (n:{}) RETURN sum(n.x), count(DISTINCT n.x)",
    )
    assert graph.query(text.format("A|B"), strict=True).rows() == [(D("3.25"), 2)]
    assert repr(graph.query(text.format("A|B|C")).rows()) == repr([(D("5.25"), 3)])
    assert repr(graph.query(text.format("A|B|C|D")).rows()) == repr([(5.5, 3)])


def test_a_batch_takes_a_column_of_decimals(device):
    query = graph_of(device, x=[D("1.50")]).prepare("MATCH (n) RETURN n.x * $rate")
    rates = [D("0.1"), D("2.25"), None]
    for given_rates in ({"rate": pa.array(rates)}, [{"rate": rate} for rate in rates]):
        results = query.many(given_rates)
        assert [result.rows() for result in results] == [[(D("0.15"),)], [(D("3.375"),)], [(None,)]]
        assert not results.stats.host_operators


def test_the_host_computes_on_columns_of_more_than_38_digits(device):
    graph = graph_of(device, x=pa.array([D("1.25"), D(10**37) + D("0.55")], pa.decimal256(76, 38)))
    result = graph.query("MATCH (n) RETURN n.x * 2, toFloat(n.x), n.x > 1.25 ORDER BY n.id")
    assert result.rows() == [(D("2.5"), 1.25, False), (2e37, 1e37, True)]


@pytest.mark.parametrize("subject", ["n.p", "n[$name]", "n.parts.p"])
def test_literals_mean_what_was_written_in_kernels_and_on_the_host(device, subject):
    prices = [D("0.10"), D("12345678901234567.89"), D("12345678901234568.00")]
    column = pa.array(prices, pa.decimal128(20, 2))
    table = pa.table(
        {"id": [0, 1, 2], "p": column, "parts": pa.StructArray.from_arrays([column], "p")}
    )
    expected = {
        "x + 0.2 = 0.3": [True, False, False],
        "x % 0.04": [price % D("0.04") for price in prices],
        "x * (1 - 0.15)": [price * D("0.85") for price in prices],
        "2 * 1.1 * x": [price * D("2.2") for price in prices],
        "x * CASE n.id WHEN 0 THEN 1.1 WHEN 1 THEN 3 END": [D("0.11"), prices[1] * 3, None],
        "x = 12345678901234567.89": [False, True, False],
        "x IN [12345678901234567.89]": [False, True, False],
        "x IN [12345678901234567.89, 1, null]": [None, True, None],
        "n.p IN [12345678901234567.89, 1.5 * n.p]": [False, True, False],
    }
    items = ", ".join(f"{item} AS v{n}".replace("x", subject) for n, item in enumerate(expected))
    graph = gr.Graph([gr.Nodes(table)], device=device)
    rows = graph.query(f"MATCH (n) RETURN {items} ORDER BY n.id", {"name": "p"}).rows()
    assert dict(zip(expected, map(list, zip(*rows, strict=True)), strict=True)) == expected


def test_a_list_of_decimals_and_other_numbers_is_exported(device):
    graph = gr.Graph([gr.Nodes({"id": [1, 2], "p": [D("0.10"), D("0.20")]})], device=device)
    table = graph.query("MATCH (n) RETURN [sum(n.p), count(*)] AS a, [max(n.p), 0.5] AS b")
    assert table.to_arrow().to_pylist() == [{"a": [D("0.3"), 2], "b": [0.2, 0.5]}]
