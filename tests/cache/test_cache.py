"""The caches in memory and on disk, and the choice of a device."""

import subprocess
import sys

import pytest

import graphreplay as gr
from graphreplay.cache.shapes import SHAPES

pytestmark = pytest.mark.quick

VARIABLE = "GRAPHREPLAY_CACHE_DIR"
# Arithmetic on constants alone is folded, which would give all three one shape.
SHAPE_A = "UNWIND [6] AS x RETURN x * 7"
SHAPE_B = "UNWIND [40] AS x RETURN x + 2"
SHAPE_C = "UNWIND [43] AS x RETURN x - 1"
FIRST_ENTRIES = {"cuda": 1, "cpu": 2}
"""What the first shape leaves on disk. On the CPU, all shapes are linked with one more."""


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    """Both caches start empty."""
    monkeypatch.setenv(VARIABLE, str(tmp_path / "cache"))
    gr.cache.clear()
    return tmp_path / "cache"


@pytest.fixture
def hits(device):
    """Runs queries whose answer is 42, and says which of them found their shape in memory."""
    graph = gr.Graph(device=device)

    def run(*texts):
        results = [graph.query(text) for text in texts]
        assert [result.rows() for result in results] == [[(42,)]] * len(texts)
        return [result.stats.cache_hit for result in results]

    return run


def entries(directory):
    """Each stored kernel with its identity, which changes if it is written again."""
    return {p: (p.stat().st_ino, p.stat().st_mtime_ns) for p in directory.glob("*.kernels")}


def test_info_and_clear(hits, device, directory):
    assert hits(SHAPE_A, SHAPE_A, SHAPE_A) == [False, True, True]
    info, stored = gr.cache.info(), entries(directory)
    assert (info.entries, info.hits, info.misses, info.evictions) == (1, 2, 1, 0)
    assert 0 < info.bytes <= info.max_bytes
    assert (info.directory, info.disk_entries) == (directory, FIRST_ENTRIES[device])
    assert info.disk_bytes == sum(path.stat().st_size for path in stored)

    gr.cache.clear()
    info = gr.cache.info()
    assert (info.entries, info.bytes, info.hits, info.misses) == (0, 0, 0, 0)
    assert info.disk_entries == FIRST_ENTRIES[device]
    assert hits(SHAPE_A, SHAPE_A) == [False, True]
    assert entries(directory) == stored


def test_the_least_recently_used_shape_is_evicted(hits, monkeypatch):
    monkeypatch.setattr(SHAPES, "max_entries", 2)
    assert hits(SHAPE_A, SHAPE_B, SHAPE_A, SHAPE_C) == [False, False, True, False]
    assert hits(SHAPE_A, SHAPE_C, SHAPE_B) == [True, True, False]
    info = gr.cache.info()
    assert (info.entries, info.evictions, info.hits) == (2, 2, 3)


def test_shapes_are_evicted_by_bytes_but_the_newest_stays(hits, monkeypatch):
    hits(SHAPE_A)
    monkeypatch.setattr(SHAPES, "max_bytes", gr.cache.info().bytes * 3 // 2)
    assert hits(SHAPE_B, SHAPE_B, SHAPE_A) == [False, True, False]
    assert gr.cache.info().bytes <= gr.cache.info().max_bytes
    monkeypatch.setattr(SHAPES, "max_bytes", 1)
    assert hits(SHAPE_B, SHAPE_B) == [False, True]
    assert gr.cache.info().entries == 1


def test_a_new_process_compiles_nothing_that_is_on_disk(device, directory):
    text = "MATCH ({id: $id})-[*]->(b) RETURN count(DISTINCT b.id + 1)"
    edges = {"src": [1, 2], "dst": [2, 3]}
    gr.Graph.from_frames(None, edges, device=device).query(text, {"id": 2})
    stored = entries(directory)
    script = (
        "import graphreplay as gr\n"
        f"graph = gr.Graph.from_frames(None, {edges}, device={device!r})\n"
        f"print(graph.query({text!r}, {{'id': 1}}).rows())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[(2,)]\n"
    assert len(stored) == FIRST_ENTRIES[device]
    assert entries(directory) == stored


def test_the_cpus_key_covers_the_compilers_options(monkeypatch):
    for command in ("c++", "c++ -DOTHER"):
        monkeypatch.setenv("CXX", command)
        gr.cache.clear()
        gr.Graph(device="cpu").query(SHAPE_A)
    assert gr.cache.info().disk_entries == 2 * FIRST_ENTRIES["cpu"]


def test_queries_run_without_a_usable_directory(hits, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv(VARIABLE, str(tmp_path / "file" / "cache"))
    assert hits(SHAPE_A, SHAPE_A) == [False, True]
    gr.cache.clear(disk=True)
    assert (gr.cache.info().directory, gr.cache.info().disk_entries) == (None, 0)


@pytest.mark.parametrize(
    ("command", "message"),
    [("absent-c++", r"absent-c\+\+ is not on the PATH"), ("false", "could not compile")],
)
def test_a_missing_or_failing_compiler_is_reported_and_not_cached(command, message, monkeypatch):
    graph = gr.Graph(device="cpu")
    with monkeypatch.context() as patch:
        patch.setenv("CXX", command)
        with pytest.raises(gr.ResourceError, match=message):
            graph.query(SHAPE_A)
    assert gr.cache.info().disk_entries == 0
    assert graph.query(SHAPE_A).rows() == [(42,)]


@pytest.mark.parametrize("name", ["gpu", "CPU", "cuda:", "cuda:-1", "", None, 0])
def test_bad_device_names(name):
    with pytest.raises(ValueError, match="must be 'auto', 'cpu', 'cuda' or 'cuda:N'"):
        gr.Graph(device=name)


def test_a_gpu_that_is_not_there_says_what_is_missing():
    missing = "no NVIDIA driver|no GPU 99|CUDA driver|Install graphreplay"
    with pytest.raises(gr.ResourceError, match=f"(?s)'cuda:99'.*({missing}).*device='cpu'"):
        gr.Graph(device="cuda:99")


def test_auto_takes_the_gpu_only_if_it_works():
    try:
        expected = gr.Graph(device="cuda").device
    except gr.ResourceError:
        expected = "cpu"
    assert gr.Graph().device == expected
