"""Each function gives the same in kernels, over random columns, as it does on the host."""

import datetime as dt
import decimal
import math
import re
from decimal import Decimal
from itertools import cycle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.columns import seeded
from support.on_host import on_host

import graphreplay as gr
from graphreplay.functions import regex

pytestmark = pytest.mark.many_shapes


def rows_of(**columns):
    cells = {name: st.one_of(*[values] * 2, st.none()) for name, values in columns.items()}
    full = st.fixed_dictionaries(columns)
    return st.lists(full | st.fixed_dictionaries(cells), min_size=10, max_size=20)


def calls(names, *columns):
    """Cypher's text for each function, with its host version and the columns that it takes."""
    arguments = ", ".join(f"n.{column}" for column in columns)
    return {f"{name}({arguments})": (on_host(name), columns) for name in names.split()}


def components(names, column):
    return {f"n.{column}.{name}": (on_host(f".{name}"), [column]) for name in names.split()}


def operations(operators, left, right):
    return {f"n.{left} {op} n.{right}": (on_host(op), [left, right]) for op in operators}


def identical(a, b):
    return type(a) is type(b) and str(a) == str(b)


def close(a, b):
    if identical(a, b):
        return True
    return abs(a - b) <= 4 * math.ulp(b)


def check(device, tables, cases, same=identical, parameters=None):
    """`tables` holds pairs of a list of rows and their Arrow types."""
    rows, nodes = [], []
    for own, types in tables:
        own = [{**row, "id": len(rows) + place} for place, row in enumerate(own)]
        table = pa.Table.from_pylist(own, pa.schema({"id": pa.int64(), **types}))
        nodes.append(gr.Nodes(table, labels=["N"], key="id"))
        rows += own
    graph = gr.Graph(nodes=nodes, device=device)
    result = graph.query(f"MATCH (n) RETURN n.id, {', '.join(cases)}", parameters, strict=True)
    assert len(result) == len(rows)
    for number, *values in result.rows():
        for (text, (function, columns)), found in zip(cases.items(), values, strict=True):
            arguments = [rows[number][column] for column in columns]
            expected = None if None in arguments else function(*arguments)
            assert same(found, expected), (text, arguments, found, expected)


DECIMALS = st.decimals(-1000, 1000, places=3).map(float)
FLOATS = st.floats() | st.floats(-2, 2) | DECIMALS
INTEGERS = st.integers(-(2**63), 2**63 - 1)


@seeded
@given(
    rows_of(x=FLOATS, i=INTEGERS, digits=st.integers(0, 4) | st.integers(0, 400), b=st.booleans())
)
def test_exact_numbers(device, rows):
    cases = calls("ceil floor round sign sqrt degrees radians isNaN toIntegerOrNull toString", "x")
    cases |= calls("round", "x", "digits") | calls("toString toInteger", "b")
    cases |= calls("floor sign toFloat toString toBoolean", "i")
    types = {"x": pa.float64(), "i": pa.int64(), "digits": pa.int64(), "b": pa.bool_()}
    check(device, [(rows, types)], cases)


@seeded
@given(rows_of(x=FLOATS, y=FLOATS, angle=st.floats(1.5, 4.5)))
def test_transcendental_numbers(device, rows):
    cases = calls("exp log log10 sin cos tan cot asin acos atan", "x") | calls("atan2", "x", "y")
    # Near whole turns, one unit in the cosine's last place is many in the haversine's.
    cases |= calls("haversin", "angle")
    check(device, [(rows, dict.fromkeys(("x", "y", "angle"), pa.float64()))], cases, close)


def joined(*pieces, most=6):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


TEXTS = st.one_of(
    st.text(max_size=8),
    joined(*"aab😀"),
    joined(*"aB \t\x1c\x85\xa0\u2003\u2007\u3000"),
    joined(*"\u03a3\u03a3A.'\u0301 ßİŉﬃ𐐀ǅʰ"),
)
NUMERALS = joined("9223372036854775807", "9223372036854775808", *"0015..--+eE ", most=4)
WORDS = joined("true", "FALSE", "tru", " ", "\n", most=3)
COUNTS = st.integers(0, 6) | st.integers(0, 2**63 - 1)
STRING_COLUMNS = dict.fromkeys(("s", "old", "new", "numeral", "word"), pa.string())


