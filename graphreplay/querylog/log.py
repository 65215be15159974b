"""The log: JSON Lines, with a header and then a line for each call. See docs/recording.md."""

from __future__ import annotations

import datetime as dt
import json
import os
import threading
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from graphreplay.common import version as release
from graphreplay.io.versions import check_version
from graphreplay.querylog.digests import Digest
from graphreplay.querylog.values import Json

FORMAT, VERSION = "graphreplay-log", 1

GRAPH_CALLS = ("query", "many", "run_all", "gfql")
PYGRAPHISTRY_CALLS = ("graphistry.gfql", "graphistry.chain", "graphistry.hop")


class LogError(ValueError):
    """A file cannot be read as a log, or replayed on the graph that was given."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """An error, or else the digests of an answer."""

    error: str | None = None
    """The name of its class. Its message may quote stored values, so the log never has that."""
    digests: tuple[Digest, ...] = ()
    failed: tuple[int, ...] = ()
    """The numbers of the sets or tasks that failed alone."""


@dataclass(frozen=True, slots=True)
class LogEntry:
    call: str
    arguments: dict[str, Json]
    """As `values.encode` gives them."""
    seconds: float = 0.0
    outcome: Outcome = field(default_factory=Outcome)
    unlogged: str | None = None
    """Why the call cannot be replayed."""
    graph: int = 0
    """In transparent mode, the number of the graph that was asked."""
    gives: int | None = None
    """In transparent mode, the number of the answer, if that is a new graph."""

    def to_json(self) -> dict[str, Any]:
        outcome = self.outcome
        optional = {
            "graph": self.graph,
            "gives": self.gives,
            "unlogged": self.unlogged,
            "error": outcome.error and {"class": outcome.error},
            "failed": outcome.failed,
            "digests": [digest.to_json() for digest in outcome.digests],
        }
        data = {"call": self.call, "arguments": self.arguments, "seconds": round(self.seconds, 9)}
        return data | {name: value for name, value in optional.items() if value}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> LogEntry:
        if data["call"] not in GRAPH_CALLS + PYGRAPHISTRY_CALLS:
            raise ValueError(f"there is no call {data['call']!r}")
        error = data["error"]["class"] if "error" in data else None
        digests = tuple(map(Digest.from_json, data.get("digests", ())))
        failed = tuple(map(int, data.get("failed", ())))
        return cls(
            data["call"],
            dict(data["arguments"]),
            float(data["seconds"]),
            Outcome(error, digests, failed),
            data.get("unlogged"),
            int(data.get("graph", 0)),
            int(data["gives"]) if "gives" in data else None,
        )


@dataclass(frozen=True, slots=True)
class Log:
    entries: dict[int, LogEntry]
    """By their lines, which count from 1."""
    cut_at: int | None
    """The last line, if it was never finished."""


class Writer:
    """Hands each line to the system as it comes, so that a crash loses none that was finished."""

    def __init__(self, path: str | os.PathLike[str], device: str) -> None:
        try:
            self._file = open(path, "xb", opener=partial(os.open, mode=0o600))  # noqa: SIM115
        except FileExistsError:
            advice = "Remove it, or record under another name."
            raise FileExistsError(f"{path} exists already. {advice}") from None
        self._lock = threading.Lock()
        now = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
        about = {"graphreplay": release.VERSION, "device": device, "started": now}
        self.write({"format": FORMAT, "version": VERSION, **about})

    def write(self, data: dict[str, Any]) -> None:
        line = json.dumps(data, allow_nan=False, separators=(",", ":")).encode() + b"\n"
        with self._lock:
            self._file.write(line)
            self._file.flush()

    def close(self) -> None:
        with self._lock:
            self._file.close()


def read(path: Path) -> Log:
    entries: dict[int, LogEntry] = {}
    with path.open("rb") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        _check_header(path, next(lines, (1, b""))[1])
        for number, line in lines:
            try:
                data = json.loads(line)
            except ValueError as error:
                if not line.endswith(b"\n"):
                    return Log(entries, number)
                raise LogError(f"{path}, line {number}: this is not JSON ({error})") from None
            if isinstance(data, dict) and data.get("format") == FORMAT:
                raise LogError(f"{path}, line {number}: a second log starts here. Replay it apart.")
            try:
                entries[number] = LogEntry.from_json(data)
            except KeyError as error:
                raise LogError(f"{path}, line {number}: the field {error} is missing") from None
            except (AttributeError, IndexError, TypeError, ValueError) as error:
                raise LogError(f"{path}, line {number}: this is not a call ({error})") from None
    return Log(entries, None)


def _check_header(path: Path, line: bytes) -> None:
    try:
        header = json.loads(line)
    except ValueError:
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise LogError(f"{path} does not start with the header of a log, in UTF-8")
    check_version(path, header.get("version"), VERSION, LogError)
