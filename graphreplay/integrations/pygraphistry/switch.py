"""Turning transparent mode on and off. Importing this imports neither PyGraphistry nor pandas."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from graphreplay.capture.devices import open_backend
from graphreplay.errors import warn

TESTED_VERSIONS = ("0.61.2",)


@dataclass
class Report:
    """What has become of PyGraphistry's calls.

    Attributes:
        accelerated: How many were answered by graphreplay.
        fallbacks: How many were left to PyGraphistry.
        reasons: The fallbacks, counted by their reasons.
    """

    accelerated: int = 0
    fallbacks: int = 0
    reasons: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        lines = [f"  {count:,} x {reason}" for reason, count in self.reasons.most_common()]
        return "\n".join(
            [f"{self.accelerated:,} accelerated, {self.fallbacks:,} fell back", *lines]
        )

    def _count(self, reason: str | None) -> None:
        with _lock:
            if reason is None:
                self.accelerated += 1
            else:
                self.fallbacks += 1
                self.reasons[reason] += 1


@dataclass(frozen=True, eq=False)
class Settings:
    device: str
    wait: bool
    verify: bool
    installed: bool
    """Whether it lasts until `uninstall`, instead of for a block."""
    report: Report = field(default_factory=Report)


_lock = threading.RLock()
_active: list[Settings] = []
_originals: dict[str, Any] = {}
_warned_of: set[str] = set()


def install(*, device: str = "auto", wait: bool = False, verify: bool = False) -> Report:
    """Speed up PyGraphistry's `gfql`, `chain` and `hop` in all threads, until `uninstall`.

    Args:
        device: As in `Graph`.
        wait: Load and compile at a query's first call. By default PyGraphistry answers while
            that happens in the background.
        verify: Compare the frames with what was loaded at every call, which notices writes
            through a raw array.

    Returns:
        A report that counts calls as they happen. Installing again changes the settings and
        gives the same report.
    """
    with _lock:
        before = [settings for settings in _active if settings.installed]
        report = before[0].report if before else Report()
        _begin(Settings(device, wait, verify, True, report))
        _end(before)
    return report


def uninstall() -> None:
    """Undo `install`, and release the graphs that were loaded."""
    with _lock:
        _end([settings for settings in _active if settings.installed])
        if not _active and _warned_of:
            _module("mirror").forget()


@contextmanager
def accelerate(
    *, device: str = "auto", wait: bool = True, verify: bool = False
) -> Iterator[Report]:
    """Like `install`, for one block. By default it waits for the compiler."""
    _begin(settings := Settings(device, wait, verify, installed=False))
    try:
        yield settings.report
    finally:
        _end([settings])


def refresh(g: Any) -> None:
    """Load a PyGraphistry graph anew at its next call, as after a write through a raw array."""
    if not (hasattr(g, "_nodes") and hasattr(g, "_edges")):
        raise TypeError(f"refresh takes a PyGraphistry graph, not a {type(g).__name__}")
    _module("mirror").forget(g)


def _begin(settings: Settings) -> None:
    if settings.device != "auto":
        open_backend(settings.device)  # a device that is named must work
    with _lock:
        owner = _owner()
        if not _active:
            for name in ("gfql", "chain", "hop"):
                _originals[name] = original = getattr(owner, name)
                setattr(owner, name, _module("dispatch").stand_in(name, original, _active))
        _active.append(settings)


def _end(ended: list[Settings]) -> None:
    with _lock:
        for settings in ended:
            _active.remove(settings)
        while _originals and not _active:
            setattr(import_module(_OWNER).ComputeMixin, *_originals.popitem())


_OWNER = "graphistry.compute.ComputeMixin"


def _owner() -> Any:
    """The class from which PyGraphistry's graphs inherit the methods."""
    try:
        version = str(import_module("graphistry").__version__)
    except ModuleNotFoundError as error:
        advice = "Install it with: pip install graphistry"
        raise ImportError(f"transparent mode needs PyGraphistry. {advice}") from error
    if version not in _warned_of and version not in TESTED_VERSIONS:
        warn(
            f"graphreplay is untested with PyGraphistry {version}. "
            f"Accelerated calls answer as {TESTED_VERSIONS[-1]} does."
        )
    _warned_of.add(version)
    return import_module(_OWNER).ComputeMixin


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def _module(name: str) -> Any:
    return import_module(f"{__package__}.{name}")
