"""Percentiles by selection, against a sort in Python."""

import math

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.columns import seeded

import graphreplay as gr

TEXT = """MATCH (n) RETURN n.id % $groups AS g, percentileDisc(n.x, $p), percentileCont(n.x, $p),
    percentileDisc(DISTINCT n.x, $p) ORDER BY g"""
INTEGERS = st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3) | st.integers(0, 4000)
FLOATS = st.floats(allow_nan=False, allow_infinity=False, width=32) | st.sampled_from([0.5, 1.5])


def discrete(values, fraction):
    return sorted(values)[max(0, math.ceil(fraction * len(values)) - 1)] if values else None


def continuous(values, fraction):
    if not values:
        return None
    place, ranked = fraction * (len(values) - 1), sorted(map(float, values))
    low, high = math.floor(place), math.ceil(place)
    between = ranked[low] * (high - place) + ranked[high] * (place - low)
    return ranked[low] if low == high else pytest.approx(between, abs=1e-9 * abs(ranked[low]))


@pytest.mark.parametrize(("items", "type_"), [(INTEGERS, pa.int64()), (FLOATS, pa.float64())])
@settings(seeded, max_examples=60)
@given(data=st.data(), p=st.floats(0, 1) | st.just(0.5), groups=st.integers(1, 4))
def test_each_group_gets_its_own(device, items, type_, data, p, groups):
    values = data.draw(st.lists(items | st.none(), min_size=4, max_size=60))
    graph = gr.Graph(
        [gr.Nodes({"id": range(len(values)), "x": pa.array(values, type_)})], device=device
    )
    members = ([x for x in values[g::groups] if x is not None] for g in range(groups))
    assert graph.query(TEXT, {"groups": groups, "p": p}).rows() == [
        (g, discrete(own, p), continuous(own, p), discrete(set(own), p))
        for g, own in enumerate(members)
    ]


def test_many_values_in_each_set_of_a_batch(device):
    text = "UNWIND range(1, $n) AS x RETURN percentileDisc(x * x, $p), percentileCont(-x, $p)"
    sets = {"n": [300_000, 0, 4, 4], "p": [0.5, 0.5, 1.0, None]}
    found = [result.rows() for result in gr.Graph(device=device).prepare(text).many(sets)]
    assert found == [[(150_000**2, -150_000.5)], [(None, None)], [(16, -1.0)], [(None, None)]]
