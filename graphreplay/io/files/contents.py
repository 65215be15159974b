"""What is read from a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

MISSING_WORDS = (
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"),
    *("NULL", "null", "None", "-"),
)
"""Null among numbers, dates and booleans. Among strings, NA may be Namibia."""


NULL_MARKER = "\\N"
"""How databases dump a null of any type."""


@dataclass(frozen=True)
class Declarations:
    """What a bulk-load header says of a table's columns."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    """The column for a name that was asked for, as `code` is for `code:ID`."""
    typed: frozenset[str] = frozenset()
    hidden: frozenset[str] = frozenset()
    """Those that are no properties."""
    id_spaces: Mapping[str, str] = field(default_factory=dict)
    """For each column of keys. The global ID space is the empty string."""
    label_column: str | None = None
    type_column: str | None = None
    default_name: str | None = None
    """Neptune's label for a node, or type for an edge, that is given none."""

    def resolve(self, name: str) -> str:
        return self.aliases.get(name, name)


@dataclass(frozen=True)
class Contents:
    data: pa.Table
    is_text: bool = False
    """Whether its types were inferred and its names typed by hand, as in a CSV file."""
    written: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """The cells of the columns that are neither keys nor strings, in case they prove to be text."""
    declared: Declarations = field(default_factory=Declarations)
    currencies: Mapping[str, str] = field(default_factory=dict)
    """The sign that was dropped from each column of amounts."""
