"""Every test that takes `device` runs on each backend that this machine has."""

import contextlib
from pathlib import Path

import pytest
from support import stand_in_gpu
from support.made_up_statistics import MadeUp

import graphreplay as gr
from graphreplay.capture import compiler, devices
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

SHARED = Path(__file__).resolve().parents[2] / "shared"


def _devices():
    with contextlib.suppress(gr.ResourceError):
        gr.Graph(device="cuda")
        return ["cpu", "cuda"]
    return ["cpu"]


def pytest_addoption(parser):
    parser.addoption(
        "--device", choices=["cpu", "cuda"], help="test this backend alone, and fail without it"
    )
    parser.addoption(
        "--stepped",
        action="store_true",
        help="launch kernels one by one, with exact allocations, as compute-sanitizer needs",
    )
    parser.addoption(
        "--blocks", type=int, help="give GPU kernels only this many blocks, to speed up racecheck"
    )
    parser.addoption(
        "--made-up", type=int, metavar="SEED", help="refine every plan, by random statistics"
    )
    parser.addoption(
        "--helped", action="store_true", help="give the shortest loops threads, to look for races"
    )
    parser.addoption(
        "--optimised", action="store_true", help="optimise CPU kernels in `many_shapes` tests too"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "quick: in the tier that takes two minutes on two cores")
    config.addinivalue_line("markers", "captured: needs captured graphs, so not for --stepped")
    config.addinivalue_line("markers", "many_shapes: spends its time compiling, for tiny graphs")
    chosen = config.getoption("--device")
    config.devices = [chosen] if chosen else _devices()
    if config.getoption("--stepped") and "cuda" in config.devices:
        import cupy

        cupy.cuda.set_allocator(None)  # a pool would hide reads past the end of an array
    if blocks := config.getoption("--blocks"):
        devices.open_backend("cuda").grid = blocks


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", metafunc.config.devices, scope="session")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and "cuda" not in item.config.devices:
        pytest.skip("there is no GPU")
    if item.get_closest_marker("captured") and item.config.getoption("--stepped"):
        pytest.skip("nothing is captured with --stepped")


@pytest.fixture(scope="session", autouse=True)
def _mode(pytestconfig):
    seed = pytestconfig.getoption("--made-up")
    changes = {} if seed is None else {"statistics": MadeUp(seed)}
    if pytestconfig.getoption("--helped"):
        changes["shuffle"] = ALWAYS_HELPED + 1
    with tuned(verify=True, stepped=pytestconfig.getoption("--stepped"), **changes):
        yield


@pytest.fixture(autouse=True)
def _quick_compiling(request):
    """Compiling is most of the suite's time, so CPU kernels are optimised only where it shows."""
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("many_shapes") and not request.config.option.optimised:
            patch.setattr(compiler, "_level", lambda program: "-O0")
        if request.node.path.parent.name != "capture":  # each part reads the headers anew
            patch.setattr(compiler, "_MOST_PARTS", 1)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data and runners, which lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip(f"the folder {SHARED} is not there")
    return SHARED


@pytest.fixture
def memory(device, monkeypatch):
    """A GPU's memory, or on the CPU a stand-in for it."""
    return (
        stand_in_gpu.install_gpu(monkeypatch)
        if device == "cpu"
        else devices.open_backend(device).memory
    )


@pytest.fixture
def downloads(memory, monkeypatch):
    """The size of each copy to the host."""
    sizes = []
    for name in ("get", "download"):
        copy = getattr(type(memory), name)
        monkeypatch.setattr(
            type(memory), name, lambda m, a, f=copy: sizes.append(a.nbytes) or f(m, a)
        )
    return sizes
