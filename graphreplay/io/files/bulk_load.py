"""The bulk-load headers of Neo4j and Neptune, and what they declare."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.io.files.cells import (
    Cells,
)
from graphreplay.io.files.declared_types import NEPTUNE_DATE, TYPES, parse_map, split_lists


class FieldRole(Enum):
    ID = "ID"
    START_ID = "START_ID"
    END_ID = "END_ID"
    LABEL = "LABEL"
    TYPE = "TYPE"
    IGNORE = "IGNORE"


DEFAULT_NAMES = {FieldRole.ID: "id", FieldRole.START_ID: "src", FieldRole.END_ID: "dst"}
"""What a caller asks for who names no column of keys."""

_NEPTUNE = {
    "~id": FieldRole.ID,
    "~from": FieldRole.START_ID,
    "~to": FieldRole.END_ID,
    "~label": FieldRole.LABEL,
}
_OPTIONS = r"\s*(?P<options>\{.*\})?"
_ROLE = re.compile(
    rf"(?P<name>.*)(?<!\\):(?P<role>{'|'.join(FieldRole.__members__)})(?:\((?P<space>.*?)\))?{_OPTIONS}"
    r"(?::(?:int|long|string))?",
    re.IGNORECASE,
)
_TYPE = re.compile(
    rf"(?P<name>[^{{]+)(?<!\\):(?P<type>[a-z]\w*)(?:\((?P<cardinality>single|set)\))?"
    rf"(?P<list>\[\])?{_OPTIONS}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class HeaderField:
    written: str
    name: str
    """The column's name. If the field declares none, this is as it is written."""
    role: FieldRole | None = None
    type: str | None = None
    is_list: bool = False
    is_set: bool = False
    """Whether a list holds each item once."""
    id_space: str = ""
    """Empty for the global one."""
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def spellings(self) -> set[str]:
        """The names by which it may be asked for."""
        if self.role is None:
            return {self.name, self.written} if self.type else {self.name}
        suffix = f":{self.role.value}"
        default = DEFAULT_NAMES.get(self.role, suffix)
        own = self.written.partition(":")[0] or self.name
        return {self.name, self.written, own, suffix, own + suffix, default}


def colon_advice(one: HeaderField) -> str:
    escaped = one.written.replace("\\:", ":").replace(":", "\\:")
    return f"If the colon is part of the name, write {escaped} in the header."


def fields_of(cells: Sequence[str]) -> list[HeaderField]:
    """A colon may also be part of a name, as in `dc:title,dc:date` or `rdf:type`."""
    cells = [cell.strip() for cell in cells]
    if any(map(_is_system_column, cells)):
        fields = [_with_role(cell) or _with_type(cell) for cell in cells]
        if any(cell.lower() == "~from" for cell in cells):
            fields = [
                replace(f, role=FieldRole.TYPE) if f.role is FieldRole.LABEL else f for f in fields
            ]
        if any(cell.lower() in _NEPTUNE for cell in cells):
            fields = [replace(f, type=NEPTUNE_DATE) if f.type == "date" else f for f in fields]
            fields = [replace(f, is_set=True) for f in fields]  # its default cardinality
        return _numbered(fields)
    fields = [_with_type(cell) for cell in cells]
    uses = Counter(one.name for one in fields if one.type)
    prefixes = {f.name for f in fields if f.type and f.type not in TYPES and uses[f.name] > 1}
    fields = [_undeclared(one.written) if one.name in prefixes else one for one in fields]
    if not any(one.type in TYPES for one in fields):
        fields = [*map(_undeclared, cells)]
    return _numbered(fields)


def _is_system_column(cell: str) -> bool:
    found = _ROLE.fullmatch(cell)
    return (not found["name"] or found["role"].isupper()) if found else cell.lower() in _NEPTUNE


