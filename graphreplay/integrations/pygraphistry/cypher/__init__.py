"""Cypher strings."""

from __future__ import annotations

from typing import Any

from graphreplay.integrations.pygraphistry.request import Declined, Plotter, Request


def read_cypher(g: Plotter, text: str, params: Any) -> Request:
    raise Declined("Cypher")
