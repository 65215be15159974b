"""Why a run stopped or failed. The prelude declares the same names to the kernels."""

from __future__ import annotations

from enum import IntEnum, IntFlag, auto


class Halt(IntFlag):
    OVERFLOWED = auto()
    """A buffer was too small."""
    CROWDED = auto()
    """A frontier stood for more work than its counter holds."""
    FAULTED = auto()
    CANCELLED = auto()
    EXHAUSTED = auto()
    """A bound on a device loop was reached."""


class Fault(IntEnum):
    INTEGER_OVERFLOW = auto()
    DIVISION_BY_ZERO = auto()
    NOT_A_NUMBER = auto()
    NOT_A_BOOLEAN = auto()
    NOT_A_STRING = auto()
    TIMESTAMP_RANGE = auto()
    BAD_ROW_COUNT = auto()
    BAD_HOP_COUNT = auto()
    BAD_SHORTEST_BOUND = auto()
    BAD_ARGUMENT = auto()
    ZERO_STEP = auto()
    LONG_RANGE = auto()
    BAD_PERCENTILE = auto()
    NOT_AN_INTEGER = auto()
    NEGATIVE_LENGTH = auto()
    BAD_PRECISION = auto()
    FLOAT_TO_BOOLEAN = auto()
    YEAR_RANGE = auto()
    DURATION_RANGE = auto()
    NO_SUCH_TIME = auto()
    BAD_FACTOR = auto()
    DECIMAL_OVERFLOW = auto()
    DECIMAL_BY_ZERO = auto()
    BOOLEAN_TO_FLOAT = auto()
    BAD_WEIGHT = auto()
    BAD_SETTING = auto()
    NULL_OPTION = auto()
    LOOP_LIMIT = auto()
    BAD_LATITUDE = auto()
    BAD_VECTOR = auto()
    ZERO_WEIGHT = auto()
    TOO_MANY_PATHS = auto()

    @property
    def message(self) -> str:
        return _MESSAGES[self]


_MESSAGES = {
    Fault.INTEGER_OVERFLOW: "integer overflow: a result does not fit in 64 bits",
    Fault.DIVISION_BY_ZERO: "an integer was divided by zero",
    Fault.NOT_A_NUMBER: "arithmetic or a function met a value that is not a number",
    Fault.NOT_A_BOOLEAN: "a condition met a value that is not a boolean",
    Fault.NOT_A_STRING: "a function that needs a string met a value that is not a string",
    Fault.TIMESTAMP_RANGE: "a timestamp outside the years 1678 to 2261 met one in nanoseconds",
    Fault.BAD_ROW_COUNT: "SKIP, LIMIT and path counts need integers, neither negative nor null",
    Fault.BAD_HOP_COUNT: "a path length must be an integer that is neither negative nor null",
    Fault.LONG_RANGE: "a range cannot have more than 2^30 items",
    Fault.BAD_ARGUMENT: "an expression over the parameters failed",
    Fault.ZERO_STEP: "the step of a range cannot be zero",
    Fault.BAD_PERCENTILE: "a percentile must be between 0.0 and 1.0",
    Fault.BAD_SHORTEST_BOUND: "the least length of a shortestPath must be 0 or 1",
    Fault.NOT_AN_INTEGER: "a function that needs an integer met another value",
    Fault.NEGATIVE_LENGTH: "left(), right() and substring() take no negative position or length",
    Fault.BAD_PRECISION: "the precision of round() cannot be negative",
    Fault.FLOAT_TO_BOOLEAN: "toBoolean() needs a boolean, a string or an integer, not a float",
    Fault.YEAR_RANGE: "a date falls outside the years 1 to 9999",
    Fault.DURATION_RANGE: "a duration has over 2^31 months or days, or 146,000 years of seconds",
    Fault.NO_SUCH_TIME: "a date or time was given parts that do not exist",
    Fault.BAD_FACTOR: "a duration met NaN or an infinity, or was divided by zero",
    Fault.DECIMAL_OVERFLOW: "decimal overflow: a result has more than 38 digits",
    Fault.DECIMAL_BY_ZERO: "% has no result, as a decimal was divided by zero",
    Fault.BOOLEAN_TO_FLOAT: "toFloat() needs a number or a string, not a boolean",
    Fault.BAD_LATITUDE: "a latitude must be from -90 to 90",
    Fault.BAD_VECTOR: "vectors need one length and finite numbers, and for a cosine not only 0",
    Fault.BAD_WEIGHT: "a weight must be finite, and not negative",
    Fault.BAD_SETTING: (
        "an option is out of range: none may be negative, "
        "damping must be at most 1, and samples above 0"
    ),
    Fault.ZERO_WEIGHT: "betweenness needs weights above 0, and none lost in rounding beside others",
    Fault.TOO_MANY_PATHS: "betweenness met more than 2^1000 shortest paths between two nodes",
    Fault.NULL_OPTION: "an option of a procedure is null, and has no default",
    Fault.LOOP_LIMIT: "a procedure's while_loop needed more iterations than its limit",
}
