"""Files with the bulk-load headers of Neo4j and Neptune."""

import csv
import datetime as dt
import json
import math

import pyarrow as pa
import pytest
from typer.testing import CliRunner

import graphreplay as gr
from graphreplay.cli import app
from graphreplay.io.files import read_file

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

STOPS = "code:ID,height:double,note:IGNORE,:IGNORE,:LABEL\na,1,x,y,Stop;Depot\nb,2.5,x,y,Stop\n"
WAYS = ":START_ID,cost:int,:END_ID,:TYPE\na,4,b,WAY\nb,007,a,BACK\n"
EVERYTHING = "MATCH (a)-[r]->(b) RETURN labels(a), properties(a), type(r), properties(r)"
EXPECTED = [
    (["Depot", "Stop"], {"code": "a", "height": 1.0}, "WAY", {"cost": 4}),
    (["Stop"], {"code": "b", "height": 2.5}, "BACK", {"cost": 7}),
]
PEOPLE = "id:ID(Person)|name|:LABEL\n1|Ada|Actor\n2|Bo|Actor;Director\n"
FILMS = "id:ID(Film)|name\n1|Up\n2|Heat\n"
ROLES = ":START_ID(Person)|:END_ID(Film)\n1|2\n2|1\n"
NAMES = "MATCH (a)-->(b) RETURN a.name, b.name"
DAY, NOON = dt.date(2024, 1, 25), dt.datetime(2024, 1, 25, 12)
UTC_NOON = NOON.replace(tzinfo=dt.UTC)


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (path := tmp_path / f"{len([*tmp_path.iterdir()])}.csv").write_text(text)
        return path

    return saved


@pytest.fixture
def column(tmp_path):
    def column(type_, *cells, key=":ID", **options):
        with (path := tmp_path / "column.csv").open("w", newline="") as file:
            csv.writer(file).writerows([(key, f"x:{type_}"), *enumerate(cells)])
        return read_file(gr.Csv(path, **options), "Table", ["id"], ()).data["x"]

    return column


def rows(graph, query):
    return sorted(graph.query(query).rows(), key=repr)


def refusal(call, *arguments, **options):
    with pytest.raises(gr.DataError) as caught:
        call(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    "names",
    [
        {},
        {"node": "code"},
        {"node": ":ID", "label_column": ":LABEL", "type_column": ":TYPE"},
        {"node": "code:ID", "source": ":START_ID", "target": ":END_ID"},
    ],
)
def test_system_columns_serve_whether_or_not_they_are_named(saved, names, device):
    graph = gr.Graph.from_frames(saved(STOPS), saved(WAYS), **names, device=device)
    assert rows(graph, EVERYTHING) == EXPECTED


def test_descriptions_add_labels_and_give_a_type(saved):
    nodes, edges = saved(STOPS), saved(WAYS)
    assert rows(gr.Graph([gr.Nodes(nodes)], [gr.Edges(edges)]), EVERYTHING) == EXPECTED
    graph = gr.Graph(
        [gr.Nodes(nodes, "Place", properties=["height:double"])],
        [gr.Edges(edges, "ROAD", source_label="Stop", properties=["cost"])],
    )
    assert rows(graph, EVERYTHING) == [
        (["Place", "Depot", "Stop"], {"height": 1.0}, "ROAD", {"cost": 4}),
        (["Place", "Stop"], {"height": 2.5}, "ROAD", {"cost": 7}),
    ]


def test_the_command_line_and_manifests(saved):
    def run(query, *words):
        words = ["query", query, "--format", "jsonl", *map(str, words)]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        return sorted((tuple(json.loads(x).values()) for x in result.stdout.splitlines()), key=repr)

    assert run(EVERYTHING, "--nodes", saved(STOPS), "--edges", saved(WAYS)) == EXPECTED
    tables = {"nodes": (PEOPLE, FILMS), "edges": (ROLES,)}
    manifest = {kind: [{"file": saved(t).name} for t in texts] for kind, texts in tables.items()}
    assert run(NAMES, "--graph", saved(json.dumps(manifest))) == [("Ada", "Heat"), ("Bo", "Up")]


def test_a_batchs_parameters_may_be_lists(saved):
    query = gr.Graph([gr.Nodes(saved(STOPS))]).prepare(
        "MATCH (n) WHERE n.code IN $v RETURN count(*)"
    )
    assert [one.rows() for one in query.many(saved("v:string[]\na;b\nb;c\n"))] == [[(2,)], [(1,)]]


