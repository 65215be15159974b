"""The tables that headers need, worked out in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import groupby

_CASED = range(0x80, 0x1F000)
"""Past ASCII, the characters that may have another case."""
_BEFORE_SIGMA = (range(0x20000), range(0xE0000, 0xE1000))
"""The planes that hold cased letters, and the marks that casing looks past."""
_EXPONENTS = range(-342, 325)
"""From reading 5e-324 as a whole number of 19 digits, to scaling it up to a whole number."""


def powers_of_ten() -> str:
    """For floats.h: the first 128 bits of each power, rounded up, as a high and a low word."""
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


def case_tables() -> str:
    """Taken from Python, so that kernels and the host agree whatever its version of Unicode."""
    runs = [next(run) for plane in _BEFORE_SIGMA for _, run in groupby(plane, _role)]
    roles = _table("u32", "ROLES", (code << 2 | _role(code) for code in runs))
    return _mapping("LOWER", str.lower) + _mapping("UPPER", str.upper) + roles


def _mapping(name: str, convert: Callable[[str], str]) -> str:
    changed = {code: to for code in _CASED if (to := convert(chr(code))) != chr(code)}
    packed = (sum(ord(c) << 21 * place for place, c in enumerate(to)) for to in changed.values())
    return _table("u32", f"{name}_FROM", changed) + _table("u64", f"{name}_TO", packed)


def _role(code: int) -> int:
    """casing.h's Role. Python does not name these properties, but shows them by what it does."""
    sigma, final = "\N{GREEK CAPITAL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
    if (f"A{chr(code)}{sigma}").lower()[-1] != final:
        return 0
    return 1 if (chr(code) + sigma).lower()[-1] == final else 2


def _table(type_: str, name: str, values: Iterable[int]) -> str:
    return f"TABLE {type_} {name}[] = {{{','.join(map(str, values))}}};\n"
