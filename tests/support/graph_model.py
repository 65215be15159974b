"""Small graphs as data: a schema that decides what is compiled, and rows that do not."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class NodeTable:
    labels: tuple
    keys: tuple
    columns: dict
    """The Python class of each property besides the key, "id"."""


@dataclass(frozen=True)
class EdgeTable:
    type: str
    source_label: str | None
    target_label: str | None
    joins: tuple
    """For each relationship, the numbers of the node tables that it leaves and enters."""
    columns: dict


@dataclass(frozen=True)
class Schema:
    nodes: list
    edges: list


@dataclass(frozen=True, eq=False)
class Node:
    table: int
    labels: tuple
    properties: dict

    def __repr__(self):
        return f"(:{':'.join(self.labels)} {self.properties})"


@dataclass(frozen=True, eq=False)
class Relationship:
    table: int
    type: str
    properties: dict
    source: Node
    target: Node

    def __repr__(self):
        source, target = (
            f"(:{':'.join(end.labels)} {end.properties['id']!r})"
            for end in (self.source, self.target)
        )
        return f"{source}-[:{self.type} {self.properties}]->{target}"


@dataclass(frozen=True)
class Graph:
    schema: Schema
    nodes: list
    relationships: list
