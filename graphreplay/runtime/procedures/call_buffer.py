"""The memory through which kernels call a user's function; `calls.h` declares the same record."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from graphreplay.capture.backend import CommandQueue
from graphreplay.codegen.program import ProcedureUse
from graphreplay.common.errors import ProcedureError
from graphreplay.common.types import BOOLEAN, Kind
from graphreplay.plan.procedures import Procedure
from graphreplay.runtime.procedures.arrays import DTYPES, GraphArrays, GraphPart
from graphreplay.runtime.procedures.user_code import blaming, held_by
from graphreplay.storage.memory import Array
from graphreplay.storage.store import Store

# The executables that need these keep them alive.
_PARTS: WeakValueDictionary[tuple[Any, ...], GraphPart] = WeakValueDictionary()
_CALL_BUFFERS: WeakValueDictionary[tuple[ProcedureUse, CommandQueue], CallBuffer] = (
    WeakValueDictionary()
)


class CallBuffer:
    """A recording has addresses built in, so there is one for each queue. All shapes share it."""

    def __init__(self, use: ProcedureUse, part: GraphPart, queue: CommandQueue) -> None:
        procedure, memory = use.procedure, part.memory
        per_node = procedure.kind is Kind.NODE
        size = part.node_count if per_node else part.all_edges
        with memory.active():
            xp = memory.xp
            stopped, options = xp.zeros(1, "i8"), xp.zeros(len(procedure.options), "i8")
            seeds = xp.zeros(part.node_count * procedure.seeded, "?")
            results = xp.zeros((len(procedure.yields), size), "i8")
            node_bases = memory.put(part.node_bases)
            bases = node_bases if per_node else memory.put(part.edge_bases)
        arrays = stopped, options, seeds, node_bases, results, bases
        self._held = part, arrays, held_by(procedure.function)
        call = partial(_call, procedure, part, options, seeds, results)
        self.recording = queue.record(call, stopped)
        self.words = (*map(memory.address, arrays), len(seeds), size, self.recording.address)


def call_buffer_for(use: ProcedureUse, store: Store, queue: CommandQueue) -> CallBuffer:
    if (call_buffer := _CALL_BUFFERS.get((use, queue))) is None:
        key = use.procedure, use.tables, use.edge_tables
        if (part := _PARTS.get(key)) is None:
            part = _PARTS[key] = GraphPart(store, use.tables, use.edge_tables)
        call_buffer = _CALL_BUFFERS[use, queue] = CallBuffer(use, part, queue)
    return call_buffer


def _call(
    procedure: Procedure, part: GraphPart, options: Array, seeds: Array, results: Array
) -> None:
    given = {
        option.name: options[number : number + 1].view(DTYPES[option.type])[:1].reshape(())
        for number, option in enumerate(procedure.options)
    }
    given |= {"seeds": seeds} if procedure.seeded else {}
    graph = GraphArrays(part)
    with blaming(procedure.name):
        returned = procedure.function(graph, **given)

    per_node = procedure.kind is Kind.NODE
    size = graph.node_count if per_node else graph.edge_count
    places = slice(None) if per_node else part.held("rows", lambda: part.edge_rows)
    columns = _by_name(procedure, returned)
    for row, (name, type_) in zip(results, procedure.yields.items(), strict=True):
        column, dtype = columns[name], np.dtype(DTYPES[type_])
        if type(column) is not graph.xp.ndarray or column.shape != (size,):
            raise ProcedureError(
                f"procedure {procedure.name!r} must return {name!r} as a {graph.xp.__name__} array "
                f"with a value for each of {size:,} {'nodes' if per_node else 'edges'}, "
                f"but gave {_described(column)}"
            )
        if not np.can_cast(column.dtype, dtype, "same_kind" if dtype.kind == "f" else "safe"):
            raise ProcedureError(
                f"procedure {procedure.name!r} yields {name!r} as {dtype}, "
                f"which cannot hold the {column.dtype} that it returned"
            )
        words = row if type_ is BOOLEAN else row.view(dtype)
        words[places] = column.astype(words.dtype, copy=False)


def _by_name(procedure: Procedure, returned: Any) -> Mapping[str, Any]:
    names = list(procedure.yields)
    if not isinstance(returned, Mapping):
        listed = returned if isinstance(returned, tuple) else (returned,)
        returned = dict(zip(names, listed, strict=True)) if len(listed) == len(names) else {}
    if returned.keys() != set(names):
        raise ProcedureError(
            f"procedure {procedure.name!r} must return an array for each of {names}, "
            "in a dict or a tuple if there are several"
        )
    return returned  # type: ignore[no-any-return]


def _described(value: Any) -> str:
    class_ = type(value)
    name = f"{class_.__module__}.{class_.__name__}".removeprefix("builtins.")
    return f"a {name} of shape {value.shape}" if hasattr(value, "shape") else f"a {name}"
