"""Captured query shapes in memory, and compiled kernels on disk."""

from graphreplay.cache.control import CacheInfo, clear, info

__all__ = ["CacheInfo", "clear", "info"]
