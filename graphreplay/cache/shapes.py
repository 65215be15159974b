"""The bounded store of compiled query shapes in memory."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Collection, Hashable
from typing import Literal, NamedTuple, TypeVar


class Description(NamedTuple):
    """As in `ShapeInfo`."""

    plan: str
    kind: Literal["query", "batch", "tasks"]
    device: str


class CacheEntry:
    """A cached thing. A replay notes its use here directly, which takes no lock."""

    nbytes = 0
    hits = 0
    last_used = 0.0
    owners: Collection[object] = ()
    """What it is of no use without."""
    text: str | None = None
    """The first query that had this shape."""

    def describe(self) -> Description:
        raise NotImplementedError

    def users(self) -> list[object]:
        """What has run it, and is still there."""
        return []

    def close(self) -> None:
        """Let go of what it holds. Runs in progress keep what they need."""

    def renew_lock(self) -> None:
        """In a forked child, whose parent may have been compiling on another thread."""


K = TypeVar("K", bound=Hashable)
E = TypeVar("E", bound=CacheEntry)


class ShapeCache:
    """Evicts the least recently used entry while there are too many, or they are too large."""

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        self.max_entries, self.max_bytes = max_entries, max_bytes
        self.misses = self.evictions = self._past_hits = 0
        self.on_clear: list[Callable[[], None]] = []
        self._entries: dict[Hashable, CacheEntry] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def nbytes(self) -> int:
        return sum(entry.nbytes for entry in list(self._entries.values()))

    @property
    def hits(self) -> int:
        return self._past_hits + sum(entry.hits for entry in list(self._entries.values()))

    def items(self) -> list[tuple[Hashable, CacheEntry]]:
        return list(self._entries.items())

    def get(self, signature: K, create: Callable[[K], E]) -> E:
        """`create` runs under the lock, so it must leave compiling for later."""
        with self._lock:
            if (entry := self._entries.get(signature)) is None:
                entry = self._entries[signature] = create(signature)
            return entry  # type: ignore[return-value]

    def note_miss(self, grown: CacheEntry) -> None:
        """Make room after an entry has compiled something. That entry itself always stays."""
        with self._lock:
            self.misses += 1
            self.shrink(self.max_bytes, grown)

    def shrink(self, nbytes: int, kept: CacheEntry) -> None:
        with self._lock:
            while len(self) > self.max_entries or self.nbytes > nbytes:
                others = [item for item in self.items() if item[1] is not kept]
                if not others:
                    break
                self._drop(*min(others, key=lambda item: item[1].last_used))
                self.evictions += 1

    def release(self, owner: object) -> None:
        """Drop the entries of `owner`. It takes no lock, so that a finalizer may call it."""
        for signature, entry in self.items():
            if owner in entry.owners:
                self._drop(signature, entry)

    def release_used_only_by(self, user: object) -> None:
        for signature, entry in self.items():
            if entry.users() == [user]:
                self._drop(signature, entry)

    def _drop(self, signature: Hashable, entry: CacheEntry) -> None:
        if self._entries.pop(signature, None):
            self._past_hits += entry.hits
        entry.close()

    def renew_locks(self) -> None:
        self._lock = threading.RLock()
        for entry in list(self._entries.values()):
            entry.renew_lock()

    def clear(self) -> None:
        with self._lock:
            for entry in list(self._entries.values()):
                entry.close()
            self._entries.clear()
            self.misses = self.evictions = self._past_hits = 0
        for callback in self.on_clear:
            callback()


SHAPES = ShapeCache(max_entries=512, max_bytes=512 << 20)
os.register_at_fork(after_in_child=SHAPES.renew_locks)
