"""Running an update: its read query, and then its changes on the columns that this gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.api.statement import Params, PreparedStatement
from graphreplay.common import types
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.types import Entity, Kind
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.updates import Reading, id_of, readings, returning
from graphreplay.io.changes import changed
from graphreplay.io.changes.described import Changes, NewEdges
from graphreplay.results.exact import exact_columns
from graphreplay.results.result import data_of
from graphreplay.storage import layout
from graphreplay.storage.store import Store
from graphreplay.storage.subsets import Integers


class Updater:
    """One update on one graph. It keeps the plan of its read query."""

    def __init__(
        self, update: s.Update, prepare: Callable[[s.Statement], PreparedStatement], store: Store
    ) -> None:
        self._readings, self._store = readings(update), store
        entities = [variable for reading in self._readings for variable in reading.entities]
        read: list[s.Expression] = [*map(id_of, entities)]
        for reading in self._readings:
            read += [*reading.values.values(), *filter(None, [self._exists(reading)])]
        self._read, self._entities = prepare(returning(update, read)), entities
        self._of_entities = prepare(returning(update, [*entities, *read[len(entities) :]]))

    def _exists(self, reading: Reading) -> s.Expression | None:
        """Asking about a new type would warn that it matches nothing."""
        return reading.exists if any(t.type == reading.type for t in self._store.edges) else None

    def run(self, params: Params | None, timeout: float | None) -> Store:
        kinds = iter(self._kinds(params))
        arrays = [*map(layout.whole, exact_columns(data_of(self._read.run(params, timeout))))]
        ids, values = iter(arrays), iter(arrays[len(self._entities) :])
        changes = Changes()
        for reading in self._readings:
            own = [(next(kinds), next(ids).cast(pa.int64())) for _ in reading.entities]
            given = {name: next(values) for name in reading.values}
            exists = next(values) if self._exists(reading) else None
            if isinstance(reading.change, s.Create):
                changes.created.append(_new_edges(reading, own, given, exists))
            else:
                _add(changes, reading.change, *own[0], given)
        changes.created = [new for new in changes.created if len(new.sources)]
        return changed(self._store, changes)

    def _kinds(self, params: Params | None) -> list[Kind]:
        statement = self._of_entities
        columns = statement.bound(statement.types_of(statement.values_of(params))).output.columns
        values = [value for reading in self._readings for value in reading.values.values()]
        for column in columns[len(self._entities) :]:
            has_entity = any(isinstance(part, Entity) for part in types.parts_of(column.type))
            if has_entity and not types.has_form(column.type, types.Form.PROPERTIES):
                raise QueryError(
                    "a property cannot hold a node, a relationship or a path", values[0].span
                )
        kinds = []
        for variable, column in zip(self._entities, columns, strict=False):
            if not isinstance(column.type, Entity):
                problem = f"{variable.name!r} must be a node or a relationship, not a {column.type}"
                raise QueryError(problem, variable.span)
            kinds.append(column.type.kind)
        return kinds


def _add(
    changes: Changes, change: s.Change, kind: Kind, ids: pa.Array, given: dict[str, Any]
) -> None:
    """A null, as from an OPTIONAL MATCH, is passed over."""
    entities = ids.drop_null().to_numpy()
    if isinstance(change, s.SetProperty):
        values = given[change.name].filter(ids.is_valid()) if ids.null_count else given[change.name]
        changes.properties[kind, change.name].append((entities, values))
    elif isinstance(change, s.Delete):
        changes.deleted.append((kind, entities, change.detaches))
    elif isinstance(change, s.SetLabel) and kind is Kind.NODE:
        changes.labels.append((entities, change.label, change.is_added))
    else:
        raise QueryError("a relationship has no labels, and its type cannot change", change.span)


def _new_edges(
    reading: Reading, ends: list[tuple[Kind, pa.Array]], given: dict[str, pa.Array], exists: Any
) -> NewEdges:
    for variable, (kind, ids) in zip(reading.entities, ends, strict=True):
        if kind is not Kind.NODE or ids.null_count:
            raise QueryError(f"{variable.name!r} must be a node in every row", variable.span)
    sources, targets = (ids.to_numpy() for _, ids in ends)
    rows: Any = slice(None)
    if reading.exists:
        rows = _first_of_each(reading, sources, targets, given)
        rows = rows if exists is None else rows[~exists.to_numpy(zero_copy_only=False)[rows]]
        given = {name: values.take(rows) for name, values in given.items()}
    return NewEdges(reading.type, sources[rows], targets[rows], given)


def _first_of_each(
    reading: Reading, sources: Integers, targets: Integers, given: dict[str, pa.Array]
) -> Integers:
    """The rows of a MERGE that ask for different relationships."""
    for name, values in given.items():
        if values.null_count:
            raise QueryError(f"MERGE cannot take a null for {name!r}", reading.values[name].span)
    ends = np.sort([sources, targets], axis=0) if reading.is_undirected else (sources, targets)
    keys = {str(number): column for number, column in enumerate([*ends, *given.values()])}
    try:
        firsts = (
            pa.table({**keys, "row": np.arange(len(sources))})
            .group_by([*keys])
            .aggregate([("row", "min")])
        )
    except pa.ArrowNotImplementedError:
        message = "MERGE cannot compare lists, maps, mixed values or times with their own offsets"
        raise UnsupportedError(message, reading.change.span) from None
    return np.sort(firsts["row_min"].to_numpy())
