"""The Python options that messages advise, as a command's user would give them."""

from __future__ import annotations

import json
import re
import shlex

_STRING = r'"(?:[^"\\]|\\.)*"'
_OPTION = re.compile(rf"Csv\(\.\.\., (\w+)=(\d+|{_STRING}|\[(?:{_STRING}|, )*\])\)")
_DROP = 'Pass dangling="drop"'
_LABELS = "with source_label and target_label"


def as_flags(message: str) -> str:
    message = message.replace(_DROP, "Give --dangling drop")
    return _OPTION.sub(_flag, message.replace(_LABELS, f"{_LABELS}, in a manifest"))


def as_fields(message: str) -> str:
    message = message.replace(_DROP, 'Set dangling = "drop" in the manifest')
    return _OPTION.sub(r"the manifest's field \1 = \2", message)


def _flag(found: re.Match[str]) -> str:
    name, value = found[1].replace("_", "-").replace("nulls", "null"), json.loads(found[2])
    word = ",".join(value) if isinstance(value, list) else str(value).replace("\t", "tab")
    return f"--{name} {shlex.quote(word)}"
