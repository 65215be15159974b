"""A Program as the definition of a CUDA Graph, whose loops and branches are nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from collections.abc import Sequence as Listed
from dataclasses import dataclass, field
from typing import Any

from cuda.bindings import driver
from cuda.core.graph import GraphDefinition

from graphreplay.capture import recorder
from graphreplay.capture.backend import Recording
from graphreplay.capture.driver import checked
from graphreplay.codegen.program import BEGIN, Call, If, Kernel, Node, Sequence, Switch, While

# A further kernel costs about a fifth of what a turn of a WHILE does. So a body that may be run too
# often stands before its loop, which a short search then skips, and several times in it.
_BODIES_BEFORE, _BODIES_IN_A_TURN = 1, 3
_PROGRAMMATIC = 1  # both an edge's type and the port that it leaves by


@dataclass
class Definer:
    """Builds one graph."""

    launch_of: Callable[[Kernel, list[Any]], list[Any]]
    """The configuration, the function and the arguments of a kernel, given the conditions."""
    recordings: Listed[Recording]
    overlaps: bool
    """Whether a kernel may be started while the one before it runs."""
    definition: Any = field(default_factory=GraphDefinition)
    nodes: int = 0

    def conditions(self, count: int) -> list[Any]:
        return [self.definition.create_condition(0) for _ in range(count)]

    def fill(self, graph: Any, body: Sequence, conditions: list[Any]) -> None:
        """Chain the steps of `body` in an empty graph."""
        last, previous = graph, None
        for step, own in self._steps(body, conditions):
            if isinstance(step, recorder.Segment):
                last = last.embed(step.definition)
            elif isinstance(step, Kernel) and self.overlaps and _may_overlap(previous, step):
                last = _overlapping(graph, last, graph.launch(*self.launch_of(step, own)))
            elif isinstance(step, Kernel):
                last = last.launch(*self.launch_of(step, own))
            else:
                last = self._conditional(last, step, own)
            previous, self.nodes = step, self.nodes + 1

    def _steps(self, node: Node, conditions: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
        """Those that become nodes, each with the conditions that it names by number."""
        if isinstance(node, Sequence):
            for step in node.steps:
                yield from self._steps(step, conditions)
        elif isinstance(node, Call):
            recording = self.recordings[node.number]
            yield from self._steps(recording.root, self.conditions(recording.conditions))
        elif isinstance(node, While) and node.may_overrun:
            turn = While(node.condition, Sequence(node.body.steps * _BODIES_IN_A_TURN))
            yield from self._steps(Sequence((*node.body.steps * _BODIES_BEFORE, turn)), conditions)
        else:
            yield node, conditions

    def _conditional(self, last: Any, step: Switch | If | While, conditions: list[Any]) -> Any:
        condition = conditions[step.condition]
        if isinstance(step, Switch):
            node = last.switch(condition, len(step.arms))
            for branch, arm in zip(node.branches, step.arms, strict=True):
                self.fill(branch, arm, conditions)
        elif isinstance(step, If):
            node = last.if_then(condition)
            self.fill(node.then, step.body, conditions)
        else:
            node = last.while_loop(condition)
            self.fill(node.body, step.body, conditions)
        return node


def _may_overlap(first: Node | None, second: Kernel) -> bool:
    """Only generated kernels call `await_previous`, and they may read the frame before they do."""
    return type(first) is type(second) is Kernel and first != BEGIN


def _overlapping(graph: Any, first: Any, second: Any) -> Any:
    edge = driver.CUgraphEdgeData()
    edge.type = edge.from_port = _PROGRAMMATIC
    checked(driver.cuGraphAddDependencies(graph.handle, [first.handle], [second.handle], [edge], 1))
    return second
