"""Updates, appends and saves in random series, against a model; and what an update refuses."""

import datetime as dt
import pickle
import random
from decimal import Decimal

import pytest
from support.strategies import SCALE

import graphreplay as gr

pytestmark = [pytest.mark.many_shapes, pytest.mark.filterwarnings("ignore::UserWarning")]


class Model:
    """Each change is made here, and gives the update that does the same for the nodes in `$ids`."""

    def __init__(self, rng):
        self.nodes = {key: [{"N"}, None] for key in range(8)}
        self.edges = [(rng.randrange(8), rng.randrange(8), "E", w) for w in range(12)]

    def graph(self, device):
        columns = dict(zip(("src", "dst", "type", "w"), zip(*self.edges, strict=True), strict=True))
        del columns["type"]
        nodes = gr.Nodes({"id": [*self.nodes]}, "N")
        return gr.Graph([nodes], [gr.Edges(columns, "E")], device=device)

    def contents(self):
        nodes = [(key, sorted(labels), x) for key, (labels, x) in self.nodes.items()]
        return sorted(nodes), sorted(self.edges, key=repr)

    def _each(self, ids):
        return [(key, node) for key, node in self.nodes.items() if key in ids]

    def set_property(self, ids):
        for key, node in self._each(ids):
            node[1] = key + 1
        return "SET n.x = n.id + 1"

    def remove_property(self, ids):
        for _, node in self._each(ids):
            node[1] = None
        return "REMOVE n.x"

    def set_label(self, ids):
        for _, node in self._each(ids):
            node[0].add("S")
        return "SET n:S"

    def remove_label(self, ids):
        for _, node in self._each(ids):
            node[0].discard("S")
        return "REMOVE n:S"

    def set_weight(self, ids):
        self.edges = [(a, b, type_, a if a in ids else w) for a, b, type_, w in self.edges]
        return "MATCH (n)-[r]->() SET r.w = n.id"

    def create(self, ids):
        self.edges += [(b, a, "E", 0) for a, b, _, _ in self.edges if a in ids]
        return "MATCH (n)-->(m) CREATE (n)<-[:E {w: 0}]-(m)"

    def merge(self, ids):
        wanted = {(b, a, "M", 1) for a, b, _, _ in self.edges if a in ids}
        self.edges += wanted - {*self.edges}
        return "MATCH (n)-->(m) MERGE (m)-[:M {w: 1}]->(n)"

    def delete(self, ids):
        self.edges = [edge for edge in self.edges if edge[1] not in ids]
        return "MATCH (n)<-[r]-() DELETE r"

    def detach(self, ids):
        self.nodes = {key: node for key, node in self.nodes.items() if key not in ids}
        self.edges = [edge for edge in self.edges if {*edge[:2]}.isdisjoint(ids)]
        return "DETACH DELETE n"


CHANGES = [name for name in vars(Model) if name[0] != "_" and name not in ("graph", "contents")]


def contents(graph):
    nodes = [
        (key, sorted(n.labels), x) for key, n, x in graph.query("MATCH (n) RETURN n.id, n, n.x")
    ]
    edges = graph.query("MATCH (a)-[r]->(b) RETURN a.id, b.id, type(r), r.w").rows()
    return sorted(nodes), sorted(edges, key=repr)


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_a_random_series(seed, device, tmp_path):
    rng = random.Random(seed)
    snapshots = [((model := Model(rng)).graph(device), model.contents())]
    for change in rng.sample([*CHANGES, "append", "save", "pickle"], len(CHANGES) + 3):
        graph, ids = snapshots[-1][0], rng.sample([*model.nodes], 2)
        if change == "append":
            model.edges.append((*ids, "E", 99))
            edges = gr.Edges({"src": ids[:1], "dst": ids[1:], "w": [99]}, "E")
            graph = graph.with_tables(edges=edges, append=True)
        elif change == "save":
            graph.save(tmp_path)
            graph = gr.Graph.open(tmp_path, device=device)
        elif change == "pickle":
            graph = pickle.loads(pickle.dumps(graph))
        else:
            text = f"MATCH (n) WHERE n.id IN $ids {getattr(model, change)(ids)}"
            graph = graph.update(text, {"ids": ids})
        snapshots.append((graph, model.contents()))
    for graph, expected in snapshots:
        assert contents(graph) == expected


@pytest.fixture(scope="module")
def bank(device):
    accounts = gr.Nodes({"id": [1, 2, 3], "name": ["a", "b", None]}, "Account")
    amounts = [Decimal("0.10"), Decimal("0.20"), Decimal("7.00")]
    paid = gr.Edges({"src": [1, 1, 2], "dst": [2, 2, 3], "amount": amounts}, "PAID")
    return gr.Graph([accounts], [paid], device=device)


def test_values_keep_their_types(bank):
    moment = dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2)))
    text = """MATCH (a)-[p]->() WITH a, sum(p.amount) AS total, collect(p.amount) AS each
        SET a.total = total, a.count = [size(each)], a.seen = $moment"""
    read = "MATCH (a {id: 1}) RETURN a.total, a.count, a.seen.hour"
    assert bank.update(text, {"moment": moment}).query(read).rows() == [(Decimal("0.30"), [2], 0)]


