"""Packing Python values into the argument buffer, in the forms of `storage/layout.py`."""

from __future__ import annotations

import datetime as dt
import struct
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from graphreplay.common import deadline, limits, types
from graphreplay.common.errors import QueryError, ResourceError, UnsupportedError
from graphreplay.common.status import Fault
from graphreplay.common.types import ListOf, Record, Timestamp, Type
from graphreplay.host.expressions import Evaluator, fields_of
from graphreplay.host.values import EntityRef
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import Const, Expr, NamedParam
from graphreplay.runtime import protocol
from graphreplay.runtime.context import ExecutionContext
from graphreplay.storage.layout import Tag, words_of
from graphreplay.storage.store import Store

Values = tuple[Any, ...]
"""One set of parameters: plain values, in the order of a statement's parameter names."""

Write = Callable[[ExecutionContext, Any], bool]
"""Fills the argument buffer for a run. It returns False if the context had to grow first."""

EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH, _MICROSECOND = EPOCH.replace(tzinfo=dt.UTC), dt.timedelta(microseconds=1)
_CODES: dict[Type, str] = {types.INTEGER: "q", types.FLOAT: "d", types.BOOLEAN: "q"}
_TAGS = {str: Tag.STRING, bool: Tag.BOOLEAN, int: Tag.INTEGER, float: Tag.FLOAT}
_RUN = struct.Struct(protocol.RUN_FORMAT)
_ONE_WORD, _TWO_WORDS, _FLOAT = struct.Struct("<q8x"), struct.Struct("<qq8x"), struct.Struct("<d8x")
_NULL_FLAG, _FAILED_FLAG = struct.pack("<??6x", True, False), struct.pack("<??6x", True, True)


class Packer:
    def __init__(self, slots: Sequence[Expr], names: Sequence[str], store: Store) -> None:
        self.slots, self._names, self._store = slots, names, store
        self._places = {name: place for place, name in enumerate(names)}
        self._constants: dict[int, Any] = {}
        """The values of the slots that no parameter affects, once they are known."""
        self._constant = [not any(isinstance(e, NamedParam) for e in walk(slot)) for slot in slots]

    def numbers_only(self) -> Write | None:
        """A writer for values that are not null, if all are numbers: one call packs them."""
        slots, names = self.slots, self._names
        if not all(isinstance(slot, Const | NamedParam) and slot.type in _CODES for slot in slots):
            return None
        cells = "".join(f"{_CODES[slot.type]}8x" for slot in slots)
        pack = struct.Struct(protocol.RUN_FORMAT + cells).pack_into
        # Arguments are picked from the values, then the constants, then one set and no payload.
        tail = (*(getattr(slot, "value", None) for slot in slots), 1, 0)
        sources = (
            names.index(slot.name) if isinstance(slot, NamedParam) else len(names) + number
            for number, slot in enumerate(slots)
        )
        pick, offset = itemgetter(-2, -1, *sources), protocol.RUN_OFFSET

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


class Heap:
    """Strings and lists, gathered for the address at which kernels will find them."""

    def __init__(self, base: int) -> None:
        self.base, self.data = base, bytearray()
        self._lists: dict[tuple[int, int], tuple[list[Any], bytes]] = {}
        """By the `id` of a list, which is held, and of its type. It may stand in many others."""

    def place(self, data: bytes) -> int:
        address = self.base + len(self.data)
        self.data += data
        self.data += bytes(-len(data) % 8)
        return address

    def item(self, value: Any, type_: Type) -> bytes:
        """The value as an `Item`: its words, and then its null flag."""
        if value is None:
            return bytes(8 * words_of(type_)) + _NULL_FLAG
        if isinstance(value, QueryError):
            return bytes(8 * words_of(type_)) + _FAILED_FLAG
        if type_ is types.INTEGER or type_ is types.BOOLEAN or type_ is types.DYNAMIC:
            return _ONE_WORD.pack(value)
        if type_ is types.FLOAT:
            return _FLOAT.pack(value)
        if isinstance(value, str):  # a tagged string has the same words, as its tag is zero
            limits.STRING.check(len(value))
            text = value.encode()
            return _TWO_WORDS.pack(self.place(text), len(text))
        if isinstance(type_, ListOf):
            if (key := (id(value), id(type_))) not in self._lists:
                address = self.place(self._items(value, type_.item))
                self._lists[key] = value, _TWO_WORDS.pack(address, len(value))
            return self._lists[key][1]
        if isinstance(type_, Record):
            return b"".join(map(self.item, fields_of(value, type_), type_.fields)) + bytes(8)
        if isinstance(value, EntityRef):
            return _ONE_WORD.pack(value.entity)
        if type_ is types.TIME:
            value = dt.datetime.combine(EPOCH, value) - EPOCH
        if isinstance(value, dt.timedelta):
            return _ONE_WORD.pack(1000 * (value // _MICROSECOND) + getattr(value, "nanoseconds", 0))
        if type_ is types.DATE:
            return _ONE_WORD.pack(value.toordinal() - EPOCH.toordinal())
        if isinstance(type_, Timestamp):
            micros = (value - (_UTC_EPOCH if type_.zone else EPOCH)) // _MICROSECOND
            nanos = 1000 * micros + getattr(value, "nanosecond", 0)
            return _ONE_WORD.pack(nanos if type_.nanoseconds else micros)
        code = "d" if isinstance(value, float) else "q"
        return struct.pack(f"<{code}q8x", value, _TAGS[type(value)] << 32)

    def _items(self, values: list[Any], type_: Type) -> bytes:
        if type_ is types.STRING:
            limits.STRING.check(sum(map(len, filter(None, values))))
        if type_ in _CODES and len(values) > 32 and None not in values:
            items = np.zeros((len(values), 2), _CODES[type_])
            items[:, 0] = values
            return items.tobytes()
        if type_ is types.STRING and len(values) > 32 and None not in values:
            return self._strings(values)
        return b"".join([self.item(value, type_) for value in deadline.checked(values)])

    def _strings(self, values: list[str]) -> bytes:
        """What `item` gives for each in turn."""
        texts = [value.encode() for value in values]
        items = np.zeros((len(texts), 3), np.int64)
        items[:, 1] = [*map(len, texts)]
        sizes = items[:, 1] + -items[:, 1] % 8
        padded = b"".join([text + bytes(-len(text) % 8) for text in texts])
        items[:, 0] = self.place(padded) + np.cumsum(sizes) - sizes
        return items.tobytes()
