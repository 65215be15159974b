"""The library's functions as the host evaluates them."""

from graphreplay.common.types import DYNAMIC
from graphreplay.functions import registry
from graphreplay.host.expressions import Evaluator
from graphreplay.plan.expressions import Var
from graphreplay.results.entities import presented


def on_host(name):
    """A function of Python values, bound to their types at each call."""

    def call(*values):
        columns = [Var(number, DYNAMIC) for number in range(len(values))]
        bound = registry.bind(name, columns, None, None)
        return presented(None, [Evaluator(None, {}).value(bound, dict(enumerate(values)))])[0]

    return call