def test_offsets_and_mixed_values_are_kept(bank):
    text = """MATCH (a) SET a.at = datetime({year: 2024, timezone: '+0' + a.id + ':00'}),
        a.mixed = coalesce(a.name, a.id)"""
    rows = bank.update(text).query("MATCH (a) RETURN a.at.offset, a.mixed ORDER BY a.id").rows()
    assert rows == [("+01:00", "a"), ("+02:00", "b"), ("+03:00", 3)]


def test_times_survive_a_save_and_a_result_as_a_table(bank, device, tmp_path):
    text = """MATCH (a) WITH a, datetime({year: 2024, timezone: '+0' + a.id + ':00'}) AS at
        SET a.at = at, a.clock = time(at)"""
    bank.update(text).save(tmp_path)
    table = gr.Graph.open(tmp_path, device=device).query(
        "MATCH (a) RETURN a.id AS id, a.at AS at, a.clock AS clock"
    )
    graph = gr.Graph([gr.Nodes(table)], device=device).update(
        "MATCH (a) SET a.both = [a.at, datetime('2024T00Z')]"
    )
    read = "MATCH (a {id: 2}) RETURN a.at.offset, a.clock.offset, a.both[1].offset"
    assert graph.query(read).rows() == [("+02:00", "+02:00", "Z")]


def test_new_tables_find_the_same_ends(device):
    nodes = [gr.Nodes({"id": [1, 2]}, label) for label in "PC"]
    edges = gr.Edges({"src": [1], "dst": [2]}, "W", source_label="P", target_label="C")
    graph = gr.Graph(nodes, [edges], device=device).update(
        "MATCH (a:C {id: 1}), (b:P {id: 2}), ()-[r]->() SET r.src = 'web' CREATE (a)-[:W]->(b)"
    )
    reordered = graph.with_tables([gr.Nodes({"id": [2, 1]}, "P")])
    rows = reordered.query("MATCH (a)-[r]->(b) RETURN a:P, a.id, r.src, b.id ORDER BY a:P").rows()
    assert rows == [(False, 1, None, 2), (True, 1, "web", 2)]


def test_edges_alone_can_be_appended_after_a_label(device):
    graph = gr.Graph.from_frames(None, {"src": [1], "dst": [2]}, device=device)
    labelled = graph.update("MATCH (a {id: 1}) SET a:L")
    longer = labelled.with_tables(edges={"src": [1], "dst": [4]}, append=True)
    assert sorted(longer.query("MATCH (:L)-->(b) RETURN b.id").rows()) == [(2,), (4,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (a)-[p]->() SET a.last = p.amount", "two values"),
        ("MATCH (a) SET a.id = 5", "is the key"),
        ("MATCH (a {id: 1}) DELETE a", "Use DETACH DELETE"),
        ("MATCH (a) SET a.other = a", "cannot hold a node"),
        ("MATCH (a) SET a.n = count(*)", "cannot aggregate"),
        ("MATCH (a) SET a.x = 1, a.y = a.x", "an earlier change"),
        ("MATCH ()-[p]->() SET p:Big", "has no labels"),
        ("MATCH (a) CREATE (a)-[:OWNS]->(:Card)", "cannot make a node"),
        ("MATCH (a) SET a.x = 1 RETURN a", "no RETURN"),
        ("MATCH (a) RETURN a", "no RETURN"),
        ("MATCH (a)-->(b) MERGE (a)-[m:M]->(b) SET m.w = 1", "a second update"),
    ],
)
def test_refusals(bank, text, message):
    with pytest.raises(gr.QueryError, match=message):
        bank.update(text)


def test_a_query_points_to_update(bank):
    with pytest.raises(gr.UnsupportedError, match=r"Graph\.update"):
        bank.query("MATCH (a) SET a.x = 1")


def test_going_on_from_an_answer(bank, device):
    part = bank.query("MATCH ()-[p]->() WHERE p.amount < 1 RETURN p").to_graph()
    assert (part.schema.labels["Account"].count, part.schema.types["PAID"].count) == (2, 2)
    assert bank.schema.labels["Account"].properties == {"id": "integer", "name": "string"}
    assert dict(part.to_networkx().nodes(data="name")) == {1: "a", 2: "b"}
    pairs = bank.query("MATCH (a)-->(b) RETURN DISTINCT b.id AS src, a.id AS dst")
    (edge,), _ = gr.Graph.from_frames(None, pairs, device=device).query("MATCH ()-[r]->() RETURN r")
    assert edge.source["id"] == edge.target["id"] + 1


def test_a_round_trip_through_pygraphistry(bank, device):
    pytest.importorskip("graphistry")
    again = gr.Graph.from_graphistry(bank.to_graphistry(), device=device)
    text = "MATCH (a:Account)-[p:PAID]->(b) RETURN a.name, p.amount, b.name ORDER BY p.amount"
    assert again.query(text).rows() == bank.query(text).rows()


def test_new_labels_cannot_pass_the_limit_on_node_tables(device, monkeypatch):
    graph = Model(random.Random(0)).graph(device)
    monkeypatch.setattr("graphreplay.io.loading.MAX_NODE_TABLES", 1)
    with pytest.raises(gr.DataError, match="at most 1 node tables"):
        graph.update("MATCH (n {id: 0}) SET n:S")
