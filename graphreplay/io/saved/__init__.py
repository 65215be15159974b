"""A saved graph: a folder with a manifest, and a folder of Arrow files that it names.

docs/saving.md has the format. A save writes a new folder of files, and then replaces the manifest.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from graphreplay.common.errors import DataError
from graphreplay.io.composite_keys import CompositeKey
from graphreplay.io.frames import FrameSpec
from graphreplay.io.saved import indexes, tables
from graphreplay.io.saved.files import DamageError, Files, checksum, write_durably
from graphreplay.io.versions import check_version
from graphreplay.storage.assembly import assembled
from graphreplay.storage.memory import Memory
from graphreplay.storage.store import Store

MANIFEST, VERSION = "graph.json", 2

_FORMAT = "graphreplay saved graph"
_DATA = re.compile(r"data-[0-9a-f]{16}")


@dataclass(frozen=True)
class Saved:
    store: Store
    dangling: Literal["error", "drop"]
    frames: FrameSpec | None


def is_saved(path: Path) -> bool:
    """Or was meant to be. Users' manifests may be called graph.json too, so that is no sign."""
    return any(_DATA.fullmatch(own.name) for own in path.glob("data-*"))


def save(graph: Saved, folder: Path) -> None:
    tables.refuse_objects(graph.store)
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file, and a graph is saved as a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder, fcntl.LOCK_EX) as descriptor:
        _refuse_other_contents(folder)
        (data := folder / f"data-{secrets.token_hex(8)}").mkdir()
        try:
            write_durably(data / MANIFEST, json.dumps(_written(graph, data), indent=1).encode())
            with _locked(data, fcntl.LOCK_SH) as of_data:
                os.fsync(of_data)
            os.fsync(descriptor)
        except BaseException:
            shutil.rmtree(data, ignore_errors=True)
            raise
        (data / MANIFEST).replace(folder / MANIFEST)
        os.fsync(descriptor)
        for other in folder.iterdir():
            if _DATA.fullmatch(other.name) and other != data:
                shutil.rmtree(other, ignore_errors=True)


def _written(graph: Saved, data: Path) -> dict[str, Any]:
    files, frames = Files(data, {}), asdict(graph.frames) if graph.frames else {}
    contents = {
        "data": data.name,
        "dangling": graph.dangling,
        "frames": {field: tables.stored(value) for field, value in frames.items()} or None,
        **tables.write(graph.store, files),
        "indexes": indexes.write(graph.store, files),
        "files": files.checksums,
    }
    names = [*frames.values(), *(table.key for table in graph.store.nodes)]
    names += [name for table in graph.store.edges for name in table.end_names]
    # The oldest version that holds the graph, so that earlier releases open what they can.
    version = 2 if any(isinstance(name, CompositeKey) for name in names) else 1
    return {"format": _FORMAT, "version": version, "checksum": _digest(contents), "graph": contents}


def _digest(contents: object) -> str:
    return checksum(json.dumps(contents, sort_keys=True).encode())


def _refuse_other_contents(folder: Path) -> None:
    """A newer save, or a damaged one, is not replaced either: it may be all that its owner has."""
    if (folder / MANIFEST).exists():
        _contents(folder)
    elif not all(_DATA.fullmatch(path.name) for path in folder.iterdir()):
        raise DataError(f"{folder} is not empty, and is not a saved graph. Choose another folder.")


def open_saved(folder: Path, memory: Memory) -> Saved:
    with _locked(folder, fcntl.LOCK_SH):
        contents = _contents(folder)
        files = Files(folder / contents["data"], contents["files"])
        try:
            nodes, edges = tables.read(contents, files)
        except DamageError as error:
            raise DataError(f"The graph saved in {folder} is damaged: {error}.") from None
        nodes, edges = indexes.restored(nodes, edges, contents["indexes"], files, memory)
    frames = contents["frames"] and FrameSpec.of(**contents["frames"])
    return Saved(assembled(nodes, edges, memory), contents["dangling"], frames)


def _contents(folder: Path) -> Any:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise DataError(f"{folder} has no {MANIFEST}, so no save there has finished.") from None
    except ValueError as error:
        raise DataError(f"{path} is damaged, or is not of a saved graph: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise DataError(f"{path} is not the manifest of a saved graph.")
    check_version(path, manifest.get("version"), VERSION, DataError)
    if manifest.get("checksum") != _digest(manifest.get("graph")):
        raise DataError(f"The graph saved in {folder} is damaged: {MANIFEST} has changed.")
    return manifest["graph"]


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[int]:
    """Or one save could remove the files that another process is writing or opening."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield descriptor
    finally:
        os.close(descriptor)
