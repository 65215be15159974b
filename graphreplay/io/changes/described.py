"""What an update changes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import pyarrow as pa

from graphreplay.common.types import Kind
from graphreplay.storage.subsets import Integers


@dataclass(frozen=True)
class NewEdges:
    type: str
    sources: Integers
    targets: Integers
    properties: dict[str, pa.Array]


@dataclass
class Changes:
    """Nodes and relationships are given as entities, which may repeat."""

    properties: dict[tuple[Kind, str], list[tuple[Integers, pa.Array]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    labels: list[tuple[Integers, str, bool]] = field(default_factory=list)
    """Each with whether it is added, or else removed."""
    created: list[NewEdges] = field(default_factory=list)
    deleted: list[tuple[Kind, Integers, bool]] = field(default_factory=list)
    """Each with whether their relationships go too."""