def test_a_header_may_be_given_apart(saved):
    nodes = gr.Csv(saved("a,7,A;B\n"), header=["code:ID", "zip:string", ":LABEL"])
    assert rows(gr.Graph([gr.Nodes(nodes)]), "MATCH (n:A:B) RETURN n.code, n.zip") == [("a", "7")]


def test_labels_come_from_every_column_that_has_them(saved):
    nodes = saved("id:ID{label:A},:LABEL,:LABEL,kind\n1,B; C,B,D\n2,,,\n")
    graph = gr.Graph.from_frames(nodes, {"src": [], "dst": []}, label_column="kind")
    assert rows(graph, "MATCH (n) RETURN n.id, labels(n)") == [(1, [*"ABCD"]), (2, ["A"])]


@pytest.mark.parametrize(
    ("header", "key", "expected"),
    [
        (":ID,v", "id", {"id": 1, "v": 2}),
        (":ID,v", ":ID", {"v": 2}),
        ("~id,v", "id", {"id": 1, "v": 2}),
        ("~id,v", "~id", {"~id": 1, "v": 2}),
        (":ID,id", ":ID", {"id": 2}),
        ("code:ID,id", "code", {"code": 1, "id": 2}),
        ("id:ID{id-type:string},v", "id", {"id": "1", "v": 2}),
    ],
)
def test_the_property_that_holds_a_key(saved, header, key, expected):
    nodes = gr.Nodes(saved(f"{header}\n1,2\n"), key=key)
    graph = gr.Graph([nodes], [gr.Edges(saved(":START_ID,:END_ID\n1,1\n"))])
    assert rows(graph, "MATCH (n)-->() RETURN properties(n)") == [(expected,)]


@pytest.mark.parametrize("header", ["id,manager:ID", "code:ID,Id", ":ID,id:int", "~id,id"])
@pytest.mark.parametrize("names", [{}, {"node": "id"}])
def test_two_columns_that_may_hold_the_keys_must_agree(saved, header, names):
    edges, count = saved("src,dst\n1,2\n"), "MATCH ()-->() RETURN count(*)"
    message = refusal(gr.Graph.from_frames, saved(f"{header}\n1,2\n2,1\n"), edges, **names)
    assert all(repr(name) in message for name in header.split(","))
    graph = gr.Graph.from_frames(saved(f"{header}\n1,1\n2,2\n"), edges, **names)
    assert rows(graph, count) == [(1,)]


def test_a_column_that_is_named_holds_the_keys(saved):
    nodes = saved("no,name,manager:ID\n1,Ann,2\n2,Bo,1\n")
    graph = gr.Graph.from_frames(nodes, saved("src,dst\n1,2\n"), node="no")
    assert rows(graph, NAMES) == [("Ann", "Bo")]
    assert "may be in 'src'" in refusal(
        gr.Graph.from_frames, None, saved("src,:START_ID,dst\n1,2,3\n")
    )


def test_id_spaces_tell_equal_keys_apart(saved):
    nodes = [gr.Nodes(saved(PEOPLE)), gr.Nodes(saved(FILMS)), gr.Nodes(saved(":ID,name\n1,Z\n"))]
    edges = [gr.Edges(saved(ROLES)), gr.Edges(saved(":START_ID,:END_ID(Person)\n1,1\n"))]
    assert rows(gr.Graph(nodes, edges), NAMES) == [("Ada", "Heat"), ("Bo", "Up"), ("Z", "Ada")]
    message = refusal(gr.Graph, nodes[:1], edges[:1])
    assert "the ID space 'Film', but the nodes have only ['Person']" in message
    assert rows(gr.Graph.from_frames(None, saved(ROLES)), "MATCH (n) RETURN count(*)") == [(4,)]


def test_neptune(saved):
    nodes = saved(
        "~id,~label,name:String(single),tags:String[],a\\:b:Int(set),since:Date\n"
        "v1,person;admin,7,x;y\\;z,1,2024-01-25T12:00:00Z\nv2,software,8,,2,\n"
    )
    edges = saved("~id,~from,~to,~label,weight:Double,on:Date\ne1,v1,v2,made,1,2024-01-25\n")
    own = {"name": "7", "tags": ["x", "y;z"], "a:b": 1, "since": UTC_NOON}
    edge = {"~id": "e1", "weight": 1.0, "on": DAY}
    named = {"source": "~from", "target": "~to", "label_column": "~label", "type_column": "~label"}
    for key, names in (("id", {}), ("~id", named)):
        graph = gr.Graph.from_frames(nodes, edges, node=key, **names)
        assert rows(graph, EVERYTHING) == [(["admin", "person"], {key: "v1", **own}, "made", edge)]


