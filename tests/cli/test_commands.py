"""`graphreplay query`, `explain` and `cache`."""

import csv
import datetime as dt
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import graphreplay as gr
from graphreplay.cli import app
from graphreplay.cli.output import OutputTable
from graphreplay.cli.output import write as write_output
from graphreplay.cli.parameters import read_params

pytestmark = pytest.mark.quick

FILES = "--nodes", "Person=people.csv", "--edges", "KNOWS=knows.csv"
FRIENDS = "MATCH (:Person {id: $id})-[:KNOWS]->(b) RETURN b.name AS name, b.id AS id ORDER BY id"
NODES = "MATCH (n) RETURN n ORDER BY n.id"
EDGES = "MATCH (a)-[r]->(b) RETURN a.id AS a, type(r) AS type, b.id AS b ORDER BY a, b"
KINDS = """MATCH p = (a {id: 2})<-[r]-(b)
RETURN a, r, p, [a.id, b.id] AS ids, b.born AS born, 0.0 / 0.0 AS nan, a.born AS none"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("people.csv", "id,name,born\n1,Ada,1990-01-25\n2,Bo,\n3,Zoë,\n")
    write("knows.csv", "src,dst\n1,2\n1,3\n")


def write(name, text, encoding="utf-8"):
    Path(name).write_text(text, encoding)


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(app, list(arguments), input=stdin, catch_exceptions=False)


def output(*arguments, stdin=None):
    result = invoke(*arguments, stdin=stdin)
    assert result.exit_code == 0, result.output
    return result.stdout


def records(*arguments):
    return [*map(json.loads, output("query", *arguments, "--format", "jsonl").splitlines())]


def rows(*arguments):
    return [tuple(record.values()) for record in records(*arguments)]


def refusal(*arguments):
    result = invoke(*arguments)
    assert result.exit_code != 0
    assert not result.stdout
    return " ".join(result.stderr.replace("│", " ").split())


def test_whole_graphs_and_other_formats_of_tables():
    links = [{"source": 1, "target": 2}]
    write("net.json", json.dumps({"nodes": [{"id": 1}, {"id": 2}], "links": links}))
    write("net.jsonl", '{"src": 1, "dst": 2}')
    write("notes.csv", 'src,dst,note\n1,2,"a \\"b\\""')
    assert "--escape '\\' if a backslash" in refusal("query", EDGES, "--edges", "notes.csv")
    for given in ("--graph net.json", "--edges net.jsonl", "--edges notes.csv --escape \\"):
        assert rows(EDGES, *given.split()) == [(1, "EDGE", 2)]
    assert "Open it with --graph" in refusal("query", EDGES, "--edges", "net.json")
    assert "to --nodes or --edges" in refusal("query", EDGES, "--graph", "knows.csv")
    assert "cannot go with" in refusal("query", EDGES, "--graph", "net.json", "--key", "id")


def test_repeated_options_give_a_key_of_several_columns():
    write("paid.csv", "bank,a,b\nx,1,2\ny,1,2\n")
    keys = "--key bank --key id --source bank --source a --target bank --target b"
    assert rows(EDGES, "--edges", "paid.csv", *keys.split()) == [(1, "EDGE", 2)] * 2


def test_a_query_comes_from_an_argument_a_file_or_standard_input(device):
    write("q.cypher", f"{FRIENDS};\r\n", "utf-8-sig")
    table = "name  id\n----  --\nBo     2\nZoë    3\n(2 rows)\n"
    for words in ([FRIENDS], ["--file", "q.cypher"], ["-"], []):
        options = *FILES, "--param", "id=1", "--device", device
        assert output("query", *words, *options, stdin=FRIENDS) == table


def test_columns_name_keys_labels_and_types():
    write("a.csv", "Key,Kind\n1,Cat\n2,Dog\n")
    write("b.csv", "Key,Kind\n3,Cat\n")
    write("e.csv", "From,To,How\n1,2,CHASES\n2,3,LIKES\n2,9,LIKES\n")
    write("f.csv", "from,to\n3,1\n")
    options = shlex.split(
        "--nodes a.csv --nodes Pet:Old=b.csv --edges e.csv --edges OWES=f.csv --key key "
        "--source from --target to --label-column kind --type-column how"
    )
    message = refusal("query", EDGES, *options)
    assert "file 'e.csv'" in message
    assert "Give --dangling drop" in message
    options += ["--dangling", "drop"]
    assert "Warning: " in invoke("explain", EDGES, *options).stderr
    found = rows(EDGES.replace(".id", ".key"), *options)
    assert found == [(1, "CHASES", 2), (2, "LIKES", 3), (3, "OWES", 1)]
    labels = [set(node["labels"]) for (node,) in rows(NODES.replace(".id", ".key"), *options)]
    assert labels == [{"Cat"}, {"Dog"}, {"Pet", "Old", "Cat"}]


def test_edges_alone_make_a_graph():
    write("day=1.csv", "src,dst\n3,4\n")
    found = rows(EDGES, "--edges", "KNOWS=knows.csv", "--edges", "day=1.csv")
    assert found == [(1, "KNOWS", 2), (1, "KNOWS", 3), (3, "EDGE", 4)]


@pytest.mark.parametrize(
    ("text", "flag", "value"),
    [
        ("id;x\n1;1.234\n", "--decimal .", 1.234),
        ("id,x\n1,01/02/2024\n", "--date-format %d/%m/%Y", "2024-02-01"),
        ("id,x\n1,Zoë\n", "--encoding cp1252", "Zoë"),
        ('id,x\n1,"a" b\n', "--quote ''", '"a" b'),
        ("a,b\nid,x\n1,5\n", "--header 2", 5),
        ("1,5\n", "--header id,column2", 5),
        ("id,x\n1,2024-01-01\n2,0000-00-00\n", "--null 0000-00-00", "2024-01-01"),
        ('id,x\n1,"1,2"\n', "--text x", "1,2"),
        ("id^x\n1^5\n", "--delimiter '^'", 5),
    ],
)
def test_a_refusal_names_a_flag_that_settles_it(text, flag, value):
    write("a.csv", text, "cp1252")
    assert flag in refusal("query", NODES, "--nodes", "a.csv")
    (node,), *_ = rows(NODES, "--nodes", "a.csv", *shlex.split(flag))
    assert list(node["properties"].values()) == [1, value]


MANIFEST = """
dangling = "drop"

