"""The methods that stand in for PyGraphistry's: answer a call, or else pass it on untouched."""

from __future__ import annotations

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from graphreplay.integrations.pygraphistry import versions
from graphreplay.integrations.pygraphistry.admission import (
    require_bare,
    require_unobserved,
    why_unfit,
)
from graphreplay.integrations.pygraphistry.background import WORKER
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph, cached_graph_of, recall
from graphreplay.integrations.pygraphistry.call_signatures import outline_of
from graphreplay.integrations.pygraphistry.calls import read_call
from graphreplay.integrations.pygraphistry.cudf_graphs import CudfCachedGraph, is_cudf
from graphreplay.integrations.pygraphistry.parsed import ParsedChains
from graphreplay.integrations.pygraphistry.refusals import Refusal, Refusals
from graphreplay.integrations.pygraphistry.request import (
    Fallback,
    Plotter,
    Request,
    Settled,
    SettledByCells,
    fault,
)
from graphreplay.integrations.pygraphistry.switch import Settings

Method = Callable[..., Plotter]
_Jobs = list[tuple[CachedGraph, Request]]

_DEPRECATED = "chain() is deprecated. Use gfql() instead for a unified API."


class _Calling(threading.local):
    inside = False
    """PyGraphistry calls `hop` itself, on temporary graphs. Such calls pass straight through."""
    recorded = False
    """The call is on its way into a log already."""


_calling = _Calling()
_UNREAD = Refusals()
"""The calls that reading declined, as it would on any graph."""
_PARSED = ParsedChains()


def stand_in(name: str, original: Method, active: Sequence[Settings]) -> Method:
    """The last of `active` applies, and all of them count the call."""
    # `chain` only warns and calls this. Its warning must name the user's line, not ours.
    is_wrapper = name == "chain" and versions.installed() in versions.TESTED
    base = sys.modules[original.__module__].chain_base if is_wrapper else None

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
    if not settings.is_version_allowed:
        return None, versions.UNTESTED
    try:
        if reason := why_unfit(g):
            return None, reason
        operands: list[Any] = []
        if outline := outline_of(name, args, kwargs, operands):
            if reason := recall(g, outline, settings.device, settings.verify):
                return None, reason
            if refusal := _UNREAD.get(outline):
                return None, refusal.reason
        require_unobserved(g)
        require_bare(g)
        is_cached = outline is not None and not is_cudf(g._edges)  # cuDF's are read otherwise
        if not (request := _PARSED.get(outline, operands) if is_cached else None):
            try:
                request = read_call(name, g, args, kwargs)
            except Settled as settled:
                _UNREAD.note(outline, Refusal(str(settled)))
                raise
            if is_cached:
                _PARSED.add(outline, operands, request)
        return _answer(request, outline, g, settings, later), None
    except Fallback as declined:
        return None, str(declined)
    except Exception as error:  # no fault of ours may break the user's call
        return None, fault(error)


def _answer(
    request: Request, outline: Hashable | None, g: Plotter, settings: Settings, later: _Jobs
) -> Plotter:
    class_ = CudfCachedGraph if is_cudf(g._edges) else CachedGraph
    cached_graph = cached_graph_of(g, settings.device, request if settings.verify else None, class_)
    if not (settings.wait or request.key in cached_graph.ready):
        later.append((cached_graph, request))
        raise Fallback("compiling")
    try:
        cached_graph.load(request.node_columns, request.edge_columns)
        request.admit(g, cached_graph)
        fetched = cached_graph.fetch(request, None)
    except SettledByCells as settled:
        cached_graph.refusals.note(outline, Refusal(str(settled), cached_graph.reads(request)))
        raise
    except Settled as settled:
        cached_graph.refusals.note(outline, Refusal(str(settled)))
        raise
    return request.present(g, cached_graph, fetched)
