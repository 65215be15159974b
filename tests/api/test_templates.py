"""Texts that differ only in their literals share plans, and answer as if they did not."""

import datetime as dt
import gc
import json
import random
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from support.casefile import all_cases

import graphreplay as gr
from graphreplay.api.graph import store_of
from graphreplay.api.prepared import statement_of
from graphreplay.api.statement import _Variant
from graphreplay.frontend.cypher import parser
from graphreplay.frontend.cypher.literals import literals_of
from graphreplay.frontend.cypher.syntax import NOW
from graphreplay.functions.regex import NeedsHost

pytestmark = pytest.mark.many_shapes

INTEGERS = ["0", "1", "2", "3", "-1", "-2", "10", "0x2", "007", "1_0"]
INTEGERS += [str(n) for n in (2**53, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 10**19)]
FLOATS = ["0.1", "0.10", "0.7", ".7", "2.0", "-0.7", "-0.0", "1e1", "1e308", "1e999"]
FLOATS += ["0.1000000000000000000001", "1e-99999999999999999999"]
STRINGS = ["'Ada'", '"Bo"', r"'O\'Neil'", r"'\u0041da'", r"'\ud800'", "'é'", "''", "'1 // 2'"]
STRINGS += ["'name'", "'id'", "'A.*'", "'('", "'2'", "'out'", "'in'", "'month'", "'year'"]
POOLS = {
    "#i": INTEGERS,
    "#n": INTEGERS[:6],
    "#f": FLOATS,
    "#s": STRINGS,
    "#d": ["'2020-01-02'", "'2020-01-04'", "'2020-13-01'", "'2020'", "'soon'"],
    "#z": ["'+01:00'", "'-02:00'", "'Asia/Tokyo'", "'Etc/GMT+5'", "'Nowhere'"],
    "#l": ["[]", "[1]", "[2]", "[1, 2]", "[3,-1, 0]", "[1, 2.0]", "[1, null]", "[0.7, 2.0]"],
}
POOLS["#l"] += ["[0.1, -0.7, .5]", "['Ada', 'Bo']", "['a]', 'Bo', \"é\"]", f"[1, {2**63}]"]
POOLS["#l"] += [str([*range(70)]), str([*range(2, 90)]), str([0.5, *range(70)])]

TEMPLATES = """
MATCH ({id: #i})-[p]->(b) RETURN b.id, p.w ORDER BY p.w DESC LIMIT #i
MATCH (a) WHERE a.id > $least AND a.id < #i RETURN a.id ORDER BY a.id SKIP #n
MATCH (a) WHERE a.score < #i RETURN a.id ORDER BY a.id
MATCH (a) WHERE a.score <= #f OR a.narrow = #f RETURN a.id ORDER BY a.id
MATCH (a) WHERE a.price >= #f AND a.price < #i RETURN a.id ORDER BY a.id
MATCH (a {id: #n}) RETURN a.price * #f AS x
MATCH (a {id: #n}) RETURN round(a.price, #n) AS x, round(a.score, #n) AS y
MATCH (a {id: #n}) RETURN a.id + #i, a.id * #n AS x
MATCH (a {name: #s}) RETURN a.id, #s AS tag
MATCH (a) WHERE a.name =~ #s AND a.id >= #n RETURN a.id ORDER BY a.id
MATCH (a) WHERE a.id = #s OR a.id = #n RETURN a.id
MATCH (a {id: #n}) RETURN a[#s] AS x
MATCH (a {id: 1}) RETURN [a.id, a.name, [a.id]][#n] AS x
MATCH (a) WHERE a.day > date(#d) - duration({days: #n}) RETURN a.id ORDER BY a.id
MATCH (a {id: #n}) RETURN date.truncate(#s, a.day) AS x
MATCH (a {id: 1}) RETURN datetime({date: a.day, timezone: #z}) AS x, #n AS y
RETURN time({hour: #n, timezone: #z}) AS x
MATCH (a) WHERE a.day < date() AND a.id = #n RETURN a.id
MATCH (a) WHERE a.id IN #l RETURN a.id ORDER BY a.id
MATCH (a) WHERE a.narrow IN #l OR a.id = #n RETURN a.id ORDER BY a.id
MATCH (a) WHERE a.price IN #l RETURN a.id ORDER BY a.id
UNWIND #l AS x RETURN x
RETURN #l[#n] AS x, #l AS y
MATCH (a) RETURN a.id % #n AS k, count(*) AS n ORDER BY a.id % #n
MATCH (a) RETURN DISTINCT a.id IN #l AS k ORDER BY a.id IN #l
MATCH (a) RETURN sum(a.id * #n) AS x, sum(a.id * #n) AS y
MATCH (a)-->() WITH a, count(*) AS n WHERE n > #n RETURN a.id ORDER BY a.id
MATCH ({id: #n})-[*#n..#n]->(b) RETURN count(*) AS n
MATCH (n1 {id: #n}) /* 1 '2 */ RETURN n1.id AS `3'`, $1 AS x2 // 4"
RETURN #i + #i AS x, #n / #n AS y
RETURN #f * #f AS x, - -#f AS y
RETURN toInteger(#s) AS x, #s + #n AS y
MATCH (a {id: 1}) RETURN CASE WHEN a.id < #n THEN #n / #n ELSE #n END AS x
MATCH (a {id: 1}) RETURN substring('abc', #n) + a.name AS x
MATCH (a) WHERE #n < a.id < #n RETURN a.id ORDER BY a.id
MATCH (a {id: #n}) RETURN CASE WHEN a.id > #n THEN [#n] ELSE {k: #s} END AS x
MATCH (a {id: #n}) RETURN a.nickname AS x
CALL distances([#n], {direction: #s}) YIELD node RETURN count(*) AS n
""".strip().splitlines()