@seeded
@given(
    rows_of(
        s=TEXTS,
        old=joined(*"ab😀 ", most=2),
        new=TEXTS,
        numeral=NUMERALS,
        word=WORDS,
        start=COUNTS,
        length=COUNTS,
    )
)
def test_strings(device, rows):
    cases = calls("toLower toUpper trim ltrim rtrim reverse char_length", "s")
    cases |= calls("trim ltrim rtrim split", "s", "old") | calls("replace", "s", "old", "new")
    cases |= calls("left right substring", "s", "start")
    cases |= calls("substring", "s", "start", "length")
    cases |= calls("toIntegerOrNull toFloat", "numeral") | calls("toBoolean", "word")
    check(device, [(rows, STRING_COLUMNS | {"start": pa.int64(), "length": pa.int64()})], cases)


def test_helpers_for_lists_points_and_vectors(device):
    """Parameters alone are evaluated on the host, and the same values in columns by kernels."""
    items = """apoc.coll.sum({a}), apoc.coll.avg({a}), apoc.coll.min({a}), apoc.coll.max({a}),
        apoc.coll.toSet({a}), apoc.coll.sort({a}), apoc.coll.contains({a}, 2),
        apoc.coll.sort(apoc.coll.intersection({a}, {b})), apoc.coll.sort(apoc.coll.union({a}, {b})),
        vector.similarity.cosine({a}, {b}), vector.similarity.euclidean({a}, {b}),
        apoc.text.levenshteinSimilarity({s}, 'aéb'), apoc.text.join(split({s}, 'é'), '--'),
        round(point.distance(point({{longitude: {a}[0] * 50, latitude: {a}[1]}}),
            point({{longitude: {b}[0], latitude: {b}[1]}})), 3)"""
    rng = np.random.default_rng(2)
    columns = {name: rng.integers(1, 6, (8, 4)).tolist() for name in "ab"}
    columns["s"] = ["".join(rng.choice([*"abé"], size)) for size in range(8)]
    graph = gr.Graph([gr.Nodes({"id": range(8), **columns})], device=device)
    of_columns = items.format_map({name: f"n.{name}" for name in columns})
    of_parameters = items.format_map({name: f"${name}" for name in columns})
    for at, *found in graph.query(f"MATCH (n) RETURN n.id, {of_columns}", strict=True).rows():
        params = {name: values[at] for name, values in columns.items()}
        assert [tuple(found)] == graph.query(f"RETURN {of_parameters}", params).rows()


def test_floats_as_text_and_back(device):
    floats = np.random.default_rng(1).integers(-(2**63), 2**63, 5000).view(np.float64).tolist()
    floats += [
        base**power for base, most in ((2.0, 1023), (10.0, 308)) for power in range(-most, most)
    ]
    with decimal.localcontext(prec=2000):
        finite = (x for x in floats[::10] if abs(x) < 1e308)
        ties = [(Decimal(x) + Decimal(math.nextafter(x, 0))) / 2 for x in finite]
        texts = [str(tie * (1 + side * Decimal("1e-900"))) for tie in ties for side in (-1, 0, 1)]
    rows = [{"x": x, "s": s} for x, s in zip(floats, cycle([*texts, "5e-324", "1e999"]))]
    cases = calls("toString", "x") | {"toFloat(n.s)": (float, ["s"])}
    cases["toFloat(toString(n.x))"] = (float, ["x"])
    check(device, [(rows, {"x": pa.float64(), "s": pa.string()})], cases)


