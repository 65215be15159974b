"""The `graphreplay` command, and the demo behind it."""

import itertools
import json
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec

import networkx as nx
import pytest
from typer.testing import CliRunner

import graphreplay as gr
from graphreplay.bench.workloads import WORKLOADS
from graphreplay.cli import app, demo


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_importing_the_library_loads_nothing_until_it_is_used():
    loaded = python("-c", "import sys, graphreplay; print(*sys.modules)").stdout.split()
    assert not {"numpy", "pyarrow", "lark"} & set(loaded)


def test_using_the_library_leaves_the_command_line_out():
    loaded = python("-c", "import sys; from graphreplay import *; print(*sys.modules)").stdout
    assert not {"typer", "rich"} & set(loaded.split())


def test_the_package_runs_as_a_module():
    assert {"bench", "demo"} <= set(python("-m", "graphreplay", "--help").stdout.split())


def test_quick_bench_reports_every_workload(device, tmp_path):
    result = invoke("bench", "--quick", "--device", device, "--json", tmp_path / "out.json")
    assert result.exit_code == 0, result.output
    report = json.loads((tmp_path / "out.json").read_text())
    sections = "warm", "cold", "gfql", "fallbacks", "throughput", "growth", "loading"
    rows = {row["name"]: row for section in sections for row in report[section]}
    names = [w.name for w in WORKLOADS if find_spec("graphistry") or "gfql" not in w.name]
    assert sorted(rows) == sorted(names)
    assert all(name in result.stdout for name in rows)
    assert report["device"].startswith(device)
    assert report["hardware"] in result.stdout
    assert [graph["name"] for graph in report["graphs"]] == ["uniform", "rmat", "grid"]
    assert rows["reach-grid"]["median_answer_size"] == report["graphs"][2]["nodes"]
    assert rows["hops-rmat"]["target_us"] is None
    assert rows["reach-rmat"]["arrays"]["library"] == ("NumPy" if device == "cpu" else "CuPy")
    compared = {row["name"] for row in report["warm"] if row["peers"]}
    expected = {"neighbours-uniform", "neighbours-rmat", "hops-uniform"}
    assert compared == (expected if device == "cpu" and find_spec("ladybug") else set())


@pytest.mark.parametrize("missing", [["graphistry"], ["pandas", "polars"]])
def test_bench_runs_without_pygraphistry(missing):
    script = f"""
import sys

class Absent:
    def find_spec(name, *_):
        if name in {missing}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
from graphreplay.cli import app
app()
"""
    options = "--quick", "--device", "cpu", "--only", "gfql", "--only", "grid"
    done = python("-c", script, "bench", *options)
    assert "Skipped graphistry: it cannot be imported." in done.stdout
    assert done.stdout.endswith("Every timed answer matched the NumPy reference.\n")
    assert "rmat" not in done.stdout + done.stderr


def test_only_runs_nothing_else():
    result = invoke("bench", "--quick", "--device", "cpu", "--only", "grid", "--only", "hops-rmat")
    assert {w.name for w in WORKLOADS if w.name in result.stdout} == {"reach-grid", "hops-rmat"}
    assert "uniform" not in result.output


@pytest.mark.parametrize("mode", ["replay", "stepped"])
def test_a_wrong_answer_fails_the_bench(mode, monkeypatch, tmp_path):
    query = gr.Graph.query

    def cut_short(graph, text, params, **options):
        wrong = text.replace("[*]", "[*..2]") if options["mode"] == mode else text
        return query(graph, wrong, params, **options)

    monkeypatch.setattr(gr.Graph, "query", cut_short)
    file = tmp_path / "out.json"
    result = invoke("bench", "--quick", "--device", "cpu", "--only", "grid", "--json", file)
    assert result.exit_code == 1
    assert f"reach-grid ({mode}) gave a wrong answer for $id = " in result.stderr
    assert not result.stdout
    assert not file.exists()


def test_bad_options_are_refused_before_any_work(tmp_path):
    for option, value, message in [
        ("--only", "nothing", "no workload is called"),
        ("--device", "tpu", "is not one of"),
        ("--json", tmp_path / "absent" / "out.json", "cannot write to"),
    ]:
        result = invoke("bench", option, value)
        assert result.exit_code == 2
        assert message in result.stderr
        assert "building" not in result.stderr


@pytest.fixture
def workload(tmp_path):
    texts = {
        "bad_syntax": "MATCH (",
        "endless": "MATCH (:Person {id: $id})-[:KNOWS*]-(b) RETURN count(*) AS trails",
        "good_friends": "MATCH (:Person {id: $id})-[:KNOWS]-(b) RETURN b.id AS id",
    }
    cases = [{"params": {"id": -1}}]
    lines = [json.dumps({"name": n, "cypher": text, "cases": cases}) for n, text in texts.items()]
    (file := tmp_path / "workload.jsonl").write_text("\n".join(lines))
    return file


def test_a_workload_file_runs_on_past_a_refusal_and_a_timeout(device, workload, tmp_path):
    options = "--scale", 0.005, "--timeout", 1, "--device", device, "--json", tmp_path / "out.json"
    result = invoke("bench", "--workload", workload, *options)
    assert result.exit_code == 0, result.output
    report = json.loads((tmp_path / "out.json").read_text())
    assert [query["verdict"] for query in report["queries"]] == ["refused", "timed out", "ok"]
    assert (report["queries"][2]["gpu"] is None) == (device == "cpu")
    assert "Queries: 1 ok, 1 timed out, 1 refused. 0 of " in result.stdout


