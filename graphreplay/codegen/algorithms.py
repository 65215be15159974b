"""CALL of an algorithm: its steps as kernels and loops, and its rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from graphreplay.codegen.builder import ProgramBuilder, decide
from graphreplay.codegen.cpp import CType, ctype
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import Stream
from graphreplay.codegen.procedures import each_selection
from graphreplay.codegen.program import BufferRole, Node, Sequence, While
from graphreplay.codegen.subqueries import Produce
from graphreplay.common.types import Kind, Record
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var
from graphreplay.plan.procedures import Algorithm, Given, Levels, Once, Repeat, Rows, Steps
from graphreplay.storage.descriptors import Numbering
from graphreplay.storage.projections import KeyRanks

_LINE, _SHARED = CType("algorithms::Line", 64), CType("algorithms::Shared", 256)


def run(
    builder: ProgramBuilder, op: ops.RunProcedure, algorithm: Algorithm, produce: Produce
) -> None:
    """Add the steps that compute it. They serve one set of parameters."""
    builder.headers |= dict.fromkeys(f"algorithms/{x}" for x in ("graph", *algorithm.headers))
    name, shared = builder.name(algorithm.name), builder.counter("algorithm", _SHARED)
    declaration = _declaration(builder, op, algorithm, name, shared)
    builder.computed[op.number] = name, declaration
    with builder.within(builder.root):
        _configure(produce(builder, ops.Start(), frozenset()), op, algorithm, shared)

    given = {*op.given, *["in"] * len(op.projections[1:])}
    kernels = _Kernels(builder, name, declaration, shared, given)
    builder.steps += kernels.nodes(("g.clear",))
    for role, stream, entity in each_selection(builder, op, produce):
        stream.stage.before += declaration
        numbering = "edges" if role == "relationships" else "nodes"
        ordinal = f"{name}.g.{numbering}.ordinal({stream.values[entity].code})"
        stream.emit(f"store({name}.g.chosen_{role} + {ordinal}, true);")
    steps: Steps = ("g.count",) if given & {"nodes", "seeds"} else ()
    if given & {"nodes", "relationships"} or algorithm.is_simple:
        steps += (*_filtering("out"), Given("in", _filtering("in")))
    builder.steps += kernels.nodes((*steps, *algorithm.steps))


def _filtering(way: str) -> Steps:
    return f"g.enqueue_stored_{way}", Once("g.advance"), f"g.filter_{way}"


def _configure(stream: Stream, op: ops.RunProcedure, algorithm: Algorithm, shared: str) -> None:
    for number, (option, setting) in enumerate(zip(algorithm.settings, op.settings, strict=True)):
        value, (least, most) = evaluate(stream, setting).code, option.bounds
        fits = f"{value} >= {least}" + f" && {value} <= {most}" * math.isfinite(most)
        stream.emit(f"if (!({fits})) fail(BAD_SETTING);")
        stream.emit(f"else *({ctype(option.type)}*)({shared}.settings + {number}) = {value};")
    stream.stage.operators.append(op)
    stream.finish()


def _declaration(
    builder: ProgramBuilder, op: ops.RunProcedure, algorithm: Algorithm, name: str, shared: str
) -> list[str]:
    zeroed, unset = (
        builder.buffer(hint, f"the arrays of {algorithm}", BufferRole.ARRAYS, _LINE)
        for hint in ("zeroed", "unset")
    )
    unset.fan_out = 1  # which makes its stride the size of a chunk
    traits = {"simple": algorithm.is_simple, "batches": algorithm.has_batches}
    flags = [*op.roles, *filter(traits.get, traits)]
    numberings = Numbering(op.tables), Numbering(op.edge_tables, Kind.RELATIONSHIP)
    out, *against = (builder.describe(p, "arcs", "algorithms::Projection") for p in op.projections)
    ranks = algorithm.reads_key_ranks and builder.describe(KeyRanks(op.tables), "ranks", "u64")
    faults = f"&{builder.root.rows}.rows->fault" if builder.batched else "nullptr"
    members = [
        f"run, cancel_check, {{run, {faults}, nullptr}}, {name}_pusher, {shared}",
        " | ".join(f"algorithms::{flag.upper()}" for flag in flags) or "0",
        *(f"{{{builder.describe(own, 'tables', 'Extent')}, {len(own)}}}" for own in numberings),
        *(f"*{projection}" for projection in (out, *(against or [out]))),
        f"(const u32*)*{ranks}" if ranks else "nullptr",
        *(f"{{{memory}, 0}}" for memory in (zeroed, unset)),
    ]
    return [
        f"Pusher<algorithms::FrontierRow> {name}_pusher;",
        f"algorithms::Graph {name}_graph{{{', '.join(members)}}};",
        f"const algorithms::{algorithm.struct} {name}{{{name}_graph}};",
    ]


@dataclass(frozen=True)
class _Kernels:
    """What one thread is to do after a step, such as deciding a loop, ends that step's kernel."""

    builder: ProgramBuilder
    name: str
    declaration: list[str]
    shared: str
    given: set[str]

    def nodes(self, steps: Steps, *last: str) -> Iterator[Node]:
        """`last` is what one thread does after them all."""
        pending, tail = "", list[str]()
        for step in self._taken(steps):
            if isinstance(step, Once):
                tail.append(f"{self.name}.{step.method}();")
                continue
            if isinstance(step, str):
                yield from self._kernel(pending, tail)
                pending, tail = step, []
                continue
            loop = self.builder.condition()
            condition = step.advance if isinstance(step, Levels) else step.condition
            more = f"{self.name}.{condition}() && {self.name}.g.goes_on()"
            yield from self._kernel(pending, [*tail, decide(loop, more)])
            pending, tail = "", []
            if isinstance(step, Levels):
                yield While(loop, Sequence((self._levels(step.step, loop, more),)))
            else:
                yield While(loop, Sequence(tuple(self.nodes(step.body, decide(loop, more)))))
        yield from self._kernel(pending, [*tail, *last])

    def _taken(self, steps: Steps) -> Iterator[str | Once | Repeat | Levels]:
        for step in steps:
            if not isinstance(step, Given):
                yield step
            elif step.name in self.given:
                yield from self._taken(step.body)

    def _lines(self, step: str, tail: list[str]) -> list[str]:
        work = [f"{self.name}.{step}();", f"{self.name}.g.end_step();"] if step else []
        ending = [f"when_all_done(run, [&] {{ {' '.join(tail)} }});"] if tail else []
        return [*self.declaration, *work, *ending]

    def _kernel(self, step: str, tail: list[str]) -> Iterator[Node]:
        if step or tail:
            hint = step.rpartition(".")[2] or "decide"
            yield self.builder.kernel(hint, self._lines(step, tail), wide=bool(step))

    def _levels(self, step: str, loop: int, more: str) -> Node:
        body = self._lines(step, [f"if (!(more = {more})) {decide(loop, 'false')}"])
        head = f"take_levels(run, {self.shared}.cursor.window, [&](Run run, bool& more) {{"
        lines = [head, *(f"  {line}" for line in body), "});"]
        return self.builder.kernel(step.rpartition(".")[2], lines, wide=True)


def rows(stream: Stream, op: ops.AlgorithmResult, wanted: frozenset[Var]) -> Stream:
    name, declaration = stream.builder.computed[op.number]
    if declaration[0] not in stream.stage.before:
        stream.stage.before += declaration
    row = stream.define("node", "u32", f"{name}.g.nodes.ordinal({stream.values[op.node].code})")
    stream.drop_if(f"!{name}.g.is_member({row})")
    if op.algorithm.rows is Rows.ANY:
        number = stream.builder.name("row")
        stream.loop(f"u32 {number} = 0; {name}.has_row({(row := f'{row}, {number}')}); ++{number}")
    elif op.algorithm.rows is Rows.AT_MOST_ONE:
        stream.drop_if(f"!{name}.has_row({row})")
    for column, result in zip(op.algorithm.columns, op.results, strict=False):
        if result in wanted:
            heap = f", {stream.builder.heap()}" if isinstance(result.type, Record) else ""
            stream.bind(result, f"{name}.{column.name}({row}{heap})")
    return stream
