"""Plans as text, for `explain`."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from graphreplay.common.types import Entity, Kind
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.expressions import (
    COUNT_CHECKS,
    Adjacent,
    Call,
    Code,
    Const,
    Degree,
    Expr,
    Field,
    InTables,
    Invoke,
    Let,
    Loop,
    NamedParam,
    NodeState,
    Null,
    Op,
    Param,
    Property,
    SemiJoinTest,
    Var,
    all_of,
)
from graphreplay.storage.store import AdjacencyList, Store

_INFIX = {op for op in Op if op.value.isupper() or not op.value.isalpha()} - {Op.NOT, Op.CASE}
_UNSHOWN = {
    *("checks", "inner", "branches", "other", "selections", "edge_tables", "projections"),
    *("tail", "head", "hop", "level", "variables"),
}


def format_plan(plan: ops.Plan, store: Store) -> list[str]:
    """One line for each operator, in the order in which rows pass through them."""
    lines = []
    for operator in tree.chain(plan):
        lines.append(format_operator(operator, store))
        for inner, _ in tree.subplans(operator, frozenset()):
            lines += [f"  | {line}" for line in format_plan(inner, store)]
    return lines


def format_operator(operator: ops.Plan, store: Store) -> str:
    return _Printer(store).operator(operator)


def format_expression(expr: Expr, store: Store) -> str:
    return _Printer(store).text(expr)


@dataclass(frozen=True)
class _Printer:
    store: Store

    def operator(self, operator: ops.Plan) -> str:
        shown = {
            name: self.text(value)
            for name, value in tree.arguments(operator)
            if value and name not in _UNSHOWN
        }
        match operator:
            case (
                physical.Scan(node=Var(type=Entity(tables=tables))) | ops.NodeKeySeek(tables=tables)
            ):
                shown["tables"] = self.tables(Kind.NODE, tables)
        arguments = "  ".join(f"{name}={text}" for name, text in shown.items())
        return f"{type(operator).__name__:<9} {arguments}".rstrip()

    def tables(self, kind: Kind, numbers: Iterable[int]) -> str:
        names = self.store.names(kind)
        return "|".join(":".join(names[n]) or f"#{n}" for n in numbers) or "none"

    def text(self, value: Any) -> str:
        match value:
            case Var():
                return value.name or f"_{value.number}"
            case Param():
                return value.name
            case NamedParam():
                return f"${value.name}"
            case Const():
                return reprlib.repr(value.value)
            case Field():
                names = getattr(value.record.type, "names", ())
                return f"{self.text(value.record)}.{names[value.index] if names else value.index}"
            case Adjacent():
                return f"adjacent{self.text((value.source, value.target, *value.adj_lists))}"
            case Degree() | SemiJoinTest():
                name = "degree" if isinstance(value, Degree) else "semiJoinFilter"
                return name + self.text(
                    (*filter(None, (value.source, value.target)), *value.adj_lists)
                )
            case NodeState():
                return f"{value.state_field.value}({self.text(value.node)} in BFS {value.bfs})"
            case Invoke():
                return f"{value.function.name}({', '.join(map(self.text, value.args))})"
            case Let():
                item, bound, body = map(self.text, (value.item, value.value, value.body))
                return f"let({item} = {bound} | {body})"
            case Loop():
                where = f" WHERE {self.text(value.where)}" if value.where else ""
                head = f"{self.text(value.item)} IN {self.text(value.items)}{where}"
                return f"{value.kind.value}({head} | {self.text(value.body)})"
            case Null():
                return "null"
            case Property():
                return f"{self.text(value.entity)}.{value.name}"
            case Code():
                return f"code({self.text(value.entity)}.{value.name})"
            case InTables():
                kind = getattr(value.entity.type, "kind", Kind.NODE)
                return f"{self.text(value.entity)}:{self.tables(kind, value.tables)}"
            case Call() if value.op in COUNT_CHECKS:
                return self.text(value.args[0])
            case Call() if value.op in _INFIX:
                return "(" + f" {value.op.value} ".join(map(self.text, value.args)) + ")"
            case Call():
                return f"{value.op.value}({', '.join(map(self.text, value.args))})"
            case AdjacencyList():
                source = self.tables(Kind.NODE, [value.source_table])
                only = f" {{{value.only.name}: {value.only.value!r}}}" if value.only else ""
                link = f"-[{self.tables(Kind.RELATIONSHIP, [value.edge_table])}{only}]-"
                return f"({source}){link}>" if value.forward else f"({source})<{link}"
            case ops.Reduction():
                argument = self.text(value.argument) if value.argument else "*"
                more = "".join(
                    f", {self.text(x)}" for x in (value.fraction, value.multiplicity) if x
                )
                return f"{value.reducer.value}({'DISTINCT ' * value.distinct}{argument}{more})"
            case physical.Repetition():
                entry = self.text(value.entry.predicates) if value.entry else ""
                totals = [(total.update, total.test) for total in value.totals]
                steps = ", ".join(map(self.text, (*value.transitions, *totals)))
                return f"{entry}({steps}){{{self.text(value.least)},{self.text(value.most)}}}"
            case physical.Transition():
                test = all_of(value.predicate, value.pair_predicate)
                return self.text(value.adj_lists) + (f" WHERE {self.text(test)}" if test else "")
            case ops.SortKey():
                return self.text(value.value) + " DESC" * value.descending
            case Enum():
                return str(value.value)
            case tuple():
                return f"[{', '.join(map(self.text, value))}]"
        return str(value)
