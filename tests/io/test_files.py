"""Tables in files: each is read as it was meant, or refused with the way to settle it."""

import bz2
import csv
import datetime as dt
import gzip
import io
import math
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphreplay as gr
from graphreplay import Csv
from graphreplay.io.files import read_file

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error::UserWarning")]

CLEAN = "id,name,score,born\n1,Zoë,1.5,1990-01-25\n2,NA,,2001-02-03\n3,Cy,1200.25,\n"
PEOPLE = {
    "id": [1, 2, 3],
    "name": ["Zoë", "NA", "Cy"],
    "score": [1.5, None, 1200.25],
    "born": [dt.date(1990, 1, 25), dt.date(2001, 2, 3), None],
}
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = "id;name;score;born\n1;Zoë;1,5;25.01.1990\n2;NA;;03.02.2001\n3;Cy;1.200,25;\n"


@pytest.fixture
def read(tmp_path):
    def read(content, keys=("id",), names=(), name="table.csv", **options):
        (path := tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        return read_file(Csv(path, **options), "Table", keys, names).data.to_pydict()

    return read


@pytest.fixture
def column(read):
    def column(*cells, delimiter="\t", key=False, **options):
        writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
        writer.writerows([("id", "x"), *enumerate(cells)])
        return read(text.getvalue(), ("id", "x") if key else ("id",), **options)["x"]

    return column


def refusal(call, *arguments, **options):
    with pytest.raises(gr.DataError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def same(found, expected):
    return found == expected and [*map(type, found)] == [*map(type, expected)]


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "german": GERMAN,
    "declared": f"sep=;\r\n{GERMAN}",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "ctrl-z": f"{CLEAN}\x1a",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "title": f"People, as of March\n\n{CLEAN}",
    "padded title": f"People;;;\nSaved by;Ada;;\n;;;\n{GERMAN}",
    "title that is a name": f"ID\n{CLEAN}",
    "title with a quote": f'"Best" people, 5" tall\n{CLEAN}',
    "comments": f"# saved, by, a, script\n{HEADER}# more\n{BODY}",
    "numpy header": f"# {CLEAN}",
    "blank rows": f"\n\n{HEADER}\n{ROWS[0]},,,\n  \n{ROWS[1]} , , , \n{ROWS[2]},,,\n\n",
    "spaced blank row": f"{CLEAN} , , , \n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",Zoë", ', "Zoë" ').replace(",name", ', "name"'),
    "key in capitals": CLEAN.replace("id", " ID\u00a0"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "trailing in rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing in header": HEADER.replace("\n", ",\n") + BODY,
    "trailing in one row": CLEAN.replace("03\n", "03,\n"),
    "row numbers": f",{HEADER}" + "".join(f"{n},{row}" for n, row in enumerate(ROWS)),
    "joined files": HEADER + ROWS[0] + "\ufeff" + HEADER + ROWS[1] + ROWS[2],
    "float ids": HEADER + "".join(row.replace(",", ".0,", 1) for row in ROWS),
    "null words": CLEAN.replace(",,", ",NULL,").replace(",\n", ",N/A\n"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_is_the_same_however_it_was_saved(read, content):
    found = read(content)
    assert list(found) == list(PEOPLE)
    assert all(same(found[name], values) for name, values in PEOPLE.items())


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.encode("cp1252"), "line 2 is not utf-8", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "line 1 is not utf-8", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "is not utf-8", {"encoding": "utf-16-le"}),
        (BODY, "line 1: '1,Zoë,1.5,1990-01-25' has no column 'id'", {"header": list(PEOPLE)}),
        (f"a,b,c,d\n{CLEAN}", "line 2: 'id,name,score,born' may be the header", {"header": 2}),
        (CLEAN.replace(",", "~"), "If '~' divides its cells", {"delimiter": "~"}),
        (
            CLEAN.replace("1990-01-25", "1/25/90").replace("2001-02-03", "2/3/01"),
            "line 2, column 'born': '1/25/90' has a year of two digits",
            {"date_format": "%m/%d/%y"},
        ),
        (
            CLEAN.replace(",\n", ",0000-00-00\n"),
            "line 4, column 'born': '0000-00-00' is no date",
            {"nulls": ["0000-00-00"]},
        ),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(read, content, message, options):
    refused = refusal(read, content)
    assert message in refused
    assert "table.csv" in refused
    assert f"Csv(..., {next(iter(options))}=" in refused
    assert read(content, **options) == PEOPLE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("id,a\n1,x\n2\n", "line 3: '2' has 1 cell, but the header has 2"),
        ("id,a\r1,x\r2,y,z\r", "line 3: '2,y,z' has 3 cells, but the header has 2"),
        ('Title\n\nid,a\n1,"x\ny"\n\n2,y,z\n', "line 7: '2,y,z' has 3 cells"),
        ("id,a,\n1,x,\n2,Smith, Jo\n", "line 3: '2,Smith, Jo' has 3 cells"),
        ("id,a\n0,1,x\n1,2,y\n", "line 2: '0,1,x' has 3 cells"),
        ("id\nAda\nSmith, Jo\n", "line 3: 'Smith, Jo' has 2 cells"),
        ('id,a\n1,"x\n2,y\n', "line 2: the quote that opens '\"x' is not closed"),
        ('id,a\n1,x\n2,"y\n3,"z"\n', "line 3: the quote that opens"),
        ("Id,ID\n1,2\n", "columns 1 and 2 are both called 'id'"),
        ("ids,a\n1,2\n", "has no column 'id'. Did you mean 'ids'?"),
        ("id,a\n1,\0\n", "line 2 has a zero byte"),
        ("id\n5\n1.23457E+18\n", "line 3, column 'id': '1.23457E+18' is a key that was saved as"),
        ("id\n9007199254740992.0\n", "is a key that was saved as a float"),
        (
            "id,a\nx,5\ny,6\nTotal,11\n",
            "line 4, column 'id': 'Total' seems to start a row of totals",
        ),
        ("1,x,\n2,y,\nid,a,b\n", "line 3: 'id,a,b' may be the header"),
        (b"PK\x03\x04\x14", "is an archive, or a workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        ("id\n1\n".encode("utf-16-le"), "line 1 has a zero byte"),
    ],
)
def test_a_damaged_file_is_refused_at_its_line(read, content, message):
    assert message in refusal(read, content)


def test_small_tables(read):
    assert read("id,name") == read("id,name\r\n") == {"id": [], "name": []}
    assert read("id\n1\n\n \n2\n") == {"id": [1, 2]}
    assert read("People\n\nid\nAda King\nBo\n") == {"id": ["Ada King", "Bo"]}
    assert read("full name\nAda King\n", keys=()) == {"full name": ["Ada King"]}
    assert read("id,id #\n1,2\n") == {"id": [1], "id #": [2]}
    assert read("", header=["id"]) == {"id": []}
    assert read("1\n2\n", header=["id"]) == {"id": [1, 2]}


def test_edge_lists_as_collections_publish_them(read):
    ends, expected = ("src", "dst"), {"src": [0, 1], "dst": [1, 2]}
    assert read("src dst\n0 1\n1 2\n", ends) == expected
    for delimiter in " \t":
        text = "# A graph, directed\n# Nodes: 3\n0 1\n1 2\n".replace(" ", delimiter)
        assert read(text, ends, header=ends) == expected


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("src  dst\n1    2\n10   20\n", {}),
        ("  src  dst\n    1    2\n   10   20\n", {"delimiter": " "}),
        ("src   dst\n10000 2\n", {}),
        ("src dst\n1   2\n", {}),
        ("src  dst   w  \n100  2000  5  \n", {}),
        ("1   2\n10  20\n", {}),
        ("1   2\n10  20\n", {"header": ["src", "dst"]}),
    ],
)
def test_columns_that_are_aligned_by_spaces_are_refused_as_such(read, content, options):
    assert "If runs of spaces align" in refusal(read, content, ("src", "dst"), **options)


