"""The table with which include/floats.h converts between floats and decimal text."""

from __future__ import annotations

_EXPONENTS = range(-342, 325)
"""From reading 5e-324 as a whole number of 19 digits, to scaling it up to a whole number."""


def powers_of_ten() -> str:
    """C++ for the first 128 bits of each power, rounded up, as a high and a low word."""
    rows = []
    for exponent in _EXPONENTS:
        numerator, denominator = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
        # The shift leaves more than 128 bits in any quotient, and rounding up twice is as once.
        wide = -(-(numerator << 1280) // denominator)
        high, low = divmod(-(-wide >> wide.bit_length() - 128), 2**64)
        rows.append(f"{{{high:#x},{low:#x}}}")
    return (
        f"constexpr int FIRST_POWER = {_EXPONENTS.start};\n"
        f"TABLE u64 POWERS[][2] = {{{','.join(rows)}}};\n"
    )
