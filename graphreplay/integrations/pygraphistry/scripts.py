"""`python -m graphreplay script.py`: a script as Python would run it, in transparent mode."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from types import ModuleType

from graphreplay.common.errors import ResourceError
from graphreplay.integrations.pygraphistry.switch import install


def run_script(words: list[str]) -> None:
    """Not a Typer command, as that would take the script's own interrupts and exits for its own."""
    parser = argparse.ArgumentParser(
        prog="python -m graphreplay",
        description="Run a Python script with PyGraphistry's gfql, chain and hop accelerated.",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--wait", action="store_true", help="compile at a query's first call")
    parser.add_argument(
        "--verify",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="look for edits at every call",
    )
    parser.add_argument(
        "--allow-untested", action="store_true", help="accelerate any version of PyGraphistry"
    )
    parser.add_argument("--report", action="store_true", help="count the calls at the end")
    parser.add_argument("--record", metavar="LOG", help="log the calls, for graphreplay replay")
    parser.add_argument("script", nargs=argparse.PARSER, help="the script and its arguments")
    options = parser.parse_args(words)
    if not (script := Path(options.script[0])).is_file():
        parser.error(f"there is no script or command {options.script[0]!r}")
    try:
        report = install(
            device=options.device,
            wait=options.wait,
            verify=options.verify,
            record=options.record,
            allow_untested=options.allow_untested,
        )
    except (ImportError, OSError, ValueError, ResourceError) as error:
        parser.error(str(error))

    sys.argv[:], sys.path[0] = options.script, str(script.resolve().parent)
    # runpy would put our own module back before threads and exit handlers have finished.
    sys.modules["__main__"] = main = ModuleType("__main__")
    main.__file__ = path = str(script.absolute())
    try:
        exec(compile(script.read_bytes(), path, "exec", dont_inherit=True), vars(main))
    finally:
        if options.report:
            print(report, file=sys.stderr)