@pytest.fixture(scope="module")
def loaded(device):
    nodes = {
        "id": [0, 1, 2, 3],
        "name": ["Ada", "Bo", "O'Neil", "é"],
        "score": [0.1, 0.7, 2.0, 2.0**53],
        "narrow": pa.array([0.1, 0.7, 2.0, None], pa.float32()),
        "price": [Decimal("0.10"), Decimal("0.70"), Decimal("2.55"), Decimal("-0.70")],
        "day": [dt.date(2020, 1, day) for day in (1, 2, 3, 4)],
    }
    edges = {"src": [0, 0, 1, 2], "dst": [1, 2, 2, 3], "w": [1.0, 2.0, 3.0, 4.0]}
    return gr.Graph.from_frames(nodes, edges, device=device)


@pytest.fixture
def graph(loaded):
    """A snapshot remembers no texts."""
    return loaded.with_tables()


@pytest.fixture
def parses(monkeypatch):
    calls, load = [], parser.load_parser
    monkeypatch.setattr(parser, "load_parser", lambda: calls.append(None) or load())
    return calls


def outcome(graph, text, params):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = graph.query(text, params)
            answer = result.columns, repr(result.rows()), result.to_arrow().schema
        except gr.QueryError as error:
            answer = type(error), str(error), error.line, error.column
    return answer, [str(warning.message) for warning in caught]


def variations(template, count):
    """Each text changes about one literal of the one before, so that many find a plan to reuse."""
    rng, (head, *parts) = random.Random(template), template.split("#")
    pools = [POOLS[f"#{part[0]}"] for part in parts]
    chosen = [pool[1] for pool in pools]
    for _ in range(count):
        place = rng.randrange(len(pools))
        chosen[place] = rng.choice(pools[place][: rng.choice([4, None])])
        yield head + "".join(value + part[1:] for value, part in zip(chosen, parts, strict=True))


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_graph_that_knows_the_template_answers_as_a_new_one(graph, template):
    for number, text in enumerate(dict.fromkeys(variations(template, 80))):
        params = [{"least": 0, "1": "x"}, {"least": 0.5, "1": 2}, {}][number % 3]
        assert outcome(graph, text, params) == outcome(graph.with_tables(), text, params), text


def launch(graph, text, params):
    """All that a run would launch with, which spares compiling the kernels."""
    try:
        statement = statement_of(graph.prepare(text))
        values = statement.values_of(params)
        compiled = statement._cached(statement._plans, statement.types_of(values), _Variant())
        if not (runner := compiled.runner) or NOW in statement.names:
            return None
        arguments = [runner.packer.argument(n, values) for n in range(len(runner.packer.slots))]
    except (gr.QueryError, NeedsHost) as error:
        return repr(error)
    return compiled.origin.columns, runner.signature, repr(arguments)


def with_aliases(text):
    """A column that is named by its text would pin all its literals."""
    with suppress(gr.QueryError):
        for item in reversed(getattr(parser.parse(text).branches[-1][-1], "items", ())):
            end = item.span.end
            text = text if item.alias else f"{text[:end]} AS c{end}{text[end:]}"
    return text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", [*all_cases()], ids=lambda case: case.name)
def test_a_case_with_other_literals_is_planned_as_on_a_new_graph(case):
    graph, rng, params = case.build("cpu"), random.Random(case.text), case.runs[0].params
    if not (literals := literals_of(text := with_aliases(case.text))):
        return
    pools = {int: INTEGERS[:4], float: FLOATS[:5], str: STRINGS[:4], list: POOLS["#l"][3:5]}
    places = list(zip(literals.places(), literals.values, strict=True))
    for _ in range(12):
        (start, end), value = rng.choice(places)
        other = text[:start] + rng.choice(pools[type(value)]) + text[end:]
        assert launch(graph, other, params) == launch(graph.with_tables(), other, params), other


