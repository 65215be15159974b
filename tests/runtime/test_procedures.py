"""Users' own functions over arrays, called from queries."""

import gc
import inspect
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from support.array_work import sum_by_target

import graphreplay as gr
from graphreplay.capture import cond, while_loop
from graphreplay.runtime.procedures.user_code import held_by
from graphreplay.runtime.tuning import tuned

NODES = {
    "id": [10, 11, 12, 13, 14],
    "label": ["A", "B", "A", "A", "B"],
    "size": [1, 2, 3, 4, 5],
    "age": [30, None, 50, 60, 70],
    "open": [True, False, True, False, True],
    "name": list("abcde"),
}
EDGES = {
    "src": [12, 10, 10, 11, 13, 12],
    "dst": [13, 12, 11, 12, 14, 10],
    "type": ["E", "E", "E", "F", "E", "F"],
    "w": [1.0, 2.0, 4.0, 8.0, 16.0, 32.0],
}


def build(device):
    return gr.Graph.from_frames(
        NODES, EDGES, label_column="label", type_column="type", device=device
    )


@pytest.fixture
def g(device):
    graph = build(device)
    for function in (inflow, grow):
        graph.procedure(function, yields={"total": float})
    return graph


def inflow(graph, scale=1.0):
    return scale * sum_by_target(graph, graph.edges["w"])


def grow(graph, until: float, factor=2.0):
    """Multiplies all sizes until their sum is large enough."""
    sizes = graph.nodes["size"].astype(float)
    return while_loop(lambda x: x.sum() < until, lambda x: x * factor, sizes, limit=50)


def totals(g, call, params=None, **options):
    text = f"CALL {call} YIELD node, total RETURN node.id, total"
    return dict(g.query(text, params, **options).rows())


@pytest.mark.parametrize("mode", ["replay", "stepped"])
def test_options_change_from_run_to_run(g, mode):
    for scale in (1, 0.5, 3.0, None):
        factor = scale or 1
        expected = {10: 32 * factor, 11: 4 * factor, 12: 10 * factor, 13: factor, 14: 16 * factor}
        assert totals(g, "inflow({scale: $s})", {"s": scale}, mode=mode) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("labels: 'A'", {10: 32, 12: 2, 13: 1}),
        ("types: 'F'", {10: 32, 11: 0, 12: 8, 13: 0, 14: 0}),
        ("labels: 'B'", {11: 0, 14: 0}),
    ],
)
def test_labels_and_types_choose_the_part(g, options, expected):
    assert totals(g, f"inflow({{{options}}})") == expected


def test_a_part_with_no_tables_yields_nothing(g):
    g.procedure(lambda graph: graph.nodes["size"], name="sizes", yields={"total": int})
    assert totals(g, "inflow({labels: []})") == totals(g, "sizes({labels: [], types: []})") == {}


def test_a_partial_binds_what_is_no_option(g):
    bound = partial(lambda graph, name, k=1: graph.nodes[name] * k, name="size")
    g.procedure(bound, name="sizes", yields={"total": int})
    assert totals(g, "sizes({k: 2})")[14] == 10


def test_options_are_arrays_on_every_backend(g):
    @g.procedure(yields={"total": float})
    def halved(graph, k=1.0):
        alias = k
        alias *= 0.5
        return graph.nodes["size"] * k

    assert totals(g, "halved()")[14] == totals(g, "halved()")[14] == 2.5


