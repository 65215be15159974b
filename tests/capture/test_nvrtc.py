"""Generated kernels compile for the GPU. NVRTC needs no device, so this runs anywhere."""

import warnings
from decimal import Decimal

import pyarrow as pa
import pytest
from support import payments
from support.casefile import all_cases
from support.gfql_graphs import from_pairs
from support.gfql_wire import call, chain, forward, n, reverse, same_path, undirected
from support.plans import plan_of
from support.stand_in_gpu import install_gpu

import graphreplay as gr
from graphreplay.bench.generators import uniform
from graphreplay.codegen import source
from graphreplay.codegen.generate import generate
from graphreplay.codegen.task_queue import generate_queue
from graphreplay.frontend.gfql.parser import read_query
from graphreplay.frontend.gfql.reading import ParseState
from graphreplay.optimizer.fragments import Fragment, steps_of

pytest.importorskip("cuda.bindings", reason="NVRTC is not installed")

# Every fifth one, as a run on a GPU compiles them all.
CASES = [case for case in all_cases() if case.parameter_sets][::5]
FORMS = [(False, False), (True, False), (False, True), (True, True)]


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case.name for case in CASES])
def test_a_case_compiles_for_the_gpu(number):
    case, (batched, chunked) = CASES[number], FORMS[number % len(FORMS)]
    prepared = case.build("cpu").prepare(case.text)
    with warnings.catch_warnings(action="ignore"):
        query = plan_of(prepared, case.parameter_sets[0])
    check_compiles(query, batched, chunked)


LABELS = {"label_node_hops": "depth", "label_edge_hops": "step"}
SEED, END = n({"id": [0]}, name="a"), n({"v": 1}, name="b")
GFQL = {
    "directed": [SEED, forward({"w": 1}, hops=2), END],
    "undirected": [SEED, undirected(hops=2, source_node_match={"v": 1}), END],
    "ranged and labelled": [SEED, reverse(min_hops=2, max_hops=3, **LABELS), END],
    "sliced": [SEED, forward(max_hops=3, output_min_hops=2), END],
    "where": chain(SEED, forward(hops=2), END, where=[same_path("a.v", "lt", "b.v")]),
    "pipeline": [SEED, forward(), END, call("rows", source="b"), call("count_table")],
}
CHUNKED = {"undirected", "where"}


@pytest.mark.parametrize("name", GFQL)
def test_gfql_compiles_for_the_gpu(name):
    (stage,) = read_query(ParseState(), GFQL[name]).parts
    planned = from_pairs("cpu", (0, 1)).graph._gfql.compiled(stage)
    check_compiles(planned.query.plan, batched=False, chunked=name in CHUNKED)


PROCEDURES = [
    *("kcore()", "degree()", "triangles()", "pagerank({seeds: [0]})", "scc()", "louvain()"),
    *("betweenness({weight: 'w'})", "similarity({nodes: n WHERE n.id > 0})", "labelPropagation()"),
]


def test_algorithms_compile_for_the_gpu_alone_and_in_a_queue():
    graph = from_pairs("cpu", (0, 1)).graph
    texts = [
        f"CALL {procedure}"
        for procedure in ["distances({seeds: 0, targets: 1}) YIELD path", *PROCEDURES]
    ]
    alone, *others = (plan_of(graph.prepare(text)) for text in texts)
    check_compiles(alone, batched=False, chunked=False)
    shapes = [(query.fragment.plan, query.fragment.parameter_types) for query in others]
    check_program(generate_queue(shapes, chunked=False))


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a {id: 0})-[*]-(b) RETURN count(DISTINCT b)",
        "MATCH (a)-->(b)-->(c) MATCH (c)-->() RETURN a.id, count(*)",
    ],
)
def test_an_optimised_plan_compiles_for_the_gpu(text, monkeypatch):
    install_gpu(monkeypatch)
    check_compiles(plan_of(uniform(5_000, 70_000).load("cpu").prepare(text)), False, False)


def test_each_rule_compiles_for_the_gpu(monkeypatch):
    install_gpu(monkeypatch)
    graph = payments.build("cpu")
    top = "MATCH ()-[p]->() RETURN p.tx ORDER BY p.w LIMIT 3"
    medians = "MATCH (a) RETURN a.country, percentileCont(a.risk, 0.5) AS x ORDER BY x LIMIT 3"
    for text in (*(texts[-1] for texts in payments.RULES.values()), top, medians):
        check_compiles(plan_of(graph.prepare(text)), False, chunked="LIMIT" in text)


def test_decimals_and_times_compile_for_the_gpu(monkeypatch):
    install_gpu(monkeypatch)
    columns = {
        "id": range(70_000),
        "x": pa.array([Decimal("1.5")] * 70_000, pa.decimal128(38, 1)),
        "t": pa.array(range(70_000), pa.timestamp("us", "Europe/Paris")),
    }
    text = """MATCH (n) WITH n, duration.between(n.t, datetime.truncate('year', n.t)) * rand() AS d
        RETURN toString(n.t + d), toString(sum(d)), toString(sum(n.x)),
            toFloat(toString(avg(round(n.x % 2) * n.x))) AS x ORDER BY x LIMIT 3"""
    graph = gr.Graph([gr.Nodes(pa.table(columns))], device="cpu")
    for own in (text, "MATCH (n) RETURN n.t ORDER BY n.x LIMIT 3"):
        check_compiles(plan_of(graph.prepare(own)), False, False)


def test_the_call_of_a_procedure_compiles_for_the_gpu():
    from graphreplay.capture import nvrtc

    graph = from_pairs("cpu", (0, 1)).graph
    graph.procedure(lambda g, seeds, a=1, b=0.5, c=True: seeds, name="f", yields={"x": bool})
    query = plan_of(graph.prepare("CALL f({seeds: 0})"))
    check_compiles(query, batched=False, chunked=False)
    assert b"decide_loop" in nvrtc.cubin(source.decisions_source(), "sm_90")


def check_compiles(query, batched, chunked):
    fragment = next(step for step in steps_of(query.placement) if isinstance(step, Fragment))
    check_program(generate(fragment.plan, fragment.parameter_types, batched, chunked))


def check_program(program):
    from graphreplay.capture import nvrtc

    images = nvrtc.cubins(program, "sm_90")

    assert sorted(name for names in images for name in names) == sorted(program.kernels)
    for names, image in images.items():
        assert image.startswith(b"\x7fELF")
        assert all(name.encode() in image for name in names)
