"""Packing a query's parameters into the argument buffer."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from graphreplay.common.errors import QueryError, ResourceError, UnsupportedError
from graphreplay.common.status import Fault
from graphreplay.host.expressions import Evaluator
from graphreplay.host.packing import WORD_CODES, Heap
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import Const, Expr, NamedParam
from graphreplay.runtime import protocol
from graphreplay.runtime.context import ExecutionContext
from graphreplay.storage.store import Store

Values = tuple[Any, ...]
"""One set of parameters: plain values, in the order of a statement's parameter names."""

Write = Callable[[ExecutionContext, Any], bool]
"""Fills the argument buffer for a run. It returns False if the context had to grow first."""

_RUN = struct.Struct(protocol.RUN_FORMAT)


class Packer:
    def __init__(self, slots: Sequence[Expr], names: Sequence[str], store: Store) -> None:
        self.slots, self._names, self._store = slots, names, store
        self._places = {name: place for place, name in enumerate(names)}
        self._constants: dict[int, Any] = {}
        """The values of the slots that no parameter affects, once they are known."""
        self._constant = [not any(isinstance(e, NamedParam) for e in walk(slot)) for slot in slots]
        self._numbers_layout = _numbers_layout(slots, names)

    def with_slots(self, slots: Sequence[Expr]) -> Packer:
        """For slots that differ from its own only in the values of constants."""
        other = object.__new__(Packer)
        other.slots, other._names, other._store = slots, self._names, self._store
        other._places, other._constants, other._constant = self._places, {}, self._constant
        other._numbers_layout = self._numbers_layout
        return other

    def numbers_only(self) -> Write | None:
        """A writer for values that are not null, if all are numbers: one call packs them."""
        if not self._numbers_layout:
            return None
        (pack, pick), offset = self._numbers_layout, protocol.RUN_OFFSET
        tail = (*[getattr(slot, "value", None) for slot in self.slots], 1, 0)

        def write(context: ExecutionContext, values: Values) -> bool:
            try:
                pack(context.arg_buffer, offset, context.epoch, *pick(values + tail))
            except struct.error:
                return self.write_one(context, values)  # which says what is wrong
            return True

        return write

    def write_one(self, context: ExecutionContext, values: Values) -> bool:
        heap, slots = Heap(context.payload_address), enumerate(self.slots)
        items = [encode(heap, self.argument(n, values), slot) for n, slot in slots]
        row, start = b"".join(items), protocol.PARAMETERS_OFFSET
        context.arg_buffer[start : start + len(row)] = row
        if not has_payload_room(context, len(heap.data)):
            return False
        context.payload[: len(heap.data)] = heap.data
        write_run_header(context, 1, len(heap.data) // 8)
        return True

    def message(self, fault: Fault, values: Values) -> str:
        """What to tell the user of a fault in a run with `values`."""
        if fault is not Fault.BAD_ARGUMENT:
            return fault.message
        arguments = (self.argument(number, values) for number in range(len(self.slots)))
        return str(next(argument for argument in arguments if isinstance(argument, QueryError)))

    def is_constant(self, number: int) -> bool:
        return self._constant[number]

    def argument(self, number: int, values: Values) -> Any:
        """The value of a slot, or the error that it has instead."""
        slot = self.slots[number]
        if isinstance(slot, NamedParam):
            return values[self._places[slot.name]]
        if (value := self._constants.get(number)) is None:
            try:
                parameters = dict(zip(self._names, values, strict=False))
                value = Evaluator(self._store, parameters).value(slot, {})
            except (UnsupportedError, ResourceError):
                raise
            except QueryError as error:
                value = error
            if self._constant[number]:
                self._constants[number] = value
        return value


def _numbers_layout(
    slots: Sequence[Expr], names: Sequence[str]
) -> tuple[Callable[..., None], Callable[[Values], Values]] | None:
    """If all slots are plain numbers, what packs them and what picks its arguments."""
    if not all(isinstance(slot, Const | NamedParam) and slot.type in WORD_CODES for slot in slots):
        return None
    cells = "".join(f"{WORD_CODES[slot.type]}8x" for slot in slots)
    # Arguments are picked from the values, then the constants, then one set and no payload.
    sources = (
        names.index(slot.name) if isinstance(slot, NamedParam) else len(names) + number
        for number, slot in enumerate(slots)
    )
    return struct.Struct(protocol.RUN_FORMAT + cells).pack_into, itemgetter(-2, -1, *sources)


def encode(heap: Heap, value: Any, slot: Expr) -> bytes:
    try:
        return heap.item(value, slot.type)
    except (struct.error, OverflowError, UnicodeEncodeError) as error:
        used = [expr.name for expr in walk(slot) if isinstance(expr, NamedParam)]
        what = f"parameter ${used[0]}" if used and used[0].isprintable() else "the query"
        text = isinstance(error, UnicodeEncodeError)
        problem = "text that is not valid Unicode" if text else "a value beyond 64 bits"
        raise QueryError(f"{what} holds {problem}") from None


def has_payload_room(context: ExecutionContext, nbytes: int) -> bool:
    """If not, the payload grows, and whatever was written for its old address is of no use."""
    if nbytes <= len(context.payload):
        return True
    context.grow_payload(2 * nbytes)
    return False


def write_run_header(context: ExecutionContext, sets: int, words_to_copy: int) -> None:
    _RUN.pack_into(context.arg_buffer, protocol.RUN_OFFSET, context.epoch, sets, words_to_copy)
