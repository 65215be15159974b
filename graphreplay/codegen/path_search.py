"""Quantified path patterns, path modes and selectors. `path_search.h` holds the algorithm."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from graphreplay.codegen.cpp import U32, U64, CType, Struct, Value, ctype, untrue
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.matching import neighbour_tables
from graphreplay.codegen.pipeline import Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.codegen.searches import Search, declared, narrow
from graphreplay.plan import physical
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import Expr, Var, all_of
from graphreplay.plan.patterns import Selector, tables_of

_ORIGIN_BYTES, _PREFIX_BYTES, _MARK_BYTES = 48, 48, 40
"""Of the templates, without what their arguments add."""


def search(stream: Stream, op: physical.PathSearch, wanted: frozenset[Var]) -> Stream:
    builder, repetitions = stream.builder, op.repetitions
    builder.headers["path_search"] = None
    steps = [step for repetition in repetitions for step in repetition.transitions]
    kept = max(len(step.keeps) for step in steps)
    progress = _progress(builder.record(builder.name("progress").title()), op, kept)
    row = CType(f"Prefix<{progress.name}>", _PREFIX_BYTES + progress.size)
    origin = CType(f"PathOrigin<{len(repetitions)}>", _ORIGIN_BYTES + 8 * len(repetitions))
    read = wanted | reads(repetitions, op.end_filter, op.condition)
    search = Search(stream, read, origin, _origin(stream, op), row)

    selects, purpose = op.selector is not Selector.ALL, "the states that a search has reached"
    mark = CType(f"Mark<{kept}>", _MARK_BYTES + 8 * kept)
    marks = builder.buffer("marks", purpose, BufferRole.TABLE if selects else BufferRole.ROWS, mark)
    marks.sources, full_nodes = search.sources, "nullptr"
    if selects and len(steps) == 1:
        full_nodes = f"{builder.buffer('full', purpose, BufferRole.VISITED, U64)}.index"
    adj_lists = tuple(adj_list for step in steps for adj_list in step.adj_lists)
    extents = builder.extents({*tables_of(op.source), *neighbour_tables(adj_lists)})
    options = [
        *(op.selector.name, op.mode.name, bool(op.goal), kept),
        _firsts(repetition.transitions for repetition in repetitions),
        _firsts(step.adj_lists for step in steps),
        progress.name,
    ]
    members = [f"run, {search.queue}, {marks}", full_nodes, builder.adj_lists(adj_lists), extents]
    declaration = declared("PathSearch", options, "search", [*members, search.queue.state])

    stream = search.levels(declaration, enumerates=not selects)
    if op.is_vectorised:
        _add_vectorised_filter(search.vectorised_filter(stream, len(adj_lists)), op)
    _conditions(stream, op, row.name)
    stream.emit(f"{row} walk;")
    stream.drop_if("!search.step(source.origin, from, at, conditions, walk)")
    stream.values |= _results(op)
    return stream


def _progress(record: Struct, op: physical.PathSearch, kept: int) -> Struct:
    record.add("counts", U32, len(op.repetitions))
    record.add("kept", U64, kept)
    for number, total in enumerate(op.repetitions[0].totals):
        held = ctype(total.total.type)
        record.add(f"total{number}", CType(f"Item<{held}>", max(held.size, 8) + 8))
    return record


def _origin(stream: Stream, op: physical.PathSearch) -> str:
    def bounds(counts: Iterable[Expr]) -> str:
        return "{" + ", ".join(f"as_bound({evaluate(stream, x).code})" for x in counts) + "}"

    ends = stream.values[op.source].code, stream.values[op.goal].code if op.goal else "NONE"
    wanted = f"as_bound({evaluate(stream, op.wanted).code})" if op.wanted else "1"
    least, most = bounds(r.least for r in op.repetitions), bounds(r.most for r in op.repetitions)
    return f"{{{', '.join([*ends, wanted, least, most])}, 0, 0, 0}}"


def _firsts(parts: Iterable[Sequence[object]]) -> str:
    return f"Numbers<{', '.join(map(str, accumulate(map(len, parts), initial=0)))}>"


def _results(op: physical.PathSearch) -> dict[Var, Value]:
    counts = (repetition.count for repetition in op.repetitions)
    return (
        {var: Value(f"(i64)walk.progress.counts[{n}]") for n, var in enumerate(counts)}
        | {op.length: Value("(i64)walk.depth"), op.trail: Value("walk.trail")}
        | ({op.target: Value("walk.node")} if op.target else {})
    )


def _add_vectorised_filter(stream: Stream, op: physical.PathSearch) -> None:
    for segment, step in _transitions(stream, op, "list.edge(at)", "list.neighbour(at)"):
        if len(op.repetitions) == len(op.repetitions[0].transitions) == 1:
            stream.stage.prefetchable = {var: stream.values[var].code for var in step.given}
        narrow(stream, step.predicate)
        if step.pair_predicate:
            with stream.block(f"if (from.progress.counts[{segment}])"):
                narrow(stream, step.pair_predicate)
    stream.emit("return passing;")


def _conditions(stream: Stream, op: physical.PathSearch, row: str) -> None:
    """The functions of a `Conditions`. All but `may_end` and `accepts` may change `walk`."""
    totals, step_of = op.repetitions[0].totals, f"const {row}& from, {row}& walk"

    def require(predicate: Expr | None) -> None:
        if predicate:
            stream.emit(f"if ({untrue(evaluate(stream, predicate))}) return false;")

    def store(number: int, value: Expr) -> None:
        given = evaluate(stream, value)
        stream.emit(f"walk.progress.total{number} = {{{given.code}, {given.null}}};")

    with stream.function("may_enter", f"u32 segment, {row}& walk", {}):
        for number, total in enumerate(totals):
            store(number, total.initial)
        for number, repetition in enumerate(op.repetitions):
            if entry := repetition.entry:
                stream.values[entry.node] = Value("walk.node")
                with stream.block(f"if (segment == {number})"):
                    require(all_of(*entry.predicates))
        stream.emit("return true;")

    with stream.function("may_step", step_of, {}):
        for segment, step in _transitions(stream, op):
            require(step.predicate)
            if step.pair_predicate:
                with stream.block(f"if (from.progress.counts[{segment}])"):
                    require(step.pair_predicate)
            for place in range(max(len(step.keeps), len(step.given))):
                value = stream.values[step.keeps[place]].code if step.keeps[place:] else "0"
                stream.emit(f"walk.progress.kept[{place}] = {value};")
        stream.emit("return true;")

    with stream.function("keeps_totals", step_of, {}):
        for _, step in _transitions(stream, op) if totals else ():
            for number, total in enumerate(totals * (step is op.repetitions[0].transitions[-1])):
                item = f"walk.progress.total{number}"
                stream.values[total.total] = Value(f"{item}.value", f"{item}.null")
                store(number, total.update)
                require(total.test)
        stream.emit("return true;")

    for name, predicate in (("may_end", op.end_filter), ("accepts", op.condition)):
        with stream.function(name, f"const {row}& walk", _results(op)):
            require(predicate)
            stream.emit("return true;")
    functions = "may_enter, may_step, keeps_totals, may_end, accepts"
    stream.emit(f"const auto conditions = conditions_of({functions});")


def _transitions(
    stream: Stream, op: physical.PathSearch, edge: str = "walk.trail.edge", head: str = "walk.node"
) -> Iterator[tuple[int, physical.Transition]]:
    """Each with its segment, inside a block in which it is the one that is taken."""
    steps = [(n, step) for n, own in enumerate(op.repetitions) for step in own.transitions]
    adj_lists = tuple(adj_list for _, step in steps for adj_list in step.adj_lists)
    for position, (segment, step) in enumerate(steps):
        stream.values |= {v: Value(f"from.progress.kept[{n}]") for n, v in enumerate(step.given)}
        if op.is_listed:
            stream.listed = {step.edge: adj_lists}
        own = "from.node", edge, head
        stream.values |= zip((step.tail, step.edge, step.head), map(Value, own), strict=True)
        with stream.block(f"if (from.position == {position})" if steps[1:] else ""):
            yield segment, step
