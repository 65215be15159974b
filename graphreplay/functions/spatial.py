"""Points. A point is a map with the keys `crs`, `srid`, `x`, `y` and `z`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, NULL, STRING, Form, Record, has_form
from graphreplay.functions.casts import coerced
from graphreplay.functions.overloads import CallSite, Function, Overload
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Field,
    Null,
    Op,
    case_when,
    integer,
    negated,
    test,
)

KEYS = ("crs", "srid", "x", "y", "z")
GEOGRAPHIC_KEYS = {"longitude": "x", "latitude": "y", "height": "z"}
POINT = Record(Form.MAP, (STRING, INTEGER, FLOAT, FLOAT, FLOAT), KEYS)

_SRIDS = {"wgs-84": 4326, "wgs-84-3d": 4979, "cartesian": 7203, "cartesian-3d": 9157}
_EARTH_RADIUS = 6378140.0
_overload = partial(Overload, header="spatial")


def is_point(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {*KEYS}


def _srid(system: Any, has_z: bool, is_geographic: bool) -> int:
    srid = _SRIDS.get(system.lower()) if isinstance(system, str) else system
    fitting = [*_SRIDS.values()][has_z::2][: 2 - is_geographic]
    if srid not in fitting:
        raise QueryError(f"{system!r} is no coordinate system for a point with these coordinates")
    return int(srid)


def _latitude(y: float) -> float:
    if not -90 <= y <= 90:
        raise QueryError(Fault.BAD_LATITUDE.message)
    return y


def _longitude(x: float) -> float:
    return x - 360 * math.floor((x + 180) / 360) if 180 < abs(x) < math.inf else x


def _distance(is_geographic: bool, *coordinates: float) -> float:
    x, y, z, other_x, other_y, other_z = coordinates
    across = (other_x - x) * (other_x - x) + (other_y - y) * (other_y - y)
    if is_geographic and math.isfinite(across):
        x, y, other_x, other_y = map(math.radians, (x, y, other_x, other_y))
        along, up = math.sin((other_x - x) / 2), math.sin((other_y - y) / 2)
        part = min(1, up * up + math.cos(y) * math.cos(other_y) * along * along)
        angle = 2 * math.atan2(math.sqrt(part), math.sqrt(1 - part))
        across = (arc := (_EARTH_RADIUS + (z + other_z) / 2) * angle) * arc
    return math.sqrt(across + (other_z - z) * (other_z - z))


_SRID = Overload("point", (), INTEGER, _srid, raises=True, advice="Write the crs or srid out")
_LATITUDE = _overload("latitude", (), FLOAT, _latitude, "spatial::latitude(fail, {0})", raises=True)
_LONGITUDE = _overload("longitude", (), FLOAT, _longitude, "spatial::longitude({0})")
_DISTANCE = _overload(
    "point.distance", (), FLOAT, _distance, "spatial::distance({0}, {1}, {2}, {3}, {4}, {5}, {6})"
)


def _is_geographic(srid: Expr) -> Expr:
    return test(Op.LESS, srid, integer(_SRIDS["cartesian"]))


def _entries(value: Expr) -> dict[str, Expr]:
    assert isinstance(value.type, Record)
    if isinstance(value, Call) and value.op is Op.MAKE:
        return dict(zip(value.type.names, value.args, strict=True))
    return {
        name: Field(value, at, value.type.fields[at]) for at, name in enumerate(value.type.names)
    }


def _point(site: CallSite, value: Expr) -> Expr:
    if value.type == POINT:
        return value
    if not has_form(value.type, Form.MAP):
        raise site.mismatch("a map", value)
    given = {name.lower(): entry for name, entry in _entries(value).items()}
    is_geographic = "latitude" in given
    given = {GEOGRAPHIC_KEYS.get(name, name): entry for name, entry in given.items()}
    if "crs" in given and "srid" in given and "z" in given and given["z"].type is NULL:
        del given["z"]  # a point of two dimensions, whose type comes from its value
    if not {"x", "y"} <= given.keys():
        raise site.error("a point needs x and y, or longitude and latitude")
    written = [given[name] for name in KEYS[2:] if name in given]
    if any(entry.type is NULL for entry in given.values()):
        return Null(POINT)
    numbers = [number for entry in written if (number := coerced(entry, FLOAT))]
    if len(numbers) < len(written):
        raise site.error("the coordinates of a point must be numbers")
    has_z = "z" in given
    system = given.get("srid") or given.get("crs")
    system = system or integer([*_SRIDS.values()][has_z + 2 * (not is_geographic)])
    srid = _SRID(system, Const(has_z, BOOLEAN), Const(is_geographic, BOOLEAN))

    def made(srid: Expr, x: Expr, y: Expr, z: Expr | None = None) -> Expr:
        names = (
            (test(Op.EQUAL, srid, integer(n)), Const(name, STRING)) for name, n in _SRIDS.items()
        )
        crs = case_when(*(part for case in names for part in case), Null(STRING))
        is_missing = test(Op.OR, *(test(Op.IS_NULL, part) for part in (srid, x, y, z) if part))
        x, y = (
            case_when(_is_geographic(srid), checked(own), own)
            for checked, own in ((_LONGITUDE, x), (_LATITUDE, y))
        )
        point = Call(Op.MAKE, (crs, srid, x, y, z or Null(FLOAT)), POINT)
        return case_when(is_missing, Null(POINT), point)

    return site.sharing([srid, *numbers], made)


def _of_points(body: Callable[..., Expr], site: CallSite, *given: Expr) -> Expr:
    """`body` gets whether they are geographic, and their coordinates. Their systems must agree."""

    def shared(*points: Expr) -> Expr:
        entries = [*map(_entries, points)]
        srid, zero = entries[0]["srid"], Const(0.0, FLOAT)
        axes = ((e["x"], e["y"], Call(Op.COALESCE, (e["z"], zero), FLOAT)) for e in entries)
        outcome = body(_is_geographic(srid), *axes)
        agree = test(Op.AND, *(test(Op.EQUAL, srid, other["srid"]) for other in entries[1:]))
        return case_when(agree, outcome, Null(outcome.type))

    return site.sharing([_point(site, each) for each in given], shared)


def _is_within(is_geographic: Expr, *points: tuple[Expr, ...]) -> Expr:
    """A box whose left side has the greater longitude crosses the 180th meridian."""
    x, *others = (
        (test(Op.LESS_EQUAL, low, own), test(Op.LESS_EQUAL, own, high))
        for own, low, high in zip(*points, strict=True)
    )
    is_upright = test(Op.LESS_EQUAL, points[1][0], points[2][0])
    crosses = test(Op.AND, is_geographic, negated(is_upright))
    along = case_when(crosses, test(Op.OR, *x), test(Op.AND, *x))
    return test(Op.AND, along, *(bound for axis in others for bound in axis))


FUNCTIONS = (
    Function("point", expand=_point, counts=(1,), result=POINT),
    Function(
        "point.distance",
        expand=partial(_of_points, lambda is_geographic, a, b: _DISTANCE(is_geographic, *a, *b)),
        counts=(2,),
        result=FLOAT,
    ),
    Function(
        "point.withinBBox", expand=partial(_of_points, _is_within), counts=(3,), result=BOOLEAN
    ),
)
