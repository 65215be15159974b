"""Durations, truncation and building from parts: worked examples, and kernels against the host."""

import datetime as dt
import pickle

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.columns import ON_HOST, both_ways, graph_of, seeded

import graphreplay as gr
from graphreplay.runtime.tuning import tuned

pytestmark = pytest.mark.many_shapes

PARIS = "datetime('2024-03-30T12:31:14.645876123[Europe/Paris]')"
EXAMPLES = {
    "duration({months: 14, days: -3, minutes: 61})": "P1Y2M-3DT1H1M",
    "duration({years: 1.1})": "P1Y1M6DT2H5M49.2S",
    "duration({seconds: 1700000000.123})": "PT472222H13M20.123S",
    "duration('P1M') / 2": "P15DT5H14M33S",
    "duration('P3D') / 3.0": "P1D",
    "duration('PT1S') * 0.57": "PT0.57S",
    "-duration('P1MT0.000000001S')": "P-1MT-0.000000001S",
    "duration({})": "PT0S",
    "date('2024-01-31') + duration('P1M')": "2024-02-29",
    "date('2024-03-31') - duration('P1MT25H')": "2024-02-28",
    f"{PARIS} + duration('P1D')": "2024-03-31T12:31:14.645876123+02:00[Europe/Paris]",
    f"{PARIS} + duration('PT24H')": "2024-03-31T13:31:14.645876123+02:00[Europe/Paris]",
    f"duration.between({PARIS}, localdatetime('2024-05-01T12:00'))": "P1MT23H28M45.354123877S",
    f"duration.inSeconds(date('2024-04-01'), {PARIS})": "PT-34H-28M-45.354123877S",
    "duration.inMonths(date('2024-03-31'), date('2024-01-01'))": "P-2M",
    "duration.inDays(time('00:00+14:00'), time('23:00-12:00'))": "PT0S",
    "time('23:30+02:00') + duration('P1DT1H')": "00:30:00+02:00",
    "time({time: time('01:00+02:00'), timezone: '-02:00'})": "21:00:00-02:00",
    f"date.truncate('millennium', {PARIS})": "2000-01-01",
    f"date.truncate('decade', {PARIS}, {{day: 2}})": "2020-01-02",
    "date.truncate('weekYear', date('1984-01-01'), {day: 5})": "1983-01-05",
    f"date.truncate('quarter', {PARIS}, {{}})": "2024-01-01",
    f"date.truncate('week', {PARIS}, {{dayOfWeek: 2}})": "2024-03-26",
    f"datetime.truncate('hour', {PARIS}, {{timezone: '-05:00'}})": "2024-03-30T12:00:00-05:00",
    "datetime.truncate('month', date('2024-03-30'))": "2024-03-01T00:00:00Z",
    f"localtime.truncate('millisecond', {PARIS}, {{nanosecond: 2}})": "12:31:14.645000002",
    f"localtime.truncate('microsecond', {PARIS}, {{nanosecond: 2}})": "12:31:14.645876002",
    f"time.truncate('day', {PARIS})": "00:00:00+01:00",
    "localdatetime({year: 1, nanosecond: 5, second: 0, minute: 0, hour: 0})": (
        "0001-01-01T00:00:00.000000005"
    ),
    "duration('P1D') = duration('PT24H')": "false",
    "duration('P1D') >= duration('PT24H') AND duration('P1M') > duration('P30D')": "true",
    "time('12:00+01:00') = time('11:00Z')": "true",
    "duration.between(datetime.statement(), datetime.realtime('Asia/Tokyo'))": "PT0S",
    "datetime({timezone: 'Asia/Tokyo'}).offset": "+09:00",
    "time({hour: 1, timezone: 'Asia/Tokyo'})": "01:00:00+09:00",
    "date.truncate('day') = date.transaction()": "true",
}
ERRORS = {
    "date.truncate('hour', date())": "no unit 'hour'",
    "localtime.truncate('day', date())": "needs a time, not a date",
    "date({year: 2023, week: 53})": "exist",
    "localtime({hour: 24})": "exist",
    "datetime('2024-01-01T00:00+05:00[Europe/Paris]')": "does not have that offset",
    "datetime({year: 2024, timezone: '../x'})": "no time zone",
    "duration({day: 1})": "Did you mean 'days'",
    "duration('P1D') / 0": "divided by zero",
    "duration.between(duration('P1D'), date())": "needs a date or a time",
}


@pytest.mark.parametrize("fold", [True, False], ids=["host", "kernels"])
def test_examples(device, fold):
    with tuned(fold=fold):
        graph, examples = gr.Graph(device=device), [*EXAMPLES.items()]
    for start in range(0, len(examples), 9):
        own = dict(examples[start : start + 9])
        (row,) = graph.query("RETURN " + ", ".join(f"toString({text})" for text in own)).rows()
        assert dict(zip(own, row, strict=True)) == own


@pytest.mark.parametrize(("expression", "message"), ERRORS.items())
def test_errors(expression, message):
    with pytest.raises(gr.QueryError, match=message):
        gr.Graph(device="cpu").query(f"RETURN {expression}")


