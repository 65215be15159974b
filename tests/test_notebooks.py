"""The notebooks run on the CPU, and show what their text says."""

import json
import os
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "notebooks"

# For each notebook: how many cells draw, how many plot, and patterns that its outputs hold.
EXPECTED = {
    "quick-start": (
        3,
        0,
        [
            r"Eli +Oslo\nFay +Nairobi\n2 rows · .* on cpu · cache hit",
            r"Bo +Planner +27",
            r"\(Gus\).*\(Ada\).*\(Bo\).*\(Di\).*\(Storage\)",
            "10 nodes and 15 relationships",
        ],
    ),
    "fraud": (
        2,
        0,
        [
            r"2024-03-01 +51036 +96431437\.96 ",
            r"community \(integer\)",
            "Found 6 of 6 rings, and 0 others",
            "It is the organiser",
            "25 nodes and 30 relationships",
            r"payments, with \$16\.50 in fees",
            "Found 7 of 7 rings, and 0 others",
            r"2024-04-01 [\d:]+-04:00 .*\n.* 7 rows · .* cache hit",
        ],
    ),
    "pygraphistry": (
        1,
        0,
        [
            "10 accelerated, 0 fell back",
            "All 10 answers are equal",
            "graphreplay on cpu",
            "10 accelerated, 1 fell back",
            r"Before: [1-9]\d* logins\s+After: 0 logins",
        ],
    ),
    "capture-and-replay": (
        2,
        3,
        [
            "WHILE, 4 iterations",
            "IF, not taken",
            "Cache: 2 of",
            r"stepped: 1,0\d\d",
            "replay: 1\n",
        ],
    ),
}


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Runs a notebook in an empty folder, with this interpreter and this checkout."""
    kernel, folder = tmp_path / "kernels" / "under-test", tmp_path / "folder"
    kernel.mkdir(parents=True)
    folder.mkdir()
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "Under test", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    # On a new machine, Matplotlib's first import may say on stderr that it is listing fonts.
    pytest.importorskip("matplotlib.font_manager")

    def execute(notebook):
        NotebookClient(notebook, kernel_name=kernel.name, timeout=300).execute(cwd=folder)
        assert not [*folder.iterdir()]
        return notebook

    return execute


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def check_outputs(notebook, drawings, plots, patterns):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    shown = [output.data for output in outputs if "data" in output]
    assert sum("<svg" in data.get("text/html", "") for data in shown) == drawings
    assert sum("image/png" in data for data in shown) == plots
    text = "".join(o.get("text") or o.data.get("text/plain", "") + "\n" for o in outputs)
    for pattern in patterns:
        assert re.search(pattern, text), f"{pattern!r} is not in:\n{text}"


def test_every_notebook_is_tested():
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == EXPECTED.keys()


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.captured  # in its own process, from which compute-sanitizer does not hide the GPU
def test_a_notebook_runs(name, execute):
    check_outputs(execute(read(name)), *EXPECTED[name])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_notebook_is_stored_with_its_outputs(name):
    notebook = read(name)
    nbformat.validate(notebook)
    check_outputs(notebook, *EXPECTED[name][:2], patterns=[])
    stored = nbformat.writes(notebook)
    assert len(stored) < 300_000
    assert not re.search(r"[ \"'>]/(home|root|tmp|Users)/", stored)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    for link in re.findall(r"\]\(([^)#]+)", prose):
        assert (FOLDER / link).is_file()
