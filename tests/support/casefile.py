"""The reader of `cases/*.txt`, in which a query test is data.

Blank lines separate cases, `#` starts a comment line, and an indented line continues the last.

    graph  (a:P {id: 1})-[:KNOWS]->(:P {id: 2}), (a)-[:LIKES {stars: 5}]->(a)
    query  MATCH (:P {id: $id})-->(b) RETURN b.id / $by
    run    id=1, by=1  ->  [1], [2]
    run    id=2, by=1  ->  no rows
    run    id=1, by=0  ->  QueryError: divided by zero
    builds 1

`graph` holds until the next one in its file. Each node needs a unique `id`, which is its key.
Nodes share a table if their labels and the types of their properties agree; so do relationships.

`run` gives parameters, and then rows or an error with part of its message. Rows must come in the
order given if the query has an ORDER BY anywhere. Values are Python literals, or null, true,
false, nan and inf. Their types count: 1, 1.0 and true all differ, and so do 0.0 and -0.0.
A map is written {name: value}, and `date`, `time`, `datetime` and `timedelta` are Python's.

`builds` is how many shapes all the runs compile between them, and is 1 unless stated.

In place of `query` and `run`, a case may list expressions, which become the items of one RETURN:

    value  1 + 2          ->  3
    value  null OR true   ->  true

Work expected rows out from openCypher's semantics. Never copy them from the engine's output.
"""

import ast
import datetime as dt
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import graphreplay as gr

_CONSTANTS = {"null": None, "true": True, "false": False, "nan": math.nan, "inf": math.inf}
_TEMPORAL = {class_.__name__: class_ for class_ in (dt.date, dt.time, dt.datetime, dt.timedelta)}
_PROPERTIES = r"\s*(?P<properties>\{[^}]*\})?"
_NODE = re.compile(rf"\((?P<name>\w*)(?P<labels>(:\w+)*){_PROPERTIES}\)\s*")
_LINK = re.compile(rf"-\[:(?P<type>\w+){_PROPERTIES}\]->\s*")
_OUTCOME = re.compile(r"(?:^|\s)->\s+")
_ERROR = re.compile(r"(\w+Error): (.+)")


@dataclass(frozen=True)
class Run:
    """One set of parameters, with either its rows or its error."""

    params: dict
    rows: list | None = None
    error: type | None = None
    message: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    graph: str
    text: str
    runs: list[Run]
    builds: int

    @property
    def ordered(self):
        return "ORDER BY" in self.text

    @property
    def parameter_sets(self):
        """The parameters of the runs that succeed, each of which is sure to have a plan."""
        return [run.params for run in self.runs if not run.error]

    def build(self, device):
        return build_graph(self.graph, device)


def all_cases():
    """Every case of every file."""
    for path in sorted((Path(__file__).parents[1] / "cases").glob("*.txt")):
        graph = ""
        for line, entries in _blocks(path):
            graph = entries.pop("graph", [graph])[-1]
            if entries:
                yield _case(f"{path.name}:{line}", graph, entries)


def exact(value):
    """A form of a value that equals another's only if the types and the signs of zeros agree."""
    if isinstance(value, list | tuple):
        return [exact(item) for item in value]
    if isinstance(value, dict):
        return {name: exact(value[name]) for name in sorted(value)}
    return repr(value)


def build_graph(drawing, device):
    """The graph that some comma-separated paths describe."""
    nodes, edges, keys = [], [], {}
    at, source, link = 0, None, None
    while at < len(drawing):
        if not (node := _NODE.match(drawing, at)):
            raise ValueError(f"expected a node at {drawing[at:]!r}")
        if node["properties"]:
            properties = _evaluate(node["properties"])
            keys[node["name"]] = properties["id"]
            _add_row(nodes, sorted(node["labels"].split(":")[1:]), properties)
        key = keys[node["name"]]
        if link:
            properties = _evaluate(link["properties"] or "{}")
            _add_row(edges, link["type"], {"src": source, "dst": key, **properties})
        source, link = key, _LINK.match(drawing, node.end())
        at = link.end() if link else node.end() + len(", ")
    return gr.Graph(
        [gr.Nodes(table.columns(), table.name) for table in nodes],
        [gr.Edges(table.columns(), table.name) for table in edges],
        device=device,
    )


@dataclass
class _Table:
    name: str | list[str]
    types: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)

    def columns(self):
        return {column: [row.get(column) for row in self.rows] for column in self.types}


def _add_row(tables, name, row):
    types = {column: type(value) for column, value in row.items()}
    for table in tables:
        if table.name == name and table.types | types == types | table.types:
            break
    else:
        tables.append(table := _Table(name))
    table.types |= types
    table.rows.append(row)


def _blocks(path):
    """The first line number of each block, and its entries by keyword."""
    first, entries, last = 0, {}, []
    for number, line in enumerate([*path.read_text("utf-8").splitlines(), ""], 1):
        if line.startswith("#"):
            continue
        if not line.strip():
            if entries:
                yield first, entries
            entries = {}
        elif line.startswith(" "):
            last[-1] += " " + line.strip()
        else:
            first = first if entries else number
            keyword, rest = line.split(maxsplit=1)
            (last := entries.setdefault(keyword, [])).append(rest)


def _case(name, graph, entries):
    builds = int(entries.pop("builds", [1])[0])
    if entries.keys() == {"value"}:
        pairs = [_OUTCOME.split(line) for line in entries["value"]]
        text = "RETURN " + ", ".join(expression.strip() for expression, _ in pairs)
        return Case(name, graph, text, [Run({}, [[_evaluate(v) for _, v in pairs]])], builds)
    if entries.keys() != {"query", "run"} or len(entries["query"]) > 1:
        raise ValueError(f"{name}: a case is one query with its runs, or a list of values")
    return Case(name, graph, entries["query"][0], [*map(_run, entries["run"])], builds)


def _run(line):
    arguments, outcome = _OUTCOME.split(line)
    call = ast.parse(f"run({arguments})", mode="eval").body
    params = {keyword.arg: _value(keyword.value) for keyword in call.keywords}
    if error := _ERROR.fullmatch(outcome):
        return Run(params, error=getattr(gr, error[1]), message=error[2])
    return Run(params, [] if outcome == "no rows" else _evaluate(f"[{outcome}]"))


def _evaluate(text):
    return _value(ast.parse(text, mode="eval").body)


def _value(node):
    match node:
        case ast.Name():
            return _CONSTANTS[node.id]
        case ast.UnaryOp(op=ast.USub()):
            return -_value(node.operand)
        case ast.List():
            return [_value(item) for item in node.elts]
        case ast.Dict():
            return {key.id: _value(item) for key, item in zip(node.keys, node.values, strict=True)}
        case ast.Call():
            keywords = {keyword.arg: _value(keyword.value) for keyword in node.keywords}
            return _TEMPORAL[node.func.id](*map(_value, node.args), **keywords)
    return ast.literal_eval(node)
