"""The library's functions on examples worked out from Cypher's documented semantics."""

import datetime as dt
import gc
import math
import random
import re
import zoneinfo

import pyarrow as pa
import pytest
from support.columns import graph_of

import graphreplay as gr
from graphreplay.functions import registry
from graphreplay.functions.overloads import Overload
from graphreplay.functions.text import split_at_any

pytestmark = pytest.mark.quick

UTC = dt.UTC
PLUS_ONE = dt.timezone(dt.timedelta(hours=1))

EXAMPLES = [
    ("ceil(0.1)", 1.0),
    ("floor(-1)", -1.0),
    ("round(2.5)", 3.0),
    ("round(-1.5)", -1.0),
    ("round(0.49999999999999994)", 0.0),
    ("round(-1.55, 1)", -1.6),
    ("round(1.005, 2)", 1.01),
    ("round(1.25, 1, 'HALF_EVEN')", 1.2),
    ("round(-1.21, 1, 'FLOOR')", -1.3),
    ("sign(-0.1)", -1),
    ("sqrt(-1)", math.nan),
    ("log(0)", -math.inf),
    ("exp(1000)", math.inf),
    ("cot(0)", math.inf),
    ("degrees(pi())", 180.0),
    ("log(e())", 1.0),
    ("isNaN(asin(2))", True),
    ("sqrt(null)", None),
    ("toUpper('straße')", "STRASSE"),
    ("toLower('ΟΔΟΣ ΣΤΟ')", "οδος στο"),
    ("trim('\u2003 a b\u00a0 ')", "a b\u00a0"),
    ("btrim('xxaxyx', 'xy')", "a"),
    ("left('a😀b', 2)", "a😀"),
    ("right('abc', 0)", ""),
    ("right('abc', 9)", "abc"),
    ("substring('hello', 1, 3)", "ell"),
    ("substring('hello', 9)", ""),
    ("replace('aaa', 'aa', 'b')", "ba"),
    ("split('a,,b,', ',')", ["a", "", "b", ""]),
    ("split('a,b;c', [',', ';'])", ["a", "b", "c"]),
    ("split('ab', '')", ["a", "b"]),
    ("reverse('a😀b')", "b😀a"),
    ("toInteger('9007199254740993.9')", 9007199254740993),
    ("toInteger('-1.5e1')", -15),
    ("toInteger('12e-00')", 12),
    ("toInteger('12e+')", None),
    ("toInteger('1_000')", None),
    ("toInteger(-2.9)", -2),
    ("toIntegerOrNull([1])", None),
    ("toFloat('1e3')", 1000.0),
    ("toFloat('inf')", None),
    ("toBoolean(' TRUE ')", True),
    ("toBoolean(0)", False),
    ("toBooleanOrNull(1.5)", None),
    ("toString(1e7)", "1.0E7"),
    ("toString(-0.00012)", "-1.2E-4"),
    ("toString(100.0)", "100.0"),
    ("toIntegerList(['1', 'a', null, 2.5, [3]])", [1, None, None, 2, None]),
    ("'abc' =~ 'b'", False),
    ("'ABC' =~ '(?i)a.c'", True),
    ("'É' =~ '(?i)é'", False),
    ("'É' =~ '(?iu)é'", True),
    (r"'é' =~ '\\w'", False),
    (r"'Éa' =~ '\\p{Lu}\\p{L}'", True),
    (r"'a\r' =~ 'a.'", False),
    (r"'a.b' =~ '^\\Qa.\\Eb$'", True),
    (r"'abab' =~ '(?<twice>ab)\\k<twice>'", True),
    (f"'{'a' * 60}' =~ '(a+)+b'", False),
    ("1 =~ '1'", None),
    ("date('2015-W30-2')", dt.date(2015, 7, 21)),
    ("date('2015202')", dt.date(2015, 7, 21)),
    ("date({year: 2020, quarter: 2, dayOfQuarter: 31})", dt.date(2020, 5, 1)),
    ("date({date: date('2020-01-31'), month: 2})", dt.date(2020, 2, 29)),
    ("date(datetime('2020-01-01T00:30+01:00'))", dt.date(2020, 1, 1)),
    ("localtime('21:40:32.142')", dt.time(21, 40, 32, 142000)),
    ("datetime('2020-01-01T00:30+01:00')", dt.datetime(2020, 1, 1, 0, 30, tzinfo=PLUS_ONE)),
    ("datetime({epochMillis: -1})", dt.datetime(1969, 12, 31, 23, 59, 59, 999000, UTC)),
    ("datetime({epochSeconds: 0, timezone: '+01:00'}).hour", 1),
    ("date('2021-01-03').week", 53),
    ("date('2021-01-03').weekYear", 2020),
    ("duration('P1DT1.5H')", dt.timedelta(days=1, minutes=90)),
    ("duration({milliseconds: -400}).seconds", -1),
    ("duration({seconds: 1}) * 0.3", dt.timedelta(milliseconds=300)),
    ("date('2020-03-01') - duration({hours: 47})", dt.date(2020, 2, 29)),
    ("localtime('23:30') + duration({hours: 1})", dt.time(0, 30)),
    ("duration.inDays(date('2020-02-01'), date('2020-03-01')).days", 29),
    ("toString(datetime('2020-01-01T00:30:00.120-03:30'))", "2020-01-01T00:30:00.12-03:30"),
    ("toString(duration({minutes: -61, milliseconds: -500}))", "PT-1H-1M-0.5S"),
    ("datetime().year >= 2025 AND timestamp() > 0 AND rand() < 1", True),
]