def test_the_case_of_every_character(device):
    codes = [code for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    texts = ["".join(map(chr, codes[at : at + 500])) for at in range(0, len(codes), 500)]
    sigmas = ["".join(f"{c}\u03a3 A{c}\u03a3 " for c in text) for text in texts[:260]]
    rows = [{"s": text} for text in texts + sigmas]
    check(device, [(rows, {"s": pa.string()})], calls("toLower toUpper", "s"))


@seeded
@given(
    rows_of(v=FLOATS), rows_of(v=INTEGERS), rows_of(v=st.booleans()), rows_of(v=NUMERALS | WORDS)
)
def test_mixed_values(device, floats, integers, booleans, strings):
    columns = zip(
        (floats, integers, booleans, strings),
        (pa.float64(), pa.int64(), pa.bool_(), pa.string()),
        strict=True,
    )
    cases = calls("toIntegerOrNull toBooleanOrNull toFloatOrNull toString", "v")
    cases["n.v =~ '.*e'"] = (lambda value: on_host("=~")(value, ".*e"), ["v"])
    check(device, [(rows, {"v": type_}) for rows, type_ in columns], cases)


ATOMS = st.sampled_from(
    [*"ab.éÉ", "[ab]", "[^a]", "[é-𐐀]", r"\w", r"\W", r"[\d\s]", "(?i:B)", "(?s:.)", "(|a)"]
)
BODIES = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map("({0[0]}|{0[1]})".format),
        st.tuples(inner, st.sampled_from(["*", "+?", "?", "{1,2}"])).map("({0[0]}){0[1]}".format),
    ),
    max_leaves=4,
)
PATTERNS = st.tuples(
    st.sampled_from(["", "^", "(?i)", "(?iu)", "(?s)"]), BODIES, st.sampled_from(["", "$", ".*"])
).map("".join)
SUBJECTS = [a + b + c for a in ("", "a") for b in ("", *"abBé") for c in ("", *"abAÉ\n1𐐀")]


@settings(seeded, max_examples=100)
@given(PATTERNS)
@example("")
def test_automata_match_what_a_backtracking_matcher_does(device, pattern):
    matcher = regex.compiled(pattern)
    assert all(on_host("=~")(s, pattern) == bool(matcher.fullmatch(s)) for s in SUBJECTS)
    cases = {"n.s =~ $pattern": (lambda s: bool(re.fullmatch(matcher, s)), ["s"])}
    table = ([{"s": s} for s in SUBJECTS], {"s": pa.string()})
    check(device, [table], cases, parameters={"pattern": pattern})


OF_DATE = "year quarter month week weekYear day ordinalDay dayOfWeek dayOfQuarter"
OF_TIME = "hour minute second millisecond microsecond nanosecond"
OF_DURATION = """months weeks days hours minutes seconds milliseconds microseconds nanoseconds
    daysOfWeek minutesOfHour secondsOfMinute millisecondsOfSecond nanosecondsOfSecond"""
LENGTHS = st.timedeltas(dt.timedelta(-9000), dt.timedelta(9000))


@seeded
@given(
    rows_of(
        d=st.dates(dt.date(30, 1, 1), dt.date(9970, 1, 1)),
        t=st.times(),
        length=LENGTHS,
        k=st.integers(-9, 9).filter(bool),
        count=st.integers(-(10**10), 10**11),
    )
)
def test_dates_times_and_durations(device, rows):
    cases = components(OF_DATE, "d") | components(OF_TIME, "t") | components(OF_DURATION, "length")
    for column in ("d", "t", "length"):
        cases |= operations("+-", column, "length")
    cases |= operations("*/", "length", "k")
    for key in ("epochSeconds", "epochMillis"):
        make = lambda count, key=key: on_host("datetime")({key: count})  # noqa: E731
        cases[f"datetime({{{key}: n.count}})"] = (make, ["count"])
    cases["duration({weeks: n.k, milliseconds: n.count})"] = (
        lambda k, count: dt.timedelta(weeks=k, milliseconds=count),
        ["k", "count"],
    )
    types = {"d": pa.date32(), "t": pa.time64("us"), "length": pa.duration("us")}
    check(device, [(rows, types | {"k": pa.int64(), "count": pa.int64()})], cases)


MOMENTS = st.datetimes(dt.datetime(1850, 1, 1), dt.datetime(2100, 1, 1))


@pytest.mark.parametrize(("unit", "zone"), [("us", None), ("ns", "-03:30")])
@seeded
@given(rows=rows_of(a=MOMENTS, b=MOMENTS, length=LENGTHS))
def test_timestamps(device, unit, zone, rows):
    type_ = pa.timestamp(unit, zone)
    cases = components(f"{OF_DATE} {OF_TIME}", "a") | operations("+-", "a", "length")
    cases |= calls("date localtime localdatetime datetime", "a")
    cases |= calls("duration.inSeconds duration.inDays", "a", "b")
    if zone:
        cases |= components("epochSeconds epochMillis offsetMinutes offsetSeconds", "a")
        offset = dt.timezone(-dt.timedelta(hours=3, minutes=30))
        rows = [
            row | {key: row[key] and row[key].replace(tzinfo=offset) for key in "ab"}
            for row in rows
        ]
    check(device, [(rows, {"a": type_, "b": type_, "length": pa.duration("us")})], cases)
