"""Named zones in kernels and on the host, against `zoneinfo`, mostly around clock changes."""

import datetime as dt
from functools import cache
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.columns import both_ways, graph_of, seeded

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

# Among them: half an hour of summer time, a day skipped, changes at midnight and in Ramadan.
ZONES = [
    "America/New_York",
    "Europe/Dublin",
    "Australia/Lord_Howe",
    "Pacific/Apia",
    "America/Sao_Paulo",
    "Africa/Casablanca",
    "Asia/Kathmandu",
]
YEARS = [1919, 1945, 1986, 2011, 2018, 2024, 2038, 2087, 2499, 2500, 2501, 7777]
HOUR = dt.timedelta(hours=1)


@cache
def changes(name):
    """Hours within which the clocks change."""
    zone, found = ZoneInfo(name), []
    for year in YEARS:
        hours = [dt.datetime(year, 1, 1, tzinfo=dt.UTC) + n * HOUR for n in range(366 * 24)]
        offsets = [hour.astimezone(zone).utcoffset() for hour in hours]
        found += [hour for hour, a, b in zip(hours, offsets, offsets[1:], strict=False) if a != b]
    return found


def moments(name):
    near = st.sampled_from([-24, -23, -1, 0, 0, 1, 1, 2, 24, 25]).map(lambda n: n * HOUR)
    steps = st.sampled_from([-1, 0, 0, 1, 1800 * 10**6]).map(lambda n: dt.timedelta(microseconds=n))
    close = st.builds(lambda a, b, c: a + b + c, st.sampled_from(changes(name)), near, steps)
    anywhere = st.datetimes(
        dt.datetime(3, 1, 1), dt.datetime(9990, 1, 1), timezones=st.just(dt.UTC)
    )
    each = st.one_of(close, close, anywhere).map(lambda utc: utc.astimezone(ZoneInfo(name)))
    return st.lists(each, min_size=20, max_size=30)


def existing(moment, like=None):
    """A skipped time moves on by the gap. One that occurs twice takes the offset of `like`."""
    first, second = (
        moment.replace(fold=fold).astimezone(dt.UTC).astimezone(moment.tzinfo) for fold in (0, 1)
    )
    is_twice = first.replace(tzinfo=None) == second.replace(tzinfo=None)
    return second if like and is_twice and second.utcoffset() == like.utcoffset() else first


def shown(value):
    """Python's `==` overlooks the offset."""
    return (value.isoformat(), str(value.tzinfo)) if isinstance(value, dt.datetime) else value


def check(graph, values, cases, parameters=None):
    for found in both_ways(graph, cases, parameters):
        for value, row in zip(values, found, strict=True):
            for (text, python), own in zip(cases.items(), row, strict=True):
                assert shown(own) == shown(python(value)), (text, value.isoformat())


@pytest.mark.parametrize("name", ZONES[:4])
@settings(seeded, max_examples=10)
@given(data=st.data())
def test_a_column_in_a_zone(device, name, data):
    values, zone = data.draw(moments(name)), ZoneInfo(name)
    cases = {
        "[n.t.year, n.t.month, n.t.day, n.t.hour, n.t.minute]": lambda t: [*t.timetuple()[:5]],
        "n.t.offsetSeconds": lambda t: t.utcoffset().total_seconds(),
        "n.t.timezone": lambda t: name,
        "localdatetime(n.t)": lambda t: t.replace(tzinfo=None),
        "time(n.t).offsetSeconds": lambda t: t.utcoffset().total_seconds(),
        "n.t + duration('PT24H')": lambda t: (t.astimezone(dt.UTC) + 24 * HOUR).astimezone(zone),
        "n.t + duration('P1D')": lambda t: existing(t + 24 * HOUR, t),
        "n.t - duration('P1D')": lambda t: existing(t - 24 * HOUR, t),
        "datetime.truncate('day', n.t)": lambda t: existing(
            dt.datetime.combine(t, dt.time(), zone), t
        ),
        "datetime.truncate('hour', n.t)": lambda t: existing(
            t.replace(minute=0, second=0, microsecond=0), t
        ),
    }
    utc = pa.array([value.astimezone(dt.UTC) for value in values], pa.timestamp("us", name))
    check(graph_of(device, t=utc), values, cases)


