"""Random queries on a graph that is large enough for the optimiser's rules, with their answers."""

from __future__ import annotations

import math
import operator
import random
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa

import graphreplay as gr
from support.large_matcher import Adjacency, Entity, Expression, Hop, Match, Matcher, Start

_NODES = {"A": 11_000, "B": 200}
_EDGES = {"P": 132_000, "Q": 6000, "R": 3000}
_DEGREES = {"P": 14, "Q": 6, "R": 1}
"""Roughly, of a node that a pattern has reached."""
_FIRST_DAY = date(2020, 1, 1)


@cache
def _tables():
    """P has enough rows for zone maps, Q has hubs, and R leads from an A to at most one B.

    There are nulls, NaNs, self-loops and parallel relationships. The floats add up exactly.
    """
    rng, everyone = np.random.default_rng(3), sum(_NODES.values())

    def columns(count, **more):
        floats = np.where(rng.random(count) < 0.01, math.nan, rng.integers(-40, 400, count) / 4)
        values = {
            "k": rng.integers(0, 40, count),
            "n": np.arange(count) // 3,
            "x": floats * rng.choice([1, 1, -1], count),
            "s": rng.choice(["", "é", "ab", "abc", "b", "long enough", "long enough too"], count),
            "price": [Decimal(n).scaleb(-2) for n in rng.integers(0, 2000, count).tolist()],
            "day": np.datetime64(_FIRST_DAY) + rng.integers(0, 2000, count),
        }
        nullable = {k: pa.array(v, mask=rng.random(count) < 0.03) for k, v in values.items()}
        return pa.table(more | nullable)

    def ends(count, reach, skew):
        sources, targets = (reach * rng.random((2, count)) ** skew).astype(int)
        targets[::50] = sources[::50]
        sources[1::50], targets[1::50] = sources[2::50], targets[2::50]
        return {"src": sources, "dst": targets}

    a, b, r = _NODES["A"], _NODES["B"], _EDGES["R"]
    return {
        "A": columns(a, id=np.arange(a)),
        "B": columns(b, id=np.arange(a, everyone)),
        "P": columns(_EDGES["P"], **ends(_EDGES["P"], a, 1.2)),
        "Q": columns(_EDGES["Q"], **ends(_EDGES["Q"], everyone, 2.2)),
        "R": columns(r, src=rng.permutation(a)[:r], dst=rng.integers(a, everyone, r)),
    }


def build(device, **options):
    nodes = [gr.Nodes(_tables()[label], label) for label in _NODES]
    edges = [gr.Edges(_tables()[type_], type_) for type_ in _EDGES]
    return gr.Graph(nodes, edges, device=device, **options)


@cache
def _adjacency():
    nodes = [Entity(label, row) for label in _NODES for row in _tables()[label].to_pylist()]
    rows = ((type_, row) for type_ in _EDGES for row in _tables()[type_].to_pylist())
    return Adjacency(nodes, ((nodes[r["src"]], Entity(t, r), nodes[r["dst"]]) for t, r in rows))


# Expressions


def _literal(value):
    text = f"date('{value}')" if isinstance(value, date) else repr(value).replace("None", "null")
    text = str(value) if isinstance(value, Decimal) else text
    return Expression(text, frozenset(), lambda row: value)


def _variable(name):
    return Expression(name, frozenset([name]), operator.itemgetter(name))


def _property(name, key):
    def value(row):
        return row[name] and row[name].properties[key]

    return Expression(f"{name}.{key}", frozenset([name]), value)


def _call(template, function, *arguments, takes_null=False):
    getters = [argument.value for argument in arguments]

    def value(row):
        values = [get(row) for get in getters]
        return function(*values) if takes_null or None not in values else None

    text = template.format(*(argument.text for argument in arguments))
    return Expression(text, frozenset().union(*(each.reads for each in arguments)), value)


_COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _compare(left, sign, right):
    return _call(f"{{}} {sign} {{}}", _COMPARISONS[sign], left, right)


def _connect(word, *parts):
    decisive = word == "OR"

    def outcome(*values):
        return decisive if decisive in values else None if None in values else not decisive

    return _call(f"({f' {word} '.join(['{}'] * len(parts))})", outcome, *parts, takes_null=True)


