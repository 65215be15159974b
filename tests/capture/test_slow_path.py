"""A run gives the same answer wherever it leaves the fast path of its graph."""

from itertools import product

import numpy as np
import pytest

import graphreplay as gr
from graphreplay.capture.slow_path import GraphNode, with_slow_path
from graphreplay.codegen.program import If, Kernel, Sequence, While

NOTHING = Sequence(())
SORT, SEARCH = If(0, NOTHING, is_rare=True), While(1, NOTHING, may_overrun=True)
A, B, C, D = (Kernel(name, wide=True) for name in "abcd")


def arranged(*nodes):
    return [
        (step.node, step.guard) for step in with_slow_path([GraphNode(node, []) for node in nodes])
    ]


def test_rare_nodes_come_after_the_last_kernel():
    fast = [(A, 3), (B, 3), (C, 2), (D, 1)]
    slow = [(SEARCH, 0), (C, -2), (SORT, 0), (D, -1)]
    assert arranged(A, B, SEARCH, C, SORT, D) == fast + slow


@pytest.mark.parametrize("usual", [While(2, NOTHING), If(2, NOTHING)], ids=["loop", "branch"])
def test_nothing_is_moved_past_a_node_that_is_usually_taken(usual):
    unmoved = [(A, 0), (SEARCH, 0), (B, 0), (usual, 0)]
    rest = [(C, 2), (D, 1), (SORT, 0), (D, -1)]
    assert arranged(A, SEARCH, B, usual, C, SORT, D) == unmoved + rest


def test_a_program_with_no_such_node_has_no_slow_path():
    assert arranged(A, B) == [(A, 1), (B, 1)]


def test_each_mix_of_short_and_long_steps(device):
    """A level of 700 edges is too wide for one block, and 1,500 rows are too many for one tile."""
    width, depth = 700, 12
    ids = np.arange(width * depth)
    edges = {"src": ids[:-width], "dst": ids[width:]}
    query = gr.Graph.from_frames({"id": ids}, edges, device=device).prepare(
        """
        MATCH (a) WHERE a.id < $sorted
        WITH a ORDER BY a.id LIMIT $starts
        MATCH (a)-[*1..$hops]->(b)
        RETURN b.id ORDER BY b.id DESC
        """
    )
    for rows, starts, hops in 2 * list(product((width, 1500), (3, width), (1, 10))):
        expected = [(width * hop + start,) for hop in range(1, hops + 1) for start in range(starts)]
        assert query({"sorted": rows, "starts": starts, "hops": hops}).rows() == expected[::-1]
