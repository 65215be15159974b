"""Telling a file's format by its contents or its name, and unpacking it."""

from __future__ import annotations

import json
import re
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphreplay.common.errors import DataError


class GraphFormat(StrEnum):
    GRAPHML = "GraphML"
    GEXF = "GEXF"
    GML = "GML"
    NODE_LINK = "node-link JSON"
    MATRIX_MARKET = "Matrix Market"


_CODECS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY", "zstd": rb"\x28\xb5\x2f\xfd"}
_PACKED_SUFFIXES = (".gz", ".bz2", ".zst")
_XML_PROLOGUE = rb"(?:<[?!][^>]*>\s*)*+"
_GRAPHS = {
    GraphFormat.GRAPHML: (".graphml", _XML_PROLOGUE + rb"<graphml\b"),
    GraphFormat.GEXF: (".gexf", _XML_PROLOGUE + rb"<gexf\b"),
    GraphFormat.GML: (".gml", rb"(?:(?:Creator|Version|#)[^\n]*\n\s*)*+graph\s*\["),
    GraphFormat.MATRIX_MARKET: (".mtx", rb"%%?MatrixMarket"),
}
_START = rb"(?:\xef\xbb\xbf)?\s*"


def unpacked(path: Path) -> bytes:
    data = path.read_bytes()
    for codec, magic in _CODECS.items():
        if re.match(magic, data):
            return bytes(pa.CompressedInputStream(pa.BufferReader(data), codec).read())
    return data


def suffix_of(path: Path) -> str:
    """That of `edges.CSV.gz` is `.csv`."""
    is_packed = path.suffix.lower() in _PACKED_SUFFIXES
    return (Path(path.stem) if is_packed else path).suffix.lower()


def is_json(data: bytes, path: Path) -> bool:
    is_named_so = suffix_of(path) in (".json", ".jsonl", ".ndjson")
    return is_named_so or bool(re.match(_START + rb'\{\s*"[^"]*"\s*:', data))


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in data


def graph_format(data: bytes, path: Path) -> GraphFormat | None:
    """None unless the file holds a whole graph."""
    for format_, (suffix, start) in _GRAPHS.items():
        if suffix_of(path) == suffix or re.match(_START + start, data):
            return format_
    return GraphFormat.NODE_LINK if is_json(data, path) and _is_node_link(data) else None


def _is_node_link(data: bytes) -> bool:
    """A manifest has lists of nodes and edges too, but its nodes have no id."""
    try:
        document = json.loads(data) if b'"nodes"' in data else None
    except ValueError:
        return False
    match document:
        case {"nodes": list(), "links": list()} | {"nodes": list(), "edges": list(), "directed": _}:
            return True
        case {"nodes": [{"id": _}, *_], "edges": list()}:
            return True
    return False


def library(module: str, extra: str, title: str) -> Any:
    """The optional library that reads a format."""
    try:
        return import_module(module)
    except ImportError as error:
        name = module.partition(".")[0]
        raise DataError(
            f"{title} cannot be read without {name}. "
            f"Install the extra {extra!r}, or run: pip install {name}"
        ) from error
