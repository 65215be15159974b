"""The generated social network, and the benchmark that runs a file of queries on it."""

import json
from functools import cache

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest

import graphreplay as gr
from graphreplay.bench.social import display, queries
from graphreplay.bench.social.answers import Answer, difference
from graphreplay.bench.social.draws import END, START
from graphreplay.bench.social.generator import SMALLEST_SCALE, generate
from graphreplay.bench.social.measuring import measure
from graphreplay.bench.social.parameters import derive
from graphreplay.bench.social.queries import Query
from graphreplay.bench.social.report import Backend, BackendFigures, QueryFigures, Report
from graphreplay.bench.social.uses import Route, Use, find_uses
from graphreplay.bench.timing import Budget, Timing
from graphreplay.bench.verdicts import Verdict

network = cache(lambda: generate(0.02))


@cache
def nodes(label):
    """By id."""
    tables = [table.data for table in network().nodes if label in table.labels]
    return {row["id"]: row for table in tables for row in table.to_pylist()}


@cache
def edges(type_, source=None):
    tables = [t for t in network().edges if t.type == type_ and source in (None, *t.source.labels)]
    return [row for table in tables for row in table.keyed().to_pylist()]


def pairs(type_, source=None):
    return [(edge["src"], edge["dst"]) for edge in edges(type_, source)]


def test_the_schema_is_that_of_the_shared_data(shared):
    def columns(table):
        return {f.name: (f.type, table[f.name].null_count > 0) for f in table.schema}

    folder = shared / "snb" / "data"
    listed = json.loads((folder / "tables.json").read_text())
    assert {table.labels: columns(table.data) for table in network().nodes} == {
        tuple(t["labels"]): columns(pq.read_table(folder / t["file"])) for t in listed["nodes"]
    }
    assert {
        (t.source.labels[0], t.type, t.target.labels[0]): columns(t.keyed())
        for t in network().edges
    } == {
        (t["source_label"], t["type"], t["target_label"]): columns(
            pq.read_table(folder / t["file"])
        )
        for t in listed["edges"]
    }


def test_the_seed_decides_the_network():
    def tables(seed):
        made = generate(SMALLEST_SCALE, seed)
        return [table.data for table in made.nodes] + [table.keyed() for table in made.edges]

    assert tables(1) == tables(1) != tables(2)


def test_a_tenth_of_the_scale_has_the_proportions_and_skewed_clustered_friendships():
    tenth = generate(0.1)
    sizes = {table.labels[0]: len(table) for table in tenth.nodes}
    expected = {"Person": 1e3, "Forum": 9e3, "Post": 1e5, "Comment": 2e5, "Tag": 16e3}
    assert {label: sizes[label] for label in expected} == pytest.approx(expected, rel=0.01)
    assert sum(map(len, tenth.edges)) == pytest.approx(1.7e6, rel=0.05)
    [knows] = [table for table in tenth.edges if table.type == "KNOWS"]
    friends = nx.Graph(zip(knows.sources.tolist(), knows.targets.tolist(), strict=True))
    assert friends.number_of_edges() == len(knows)
    assert not nx.number_of_selfloops(friends)
    assert len(friends) < sizes["Person"]
    degrees = [degree for _, degree in friends.degree]
    assert max(degrees) > 10 * np.median(degrees)
    shuffled = nx.Graph(nx.configuration_model(degrees, seed=1))
    assert nx.average_clustering(friends) > 1.2 * nx.average_clustering(shuffled)


def test_ids_are_sparse_and_unique_within_each_label():
    for label in ("Person", "Forum", "Message", "Place", "Organisation", "Tag", "TagClass"):
        count = sum(len(table) for table in network().nodes if label in table.labels)
        assert len(nodes(label)) == count < max(nodes(label)) - min(nodes(label))


def test_no_relationship_is_repeated():
    for table in network().edges:
        assert len(np.unique(table.sources << 32 | table.targets)) == len(table), table.type


def test_a_post_is_a_photo_or_a_text():
    for post in nodes("Post").values():
        assert (post["imageFile"] is None) == bool(post["content"]) == bool(post["language"])
    assert all(m["length"] == len(m["content"] or "") for m in nodes("Message").values())


def test_replies_form_trees_and_only_members_write_and_like_after_joining():
    created = {key: message["creationDate"] for key, message in nodes("Message").items()}
    parents = dict(pairs("REPLY_OF"))
    assert len(edges("REPLY_OF")) == len(parents) == len(nodes("Comment"))
    assert all(START <= created[parent] <= created[c] < END for c, parent in parents.items())
    assert nx.dag_longest_path_length(nx.DiGraph(parents.items())) > 5

    homes = {post: forum for forum, post in pairs("CONTAINER_OF")}
    joined = {(edge["src"], edge["dst"]): edge["joinDate"] for edge in edges("HAS_MEMBER")}
    joined |= {(f, p): nodes("Forum")[f]["creationDate"] for f, p in pairs("HAS_MODERATOR")}

    def home(message):
        return home(parents[message]) if message in parents else homes[message]

    assert all(joined[home(m), author] <= created[m] for m, author in pairs("HAS_CREATOR"))
    for like in edges("LIKES"):
        earliest = max(joined[home(like["dst"]), like["src"]], created[like["dst"]])
        assert earliest <= like["creationDate"] < END


