"""Random Cypher strings for PyGraphistry, and comparing its row tables with ours."""

import random
import warnings

import numpy as np
import pandas as pd

import graphreplay as gr
from graphreplay.integrations.pygraphistry.support import is_indexed

BINDINGS = ("_node", "_source", "_destination", "_edge", "_point_title")
WORDS = ["ab", "abc", "Ab", "b", "", "é"]
DAYS = ["2024-01-01", "2024-02-29", "2025-06-15"]


def random_frames(seed, size=12):
    """With a hub, parallel edges, self-loops, a dangling edge, and indexes in no order."""
    rng = np.random.default_rng(seed)

    def draw(pool, count, dtype):
        return pd.Series([pool[i] for i in rng.integers(len(pool), size=count)], dtype=dtype)

    ids, count = rng.permutation(size).tolist(), 2 * size + 4
    text = object if seed % 4 == 1 else "string" if seed % 4 == 3 else pd.Series(["x"]).dtype
    nodes = {
        "v": draw(range(4), size, "int64"),
        "type": draw("PQ", size, "category" if seed % 3 == 2 else text),
        "id": ids,
        "score": draw([0.5, 1.5, 2.25, None], size, "float64"),
        "rank": draw([1, 2, 3, None], size, "Int64"),
        "word": draw([*WORDS, None], size, text),
        "flag": draw([True, False], size, "bool"),
        "day": draw([*DAYS, None], size, text),
        "seen": draw([*DAYS, None], size, "datetime64[us]"),
    }
    ends = [*ids, *[0] * 4]
    edges = {
        "src": [0, 0, 1, 0, *draw(ends, 2 * size, "int64")],
        "dst": [1, 1, 1, size, *draw(ends, 2 * size, "int64")],
        "eid": rng.permutation(count),
        "w": draw(range(4), count, "int64"),
        "cost": draw([0.5, 2.0, None], count, "float64"),
        "type": draw("KL", count, text),
    }
    frames = pd.DataFrame(nodes), pd.DataFrame(edges)
    return [frame.set_axis(rng.permutation(len(frame))) for frame in frames]


def random_params(seed):
    rng = random.Random(seed)
    ids = rng.sample(range(13), rng.choice((1, 3, 6)))
    top, word = rng.choice((0, 1, 3, 50)), rng.choice(WORDS)
    return {
        "seed": rng.choice((0, 0, 1, 5, -1)),
        "ids": ids,
        "cut": rng.randrange(5),
        "top": top,
        "word": word,
    }


_CONDITIONS = [
    *("#.v >= $cut", "#.v <> $cut", "#.id IN $ids", "#.score > 1", "#.score IS NULL", "#:P"),
    *("#.rank <= $cut", "#.rank IS NOT NULL", "#.word = $word", "#.word <> $word", "#.flag"),
    *("#.word STARTS WITH 'a'", "#.word CONTAINS $word", "#.word IN ['ab', 'b']", "#.word < 'b'"),
    *("toLower(#.word) = toLower($word)", "#.v + 1 > #.score", "#.day >= '2024-02-01'"),
    *(
        "#.flag = true",
        "size(#.word) > 1",
        "coalesce(#.rank, 0) < 2",
        "(#)-[:K]->()",
        "#.v * 2 = 2",
    ),
]
_VALUES = [
    *("#.id", "#.id", "#.v", "#.word", "#.word", "#.type", "#.score", "#.rank", "#.flag", "#.seen"),
    *(
        "#.day",
        "#.v + 1",
        "#.score * 2",
        "#.score / 2",
        "toUpper(#.word)",
        "size(#.word)",
        "#.v > 1",
    ),
    *(
        "coalesce(#.word, 'none')",
        "coalesce(#.score, 0.5)",
        "abs(#.v - 2)",
        "toFloat(#.v)",
        "#.rank + 1",
    ),
    *("CASE WHEN #.v > 1 THEN 'high' ELSE 'low' END", "substring(#.word, 1)", "sqrt(#.score)"),
    *("#:P", "#.score IS NULL", "toInteger(#.v)"),
    *("sign(#.v)", "CASE WHEN #.score > 1 THEN #.v END", "#.word + 'x'", "'text'"),
]
_AGGREGATES = [
    *("count(*)", "count(*)", "count(#)", "count(DISTINCT #)", "count(#.score)", "sum(#.v)"),
    *(
        "count(DISTINCT #.word)",
        "sum(#.score)",
        "avg(#.v)",
        "avg(#.score)",
        "min(#.v)",
        "max(#.word)",
    ),
    *("max(#.score)", "min(#.seen)", "sum(#.rank)", "collect(#.id)", "collect(DISTINCT #.word)"),
    "size(collect(#.v))",
]
_LINKS = ["-[r]->", "<-[r]-", "-[r]-", "-[r:K]->", "-[:K|L]->", "<-[:L]-", "-[:K]->()-[:L]->"]
_LINKS += ["-->()-->", "-->()<--", "-[*1..2]->", "-[:K*1..2]-", "-[r {w: $cut}]->"]


