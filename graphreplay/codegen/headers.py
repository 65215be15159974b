"""The headers of library functions. A query gets only those it calls, as they cost compile time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from importlib import resources
from itertools import groupby

_CASED = range(0x80, 0x1F000)
"""Past ASCII, the characters that may have another case."""
_BEFORE_SIGMA = (range(0x20000), range(0xE0000, 0xE1000))
"""The planes that hold cased letters, and the marks that casing looks past."""
_TABLES = "// Tables\n"


@cache
def optional_header(name: str) -> str:
    """C++ that needs only the prelude, on either platform."""
    text = (resources.files(__package__) / "include" / f"{name}.h").read_text("utf-8")
    return text.replace(_TABLES, _case_tables()) if name == "casing" else text


def _case_tables() -> str:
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
    return f"CASE_TABLE {type_} {name}[] = {{{','.join(map(str, values))}}};\n"