[[nodes]]
file = "people.csv"
labels = "Person"

[[nodes]]
file = "things.csv"
label_column = "kind"
encoding = "cp1252"

[[edges]]
file = "has.csv"
header = ["src", "dst", "how"]
type_column = "how"
source_label = "Person"
target_label = "Café"
"""


def test_a_toml_manifest_serves_query_and_replay(tmp_path, monkeypatch):
    write("things.csv", "id;kind\n1;Café\n2;Car\n", "cp1252")
    write("has.csv", "3,1,OWNS\n3,2,OWNS\n")
    write("tables.toml", MANIFEST, "utf-8-sig")
    monkeypatch.chdir(tmp_path.parent)
    assert rows(EDGES, "--graph", str(tmp_path)) == [(3, "OWNS", 1)]
    assert "dangle" in refusal("query", EDGES, "--graph", str(tmp_path), "--dangling", "error")

    monkeypatch.chdir(tmp_path)
    graph = gr.Graph([gr.Nodes({"id": [1, 3]})], [gr.Edges({"src": [3], "dst": [1]}, "OWNS")])
    with graph.record("work.jsonl"):
        graph.query(EDGES)
    replay = "replay", "work.jsonl", "--graph", "tables.toml"
    assert "1 matched" in output(*replay)
    assert "would overwrite" in refusal(*replay, "--json", "has.csv")
    write("tables.toml", MANIFEST.replace('encoding = "cp1252"', ""))
    assert 'field encoding = "cp1252"' in refusal(*replay)
    assert rows(EDGES, "--graph", ".", "--encoding", "cp1252") == [(3, "OWNS", 1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[edges]]", "[edges]", "head each table [[edges]]"),
        ("[[edges]]", "[[edges]", "is not a TOML manifest"),
        ("encoding", "encodng", "nodes[1] has an unknown field 'encodng'. Did you mean 'encoding'"),
        ('"cp1252"', "1252", "nodes[1]: The option encoding must be"),
        ('"drop"', "true", "'dangling' must be"),
        ("source_label", "type", "has both 'type' and 'type_column'"),
    ],
)
def test_a_bad_manifest_is_refused(old, new, message):
    write("graph.toml", MANIFEST.replace(old, new))
    assert message in refusal("query", NODES, "--graph", "graph.toml")


def test_the_values_of_parameters():
    expected = {
        "7": 7,
        "-1.5": -1.5,
        "true": True,
        "null": None,
        '[1, "a"]': [1, "a"],
        '"7"': "7",
        "2024-01-25": dt.date(2024, 1, 25),
        "2024-01-25T10:00": dt.datetime(2024, 1, 25, 10),
        **{text: text for text in ("007", "1e5", "NaN", "a=b", "", "9" * 19)},
    }
    for text, value in expected.items():
        assert repr(read_params([f"x={text}"])) == repr({"x": value})
        assert read_params([f"x:string={text}"]) == {"x": text}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("seeds.csv", "Seeds\n\nID;note\n2;a\n1;b\n"),
        ("seeds.jsonl", '{"id": 2}\n\n{"id": 1}\n'),
        ("seeds.json", '[{"id": 2},\n {"id": 1}]'),
    ],
)
def test_a_file_of_parameters_is_a_batch(name, text):
    write(name, text)
    arguments = f"{FRIENDS} LIMIT $most", *FILES, "--params", name, "--param", "most=1"
    assert records(*arguments) == [{"query": 1, "name": "Bo", "id": 2}]
    output("query", *arguments, "--output", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == records(*arguments)
    assert f"'id' is in {name} too" in refusal("query", *arguments, "--param", "id=1")


def test_a_set_that_fails_fails_the_command():
    write("seeds.jsonl", '{"id": 1}\n{"di": 1}\n')
    message = refusal("query", FRIENDS, *FILES, "--params", "seeds.jsonl", "-o", "out.csv")
    assert "1 of 2 parameter sets failed. The first is set 1" in message
    assert not Path("out.csv").exists()
    write("seeds.jsonl", '{"id": 1}\n{"id": \n')
    assert "line 2 is not a JSON" in refusal("query", FRIENDS, *FILES, "--params", "seeds.jsonl")


def test_every_format_holds_every_kind_of_value():
    ada = {"labels": ["Person"], "properties": {"id": 1, "name": "Ada", "born": "1990-01-25"}}
    bo = {"labels": ["Person"], "properties": {"id": 2, "name": "Bo"}}
    knows = {"type": "KNOWS", "properties": {}, "source": ada, "target": bo}
    nested = [bo, knows, {"nodes": [bo, ada], "relationships": [knows]}, [2, 1]]
    assert rows(KINDS, *FILES) == [(*nested, "1990-01-25", "NaN", None)]

    _, cells = csv.reader(io.StringIO(output("query", KINDS, *FILES, "--format", "csv")))
    assert [*map(json.loads, cells[:4]), *cells[4:]] == [*nested, "1990-01-25", "NaN", ""]

    path = (
        '(:Person {id: 2, name: "Bo"})<-[:KNOWS]-(:Person {id: 1, name: "Ada", born: 1990-01-25})'
    )
    assert f"{path}  [2, 1]  1990-01-25  NaN  null" in output("query", KINDS, *FILES)

    output("query", KINDS, *FILES, "--output", "out.parquet")
    [row] = pq.read_table("out.parquet").to_pylist()
    assert (row["a"]["properties"]["name"], row["born"]) == ("Bo", dt.date(1990, 1, 25))
    assert json.loads(row["r"]) == knows  # Parquet has no struct without fields


@pytest.mark.parametrize("values", [[1, "a"], [[1, "a"], None]])
def test_parquet_holds_mixed_values_as_json(values):
    text = f"UNWIND {json.dumps(values)} AS x RETURN x, 5 AS n"
    output("query", text, *FILES, "--output", "out.parquet")
    found = pq.read_table("out.parquet").to_pydict()
    assert ([x and json.loads(x) for x in found["x"]], found["n"]) == (values, [5, 5])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("text", ["=1+1", "+49 30", "-x", "@A1", "\tx", " =1", "\uff1d1"])
def test_csv_holds_no_formula_unless_it_is_raw(text):
    query = "query", "RETURN $s AS `=s`, -5 AS n, -0.5 AS x, 'a=b' AS t", *FILES, "--format", "csv"
    safe = invoke(*query, "--param", f"s:string={text}")
    assert safe.stdout == f"'=s,n,x,t\n'{text},-5,-0.5,a=b\n"
    assert "2 cells" in safe.stderr
    assert "--raw" in safe.stderr
    raw = invoke(*query, "--param", f"s:string={text}", "--raw")
    cell = f'"{text}"' if text[0].isspace() else text
    assert (raw.stdout, raw.stderr) == (f"=s,n,x,t\n{cell},-5,-0.5,a=b\n", "")


def test_csv_tells_an_empty_string_from_a_null():
    query = "UNWIND ['', null, 'a,\"b'] AS s RETURN s"
    result = invoke("query", query, *FILES, "--output", "out.csv")
    assert (Path("out.csv").read_text(), result.stderr) == ('s\n""\n\n"a,""b"\n', "")


def test_csv_is_read_back_as_it_was_written():
    texts = ["", None, "\\N", 'a,"",b', " a ", '"']
    query = "UNWIND range(0, 5) AS id RETURN id, $texts[id] AS s"
    output("query", query, *FILES, "--param", f"texts={json.dumps(texts)}", "--output", "out.csv")
    assert rows("MATCH (n) RETURN n.s ORDER BY n.id", "--nodes", "out.csv") == [*zip(texts)]


@pytest.mark.parametrize("option", ["--graph", "--params", "--file"])
def test_other_files_must_be_utf8(option):
    write("a.json", "{}", "utf-16")
    words = {"--graph": [NODES], "--params": [NODES, *FILES], "--file": FILES}[option]
    message = refusal("query", *words, option, "a.json")
    assert "DataError: a.json, line 1 is not utf-8" in message
    assert "encoding=" in message


def test_advice_on_columns_names_the_flags():
    write("a.csv", "toUser,fromUser\nann,bo\n")
    assert "with --source and --target" in refusal("query", NODES, "--edges", "a.csv")
    assert "with --key" in refusal("query", NODES, "--nodes", "a.csv")


def test_a_manifest_says_which_edges_are_undirected():
    write("m.toml", '[[edges]]\nfile = "knows.csv"\nundirected = true')
    query = "CALL distances({seeds: 2}) YIELD node RETURN count(*)"
    assert rows(query, "--graph", "m.toml") == [(3,)]


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("format_", ["table", "csv", "jsonl"])
def test_a_terminal_shows_data_and_does_not_obey_it(format_):
    text = "[red]a[/b] :smile: \x1b[2J\x9b\u202e\r\nb"
    result = gr.Graph(device="cpu").query("RETURN $x AS `\x1b[1m`", {"x": text})
    write_output(OutputTable(result), format_, terminal := Terminal())
    shown = terminal.getvalue().decode()
    assert "[red]a[/b] :smile: " in shown
    assert shown.replace("\n", "").isprintable()
    write_output(OutputTable(result), "csv", file := io.BytesIO())
    assert [*csv.reader(io.StringIO(file.getvalue().decode(), newline=""))][1] == [text]


def test_messages_hold_no_control_codes():
    assert r"\x1b[2J" in refusal("query", "RETURN \x1b[2J", *FILES)


def test_no_output_overwrites_an_input():
    write("q.cypher", FRIENDS)
    write("seeds.csv", "id\n1\n")
    Path("link.csv").symlink_to("knows.csv")
    Path("parts").mkdir()
    arguments = "query", *FILES, "--edges", "parts", "-f", "q.cypher", "--params", "seeds.csv"
    for name in ("./people.csv", "link.csv", "q.cypher", "seeds.csv", "parts/new.parquet"):
        assert "which is an input" in refusal(*arguments, "--format", "csv", "--output", name)


def test_an_output_is_replaced_whole_or_not_at_all(monkeypatch):
    def fill_the_disk(answer, format_, stream, raw):
        stream.write(b"half")
        raise OSError("No space left on device")

    write("out.csv", "old")
    Path("out.csv").chmod(0o600)
    arguments, before = (
        ("query", FRIENDS, *FILES, "-p", "id=1", "-o", "out.csv"),
        {*Path().iterdir()},
    )
    with monkeypatch.context() as patch:
        patch.setattr("graphreplay.cli.output.write", fill_the_disk)
        assert refusal(*arguments) == "OSError: No space left on device"
    assert ({*Path().iterdir()}, Path("out.csv").read_text()) == (before, "old")
    assert output(*arguments) == ""
    assert Path("out.csv").read_text("utf-8") == "name,id\nBo,2\nZoë,3\n"
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([NODES], "name the graph"),
        ([*FILES], "give a query"),
        (["q.cypher", *FILES], "give --file q.cypher"),
        ([NODES, *FILES, "--file", "people.csv"], "as an argument too"),
        (["--file", "absent.cypher", *FILES], "absent.cypher"),
        (["MATCH (", "--nodes", "absent.csv"], "line 1, column"),
        ([NODES, "--nodes", "absent.csv"], "there is no file 'absent.csv'"),
        ([NODES, "--graph", "."], "must hold one of tables.json and tables.toml"),
        ([NODES, "--graph", "a.toml", "--key", "id"], "cannot go with --graph"),
        ([NODES, "--edges", "knows.csv", "--label-column", "a"], "it needs --nodes"),
        ([NODES, *FILES, "--decimal", "x"], "decimal must be"),
        ([NODES, *FILES, "--output", "a.xlsx"], "must end in"),
        ([NODES, *FILES, "--output", "absent/a.csv"], "cannot write to"),
        ([NODES, *FILES, "--timeout", "0"], "must be positive"),
        ([FRIENDS, *FILES], "parameter $id is missing"),
        ([FRIENDS, *FILES, "--param", "id"], "neither name=value"),
        ([FRIENDS, *FILES, "--param", "id=[1,"], "id:string="),
    ],
)
def test_a_mistake_is_one_message(arguments, message):
    assert message in refusal("query", *arguments)


def test_explain_shows_the_plan():
    plan = output("explain", FRIENDS, *FILES, "--device", "cpu")
    assert "KNOWS" in plan
    assert "one launch on cpu" in plan
    assert "Kernels" not in plan
    assert "Kernels" in output("explain", FRIENDS, *FILES, "--kernels")


def test_the_cache_is_shown_and_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHREPLAY_CACHE_DIR", str(folder := tmp_path / "cache"))
    assert output("cache") == f"0 compiled files (0.0 MB) in {folder}\n"
    (folder / f"{'a' * 64}.kernels").write_bytes(bytes(200_000))
    (folder / "notes.txt").touch()
    assert output("cache", "show").startswith("1 compiled file (0.2 MB)")
    assert output("cache", "clear").startswith("Removed 1 compiled file")
    assert [file.name for file in folder.iterdir()] == ["notes.txt"]


def test_help_loads_no_engine():
    script = """
