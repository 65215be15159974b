"""Parsing a text into a syntax tree whose literals record their uses in a trace."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from lark import Token, Tree

from graphreplay.common.errors import Span
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.literals import Literals
from graphreplay.frontend.cypher.parser import parse
from graphreplay.frontend.cypher.tree_builder import TreeBuilder
from graphreplay.plan.tracing import Trace


@dataclass(frozen=True)
class TracedSyntax:
    statement: s.Statement
    trace: Trace
    suits_any_literals: bool
    """Whether the parser read none, so that every text of this template has the same tree."""


def parse_traced(text: str, literals: Literals) -> TracedSyntax:
    trace, places = Trace(literals.values), list(literals.places())
    builder = _TracingTreeBuilder(text, trace, places)
    statement = parse(text, builder)
    trace.pinned.update(builder.unmet.values())
    suits_any_literals = not trace.pinned
    for name in builder.column_names:
        trace.pinned.update(
            n for n, place in enumerate(places) if name.start <= place[0] < name.end
        )
    return TracedSyntax(statement, trace, suits_any_literals)


class _TracingTreeBuilder(TreeBuilder):
    def __init__(self, text: str, trace: Trace, places: list[tuple[int, int]]) -> None:
        super().__init__(text)
        self.trace = trace
        self.unmet = {place: number for number, place in enumerate(places)}
        self.column_names: list[Span] = []

    def build(self, tree: Tree[Token] | Token | None, depth: int = 0) -> Any:
        node = super().build(tree, depth)
        if type(node) in (s.Literal, s.ListLiteral):
            number = self.unmet.pop((node.span.start, node.span.end), None)
            return node if number is None else s.TracedLiteral(node, self.trace, number)
        return node

    def on_sign(self, span: Span, sign: Token, operand: s.Expression) -> Any:
        if not isinstance(operand, s.TracedLiteral):
            return super().on_sign(span, sign, operand)
        signed = super().on_sign(span, sign, operand.untraced)
        if not isinstance(signed, s.Literal):
            return s.Operation(span, str(sign), (operand,))
        number = self.trace.apply(operator.neg, operand.number) if sign == "-" else operand.number
        return s.TracedLiteral(signed, self.trace, number)

    def on_item(self, span: Span, expression: s.Expression, alias: Any) -> s.Item:
        if not alias:
            self.column_names.append(span)
        return super().on_item(span, expression, alias)
