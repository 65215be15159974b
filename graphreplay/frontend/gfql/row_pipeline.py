"""The row pipeline, as the relational operators that Cypher's WITH has too."""

from __future__ import annotations

from dataclasses import replace
from operator import itemgetter
from typing import NoReturn

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span, UnsupportedError, suggestion
from graphreplay.common.types import BOOLEAN, INTEGER, Entity, Form, Kind, Record
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import aggregates
from graphreplay.frontend.cypher import syntax as cypher
from graphreplay.frontend.cypher.context import Context, Options
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.frontend.cypher.parser import parse
from graphreplay.frontend.gfql import step_columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.builder import GfqlBuilder
from graphreplay.frontend.gfql.chains import lower_chain
from graphreplay.frontend.gfql.columns import key_of, names_of, refuse_keys, value_of
from graphreplay.frontend.gfql.conditions import Conditions
from graphreplay.frontend.gfql.paths import Paths
from graphreplay.frontend.gfql.tagged_ids import ENTITY_RANGE, IdTag, first_id, prefix
from graphreplay.plan import operators as ops
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Field,
    Null,
    Op,
    Property,
    Var,
    case_when,
    id_of,
    is_present,
    negated,
    test,
)
from graphreplay.plan.operators import Reducer, Reduction
from graphreplay.plan.patterns import Direction

Columns = dict[str, Expr]


_AGGREGATES = {
    **{name: (name, False) for name in ("count", "sum", "min", "max", "avg", "collect")},
    "mean": ("avg", False),
    "count_distinct": ("count", True),
    "collect_distinct": ("collect", True),
}