def test_a_procedure_that_raises_loses_no_other_answer(g):
    g.procedure(lambda graph: 1 // 0, name="wrong", yields={"total": int})
    good = "CALL inflow() YIELD total RETURN sum(total)"
    answers = g.run_all([(good, None), ("CALL wrong()", None), ("RETURN 1", None)])
    assert [answers[0].rows(), answers[2].rows()] == [[(63,)], [(1,)]]
    assert "ZeroDivisionError" in answers.failures[1]


def test_a_timeout_stops_a_batch_between_calls():
    g, calls = build("cpu"), []

    @g.procedure(yields={"total": int})
    def slow(graph):
        calls.append(time.sleep(0.01))
        return graph.nodes["size"]

    with pytest.raises(gr.ResourceError, match="timeout"):
        g.prepare("CALL slow()").many([{}] * 100, timeout=0.005)
    assert len(calls) <= 1


def test_a_replaced_procedure_is_let_go(g):
    text = "CALL old() YIELD total RETURN sum(total)"
    old = weakref.ref(g.procedure(partial(inflow), name="old", yields={"total": float}))
    assert g.query(text).rows() == g.run_all([(text, None)])[0].rows() == [(63,)]
    g.procedure(inflow, name="old", yields={"total": float})
    gc.collect()
    assert old() is None


def test_what_a_function_names_is_found_through_wrappers():
    outside = np.zeros(1)

    class Model:
        def __call__(self, graph):
            return outside

    for function in (Model(), Model().__call__, partial(Model())):
        assert any(value is outside for value in held_by(function))


def test_it_composes_with_the_rest_of_a_query(g, pytestconfig):
    text = """CALL inflow() YIELD node, total AS plain
        CALL inflow({scale: $s}) YIELD node AS same, total WHERE same = node AND total > 4 * $s
        MATCH (node)-->(next) RETURN node.id AS id, plain, total, count(next) ORDER BY id"""
    for scale in (2, 10):
        result = g.query(text, {"s": scale})
        assert result.rows() == [(10, 32, 32 * scale, 2), (12, 10, 10 * scale, 2)]
    assert (result.stats.cache_hit, result.stats.host_operators) == (True, 0)
    assert result.stats.launches == 1 or pytestconfig.getoption("--stepped")
    assert "CALL inflow" in g.explain(text)
    assert g.query(text.replace("$s", "$other"), {"other": 3}).stats.cache_hit


def test_columns_of_each_type_and_nulls(g):
    @g.procedure(yields={"twice": int, "known": bool, "half": float}, name="my.Columns")
    def columns(graph, flip=False, add: int = 0):
        age = graph.nodes["age"]
        assert sorted(graph.nodes) == ["age", "id", "open", "size"]
        known = (~graph.xp.isnan(age) & graph.nodes["open"]) ^ flip
        return {"known": known, "twice": graph.nodes["size"] * 2 + add, "half": graph.nodes["size"]}

    text = "CALL my.columns({flip: true, add: -3}) YIELD node, twice, known, half "
    rows = g.query(text + "RETURN twice, known, half ORDER BY node.id").rows()
    assert rows == [(2 * n - 3, n % 2 == 0, float(n)) for n in range(1, 6)]
    assert [type(value) for value in rows[0]] == [int, bool, float]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {1: 1 / 33, 2: 2 / 6, 4: 4 / 6, 8: 1, 16: 1, 32: 32 / 33}),
        ("{labels: 'A'}", {1: 1 / 33, 2: 1, 32: 32 / 33}),
        ("{types: 'F'}", {8: 1, 32: 1}),
    ],
)
def test_values_for_edges(g, options, expected):
    @g.procedure(yields={"part": float, "end": int}, per="edge")
    def shares(graph):
        xp, w, offsets = graph.xp, graph.edges["w"], graph.offsets
        running = xp.concatenate([xp.zeros(1), w.cumsum()])
        out = running[offsets[1:]] - running[offsets[:-1]]
        return w / out[graph.sources], graph.nodes["id"][graph.targets]

    text = f"""CALL shares({options}) YIELD relationship, target, part, end AS id
        WHERE target.id = id RETURN relationship.w, part"""
    assert dict(g.query(text).rows()) == pytest.approx(expected)


