"""What is read from a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

MISSING_WORDS = (
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"),
    *("NULL", "null", "None", "\\N", "-"),
)
"""Null among numbers, dates and booleans. Among strings, NA may be Namibia."""


@dataclass(frozen=True)
class Contents:
    data: pa.Table
    is_text: bool = False
    """Whether its types were inferred and its names typed by hand, as in a CSV file."""
    written: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """The cells of the columns that are neither keys nor strings, in case they prove to be text."""