def _is_in(item, items):
    def outcome(value, values):
        if value is None:
            return None if values else False
        return (value == value and value in values) or (None if None in values else False)

    return _call("{} IN {}", outcome, item, items, takes_null=True)


# Results


def comparable(value):
    """Equal just for values that Cypher groups together, apart from the rounding of a mean."""
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else float(f"{value:.10g}")
    return value


def _rank(value):
    return (2, 0) if value is None else (1, 0) if value != value else (0, value)


def _median(values):
    return sorted(values)[(len(values) - 1) // 2] if values else None


_AGGREGATES = [
    ("count({})", "k x s", len),
    ("count(DISTINCT {})", "k n x s day", lambda values: len({*map(comparable, values)})),
    ("sum({})", "k n x price", sum),
    ("sum({})", "k", sum),
    ("sum(DISTINCT {})", "k", lambda values: sum({*values})),
    ("avg({})", "k n", lambda values: sum(values) / len(values) if values else None),
    ("min({})", "k s price day", lambda values: min(values, default=None)),
    ("max({})", "n s price day", lambda values: max(values, default=None)),
    ("size(collect({}))", "k s", len),
    ("percentileDisc({}, 0.5)", "k n", _median),
]


class Query:
    """A random query. It takes the parameters $k and $id, and has about `most_rows` matches."""

    def __init__(self, seed, most_rows=20_000):
        self._rng, self._most_rows = random.Random(seed), most_rows
        self._names = (f"{letter}{n or ''}" for n in range(9) for letter in "abcdefghpqrtuvw")
        self._nodes, self._edges, self._rows, self._collects = [], [], 1, False
        self._type = self._pick("P", "Q", "Q", None, None)
        self._clauses = [self._clause(n) for n in range(self._pick(1, 1, 1, 2, 2, 3))]
        self._keys, self._aggregates, self._order, self._page = [], [], [], None
        ending = self._ending()
        parts = ["MATCH (z:B) WHERE z.k < 3 WITH collect(z.n) AS ns"] * self._collects
        self.text = " ".join([*parts, *map(self._text_of, self._clauses), ending])
        self.is_ordered = bool(self._order)

    def answer(self, parameters, most_steps=400_000):
        """Its rows, as `comparable` gives them. Raises TooManyStepsError."""
        few = (n.properties for n in _adjacency().nodes[_NODES["A"] :])
        ns = [z["n"] for z in few if z["k"] in range(3) and z["n"] is not None]
        given = {f"${name}": value for name, value in parameters.items()} | {"ns": ns}
        matches = Matcher(_adjacency(), most_steps).rows(self._clauses, given)
        rows = [tuple(key.value(match) for key in self._keys) for match in matches]
        if self._is_grouped:
            groups = defaultdict(list, {} if self._keys else {(): []})
            for row, match in zip(rows, matches, strict=True):
                groups[comparable(row)].append(match)
            rows = [*map(self._row_of_group, groups.values())]
        for column, descends in reversed(self._order):
            rows.sort(key=lambda row, column=column: _rank(row[column]), reverse=descends)
        return [*map(comparable, rows[self._page or slice(None)])]

    def _row_of_group(self, matches):
        row = [key.value(matches[0]) for key in self._keys]
        for _, argument, reduce in self._aggregates:
            row.append(reduce([x for x in map(argument.value, matches) if x is not None]))
        return row

    def _pick(self, *choices):
        return self._rng.choice(choices)

    def _chance(self, probability):
        return self._rng.random() < probability

    # Patterns

    def _clause(self, position):
        clause = Match(is_optional=position > 0 and self._chance(0.4))
        rows_before, known = self._rows, {*self._nodes, *self._edges}
        if not position:
            self._start(clause)
        shape = self._pick("chain", "chain", "star", "cycle", "cycle", "join", "join")
        first = last = self._pick(*self._nodes)
        for _ in range(self._pick(0, 1) if shape == "join" else self._pick(1, 1, 2, 2, 3)):
            last = self._hop(clause, first if shape == "star" else last)
        if shape == "cycle":
            self._hop(clause, last, first)
        if shape == "join":
            joined = self._start(clause, joins=True)
            if self._chance(0.4):
                self._hop(clause, joined)
        for _ in range(self._pick(0, 0, 1, 1, 2)):
            clause.conditions.append(self._condition())
        clause.binds = [name for name in (*self._nodes, *self._edges) if name not in known]
        self._rows = max(self._rows, rows_before * clause.is_optional)
        return clause

    def _start(self, clause, joins=False):
        node, label, equal = next(self._names), self._pick("A", "A", "B", None), None
        size = _NODES.get(label, _NODES["A"])
        if joins:
            name, share = self._pick(
                *[("k", 40), ("s", 7), ("x", 700), ("n", 3000), ("price", 2000), ("day", 2000)]
            )
            if self._rows * size / share > self._most_rows:
                name, share = "n", 3000
            other = _property(self._entity(), "k" if name == "x" and self._chance(0.3) else name)
            if name in "kn" and self._chance(0.3):
                other = _call("{} % 50", lambda n: n % 50, other)
            equal, size = (name, other), size / share
        elif label != "B" and self._chance(0.25):
            equal, size = self._pick(
                (("id", _variable("$id")), 5),
                (("id", self._value("id")), 5),
                (("n", self._value("n")), 3),
                (("day", self._value("day")), 5),
                (("k", _variable("$k")), 300),
            )
        clause.steps.append(Start(node, label, equal))
        self._nodes.append(node)
        self._grow(clause, size, node)
        return node

    def _hop(self, clause, source, target=None):
        types = self._type if self._type and self._chance(0.8) else self._pick(*"PQQR", "QR", "PQR")
        direction, edge = self._pick("->", "->", "->", "<-", "-"), next(self._names)
        degree = sum(map(_DEGREES.get, types)) * (2 if direction == "-" else 1)
        label, lengths = None, None
        if self._rows * degree**2 < 10 * self._most_rows and self._chance(0.2):
            lengths, degree = self._pick(range(2), range(3), range(1, 3), range(2, 3)), degree**2
        else:
            self._edges.append(edge)
        if target:
            degree /= 100
        else:
            target, label = next(self._names), self._pick(None, None, "B" if types == "R" else "A")
            self._nodes.append(target)
        clause.steps.append(Hop(source, edge, types, direction, target, label, lengths))
        self._grow(clause, degree, target if lengths else self._pick(edge, edge, target))
        return target

    def _grow(self, clause, factor, newest):
        """A filter on the newest variable keeps the matches few."""
        self._rows *= factor
        if self._rows > self._most_rows:
            condition, share = self._selective(newest)
            clause.conditions.append(condition)
            self._rows *= share

    def _text_of(self, clause):
        """In another order than the matcher's, and with hops written from either end."""
        paths, conditions = [], [condition.text for condition in clause.conditions]
        for step in clause.steps:
            label = f":{step.label}" if step.label else ""
            if isinstance(step, Start):
                paths.append(f"({step.node}{label})")
                if step.equal:
                    conditions.append(f"{step.node}.{step.equal[0]} = {step.equal[1].text}")
                continue
            lengths = f"*{step.lengths[0]}..{step.lengths[-1]}" if step.lengths else ""
            line = f"-[{step.edge}:{'|'.join(step.types)}{lengths}]-"
            ends, direction = [f"({step.source})", f"({step.target}{label})"], step.direction
            if self._chance(0.3):
                ends, direction = ends[::-1], {"->": "<-", "<-": "->", "-": "-"}[direction]
            paths.append({"->": f"{line}>", "<-": f"<{line}", "-": line}[direction].join(ends))
        self._rng.shuffle(paths)
        self._rng.shuffle(conditions)
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return f"{'OPTIONAL ' * clause.is_optional}MATCH {', '.join(paths)}{where}"

    # Conditions

    def _entity(self):
        return self._pick(*self._nodes, *self._edges)

    def _value(self, name):
        number = self._rng.randrange(2000)
        values = {
            "id": number % self._pick(20, 2000),
            "k": number % 40,
            "n": number % 900,
            "x": number % 300 / 4,
            "s": self._pick("", "é", "ab", "long enough", "none"),
            "price": Decimal(number).scaleb(-2),
            "day": _FIRST_DAY + timedelta(number),
        }
        return _literal(values[name])

    def _list(self, name):
        items = [self._value(name).value({}) for _ in range(self._pick(1, 3, 7))]
        return _literal(items + [None] * self._chance(0.2))

    def _selective(self, entity):
        """A condition on `entity`, and about the share that passes."""
        k, n, s, x = (_property(entity, name) for name in "knsx")
        name = self._pick("n", "price", "day")
        return self._pick(
            (_compare(k, "=", self._pick(_variable("$k"), self._value("k"))), 0.03),
            (_compare(k, "<", _literal(4)), 0.1),
            (_compare(x, ">", _literal(85.5)), 0.1),
            (_compare(n, "<", _literal(self._pick(60, 300))), 0.05),
            (_compare(s, "=", self._value("s")), 0.15),
            (_is_in(k, self._list("k")), 0.1),
            (_compare(_property(entity, name), "=", self._value(name)), 0.001),
        )

    def _condition(self, depth=0):
        a, b, name = self._entity(), self._entity(), self._pick("k", "n", "x", "s", "price", "day")
        one, other = self._pick(*self._nodes), self._pick(*self._nodes)
        sign = self._pick(*_COMPARISONS)
        match self._rng.randrange(7 if depth else 12):
            case 0:
                return _compare(_property(a, name), sign, self._value(name))
            case 1:
                return _compare(_property(a, name), sign, _property(b, name))
            case 2:
                name = self._pick("k", "s", "x")
                return _is_in(_property(a, name), self._list(name))
            case 3:
                return _call("{} STARTS WITH {}", str.startswith, _property(a, "s"), _literal("a"))
            case 4:
                return _compare(_variable(one), "<>", _variable(other if other != one else a))
            case 5:
                self._collects = True
                return _is_in(_property(a, "k"), _variable("ns"))
            case 6:
                return _compare(self._count(one), self._pick(">", "="), _literal(self._pick(0, 1)))
            case 7:
                return _call("NOT ({})", operator.not_, self._condition(1))
            case 8:
                return _connect("OR", self._condition(1), self._condition(1))
            case 9:
                half = _call("100 / ({} + 1)", lambda k: 100 // (k + 1), _property(a, "k"))
                return _compare(half, ">", _literal(3))  # it could raise, for all the engine knows
        by_key = _compare(_property(one, "id"), "=", self._pick(_variable("$id"), _literal(0)))
        by_keys = _is_in(_property(other, "id"), self._list("id"))
        return _connect(
            "OR", by_key, self._pick(by_keys, _connect("AND", by_keys, self._condition(1)))
        )

    def _count(self, node):
        hop = Hop(node, "y", self._pick("Q", "R"), self._pick("->", "<-", "-"), "z")
        clause = Match([hop], [self._selective("z")[0]] if self._chance(0.3) else [])
        return Expression(
            f"COUNT {{ {self._text_of(clause)} }}",
            frozenset([node]),
            lambda row: len(row["matcher"].matches(clause, row)),
        )

    # RETURN

    def _column(self):
        if self._chance(0.4):
            return _property(self._pick(*self._nodes), "id")
        return _property(self._entity(), self._pick("s", "s", "k", "n", "x", "day", "price"))

    def _ending(self):
        kind = self._pick("count", "count", "aggregates", "aggregates", "distinct", "rows")
        self._is_grouped = kind != "rows"
        if kind in ("count", "aggregates"):
            self._keys = [self._column() for _ in range(self._pick(0, 0, 1, 1, 2))]
            self._aggregates = [("count(*)", _literal(1), len)] * (kind == "count")
        else:
            self._keys = [self._column() for _ in range(self._pick(1, 2, 3))]
        for _ in range(self._pick(1, 1, 2) if kind == "aggregates" else 0):
            template, names, reduce = self._pick(*_AGGREGATES)
            argument = _property(self._entity(), self._pick(*names.split()))
            self._aggregates.append((template.format(argument.text), argument, reduce))
        items = [key.text for key in self._keys] + [text for text, _, _ in self._aggregates]
        text = "RETURN " + "DISTINCT " * (kind == "distinct")
        text += ", ".join(f"{item} AS column{n}" for n, item in enumerate(items))
        if self._keys and self._chance(0.4):
            # All columns take part, so that rows which tie are equal.
            columns = self._rng.sample(range(len(items)), len(items))
            self._order = [(column, self._chance(0.5)) for column in columns]
            skip, limit = self._pick(0, 0, 5), self._pick(1, 10, 2000)
            self._page = slice(skip, skip + limit)
            keys = ", ".join(f"column{n}{' DESC' * descends}" for n, descends in self._order)
            text += f" ORDER BY {keys} SKIP {skip} LIMIT {limit}"
        return text
