"""What the front end accepts, and what it says about the rest."""

import pytest
from support.casefile import build_graph

import graphreplay as gr

pytestmark = pytest.mark.quick

PEOPLE = "(:Person {id: 1, name: 'Ann', age: 30})-[:KNOWS {since: 2010}]->(:Person {id: 2})"


@pytest.fixture(scope="module")
def unrun():
    """A graph for queries that never get as far as a device."""
    return build_graph(PEOPLE, "cpu")


@pytest.fixture(scope="module")
def graph(device):
    return build_graph(PEOPLE, device)


def error_at(graph, marked):
    """The error of a query, after checking that it points at the place marked with a §."""
    with pytest.raises(gr.QueryError) as caught:
        graph.query(marked.replace("§", ""))
    before = marked[: marked.index("§")].split("\n")
    line, column = len(before), len(before[-1]) + 1
    assert (caught.value.line, caught.value.column) == (line, column), str(caught.value)
    assert f"(line {line}, column {column})" in str(caught.value)
    return caught.value


def test_an_error_shows_its_line_with_carets_and_a_suggestion(unrun):
    error = error_at(unrun, "MATCH (person:Person)\n\tWHERE §persn.age > 1\nRETURN person")
    assert str(error).splitlines() == [
        "variable 'persn' is not defined (line 2, column 8)",
        "   WHERE persn.age > 1",
        "         ^^^^^",
        "  Did you mean 'person'?",
    ]


def test_a_long_line_is_cut_around_the_error(unrun):
    _, line, carets = str(error_at(unrun, f"RETURN '{'a' * 500}', §x, '{'b' * 500}'")).splitlines()
    assert len(line) < 200
    assert line[carets.index("^")] == "x"


@pytest.mark.parametrize(
    ("marked", "fragment"),
    [
        ("§MACH (n) RETURN n", "Did you mean 'MATCH'?"),
        ("MATCH (n) §RETRUN n", "Did you mean 'RETURN'?"),
        ("MATCH (n:Person §RETURN n", "Is ')' missing?"),
        ("MATCH (n {id: 1§) RETURN n", "Is '}' missing?"),
        ("RETURN [1, 2§", "Is ']' missing?"),
        ("RETURN CASE WHEN true THEN 1§", "Is END missing?"),
        ("MATCH (n)\r\nWHERE n.age >§", "ends too early"),
        ("RETURN 1; §RETURN 2", "unexpected 'RETURN'"),
        ("RETURN 'é', §'open", "quote is never closed"),
        ("RETURN §`open", "quote is never closed"),
        ("/* a\nb */ RETURN 1 §# 2", "unexpected character '#'"),
        ("RETURN §12ab", "not a valid number"),
        ("RETURN §9223372036854775808", "does not fit in 64 bits"),
        ("RETURN §-9223372036854775809", "does not fit in 64 bits"),
        ("RETURN §1e999", "too large"),
        (r"RETURN §'\uD83D'", "not valid Unicode"),
        (r"RETURN §'\u12'", "not valid Unicode"),
        ("§MATCH (n)", "must end with RETURN"),
        ("§RETURN 1 AS a MATCH (n) RETURN n", "Did you mean WITH?"),
        ("§RETURN *", "needs a variable"),
        ("MATCH (n) WITH §n.age RETURN 1", "needs a name"),
        ("MATCH (n) WITH n.age AS age RETURN §n", "'n' is not defined"),
        ("RETURN 1 AS a, §2 AS a", "called 'a' already"),
        ("MATCH (n)-[§n]->() RETURN 1", "of type node already"),
        ("MATCH ()-[r]->()-[§r]->() RETURN 1", "of type relationship already"),
        ("WITH 1 AS n MATCH (§n) RETURN n", "of type integer already"),
        ("MATCH (n) WHERE §count(*) > 1 RETURN n", "is an aggregate"),
        ("MATCH (n) RETURN sum(§count(*))", "is an aggregate"),
        ("MATCH (n) RETURN §n.age + count(*)", "Beside an aggregate"),
        ("MATCH (n) RETURN DISTINCT n.name ORDER BY §n.age", "After DISTINCT"),
        ("MATCH (n) RETURN n LIMIT §n.age", "cannot depend on the rows"),
        ("MATCH (n) RETURN n LIMIT §-1", "cannot be negative"),
        ("MATCH (n) RETURN n SKIP §'1'", "SKIP needs an integer"),
        ("MATCH (n) WHERE §n.age RETURN n", "WHERE needs a boolean"),
        ("MATCH (n) RETURN §n.name * 2", "needs a number"),
        ("MATCH (n) RETURN §sum(n.name)", "sum() needs a number"),
        ("MATCH (n) RETURN §length(n)", "needs a path"),
        ("MATCH (n) RETURN §n.age.years", "needs a node, a relationship or a map"),
        ("RETURN §coalese(1)", "Did you mean 'coalesce'?"),
        ("RETURN §abs(1, 2)", "cannot take 2 arguments"),
        ("RETURN §sum(*)", "only count()"),
        ("MATCH p = §shortestPath((a)-->()-->(b)) RETURN 1", "one relationship"),
        ("MATCH (n {id: §$id}) RETURN n", "parameter $id is missing"),
    ],
)
def test_wrong_queries(marked, fragment, unrun):
    error = error_at(unrun, marked)
    assert type(error) is gr.QueryError
    assert fragment in str(error)