@pytest.mark.parametrize(
    ("template", "literal", "rows"),
    [
        ("MATCH (a {id: %s}) RETURN a.name LIMIT 5", "2", [("O'Neil",)]),
        ("MATCH (a) RETURN a.id ORDER BY a.id LIMIT %s", "2", [(0,), (1,)]),
        ("MATCH (a) WHERE a.score = %s RETURN a.id + 1", "2", [(3,)]),
        ("MATCH (a) WHERE a.id - 5 = -%s RETURN a.id", "2", [(3,)]),
        ("MATCH (a) WHERE a.id = $one + %s RETURN a.id", "2", [(3,)]),
        ("MATCH (a) WHERE a.narrow = 0.%s RETURN a.id", "7", [(1,)]),
        ("MATCH (a) WHERE a.price < %s RETURN a.id", "0", [(3,)]),
        ("MATCH (a {name: '%s'}) RETURN a.id", r"O\'Neil", [(2,)]),
        ("MATCH (a) WHERE a.id IN [%s] RETURN a.id", "2", [(2,)]),
        ("MATCH (a) WHERE a.id IN [9, %s] RETURN a.id", "-1, 2, 7", [(2,)]),
        ("MATCH (a {day: date('2020-01-0%s')}) RETURN a.id", "3", [(2,)]),
        ("MATCH ({id: 1})-[*1..%s]->(b) RETURN b.id", "1", [(2,)]),
        ("MATCH (a)-->() WITH a, count(*) AS n WHERE n > %s RETURN a.id", "1", [(0,)]),
    ],
)
def test_a_third_text_is_not_parsed(graph, parses, template, literal, rows):
    for earlier in (4, 5):
        graph.query(template % earlier, {"one": 1})
    parses.clear()
    assert graph.query(template % literal, {"one": 1}).rows() == rows
    assert not parses


def test_explain_profile_and_batches_see_the_text_itself(graph):
    texts = [f"MATCH (a {{id: {n}}}) RETURN a.name" for n in range(3)]
    for text in texts:
        graph.query(text)
    assert graph.explain(text) == graph.with_tables().explain(text)
    assert graph.profile(text).result.rows() == [("O'Neil",)]
    assert [each.rows() for each in graph.prepare(text).many([{}])] == [[("O'Neil",)]]
    assert [each.rows() for each in graph.run_all([(text, {})])] == [[("O'Neil",)]]


def test_the_log_has_each_text_and_its_answer(graph, tmp_path):
    texts = [f"MATCH (a) WHERE a.id >= {n} RETURN a.id LIMIT {n}" for n in range(4)]
    for name, each in (("known", lambda: graph), ("new", graph.with_tables)):
        for number, text in enumerate(texts):
            with (chosen := each()).record(tmp_path / f"{name}{number}"):
                chosen.query(text)
    for number, text in enumerate(texts):
        known, new = (last_entry(tmp_path / f"{name}{number}") for name in ("known", "new"))
        assert known["arguments"]["query"] == text
        assert known == new


def last_entry(log):
    entry = json.loads(log.read_text().splitlines()[-1])
    return {key: value for key, value in entry.items() if not isinstance(value, float)}


def test_a_replaced_procedure_is_not_called(graph):
    text = "CALL mark() YIELD node, x WHERE node.id = %d RETURN x"
    for mark in (1, 2):

        def function(arrays, mark=mark):
            return arrays.xp.full(4, mark)

        graph.procedure(partial(function, mark=mark), name="mark", yields={"x": int})
        assert [graph.query(text % n).rows() for n in range(4)] == [[(mark,)]] * 4


def test_threads_keep_their_own_literals(graph):
    def ask(n):
        return graph.query(f"MATCH (a {{id: {n % 4}}}) RETURN a.id + {n} AS x, '{n}' AS y").rows()

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(ask, range(2000))] == [[(n % 4 + n, str(n))] for n in range(2000)]


def test_templates_do_not_keep_a_closed_graph_alive(device):
    graph = gr.Graph([gr.Nodes({"id": np.arange(3)})], device=device)
    for n in range(3):
        graph.query(f"MATCH (a {{id: 1 + {n}}}) RETURN a.id")
    store = weakref.ref(store_of(graph))
    gc.disable()
    try:
        graph.close()
        assert store() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("test", ["= {}", "IN [{}]", "IN [{}, null]", "= (1 + {} - 1)"])
def test_literals_that_are_one_float_stay_apart_beside_a_decimal(device, test):
    texts = [f"1.00000000000000000{last}" for last in "1234"]
    graph = gr.Graph([gr.Nodes({"id": range(4), "p": [*map(Decimal, texts)]})], device=device)
    for number, text in enumerate(texts):
        query = f"MATCH (n) WHERE n.p {test.format(text)} RETURN n.id"
        assert graph.query(query).rows() == [(number,)]