import sys
from graphreplay.cli import app
for words in (["--help"], ["query", "--help"]):
    app(words, standalone_mode=False)
print(*sys.modules)
"""
    root = Path(gr.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert "--nodes" in done.stdout
    assert not {"numpy", "pyarrow", "lark"} & set(done.stdout.split())


CODES = "--nodes", "Shop=shops.csv", "--nodes", "Person=people.csv"


@pytest.mark.parametrize(
    ("match", "word", "expected"),
    [
        ("(n:Shop {id: $x})", "x=12", ["b"]),
        ("(n:Shop) WHERE n.ID IN $x", "x=[12]", ["b"]),
        ("(n:Shop) WHERE $x = n.version", "x=1.10", ["b"]),
        ("(n:Shop) WHERE n.open = $x", "x=True", ["a"]),
        ("(n:Shop) WHERE n.share < $x", "x=1e-1", ["a"]),
        ("(n:Shop) WHERE n.share > $x", "x=.1", ["b"]),
        ("(n:Person {id: $x})", "x=002", ["Bo"]),
        ("(n:Person {id: $x})", "x:string=2", []),
        ("(n {id: $x})", "x=2", ["Bo"]),
    ],
)
def test_a_parameter_takes_the_type_of_its_property(match, word, expected):
    write("shops.csv", "id,name,version,open,share\n007,a,beta,true,0.05\n12,b,1.10,false,0.5\n")
    found = rows(f"MATCH {match} RETURN n.name", *CODES, "--param", word)
    assert [name for (name,) in found] == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("seeds.csv", "shop,person,day\n12,001,1990-01-25\n"),
        ("seeds.csv", "shop,person,day\n12.0,1.0,1990-01-25\n"),
        ("seeds.jsonl", '\r{"shop": 12, "person": "1", "day": "1990-01-25"}\r'),
    ],
)
def test_the_parameters_in_a_file_take_the_types_of_their_properties(name, text):
    write("shops.csv", "id,name\n007,a\n12,b\n")
    write(name, text)
    query = "MATCH (s:Shop {id: $shop}), (p:Person {id: $person, born: $day}) RETURN s.name, p.name"
    assert rows(query, *CODES, "--params", name) == [(0, "b", "Ada")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("seeds.csv", "1\n2\n", "Start the file with a row that names the parameters."),
        ("seeds.csv", "person\n2\n", "no column 'id', for the parameter $id"),
        ("seeds.json", '[{"id": 1},\n{"id" 2}]', "line 2 column 7"),
    ],
)
def test_a_bad_file_of_parameters_is_refused(name, text, message):
    write(name, text)
    assert message in refusal("query", FRIENDS, *FILES, "--params", name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.json", '{"nodes": [{"file": "people.csv"}], "nodes": []}', "'nodes' is given twice"),
        ("m.toml", '[[nodes]]\nfile = "data\\new.csv"', "is an escape. Write /."),
        ("m.toml", '[[nodes]]\nfile = "people.csv"\nheader = "1"', "the number of a line"),
    ],
)
def test_a_manifest_that_says_something_else_than_it_seems_to_is_refused(name, text, message):
    write(name, text)
    assert message in refusal("query", NODES, "--graph", name)


def test_a_parameter_takes_the_type_of_a_relationships_property():
    write("knows.csv", "src,dst,code\n1,2,007\n1,3,12\n")
    for match in ("()-[:KNOWS {code: $x}]->(b)", "()-[r]->(b) WHERE r.code STARTS WITH $x"):
        assert rows(f"MATCH {match} RETURN b.id", *FILES, "--param", "x=12") == [(3,)]
