"""Parse tree to syntax tree. Each method builds the grammar rule that it is named after."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lark import Token, Tree

from graphreplay.common import limits
from graphreplay.common.errors import QueryError, Span
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher import tokens
from graphreplay.frontend.cypher.clock import with_clock
from graphreplay.frontend.cypher.functions import is_aggregate
from graphreplay.frontend.cypher.pattern_builder import PatternBuilder
from graphreplay.frontend.cypher.update_builder import UpdateBuilder
from graphreplay.functions.text import NORMAL_FORMS
from graphreplay.plan.expressions import LoopKind
from graphreplay.plan.patterns import Selector

_OPERATORS = {
    "or": "OR",
    "xor": "XOR",
    "and": "AND",
    "negation": "NOT",
    "in": "IN",
    "starts_with": "STARTS WITH",
    "ends_with": "ENDS WITH",
    "contains": "CONTAINS",
    "regular_expression": "=~",
    "subscript": "[]",
    "is_null": "IS NULL",
    "is_not_null": "IS NOT NULL",
}
_LABEL_OPERATORS = {"label_or": "|", "label_and": "&", "label_negation": "!"}
_CONSTANTS = {"true": True, "false": False, "null": None}
_SEQUENCES = {"single", "paths", "items", "order", "when", "subject_test", "iteration", "imports"}
_GQL_NAMES = {
    "ceiling": "ceil",
    "collect_list": "collect",
    "duration_between": "duration.between",
    "ln": "log",
    "local_datetime": "localdatetime",
    "local_time": "localtime",
    "path_length": "length",
    "percentile_cont": "percentilecont",
    "percentile_disc": "percentiledisc",
    "stdev_pop": "stdevp",
    "stdev_samp": "stdev",
    "zoned_datetime": "datetime",
    "zoned_time": "time",
}
_WRAPPERS = {"where", "skip", "limit", "comparator"}


def _literal(span: Span, value: bool | int | float | str | None) -> s.Literal:
    return s.Literal(span, value, type(value))


class TreeBuilder(PatternBuilder, UpdateBuilder):
    def __init__(self, text: str) -> None:
        self.text, self.repeated = text, 0

    def build(self, tree: Tree[Token] | Token | None, depth: int = 0) -> Any:
        if not isinstance(tree, Tree):
            return tree
        rule, span = str(tree.data), Span(self.text, tree.meta.start_pos, tree.meta.end_pos)
        depth = limits.descend(depth, span)
        children = tuple([self.build(child, depth) for child in tree.children])
        if rule in _OPERATORS:
            return s.Operation(span, _OPERATORS[rule], children)
        if rule in _LABEL_OPERATORS:
            return s.LabelOperation(span, _LABEL_OPERATORS[rule], children)
        if rule in _CONSTANTS:
            return _literal(span, _CONSTANTS[rule])
        if rule in _SEQUENCES:
            return children
        if rule in _WRAPPERS:
            return children[0]
        return getattr(self, f"on_{rule}")(span, *children)

    # Clauses

    def on_start(self, span: Span, *parts: Any) -> s.Statement:
        unions = parts[1::2]
        if mixed := [place for place, distinct in unions if distinct != unions[0][1]]:
            raise QueryError("UNION and UNION ALL cannot be mixed in one query", mixed[0])
        return s.Statement(span, parts[::2], any(distinct for _, distinct in unions))

    def on_union(self, span: Span, kind: Token | None) -> tuple[Span, bool]:
        return span, not kind or kind.type == "DISTINCT"

    def on_match(
        self, span: Span, optional: Any, mode: Any, paths: tuple[s.PathPattern, ...], where: Any
    ) -> s.MatchClause:
        is_repeatable = bool(mode) and mode.upper().startswith("REPEATABLE")
        return s.MatchClause(span, paths, where, bool(optional), is_repeatable)

    def on_bare_match(
        self, span: Span, paths: tuple[s.PathPattern, ...], where: Any
    ) -> s.Statement:
        return s.Statement(span, ((s.MatchClause(span, paths, where),),))

    def on_unwind(self, span: Span, items: s.Expression, variable: s.Variable) -> s.UnwindClause:
        return s.UnwindClause(span, items, variable)

    def on_paging(self, span: Span, order: Any, skip: Any, limit: Any) -> s.Projection:
        return s.Projection(span, False, True, (), order, skip, limit)

    def on_skipping(self, span: Span, skip: Any, limit: Any) -> s.Projection:
        return self.on_paging(span, (), skip, limit)

    def on_limiting(self, span: Span, limit: Any) -> s.Projection:
        return self.on_paging(span, (), None, limit)

    def on_optional(self, span: Span) -> bool:
        return True

    def on_call_subquery(
        self, span: Span, optional: Any, imports: Any, body: s.Statement
    ) -> s.CallSubquery:
        star = bool(imports) and isinstance(imports[0], Token)
        return s.CallSubquery(span, body, () if star else imports, star, bool(optional))

    def on_procedure(self, span: Span, optional: Any, name: Token, *rest: Any) -> s.CallProcedure:
        place = Span(self.text, name.start_pos or 0, name.end_pos or 0)
        yields, where = rest[-1] or ((), None)
        return s.CallProcedure(span, name.lower(), place, rest[:-1], yields, where, bool(optional))

    def on_show(self, span: Span, words: Token, rest: Any) -> s.CallProcedure:
        listed = "functions" if "FUNCTION" in words.upper() else "procedures"
        name = f"show {'user-defined ' * ('USER DEFINED' in words.upper())}{listed}"
        has_yield = isinstance(rest, tuple)
        yields, where = rest if has_yield else ((), rest)
        return s.CallProcedure(span, name, span, (), yields, where, yields_all=has_yield)

    def on_filter(self, span: Span, condition: s.Expression) -> s.Projection:
        return s.Projection(span, False, True, (), (), None, None, condition)

    def on_let(self, span: Span, *items: s.Item) -> s.Projection:
        for call in s.walk(items, into_subqueries=False):
            if is_aggregate(call):
                raise QueryError("LET cannot hold an aggregate", call.span, "Use WITH.")
        return s.Projection(span, False, True, items, (), None, None)

    def on_binding(self, span: Span, name: s.Variable, value: s.Expression) -> s.Item:
        return s.Item(span, value, name)

    def on_finish(self, span: Span) -> s.Projection:
        return s.Projection(span, False, False, (), (), None, None, _literal(span, False), True)

    def on_yields(self, span: Span, *parts: Any) -> tuple[tuple[Any, ...], s.Expression | None]:
        return (() if isinstance(parts[0], Token) else parts[:-1]), parts[-1]

    def on_yielded(self, span: Span, column: s.Variable, alias: Any) -> tuple[s.Variable, ...]:
        return column, alias or column

    def on_with(self, span: Span, projection: s.Projection, where: Any) -> s.Projection:
        return replace(projection, span=span, where=where)

    def on_return(self, span: Span, projection: s.Projection) -> s.Projection:
        return replace(projection, span=span, final=True)

    def on_projection(
        self, span: Span, distinct: Any, items: Any, order: Any, skip: Any, limit: Any
    ) -> s.Projection:
        star = isinstance(items[0], Token)
        return s.Projection(span, bool(distinct), star, items[star:], order or (), skip, limit)

    def on_item(self, span: Span, expression: s.Expression, alias: Any) -> s.Item:
        return s.Item(span, expression, alias)

    def on_sort_item(self, span: Span, expression: s.Expression, way: Any) -> s.SortItem:
        return s.SortItem(span, expression, bool(way) and way.type.startswith("DESC"))

    # Expressions

    def on_comparison(self, span: Span, *parts: Any) -> s.Operation:
        # Each operand in the middle of a chain stands in two tests.
        self.repeated += sum(1 for _ in s.walk(parts[2:-1:2]))
        limits.PARTS.check(self.repeated, span)
        tests = tuple(
            s.Operation(span, str(operator).replace("!=", "<>"), (left, right))
            for left, operator, right in zip(parts[:-1:2], parts[1::2], parts[2::2], strict=True)
        )
        return s.Operation(span, "AND", tests) if len(tests) > 1 else tests[0]

    def on_arithmetic(self, span: Span, left: Any, operator: Token, right: Any) -> s.Operation:
        return s.Operation(span, operator.replace("||", "+"), (left, right))

    def on_sign(self, span: Span, sign: Token, operand: s.Expression) -> s.Expression:
        # Folded here so that a negative number is lifted like any other literal.
        match operand:
            case s.Literal(value=int() | float() as number) if operand.kind is not bool:
                if sign == "-":
                    written = None if operand.written is None else operand.written.copy_negate()
                    operand = replace(operand, value=-number, written=written)
                return replace(operand, span=span)
        return s.Operation(span, str(sign), (operand,))

    def on_has_labels(self, span: Span, subject: s.Expression, labels: Any) -> s.HasLabels:
        return s.HasLabels(span, subject, labels)

    def on_property(self, span: Span, subject: s.Expression, name: s.Variable) -> s.PropertyAccess:
        return s.PropertyAccess(span, subject, name.name)

    def on_integer(self, span: Span, _: Token) -> s.Literal:
        return _literal(span, tokens.integer_value(span))

    def on_float(self, span: Span, _: Token) -> s.Literal:
        return s.Literal(span, tokens.float_value(span), float, tokens.digits_of(span))

    def on_string(self, span: Span, _: Token) -> s.Literal:
        return _literal(span, tokens.string_value(span))

    def on_parameter(self, span: Span, token: Token) -> s.Parameter:
        if (name := tokens.name_value(token[1:])).startswith("\0"):  # as the engine's own names do
            raise QueryError("a parameter's name cannot start with a NUL character", span)
        return s.Parameter(span, name)

    def on_name(self, span: Span, token: Token) -> s.Variable:
        return s.Variable(span, tokens.name_value(str(token)))

    def on_variable(self, span: Span, name: s.Variable) -> s.Variable:
        return name

    def on_list(self, span: Span, *items: s.Expression) -> s.ListLiteral:
        return s.ListLiteral(span, items)

    def on_long_list(self, span: Span, _: Token) -> s.ListLiteral:
        return s.ListLiteral(span, tuple([_literal(*item) for item in tokens.plain_items(span)]))

    def on_map(self, span: Span, *entries: Any) -> s.MapLiteral:
        return s.MapLiteral(span, entries)

    def on_entry(
        self, span: Span, key: s.Variable, value: s.Expression, where: s.Expression | None
    ) -> s.MapEntry:
        return s.MapEntry(span, key.name, s.Restriction(span, value, where) if where else value)

    def on_variable_selector(self, span: Span, name: s.Variable) -> s.MapEntry:
        return s.MapEntry(span, name.name, name)

    def on_property_selector(self, span: Span, name: s.Variable) -> s.Variable:
        return name

    def on_all_selector(self, span: Span, _: Token) -> None:
        return None

    def on_map_projection(self, span: Span, subject: s.Variable, *parts: Any) -> s.MapProjection:
        entries = tuple(
            s.MapEntry(part.span, part.name, s.PropertyAccess(part.span, subject, part.name))
            if isinstance(part, s.Variable)
            else part
            for part in parts
            if part
        )
        return s.MapProjection(span, subject, entries, None in parts)

    def on_list_slice(self, span: Span, items: Any, start: Any, end: Any) -> s.Operation:
        bounds = start or _literal(span, 0), end or _literal(span, 2**63 - 1)
        return s.Operation(span, "[..]", (items, *bounds))

    def _over(self, iteration: tuple[Token, s.Expression]) -> tuple[s.Variable, s.Expression]:
        token, items = iteration
        span = Span(self.text, token.start_pos or 0, token.end_pos or 0)
        return self.on_name(span, token), items

    def on_list_comprehension(self, span: Span, over: Any, where: Any, body: Any) -> s.Iteration:
        return s.Iteration(span, LoopKind.LIST, *self._over(over), where, body)

    def on_list_predicate(self, span: Span, name: Token, over: Any, where: Any) -> s.Iteration:
        if where is None:
            raise QueryError(f"{name.lower()}() needs a WHERE", span)
        return s.Iteration(span, LoopKind(name.lower()), *self._over(over), None, where)

    def on_reduce(self, span: Span, total: Any, first: Any, over: Any, body: Any) -> s.Iteration:
        return s.Iteration(span, LoopKind.REDUCE, *self._over(over), None, body, total, first)

    def on_all_reduce(self, span: Span, *parts: Any) -> s.Iteration:
        return replace(self.on_reduce(span, *parts[:-1]), kind=LoopKind.ALL_REDUCE, where=parts[-1])

    def on_subquery(self, span: Span, kind: Token, statement: s.Statement) -> s.Subquery:
        return s.Subquery(span, kind.upper(), statement)

    def on_pattern_comprehension(self, span: Span, path: Any, where: Any, body: Any) -> s.Subquery:
        item = s.Item(body.span, body, s.Variable(body.span, "item"))
        result = s.Projection(span, False, False, (item,), (), None, None, final=True)
        clauses = s.MatchClause(span, (path,), where), result
        return s.Subquery(span, "COLLECT", s.Statement(span, (clauses,)))

    def on_path_expression(self, span: Span, path: s.PathPattern) -> s.Expression:
        name = s.Variable(span, "\0path")
        paths = self.on_pattern_comprehension(span, replace(path, variable=name), None, name)
        return (
            s.FunctionCall(span, "head", (paths,)) if path.selector is Selector.SHORTEST else paths
        )

    def on_pattern_predicate(self, span: Span, *parts: Any) -> s.PatternPredicate:
        first = s.Element(span, *parts[:4])
        return s.PatternPredicate(span, self.on_chain(span, first, *parts[4:]))

    def on_function(self, span: Span, name: Token, distinct: Any, *arguments: Any) -> s.Expression:
        match name.lower(), arguments:
            case "normalize", (text, s.Variable(name=form)) if form.upper() in NORMAL_FORMS:
                arguments = text, _literal(span, form.upper())
        own = _GQL_NAMES.get(name.lower(), name.lower())
        return with_clock(s.FunctionCall(span, own, arguments, bool(distinct)))

    def on_trim(self, span: Span, side: Any, characters: Any, text: Any) -> s.FunctionCall:
        name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(side and side.upper(), "trim")
        return s.FunctionCall(span, name, (text, characters) if characters else (text,))

    def on_typed(self, span: Span, value: s.Expression, words: Token) -> s.Operation:
        test, _, name = words.upper().replace("TYPED", ": :").partition(": :")
        has_type = s.Operation(span, "IS ::", (value, _literal(span, name)))
        return s.Operation(span, "NOT", (has_type,)) if "NOT" in test else has_type

    def on_normalized(self, span: Span, value: s.Expression, words: Token) -> s.Operation:
        form = next((word for word in words.upper().split() if word in NORMAL_FORMS), "NFC")
        is_normal = s.Operation(span, "IS NORMALIZED", (value, _literal(span, form)))
        return s.Operation(span, "NOT", (is_normal,)) if "NOT" in words.upper() else is_normal

    def on_function_of_rows(self, span: Span, name: Token, _: Token) -> s.FunctionCall:
        if name.lower() != "count":
            raise QueryError("only count() takes * as its argument", span)
        return s.FunctionCall(span, "count", (), star=True)

    def on_subject(self, span: Span, _: Token) -> s.Subject:
        return s.Subject(span)

    def on_case(self, span: Span, subject: Any, *rest: Any) -> s.Case:
        """Each WHEN becomes one condition. A test of the subject comes as a tuple of one."""
        branches = []
        for *tests, outcome in rest[:-1]:
            if not subject and (tests[1:] or isinstance(tests[0], tuple)):
                raise QueryError("this form of WHEN needs a value after CASE", span)
            whole = tuple(
                test[0]
                if isinstance(test, tuple)
                else s.Operation(test.span, "=", (s.Subject(test.span), test))
                for test in tests
            )
            any_of = s.Operation(span, "OR", whole) if whole[1:] else whole[0]
            branches.append((any_of if subject else tests[0], outcome))
        return s.Case(span, subject, tuple(branches), rest[-1])
