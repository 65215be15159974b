"""Random queries over the schemas of `random_schemas`."""

import contextlib
import itertools

from support import query_model as q
from support import reference
from support.random_expressions import SCALARS, Expressions
from support.random_schemas import TYPES
from support.strategies import fill

_OUTLINES = ["M", "M", "M", "MM", "MM", "MW", "MW", "MWM", "MWM", "MWW", "MWMW"]
"""The MATCH and WITH clauses before RETURN."""

_SHORTEST = "shortest"
_PATTERNS = [_SHORTEST, [0], [1], [1], [2], [2], [3], [1, 0], [1, 1], [2, 1]]
"""How many relationships each path of a MATCH has."""

_TRIALS, _DIFFERENT_ANSWERS = 10, 5


def random_query(rng, schema):
    """A query, and the values that each of its parameters may take.

    Most random queries match nothing, so they are drawn until one has answers that depend on the
    data. The outline and first pattern stay the same meanwhile, or only simple ones would pass.
    """
    outline, opening = rng.choice(_OUTLINES), rng.choice(_PATTERNS)
    while True:
        generator = _Queries(rng, schema)
        query = generator.query(outline, opening)
        if _has_varied_answers(rng, schema, query, generator.choices):
            return query, generator.choices


def _has_varied_answers(rng, schema, query, choices):
    answers = set()
    for trial in range(_TRIALS):
        if len(answers) + _TRIALS - trial < _DIFFERENT_ANSWERS:
            break
        parameters = {name: rng.choice(values) for name, values in choices.items()}
        with contextlib.suppress(reference.NoAnswerError):
            if ties := reference.answer(fill(schema, rng.choice), query, parameters):
                answers.add(repr(ties))
    return len(answers) >= _DIFFERENT_ANSWERS


