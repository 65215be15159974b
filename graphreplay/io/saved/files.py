"""The Arrow files of a save, with their checksums. They are read by mapping them into memory."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.threads import in_parallel

_BLOCK_BYTES = 1 << 22


class DamageError(Exception):
    pass


@dataclass(frozen=True)
class Files:
    folder: Path
    checksums: dict[str, str]

    def write(self, name: str, table: pa.Table) -> None:
        path, table = self.folder / name, table.unify_dictionaries().combine_chunks()
        with path.open("xb") as file:
            with pa.ipc.new_file(file, table.schema) as writer:
                writer.write_table(table)
            file.flush()
            os.fsync(file.fileno())
        self.checksums[name] = checksum(_mapped(path))

    def read(self, name: str) -> pa.Table:
        try:
            data = _mapped(self.folder / name)
        except FileNotFoundError:
            raise DamageError(f"{self.folder.name}/{name} is missing") from None
        if checksum(data) != self.checksums[name]:
            raise DamageError(f"{self.folder.name}/{name} has changed")
        return pa.ipc.open_file(data).read_all()


def array_of(column: pa.ChunkedArray) -> pa.Array:
    """Joining chunks would copy even a single one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def write_durably(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def checksum(data: Any) -> str:
    """The size, and the CRC of the CRCs of its blocks, which threads work out side by side."""
    view = memoryview(data)
    blocks = [view[at : at + _BLOCK_BYTES] for at in range(0, len(view), _BLOCK_BYTES)]
    crcs = np.array(in_parallel(zlib.crc32, blocks), "<u4")
    return f"{len(view)}:{zlib.crc32(crcs.tobytes()):08x}"


def _mapped(path: Path) -> pa.Buffer:
    with pa.memory_map(os.fspath(path)) as file:
        return file.read_buffer()