def test_seeds_are_a_mask(g):
    @g.procedure(yields={"total": int})
    def reach(graph, seeds, hops=1):
        sources = graph.sources

        def spread(reached, hop):
            return reached | (sum_by_target(graph, reached[sources]) > 0), hop + 1

        return while_loop(lambda _, hop: hop < hops, spread, (seeds, 0))[0]

    def reached(call, params=None):
        return {node for node, total in totals(g, call, params).items() if total}

    for seeds, hops, expected in [([11], 2, {10, 11, 12, 13}), ([13], 9, {13, 14}), ([], 1, set())]:
        assert reached("reach({seeds: $s, hops: $h})", {"s": seeds, "h": hops}) == expected
    assert reached("reach()") == set()
    text = """MATCH (n:B) WITH collect(n) AS b CALL reach({seeds: b}) YIELD node, total
        RETURN sum(total * node.id)"""
    assert g.query(text).rows() == [(11 + 12 + 14,)]


@pytest.mark.parametrize("mode", ["replay", "stepped"])
def test_a_loop_takes_as_many_turns_as_each_run_needs(g, mode):
    for until, first in [(100, 8), (0, 1), (16, 2), (100, 8)]:
        assert totals(g, "grow({until: $u})", {"u": until}, mode=mode)[10] == first


