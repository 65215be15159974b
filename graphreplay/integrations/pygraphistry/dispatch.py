"""The methods that stand in for PyGraphistry's: answer a call, or else pass it on untouched."""

from __future__ import annotations

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from graphreplay.integrations.pygraphistry.background import WORKER
from graphreplay.integrations.pygraphistry.calls import read_call
from graphreplay.integrations.pygraphistry.mirror import Mirror, mirror_of
from graphreplay.integrations.pygraphistry.request import Declined, Plotter, Request
from graphreplay.integrations.pygraphistry.switch import Settings

Method = Callable[..., Plotter]

_DEPRECATED = "chain() is deprecated. Use gfql() instead for a unified API."


class _Calling(threading.local):
    inside = False
    """PyGraphistry calls `hop` itself, on temporary graphs. Such calls pass straight through."""


_calling = _Calling()


def stand_in(name: str, original: Method, active: Sequence[Settings]) -> Method:
    """The last of `active` applies, and all of them count the call."""
    # `chain` only warns and calls this. Its warning must name the user's line, not ours.
    base = (
        getattr(sys.modules[original.__module__], "chain_base", None) if name == "chain" else None
    )

    @functools.wraps(original)
    def method(g: Plotter, /, *args: Any, **kwargs: Any) -> Plotter:
        if base:
            warnings.warn(_DEPRECATED, DeprecationWarning, stacklevel=2)
        if _calling.inside or not (settings := tuple(active)):
            return (base or original)(g, *args, **kwargs)
        _calling.inside = True
        later: list[tuple[Mirror, Request]] = []
        try:
            answer, reason = _attempt(name, g, args, kwargs, settings[-1], later)
            for each in settings:
                each.report._count(reason)
            return (base or original)(g, *args, **kwargs) if reason else answer
        finally:
            _calling.inside = False
            for job in later:  # only now, so that the call does not share the GIL with it
                WORKER.submit(*job)

    return method


def _attempt(
    name: str,
    g: Plotter,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    settings: Settings,
    later: list[tuple[Mirror, Request]],
) -> tuple[Plotter | None, str | None]:
    """The answer, or the reason why there is none."""
    try:
        request = read_call(name, g, args, kwargs)
        mirror = mirror_of(g, settings.device, settings.verify)
        if request.key not in mirror.ready:
            if not settings.wait:
                later.append((mirror, request))
                return None, "compiling"
            mirror.ready.add(request.key)
        mirror.load(request.node_columns, request.edge_columns)
        request.admit(g, mirror)
        return request.present(g, mirror, request.fetch(mirror, None)), None
    except Declined as declined:
        return None, str(declined)
    except Exception as error:  # no fault of ours may break the user's call
        first_line = str(error).partition("\n")[0]
        return None, f"fault: {type(error).__name__}: {first_line[:200]}"
