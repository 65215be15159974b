"""Runs the query cases of `cases/*.txt`. Their format is described in `casefile.py`."""

import re
from functools import partial

import pytest
from support.casefile import all_cases, exact

import graphreplay as gr

pytestmark = [pytest.mark.many_shapes, pytest.mark.quick]


def check(graph, case, run, mode):
    if run.error:
        with pytest.raises(run.error, match=re.escape(run.message)) as caught:
            graph.query(case.text, run.params, mode=mode)
        assert caught.type is run.error
        return
    result = graph.query(case.text, run.params, mode=mode)
    arrange = list if case.ordered else partial(sorted, key=repr)

    def named(rows):
        return [dict(zip(result.columns, row, strict=True)) for row in rows]

    actual = named(arrange(exact(result.rows())))
    expected = named(arrange(exact(run.rows)))
    assert actual == expected, f"{case.text} with {run.params}"


@pytest.mark.filterwarnings("ignore:There is no", "ignore:The types .* do not compare")
@pytest.mark.parametrize("case", list(all_cases()), ids=lambda case: case.name)
def test_case(case, device):
    graph = case.build(device)
    gr.cache.clear()
    # Stale state only shows from the second run, so every run comes round again.
    for mode in ("replay", "replay", "stepped"):
        for run in case.runs:
            check(graph, case, run, mode)
    assert gr.cache.info().misses == case.builds
