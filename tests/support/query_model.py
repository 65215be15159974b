"""Queries as data, so that the reference needs no parser. `str` of any part is its Cypher."""

from __future__ import annotations

import json
from dataclasses import dataclass, field


@dataclass
class Literal:
    value: object

    def __str__(self):
        return json.dumps(self.value, ensure_ascii=False)


@dataclass
class Parameter:
    name: str

    def __str__(self):
        return f"${self.name}"


@dataclass
class Variable:
    name: str

    def __str__(self):
        return self.name


@dataclass
class Property:
    variable: str
    key: str

    def __str__(self):
        return f"{self.variable}.{self.key}"


@dataclass
class HasLabel:
    variable: str
    label: str

    def __str__(self):
        return f"({self.variable}:{self.label})"


@dataclass
class ListOf:
    items: list

    def __str__(self):
        return f"[{_commas(self.items)}]"


@dataclass
class Unary:
    operator: str
    operand: object

    def __str__(self):
        if self.operator.startswith("IS"):
            return f"({self.operand} {self.operator})"
        return f"({self.operator} {self.operand})"


@dataclass
class Binary:
    left: object
    operator: str
    right: object

    def __str__(self):
        return f"({self.left} {self.operator} {self.right})"


@dataclass
class Function:
    name: str
    arguments: list

    def __str__(self):
        return f"{self.name}({_commas(self.arguments)})"


@dataclass
class Case:
    subject: object
    branches: list
    default: object

    def __str__(self):
        branches = "".join(f" WHEN {when} THEN {then}" for when, then in self.branches)
        return f"CASE{_after(' ', self.subject)}{branches}{_after(' ELSE ', self.default)} END"


@dataclass
class Aggregate:
    name: str
    argument: object = None
    distinct: bool = False

    def __str__(self):
        return f"{self.name}({'DISTINCT ' * self.distinct}{self.argument or '*'})"


@dataclass
class Hops:
    least: object = None
    most: object = None

    def __str__(self):
        return f"*{self.least or ''}..{self.most or ''}" if self.least or self.most else "*"


@dataclass
class Node:
    name: str = ""
    labels: list = field(default_factory=list)
    properties: dict = field(default_factory=dict)

    def __str__(self):
        return f"({':'.join([self.name, *self.labels])}{_map(self.properties)})"


@dataclass
class Relationship:
    direction: str
    """One of "->", "<-" and "-"."""
    types: list = field(default_factory=list)
    hops: Hops | None = None
    properties: dict = field(default_factory=dict)
    name: str = ""

    def __str__(self):
        types = _after(":", "|".join(self.types))
        line = f"-[{self.name}{types}{self.hops or ''}{_map(self.properties)}]-"
        return {"->": f"{line}>", "<-": f"<{line}", "-": line}[self.direction]


@dataclass
class Path:
    elements: list
    """Nodes and relationships by turns."""
    name: str = ""
    shortest: bool = False

    def __str__(self):
        chain = "".join(map(str, self.elements))
        chain = f"shortestPath({chain})" if self.shortest else chain
        return f"{self.name} = {chain}" if self.name else chain


@dataclass
class Match:
    paths: list
    where: object = None

    def __str__(self):
        return f"MATCH {_commas(self.paths)}{_after(' WHERE ', self.where)}"


@dataclass
class SortKey:
    expression: object
    descending: bool = False

    def __str__(self):
        return f"{self.expression}{' DESC' * self.descending}"


@dataclass
class Projection:
    """WITH, or RETURN if it is the last clause."""

    items: dict
    distinct: bool = False
    order: list = field(default_factory=list)
    skip: object = None
    limit: object = None
    where: object = None

    def __str__(self):
        items = [n if x == Variable(n) else f"{x} AS {n}" for n, x in self.items.items()]
        return "".join(
            [
                "DISTINCT " * self.distinct + _commas(items),
                _after(" ORDER BY ", _commas(self.order)),
                _after(" SKIP ", self.skip),
                _after(" LIMIT ", self.limit),
                _after(" WHERE ", self.where),
            ]
        )


@dataclass
class Query:
    clauses: list

    def __str__(self):
        *body, last = self.clauses
        lines = [str(clause) if isinstance(clause, Match) else f"WITH {clause}" for clause in body]
        return "\n".join([*lines, f"RETURN {last}"])


def _commas(parts):
    return ", ".join(map(str, parts))


def _after(prefix, part):
    return f"{prefix}{part}" if part else ""


def _map(properties):
    entries = _commas(f"{key}: {value}" for key, value in properties.items())
    return f" {{{entries}}}" if entries else ""
