"""The calls that read the clock. Each gets it as a parameter, so a run has one present time."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.common.errors import Span
from graphreplay.frontend.cypher import syntax as s

_KINDS = ("date", "localtime", "time", "localdatetime", "datetime")
_CLOCKS = ("realtime", "statement", "transaction")


def with_clock(call: s.FunctionCall) -> s.Expression:
    """The call, or if it asks for the present time the same in terms of that parameter."""
    span, arguments, (kind, _, variant) = call.span, call.arguments, call.name.partition(".")
    now = s.Parameter(span, s.NOW)
    if call.name == "timestamp" and not arguments:
        return s.PropertyAccess(span, now, "epochMillis")
    if kind not in _KINDS:
        return call
    match variant, arguments:
        case _, () if variant in ("", *_CLOCKS):
            return replace(call, name=kind, arguments=(now,))
        case _, (zone,) if variant in _CLOCKS:
            return replace(call, name=kind, arguments=(_now_in(span, zone),))
        case "", (s.MapLiteral(entries=(entry,)),) if _is_zone(entry):
            return replace(call, arguments=(_now_in(span, entry.value),))
        case "truncate", (unit,):
            return replace(call, arguments=(unit, now))
    return replace(call, arguments=tuple(map(_with_offset, arguments))) if kind == "time" else call


def _is_zone(entry: s.MapEntry) -> bool:
    return entry.key.lower() == "timezone"


def _now_in(span: Span, zone: s.Expression) -> s.Expression:
    entries = (
        s.MapEntry(span, "datetime", s.Parameter(span, s.NOW)),
        s.MapEntry(span, "timezone", zone),
    )
    return s.FunctionCall(span, "datetime", (s.MapLiteral(span, entries),))


def _with_offset(argument: s.Expression) -> s.Expression:
    """A time of day has no date by which to choose an offset, so a zone gives its present one."""

    def changed(entry: s.MapEntry) -> s.MapEntry:
        is_offset = isinstance(entry.value, s.Literal) and str(entry.value.value)[:1] in "+-Z"
        if not _is_zone(entry) or is_offset:
            return entry
        now = _now_in(entry.span, entry.value)
        return replace(entry, value=s.PropertyAccess(entry.span, now, "offset"))

    if isinstance(argument, s.MapLiteral):
        return replace(argument, entries=tuple(map(changed, argument.entries)))
    return argument