@pytest.mark.parametrize(
    ("text", "uses"),
    [
        ("MATCH (:Tag {name: $a}) RETURN 1 LIMIT $b", {"a": Use("Tag", "name")}),
        ("MATCH (t:Tag) // t.id = $a\nWHERE 't.id = $a' = t.url", {}),
        ("MATCH (t:Tag) WHERE t.id in $a", {"a": Use("Tag", "id", "IN")}),
        ("UNWIND $a AS id MATCH (f:Forum {id: id})", {"a": Use("Forum", "id")}),
        (
            "MATCH ()-[k:KNOWS]-() WHERE $a <= k.creationDate < $b",
            {"a": Use("KNOWS", "creationDate", "<="), "b": Use("KNOWS", "creationDate", "<")},
        ),
        ("WHERE toLower(x.name) CONTAINS $a", {"a": Use(None, "name", "CONTAINS", "tolower")}),
        ("WHERE any(e IN p.email WHERE e ENDS WITH $a)", {"a": Use(None, "email", "ENDS WITH")}),
        (
            "MATCH (:City {id: $a})<-[:X]-()-[r:Y|Z]->(:Tag {id: $b}), (:Tag {id: $c})",
            {
                "a": Use("City", "id"),
                "b": Use("Tag", "id", route=Route("a", (frozenset("X"), frozenset("YZ")))),
                "c": Use("Tag", "id"),
            },
        ),
    ],
)
def test_uses_are_read_from_the_text(text, uses):
    assert find_uses(Query("q", text).code) == uses


def derived(text, *examples):
    return derive(network(), Query("q", text, examples), 8)


def test_ids_in_one_pattern_are_connected_and_limits_are_kept():
    text = "MATCH (:Forum {id: $f})-[:HAS_MODERATOR]->(:Person {id: $p}) RETURN 1 LIMIT $n"
    sets = derived(text, {"p": -1, "f": -1, "n": 7})
    assert len(sets) > 4
    assert {(one["f"], one["p"]) for one in sets} <= set(pairs("HAS_MODERATOR"))
    assert {one["n"] for one in sets} == {7}


def test_names_are_of_nodes_that_have_the_relationships_asked_for():
    text = "MATCH (t:Tag)<-[:HAS_INTEREST]-() WHERE t.name IN $names RETURN 1"
    wanted = {nodes("Tag")[tag]["name"] for _, tag in pairs("HAS_INTEREST")}
    for one in derived(text, {"names": ["x", "y", "z"]}):
        assert len(one["names"]) == 3
        assert set(one["names"]) <= wanted


def test_a_window_of_dates_moves_into_the_data():
    text = "MATCH (c:Comment) WHERE $a <= c.creationDate < $b AND c.length > $n RETURN 1"
    [one] = derived(text, {"a": 16 * 10**11, "b": 17 * 10**11, "n": 5})
    inside = [one["a"] <= c["creationDate"] < one["b"] for c in nodes("Comment").values()]
    assert 0.1 < np.mean(inside) < 0.6
    assert one["n"] == 5


def test_strings_are_kept_if_they_match_and_else_made_to():
    text = "MATCH (p:Person) WHERE p.gender = $g AND toUpper(p.lastName) ENDS WITH $end RETURN 1"
    for one in derived(text, {"g": "female", "end": "???"}):
        assert one["g"] == "female"
        assert any(p["lastName"].upper().endswith(one["end"]) for p in nodes("Person").values())


def test_a_parameter_with_no_use_goes_by_its_name_and_value():
    example = {"tagClassName": "?", "personIds": [-1], "when": 17 * 10**11, "other": None}
    for one in derived("RETURN f($tagClassName, $personIds, $when, $other)", example):
        assert one["tagClassName"] in {row["name"] for row in nodes("TagClass").values()}
        assert one["personIds"][0] in nodes("Person")
        assert START < one["when"] < END
        assert one["other"] is None


def test_the_shared_workload_gets_parameters_of_the_same_types(shared):
    for query in queries.read(shared / "snb" / "workload.jsonl"):
        for params in derive(network(), query, 2):
            types = [{k: type(v) for k, v in one.items()} for one in (params, query.examples[0])]
            assert types[0] == types[1], query.name


BY_KEY = {"ordered": True, "sorted_by": ("key",)}


