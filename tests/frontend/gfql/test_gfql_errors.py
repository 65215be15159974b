"""A GFQL query that is wrong says how, and raises nothing but a QueryError."""

import contextlib
import copy
import datetime as dt
import os
import random

import pytest
from support.gfql_wire import call, chain, forward, gt, is_in, let, n, predicate, ref, same_path

import graphreplay as gr
from graphreplay.api.explain import Explanation

pytestmark = pytest.mark.quick

SCALE = int(os.environ.get("GRAPHREPLAY_TEST_SCALE", "1"))
NAMED = [n(name="a"), forward(hops=2, name="e"), n(name="b")]


@pytest.fixture(scope="module")
def graph(device):
    nodes = {"id": [5, 6], "k": ["a", "b"], "at": [dt.datetime(2024, 1, 1)] * 2}
    return gr.Graph.from_frames(nodes, {"src": [5], "dst": [6], "w": [0.5]}, device=device)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("MATCH (a) RETURN a", "For Cypher, use query"),
        ("[{", "not valid JSON"),
        (7, "cannot be a int"),
        ([{"filter_dict": {}}], "needs a 'type'"),
        ([n(filter={})], "no field 'filter'"),
        ([n(name=3)], "name must be a str"),
        ([n(name="a"), forward(name="a")], "two steps of the chain are called 'a'"),
        ([forward(direction="up")], "direction must be one of"),
        ([forward(hops=0)], "hops must be an integer of at least 1"),
        ([forward(min_hops=3, max_hops=2)], "no number of hops satisfies"),
        ([n({"id": "a"})], "'id' is of type integer.* with a str"),
        ([n({"id": predicate("Contains", pat="a")})], "'id' is of type integer"),
        ([n({"k": predicate("IsLeapYear")})], "'k' is of type string"),
        ([n({"k": predicate("Contians", pat="a")})], "Did you mean 'Contains'"),
        ([n({"k": predicate("Match", pat="(")})], "not a regular expression"),
        ([n({"k": predicate("GT")})], "GT needs 'val'"),
        ([n({"at": gt("soon")})], "ISO 8601"),
        ([n({"at": gt({"type": "datetime", "value": "2024-01-01", "timezone": "X"})})], "a date"),
        ([n({"at": is_in({"type": "time", "value": "00:00:00"})})], "time of day"),
        ([n(query="id >")], "cannot be read"),
        ([n(query="id + 1 > 2")], r"id \+ 1 is not supported"),
        ([n(query="id > @limit")], "Python variable"),
        (chain(*NAMED, where=[same_path("a.id", "lt", "z.id")]), "where refers to 'z'"),
        (chain(*NAMED, where=[same_path("a.id", "lt", "e.w")]), "several hops"),
        (chain(*NAMED, where=[same_path("a.id", "below", "b.id")]), "not a comparison"),
        ([n(), call("get_degrees"), forward()], "a call cannot stand between"),
        ([call("get_degrees", col="id")], "cannot be called 'id'"),
        ([call("pagerank")], "not among the calls"),
        ([call("limit", value=-1)], "at least 0"),
        ([call("limit", value=1), n()], "only row steps can follow"),
        ([call("limit", value=1), call("rows", table="edges")], "first row step"),
        ([*NAMED, call("rows", source="z")], "no node step is called 'z'"),
        ([call("select", items=["kk"])], "'kk' is not defined"),
        ([call("select", items=[["x", "1, 2"]])], "not one expression"),
        ([call("select", items=[["x", "count(*)"]])], "aggregat"),
        ([call("select", items=[])], "no column left"),
        ([call("distinct", subset=["idd"])], "Did you mean 'id'"),
        ([call("group_by", keys=["k"], aggregations=[["x", "median", "id"]])], "'median'"),
        ([call("where_rows", filter_dict={"k": predicate("Duplicated")})], "duplicated"),
        (let(x=ref("y")), "no binding 'y'"),
        (let(x=ref("y"), y=ref("x")), "refers to itself"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_query_is_named(graph, query, message):
    with pytest.raises(gr.QueryError, match=message):
        graph.gfql(query)


def test_output_needs_a_binding(graph):
    with pytest.raises(gr.QueryError, match="bindings of a let"):
        graph.gfql([n()], output="x")
    with pytest.raises(gr.QueryError, match="Did you mean 'near'"):
        graph.gfql(let(near=n()), output="naer")


VALID = [
    [n({"id": is_in(1, None), "k": predicate("Match", pat="a.", flags=2, na=True)}, name="a")],
    [n({"at": gt({"type": "datetime", "value": "2024-01-01T00:00:00", "timezone": "UTC"})})],
    [n({"id": predicate("Between", lower=0, upper=1)}, query="k in ['a']")],
    [n({"k": predicate("AllOf", predicates=[predicate("Duplicated", keep="last")])})],
    [forward({"w": [0.5]}, min_hops=2, max_hops=3, output_min_hops=2, label_node_hops="d")],
    chain(*NAMED, call("rows", source="b"), where=[same_path("a.id", "lt", "b.id")]),
    [call("select", items=[["x", "id + 1"], ["y", 2]]), call("order_by", keys=[["x", "asc"]])],
    [call("unwind", expr=[1], as_="u"), call("distinct", subset=["u"]), call("skip", value=1)],
    [call("group_by", keys=["k"], aggregations=[["c", "sum", "id"]])],
    [call("where_rows", filter_dict={"id": 1}, expr="id > 0")],
    let(x=n({"id": 1}), y=ref("x", call("get_degrees", col="d"))),
]
ODD = [
    *(None, True, 0, -1, 1.5, 2**63, 10**400, float("nan"), b"x", object(), dt.date.min),
    *("", "id", "at", "a.b", "(", "\0", "\ud800", "Node", "GT", "0001-01-01T00:00:00+01:00"),
    *([], [None], [[]], [{}], [1, "a"], [10**400], {}, {1: 2}, {"type": "GT"}, {"type": []}),
]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def damaged(rng):
    query = copy.deepcopy(rng.choice(VALID))
    owner, key = rng.choice(places(query))
    if rng.random() < 0.1:
        del owner[key]
    else:
        owner[key] = rng.choice(ODD)
    return query


@pytest.mark.filterwarnings("ignore:There is no", "ignore:The re.TEMPLATE")
def test_a_damaged_query_is_planned_or_refused(graph):
    rng, outcomes = random.Random(0), set()
    for _ in range(500 * SCALE):
        try:
            outcomes.add(type(graph.explain(damaged(rng))))
        except gr.QueryError:
            outcomes.add(gr.QueryError)
    assert outcomes == {Explanation, gr.QueryError}


@pytest.mark.parametrize("name", ["id", "k", "at"])
def test_an_odd_value_matches_nothing_or_is_refused(graph, name):
    for value in ODD:
        for test in (predicate("EQ", val=value), is_in(value)):
            with contextlib.suppress(gr.QueryError):
                assert graph.gfql([n({name: test})]).nodes.rows() == []
