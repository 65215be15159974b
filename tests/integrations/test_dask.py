"""A replicated graph answers as a local one does, on a real cluster of two worker processes."""

import gc
import os
import signal
import sys
import time
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphreplay as gr

distributed = pytest.importorskip("distributed")
import dask  # noqa: E402
import dask.dataframe as dd  # noqa: E402

from graphreplay.integrations.dask import Graph  # noqa: E402

NODES = pd.DataFrame(
    {
        "id": np.arange(60),
        "kind": ["Person", "Person", "Firm"] * 20,
        "name": pd.Categorical([None if n % 7 == 0 else f"n{n}" for n in range(60)]),
    }
)
EDGES = pd.DataFrame(
    {
        "src": np.repeat(np.arange(50), 3),
        "dst": np.random.default_rng(0).integers(0, 60, 150),
        "amount": np.arange(150),
    }
)
OPTIONS = {"label_column": "kind", "device": "cpu"}

PAID = """MATCH (a {id: $id})-[r]->(b) RETURN b.id AS id, r.amount / $by AS share, b.name AS name
          ORDER BY r.amount"""
PATHS = "MATCH p = ({id: $id})-[r]->(b) RETURN p, r, b ORDER BY r.amount"
TOTALS = "MATCH (a)-[r]->(b) RETURN b.kind AS kind, count(*), avg(r.amount) ORDER BY kind"
SETS = [{"id": n % 64, "by": n % 50} for n in range(200)]  # four of them divide by zero


