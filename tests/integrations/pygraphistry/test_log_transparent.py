"""Transparent mode records PyGraphistry's calls, and they replay."""

import datetime as dt
import json
import subprocess
import sys

import graphistry
import pandas as pd
import pytest
from graphistry import e_forward, e_undirected, ge, is_in, n
from graphistry.compute.ast import ASTLet, ASTRef
from graphistry.compute.chain import Chain
from support import logs
from support.logs import changed, checks, lines, payments, people, replay

import graphreplay as gr

pytestmark = pytest.mark.filterwarnings("ignore:chain.. is deprecated")


def plotter(nodes=None):
    frame = pd.DataFrame(nodes or people()).assign(born=pd.Timestamp("2000-01-01"))
    return graphistry.edges(pd.DataFrame(payments()), "src", "dst").nodes(frame, "id")


def step(start):
    return [n({"id": start}), e_forward(), n()]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "work.jsonl"


def test_accelerated_calls_and_fallbacks_replay(device, log):
    g = plotter()
    with gr.accelerate(device=device, record=log) as report:
        g.gfql(step(1))
        g.chain(Chain(step(1)))
        g.hop(pd.DataFrame({"id": [1]}), 2, direction="forward")
        g.gfql([n({"id": is_in([1, 2]), "born": ge(dt.datetime(1999, 1, 1))})], engine="pandas")
        g.gfql(ASTLet({"a": Chain(step(1)), "b": ASTRef("a", [n(query="id < 9")])}))
        g.gfql("MATCH (a) WHERE a.id < $n RETURN a.name ORDER BY a.name DESC", params={"n": 3})
        g.gfql([n({"id": 1}), e_undirected(name="e")], index_policy="off")
    assert report.accelerated
    assert report.fallbacks
    assert len(lines(log)) == report.accelerated + report.fallbacks == 7
    assert checks(replay(log, g, "--device", device)) == {"matched": 7}
    renamed = plotter(changed(people(), "name", 1, "somebody else"))
    assert checks(replay(log, renamed, "--device", device)) == {"mismatched": 7}


def test_shapes_leave_values_out(device, log):
    g = plotter()
    with gr.accelerate(device=device, record=log):
        for start in range(4):
            g.gfql(step(start))
    gr.cache.clear()
    [shape] = replay(log, g, "--device", device)["shapes"]
    assert (shape["figures"]["calls"], shape["figures"]["cache_hit_rate"]) == (4, 0.75)


def test_calls_on_answers_and_on_other_graphs(device, log, monkeypatch):
    g, other = plotter(), plotter(changed(people(), "name", 1, "somebody else"))
    with gr.accelerate(device=device, record=log):
        g.gfql(step(1)).gfql(step(1))
        other.gfql(step(1))
    assert checks(replay(log, g)) == {"matched": 2, "skipped": 1}
    monkeypatch.setattr(logs, "other", other, raising=False)
    assert checks(replay(log, g, "--graph", "support.logs:other")) == {"matched": 3}


def test_errors_and_arguments_that_cannot_be_logged(device, log):
    g = plotter()
    with pytest.warns(UserWarning, match="cannot be replayed"), gr.accelerate(record=log):  # noqa: PT031
        with pytest.raises(Exception, match="absent"):
            g.gfql([n({"absent": 1})], strict=True)
        assert len(g.gfql([n({"id": 1})], policy={"preload": lambda _: None})._nodes) == 1
    assert checks(replay(log, g, "--device", device)) == {"matched": 1, "skipped": 1}


def test_installing_again_goes_on_with_the_log(device, log):
    g = plotter()
    try:
        for _ in range(2):
            gr.install(device=device, wait=True, record=log)
            g.gfql(step(1))
        gr.install(device=device, wait=True)
        g.gfql(step(1))
    finally:
        gr.uninstall()
    assert len(lines(log)) == 2
    with pytest.raises(FileExistsError):
        gr.install(record=log)
    assert not hasattr(type(g).gfql, "is_patched")


def test_a_script_is_recorded_and_replayed_on_a_manifest(device, log, tmp_path):
    pd.DataFrame(payments()).to_parquet(tmp_path / "edges.parquet")
    (tmp_path / "tables.json").write_text(json.dumps({"edges": [{"file": "edges.parquet"}]}))
    (tmp_path / "script.py").write_text(
        "import graphistry, pandas\n"
        "g = graphistry.edges(pandas.read_parquet('edges.parquet'), 'src', 'dst')\n"
        "g.gfql([graphistry.n({'id': 1}), graphistry.e_forward(), graphistry.n()])\n"
    )
    command = ["-m", "graphreplay", "--device", device, "--record", log, "script.py"]
    subprocess.run([sys.executable, *command], cwd=tmp_path, check=True)
    result = logs.invoke(log, "--graph", tmp_path, "--device", device)
    assert (result.exit_code, "1 matched" in result.output) == (0, True)


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a) WHERE a.id < $n RETURN a.name",
        "MATCH (a) /* $name */ WHERE a.id < $n RETURN a.name // $name",
        "MATCH (a) WHERE a.name <> '// $name' AND a.id < $ n RETURN a.name",
        "GRAPH { MATCH (a)-[r]->(b) WHERE a.id < $n }",  # only PyGraphistry parses it
    ],
)
def test_a_log_holds_no_unused_parameter(text, device, log):
    g, params = plotter(), {"n": 3, "name": "secret"}
    with gr.accelerate(device=device, record=log):
        g.gfql(text, params=params)
    assert lines(log)[0]["arguments"]["params"] == {"n": 3}
    assert checks(replay(log, g, "--device", device)) == {"matched": 1}
