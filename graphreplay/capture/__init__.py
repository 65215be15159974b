"""A Program becomes something to launch: a CUDA Graph, stepped launches, or a CPU function.

`while_loop` and `cond` give users' procedures the same control flow on the device. Nothing else
in this package is public.
"""

from graphreplay.capture.control import cond, while_loop

__all__ = ["cond", "while_loop"]
