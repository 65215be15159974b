"""The social network workload, which lies outside the project with its expected answers."""

import importlib.util
import sys

import pytest

FEWEST_RIGHT = 18


@pytest.fixture(scope="module")
def snb(shared):
    spec = importlib.util.spec_from_file_location("snb_run", shared / "snb" / "run.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_social_network_workload_has_no_wrong_answer(snb, device):
    graph = snb.load(device)
    outcomes = {query["name"]: snb.run_query(graph, query) for query in snb.read_workload()}
    others = {name: o.detail for name, o in outcomes.items() if o.verdict != "right"}
    assert {name: why for name, why in others.items() if "UnsupportedError" not in why} == {}
    right = [outcome for outcome in outcomes.values() if outcome.verdict == "right"]
    assert len(right) >= FEWEST_RIGHT
    assert all(all(outcome.hits) for outcome in right)
