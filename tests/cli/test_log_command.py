"""`graphreplay replay`: its inputs, its report and its exit status."""

import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.logs import build, changed, checks, invoke, payments, people, replay

import graphreplay as gr
from graphreplay import querylog
from graphreplay.querylog.checking import MATCHED
from graphreplay.querylog.graphs import GraphSource
from graphreplay.querylog.report import ReplayedCall, summarise
from graphreplay.runtime.tuning import tuned

RECORDED = Path(__file__).parents[1] / "recorded"
VERSION_1, SHOP = RECORDED / "version-1.jsonl", f"{RECORDED / 'shop.py'}:build"


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def log(device, tmp_path):
    graph = build(device)
    with graph.record(log := tmp_path / "work.jsonl"):
        for number in range(4):
            graph.query(f"MATCH (a {{id: {number}}}) RETURN a.name AS name")
    return log


@pytest.fixture
def manifest(tmp_path):
    pq.write_table(pa.table(people()), tmp_path / "people.parquet")
    pq.write_table(pa.table(payments()), tmp_path / "payments.parquet")
    tables = {
        "nodes": [{"file": "people.parquet", "labels": ["Person"], "key": "id"}],
        "edges": [{"file": "payments.parquet", "type": "PAID", "source_label": "Person"}],
    }
    (tmp_path / "tables.json").write_text(json.dumps(tables))
    return tmp_path / "tables.json"


def refusal(*arguments):
    result = invoke(*arguments)
    assert result.exit_code != 0
    return " ".join(result.output.replace("│", " ").split())


def test_a_log_of_version_1_replays(device):
    result = invoke(VERSION_1, "--graph", SHOP, "--device", device)
    assert result.exit_code == 0
    assert "8 matched, 0 partial, 0 skipped, 0 mismatched" in result.output


def test_a_manifest_of_version_1_loads(log, manifest):
    manifest.write_text(json.dumps({"version": 1} | json.loads(manifest.read_text())))
    assert "4 matched, 0 partial" in invoke(log, "--graph", manifest).output


def test_texts_that_differ_in_literals_are_one_shape(log, device):
    gr.cache.clear()
    [shape] = replay(log, build(device), "--repeat", 2)["shapes"]
    assert shape["shape"] == "MATCH (a {id: ?}) RETURN a.name AS name"
    assert (shape["figures"]["calls"], shape["figures"]["cache_hit_rate"]) == (8, 7 / 8)


def test_control_characters_in_a_shape_are_shown_as_escapes(device, tmp_path):
    graph = build(device)
    with graph.record(log := tmp_path / "work.jsonl"):
        graph.query("RETURN 1 AS `\x1b[2J`")
    output = invoke(log, "--graph", "support.logs:build", "--device", device).output
    assert r"RETURN ? AS `\x1b[2J`" in output


def test_the_figures_of_a_shape():
    warm = [ReplayedCall(n + 2, MATCHED, "a", n * 1e-6, 5e-6, 10, True) for n in range(1, 102)]
    runs = [ReplayedCall(1, MATCHED, "a"), ReplayedCall(2, MATCHED, "a", 0.5), *warm]
    figures = summarise("log", "cpu", runs, None).shapes[0].figures
    assert (figures.calls, figures.errors, figures.cache_hit_rate) == (103, 1, 101 / 102)
    times = figures.cold_us, figures.p50_us, figures.p99_us, figures.recorded_p50_us
    assert times == pytest.approx((500_000, 51, 100, 5))
    assert figures.queries_per_second == pytest.approx(10 / 51e-6)


def test_a_mismatch_names_its_line(log, manifest, device):
    for graph in (manifest, manifest.parent):
        assert invoke(log, "--graph", graph, "--device", device).exit_code == 0
    renamed = pa.table(changed(people(), "name", 2, "somebody else"))
    pq.write_table(renamed, manifest.parent / "people.parquet")
    assert "MISMATCH at line 4: the rows differ" in refusal(log, "--graph", manifest)


