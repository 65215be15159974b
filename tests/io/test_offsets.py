"""Times keep the offsets that they were written with, and durations their months and days."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import graphreplay as gr
from graphreplay.cli import app
from graphreplay.io.files import read_file
from graphreplay.storage import offsets

pytestmark = [pytest.mark.many_shapes, pytest.mark.filterwarnings("error::UserWarning")]

PARIS, NEW_YORK = ZoneInfo("Europe/Paris"), ZoneInfo("America/New_York")
WINTER, SUMMER, INDIA, GREENWICH = map(
    dt.datetime.fromisoformat,
    (
        "2024-01-31T22:00:00-05:00",
        "2024-07-31T22:00:00-04:00",
        "1969-03-01T01:15:00.250000+05:30",
        "2024-03-01T00:00:00Z",
    ),
)
MIXED = [None, WINTER, SUMMER, INDIA, GREENWICH, WINTER]


@pytest.fixture
def saved(tmp_path):
    def saved(cells, header="at", first=0):
        lines = (f"{n},{written(cell) or ''}\n" for n, cell in enumerate(cells, first))
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.csv"
        path.write_text(f"id,{header}\n{''.join(lines)}")
        return path

    return saved


def written(value):
    """Aware values that are equal may differ in this."""
    if isinstance(value, list):
        return ";".join(map(written, value))
    return value.isoformat() if hasattr(value, "isoformat") else value


def read(path, **options):
    return read_file(gr.Csv(path, **options), "Table", ["id"], ()).data["at"]


def assert_holds(graph, expected):
    """From kernels, and from the stored table."""
    rows = graph.query("MATCH (n) RETURN n.at, n ORDER BY n.id", strict=True).rows()
    assert [written(at) for at, _ in rows] == [*map(written, expected)]
    assert [written(node.properties.get("at")) for _, node in rows] == [*map(written, expected)]


SPELLINGS = [
    ("at", "%Y-%m-%dT%H:%M:%S.%f%z", {}),
    ("at", "%d %b %Y %I:%M:%S.%f %p %z", {}),
    ("at", "%Y%m%d %Hh%M %S %f %z", {"date_format": "%Y%m%d %Hh%M %S %f %z"}),
    ("at:datetime", "%Y-%m-%dT%H:%M:%S.%f%z", {}),
    ("at:datetime", "%Y%m%dT%H%M%S.%f%z", {}),
    ("at:datetime", "%d/%m/%Y %H:%M:%S.%f%z", {"date_format": "%d/%m/%Y %H:%M:%S.%f%z"}),
]


@pytest.mark.parametrize(("header", "form", "options"), SPELLINGS)
@pytest.mark.parametrize(
    ("values", "zone"),
    [(MIXED, None), ([None, WINTER, WINTER], "-05:00"), ([INDIA], "+05:30"), ([GREENWICH], "UTC")],
)
def test_cells_keep_their_offsets(saved, header, form, options, values, zone):
    column = read(saved([at and at.strftime(form) for at in values], header), **options)
    assert [*map(written, column.to_pylist())] == [*map(written, values)]
    assert getattr(column.type, "tz", None) == zone


def test_one_offset_may_have_several_spellings(saved):
    for zone, ends in (("UTC", ["Z", "+00", "-00:00"]), ("-05:00", ["-05", "-0500", "-05:00"])):
        assert read(saved([f"2024-01-05T12:00{end}" for end in ends])).type.tz == zone


def test_the_last_row_of_a_long_file_may_have_another_offset(saved):
    column = read(saved([WINTER] * 60_000 + [None, SUMMER]))
    assert [*map(written, column[-3:].to_pylist())] == [written(WINTER), None, written(SUMMER)]


def test_a_date_with_an_offset_keeps_its_day(saved):
    column = read(saved(["20240301 +0900"]), date_format="%Y%m%d %z")
    assert column.to_pylist() == [dt.date(2024, 3, 1)]


def test_an_offset_that_no_zone_has_is_refused(saved):
    path = saved([WINTER, cell := "2024-01-31T22:00:00+19:00"])
    with pytest.raises(gr.DataError, match=r"line 3, column 'at': .*19:00' has no such time zone"):
        read(path)
    assert read(path, text=["at"]).to_pylist() == [written(WINTER), cell]


def test_named_zones_in_a_bulk_file(saved):
    cells = ["2024-01-25T13:00", "2024-10-27T02:30+01:00[Europe/Paris]", "2050-07-01T12:00"]
    expected = [
        dt.datetime(2024, 1, 25, 13, tzinfo=PARIS),
        dt.datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1),
        dt.datetime(2050, 7, 1, 12, tzinfo=PARIS),
    ]
    header = "at:datetime{timezone:Europe/Paris}"
    assert read(saved(cells, header)).type.tz == "Europe/Paris"
    column = read(saved([*cells, "2024-07-31T22:00[America/New_York]", INDIA], header))
    assert [*map(written, column.to_pylist())] == [*map(written, [*expected, SUMMER, INDIA])]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("at", MIXED),
        ("at:time", [at and at.timetz() for at in MIXED]),
        ("at:time", [INDIA.timetz()]),
        ("at:datetime[]", [[WINTER, SUMMER], None, [INDIA]]),
        ("at:time[]", [[WINTER.timetz(), INDIA.timetz()], None]),
    ],
)
def test_queries_see_the_offsets_and_tables_have_utc(saved, header, values, device):
    def in_utc(value):
        if isinstance(value, list):
            return [*map(in_utc, value)]
        if isinstance(value, dt.time):
            return in_utc(dt.datetime.combine(WINTER, value)).time()
        return value and value.astimezone(dt.UTC)

    graph = gr.Graph([gr.Nodes(saved(values, header))], device=device)
    assert_holds(graph, values)
    nodes = graph.query("MATCH (n) RETURN n ORDER BY n.id").to_arrow()["n"].combine_chunks()
    subgraph = graph.gfql([{"type": "Node"}]).nodes.to_arrow()
    for column in (nodes.field("properties").field("at"), subgraph["at"]):
        assert "extension" not in repr(column.type)
        assert [*map(written, column.to_pylist())] == [written(in_utc(at)) for at in values]


PARTS = [
    ([WINTER], [SUMMER, None]),
    ([WINTER, SUMMER], [INDIA]),
    ([GREENWICH], [None, SUMMER, INDIA]),
    ([None], [WINTER, SUMMER]),
    ([WINTER, SUMMER], [None]),
    ([], [WINTER, SUMMER]),
    ([[WINTER], None], [[SUMMER, SUMMER]]),
    ([[WINTER, INDIA]], [None, [SUMMER]]),
    ([WINTER.timetz()], [None, INDIA.timetz()]),
]


@pytest.mark.parametrize(("first", "second"), PARTS)
def test_files_whose_offsets_differ(saved, first, second, device):
    headers = {list: "at:datetime[]", dt.time: "at:time"}
    header = headers.get(type(second[-1]), "at:datetime")
    one, other = gr.Nodes(saved(first, header)), gr.Nodes(saved(second, header, len(first)))
    both = gr.Graph([one, other], device=device)
    appended = gr.Graph([one], device=device).with_tables(nodes=[other], append=True)
    tables = []
    for graph in (both, appended):
        assert_holds(graph, first + second)
        tables.append(graph.gfql([{"type": "Node"}]).nodes.to_arrow())
    assert tables[0].equals(tables[1])


def test_a_named_zone_stays_while_it_gives_the_offsets(saved, tmp_path, device):
    old = [dt.datetime(2050, month, 1, tzinfo=NEW_YORK) for month in (1, 7)]
    table = pa.table({"id": [-2, -1], "at": pa.array(old, pa.timestamp("ns", NEW_YORK.key))})
    pq.write_table(table, path := tmp_path / "old.parquet")
    graph = gr.Graph([gr.Nodes(path)], device=device)
    for new, zone in (([WINTER, SUMMER], NEW_YORK.key), ([WINTER, INDIA], "UTC")):
        more = gr.Nodes(saved(new))
        assert_holds(gr.Graph([gr.Nodes(path), more], device=device), old + new)
        assert_holds(later := graph.with_tables(nodes=[more], append=True), old + new)
        assert later.gfql([{"type": "Node"}]).nodes.to_arrow()["at"].type.tz == zone


@pytest.mark.parametrize("other", [WINTER.replace(tzinfo=None), WINTER.timetz()])
def test_other_kinds_of_time_cannot_be_appended(saved, other):
    graph = gr.Graph([gr.Nodes(saved([WINTER, "2024-01-01T00:00:00.000000001Z"]))])
    more = saved([other], "at:time" if other.tzinfo else "at", 2)
    with pytest.raises(gr.DataError, match=r"no one type holds timestamp\[ns\] with offsets and"):
        graph.with_tables(nodes=[gr.Nodes(more)], append=True)


def test_strings_in_another_file_keep_the_cells_as_written(saved):
    graph = gr.Graph([gr.Nodes(saved(MIXED)), gr.Nodes(saved(["soon"], first=9))])
    assert_holds(graph, [*MIXED, "soon"])


@pytest.mark.parametrize("container", [list, lambda values: pd.Series(values, dtype=object)])
def test_python_values_keep_their_offsets(container, device):
    named = [SUMMER.astimezone(PARIS), None, WINTER.astimezone(PARIS)]
    for values, zone in ((MIXED, "UTC"), ([*named, INDIA], "UTC"), (named, PARIS.key)):
        table = {"id": range(len(values)), "at": container(values)}
        assert_holds(graph := gr.Graph([gr.Nodes(table)], device=device), values)
        assert graph.gfql([{"type": "Node"}]).nodes.to_arrow()["at"].type.tz == zone


@settings(max_examples=50, deadline=None)
@given(
    st.sampled_from([PARIS, NEW_YORK, ZoneInfo("Australia/Lord_Howe")]),
    st.integers(1900, 2200),
    st.integers(0, 3599),
)
def test_the_offsets_of_a_named_zone_are_zoneinfos(zone, year, second):
    start = dt.datetime(year, 3, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=second)
    moments = [start + dt.timedelta(hours=hours) for hours in range(24 * 45)]
    found = offsets.parts_of(pa.array(moments, pa.timestamp("ms", zone.key)))[1]
    assert found.to_pylist() == [at.astimezone(zone).utcoffset().total_seconds() for at in moments]


def test_a_file_of_parameters(saved, device):
    graph = gr.Graph([gr.Nodes(saved(MIXED))], device=device)
    query = graph.prepare("MATCH (n) WHERE n.at = $at RETURN count(*), $at.hour")
    found = [result.rows() for result in query.many(saved(MIXED[1:]))]
    assert found == [[(MIXED.count(at), at.hour)] for at in MIXED[1:]]


def test_a_logged_file_of_parameters_is_replayed(saved, tmp_path):
    graph = gr.Graph([gr.Nodes(path := saved(MIXED))])
    with graph.record(log := tmp_path / "log.jsonl"):
        graph.prepare("RETURN $at.hour").many(path)
    (tmp_path / "tables.json").write_text(json.dumps({"nodes": [{"file": path.name}]}))
    result = CliRunner().invoke(app, ["replay", str(log), "--graph", str(tmp_path)])
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("cells", [["03:00:00"], ["22:00:00-05:00", "03:00:00Z"]])
def test_parameters_that_meet_a_time_with_an_offset(saved, cells):
    graph = gr.Graph([gr.Nodes(saved(["03:00Z", "22:00-05:00"], "at:time"))])
    found = graph.prepare("MATCH (n) WHERE n.at = $at RETURN n.id").many(saved(cells))
    assert [result.rows() for result in found] == [[(int("-" in cell),)] for cell in cells]


def test_the_command_line(saved, tmp_path):
    (manifest := tmp_path / "graph.json").write_text(
        json.dumps({"nodes": [{"file": saved(at, first=n).name} for n, at in enumerate(PARTS[0])]})
    )
    (sets := tmp_path / "sets.json").write_text(json.dumps([{"at": written(SUMMER)}]))
    query = "MATCH (n) WHERE n.at = $at RETURN n.at"
    files = "--graph", str(manifest), "--params", str(sets)
    CliRunner().invoke(app, ["query", query, *files, "-o", str(out := tmp_path / "out.csv")])
    assert out.read_text().splitlines() == ["query,n.at", f"0,{written(SUMMER)}"]


def test_a_day_in_a_file_is_a_calendar_day(saved, device):
    hours, days = saved(["PT24H", None], "at:duration"), saved(["P1D", "P1M"], "at:duration", 2)
    both = gr.Graph([gr.Nodes(hours), gr.Nodes(days)], device=device)
    later = gr.Graph([gr.Nodes(hours)], device=device).with_tables([gr.Nodes(days)], append=True)
    start = dt.datetime(2024, 3, 9, 12, tzinfo=NEW_YORK)
    expected = [start.replace(day=10, hour=13), None, start.replace(day=10), start.replace(month=4)]
    for graph in (both, later):
        rows = graph.query("MATCH (n) RETURN $start + n.at ORDER BY n.id", {"start": start}).rows()
        assert rows == [*zip(expected)]
        column = graph.gfql([{"type": "Node"}]).nodes.to_arrow()["at"]
        assert column.to_pylist() == [(0, 0, 86400 * 10**9), None, (0, 1, 0), (1, 0, 0)]
