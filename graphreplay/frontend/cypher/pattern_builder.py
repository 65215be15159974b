"""Parse tree to syntax tree, for the grammar's rules on patterns."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

from lark import Token

from graphreplay.common.errors import QueryError, Span, UnsupportedError
from graphreplay.frontend.cypher import syntax as s
from graphreplay.plan.patterns import Direction, PathMode, Selector

_MODE = r"(?:(?P<mode>WALK|TRAIL|ACYCLIC|SIMPLE) )?(?:PATHS? )?"
_SELECTORS = {
    f"(?:ALL )?{_MODE}": Selector.ALL,
    f"(?:ANY SHORTEST|ANY|ANY k|SHORTEST k) {_MODE}": Selector.SHORTEST,
    f"ALL SHORTEST {_MODE}": Selector.SHORTEST_GROUPS,
    f"SHORTEST (?:k )?{_MODE}GROUPS? ": Selector.SHORTEST_GROUPS,
}
"""By the words of a path's prefix. Any k paths may as well be the shortest."""


class PatternBuilder:
    def on_path(self, span: Span, variable: Any, prefix: Any, path: s.PathPattern) -> s.PathPattern:
        if variable and path.variable:
            raise UnsupportedError("a path with two names is not supported", span)
        if prefix and path.is_function:
            raise QueryError("a shortest path function takes no selector or path mode", span)
        return replace(path, variable=variable or path.variable, **(prefix or {}))

    def on_path_prefix(self, span: Span, *parts: Any) -> dict[str, Any]:
        words = "".join(f"{part.upper()} " if isinstance(part, Token) else "k " for part in parts)
        wanted = next((part for part in parts if not isinstance(part, Token)), None)
        for pattern, selector in _SELECTORS.items():
            if found := re.fullmatch(pattern, words):
                if found["mode"] == "SIMPLE":
                    raise UnsupportedError("the path mode SIMPLE is not supported", span)
                mode = found["mode"] and PathMode[found["mode"]]
                return {"selector": selector, "wanted": wanted, "mode": mode}
        hint = "Write ANY, ANY SHORTEST, ALL SHORTEST, SHORTEST k or SHORTEST k GROUPS."
        raise QueryError("this is not a path selector", span, hint)

    def on_shortest(self, span: Span, path: s.PathPattern) -> s.PathPattern:
        if len(path.relationships) != 1 or path.relationships[0].group:
            hint = "A selector, such as ANY SHORTEST, takes any pattern."
            raise QueryError("a shortest path needs a pattern with one relationship", span, hint)
        return replace(path, span=span, selector=Selector.SHORTEST, is_function=True)

    def on_all_shortest_paths(self, span: Span, path: s.PathPattern) -> s.PathPattern:
        return replace(self.on_shortest(span, path), selector=Selector.SHORTEST_GROUPS)

    def on_chain(self, span: Span, *parts: s.Element) -> s.PathPattern:
        """A quantified path pattern that has no node beside it gets one."""
        elements: list[Any] = []
        for before, part in pairwise((None, *parts, None)):
            nodes = sum(type(each) is s.Element for each in (before, part))
            if part and nodes == 2:
                raise QueryError("a relationship is missing between two nodes", part.span)
            elements += [s.Element(span)] * (not nodes) + [part] * bool(part)
        return s.PathPattern(span, tuple(elements[::2]), tuple(elements[1::2]))

    def on_step(self, span: Span, link: s.RelationshipPattern, hops: Any) -> s.RelationshipPattern:
        if hops and link.hops:
            raise QueryError("a variable-length relationship cannot be quantified", span)
        return replace(link, span=span, hops=hops) if hops else link

    def on_group(self, span: Span, variable: Any, path: s.PathPattern, where: Any) -> s.PathPattern:
        if path.where and where:
            where = s.Operation(span, "AND", (path.where, where))
        return replace(self.on_path(span, variable, None, path), where=where or path.where)

    def on_quantified(self, span: Span, group: s.PathPattern, hops: Any) -> s.RelationshipPattern:
        if not group.relationships:
            raise QueryError("a quantified path pattern needs a relationship", span)
        if any(link.hops for link in group.relationships):
            raise QueryError("a quantified path pattern cannot hold another quantifier", span)
        if group.variable:
            hint = "Name the whole path, or its relationships."
            raise QueryError("a quantified path pattern cannot have a name", span, hint)
        return s.RelationshipPattern(span, hops=hops, group=group)

    def on_quantifier(self, span: Span, least: Any, most: Any) -> s.Hops:
        return s.Hops(span, least or s.Literal(span, 0, int), most)

    def on_plus_or_star(self, span: Span, sign: Token) -> s.Hops:
        return s.Hops(span, s.Literal(span, int(sign == "+"), int), None)

    def on_exact_quantifier(self, span: Span, count: Any) -> s.Hops:
        return s.Hops(span, count, count)

    def on_node(self, span: Span, *parts: Any) -> s.Element:
        return s.Element(span, *parts)

    def on_link(
        self, span: Span, left: Any, _: Token, detail: Any, __: Token, right: Any
    ) -> s.RelationshipPattern:
        direction = Direction.EITHER
        if bool(left) != bool(right):
            direction = Direction.BACKWARD if left else Direction.FORWARD
        return replace(detail or s.RelationshipPattern(span), span=span, direction=direction)

    def on_detail(
        self, span: Span, variable: Any, types: Any, hops: Any, properties: Any, where: Any
    ) -> s.RelationshipPattern:
        return s.RelationshipPattern(span, variable, types, properties, where, hops=hops)

    def on_hops(self, span: Span, _: Token, least: Any, most: Any) -> s.Hops:
        return s.Hops(span, least, most)

    def on_exact_hops(self, span: Span, _: Token, count: Any) -> s.Hops:
        return s.Hops(span, count, count)

    def on_labels(self, span: Span, *parts: s.Labels) -> s.Labels:
        return s.LabelOperation(span, "&", parts) if len(parts) > 1 else parts[0]

    def on_label(self, span: Span, name: s.Variable) -> s.Label:
        return s.Label(span, name.name)

    def on_any_label(self, span: Span, _: Token) -> s.LabelOperation:
        return s.LabelOperation(span, "%", ())

    def on_dynamic_labels(self, span: Span, sign: Token, names: s.Expression) -> s.DynamicLabels:
        return s.DynamicLabels(span, names, sign.lower() != "$any")
