"""`graphreplay query` and `graphreplay explain`."""

from __future__ import annotations

import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphreplay.cli.common import as_flags, escape_controls, plain_errors
from graphreplay.cli.destination import check_output, replacing
from graphreplay.cli.inputs import Inputs, with_inputs
from graphreplay.cli.parameters import batch_of, read_params, read_sets

if TYPE_CHECKING:
    from graphreplay.frontend.cypher.syntax import Statement


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


_BY_SUFFIX = {f".{one}": one for one in Format} | {".txt": Format.TABLE, ".ndjson": Format.JSONL}
_PARAM_HELP = (
    "A number, true, false, null, an ISO date, a JSON list, or else a string; or of the type of "
    "the property that it is compared with. NAME:string=VALUE is always a string. May be repeated."
)
_PARAMS_HELP = "Run the query for each row of this table, or each object of this JSON Lines file."
_RAW_HELP = "In CSV, put no apostrophe before text that a spreadsheet would run as a formula."

Text = Annotated[
    str | None,
    typer.Argument(metavar="QUERY", help="Cypher. Without it or --file, standard input is read."),
]
File = Annotated[
    Path | None,
    typer.Option("--file", "-f", metavar="FILE", dir_okay=False, help="Read the query from here."),
]
Param = Annotated[
    list[str] | None, typer.Option("--param", "-p", metavar="NAME=VALUE", help=_PARAM_HELP)
]


@with_inputs
def query(
    inputs: Inputs,
    cypher: Text = None,
    file: File = None,
    param: Param = None,
    params: Annotated[Path | None, typer.Option(metavar="FILE", help=_PARAMS_HELP)] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="Write to this file."),
    ] = None,
    format_: Annotated[
        Format | None, typer.Option("--format", help="The default is by --output, or a table.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help=_RAW_HELP)] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop the query after this long.")
    ] = None,
) -> None:
    """Run a Cypher query on files of nodes and edges, or on a whole graph."""
    from graphreplay.api.graph import open_source, store_of
    from graphreplay.cli.output import OutputTable, write
    from graphreplay.frontend.cypher.parameter_types import infer_parameter_types, key_parameters

    with plain_errors(Exception, advise=as_flags):
        if timeout is not None and not 0 < timeout < math.inf:
            raise typer.BadParameter("it must be positive and finite", param_hint="--timeout")
        format_, values = format_ or _format_of(output), read_params(param or ())
        if format_ is Format.PARQUET and not output and sys.stdout.isatty():
            raise typer.BadParameter("a terminal cannot show Parquet", param_hint="--format")
        source = inputs.graph_source()
        check_output(output, "--output", [*source.files, *filter(None, (file, params))])
        statement, names = _parsed(text := _text(cypher, file))
        sets = read_sets(params, names, values, inputs.csv) if params else None

        graph = open_source(source, inputs.device.value)
        prepared, wanted = graph.prepare(text), infer_parameter_types(statement, store_of(graph))
        values = read_params(param or (), wanted)
        if sets is None:
            answer = OutputTable(result := prepared(values, timeout=timeout))
            if result.plan:
                typer.echo(result.plan, err=True)
        else:
            batch = batch_of(sets, values, wanted, key_parameters(statement, store_of(graph)))
            answer = OutputTable(prepared.many(batch, timeout=timeout))
        if output:
            with replacing(output) as stream:
                write(answer, format_, stream, raw)
        else:
            write(answer, format_, sys.stdout.buffer, raw)
            sys.stdout.buffer.flush()


@with_inputs
def explain(
    inputs: Inputs,
    cypher: Text = None,
    file: File = None,
    param: Param = None,
    kernels: Annotated[bool, typer.Option("--kernels", help="Add the kernels' C++.")] = False,
) -> None:
    """Show how a query would run on these files, without running it."""
    from graphreplay.api.graph import open_source, store_of
    from graphreplay.frontend.cypher.parameter_types import infer_parameter_types

    with plain_errors(Exception, advise=as_flags):
        source = inputs.graph_source()
        statement, _ = _parsed(text := _text(cypher, file))
        graph = open_source(source, inputs.device.value)
        values = read_params(param or (), infer_parameter_types(statement, store_of(graph)))
        plan = graph.explain(text, values, source=kernels)
        typer.echo(escape_controls(str(plan), keep="\n").encode())


def _format_of(output: Path | None) -> Format:
    if output and output.suffix.lower() not in _BY_SUFFIX:
        problem = "its name must end in .csv, .jsonl, .parquet or .txt, unless --format is given"
        raise typer.BadParameter(problem, param_hint="--output")
    return _BY_SUFFIX[output.suffix.lower()] if output else Format.TABLE


def _text(argument: str | None, file: Path | None) -> str:
    from graphreplay.io.files import decode

    if argument is not None and file:
        raise typer.BadParameter("the query is given as an argument too", param_hint="--file")
    if file:
        text = decode(file.read_bytes(), file)
    elif argument == "-" or (argument is None and not sys.stdin.isatty()):
        text = decode(sys.stdin.buffer.read(), "The query")
    else:
        text = argument or ""
    if not text.strip():
        raise typer.BadParameter("give a query: as an argument, with --file, or on standard input")
    if text.endswith((".cypher", ".cql")) and " " not in text:
        raise typer.BadParameter(f"to read the query from a file, give --file {text}")
    return text.replace("\r\n", "\n")


def _parsed(text: str) -> tuple[Statement, list[str]]:
    """With its parameters. Parsing first also finds a syntax error before a long load."""
    from graphreplay.common.limits import bounded_depth
    from graphreplay.frontend.cypher.binder import parameters_of
    from graphreplay.frontend.cypher.parser import parse
    from graphreplay.frontend.cypher.syntax import NOW

    with bounded_depth():
        statement = parse(text)
        return statement, [name for name in parameters_of(statement) if name != NOW]
