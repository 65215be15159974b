"""A run that is stopped, however rudely, leaves the next one right and as quick as it was."""

import numpy as np
import pytest

import graphreplay as gr
from graphreplay.replay.lane import Lane
from graphreplay.tuning import tuned

SIZE = 12
TRAILS = "MATCH (a {id: 0})-[*1..$hops]->(b) RETURN count(*), count(DISTINCT b)"


@pytest.fixture
def clique(device):
    sources, targets = np.nonzero(~np.eye(SIZE, dtype=bool))
    with tuned(first_rows=4):
        return gr.Graph.from_frames(None, {"src": sources, "dst": targets}, device=device)


def test_an_interrupted_clean_up_is_finished_by_the_next_run(clique, monkeypatch):
    def interrupt(lane):
        raise KeyboardInterrupt

    clique.query(TRAILS, {"hops": 7})
    with monkeypatch.context() as patch:
        patch.setattr(Lane, "abandon_run", interrupt)
        with pytest.raises(KeyboardInterrupt):
            clique.query(TRAILS, {"hops": 40}, timeout=0)
    assert clique.query(TRAILS, {"hops": 2}).rows() == [(11 + 11 * 11, SIZE)]


@pytest.mark.captured
def test_a_timeout_keeps_the_sizes_of_the_last_success(clique):
    clique.query(TRAILS, {"hops": 4})
    with pytest.raises(gr.ResourceError, match="timeout"):
        clique.query(TRAILS, {"hops": 40}, timeout=0.01)
    assert clique.query(TRAILS, {"hops": 4}).stats.launches == 1


@pytest.mark.parametrize("timeout", ["5", -1])
def test_a_timeout_is_a_number_of_seconds(clique, timeout):
    with pytest.raises(ValueError, match="number of seconds"):
        clique.query(TRAILS, {"hops": 1}, timeout=timeout)
