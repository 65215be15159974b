"""Recognising lists of a path's nodes or relationships, and sums of its lengths, in expressions.

A *position* counts nodes and relationships alike from the left, so nodes have the even ones.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from graphreplay.common.types import INTEGER
from graphreplay.plan.analysis import substituted
from graphreplay.plan.expressions import Call, Const, Expr, Field, Loop, LoopKind, Op, Var
from graphreplay.plan.patterns import Link

Linear = Counter[Var | None]
"""A sum, as the coefficient of each variable. That of None is the constant."""

_FAR = 2**62


@dataclass(frozen=True)
class PathList:
    """Every `stride`th element of some links, from position `first` to `margin` before the end."""

    links: tuple[Var, ...]
    """Each by its edge."""
    first: int
    margin: int
    stride: int = 2
    segment: int | None = None
    """For a group variable, the one segment that it covers."""
    is_sliced: bool = False
    item: Callable[[Expr], Expr] = lambda element: element
    """What the list holds for an element."""

    @property
    def extra(self) -> int:
        """Its size, less the number of strides in what it covers."""
        return 1 - (self.first + self.margin) // self.stride


def plus(a: Linear, b: Linear, factor: int = 1) -> Linear:
    sums = {key: a[key] + factor * b[key] for key in (*a, *b)}
    return Counter({key: value for key, value in sums.items() if value})


def constant(total: Linear | None) -> int | None:
    return total[None] if total is not None and total.keys() <= {None} else None


class PathLists:
    """For the links of one Match, given what the columns after it stand for."""

    def __init__(self, links: Iterable[Link], definitions: Mapping[Var, Expr]) -> None:
        self.links, self._definitions = {link.edge: link for link in links}, definitions

    def resolved(self, expr: Expr) -> Expr:
        while isinstance(expr, Var) and expr in self._definitions:
            expr = self._definitions[expr]
        return expr

    def list_of(self, expr: Expr) -> PathList | None:
        match self.resolved(expr):
            case Call(op=Op.NODES, args=(path,)):
                links = self._links_of(Field(path, 1, path.type))
                return PathList(links, 0, 0) if links else None
            case Call(op=Op.STRIDE, args=(items, _, Const() as offset, Const() as step, count)):
                return (whole := self.list_of(items)) and self._group(whole, offset, step, count)
            case Call(op=Op.SLICE, args=(items, start, end)):
                return (whole := self.list_of(items)) and self._slice(whole, start, end)
            case Loop(kind=LoopKind.LIST, where=None) as loop if whole := self.list_of(loop.items):
                inner = whole.item
                return replace(whole, item=lambda x: substituted(loop.body, {loop.item: inner(x)}))
        return PathList(links, 1, 1) if (links := self._links_of(expr)) else None

    def _links_of(self, edges: Expr) -> tuple[Var, ...]:
        match self.resolved(edges):
            case Field(record=record, index=1):
                path = self.resolved(record)
                is_path = isinstance(path, Call) and path.op is Op.MAKE
                return self._links_of(path.args[1]) if is_path else ()  # type: ignore[union-attr]
            case Call(op=Op.CONCATENATE, args=(left, right)):
                a, b = self._links_of(left), self._links_of(right)
                return a + b if a and b and self._are_joined(a[-1], b[0]) else ()
            case Call(op=Op.MAKE, args=(Var() as edge,)) if edge in self.links:
                return (edge,)
            case Var() as var:
                runs = ((edge, link.var_length) for edge, link in self.links.items())
                return tuple(edge for edge, run in runs if run and run.edges == var)
        return ()

    def _are_joined(self, a: Var, b: Var) -> bool:
        return self.links[a].right == self.links[b].left

    def _group(self, whole: PathList, offset: Const, step: Const, count: Expr) -> PathList | None:
        run = self.links[whole.links[0]].var_length
        assert run
        number = [segment.count for segment in run.segments].index(count)  # type: ignore[arg-type]
        first, stride = whole.first + 2 * offset.value, 2 * step.value
        is_whole = stride == 2 and not run.joints
        return PathList(whole.links, first, stride - first, stride, None if is_whole else number)

    def _slice(self, whole: PathList, start: Expr, end: Expr) -> PathList | None:
        skipped, stop = constant(self.linear(start)), self.linear(end)
        if skipped is None or skipped < 0 or stop is None:
            return None
        dropped = constant(plus(self.size(whole), stop, -1))
        if (fixed := constant(stop)) is not None:
            dropped = -fixed if fixed < 0 else 0 if fixed >= _FAR else None
        # A computed end that fell below zero would count from the back.
        elif dropped is not None and (whole.is_sliced or not 0 <= dropped <= whole.extra + 1):
            return None
        if dropped is None:
            return None
        first, margin = whole.first + skipped * whole.stride, whole.margin + dropped * whole.stride
        return replace(whole, first=first, margin=margin, is_sliced=True)

    def strides(self, items: PathList) -> Linear:
        """How many strides there are in what a list covers."""
        runs = [self.links[edge].var_length for edge in items.links]
        if runs[0] and items.segment is not None:
            return Counter([runs[0].segments[items.segment].count])
        return Counter(run.length if run else None for run in runs)

    def size(self, items: PathList) -> Linear:
        return plus(self.strides(items), Counter({None: items.extra}))

    def linear(self, expr: Expr) -> Linear | None:
        match self.resolved(expr):
            case Var() as var if var.type is INTEGER:
                return Counter([var])
            case Const() as number if number.type is INTEGER:
                return plus(Counter(), Counter({None: number.value}))
            case Call(op=Op.SIZE, args=(items,)):
                found = self.list_of(items)
                return self.size(found) if found and not found.is_sliced else None
            case Call(op=Op.ADD | Op.SUBTRACT as op, args=(left, right)) if expr.type is INTEGER:
                if (a := self.linear(left)) is not None and (b := self.linear(right)) is not None:
                    return plus(a, b, 1 if op is Op.ADD else -1)
        return None
