"""The Python options that messages advise, as a command's user would give them."""

from __future__ import annotations

import json
import re
import shlex

_STRING = r'"(?:[^"\\]|\\.)*"'
_OPTION = re.compile(rf"Csv\(\.\.\., (\w+)=(\d+|{_STRING}|\[(?:{_STRING}|, )*\])\)")
_DROP = 'Pass dangling="drop"'
_ENDS, _KEY = "source= and target=", "key=, or node= in from_frames"
_LABELS = "with source_label and target_label"


def as_flags(message: str) -> str:
    message = message.replace(_DROP, "Give --dangling drop")
    message = message.replace(_ENDS, "--source and --target, or a manifest's source and target")
    message = message.replace(_KEY, "--key, or a manifest's key")
    return _OPTION.sub(_flag, message.replace(_LABELS, f"{_LABELS}, in a manifest"))


def as_fields(message: str) -> str:
    message = message.replace(_DROP, 'Set dangling = "drop" in the manifest')
    message = message.replace(_ENDS, "the manifest's fields source and target")
    message = message.replace(_KEY, "the manifest's field key")
    return _OPTION.sub(r"the manifest's field \1 = \2", message)


def _flag(found: re.Match[str]) -> str:
    name, value = found[1].replace("_", "-").replace("nulls", "null"), json.loads(found[2])
    word = ",".join(value) if isinstance(value, list) else str(value).replace("\t", "tab")
    return f"--{name} {shlex.quote(word)}"