def _with_role(cell: str) -> HeaderField | None:
    if role := _NEPTUNE.get(cell.lower()):
        return HeaderField(cell, cell, role)
    if not (found := _ROLE.fullmatch(cell)):
        return None
    role, options = FieldRole(found["role"].upper()), parse_map(found["options"] or "{}") or {}
    name = found["name"].strip() if role is FieldRole.ID else ""
    type_ = options.get("id-type", "").lower().replace("integer", "long") or None
    return HeaderField(
        cell, name or cell, role, type_, id_space=found["space"] or "", options=options
    )


def _with_type(cell: str) -> HeaderField:
    if not (found := _TYPE.fullmatch(cell)):
        return _undeclared(cell)
    name, type_ = found["name"].strip().replace("\\:", ":"), found["type"].lower()
    options, is_list = parse_map(found["options"] or "{}") or {}, bool(found["list"])
    if type_ == "vector":
        type_, is_list = options.get("coordinatetype", "float").lower(), True
    is_set = (found["cardinality"] or "").lower() == "set"
    return HeaderField(cell, name, type=type_, is_list=is_list, is_set=is_set, options=options)


def _undeclared(cell: str) -> HeaderField:
    return HeaderField(cell, cell.replace("\\:", ":"))


def _numbered(fields: list[HeaderField]) -> list[HeaderField]:
    """Repeats of `a` are `a.1` and `a.2`, as in pandas."""
    taken, seen = {one.name for one in fields}, set()
    for place, one in enumerate(fields):
        if one.name and one.name in seen:
            name = next(new for n in count(1) if (new := f"{one.name}.{n}") not in taken)
            fields[place] = replace(one, name=name)
            taken.add(name)
        seen.add(one.name)
    return fields


@dataclass(frozen=True)
class Declarations:
    """What a bulk-load header says of a table's columns."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    """The column for a name that was asked for, as `code` is for `code:ID`."""
    typed: frozenset[str] = frozenset()
    hidden: frozenset[str] = frozenset()
    """Those that are no properties."""
    id_spaces: Mapping[str, str] = field(default_factory=dict)
    """For each column of keys. The global ID space is the empty string."""
    label_column: str | None = None
    type_column: str | None = None
    default_name: str | None = None
    """Neptune's label for a node, or type for an edge, that is given none."""

    def resolve(self, name: str) -> str:
        return self.aliases.get(name, name)


def declarations_of(
    fields: Mapping[str, HeaderField], aliases: Mapping[str, str], verbatim: set[str]
) -> Declarations:
    roles = {name: one.role for name, one in fields.items() if one.role}
    first = {role: name for name, role in reversed(roles.items())}
    has_label = any("label" in one.options for one in fields.values())
    label_column = first.get(FieldRole.LABEL, ":LABEL" if has_label else None)
    hidden = {name for name, role in roles.items() if role is not FieldRole.ID or name[0] == ":"}
    written = {one.written.lower() for one in fields.values()}
    return Declarations(
        aliases,
        typed=frozenset(name for name, one in fields.items() if one.type and name not in verbatim),
        hidden=frozenset(filter(None, (*hidden, label_column))),
        id_spaces={name: fields[name].id_space for name in roles if roles[name] in DEFAULT_NAMES},
        label_column=label_column,
        type_column=first.get(FieldRole.TYPE),
        default_name="edge" if "~from" in written else "vertex" if "~id" in written else None,
    )


def label_lists(fields: Mapping[str, HeaderField], columns: Mapping[str, Cells]) -> Cells:
    """A list for each row, from every :LABEL and from the option of `:ID{label:Person}`."""
    parts = [
        columns[name].fill_null("") for name, one in fields.items() if one.role is FieldRole.LABEL
    ]
    rows = len(next(iter(columns.values())))
    parts += [pa.repeat(f.options["label"], rows) for f in fields.values() if "label" in f.options]
    joined = pc.binary_join_element_wise(*parts, ";")
    return split_lists(pc.replace_substring_regex(joined, r"\s*;\s*", ";"))