ERRORS = [
    ("sqrt('a')", "needs a number, not a string"),
    ("left('a')", "takes 2 arguments, not 1"),
    ("left('a', 1.5)", "needs an integer, not a float"),
    ("substring('a', -1)", "negative"),
    ("round(1.5, -1)", "negative"),
    ("round(1.5, 1, 'NEAR')", "no mode"),
    ("toInteger('9223372036854775808')", "overflow"),
    ("toFloat(true)", "not a boolean"),
    ("'a' =~ '('", "not a regular expression"),
    ("date('2021-02-29')", "does not exist"),
    ("date('yesterday')", "cannot read"),
    ("date({year: 2020, day: 3})", "must give 'month'"),
    ("date('2020').yaer", "Did you mean 'year'"),
    ("date('2021') - date('2020')", "duration.inDays"),
]

REFUSED = [
    "datetime('1818-01-01T00:00[Europe/Paris]')",
    "date({year: 10000})",
    "'a' =~ '[a-z&&[^b]]'",
    "cosh(1)",
]


@pytest.fixture(scope="module")
def empty(device):
    return gr.Graph(device=device)


def column(graph, expression, parameters=None, **options):
    result = graph.query(f"MATCH (n) RETURN n.id, {expression}", parameters or {}, **options)
    return [value for _, value in sorted(result.rows())]


def test_examples(empty):
    # A query for each would compile too much.
    for start in range(0, len(EXAMPLES), 20):
        examples = EXAMPLES[start : start + 20]
        items = ", ".join(f"{text} AS c{n}" for n, (text, _) in enumerate(examples))
        (row,) = empty.query(f"RETURN {items}").rows()
        for (text, expected), found in zip(examples, row, strict=True):
            assert (type(found), str(found)) == (type(expected), str(expected)), text


@pytest.mark.parametrize(("expression", "message"), ERRORS)
def test_errors(empty, expression, message):
    with pytest.raises(gr.QueryError, match=message) as caught:
        empty.query(f"RETURN {expression}").rows()
    assert not isinstance(caught.value, gr.UnsupportedError)


@pytest.mark.parametrize("expression", REFUSED)
def test_refusals(empty, expression):
    with pytest.raises(gr.UnsupportedError):
        empty.query(f"RETURN {expression}").rows()


def test_kernels_report_faults(device):
    graph = graph_of(device, s=["12"], x=[1.5], t=[dt.date(9999, 12, 1)])
    expression = """[left(n.s, $length), round(n.x, $digits), toInteger(n.s + $more),
                     n.t + duration({days: n.id + $days})]"""
    good = {"length": 1, "digits": 0, "more": "3", "days": 1}
    for change, message in [
        ({"length": -1}, "negative position or length"),
        ({"digits": -1}, "precision"),
        ({"more": "e30"}, "overflow"),
        ({"days": 31}, "years 1 to 9999"),
        ({"days": 2**31}, "months or days"),
    ]:
        with pytest.raises(gr.QueryError, match=message):
            column(graph, expression, good | change, strict=True)
    assert column(graph, expression, good) == [["1", 2.0, 123, dt.date(9999, 12, 2)]]


@pytest.mark.parametrize("value", ["n.d", "n", "[n]", "properties(n)"])
def test_a_date_that_python_cannot_hold_is_a_query_error(value, device):
    far = pa.array([5_000_000], pa.date32())
    graph = gr.Graph([gr.Nodes(pa.table({"id": [1], "d": far}))], device=device)
    with pytest.raises(gr.QueryError, match=r"(?s)Python cannot hold.*to_arrow"):
        graph.query(f"MATCH (n) RETURN {value}").rows()
    assert graph.query("MATCH (n) RETURN n.d").to_arrow()[0].chunk(0) == far


def test_a_pattern_with_no_automaton_moves_to_the_host(device):
    graph = graph_of(device, s=["abab", "abba", None])
    assert column(graph, "n.s =~ $p", {"p": ".*ba"}, strict=True) == [False, True, None]
    assert column(graph, "n.s =~ $p", {"p": r"(ab)\1"}) == [True, False, None]
    with pytest.raises(gr.UnsupportedError):
        column(graph, r"n.s =~ '(ab)\\1'", strict=True)


def test_a_split_at_several_delimiters_takes_the_first_that_fits():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices("ab", k=rng.randrange(12)))
        delimiters = ["".join(rng.choices("ab", k=rng.randint(1, 3))) for _ in range(3)]
        assert split_at_any(text, delimiters) == re.split("|".join(delimiters), text)


def test_a_named_zone_follows_its_clock_changes(device):
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    moments = [dt.datetime(2020, month, 1, 23, tzinfo=UTC).astimezone(paris) for month in (1, 7)]
    graph = graph_of(device, t=moments)
    assert column(graph, "[n.t.hour, n.t.offsetMinutes]") == [[0, 60], [1, 120]]
    assert column(graph, "toString(n.t)")[1] == "2020-07-02T01:00:00+02:00[Europe/Paris]"


def test_an_overload_says_that_it_raises_if_its_kernel_can_fail():
    overloads = [x for x in gc.get_objects() if isinstance(x, Overload) and x.kernel]
    assert len(overloads) > len(registry.NAMES)
    assert [x.kernel for x in overloads if x.raises != ("fail," in x.kernel)] == []
