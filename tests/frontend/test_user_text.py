"""Names and values are data: whatever they hold, answers are right and the kernels are the same."""

import json
import re
import subprocess

import numpy as np
import pytest
from support.gfql_wire import call, chain, forward, n, predicate, same_path
from support.plans import plan_of

import graphreplay as gr
from graphreplay.cache.disk import cache_directory
from graphreplay.codegen import source
from graphreplay.codegen.generate import generate
from graphreplay.frontend.gfql.parser import read_query
from graphreplay.frontend.gfql.reading import ParseState
from graphreplay.optimizer.fragments import Fragment, steps_of

# A name's ASCII words are recalled in identifiers, so each of these has the same words as PLAIN.
PLAIN = "Mark"
NASTY = "\"Mark'; */ /* // \\\n#\r\t`{0} {} %$ ??/ ../ é\u2028\0\\"
TEXTS = [
    NASTY,
    'Mark"',
    "Mark'",
    "Mark\n",
    "Mark\\",
    "*/Mark",
    "Mark//",
    "{Mark}",
    "`Mark",
    "_Mark_",
]


def name(text):
    return "`" + text.replace("`", "``") + "`"


def string(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def build(text, device):
    """The text is a label, a type, a column of nodes and of edges, a cell, and a yielded column."""
    nodes = {"id": [1, 2, 3], text: [text, "other", None]}
    edges = {"src": [1, 2], "dst": [2, 3], text: [5, 7]}
    graph = gr.Graph([gr.Nodes(nodes, text)], [gr.Edges(edges, text)], device=device)
    graph.procedure(lambda g: g.xp.ones(g.node_count, np.int64), name="own", yields={text: int})
    return graph


def cypher(text):
    """Queries that have the text in every place that takes one, with their rows."""
    word, literal = name(text), string(text)
    pattern = string(rf"\Q{text}\E")
    return {
        f"""MATCH ({word}:{word} {{{word}: {literal}}})-[r:{word}]->(b)
            WHERE {word}.{word} = ${word} AND {word}.{word} =~ {pattern}
            RETURN {word}.{word} AS {word}, r[{literal}] AS w, labels(b) AS l, type(r) AS t,
                   {{{word}: b.id}} AS m, [{word} IN [b.id] | {word} + 1] AS c""": [
            (text, 5, [text], text, {text: 2}, [3])
        ],
        f"""MATCH (a)-[{word}*1..2]->() WITH a.{word} AS {word}, count({word}) AS paths
            RETURN {word} + {literal} AS {word}, paths ORDER BY paths""": [
            (f"other{text}", 1),
            (text * 2, 2),
        ],
        f"CALL own() YIELD {word} RETURN sum({word}) AS {word}": [(3,)],
        f"""CALL distances({{seeds: 1, weight: {literal}, labels: {literal}, types: {literal}}})
            YIELD distance AS {word} RETURN max({word}) AS {word}""": [(12.0,)],
    }


def gfql(text):
    """Chains, with the columns and rows of their nodes. `step` has the same words as `text`."""
    step = f"{text} "
    seed = n({text: predicate("Fullmatch", pat=re.escape(text))}, name=step)
    labelled = forward({text: 5}, label_node_hops=f" {text}")
    rows = [
        call("rows"),
        call("where_rows", filter_dict={text: predicate("Startswith", pat=text)}),
        call("select", items=[[step, f"{name(text)} + {string(text)}"]]),
        call("group_by", keys=[step], aggregations=[[text, "count"]]),
    ]
    ends = n(name="a"), forward(), n(name="b")
    return [
        ([seed, labelled], {"id": [1, 2], text: [text, "other"], step: [True, False]}),
        (chain(*ends, where=[same_path(f"a.{text}", "neq", f"b.{text}")]), {"id": [1, 2]}),
        (rows, {step: [text * 2], text: [1]}),
    ]


def sources(text):
    """Every translation unit, for both platforms and in every form."""
    graph, planned = build(text, "cpu"), []
    for query in cypher(text):
        prepared = graph.prepare(query)
        planned.append(plan_of(prepared, {text: text}))
    for query, _ in gfql(text):
        planned.append(graph._gfql.compiled(*read_query(ParseState(), query).parts).query.plan)
    for number, query in enumerate(planned):
        (fragment,) = steps_of(query.placement)
        assert isinstance(fragment, Fragment)
        for chunked in (False, True):
            batched = chunked and number < len(cypher(text))
            program = generate(fragment.plan, fragment.parameter_types, batched, chunked)
            yield source.cpu_source(program, program.kernels)
            yield source.cuda_source(program, program.kernels)


@pytest.fixture(scope="module")
def plain_sources():
    return list(sources(PLAIN))


@pytest.mark.parametrize("text", TEXTS, ids=ascii)
def test_only_the_words_of_a_name_reach_the_source(text, plain_sources):
    assert list(sources(text)) == plain_sources


def test_the_words_of_a_name_stand_only_inside_numbered_identifiers(plain_sources):
    words = {word for unit in plain_sources for word in re.findall(r"\w*mark\w*", unit, re.I)}
    others = {word for unit in sources("Other") for word in re.findall(r"\w*mark\w*", unit, re.I)}
    assert words - others
    for word in words - others:
        assert re.fullmatch(r"(RUN_)?[a-z_]+_\d+(_null)?", word)


def test_no_value_reaches_the_source(device):
    graph = build(PLAIN, device)
    query = "MATCH (n) WHERE n.Mark IN ['secret', $p] OR n.Mark =~ 'secret.*' RETURN 'secret' AS x"
    kernels = graph.explain(query, {"p": "secret"}, source=True).partition("\nKernels\n")[2]
    assert "KERNEL(" in kernels
    assert "secret" not in kernels.lower()


@pytest.mark.parametrize("text", TEXTS, ids=ascii)
def test_answers_are_right(text, device):
    graph = build(text, device)
    for query, rows in cypher(text).items():
        result = graph.query(query, {text: text}, strict=True)
        assert (result.columns[0], result.rows()) == (text, rows)
    for query, expected in gfql(text):
        found = graph.gfql(json.dumps(query)).nodes.to_arrow().to_pydict()
        assert {column: found[column] for column in expected} == expected


def test_no_text_reaches_a_command_line_or_a_file_name(monkeypatch, tmp_path):
    commands, popen = [], subprocess.Popen

    def recorded(command, *args, **options):
        assert not options.get("shell")
        commands.append(command)
        return popen(command, *args, **options)

    monkeypatch.setattr(subprocess, "Popen", recorded)
    monkeypatch.setenv("GRAPHREPLAY_CACHE_DIR", str(tmp_path / "cache"))
    gr.cache.clear()
    query, rows = next(iter(cypher(NASTY).items()))
    assert build(NASTY, "cpu").query(query, {NASTY: NASTY}).rows() == rows

    files = [path.name for path in cache_directory().rglob("*")]
    assert commands
    assert files
    assert "mark" not in repr([commands, files]).lower()


@pytest.mark.parametrize("word", ["int", "KERNEL", "f", "run", "errno", "__LINE__", "1", "é", ""])
def test_a_name_may_be_a_word_of_the_source(word, device):
    word, graph = name(word), build(PLAIN, device)
    gr.cache.clear()  # or the shape of another name would serve
    query = f"MATCH ({word}) RETURN max({word}.id) AS {word}"
    assert graph.query(query).rows() == [(3,)]


def test_a_column_may_have_the_name_and_number_of_a_total(device):
    """Keys are numbered by their places, and totals by a counter that they may catch up with."""
    keys = ", ".join(f"{n} AS `count{' ' * n}`" for n in range(20))
    result = build(PLAIN, device).query(f"MATCH () RETURN {keys}, count(*)")
    assert result.rows() == [(*range(20), 3)]


@pytest.mark.parametrize("text", TEXTS[:-1], ids=ascii)
def test_a_procedure_needs_a_name_of_letters_and_digits(text):
    with pytest.raises(ValueError, match="letters and digits"):
        build(PLAIN, "cpu").procedure(lambda g: None, name=text, yields={"x": int})
