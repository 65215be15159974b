"""What a closed graph says when it is used."""

from __future__ import annotations

import inspect
from typing import Any

from graphreplay.common.errors import ResourceError


class _Gone:
    def __get__(self, instance: object, owner: type) -> _Gone:
        if instance is None:
            return self
        raise ResourceError("the graph is closed")


def until_closed() -> Any:
    """A class attribute that shows once `drop_attributes` has removed the instance's own.

    So an open graph pays for no check, and a thread that is part of the way through a call either
    finishes with what it holds or gets this error.
    """
    return _Gone()


def drop_attributes(instance: object) -> None:
    for name, value in inspect.getmembers_static(type(instance)):
        if isinstance(value, _Gone):
            vars(instance).pop(name, None)
