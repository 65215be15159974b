"""A backtracking matcher for graphs of some 100,000 relationships. It shares nothing with the
engine. Nodes and relationships are `Entity`s, a row is a dict, and null is None."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field


class TooManyStepsError(Exception):
    """Trying every match would take too long."""


@dataclass(eq=False, slots=True)
class Entity:
    label: str
    """Or a relationship's type."""
    properties: dict


@dataclass(frozen=True)
class Expression:
    text: str
    reads: frozenset
    value: Callable
    """Of a row, which also has the parameters, and the matcher under "matcher"."""


@dataclass(frozen=True)
class Start:
    node: str
    label: str | None
    equal: tuple[str, Expression] | None = None
    """A property, and the value that it must have."""


@dataclass(frozen=True)
class Hop:
    source: str
    edge: str
    types: str
    """A letter for each."""
    direction: str
    """One of "->", "<-" and "-"."""
    target: str
    label: str | None = None
    lengths: range | None = None


@dataclass
class Match:
    steps: list = field(default_factory=list)
    conditions: list = field(default_factory=list)
    is_optional: bool = False
    binds: list = field(default_factory=list)


class Adjacency:
    def __init__(self, nodes, relationships):
        """Each of `relationships` is a source, a relationship and a target."""
        self.nodes, self.lists, self._indexes = nodes, defaultdict(list), {}
        for source, edge, target in relationships:
            self.lists[source, edge.label, "->"].append((edge, target))
            self.lists[target, edge.label, "<-"].append((edge, source))

    def neighbours(self, node, types, direction):
        for type_ in types:
            if direction != "<-":
                yield from self.lists.get((node, type_, "->"), ())
            if direction != "->":
                incoming = self.lists.get((node, type_, "<-"), ())
                yield from (each for each in incoming if direction == "<-" or each[1] is not node)

    def nodes_with(self, name, value):
        if name not in self._indexes:
            self._indexes[name] = defaultdict(list)
            for node in self.nodes:
                self._indexes[name][node.properties[name]].append(node)
        return [] if value is None or value != value else self._indexes[name].get(value, [])


class Matcher:
    """For one run of a query."""

    def __init__(self, adjacency, most_steps):
        self._adjacency, self._steps_left = adjacency, most_steps

    def rows(self, clauses, parameters):
        rows = [{**parameters, "matcher": self}]
        for clause in clauses:
            rows = [found for row in rows for found in self._joined(clause, row)]
        return rows

    def _joined(self, clause, row):
        found = self.matches(clause, row)
        return found if found or not clause.is_optional else [row | dict.fromkeys(clause.binds)]

    def matches(self, clause, row):
        """Each condition is tested as soon as all that it reads is bound."""
        partial, waiting, bound = [(row, ())], clause.conditions, set(row)
        for step in clause.steps:
            is_start = isinstance(step, Start)
            bound |= {step.node} if is_start else {step.edge, step.target}
            ready = [condition.value for condition in waiting if condition.reads <= bound]
            waiting = [condition for condition in waiting if not condition.reads <= bound]
            extend = self._start if is_start else self._hop
            extended = (each for before in partial for each in extend(step, *before))
            partial = [each for each in extended if all(test(each[0]) for test in ready)]
        return [found for found, _ in partial]

    def _start(self, start, row, used):
        nodes = self._adjacency.nodes
        if start.equal:
            name, value = start.equal
            nodes = self._adjacency.nodes_with(name, value.value(row))
        self._count_steps(len(nodes))
        return (({**row, start.node: n}, used) for n in nodes if start.label in (None, n.label))

    def _hop(self, hop, row, used):
        walks, lengths = [(row[hop.source], used)], hop.lengths or range(1, 2)
        for length in range(lengths.stop):
            if length:
                walks = [
                    (end, (*trail, edge))
                    for node, trail in walks
                    for edge, end in self._adjacency.neighbours(node, hop.types, hop.direction)
                    if edge not in trail
                ]
                self._count_steps(len(walks) + 1)
            for end, trail in walks if length in lengths else ():
                if end and row.get(hop.target, end) is end and hop.label in (None, end.label):
                    edge = None if hop.lengths else trail[-1]
                    yield {**row, hop.edge: edge, hop.target: end}, trail

    def _count_steps(self, steps):
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooManyStepsError
