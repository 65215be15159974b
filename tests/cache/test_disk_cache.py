"""The disk cache holds code: it is private and bounded, and no state of it breaks a query."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import pytest

import graphreplay as gr
from graphreplay.cache import disk, kernels
from graphreplay.capture import compiler as cpu_compiler
from graphreplay.frontend.cypher.parser import load_parser

VARIABLE = "GRAPHREPLAY_CACHE_DIR"
QUERY = "UNWIND [6] AS x RETURN x * 7"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiler():
    return Mock(return_value=b"image")


def test_clearing_the_disk_removes_kernels_alone(compiler, directory):
    kernels.fetch("source", ["cc"], compiler)
    (directory / "notes.txt").write_text("mine")
    gr.cache.clear(disk=True)
    assert [path.name for path in directory.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"],
    ids=["empty", "cut short", "changed"],
)
def test_a_damaged_entry_is_compiled_again_and_mended(damage, compiler, directory):
    kernels.fetch("source", ["cc"], compiler)
    [path] = directory.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [kernels.fetch("source", ["cc"], compiler) for _ in range(2)] == [b"image"] * 2
    assert compiler.call_count == 2


def test_the_key_covers_the_source_and_each_part_of_the_toolchain(compiler):
    variants = [
        ("source", ["cc 1", "-O2", "sm_90"]),
        ("other source", ["cc 1", "-O2", "sm_90"]),
        ("source", ["cc 2", "-O2", "sm_90"]),
        ("source", ["cc 1", "-O3", "sm_90"]),
        ("source", ["cc 1", "-O2", "sm_80"]),
        ("source", ["cc 1-O2", "sm_90"]),
    ]
    for source, toolchain in variants * 2:
        kernels.fetch(source, toolchain, compiler)
    assert compiler.call_count == len(variants)


def test_a_directory_that_others_can_write_to_is_not_used(compiler, directory):
    kernels.fetch("source", ["cc"], compiler)
    directory.chmod(0o777)
    with pytest.warns(UserWarning, match=f"Other users can write.*{VARIABLE}"):
        kernels.fetch("source", ["cc"], compiler)
    assert compiler.call_count == 2


def test_the_default_directory_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert gr.cache.info().directory == tmp_path / "graphreplay"


def test_a_tilde_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(VARIABLE, "~/kernels")
    assert gr.cache.info().directory == tmp_path / "kernels"


def test_a_directory_that_cannot_be_changed_or_listed_is_no_error(compiler, monkeypatch):
    kernels.fetch("source", ["cc"], compiler)
    monkeypatch.setattr(Path, "unlink", Mock(side_effect=PermissionError("read-only")))
    with pytest.warns(UserWarning, match="could not be removed: read-only"):
        gr.cache.clear(disk=True)
    monkeypatch.setattr(Path, "iterdir", Mock(side_effect=PermissionError))
    assert gr.cache.info().disk_entries == 0


def test_entries_are_private_whatever_the_umask(compiler, directory):
    before = os.umask(0)
    try:
        kernels.fetch("source", ["cc"], compiler)
    finally:
        os.umask(before)
    modes = [path.stat().st_mode & 0o777 for path in (directory, *directory.iterdir())]
    assert modes == [0o700, 0o600]


def another_entry(path):
    kernels.fetch("other source", ["cc"], lambda: b"other image")
    [other] = set(path.parent.iterdir()) - {path}
    other.replace(path)


def a_link(path):
    path.symlink_to(path.replace(path.parent.parent / "elsewhere"))


@pytest.mark.parametrize(
    "replace",
    [
        another_entry,
        a_link,
        lambda path: path.chmod(0o666),
        lambda path: (path.unlink(), os.mkfifo(path)),
        lambda path: (path.unlink(), path.mkdir()),
    ],
    ids=["another entry", "a link", "writable by others", "a pipe", "a folder"],
)
def test_a_foreign_entry_is_never_loaded(replace, compiler, directory):
    kernels.fetch("source", ["cc"], compiler)
    replace(*directory.iterdir())
    assert kernels.fetch("source", ["cc"], lambda: b"made again") == b"made again"
    gr.cache.clear(disk=True)
    assert gr.cache.info().disk_entries == 0


def test_the_least_recently_used_entries_make_room(directory, monkeypatch):
    monkeypatch.setattr(disk, "MOST_BYTES", 64_000)
    directory.mkdir(0o700)
    (directory / "mine.kernels").write_bytes(bytes(100_000))
    favourite = Mock(return_value=bytes(1000))
    for number in range(200):
        kernels.fetch("favourite", ["cc"], favourite)
        kernels.fetch(f"source {number}", ["cc"], lambda: bytes(1000))
        assert gr.cache.info().disk_bytes <= 64_000
    assert gr.cache.info().disk_bytes > 48_000
    assert favourite.call_count == 1
    assert kernels.fetch("source 199", ["cc"], lambda: b"") == bytes(1000)
    assert kernels.fetch("source 0", ["cc"], lambda: b"") == b""
    assert (directory / "mine.kernels").exists()


def test_what_a_killed_writer_left_is_removed_once_it_is_old(compiler, directory):
    directory.mkdir(0o700)
    old, recent = (directory / f"{'0' * 64}.{name}.draft" for name in ("old", "recent"))
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    kernels.fetch("source", ["cc"], compiler)
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize(
    ("call", "code"), [((tempfile, "mkstemp"), errno.EROFS), ((Path, "replace"), errno.ENOSPC)]
)
def test_a_disk_that_takes_no_more_is_still_read(call, code, compiler, directory, monkeypatch):
    kernels.fetch("old", ["cc"], compiler)
    for owner, name in (call, (os, "utime")):
        monkeypatch.setattr(owner, name, Mock(side_effect=OSError(code, os.strerror(code))))
    assert [kernels.fetch(source, ["cc"], compiler) for source in ("old", "new")] == [b"image"] * 2
    assert (compiler.call_count, len(list(directory.iterdir()))) == (2, 1)


def test_a_full_temporary_directory_is_a_clear_error(monkeypatch):
    graph = gr.Graph(device="cpu")
    gr.cache.clear()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
        with pytest.raises(gr.ResourceError, match=r"(?s)No space.*TMPDIR"):
            graph.query(QUERY)
    assert graph.query(QUERY).rows() == [(42,)]


@pytest.mark.parametrize(("options", "builds"), [("", 1), ("-mtune=native", 2)])
def test_code_for_one_processor_is_not_given_to_another(options, builds, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", " ".join([*cpu_compiler.find_compiler(), options]))
    monkeypatch.setattr(cpu_compiler, "_PROCESSORS", tmp_path / "cpuinfo")
    for flags in ("sse2 avx512f", "sse2"):
        (tmp_path / "cpuinfo").write_text(f"processor: 0\nflags: {flags}\n")
        gr.cache.clear()
        assert gr.Graph(device="cpu").query(QUERY).rows() == [(42,)]
    assert gr.cache.info().disk_entries == 2 * builds


def test_several_processes_compile_one_shape_at_once(device, directory):
    script = f"import graphreplay as gr; print(gr.Graph(device={device!r}).query({QUERY!r}).rows())"
    command = [sys.executable, "-c", script]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == ["[(42,)]\n"] * 3
    assert {path.suffix for path in directory.iterdir()} == {".kernels", ".tables"}


def test_damaged_tables_of_the_parser_are_built_again(directory):
    load_parser.__wrapped__()
    [path] = directory.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert load_parser.__wrapped__().options.propagate_positions
    assert path.stat().st_size > len(whole) // 2
