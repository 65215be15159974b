"""The methods that replace PyGraphistry's: answer a call, or else pass it on untouched."""

from __future__ import annotations

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from graphreplay.integrations.pygraphistry import versions
from graphreplay.integrations.pygraphistry.arguments import read_call
from graphreplay.integrations.pygraphistry.background import WORKER
from graphreplay.integrations.pygraphistry.cached_graph import (
    CachedGraph,
    cached_fallback,
    cached_graph_of,
)
from graphreplay.integrations.pygraphistry.call_signatures import (
    CachedFallback,
    FallbackCache,
    signature_of,
)
from graphreplay.integrations.pygraphistry.cudf_graphs import CudfCachedGraph, is_cudf
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    DataDependentFallback,
    Fallback,
    Plotter,
    Request,
    fault,
)
from graphreplay.integrations.pygraphistry.support import (
    require_no_hooks,
    require_plain_frames,
    why_unsupported,
)
from graphreplay.integrations.pygraphistry.switch import Settings, count_call
from graphreplay.integrations.pygraphistry.traversals import ChainRequest

_MOST_CHAINS = 256
_SCALARS = frozenset({bool, int, float, str})


class ParsedChains:
    """By signature, each with its operands' slots, so that other values need no parsing."""

    def __init__(self) -> None:
        self._chains: dict[Hashable, tuple[ChainRequest, list[int]]] = {}

    def get(self, signature: Hashable, operands: list[Any]) -> Request | None:
        if not (known := self._chains.get(signature)):
            return None
        request, slots = known
        return request.with_values(zip(slots, operands, strict=True))

    def add(self, signature: Hashable, operands: list[Any], request: Request) -> None:
        """It is kept only if parsing put each operand, unchanged, in one slot of its own."""
        if type(request) is not ChainRequest or not _SCALARS.issuperset(map(type, operands)):
            return
        held = [id(value) for value in request.values]
        slots = [held.index(id(operand)) for operand in operands if held.count(id(operand)) == 1]
        if len(set(slots)) == len(operands):
            if len(self._chains) >= _MOST_CHAINS:
                self._chains.clear()
            self._chains[signature] = request, slots


Method = Callable[..., Plotter]
_Jobs = list[tuple[CachedGraph, Request]]

_DEPRECATED = "chain() is deprecated. Use gfql() instead for a unified API."


class _Calling(threading.local):
    inside = False
    """PyGraphistry calls `hop` itself, on temporary graphs. Such calls pass straight through."""
    recorded = False
    """The call is on its way into a log already."""


_calling = _Calling()
_PARSE_FALLBACKS = FallbackCache()
"""The calls that fell back while they were parsed, as they would on any graph."""
_PARSED_CHAINS = ParsedChains()


def patched(name: str, original: Method, active: Sequence[Settings]) -> Method:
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
                count_call(each.report, reason)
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

    method.is_patched = True  # type: ignore[attr-defined]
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
        if reason := why_unsupported(g):
            return None, reason
        operands: list[Any] = []
        if signature := signature_of(name, args, kwargs, operands):
            if reason := cached_fallback(g, signature, settings.device, settings.verify):
                return None, reason
            if cached := _PARSE_FALLBACKS.get(signature):
                return None, cached.reason
        require_no_hooks(g)
        require_plain_frames(g)
        is_cached = signature is not None and not is_cudf(g._edges)  # cuDF's parse differently
        if not (request := _PARSED_CHAINS.get(signature, operands) if is_cached else None):
            try:
                request = read_call(name, g, args, kwargs)
            except CacheableFallback as fallback:
                _PARSE_FALLBACKS.add(signature, CachedFallback(str(fallback)))
                raise
            if is_cached:
                _PARSED_CHAINS.add(signature, operands, request)
        return _answer(request, signature, g, settings, later), None
    except Fallback as fallback:
        return None, str(fallback)
    except Exception as error:  # no fault of ours may break the user's call
        return None, fault(error)


def _answer(
    request: Request, signature: Hashable | None, g: Plotter, settings: Settings, later: _Jobs
) -> Plotter:
    class_ = CudfCachedGraph if is_cudf(g._edges) else CachedGraph
    cached_graph = cached_graph_of(g, settings.device, request if settings.verify else None, class_)
    if not (settings.wait or request.key in cached_graph.ready):
        later.append((cached_graph, request))
        raise Fallback("compiling")
    try:
        cached_graph.load(request.node_columns, request.edge_columns)
        request.check_support(g, cached_graph)
        fetched = cached_graph.fetch(request, None)
    except DataDependentFallback as fallback:
        cached_graph.fallbacks.add(
            signature, CachedFallback(str(fallback), cached_graph.reads(request))
        )
        raise
    except CacheableFallback as fallback:
        cached_graph.fallbacks.add(signature, CachedFallback(str(fallback)))
        raise
    return request.present(g, cached_graph, fetched)