def test_a_changing_answer_fails_a_workload_file(workload, monkeypatch):
    calls = itertools.count()
    monkeypatch.setattr(gr.Result, "rows", lambda result: [(next(calls),)])
    result = invoke("bench", "--workload", workload, "--quick", "--device", "cpu", "--only", "good")
    assert result.exit_code == 1
    assert "Queries: 1 DIFFERENT." in result.stdout


def test_bad_workload_options_are_refused_before_any_work(workload, tmp_path):
    (broken := tmp_path / "broken.jsonl").write_text('\n{"name": "q"}')
    for arguments, message in [
        (["--scale", 1], "it needs --workload"),
        (["--peer", "duckdb"], "it needs --suite"),
        (["--suite", "long"], "is not one of"),
        (["--suite", "short", "--workload", workload], "cannot go with --suite"),
        (["--suite", "short", "--no-peers", "--peer", "duckdb"], "cannot go with --no-peers"),
        (["--suite", "short", "--only", "star"], "no query is called"),
        (["--suite", "short", "--memory", 0], "must be positive"),
        (["--suite", "short", "--plot", tmp_path / "times.doc"], "--plot"),
        (["--workload", broken], "line 2 is not a query"),
        (["--workload", workload, "--only", "endles"], "no query is called"),
        (["--workload", workload, "--scale", 0], "0.005"),
        (["--workload", workload, "--timeout", 0], "must be positive"),
    ]:
        result = invoke("bench", *arguments)
        assert result.exit_code == 2
        assert message in result.stderr
        assert "building" not in result.stderr


def test_a_suite_is_printed_saved_and_drawn(device, tmp_path):
    pytest.importorskip("duckdb")
    pytest.importorskip("matplotlib")
    chosen = "--suite", "patterns", "--suite", "short", "--only", "body"
    files = "--json", tmp_path / "out.json", "--plot", tmp_path / "out.svg"
    options = "--peer", "duckdb", "--quick", "--device", device
    result = invoke("bench", *chosen, "--only", "patterns-message-star", *files, *options)
    assert result.exit_code == 0, result.output
    report = json.loads((tmp_path / "out.json").read_text())
    lookup, star = report["queries"]
    ours = ["cpu", "stepped"] if device == "cpu" else ["gpu", "cpu", "stepped"]
    assert (list(lookup["outcomes"]), list(star["outcomes"])) == (ours, [*ours, "duckdb"])
    assert {outcome["verdict"] for outcome in star["outcomes"].values()} == {"ok"}
    assert star["agreed"] == ["duckdb", "graphreplay"]
    assert "short-message-body: no peer confirmed our answer" in result.stdout
    assert 'id="duckdb"' in (tmp_path / "out.svg").read_text()


def test_a_plot_without_matplotlib_is_refused_before_any_work(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "graphreplay.bench.suites.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    result = invoke("bench", "--suite", "short", "--plot", tmp_path / "out.png")
    assert result.exit_code == 2
    assert "it needs matplotlib" in result.stderr
    assert "building" not in result.stderr


@pytest.mark.parametrize("command", ["demo", "bench"])
def test_a_missing_gpu_is_one_message(command, pytestconfig):
    if pytestconfig.getoption("--device") or "cuda" in pytestconfig.devices:
        pytest.skip("there may be a GPU")
    result = invoke(command, "--device", "cuda")
    assert result.exit_code == 1
    assert result.stderr.startswith("ResourceError: cannot use device='cuda'")
    assert not result.stdout


def test_demo_prints_a_screenful(device):
    result = invoke("demo", "--device", device)
    lines = result.stdout.splitlines()
    assert result.exit_code == 0, result.output
    assert f"300,000 payments on {device}" in lines[0]
    assert sum("cold" in line and "warm" in line for line in lines) == 4
    assert sum(line.startswith("  id=") for line in lines) == 8
    assert len(lines) <= 32


def test_demo_answers_agree_with_networkx(device):
    data = demo.generate(accounts=2_000, payments=8_000, rings=12)
    graph, accounts = data.load(device), data.accounts.to_pylist()
    paid = nx.MultiDiGraph((p["payer"], p["payee"], p) for p in data.payments.to_pylist())
    payees, rings, spread, nearest = demo.questions(data)

    def answers(question):
        return [(one, graph.query(question.text, one).rows()) for one in question.params]

    for params, rows in answers(payees):
        totals = Counter()
        for _, payee, payment in paid.out_edges(params["id"], data=True):
            if payment["at"] >= params["since"]:
                totals[accounts[payee]["name"], accounts[payee]["country"]] += payment["amount"]
        assert rows == [(*who, pytest.approx(total)) for who, total in totals.most_common(2)]

    for ring, (_, rows) in zip(data.rings, answers(rings), strict=True):
        assert rows == [tuple(accounts[member]["name"] for member in ring)]

    for params, rows in answers(spread):
        reached = set()
        for first in paid.successors(params["id"]):
            reached.update(nx.single_source_shortest_path_length(paid, first, params["hops"] - 1))
        assert rows == [(len(reached), max(accounts[key]["risk"] for key in reached))]

    for params, rows in answers(nearest):
        distances = nx.single_source_shortest_path_length(paid, params["id"], 4)
        flagged = [(d, accounts[k]["name"]) for k, d in distances.items() if accounts[k]["flagged"]]
        assert [(hops, name) for name, _, hops in rows] == sorted(flagged)[:1]
