"""Random expressions of a wanted kind. None of them can raise an error."""

from support import query_model as q
from support.random_schemas import LABELS
from support.strategies import VALUES

SCALARS = ["integer", "number", "boolean", "string", "mixed"]

_CLASSES = {
    "integer": [int],
    "number": [int, float, float],
    "boolean": [bool],
    "string": [str],
    "mixed": [int, float, bool, str],
}
_PROPERTIES = {"integer": "i", "number": "ifnn", "boolean": "b", "string": "s", "mixed": "m"}
_COMPARISONS = ["=", "<>", "<>", "<", "<=", "<=", ">", ">=", ">="]


class Expressions:
    def __init__(self, rng):
        self.rng = rng
        self.scope = {}
        """The kind of each variable: one of SCALARS, "node", "relationship", "path" or "hops"."""
        self.choices = {}
        """The values that each parameter may take."""

    def chance(self, probability):
        return self.rng.random() < probability

    def named(self, *kinds):
        return [name for name, kind in self.scope.items() if kind in kinds]

    def parameter(self, values):
        name = f"p{len(self.choices)}"
        self.choices[name] = values
        return q.Parameter(name)

    def given(self, values, nullable=True):
        """One of `values`, as a literal or a parameter."""
        if self.chance(0.35):
            return q.Literal(self.rng.choice(values))
        return self.parameter([*values, None] if nullable else values)

    def constant(self, kind):
        if self.chance(0.03):
            return q.Literal(None)
        return self.given(VALUES[self.rng.choice(_CLASSES[kind])])

    def list_of(self, values):
        """Each list holds every class among `values`, so that all share one compiled plan."""
        classes = [[x for x in values if type(x) is c] for c in dict.fromkeys(map(type, values))]
        lists = [
            [*map(self.rng.choice, classes), *self.rng.choices(values, k=more)]
            for more in (3, 2, 4, 1, 0)
        ]
        return self.given([*lists, [*lists[0], None], []])

    def column(self, kind):
        """Something that differs from row to row, if the scope has any of this kind."""
        entities = self.named("node", "relationship")
        options = [q.Property(name, self.rng.choice(_PROPERTIES[kind])) for name in entities]
        options += [q.Variable(name) for name in self.named(kind)] * 2
        if kind in ("integer", "number"):
            options += [q.Function("length", [q.Variable(name)]) for name in self.named("path")] * 2
            options += [q.Function("size", [q.Variable(name)]) for name in self.named("hops")] * 2
        if kind == "mixed":
            options += [q.Property(name, "id") for name in self.named("node")]
            options += [q.Variable(name) for name in self.named(*SCALARS)]
        return self.rng.choice(options) if options else self.constant(kind)

    def value(self, kind, depth):
        if depth <= 0 or self.chance(0.4):
            return self.column(kind)
        if self.chance(0.25) or kind == "mixed":
            return self._alternatives(kind, depth - 1)
        if kind == "boolean":
            return self.condition(depth - 1)
        if kind == "string":
            return q.Binary(self.value(kind, depth - 1), "+", self._operand(kind, 0))
        return self._arithmetic(kind, depth - 1)

    def condition(self, depth):
        rng = self.rng
        if depth > 0 and self.chance(0.55):
            if self.chance(0.2):
                return q.Unary("NOT", self.condition(depth - 1))
            operator = rng.choice(["AND", "OR", "OR", "OR", "XOR"])
            return q.Binary(self.condition(depth - 1), operator, self.condition(depth - 1))
        kind, nodes = rng.choice(SCALARS), self.named("node")
        alike = self.named(rng.choice(["node", "relationship"]))
        match rng.choice(["compare", "compare", "in", "text", "null", "label", "same", "flag"]):
            case "in":
                return q.Binary(self.value(kind, depth), "IN", self._candidates(kind))
            case "text":
                operator = rng.choice(["STARTS WITH", "ENDS WITH", "CONTAINS"])
                text = self.value(rng.choice(["string", "string", "mixed"]), depth)
                return q.Binary(text, operator, self._operand("string", 0))
            case "null":
                return q.Unary(rng.choice(["IS NULL", "IS NOT NULL"]), self.value(kind, depth))
            case "label" if nodes:
                return q.HasLabel(rng.choice(nodes), rng.choice(LABELS))
            case "same" if len(alike) > 1:
                left, right = map(q.Variable, rng.sample(alike, 2))
                return q.Binary(left, rng.choice(["=", "<>", "<>"]), right)
            case "flag":
                return self.column("boolean")
        other = rng.choice(SCALARS) if self.chance(0.1) else kind
        operator = rng.choice(_COMPARISONS)
        return q.Binary(self.value(kind, depth), operator, self._operand(other, depth - 1))

    def _operand(self, kind, depth):
        return self.constant(kind) if self.chance(0.5) else self.value(kind, depth)

    def _candidates(self, kind):
        if self.chance(0.25):
            return q.ListOf([self.column(kind), self.constant(kind)])
        classes = self.rng.choices(_CLASSES[kind], k=2)
        return self.list_of([value for class_ in classes for value in VALUES[class_]])

    def _alternatives(self, kind, depth):
        def outcome():
            return self._operand(self.rng.choice(SCALARS) if kind == "mixed" else kind, depth)

        if self.chance(0.5):
            return q.Function("coalesce", [self.column(kind), outcome()])
        tested = self.rng.choice(SCALARS)
        subject = self.column(tested) if self.chance(0.4) else None
        branches = [
            (self.constant(tested) if subject else self.condition(0), outcome())
            for _ in range(self.rng.randint(1, 2))
        ]
        return q.Case(subject, branches, outcome() if self.chance(0.7) else None)

    def _arithmetic(self, kind, depth):
        operand = self.value(kind, depth)
        match operator := self.rng.choice(["+", "-", "*", "/", "%", "negate", "abs", "size"]):
            case "negate":
                return q.Unary("-", operand)
            case "abs":
                return q.Function("abs", [operand])
            case "size":
                return q.Function("size", [self.value("string", depth)])
            case "/" | "%":
                floats = kind == "number" and self.chance(0.3)
                return q.Binary(operand, operator, self.given([0.5, -2.0] if floats else [2, -2]))
        return q.Binary(operand, operator, self._operand(kind, depth))
