"""The query log, as a graph's listener. `Graph.record` reaches it through `common/hooks.py`."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from graphreplay.api.graph import Graph, listener_slot
from graphreplay.querylog.calls import HANDLERS
from graphreplay.querylog.recorder import Recorder, held, is_in_logged_call

_attaching = threading.Lock()
_signature = cache(inspect.signature)


class _Logs(list[Recorder]):
    """Those that are recording one graph."""

    def around(self, method: Callable[..., Any], target: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Within a logged call nothing more is logged, as its replay will make the inner calls too.
        with held(() if is_in_logged_call() else tuple(self)) as recorders:
            if not recorders:
                return method(target, *args, **kwargs)
            bound = _signature(method).bind(target, *args, **kwargs)
            bound.apply_defaults()
            return HANDLERS[method.__qualname__](recorders, *bound.args, **bound.kwargs)


@contextmanager
def recording(graph: Graph, path: str | os.PathLike[str]) -> Iterator[None]:
    slot, recorder = listener_slot(graph), Recorder(path, graph.device)
    with _attaching:
        logs = slot.listener = slot.listener if isinstance(slot.listener, _Logs) else _Logs()
        logs.append(recorder)
    try:
        yield
    finally:
        with _attaching:
            logs.remove(recorder)
            slot.listener = logs or None
        recorder.close()
