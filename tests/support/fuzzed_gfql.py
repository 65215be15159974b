"""Random GFQL in the wire format, in which some values have the wrong type or shape."""

import copy

from graphreplay.frontend.gfql import predicates
from support.fuzzing import PROPERTIES
from support.gfql_wire import call, chain, let, predicate, ref, same_path

_COLUMNS = [*PROPERTIES, "label__P", "type", "src", "absent"]
_NAMES = ["a", "b", "e", "v", "hop"]
_VALUES = [
    *(0, 1, 2, -1, 2**63, 10**400, 0.5, 1e308, float("nan"), float("inf"), True, None),
    *("", "a", "Ada", "2024-02-29", "0001-01-01T00:00+14:00", "12:00+01:00", "\ud800", "\0"),
    {"type": "date", "value": "2024-02-29"},
    {"type": "time", "value": "12:30"},
    {"type": "datetime", "value": "2024-02-29T12:30", "timezone": "Europe/Paris"},
    {"type": "datetime", "value": "9999-12-31T23:59:59"},
]
_JUNK = [*_VALUES, [], {}, [[]], [None], [{}], {"type": "Node"}, {"type": []}, [1, "a"], ["v", "v"]]
_PATTERNS = [
    "a",
    "",
    "^A.*a$",
    r"\d+",
    "(a)\\1",
    "(",
    "[é-a]",
    "a{2,1}",
    "(?i)É",
    "(?L)a",
    "\ud800",
]
_CONDITIONS = ["{} == {}", "{} < {}", "{} != {}", "{} in [{}, 1]", "not {} >= {}", "0 < {} <= {}"]
_EXPRESSIONS = [
    *("{}", "{}", "{}", "{} + 1", "{} = {}", "[{}, {}]", "size({})", "toString({})", "{} IS NULL"),
    *("coalesce({}, {})", "count({})", "{}.year", "keys({})", "({})-->()", "{} IN [1]", "date()"),
]
_AGGREGATES = [
    "count",
    "sum",
    "min",
    "max",
    "mean",
    "collect",
    "count_distinct",
    "collect_distinct",
]


