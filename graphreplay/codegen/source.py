"""Complete translation units: the prelude for a platform, a Program, and on the CPU its driver."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache
from importlib import resources

from graphreplay.codegen import tables
from graphreplay.codegen.program import (
    BLOCKS_PER_SM,
    THREADS,
    If,
    Kernel,
    Node,
    ProcedureCall,
    Program,
    Sequence,
    Switch,
    kernels_of,
)
from graphreplay.common.status import Fault, Halt
from graphreplay.common.zones import OFFSET_BITS
from graphreplay.storage.encodings.primitives import Tag

_SHARED = (
    *("cancel_check", "values", "wide_values", "arithmetic", "buffers", "hash_tables", "lists"),
    *("graph", "var_length_expand", "bidirectional_bfs", "accumulators", "sort", "transfer"),
)
_ARGUMENTS = "ArgumentBlock* arg_block, State* state, const ArgumentBlock* arg_buffer"
_EXPORT = 'extern "C" __attribute__((visibility("default")))'
_RETURN_TO_PYTHON = "  hold_gil({arg_block->launch, state->control});"
_NEEDS = {
    "decimals": ("wide", "conversions"),
    "durations": ("wide", "calendar"),
    "floats": ("conversions",),
    "spatial": ("numbers",),
    "time_text": ("conversions", "durations"),
}
"""The optional headers that must come before another."""
_TABLES = {"casing": tables.case_tables, "floats": tables.powers_of_ten}


def cuda_source(program: Program, names: Iterable[str]) -> str:
    """A unit with the kernels `names`."""
    return _unit(_prelude("cuda"), program, names)


def decisions_source() -> str:
    """A unit with the kernels that decide the loops and branches of users' procedures."""
    return "\n".join([_prelude("cuda"), _optional_header("decisions")])


def cpu_source(program: Program, names: Iterable[str]) -> str:
    """A unit with the kernels `names`. That with the first kernel also has the driver."""
    unit = _unit(_prelude("workers", "cpu"), program, names := list(names))
    return f"{unit}\n{_driver(program)}" if next(iter(program.kernels)) in names else unit


def workers_source() -> str:
    """The unit that every CPU library is linked with."""
    return "\n".join([_enum("Halt", Halt), *map(_read, ("base.h", "workers.h", "workers.cpp"))])


def split(program: Program, count: int) -> list[tuple[str, ...]]:
    """The names of its kernels, in parts that take about as long to compile."""
    parts: list[list[str]] = [[] for _ in range(min(count, len(program.kernels)))]
    for name in sorted(program.kernels, key=lambda name: -len(program.kernels[name])):
        min(parts, key=lambda part: sum(len(program.kernels[n]) for n in part)).append(name)
    return [*map(tuple, parts)]


def _unit(prelude: str, program: Program, names: Iterable[str]) -> str:
    headers = map(_optional_header, dict.fromkeys(_with_needs(program.headers)))
    return "\n".join(
        [prelude, *headers, program.declarations, *(program.kernels[n] for n in names)]
    )


def _with_needs(headers: Iterable[str]) -> Iterator[str]:
    for header in headers:
        yield from (*_with_needs(_NEEDS.get(header, ())), header)


def _driver(program: Program) -> str:
    """Exports `run`, which is the whole Program, and `step`, which is one kernel by its number."""
    wide = {kernel.name for kernel in kernels_of(program.root) if kernel.wide}
    first, *rest = names = list(program.kernels)
    lines = [
        f"KERNEL({first}, ArgumentBlock);",
        *(f"KERNEL({name}, const ArgumentBlock);" for name in rest),
        f"enum Kernel {{ {', '.join(f'RUN_{name}' for name in names)} }};",
        f"static const bool WIDE[] = {{{', '.join(str(int(name in wide)) for name in names)}}};\n",
        f"static void call({_ARGUMENTS}, u64 kernel) {{",
        "  switch (kernel) {",
        *(f"    case RUN_{name}: return {name}(arg_block, state, arg_buffer);" for name in names),
        "  }",
        "}\n",
        f"static __attribute__((noinline)) void launch({_ARGUMENTS}, u64 kernel) {{",
        "  run_kernel({call, arg_block, state, arg_buffer, kernel, WIDE[kernel]});",
        "}\n",
        f"{_EXPORT} void run({_ARGUMENTS}) {{",
        *_statements(program.root, "  "),
        _RETURN_TO_PYTHON,
        "}\n",
        f"{_EXPORT} void step({_ARGUMENTS}, u64 kernel) {{",
        "  launch(arg_block, state, arg_buffer, kernel);",
        _RETURN_TO_PYTHON,
        "}\n",
    ]
    return "\n".join(lines)


def _statements(node: Node, indent: str) -> Iterator[str]:
    if isinstance(node, Kernel):
        yield f"{indent}launch(arg_block, state, arg_buffer, RUN_{node.name});"
    elif isinstance(node, ProcedureCall):
        function = f"arg_block->call_buffers[{node.number}].function"
        yield f"{indent}call_python({{arg_block->launch, state->control}}, {function});"
    elif isinstance(node, Sequence):
        for step in node.steps:
            yield from _statements(step, indent)
    elif isinstance(node, Switch):
        yield f"{indent}switch (arg_block->launch.status_buffer->decision) {{"
        for number, arm in enumerate(node.arms):
            yield f"{indent}case {number}:"
            yield from _statements(arm, indent + "  ")
            yield f"{indent}  break;"
        yield f"{indent}}}"
    else:
        keyword = "if" if isinstance(node, If) else "while"
        yield f"{indent}{keyword} (arg_block->launch.status_buffer->decision) {{"
        yield from _statements(node.body, indent + "  ")
        yield f"{indent}}}"


@cache
def _read(name: str) -> str:
    return (resources.files(__package__) / "include" / name).read_text("utf-8")


@cache
def _prelude(*platform: str) -> str:
    shared_with_python = [
        f"constexpr unsigned THREADS = {THREADS}, BLOCKS_PER_SM = {BLOCKS_PER_SM};",
        f"constexpr int OFFSET_BITS = {OFFSET_BITS};",
        _enum("Halt", Halt),
        _enum("Fault", Fault),
        _enum("Tag", Tag, prefix="TAG_"),
    ]
    headers = (_read(f"{name}.h") for name in ("base", *platform, *_SHARED))
    return "\n".join([*shared_with_python, *headers])


def _enum(name: str, members: Iterable[Enum], prefix: str = "") -> str:
    return f"enum {name} {{ {', '.join(f'{prefix}{m.name} = {m.value}' for m in members)} }};"


@cache
def _optional_header(name: str) -> str:
    """A query gets only those that it calls, as they cost compile time."""
    text = _read(f"{name}.h")
    return text.replace("// Tables\n", _TABLES[name]()) if name in _TABLES else text
