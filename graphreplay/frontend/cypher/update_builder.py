"""The part of TreeBuilder for the clauses that end an update. Each gives a tuple of changes."""

from __future__ import annotations

from itertools import chain
from typing import Any

from lark import Token

from graphreplay.common.errors import Span
from graphreplay.frontend.cypher import syntax as s

Changes = tuple[s.Change, ...]


class UpdateBuilder:
    def on_update(self, span: Span, clauses: tuple[s.Clause, ...], *changes: Changes) -> s.Update:
        return s.Update(span, clauses, self.on_changes(span, *changes))

    def on_changes(self, span: Span, *changes: Changes) -> Changes:
        return tuple(chain.from_iterable(changes))

    def on_set_property(
        self, span: Span, variable: s.Variable, key: s.Variable, value: Any = None
    ) -> Changes:
        return (
            s.SetProperty(span, variable, key.name, value or s.Literal(span, None, type(None))),
        )

    def on_set_labels(self, span: Span, variable: s.Variable, *labels: s.Variable) -> Changes:
        return tuple(s.SetLabel(span, variable, label.name, True) for label in labels)

    def on_remove_labels(self, span: Span, variable: s.Variable, *labels: s.Variable) -> Changes:
        return tuple(s.SetLabel(span, variable, label.name, False) for label in labels)

    def on_delete(self, span: Span, detach: Token | None, *variables: s.Variable) -> Changes:
        return tuple(s.Delete(variable.span, variable, bool(detach)) for variable in variables)

    def on_create(self, span: Span, word: Token, paths: tuple[s.PathPattern, ...]) -> Changes:
        return tuple(s.Create(path.span, path, word.type == "MERGE") for path in paths)
