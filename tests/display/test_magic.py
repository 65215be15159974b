"""`%%cypher` in a real IPython shell."""

import numpy as np
import pytest

import graphreplay as gr

pytestmark = pytest.mark.quick

QUERY = "MATCH (a {id: $id})-[r]->(b) RETURN b.id, r"


@pytest.fixture
def shell(device):
    module = pytest.importorskip("IPython.core.interactiveshell")
    config = pytest.importorskip("traitlets.config").Config({"HistoryManager": {"enabled": False}})
    shell = module.InteractiveShell(config=config)
    shell.run_line_magic("load_ext", "graphreplay")
    edges = {"src": [1, 1, 2], "dst": [2, 3, 3]}
    shell.user_ns.update(g=gr.Graph.from_frames(None, edges, device=device), id=2)
    yield shell
    shell.run_line_magic("unload_ext", "graphreplay")
    assert shell.find_cell_magic("cypher") is None


def run(shell, line, query=QUERY):
    return shell.run_cell_magic("cypher", line, query)


def ids(result):
    return sorted(row[0] for row in result)


def test_parameters_are_the_users_variables(shell):
    assert ids(run(shell, "")) == [3]
    shell.user_ns["id"] = np.int32(1)
    assert ids(run(shell, "g  # of {id} and $id")) == [2, 3]


def test_nothing_is_expanded_into_the_text(shell):
    shell.user_ns["name"] = "' + $id + '"
    query = "RETURN $name, '$id {id}', date() IS NULL"
    assert run(shell, "", query).rows() == [("' + $id + '", "$id {id}", False)]


def test_it_assigns_its_result(shell):
    assert run(shell, "-o found") is None
    assert ids(shell.user_ns["found"]) == [3]
    assert "2 nodes and 1 relationship" in run(shell, "g --draw --out drawn").description
    profile = run(shell, "--profile -o measured")
    assert profile.result is shell.user_ns["measured"]
    assert ids(shell.user_ns["drawn"]) == ids(profile.result) == [3]


def test_it_takes_the_options_of_a_drawing(shell):
    shell.user_ns["id"] = 1
    result = run(shell, "")
    assert run(shell, "--color id --limit 2") == result.draw(color="id", limit=2)
    shell.user_ns["g"] = graph = gr.Graph(
        [gr.Nodes({"id": [1, 2], "age": [30, 40]}, "P")],
        [gr.Edges({"src": [1], "dst": [2], "km": [7]}, "TO")],
        device=result.stats.device,
    )
    draw = graph.query(QUERY, {"id": 1}).draw
    assert run(shell, "--caption age") == draw(caption="age") != draw()
    assert run(shell, "--caption P=age --caption TO=km") == draw(caption={"P": "age", "TO": "km"})
    assert run(shell, "--size age --width km") == draw(size="age", width="km") != draw()


def test_it_opens_the_widget(shell):
    pytest.importorskip("ipysigma")
    assert run(shell, "--explore --size id").name.startswith("2 nodes and 1 relationship. Size by")


def test_explain_needs_no_values(shell):
    del shell.user_ns["id"]
    assert run(shell, "--explain") == shell.user_ns["g"].explain(QUERY)


def test_only_another_graph_makes_it_ask_which(shell, device):
    other = gr.Graph.from_frames(None, {"src": [2], "dst": [9]}, device=device)
    shell.user_ns.update(alias=shell.user_ns["g"], _7=other)
    assert ids(run(shell, "")) == [3]
    shell.user_ns["other"] = other
    assert ids(run(shell, "other")) == [9]
    assert "alias, g, other" in str(shell.run_cell(f"%%cypher\n{QUERY}").error_in_exec)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("\nMATCH (person) RETURN persn", "Did you mean 'person'?"),
        ("\nRETURN $idd", "there is no variable 'idd' for $idd"),
        (" h\nRETURN 1", "there is no variable 'h'"),
        (" $id\nRETURN 1", "there is no variable '$id'"),
        (" id\nRETURN 1", "id is not a graphreplay Graph"),
        (" -o class\nRETURN 1", "cannot be the name of a variable"),
        (" --draw --explain\nRETURN 1", "not allowed with"),
        (" --timeout -1\nRETURN 1", "--timeout"),
        (" --color id --profile\nRETURN 1", "--color is for a network"),
        (" --caption id --caption EDGE=id\nRETURN 1", "write each as"),
        (" --color idd\nMATCH (a) RETURN a", "Did you mean 'id'"),
        (" --draw\nRETURN 1", "nothing to draw"),
    ],
)
def test_an_error_is_a_short_message_and_fails_the_cell(shell, cell, message, capsys):
    assert not shell.run_cell(f"%%cypher{cell}").success
    printed = "".join(capsys.readouterr())
    assert message in printed
    assert len(printed.splitlines()) <= 5


def test_a_terminal_shows_rows(shell):
    text = shell.display_formatter.format(run(shell, ""))[0]["text/plain"]
    assert [line.split() for line in text.splitlines()[:2]] == [["b.id", "r"], ["3", "[:EDGE]"]]


def test_transparent_modes_report_shows_as_it_prints(shell):
    pytest.importorskip("graphistry")
    with gr.accelerate() as report:
        shown, _ = shell.display_formatter.format(report)
    assert shown == {"text/plain": "0 accelerated, 0 fell back"}
