"""The releases of PyGraphistry with whose answers ours have been compared."""

from __future__ import annotations

import sys

TESTED = ("0.60.0", "0.61.2")
UNTESTED = "an untested version of PyGraphistry"


def installed() -> str:
    return str(sys.modules["graphistry"].__version__)