class Queries:
    def __init__(self, rng):
        self.rng = rng

    def query(self):
        query = copy.deepcopy(self._query(2))
        for _ in range(self.rng.choice([0, 0, 0, 0, 1, 1, 2])):
            self._mutate(query)
        return query

    def _some(self, make, most, least=0):
        return [make() for _ in range(self.rng.randint(least, most))]

    def _maybe(self, rate, **makers):
        return {name: make() for name, make in makers.items() if self.rng.random() < rate}

    def _one_of(self, *options):
        return lambda: self.rng.choice(options)

    def _query(self, depth):
        rng = self.rng
        if depth and rng.random() < 0.08:
            bindings = {"x": self._query(depth - 1), "y": ref(rng.choice("xxxyz"), *self._steps())}
            return let(**bindings)
        steps = self._steps()
        if rng.random() < 0.45:
            steps = [*steps[: rng.choice([0, 9])], *self._some(self._call, 3, 1)]
        if len(self.named) > 1 and rng.random() < 0.3:
            left, right = (f"{name}.{self._column()}" for name in rng.sample(self.named, 2))
            return chain(*steps, where=[same_path(left, rng.choice(["eq", "neq", "lt"]), right)])
        return steps

    def _steps(self):
        self.named = []
        kinds = self.rng.choice(["n", "n", "n", "e", "nen", "nen", "nn", "nee", ""])
        return [self._node() if kind == "n" else self._edge() for kind in kinds]

    def _name(self):
        self.named.append(name := self.rng.choice(_NAMES))
        return name

    def _column(self):
        return self.rng.choice(_COLUMNS)

    def _node(self):
        fields = self._maybe(0.4, filter_dict=self._filter, name=self._name)
        return {"type": "Node", **fields, **self._maybe(0.15, query=self._query_string)}

    def _edge(self):
        count, flag = self._one_of(0, 1, 2, 2, 3, 2**70), self._one_of(True, False)
        return {
            "type": "Edge",
            "direction": self.rng.choice(["forward", "reverse", "undirected"]),
            **self._maybe(0.3, hops=count, max_hops=count, name=self._name),
            **self._maybe(0.1, min_hops=count, output_min_hops=count, output_max_hops=count),
            **self._maybe(0.1, to_fixed_point=flag, label_seeds=flag, edge_match=self._filter),
            **self._maybe(0.1, label_node_hops=self._one_of(*_NAMES), label_edge_hops=self._column),
            **self._maybe(0.05, source_node_match=self._filter, edge_query=self._query_string),
            **self._maybe(0.05, destination_node_match=self._filter),
        }

    def _filter(self):
        make = self.rng.choice([self._value, self._values, *[self._predicate] * 4])
        return {self._column(): make()}

    def _value(self):
        return self.rng.choice(_VALUES)

    def _values(self):
        return self._some(self._value, 3)

    def _predicate(self):
        rng, flag = self.rng, self._one_of(True, False)
        name = rng.choice([*sorted(predicates._FIELDS), *["EQ", "LT", "NE", "IsIn"] * 4])
        makers = {
            **dict.fromkeys(("val", "lower", "upper"), self._value),
            **dict.fromkeys(("case", "na", "regex", "inclusive"), flag),
            "pat": self._one_of(*_PATTERNS),
            "flags": self._one_of(0, 0, 2, 4, 8, 16, 64, 256, -1),
            "options": self._values,
            "predicates": lambda: self._some(self._predicate, 2),
            "keep": self._one_of("first", "last", False),
        }
        return predicate(name, **{field: makers[field]() for field in predicates._FIELDS[name]})

    def _query_string(self):
        other = self.rng.choice([self._column(), repr(self._value())])
        text = self.rng.choice(_CONDITIONS).format(self._column(), other)
        return f"{text} | {self._query_string()}" if self.rng.random() < 0.2 else text

    def _term(self):
        if self.rng.random() < 0.15:
            return self.rng.choice([self._value, self._values])()
        owner = f"{self.rng.choice(self.named)}." if self.named and self.rng.random() < 0.5 else ""
        return self.rng.choice(_EXPRESSIONS).format(owner + self._column(), self._column())

    def _call(self):
        rng, name = self.rng, self._one_of(*_NAMES)

        def columns():
            return self._some(self._column, 2)

        def items():
            return self._some(lambda: rng.choice([self._column(), [name(), self._term()]]), 3, 1)

        def aggregate():
            return [name(), rng.choice(_AGGREGATES), self._term()][: rng.choice([2, 3, 3, 3])]

        table = self._maybe(0.3, table=self._one_of("nodes", "edges"), source=name)
        calls = [
            lambda: call(rng.choice(["rows", "rows", "count_table"]), **table),
            lambda: call(rng.choice(["select", "return_"]), items=items()),
            lambda: call("with_", items=items(), extend=rng.random() < 0.7),
            lambda: call(
                "where_rows", **self._maybe(0.6, filter_dict=self._filter, expr=self._term)
            ),
            lambda: call("order_by", keys=self._some(lambda: [self._term(), "desc"], 2)),
            lambda: call(rng.choice(["skip", "limit"]), value=rng.choice([0, 1, 2**70])),
            lambda: call("distinct", subset=columns()),
            lambda: call("unwind", expr=self._term(), as_=name()),
            lambda: call("drop_cols", cols=columns()),
            lambda: call("group_by", keys=columns(), aggregations=self._some(aggregate, 2)),
            lambda: call(rng.choice(["get_degrees", "get_indegrees"]), col=self._column()),
        ]
        return rng.choice(calls)()

    def _mutate(self, query):
        rng = self.rng
        if not (places := list(_places(query))):
            return
        holder, key = max(rng.choices(places, k=2), key=lambda place: isinstance(place[0], dict))
        other, its_key = rng.choice(places)
        value, roll = holder[key], rng.random()
        if roll < 0.15:
            del holder[key]
        elif roll < 0.25 and isinstance(holder, dict):
            holder[rng.choice([its_key, None, 1, "type", "_name"])] = holder.pop(key)
        else:
            choices = [*rng.sample(_JUNK, 4), [value], {"type": value}, other[its_key]]
            holder[key] = copy.deepcopy(rng.choice(choices))


def _places(value):
    """Each list or dict in `value`, with each of its keys."""
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
