"""The methods that stand in for PyGraphistry's: answer a call, or else pass it on untouched."""

from __future__ import annotations

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from graphreplay.integrations.pygraphistry.admission import (
    require_bare,
    require_unobserved,
    why_unfit,
)
from graphreplay.integrations.pygraphistry.background import WORKER
from graphreplay.integrations.pygraphistry.calls import read_call
from graphreplay.integrations.pygraphistry.cudf_graphs import CudfMirror, is_cudf
from graphreplay.integrations.pygraphistry.mirror import Mirror, forget, mirror_of, recall
from graphreplay.integrations.pygraphistry.outlines import outline_of
from graphreplay.integrations.pygraphistry.refusals import Refusals
from graphreplay.integrations.pygraphistry.request import Declined, Plotter, Request, Settled, fault
from graphreplay.integrations.pygraphistry.switch import Settings
from graphreplay.integrations.pygraphistry.watching import copies_on_write

Method = Callable[..., Plotter]
_Jobs = list[tuple[Mirror, Request]]

_DEPRECATED = "chain() is deprecated. Use gfql() instead for a unified API."


class _Calling(threading.local):
    inside = False
    """PyGraphistry calls `hop` itself, on temporary graphs. Such calls pass straight through."""
    recorded = False
    """The call is on its way into a log already."""


_calling = _Calling()
_UNREAD = Refusals()
"""The calls that reading declined, as it would on any graph."""


def stand_in(name: str, original: Method, active: Sequence[Settings]) -> Method:
    """The last of `active` applies, and all of them count the call."""
    # `chain` only warns and calls this. Its warning must name the user's line, not ours.
    base = (
        getattr(sys.modules[original.__module__], "chain_base", None) if name == "chain" else None
    )

    @functools.wraps(original)
    def method(g: Plotter, /, *args: Any, **kwargs: Any) -> Plotter:
        if base and not _calling.recorded:
            warnings.warn(_DEPRECATED, DeprecationWarning, stacklevel=2)
        if _calling.inside or not (settings := tuple(active)):
            return (base or original)(g, *args, **kwargs)
        for each in settings:
            if each.recording and not _calling.recorded:
                return recorded(settings, g, args, kwargs)
        _calling.inside = True
        later: _Jobs = []
        try:
            answer, reason = _attempt(name, g, args, kwargs, settings[-1], later)
            for each in settings:
                each.report._count(reason)
            return (base or original)(g, *args, **kwargs) if reason else answer
        finally:
            _calling.inside = False
            for job in later:  # only now, so that the call does not share the GIL with it
                WORKER.submit(*job)

    def recorded(
        settings: Sequence[Settings], g: Plotter, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Plotter:
        from graphreplay.integrations.pygraphistry.recording import record

        recordings = [each.recording for each in settings if each.recording]
        _calling.recorded = True
        try:
            return record(recordings, name, g, args, kwargs, lambda: method(g, *args, **kwargs))
        finally:
            _calling.recorded = False

    method.stands_in = True  # type: ignore[attr-defined]
    return method


def _attempt(
    name: str,
    g: Plotter,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    settings: Settings,
    later: _Jobs,
) -> tuple[Plotter | None, str | None]:
    """The answer, or the reason why there is none."""
    try:
        if reason := why_unfit(g):
            return None, reason
        if outline := outline_of(name, args, kwargs):
            reason = None if settings.verify else recall(g, outline, settings.device)
            if reason := reason or _UNREAD.get(outline):
                return None, reason
        require_unobserved(g)
        require_bare(g)
        try:
            request = read_call(name, g, args, kwargs)
        except Settled as settled:
            _UNREAD.note(outline, str(settled))
            raise
        return _answer(request, outline, g, settings, later), None
    except Declined as declined:
        return None, str(declined)
    except Exception as error:  # no fault of ours may break the user's call
        return None, fault(error)


def _answer(
    request: Request, outline: Hashable | None, g: Plotter, settings: Settings, later: _Jobs
) -> Plotter:
    class_ = CudfMirror if is_cudf(g._edges) else Mirror
    mirror = mirror_of(g, settings.device, settings.verify, class_)
    try:
        _admit(request, g, mirror, settings.wait, later)
        # Without copy-on-write only the data can show an edit. A fallback need not look.
        if not (settings.verify or copies_on_write() or mirror.is_current(g, verify=True)):
            forget(g)
            mirror = mirror_of(g, settings.device, False, class_)
            _admit(request, g, mirror, settings.wait, later)
        fetched = mirror.fetch(request, None)
    except Settled as settled:
        mirror.refusals.note(outline, str(settled))
        raise
    return request.present(g, mirror, fetched)


def _admit(request: Request, g: Plotter, mirror: Mirror, wait: bool, later: _Jobs) -> None:
    if not (wait or request.key in mirror.ready):
        later.append((mirror, request))
        raise Declined("compiling")
    mirror.load(request.node_columns, request.edge_columns)
    request.admit(g, mirror)