def test_a_log_that_was_cut_replays_up_to_the_cut(log, device):
    log.write_bytes(log.read_bytes()[:-20])
    report = replay(log, build(device))
    assert (checks(report), report["cut_at_line"]) == ({"matched": 3}, 5)


def test_a_log_as_windows_saves_it(log, device):
    log.write_text(log.read_text() + "\n", "utf-8-sig", newline="\r\n")
    assert checks(replay(log, build(device))) == {"matched": 4}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "has format version 2, and graphreplay"),
        ('"format"', '"other"', "does not start with the header of a log"),
        ('"call":"many"', '"call":"many', "line 7: this is not JSON"),
        ('"call":"many"', '"call":"explain"', "line 7: this is not a call"),
        ('"call":"many",', "", "line 7: the field 'call' is missing"),
        ("$numpy", "$other", "line 3: the arguments cannot be read"),
    ],
)
def test_a_damaged_log_is_refused(old, new, message, tmp_path):
    (log := tmp_path / "work.jsonl").write_text(VERSION_1.read_text().replace(old, new))
    assert message in refusal(log, "--graph", SHOP)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('{"nodes"', '{"version": 2, "nodes"', "Upgrade graphreplay"),
        ('"labels"', '"label"', "nodes[0] has an unknown field 'label'. Did you mean 'labels'?"),
        ('"PAID"', "5", "edges[0]: 'type' must be text"),
        ("people.parquet", "absent.parquet", "absent.parquet"),
        ("]}", "]", "is not a JSON manifest"),
    ],
)
def test_a_bad_manifest_is_refused(old, new, message, manifest):
    manifest.write_text(manifest.read_text().replace(old, new))
    assert message in refusal(VERSION_1, "--graph", manifest)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("absent", "is not a manifest, a folder"),
        ("absent:graph", "there is no module 'absent'"),
        ("absent.py:graph", "absent.py"),
        ("support.logs:absent", "logs has no attribute 'absent'"),
        ("support.logs:people", "gives a dict, which is not a graph"),
        ("support.logs:changed", "can be given no argument but `device`"),
    ],
)
def test_a_bad_name_for_a_graph_is_refused(graph, message):
    assert message in refusal(VERSION_1, "--graph", graph)


def test_no_output_overwrites_the_log(log):
    before = log.read_bytes()
    assert "would overwrite" in refusal(log, "--graph", SHOP, "--json", log)
    assert log.read_bytes() == before


def test_the_plot_names_each_shape(tmp_path, device):
    pytest.importorskip("matplotlib")
    invoke(VERSION_1, "--graph", SHOP, "--device", device, "--plot", plot := tmp_path / "plot.svg")
    assert "1. MATCH (a {id: $id}) RETURN a.name AS name" in plot.read_text()
    assert "must end in" in refusal(VERSION_1, "--graph", SHOP, "--plot", tmp_path / "plot.txt")


def test_a_plot_without_matplotlib_is_refused_before_the_run(tmp_path, monkeypatch):
    monkeypatch.delattr(querylog, "plot", raising=False)
    monkeypatch.delitem(sys.modules, "graphreplay.querylog.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "pip install matplotlib" in refusal(
        VERSION_1, "--graph", SHOP, "--plot", tmp_path / "a.png"
    )


def test_the_social_workload_replays_in_another_order_of_work(shared, device, tmp_path):
    listed = map(json.loads, (shared / "snb/workload.jsonl").read_text().splitlines())
    queries = [query for query in listed if query.keys() & {"sorted_by", "unordered_lists"}]
    graph = GraphSource(str(shared / "snb/data"), device).graph
    with graph.record(log := tmp_path / "work.jsonl"):
        for query in queries:
            for case in query["cases"]:
                graph.query(query["cypher"], case["params"])
    with tuned(shuffle=3):
        shuffled = GraphSource(str(shared / "snb/data"), device).graph
    assert checks(replay(log, shuffled)) == {"matched": 5 * len(queries)}