def start(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        memory_limit=None,
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def client():
    # Workers cannot import this module.
    cloudpickle = pytest.importorskip("cloudpickle")
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with (
        # The cluster would give up on a worker that is slow to restart.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"}),
        start(2) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    NODES.to_parquet(folder / "nodes.parquet")
    EDGES.to_parquet(folder / "edges.parquet")
    return folder / "nodes.parquet", folder / "edges.parquet"


@pytest.fixture(scope="module")
def local(files):
    return gr.Graph.from_frames(*files, **OPTIONS)


@pytest.fixture(scope="module")
def graph(client, files):
    with Graph.from_frames(*files, client=client, **OPTIONS) as graph:
        yield graph


def assert_same(results, expected):
    assert (len(results), results.failures) == (len(expected), expected.failures)
    for number in set(range(len(expected))) - set(expected.failures):
        assert results[number].rows() == expected[number].rows()
    assert results.to_arrow(skip_failed=True).equals(expected.to_arrow(skip_failed=True))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


# Answers


def test_entities_come_with_their_properties(graph, local):
    for params in ({"id": 3}, {"id": 59}):
        answer, expected = graph.query(PATHS, params), local.query(PATHS, params)
        assert isinstance(answer, gr.Result)
        assert answer.rows() == expected.rows()
        assert answer.to_arrow().equals(expected.to_arrow())
        assert answer.draw()._repr_html_() == expected.draw()._repr_html_()
        assert "on cpu" in answer._repr_html_()


def test_host_operators(graph, local):
    text = "MATCH (a {id: $id}) RETURN [a, properties(a), coalesce(a, 0)] AS forms"
    assert graph.query(text, {"id": 1}).rows() == local.query(text, {"id": 1}).rows()
    answers = graph.many(text, [{"id": 1}, {}, {"id": 2}])
    assert (list(answers.failures), answers.stats.host_operators) == ([1], 1)
    assert answers[2].rows() == local.query(text, {"id": 2}).rows()
    with pytest.raises(gr.UnsupportedError, match="strict=True"):
        graph.query(text, {"id": 1}, strict=True)


def test_errors_and_warnings_reach_the_client(graph, local):
    text = "MATCH (a)\nRETURN b"
    with pytest.raises(gr.QueryError) as expected:
        local.query(text)
    for ask in (graph.query, lambda text: graph.many(text, [{}])):
        with pytest.raises(gr.QueryError) as raised:
            ask(text)
        error = raised.value
        assert (str(error), error.line, error.column) == (str(expected.value), 2, 8)
    with pytest.warns(UserWarning, match="Did you mean 'Person'") as caught:
        assert not graph.query("MATCH (a:Persn) RETURN 1").rows()
    assert [warning.filename for warning in caught] == [__file__]


def test_a_timeout_stops_the_call(graph):
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.query("MATCH (a)-[*]-() RETURN count(*)", timeout=0.02)


def test_an_aggregate_is_split(graph, local):
    assert graph.explain(TOTALS).startswith("Split into 8 parts by the scan of ")
    split, whole = graph.query(TOTALS), graph.query(TOTALS, split=False)
    assert split.rows() == whole.rows() == local.query(TOTALS).rows()
    assert (split.stats.launches, whole.stats.launches) == (9, 1)


@pytest.mark.parametrize(
    "params",
    [
        [*SETS, {"id": 1}, None, {"id": 1, "by": object()}],
        pd.DataFrame(SETS),
        {"id": np.arange(5, dtype=np.uint8), "by": [1, None, 0, 2, 3]},
        SETS[1:2],
        [],
    ],
    ids=["dicts", "frame", "arrays", "one", "none"],
)
def test_many(graph, local, params):
    assert_same(graph.many(PAID, params), local.prepare(PAID).many(params))


def test_entities_in_batches_and_tasks(graph, local):
    sets = [{"id": n} for n in range(0, 60, 2)]
    assert_same(graph.many(PATHS, sets), local.prepare(PATHS).many(sets))
    on_host = "MATCH (a {id: $id}) WHERE randomUUID() <> '' RETURN a"
    tasks = [("MATCH (a {id: $id}) RETURN a", {"id": 1}), *[(on_host, {"id": 3})] * 15]
    assert_same(graph.run_all(tasks), local.run_all(tasks))


def test_a_file_of_parameters(graph, local, tmp_path):
    (path := tmp_path / "sets.csv").write_text("id,by\n1.0,2\n4,0\n")
    assert_same(graph.many(PAID, path), local.prepare(PAID).many(path))


def test_a_column_whose_type_differs_between_pieces(graph, local):
    text, sets = "RETURN $x AS x", [{"x": x} for x in (1, 2.5, "graphreplay-piece", None, True)]
    assert_same(graph.many(text, sets), local.prepare(text).many(sets))


def test_run_all(graph, local):
    tasks = [(PAID, given) for given in SETS[:60]]
    tasks[5:5] = [("RETURN nothing", None), ("RETRUN 1", None), (PAID, {}), (PAID, 3)]
    assert_same(graph.run_all(iter(tasks)), local.run_all(tasks))
    with pytest.raises(gr.QueryError, match=r"task 0: .*divided by zero"):
        graph.run_all(tasks).to_arrow()
    with pytest.raises(TypeError, match="task 1 must be a pair"):
        graph.run_all([(PAID, {}), PAID])
    assert len(graph.run_all([])) == 0


def test_dask_frames_in_and_out(client, graph, local):
    params = dd.from_pandas(pd.DataFrame(SETS), npartitions=8)
    # This leaves one partition empty.
    params = params.map_partitions(lambda rows: rows[(rows.index < 75) | (rows.index >= 110)])
    expected = local.prepare(PAID).many(client.compute(params).result())

    lazy = graph.many(PAID, params, error_column="error")
    frame = client.compute(lazy).result().reset_index(drop=True)
    assert (lazy.npartitions, dict(lazy.dtypes)) == (8, dict(frame.dtypes))
    failed = frame["error"].notna()
    assert dict(frame.loc[failed, ["query", "error"]].to_numpy()) == expected.failures
    answers = pa.Table.from_pandas(frame[~failed].drop(columns="error"), preserve_index=False)
    assert answers.to_pylist() == expected.to_arrow(skip_failed=True).to_pylist()
    with pytest.raises(gr.QueryError, match=r"parameter set 115: .*divided by zero"):
        client.compute(graph.many(PAID, params).partitions[6]).result()
    with pytest.raises(gr.QueryError, match=r"\$by is missing"):
        graph.many(PAID, params[["id"]])


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize(
    "text", [PATHS, "RETURN [1, 2.5, 'a'][$id % 3] AS x, [{a: 1}, {b: 2}][$id % 2] AS y"]
)
def test_objects_in_a_dask_frame_do_not_depend_on_partitions(
    text, partitions, client, graph, local
):
    params = pd.DataFrame({"id": [3, 59, 4]})
    frame = client.compute(graph.many(text, dd.from_pandas(params, partitions))).result()
    answers = enumerate(local.prepare(text).many(params))
    expected = [(number, *row) for number, answer in answers for row in answer]
    assert repr(list(frame.itertuples(index=False, name=None))) == repr(expected)


# Replicas


def test_a_bad_table_leaves_nothing_behind(client):
    before = set(client.cluster.scheduler.worker_plugins)
    nodes = gr.Nodes(pa.table({"id": [1, 2]}))
    edges = gr.Edges(dd.from_pandas(pd.DataFrame({"src": [2, 1], "dst": [3, 2]}), npartitions=2))
    with pytest.raises(gr.DataError, match=r"Table edges\[0\], column 'dst', row 0: no node"):
        Graph(nodes, edges, client=client)
    with pytest.raises(gr.DataError, match="there is no file"):
        Graph.from_frames(None, "missing.parquet", client=client)
    with pytest.raises(gr.DataError, match=r"wrap it in Nodes"):
        Graph([NODES], client=client)
    assert set(client.cluster.scheduler.worker_plugins) == before
    with pytest.warns(UserWarning, match="dropped 1 of 2"):
        graph = Graph(nodes, edges, client=client, dangling="drop")
    assert repr(graph) == "<Graph on Dask: 2 nodes, 1 edges>"


def watch(name, dask_worker):
    loaded = getattr(dask_worker.plugins[name]._state, "graph", None)
    dask_worker.watched = weakref.ref(loaded._store) if loaded else lambda: None


def is_freed(dask_worker):
    gc.collect()
    return dask_worker.watched() is None


@pytest.mark.parametrize("how", ["closed", "dropped", "its client closed"])
def test_replicas_are_freed(client, files, how):
    def tables():
        return {key for key in list(client.cluster.scheduler.tasks) if "table" in str(key)}

    with distributed.Client(client.scheduler.address, set_as_default=False) as own:
        before, edges = tables(), dd.read_parquet(files[1])
        graph = Graph.from_frames(files[0], edges, client=own, **OPTIONS)
        assert tables() - before
        graph.many(PAID, SETS)
        client.run(watch, graph._cluster.lease.handle.name)
        assert not all(client.run(is_freed).values())
        if how == "closed":
            graph.close()
            with pytest.raises(gr.ResourceError, match="the graph is closed"):
                graph.query(TOTALS)
        elif how == "dropped":
            lazy = graph.many(PAID, dd.from_pandas(pd.DataFrame(SETS[1:3]), npartitions=1))
            del graph
            gc.collect()
            assert len(own.compute(lazy).result()) == 6
            del lazy
            gc.collect()
        else:
            own.close()
        eventually(lambda: all(client.run(is_freed).values()) and tables() <= before)


# Workers that die and join


class Mortal:
    """Kills the worker that it is in, as that starts its `last` task with this in its key."""

    def __init__(self, word, last):
        self.word, self.left = word, last

    def transition(self, key, start, finish, **details):
        self.left -= finish == "executing" and self.word in str(key)
        if not self.left:
            os.kill(os.getpid(), signal.SIGKILL)


def doom(client, worker, word, last):
    def install(dask_worker):
        dask_worker.plugins["mortal"] = Mortal(word, last)

    client.run(install, workers=[worker])


def assert_replaced(client, workers):
    eventually(lambda: len(now := set(client.nthreads())) == 2 and not now & set(workers))


def test_a_worker_dies_in_the_middle_of_a_batch(client, graph, local):
    victim = min(client.nthreads())
    doom(client, victim, "piece", last=2)
    assert_same(graph.many(PAID, SETS), local.prepare(PAID).many(SETS))
    assert_replaced(client, [victim])
    assert graph.query(TOTALS).rows() == local.query(TOTALS).rows()


def test_workers_that_join_finish_a_batch(client, local, tmp_path):
    """All die, so the frames of the graph are lost too, and come back in another order."""
    EDGES.to_parquet(path := tmp_path / "edges.parquet")
    changed = Graph.from_frames(None, path, client=client, device="cpu")
    pq.write_table(pq.read_table(path).take(np.arange(150)[::-1]), path)
    frames = [
        dd.from_pandas(frame, npartitions=3).map_partitions(lambda rows: rows.sample(frac=1))
        for frame in (NODES, EDGES)
    ]
    graph = Graph.from_frames(*frames, client=client, **OPTIONS)
    sets = pd.DataFrame(SETS).query("by > 0")
    lazy = graph.many(PAID, dd.from_pandas(sets, npartitions=16))

    for last, worker in enumerate(victims := list(client.nthreads()), 2):
        doom(client, worker, "answers", last)
    answers = pa.Table.from_pandas(client.compute(lazy).result(), preserve_index=False)
    assert answers.to_pylist() == local.prepare(PAID).many(sets).to_arrow().to_pylist()
    assert_replaced(client, victims)
    assert graph.query(TOTALS).rows() == local.query(TOTALS).rows()
    with pytest.raises(gr.DataError, match="read other rows than the graph was built from"):
        changed.query("RETURN 1")


@pytest.mark.gpu
def test_workers_on_the_gpu(client, files, local):
    with Graph.from_frames(*files, client=client, label_column="kind", device="cuda") as graph:
        answers = graph.many(PAID, SETS)
        assert answers.stats.device == "cuda:0"
        assert_same(answers, local.prepare(PAID).many(SETS))
        assert_same(graph.many(PATHS, SETS), local.prepare(PATHS).many(SETS))
        assert graph.query(PATHS, {"id": 3}).rows() == local.query(PATHS, {"id": 3}).rows()
        assert graph.query(TOTALS).rows() == local.query(TOTALS).rows()
