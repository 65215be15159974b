"""The values of a query's parameters, from `--param` and from a file."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from graphreplay.common.errors import DataError, suggestion

if TYPE_CHECKING:
    from graphreplay.common.types import Type
    from graphreplay.io.tables import InputTable

_TITLE = "The table of parameters"
_ABOUT_HEADER = re.compile(r"If (the file has no header|it is, give Csv\(\.\.\., header).*")


def read_params(words: Sequence[str], wanted: Mapping[str, Type] | None = None) -> dict[str, Any]:
    """`wanted` has the types of the properties that parameters are compared with."""
    from graphreplay.runtime.text_parameters import fitted, value_of

    params = {}
    for word in words:
        found = re.fullmatch(r"\$?([^=:]+)(:string)?=(.*)", word, re.DOTALL)
        if not found:
            problem = f"{word!r} is neither name=value nor name:string=value"
            raise typer.BadParameter(problem, param_hint="--param")
        name, is_string, text = found.groups()
        if name in params:
            raise typer.BadParameter(f"{name!r} is given twice", param_hint="--param")
        try:
            params[name] = text if is_string else value_of(text)
            if wanted and name in wanted and not (is_string or text.startswith('"')):
                is_word = not isinstance(params[name], list | dict | None)
                params[name] = fitted(text if is_word else params[name], wanted[name], params[name])
        except ValueError as error:
            problem = f"{text!r} cannot be read ({error}). For text, give {name}:string=..."
            raise typer.BadParameter(problem, param_hint="--param") from None
    return params


def read_sets(
    file: Path, names: Sequence[str], fixed: Collection[str], csv: Mapping[str, Any]
) -> InputTable | list[dict[str, Any]]:
    """`names` are the query's parameters, and `fixed` are those that `--param` gives."""
    from graphreplay.io.files import Csv
    from graphreplay.io.tables import read_table

    sets: InputTable | list[dict[str, Any]]
    if file.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        sets = _objects(file)
        given = {name for one in sets for name in one}
    else:
        options = {name: value for name, value in csv.items() if name != "header"}
        try:
            sets = read_table(Csv(file, **options), _TITLE, (), names)
        except DataError as error:  # --header is for the graph's files
            advice = "Start the file with a row that names the parameters."
            raise DataError(_ABOUT_HEADER.sub(advice, str(error))) from None
        given = set(sets.data.column_names)
        for name in (name for name in names if name not in given and name not in fixed):
            hint = suggestion(name, given) or f"Its columns are {sets.data.column_names}."
            raise DataError(f"{file} has no column {name!r}, for the parameter ${name}. {hint}")
    for name in sorted(given.intersection(fixed)):
        raise typer.BadParameter(f"{name!r} is in {file} too", param_hint="--param")
    return sets


def batch_of(
    sets: InputTable | list[dict[str, Any]],
    fixed: Mapping[str, Any],
    wanted: Mapping[str, Type],
    keys: Collection[str],
) -> Any:
    """What `many` takes, with the `fixed` values in every set. `keys` stand for nodes."""
    from graphreplay.runtime.text_parameters import fitted, fitted_columns

    if isinstance(sets, list):
        return [
            {name: fitted(v, wanted[name], v) if name in wanted else v for name, v in one.items()}
            | dict(fixed)
            for one in sets
        ]
    columns = fitted_columns(sets, wanted, keys)
    return columns | {name: [value] * len(sets.data) for name, value in fixed.items()}


def _objects(file: Path) -> list[dict[str, Any]]:
    from graphreplay.io.files import decode

    text = decode(file.read_bytes(), file)
    try:
        whole = json.loads(text)
    except json.JSONDecodeError as error:
        if text.lstrip().startswith("["):
            raise DataError(f"{file} is not JSON: {error}") from None
    else:
        sets = whole if isinstance(whole, list) else [whole]
        if all(isinstance(one, dict) for one in sets):
            return sets
    sets = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            sets += [json.loads(line)] if line.strip() else []
        except ValueError:
            sets.append(None)
        if sets and not isinstance(sets[-1], dict):
            raise DataError(
                f"{file}, line {number} is not a JSON object. "
                "Give an object on each line, or one list of objects."
            )
    return sets
