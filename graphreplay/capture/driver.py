"""Calls to the CUDA driver that cuda.core does not wrap."""

from __future__ import annotations

from typing import Any

from graphreplay.errors import ResourceError


def checked(returned: tuple[Any, ...]) -> Any:
    """The first value that a call gave, if it did not fail."""
    error, *values = returned
    if error:
        raise ResourceError(f"the CUDA driver reported {error.name}")
    return values[0] if values else None