def test_neptunes_default_labels(saved):
    query = "MATCH (a)-[r]->() RETURN labels(a), type(r)"
    nodes, edges = saved("~id\na\n"), saved("~id,~from,~to\ne,a,a\n")
    graph = gr.Graph.from_frames(nodes, edges)
    assert (
        rows(graph, query) == rows(graph.with_tables(nodes, edges), query) == [(["vertex"], "edge")]
    )
    assert rows(gr.Graph([gr.Nodes(nodes, "A")], [gr.Edges(edges, "T")]), query) == [(["A"], "T")]
    blanks = saved("~id,~label\na,\nb,B\n"), saved("~id,~from,~to,~label\ne,a,b,\nf,b,a,T\n")
    assert rows(gr.Graph.from_frames(*blanks), query) == [(["B"], "T"), (["vertex"], "edge")]


def test_neptunes_lists_are_sets(column):
    cells, expected = ("y;x;y", "", "x"), [["y", "x"], None, ["x"]]
    assert column("String(set)[]", *cells).to_pylist() == expected
    assert column("String[]", *cells, key="~id").to_pylist() == expected
    assert column("Int[]", "1;01;NA", key="~id").to_pylist() == [[1, None]]
    assert column("Int[]", "", key="~id").to_pylist() == [None]
    assert column("string[]", "y;x;y").to_pylist() == [["y", "x", "y"]]


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [("~id,v\na,1\na,2\n", "~from,~to\n"), ("~id\nv\n", "~id,~from,~to\na,v,v\na,v,v\n")],
)
def test_rows_that_neptune_would_merge_are_refused(saved, nodes, edges):
    assert "'a' is the ~id of several rows" in refusal(
        gr.Graph.from_frames, saved(nodes), saved(edges)
    )


def test_fresh_files(saved):
    graph = gr.Graph.from_frames(saved(STOPS), saved(WAYS))
    more = graph.with_tables(
        saved("code:ID,:LABEL\nc,Stop\n"), saved(":START_ID,:END_ID,:TYPE\nc,a,WAY\n"), append=True
    )
    assert rows(more, "MATCH (a:Stop)-[:WAY]->(b) RETURN a.code, b.code") == [
        ("a", "b"),
        ("c", "a"),
    ]
    assert rows(more.with_tables(saved(STOPS), saved(WAYS)), EVERYTHING) == EXPECTED


