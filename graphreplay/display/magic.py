"""The `%%cypher` cell magic."""

from __future__ import annotations

import argparse
import keyword
from collections.abc import Mapping
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class, needs_local_scope, no_var_expand

from graphreplay.api.graph import Graph
from graphreplay.api.prepared import statement_of
from graphreplay.common.errors import DataError, QueryError, suggestion
from graphreplay.frontend.cypher.syntax import NOW


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `%%cypher?` for the options.")


def _options(line: str) -> argparse.Namespace:
    parser = _Parser("%%cypher", add_help=False)
    parser.add_argument("graph", nargs="?")
    parser.add_argument("-o", "--out", metavar="NAME")
    parser.add_argument("--timeout", type=float, metavar="SECONDS")
    parser.add_argument("--caption", action="append", default=[], metavar="[LABEL=]PROPERTY")
    for name in ("--color", "--size", "--width"):
        parser.add_argument(name, metavar="PROPERTY")
    parser.add_argument("--limit", type=int, metavar="NODES")
    views = parser.add_mutually_exclusive_group()
    for view in ("--draw", "--explore", "--explain", "--profile"):
        views.add_argument(view, action="store_true")
    options = parser.parse_args(line.partition("#")[0].split())
    if options.timeout is not None and not options.timeout >= 0:
        raise UsageError("--timeout must be a number of seconds, and not negative")
    if options.out and (not options.out.isidentifier() or keyword.iskeyword(options.out)):
        raise UsageError(f"{options.out!r} cannot be the name of a variable")
    options.drawing = _drawing(options)
    if options.drawing and (options.explain or options.profile):
        raise UsageError(f"--{min(options.drawing)} is for a network, not --explain or --profile")
    return options


def _drawing(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments for `Result.draw` that were given."""
    pairs = [text.split("=", 1) for text in options.caption]
    if all(len(pair) == 2 for pair in pairs):
        caption = dict(pairs) or None
    elif len(pairs) == 1:
        caption = options.caption[0]
    else:
        raise UsageError("with several captions, write each as --caption LABEL=PROPERTY")
    given = {name: getattr(options, name) for name in ("color", "size", "width", "limit")}
    given["caption"] = caption
    return {name: value for name, value in given.items() if value is not None}


@magics_class
class CypherMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @cell_magic
    def cypher(self, line: str, cell: str, local_ns: Mapping[str, Any] | None = None) -> Any:
        """Run the cell as a Cypher query. Each $parameter is the variable of that name.

        Usage: %%cypher [GRAPH] [options]

        GRAPH              the variable that holds the graph, if there are several
        -o, --out NAME     assign the result, instead of showing it
        --draw             show the result as a network
        --explore          show it in a widget, with zoom and search
        --caption PROPERTY draw it with these captions; or LABEL=PROPERTY, for each label or type
        --color PROPERTY   draw it with a colour for each value, or a scale for numbers
        --size PROPERTY    draw it with these numbers as the sizes of nodes
        --width PROPERTY   draw it with these numbers as the widths of arrows
        --limit NODES      draw at most so many
        --explain          show the captured graph, and run nothing
        --profile          show the rows and time of each step
        --timeout SECONDS  stop the query after so long
        """
        options = _options(line)
        assert self.shell is not None
        variables = {**self.shell.user_ns, **(local_ns or {})}
        try:
            result, shown = _answer(_graph(options.graph, variables), cell, variables, options)
        except (QueryError, DataError) as error:
            # IPython prints these lines in place of a traceback, and the cell still fails.
            lines = [f"\x1b[31m{type(error).__name__}\x1b[0m: {error}"]
            error._render_traceback_ = lambda: lines  # type: ignore[union-attr]
            raise
        if options.out:
            self.shell.user_ns[options.out] = result
        if not (options.draw or options.explore or options.drawing):
            return None if options.out and shown is result else shown
        try:
            return (result.explore if options.explore else result.draw)(**options.drawing)
        except (ValueError, ImportError) as error:
            raise UsageError(str(error)) from None


def _answer(graph: Graph, text: str, variables: Mapping[str, Any], options: Any) -> tuple[Any, Any]:
    """What to assign, and what to show."""
    spans = {
        name: span for name, span in statement_of(graph.prepare(text)).spans.items() if name != NOW
    }
    params = {name: variables[name] for name in spans if name in variables}
    if options.explain:
        explanation = graph.explain(text, params)
        return explanation, explanation
    for name in (name for name in spans if name not in params):
        hint = suggestion(name, (known for known in variables if not known.startswith("_")))
        raise QueryError(f"there is no variable {name!r} for ${name}", spans[name], hint)
    if options.profile:
        profile = graph.profile(text, params, timeout=options.timeout)
        return profile.result, profile
    result = graph.query(text, params, timeout=options.timeout)
    return result, result


def _graph(name: str | None, variables: Mapping[str, Any]) -> Graph:
    # IPython keeps earlier outputs under names that start with an underscore.
    graphs = {n: v for n, v in variables.items() if issubclass(type(v), Graph) and n[:1] != "_"}
    if name is None:
        if not graphs:
            raise UsageError("no variable holds a graphreplay Graph; load one first")
        if len({id(graph) for graph in graphs.values()}) > 1:
            raise UsageError(
                f"say which graph, as in `%%cypher {min(graphs)}`: {', '.join(sorted(graphs))}"
            )
        name = min(graphs)
    if name not in variables:
        raise UsageError(f"there is no variable {name!r}. {suggestion(name, graphs) or ''}".strip())
    if not isinstance(graph := variables[name], Graph):
        raise UsageError(f"{name} is not a graphreplay Graph: its type is {type(graph).__name__}")
    return graph
