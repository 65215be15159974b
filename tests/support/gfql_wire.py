"""GFQL's JSON wire format, written briefly and without PyGraphistry."""

from functools import partial


def n(match=None, **fields):
    return {"type": "Node", "filter_dict": match or {}, **fields}


def edge(direction, /, match=None, **fields):
    step = {"type": "Edge", "direction": direction, "hops": 1, "to_fixed_point": False}
    return step | ({"edge_match": match} if match else {}) | fields


forward, reverse, undirected = (partial(edge, way) for way in ("forward", "reverse", "undirected"))


def predicate(type_, **fields):
    return {"type": type_, **fields}


def _comparison(type_, value):
    return predicate(type_, val=value)


eq, ne, lt, le, gt, ge = (partial(_comparison, t) for t in ("EQ", "NE", "LT", "LE", "GT", "GE"))


def is_in(*options):
    return predicate("IsIn", options=list(options))


def same_path(left, word, right):
    return {word: {"left": left, "right": right}}


def call(function, **params):
    return {"type": "Call", "function": function, "params": params}


def chain(*steps, **fields):
    return {"type": "Chain", "chain": list(steps), **fields}


def let(**bindings):
    return {"type": "Let", "bindings": bindings}


def ref(name, *steps):
    return {"type": "Ref", "ref": name, "chain": list(steps)}


def records(result):
    return [dict(zip(result.columns, row, strict=True)) for row in result.rows()]


def column(result, name):
    return [record[name] for record in records(result)]