@pytest.mark.parametrize(
    ("type_", "cells", "expected"),
    [
        ("int", ["007", "+5", "3.0", "", "\\N", "NA"], [7, 5, 3, None, None, None]),
        ("long", ["-9223372036854775808"], [-(2**63)]),
        ("byte", ["-128", "127"], [-128, 127]),
        ("Short", [" 300 "], [300]),
        ("float", ["1", "0.7", "-1e3", "-Infinity"], [1.0, 0.7, -1000.0, -math.inf]),
        ("boolean", ["true", "FALSE", ""], [True, False, None]),
        ("Bool", ["true"], [True]),
        ("char", ["7", "é"], ["7", "é"]),
        ("string", ["1.50", "NA", "$5", "a;b"], ["1.50", "NA", "$5", "a;b"]),
        ("date", ["2024-01-25", "20240125", "2024-W04-4"], [DAY] * 3),
        ("localtime", ["9:05", "23:59:59.5"], [dt.time(9, 5), dt.time(23, 59, 59, 500_000)]),
        ("time{timezone:+02:00}", ["14:00", "12:00Z"], [UTC_NOON.timetz()] * 2),
        ("time", [""], [None]),
        ("localdatetime", ["2024-01-25T12:00", "20240125T12"], [NOON] * 2),
        ("datetime", ["2024-01-25T12:00", "2024-01-25T13:00+01:00[Europe/Paris]"], [UTC_NOON] * 2),
        (
            "datetime{timezone:Europe/Stockholm}",
            ["2024-01-25T13:00", "2024-01-25T07:00[America/New_York]", "2024-01-25T12:00Z"],
            [UTC_NOON] * 3,
        ),
        ("duration", ["PT26H", "PT-90M"], [dt.timedelta(hours=26), dt.timedelta(hours=-1.5)]),
        ("duration", ["P1Y2M", "P1WT1S", "PT2S"], [(14, 0, 0), (0, 7, 10**9), (0, 0, 2 * 10**9)]),
        ("string[]", ["a;b", "7", ""], [["a", "b"], ["7"], None]),
        ("int[]", ["", "1; 2", "3"], [None, [1, 2], [3]]),
        ("date[]", ["2024-01-25;2024-01-25"], [[DAY, DAY]]),
        ("vector{coordinateType:float,dimensions:2}", ["1;2.5"], [[1.0, 2.5]]),
        ("int[]", [], []),
        ("datetime", ["", ""], [None, None]),
    ],
)
def test_declared_types(column, type_, cells, expected):
    assert column(type_, *cells).to_pylist() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12345", ""], [12345, None]),
        (["0.125", "2.0"], [0.125, 2.0]),
        (["true", "false"], [True, False]),
        (["2024-01-25"], [DAY]),
        *((cells, cells) for cells in (["5", "NA"], ["$5"], ["01/02/2024"], ["+1"], ["007"])),
    ],
)
def test_an_undeclared_column_has_a_type_only_if_nothing_is_lost(saved, cells, expected):
    file = saved(":ID,v\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    assert read_file(file, "Table", ["id"], ()).data["v"].to_pylist() == expected


@pytest.mark.parametrize("cells", [("1.1", "1.10"), ("1", "1.0"), ("2.5", "3.10")])
def test_undeclared_versions_are_strings(saved, cells):
    with pytest.warns(UserWarning, match=f"line 3, column 'v': '{cells[1]}' would lose"):
        graph = gr.Graph([gr.Nodes(saved(":ID,v\n1,{}\n2,{}\n".format(*cells)))])
    assert rows(graph, "MATCH (n) RETURN n.v") == sorted(zip(cells), key=repr)


def test_undeclared_keys_keep_their_spelling(saved):
    graph = gr.Graph.from_frames(saved("id:ID\n1.0\n1\n"), saved(":START_ID,:END_ID\n1.0,1\n"))
    assert rows(graph, "MATCH (a)-->(b) RETURN a.id, b.id") == [("1.0", "1")]


def test_declared_types_keep_what_inference_would_lose(column):
    assert column("double", "1").type == pa.float64()
    assert column("long", "").type == pa.int64()
    assert math.isnan(column("double", "NaN")[0].as_py())
    moments = column("datetime", "1970-01-01T00:00:01.000000007Z")
    assert moments.cast(pa.int64()).to_pylist() == [10**9 + 7]


def test_points_are_maps(saved):
    row = "1|{latitude:1.5, longitude:2}|{x:1,y:2};{x:3,y:4}"
    nodes = saved(f":ID|at:point{{crs:WGS-84}}|all:point[]\n{row}\n")
    graph = gr.Graph([gr.Nodes(nodes)])
    place = {"crs": "WGS-84", "latitude": 1.5, "longitude": 2.0}
    assert rows(graph, "MATCH (n) RETURN n.at, n.at.latitude, n.all[1].y") == [(place, 1.5, 4.0)]


@pytest.mark.parametrize(
    ("type_", "cell"),
    [
        *(("int", cell) for cell in ("many", "4.5", "0x1F", "1,234", "1e3")),
        ("long", "9223372036854775808"),
        ("byte", "128"),
        ("double", "1,5"),
        ("double", "1e400"),
        ("boolean", "yes"),
        ("char", "ab"),
        *(("date", cell) for cell in ("2023-02-29", "01/02/2024", "2024-01-25T12:00")),
        ("localtime", "12:00Z"),
        ("localdatetime", "2024-01-25T12:00Z"),
        ("datetime", "2024-01-25T12:00[Nowhere/City]"),
        ("datetime", "0000-01-01T00:00Z"),
        ("datetime", "2024-01-25T12:00Z[Nowhere/City]"),
        ("datetime", "2024-01-25T12:00+19:00"),
        ("datetime{timezone:Nowhere}", "2024-01-25T12:00"),
        ("time", "12:00+19:00"),
        *(("duration", cell) for cell in ("P9999999999M", "PT9999999H")),
        ("duration", "soon"),
        ("point", "{x:1}"),
        ("int[]", "1;x"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused(column, type_, cell):
    assert f"line 3, column 'x': {cell!r}" in refusal(column, type_, "", cell)
    assert column(type_, cell, text=["x"]).to_pylist() == [cell]


def test_options_apply_to_declared_types(column):
    assert column("double", "1.200,5", decimal=",").to_pylist() == [1200.5]
    assert column("date", "25/01/2024", date_format="%d/%m/%Y").to_pylist() == [DAY]
    assert column("int", "?", nulls="?").to_pylist() == [None]


def test_a_declared_type_wins_over_another_files(saved):
    files = saved("id,v:int\n1,5\n"), saved("id,v\n2,x\n")
    graph = gr.Graph([gr.Nodes(file, "A") for file in files])
    assert rows(graph, "MATCH (n) RETURN n.id, n.v") == [(1, 5), (2, "x")]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (":ID,v:strng", "'v:strng' declares an unknown type. Did you mean 'string'?"),
        ("id,cost:integer,w:int", "'cost:integer' declares an unknown type"),
        ("id,rdf:type,w:int", "write rdf\\:type in the header"),
        ("id,dc:date", "write dc\\:date in the header"),
        ("a:ID,b:ID", "only one column may be :ID"),
    ],
)
def test_a_faulty_header_is_refused(saved, header, message):
    assert message in refusal(gr.Graph, [gr.Nodes(saved(f"{header}\n1,2\n"))])


@pytest.mark.parametrize(
    "header", ["id,geo:lat,geo:long", "id,rdf:type,user:id", "id,12:30,a:", "id,Due: date,b"]
)
def test_other_colons_are_part_of_a_name(saved, header):
    table = read_file(saved(f"{header}\n1,2.5,3.5\n"), "Table", ["id"], ()).data
    assert table.column_names == header.split(",")


def test_names_with_colons_beside_declared_types(saved):
    file = saved("id,dc\\:date,manager\\:ID,geo:lat,geo:long,w:double\n1,1900,2,3,4,5\n")
    row = {"id": 1, "dc:date": 1900, "manager:ID": 2, "geo:lat": 3, "geo:long": 4, "w": 5.0}
    assert read_file(file, "Table", ["id"], ()).data.to_pylist() == [row]


def test_id_spaces_hold_for_fresh_tables(saved):
    nodes = [gr.Nodes(saved(PEOPLE.replace(":LABEL", ":IGNORE"))), gr.Nodes(saved(FILMS))]
    graph = gr.Graph(nodes, [gr.Edges(saved(ROLES))])
    sequel = gr.Edges(saved(":START_ID(Film),:END_ID(Film)\n1,2\n"))
    graph = graph.with_tables(edges=sequel, append=True)
    graph = graph.with_tables(gr.Nodes(saved("id:ID(Film),name\n2,Jaws\n1,Big\n")))
    assert rows(graph, NAMES) == [("Ada", "Jaws"), ("Big", "Jaws"), ("Bo", "Big")]
    implied = gr.Graph.from_frames(None, saved(ROLES))
    assert "several ID spaces" in refusal(implied.with_tables, edges=sequel, append=True)


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("id:ID(P)\n1\n", {"id": [1]}),
        ({"id": [1]}, "id:ID(P)\n1\n"),
        ("id\n1\nx\ny\n", "id\n1\n"),
        ("id\n1\n", "id\nx\ny\n1\n"),
        ({"id": ["1"]}, "id\n1\n"),
    ],
)
def test_a_label_more_does_not_clone_a_files_node(saved, first, second, append):
    first, second = (saved(one) if isinstance(one, str) else one for one in (first, second))
    graph = gr.Graph([gr.Nodes(first, "P")])
    assert "second node" in refusal(graph.with_tables, gr.Nodes(second, ["P", "Q"]), append=append)


def test_a_key_in_another_id_space_is_another_node(saved):
    graph = gr.Graph([gr.Nodes(saved("id:ID(P)\n1\n"), "P")])
    graph = graph.with_tables(gr.Nodes(saved("id:ID(Q)\n1\n"), ["P", "Q"]))
    graph = graph.with_tables(gr.Nodes({"id": [2]}, "P")).with_tables(gr.Nodes({"id": [1]}, "P"))
    assert rows(graph, "MATCH (n:P) RETURN count(*)") == [(2,)]
