"""What all searches for paths share: their sources, their queue, and the loop over its levels."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.codegen.cpp import BufferColumns, CType
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.plan.expressions import Var

_SEARCH_STATE = CType("SearchState", 72)


class Search:
    """Each input row is a source: a scope of its own, whose columns are stored only once."""

    def __init__(
        self, stream: Stream, read: frozenset[Var], origin: CType, fill: str, row: CType
    ) -> None:
        """`fill` is the C++ for a source's `origin`, and `row` the type of the queue's rows."""
        self._stream = stream
        self.sources = sources = stream.frontier("sources", "the sources of a search", 1)
        self._columns = BufferColumns(sources.record, stream.carried(read))
        sources.record.add("origin", origin)
        with stream.block(f"if (auto* row = push(run, {sources}, {sources.state}, 0, 1))"):
            stream.emit(f"row->origin = {fill};", *self._columns.write("(*row)", stream.values))
        purpose = "the walks of a search"
        self.queue = stream.builder.buffer("queue", purpose, BufferRole.QUEUE, row, _SEARCH_STATE)
        self.queue.sources = sources

    def levels(self, declaration: str, enumerates: bool) -> Stream:
        """A stream of the queue's work. `declaration` is that of the object `search`."""
        sources, queue = self.sources, self.queue
        stream = self._stream.drain("seed", sources, wide=self._stream.stage.wide)
        opening = f"{queue.state}.open(run, window.end - window.begin, {sources}.needed);"
        stream.stage.before += [declaration, f"if (is_leader()) {opening}"]
        stream.emit(f"search.seed(from.origin, &from - {sources}.rows);")

        cursor, queue.is_stack = f"{queue.state}.cursor", enumerates
        stream = stream.then(
            PipelineStage("level", True, frontier=queue, cursor=cursor, feeds_itself=True)
        )
        stream.stage.before.append(declaration)
        stream.emit(f"{sources.record.name}& source = {sources}.rows[from.source];")
        stream.enter_scope(self._columns.read("source"))
        return stream


def declared(template: str, options: Sequence[object], name: str, members: Sequence[str]) -> str:
    arguments = ", ".join(str(x).lower() if isinstance(x, bool) else str(x) for x in options)
    return f"const {template}<{arguments}> {name}{{{', '.join(members)}}};"
