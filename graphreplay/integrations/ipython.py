"""`%load_ext graphreplay`."""

from __future__ import annotations

from importlib.util import find_spec

from graphreplay.integrations.pygraphistry.switch import install, uninstall


def load_ipython_extension(shell: object) -> None:
    """Turn transparent mode on, if there is a PyGraphistry to speed up."""
    if find_spec("graphistry"):
        install()


def unload_ipython_extension(shell: object) -> None:
    """Turn transparent mode off."""
    uninstall()
