"""Earlier releases of `regex` cannot be trusted with backreferences, so `re` runs those."""

from importlib import metadata

import pytest

from graphreplay.functions.timed_regex import SOUND_BACKREFERENCES

_INSTALLED = tuple(map(int, metadata.version("regex").split(".")[:3]))
needs_backreferences = pytest.mark.skipif(
    _INSTALLED < SOUND_BACKREFERENCES, reason="with this regex, no timeout stops a backreference"
)
