"""Procedures on a GPU: what is recorded, and what cannot be."""

import ctypes
import gc
import inspect

import numpy as np
import pytest
from support.driver_calls import driver_calls

import graphreplay as gr
from graphreplay.capture import cond, while_loop

pytestmark = pytest.mark.gpu

SIZE = 1000
SUM = "CALL work({times: $times}) YIELD value RETURN sum(value)"
ROW_SUMS = """
extern "C" __global__ void row_sums(const int* offsets, const double* w, double* sums, int size) {
  const int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= size) return;
  sums[node] = 0;
  for (int at = offsets[node]; at < offsets[node + 1]; ++at) sums[node] += w[at];
}"""


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def ring():
    ids = np.arange(SIZE)
    edges = {"src": np.r_[ids, ids], "dst": np.r_[ids + 1, ids + 2] % SIZE, "w": np.ones(2 * SIZE)}
    return gr.Graph.from_frames({"id": ids}, edges, device="cuda")


def total(graph, times):
    return graph.query(SUM, {"times": times}).rows()[0][0]


@pytest.mark.captured
def test_work_is_recorded_once_and_replayed_in_one_launch(ring, cupy):
    recordings, row_sums = [], cupy.RawKernel(ROW_SUMS, "row_sums")

    @ring.procedure(yields={"value": float})
    def work(graph, times: int):
        recordings.append(1)
        sums = cupy.empty(SIZE)
        row_sums((4,), (256,), (graph.offsets, graph.edges["w"], sums, np.int32(SIZE)))
        sums, _ = while_loop(lambda _, n: n < times, lambda x, n: (2 * x, n + 1), (sums, 0))
        return cond(times % 2 == 0, lambda: sums, lambda: -sums)

    total(ring, 0)
    for times in (3, 0, 10):
        with driver_calls() as calls:
            assert total(ring, times) == 2 * SIZE * (-2) ** times
        assert [name for name in calls if name != "cuStreamQuery"] == ["cuGraphLaunch"]
    other = "CALL work({times: 2}) YIELD node, value WHERE node.id = 5 RETURN value"
    assert ring.query(other).rows() == [(8,)]
    assert recordings == [1]


def test_cusparse_can_be_called_through_its_c_interface(ring, cupy):
    from cuda import pathfinder

    sparse = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cusparse").abs_path)
    handle, int32, float64 = ctypes.c_void_p(), 2, 1
    assert sparse.cusparseCreate(ctypes.byref(handle)) == 0

    @ring.procedure(yields={"value": float})
    def work(graph, times: int):
        csr, space = (graph.offsets, graph.targets, graph.edges["w"]), cupy.empty(1 << 20, "u1")
        size, edges = ctypes.c_int64(SIZE), ctypes.c_int64(graph.edge_count)
        one, zero = (ctypes.byref(ctypes.c_double(number)) for number in (1, 0))

        def at(array):
            return ctypes.c_void_p(array.data.ptr)

        def made(create, *arguments):
            descriptor = ctypes.c_void_p()
            assert create(ctypes.byref(descriptor), *arguments) == 0
            return descriptor

        def multiply(x, done):
            y = cupy.zeros(SIZE)
            shape = size, size, edges
            a = made(sparse.cusparseCreateCsr, *shape, *map(at, csr), int32, int32, 0, float64)
            v, w = (made(sparse.cusparseCreateDnVec, size, at(z), float64) for z in (x, y))
            sparse.cusparseSetStream(handle, ctypes.c_void_p(cupy.cuda.get_current_stream().ptr))
            assert sparse.cusparseSpMV(handle, 0, one, a, v, zero, w, float64, 0, at(space)) == 0
            return y, done + 1

        return while_loop(lambda _, done: done < times, multiply, (cupy.ones(SIZE), 0))[0]

    assert [total(ring, times) for times in (1, 5)] == [2 * SIZE, 32 * SIZE]


def test_the_arms_of_a_branch_must_agree(ring):
    ring.procedure(lambda g: cond(True, lambda: 1, lambda: 0.5), name="wrong", yields={"x": float})
    with pytest.raises(gr.QueryError, match=r"if_true gives .*int64.*, but if_false .*float64"):
        ring.query("CALL wrong()")


def test_an_outside_array_outlives_its_name(ring, cupy):
    bonus = cupy.full(SIZE, 3.0)
    ring.procedure(lambda g, times=1: bonus * times, name="work", yields={"value": float})
    assert total(ring, 1) == 3 * SIZE
    bonus = None
    gc.collect()
    others = [cupy.full(SIZE, 7.0) for _ in range(50)]
    others[-1].sum().get()
    assert total(ring, 2) == 6 * SIZE


@pytest.mark.parametrize(
    "function",
    [
        lambda g: float(g.edges["w"].sum()),
        lambda g: g.edges["w"] if g.sources[0] > 0 else None,
        lambda g: g.sources.get(),
        lambda g: g.xp.cuda.Device().synchronize(),
        lambda g: g.xp.cuda.get_current_stream().synchronize(),
        lambda g: g.sources[g.sources > 0],
        lambda g: g.xp.asarray([1.0] * SIZE),
        lambda g: g.xp.ones((SIZE, SIZE)) @ g.xp.ones(SIZE),
        lambda g: while_loop(lambda x: x < 5, lambda x: int(x) + 1, 0),
        lambda g: cond(True, lambda: 1, lambda: g.sources.max().item()),
    ],
)
def test_touching_the_host_is_an_error_that_names_the_line(ring, function):
    ring.procedure(function, name="wrong", yields={"value": float})
    with pytest.raises(gr.QueryError, match="cannot be recorded") as raised:
        ring.query("CALL wrong()")
    assert f"line {inspect.getsourcelines(function)[1]} of {__file__}" in str(raised.value)

    ring.procedure(lambda g, times=1: g.nodes["id"] * times, name="work", yields={"value": int})
    assert total(ring, 2) == SIZE * (SIZE - 1)
