"""The text of `Graph.explain`."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from graphreplay.codegen.generate import generate
from graphreplay.codegen.program import outline
from graphreplay.plan.printing import format_operator, format_plan
from graphreplay.plan.query import Launch, Route
from graphreplay.storage.store import Store


def explain(route: Route, store: Store, device: str, with_source: bool) -> str:
    def sections(route: Route) -> Iterator[str]:
        for step in route:
            if isinstance(step, Launch):
                program = generate(step.plan, step.parameter_types, batched=False, chunked=False)
                yield _section("Plan", format_plan(step.plan, store))
                yield _section(f"Program, one launch on {device}", list(outline(program.root)))
                if with_source:
                    yield _section("Kernels", program.source.splitlines())
            else:
                title = f"Host operator, because {step.reason}" if step.reason else "Values"
                inner = [text for inner_route in step.inner for text in sections(inner_route)]
                yield _section(title, [format_operator(step.operator, store), *inner])

    return "\n\n".join(sections(route))


def _section(title: str, lines: list[str]) -> str:
    return f"{title}\n" + indent("\n".join(lines), "  ")
