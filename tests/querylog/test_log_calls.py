"""`Graph.record` logs all that a graph runs, and changes none of it."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from graphistry import e_forward, gt, n
from graphistry.compute.ast import order_by, rows, select
from support.logs import build, changed, checks, lines, people, replay

import graphreplay as gr
from graphreplay.querylog.log import Writer
from graphreplay.runtime import futures

pytestmark = pytest.mark.quick

NAME = "MATCH (a {id: $id}) RETURN a.name AS name"
SHARE = "MATCH (a {id: $id}) RETURN 10 / a.id AS share"
ON_HOST = "MATCH (a {id: $id}) RETURN a.name AS name, randomUUID() <> '' AS sure"


@pytest.fixture
def graph(device):
    return build(device)


@pytest.fixture
def renamed(device):
    return build(device, changed(people(), "name", 1, "somebody else"))


@pytest.fixture
def log(tmp_path):
    return tmp_path / "work.jsonl"


def test_every_kind_of_call_is_logged_once_and_checked(graph, renamed, log):
    early = graph.prepare(NAME)
    early({"id": 0})
    wire = [{"type": "Node"}, {"type": "Call", "function": "rows", "params": {}}]
    with graph.record(log):
        assert graph.query(NAME, {"id": 1}, timeout=30).rows() == [("person 01",)]
        early({"id": np.int32(1)})
        early.submit({"id": 1}).result()
        early.many({"id": number} for number in range(3))
        graph.prepare(ON_HOST).many([{"id": 1}, {"id": 2}])
        graph.run_all(iter([(early, {"id": 2}), (SHARE, {"id": 5}), (NAME, {"id": 1})]))
        graph.gfql([n({"id": 1}), e_forward({"amount": gt(5.5)}), n()])
        graph.gfql(wire)
    early({"id": 2})
    calls = ["query"] * 3 + ["many"] * 2 + ["run_all", "gfql", "gfql"]
    assert [line["call"] for line in lines(log)] == calls
    assert lines(log)[0]["arguments"] == {"query": NAME, "params": {"id": 1}, "timeout": 30}
    assert checks(replay(log, graph)) == {"matched": 8}
    assert checks(replay(log, renamed)) == {"mismatched": 8}


def test_gfql_rows_keep_their_order(graph, device, log):
    steps = [n(), rows(), order_by([("age", "asc")]), select([("name", "name")])]
    with graph.record(log):
        graph.gfql(steps)
    assert checks(replay(log, build(device, shuffle=5))) == {"matched": 1}
    reversed_ages = build(device, people() | {"age": people()["age"][::-1]})
    assert replay(log, reversed_ages)["findings"][0]["reason"] == "the rows are in another order"


def test_tables_of_parameters_of_every_kind(graph, renamed, log):
    table = pa.table({"id": pa.array([1, None, 3], pa.int16())})
    tables = [table, table.to_reader(), pd.DataFrame({"id": [1, 2]}), {"id": [1, 2.5, "x"]}]
    with graph.record(log):
        assert [len(graph.prepare(NAME).many(given)) for given in tables] == [3, 3, 2, 3]
    assert checks(replay(log, graph)) == {"matched": 4}
    assert checks(replay(log, renamed)) == {"mismatched": 4}


def test_empty_batches(graph, log):
    with graph.record(log):
        graph.prepare(NAME).many([])
        graph.prepare(NAME).many({"id": []})
        graph.run_all([])
    assert checks(replay(log, graph)) == {"matched": 3}


def test_failures_must_fail_again(graph, device, log):
    with graph.record(log):
        for text, params in [("MATCH (", None), (SHARE, {}), (SHARE, {"id": 0})]:
            with pytest.raises(gr.QueryError):
                graph.query(text, params)
        assert list(graph.prepare(SHARE).many([{"id": 1}, {"id": 0}, {}]).failures) == [1, 2]
        assert list(graph.run_all([("MATCH (", None), (SHARE, {"id": 1})]).failures) == [0]
    assert lines(log)[2]["error"]["class"] == "QueryError"
    assert checks(replay(log, graph)) == {"matched": 5}

    without_zero = build(device, changed(people(), "id", 0, -1), {"src": [1], "dst": [2]})
    assert [(one["lines"], one["reason"]) for one in replay(log, without_zero)["findings"]] == [
        ([4], "it raised QueryError, and now has an answer"),
        ([5], "number 1 of the batch no longer fails"),
    ]


def test_a_parameter_that_cannot_be_logged_is_flagged(graph, log):
    class Odd:
        def tolist(self):
            asked.append(self)
            if len(asked) < 3:
                raise RuntimeError("not now")
            return 1

    asked = [None]
    with pytest.warns(UserWarning, match="1 of the calls .* cannot be replayed"), graph.record(log):  # noqa: PT031
        assert graph.query(NAME, {"id": Odd()}).rows() == [("person 01",)]
        assert graph.query(NAME, {"id": 1, "unread": object()}).rows() == [("person 01",)]
    assert "params" not in lines(log)[0]["arguments"]
    assert checks(replay(log, graph)) == {"matched": 1, "skipped": 1}


def test_threads_write_whole_lines(graph, log):
    with graph.record(log), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: graph.query(NAME, {"id": number}), range(200)))
    assert sorted(line["arguments"]["params"]["id"] for line in lines(log)) == [*range(200)]
    assert checks(replay(log, graph)) == {"matched": 200}


def test_the_block_waits_for_what_was_submitted(graph, log):
    go, query = threading.Event(), graph.prepare(NAME)
    for _ in range(futures._THREADS):
        futures.submit(go.wait)
    with graph.record(log):
        late = query.submit({"id": 1})
        assert query.submit({"id": 2}).cancel()
        threading.Timer(0.05, go.set).start()
    assert late.done()
    assert [line["arguments"]["params"] for line in lines(log)] == [{"id": 1}]


def test_blocks_nest_and_keep_to_their_graph(graph, renamed, log, tmp_path):
    with graph.record(log):
        with graph.record(inner := tmp_path / "inner.jsonl"):
            graph.query(NAME, {"id": 1})
            renamed.query(NAME, {"id": 1})
        graph.query(NAME, {"id": 2})
    assert (len(lines(log)), len(lines(inner))) == (2, 1)


def test_an_existing_file_is_kept(graph, log):
    log.write_text("precious")
    with pytest.raises(FileExistsError, match="exists already"), graph.record(log):
        pass
    assert log.read_text() == "precious"


def test_a_full_disk_breaks_no_query(graph, log, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    with pytest.warns(UserWarning, match="incomplete.*No space"), graph.record(log):  # noqa: PT031
        monkeypatch.setattr(Writer, "write", fail)
        assert graph.query(NAME, {"id": 1}).rows() == [("person 01",)]


def test_importing_the_library_leaves_recording_out():
    code = "import sys; from graphreplay import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if ".querylog" in name] == []


def test_a_log_holds_no_cell_and_no_unused_parameter_and_is_private(graph, log):
    spare = {"id": 1, "token": "secret"}
    with graph.record(log):
        with pytest.raises(gr.QueryError, match="person 01"):
            graph.query("MATCH (a {id: $id}) RETURN date(a.name)", spare)
        with pytest.raises(gr.QueryError):
            graph.query("RETRUN $id", spare)
        graph.prepare(NAME)(spare)
        graph.prepare(NAME).submit(spare).result()
        graph.prepare(NAME).many([spare])
        graph.prepare(NAME).many({"id": [1], "token": ["secret"]})
        graph.run_all([(NAME, spare)])
    assert not any(word in log.read_text() for word in ("person", "secret", "token"))
    assert log.stat().st_mode & 0o777 == 0o600
    assert checks(replay(log, graph)) == {"matched": 7}


def test_parameters_are_found_in_backticks_but_not_in_strings_or_comments(graph, log):
    with graph.record(log):
        graph.query("RETURN $`a``b` AS `$c`, '$c //', $0 /* $c */", {"a`b": 1, "c": 2, "0": 3})
    assert lines(log)[0]["arguments"]["params"] == {"a`b": 1, "0": 3}
    assert checks(replay(log, graph)) == {"matched": 1}


def test_a_query_within_a_logged_call_is_logged_by_its_own_graph(log, tmp_path):
    outer, inner = build("cpu"), build("cpu")

    @outer.procedure(yields={"x": float})
    def ask(g):
        inner.query("RETURN 1")
        return g.xp.zeros(g.node_count)

    with outer.record(log), inner.record(other := tmp_path / "other.jsonl"):
        outer.query("CALL ask() YIELD x RETURN sum(x)")
    assert len(lines(log)) == 1
    assert {line["arguments"]["query"] for line in lines(other)} == {"RETURN 1"}
