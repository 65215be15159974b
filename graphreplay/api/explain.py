"""What `Graph.explain` gives."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from textwrap import indent
from typing import TYPE_CHECKING

from graphreplay.codegen.generate import generate
from graphreplay.codegen.program import describe_steps
from graphreplay.common import hooks, limits
from graphreplay.common.errors import QueryError
from graphreplay.common.hooks import Displayable
from graphreplay.common.types import BOOLEAN, INTEGER, NULL, STRING, ListOf, Type
from graphreplay.optimizer.fragments import Fragment, Placement
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import Call, NamedParam, Op
from graphreplay.plan.operators import Output
from graphreplay.plan.printing import format_operator, format_plan
from graphreplay.runtime.compiled import CompiledQuery
from graphreplay.runtime.steps import Step, host_step, launch_step, program_steps

if TYPE_CHECKING:
    from graphreplay.common.drawing import Drawing

_GUESSES = (INTEGER, STRING, ListOf(INTEGER), ListOf(STRING), BOOLEAN)


class Explanation(Displayable, str):
    """The text of a query's plan and Program. A notebook shows it as a picture."""

    steps: Sequence[Step] = ()
    has_source = False

    def draw(self) -> Drawing:
        """The captured graph as a picture, with its loops and branches."""
        return hooks.formatters().draw(self)


def explain(query: CompiledQuery, with_source: bool) -> Explanation:
    store, device = query.origin.store, query.origin.device

    def sections(placement: Placement, steps: list[Step]) -> Iterator[str]:
        for step in placement:
            if isinstance(step, Fragment):
                program = generate(step.plan, step.parameter_types, batched=False, chunked=False)
                steps.append(launch_step(device, program_steps(program, store)))
                yield _section("Plan", format_plan(step.plan, store))
                yield _section(
                    f"Program, one launch on {device}", list(describe_steps(program.root))
                )
                if with_source:
                    yield _section("Kernels", program.source.splitlines())
            else:
                title = f"Host operator, because {step.reason}" if step.reason else "Values"
                steps.append(host := host_step(step, store, []))
                inner = [text for its in step.inner for text in sections(its, host.steps)]
                yield _section(title, [format_operator(step.operator, store), *inner])

    steps: list[Step] = []
    explanation = Explanation("\n\n".join(sections(query.plan.placement, steps)))
    explanation.steps, explanation.has_source = steps, with_source
    return explanation


def _section(title: str, lines: list[str]) -> str:
    return f"{title}\n" + indent("\n".join(lines), "  ")


def guess_types(
    names: Sequence[str],
    known: Mapping[str, Type],
    plan: Callable[[tuple[Type, ...]], Output],
) -> tuple[Type, ...]:
    """The parameters' types, with a guess for each that is not `known`.

    Null fits anywhere, so the guesses are made one at a time with the rest left null.
    """
    limits.GUESSES.check(len(names) - len(known))
    types = {name: known.get(name, NULL) for name in names}

    def suits(name: str, guess: Type) -> bool:
        try:
            output = plan(tuple((types | {name: guess}).values()))
        except QueryError:
            return False
        compared = [e.args for e in walk(output) if isinstance(e, Call) and e.op is Op.NEVER]
        return NamedParam(name, guess) in walk(output) and NamedParam(name, guess) not in walk(
            compared
        )

    with warnings.catch_warnings(action="ignore"):
        for name in names:
            if name not in known:
                types[name] = next((guess for guess in _GUESSES if suits(name, guess)), INTEGER)
    return tuple(types.values())
