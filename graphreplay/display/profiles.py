"""A profile as a table and as a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphreplay.common.drawing import Drawing
from graphreplay.common.text import counted, duration, visible
from graphreplay.display.flow import HEADERS, draw_steps, figures, title
from graphreplay.display.page import Cell, Line, Page, TextTable
from graphreplay.results.subgraph import Subgraph, subgraph_data
from graphreplay.runtime.steps import Step, walk

if TYPE_CHECKING:
    from graphreplay.runtime.profiling.profile import Profile


def draw_profile(profile: Profile[Any]) -> Drawing:
    return draw_steps(profile.steps, _summary(profile))


def profile_text(profile: Profile[Any]) -> str:
    rows = [
        [
            Cell("  " * depth + title(step)),
            *(Cell(text, is_number=True) for text in figures(step)),
            Cell(_operators(step)),
        ]
        for step, depth in walk(profile.steps)
    ]
    return Page([TextTable(["Step", *HEADERS, "Operators"], rows), Line(_summary(profile))]).text()


def _operators(step: Step) -> str:
    if step.kind == "host":
        return visible(", ".join(" ".join(text.split()) for text in step.operators), 100)
    return ", ".join(text.split()[0] for text in step.operators)


def _summary(profile: Profile[Any]) -> str:
    answer = profile.result
    if isinstance(answer, Subgraph) and (data := subgraph_data(answer)).rows is None:
        nodes, edges = data.selection.nodes.entities, data.selection.edges.entities
        size = f"{counted(len(nodes), 'node')}, {counted(len(edges), 'edge')}"
    else:
        size = counted(len(answer.nodes if isinstance(answer, Subgraph) else answer), "row")
    seconds = sum(step.seconds or 0 for step in profile.steps)
    facts = [size, f"{duration(seconds)} on {answer.stats.device}, one kernel at a time"]
    if profile.retries:
        facts.append(f"after {counted(profile.retries, 'attempt')} in which buffers grew")
    elif not answer.stats.cache_hit:
        facts.append("a first run, which is slower")
    return " · ".join(facts)
