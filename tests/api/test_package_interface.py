"""What is public has docstrings and annotations, and a user's type checker sees them."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import graphreplay as gr
from graphreplay.common.caching import cached_property

EXPORTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (gr, gr.cache, gr.capture)
    for name in module.__all__
}
SCRIPT = """
from typing import Any, assert_type

import graphreplay as gr

g = gr.Graph([gr.Nodes({"id": [1]}, labels=["P"], key="id")], device="cpu")
assert_type(gr.Graph.from_frames(None, {"src": [1], "dst": [2]}), gr.Graph)
result = assert_type(g.query("RETURN $n", {"n": 1}, timeout=1), gr.Result)
assert_type(result.rows(), list[tuple[Any, ...]])
assert_type(result.columns, list[str])
assert_type(result.stats.cache_hit, bool)
query = assert_type(g.prepare("RETURN $n"), gr.Prepared)
assert_type(query.many([{"n": 1}])[0], gr.Result)
assert_type(query.submit({"n": 1}).result(), gr.Result)
assert_type(g.gfql([]).nodes, gr.Result)
assert_type(result.draw(color="c", size="s", width="w", layered=True), gr.Drawing)
assert_type(gr.cache.info().hits, int)
with gr.accelerate() as report:
    assert_type(report.accelerated, int)

# Under --strict, each of these comments is itself an error if its line has none.
g.query(1)  # type: ignore[arg-type]
g.query("RETURN 1", mode="fast")  # type: ignore[arg-type]
gr.Grpah  # type: ignore[attr-defined]
"""


def function_of(member):
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return getattr(member, "__func__", member)


def methods(cls):
    """The public ones that are written in this package, and not made by `dataclass`."""
    for name in dir(cls):
        function = function_of(inspect.getattr_static(cls, name))
        is_public = not name.startswith("_") or name.endswith("__")
        if is_public and inspect.isfunction(function):
            source = Path(inspect.unwrap(function).__code__.co_filename)
            if source.is_relative_to(Path(gr.__file__).parent):
                yield name, function


METHODS = {
    f"{home}.{name}": method
    for home, export in EXPORTS.items()
    if inspect.isclass(export)
    for name, method in methods(export)
}


def is_documented(export):
    # A dataclass without a docstring is given its signature as one.
    return bool(export.__doc__) and not export.__doc__.startswith(f"{export.__name__}(")


def lacks_annotations(function):
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
    return signature.empty in [signature.return_annotation, *(p.annotation for p in parameters)]


def test_every_kind_of_method_is_found():
    kinds = ("Graph.query", "Graph.from_frames", "Graph.device", "Graph.record", "Result.__len__")
    assert {f"graphreplay.{name}" for name in kinds} <= METHODS.keys()


def test_everything_public_has_a_docstring():
    """Python says what the special methods do, except a call."""
    public = EXPORTS | {
        name: method
        for name, method in METHODS.items()
        if not name.endswith("__") or name.endswith("__call__")
    }
    assert [name for name, export in public.items() if not is_documented(export)] == []


def test_everything_public_is_annotated():
    functions = {name: f for name, f in (EXPORTS | METHODS).items() if inspect.isfunction(f)}
    assert [name for name, function in functions.items() if lacks_annotations(function)] == []


def test_a_users_script_passes_a_strict_type_check(tmp_path):
    pytest.importorskip("mypy")
    names = [name.replace("graphreplay", "gr", 1) for name in EXPORTS]
    (tmp_path / "script.py").write_text(SCRIPT + "".join(f"reveal_type({n})\n" for n in names))
    # On the module path it counts as installed, so its types are seen only if it has py.typed.
    environment = os.environ | {"PYTHONPATH": str(Path(gr.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={os.devnull}", "script.py"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    revealed = [line.split('"')[1] for line in done.stdout.splitlines() if "Revealed type" in line]
    vague = ("Any", "object", "builtins.object")
    assert [name for name, type_ in zip(names, revealed, strict=True) if type_ in vague] == []