SCOPE_ERRORS = [
    ("MATCH (a) WITH a AS friend RETURN §freind", "not defined", "Did you mean 'friend'?"),
    ("RETURN [item IN [1] | §itme]", "not defined", "Did you mean 'item'?"),
    ("RETURN [item IN [1] | item] AS items, §item", "'item' is not defined", ""),
    ("MATCH (a) RETURN [(a)-->(b) | b.id] AS ids, §b", "'b' is not defined", ""),
    ("MATCH (a) WHERE EXISTS { MATCH (a)-->(b) } RETURN §b", "'b' is not defined", ""),
    ("MATCH (a) WHERE (a)-->(§b) RETURN a", "'b' is not defined", ""),
    ("MATCH (a) CALL { RETURN §a.age AS x } RETURN x", "'a' is not defined", ""),
    ("CALL { MATCH (b) RETURN b.id AS x } RETURN §b", "'b' is not defined", ""),
    ("MATCH (a) §CALL { MATCH (b) RETURN b AS a } RETURN a", "'a' is defined already", ""),
    ("MATCH (a) UNWIND [1] AS §a RETURN a", "'a' is defined already", ""),
    ("MATCH (a) RETURN a.id AS x UNION RETURN §a.id AS x", "'a' is not defined", ""),
    ("RETURN 1 AS a UNION §RETURN 2 AS b", "same column names", "The first returns a."),
    ("RETURN 1 AS a UNION RETURN 2 AS a §UNION ALL RETURN 3 AS a", "cannot be mixed", ""),
]
KIND_ERRORS = [
    ("MATCH p = ()-->() MATCH (§p) RETURN 1", "of type path already", ""),
    ("MATCH p = ()-->() MATCH §p = ()<--() RETURN 1", "cannot be another path", ""),
    ("MATCH ()-[r]->() MATCH (§r) RETURN 1", "cannot be a node", ""),
    ("MATCH (a) WITH collect(a) AS people MATCH (§people) RETURN 1", "list of node", ""),
    ("MATCH ()-[r*]->() RETURN §r.since", "list of relationship", ""),
    ("MATCH p = ()-->() RETURN §p.name", "of type path", ""),
    ("MATCH (a) RETURN size(§(a)-->())", "where a condition does", "COUNT { ... }"),
]
AGGREGATION_ERRORS = [
    ("MATCH (a) RETURN collect(§count(*))", "is an aggregate", "item of WITH or RETURN"),
    ("MATCH (a) UNWIND §collect(a) AS b RETURN b", "is an aggregate", "item of WITH or RETURN"),
    ("RETURN [x IN [1] | §count(*)]", "is an aggregate", "item of WITH or RETURN"),
    ("MATCH (a) RETURN a.name ORDER BY §max(a.age)", "is an aggregate", "item of WITH or RETURN"),
    ("MATCH (a) RETURN a.name, count(*) ORDER BY §a.age", "cannot be used here", "own items"),
    ("MATCH (a) RETURN §colect(a.name)", "no function", "Did you mean 'collect'?"),
    ("MATCH (a) RETURN §abs(DISTINCT a.age)", "DISTINCT belongs in an aggregate", ""),
]
ARGUMENT_ERRORS = [
    ("MATCH (a) RETURN §toUpper(a.age)", "toUpper() needs a string", ""),
    ("MATCH (a) RETURN §sqrt(a.name)", "sqrt() needs a number", ""),
    ("MATCH (a) RETURN §substring(a.name, 'x')", "substring() needs an integer", ""),
    ("MATCH (a) RETURN §stDev(a.name)", "needs a number", ""),
    ("MATCH (a) RETURN §nodes(a)", "nodes() needs a path", ""),
    ("MATCH (a) RETURN §type(a)", "type() needs a relationship", ""),
    ("MATCH ()-[r]->() RETURN §labels(r)", "labels() needs a node", ""),
    ("MATCH (a) RETURN §head(a.age)", "head() needs a list", ""),
    ("MATCH (a) RETURN §range(1, a.name)", "range() needs an integer", ""),
    ("MATCH (a) RETURN §[1, 2][a.name]", "subscript needs an integer", ""),
    ("RETURN any(x IN [1] WHERE §x)", "WHERE needs a boolean", ""),
]