class RowPipeline:
    """Rows keep their order through every step, as they do in pandas."""

    def __init__(
        self, builder: GfqlBuilder, columns: Columns, source: str | None, fold: bool
    ) -> None:
        """`source` may stand before the name of any column, as in `b.id`."""
        self._builder, self.columns, self._source, self._fold = builder, columns, source, fold

    def add(self, step: s.RowStep) -> None:
        builder = self._builder
        match step:
            case s.RowSource():
                self._reread(step)
            case s.Select():
                chosen = {name: self._chosen(term, name) for name, term in step.items}
                self.columns = {**(self.columns if step.extend else {}), **chosen}
            case s.Drop():
                self.columns = {n: x for n, x in self.columns.items() if n not in step.columns}
            case s.WhereRows():
                self._where(step)
            case s.OrderBy():
                keys = [
                    ops.SortKey(self._builder.as_column(self._term(t), "key"), down)
                    for t, down in step.keys
                ]
                builder.sort(keys)
            case s.SkipLimit():
                self._skip_limit(step)
            case s.DistinctRows():
                self._distinct(step.columns or tuple(self.columns))
            case s.UnwindRows():
                self._unwind(step)
            case s.GroupBy():
                self._group(step)
        if not self.columns:
            raise QueryError("the row pipeline has no column left")

    def _reread(self, step: s.RowSource) -> None:
        """The rows so far stand for the table of nodes."""
        if step.of_edges:
            raise UnsupportedError("the table of edges can only be read by the first row step")
        if step.source:
            _filter_by_name(self._builder, self.columns, step.source, Kind.NODE)

    def _chosen(self, term: s.Term, name: str) -> Expr:
        """A stored column stays one, as some predicates can test nothing else."""
        value = self._term(term)
        return value if isinstance(value, Property) else self._builder.as_column(value, name)

    def _column(self, name: str) -> Expr:
        if (value := self._find(name)) is None:
            hint = suggestion(name, self.columns) or f"The columns are {list(self.columns)}."
            raise QueryError(f"the rows have no column {name!r}", hint=hint)
        return value

    def _find(self, name: str) -> Expr | None:
        own = name.removeprefix(f"{self._source}.") if self._source else name
        return self.columns.get(name) or self.columns.get(own)

    def _term(self, term: s.Term) -> Expr:
        if isinstance(term, s.LiteralSlot):
            if term.type is types.NULL:
                return Null()
            return self._builder.parameter("value", term.type, itemgetter(term.slot))
        return self._find(term) or self._bind_cypher(_parse(term))

    def _bind_cypher(self, expression: cypher.Expression) -> Expr:
        shown = self._in_scope(cypher.names_in(expression))
        held = self._builder.as_columns((self.columns[name], name) for name in shown)
        scope = dict(zip(shown, held, strict=True))
        dotted: dict[cypher.Syntax, Var] = {}
        for part in cypher.walk(expression):
            match part:
                case cypher.PropertyAccess(subject=cypher.Variable(name=owner), name=name):
                    if value := self._find(f"{owner}.{name}"):
                        dotted[part] = self._builder.as_column(value, name)
                    elif any(column.startswith(f"{owner}.") for column in self.columns):
                        self._column(f"{owner}.{name}")
        context = Context(self._builder, {}, Options(self._fold), _refuse_subquery)
        return Binder(context, scope, dotted).bind(expression)

    def _in_scope(self, names: set[str]) -> list[str]:
        """The columns with these names. If one is unknown, all that a hint could suggest too."""
        if names <= self.columns.keys() | {self._source}:
            return [name for name in self.columns if name in names]
        return [name for name in self.columns if name in names or "." not in name]

    def _where(self, step: s.WhereRows) -> None:
        builder = self._builder
        if s.has_duplicated(step.condition):
            hint = "Use distinct or group_by."
            raise UnsupportedError("duplicated() is not supported in where_rows", hint=hint)
        if step.condition:
            builder.filter(Conditions(builder, self._column).lower(step.condition))
        if text := step.expression:
            span = Span(text, 0, len(text))
            builder.filter(rules.condition(builder, self._term(text), "where_rows", span))

    def _skip_limit(self, step: s.SkipLimit) -> None:
        builder, slots = self._builder, (step.skip, step.limit)
        skip, limit = (
            None if slot is None else builder.parameter("rows", INTEGER, itemgetter(slot))
            for slot in slots
        )
        last = builder.level.plan
        if isinstance(last, ops.Sort) and not last.limit and not (skip and last.skip):
            builder.level.plan = replace(last, skip=skip or last.skip, limit=limit)
        else:
            builder.limit(skip, limit)

    def _distinct(self, names: tuple[str, ...]) -> None:
        """Keeps the first row for each combination, with its other columns."""
        builder = self._builder
        keys = {name: self._builder.as_column(self._column(name), name) for name in names}
        others = {name: value for name, value in self.columns.items() if name not in keys}
        if not others:
            builder.aggregate(keys.values(), {}, keep_order=True)
            self.columns = {name: keys[name] for name in self.columns}
            return
        type_ = types.record_of(Form.LIST, (x.type for x in others.values()))
        if not isinstance(type_, Record):
            raise UnsupportedError("distinct cannot keep these other columns; select fewer first")
        rows = builder.new_var(types.ListOf(type_), name="rows")
        row = Call(Op.MAKE, tuple(others.values()), type_)
        builder.one_ordinal()
        collect = ops.Reduction(ops.Reducer.COLLECT, row, False, builder.level.order)
        builder.aggregate(keys.values(), {rows: collect}, keep_order=True)
        first = Call(Op.ITEM, (rows, Const(0, INTEGER)), type_)
        kept = {name: Field(first, n, type_.fields[n]) for n, name in enumerate(others)}
        self.columns = {name: keys.get(name) or kept[name] for name in self.columns}

    def _unwind(self, step: s.UnwindRows) -> None:
        """As in PyGraphistry, a value that is no list is its own only item."""
        builder, text = self._builder, str(step.items)
        given = self._term(step.items)
        if (
            given.type in types.TAGGABLE
            or types.is_temporal(given.type)
            or types.is_number(given.type)
        ):
            builder.filter(is_present(given))
            self.columns = self.columns | {step.name: self._builder.as_column(given, step.name)}
            return
        items, held = rules.as_list(builder, given, "unwind", Span(text, 0, 0))
        self.columns = self.columns | {step.name: builder.unwind(items, held, step.name)}

    def _group(self, step: s.GroupBy) -> None:
        keys = {name: self._builder.as_column(self._column(name), name) for name in step.keys}
        arguments = [[self._term(term)] if term else [] for _, _, term in step.aggregates]
        self._builder.one_ordinal()
        reductions: dict[Var, ops.Reduction] = {}
        results: Columns = {}
        for (name, function, _), given in zip(step.aggregates, arguments, strict=True):
            if function not in _AGGREGATES or not (given or function == "count"):
                hint = f"There are {', '.join(_AGGREGATES)}, and all but count need a column."
                raise QueryError(f"{name!r} cannot be aggregated by {function!r}", hint=hint)
            span, (word, distinct) = Span(function, 0, len(function)), _AGGREGATES[function]
            call = cypher.FunctionCall(span, word, (), distinct, star=not given)
            results[name] = aggregates.bind(self._builder, call, given, reductions)
        self._builder.aggregate(keys.values(), reductions, keep_order=bool(keys))
        self.columns = {**keys, **results}


def _filter_by_name(builder: PlanBuilder, columns: Columns, name: str, kind: Kind) -> None:
    if name not in columns or columns[name].type is not BOOLEAN:
        raise QueryError(f"no {'node' if kind is Kind.NODE else 'edge'} step is called {name!r}")
    builder.filter(columns[name])


def _refuse_subquery(*_: object) -> NoReturn:
    raise UnsupportedError("a subquery cannot stand in the row pipeline")


