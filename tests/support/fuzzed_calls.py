"""Every function and operator, on operands of every type. The grammar meets few of these pairs."""

import datetime as dt
import math
from decimal import Decimal
from zoneinfo import ZoneInfo

from graphreplay.frontend.cypher import aggregates
from support.fuzzed_cypher import FUNCTIONS, KEYS, PARAMETERS
from support.fuzzing import PROPERTIES

OPENING = "MATCH (a:P)-[r]->(b) OPTIONAL MATCH p = (a)-[rs:KNOWS*..1]->(c)"
_COLUMNS = [
    *(f"a.{name}" for name in PROPERTIES),
    *("a", "b", "c", "r", "p", "rs", "b.v", "b.mixed", "b.odd", "b.id", "r.w", "null", "[]"),
    *("1", "0.5", "'a'", "true", "[a.v]", "[a.v, a]", "[b.mixed]", "{v: a.v}", "{v: [c]}"),
    *(f"${name}" for name in PARAMETERS),
]
_VALUES = [
    *PARAMETERS.values(),
    *(0, -1, 3, 400, 2**63 - 1, -(2**63), 10**400, 1e308, math.nan, -math.inf, Decimal("1e400")),
    *("", "1e999", "9" * 5000, "٣", "UP", "P1D", "PT1e9S", "2024-W09-4", "24:00", "+25:00", "UTC"),
    *("0001-01-01T00:00+14:00", "9999-12-31T23:59:59-14:00[Europe/Paris]", "../x", "\0"),
    *(dt.date.min, dt.datetime.max, dt.timedelta.min, dt.timedelta(0), dt.time(1, tzinfo=dt.UTC)),
    dt.datetime.min.replace(tzinfo=ZoneInfo("Asia/Tokyo")),
    dt.datetime.max.replace(tzinfo=dt.timezone(-dt.timedelta(seconds=1))),
]
_PLAIN_FUNCTIONS = sorted({*FUNCTIONS} - {*aggregates.ARGUMENT_COUNTS})
_OPERATORS = [*"+-*/%^=<+-", "<=", "IN", "AND", "XOR", "=~", "STARTS WITH"]
_FORMS = [
    *("-#", "NOT #", "#[#]", "#[#..#]", "#:P", "[#, #]", "{v: #}", "# IS NULL", "coalesce(#, #)"),
    *("CASE # WHEN # THEN # ELSE # END", "CASE WHEN # IS NULL THEN # ELSE # END"),
    *("[x IN # | [x, #]]", "any(x IN # WHERE x = #)", "reduce(t = #, x IN # | t + x)"),
]
_MAKERS = ["date", "datetime", "localdatetime", "localtime", "duration"]
_PARTS = [*KEYS[len(PROPERTIES) :], "week", "quarter", "nanosecond", "epochSeconds", "offset"]
_USES = [
    *(f"RETURN {name}(#)" for name in ("sum", "avg", "min", "stDev", "collect", "count")),
    *(f"RETURN #, {name}(DISTINCT #)" for name in ("sum", "max", "collect")),
    *("RETURN percentileDisc(#, #)", "RETURN percentileCont(#, 0.5)", "RETURN DISTINCT #"),
    *("RETURN # ORDER BY # DESC LIMIT 2", "RETURN 1 SKIP #", "UNWIND # AS x RETURN x"),
    *("WITH # AS x MATCH (x)-->(y {id: x.id}) RETURN y", "MATCH (y:P) WHERE y.v = # RETURN y"),
    *("CALL (*) { RETURN # AS x UNION RETURN # AS x } RETURN x", "MATCH (y {id: #}) RETURN y"),
]


def _filled(form, operand):
    first, *rest = form.split("#")
    return first + "".join(f"({operand()}){part}" for part in rest)


def call(rng, operand, depth=1):
    """An expression over what `operand` gives."""

    def inner():
        return call(rng, operand, depth - 1) if depth and rng.random() < 0.15 else operand()

    arguments = ", ".join("#" * rng.choice([1, 1, 1, 2, 2, 3]))
    entries = ", ".join(f"{part}: #" for part in rng.sample(_PARTS, rng.choice([1, 1, 2])))
    forms = [
        *[f"{rng.choice(_PLAIN_FUNCTIONS)}({arguments})"] * 3,
        *[f"# {rng.choice(_OPERATORS)} #"] * 2,
        *(rng.choice(_FORMS), f"#.{rng.choice(_PARTS)}", f"{rng.choice(_MAKERS)}({{{entries}}})"),
    ]
    return _filled(rng.choice(forms), inner)


def on_columns(rng):
    """An expression that can follow OPENING."""
    return call(rng, lambda: rng.choice(_COLUMNS))


def use_of_columns(rng):
    """Clauses that can follow OPENING."""
    return _filled(rng.choice(_USES), lambda: rng.choice(_COLUMNS))


def on_the_host(rng):
    """A query that compiles nothing, as its values have no one type, and its parameters."""
    values = []

    def operand():
        values.append(rng.choice(_VALUES))
        return f"$values[{len(values) - 1}]"

    if rng.random() < 0.2:
        use = _filled(rng.choice([use for use in _USES if use.startswith("RETURN")]), lambda: "x")
        text = f"UNWIND [{operand()}, {operand()}, {operand()}] AS x {use}"
    else:
        text = f"RETURN [{call(rng, operand)}, $values][0]"
    return text, {"values": [*values, [], {}]}
