"""Queries past a limit are refused by its name, and those below take work in line with their size.

Work is counted in Python calls, which no other load on the machine changes.
"""

import cProfile
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.gfql_wire import call, forward, is_in, let, n, predicate, ref

import graphreplay as gr
from graphreplay.common import limits
from graphreplay.common.limits import SizeLimit
from graphreplay.frontend.cypher.parser import parse
from graphreplay.io import loading

pytestmark = pytest.mark.filterwarnings("ignore:There is no")


def joined(separator, form, count):
    return separator.join(form.replace("#", str(number)) for number in range(count))


def nested(form, inside, depth):
    for _ in range(depth):
        inside = form(inside) if callable(form) else form.replace("#", inside)
    return inside


def returning(expression):
    return f"MATCH (n) RETURN {expression} AS x"


def refs(count):
    return let(b0=[n()], **{f"b{i + 1}": ref(f"b{i}", n({"v": 1})) for i in range(count)})


def all_of(*parts):
    return predicate("AllOf", predicates=list(parts))


@pytest.fixture(scope="module")
def graph(device):
    nodes = {"id": [0, 1, 2], "v": [1, 5, None], "s": ["a", "é", None]}
    return gr.Graph.from_frames(nodes, {"src": [0, 1], "dst": [1, 2]}, device=device)


@pytest.fixture(scope="module")
def wide(device):
    nodes = {"id": [0], "v": [1], **{f"c{number}": [number] for number in range(1000)}}
    return gr.Graph.from_frames(nodes, {"src": [0], "dst": [0]}, device=device)


class Json(str):
    """GFQL as text."""


def ask(graph, query, params=None):
    return graph.query(query, params) if type(query) is str else graph.gfql(query).nodes


