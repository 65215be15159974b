"""A query's pattern and conditions, as Cypher over the cached graph's one table of each kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.columns import DtypeFamily, FrameColumn
from graphreplay.integrations.pygraphistry.cypher.conditions import SEARCHES
from graphreplay.integrations.pygraphistry.cypher.query import (
    Condition,
    Connective,
    CypherQuery,
    ElementRef,
    HasLabel,
    Slot,
    Test,
    places_in,
)
from graphreplay.integrations.pygraphistry.cypher.schema import Schema
from graphreplay.integrations.pygraphistry.cypher.values import ValueType
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.plan.patterns import Direction

_ARROWS = {Direction.FORWARD: "-[{}]->", Direction.BACKWARD: "<-[{}]-", Direction.EITHER: "-[{}]-"}
_ACCEPTS: dict[DtypeFamily, tuple[type, ...]] = {
    DtypeFamily.INTEGER: (int, float),
    DtypeFamily.FLOAT: (float, int),
    DtypeFamily.BOOLEAN: (bool,),
    DtypeFamily.TEXT: (str,),
    DtypeFamily.CATEGORY: (str,),
}
"""The values that a column can be compared with. The first is of its own type."""

Argument = Callable[[Sequence[Any]], Any]
"""Makes one of the engine's parameters from the values of the slots."""


def variable(place: int) -> str:
    return f"{'r' if place % 2 else 'n'}{place // 2}"


