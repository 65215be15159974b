"""Plans that are optimised by statistics: that they are chosen, and give the same answers."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from support.made_up_statistics import MadeUp
from support.strategies import SCALE

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

pytestmark = [pytest.mark.many_shapes, pytest.mark.filterwarnings("ignore:There is no")]


def small_graph(device, **tuning):
    """It has self-loops, parallel relationships, nulls, and types that join several tables."""
    rng = random.Random(5)

    def nodes(ids, *labels):
        columns = {
            "id": list(ids),
            "k": [rng.choice([0, 1, 2, None]) for _ in ids],
            "s": [rng.choice(["", "é", "long enough", None]) for _ in ids],
            "x": [rng.choice([0.0, -0.0, 1.5, float("nan"), None]) for _ in ids],
        }
        return gr.Nodes(pa.table(columns), labels)

    def edges(type_, count, sources, targets):
        ends = {"src": rng.choices(sources, k=count), "dst": rng.choices(targets, k=count)}
        return gr.Edges(pa.table({**ends, "w": rng.choices([0, 1], k=count)}), type_)

    a, b = range(6), range(10, 15)
    with tuned(**tuning):
        return gr.Graph(
            [nodes(a, "A", "N"), nodes(b, "B", "N"), nodes([20, 21], "C")],
            [
                *(edges("R", 10, a, a), edges("R", 5, a, b)),
                *(edges("S", 14, [*a, *b], [*a, *b, 20]), edges("T", 6, b, [20, 21])),
            ],
            device=device,
        )


class Writer:
    """Writes a random query, mostly one that counts."""

    def __init__(self, seed):
        self.rng, self.nodes, self.names = random.Random(seed), [], iter("abcdefghijklmnopqrstu")

    def pick(self, *choices):
        return self.rng.choice(choices)

    def known(self):
        return self.rng.choice(self.nodes)

    def new(self, keep=True):
        name = next(self.names)
        self.nodes += [name] * keep
        test = self.pick(*[""] * 9, " {k: 1}", " {s: 'é'}", " {id: 1}", " {k: $k}")
        return f"({name}{self.pick('', '', '', ':A', ':N', ':N', ':B')}{test})"

    def hop(self, keep=True):
        link = self.pick("", ":R", ":R", ":S", ":S", ":R|T", ":R*0..1")
        link += self.pick("", "", " {w: 1}")
        source = f"({self.known()})" if self.nodes else self.new()
        target = f"({self.known()})" if self.rng.random() < 0.25 else self.new(keep)
        return source + self.pick("-[{}]->", "<-[{}]-", "-[{}]-").format(link) + target

    def condition(self):
        a, b, not_ = self.known(), self.known(), self.pick("", "NOT ")
        return self.pick(
            *(f"{a}.k = {b}.k", f"{a}.id <> {b}.id", f"{not_}({a})-[:S]-({b})", f"{a}.s = {b}.s"),
            *(f"({a}.id = 1 OR {b}.id = 11 AND {a}.k > 0)", f"{not_}{a}.k IN ks", f"{a}.x < 1.5"),
            *(f"{not_}EXISTS {{ {self.hop(False)} }}", f"COUNT {{ {self.hop(False)} }} > 1"),
        )

    def clause(self, optional):
        text = "OPTIONAL " * optional + "MATCH "
        text += ", ".join(self.hop() for _ in range(self.pick(1, 1, 2 - optional)))
        return text + (f" WHERE {self.condition()}" if self.rng.random() < 0.3 else "")

    def query(self):
        clauses = [self.clause(n > 0 and self.rng.random() < 0.35) for n in range(self.pick(2, 3))]
        a, b, last = self.known(), self.known(), self.nodes[-1]
        ending = self.pick(
            *("count(*)", "count(*)", f"{a}.id, {a}.s, count(*), count({last})"),
            *(f"{a}.k, count({last}.id), min({b}.s)", f"count(DISTINCT {a}.id), count({b}.k)"),
            *(f"DISTINCT {a}.id", f"max({a}.k)", f"{a}.id, sum({b}.k), count(*)"),
            *(
                f"{a}.s, {b}.s AS t, avg({a}.k)",
                f"{a}.s, percentileDisc({b}.k, 0.5)",
                f"DISTINCT {a}.s",
            ),
            f"{a}.id, COUNT {{ {self.hop(False)} }}, EXISTS {{ {self.hop(False)} }}",
            f"{a}.x + 0.0 = 0.0, {b}.id ORDER BY {a}.x {self.pick('', 'DESC')}, {b}.id LIMIT 7",
        )
        text = " ".join([*clauses, "RETURN", ending])
        return "MATCH (z:B) WITH collect(z.k) AS ks " * ("IN ks" in text) + text


@pytest.fixture(scope="module")
def plain():
    return small_graph("cpu")


def test_any_number_of_parallel_relationships_is_counted(device):
    counts = [0, 1, 8, 9, 10, 1000, 3]
    targets = np.repeat(range(len(counts)), counts)
    there = gr.Edges({"src": 0 * targets, "dst": targets}, "R")
    with tuned(statistics=MadeUp(0)):
        graph = gr.Graph([gr.Nodes({"id": range(len(counts))})], [there], device=device)
    text = "MATCH (a {id: 0}), (b) RETURN COUNT { (a)-[:R]->(b) } ORDER BY b.id"
    assert "degree" in str(graph.explain(text))
    assert graph.query(text).rows() == [(count,) for count in counts]


@pytest.mark.parametrize("seed", range(16 * SCALE))
def test_an_optimised_plan_agrees_with_the_plain_one(plain, device, seed):
    text, sets = Writer(seed).query(), [{"k": 1}, {"k": None}, {"k": 2}]
    tuning = [{}, {"shuffle": ALWAYS_HELPED + seed}, {"first_rows": 2, "chunk_rows": 64}][seed % 3]
    query = small_graph(device, statistics=MadeUp(seed), **tuning).prepare(text)
    answers = query.many(sets) if seed % 4 == 3 else map(query, sets)
    for params, answer in zip(sets, answers, strict=True):
        assert Counter(answer.rows()) == Counter(plain.query(text, params).rows()), text


PEOPLE, POSTS = 2_000, 30_000


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(1)
    knows, likes = rng.integers(0, PEOPLE, (2, 40_000)), rng.integers(0, POSTS, 100_000)
    return {
        "names": np.array([f"name {n}" for n in rng.integers(0, 500, PEOPLE)]),
        "scores": rng.integers(0, 1000, POSTS),
        "knows": knows,
        "wrote": np.array([rng.integers(0, PEOPLE, POSTS), np.arange(POSTS)]),
        "likes": np.array([rng.integers(0, PEOPLE, len(likes)), likes]),
    }


@pytest.fixture(scope="module")
def large(tables, device):
    people = {"id": np.arange(PEOPLE), "name": pa.array(tables["names"].tolist())}
    posts = {"id": np.arange(POSTS), "score": tables["scores"]}
    edges = [
        gr.Edges(
            dict(zip(("src", "dst"), tables[name], strict=True)),
            name.upper(),
            source_label="Person",
            target_label=target,
        )
        for name, target in (("knows", "Person"), ("wrote", "Post"), ("likes", "Post"))
    ]
    return gr.Graph([gr.Nodes(people, "Person"), gr.Nodes(posts, "Post")], edges, device=device)


def operators(graph, text):
    plan = graph.explain(text).split("Program")[0]
    return [line.strip(" |").split()[0] for line in plan.splitlines()[1:] if line.strip()]


def test_a_count_of_trillions_is_not_enumerated(large, tables):
    text = "MATCH (p:Person)" + " MATCH (p)-[:LIKES]->()" * 6 + " RETURN count(*)"
    expected = sum(degree**6 for degree in np.bincount(tables["likes"][0]).tolist())
    assert expected > 10**12
    assert large.query(text, timeout=60).rows() == [(expected,)]


def test_rows_are_aggregated_eagerly_along_a_chain(large, tables):
    hops = "".join(f" MATCH (p{n})-[:KNOWS]->(p{n + 1})" for n in range(6))
    walks, (sources, targets) = np.ones(PEOPLE), tables["knows"]
    for _ in range(6):
        walks = np.bincount(sources, walks[targets], PEOPLE)
    assert walks.sum() > 10**11
    assert large.query(f"{hops} RETURN count(*)", timeout=60).rows() == [(int(walks.sum()),)]


def test_a_count_past_64_bits_is_an_error(large):
    with pytest.raises(gr.QueryError, match="overflow"):
        large.query("MATCH (p:Person)" + " MATCH (p)-[:LIKES]->()" * 12 + " RETURN count(*)")


def test_an_optional_match_that_is_counted_is_a_degree(large, tables):
    text = """MATCH (m:Post) OPTIONAL MATCH (m)<-[:LIKES]-(fan)
        WHERE true RETURN count(*), count(fan)"""
    likes = np.bincount(tables["likes"][1], minlength=POSTS)
    assert not {"Apply", "Expand"} & set(operators(large, text))
    assert large.query(text).rows() == [(likes.clip(min=1).sum(), likes.sum())]


def test_existence_is_a_test_of_adjacency(large, tables):
    text = "MATCH (m:Post) WHERE NOT EXISTS { (m)<-[:LIKES]-() } RETURN count(*)"
    assert "Apply" not in operators(large, text)
    assert large.query(text).rows() == [(POSTS - len(np.unique(tables["likes"][1])),)]


def test_a_later_clause_may_go_first_and_use_an_index(large, tables):
    text = "MATCH (m:Post)<-[:WROTE]-(p) MATCH (p) WHERE p.name = $name RETURN m.id"
    assert operators(large, text)[1] == "IndexScan"
    for name in ("name 7", "nobody", None, "name 8"):
        posts = np.flatnonzero(tables["names"][tables["wrote"][0]] == name)
        assert sorted(large.query(text, {"name": name}).rows()) == [(n,) for n in posts]


def test_triangles_get_a_semi_join_filter(large, tables):
    text = "MATCH (a)-[:KNOWS]->(b) MATCH (b)-[:KNOWS]->(c) MATCH (c)-[:KNOWS]->(a) RETURN count(*)"
    matrix = np.zeros((PEOPLE, PEOPLE), np.float32)
    np.add.at(matrix, tuple(tables["knows"]), 1)
    assert ("semiJoinFilter" in large.explain(text)) == (large.device == "cpu")
    assert large.query(text).rows() == [(int((matrix @ matrix * matrix.T).sum()),)]


@pytest.mark.parametrize(("skip", "limit"), [(0, 0), (0, 1), (40, 60), (0, 1024), (1000, 25)])
def test_a_top_k_threshold_keeps_ties(large, tables, skip, limit):
    text = "MATCH (m:Post) RETURN m.id ORDER BY m.score DESC, m.id SKIP $skip LIMIT $limit"
    assert ("TopKThreshold" in operators(large, text)) == (large.device == "cpu")
    expected = np.argsort(-tables["scores"], kind="stable")[skip : skip + limit]
    assert large.query(text, {"skip": skip, "limit": limit}).rows() == [(n,) for n in expected]


def test_a_filter_that_can_fail_sees_no_new_rows(large):
    text = """MATCH (a:Person {id: $id}) MATCH (a)-[:KNOWS]->(b)
        WHERE date($day) > date('2020-01-01') RETURN b.id"""
    assert large.query(text, {"id": -1, "day": "bad"}).rows() == []
    with pytest.raises(gr.QueryError, match="bad"):
        large.query(text, {"id": 1, "day": "bad"})


def test_nodes_from_an_index_are_not_aggregated_as_if_they_were_one(large):
    text = "MATCH (:Person {id: 7})-[:KNOWS]->()-[:WROTE]->(:Post {score: 3}) RETURN count(*)"
    assert operators(large, text).count("Aggregate") == 1
    assert operators(large, text)[1] == "IndexScan"


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a:Person {id: 1})-[:KNOWS]->(b) RETURN b.id LIMIT 1",
        """MATCH (a:Person) CALL (a) { MATCH (a)-[:LIKES]->(m)<-[:LIKES]-(b) RETURN b }
        RETURN sum(b.id)""",
    ],
)
def test_a_first_hop_keeps_its_frontier_for_chunks_and_limits(large, text):
    first_hop = next(line for line in large.explain(text).splitlines() if "Expand" in line)
    assert "inline" not in first_hop
