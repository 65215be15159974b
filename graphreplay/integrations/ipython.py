"""`%load_ext graphreplay`."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from graphreplay.integrations.pygraphistry.switch import install, uninstall


def load_ipython_extension(shell: Any) -> None:
    """Add `%%cypher`, and turn transparent mode on if there is a PyGraphistry to speed up."""
    from graphreplay.display.magic import CypherMagics

    shell.register_magics(CypherMagics)
    if find_spec("graphistry"):
        install()


def unload_ipython_extension(shell: Any) -> None:
    """Remove `%%cypher`, and turn transparent mode off."""
    shell.magics_manager.magics["cell"].pop("cypher", None)
    uninstall()
