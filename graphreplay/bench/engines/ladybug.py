"""Ladybug, where a node has one label, so that Post, Comment and Message need a choice of schema.

One table of messages is the quicker for some queries and two for others, so both are timed.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from graphreplay.bench.engines.base import EngineAdapter, TimedCall
from graphreplay.bench.generators import Dataset, EdgeList
from graphreplay.bench.hardware import thread_counts
from graphreplay.bench.network import NetworkEdges, NetworkNodes
from graphreplay.bench.workloads import Workload

_TYPES = {
    pa.bool_(): "BOOL",
    pa.int64(): "INT64",
    pa.string(): "STRING",
    pa.list_(pa.string()): "STRING[]",
}
_POOL_SHARE = 0.8
"""Of the memory limit. By default Ladybug takes this share of the machine's memory."""

_IMPLIED = re.compile(
    r":Comment(?=[^()]*\)\s*-\[:REPLY_OF[^]]*\]->)|:Post(?=[^()]*\)\s*<-\[:CONTAINER_OF)"
    r"|(<-\[:REPLY_OF\]-\(\w*):Comment|(CONTAINER_OF\]->\(\w*):Post"
)
"""A label that a relationship beside it makes certain."""
_KIND = re.compile(r":(Post|Comment)(?: \{([^}]*)\})?")


class LadybugAdapter(EngineAdapter):
    dialect = "ladybug"
    refusals = (RuntimeError,)

    def __init__(self, merged: bool) -> None:
        import ladybug

        self.versions = {"ladybug": ladybug.__version__}
        self._library, self._merged = ladybug, merged
        # Since 0.22 at least, `execute` keeps a prepared statement for each text and `prepare` is
        # deprecated. Either can be the faster.
        self._choices = {
            f"threads={threads}, {how}": (threads, prepares)
            for how, prepares in (("statement cache", False), ("prepare()", True))
            for threads in thread_counts()
        }
        self.settings = list(self._choices)

    def load(self, data: Dataset, memory: int) -> None:
        network = data.labelled() if isinstance(data, EdgeList) else data
        database = self._library.Database(":memory:", buffer_pool_size=int(memory * _POOL_SHARE))
        self._connections = {
            threads: self._library.Connection(database, num_threads=threads)
            for threads in thread_counts()
        }
        self._load_nodes(network.nodes)
        for type_ in dict.fromkeys(table.type for table in network.edges):
            self._load_edges(type_, [table for table in network.edges if table.type == type_])

    def texts(self, workload: Workload) -> Sequence[str]:
        translate = for_one_table if self._merged else for_two_tables
        return [translate(text) for text in super().texts(workload)]

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        threads, prepares = self._choices[settings]
        connection = self._connections[threads]
        connection.set_query_timeout(math.ceil(timeout * 1000))
        statement = connection.prepare(text) if prepares else text
        # For answers of this size, going through Arrow is many times slower.
        return TimedCall(lambda params: connection.execute(statement, params).get_all())

    def _execute(self, statement: str, **params: Any) -> None:
        self._connections[max(self._connections)].execute(statement, params)

    def _name(self, table: NetworkNodes) -> str:
        return "Message" if self._merged and "Message" in table.labels else table.labels[0]

    def _load_nodes(self, tables: Sequence[NetworkNodes]) -> None:
        parts = defaultdict(list)
        for table in tables:
            name, data = self._name(table), table.data
            if name == "Message":
                data = data.append_column("isPost", pa.repeat("Post" in table.labels, len(table)))
            parts[name].append(data)
        for name, datas in parts.items():
            rows = pa.concat_tables(datas, promote_options="default")
            columns = ", ".join(f"{column.name} {_TYPES[column.type]}" for column in rows.schema)
            self._execute(f"CREATE NODE TABLE {name}({columns}, PRIMARY KEY(id))")
            self._execute(f"COPY {name} FROM $rows", rows=rows)

    def _load_edges(self, type_: str, tables: Sequence[NetworkEdges]) -> None:
        parts = defaultdict(list)
        for table in tables:
            parts[self._name(table.source), self._name(table.target)].append(table)
        ends = [f"FROM {source} TO {target}" for source, target in parts]
        columns = [f"{name} INT64" for name in tables[0].properties]
        self._execute(f"CREATE REL TABLE {type_}({', '.join(ends + columns)})")
        for (source, target), alike in parts.items():
            copy = f"COPY {type_} FROM $rows (from='{source}', to='{target}')"
            self._execute(copy, rows=pa.concat_tables(table.keyed() for table in alike))


def for_two_tables(text: str) -> str:
    """To Ladybug, several labels mean any of them."""
    return text.replace(":Message", ":Post:Comment")


def for_one_table(text: str) -> str:
    """Post and Comment become a test of a flag, where the pattern does not imply them."""

    def flagged(found: re.Match[str]) -> str:
        entries = filter(None, [found[2], f"isPost: {str(found[1] == 'Post').lower()}"])
        return f":Message {{{', '.join(entries)}}}"

    return _KIND.sub(flagged, _IMPLIED.sub(r"\1\2:Message", text))
