"""Random chains of clauses with subqueries nested in them, for the graphs of worked_queries.

Every piece is built as its text together with the Python that evaluates it. A row is a dict that
holds the parameters too. A variable's first letter is its type: node, integer, or list of integers.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from support.worked_queries import GRAPHS, AnyOrder, Node, equal, grouped, known, less, row_count


class Piece(NamedTuple):
    """An expression runs on a row, and a clause on a list of rows."""

    text: str
    run: Callable


def random_pipeline(rng):
    """A query for `worked_queries.check`, neither trivial nor slow to compile or to compare."""
    while True:
        text, _, _ = query = _pipeline(rng)
        if 170 < len(text) < 450 and GRAPHS <= row_count(query) <= 100 * GRAPHS:
            return query


def _pipeline(rng):
    body, scope = _Writer(rng).chain(["n"], depth=2, length=rng.randint(2, 3))

    def rows(nodes, k, n):
        start = [{"$k": k, "$n": n, "$nodes": nodes, "n": node} for node in nodes]
        return [_values(row, scope) for row in body.run(start)]

    return f"MATCH (n) {body.text} RETURN {', '.join(scope)}", rows, AnyOrder


def _values(row, names):
    return tuple(row[name] for name in names)


def _parameters(row):
    return {name: value for name, value in row.items() if name.startswith("$")}


def _rank(value):
    if isinstance(value, tuple):
        return False, tuple(map(_rank, value))
    return value is None, value.id if isinstance(value, Node) else value


def _ordered(scope):
    """An ORDER BY that leaves only equal rows tied."""
    keys = ", ".join(f"{name}.id" if name[0] == "n" else name for name in scope)
    return Piece(keys, lambda rows: sorted(rows, key=lambda row: _rank(_values(row, scope))))


def _for_each(text, name, values):
    return Piece(text, lambda rows: [row | {name: x} for row in rows for x in values(row)])


class _Writer:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count()

    def fresh(self, kind):
        return f"{kind}{next(self.numbers)}"

    def pick(self, scope, kind):
        names = [name for name in scope if name[0] == kind]
        return self.rng.choice(names + names[-1:]) if names else None

    def some(self, scope, least):
        return self.rng.sample(scope, self.rng.randint(least, min(2, len(scope))))

    # Expressions

    def integer(self, scope, depth):
        roll, node, number = self.rng.random(), self.pick(scope, "n"), self.pick(scope, "i")
        if depth and roll < 0.25:
            body, _ = self.subquery(scope, depth)
            return Piece(f"COUNT {{ {body.text} RETURN 1 }}", lambda row: len(body.run([row])))
        if roll < 0.45 and (items := self.pick(scope, "l")):
            return Piece(f"{items}[-1]", lambda row: row[items][-1] if row[items] else None)
        if number and roll < 0.7:
            return Piece(number, lambda row: row[number])
        if node and roll > 0.9:  # on the host
            return Piece(
                f"size(keys(coalesce({node}, 0)))",
                lambda row: row[node] and 1 + len(known([row[node].x, row[node].s])),
            )
        if node:
            return Piece(f"{node}.x", lambda row: row[node] and row[node].x)
        return Piece("$n", lambda row: row["$n"])

    def integers(self, scope, depth):
        roll = self.rng.random()
        if roll < 0.5 and (items := self.pick(scope, "l")):
            return Piece(items, lambda row: row[items])
        if depth and roll < 0.6:
            body, inner = self.subquery(scope, depth)
            item, name = self.integer(inner, 0), self.fresh("i")
            return Piece(
                f"COLLECT {{ {body.text} RETURN {item.text} AS {name} ORDER BY {name} }}",
                lambda row: tuple(sorted(map(item.run, body.run([row])), key=_rank)),
            )
        first, name = self.integer(scope, 0), self.fresh("i")
        keep = self.condition([*scope, name], depth)
        return Piece(
            f"[{name} IN [{first.text}, $n, 1] WHERE {keep.text}]",
            lambda row: tuple(
                x for x in (first.run(row), row["$n"], 1) if keep.run(row | {name: x})
            ),
        )

    def condition(self, scope, depth):
        """Null is given as False, so only what cannot be null is negated."""
        roll = self.rng.random()
        if depth and roll < 0.3:
            body, _ = self.subquery(scope, depth)
            wanted = self.rng.random() < 0.6
            text = f"{'' if wanted else 'NOT '}EXISTS {{ {body.text} RETURN 1 }}"
            return Piece(text, lambda row: bool(body.run([row])) == wanted)
        a, b = self.integer(scope, depth), self.integer(scope, 0)
        if roll < 0.7:
            return Piece(f"{a.text} < $n", lambda row: less(a.run(row), row["$n"]))
        return Piece(
            f"({a.text} IS NULL OR {b.text} > 0)",
            lambda row: a.run(row) is None or less(0, b.run(row)),
        )

    # Clauses, which come with the scope after them

    def chain(self, scope, depth, length, first=None):
        kinds = [self.match, self.unwind, self.extend, self.distinct, self.top, self.aggregate]
        kinds += [self.match, self.call, self.call] if depth else []
        clauses = []
        for write in [*([first] if first else []), *self.rng.choices(kinds, k=length)]:
            clause, scope = write(scope, depth)
            clauses.append(clause)

        def run(rows):
            given = _parameters(rows[0])
            for clause in clauses:
                rows = [given | row for row in clause.run(rows)]
            return rows

        return Piece(" ".join(clause.text for clause in clauses), run), scope

    def subquery(self, scope, depth):
        return self.chain(scope, depth - 1, self.rng.randint(0, 2), first=self.match)

    def match(self, scope, depth):
        start, end = self.pick(scope, "n"), self.fresh("n")
        if start and self.rng.random() < 0.8:
            pattern, ends = self.hop(start, end)
        else:
            key = self.integer(scope, 0)
            pattern = f"({end} {{x: {key.text}}})"

            def ends(row):
                return [node for node in row["$nodes"] if equal(node.x, key.run(row))]

        scope = [*scope, end]
        optional = self.rng.random() < 0.4
        keep = self.condition(scope, depth) if self.rng.random() < 0.5 else None

        def values(row):
            found = [node for node in ends(row) if not keep or keep.run(row | {end: node})]
            return found or [None] * optional

        text = f"{'OPTIONAL ' * optional}MATCH {pattern}{f' WHERE {keep.text}' if keep else ''}"
        return _for_each(text, end, values), scope

    def hop(self, start, end):
        arrow, type_ = self.rng.choice([("->", "E"), ("<-", "E"), ("-", "F"), ("->", "F")])
        least, most = self.rng.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 2)])
        link = f"[:{type_}]" if least == most else f"[:{type_}*{least}..{most}]"
        link = f"<-{link}-" if arrow == "<-" else f"-{link}{arrow}"

        def ends(row):
            return (
                [p.end for p in row[start].trails(least, most, arrow, type_)] if row[start] else []
            )

        return f"({start}){link}({end})", ends

    def unwind(self, scope, depth):
        items, name = self.integers(scope, depth), self.fresh("i")
        return _for_each(f"UNWIND {items.text} AS {name}", name, items.run), [*scope, name]

    def extend(self, scope, depth):
        kind, write = self.rng.choice([("i", self.integer), ("l", self.integers)])
        value, name = write(scope, depth), self.fresh(kind)
        text = f"WITH {', '.join(scope)}, {value.text} AS {name}"
        return _for_each(text, name, lambda row: [value.run(row)]), [*scope, name]

    def distinct(self, scope, depth):
        kept = self.some(scope, 1)

        def run(rows):
            return {_values(row, kept): row for row in rows}.values()

        return Piece(f"WITH DISTINCT {', '.join(kept)}", run), kept

    def top(self, scope, depth):
        order, skip = _ordered(scope[::-1]), self.rng.choice([0, 0, 1])
        keep = self.condition(scope, depth) if self.rng.random() < 0.3 else None

        def run(rows):
            kept = rows and order.run(rows)[skip:][: rows[0]["$n"] + 1]
            return [row for row in kept if not keep or keep.run(row)]

        text = f"WITH {', '.join(scope)} ORDER BY {order.text} {'SKIP 1 ' * skip}LIMIT $n + 1"
        return Piece(text + (f" WHERE {keep.text}" if keep else ""), run), scope

    def aggregate(self, scope, depth):
        keys, value, order = self.some(scope, 0), self.integer(scope, depth), _ordered(scope)
        function, kind, fold = self.rng.choice(
            [
                ("sum(", "i", sum),
                ("count(DISTINCT ", "i", lambda xs: len(set(xs))),
                ("max(", "i", lambda xs: max(xs, default=None)),
                ("collect(", "l", tuple),
                ("collect(DISTINCT ", "l", lambda xs: tuple(dict.fromkeys(xs))),
            ]
        )
        names = [*keys, self.fresh(kind)]

        def run(rows):
            groups = grouped((_values(row, keys), value.run(row)) for row in order.run(rows))
            return [
                dict(zip(names, (*key, fold(known(values))), strict=True))
                for key, values in groups or ([] if keys else [((), [])])
            ]

        text = f"WITH {', '.join(scope)} ORDER BY {order.text} " if kind == "l" else ""
        text += f"WITH {', '.join([*keys, function + value.text])}) AS {names[-1]}"
        return Piece(text, run), names

    def call(self, scope, depth):
        imported, name = self.some(scope, 1), self.fresh("i")
        joiner = self.rng.choice([None, None, " UNION ", " UNION ALL "])
        branches = []
        for _ in range(2 if joiner else 1):
            body, inner = self.subquery(imported, depth)
            branches.append((body, self.integer(inner, 0)))

        def values(row):
            found = [item.run(inner) for body, item in branches for inner in body.run([row])]
            return set(found) if joiner == " UNION " else found

        text = (joiner or "").join(
            f"WITH {', '.join(imported)} {body.text} RETURN {item.text} AS {name}"
            for body, item in branches
        )
        return _for_each(f"CALL {{ {text} }}", name, values), [*scope, name]
