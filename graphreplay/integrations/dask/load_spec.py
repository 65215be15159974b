"""What a worker needs in order to load a replica, at any time and with the same rows."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed, delayed
from distributed import Client

from graphreplay.api.graph import Graph
from graphreplay.integrations.dask.digests import row_hashes
from graphreplay.io.composite_keys import column_names, key_name
from graphreplay.io.conversion import is_from
from graphreplay.io.files import Csv, is_file
from graphreplay.io.tables import Edges, InputTable, Nodes, read_table


@dataclass(frozen=True)
class LoadSpec:
    build: Callable[..., Graph]
    """It takes the tables."""
    tables: tuple[Any, ...]
    """A Delayed stands for a Dask frame, which the cluster holds as one table."""

    @property
    def needs_cluster(self) -> bool:
        return any(isinstance(table, Delayed) for table in self.tables)

    def fetched(self, client: Client) -> LoadSpec:
        return replace(self, tables=tuple(_fetched(table, client) for table in self.tables))

    def load(self) -> Graph:
        return self.build(*self.tables)


def of_tables(
    nodes: Sequence[Nodes], edges: Sequence[Edges], options: Mapping[str, Any], client: Client
) -> LoadSpec:
    tables: list[Any] = []
    bare: list[Any] = []
    for kind, specs in (("nodes", nodes), ("edges", edges)):
        for number, spec in enumerate(specs):
            if not isinstance(spec, Nodes | Edges):  # loading says what is wrong with it
                tables.append(None)
                bare.append(spec)
                continue
            keys = [spec.key] if isinstance(spec, Nodes) else [spec.source, spec.target]
            chosen = None if spec.properties is None else column_names(spec.properties)
            tables.append(_source(spec.table, f"Table {kind}[{number}]", keys, chosen, client))
            bare.append(replace(spec, table=None))
    return LoadSpec(partial(_described, bare, len(nodes), options), tuple(tables))


def of_frames(nodes: Any, edges: Any, options: Mapping[str, Any], client: Client) -> LoadSpec:
    node, *ends = (key_name(options[name]) for name in ("node", "source", "target"))
    tables = (
        _source(nodes, "The node table", [node], None, client),
        _source(edges, "The edge table", ends, None, client),
    )
    return LoadSpec(partial(Graph.from_frames, **options), tables)


def is_dask_frame(table: Any) -> bool:
    return is_from(table, "dask.dataframe", "DataFrame")


def _described(
    bare: list[Any], node_tables: int, options: Mapping[str, Any], *tables: Any
) -> Graph:
    pairs = zip(bare, tables, strict=True)
    specs = [spec if table is None else replace(spec, table=table) for spec, table in pairs]
    return Graph(specs[:node_tables], specs[node_tables:], **options)


def _source(
    table: Any, title: str, keys: list[str], chosen: Sequence[str] | None, client: Client
) -> Any:
    if isinstance(table, Csv):
        return replace(table, path=_absolute(table.path))
    if is_file(table):
        return _absolute(table)
    read = partial(
        read_table, title=title, keys=keys, names=chosen or (), no_others=chosen is not None
    )
    if not is_dask_frame(table):  # it is read here, as a stream or a relation cannot be pickled
        return None if table is None else read(table)
    (whole,) = table.repartition(npartitions=1).to_delayed()
    name = f"graphreplay-table-{uuid.uuid4().hex}"
    return client.persist(delayed(partial(_sorted_table, read, keys))(whole, dask_key_name=name))


def _absolute(path: str | os.PathLike[str]) -> str:
    """A worker has a working folder of its own."""
    return str(Path(path).expanduser().absolute()) if os.fspath(path) else ""


def _sorted_table(read: Callable[[Any], InputTable], keys: list[str], frame: Any) -> InputTable:
    """Sorted, because a frame that is lost and computed again may come back in another order."""
    table = read(frame)
    columns = [*map(table.keys, keys), pa.array(row_hashes(table.data))]
    names = [str(number) for number in range(len(columns))]
    order = pc.sort_indices(pa.table(columns, names), [(name, "ascending") for name in names])
    return table.take(order.to_numpy())


def _fetched(table: Any, client: Client) -> Any:
    return client.compute(table, sync=True) if isinstance(table, Delayed) else table