@pytest.mark.parametrize(
    ("marked", "problem", "advice"),
    [*SCOPE_ERRORS, *KIND_ERRORS, *AGGREGATION_ERRORS, *ARGUMENT_ERRORS],
)
def test_mistakes_are_pointed_at_before_anything_is_compiled(marked, problem, advice, unrun):
    gr.cache.clear()
    error = error_at(unrun, f"// a first line\n{marked}")
    message, line, carets, *hint = str(error).splitlines()
    assert type(error) is gr.QueryError
    assert problem in message
    assert line == "  " + marked.replace("§", "")
    assert carets.index("^") == len("  ") + marked.index("§")
    assert advice in "".join(hint)
    assert gr.cache.info().misses == 0


@pytest.mark.parametrize(
    "marked",
    [
        "§LOAD CSV FROM 'people.csv' AS row RETURN row",
    ],
)
def test_valid_queries_that_are_not_implemented(marked, unrun):
    error = error_at(unrun, marked)
    assert type(error) is gr.UnsupportedError, str(error)
    assert "supported" in str(error)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("MATCH (a) OPTIONAL MATCH (a)-->(b) RETURN b.id ORDER BY a.id", [(2,), (None,)]),
        ("UNWIND [1, 2] AS x RETURN sum(x)", [(3,)]),
        ("RETURN 1 AS a UNION ALL RETURN 1 AS a", [(1,), (1,)]),
        ("MATCH (a) CALL { WITH a RETURN 1 AS x } RETURN x", [(1,), (1,)]),
        ("MATCH (a) WHERE (a)-[:KNOWS]->() AND NOT (a)<--(:Person) RETURN a.id", [(1,)]),
        ("MATCH (a) WHERE EXISTS { MATCH (a)-->() } RETURN COUNT { (a)-->() }", [(1,)]),
        ("MATCH (a) WHERE a.name =~ 'A.*' RETURN [(a)-->(b) | b.id]", [([2],)]),
        ("MATCH (a {id: 1}) RETURN a {.name, years: a.age}", [({"name": "Ann", "years": 30},)]),
        ("MATCH (a) RETURN collect(toUpper(a.name)), [max(a.age), 1]", [(["ANN"], [30, 1])]),
        ("MATCH p = allShortestPaths((a {id: 1})-[*]->(b {id: 2})) RETURN length(p)", [(1,)]),
        ("RETURN [x IN [1, 2] WHERE x > 1 | x * 2], any(x IN [1] WHERE x = 1)", [([4], True)]),
        ("RETURN reduce(total = 2, x IN [1] | total + x), {a: 1}", [(3, {"a": 1})]),
        ("RETURN [1, 2][0], [1, 2][..1], [1] = [1]", [(1, [1], True)]),
    ],
)
def test_clauses_and_nested_expressions(text, rows, graph):
    assert graph.query(text).rows() == rows


@pytest.mark.parametrize(
    "marked",
    [
        "§CREATE (:Person {id: 3})",
        "§merge (n:Person {id: 3}) RETURN n",
        "MATCH (n) §SET n.age = 1",
        "MATCH (n) WHERE n.age > 1 §REMOVE n.age",
        "MATCH (n) WITH n §DELETE n",
        "MATCH (n) §DETACH DELETE n",
    ],
)
def test_writes_say_that_graphs_are_read_only(marked, unrun):
    error = error_at(unrun, marked)
    assert type(error) is gr.UnsupportedError
    assert "read-only" in str(error)


@pytest.mark.parametrize("text", ["", " \n", "// only a comment"])
def test_empty_queries(text, unrun):
    with pytest.raises(gr.QueryError, match="empty"):
        unrun.query(text)


def test_a_query_must_be_a_string(unrun):
    with pytest.raises(TypeError, match="must be a string, not bytes"):
        unrun.query(b"RETURN 1")


def test_extreme_nesting_is_a_query_error(unrun):
    with pytest.raises(gr.ResourceError, match="levels of nesting"):
        unrun.query("RETURN " + "NOT " * 5000 + "true")


