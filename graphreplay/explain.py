"""The text of `Graph.explain`."""

from __future__ import annotations

from textwrap import indent

from graphreplay.codegen.generate import generate
from graphreplay.codegen.program import outline
from graphreplay.plan.printing import format_plan
from graphreplay.plan.query import Query
from graphreplay.storage.store import Store


def explain(query: Query, store: Store, device: str, with_source: bool) -> str:
    types = tuple(slot.type for slot in query.slots)
    program = generate(query.plan, types, batched=False, chunked=False)
    sections = {
        "Plan": format_plan(query.plan, store),
        f"Program, one launch on {device}": list(outline(program.root)),
        "Kernels": program.source.splitlines() if with_source else [],
    }
    return "\n\n".join(
        f"{title}\n" + indent("\n".join(lines), "  ") for title, lines in sections.items() if lines
    )