@pytest.mark.parametrize(
    ("ending", "declared", "one", "other", "agree"),
    [
        ("", {}, [(1, 1), (2, 2)], [(2, 2), (1, 1)], True),
        ("", {}, [(1, 1), (1, 1), (2, 2)], [(1, 1), (2, 2), (2, 2)], False),
        ("", {}, [(1, 1)], [], False),
        ("", {}, [(1, 1)], [(1, 1.0)], False),
        ("", {}, [(1, 1)], [(1, True)], False),
        ("", {}, [(np.nan, [1.0])], [(np.nan, [1 + 1e-10])], True),
        ("", {}, [(1, {"x": 1.0})], [(1, {"x": 1 + 1e-8})], False),
        ("", {}, [(1, [1, 2])], [(1, [2, 1])], False),
        ("", {"unordered_lists": ("value",)}, [(1, [1, 2])], [(1, [2, 1])], True),
        ("", {"ordered": True}, [(1, 1), (1, 2)], [(1, 2), (1, 1)], False),
        ("", BY_KEY, [(1, 1), (1, 2)], [(1, 2), (1, 1)], True),
        ("", BY_KEY, [(1, 1), (2, 2)], [(2, 2), (1, 1)], False),
        ("LIMIT $two", BY_KEY, [(1, 1), (2, 2)], [(1, 1), (2, 3)], True),
        ("LIMIT $two", BY_KEY, [(1, 1), (2, 2)], [(1, 1), (3, 2)], False),
        ("LIMIT $two", BY_KEY, [(1, 1), (2, 2)], [(1, 3), (2, 2)], False),
        ("LIMIT 3", BY_KEY, [(1, 1), (2, 2)], [(1, 1), (2, 3)], False),
        ("SKIP 1 LIMIT 3", BY_KEY, [(1, 1), (2, 2)], [(1, 3), (2, 2)], True),
        ("LIMIT 1", {}, [(1, 1)], [(2, 2)], True),
    ],
)
def test_answers_may_differ_only_in_what_is_left_open(ending, declared, one, other, agree):
    query = Query("q", f"RETURN key, value {ending}", **declared)
    answers = [Answer(["key", "value"], rows) for rows in (one, other)]
    assert (difference(query, {"two": 2}, *answers) is None) == agree


def chain(*targets, device="cpu"):
    table = {"src": list(range(len(targets))), "dst": list(targets)}
    return gr.Graph.from_frames({"id": [0, 1, 2]}, table, device=device)


def measured(cpu, gpu, text="MATCH ({id: $id})-->(b) RETURN b.id"):
    sets = [{"id": 0}, {"id": 1}, {"id": 2}]
    return measure(Query("q", text), sets, cpu, gpu, Budget(6, 60, 60), timeout=60)


def test_backends_that_agree_are_both_timed(device):
    figures = measured(chain(1, 2), chain(1, 2, device=device))
    assert (figures.verdict, figures.answers, figures.empty_answers) == (Verdict.OK, 3, 1)
    assert (figures.cpu.timing.calls, figures.gpu.timing.calls) == (6, 6)
    assert figures.gpu.host_operators == 0


def test_backends_that_disagree_on_any_parameter_set_have_no_speedup():
    figures = measured(chain(1, 2), chain(1, 0))
    assert (figures.verdict, figures.speedup) == (Verdict.DIFFERENT, None)
    assert figures.detail.endswith("for {'id': 1}: row [2] against [0]")


def test_an_answer_that_changes_on_replay_is_a_difference():
    graph, graphs = chain(1, 2), iter([chain(1, 2)] * 3 + [chain(2, 2)] * 6)
    graph.query = lambda *arguments, **options: next(graphs).query(*arguments, **options)
    figures = measured(graph, None)
    assert figures.verdict is Verdict.DIFFERENT
    assert figures.detail.startswith("between first and last calls on cpu")


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (gr.ResourceError("out of memory"), Verdict.REFUSED),
        (gr.QueryError("division by zero"), Verdict.DIFFERENT),
        (KeyError("oops"), Verdict.CRASHED),
    ],
)
def test_one_backend_failing_leaves_the_other_timed(error, verdict):
    def fail(*arguments, **options):
        raise error

    broken = chain(1, 2)
    broken.query = fail
    figures = measured(broken, chain(1, 2))
    assert (figures.verdict, figures.cpu, figures.gpu.timing.calls) == (verdict, None, 6)


def test_the_mean_speedup_counts_slow_queries_that_agree():
    def row(cpu, gpu, verdict=Verdict.OK):
        times = [BackendFigures(Timing(us, 3), 1, 0) for us in (cpu, gpu)]
        return QueryFigures("q", verdict, "why", [{}], 3, 1, *times)

    rows = [row(2e4, 1e4), row(8e4, 1e4), row(9e3, 1), row(1e6, 1, Verdict.DIFFERENT)]
    report = Report("0", 1, 1, 1, 1, Backend("cpu", "", 1), Backend("cuda:0", "", 1), rows)
    assert report.failed
    assert json.loads(report.to_json())["mean_speedup"] == pytest.approx(4)
    assert " ".join(display.row(report, rows[1], 5).split()) == "q 1/3 80.0 ms 10.0 ms 8.00x 1 0"
    lines = list(display.summary(report))
    assert "Queries: 3 ok, 1 DIFFERENT. 4 of 12 answers were empty." in lines
    assert lines[-1].endswith("4.00x (target 10x MISSED)")
