"""Running a log again: each call in turn, timed and then checked."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from time import perf_counter

from graphreplay.capture.devices import open_backend
from graphreplay.errors import CompilerError
from graphreplay.integrations.pygraphistry import switch
from graphreplay.workloads import log
from graphreplay.workloads.checking import MATCHED, Grade, Verdict, check, mismatch
from graphreplay.workloads.graphs import Source
from graphreplay.workloads.log import GRAPH_CALLS, Entry, Log, LogError, Outcome
from graphreplay.workloads.players import Answer, GraphPlayer, Playable, pygraphistry_call
from graphreplay.workloads.report import Report, Run, summarise
from graphreplay.workloads.shapes import shape_of
from graphreplay.workloads.values import decode

_EXHAUSTED = ("ResourceError", "CompilerError", "MemoryError")


def replay(path: Path, graphs: Sequence[str], device: str, repeat: int = 1) -> Report:
    """Raises a LogError or a DataError if the log or a graph cannot be read."""
    recorded = log.read(path)
    sources = [Source(name, device) for name in graphs]
    calls = (entry.call for entry in recorded.entries.values())
    is_native = all(call in GRAPH_CALLS for call in calls)
    with nullcontext() if is_native else switch.accelerate(device=device) as counts:
        session = _Session(path, recorded, sources, counts)
        runs = [session.play(*item) for _ in range(repeat) for item in recorded.entries.items()]
    used = sources[0].graph.device if is_native else open_backend(device).name
    return summarise(str(path), used, runs, recorded.cut_at)


class _Session:
    def __init__(
        self, path: Path, recorded: Log, sources: list[Source], counts: switch.Report | None
    ) -> None:
        self._path, self._counts = path, counts
        entries = recorded.entries.values()
        self._asked = {entry.graph for entry in entries}
        roots = sorted(self._asked - {entry.gives for entry in entries}) or [0]
        if len(sources) > len(roots):
            raise LogError(f"--graph is given {len(sources)} times, and {path} needs {len(roots)}")
        self._player = None if counts else GraphPlayer(sources[0].graph)
        given = zip(roots, sources, strict=False) if counts else ()
        self._plotters = {number: source.plotter for number, source in given}

    def play(self, line: int, entry: Entry) -> Run:
        if entry.unlogged:
            return Run(line, Verdict(Grade.SKIPPED, entry.unlogged))
        if self._counts and entry.graph not in self._plotters:
            reason = "the call was on another graph, which a further --graph can give"
            return Run(line, Verdict(Grade.SKIPPED, reason))
        try:
            playable, shape = self._playable(entry), shape_of(entry)
        except Exception as error:  # decoding runs the parsers of several libraries
            raise LogError(f"{self._path}, line {line}: bad arguments ({error!r})") from None
        started = perf_counter()
        try:
            result = playable.run()
        except CompilerError:
            raise  # it would be the same for every line
        except Exception as error:
            return Run(line, _after_error(entry.outcome, error), shape)
        seconds = perf_counter() - started
        if entry.gives in self._asked:
            self._plotters[entry.gives] = result
        answer = playable.read(result)
        verdict = _after_answer(entry.outcome, answer)
        return Run(line, verdict, shape, seconds, entry.seconds, answer.queries, answer.cache_hit)

    def _playable(self, entry: Entry) -> Playable:
        objects = self._counts is not None
        given = {name: decode(value, objects=objects) for name, value in entry.arguments.items()}
        if self._counts:
            method = entry.call.removeprefix("graphistry.")
            return pygraphistry_call(self._plotters[entry.graph], method, given, self._counts)
        playable: Playable = getattr(self._player, entry.call)(**given)
        return playable


def _after_error(recorded: Outcome, error: Exception) -> Verdict:
    if recorded.error in [class_.__name__ for class_ in type(error).__mro__]:
        return MATCHED
    was = f"raised {recorded.error}" if recorded.error else "had an answer"
    first_line = str(error).partition("\n")[0]
    return mismatch(f"it {was}, and now raises {type(error).__name__}: {first_line}")


def _after_answer(recorded: Outcome, answer: Answer) -> Verdict:
    if recorded.error in _EXHAUSTED:
        return Verdict(Grade.PARTIAL, "it ran out of time or memory, and now has an answer")
    if recorded.error:
        return mismatch(f"it raised {recorded.error}, and now has an answer")
    if changed := set(answer.failed) ^ set(recorded.failed):
        now = "fails" if min(changed) in answer.failed else "no longer fails"
        return mismatch(f"number {min(changed)} of the batch {now}")
    if len(recorded.digests) != len(answer.tables):
        return mismatch("the log has no digest for this answer")
    pairs = zip(recorded.digests, answer.tables, strict=True)
    return max((check(digest, rows, answer.widen) for digest, rows in pairs), default=MATCHED)
