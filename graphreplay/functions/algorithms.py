"""The whole-graph algorithms. Each is an entry here, and a header in codegen/include/algorithms.

`graph.h` there says how a header is written. Steps that start with `g.` are its methods.
"""

from __future__ import annotations

import math
from dataclasses import replace

from graphreplay.common.types import FLOAT, INTEGER, Form, Kind
from graphreplay.plan.procedures import (
    Algorithm,
    Column,
    Given,
    Levels,
    Once,
    Option,
    Repeat,
    Rows,
    Steps,
)

_ADVANCE = Once("g.advance")
_ALL_OUT, _ALL_IN = ("g.enqueue_out", _ADVANCE), ("g.enqueue_in", _ADVANCE)
_SCORE = Column("score", FLOAT)
_TRAVERSAL = ("direction", "weight", "seeds")
_VOTE = ("gather", "rank", "choose")


def _union_find(member: str) -> Steps:
    return f"{member}sample", f"{member}compress", _ADVANCE, f"{member}link"


def _centrality(name: str, for_a_batch: Steps) -> Algorithm:
    return Algorithm(
        name,
        name.title(),
        ("components", "bellman_ford", "centrality"),
        (_SCORE,),
        (
            *_union_find("sources.components."),
            Repeat("sources.seeks_threshold", ("sources.count_sample",)),
            "sources.number",
            Repeat("sources.has_batch", (*for_a_batch, "collect")),
        ),
        _TRAVERSAL,
        (Option("samples", INTEGER, 2**63 - 1, (1, math.inf)),),
        is_simple=name == "betweenness",
        has_batches=True,
    )


_SEARCH = ("sources.start", Levels("sources.search.relax"))
_TRIANGLES = Algorithm(
    "triangles",
    "Triangles",
    ("tables", "triangles"),
    (Column("triangles", INTEGER),),
    (*_ALL_OUT, "orient", "count_in_warps", _ADVANCE, "count_in_blocks"),
    direction="both",
    is_simple=True,
)

ALGORITHMS = (
    Algorithm(
        "pagerank",
        "PageRank",
        ("pagerank",),
        (_SCORE,),
        (
            Given("weight", (*_ALL_OUT, "weigh")),
            *("enqueue_hubs", _ADVANCE, "update"),
            Repeat("is_moving", ("gather", "update")),
        ),
        _TRAVERSAL,
        (
            Option("damping", FLOAT, 0.85, (0, 1)),
            Option("tolerance", FLOAT, 1e-6),
            Option("iterations", INTEGER, 100),
        ),
        reads_in=True,
    ),
    Algorithm(
        "distances",
        "Distances",
        ("bellman_ford", "distances"),
        (Column("distance", FLOAT), Column("path", Form.PATH, is_optional=True, varies=True)),
        (
            "start",
            Levels("relax", "advance"),
            Given("path", ("start_paths", Levels("extend_paths"))),
        ),
        (*_TRAVERSAL, "targets"),
        needs_seeds=True,
        rows=Rows.AT_MOST_ONE,
    ),
    Algorithm(
        "degree",
        "Degree",
        ("degree",),
        (Column("degree", INTEGER, weighted_type=FLOAT),),
        (Given("weight", (*_ALL_OUT, "weigh_out", Given("in", (*_ALL_IN, "weigh_in")))),),
        ("direction", "weight"),
        direction="both",
        keeps_directions_apart=True,
    ),
    Algorithm(
        "components",
        "Components",
        ("components",),
        (Column("component", INTEGER),),
        _union_find(""),
    ),
    Algorithm(
        "scc",
        "StrongComponents",
        ("scc",),
        (Column("component", INTEGER),),
        (
            "find_pivot",
            Repeat("has_round", ("colour", Levels("spread"), "find_roots", Levels("collect"))),
        ),
        ("direction",),
        reads_in=True,
    ),
    Algorithm(
        "kcore",
        "Cores",
        ("cores",),
        (Column("core", INTEGER),),
        ("start", Repeat("has_nodes", ("select", Levels("peel")))),
        direction="both",
        is_simple=True,
    ),
    _TRIANGLES,
    replace(_TRIANGLES, name="clustering", columns=(Column("coefficient", FLOAT),)),
    _centrality("closeness", _SEARCH),
    _centrality(
        "betweenness",
        (
            Given("weight", (*_SEARCH, "enqueue_reached", _ADVANCE, "count_predecessors")),
            "start",
            Levels("count_paths", "next_level"),
            Levels("accumulate", "previous_level"),
        ),
    ),
    Algorithm(
        "labelPropagation",
        "LabelPropagation",
        ("tables", "label_propagation"),
        (Column("community", INTEGER),),
        ("start", _ADVANCE, Repeat("is_changing", (*_VOTE, "relabel"))),
        ("direction", "weight"),
        (Option("iterations", INTEGER, 10),),
        direction="both",
        reads_key_ranks=True,
    ),
    Algorithm(
        "louvain",
        "Louvain",
        ("tables", "louvain"),
        (Column("community", INTEGER, varies=True),),
        (
            Repeat(
                "has_pass",
                (
                    *("start", _ADVANCE, "weigh"),
                    Repeat(
                        "has_level",
                        (
                            Repeat(
                                "has_round",
                                ("select", _ADVANCE, *_VOTE, "move", _ADVANCE, "unsettle"),
                            ),
                            *("measure", _ADVANCE, "allot", "merge", "promote", _ADVANCE),
                            *("compact", "forget_tables"),
                        ),
                    ),
                    *("judge", "keep_if_best", Once("note_best")),
                ),
            ),
        ),
        ("weight",),
        (Option("resolution", FLOAT, 1.0),),
        direction="both",
    ),
    Algorithm(
        "similarity",
        "Similarity",
        ("tables", "similarity"),
        (Column("other", Kind.NODE), _SCORE),
        (
            *("enqueue_seeds", _ADVANCE, "measure", "allot", Once("make_room")),
            Repeat("has_batch", ("admit", _ADVANCE, "turn", _ADVANCE, "count", "select")),
        ),
        ("direction", "seeds"),
        (
            Option("top", INTEGER, 10),
            Option("metric", INTEGER, 0, choices=("jaccard", "overlap", "cosine")),
        ),
        rows=Rows.ANY,
        reads_in=True,
        is_simple=True,
        has_batches=True,
    ),
)
