"""A query's physical plan, for the tests that look at it without running it."""

from graphreplay.api.prepared import statement_of


def plan_of(prepared, params=None, batched=False):
    statement = statement_of(prepared)
    return statement.compile(statement.types_of(statement.values_of(params)), batched).plan
