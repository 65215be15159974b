"""What the text of a query compares each of its parameters with.

This reads common forms only, and does not need the query to be one that the engine accepts.
A parameter in any other form has no Use.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

_NODE = re.compile(r"\(\s*(\w*)\s*(?::\s*(\w+)[\w\s:|&]*)?(?:\{([^{}]*)\}\s*)?\)")
_LINK = re.compile(r"\s*<?-\s*\[\s*\w*\s*:([\w\s:|]+)\]\s*->?\s*")
_TYPES = re.compile(r"-\s*\[\s*\w*\s*:([\w\s:|]+)")
_DECLARED = re.compile(r"[(\[]\s*(\w+)\s*:\s*(\w+)")
_ENTRY = re.compile(r"(\w+)\s*:\s*\$(\w+)")
_RENAMED = re.compile(r"(?:\bWITH|\bUNWIND|,)\s*\$(\w+)\s+AS\s+(\w+)", re.IGNORECASE)
_ELEMENT = re.compile(r"(?<![\w$.])(\w+)\s+IN\s+(\w+\.\w+)", re.IGNORECASE)

_OPERATOR = r"(?P<operator><>|<=|>=|=|<|>|\bIN\b|\b(?:STARTS|ENDS)\s+WITH\b|\bCONTAINS\b)"
_OPERAND = r"(?<![\w$.])(?:(?P<function>\w+)\(\s*)?(?P<operand>\w+(?:\.\w+)?)(?(function)\s*\))"
_PARAMETER = r"\$(?P<parameter>\w+)"
# As look-aheads, so that both halves of `$a <= x < $b` are found.
_COMPARISONS = [
    re.compile(rf"(?={left}\s*{_OPERATOR}\s*{right})", re.IGNORECASE)
    for left, right in ((_OPERAND, _PARAMETER), (_PARAMETER, _OPERAND))
]


@dataclass(frozen=True, slots=True)
class Route:
    """The way through a pattern from the node that another parameter picks."""

    start: str
    hops: tuple[frozenset[str], ...]
    """The relationship types that each hop allows."""


@dataclass(frozen=True, slots=True)
class Use:
    owner: str | None
    """The label or relationship type that has the property, if the text says."""
    property: str
    operator: str = "="
    function: str = ""
    """What is applied to the property first, in lower case."""
    route: Route | None = None


def find_uses(code: str) -> dict[str, Use]:
    """The first use of each parameter. A route's start comes before its end."""
    for parameter, alias in _RENAMED.findall(code):
        code = re.sub(rf"(?<![\w$.]){alias}\b(?!\s*:)", f"${parameter}", code)
    owners = dict(reversed(_DECLARED.findall(code)))
    uses: dict[str, Use] = {}
    for parameter, use in (*_in_patterns(code, owners), *_in_comparisons(code, owners)):
        uses.setdefault(parameter, use)
    return uses


def relationship_types(code: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(_TYPES.findall(code))))


def _in_patterns(code: str, owners: dict[str, str]) -> Iterator[tuple[str, Use]]:
    route, end = None, 0
    for node in _NODE.finditer(code):
        link, end = _LINK.fullmatch(code, end, node.start()), node.end()
        if route and link:
            route = Route(route.start, (*route.hops, frozenset(re.findall(r"\w+", link[1]))))
        else:
            route = None
        variable, label, entries = node.groups("")
        for name, parameter in _ENTRY.findall(entries):
            yield parameter, Use(label or owners.get(variable), name, route=route)
            route = Route(parameter, ())


def _in_comparisons(code: str, owners: dict[str, str]) -> Iterator[tuple[str, Use]]:
    elements: dict[str, str] = dict(_ELEMENT.findall(code))
    for found in (found for form in _COMPARISONS for found in form.finditer(code)):
        operand: str = found["operand"]
        variable, _, name = elements.get(operand, operand).partition(".")
        if name:
            operator, function = " ".join(found["operator"].upper().split()), found["function"]
            use = Use(owners.get(variable), name, operator, (function or "").lower())
            yield found["parameter"], use
