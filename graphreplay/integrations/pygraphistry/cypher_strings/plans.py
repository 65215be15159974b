"""A shape on one graph: the plan for its rows, and those for its ties and its sample."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.caching import cached_property
from graphreplay.common.deadline import within
from graphreplay.common.errors import held_warnings
from graphreplay.common.types import BOOLEAN, INTEGER, Entity, Type
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.binder import bind
from graphreplay.frontend.cypher.context import Options
from graphreplay.frontend.cypher.parser import parse
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph, RowIndices
from graphreplay.integrations.pygraphistry.cypher_strings.differences import aggregates
from graphreplay.integrations.pygraphistry.cypher_strings.semantics import Semantics
from graphreplay.integrations.pygraphistry.cypher_strings.texts import unsupported
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.builder import LogicalPlan
from graphreplay.plan.expressions import Call, Expr, NamedParam, Op, Property, Var, id_of
from graphreplay.plan.patterns import is_node
from graphreplay.runtime.compiled import CompiledQuery

Values = Mapping[str, Any]

_SAMPLED_MATCHES = 200


class CypherPlan:
    """It must not hold its cached graph, which would then outlast the frames."""

    def __init__(
        self,
        graph: CachedGraph,
        statement: s.Statement,
        types: Mapping[str, Type],
        special_classes: Collection[type | None],
    ) -> None:
        self._statement, self._types, self._compiler = statement, types, graph.compiler
        logical = self._bound(statement)
        semantics, output = Semantics(logical.output, graph, special_classes), logical.output
        self.columns = dict(zip(logical.columns, output.columns, strict=True))
        sources = [semantics.definition(var) for var in output.columns]
        self._null_sensitivity = [*map(semantics.null_sensitivity, output.columns)]
        output, self._total = _with_count(output)
        self.layouts: dict[Hashable, Any] = {}
        owners = {x.entity if isinstance(x, Property) else x for x in sources}
        is_plain = not any(map(_has_order_or_groups, semantics.operators))
        self.lists_nodes = is_plain and [is_node(x.type) for x in owners] == [True]
        """It has columns of one node alone, whose row is then one more."""

        # Which of two tied rows PyGraphistry keeps depends on its joins, so one more is fetched.
        paged = [c for c in statement.branches[0] if getattr(c, "order", ()) and _is_paged(c)]
        sorts = [x for x in tree.chain(output) if isinstance(x, ops.Sort) and _is_paged(x)]
        self._pages: list[tuple[s.Projection, CompiledQuery | None]] = []
        hidden: list[Expr] = [*self._total, *[*owners] * self.lists_nodes]
        for number, (clause, sort) in enumerate(zip(paged, sorts, strict=True)):
            assert isinstance(clause, s.Projection)
            keys = [key.value for key in sort.keys[: len(clause.order)]]
            limit = Call(Op.ROW_COUNT, (NamedParam(f"end{number}", INTEGER),), INTEGER)
            wider = replace(sort, skip=None, limit=limit if clause.limit else None)
            if not clause.final:
                self._pages.append(
                    (clause, self._compiled(ops.Output(wider, (), (sort.ordinal,)), keys))
                )
            elif not all(x in map(semantics.definition, keys) for x in sources):
                output, hidden = replace(output, input=wider), [*hidden, *keys]
                self._pages.append((clause, None))
        self._query = self._compiled(output, hidden)

    def _bound(self, statement: s.Statement) -> LogicalPlan:
        with held_warnings() as warnings:
            logical = bind(statement, self._compiler.store, self._types, Options())
        if warnings:
            raise unsupported("a property that no column holds, or types that do not compare")
        return logical

    def _compiled(self, output: ops.Output, more: Collection[Expr] = ()) -> CompiledQuery:
        """Nodes and relationships leave as their rows."""
        values = [id_of(x) if isinstance(x.type, Entity) else x for x in (*output.columns, *more)]
        new_var = tree.fresh_variables(output)
        columns = tuple(new_var(x.type, x.nullable, "column") for x in values)
        output = replace(
            output, input=ops.Project(output.input, (*values,), columns), columns=columns
        )
        ends = [f"end{number}" for number in range(len(self._statement.branches[0]))]
        logical = LogicalPlan(output, tuple(map(str, range(len(columns)))))
        query = self._compiler.compile(logical, [*self._types, *ends])
        if not query.runner:
            raise unsupported("values of several types, or an expression that has no kernel")
        return query

    def _run(self, query: CompiledQuery, values: Values, timeout: float | None) -> pa.Table:
        arguments = tuple(values.get(name, 0) for name in query.parameters)
        stepped = self._compiler.tuning.stepped
        return within(timeout, query.execute, arguments, stepped, 0.0).to_arrow()

    def run(self, values: Values, timeout: float | None) -> pa.Table:
        cuts = [_cuts(clause, values) for clause, _ in self._pages]
        values = {**values, **{f"end{n}": end + 1 for n, (_, end) in enumerate(cuts)}}
        table = self._run(self._query, values, timeout)
        for (clause, probe), (start, end) in zip(self._pages, cuts, strict=True):
            found = self._run(probe, values, timeout) if probe else table
            keys = found.columns[-len(clause.order) :]
            for cut in (cut for cut in (start, end) if 0 < cut < len(found) and start < end):
                if all(key[cut - 1].as_py() == key[cut].as_py() for key in keys):
                    raise Fallback("Cypher: SKIP or LIMIT between rows that tie in ORDER BY")
            table = table if probe else table[start:end]
        return table

    def is_empty(self, found: pa.Table) -> bool:
        """Whether it has no rows, or totals of none."""
        return not len(found) or bool(self._total and not found[len(self.columns)][0].as_py())

    def may_drop_all(self, values: Values) -> bool:
        """Whether it could be empty although something matched."""
        projections = [c for c in self._statement.branches[0] if isinstance(c, s.Projection)]
        cuts = (_cuts(clause, values) for clause in projections)
        return any(c.where for c in projections) or any(start or not end for start, end in cuts)

    def null_signature(self, columns: Sequence[Any]) -> tuple[bool, ...]:
        """What dtypes may depend on: having rows, some nulls, only nulls, and totals of zero."""
        pairs = [*zip(columns, self._null_sensitivity, strict=False)]
        has_rows = len(columns[0]) > 0
        is_zero = bool(self._total) and has_rows and not any(c[0].as_py() for c, _ in pairs)
        some = (c.null_count > 0 for c, (matters, _) in pairs if matters)
        return (
            has_rows,
            is_zero,
            *some,
            *(c.null_count == len(c) for c, (_, matters) in pairs if matters),
        )

    @cached_property
    def _samplers(self) -> list[CompiledQuery]:
        parts = (
            replace(self._statement, branches=(_relaxed(b),)) for b in self._statement.branches
        )
        return [self._compiled(self._bound(part).output) for part in parts]

    def sample(self, values: Values) -> tuple[RowIndices, RowIndices]:
        """The nodes and the edges of some matches, as rows of the store."""
        tables = [self._run(query, values, None) for query in self._samplers]
        lists = ([row for t in tables for row in t[at].to_pylist() if row] for at in (0, 1))
        nodes, edges = ([n for row in own for n in row if n is not None] for own in lists)
        return np.array(nodes, np.int64), np.array(edges, np.int64)


def _with_count(output: ops.Output) -> tuple[ops.Output, list[Var]]:
    """The last grouping gets a count of its rows, if it is a total. Of none, dtypes differ."""
    steps = tree.chain(output)[1:]
    last = next((x for x in steps[::-1] if isinstance(x, ops.Aggregate | ops.Distinct)), None)
    for step in tree.all_operators(output):
        is_total = isinstance(step, ops.Aggregate) and not step.keys and step is not last
        if is_total and any(
            r.type not in (INTEGER, BOOLEAN) or r.nullable == (r.type is INTEGER)
            for r in tree.binds(step)
        ):
            raise unsupported("a total that is not an integer, before more grouping or in a UNION")
    if not isinstance(last, ops.Aggregate) or last.keys:
        return output, []
    rows = tree.fresh_variables(output)(INTEGER, False, "rows")
    reductions = *last.reductions, ops.Reduction(ops.Reducer.COUNT, None)
    counted = replace(last, reductions=reductions, results=(*last.results, rows))
    before = tree.linked(counted if step is last else step for step in steps[:-1])
    return replace(output, input=before), [rows]


def _is_paged(node: Any) -> bool:
    return bool(node.skip or node.limit)


def _has_order_or_groups(step: ops.Plan) -> bool:
    return isinstance(step, ops.Sort | ops.Aggregate | ops.Distinct | ops.Union | ops.Apply)


def _cuts(clause: Any, values: Values) -> tuple[int, int]:
    skip, limit = (values.get(getattr(n, "name", ""), -1) for n in (clause.skip, clause.limit))
    skip, limit = skip if clause.skip else 0, limit if clause.limit else 2**62
    if not (type(skip) is type(limit) is int and min(skip, limit) >= 0):
        raise Fallback("Cypher: SKIP or LIMIT with anything but a count")
    return skip, skip + limit


def _relaxed(clauses: tuple[s.Clause, ...]) -> tuple[s.Clause, ...]:
    """Its patterns, with those of its EXISTS, and the conditions that need no aggregate."""
    kept: list[Any] = []
    for clause in clauses[:-1]:
        known = s.names_in(tuple(kept))
        if isinstance(clause, s.Projection):
            named = (item for item in clause.items if item.alias and item.alias.name not in known)
            items = (x for x in named if s.names_in(x.expression) <= known and not aggregates(x))
            clause = s.Projection(clause.span, False, True, (*items,), (), None, None, clause.where)
        if not isinstance(clause, s.MatchClause | s.Projection):
            kept.append(clause)
            continue
        known |= s.names_in(replace(clause, where=None))
        tests = [
            t for t in s.conjuncts(clause.where) if s.has_subquery(t) or s.names_in(t) <= known
        ]
        kept.append(
            replace(clause, where=s.Operation(clause.span, "AND", (*tests,)) if tests else None)
        )
        kept += (t.statement.branches[0][0] for t in tests if isinstance(t, s.Subquery))
    paths = [path for clause in kept for path in getattr(clause, "paths", ())]
    nodes = ", ".join(f"id(`{node.variable.name}`)" for path in paths for node in path.nodes)
    links = (link for path in paths for link in path.relationships)
    lists = (("`{}`" if link.hops else "[`{}`]").format(link.variable.name) for link in links)
    edges = " + ".join(map(partial(str.format, "coalesce([r IN {} | id(r)], [])"), lists)) or "[0]"
    return *kept, *parse(f"RETURN [{nodes}], {edges} LIMIT {_SAMPLED_MATCHES}").branches[0]