def test_runs_of_spaces_that_align_nothing(read):
    assert read("id  a\n# a longer comment\n1  2\n") == {"id": [1], "a": [2]}
    assert read("id a b\n1  2\n") == {"id": [1], "a": [None], "b": [2]}
    assert "Put quotes around" in refusal(read, "id,a\n1,x  y,z\n")


def test_a_table_with_no_asked_names_finds_its_own_header(read):
    assert read("Seeds, March\na;b\n1;2,5\n3;4\n", keys=()) == {"a": [1, 3], "b": [2.5, 4]}
    assert "can be divided in two ways" in refusal(read, "a;b,c\n1;2,5\n", keys=())
    assert "holds numbers, and not column names" in refusal(read, "1,2\n3,4\n", keys=())


def test_only_asked_names_change_their_case(read):
    assert list(read("ID,KIND,Name\n1,a,b\n", names=["kind"])) == ["id", "kind", "Name"]
    assert list(read("ID,id\n1,2\n")) == ["ID", "id"]
    assert read("id,,b\n1,x,y\n") == {"id": [1], "column2": ["x"], "b": ["y"]}


def test_quotes(read):
    text = 'id,a\n1,"x,""y""\r\nz"\n2,5" tall\n3," kept "\n'
    assert read(text)["a"] == ['x,"y"\r\nz', '5" tall', " kept "]
    titles = 'id\ta\n1\t"Big" Al\n2\t"Open\n'
    assert 'Csv(..., quote="")' in refusal(read, titles)
    assert read(titles, quote="")["a"] == ['"Big" Al', '"Open']
    assert read("id,a\n1,'x,y'\n", quote="'")["a"] == ["x,y"]