@pytest.mark.parametrize(
    "text",
    [
        "match (a:Person)-[:KNOWS]->(b) Return b.id;",
        "MATCH(a:Person)-[:KNOWS]->(b)RETURN(b.id)",
        "MATCH (a : Person) - [ : KNOWS ] -> ( b )\r\n\tRETURN b . id",
        "// it's first\nMATCH (a:Person)/* -> \n */-[:KNOWS]->(b) RETURN b.id // last",
        "MATCH (`a b`:`Person`)-[:`KNOWS`]->(`b``c`) RETURN `b``c`.`id`",
        "MATCH (ålder:Person)-[:KNOWS]->(人) RETURN 人.id",
        "MATCH (match:Person)-[in:KNOWS]->(return) RETURN return.id AS as",
        "MATCH (order:Person)-[:KNOWS]->(end) WITH end AS limit RETURN limit.id",
        "MATCH (where:Person)-[:KNOWS]->(count) RETURN count.id",
        "MATCH (int:Person)-[:KNOWS]->(frame) RETURN frame.id AS class",
    ],
)
def test_spellings_of_one_query(text, graph):
    assert graph.query(text).rows() == [(2,)]


def test_keywords_as_labels_properties_and_parameters(device):
    graph = build_graph("(a:Order {id: 1, limit: 5, end: 6})-[:SET {null: 7}]->(a)", device)
    text = "MATCH (o:Order {limit: $limit})-[r:SET]->() RETURN o.end, r.null, $0, $`a b`"
    assert graph.query(text, {"limit": 5, "0": 8, "a b": 9}).rows() == [(6, 7, 8, 9)]


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        (r"'it\'s'", "it's"),
        ('"it\'s"', "it's"),
        (r'"say \"hi\""', 'say "hi"'),
        (r"'\t\n\r\b\f\\'", "\t\n\r\b\f\\"),
        (r"'\\n'", "\\n"),
        (r"'\u00e9 \uD83D\uDE42 \U0001F642'", "é 🙂 🙂"),
        ("'// no /* comment */ $here'", "// no /* comment */ $here"),
        ("'two\nlines'", "two\nlines"),
    ],
)
def test_string_literals(literal, value, graph):
    assert graph.query(f"RETURN {literal}").rows() == [(value,)]


def test_columns_are_named_by_alias_or_by_their_text(graph):
    result = graph.query("MATCH (b)<--(a) RETURN *, a.age  +  1, a.name AS `full name`")
    assert result.columns == ["a", "b", "a.age  +  1", "full name"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (n:Persn) RETURN n", "no label 'Persn'.*Did you mean 'Person'"),
        ("MATCH ()-[r:knows]->() RETURN r", "no relationship type 'knows'.*Did you mean 'KNOWS'"),
        ("MATCH (n) WHERE n.nmae = 'Ann' RETURN n", "property 'nmae'.*Did you mean 'name'"),
        ("MATCH ()-[r {sinse: 2010}]->() RETURN r", "property 'sinse'.*Did you mean 'since'"),
    ],
)
def test_unknown_names_match_nothing_and_warn(text, message, graph):
    with pytest.warns(UserWarning, match=message) as caught:
        assert graph.query(text).rows() == []
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "text", ["MATCH (n {id: '1'}) RETURN n", "MATCH (n) WHERE n.s > 0.5 RETURN n"]
)
def test_comparing_a_string_with_a_number_warns(text, device):
    graph = build_graph("({id: 1, s: '7'})", device)
    with pytest.warns(UserWarning, match="never equal or ordered"):
        assert graph.query(text).rows() == []


@pytest.mark.filterwarnings("error")
def test_explaining_without_parameters_does_not_warn_of_their_types():
    graph = build_graph("({id: 1, s: '7'})", "cpu")
    assert "Filter" in graph.explain("MATCH (n) WHERE n.s = $s AND n.id > $least RETURN n")


@pytest.mark.filterwarnings("error")
def test_a_property_that_only_some_tables_have_does_not_warn(device):
    graph = build_graph("(:A {id: 1, v: 5}), (:B {id: 2})", device)
    assert graph.query("MATCH (n) RETURN count(n.v)").rows() == [(1,)]


def test_awkward_names_work_and_stay_out_of_generated_code(device):
    awkward = 'it\'s "odd" */ // ??/ \\\n#odd `é`;'
    name = "`" + awkward.replace("`", "``") + "`"
    literal = "'" + awkward.replace("\\", "\\\\").replace("'", "\\'") + "'"
    graph = gr.Graph(
        [gr.Nodes({"id": [1, 2], awkward: [awkward, "other"]}, awkward)],
        [gr.Edges({"src": [1, 2], "dst": [2, 1]}, awkward)],
        device=device,
    )
    text = f"""
        MATCH ({name}:{name})-[:{name}]->(b)
        WHERE {name}.{name} = {literal} AND b.id = ${name}
        RETURN b.{name} AS {name}
    """
    result = graph.query(text, {awkward: 2})
    assert (result.columns, result.rows()) == ([awkward], [("other",)])

    source = graph.explain(text, source=True).partition("\nKernels\n")[2]
    assert "KERNEL" in source
    assert [
        part for part in ("it's", '"odd"', "*/", "??/", "#odd", "`", "é") if part in source
    ] == []
