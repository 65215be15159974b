"""Parameters come back from a log as they went in."""

import datetime as dt
import json
import math
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from graphistry import e_forward, gt, is_in, n
from graphistry.compute.chain import Chain
from graphistry.compute.gfql.same_path_types import col, compare

from graphreplay.querylog.values import UnloggableError, decode, encode

BERLIN = ZoneInfo("Europe/Berlin")


def round_trip(value):
    return decode(json.loads(json.dumps(encode(value), allow_nan=False)))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 1.0, -0.0, 0.1 + 0.2, 5e-324, "", "é\n\u2028😀"],
        [2**63 - 1, -(2**63), 2**63, -(10**400)],
        [math.nan, math.inf, -math.inf],
        [dt.date.min, dt.time(1, 2, 3, 4), dt.time(1, tzinfo=dt.UTC), dt.timedelta.max],
        [dt.datetime.max, dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=5.5)))],
        [dt.datetime(2024, 10, 27, 2, 30, tzinfo=BERLIN, fold=fold) for fold in (0, 1)],
        dt.datetime(2024, 3, 31, 2, 30, tzinfo=BERLIN),
        [pd.Timestamp("2024-01-01 00:00:00.000000001", tz=zone) for zone in (None, BERLIN)],
        [pd.Timestamp("1500-01-01"), pd.Timedelta(-1, "ns")],
        [np.int8(-3), np.uint64(2**64 - 1), np.float32(0.1), np.True_, np.float64("nan")],
        [np.datetime64("2024-01-01T00:00:00.000000001"), np.timedelta64(3, "D"), np.str_("a")],
        np.arange(6, dtype="i2").reshape(2, 3).T,
        {"a": [{"b": (1, [2])}], "$int": "0x1", "é": {1: 2}, "c": {"$date": "no date"}, "d": {}},
        [b"\xff", Decimal("1.10")],
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_value_keeps_its_class_and_its_contents(value):
    assert repr(round_trip(value)) == repr(value)


def test_a_column_keeps_its_type():
    column = pa.array([1, None, 3], pa.timestamp("ns", "UTC"))[1:]
    assert round_trip(column).equals(column)


def test_other_classes_are_logged_as_a_query_sees_them():
    assert round_trip([range(2), {5}, pa.scalar(1.5), pd.NA]) == [[0, 1], [5], 1.5, None]
    with pytest.raises(UnloggableError):
        encode({5}, convert=False)


@pytest.mark.parametrize("value", [object(), [1j], "\ud83d\ude00", dt.time(1, tzinfo=BERLIN)])
def test_what_would_come_back_otherwise_is_refused(value):
    with pytest.raises(UnloggableError):
        encode(value)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [n({"x": gt(1)}, name="a"), e_forward(min_hops=2, max_hops=3)],
        lambda: Chain([n({"x": gt(dt.date(2020, 1, 1)), "y": is_in([dt.datetime(2020, 1, 1)])})]),
        lambda: [compare(col("a", "x"), "<", col("b", "x"))],
    ],
)
def test_pygraphistry_s_objects_come_back_whole(make):
    def contents(value):
        if isinstance(value, list | dict):
            return [*map(contents, value.items() if isinstance(value, dict) else value)]
        if isinstance(value, tuple):
            return value[0], contents(value[1])
        return contents(vars(value)) if "graphistry" in str(type(value)) else repr(value)

    assert contents(decode(json.loads(json.dumps(encode(make()))), objects=True)) == contents(
        make()
    )
