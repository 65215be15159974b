"""Statistics drawn at random, so that tiny graphs get every plan that a large one might."""

import random
from dataclasses import dataclass

from graphreplay.storage.statistics import Statistics


@dataclass(frozen=True)
class MadeUp:
    """For `tuned(statistics=...)`."""

    seed: int

    def __call__(self, store):
        return _Drawn(store, self.seed)


class _Drawn(Statistics):
    def __init__(self, store, seed):
        super().__init__(store)
        self._seed = seed

    def _draw(self, values, *about):
        return random.Random(repr((self._seed, values, about))).choice(values)

    def size(self, tables):
        return sum(self._draw([3, 1000, 300_000], table) for table in tables) or 1

    def edge_count(self, adj_lists):
        return sum(self._draw([1000, 10**6, 10**8], adj_list.edge_table) for adj_list in adj_lists)

    def match_rate(self, tables, name):
        return self._draw([1e-6, 1e-3, 0.5], tables, name)

    def edge_table_size(self, tables):
        return sum(self._draw([1000, 10**6, 10**8], table) for table in tables) or 1

    def edge_match_rate(self, tables, name):
        return self._draw([1e-6, 1e-3, 0.5], "edges", tables, name)

    def has_few_values(self, entity, name):
        return bool(entity.tables) and self._draw([True, True, False], entity, name)

    def is_category(self, entity, name):
        return self._draw([True, True, False], "category", entity, name)

    def sample(self, entity, name, type_):
        """The true one, none, or a few of its values over and over, of which all or none pass."""
        sample = super().sample(entity, name, type_)
        values = self._draw([None, 0, 1, 3], entity, name)
        if sample is None or values is None:
            return sample
        return sample.take([row % values for row in range(512)]) if values else None

    def most_edges(self, adj_lists):
        return self._draw([1, 10, 1000, 10**6, 10**6], adj_lists)

    def degree_after(self, arrival, adj_lists):
        return self._draw([0.5, 3, 1000, 10**6], arrival, adj_lists)