@pytest.mark.parametrize("name", ZONES)
@settings(seeded, max_examples=10)
@given(data=st.data())
def test_a_zone_as_a_parameter(device, name, data):
    values, zone = data.draw(moments(name)), ZoneInfo(name)
    parts = ", ".join(f"{p}: n.later.{p}" for p in ("year", "month", "day", "hour", "minute"))
    cases = {
        "datetime({datetime: n.utc, timezone: $zone})": lambda t: t,
        "datetime({datetime: n.later, timezone: $zone})": lambda t: existing(t + HOUR / 2),
        f"datetime({{{parts}, timezone: $zone}})": lambda t: existing(
            (t + HOUR / 2).replace(second=0, microsecond=0)
        ),
        "datetime({epochSeconds: n.utc.epochSeconds, timezone: $zone}).hour": lambda t: t.hour,
    }
    utc = [value.astimezone(dt.UTC) for value in values]
    later = [value.replace(tzinfo=None) + HOUR / 2 for value in values]
    assert all(value.tzinfo is zone for value in values)
    check(graph_of(device, utc=utc, later=later), values, cases, {"zone": name})


def test_zones_are_data_and_compile_nothing(device):
    graph = graph_of(device, t=[dt.datetime(2024, 7, 1, 12, tzinfo=dt.UTC)])
    query = graph.prepare("MATCH (n) RETURN datetime({datetime: n.t, timezone: $zone}).hour")
    results = [query({"zone": zone}) for zone in ("Europe/Paris", "Asia/Tokyo", "-03:00")]
    assert [result.rows() for result in results] == [[(14,)], [(21,)], [(9,)]]
    assert all(result.stats.cache_hit for result in results[1:])
    with pytest.raises(gr.QueryError, match="no time zone 'Mars/Base'"):
        query({"zone": "Mars/Base"})


def test_tables_in_different_zones_keep_them(device):
    noon = dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)
    values = [noon.astimezone(ZoneInfo(name)) for name in ("Asia/Tokyo", "America/Lima")]
    nodes = [gr.Nodes({"id": [n], "t": [value]}, f"T{n}") for n, value in enumerate(values)]
    graph = gr.Graph(nodes, device=device)
    result = graph.query("MATCH (n) RETURN n.t, toString(n.t) ORDER BY n.id", strict=True)
    assert [(shown(t), text) for t, text in result] == [
        (shown(values[0]), "2024-01-01T21:00:00+09:00[Asia/Tokyo]"),
        (shown(values[1]), "2024-01-01T07:00:00-05:00[America/Lima]"),
    ]
    assert result.to_arrow().schema.types[0] == pa.timestamp("us", "UTC")
    assert graph.query("MATCH (n) RETURN count(DISTINCT n.t)", strict=True).rows() == [(1,)]


def test_the_time_between_leads_from_one_to_the_other_across_a_gap(device):
    text = """UNWIND $texts AS text WITH datetime(text) AS a, datetime($end) AS b
        RETURN a + duration.between(a, b) = b"""
    texts = [f"2024-02-10T{hour}:30[America/New_York]" for hour in ("01", "02", "03")]
    zone = ZoneInfo("America/New_York")
    starts = [dt.datetime(2024, 2, 10, hour, 30, tzinfo=zone) for hour in (1, 2, 3)]
    for values in (texts, starts):
        params = {"texts": values, "end": "2024-03-15T12:00[America/New_York]"}
        assert gr.Graph(device=device).query(text, params).rows() == [(True,)] * 3