def test_parts_that_do_not_exist_are_errors_in_kernels(device):
    graph = graph_of(device, zero=[0])
    parts = {"year": 2023, "month": 2, "day": 28, "hour": 23, "second": 59, "minute": 0}
    query = graph.prepare(
        f"MATCH (n) RETURN datetime({{{', '.join(f'{p}: ${p} + n.zero' for p in parts)}}})"
    )
    assert query(parts).rows() == [(dt.datetime(2023, 2, 28, 23, 0, 59, tzinfo=dt.UTC),)]
    for part, value in [
        *((p, parts[p] + 1) for p in ("day", "hour", "second")),
        ("month", -(2**63)),
    ]:
        with pytest.raises(gr.QueryError, match="do not exist"):
            query(parts | {part: value})
    with pytest.raises(gr.QueryError, match="years 1 to 9999"):
        query(parts | {"year": 2**62})


MOMENTS = st.integers(-(2**62), 2**62) | st.integers(-40, 400).map(lambda n: n * 86400 * 10**9)
DURATIONS = st.tuples(st.integers(-30, 30), st.integers(-400, 400), st.integers(-(10**15), 10**15))
ROWS = st.lists(
    st.tuples(MOMENTS, MOMENTS, DURATIONS, st.floats(-9, 9), st.integers(1, 4)), min_size=10
)
AGREEING = {
    "durations": [
        *(f"duration.{name}(n.a, n.b)" for name in ("between", "inMonths", "inDays", "inSeconds")),
        "duration.between(date(n.a), time(n.b))",
        *("n.d * n.x", "n.d / n.k", "n.d * -n.k - n.d", "duration({months: n.x, hours: n.k})"),
        *(f"{kind}(n.b) - n.d" for kind in ("date", "time", "localtime", "datetime")),
        "n.a + n.d",
        "n.d < duration.between(n.a, n.b)",
        *(f"n.d.{name}" for name in ("years", "monthsOfQuarter", "weeks", "hours", "nanoseconds")),
    ],
    "parts": [
        *(
            f"datetime.truncate('{unit}', n.a)"
            for unit in ("century", "weekYear", "quarter", "week", "minute", "millisecond")
        ),
        "date({date: n.a, month: n.k})",
        "date({date: n.a, quarter: n.k})",
        "date({date: n.b, week: n.k})",
        "date({year: n.a.year, quarter: n.k, dayOfQuarter: 86 + n.k})",
        "date({year: n.a.year, ordinalDay: 361 + n.k})",
        "datetime({date: n.b, time: n.a, second: n.k, timezone: '+05:45'})",
        "localtime({hour: n.k, minute: 0, second: 0, millisecond: n.k, nanosecond: 999999})",
    ],
}


@pytest.mark.parametrize("group", AGREEING)
@settings(seeded, max_examples=15)
@given(rows=ROWS)
def test_kernels_agree_with_the_host(device, group, rows):
    a, b, d, x, k = zip(*rows, strict=True)
    graph = graph_of(
        device,
        a=pa.array(a, pa.timestamp("ns", "Europe/London")),
        b=pa.array([count // 1000 for count in b], pa.timestamp("us")),
        d=pa.array(d, pa.month_day_nano_interval()),
        x=x,
        k=k,
    )
    in_kernels, on_host = both_ways(graph, [f"toString({text})" for text in AGREEING[group]])
    assert in_kernels == on_host


@pytest.mark.parametrize("step", ["", ON_HOST])
def test_sums_and_means_of_durations(device, step):
    long, parts = dt.timedelta(days=100_000), [(1, 2, 3 * 10**9), (1, 0, 0), None]
    graph = graph_of(device, t=[long] * 3, d=pa.array(parts, pa.month_day_nano_interval()))
    items = "sum(n.t), avg(n.t), sum(n.t).days, sum(n.d), avg(n.d), max(n.d), sum(DISTINCT n.t)"
    result = graph.query(f"MATCH (n) {step} RETURN {items}")
    assert result.rows() == [(3 * long, long, 300_000, "P2M2DT3S", "P1M1DT1.5S", "P1M2DT3S", long)]
    assert result.to_arrow().to_pylist()[0]["sum(n.d)"] == pa.MonthDayNano((2, 2, 3 * 10**9))
    empty = graph.query(f"MATCH (n) {step} WITH n WHERE n.id < 0 RETURN sum(n.d), avg(n.t)")
    assert empty.rows() == [(dt.timedelta(), None)]


def test_a_stored_timedelta_is_elapsed_time(device):
    graph = graph_of(device, t=[dt.timedelta(days=2)])
    items = ["n.t.days", "n.t.hours", "n.t = duration('P2D')", "n.t IN [duration('P2D')]"]
    for found in both_ways(graph, [*items, f"({PARIS} + n.t).hour", "toString(n.t)"]):
        assert found == [(2, 48, True, True, 13, "P2D")]


def test_a_finer_or_far_bound_is_compared_exactly(device):
    noon = dt.datetime(2024, 1, 1, 12)
    graph = graph_of(device, us=[noon], ns=pa.array([noon], pa.timestamp("ns")))
    later, far = "localdatetime('2024-01-01T12:00:00.000000001')", "localdatetime('9999-01-01')"
    items = [
        f"n.us < {later}",
        f"n.us >= {later}",
        f"n.us = {later}",
        f"n.ns < {far}",
        "n.ns = n.us",
    ]
    for found in both_ways(graph, items):
        assert found == [(True, False, False, True, True)]


def test_nanoseconds_come_back_and_go_in_again():
    graph = gr.Graph(device="cpu")
    text = "RETURN localtime('01:02:03.000000004'), localdatetime('1500-01-01T00:00:00.000000004')"
    for value in pickle.loads(pickle.dumps(graph.query(text).rows()[0])):
        assert graph.query("RETURN $x.nanosecond", {"x": value}).rows() == [(4,)]
