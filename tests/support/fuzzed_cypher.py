"""Random Cypher: sentences of the grammar, and valid queries with some tokens changed."""

import datetime as dt
import re
from collections import defaultdict
from decimal import Decimal

from graphreplay.frontend.cypher import aggregates, functions
from graphreplay.frontend.cypher.parser import load_parser
from graphreplay.functions import registry
from support.casefile import all_cases
from support.fuzzing import PROPERTIES

PARAMETERS = {
    "i": 2,
    "big": 2**63,
    "f": -0.5,
    "s": "a",
    "re": "(a)\\1",
    "yes": True,
    "none": None,
    "ints": [1, None],
    "empty": [],
    "mixed": [1, "a", [2]],
    "map": {"v": 1, "name": [None]},
    "day": dt.date.max,
    "at": dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
    "span": dt.timedelta.max,
    "clock": dt.time(3),
    "price": Decimal("0.1"),
    "half": "\ud800",
    "maps": [{"v": 1}, {}],
}
_OPENINGS = {
    "": "",
    "MATCH (a)": "a",
    "MATCH (a:P)-[r]->(b)": "a r b",
    "MATCH (a:P) OPTIONAL MATCH p = (a)-[rs*..2]->(b)": "a p rs b",
    "MATCH (a:P)-[r:KNOWS]-(b) WITH a, r, {v: a.v, b: b} AS m, [b.v, r] AS xs": "a r m xs",
    "UNWIND [1, 'a', [2], null] AS x MATCH (a:Q)": "x a",
    "MATCH (a:Nobody) WITH a, null AS z, collect(a) AS xs": "a z xs",
}
_NEW_VARIABLES = ["c", "d", "x", "`a b`"]
_LABELS = ["P", "P", "Q", "M", "KNOWS", "KNOWS", "LIKES", "Nobody"]
KEYS = [
    *PROPERTIES,
    *("year", "month", "day", "hour", "days", "seconds", "epochMillis", "timezone", "date", "time"),
]
_OPTIONS = ["seeds", "weight", "direction", "labels", "types", "damping", "iterations", "by"]
_PROCEDURES = ["pagerank", "distances", "degree", "components", "kcore", "triangles", "own"]
_PROCEDURES += ["scc", "louvain", "similarity", "closeness"]
_YIELDS = ["node", "node", "score", "distance", "degree", "component"]
FUNCTIONS = sorted([*registry.NAMES, *functions._OWN, *functions._OWN])
FUNCTIONS += sorted(aggregates.ARGUMENT_COUNTS) * 2
_WORDS = {
    "INTEGER": ["0", "1", "1", "2", "3", "7", "0x10", "9223372036854775807", "9223372036854775808"],
    "FLOAT": ["0.0", "0.5", "1.0", "1e308", "1e-320"],
    "STRING": [
        *("''", "'a'", "'v'", "'w'", "'1'", "'é\\n'", "'P'", "'in'", "'a.*'", "'('", "'UP'"),
        *("'2024-02-29'", "'2024-02-29T23:59+14:00'", "'12:00'", "'P1D'", "'Europe/Paris'"),
    ],
    "PARAMETER": [f"${name}" for name in PARAMETERS],
    "SUBQUERY": ["EXISTS", "COUNT", "COLLECT"],
    "_PATTERN_OPEN": ["("],
    "_COMPREHENSION_OPEN": ["["],
    "_GIVES": ["|"],
    "SLASH": ["/"],
    "_GROUP_OPEN": ["("],
    "_ON_SUBJECT": [""],
    "SUBJECT": [""],
    "_EVERY_ROW": ["ALL"],
    "DYNAMIC": ["$"],
    "_HINT": ["USING SCAN a:P"],
    "MATCH_MODE": ["REPEATABLE ELEMENTS", "DIFFERENT RELATIONSHIPS"],
    "PATH_WORD": ["ANY", "ANY SHORTEST", "ALL SHORTEST", "SHORTEST 2", "ACYCLIC"],
    "SHOW": ["SHOW FUNCTIONS"],
    "TRIM_SIDE": ["BOTH", "LEADING"],
    "TYPED": ["IS :: INTEGER", "IS NOT :: LIST<STRING> | FLOAT NOT NULL"],
    "NORMALIZED": ["IS NORMALIZED"],
    "LONG_LIST": [str([*range(-1, 64)]), str(["a", 0.5] * 32)],
}
_WEIGHTS = {"variable": 16, "property": 14, "function": 14, "parameter": 4, "list": 3, "match": 3}
_SELDOM = {
    "clause": {"return", "paging", "finish", "show"},
    "match": {"MATCH_MODE", "_HINT"},
    "path": {"shortest", "path_prefix", "group"},
    "entry": {"where"},
    "test": {"TYPED", "NORMALIZED"},
    "label_not": {"dynamic_labels"},
    "atom": {"path_expression", "pattern_predicate", "subject", "trim", "all_reduce"},
    "node": {"parameter", "_PATTERN_OPEN"},
    "detail": {"parameter"},
    "procedure": {"optional", "expr"},
    "start": {"SEMICOLON"},
}
"""The parts of rules that are valid in few places."""
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\$?\w+|\.\.|<[>=]|>=|=~|\S""")
_NOISE = ["'", '"', "`", "/*", "//", "\\", "\0", "$", ";", "\ud800", "²", "``", "'\\u12'", "1_0"]
_MOST_FRAGMENTS = 400


class Sentences:
    """Follows the parser's own rules. Few random sentences have sound types, so the expressions
    of those that do are kept, and become parts of later ones."""

    def __init__(self, rng):
        self.rng, parser = rng, load_parser()
        self.rules = defaultdict(list)
        for rule in parser.rules:
            self.rules[str(rule.origin.name)].append(rule)
        self.spelled = {t.name: t.pattern.value for t in parser.terminals}
        self.sizes = _least_sizes(parser.rules)
        self.weights = {rule: self._weight(rule) for rule in parser.rules}
        self.fragments = defaultdict(list)
        self.accepted = [case.text for case in all_cases()]

    def query(self):
        rng = self.rng
        self.opening, names = rng.choice(list(_OPENINGS.items()))
        self.scope, self.made = names.split(), []
        roll = rng.random()
        if roll < 0.25:
            return self._mutated(rng.choice(self.accepted))
        if roll < 0.3:
            return f"{self.opening} {self._expand('start', 30)}"
        clauses = [self._expand("clause", 14) for _ in range(rng.choice([0, 0, 1, 1, 2]))]
        ending = rng.choice(["RETURN *"] * bool(clauses) * 3 + ["RETURN {} AS out"] * 3 + [""])
        ending = ending.format(self._expand("expr", 10)) if "{" in ending else ending
        return " ".join([self.opening, *clauses, ending or self._expand("return", 12)])

    def accept(self, text):
        if len(text) < 400:
            self.accepted.append(text)
        kept = self.fragments[self.opening]
        kept += [fragment for fragment in self.made if 2 < len(fragment) < 120]
        del kept[:-_MOST_FRAGMENTS]

    def _expand(self, symbol, room, within=()):
        """A sentence of about `room` tokens at most."""
        rng = self.rng
        if symbol == "name":
            return self._name(within)
        if symbol not in self.rules:
            return self._terminal(symbol, within)
        kept = self.fragments[self.opening]
        if symbol in ("expr", "atom") and kept and rng.random() < 0.25:
            return f"({rng.choice(kept)})"
        options = self.rules[symbol]
        room = max(room, self.sizes[symbol])
        options = [rule for rule in options if _size(rule, self.sizes) <= room]
        (rule,) = rng.choices(options, [self.weights[rule] for rule in options])
        share = (room - _size(rule, self.sizes)) // max(1, len(self._inner(rule)))
        within = (*within, str(rule.alias or symbol))
        text = " ".join(
            self._expand(part.name, self.sizes.get(part.name, 1) + share, within)
            for part in rule.expansion
        )
        if symbol == "expr":
            self.made.append(text)
        return text

    def _inner(self, rule):
        return [part for part in rule.expansion if part.name in self.rules and part.name != "name"]

    def _weight(self, rule):
        """Most levels of precedence must be passed through, or no types would ever agree."""
        symbol, parts = str(rule.origin.name), [part.name for part in rule.expansion]
        name = str(rule.alias or parts[0])
        kin = sum(other.alias == rule.alias for other in self.rules[symbol]) if rule.alias else 1
        is_unnamed = symbol == "item" and len(parts) == 1
        if is_unnamed or _SELDOM.get(symbol, set()) & {name, *parts}:
            return 0.08 / kin
        if symbol in ("atom", "clause") or name == "property":
            return _WEIGHTS.get(name, 1.5) / kin * (0.2 if "DISTINCT" in parts else 1)
        return 30 if len(parts) == 1 and self._inner(rule) else 1

    def _terminal(self, name, within):
        rng = self.rng
        if name == "FUNCTION":
            by_rule = {
                "procedure": _PROCEDURES,
                "quantifier": ["all", "any", "none", "single"],
                "function_of_rows": ["count"],
            }
            return rng.choice(by_rule.get(within[-1], FUNCTIONS))
        if name == "ITERATOR":
            return self._declared()
        if name in _WORDS:
            return rng.choice(_WORDS[name])
        return self.spelled.get(name) or name.lstrip("_")

    def _name(self, within):
        rng, rule = self.rng, within[-1]
        if rule == "label":
            return rng.choice(_LABELS)
        if rule in ("property", "property_selector", "entry"):
            return rng.choice(_OPTIONS if "procedure" in within and rule == "entry" else KEYS)
        if rule == "yielded":
            self.scope.append(column := rng.choice(_YIELDS))
            return column
        is_new = rule in ("item", "unwind", "path", "reduce", "node", "detail")
        if not self.scope or (is_new and rng.random() < (0.5 if rule == "node" else 0.9)):
            return self._declared()
        return rng.choice(self.scope)

    def _declared(self):
        self.scope.append(name := self.rng.choice(_NEW_VARIABLES))
        return name

    def _mutated(self, text):
        rng, tokens = self.rng, _TOKEN.findall(text)
        for _ in range(rng.choice([1, 1, 2, 3])):
            at = rng.randrange(len(tokens))
            donor = _TOKEN.findall(rng.choice(self.accepted))
            start = rng.randrange(len(donor))
            tokens[at : at + rng.choice([0, 1, 1, 1, 1, 2])] = rng.choice(
                [
                    *[[self._alike(tokens, at)]] * 6,
                    donor[start : start + rng.randint(1, 4)],
                    tokens[at : at + 3],
                    [rng.choice([" ", *_NOISE])],
                ]
            )
        return re.sub(r"(\d) \. (\d)", r"\1.\2", " ".join(tokens))

    def _alike(self, tokens, at):
        """Something that the grammar is likely to take in a token's place."""
        token, following = tokens[at], "".join(tokens[at + 1 : at + 2])
        if tokens[at - 1] in (".", ":") and token.isidentifier():
            return self.rng.choice(KEYS if tokens[at - 1] == "." else _LABELS)
        if token.isidentifier() and token.islower() and following == "(":
            return self.rng.choice(FUNCTIONS)
        if token in ("+", "-", "*", "/", "%", "^", "=", "<", "<>", "IN", "AND", "OR", "=~"):
            return self.rng.choice([*"+-*/%^=<", "IN", "OR", "XOR", "=~", "CONTAINS"])
        self.scope = [name for name in tokens if len(name) == 1 and name.islower()]
        return self._expand("atom", 4)


def _size(rule, sizes):
    return sum(1 if part.is_term else sizes.get(part.name, 1000) for part in rule.expansion)


def _least_sizes(rules):
    """The fewest tokens that each symbol can stand for."""
    sizes = {}
    while shorter := [r for r in rules if _size(r, sizes) < sizes.get(r.origin.name, 1000)]:
        for rule in shorter:
            name = str(rule.origin.name)
            sizes[name] = min(_size(rule, sizes), sizes.get(name, 1000))
    return sizes


def parameters_for(text, rng):
    """Each of the text's parameters, with a value of any type where it is none of ours."""
    names = dict.fromkeys(re.findall(r"\$(\w+)", text))
    return {name: PARAMETERS.get(name, rng.choice([1, 1, *PARAMETERS.values()])) for name in names}
