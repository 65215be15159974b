"""The generated social network, and the parameters that queries get for it."""

import json
from functools import cache

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest

from graphreplay.bench.social.generator import SMALLEST_SCALE, generate
from graphreplay.bench.social.parameters import ParameterPath, ParameterUse, derive, find_uses
from graphreplay.bench.social.sample import END, START
from graphreplay.bench.workloads import Workload, from_file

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
        ("MATCH (:Tag {name: $a}) RETURN 1 LIMIT $b", {"a": ParameterUse("Tag", "name")}),
        ("MATCH (t:Tag) // t.id = $a\nWHERE 't.id = $a' = t.url", {}),
        ("MATCH (t:Tag) WHERE t.id in $a", {"a": ParameterUse("Tag", "id", "IN")}),
        ("UNWIND $a AS id MATCH (f:Forum {id: id})", {"a": ParameterUse("Forum", "id")}),
        (
            "MATCH ()-[k:KNOWS]-() WHERE $a <= k.creationDate < $b",
            {
                "a": ParameterUse("KNOWS", "creationDate", "<="),
                "b": ParameterUse("KNOWS", "creationDate", "<"),
            },
        ),
        (
            "WHERE toLower(x.name) CONTAINS $a",
            {"a": ParameterUse(None, "name", "CONTAINS", "tolower")},
        ),
        (
            "WHERE any(e IN p.email WHERE e ENDS WITH $a)",
            {"a": ParameterUse(None, "email", "ENDS WITH")},
        ),
        (
            "MATCH (:City {id: $a})<-[:X]-()-[r:Y|Z]->(:Tag {id: $b}), (:Tag {id: $c})",
            {
                "a": ParameterUse("City", "id"),
                "b": ParameterUse(
                    "Tag", "id", path=ParameterPath("a", (frozenset("X"), frozenset("YZ")))
                ),
                "c": ParameterUse("Tag", "id"),
            },
        ),
    ],
)
def test_uses_are_read_from_the_text(text, uses):
    assert find_uses(Workload(name="q", cypher=text).code) == uses


def derived(text, *examples):
    return derive(network(), Workload(name="q", cypher=text, examples=examples), 8)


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
    for query in from_file(shared / "snb" / "workload.jsonl"):
        for params in derive(network(), query, 2):
            types = [{k: type(v) for k, v in one.items()} for one in (params, query.examples[0])]
            assert types[0] == types[1], query.name
