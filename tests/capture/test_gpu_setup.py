"""Choosing a GPU, and what `doctor` advises, on machines that a stand-in driver describes."""

import ctypes
import re
import subprocess
import sys
import warnings
from importlib import metadata
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import graphreplay as gr
from graphreplay.capture import devices, gpus
from graphreplay.cli import app

V100, T4 = gpus.Gpu("Tesla V100", 70, 80, False), gpus.Gpu("Tesla T4", 75, 40, False)


@pytest.fixture
def machine(monkeypatch):
    """A machine with this driver, none of CUDA's packages, and no GPU opened yet."""

    def install(*cards, version=(13, 0), is_broken=False):
        driver = version and gpus.Driver(version, cards, is_broken)
        monkeypatch.setattr(gpus, "find_driver", lambda: driver)

    monkeypatch.setattr(metadata, "distributions", lambda **_: [])
    monkeypatch.setitem(sys.modules, "graphreplay.capture.cuda", None)
    for name in ("_open_gpu", "_first_gpu"):
        monkeypatch.setattr(devices, name, devices.cache(getattr(devices, name).__wrapped__))
    return install


def doctor(exit_code=0):
    result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
    assert result.exit_code == exit_code
    lines = re.findall(r"(ok|no)  (.+?)  +(.*)", result.stdout)
    return {subject: (mark, detail) for mark, subject, detail in lines}


def test_the_driver_is_asked_without_any_package(monkeypatch):
    def giving(number):
        return lambda answer, *arguments: setattr(answer._obj, "value", number(*arguments))

    library = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDriverGetVersion=giving(lambda: 12080),
        cuDeviceGetCount=giving(lambda: 1),
        cuDeviceGet=giving(lambda index: index),
        cuDeviceGetName=lambda name, size, device: setattr(name, "value", b"RTX"),
        cuDeviceGetAttribute=giving(lambda which, device: {75: 8, 76: 6, 16: 28, 17: 1}[which]),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    assert gpus.find_driver() == gpus.Driver((12, 8), (gpus.Gpu("RTX", 86, 28, True),))


@pytest.mark.gpu
def test_the_driver_agrees_with_cupy():
    import cupy

    told, (gpu, *_) = cupy.cuda.runtime.getDeviceProperties(0), gpus.find_driver().gpus
    assert (gpu.name, gpu.architecture) == (
        told["name"].decode(),
        10 * told["major"] + told["minor"],
    )
    assert gpu.multiprocessors == told["multiProcessorCount"]


@pytest.mark.parametrize(
    ("card", "options", "reason"),
    [
        (T4, {}, r"extra \[cuda13\]"),
        (V100, {}, r"extra \[cuda12\]"),
        (T4, {"version": (12, 2)}, "12.4 or later"),
        (gpus.Gpu("Tesla P100", 60, 56, False), {}, "P100 .* too old"),
        (T4, {"is_broken": True}, "does not start"),
    ],
)
def test_auto_says_once_why_it_passed_over_a_gpu(card, options, reason, machine):
    machine(card, **options)
    with pytest.warns(UserWarning, match=f"run on the CPU, as .*{reason}") as caught:
        assert [gr.Graph().device, gr.Graph().device] == ["cpu", "cpu"]
    assert len(caught) == 1
    with pytest.raises(gr.ResourceError, match=reason):
        gr.Graph(device="cuda")


@pytest.mark.parametrize("version", [None, (13, 0)])
def test_auto_is_silent_without_a_gpu(version, machine):
    machine(version=version)
    with warnings.catch_warnings(action="error"):
        assert gr.Graph().device == "cpu"


def test_nvrtc_must_know_the_gpu(monkeypatch):
    pytest.importorskip("cuda.bindings", reason="NVRTC is not installed")
    from graphreplay.capture import nvrtc

    def target(architecture):
        return nvrtc.target_for(gpus.Gpu("Card", architecture, 1, False))

    monkeypatch.setattr(nvrtc.nvrtc, "nvrtcGetSupportedArchs", lambda: (0, [75, 80, 86, 90, 120]))
    assert [*map(target, (75, 89, 90, 121))] == ["sm_75", "sm_86", "sm_90", "sm_120"]
    with pytest.raises(gr.ResourceError, match=r"capability 7\.0.*\[cuda12\]"):
        target(70)
    with pytest.raises(gr.ResourceError, match=r"capability 10\.0.*--upgrade"):
        target(100)


def test_the_doctor_is_content_without_a_gpu(machine):
    machine(version=None)
    found = doctor()
    assert (found["C++ compiler"][0], found["Query on the CPU"]) == ("ok", ("ok", "works"))
    assert found["NVIDIA driver"][0] == found["Conditional nodes"][0] == "no"


@pytest.mark.parametrize(("compiler", "mark"), [("absent-c++", "no"), ("false", "ok")])
def test_the_doctor_fails_if_no_query_can_run(compiler, mark, machine, monkeypatch):
    machine(version=None)
    monkeypatch.setenv("CXX", compiler)
    gr.cache.clear()
    found = doctor(exit_code=1)
    assert (found["C++ compiler"][0], found["Query on the CPU"][0]) == (mark, "no")


@pytest.mark.parametrize(
    ("card", "version", "mark", "support", "extra"),
    [
        (T4, (12, 2), "no", "Install a newer one", "cuda12"),
        (T4, (12, 4), "ok", "loops and branches", "cuda12"),
        (T4, (13, 0), "ok", "switches", "cuda13"),
        (V100, (13, 0), "ok", "switches", "cuda12"),
    ],
)
def test_the_doctor_on_a_gpu(card, version, mark, support, extra, machine, monkeypatch):
    machine(card, version=version)
    monkeypatch.setitem(sys.modules, "graphreplay.capture.nvrtc", None)
    found = doctor()
    assert found["NVIDIA driver"] == ("ok", "for CUDA {}.{}".format(*version))
    assert (found["Conditional nodes"][0], found["NVRTC"][0]) == (mark, "no")
    assert support in found["Conditional nodes"][1]
    assert f'pip install ".[{extra}]"' in found["NVRTC"][1]
    assert found["Query on the GPU"][0] == "no"
    assert "Display watchdog" not in found


def test_the_extra_fits_the_cupy_that_is_there(monkeypatch):
    monkeypatch.setattr(metadata, "distributions", lambda name: [name] * (name == "cupy-cuda12x"))
    assert gpus.Driver((13, 0), (T4,)).extra_for(T4) == "cuda12"


def test_the_doctor_mentions_a_watchdog(machine):
    machine(gpus.Gpu("GeForce", 86, 28, True))
    assert "drives a display" in doctor()["Display watchdog"][1]


def on_system(name, then):
    script = f"import os, sys; sys.platform = {name!r}; {then}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_windows_is_told_that_linux_is_needed():
    assert "ImportError: graphreplay needs Linux" in on_system("win32", "import graphreplay").stderr


def test_importing_needs_nothing_that_macos_lacks():
    script = (
        "del os.sched_getaffinity; from graphreplay import Graph, install; print(Graph.__name__)"
    )
    assert on_system("linux", script).stdout == "Graph\n"
