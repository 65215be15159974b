"""Running a query again with its sort keys shown and its limit raised, to see which rows tie."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cache

from graphreplay.errors import QueryError
from graphreplay.host.expressions import Evaluator
from graphreplay.host.functions import NeedsHost
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Named
from graphreplay.plan.routing import route
from graphreplay.prepared import Params, Prepared
from graphreplay.replay.relay import Relay
from graphreplay.replay.runner import Runner
from graphreplay.storage.types import INTEGER, Type
from graphreplay.workloads.answers import of_result
from graphreplay.workloads.checking import Wider
from graphreplay.workloads.inference import infer

_LIMIT = Named("\0limit", INTEGER)
_MARGIN = 10_000
"""How many rows to look at beyond the limit."""
_TIMEOUT = 60.0

_Cut = ops.Sort | ops.Slice | None


class Widener:
    def __init__(self, query: Prepared) -> None:
        self._query = query
        self._planned = cache(self._plan)

    def widen(self, params: Params | None) -> Wider | None:
        with suppress(QueryError, NeedsHost):  # as for a row beyond the limit that divides by zero
            return self._widen(params)
        return None

    def _widen(self, params: Params | None) -> Wider:
        query = self._query
        values = query._values(params)
        runner, cut = self._planned(query._types(values))
        evaluator = Evaluator(query._store, dict(zip(query._names, values, strict=True)))
        skip = evaluator.value(cut.skip, {}) if cut and cut.skip else 0
        limit = evaluator.value(cut.limit, {}) if cut and cut.limit else 2**62
        values += (most := min(skip + limit + _MARGIN, 2**62),)
        stepped = query._stepped("replay")
        if isinstance(runner, Relay):
            result = runner.run(values, _TIMEOUT, stepped)
        else:
            result = runner.run(runner.packer.write_one, values, _TIMEOUT, stepped)
        return Wider(of_result(result), skip, len(result) < most)

    def _plan(self, types: tuple[Type, ...]) -> tuple[Runner | Relay, _Cut]:
        query = self._query
        inferred = infer(output := query._plan(types).output)
        operators = [
            replace(inferred.cut, skip=None, limit=_LIMIT)
            if inferred.cut and operator is inferred.cut
            else operator
            for operator in ops.chain(output.input)[1:]
        ]
        columns = (*output.columns, *inferred.keys)
        wider = replace(output, input=ops.linked(operators), columns=columns)
        routed = route(wider, tuple(map(str, range(len(columns)))), query._tuning.fold)
        return query._runner(routed, (*query._names, _LIMIT.name), batched=False), inferred.cut
