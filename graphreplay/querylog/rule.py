"""What all correct answers to a query have in common, in the form that a log stores."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any


class Order(StrEnum):
    NONE = "none"
    TOTAL = "total"
    KEYS = "keys"
    """Rows that tie on the columns `keys` may come in any order."""
    HIDDEN = "hidden"
    """Rows may tie, and the answer does not show all that they were sorted by."""


@dataclass(frozen=True, slots=True)
class Rule:
    """Columns go by number. The log holds the rule, so a later planner cannot change a digest."""

    order: Order = Order.NONE
    keys: tuple[int, ...] = ()
    cut: bool = False
    """A final SKIP or LIMIT may have chosen among rows that tie."""
    rounded: tuple[int, ...] = ()
    """The columns whose floats are computed, and so compared with a tolerance."""
    shuffled: tuple[tuple[int, int], ...] = ()
    """Each column, with a depth of nesting, at which lists may come in any order."""
    open: tuple[int, ...] = ()
    """The columns whose values may differ."""
    any_rows: bool = False
    """Even the number of rows may differ."""
    caveat: str = ""
    """Why an answer that passes may yet be wrong, apart from `cut` and a hidden order."""

    def __or__(self, other: Rule) -> Rule:
        """What holds under either rule."""
        same_order = (self.order, self.keys) == (other.order, other.keys)
        return Rule(
            self.order if same_order else Order.HIDDEN,
            self.keys if same_order else (),
            self.cut or other.cut,
            tuple(sorted({*self.rounded, *other.rounded})),
            tuple(sorted({*self.shuffled, *other.shuffled})),
            tuple(sorted({*self.open, *other.open})),
            self.any_rows or other.any_rows,
            self.caveat or other.caveat,
        )

    def depths(self, column: int) -> frozenset[int]:
        return frozenset(depth for its, depth in self.shuffled if its == column)

    def to_json(self) -> dict[str, Any]:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Rule:
        return cls(
            Order(data.get("order", Order.NONE)),
            tuple(map(int, data.get("keys", ()))),
            bool(data.get("cut")),
            tuple(map(int, data.get("rounded", ()))),
            tuple((int(column), int(depth)) for column, depth in data.get("shuffled", ())),
            tuple(map(int, data.get("open", ()))),
            bool(data.get("any_rows")),
            str(data.get("caveat", "")),
        )
