"""Turning transparent mode on and off. Importing this imports neither PyGraphistry nor pandas."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphreplay.capture.devices import open_backend
from graphreplay.common.errors import warn
from graphreplay.integrations.pygraphistry import versions

if TYPE_CHECKING:
    from graphreplay.integrations.pygraphistry.recording import PlotterRecorder

LogPath = str | os.PathLike[str] | None


@dataclass
class Report:
    """What has become of PyGraphistry's calls.

    Attributes:
        accelerated: How many were answered by graphreplay.
        fallbacks: How many were left to PyGraphistry.
        reasons: The fallbacks, counted by their reasons.
        seconds_saved: For each accelerated call, the time that PyGraphistry took for the first
            of its shape, less its own. A shape that PyGraphistry never answered counts nothing.
    """

    accelerated: int = 0
    fallbacks: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    seconds_saved: float = 0.0

    def __str__(self) -> str:
        lines = [f"  {count:,} x {reason}" for reason, count in self.reasons.most_common()]
        saved = f", about {self.seconds_saved:,.2f} s saved" if self.seconds_saved else ""
        total = f"{self.accelerated:,} accelerated, {self.fallbacks:,} fell back{saved}"
        return "\n".join([total, *lines])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def count_call(report: Report, reason: str | None, seconds_saved: float) -> None:
    """`reason` is that of a fallback, or None for an accelerated call."""
    with _lock:
        report.seconds_saved += seconds_saved
        if reason is None:
            report.accelerated += 1
        else:
            report.fallbacks += 1
            report.reasons[reason] += 1


@dataclass(frozen=True, eq=False)
class Settings:
    device: str
    wait: bool
    verify: bool
    is_version_allowed: bool
    installed: bool
    """Whether it lasts until `uninstall`, instead of for a block."""
    report: Report = field(default_factory=Report)
    recording: PlotterRecorder | None = None


_lock = threading.RLock()
_active: list[Settings] = []
_originals: dict[str, Any] = {}
_warned_of: set[str] = set()


def install(
    *,
    device: str = "auto",
    wait: bool = False,
    verify: bool = True,
    record: LogPath = None,
    allow_untested: bool = False,
) -> Report:
    """Speed up PyGraphistry's `gfql`, `chain` and `hop` in all threads, until `uninstall`.

    Args:
        device: As in `Graph`.
        wait: Load and compile at a query's first call. By default PyGraphistry answers while
            that happens in the background, and keeps a shape on which we differ or are slower.
        verify: Compare the columns that a call reads with what was loaded. Without that, a frame
            that is edited in place needs `refresh`.
        record: Log every call to this new file, for `graphreplay replay`.
        allow_untested: Accelerate a version of PyGraphistry that graphreplay is not tested with,
            though its own answers may differ. By default all calls fall back there.

    Returns:
        A report that counts calls as they happen. Installing again changes the settings and
        gives the same report.
    """
    is_allowed = _check_version(allow_untested)
    with _lock:
        before = [settings for settings in _active if settings.installed]
        report = before[0].report if before else Report()
        _begin(Settings(device, wait, verify, is_allowed, True, report), record)
        _end(before)
    _close(before)
    return report


def uninstall() -> None:
    """Undo `install`, and release the graphs that were loaded."""
    with _lock:
        _end(ended := [settings for settings in _active if settings.installed])
        if not _active and f"{__package__}.graph_cache" in sys.modules:
            _module("graph_cache").forget()
    _close(ended)


@contextmanager
def accelerate(
    *,
    device: str = "auto",
    wait: bool = True,
    verify: bool = True,
    record: LogPath = None,
    allow_untested: bool = False,
) -> Iterator[Report]:
    """Like `install`, for one block. By default it waits for the compiler."""
    is_allowed = _check_version(allow_untested)
    settings = _begin(Settings(device, wait, verify, is_allowed, installed=False), record)
    try:
        yield settings.report
    finally:
        _end([settings])
        _close([settings])


def refresh(g: Any) -> None:
    """Load a PyGraphistry graph anew at its next call, as after an edit with `verify=False`."""
    if not (hasattr(g, "_nodes") and hasattr(g, "_edges")):
        raise TypeError(f"refresh takes a PyGraphistry graph, not a {type(g).__name__}")
    _module("graph_cache").forget(g)


def _begin(settings: Settings, record: LogPath) -> Settings:
    if settings.device != "auto":
        open_backend(settings.device)  # a device that is named must work
    with _lock:
        owner = import_module(_OWNER).ComputeMixin
        if record is not None:
            settings = replace(settings, recording=_recording(settings, Path(record)))
        if not _active:
            for name in ("gfql", "chain", "hop"):
                if original := getattr(owner, name, None):  # old versions have no `gfql`
                    _originals[name] = original
                    setattr(owner, name, _module("dispatch").patched(name, original, _active))
        _active.append(settings)
    return settings


def _recording(settings: Settings, path: Path) -> PlotterRecorder:
    """Installing again with the same log goes on with it."""
    for earlier in _active:
        goes_on = settings.installed and earlier.installed
        if goes_on and earlier.recording and earlier.recording.path == path.absolute():
            return earlier.recording
    recording: PlotterRecorder = _module("recording").PlotterRecorder(path, settings.device)
    atexit.register(recording.close)
    return recording


def _close(ended: list[Settings]) -> None:
    """Not under the lock, which the calls that a log waits for need."""
    for recording in filter(None, [settings.recording for settings in ended]):
        if all(settings.recording is not recording for settings in _active):
            atexit.unregister(recording.close)
            recording.close()


def _end(ended: list[Settings]) -> None:
    with _lock:
        for settings in ended:
            _active.remove(settings)
        while _originals and not _active:
            setattr(import_module(_OWNER).ComputeMixin, *_originals.popitem())


_OWNER = "graphistry.compute.ComputeMixin"
"""It has the class from which PyGraphistry's graphs inherit the methods."""


def _check_version(allow_untested: bool) -> bool:
    """Whether calls may be accelerated. The first time that they may not, it says why."""
    try:
        import_module("graphistry")
    except ModuleNotFoundError as error:
        advice = "Install it with: pip install graphistry"
        raise ImportError(f"transparent mode needs PyGraphistry. {advice}") from error
    if allow_untested or (version := versions.installed()) in versions.TESTED:
        return True
    if version not in _warned_of:
        _warned_of.add(version)
        warn(
            f"graphreplay is not tested with PyGraphistry {version}, so every call falls back to "
            f"it. Install graphistry {' or '.join(versions.TESTED)}, or pass allow_untested=True "
            f"(--allow-untested for a script) to get the answers of {versions.TESTED[-1]}."
        )
    return False


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def _module(name: str) -> Any:
    return import_module(f"{__package__}.{name}")