def test_a_cell_may_be_longer_than_a_block(read):
    assert read(f'id,a\n1,"{"x" * 3_000_000}"\n2,y\n')["a"] == ["x" * 3_000_000, "y"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "-7", "9223372036854775807"], [0, -7, 2**63 - 1]),
        (["12.0", "3", ""], [12, 3, None]),
        *(
            (["1", odd], ["1", odd])
            for odd in ("007", "-0", "+1", "1e5", "0x1F", "1.5", "1,234", "9223372036854775808")
        ),
        (["2024-01-01"], ["2024-01-01"]),
        (["NA", "DE"], ["NA", "DE"]),
    ],
)
def test_keys_are_integers_only_if_nothing_is_lost(column, cells, expected):
    assert same(column(*cells, key=True), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1234567890123456789", "", "NA"], [1234567890123456789, None, None]),
        (["1", "2.5", "1e3", "-.5", "+4", "-inf"], [1.0, 2.5, 1000.0, -0.5, 4.0, -math.inf]),
        (["1.234", "0.500"], [1.234, 0.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234.5", "12,34,567"], [1234.5, 1234567.0]),
        (["1\u202f234,5", "\u22122"], [1234.5, -2.0]),
        (["1'234.50"], [1234.5]),
        (["TRUE", "false", ""], [True, False, None]),
        (["", ""], [None, None]),
        (["9:05:00", "23:59:59.5"], [dt.time(9, 5), dt.time(23, 59, 59, 500_000)]),
    ],
)
def test_values(column, cells, expected):
    assert same(column(*cells), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["00.5", "1.5"],
        ["0x10", "0x11"],
        ["+4915112345678"],
        ["18446744073709551615", "1"],
        ["9007199254740993", "0.5"],
        ["1e999"],
        ["NA", "NA"],
        ["NA", "null", "None", "Nan"],
        ["1.2.10", "1.2.11"],
        ["10.0.0.1"],
        ["1234-56-78", "4321-65-87"],
        ["yes", "no"],
        ["$5", "7%"],
        ["(1)", "2-"],
        ["(1,2)", "(10,25)"],
        ["(3.1)", "(3.10)"],
        ["1.2-", "3.10-"],
        ["(12.50)", "(7.25)", "NA"],
    ],
)
def test_text_that_looks_like_something_else_stays_text(column, cells):
    assert column(*cells) == cells


@pytest.mark.parametrize("delimiter", ";\t,")
@pytest.mark.parametrize("mark", ".,")
def test_three_digits_after_a_mark_are_not_guessed(column, delimiter, mark):
    cells, other = ["7", f"1{mark}234"], ".,".replace(mark, "")
    if (delimiter, mark) == (",", "."):
        assert column(*cells, delimiter=delimiter) == [7, 1.234]
    else:
        message = refusal(column, *cells, delimiter=delimiter)
        assert f"line 3, column 'x': '{cells[1]}' may be 1234 or 1.234" in message
        assert 'Csv(..., decimal=",")' in message
    assert column(*cells, delimiter=delimiter, decimal=mark) == [7, 1.234]
    assert column(*cells, delimiter=delimiter, decimal=other) == [7, 1234]
    assert column(*cells, delimiter=delimiter, text=["X"]) == cells


def test_other_columns_resolve_an_ambiguity_unless_they_disagree(read):
    assert read("id;a;b\n1;1.234;2,5\n")["a"] == [1234]
    assert read("id\ta\tb\n1\t1.234\t2.5\n")["a"] == [1.234]
    assert "may be 1234" in refusal(read, "id;a;version\n1;1.234;2.5\n")
    assert read("id,a,b\n1,01/02/2024,01/25/2024\n")["a"] == [dt.date(2024, 1, 2)]
    assert "day or the month" in refusal(read, "id,a,b,c\n1,1/2/2024,1/25/2024,25/1/2024\n")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,5", "2.5"], "has another decimal mark"),
        (["1,2", "3"], "'1,2' may have a decimal comma or be a list"),
        (["192.168.100.200"], "may be a number or a code"),
        (["01/01/2024", "01/02/2024"], "line 3, column 'x': '01/02/2024' may have the day or"),
        (["25/01/2024", "26/01/2024", "01/25/2024"], "'01/25/2024' is no date"),
        (["2023-02-28", "2023-02-29"], "'2023-02-29' is no date"),
        (["2024-01-01 10:00Z", "2024-01-01 10:00"], "has no time zone"),
        (["25/01/2024 13:00 PM"], "has no such time of day"),
    ],
)
def test_ambiguous_columns_are_refused(column, cells, message):
    assert message in refusal(column, *cells, delimiter=",")
    assert column(*cells, delimiter=",", text=["x"]) == cells


DAY, MOMENT = dt.date(2024, 1, 25), dt.datetime(2024, 1, 25, 14, 30)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, DAY) for text in ("2024/1/25", "25/01/2024", "1-25-2024", "25. 1. 2024")),
        *((text, DAY) for text in ("25 Jan 2024", "January 25th, 2024", "25-JAN-2024")),
        ("01.02.2024", dt.date(2024, 2, 1)),
        *((text, MOMENT) for text in ("2024-01-25T14:30", "1/25/2024 2:30 PM", "25.01.2024 14:30")),
        ("1/25/2024 12:05:00 am", dt.datetime(2024, 1, 25, 0, 5)),
        ("2024/01/25 14:30:00,25", MOMENT.replace(microsecond=250_000)),
        *(
            (text, MOMENT.replace(tzinfo=dt.UTC))
            for text in ("2024-01-25T15:30+01", "2024-01-25 14:30 UTC", "25/1/2024 9:00 -05:30")
        ),
    ],
)
def test_dates(column, text, expected):
    assert same(column(text, "", text), [expected, None, expected])


def test_a_format_for_dates(column):
    assert column("01/02/2024", date_format="%d/%m/%Y") == [dt.date(2024, 2, 1)]
    assert column("1/2/2024 3:00", date_format="%m/%d/%Y") == [dt.datetime(2024, 1, 2, 3)]
    assert column("25-Jan-24", date_format="%d-%b-%y") == [DAY]
    assert column("2024-01-25", date_format="%d/%m/%Y") == [DAY]
    assert column("20240125", "", date_format="%Y%m%d") == [DAY, None]
    assert column("202411", date_format="%Y%m%d") == [202411]
    assert column("Thu 25.1.2024 14h30", date_format="%a %d.%m.%Y %Hh%M") == [MOMENT]
    assert "'25/01/2024' is no date" in refusal(column, "25/01/2024", date_format="%m/%d/%Y")
    assert "'20241325' is no date" in refusal(column, "20240125", "20241325", date_format="%Y%m%d")


def test_nanoseconds_are_kept(tmp_path):
    (path := tmp_path / "a.csv").write_text("at\n1970-01-01T00:00:01.000000007\n")
    assert read_file(path, "Table", (), ()).data["at"].cast(pa.int64()).to_pylist() == [10**9 + 7]


def test_a_type_is_judged_by_the_last_row_too(read):
    start = "id,a,b,c,d\n" + "".join(f"{n},{n},{n},{n},\n" for n in range(60_000))
    with (
        pytest.warns(UserWarning, match="line 60002, column 'b': '01' would lose something"),
        pytest.warns(UserWarning, match="line 60002, column 'c': 'n.k.' is not a number"),
    ):
        found = read(start + "007,0.5,01,n.k.,5\n")
    assert same([values[1] for values in found.values()], ["1", 1.0, "1", "1", None])
    assert same([values[-1] for values in found.values()], ["007", 0.5, "01", "n.k.", 5])


@pytest.mark.parametrize("outlier", ["007", "1e400", "9007199254740993", "99999999999999999999"])
def test_one_cell_that_makes_text_of_numbers_is_pointed_out(column, outlier):
    cells = ["0.5", "12", "3", outlier]
    with pytest.warns(UserWarning, match=f"'{outlier}' would lose something as a number"):
        assert column(*cells) == cells


@pytest.mark.parametrize(
    ("harmless", "outlier"),
    [
        (["1234567890123456", "2345678901234567"], "007"),
        (["9223372036854775807", "-9223372036854775808"], "9223372036854775808"),
        (["9223372036854775807", "-9223372036854775808"], "-9223372036854775809"),
        (["1,000", "1,000,000"], "100,000,000,000,000,000,000"),
        (["1e300", "1234567890123456"], "1e400"),
        (["1.234", "NA"], "9007199254740993"),
    ],
)
def test_the_cell_that_is_pointed_out_is_the_one_that_would_lose(column, harmless, outlier):
    cells = [*harmless, "5", outlier]
    with pytest.warns(UserWarning, match=f"line 5, column 'x': '{outlier}' would lose something"):
        assert column(*cells, delimiter=",") == cells


def test_codes_of_one_length_are_text_without_a_warning(column):
    cells = ["10115", "80331", "20095", "01067"]
    assert column(*cells) == cells


def test_a_word_among_keys_is_pointed_out(read):
    with pytest.warns(UserWarning, match="line 4, column 'id': 'NA' is not a number"):
        assert read("id,a\n1,5\n2,6\nNA,11\n")["id"] == ["1", "2", "NA"]


def test_words_for_null(column):
    assert column("NA", "DE", " NA", nulls=["NA"]) == [None, "DE", None]
    assert column("1", "?", nulls="?") == [1, None]


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "::"},
        {"delimiter": '"'},
        {"decimal": ";"},
        {"encoding": "klingon"},
        {"date_format": "dd/mm/yyyy"},
        {"header": 0},
        {"header": True},
        {"text": [1]},
        {"quote": None},
    ],
)
def test_a_bad_option_is_refused_at_once(options):
    assert next(iter(options)) in refusal(Csv, "a.csv", **options)


