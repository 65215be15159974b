"""Complete translation units: the prelude for a platform, a Program, and on the CPU its driver."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache
from importlib import resources

from graphreplay.codegen.headers import optional_header
from graphreplay.codegen.program import THREADS, Call, If, Kernel, Node, Program, Sequence, Switch
from graphreplay.codegen.status import Fault, Halt
from graphreplay.storage.layout import Tag

_SHARED = (
    *("values", "arithmetic", "buffers", "lists", "graph"),
    *("search", "meeting", "totals", "sort", "transfer"),
)
_ARGUMENTS = "Frame* frame, State* state, const Frame* inbox"
_RETURN_TO_PYTHON = "  hold_gil({frame->launch, state->control});"


def cuda_source(program: Program, names: Iterable[str]) -> str:
    """A unit with the kernels `names`."""
    return "\n".join(
        [
            _prelude("cuda"),
            *map(optional_header, program.headers),
            program.declarations,
            *map(program.kernels.__getitem__, names),
        ]
    )


def decisions_source() -> str:
    """A unit with the kernels that decide the loops and branches of users' procedures."""
    return "\n".join([_prelude("cuda"), optional_header("decisions")])


def cpu_source(program: Program) -> str:
    """Exports `run`, which is the whole Program, and `step`, which is one kernel by its number."""
    cases = (
        f"    case {number}: {name}(frame, state, inbox); break;"
        for number, name in enumerate(program.kernels)
    )
    driver = [
        f'extern "C" void run({_ARGUMENTS}) {{',
        *_statements(program.root, "  "),
        _RETURN_TO_PYTHON,
        "}\n",
        f'extern "C" void step({_ARGUMENTS}, u64 kernel) {{',
        "  switch (kernel) {",
        *cases,
        "  }",
        _RETURN_TO_PYTHON,
        "}\n",
    ]
    return "\n".join(
        [_prelude("cpu"), *map(optional_header, program.headers), program.source, *driver]
    )


def _statements(node: Node, indent: str) -> Iterator[str]:
    if isinstance(node, Kernel):
        yield f"{indent}{node.name}(frame, state, inbox);"
    elif isinstance(node, Call):
        function = f"frame->exchanges[{node.number}].function"
        yield f"{indent}call_python({{frame->launch, state->control}}, {function});"
    elif isinstance(node, Sequence):
        for step in node.steps:
            yield from _statements(step, indent)
    elif isinstance(node, Switch):
        yield f"{indent}switch (frame->launch.outbox->decision) {{"
        for number, arm in enumerate(node.arms):
            yield f"{indent}case {number}:"
            yield from _statements(arm, indent + "  ")
            yield f"{indent}  break;"
        yield f"{indent}}}"
    else:
        keyword = "if" if isinstance(node, If) else "while"
        yield f"{indent}{keyword} (frame->launch.outbox->decision) {{"
        yield from _statements(node.body, indent + "  ")
        yield f"{indent}}}"


@cache
def _prelude(platform: str) -> str:
    folder = resources.files(__package__) / "include"
    shared_with_python = [
        f"constexpr unsigned THREADS = {THREADS};",
        _enum("Halt", Halt),
        _enum("Fault", Fault),
        _enum("Tag", Tag, prefix="TAG_"),
    ]
    headers = ((folder / f"{name}.h").read_text("utf-8") for name in ("base", platform, *_SHARED))
    return "\n".join([*shared_with_python, *headers])


def _enum(name: str, members: Iterable[Enum], prefix: str = "") -> str:
    return f"enum {name} {{ {', '.join(f'{prefix}{m.name} = {m.value}' for m in members)} }};"
