"""A brute-force evaluator of openCypher that shares nothing with the engine."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass

from support import query_model as q
from support.reference_values import BINARY, FUNCTIONS, UNARY, equal, identity, rank

_MOST_STEPS = 20_000


class NoAnswerError(Exception):
    """Cypher allows several answers here, or trying every match would take too long."""


@dataclass(frozen=True)
class Tie:
    """Rows that ORDER BY does not tell apart. Any `kept` of them come next, in any order."""

    rows: list
    kept: int


def answer(graph, query, parameters):
    """The rows of a query's answer, as a list of Ties."""
    evaluator, rows = _Evaluator(graph, parameters), [{}]
    *body, last = query.clauses
    for clause in body:
        run = evaluator.match if isinstance(clause, q.Match) else evaluator.carry
        rows = run(clause, rows)
    return [
        Tie([tuple(row.values()) for row in tie.rows], tie.kept)
        for tie in evaluator.project(last, rows)
    ]


class _Evaluator:
    """A row is a dict of variables. A path is the tuple of its relationships."""

    def __init__(self, graph, parameters):
        self.graph, self.parameters = graph, parameters
        self.steps = 0

    def value(self, expression, row):
        match expression:
            case None:
                return None
            case q.Literal(value):
                return value
            case q.Parameter(name):
                return self.parameters[name]
            case q.Variable(name):
                return row[name]
            case q.Property(variable, key):
                return row[variable].properties.get(key)
            case q.HasLabel(variable, label):
                return label in row[variable].labels
            case q.ListOf(items):
                return [self.value(item, row) for item in items]
            case q.Unary(operator, operand):
                return UNARY[operator](self.value(operand, row))
            case q.Binary(left, operator, right):
                return BINARY[operator](self.value(left, row), self.value(right, row))
            case q.Function(name, arguments):
                return FUNCTIONS[name](*(self.value(argument, row) for argument in arguments))
            case q.Case(subject, branches, default):
                for when, then in branches:
                    if self.holds(q.Binary(subject, "=", when) if subject else when, row):
                        return self.value(then, row)
                return self.value(default, row)
        raise TypeError(expression)

    def holds(self, condition, row):
        return condition is None or self.value(condition, row) is True

    # MATCH

    def match(self, clause, rows):
        found = (full for row in rows for full in self._paths(clause.paths, row, ()))
        return [row for row in found if self.holds(clause.where, row)]

    def _paths(self, paths, row, used):
        if not paths:
            yield row
            return
        path, *others = paths
        for start in self.graph.nodes:
            if (started := self._bind_node(path.elements[0], start, row)) is None:
                continue
            matches = self._chains(path.elements[1:], start, started, used)
            if path.shortest:
                matches = _shortest(matches, start, used)
            for extended, walked, _ in matches:
                named = {path.name: walked[len(used) :]} if path.name else {}
                yield from self._paths(others, extended | named, walked)

    def _chains(self, elements, node, row, used):
        """Each way to go on from `node`: its row, all relationships used, and its last node."""
        if not elements:
            yield row, used, node
            return
        pattern, next_node, *rest = elements
        hops = pattern.hops or q.Hops(q.Literal(1), q.Literal(1))
        least, most = self.value(hops.least or q.Literal(1), row), self.value(hops.most, row)
        for trail, end in self._trails(pattern, node, row, used, most):
            if len(trail) < least:
                continue
            bound = _bind(pattern.name, trail if pattern.hops else trail[0], row)
            if bound is not None and (bound := self._bind_node(next_node, end, bound)) is not None:
                yield from self._chains(rest, end, bound, used + trail)

    def _trails(self, pattern, node, row, used, most):
        self._count_step()
        yield (), node
        if most == 0:
            return
        for edge in self.graph.relationships:
            if edge.source is node and pattern.direction != "<-":
                far = edge.target
            elif edge.target is node and pattern.direction != "->":
                far = edge.source
            else:
                continue
            typed = not pattern.types or edge.type in pattern.types
            if typed and edge not in used and self._has_properties(pattern, edge, row):
                left = None if most is None else most - 1
                for trail, end in self._trails(pattern, far, row, (*used, edge), left):
                    yield (edge, *trail), end

    def _bind_node(self, pattern, node, row):
        self._count_step()
        if set(pattern.labels) <= set(node.labels) and self._has_properties(pattern, node, row):
            return _bind(pattern.name, node, row)
        return None

    def _has_properties(self, pattern, entity, row):
        return all(
            equal(entity.properties.get(key), self.value(value, row))
            for key, value in pattern.properties.items()
        )

    def _count_step(self):
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise NoAnswerError("too many matches")

    # WITH and RETURN

    def carry(self, clause, rows):
        kept = []
        for tie in self.project(clause, rows):
            different = {tuple(map(identity, row.values())) for row in tie.rows}
            if tie.kept < len(tie.rows) and len(different) > 1:
                raise NoAnswerError("SKIP or LIMIT chooses among tied rows")
            kept += tie.rows[: tie.kept]
        return [row for row in kept if self.holds(clause.where, row)]

    def project(self, clause, rows):
        if clause.distinct or any(isinstance(x, q.Aggregate) for x in clause.items.values()):
            scopes = self._group(clause.items, rows)
        else:
            scopes = [row | self._items(clause.items, row) for row in rows]

        ties = [scopes]
        for key in clause.order:
            ties = [part for tie in ties for part in self._split(tie, key)]

        first = self.value(clause.skip, {}) or 0
        last = first + self.value(clause.limit, {}) if clause.limit else len(scopes)
        result = []
        for tie, end in zip(ties, itertools.accumulate(map(len, ties)), strict=True):
            if (kept := min(end, last) - max(end - len(tie), first)) > 0:
                result.append(Tie([{n: row[n] for n in clause.items} for row in tie], kept))
        return result

    def _items(self, items, row):
        return {name: self.value(item, row) for name, item in items.items()}

    def _split(self, rows, key):
        by_rank = defaultdict(list)
        for row in rows:
            by_rank[rank(self.value(key.expression, row))].append(row)
        return [by_rank[place] for place in sorted(by_rank, reverse=key.descending)]

    def _group(self, items, rows):
        keys = {name: item for name, item in items.items() if not isinstance(item, q.Aggregate)}
        groups = defaultdict(list, {} if keys else {(): []})
        for row in rows:
            groups[tuple(map(rank, self._items(keys, row).values()))].append(row)
        return [
            {name: self._summarise(item, group) for name, item in items.items()}
            for group in groups.values()
        ]

    def _summarise(self, item, rows):
        if not isinstance(item, q.Aggregate):
            return _representative([self.value(item, row) for row in rows])
        if item.argument is None:
            return len(rows)
        values = [x for row in rows if (x := self.value(item.argument, row)) is not None]
        classes = defaultdict(list)
        for value in values:
            classes[rank(value)].append(value)
        if item.name == "count":
            return len(classes if item.distinct else values)
        if item.name in ("min", "max"):
            best = min if item.name == "min" else max
            return _representative(classes[best(classes)]) if values else None
        if item.distinct:
            values = [_representative(same) for same in classes.values()]
        if item.name == "sum":
            return sum(values)
        return sum(values) / len(values) if values else None


def _bind(name, entity, row):
    """The row with `name` standing for `entity`, or None if it stands for something else."""
    if not name:
        return row
    return row | {name: entity} if row.get(name, entity) is entity else None


def _shortest(matches, start, used):
    """One shortest match for each end. A trail that comes back to its start does not count."""
    best = {}
    for row, walked, end in sorted(matches, key=lambda match: len(match[1])):
        if end is not start or walked == used:
            best.setdefault(end, (row, walked, end))
    return best.values()


def _representative(equivalent):
    if len(set(map(type, equivalent))) > 1:
        raise NoAnswerError("either 1 or 1.0 may stand for both")
    return equivalent[0]
