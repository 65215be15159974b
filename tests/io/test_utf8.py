"""Strings that are not UTF-8 are refused on loading, with their place."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.device_columns import on_device

import graphreplay as gr
from graphreplay.io import utf8


def text(*cells):
    return pa.array(cells, pa.binary()).view(pa.string())


BAD = text("é".encode(), None, b"caf\xe9")
COLUMNS = {
    "string": BAD,
    "large": BAD.cast(pa.large_string()),
    "view": BAD.cast(pa.string_view()),
    "chunks": pa.chunked_array([BAD[:1], BAD[1:]]),
    "dictionary": pa.DictionaryArray.from_arrays([0, 0, 2], BAD),
    "list": pa.ListArray.from_arrays([0, 0, 1, 3], BAD),
    "struct": pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1, 2, 3], BAD)], ["s"]),
    "map": pa.MapArray.from_arrays([0, 1, 2, 3], pa.array([1, 2, 3]), BAD),
    "pandas": pd.Series(pd.arrays.ArrowExtensionArray(BAD)),
    "split character": text(b"a", b"b", b"\xc3", b"\xa9"),
    "surrogate": ["é", None, "a\udcff"],
    "surrogate in pandas": pd.Series(["é", None, "a\udcff"], dtype=object),
    "surrogate among objects": [1, b"\xed\xb3\xbf", "a\udcff"],
    "surrogate in a list": [["a"], [], ["b", "\ud800"]],
    "surrogate in a dict": [{"a": 1}, None, {"\udcff": 1}],
}
REFUSAL = r"\(P\), column 'note', row 2: .* not valid UTF-8"


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column(device, kind):
    table = {"id": range(len(COLUMNS[kind])), "note": COLUMNS[kind]}
    with pytest.raises(gr.DataError, match=REFUSAL):
        gr.Graph([gr.Nodes(table, "P")], device=device)


def test_keys_far_down_a_table(device):
    keys = text(*[b"a"] * 9000, b"\xff")
    with pytest.raises(gr.DataError, match="edge table, column 'dst', row 9000"):
        gr.Graph.from_frames(None, {"src": ["a"] * 9001, "dst": keys}, device=device)


@pytest.mark.parametrize("name", ["nodes.parquet", "nodes.arrow"])
def test_a_file(device, tmp_path, name):
    table = pa.table({"id": [1, 2, 3], "note": BAD})
    if name.endswith("parquet"):
        pq.write_table(table, tmp_path / name)
    else:
        with pa.ipc.new_file(tmp_path / name, table.schema) as file:
            file.write(table)
    with pytest.raises(gr.DataError, match=r"column 'note', row 2"):
        gr.Graph([gr.Nodes(tmp_path / name, "P")], device=device)


def test_fresh_rows_and_parameters(device):
    graph = gr.Graph([gr.Nodes({"id": [0], "note": ["a"]}, "P")], device=device)
    table = pa.table({"id": [1, 2, 3], "note": BAD})
    with pytest.raises(gr.DataError, match=REFUSAL):
        graph.with_tables(nodes=gr.Nodes(table, "P"), append=True)
    for sets in (table, {"note": BAD}):
        with pytest.raises(gr.DataError, match="parameters, column 'note', row 2"):
            graph.prepare("RETURN $note").many(sets)
    with pytest.raises(gr.QueryError, match="not valid UTF-8"):
        graph.query("RETURN $notes", {"notes": BAD})
    assert graph.prepare("RETURN $id").many(table)[2].rows() == [(3,)]


@pytest.mark.parametrize("kind", ["string", "dictionary", "list"])
def test_what_is_not_loaded_is_not_refused(device, kind):
    table = pa.table({"id": [1, 2, 3], "note": COLUMNS[kind]})
    specs = [gr.Nodes(table[:2], "P"), gr.Nodes(table, "Q", properties=["id"])]
    notes = gr.Graph(specs, device=device).query("MATCH (n:P) RETURN n.note ORDER BY n.id")
    assert notes.rows() == [*zip(table["note"][:2].to_pylist())]


def test_a_column_on_the_gpu(device, memory):
    table = {"id": memory.put(np.arange(3)), "note": on_device(memory, BAD)}
    with pytest.raises(gr.DataError, match=REFUSAL):
        gr.Graph([gr.Nodes(table, "P")], device=device)


def test_the_gpu_agrees_with_python(memory):
    leads = [0x41, 0x80, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xF0, 0xF1, 0xF4, 0xF5]
    seconds = [0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC2]
    for lead, second, size in itertools.product(leads, seconds, range(1, 6)):
        cell = bytes([lead, second, 0x80, 0xBF, 0x80][:size])
        is_valid = cell.decode(errors="ignore").encode() == cell
        assert utf8._is_valid_on_device(on_device(memory, text(b"", cell))) == is_valid
    assert not utf8._is_valid_on_device(on_device(memory, COLUMNS["split character"]))