GROWING = {
    "OR": lambda k: returning(joined(" OR ", "n.v = #", k)),
    "AND": lambda k: f"MATCH (n) WHERE {joined(' AND ', 'n.v <> #', k)} RETURN n",
    "sum": lambda k: returning(joined(" + ", "n.v", k)),
    "CASE": lambda k: returning(f"CASE n.v {joined(' ', 'WHEN # THEN #', k)} END"),
    "UNION": lambda k: joined(" UNION ", "RETURN # AS x", k),
    "WITH": lambda k: f"MATCH (n) WITH n.v AS x {'WITH x + 1 AS x WHERE x > 0 ' * k} RETURN x",
    "MATCH": lambda k: f"MATCH (n) {joined(' ', 'MATCH (n)-->(m#)', k)} RETURN n",
    "columns": lambda k: f"MATCH (n) RETURN DISTINCT {joined(', ', 'n.c#', k)} ORDER BY n.c0",
    "totals": lambda k: f"MATCH (n) RETURN {joined(', ', 'sum(n.c#)', k)}",
    "dots": lambda k: f"WITH null AS a RETURN a{'.a' * k}",
    "maps": lambda k: f"UNWIND [{joined(', ', '{a: #}', k)}] AS m RETURN m.a",
    "filter": lambda k: [n({f"c{number}": 1 for number in range(k)})],
    "query string": lambda k: [n(query=joined(" or ", "v == #", k))],
    "select": lambda k: [call("select", items=[[f"a{i}", f"c{i} + 1"] for i in range(k)])],
    "row steps": lambda k: [call("with_", items=[["v", "v + 1"]])] * k,
    "chain": lambda k: [forward()] * (k // 10),
}


@pytest.mark.parametrize("kind", GROWING)
def test_ten_times_the_query_takes_about_ten_times_the_work(kind, wide):
    def calls(size):
        with cProfile.Profile() as profile:
            wide.explain(GROWING[kind](size))
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(200) < 13 * calls(20)


def test_a_branch_for_each_of_200_values(graph):
    query = f"MATCH (n) WHERE {joined(' OR ', 'n.v = # + 2', 200)} RETURN n.id"
    assert graph.query(query).rows() == [(1,)]


def test_a_thousand_columns(wide):
    (node,) = wide.query("MATCH (n) RETURN n").to_arrow()["n"].to_pylist()
    assert "'c999': 999" in repr(node)
    assert wide.gfql([n()]).nodes.rows() == [(0, 1, *range(1000))]


def test_a_million_items(graph):
    query, items = "MATCH (n) WHERE n.v IN $items RETURN n.id", range(2, 1_000_002)
    assert graph.query(query, {"items": items}).rows() == [(1,)]
    assert graph.gfql([n({"v": is_in(*items)})]).nodes.rows() == [(1, 5, "é")]


def test_a_long_list_of_strings(graph):
    items = [*("é" * length for length in range(100)), "b"]
    assert graph.query("UNWIND $items AS x RETURN x", {"items": items}).rows() == [*zip(items)]


@pytest.mark.parametrize(
    "items", ["-9223372036854775808, 0", "-0.0, 2.5", "'a,]', \"é'\"", "1, 'a'", "1e3, 0x1, '\\n'"]
)
def test_a_long_list_is_read_as_a_short_one_is(items):
    def parsed(count):
        statement = parse(f"RETURN [ {' , '.join([items] * count)} ]")
        listed = statement.branches[0][0].items[0].expression.items
        return [(repr(item), item.span.source) for item in listed]

    assert parsed(100) == parsed(1) * 100


@pytest.mark.parametrize(
    ("last", "message"),
    [("", "unexpected ']'"), ("07", "not a valid number"), ("9" * 19, "does not fit")],
)
def test_a_slip_in_a_long_list_has_its_place(last, message, graph):
    with pytest.raises(gr.QueryError, match=rf"{message}.*line 2, column 1\)"):
        graph.query(f"RETURN [{'1, ' * 100}\n{last}]")


def test_repeats_of_nothing_do_not_multiply(graph):
    query = "MATCH (n) WHERE n.s =~ '((((){1000}){1000}){1000}){1000}a' RETURN n.id"
    assert graph.query(query).rows() == [(0,)]


@pytest.mark.parametrize("start", ["", "1e"])
def test_a_long_run_of_digits_is_read_once(start, graph):
    text = start + "0" * 1_000_000 + "x"
    assert graph.query("RETURN toFloat($s), toInteger($s)", {"s": text}).rows() == [(None, None)]


def test_a_comment_that_is_never_closed(graph):
    with pytest.raises(gr.QueryError, match=r"comment is never closed \(line 1, column 10\)"):
        graph.query("RETURN 1 " + "/* " * 100_000)


def cyclic():
    holder = []
    holder.append(holder)
    return holder


REFUSED = {
    "a long text": (limits.CHARACTERS, lambda: " " * 20_000_001),
    "a long sum": (limits.NESTING, lambda: returning(joined(" + ", "n.v", 600))),
    "deep lists": (limits.NESTING, lambda: returning(nested("[#]", "1", 600))),
    "deep subqueries": (limits.NESTING, lambda: nested("CALL { # } RETURN 1", "RETURN 1", 200)),
    "a deep pattern": (limits.NESTING, lambda: returning(f"n.s =~ '{nested('(#)', 'a', 600)}'")),
    "a cyclic parameter": (limits.NESTING, lambda: ("RETURN $x", {"x": cyclic()})),
    "deep lets": (limits.NESTING, lambda: nested(lambda x: let(a=x), [n()], 600)),
    "many refs": (limits.NESTING, lambda: refs(600)),
    "many node steps": (limits.NESTING, lambda: [n({"v": 1})] * 600),
    "deep predicates": (limits.NESTING, lambda: [n({"v": nested(all_of, is_in(), 600)})]),
    "a deep query string": (limits.NESTING, lambda: [n(query="not " * 600 + "v")]),
    "deep JSON": (limits.BRACKETS, lambda: Json(nested('{"a": [#]}', "1", 3000))),
    "many lets in JSON": (limits.NESTING, lambda: Json(nested('{"a": #}', "[]", 1500))),
    "brackets in a query string": (limits.BRACKETS, lambda: [n(query=nested("(#)", "v", 6000))]),
    "signs in a query string": (limits.NESTING, lambda: [n(query="~" * 100_000 + "v")]),
    "a sum in a query string": (limits.NESTING, lambda: [n(query="v" + "+1" * 100_000)]),
    "nullIf": (limits.PARTS, lambda: returning(nested("nullIf(#, 1)", "n.v", 40))),
    "comparisons": (limits.PARTS, lambda: returning(nested("(1 < # < 2)", "n.v", 40))),
    "reduce": (
        limits.PARTS,
        lambda: returning(nested("reduce(t = 0, i IN [0.5] | i + #)", "n.v", 40)),
    ),
    "shared predicates": (
        limits.PARTS,
        lambda: [n({"v": nested(lambda x: all_of(x, x), predicate("IsNA"), 40)})],
    ),
    "doubled maps": (
        limits.TYPE_PARTS,
        lambda: f"MATCH (x) {'WITH {a: x, b: x} AS x ' * 40} RETURN x",
    ),
    "wrapped lists": (limits.TYPE_NESTING, lambda: f"MATCH (x) {'WITH [x] AS x ' * 200} RETURN x"),
    "a long pattern": (limits.PATTERN, lambda: f"MATCH (){'-->()' * 150} RETURN 1"),
    "many hops that must differ": (limits.OPERATORS, lambda: f"MATCH (){'-->()' * 75} RETURN 1"),
    "many row steps": (limits.OPERATORS, lambda: [call("limit", value=1)] * 3000),
    "a long chain": (limits.EDGE_STEPS, lambda: [forward()] * 65),
    "a vast range": (limits.ITEMS, lambda: ("RETURN $x", {"x": range(2**70)})),
    "a vast array": (limits.ITEMS, lambda: ("RETURN $x", {"x": np.broadcast_to(0, 10**12)})),
    "a range on the host": (
        limits.ITEMS,
        lambda: "RETURN [[range(1, 200000000)], 1, randomUUID()][0]",
    ),
    "a long regex": (limits.REGEX, lambda: (returning("n.s =~ $x"), {"x": "a" * 1_000_001})),
    "a long GFQL regex": (
        limits.REGEX,
        lambda: [n({"s": predicate("Match", pat="." * 1_000_001)})],
    ),
    "many categories": (limits.REGEX_RANGES, lambda: (returning("n.s =~ $x"), {"x": r"\pL" * 999})),
    "many kernels": (
        limits.KERNELS,
        lambda: f"MATCH (x) {'WITH x ORDER BY x LIMIT 1 ' * 510} RETURN x",
    ),
    "a long kernel": (limits.KERNEL_LINES, lambda: returning(nested("nullIf(#, 1)", "n.v", 11))),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_names_its_limit(kind, graph):
    limit, make = REFUSED[kind]
    query = make()
    with pytest.raises(gr.ResourceError, match=re.escape(f"over the limit of {limit}")):
        ask(graph, *query) if isinstance(query, tuple) else ask(graph, query)


@pytest.mark.parametrize(
    "level",
    [
        *("(", "[", "{a: ", "abs(", "[{a: (", "EXISTS { RETURN ", "CASE WHEN true THEN ", "NOT ("),
        *("NOT ", "- ", "1 + ", "2 * -", "2 ^ ", "1 * 2 + ", "a.", "'a' STARTS WITH ", "1 IN "),
    ],
)
def test_deep_nesting_is_refused_before_the_rest_is_read(level, graph):
    with pytest.raises(gr.ResourceError, match="levels of nesting"):
        graph.query(f"RETURN {level * 100_000} 'never closed")


@pytest.mark.parametrize(
    "text",
    [
        returning(nested("(#)", "1", 4000)),
        returning(joined(" + ", "-n.a.b * -n.case / n.in", 400)),
        returning(joined(" OR ", "NOT n.v[0] IS NULL", 600)),
        returning(joined(" AND ", "CASE n.v WHEN 1 THEN n.end END", 600)),
        returning(f"[{joined(', ', '[-#]', 600)}, '{'(' * 6000}']"),
        f"MATCH (n) {'WITH * ' * 600} RETURN n",
    ],
    ids=range(6),
)
def test_what_is_long_but_not_deep_is_read(text):
    assert parse(text).span.source == text


def test_brackets_in_the_strings_of_gfql_do_not_count(graph):
    text = '"' + "[" * 6000
    assert graph.gfql(json.dumps([n({"s": text})])).nodes.rows() == []
    assert graph.gfql([n(query=f"s != {text!r} and v == 5")]).nodes.rows() == [(1, 5, "é")]


DOUBLING = f"RETURN reduce(x = $x, i IN {[0] * 40} | #)"


@pytest.mark.parametrize(
    ("name", "query", "value"),
    [
        ("TOKENS", returning(joined(" + ", "1", 60)), None),
        ("LINES", joined(" UNION ", "RETURN $x + # AS x", 20), 1),
        ("ITEMS", "RETURN $x", nested(lambda x: [x, x], 1, 40)),
        ("ITEMS", DOUBLING.replace("#", "x + x"), [1]),
        ("STRING", DOUBLING.replace("#", "x + x"), "a"),
        ("STRING", DOUBLING.replace("#", "replace(x, 'a', x)"), "aa"),
        ("STRING", "RETURN $x", "a" * 101),
        ("STRING", "RETURN $x", ["a"] * 101),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_limits_that_take_long_to_reach(name, query, value, graph, monkeypatch):
    monkeypatch.setattr(limits, name, SizeLimit(100, name))
    with pytest.raises(gr.ResourceError, match=f"over the limit of 100 {name}"):
        graph.query(query, {"x": value})


def test_explain_guesses_only_so_many_types(graph):
    query = returning(f"[{joined(', ', '$p#', 201)}]")
    with pytest.raises(gr.ResourceError, match=str(limits.GUESSES)):
        graph.explain(query)
    assert graph.explain(query, {f"p{number}": 1 for number in range(201)})


AT_THE_LIMITS = """
import sys, threading
import graphreplay as gr

def ask():
    graph = gr.Graph.from_frames({"id": [1]}, {"src": [1], "dst": [1]}, device="cpu")
    graph.explain("MATCH (a)-[*]->(b) WHERE a.id = 1 RETURN b, count(*) ORDER BY b LIMIT 1")
    assert sys.getrecursionlimit() == 1000
    on_host = "UNWIND [1, [1]] AS x WITH x WHERE x = 1 "
    deep = on_host + "RETURN x" + " + x" * 490
    assert graph.query(deep).rows() == [(491,)]
    long = "UNWIND [1, 2] AS x " + "WITH x LIMIT 9 " * 20 + "WITH x AS x WHERE true " * 2400
    for alias in "xy":  # the second is compared with the first in the cache
        assert graph.query(f"{long} RETURN x AS {alias}").rows() == [(1,), (2,)]
    print("answered")

thread = threading.Thread(target=ask)
thread.start()
thread.join()
"""


def test_queries_at_the_limits_fit_the_stack_of_a_fresh_process():
    done = subprocess.run([sys.executable, "-c", AT_THE_LIMITS], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("answered\n", "")


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    for limit in vars(limits).values():
        assert not isinstance(limit, SizeLimit) or f"| {limit} |" in page
    for most in (loading.MAX_NODES, loading.MAX_NODE_TABLES, loading.MAX_TABLE_EDGES):
        assert f"{most:,}" in page
