"""What all searches for paths share: their sources, their queue, and the loop over its levels."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from graphreplay.codegen.cpp import BufferColumns, CType, untrue
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.plan.analysis import can_fail, is_volatile
from graphreplay.plan.expressions import Expr, Var, conjuncts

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
        self._enter_source(stream)
        return stream

    def vectorised_filter(self, level: Stream, list_count: int) -> Stream:
        """A stream for `count` positions from `at`, in which `narrow` clears bits of `passing`."""
        stream = Stream(level.builder, PipelineStage("", wide=False))
        stream.emit("u64 passing = NONE >> (64 - count);")
        stream.emit(f"if (from.adj_list >= {list_count}) return passing;")
        self._enter_source(stream)
        stream.emit("const AdjacencyList& list = search.adj_lists[from.adj_list];")
        stream.stage.prefetches = level.stage.prefetches = [
            f"if (!from.depth || from.adj_list >= {list_count}) return;",
            "prefetch_span(search.adj_lists[from.adj_list].neighbour_rows + at);",
        ]
        level.stage.vectorised_filter = stream.stage.body
        return stream

    def _enter_source(self, stream: Stream) -> None:
        stream.emit(f"{self.sources.record.name}& source = {self.sources}.rows[from.source];")
        stream.enter_scope(self._columns.read("source"))


def narrow(stream: Stream, predicate: Expr | None) -> None:
    """A loop for each condition has no branch on the data, so its reads overlap."""
    conditions = conjuncts(predicate) if predicate else []
    for condition in takewhile(lambda c: not (can_fail(c) or is_volatile(c)), conditions):
        with stream.block("passing = narrowed(passing, at, [&](u32 at) INLINED", "});"):
            stream.emit(f"return !({untrue(evaluate(stream, condition))});")


def declared(template: str, options: Sequence[object], name: str, members: Sequence[str]) -> str:
    arguments = ", ".join(str(x).lower() if isinstance(x, bool) else str(x) for x in options)
    return f"const {template}<{arguments}> {name}{{{', '.join(members)}}};"
