"""Random queries on random graphs give what a brute-force matcher gives.

Compiling is what takes the time. So a test's seed fixes a schema and a query, and Hypothesis
varies, and shrinks, what needs no new kernels: the rows, the parameters and the tuning.
GRAPHREPLAY_TEST_SCALE=10 runs ten times as many queries.
"""

import random

import pytest
from hypothesis import given
from support import worked_queries
from support.comparison import check
from support.random_pipelines import random_pipeline
from support.random_queries import random_query
from support.random_schemas import random_schema
from support.strategies import SCALE, TUNINGS, graphs, parameter_sets, seeded

pytestmark = [pytest.mark.many_shapes, pytest.mark.filterwarnings("ignore:There is no")]


@pytest.mark.parametrize("seed", range(10 * SCALE))
def test_random_query(device, seed):
    rng = random.Random(seed)
    schema = random_schema(rng)
    query, choices = random_query(rng, schema)
    # Tiny buffers need the chunked form, which doubles the compiling.
    tunings = TUNINGS["tiny"] if seed % 2 else TUNINGS["default"] | TUNINGS["shuffled"]

    @seeded(15)
    @given(graphs(schema), parameter_sets(choices, 6), tunings)
    def agrees(graph, sets, tuning):
        in_turns = {"batch_rows": 8} if seed % 3 == 1 else {}
        check(graph, query, sets, device, tuning | in_turns, as_tasks=bool(in_turns))

    agrees()


@pytest.mark.parametrize("seed", range(4 * SCALE))
def test_random_nested_subqueries(device, seed):
    query = random_pipeline(random.Random(seed))
    worked_queries.check(query, device, chunked=worked_queries.is_chunked(seed))