class PatternLowering:
    """It falls back on what pandas would test differently, and loads the columns that it reads."""

    def __init__(self, query: CypherQuery, schema: Schema, types: Sequence[ValueType]) -> None:
        self._query, self._schema, self._types = query, schema, types
        self.arguments: dict[str, Argument] = {}
        conditions = (*query.filters, *query.comparisons, *query.conditions)
        self._tests = [(places_in([each]), self._condition(each)) for each in conditions]

    def paths(self) -> str:
        return self._match(0, len(self._query.links))

    def walks(self) -> str:
        """Each end of a walk, once."""
        hops = range(len(self._query.links))
        return " ".join(f"{self._match(i, i + 1)} WITH DISTINCT n{i + 1}" for i in hops)

    def first_hops(self) -> str:
        """The relationships that leave the first node, whatever comes after them."""
        filters = [self._condition(test) for test in self._query.filters if test.subject.place < 2]
        arrow = _ARROWS[self._query.links[0].direction].format("r0")
        return f"MATCH (n0){arrow}(){_where(filters)}"

    def merges(self) -> Iterator[str]:
        """For each hop that may have several rows to extend, what `joins.require_order` reads.

        PyGraphistry tests single elements as it goes, and anything else on finished paths.
        """
        for number, link in enumerate(self._query.links):
            pattern, places = self._pattern(0, number)
            tests = _where([test for place in sorted(places) for test in self._tests_of(place)])
            hop = _ARROWS[link.direction].format(f"r{number}")
            degree = f"COUNT {{ (here){hop}(){_where(self._tests_of(2 * number + 1))} }}"
            for done in range(link.most):
                if not (number or done) and self._starts_at_one_node():
                    continue
                further = self._link(number, f"*{done}..{done}") if done else ""
                yield (
                    f"MATCH {pattern}{further}{tests} "
                    f"WITH n{number + bool(done)} AS here, count(*) AS paths "
                    f"WITH paths, {degree} AS degree "
                    "RETURN sum(paths), sum(paths * degree), max(degree)"
                )

    def _starts_at_one_node(self) -> bool:
        key = ElementRef(0, self._schema.bindings.node)
        tests = (test for test in self._query.filters if isinstance(test, Test))
        return any(test.subject == key and test.operator == "=" for test in tests)

    def _match(self, start: int, end: int) -> str:
        pattern, pending = self._pattern(start, end)
        return f"MATCH {pattern}{_where([t for places, t in self._tests if places <= pending])}"

    def _pattern(self, start: int, end: int) -> tuple[str, set[int]]:
        """Part of the path, and the places in it that are yet to be tested."""
        pattern, pending = f"(n{start})", set(range(2 * start + bool(start), 2 * end + 1))
        for number, link in enumerate(self._query.links[start:end], start):
            pattern += self._link(number, f"*1..{link.most}" if link.most > 1 else "")
            if link.most > 1:
                pending.remove(2 * number + 1)
        return pattern, pending

    def _link(self, number: int, hops: str) -> str:
        inside = f"r{number}{hops}{_where(self._tests_of(2 * number + 1)) if hops else ''}"
        return f"{_ARROWS[self._query.links[number].direction].format(inside)}(n{number + 1})"

    def _tests_of(self, place: int) -> list[str]:
        return [test for places, test in self._tests if places == {place}]

    def column(self, ref: ElementRef) -> FrameColumn:
        column = self._schema.column(ref)
        if ref.is_node and self._query.links and not column.is_node_id:
            column.check_fits_floats()  # PyGraphistry's hops pass integers through floats
        return column

    def property(self, ref: ElementRef) -> str:
        return _read(ref.place, self.column(ref))

    def count(self, slot: Slot) -> str:
        """The operand of SKIP or LIMIT."""
        if self._types[slot.number] != ValueType(int):
            raise Fallback(reasons.VALUE)
        return self._argument(f"v{slot.number}", lambda values: _count(values[slot.number]))

    def _argument(self, name: str, make: Argument) -> str:
        self.arguments[name] = make
        return f"${name}"

    def _condition(self, condition: Condition) -> str:
        match condition:
            case Connective(operator="NOT", operands=(operand,)):
                return f"(NOT {self._condition(operand)})"
            case Connective():
                parts = map(self._condition, condition.operands)
                return f"({f' {condition.operator} '.join(parts)})"
            case HasLabel():
                column = self._schema.label_column(condition)
                wanted = "true" if column.family is DtypeFamily.BOOLEAN else f"'{condition.label}'"
                return f"{_read(condition.subject.place, column)} = {wanted}"
            case Test(operand=Slot() as slot):
                return self._against_value(condition, slot.number)
            case Test(operand=ElementRef() as other):
                return self._against_property(condition, other)
        return f"{self.property(condition.subject)} {condition.operator}"

    def _against_value(self, test: Test, number: int) -> str:
        column, (item, is_list) = self.column(test.subject), self._types[number]
        column.require(*_comparable(test.operator))
        own, *others = _ACCEPTS[column.family]
        if item not in (None, own, *others) or is_list != (test.operator == "IN"):
            raise Fallback(reasons.VALUE)
        subject = self.property(test.subject)
        if own is int and item is float:
            column.check_fits_floats()
        if test not in self._query.filters and not is_list:
            column.check_is_plain_text()
        value = self._argument(f"v{number}", lambda values: _converted(values[number], own))
        if not is_list:
            return f"{subject} {test.operator} {value}"
        some = self._argument(f"some{number}", lambda values: bool(values[number]))
        return f"({some} AND {subject} IN {value})"

    def _against_property(self, test: Test, other: ElementRef) -> str:
        left, right = self.column(test.subject), self.column(other)
        left.require(*_comparable(test.operator))
        is_alike = left.dtype == right.dtype
        if not is_alike and not {left.family, right.family} <= {
            DtypeFamily.INTEGER,
            DtypeFamily.FLOAT,
        }:
            raise Fallback(reasons.DTYPE)
        texts = self.property(test.subject), self.property(other)
        for column in (left, right):
            column.check_is_plain_text()
            if not is_alike:
                column.check_fits_floats()
        return f" {test.operator} ".join(texts)


def _read(place: int, column: FrameColumn) -> str:
    column.load()
    return f"{variable(place)}.`{column.name.replace('`', '``')}`"


def _where(tests: Sequence[str]) -> str:
    return f" WHERE {' AND '.join(tests)}" if tests else ""


def _comparable(operator: str) -> tuple[DtypeFamily, ...]:
    if operator in SEARCHES:
        return (DtypeFamily.TEXT,)
    ordered = DtypeFamily.INTEGER, DtypeFamily.FLOAT, DtypeFamily.TEXT
    if operator == "IN":
        return (*ordered, DtypeFamily.CATEGORY)
    return (
        (*ordered, DtypeFamily.CATEGORY, DtypeFamily.BOOLEAN)
        if operator in ("=", "<>")
        else ordered
    )


def _converted(value: Any, own: type) -> Any:
    """A value for a column whose type is `own`."""
    if value == []:  # it has no type, so it would be compiled apart from other lists
        return [own()]
    if own is not float:
        return value
    if isinstance(value, list):
        return [_converted(item, own) for item in value]
    if type(value) is int and abs(value) > EXACT_IN_FLOATS:
        raise Fallback(reasons.VALUE)
    return float(value)


def _count(number: int) -> int:
    if not 0 <= number < EXACT_IN_FLOATS:
        raise Fallback(reasons.VALUE)
    return number
