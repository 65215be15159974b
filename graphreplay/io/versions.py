"""The version that a log or a manifest gives for its format."""

from __future__ import annotations

from pathlib import Path

from graphreplay.common import version as release


def check_version(path: Path, version: object, newest: int, error: type[Exception]) -> None:
    if type(version) is not int or version < 1:
        raise error(f"{path}: the version must be a whole number from 1, not {version!r}")
    if version > newest:
        raise error(
            f"{path} has format version {version}, and graphreplay {release.VERSION} "
            f"reads up to version {newest}. Upgrade graphreplay."
        )
