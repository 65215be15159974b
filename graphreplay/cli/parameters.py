"""The values of a query's parameters, from `--param` and from a file."""

from __future__ import annotations

import datetime as dt
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from graphreplay.errors import DataError

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,18})(\.\d+(e[-+]?\d+)?)?", re.IGNORECASE)


def read_params(words: Sequence[str]) -> dict[str, Any]:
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
            params[name] = text if is_string else _value(text)
        except ValueError as error:
            problem = f"{text!r} cannot be read ({error}). For text, give {name}:string=..."
            raise typer.BadParameter(problem, param_hint="--param") from None
    return params


def _value(text: str) -> Any:
    """What a key would be in a CSV file, so 007 and 1e5 are strings."""
    if date := _DATE.fullmatch(text):
        return (dt.datetime if date[1] else dt.date).fromisoformat(text)
    if text in ("true", "false", "null") or text.startswith(("[", "{", '"')):
        return json.loads(text)
    number = json.loads(text) if _NUMBER.fullmatch(text) else text
    return text if isinstance(number, int) and not -(2**63) <= number < 2**63 else number


def read_text(data: bytes, name: object) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise DataError(f"{name} is not UTF-8: {error}") from None


def read_sets(
    file: Path, names: Sequence[str], fixed: Mapping[str, Any], csv: Mapping[str, Any]
) -> Any:
    """What `many` takes, with the `fixed` values in every set."""
    from graphreplay.storage.files import Csv, read_file

    whole: Any
    if file.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        sets = _objects(file)
        given, whole = {name for one in sets for name in one}, [{**one, **fixed} for one in sets]
    else:
        options = {name: value for name, value in csv.items() if name != "header"}
        table = read_file(Csv(file, **options), "The table of parameters", (), names).data
        given = set(table.column_names)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        whole = columns | {name: [value] * len(table) for name, value in fixed.items()}
    for name in sorted(given & fixed.keys()):
        raise typer.BadParameter(f"{name!r} is in {file} too", param_hint="--param")
    return whole


def _objects(file: Path) -> list[dict[str, Any]]:
    text = read_text(file.read_bytes(), file)
    with suppress(ValueError):
        whole = json.loads(text)
        sets = whole if isinstance(whole, list) else [whole]
        if all(isinstance(one, dict) for one in sets):
            return sets
    sets = []
    for number, line in enumerate(text.split("\n"), 1):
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
