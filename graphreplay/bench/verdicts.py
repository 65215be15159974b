"""How a benchmark's query ended."""

from enum import StrEnum


class Verdict(StrEnum):
    """When a contender's attempts at a query end differently, the first of these is reported."""

    OK = "ok"
    DIFFERENT = "DIFFERENT"
    TIMED_OUT = "timed out"
    OUT_OF_MEMORY = "no memory"
    CRASHED = "CRASHED"
    LEFT_OUT = "left out"
    REFUSED = "refused"