class _Queries(Expressions):
    def __init__(self, rng, schema):
        super().__init__(rng)
        self.keys = [key for table in schema.nodes for key in table.keys]
        self.labels = [
            label for table in schema.nodes for _ in table.keys for label in table.labels
        ]
        self.numbers = itertools.count()
        self.outer = {}
        """The scope before the current MATCH."""

    def query(self, outline, opening):
        clauses = [self._match(opening)]
        for letter in outline[1:]:
            pattern = self.rng.choice(_PATTERNS)
            clauses.append(self._match(pattern) if letter == "M" else self._projection(final=False))
        return q.Query([*clauses, self._projection(final=True)])

    def _declare(self, kind):
        name = f"{kind[0]}{next(self.numbers)}"
        self.scope[name] = kind
        return name

    # MATCH

    def _match(self, pattern):
        self.outer = dict(self.scope)
        if pattern == _SHORTEST:
            paths = [self._shortest_path()]
            lengths = {paths[0].name: self.scope.pop(paths[0].name)}  # its WHERE may not use them
        else:
            paths, lengths = [self._path(size) for size in pattern], {}

        where = self.condition(2) if self.chance(0.7) else None
        if self.chance(0.25) and (nodes := self.named("node")):
            key = q.Property(self.rng.choice(nodes), "id")
            where = _both(q.Binary(key, "IN", self.list_of(self._keys())), where)
        elif not self.outer and self.chance(0.4):
            where = _both(self.parameter([True] * 9 + [None]), where)
        self.scope |= lengths
        return q.Match(paths, where)

    def _path(self, size):
        elements = [self._node(reuse=0.8)]
        for _ in range(size):
            elements += [self._relationship(), self._node(reuse=0.2)]
        return q.Path(elements, self._declare("path") if self.chance(0.25) else "")

    def _shortest_path(self):
        hops = q.Hops(self.given([1, 0], nullable=False), self._most())
        link = q.Relationship(self._direction(), self._types(), hops, self._properties())
        ends = self._node(reuse=0.8), self._node(reuse=0.3)
        return q.Path([ends[0], link, ends[1]], self._declare("path"), shortest=True)

    def _node(self, reuse):
        known = self.named("node")
        if known and self.chance(reuse):
            name = self.rng.choice(known)
        else:
            name = self._declare("node") if not known or self.chance(0.85) else ""
        labels = self.rng.choices(self.labels, k=self.rng.choice([0] * 7 + [1] * 4 + [2]))
        if self.chance(0.06 if known else 0.35):
            return q.Node(name, labels, {"id": self.given(self._keys())})
        return q.Node(name, labels, self._properties())

    def _keys(self):
        class_ = type(self.rng.choice(self.keys))
        return [key for key in self.keys if type(key) is class_] + [class_(99)]

    def _relationship(self):
        link = q.Relationship(self._direction(), self._types(), properties=self._properties())
        if self.chance(0.3):
            least = self.given([1, 0, 1, 2], nullable=False) if self.chance(0.7) else None
            link.hops = q.Hops(least, self._most())
            link.name = self._declare("hops") if self.chance(0.15) else ""
        elif self.chance(0.5):
            earlier = [name for name in self.named("relationship") if name in self.outer]
            if earlier and self.chance(0.3):
                link.name = self.rng.choice(earlier)
                del self.outer[link.name]  # a MATCH may name a relationship only once
            else:
                link.name = self._declare("relationship")
        return link

    def _direction(self):
        return self.rng.choice(["->", "<-", "-"])

    def _types(self):
        return self.rng.choice([[], [], ["R"], ["R"], ["R", "S"], self.rng.sample(TYPES, 2)])

    def _most(self):
        return self.given([2, 3, 1, 2, 4, 0], nullable=False) if self.chance(0.8) else None

    def _properties(self):
        if not self.chance(0.06):
            return {}
        key, kind = self.rng.choice([("b", "boolean"), ("b", "boolean"), ("n", "number")])
        earlier = [name for name, its in self.outer.items() if its in ("node", "relationship")]
        return {key: q.Property(self.rng.choice(earlier), key) if earlier else self.constant(kind)}

    # WITH and RETURN

    def _projection(self, final):
        rng, before = self.rng, self.scope
        style = rng.choice(["plain", "plain", "distinct", "aggregate", "aggregate"])
        entities = self.named("node", "relationship")
        carried = rng.sample(entities, min(len(entities), rng.randint(0, 1 if final else 2)))
        items = {name: q.Variable(name) for name in carried}
        kinds = {name: before[name] for name in carried}

        def add(expression, kind):
            name = f"v{next(self.numbers)}"
            items[name], kinds[name] = expression, kind

        count = rng.randint(0, 1) if style == "aggregate" else rng.randint(0 if items else 1, 3)
        for kind in rng.choices(SCALARS, k=count):
            add(self.value(kind, 2), kind)
        for _ in range(rng.randint(1, 3) if style == "aggregate" else 0):
            add(*self._aggregate())

        clause = q.Projection(items, distinct=style == "distinct")
        sliced = self.chance(0.35)
        self.scope = before | kinds if style == "plain" else kinds
        if self.chance(0.8 if sliced else 0.35):
            clause.order = self._order(kinds, total=not final)
        if sliced and (final or clause.order):
            clause.skip = self.given([1, 0, 2], nullable=False) if self.chance(0.4) else None
            if not clause.skip or self.chance(0.6):
                clause.limit = self.given([3, 1, 2, 5, 20, 0], nullable=False)
        self.scope = kinds
        if not final and self.chance(0.3):
            clause.where = self.condition(1)
        return clause

    def _aggregate(self):
        name, distinct = self.rng.choice(["count", "sum", "avg", "min", "max"]), self.chance(0.35)
        kind = self.rng.choice(["integer", "number"] if name in ("sum", "avg") else SCALARS)
        if name != "count":
            aggregate = q.Aggregate(name, self.value(kind, 1), distinct)
            return aggregate, "number" if name == "avg" else kind
        counted = [*map(q.Variable, self.named("node", "relationship")), self.value(kind, 1)]
        if self.chance(0.3):
            return q.Aggregate("count"), "integer"
        return q.Aggregate("count", self.rng.choice(counted), self.chance(0.6)), "integer"

    def _order(self, columns, total):
        """A total order leaves SKIP and LIMIT no choice that later clauses would see."""
        keys = [self.value(self.rng.choice(SCALARS), 1) for _ in range(self.rng.randint(1, 2))]
        for name, kind in columns.items() if total else ():
            if kind != "relationship":
                keys.append(q.Property(name, "id") if kind == "node" else q.Variable(name))
        return [q.SortKey(key, self.chance(0.4)) for key in keys]


def _both(left, right):
    return q.Binary(left, "AND", right) if right else left
