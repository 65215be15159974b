"""Names for the columns that we add beside a user's."""

from __future__ import annotations

from collections.abc import Container


def unused(name: str, taken: Container[str]) -> str:
    """With as many underscores before it as set it apart."""
    while name in taken:
        name = f"_{name}"
    return name
