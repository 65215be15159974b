"""The verifier refuses each kind of broken plan, and the tests run it after every pass."""

from dataclasses import replace

import pytest

import graphreplay as gr
from graphreplay.common.types import INTEGER, STRING, ListOf
from graphreplay.optimizer import rewrites
from graphreplay.plan import operators as ops
from graphreplay.plan import physical
from graphreplay.plan.expressions import NamedParam, Var
from graphreplay.plan.verifier import InvalidPlanError, verify

pytestmark = pytest.mark.quick

X, Y = Var(0, INTEGER, name="x"), Var(1, INTEGER, name="y")
ROWS = ops.Unwind(ops.Start(), NamedParam("xs", ListOf(INTEGER)), X)
COUNTED = ops.Aggregate(ROWS, (), (ops.Reduction(ops.Reducer.COUNT, None),), (Y,))


@pytest.mark.parametrize(
    ("plan", "problem"),
    [
        (ops.Start(), "Output reads x#0, which its input lacks"),
        (COUNTED, "Output reads x#0, which its input lacks"),
        (ops.Apply(ROWS, ops.Start(), False, (Y,), (Var(2, INTEGER),)), "Apply reads y#1"),
        (ops.Project(ROWS, (X,), (X,)), "Project binds x#0 again"),
        (
            ops.Project(ROWS, (NamedParam("s", STRING),), (Y,)),
            "Project gives y#1 values of other types",
        ),
        (ops.Filter(ROWS, X), "Filter tests a value of type"),
        (physical.Expand(ROWS, X, (), Y, Var(2, INTEGER)), "Expand starts from a value of type"),
        (ops.BfsNodes(ROWS, 7, Y), "BfsNodes reads the state 7"),
    ],
)
def test_broken_plans(plan, problem):
    with pytest.raises(InvalidPlanError, match=problem):
        verify(ops.Output(plan, (X,)))


def test_a_faulty_pass_is_named(monkeypatch):
    def drop_everything(plan):
        return replace(plan, input=ops.Start())

    monkeypatch.setattr(rewrites, "PASSES", (drop_everything, *rewrites.PASSES))
    with pytest.raises(InvalidPlanError, match="after drop_everything"):
        gr.Graph(device="cpu").query("UNWIND [1, 2] AS x RETURN x")