@settings(max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            st.none() | st.floats(allow_nan=False),
            st.none() | st.dates(),
            st.text(',;"\r\n\t #a', max_size=6).map("x{}x".format),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_what_python_writes_is_read_back(tmp_path_factory, rows):
    with (path := tmp_path_factory.getbasetemp() / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "a", "b", "c"), *rows])
    found = read_file(path, "Table", ["id"], ()).data.to_pylist()
    assert [tuple(row.values()) for row in found] == rows


@pytest.mark.parametrize("write", [pq.ParquetWriter, pa.ipc.new_file, pa.ipc.new_stream])
def test_formats_with_types_are_told_by_their_contents(write, tmp_path):
    table = pa.table(PEOPLE | {"__index_level_0__": [5, 6, 7]})
    with write(str(path := tmp_path / "people"), table.schema) as writer:
        writer.write_table(table)
    contents = read_file(path, "Table", ["id"], ())
    assert (contents.data.to_pydict(), contents.is_text) == (PEOPLE, False)


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_a_damaged_file_with_types_is_not_read_as_text(read, name):
    assert f"{name}' cannot be read" in refusal(read, CLEAN, name=name)


def test_a_folder_of_parquet_files(tmp_path):
    assert "no Parquet files" in refusal(read_file, tmp_path, "Table", (), ())
    for folder, part in {"code=007/n=1": {"id": [1]}, "code=8/n=2": {"id": [2], "a": [5]}}.items():
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(pa.table(part), tmp_path / folder / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    found = read_file(tmp_path, "Table", (), ()).data.to_pydict()
    assert found == {"id": [1, 2], "a": [None, 5], "code": ["007", "8"], "n": [1, 2]}


def test_files_serve_as_nodes_edges_and_parameters(tmp_path, device):
    (nodes := tmp_path / "people.csv").write_text(GERMAN, "cp1252")
    (edges := tmp_path / "knows.tsv").write_text("Src\tDst\n1\t2\n3\t1\n", "utf-8-sig")
    (seeds := tmp_path / "seeds.txt").write_text("id\n3\n1\n")
    graph = gr.Graph.from_frames(Csv(nodes, encoding="cp1252"), edges, device=device)
    answers = graph.prepare("MATCH ({id: $id})-->(b) RETURN b.name").many(Csv(seeds))
    assert [answer.rows() for answer in answers] == [[("Zoë",)], [("NA",)]]


def test_files_with_only_a_header_make_a_graph(tmp_path):
    (nodes := tmp_path / "nodes.csv").write_text("id,kind\nada,Person\n")
    (edges := tmp_path / "edges.csv").write_text("src,dst,kind,amount\n")
    graph = gr.Graph.from_frames(nodes, edges, label_column="kind", type_column="kind")
    text = "MATCH (a:Person) OPTIONAL MATCH (a)-[r]->() RETURN a.id, r.amount"
    assert graph.query(text).rows() == [("ada", None)]


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (path := tmp_path / f"{len([*tmp_path.iterdir()])}.csv").write_text(text)
        return path

    return saved


def values(graph, expression="n.v"):
    return [value for (value,) in graph.query(f"MATCH (n) RETURN {expression}").rows()]


def test_each_value_keeps_its_spaces_only_if_it_is_quoted(read):
    assert read('id,v\n1, a\n2," b"\n3,c \n4,"d"" "\n')["v"] == ["a", " b", "c", 'd" ']


def test_a_header_that_is_also_given_as_an_option_is_no_row(read):
    assert read("id,v\n1,2\n", header=["id", "v"]) == {"id": [1], "v": [2]}
    for header in ("2", "id,v"):
        assert "or a list of column names" in refusal(Csv, "table.csv", header=header)


def test_a_date_with_dots_settles_no_other_spelling(column):
    assert "day or the month first" in refusal(column, "3.4.2024", "1/2/2024")


def test_a_time_zone_must_exist(column):
    assert "no such time zone" in refusal(column, "2024-01-25 10:00+25:00")


def test_a_byte_order_mark_is_dropped_in_a_named_encoding(read):
    for name in ("utf-8", "utf-16-be"):
        assert read(f"\ufeff{CLEAN}".encode(name), encoding=name) == PEOPLE


def test_an_ambiguous_unused_column_is_no_error(saved):
    file = saved("id,v,day,other\n1,01/02/2024,25/02/2024,1.2.24\n2,,,01.02.24\n")
    graph = gr.Graph([gr.Nodes(file, properties=["v"])])
    assert set(values(graph)) == {dt.date(2024, 2, 1), None}


@pytest.mark.parametrize("save", ["to_parquet", "to_feather"])
def test_an_index_that_pandas_saves_as_a_range_is_a_column(save, tmp_path):
    frame = pd.DataFrame({"v": ["a", "b"]}, pd.RangeIndex(10, 30, 10, name="id"))
    getattr(frame, save)(path := tmp_path / "nodes")
    assert read_file(path, "Table", (), ()).data.to_pydict() == {"id": [10, 20], "v": ["a", "b"]}


def test_labels_and_types_are_as_they_are_written(saved):
    nodes, edges = saved("id,k\n1,1.10\n2,1.1\n"), saved("src,dst,t\n1,2,TRUE\n")
    graph = gr.Graph.from_frames(nodes, edges, label_column="k", type_column="t")
    rows = graph.query("MATCH (a)-[r]->(b) RETURN labels(a), type(r), labels(b)").rows()
    assert rows == [(["1.10"], "TRUE", ["1.1"])]


@pytest.mark.parametrize(
    ("first", "more", "expected"),
    [
        (["x1"], ["1.10"], ["x1", "1.10"]),
        (["01234"], ["1 234", "NA", "+5"], ["01234", "1 234", "NA", "+5"]),
        (["yes"], ["TRUE"], ["yes", "TRUE"]),
        (["soon"], ["25.01.2024"], ["soon", "25.01.2024"]),
        (["2024-01-25"], ["NA"], [dt.date(2024, 1, 25), None]),
        (["5"], ["NULL", "NULL"], [5, None, None]),
    ],
)
def test_a_column_in_two_files_is_read_as_in_one(first, more, expected, saved):
    old, new = (
        saved(f"id,{name}\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells, start)))
        for name, cells, start in (("v", first, 0), ("V", more, 10))
    )
    tables = [gr.Nodes(old, "A"), gr.Nodes(new, "A")]
    appended = gr.Graph(tables[:1]).with_tables(tables[1], append=True)
    for graph in (appended, gr.Graph(tables), gr.Graph(tables[::-1])):
        assert values(graph, "n.v ORDER BY n.id") == expected


def test_appended_digits_are_keys_like_those_that_are_there(saved):
    nodes, edges = saved("id,k,v\n1,A,a\nx,B,b\n"), saved("src,dst\n1,x\n")
    graph = gr.Graph.from_frames(nodes, edges, label_column="k")
    more = graph.with_tables(saved("id,k,v\n5,C,1.50\n"), append=True)
    assert more.query("MATCH (n:C) RETURN n.id, n.v").rows() == [("5", "1.50")]
    assert "'1' already" in refusal(graph.with_tables, saved("id,k\n1,C\n"), append=True)

    graph = gr.Graph([gr.Nodes(nodes, properties=["v"])])
    more = graph.with_tables(gr.Nodes(saved("id,v\n5,c\n"), properties=["v"]), append=True)
    assert sorted(values(more)) == ["a", "b", "c"]


def test_strings_cannot_be_appended_to_integer_keys(saved):
    first, more = saved("src,dst\n1,2\n"), saved("src,dst\n007,2\n")
    message = refusal(gr.Graph.from_frames(None, first).with_tables, edges=more, append=True)
    assert 'Csv(..., text=["src", "dst"])' in message
    graph = gr.Graph.from_frames(None, Csv(first, text=["src", "dst"]))
    assert sorted(values(graph.with_tables(edges=more, append=True), "n.id")) == ["007", "1", "2"]

    graph = gr.Graph.from_frames(saved("id,k\n1,A\n2,A\n"), first, label_column="k")
    assert "of type integer" in refusal(graph.with_tables, saved("id,k\nx,B\n"), append=True)


def test_a_files_keys_find_integers_and_strings_alike(saved):
    nodes = [gr.Nodes({"id": [1, 2]}, "A"), gr.Nodes({"id": ["x", "3"]}, "B")]
    graph = gr.Graph(nodes, [gr.Edges(saved("src,dst\n1,x\n3,2\n"))])
    for one in (graph, graph.with_tables(gr.Nodes({"id": [2, 1]}, "A"))):
        assert set(one.query("MATCH (a)-->(b) RETURN a.id, b.id").rows()) == {(1, "x"), ("3", 2)}


def test_rows_of_any_type_are_appended_to_a_file_with_only_a_header(saved):
    graph = gr.Graph.from_frames(None, saved("src,dst\n"))
    graph = graph.with_tables(edges=saved("src,dst\na,b\n"), append=True)
    assert sorted(values(graph, "n.id")) == ["a", "b"]


@pytest.mark.parametrize("text", ["7", "12345678901234567.89"])
def test_numbers_that_are_appended_to_decimals_are_exact(text, saved):
    graph = gr.Graph([gr.Nodes({"id": [1], "v": [Decimal("1.10")]})])
    graph = graph.with_tables(gr.Nodes(saved(f"id,v\n2,{text}\n3,NA\n")), append=True)
    assert values(graph, "n.v ORDER BY n.id") == [Decimal("1.10"), Decimal(text), None]


def test_odd_names_of_files_and_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~no one.csv").write_text("0,v\n1,2\n")
    file = Csv("~no one.csv", header=1)
    assert values(gr.Graph([gr.Nodes(file, key="0")])) == [2]
    assert "1 nodes" in repr(gr.Graph([gr.Nodes(file, key=0)]))


@pytest.mark.parametrize("text", ["id\n12\n007\n", "Seeds\n\n ID ;note\n12;a\n007;b\n", "id\n12\n"])
def test_a_batchs_seeds_take_the_type_of_the_keys(text, tmp_path):
    (tmp_path / "seeds.csv").write_text(text)
    graph = gr.Graph([gr.Nodes({"id": ["007", "12"], "name": ["Ada", "Bo"]})], device="cpu")
    answers = graph.prepare("MATCH (a {id: $id}) RETURN a.name").many(tmp_path / "seeds.csv")
    assert answers.to_arrow()["a.name"].to_pylist() == (["Bo", "Ada"] if "007" in text else ["Bo"])


def test_a_header_with_other_names_is_not_advised_away(saved):
    file = saved("toUser,fromUser\nann,bo\n")
    message = refusal(gr.Graph.from_frames, None, file)
    places = [message.index(part) for part in ("['toUser', 'fromUser']", "source=", "header=")]
    assert places == sorted(places)
    assert "source= and target=" in refusal(gr.Graph.from_frames, None, file, source="fromUser")
    assert "key=, or node=" in refusal(gr.Graph, [gr.Nodes(file)])
    assert "source=" not in refusal(gr.Graph.from_frames, None, saved("5,6\n"))


@pytest.mark.parametrize(
    "content",
    [
        "0 1\n0 2\n",
        "1,0\n",
        "0,1,0.5\n1,2,NA\n",
        "0,1,knows\n1,2,likes\n",
        "0,1,NA\n1,2,5\n",
        "# A graph\n\n0\t1\n1\t2\n",
        "5,6\n\n0,1\n",
        "0,1,0.5\n1,2,1e-05\n",
        "0 1 1e-05\n1 2 0.5\n",
        "0,1,-1\n1,2,+1\n",
        "0,1,.5\n1,2,0.25\n",
        "0,1,inf\n1,2,3\n",
        "0,1,unknown\n1,2,3\n",
        "0,1,5\n1,2,high\n",
        "0,1\n1,a\n",
        "0,1\n+1,+2\n",
    ],
)
def test_numbers_that_are_asked_for_do_not_make_a_header_of_an_edge(read, content):
    assert "looks like data" in refusal(read, content, ("0", "1"))


def test_columns_that_are_named_by_numbers(read):
    ends = "0", "1"
    assert read("0 1\n2 3\n0 1\n", ends, header=ends) == {"0": [0, 2, 0], "1": [1, 3, 1]}
    assert read("0 1\n2 3\n0 1\n", ends, header=1) == {"0": [2, 0], "1": [3, 1]}
    assert read("0,1\nann,bo\n", ends) == {"0": ["ann"], "1": ["bo"]}
    assert read(",0,1\n0,5,6\n", ends) == {"0": [5], "1": [6]}
    assert read("0,1,w\n5,6,7\n", ends, header=1) == {"0": [5], "1": [6], "w": [7]}


@pytest.mark.parametrize("header", ["id,a,a,a", "id,a,a,a.1", "id,id,a,a"])
def test_repeated_names_are_numbered_as_in_pandas(read, header):
    text = f"{header}\n1,2,3,4\n"
    assert read(text) == pd.read_csv(io.StringIO(text)).to_dict("list")


def test_both_ends_may_have_one_name(read):
    text = "P.id|P.id\n1|2\n"
    assert read(text, ("P.id.1", "P.id")) == {"P.id": [1], "P.id.1": [2]}
    assert "the second is 'P.id.1'" in refusal(read, text, ("P.id", "P.id"))


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["$12.50", "$1,200.25", "", "N/A"], ",", [12.5, 1200.25, None, None]),
        (["$1,200", "$7"], ",", [1200, 7]),
        (["-£5", "£-6", "(£7)", " £ (8) ", "£ -", "+£9"], "\t", [-5, -6, -7, -8, 0, 9]),
        (["1.200,50\u00a0€", "-3 €"], ";", [1200.5, -3.0]),
        (["12,50 €", "€7"], ",", [12.5, 7.0]),
        (["R$ 1.200.000", "R$ 5.000.000"], ";", [1_200_000, 5_000_000]),
        (["(1,200.50)", "3.25-", "7"], ",", [-1200.5, -3.25, 7.0]),
        (["1,50- €", "2 €"], ";", [-1.5, 2.0]),
        (["₹12,34,567"], ",", [1_234_567]),
    ],
)
def test_amounts_in_one_currency_are_numbers(column, cells, delimiter, expected):
    assert same(column(*cells, delimiter=delimiter), expected)


