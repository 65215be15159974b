"""The `graphreplay` command, and the demo behind it."""

import json
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec

import networkx as nx
import pytest
from support.strategies import SCALE
from typer.testing import CliRunner

from graphreplay.bench.workloads import built_in
from graphreplay.cli import app
from graphreplay.cli.demo import generate, questions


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


def statuses(file):
    results = json.loads(file.read_text())["results"]
    return {
        name: {engine: one["status"] for engine, one in result["measurements"].items()}
        for name, result in results.items()
    }


PARTS = sorted({(w.group, w.graph) for w in built_in()})


# Each graph starts all its engines anew, so only a longer run takes several for a group.
@pytest.mark.parametrize(("group", "graph"), PARTS if SCALE > 1 else dict(PARTS).items())
def test_quick_bench_reports_every_workload(group, graph, device, tmp_path):
    names = [w.name for w in built_in() if (w.group, w.graph) == (group, graph)]
    if "gfql" in names[0]:
        pytest.importorskip("graphistry")
    if group == "algorithms":
        pytest.importorskip("igraph")
    if (names == ["loading-gpu"] or group == "graphalytics") and device == "cpu":
        pytest.skip("it is for a GPU")
    options = [f"--only={name}" for name in names]
    result = invoke("bench", "--quick", "--device", device, *options, "--json", tmp_path / "out")
    assert result.exit_code == 0, result.output
    found = statuses(tmp_path / "out")
    assert found.keys() >= set(names)
    assert {status for some in found.values() for status in some.values()} == {"ok"}
    assert all(name in result.stdout for name in found)
    compared = {name for name, some in found.items() if "ladybug" in some}
    expected = {"neighbours-uniform", "neighbours-rmat", "hops-uniform"} & found.keys()
    assert compared == (expected if find_spec("ladybug") else set())


def test_only_runs_nothing_else():
    result = invoke("bench", "--quick", "--device", "cpu", "--only", "grid", "--only", "hops-rmat")
    assert {w.name for w in built_in() if w.name in result.stdout} == {"reach-grid", "hops-rmat"}
    assert "uniform" not in result.output


def test_a_page_is_written_from_a_run_and_again_from_its_json(tmp_path):
    page, saved = tmp_path / "page.md", tmp_path / "out.json"
    page.write_text(blank := "Mine.\n<!-- bench:summary -->\n<!-- /bench -->\n")
    options = "--quick", "--device", "cpu", "--no-peers", "--only", "body"
    first = invoke("bench", "--all", *options, "--json", saved, "--markdown", page)
    written = page.read_text()
    assert written.startswith("Mine.\n<!-- bench:summary -->\n\n| Queries ")
    page.write_text(blank)
    again = invoke("bench", "--from-json", saved, "--markdown", page)
    assert (again.exit_code, again.stdout, page.read_text()) == (0, first.stdout, written)

    saved.write_text(saved.read_text().replace('"ok"', '"CRASHED"'))
    assert invoke("bench", "--from-json", saved).exit_code == 1


def test_bad_options_are_refused_before_any_work(tmp_path):
    (notes := tmp_path / "notes.md").write_text("my notes")
    for option, value, message in [
        ("--only", "nothing", "no workload is called"),
        ("--device", "tpu", "is not one of"),
        ("--json", tmp_path / "absent" / "out.json", "cannot write to"),
        ("--markdown", notes, "it needs regions"),
        ("--from-json", notes, "--from-json"),
    ]:
        result = invoke("bench", option, value)
        assert result.exit_code == 2
        assert message in result.stderr
        assert "generating" not in result.stderr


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
    backends = ["cpu"] if device == "cpu" else ["gpu", "cpu"]
    expected = [dict.fromkeys(backends, status) for status in ("refused", "timed out", "ok")]
    found = list(statuses(tmp_path / "out.json").values())
    if found[1].get("gpu") == "no memory":  # a GPU can reach the bound on rows within the second
        expected[1]["gpu"] = "no memory"
    assert found == expected


def test_bad_workload_options_are_refused_before_any_work(workload, tmp_path):
    (broken := tmp_path / "broken.jsonl").write_text('\n{"name": "q"}')
    for arguments, message in [
        (["--scale", 1], "it needs --workload"),
        (["--all", "--suite", "short"], "cannot go with --all"),
        (["--suite", "long"], "is not one of"),
        (["--suite", "short", "--workload", workload], "cannot go with --suite"),
        (["--suite", "short", "--no-peers", "--peer", "duckdb"], "cannot go with --no-peers"),
        (["--suite", "short", "--only", "star"], "no workload is called"),
        (["--suite", "short", "--memory", 0], "must be positive"),
        (["--suite", "short", "--plot", tmp_path / "times.doc"], "--plot"),
        (["--workload", broken], "line 2 is not a query"),
        (["--workload", workload, "--only", "endles"], "no workload is called"),
        (["--workload", workload, "--scale", 0], "0.005"),
        (["--workload", workload, "--timeout", 0], "must be positive"),
    ]:
        result = invoke("bench", *arguments)
        assert result.exit_code == 2
        assert message in result.stderr
        assert "generating" not in result.stderr


def test_a_suite_is_printed_saved_and_drawn(device, tmp_path):
    pytest.importorskip("duckdb")
    pytest.importorskip("matplotlib")
    chosen = "--suite", "patterns", "--suite", "short", "--only", "body"
    files = "--json", tmp_path / "out.json", "--plot", tmp_path / "out.svg"
    options = "--peer", "duckdb", "--quick", "--device", device
    result = invoke("bench", *chosen, "--only", "patterns-message-star", *files, *options)
    assert result.exit_code == 0, result.output
    ours = ["cpu", "stepped"] if device == "cpu" else ["gpu", "cpu", "stepped"]
    assert statuses(tmp_path / "out.json") == {
        "short-message-body": dict.fromkeys(ours, "ok"),
        "patterns-message-star": dict.fromkeys([*ours, "duckdb"], "ok"),
    }
    assert "short-message-body: no other engine confirmed our answer" in result.stdout
    assert 'id="duckdb"' in (tmp_path / "out.svg").read_text()


def test_all_has_the_everyday_suite_with_only_duckdb_beside_it(device, tmp_path):
    pytest.importorskip("duckdb")
    (page := tmp_path / "page.md").write_text("<!-- bench:summary -->\n<!-- /bench -->\n")
    chosen = "--only", "everyday-export", "--only", "everyday-one-week"
    files = "--json", tmp_path / "out.json", "--markdown", page
    result = invoke("bench", "--all", "--quick", "--device", device, *chosen, *files)
    assert result.exit_code == 0, result.output
    engines = ["cpu", "duckdb"] if device == "cpu" else ["gpu", "cpu", "duckdb"]
    assert list(statuses(tmp_path / "out.json").values()) == [dict.fromkeys(engines, "ok")] * 2
    assert "| 2 everyday queries |" in page.read_text()


def test_a_plot_without_matplotlib_is_refused_before_any_work(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "graphreplay.bench.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    result = invoke("bench", "--suite", "short", "--plot", tmp_path / "out.png")
    assert result.exit_code == 2
    assert "it needs matplotlib" in result.stderr
    assert "generating" not in result.stderr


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
    data = generate(accounts=2_000, payments=8_000, rings=12)
    graph, accounts = data.load(device), data.accounts.to_pylist()
    paid = nx.MultiDiGraph((p["payer"], p["payee"], p) for p in data.payments.to_pylist())
    payees, rings, spread, nearest = questions(data)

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