def collatz(graph, start: int):
    """Loops and branches inside a loop, and a state whose arrays change places."""

    def turn(n, steps, a, b):
        def halve_while_even():
            return while_loop(lambda m, _: m % 2 == 0, lambda m, k: (m // 2, k + 1), (n, steps))

        return *cond(n % 2 == 0, halve_while_even, lambda: (3 * n + 1, steps + 1)), b, a

    _, steps, a, b = while_loop(lambda n, *_: n > 1, turn, (start, 0, 1, 2))
    return graph.xp.zeros(graph.node_count, int) + 100 * steps + 10 * a + b


@pytest.mark.parametrize("mode", ["replay", "stepped"])
def test_nested_control_flow(g, mode):
    g.procedure(collatz, yields={"total": int})
    for start, expected in [(27, 11112), (1, 12), (8, 321), (6, 821)]:
        assert totals(g, "collatz({start: $s})", {"s": start}, mode=mode)[10] == expected


def test_control_flow_also_works_outside_a_query():
    halves = while_loop(lambda x: x.max() > 1, lambda x: x / 2, np.array([8.0, 2.0]))
    assert halves.tolist() == [1, 0.25]
    assert cond(halves[0] > 1, lambda: 1, lambda: 2) == 2


def test_batches_and_tasks_call_it_for_each_set(g):
    query = g.prepare("CALL grow({until: $u}) YIELD node, total RETURN max(total)")
    sets = [{"u": 100.0}, {"u": None}, {"u": 1e300}, {"u": 16.0}]
    other = "CALL inflow({scale: 2}) YIELD total RETURN sum(total)"
    for answers in (query.many(sets), g.run_all([*((query, s) for s in sets), (other, None)])):
        assert [answers[0].rows(), answers[3].rows()] == [[(40,)], [(10,)]]
        assert "is null" in answers.failures[1]
        assert "more iterations than its limit" in answers.failures[2]
    assert answers[4].rows() == [(126,)]


def test_it_is_run_again_when_buffers_overflow(device):
    with tuned(first_rows=1, chunk_rows=4):
        g = build(device)
    g.procedure(inflow, yields={"total": float})
    text = "CALL inflow() YIELD node, total MATCH (node)--()--(c) RETURN sum(total), count(*)"
    assert g.query(text).rows() == [(32 * 7 + 4 * 5 + 10 * 6 + 1 * 3 + 16 * 1, 22)]


def test_changing_an_array_changes_nothing_for_later_runs(g):
    @g.procedure(yields={"total": int})
    def careless(graph):
        sizes, sources = graph.nodes["size"], graph.sources
        sources += 1
        sizes += sources.min()
        return sizes

    assert totals(g, "careless()") == totals(g, "careless()") == {n: n - 8 for n in NODES["id"]}


def test_threads_share_a_procedure(g):
    def first(power):
        return totals(g, "grow({until: $u})", {"u": 15 * 2**power})[10]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(first, [*range(20)] * 5)) == [2**power for power in range(20)] * 5


def test_registering_again_replaces_it_everywhere(g):
    query = g.prepare("CALL inflow() YIELD total RETURN sum(total)")
    assert query().rows() == query.many([{}])[0].rows() == [(63,)]
    g.procedure(lambda graph: graph.nodes["size"], name="INFLOW", yields={"total": int})
    assert query().rows() == query.many([{}])[0].rows() == [(15,)]


def test_a_procedure_belongs_to_its_graph_and_goes_with_it(device):
    g, other = build(device), build(device)
    g.procedure(inflow, yields={"total": float})
    assert totals(g, "inflow()")[10] == 32
    with pytest.raises(gr.UnsupportedError, match="'inflow' is not supported"):
        totals(other, "inflow()")
    table = weakref.ref(g._store.edges[0])
    del g
    gc.collect()
    gc.collect()  # closing the graph's shapes leaves their cycles for a second pass
    assert table() is None


def test_a_timeout_stops_a_loop(g):
    @g.procedure(yields={"total": float})
    def endless(graph):
        return while_loop(lambda x: True, lambda x: x + 1, graph.nodes["age"], limit=3_000_000)

    with pytest.raises(gr.ResourceError, match="timeout"):
        totals(g, "endless()", timeout=0.05)
    assert totals(g, "inflow()")[10] == 32


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda g: g.nodes["sise"], "no property 'sise'. Did you mean 'size'"),
        (lambda g: g.nodes["name"], "not made of numbers"),
        (lambda g: 1 // 0, "ZeroDivisionError"),
        (lambda g: while_loop(lambda x: x < 9, abs, g.nodes["size"]), "must be one value"),
        (lambda g: while_loop(lambda x: True, lambda x: x + 0.5, 1), "the state has int64"),
        (lambda g: while_loop(lambda x: True, lambda x: (x, x), 1), "the state has the shapes"),
    ],
)
def test_an_error_names_its_line_and_leaves_the_engine_usable(g, function, message):
    g.procedure(function, name="wrong", yields={"total": int})
    with pytest.raises(gr.QueryError, match=message) as raised:
        totals(g, "wrong()")
    assert f"line {inspect.getsourcelines(function)[1]} of {__file__}" in str(raised.value)
    assert totals(g, "grow({until: 16})")[10] == 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda g: None, "array with a value for each of 5 nodes, but gave a NoneType"),
        (lambda g: g.sources, r"of shape \(6,\)"),
        (lambda g: g.nodes["age"], "as int64, which cannot hold the float64"),
        (lambda g: {"other": g.nodes["size"]}, r"an array for each of \['total'\]"),
    ],
)
def test_a_wrong_result_is_refused(g, function, message):
    g.procedure(function, name="wrong", yields={"total": int})
    with pytest.raises(gr.QueryError, match=message):
        totals(g, "wrong()")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("grow()", "needs the option 'until'"),
        ("grow({until: null})", "is null, and has no default"),
        ("grow({until: 'x'})", "until needs"),
        ("grow({untill: 1})", "Did you mean 'until'"),
        ("inflow({seeds: [10]})", "has no option 'seeds'"),
        ("inflo()", "Did you mean 'inflow'"),
    ],
)
def test_a_wrong_call_is_refused(g, call, message):
    with pytest.raises(gr.QueryError, match=message):
        totals(g, call)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda g: 0, {"name": None}, "could not call '<lambda>'"),
        (inflow, {"per": "path"}, "per must be"),
        (inflow, {"yields": {}}, "yields must give"),
        (inflow, {"yields": {"x": str}}, "must be a float"),
        (inflow, {"yields": {"node": int}}, "yielded already"),
        (lambda: 0, {}, "first argument"),
        (lambda g, x: 0, {}, "the option 'x'"),
        (lambda g, x="a": 0, {}, "the option 'x'"),
        (lambda g, **more: 0, {}, "by its name"),
        (lambda g, *seeds: 0, {}, "by its name"),
        (lambda g, labels=1: 0, {}, "chooses its part"),
        ("inflow", {}, "must be a function"),
    ],
)
def test_a_wrong_registration_is_refused(function, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build("cpu").procedure(function, **{"name": "f", "yields": {"x": int}} | options)
