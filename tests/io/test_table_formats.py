"""JSON Lines, workbooks, and backslash escapes in CSV."""

import csv
import datetime as dt
import gzip
import io
import json
import sys

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import graphreplay as gr
from graphreplay.io.files import read_file

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error::UserWarning")]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table", **options):
        (path := tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        return read_file(gr.Csv(path, **options), "Table", ["id"], ()).data.to_pydict()

    return read


def lines(*cells):
    return "".join(f'{{"id": {n}, "x": {cell}}}\n' for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ['"2024-01-25"', '"2024-01-25T10:00:00+02:00"'],
        ['{"at": ["2024-01-25"]}', "null"],
        ['"007"', '"12"'],
        ["9007199254740993", "null"],
        ["0.10000000000000001", "0.30000000000000004", "1e300", "2"],
    ],
)
def test_json_values_stay_as_they_are(read, cells):
    assert read(lines(*cells))["x"] == [*map(json.loads, cells)]


def test_json_lines_packed_and_from_windows(read):
    content = gzip.compress('\ufeff{"id": 1}\r\n\r\n{"id": 2, "x": "é"}'.encode())
    assert read(content, "a.jsonl.gz") == {"id": [1, 2], "x": [None, "é"]}


@pytest.mark.parametrize(
    "cells", [["18446744073709551615", "1"], ["9007199254740993", "1.50"], ["99999999999999.99"]]
)
def test_json_numbers_are_not_rounded(read, cells):
    with pytest.warns(UserWarning, match="column 'x'.* would lose digits"):
        assert read(lines(*cells)) == {"id": [*range(len(cells))], "x": cells}
    assert read(lines(*cells), text=["x"])["x"] == cells
    with pytest.warns(UserWarning, match="would lose digits"):
        assert read(lines(f'{{"y": [{",".join(cells)}]}}'))["x"] == [{"y": cells}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(1, 2, '"a"', 4), "line 3, column 'x': its values change from number to string"),
        (lines(1, 2) + '{"id": 3, "x', "line 3: .* cannot be read"),
        ('[{"id": 1}]', "is a JSON array"),
        ('{"id": {"0": 1, "1": 2}}', "is one JSON object of columns"),
        ("\n", "is empty"),
    ],
)
def test_bad_json_lines(read, content, message):
    with pytest.raises(gr.DataError, match=message):
        read(content, "a.json")


def workbook(*rows, formats=(), **others):
    book = openpyxl.Workbook()
    for name, own in {"Data": rows, **others}.items():
        sheet = book.create_sheet(name)
        for row in own:
            sheet.append(row)
    for cell, code in formats:
        book["Data"][cell].number_format = code
    book.save(content := io.BytesIO())
    return content.getvalue()


def column(*cells, **options):
    return workbook(["id", "x"], *enumerate(cells), **options)


@pytest.mark.parametrize(
    "cells",
    [
        [1, None, -3],
        [1.234, 1e-7, 1e20],
        [True, False],
        ["007", "12"],
        ['a, "b"\nc', "NA"],
        [dt.date(2024, 1, 2), None],
        [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4, 5, 6000)],
        [dt.time(3, 4)],
    ],
)
def test_cells_keep_their_types(read, cells):
    found = read(column(*cells))["x"]
    assert (found, [*map(type, found)]) == (cells, [*map(type, cells)])


def test_a_sheet_as_people_type_it(read):
    rows = [["Our\nstaff"], [], [None, "ID ", "x"], [None, "1", "25/01/2024"], [], [None, "2"]]
    assert read(workbook(*rows)) == {"id": ["1", "2"], "x": [dt.date(2024, 1, 25), None]}
    assert read(column(1.5, "n/a", "#N/A", "2"))["x"] == [1.5, None, None, 2]
    assert read(column(7, 120, formats=[("B2", "000")]))["x"] == ["007", "120"]
    assert read(column(dt.timedelta(hours=25)))["x"] == ["PT90000S"]


def test_numbers_stored_as_text(read):
    with pytest.warns(UserWarning, match="cell B2: '1.10' is a number stored as text"):
        assert read(column("1.10", "1.1"))["x"] == ["1.10", "1.1"]
    assert read(column("1,5", "1.500"), decimal=",")["x"] == [1.5, 1500]
    assert read(column(1.234, 2.345), decimal=",")["x"] == [1.234, 2.345]
    assert read(column(1.5e-7, "1.500", "2,5"), decimal=",")["x"] == [1.5e-7, 1500, 2.5]


def test_a_sheet_is_chosen_by_name(read):
    content = column(1, Other=[["id"], [5]])
    assert read(content, sheet="Other") == {"id": [5]}
    with pytest.raises(gr.DataError, match=r"the sheets \['Data', 'Other'\].*sheet="):
        read(content)
    with pytest.raises(gr.DataError, match=r"no sheet 'Othr'\. Did you mean 'Other'"):
        read(content, sheet="Othr")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["id", "x"], [1, "=A2+1"]], "cell B2 has a formula with no saved result"),
        ([["id", "x"], [1, 2.5], [2, "1,500"]], "cell B3: '1,500' is text among numbers"),
        ([["id", "x"], ["a", 2], ["Total", 2]], "row of totals"),
        ([["id"], [1.2345678901234567e18]], "rounded"),
        ([], "is empty"),
    ],
)
def test_bad_sheets(read, rows, message):
    with pytest.raises(gr.DataError, match=message):
        read(workbook(*rows))


def test_a_damaged_workbook_and_a_missing_library(read, monkeypatch):
    content = column(1)
    with pytest.raises(gr.DataError, match="cannot be read as a workbook"):
        read(content[:-30])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(gr.DataError, match="pip install openpyxl"):
        read(content)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('\\",;\n N', max_size=5).map("a{}z".format), min_size=1, max_size=3),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL, csv.QUOTE_NONE]),
    st.booleans(),
)
def test_escapes_as_python_writes_them(read, cells, quoting, doubles):
    writer = csv.writer(
        text := io.StringIO(), quoting=quoting, escapechar="\\", doublequote=doubles
    )
    writer.writerows([("x", "id"), *((cell, n) for n, cell in enumerate(cells))])
    assert read(text.getvalue(), escape="\\")["x"] == cells


def test_other_backslashes_stay(read):
    content = 'id\tx\n1\t\\N\n2\tC:\\temp\n3\t"a\\\\"\n4\ta\\\tb\n'
    assert read(content, escape="\\")["x"] == [None, "C:\\temp", "a\\", "a\tb"]
    assert read(content, escape="\\", quote="")["x"] == [None, "C:\\temp", '"a\\"', "a\tb"]
