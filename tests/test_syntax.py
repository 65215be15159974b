"""What the front end accepts, and what it says about the rest."""

import pytest
from casefile import build_graph

import graphreplay as gr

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
        ("MATCH (n) RETURN §n.age.years", "needs a node or a relationship"),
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


@pytest.mark.parametrize(
    "marked",
    [
        "MATCH (a) §OPTIONAL MATCH (a)-->(b) RETURN b",
        "§UNWIND [1, 2] AS x RETURN x",
        "RETURN 1 AS a §UNION ALL RETURN 2 AS a",
        "MATCH (a) §CALL { WITH a RETURN 1 AS x } RETURN x",
        "CALL §db.labels() YIELD label RETURN label",
        "§LOAD CSV FROM 'people.csv' AS row RETURN row",
        "§EXPLAIN MATCH (a) RETURN a",
        "MATCH (a) WHERE §(a)-[:KNOWS]->() RETURN a",
        "MATCH (a) WHERE NOT §(a)<--(:Person) RETURN a",
        "MATCH (a) WHERE §EXISTS { MATCH (a)-->() } RETURN a",
        "MATCH (a) RETURN §COUNT { (a)-->() }",
        "MATCH (a) RETURN §[(a)-->(b) | b.name]",
        "MATCH (a) WHERE §a.name =~ 'A.*' RETURN a",
        "MATCH (a) RETURN §a {.name, years: a.age}",
        "MATCH (a) RETURN §collect(a.name)",
        "MATCH (a) RETURN §toUpper(a.name)",
        "MATCH (a) RETURN §[a.age, 1]",
        "MATCH (a) WHERE a.age IS §:: INTEGER RETURN a",
        "MATCH p = (a)-->(b) §RETURN p",
        "MATCH p = §allShortestPaths((a)-[*]->(b)) RETURN length(p)",
        "MATCH p = §ANY SHORTEST (a)-[*]->(b) RETURN length(p)",
        "MATCH p = shortestPath((a)-[*]->(b)) WHERE length(§p) > 1 RETURN a",
        "MATCH (a)-[:KNOWS]->§{1,3}(b) RETURN b",
        "MATCH (a) §((x)-->(y))+ (b) RETURN b",
        "RETURN §[x IN [1, 2] WHERE x > 1 | x * 2]",
        "RETURN §any(x IN [1] WHERE x = 1)",
        "RETURN §reduce(total = 0, x IN [1] | total + x)",
        "RETURN §[1, 2][0]",
        "RETURN §[1, 2][..1]",
        "RETURN §[1] = [1]",
        "RETURN §{a: 1}",
        "RETURN §date.truncate('month', 1)",
    ],
)
def test_valid_queries_that_are_not_implemented(marked, unrun):
    error = error_at(unrun, marked)
    assert type(error) is gr.UnsupportedError, str(error)
    assert "supported" in str(error)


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
    with pytest.raises(gr.ResourceError, match="nested too deeply"):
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
