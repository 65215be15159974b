"""Which versions of PyGraphistry are accelerated."""

import subprocess
import sys
import warnings
from importlib import import_module

import pandas as pd
import pytest
from support.graphistry_frames import plotter

import graphreplay as gr
from graphreplay.integrations.pygraphistry import switch, versions

pg = pytest.importorskip("graphistry")


@pytest.fixture(autouse=True)
def _nothing_said(monkeypatch):
    monkeypatch.setattr(switch, "_warned_of", set())


def line():
    return plotter(pd.DataFrame({"id": range(3)}), pd.DataFrame({"src": [0, 1], "dst": [1, 2]}))


def reached():
    return line().gfql([pg.n({"id": 0}), pg.e_forward(), pg.n()])._edges["dst"].tolist()


@pytest.mark.parametrize("version", ["0.58.0", "0.61.2+3.g1a2b3c", "0.61.20", "99.0"])
def test_an_untested_version_falls_back_with_one_warning(version, device, monkeypatch):
    with gr.accelerate(device=device):
        reached()
    monkeypatch.setattr(pg, "__version__", version)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            with gr.accelerate(device=device) as report:
                assert reached() == [1]
                assert len(line().hop()._edges) == 2
            assert (report.accelerated, report.reasons) == (0, {versions.UNTESTED: 2})
    [warning] = caught
    assert version in str(warning.message)
    assert "allow_untested=True" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.filterwarnings("error")
def test_opting_in(device, monkeypatch):
    monkeypatch.setattr(pg, "__version__", "99.0")
    report = gr.install(device=device, wait=True, allow_untested=True)
    try:
        assert reached() == [1]
    finally:
        gr.uninstall()
    with gr.accelerate(device=device, allow_untested=True) as block:
        assert reached() == [1]
    assert (report.accelerated, block.accelerated) == (1, 1)


def test_a_version_without_gfql(device, monkeypatch):
    monkeypatch.setattr(pg, "__version__", "0.34.0")
    monkeypatch.delattr(import_module("graphistry.compute.ComputeMixin").ComputeMixin, "gfql")
    with pytest.warns(UserWarning, match="not tested"), gr.accelerate(device=device) as report:
        assert len(line().hop()._edges) == 2
    assert report.fallbacks == 1


def test_0_60_keeps_cypher(device, monkeypatch):
    monkeypatch.setattr(pg, "__version__", "0.60.0")
    with gr.accelerate(device=device) as report:
        line().gfql("MATCH (of_0_60) RETURN count(*)")
    assert ["0.60" in reason for reason in report.reasons] == [True]


RUNNER = """
import runpy, graphistry
graphistry.__version__ = "99.0"
runpy.run_module("graphreplay")
"""
SCRIPT = """
import graphistry, pandas
graphistry.edges(pandas.DataFrame({"a": [1], "b": [2]}), "a", "b").hop()
"""


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_script_opts_in_by_a_flag(is_allowed, device, tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    flags = ["--wait", "--report", "--device", device, *["--allow-untested"] * is_allowed]
    command = [sys.executable, "-c", RUNNER, *flags, script]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert f"{is_allowed:d} accelerated" in said
    assert said.count("--allow-untested") == (not is_allowed)
