"""Long work shows a line to someone who is watching, and to nobody else."""

import os
import pty
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from graphreplay.common import progress as module
from graphreplay.common.progress import progress

SCRIPT = """
import time
import rich.live  # so that the line does not wait for it
from graphreplay.common import progress as module
module._DELAY, module._INTERVAL = 0.02, 0.02
with module.progress("Loading") as step:
    step("edges[0][bold]\\x1b[31m")
    time.sleep(0.4)
"""
SHOW_CURSOR, UP, ERASE_LINE = "\x1b[?25h", "\x1b[1A", "\x1b[2K"


def on_a_terminal(script=SCRIPT, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", module.VARIABLE: ""} | variables
    subprocess.run([sys.executable, "-c", script], stderr=theirs, env=environment, check=True)
    os.close(theirs)
    written = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            written += chunk
    os.close(ours)
    return written.decode()


@pytest.fixture
def published(monkeypatch):
    """What a notebook would be sent, as pairs of a text and whether it updates an output."""
    sent = []

    def publish(data, transient, update):
        sent.append((data.get("text/plain"), update))

    shell = SimpleNamespace(kernel=None, display_pub=SimpleNamespace(publish=publish))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.delenv(module.VARIABLE, raising=False)
    monkeypatch.setattr(module, "_DELAY", 0.01)
    monkeypatch.setattr(module, "_INTERVAL", 0.01)
    return sent


def wait_for(sent, start):
    deadline = time.monotonic() + 10
    while not any(text and text.startswith(start) for text, _ in sent):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_terminal_shows_a_line_and_then_clears_it():
    written = on_a_terminal()
    assert r"Loading: edges[0][bold]\x1b[31m ... 0 s" in written
    assert written.count("\n") == 1
    assert written.endswith(SHOW_CURSOR + "\r" + UP + ERASE_LINE)


def test_quick_work_does_not_import_rich():
    script = """
import sys
from graphreplay.common import progress as module
module._DELAY = 60
with module.progress("Loading"):
    pass
assert "rich" not in sys.modules
"""
    assert on_a_terminal(script) == ""


@pytest.mark.parametrize("variables", [{module.VARIABLE: "0"}, {"TERM": "dumb"}])
def test_it_can_be_turned_off(variables):
    assert on_a_terminal(**variables) == ""


def test_a_script_whose_stderr_is_no_terminal_shows_nothing():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_a_notebook_gets_one_output_which_ends_empty_even_after_an_error(published):
    with suppress(KeyError), progress("Loading") as step:
        wait_for(published, "Loading ...")
        step("edges[0]")
        wait_for(published, "Loading: edges[0] ...")
        with progress("Compiling"):
            wait_for(published, "Compiling ...")
        raise KeyError
    assert [update for _, update in published] == [False] + [True] * (len(published) - 1)
    assert published[-1] == (None, True)


def test_short_work_shows_nothing(published, monkeypatch):
    monkeypatch.setattr(module, "_DELAY", 60)
    with progress("Loading") as step:
        step("nodes[0]")
    assert published == []


def test_other_threads_show_nothing(published):
    def work():
        with progress("Compiling"):
            time.sleep(0.1)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert published == []


def test_a_compile_shows_and_a_warm_query_does_not(published, device, monkeypatch):
    import graphreplay as gr

    graph = gr.Graph.from_frames(None, {"src": [1], "dst": [2]}, device=device)
    load = graph._backend.load

    def slow_load(program):
        wait_for(published, "Compiling")
        return load(program)

    gr.cache.clear()
    monkeypatch.setattr(graph._backend, "load", slow_load)
    assert graph.query("MATCH (a) RETURN count(*)").rows() == [(2,)]
    assert published[-1] == (None, True)
    published.clear()
    monkeypatch.setattr(module, "_screen", None)
    assert graph.query("MATCH (a) RETURN count(*)").rows() == [(2,)]
    assert published == []
