"""The methods that replace PyGraphistry's: answer a call, or else pass it on untouched."""

from __future__ import annotations

import functools
import sys
import time
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import pandas as pd

from graphreplay.integrations.pygraphistry import versions
from graphreplay.integrations.pygraphistry.arguments import read_call
from graphreplay.integrations.pygraphistry.background import WORKER, Trial, calling
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.call_signatures import (
    CachedFallback,
    FallbackCache,
    signature_of,
)
from graphreplay.integrations.pygraphistry.calls import Arguments
from graphreplay.integrations.pygraphistry.cudf_graphs import CudfCachedGraph, is_cudf
from graphreplay.integrations.pygraphistry.graph_cache import cached_fallback, cached_graph_of
from graphreplay.integrations.pygraphistry.reduction import for_mixed_ids
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    ColumnNames,
    DataDependentFallback,
    Fallback,
    Plotter,
    Request,
    fault,
)
from graphreplay.integrations.pygraphistry.splitting import Outcome, Split
from graphreplay.integrations.pygraphistry.support import (
    is_indexed,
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

    def add(self, signature: Hashable, operands: list[Any], request: object) -> None:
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

_INTERRUPTED = "interrupted"
_DEPRECATED = "chain() is deprecated. Use gfql() instead for a unified API."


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
        if base and not calling.recorded:
            warnings.warn(_DEPRECATED, DeprecationWarning, stacklevel=2)
        if calling.inside or not (settings := tuple(active)):
            return (base or original)(g, *args, **kwargs)
        for each in settings:
            if each.recording and not calling.recorded:
                return recorded(settings, g, args, kwargs)
        calling.inside = True
        call = _Call(settings[-1])
        try:
            return call.run(name, g, args, kwargs, lambda h: (base or original)(h, *args, **kwargs))
        finally:
            calling.inside = False
            for each in settings:
                count_call(each.report, call.reason, call.seconds_saved)
            for trial in call.trials:  # only now, so that the call does not share the GIL with it
                WORKER.submit(trial)

    def recorded(
        settings: Sequence[Settings], g: Plotter, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Plotter:
        from graphreplay.integrations.pygraphistry.recording import record

        recordings = [each.recording for each in settings if each.recording]
        calling.recorded = True
        try:
            return record(recordings, name, g, args, kwargs, lambda: method(g, *args, **kwargs))
        finally:
            calling.recorded = False

    method.is_patched = True  # type: ignore[attr-defined]
    return method


class _Call:
    """One call by the user, with the parts that it may be split into."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.trials, self.seconds_saved = settings, list[Trial](), 0.0
        self.reason: str | None = _INTERRUPTED

    def run(
        self, name: str, g: Plotter, args: tuple[Any, ...], kwargs: Arguments, theirs: Method
    ) -> Plotter:
        answer = self._attempt(name, g, args, kwargs, theirs)
        return theirs(g) if answer is None else answer

    def _part(self, g: Plotter, steps: list[Any]) -> Outcome:
        return self._attempt("gfql", g, (steps,), {}, lambda h: h.gfql(steps)), self.reason

    def _attempt(
        self, name: str, g: Plotter, args: tuple[Any, ...], kwargs: Arguments, theirs: Method
    ) -> Plotter | None:
        """It leaves a reason unless the answer is ours. A trial gives PyGraphistry's."""
        try:
            settings = self._settings
            self.reason = why_unsupported(g) if settings.is_version_allowed else versions.UNTESTED
            if self.reason:
                return None
            operands: list[Any] = []
            signature: Any = signature_of(name, args, kwargs, operands)
            if signature and is_indexed(g):
                signature = signature, type(g._edges), getattr(g, "_gfql_index_policy", None)
            self.reason = _cached_reason(g, signature, settings)
            if self.reason:
                return None
            self.reason = _INTERRUPTED
            request = _read(name, g, args, kwargs, signature, operands)
            if isinstance(request, Split):
                answer, self.reason = request.answer(g, self._part)
                return answer
            class_ = CudfCachedGraph if is_cudf(g._edges) else CachedGraph
            verified = request if settings.verify else None
            cached_graph = cached_graph_of(g, settings.device, verified, class_)
            if cached_graph.has_mixed_ids:
                request = for_mixed_ids(request, theirs)
            if (answer := self._answer(g, cached_graph, request, signature)) is not None:
                self.reason = None
                return answer
            trial = Trial(g, cached_graph, request, theirs)
        except Exception as error:  # no fault of ours may break the user's call
            self.reason = str(error) if isinstance(error, Fallback) else fault(error)
            return None
        self.reason, answer = "compiling", trial.answer(g)
        self.trials.append(trial)
        return answer

    def _answer(
        self, g: Plotter, graph: CachedGraph, request: Request, signature: Hashable | None
    ) -> Plotter | None:
        """None if it must have a trial first."""
        verdict = graph.verdicts.get(request.shape) if graph.verdicts else None
        is_ready, wait = request.key in graph.ready, self._settings.wait
        if verdict and verdict.reason:
            raise Fallback(verdict.reason)
        if not (wait or is_ready or verdict):
            return None
        if not (wait or is_ready) and verdict and not verdict.is_worth_replanning:
            graph.verdicts, graph.is_successor = {}, False  # it is then like any new graph
            return None
        started = time.perf_counter()
        try:
            answer = graph.answer(g, request, None)
        except CacheableFallback as fallback:
            is_of_cells = isinstance(fallback, DataDependentFallback)
            columns = graph.reads(request) if is_of_cells else ColumnNames()
            graph.fallbacks.add(signature, CachedFallback(str(fallback), columns))
            raise
        finally:
            graph.ready.add(request.key)
        if verdict:
            self.seconds_saved += (saved := verdict.seconds - (time.perf_counter() - started))
            verdict.is_worth_replanning &= is_ready or saved > 0
        return answer if wait or verdict else None


def _cached_reason(g: Plotter, signature: Hashable | None, settings: Settings) -> str | None:
    if reason := cached_fallback(g, signature, settings.device, settings.verify):
        return reason
    return cached.reason if (cached := _PARSE_FALLBACKS.get(signature)) else None


def _read(
    name: str,
    g: Plotter,
    args: tuple[Any, ...],
    kwargs: Arguments,
    signature: Hashable | None,
    operands: list[Any],
) -> Request | Split:
    require_no_hooks(g)
    require_plain_frames(g)
    # Chains on other graphs are wrapped once they are parsed.
    is_cached = signature is not None and type(g._edges) is pd.DataFrame and not is_indexed(g)
    if is_cached and (known := _PARSED_CHAINS.get((signature, g._node), operands)):
        return known
    try:
        request = read_call(name, g, args, kwargs)
    except CacheableFallback as fallback:
        _PARSE_FALLBACKS.add(signature, CachedFallback(str(fallback)))
        raise
    if is_cached:
        _PARSED_CHAINS.add((signature, g._node), operands, request)
    return request
