"""Families of pandas dtypes, within which columns are tested alike."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def family_of(dtype: Any) -> str:
    kinds = {"i": "integer", "u": "integer", "f": "float", "b": "boolean", "M": "time"}
    if isinstance(dtype, pd.CategoricalDtype):
        return "category" if dtype.categories.inferred_type in ("string", "empty") else "other"
    if isinstance(dtype, pd.StringDtype) or dtype == np.dtype(object):
        return "text"
    if isinstance(dtype, pd.ArrowDtype):
        type_ = dtype.pyarrow_dtype
        if type_ in (pa.string(), pa.large_string()):
            return "text"
        if dtype.kind == "M" and not pa.types.is_timestamp(type_):
            return "other"
        dtype = dtype.numpy_dtype
    if str(dtype).lower() in ("uint64", "float16") or isinstance(dtype, pd.SparseDtype):
        return "other"
    return kinds.get(dtype.kind, "other")


def is_nullable_integer(dtype: Any) -> bool:
    return dtype.kind in "iu" and not isinstance(dtype, np.dtype | pd.ArrowDtype)


def keeps_dtype(ids: Any, ends: Any) -> bool:
    """Whether ids that are merged with such endpoints stay as they are."""
    if isinstance(ids, np.dtype) and ids.kind in "Oiu":
        return ids.kind == "O" or (isinstance(ends, np.dtype) and ends.kind in "iu")
    return (
        type(ids) is type(ends) and bool(ids == ends) and not isinstance(ids, pd.CategoricalDtype)
    )
