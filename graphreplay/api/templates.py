"""Sharing plans among texts that differ only in their literals.

Such texts have one *template*. From the second on, planning is traced (`plan/tracing.py`), and the
plan serves each later text that has the same pinned literals and passes the trace's guards.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache

from graphreplay.common.errors import QueryError, held_warnings
from graphreplay.common.limits import bounded_depth
from graphreplay.frontend.cypher.binder import parameters_of
from graphreplay.frontend.cypher.literals import Literals, literals_of
from graphreplay.frontend.cypher.syntax import Statement
from graphreplay.frontend.cypher.tracing import parse_traced
from graphreplay.plan.tracing import Trace
from graphreplay.runtime.compiled import CompiledQuery

_REMEMBERED = 1024


@dataclass(eq=False, slots=True)
class _Template:
    """Threads may overwrite each other's changes, which only costs another compile."""

    is_known: bool = False
    parameters: tuple[str, ...] | None = None
    """Set once it is known that every text of this template parses, and has these."""
    pinned: tuple[int, ...] = ()
    """The literals that any of its plans has pinned."""


@dataclass(slots=True)
class _Entry:
    plan: tuple[CompiledQuery, Trace] | None = None


_Entries = Callable[..., _Entry]


class Templates:
    """Those of one graph."""

    def __init__(self) -> None:
        self._template = lru_cache(_REMEMBERED)(lambda template: _Template())
        self.forget_plans()

    def forget_plans(self) -> None:
        """The cache is replaced, so that a thread which is still planning fills the old one."""
        self.entry: _Entries = lru_cache(_REMEMBERED)(lambda *key: _Entry())

    def match(self, text: str) -> TemplateMatch | None:
        """None unless an earlier text had the same template."""
        if not isinstance(text, str) or not (literals := literals_of(text)):
            return None
        template = self._template(literals.template)
        was_known, template.is_known = template.is_known, True
        return TemplateMatch(self, template, text, literals) if was_known else None


@dataclass(slots=True)
class TemplateMatch:
    """A text whose template is known."""

    templates: Templates
    template: _Template
    text: str
    literals: Literals

    def known(self, variant: Hashable) -> CompiledQuery | None:
        """An earlier text's plan, if one suits. `variant` is all else that decides a plan."""
        plan = self._entry(self.templates.entry, variant, self.template.pinned).plan
        return self._with_own_literals(*plan) if plan else None

    def compiled(
        self, variant: Hashable, compile_: Callable[[Statement], CompiledQuery]
    ) -> CompiledQuery | None:
        """A known plan, or a new one for later texts too. None if it could serve no other."""
        template, entries = self.template, self.templates.entry
        if compiled := self.known(variant):
            return compiled
        if len(template.pinned) == len(self.literals.tokens):
            return None
        if not (plan := self._traced(compile_)):
            return None
        template.pinned = pinned = tuple(sorted(plan[1].pinned.union(template.pinned)))
        self._entry(entries, variant, pinned).plan = plan
        return self._with_own_literals(*plan)

    def _entry(self, entries: _Entries, variant: Hashable, pinned: tuple[int, ...]) -> _Entry:
        pinned_tokens = map(self.literals.tokens.__getitem__, pinned)
        return entries(self.template, variant, pinned, *pinned_tokens)

    def _with_own_literals(self, compiled: CompiledQuery, trace: Trace) -> CompiledQuery | None:
        values = trace.replay(self.literals.values)
        return None if values is None else compiled.with_constants(values, self.text)

    def _traced(
        self, compile_: Callable[[Statement], CompiledQuery]
    ) -> tuple[CompiledQuery, Trace] | None:
        """Errors and warnings quote the text, as host operators may, so those are not shared."""
        try:
            with bounded_depth(), held_warnings() as warnings:
                syntax = parse_traced(self.text, self.literals)
                compiled = compile_(syntax.statement)
        except QueryError:
            return None
        if syntax.suits_any_literals and compiled.runner and not warnings:
            self.template.parameters = tuple(parameters_of(syntax.statement))
            return compiled, syntax.trace
        self.template.pinned = tuple(range(len(self.literals.tokens)))
        return None
