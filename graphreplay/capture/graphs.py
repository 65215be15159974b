"""A Program as the definition of a CUDA Graph, whose loops and branches are nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from collections.abc import Sequence as Listed
from dataclasses import dataclass, field, replace
from typing import Any

from cuda.bindings import driver

from graphreplay.capture import recorder
from graphreplay.capture.backend import Recording
from graphreplay.capture.driver import KernelLaunch, Owned, checked
from graphreplay.capture.slow_path import GraphNode, with_slow_path
from graphreplay.codegen.program import (
    BEGIN,
    If,
    Kernel,
    Node,
    ProcedureCall,
    Sequence,
    Switch,
    While,
)

# A further kernel costs about a fifth of what an iteration of a WHILE does. So a body that may
# overrun is unrolled: it stands this often in its loop, and as often before it, so that a short
# search skips the loop.
_UNROLL = 3
_PROGRAMMATIC = 1  # both an edge's type and the port that it leaves by
_KINDS = {
    If: driver.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_IF,
    While: driver.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_WHILE,
    Switch: driver.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_SWITCH,
}
# CUDA 13 gave the call that takes edge data the name of the one that did not.
_add_node = getattr(driver, "cuGraphAddNode_v2", driver.cuGraphAddNode)


def _empty_graph() -> Owned:
    return Owned(checked(driver.cuGraphCreate(0)), driver.cuGraphDestroy)


@dataclass
class GraphBuilder:
    """Builds one graph."""

    context: Any
    launch_of: Callable[[Kernel, list[Any], int], KernelLaunch]
    """How to launch a kernel, given conditions and guard."""
    recordings: Listed[Recording]
    overlaps: bool
    """Whether a kernel may be started while the one before it runs."""
    definition: Owned = field(default_factory=_empty_graph)
    nodes: int = 0

    def conditions(self, count: int) -> list[Any]:
        """Handles, each of which is zero at the start of a launch."""
        arguments = self.definition.handle, self.context, 0, driver.CU_GRAPH_COND_ASSIGN_DEFAULT
        return [checked(driver.cuGraphConditionalHandleCreate(*arguments)) for _ in range(count)]

    def build(self, root: Sequence, conditions: list[Any]) -> None:
        self._chain(self.definition.handle, with_slow_path(list(self._steps(root, conditions))))

    def _chain(self, graph: Any, steps: Iterable[GraphNode]) -> None:
        """Put them in an empty graph, each after the one before."""
        after, previous = list[Any](), None
        for step in steps:
            if isinstance(node := step.node, recorder.Segment):
                child = driver.CUgraph(node.captured.graph)
                added = checked(driver.cuGraphAddChildGraphNode(graph, after, len(after), child))
            elif not isinstance(node, Kernel):
                added = self._conditional(graph, after, node, step.conditions)
            elif self.overlaps and _may_overlap(previous, node):
                added = self.launch_of(node, step.conditions, step.guard).add_to(graph, [])
                _overlap(graph, after, added)
            else:
                added = self.launch_of(node, step.conditions, step.guard).add_to(graph, after)
            after, previous, self.nodes = [added], node, self.nodes + 1

    def _steps(self, node: Node, conditions: list[Any]) -> Iterator[GraphNode]:
        if isinstance(node, Sequence):
            for step in node.steps:
                yield from self._steps(step, conditions)
        elif isinstance(node, ProcedureCall):
            recording = self.recordings[node.number]
            yield from self._steps(recording.root, self.conditions(recording.conditions))
        elif isinstance(node, While) and node.may_overrun:
            unrolled = Sequence(node.body.steps * _UNROLL)
            yield from self._steps(unrolled, conditions)
            yield GraphNode(replace(node, body=unrolled), conditions)
        else:
            yield GraphNode(node, conditions)

    def _conditional(
        self, graph: Any, after: list[Any], step: Switch | If | While, conditions: list[Any]
    ) -> Any:
        bodies = step.arms if isinstance(step, Switch) else (step.body,)
        node = driver.CUgraphNodeParams()
        node.type = driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
        own = node.conditional
        own.type = _KINDS[type(step)]
        own.handle, own.size, own.ctx = conditions[step.condition], len(bodies), self.context
        edges = [driver.CUgraphEdgeData() for _ in after]  # the bindings for CUDA 12 insist
        added = checked(_add_node(graph, after, edges, len(after), node))
        for inner, body in zip(own.phGraph_out, bodies, strict=True):
            self._chain(inner, self._steps(body, conditions))
        return added


def _may_overlap(first: Node | None, second: Kernel) -> bool:
    """Only generated kernels call `await_previous`, and may read the argument block before that."""
    return type(first) is type(second) is Kernel and first != BEGIN


def _overlap(graph: Any, after: list[Any], node: Any) -> None:
    edge = driver.CUgraphEdgeData()
    edge.type = edge.from_port = _PROGRAMMATIC
    checked(driver.cuGraphAddDependencies(graph, after, [node], [edge], 1))
