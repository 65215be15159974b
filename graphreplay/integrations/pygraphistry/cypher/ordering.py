"""Integers that sort paths as PyGraphistry's joins leave them.

A join keeps the order of its left rows, and within each the order of the edge frame. Undirected
steps list every edge forwards and then backwards, and shorter paths come before longer ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphreplay.integrations.pygraphistry.cypher.query import PathLink
from graphreplay.plan.patterns import Direction
from graphreplay.storage.store import Store


class _Digit(NamedTuple):
    text: str
    radix: int


def path_order(links: Sequence[PathLink], store: Store) -> list[str]:
    """As few sort keys as will hold the order."""
    digits = [_Digit("id(n0)", store.nodes[0].size + 1)]
    for number, link in enumerate(links):
        if link.most > 1:
            digits.insert(0, _Digit(f"size(r{number})", link.most + 1))
        digits += _steps(number, link, store.edges[0].size + 1)
    words = digits[:1]
    for text, radix in digits[1:]:
        high = words[-1]
        if high.radix * radix < 2**63:
            words[-1] = _Digit(f"({high.text} * {radix} + {text})", high.radix * radix)
        else:
            words.append(_Digit(text, radix))
    return [word.text for word in words]


def _steps(number: int, link: PathLink, radix: int) -> Iterator[_Digit]:
    near = f"id(n{number})"
    for step in range(link.most):
        edge = f"r{number}[{step}]" if link.most > 1 else f"r{number}"
        if link.direction is Direction.EITHER:
            source, target = f"id(startNode({edge}))", f"id(endNode({edge}))"
            yield _Digit(f"CASE WHEN {source} <> {near} THEN 1 ELSE 0 END", 2)
            near = f"({source} + {target} - {near})"
        yield _Digit(f"coalesce(id({edge}), 0)" if step else f"id({edge})", radix)