def random_text(seed):
    rng = random.Random(seed)
    pick = rng.choice

    def of(pool, names):
        return pick(pool).replace("#", pick(names))

    def where(names):
        one, other = (of(_CONDITIONS, names) for _ in range(2))
        forms = ["", "", one, one, f"{one} AND {other}", f"({one} OR {other})", f"NOT {one}"]
        return f" WHERE {chosen}" if (chosen := pick(forms)) else ""

    def returning(names, more=()):
        values = [of(_VALUES, names) if rng.random() < 0.8 else pick(more or names) for _ in "xy"]
        items = pick(
            (
                values[:1],
                values,
                values,
                [values[0], of(_AGGREGATES, names)],
                [of(_AGGREGATES, names)],
            )
        )
        listed = ", ".join(f"{item} AS {name}" for item, name in zip(items, "xy", strict=False))
        order = pick(("x", "x DESC", "y DESC, x", "x, y")[: 2 * len(items)])
        tail = pick(
            (
                "",
                "",
                "",
                f" ORDER BY {order}",
                f" ORDER BY {order} LIMIT $top",
                f" ORDER BY {order} SKIP 1",
            )
        )
        plain = pick((f"{pick(names)}", f"{pick(names)}.id, {pick(names)}.word"))
        distinct = "DISTINCT " * (rng.random() < 0.15)
        return f" RETURN {distinct}{plain if rng.random() < 0.15 else listed + tail}"

    start, link = pick(("(a {id: $seed})", "(a:P)", "(a)")), pick(_LINKS)
    path = f"MATCH {start}{link}{pick(('(b)', '(b)', '(b:Q)'))}{where('ab')}"
    on_edge = ("r.w", "r.cost", "type(r)", "r") if "[r" in link else ()
    onward = pick(("-[:K]->", "<-[:L]-", "-->"))
    count = pick(("count(*)", "count(DISTINCT b)", "sum(b.v)"))
    return pick(
        (
            lambda: f"MATCH {start}{where('a')}{returning('a')}",
            lambda: path + returning("ab", on_edge),
            lambda: path + returning("ab", on_edge),
            lambda: (
                f"MATCH {start}-[:K]->(b), ({pick('ab')}){onward}(c){where('abc')}"
                + returning("abc")
            ),
            lambda: f"MATCH {start}-[:K]->(b) MATCH (b)-[:L]->(c){where('bc')}{returning('abc')}",
            lambda: (
                f"{path} WITH a, {count} AS n{pick(('', ' WHERE n > $cut'))}{returning('a', 'n')}"
            ),
            lambda: (
                f"{path} WITH {pick(('b', 'DISTINCT b'))} MATCH (b){onward}(c){returning('bc')}"
            ),
            lambda: (
                f"{path} WITH a, {count} AS n ORDER BY n DESC LIMIT $top"
                f"{pick(('', f' MATCH (a){onward}(c)'))} RETURN a.id AS x, n"
            ),
            lambda: (
                f"{path} WITH {of(_VALUES, 'ab')} AS x, b.v AS v WHERE v >= $cut "
                "RETURN x, count(*) AS k"
            ),
            lambda: f"MATCH {start} OPTIONAL MATCH (a){onward}(b){where('b')}{returning('ab')}",
            lambda: f"{path} OPTIONAL MATCH (b){onward}(c){where('c')}{returning('bc')}",
            lambda: f"MATCH {start} UNWIND {pick(('$ids', '[1, 2]'))} AS n{returning('a', 'n')}",
            lambda: f"{path} WITH collect(b.id) AS ids UNWIND ids AS x RETURN x",
            lambda: (
                f"{path} RETURN {(value := pick(_VALUES)).replace('#', 'b')} AS x "
                f"{pick(('UNION', 'UNION ALL'))} MATCH (a:Q) RETURN {value.replace('#', 'a')} AS x"
            ),
        )
    )()


def _outcome(g, text, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return g.gfql(text, **options)
        except Exception as error:
            return error


def _cell(value):
    if isinstance(value, list | np.ndarray):
        return str(sorted(map(_cell, value)))
    value = value.item() if isinstance(value, np.generic) else value
    return "null" if pd.isna(value) else repr(value)


def _rows(frame):
    rows = frame.itertuples(index=False) if isinstance(frame, pd.DataFrame) else frame.rows()
    return [tuple(map(_cell, row)) for row in rows]


def compare(g, text, params, device, **options):
    """The reason for falling back, if any, once both answers have proved to be the same."""
    want = _outcome(g, text, params=params, **options)
    with gr.accelerate(device=device) as report:
        got = _outcome(g, text, params=params, **options)
    assert type(got) is type(want), want
    reason = next(iter(report.reasons), None)
    assert not str(reason).startswith("fault"), reason
    if not reason:
        ours, theirs = got._nodes, want._nodes
        assert (type(ours), [*ours.columns]) == (type(theirs), [*theirs.columns])
        assert sorted(_rows(ours)) == sorted(_rows(theirs))
        assert [*ours.dtypes] == [*theirs.dtypes]
        arrange = sorted if is_indexed(g) else list  # its indexes give nodes in another order
        assert arrange(getattr(ours, "index", ())) == arrange(getattr(theirs, "index", ()))
        assert len(got._edges) == 0
        assert [getattr(got, name) for name in BINDINGS] == [getattr(want, n) for n in BINDINGS]
        order = text.partition("RETURN")[2].partition(" ORDER BY ")[2].replace(",", " ").split()
        if keys := [name for name in ours.columns if name in order]:
            assert _rows(ours[keys]) == _rows(theirs[keys])
    return reason
