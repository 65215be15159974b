"""Ladybug, where a node has one label, so that Post, Comment and Message need a choice of schema.

One table of messages is the quicker for some queries and two for others, so both are timed.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from graphreplay.bench.peers import LadybugDatabase
from graphreplay.bench.social.network import EdgeTable, Network, NodeTable
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.engines.base import Ask, Engine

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


class Ladybug(Engine):
    refusals = (RuntimeError,)

    def __init__(self, network: Network, memory: int, *, merged: bool) -> None:
        self._merged = merged
        self._database = LadybugDatabase(int(memory * _POOL_SHARE))
        self.version, self.settings = self._database.version, self._database.settings
        self._load_nodes(network.nodes)
        for type_ in dict.fromkeys(table.type for table in network.edges):
            self._load_edges(type_, [table for table in network.edges if table.type == type_])

    def texts(self, query: SuiteQuery) -> Sequence[str]:
        translate = for_one_table if self._merged else for_two_tables
        return [translate(text) for text in query.texts("ladybug")]

    def asker(self, text: str, settings: str, timeout: float) -> Ask:
        return self._database.asker(text, settings, timeout)

    def _name(self, table: NodeTable) -> str:
        return "Message" if self._merged and "Message" in table.labels else table.labels[0]

    def _load_nodes(self, tables: Sequence[NodeTable]) -> None:
        parts = defaultdict(list)
        for table in tables:
            name, data = self._name(table), table.data
            if name == "Message":
                data = data.append_column("isPost", pa.repeat("Post" in table.labels, len(table)))
            parts[name].append(data)
        for name, datas in parts.items():
            rows = pa.concat_tables(datas, promote_options="default")
            columns = ", ".join(f"{column.name} {_TYPES[column.type]}" for column in rows.schema)
            self._database.execute(f"CREATE NODE TABLE {name}({columns}, PRIMARY KEY(id))")
            self._database.execute(f"COPY {name} FROM $rows", rows=rows)

    def _load_edges(self, type_: str, tables: Sequence[EdgeTable]) -> None:
        parts = defaultdict(list)
        for table in tables:
            parts[self._name(table.source), self._name(table.target)].append(table)
        ends = [f"FROM {source} TO {target}" for source, target in parts]
        columns = [f"{name} INT64" for name in tables[0].properties]
        self._database.execute(f"CREATE REL TABLE {type_}({', '.join(ends + columns)})")
        for (source, target), alike in parts.items():
            copy = f"COPY {type_} FROM $rows (from='{source}', to='{target}')"
            self._database.execute(copy, rows=pa.concat_tables(table.keyed() for table in alike))


def for_two_tables(text: str) -> str:
    """To Ladybug, several labels mean any of them."""
    return text.replace(":Message", ":Post:Comment")


def for_one_table(text: str) -> str:
    """Post and Comment become a test of a flag, where the pattern does not imply them."""

    def flagged(found: re.Match[str]) -> str:
        entries = filter(None, [found[2], f"isPost: {str(found[1] == 'Post').lower()}"])
        return f":Message {{{', '.join(entries)}}}"

    return _KIND.sub(flagged, _IMPLIED.sub(r"\1\2:Message", text))
