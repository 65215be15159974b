"""A planned query as a tree of steps, which `explain` draws and a profile fills in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from graphreplay.codegen.program import If, Kernel, Node, ProcedureCall, Program, Sequence, While
from graphreplay.optimizer.fragments import HostOperator
from graphreplay.plan.printing import format_operator
from graphreplay.storage.store import Store


@dataclass(eq=False)
class Step:
    """A part of a query. A figure is None where nothing counts it, or nothing has run."""

    kind: Literal["launch", "kernel", "call", "while", "if", "host"]
    name: str
    operators: tuple[str, ...] = ()
    """Those of the plan that it carries out."""
    steps: list[Step] = field(default_factory=list)
    """Those inside it."""
    launches: int | None = None
    """How often it ran. For a loop or a branch, how often its body did."""
    rows_in: int | None = None
    rows_out: int | None = None
    seconds: float | None = None
    """Its time, with that of the steps inside it."""


def walk(steps: Iterable[Step], depth: int = 0) -> Iterator[tuple[Step, int]]:
    """Each step before those inside it, with its depth."""
    for step in steps:
        yield step, depth
        yield from walk(step.steps, depth + 1)


def launch_step(device: str, steps: list[Step]) -> Step:
    return Step("launch", f"Launch on {device}", steps=steps)


def host_step(step: HostOperator, store: Store, inner: list[Step]) -> Step:
    reason = [f"in Python, because {step.reason}"] if step.reason else []
    name = "Host operator" if step.reason else "Values"
    return Step("host", name, (format_operator(step.operator, store), *reason), inner)


def program_steps(program: Program, store: Store) -> list[Step]:
    """A step for each node of a single query's Program, in the same order."""

    def step(node: Node) -> Step:
        if isinstance(node, Kernel):
            operators = program.work[node.name].operators if node.name in program.work else ()
            return Step("kernel", node.name, tuple(format_operator(op, store) for op in operators))
        if isinstance(node, ProcedureCall):
            return Step("call", f"CALL {node.name}")
        assert isinstance(node, While | If)
        if isinstance(node, While):
            return Step("while", "WHILE", steps=steps(node.body))
        return Step("if", "IF", steps=steps(node.body))

    def steps(body: Sequence) -> list[Step]:
        return [*map(step, body.steps)]

    return steps(program.root)
