"""Reading the items of RETURN and ORDER BY."""

from __future__ import annotations

from graphreplay.frontend.cypher import syntax as s
from graphreplay.integrations.pygraphistry.cypher import reasons, spelling
from graphreplay.integrations.pygraphistry.cypher.query import ElementRef, OrderItem, ReturnItem
from graphreplay.integrations.pygraphistry.cypher.scope import NameScope
from graphreplay.integrations.pygraphistry.request import Fallback

_AGGREGATES = ("count", "sum", "min", "max", "avg")


def read_outputs(clause: s.Projection, scope: NameScope) -> tuple[ReturnItem, ...]:
    outputs = tuple(_output(item, scope) for item in clause.items)
    keys = [output.ref for output in outputs if output.ref and not output.aggregate]
    whole = [ref for ref in keys if not ref.column]
    aggregates = len(outputs) - len(keys)
    if (
        clause.star
        or (whole and (len(set(whole)) < len(outputs) or not all(ref.is_node for ref in whole)))
        or (aggregates and clause.distinct)
        or (not keys and (clause.order or clause.skip or clause.limit))
    ):
        raise Fallback(reasons.RETURN)
    names = [output.name for output in outputs]
    renamed = {
        output.name
        for output in outputs
        if not (whole and output.ref and scope.names[output.ref.place] == output.name)
    }
    shadows = not renamed.isdisjoint(scope.names) and (whole or aggregates or clause.order)
    if shadows or len(set(names)) < len(names):
        raise Fallback(reasons.NAMES)
    return outputs


def _output(item: s.Item, scope: NameScope) -> ReturnItem:
    node = item.expression
    name = spelling.checked_name(item.alias.name) if item.alias else node.span.source
    output = None
    match node:
        case s.FunctionCall(star=True):
            output = ReturnItem(name, None, "count")
        case s.FunctionCall(arguments=(argument,)) if node.name in _AGGREGATES:
            if (ref := scope.ref(argument)) and _can_aggregate(node, ref):
                output = ReturnItem(name, ref, node.name, node.distinct)
        case _ if ref := scope.ref(node):
            output = ReturnItem(name, ref)
    if output is None:
        raise Fallback(reasons.RETURN)
    spelling.check_source(item, spelling.ITEM)
    return output


def _can_aggregate(function: s.FunctionCall, ref: ElementRef) -> bool:
    if function.name != "count":
        return bool(ref.column) and not function.distinct
    # PyGraphistry tells relationships apart by their properties alone.
    return bool(ref.column) or ref.is_node or not function.distinct


def read_order(
    clause: s.Projection, outputs: tuple[ReturnItem, ...], scope: NameScope
) -> tuple[OrderItem, ...]:
    keys = []
    for item in clause.order:
        if not (output := _sorted_by(item.expression, clause, outputs, scope)):
            raise Fallback(reasons.ORDER)
        spelling.check_source(item, spelling.ITEM)
        keys.append(OrderItem(output, item.descending))
    if len({key.by for key in keys}) < len(keys):
        raise Fallback(reasons.ORDER)
    return tuple(keys)


def _sorted_by(
    node: s.Expression, clause: s.Projection, outputs: tuple[ReturnItem, ...], scope: NameScope
) -> ReturnItem | None:
    first, ref = outputs[0], scope.ref(node)
    if first.ref and not first.ref.column and not first.aggregate:  # whole nodes
        sortable = ref and ref.column and ref.place == first.ref.place
        return ReturnItem(node.span.source, ref) if sortable and not clause.items[0].alias else None
    if isinstance(node, s.Variable):
        return next((output for output in outputs if output.name == node.name), None)
    if any(output.aggregate for output in outputs):
        places = {output.ref.place for output in outputs if output.ref}
        # An aggregate that is written out again is only understood over a single node.
        if isinstance(node, s.FunctionCall) and (len(places) > 1 or places.pop() % 2):
            return None
        pairs = zip(clause.items, outputs, strict=True)
        alike = [out for item, out in pairs if item.expression.span.source == node.span.source]
        return alike[0] if len(alike) == 1 else None
    # PyGraphistry takes the first item with that property, of whichever variable.
    alike = [output for output in outputs if ref and output.ref and output.ref.column == ref.column]
    is_right = ref and first.ref and ref.place == first.ref.place and alike and alike[0].ref == ref
    return alike[0] if is_right else None
