"""Workloads and conformance cases that lie outside the project, with their expected answers.

The floors here only ever rise.
"""

import importlib.util
import json
import subprocess
import sys
from collections import Counter
from functools import partial

import pytest
from support.strategies import SCALE

import graphreplay as gr
from graphreplay.runtime.tuning import tuned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SHARDS = 16
TAKEN_SHARDS = range(0, SHARDS, 1 if SCALE > 1 else 3)
"""Each case compiles, so only a longer run takes them all."""
FEWEST_TEMPORAL_PASSES = 663
LEAST_COMPILED_SHARE = 0.96


def load(path, name):
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def snb(shared):
    return load(shared / "snb" / "run.py", "snb_run")


@pytest.fixture(scope="module")
def conformance(shared):
    return load(shared / "conformance" / "run.py", "conformance_run")


@pytest.fixture(scope="module")
def cases(shared):
    lines = (shared / "conformance" / "cases.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def share(items, shard):
    """Neighbouring cases have the same shapes, so a shard takes runs of them."""
    return [item for number, item in enumerate(items) if number // 8 % SHARDS == shard]


def failures(outcomes):
    return {name: (o.status, o.detail) for name, o in outcomes.items() if o.status != "passed"}


@pytest.mark.parametrize("part", range(4))
def test_the_social_network_workload(snb, device, part, pytestconfig):
    graph = snb.load(device)
    for query in snb.read_workload()[part::4]:
        outcome = snb.run_query(graph, query)
        assert outcome.verdict == "right", f"{query['name']}: {outcome.detail}"
        assert all(outcome.hits), query["name"]
        assert outcome.host_operators == 0, query["name"]
        assert outcome.launches == 1 or pytestconfig.getoption("--stepped"), query["name"]


@pytest.mark.parametrize("part", range(4))
@pytest.mark.many_shapes
def test_the_social_network_workload_in_batches_and_as_tasks(snb, device, part):
    """Each shape is compiled twice more for this, so only a longer run takes them all."""
    graph, queries = snb.load(device), snb.read_workload()[part :: 4 if SCALE > 1 else 16]
    work = [(query, case) for query in queries for case in query["cases"]]
    in_batches = [
        result
        for query in queries
        for result in graph.prepare(query["cypher"]).many(c["params"] for c in query["cases"])
    ]
    as_tasks = graph.run_all((query["cypher"], case["params"]) for query, case in work)
    for results in (in_batches, as_tasks):
        for (query, case), result in zip(work, results, strict=True):
            assert snb.difference(query, case, result.columns, result.rows()) is None, query["name"]


@pytest.mark.parametrize("shard", TAKEN_SHARDS)
@pytest.mark.many_shapes
def test_conformance(conformance, cases, device, shard):
    chosen = share([case for case in cases if case["area"] != "temporal"], shard)
    outcomes = {case["id"]: conformance.run_case(gr, case, device) for case in chosen}
    assert failures(outcomes) == {}


def test_most_conformance_matches_need_no_host_operator(conformance, cases):
    compiled = [
        "Host operator"
        not in conformance.build_graph(gr, case["graph"], "cpu").explain(
            case["query"], {name: conformance.decode(v) for name, v in case["params"].items()}
        )
        for case in cases
        if case["area"] != "temporal"
        and "rows" in case["expected"]
        and conformance.has_match(case["query"])
    ]
    assert sum(compiled) >= LEAST_COMPILED_SHARE * len(compiled)


@pytest.mark.parametrize("shard", TAKEN_SHARDS)
@pytest.mark.many_shapes
def test_conformance_with_constants_left_to_the_kernels(conformance, cases, device, shard):
    """Most cases are constant expressions, which the host would otherwise answer alone."""
    last_of_each_scenario = {
        case["id"].split(".")[0]: case
        for case in cases
        if "rows" in case["expected"]
        and case["area"] != "temporal"
        and not conformance.has_match(case["query"])
    }
    with tuned(fold=False):
        chosen = share(last_of_each_scenario.values(), shard)
        outcomes = {case["id"]: conformance.run_case(gr, case, device) for case in chosen}
    assert failures(outcomes) == {}


@pytest.mark.many_shapes
def test_temporal_conformance_is_passed_or_refused(conformance, cases, device):
    temporal = [case for case in cases if case["area"] == "temporal"]
    statuses = Counter(conformance.run_case(gr, case, device).status for case in temporal)
    assert statuses.keys() <= {"passed", "refused"}
    assert statuses["passed"] >= FEWEST_TEMPORAL_PASSES


@pytest.mark.parametrize(
    "path",
    ["gfql/field_cases.py", "field/test_types.py", "field/test_paths.py", "field/test_workflow.py"],
)
def test_cases_from_the_field(shared, path, device, monkeypatch):
    monkeypatch.setenv("KIT_DEVICE", device)
    monkeypatch.setenv("FIELD_DEVICE", device)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(shared / path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("tier", "least_share"), [("basic", 1.0), ("full", 0.75)])
@pytest.mark.many_shapes
def test_random_calls_of_pygraphistry(shared, device, tier, least_share, monkeypatch):
    pytest.importorskip("graphistry")
    differential = load(shared / "gfql" / "differential.py", "gfql_differential")
    monkeypatch.setattr(gr, "accelerate", partial(gr.accelerate, device=device))
    options = ["--strict", "--tier", tier, "--cases", "20", "--min-accelerated", str(least_share)]
    assert differential.main(options) == 0