@pytest.mark.parametrize(
    "cells", [["5", "(3.1)", "(3.10)"], ["0.5", "(1,2)"], ["5", "(1,2)"], ["5", "(1,200)"]]
)
def test_brackets_among_numbers_stay_text_if_ambiguous(column, cells):
    with pytest.warns(UserWarning, match="line 3, .* would lose something as a number"):
        assert column(*cells, delimiter=",") == cells


@pytest.mark.parametrize("outlier", ["€7", "CA$7", "7", "free", "-$-7"])
def test_amounts_that_cannot_be_added_stay_text(column, outlier):
    with pytest.warns(UserWarning, match=r"line 4, .* is not an amount in \$"):
        assert column("$5", "$6", outlier) == ["$5", "$6", outlier]


@pytest.mark.parametrize("cell", ["1.200 €", "$1.200", "₩1.200"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_an_amount_may_be_ambiguous(column, cell, delimiter):
    message = refusal(column, "", cell, delimiter=delimiter)
    assert f"line 3, column 'x': {cell!r} may be 1200 or 1.200" in message
    assert column(cell, delimiter=delimiter, decimal=",") == [1200]


def test_other_columns_do_not_settle_the_dots_of_amounts(read):
    text = "id,p,w\n1,1.200 €,0.5\n2,950 €,1.5\n"
    assert 'Csv(..., decimal=",")' in refusal(read, text)
    assert read(text, decimal=".")["p"] == [1.2, 950]
    assert read("id,p\n1,$1.200\n2,$0.5\n")["p"] == [1.2, 0.5]


@pytest.mark.parametrize("kind", ["nodes", "edges"])
def test_amounts_in_another_currency_cannot_be_appended(saved, kind):
    def append(graph, key, cell, name="p"):
        if kind == "nodes":
            return graph.with_tables(gr.Nodes(saved(f"id,{name}\n{key},{cell}\n")), append=True)
        return graph.with_tables(
            edges=gr.Edges(saved(f"src,dst,{name}\n1,2,{cell}\n")), append=True
        )

    graph = append(gr.Graph([gr.Nodes({"id": [1, 2]})]), 3, "$5")
    graph = append(append(graph, 4, "$6"), 5, "7")
    if kind == "edges":
        graph = graph.with_tables(gr.Nodes({"id": [2, 1]}))
    pattern = "(x)" if kind == "nodes" else "()-[x]->()"
    assert graph.query(f"MATCH {pattern} RETURN sum(x.p)").rows() == [(18,)]
    assert "amounts are in ¥, and the graph's in $" in refusal(append, graph, 6, "¥700", "P")


def test_amounts_keep_their_signs_where_those_matter(column, saved):
    assert column("$5", key=True) == column("$5", text=["x"]) == ["$5"]
    tables = [gr.Nodes(saved(f"id,v\n{row}\n"), "A") for row in ("1,$5", "2,€5")]
    assert values(gr.Graph(tables), "n.v ORDER BY n.id") == ["$5", "€5"]


def test_a_spreadsheets_serial_dates_are_pointed_out(read):
    with pytest.warns(UserWarning, match="line 2, column 'paidOn': '45316' .* for 2024-01-25"):
        assert read("id,paidOn\n1,45316\n")["paidOn"] == [45316]
    assert read("id,paidOn:long,salary,day\n1,45316,45316,25\n")["paidOn"] == [45316]


def test_a_dumped_null_is_null_in_any_column(column):
    assert column("a", "\\N", " \\N", "\\Nb") == ["a", None, None, "\\Nb"]
    assert column("1", "\\N") == column("1", "\\N", key=True) == [1, None]
    assert column("\\N") == [None]
    assert column("a", "\\N", text=["x"]) == ["a", "\\N"]


def test_quotes_tell_text_from_null_unless_everything_is_quoted(read, saved):
    body = '1,"","",""\n2,,5,\n3,"\\N",\\N,\n'
    expected = {
        "id": [1, 2, 3],
        "s": ["", None, "\\N"],
        "n": [None, 5, None],
        "e": ["", None, None],
    }
    assert read(f"id,s,n,e\n{body}") == read(f"id,s,n,e\n# mended\n{body}") == expected
    assert read(f'"id:ID","s:string","n:int","e"\n{body}') == expected
    assert read(f'"id","s","n","e"\n{body}')["s"] == [None] * 3
    assert read(f"id,s,n,e\n{body}", nulls=[""])["s"] == [None] * 3
    tables = [gr.Nodes(saved(f"id,v\n{row}\n"), "A") for row in ("1,5", '2,""')]
    assert values(gr.Graph(tables), "n.v ORDER BY n.id") == [5, None]
