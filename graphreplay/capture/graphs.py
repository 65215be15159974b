"""A Program as the definition of a CUDA Graph, whose loops and branches are nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from collections.abc import Sequence as Listed
from dataclasses import dataclass, field, replace
from typing import Any

from cuda.bindings import driver
from cuda.core.graph import GraphDefinition

from graphreplay.capture import recorder
from graphreplay.capture.backend import Recording
from graphreplay.capture.detours import Placed, with_detour
from graphreplay.capture.driver import checked
from graphreplay.codegen.program import BEGIN, Call, If, Kernel, Node, Sequence, Switch, While

# A further kernel costs about a fifth of what a turn of a WHILE does. So a body that may be run too
# often stands several times before its loop, which a short search then skips, and as often in it.
_BODIES = 3
_PROGRAMMATIC = 1  # both an edge's type and the port that it leaves by


@dataclass
class Definer:
    """Builds one graph."""

    launch_of: Callable[[Kernel, list[Any], int], list[Any]]
    """The configuration, the function and the arguments of a kernel, given conditions and gate."""
    recordings: Listed[Recording]
    overlaps: bool
    """Whether a kernel may be started while the one before it runs."""
    definition: Any = field(default_factory=GraphDefinition)
    nodes: int = 0

    def conditions(self, count: int) -> list[Any]:
        return [self.definition.create_condition(0) for _ in range(count)]

    def define(self, root: Sequence, conditions: list[Any]) -> None:
        self._chain(self.definition, with_detour(list(self._steps(root, conditions))))

    def _chain(self, graph: Any, steps: Iterable[Placed]) -> None:
        """Put them in an empty graph, each after the one before."""
        last, previous = graph, None
        for step in steps:
            if isinstance(node := step.node, recorder.Segment):
                last = last.embed(node.definition)
            elif not isinstance(node, Kernel):
                last = self._conditional(last, node, step.conditions)
            elif self.overlaps and _may_overlap(previous, node):
                launch = self.launch_of(node, step.conditions, step.gate)
                last = _overlapping(graph, last, graph.launch(*launch))
            else:
                last = last.launch(*self.launch_of(node, step.conditions, step.gate))
            previous, self.nodes = node, self.nodes + 1

    def _steps(self, node: Node, conditions: list[Any]) -> Iterator[Placed]:
        if isinstance(node, Sequence):
            for step in node.steps:
                yield from self._steps(step, conditions)
        elif isinstance(node, Call):
            recording = self.recordings[node.number]
            yield from self._steps(recording.root, self.conditions(recording.conditions))
        elif isinstance(node, While) and node.may_overrun:
            turn = Sequence(node.body.steps * _BODIES)
            yield from self._steps(turn, conditions)
            yield Placed(replace(node, body=turn), conditions)
        else:
            yield Placed(node, conditions)

    def _conditional(self, last: Any, step: Switch | If | While, conditions: list[Any]) -> Any:
        condition = conditions[step.condition]
        if isinstance(step, Switch):
            node = last.switch(condition, len(step.arms))
            for branch, arm in zip(node.branches, step.arms, strict=True):
                self._chain(branch, self._steps(arm, conditions))
        elif isinstance(step, If):
            node = last.if_then(condition)
            self._chain(node.then, self._steps(step.body, conditions))
        else:
            node = last.while_loop(condition)
            self._chain(node.body, self._steps(step.body, conditions))
        return node


def _may_overlap(first: Node | None, second: Kernel) -> bool:
    """Only generated kernels call `await_previous`, and they may read the frame before they do."""
    return type(first) is type(second) is Kernel and first != BEGIN


def _overlapping(graph: Any, first: Any, second: Any) -> Any:
    edge = driver.CUgraphEdgeData()
    edge.type = edge.from_port = _PROGRAMMATIC
    checked(driver.cuGraphAddDependencies(graph.handle, [first.handle], [second.handle], [edge], 1))
    return second
