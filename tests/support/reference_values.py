"""openCypher's operators and functions on Python values, for the reference evaluator."""

import math
import operator

_FAMILIES = {str: 1, bool: 2, int: 3, float: 3, type(None): 4}
"""Numbered as ORDER BY puts them. Nodes and relationships are family 0."""


def _family(value):
    return _FAMILIES.get(type(value), 0)


def rank(value):
    """A key to sort and group by: 1 is 1.0 but not true, and null is last and equal to itself."""
    return _family(value), value


def identity(value):
    """A key under which 1, 1.0 and true all differ."""
    return type(value), value


def _strict(function):
    """Null if any argument is."""
    return lambda *values: None if None in values else function(*values)


@_strict
def equal(a, b):
    return rank(a) == rank(b)


def _ordering(compare):
    return _strict(lambda a, b: compare(a, b) if _family(a) == _family(b) else None)


def _on_strings(test):
    return lambda a, b: test(a, b) if type(a) is type(b) is str else None


def _any(truths):
    return True if True in truths else None if None in truths else False


def _all(truths):
    return False if False in truths else None if None in truths else True


def _member(item, items):
    return None if items is None else _any([equal(item, other) for other in items])


def _divide(a, b):
    return math.trunc(a / b) if type(a) is type(b) is int else a / b


def _remainder(a, b):
    return int(math.fmod(a, b)) if type(a) is type(b) is int else math.fmod(a, b)


UNARY = {
    "NOT": _strict(operator.not_),
    "-": _strict(operator.neg),
    "IS NULL": lambda value: value is None,
    "IS NOT NULL": lambda value: value is not None,
}

BINARY = {
    "AND": lambda *truths: _all(truths),
    "OR": lambda *truths: _any(truths),
    "XOR": _strict(operator.ne),
    "=": equal,
    "<>": _strict(lambda a, b: not equal(a, b)),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "IN": _member,
    "STARTS WITH": _on_strings(str.startswith),
    "ENDS WITH": _on_strings(str.endswith),
    "CONTAINS": _on_strings(operator.contains),
    "+": _strict(operator.add),
    "-": _strict(operator.sub),
    "*": _strict(operator.mul),
    "/": _strict(_divide),
    "%": _strict(_remainder),
}

FUNCTIONS = {
    "abs": _strict(abs),
    "coalesce": lambda *values: next((value for value in values if value is not None), None),
    "length": len,
    "size": _strict(len),
}
