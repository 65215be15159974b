"""The long comparison with the brute-force matcher, with tiny buffers and epochs about to wrap.

python tests/differential.py FIRST_SEED QUERIES
"""

import argparse
import random
import warnings

from support import reference
from support.comparison import compare
from support.random_queries import random_query
from support.random_schemas import random_schema
from support.strategies import fill

from graphreplay.runtime.tuning import ALWAYS_HELPED

SETS = 16


def tuning(rng):
    return {
        "first_rows": rng.choice([1, 2]),
        "chunk_rows": rng.choice([2, 4, 8, 1024]),
        "shuffle": rng.choice([0, rng.getrandbits(31), rng.getrandbits(31) + ALWAYS_HELPED]),
    }


def different_sets(rng, choices):
    """The first has no nulls or empty lists, so that the kernels compiled for it serve the rest."""
    filled = {name: [x for x in xs if x not in (None, [])] for name, xs in choices.items()}
    sets = [
        {name: rng.choice(values) for name, values in allowed.items()}
        for allowed in [filled] + [choices] * (SETS - 1)
    ]
    return list({repr(one): one for one in sets}.values())


def pairs_that_agree(seed, graphs, device):
    """One query, on each graph with each of its sets. The first that does not agree raises."""
    rng = random.Random(f"differential {seed}")
    schema = random_schema(rng)
    query, choices = random_query(rng, schema)
    pairs = 0
    for _ in range(graphs):
        graph, cases = fill(schema, rng.choice), []
        for parameters in different_sets(rng, choices):
            try:
                cases.append((parameters, reference.answer(graph, query, parameters)))
            except reference.NoAnswerError:
                continue
        if cases:
            compare(graph, query, cases, device, tuning(rng), epochs_left=rng.randrange(40))
        pairs += len(cases)
    return pairs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("queries", type=int)
    parser.add_argument("--graphs", type=int, default=25, help="for each query")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "There is no")
    total = 0
    for seed in range(given.first_seed, given.first_seed + given.queries):
        total += pairs_that_agree(seed, given.graphs, given.device)
        print(f"seed {seed}: {total:,} pairs agree so far", flush=True)
