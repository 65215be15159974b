"""Finding a compiler for the CPU, and getting the same from each.

This file needs no other: scripts/check-package runs a copy of it where ziglang is installed.
"""

import gc
import math
import os
import random
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

import graphreplay as gr
from graphreplay.capture import compiler
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

SUM = "UNWIND range(1, $n) AS i RETURN sum(i % 7)"


@pytest.fixture(autouse=True)
def _empty_caches(tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("GRAPHREPLAY_CACHE_DIR", str(tmp_path / "cache"))
    gr.cache.clear()
    yield
    gr.cache.clear()


def program(path, script=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    return str(path)


@pytest.fixture
def empty_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """The path of the program in something like the ziglang wheel."""
    zig = program(tmp_path / "ziglang" / "zig")
    (tmp_path / "ziglang.dist-info").mkdir()
    (tmp_path / "ziglang.dist-info" / "METADATA").write_text("Name: ziglang\nVersion: 0.16.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    return zig


@pytest.fixture
def zig(empty_path):
    if not find_spec("ziglang"):
        pytest.skip("ziglang is not installed; scripts/check-package runs this")


@pytest.fixture(params=["system", "zig"])
def graph(request):
    if request.param == "zig":
        request.getfixturevalue("zig")
    elif not shutil.which("c++"):
        pytest.skip("the system has no compiler")
    return gr.Graph(device="cpu")


def test_cxx_comes_first_then_the_system_then_the_wheel(empty_path, wheel, monkeypatch):
    assert compiler.find_compiler() == [wheel, "c++"]
    for name in ("clang++", "g++", "c++"):
        path = program(empty_path / name)
        assert compiler.find_compiler() == [path]
    monkeypatch.setenv("CXX", "g++ -DONE")
    assert compiler.find_compiler() == [str(empty_path / "g++"), "-DONE"]


def test_the_wheel_does_not_stand_in_for_a_mistaken_cxx(empty_path, wheel, monkeypatch):
    monkeypatch.setenv("CXX", "g+++")
    with pytest.raises(gr.ResourceError, match=r"g\+\+\+ is not on the PATH\s+Correct the CXX"):
        compiler.find_compiler()


def test_with_no_compiler_the_error_offers_the_extra(empty_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [p for p in sys.path if not Path(p, "ziglang").exists()])
    with pytest.raises(gr.ResourceError, match=r"ziglang extra \(pip install ziglang\)"):
        compiler.find_compiler()


def test_an_old_wheel_is_refused(empty_path, wheel, tmp_path):
    (tmp_path / "ziglang.dist-info" / "METADATA").write_text("Name: ziglang\nVersion: 0.9.1\n")
    with pytest.raises(gr.ResourceError, match=r"ziglang 0\.9\.1 is too old"):
        gr.Graph(device="cpu").query(SUM, {"n": 7})


def test_another_version_of_a_compiler_compiles_again(tmp_path, monkeypatch):
    if not (system := shutil.which("c++")):
        pytest.skip("the system has no compiler")
    stored = []
    for version in ("1.9", None, "1.10"):
        if version:
            monkeypatch.setenv("CXX", program(tmp_path / "c++", f'exec {system} "$@" # {version}'))
        gr.cache.clear()
        assert gr.Graph(device="cpu").query(SUM, {"n": 7}).rows() == [(21,)]
        stored.append(gr.cache.info().disk_entries)
    assert stored == [2, 2, 4]


def test_floats_are_pythons_to_the_last_bit(graph):
    """Zig's runtime has its own versions of these, and its default processor fuses x * y + x."""
    expected = {
        "x * $y + x": lambda x, y: x * y + x,
        "x % $y": math.fmod,
        "x ^ $y": math.pow,
        "sin(x)": lambda x, _: math.sin(x),
        "cos(x)": lambda x, _: math.cos(x),
        "tan(x)": lambda x, _: math.tan(x),
        "exp(x)": lambda x, _: math.exp(x),
        "log(x)": lambda x, _: math.log(x),
        "log10(x)": lambda x, _: math.log10(x),
        "atan2(x, $y)": math.atan2,
    }
    draw, y = random.Random(0), 1.37
    xs = [draw.uniform(0, 50) for _ in range(2000)]
    text = f"UNWIND $xs AS x RETURN {', '.join(expected)}"
    rows = graph.query(text, {"xs": xs, "y": y}, strict=True).rows()
    assert rows == [tuple(function(x, y) for function in expected.values()) for x in xs]


def test_floats_outside_a_functions_domain(graph):
    text = "UNWIND $xs AS x RETURN log(x), exp(x), x ^ -1, x ^ 0.5, 1 % x, asin(x)"
    rows = graph.query(text, {"xs": [-0.0, -math.inf, math.inf]}, strict=True).rows()
    assert [" ".join(map(str, row)) for row in rows] == [
        "-inf 1.0 -inf 0.0 nan -0.0",
        "nan 0.0 -0.0 inf 1.0 nan",
        "inf inf 0.0 inf 1.0 nan",
    ]


def test_overflow_is_an_error_and_no_trap(graph):
    with pytest.raises(gr.QueryError, match="overflow"):
        graph.query("UNWIND $xs AS x RETURN x * x", {"xs": [2**62]}, strict=True)


@pytest.mark.usefixtures("graph")
def test_worker_threads_share_a_loop():
    with tuned(shuffle=ALWAYS_HELPED | 1):
        assert gr.Graph(device="cpu").query(SUM, {"n": 70_000}).rows() == [(210_000,)]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_library_is_unloaded_with_its_shape(graph):
    def loaded():
        gc.collect()
        lines = Path("/proc/self/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if line.endswith(".so (deleted)")}

    before = loaded()
    assert graph.query(SUM, {"n": 7}).rows() == [(21,)]
    assert len(loaded() - before) == 1
    gr.cache.clear()
    assert loaded() <= before


def test_zig_builds_no_runtime_and_leaves_nothing_behind(zig, tmp_path, monkeypatch):
    (folder := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(folder))
    before = os.times().children_user
    assert gr.Graph(device="cpu").query(SUM, {"n": 7}).rows() == [(21,)]
    assert os.times().children_user - before < 3  # the query takes a tenth of that; a runtime, more
    assert list(folder.iterdir()) == []


def test_zig_needs_no_home(zig, monkeypatch):
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(variable, raising=False)
    assert gr.Graph(device="cpu").query(SUM, {"n": 7}).rows() == [(21,)]
