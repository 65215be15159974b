"""Saved graphs: what comes back, and what a crash or damage leaves."""

import datetime as dt
import json
import random
import shutil
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.io.saved import files

pytestmark = pytest.mark.many_shapes

VERSION_1 = Path(__file__).parents[1] / "recorded" / "saved-1"
EVERYTHING = "MATCH (a)-[r]->(b) RETURN a, r, b, r.at.offsetMinutes ORDER BY r.amount"


def shop(device):
    """What `VERSION_1` was saved from."""
    zones = (dt.timezone(dt.timedelta(hours=hours)) for hours in (2, -5))
    people = {
        "id": ["ada", "bo"],
        "tags": [["x"], None],
        "kind": pa.array(["p", "q"]).dictionary_encode(),
    }
    bought = {
        "src": ["ada", "bo"],
        "dst": [7, 7],
        "amount": [Decimal("1.10"), Decimal("2.25")],
        "at": [dt.datetime(2024, 5, 1, tzinfo=zone) for zone in zones],
    }
    nodes = [gr.Nodes(people, ["Person", "Buyer"]), gr.Nodes({"id": [7]}, "Item", properties=[])]
    edges = [gr.Edges(bought, "BOUGHT"), gr.Edges({"src": [], "dst": []}, "NONE", undirected=True)]
    return gr.Graph(nodes, edges, device=device)


def answer(folder, device):
    return gr.Graph.open(folder, device=device).query(EVERYTHING).rows()


@pytest.fixture
def saved(tmp_path, device):
    shop(device).save(tmp_path / "shop")
    return tmp_path / "shop"


def test_every_version_opens_whole(saved, device):
    expected = shop(device).query(EVERYTHING).rows()
    assert len(expected) == 2
    assert answer(saved, device) == answer(VERSION_1, device) == expected


def test_an_opened_graph_can_be_saved_over_itself_and_appended_to(tmp_path, device):
    gr.Graph.from_frames(None, {"src": [1], "dst": [2]}, device=device).save(tmp_path)
    graph = gr.Graph.open(tmp_path, device=device)
    graph.with_tables(edges={"src": [2], "dst": [3]}, append=True).save(tmp_path)
    both = graph, gr.Graph.open(tmp_path, device=device)
    assert [len(each.query("MATCH ()-->() RETURN 1")) for each in both] == [1, 2]
    assert len([*tmp_path.iterdir()]) == 2
    of_version_1 = "node source target label_column type_column implies_nodes undirected".split()  # noqa: SIM905
    assert [*json.loads((tmp_path / "graph.json").read_text())["graph"]["frames"]] == of_version_1


def test_damage_to_a_table_is_named_and_an_index_is_built_again(saved, device):
    def damage(name):
        (path,) = saved.glob(f"*/{name}")
        path.write_bytes(path.read_bytes()[:-1] + b"?")

    expected = answer(saved, device)
    damage("index-0.arrow")
    assert answer(saved, device) == expected
    damage("edges-0.arrow")
    with pytest.raises(gr.DataError, match=r"damaged: .*edges-0\.arrow has changed"):
        answer(saved, device)


def test_a_newer_save_is_neither_opened_nor_replaced(saved, device):
    manifest = json.loads((saved / "graph.json").read_text())
    (saved / "graph.json").write_text(json.dumps(manifest | {"version": 3}))
    for call in (gr.Graph.open, shop(device).save):
        with pytest.raises(gr.DataError, match="Upgrade graphreplay"):
            call(saved)


def test_other_folders_and_objects_are_refused(tmp_path, device):
    with pytest.raises(gr.DataError, match="column 'odd' holds Python objects"):
        gr.Graph([gr.Nodes({"id": [1], "odd": [range(3)]})], device=device).save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(gr.DataError, match="not a saved graph"):
        shop(device).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_full_disk_leaves_the_earlier_save(saved, device, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = sorted(saved.rglob("*"))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(files.os, "fsync", full)
        shop(device).save(saved)
    assert sorted(saved.rglob("*")) == before


SAVING = """
import sys, graphreplay as gr
graph = gr.Graph.open(sys.argv[1], device="cpu")
print(flush=True)
while True:
    graph.save(sys.argv[1])
"""


def test_a_killed_save_leaves_the_earlier_one(tmp_path):
    expected = answer(folder := shutil.copytree(VERSION_1, tmp_path / "shop"), "cpu")
    for _ in range(3):
        with subprocess.Popen(
            [sys.executable, "-c", SAVING, folder], stdout=subprocess.PIPE
        ) as saver:
            assert saver.stdout.readline()
            time.sleep(random.uniform(0, 0.05))
            saver.kill()
        assert answer(folder, "cpu") == expected