def _parse(text: str) -> cypher.Expression:
    match parse(f"RETURN {text}").branches:
        case [[cypher.Projection(items=[item], distinct=False, order=(), skip=None, limit=None)]]:
            parts = cypher.walk(item)
            if not item.alias and not any(
                isinstance(p, cypher.Parameter | cypher.Subquery) for p in parts
            ):
                return item.expression
    raise QueryError(f"{text!r} is not one expression over the columns")


# The first rows: a chain's nodes, its edges or its paths


def lower_tagged_ids(builder: GfqlBuilder, chain: s.Chain) -> tuple[Var, Var]:
    if chain.where:
        return Paths(builder, chain).tagged_ids()
    return lower_chain(builder, chain)


def lower_table(builder: GfqlBuilder, chain: s.Chain | None, rows: s.RowSource | None) -> Columns:
    """Extend the plan to the rows, in order, and give their columns."""
    kind = Kind.RELATIONSHIP if rows and rows.of_edges else Kind.NODE
    if chain is None:
        table = _whole_table(builder, kind)
    elif rows == s.RowSource() and any(step.name for step in chain.steps):
        return _paths(builder, chain)
    else:
        table = _subgraph(builder, chain, kind)
    if rows and rows.source:
        _filter_by_name(builder, table, rows.source, kind)
    return table


def _columns(builder: GfqlBuilder, entity: Var) -> Columns:
    assert isinstance(entity.type, Entity)
    names = names_of(builder.store, entity.type.kind)
    return {name: value_of(builder.store, entity, name) or Null() for name in names}


def _whole_table(builder: GfqlBuilder, kind: Kind) -> Columns:
    if kind is Kind.RELATIONSHIP:
        step = s.EdgeStep(Direction.FORWARD, 0, True, False, False, None, None, None, None, None)
        anything = s.Chain((s.NodeStep(), s.NodeStep()), (step,))
        entity = Paths(builder, anything).links[0].edge
    else:
        builder.match([entity := builder.new_entity(kind, "node")], [], [])
    builder.set_order([id_of(entity)])
    return _columns(builder, entity)


def _paths(builder: GfqlBuilder, chain: s.Chain) -> Columns:
    """Each name has its node's key, and `name.column` for each column."""
    paths, table = Paths(builder, chain), Columns()
    for name, entity in paths.named.items():
        own = _columns(builder, entity)
        if entity in paths.nodes:
            table[str(name)] = key_of(builder.store, entity)
        table |= {f"{name}.{column}": value for column, value in own.items()}
    if not table:
        raise QueryError("rows() needs a name on a node step, or on an edge step of one hop")
    steps = (link.right if link.var_length else link.edge for link in paths.links)
    builder.set_order(map(id_of, [paths.nodes[0], *steps]))
    return table


def _subgraph(builder: GfqlBuilder, chain: s.Chain, kind: Kind) -> Columns:
    """Group the tagged ids by entity, as the host does for a chain that ends in a subgraph."""
    id_, hop = lower_tagged_ids(builder, chain)
    entity = builder.new_entity(kind, kind.value)
    shown = IdTag.NODE if kind is Kind.NODE else IdTag.EDGE
    is_edge = _in_range(id_, first_id(IdTag.EDGE, 0), first_id(IdTag.MATCH, 0))
    builder.filter(is_edge if kind is Kind.RELATIONSHIP else negated(is_edge))
    number = Call(Op.MODULO, (id_, Const(ENTITY_RANGE, INTEGER)), INTEGER)
    builder.add(ops.Project, (Call(Op.CAST, (number,), entity.type),), (entity,))

    first = builder.new_integer("ordinal")
    totals = {first: Reduction(Reducer.MIN, id_)}
    added = Columns()
    for column in step_columns.added_columns(chain, kind):
        hops = []
        for tag, position in column.tags:
            here = _in_range(id_, first_id(tag, position), first_id(tag, position + 1))
            hops.append(builder.new_var(INTEGER, True, column.name))
            totals[hops[-1]] = Reduction(Reducer.MIN, case_when(here, hop, Null(INTEGER)))
        found = Call(Op.COALESCE, tuple(hops), INTEGER)
        added[column.name] = found if column.is_label else is_present(found)
    refuse_keys(builder.store, kind, added)
    builder.aggregate([entity], totals)
    builder.filter(test(Op.LESS, first, prefix(IdTag(shown + 1), 0)))
    builder.level.order = (first,)
    return step_columns.arranged(_columns(builder, entity), added, kind)


def _in_range(id_: Var, start: int, end: int) -> Expr:
    from_start = test(Op.LESS_EQUAL, Const(start, INTEGER), id_)
    return test(Op.AND, from_start, test(Op.LESS, id_, Const(end, INTEGER)))
