"""Looking into a user's function: the line on which it failed, and the objects that it names."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from graphreplay.capture.control import LoopLimitError
from graphreplay.common.errors import ProcedureError, ResourceError

_LIBRARIES = {"graphreplay", "cupy", "cupyx", "cupy_backends", "numpy", "scipy", "contextlib"}
_BROKEN_CAPTURE = re.compile(
    "stream is capturing|during stream capture|StreamCapture|STREAM_CAPTURE"
)
"""CUDA and CuPy raise many kinds of exception for this, so only their words tell."""
_RECORDED = (
    "On a GPU a procedure is recorded once and then replayed without Python, so it cannot wait "
    "for the GPU, move data to or from the host, make an array whose size depends on data, or "
    "call cuBLAS, cuSPARSE or cuRAND through CuPy. "
    "Use graphreplay.capture.while_loop and cond for control flow, and xp.where in place of masks."
)


@contextmanager
def blaming(procedure: str) -> Iterator[None]:
    """Turn an exception into one that names the user's line."""
    try:
        yield
    except (ResourceError, MemoryError, LoopLimitError):
        raise
    except Exception as error:
        unrecordable = bool(_BROKEN_CAPTURE.search(str(error)))
        what = "cannot be recorded" if unrecordable else "failed"
        reason = error.args[0] if isinstance(error, KeyError) and error.args else error
        place, source = _line_of(error)
        details = [source, f"{type(error).__name__}: {reason}", _RECORDED * unrecordable]
        hint = "\n  ".join(filter(None, details))
        raise ProcedureError(f"procedure {procedure!r} {what}{place}", hint=hint) from error


def _line_of(error: Exception) -> tuple[str, str]:
    """The innermost line that belongs to no library of arrays, and its text."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    lines = traceback.extract_tb(error.__traceback__, len(frames))
    for frame, line in reversed(list(zip(frames, lines, strict=True))):
        if _is_users(frame.f_globals) and not line.filename.endswith((".pyx", ".pxi", ".pxd")):
            return f" at line {line.lineno} of {line.filename}", line.line or ""
    return "", ""


def held_by(function: Any) -> list[Any]:
    """The globals and closed-over values that a function names, and those of functions among them.

    A recording has their addresses, so they must outlive a new assignment to their names.
    """
    held, pending = {}, [function]
    while pending:
        if id(value := pending.pop()) in held:
            continue
        held[id(value)] = value
        if isinstance(value, partial):
            pending.append(value.func)
        elif isinstance(value, MethodType):
            pending.append(value.__func__)
        elif isinstance(call := vars(type(value)).get("__call__"), FunctionType):
            pending.append(call)
        elif isinstance(value, FunctionType) and _is_users(value.__globals__):
            pending += [value.__globals__.get(name) for name in _names(value.__code__)]
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # it has not been assigned yet
                    pending.append(cell.cell_contents)
    return list(held.values())


def _is_users(globals_: dict[str, Any]) -> bool:
    return globals_.get("__name__", "").partition(".")[0] not in _LIBRARIES


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
