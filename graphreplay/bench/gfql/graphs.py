"""A generated graph as a PyGraphistry user holds it, in each setting that may be the fastest."""

from __future__ import annotations

from typing import Any

import graphistry
import numpy as np
import pandas as pd

from graphreplay.bench.generators import EdgeList
from graphreplay.common.caching import cached_property

Plotter = Any

PLAIN = "pandas"
INDEXED = "pandas, indexed"


class Graphs:
    """Indexes are built on first use, as that takes many seconds on a large graph."""

    def __init__(self, edges: EdgeList, with_polars: bool) -> None:
        self.plain = _bind(*_frames(edges))
        self.with_polars = with_polars

    @cached_property
    def indexed(self) -> Plotter:
        return self.plain.gfql_index_all()

    @cached_property
    def settings(self) -> dict[str, Plotter]:
        settings = {PLAIN: self.plain, INDEXED: self.indexed}
        if self.with_polars:
            import polars as pl

            g = _bind(pl.from_pandas(self.plain._nodes), pl.from_pandas(self.plain._edges))
            settings |= {"Polars": g, "Polars, indexed": g.gfql_index_all()}
        return settings


def _bind(nodes: Any, edges: Any) -> Plotter:
    return graphistry.edges(edges, "src", "dst").nodes(nodes, "id")


def _frames(graph: EdgeList) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each has an integer, a float and a string property, which every answer must carry."""
    rng, node_count, edge_count = np.random.default_rng(2), graph.node_count, len(graph.sources)

    def words(count: int, *choices: str) -> Any:
        return pd.Series(choices).array.take(rng.integers(0, len(choices), count))

    nodes = {
        "id": np.arange(node_count),
        "age": rng.integers(18, 90, node_count),
        "score": rng.random(node_count),
        "country": words(node_count, "Brazil", "Germany", "India", "Japan", "Kenya"),
    }
    edges = {
        "src": graph.sources,
        "dst": graph.targets,
        "year": rng.integers(2000, 2025, edge_count),
        "amount": rng.random(edge_count) * 1000,
        "kind": words(edge_count, "card", "cash", "transfer"),
    }
    return pd.DataFrame(nodes), pd.DataFrame(edges)
