"""Reading one pandas, polars or pyarrow column.

A library is imported only once the caller has handed us one of its objects.
"""

import json
import sys
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.clock import array_microseconds, period_starts, zone_name
from woodlot.data.reading.cells import (
    Cells,
    Numbers,
    from_array,
    from_codes,
    from_masked,
    from_objects,
)
from woodlot.data.text.distinct_texts import factorise_texts

_FEW_ROWS = 500
"""The number of rows below which a dict factorises a column sooner than its library does."""
_PERIOD = "pandas.period"


def is_a(value: Any, library: str, *class_names: str) -> bool:
    """Tell whether a value is of one of a library's classes, without importing the library."""
    module = sys.modules.get(library)
    if module is not None:
        for name in class_names:
            if isinstance(value, getattr(module, name)):
                return True
    return False


def is_series(value: Any) -> bool:
    return (
        is_a(value, "pandas", "Series")
        or is_a(value, "polars", "Series")
        or is_a(value, "pyarrow", "Array", "ChunkedArray")
    )


def read_cells(column: Any, title: str, n_threads: int = 1) -> Cells:
    """Read a 1-D array or a series. `title` names it in errors."""
    try:
        if isinstance(column, np.ndarray):
            return from_array(column)
        if is_a(column, "pandas", "Series"):
            return _from_pandas(column, n_threads)
        if is_a(column, "polars", "Series"):
            return _from_polars(column)
        return _from_arrow(column, n_threads)
    except TypeError as error:
        raise TypeError(f"{title} cannot be used: {error}") from None
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{title} cannot be used: {error}") from None


def _from_pandas(series: Any, n_threads: int) -> Cells:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        array = series.values
        if dtype.kind == "O" and pd.api.types.infer_dtype(array) == "string":
            codes, values = pd.factorize(array)
            return from_codes(values.tolist(), codes)
        return from_array(array)

    array = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        if len(dtype.categories) > max(len(array), _FEW_ROWS):
            array = array.remove_unused_categories()
        return from_codes(array.categories.tolist(), array.codes, True, bool(dtype.ordered))
    if isinstance(dtype, pd.StringDtype):
        if len(array) < _FEW_ROWS:
            return from_objects(np.asarray(array).tolist())
        if dtype.storage != "python":
            return _from_arrow(array.__arrow_array__(), n_threads)
        codes, values = array.factorize()
        return from_codes(values.tolist(), codes)
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(array.__arrow_array__(), n_threads)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _instants(array.tz_convert(None).to_numpy(), dtype.tz)
    if isinstance(dtype, pd.PeriodDtype):
        return from_array(array.to_timestamp().to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        mask = array.isna()
        if not mask.any():
            return from_array(array.to_numpy(dtype.numpy_dtype))
        return from_masked(array.to_numpy(dtype.numpy_dtype, na_value=0), mask)
    return from_array(np.asarray(array))


def _from_polars(series: Any) -> Cells:
    """Read a polars series without polars' thread pool, which a forked child does not have.

    Whatever evaluates an expression needs it, as does `unique` of anything but text.
    """
    import polars as pl

    dtype = series.dtype
    if dtype.is_float() or dtype in (pl.Date, pl.Duration):
        return from_array(series.to_numpy())
    if dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        if not series.null_count():
            return from_array(series.to_numpy())
        return from_masked(series.fill_null(strategy="zero").to_numpy(), _nulls(series))
    if dtype == pl.Datetime:
        return _instants(series.to_numpy(), dtype.time_zone)
    if dtype == pl.Time:
        return Numbers("time", array_microseconds(series.cast(pl.Duration("ns")).to_numpy()))
    if dtype == pl.Enum:
        return from_codes(dtype.categories.to_list(), _polars_codes(series), True, is_ordered=True)
    if dtype in (pl.String, pl.Categorical):
        is_categorical = dtype != pl.String
        if len(series) < _FEW_ROWS:
            return replace(from_objects(series.to_list()).coded(), is_categorical=is_categorical)
        if not is_categorical:
            values = series.unique().drop_nulls()
            return from_codes(values.to_list(), _polars_codes(series.cast(pl.Enum(values))))
        # Categoricals share one numbering, so a column's own codes may be few and far apart.
        codes = _polars_codes(series)
        rows = np.full(codes.max() + 2, -1)
        rows[codes] = np.arange(len(codes))
        used = np.flatnonzero(rows[:-1] >= 0)
        positions = np.full(len(rows), -1, np.int32)
        positions[used] = np.arange(len(used))
        return from_codes(series.gather(rows[used]).to_list(), positions.take(codes), True)
    if (starts := polars_period_starts(series)) is not None:
        return from_array(starts)
    return from_objects(series.to_list())


def polars_period_starts(series: Any) -> NDArray[Any] | None:
    """Return when each period begins, or None unless the series holds pandas' stored periods."""
    import polars as pl

    if not (isinstance(series.dtype, pl.Extension) and series.dtype.ext_name() == _PERIOD):
        return None
    frequency = json.loads(series.dtype.ext_metadata() or "")["freq"]
    ordinals = series.ext.storage()
    filled = ordinals.fill_null(strategy="zero").to_numpy()
    return period_starts(filled, _nulls(ordinals), frequency)


def _polars_codes(series: Any) -> NDArray[np.int32]:
    physical = series.to_physical()
    codes = physical.fill_null(strategy="zero").to_numpy().astype(np.int32)
    if physical.null_count():
        codes[_nulls(physical)] = -1
    return codes


def _from_arrow(array: Any, n_threads: int) -> Cells:
    import pyarrow as pa

    dtype, types = array.type, pa.types
    is_categorical = types.is_dictionary(dtype)
    if is_categorical:
        # The chunks' categories together may outgrow the type of their indices.
        array = array.cast(pa.dictionary(pa.int32(), dtype.value_type, dtype.ordered))
    elif dtype in (pa.string(), pa.large_string(), pa.string_view()):
        if len(array) >= _FEW_ROWS:
            return from_codes(*factorise_texts(array, n_threads))
        array = array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()

    if types.is_dictionary(array.type):
        codes = array.indices.fill_null(-1).to_numpy()
        is_ordered = is_categorical and dtype.ordered
        return from_codes(array.dictionary.to_pylist(), codes, is_categorical, is_ordered)
    if (types.is_integer(dtype) or types.is_boolean(dtype)) and array.null_count:
        filled = array.fill_null(False if types.is_boolean(dtype) else 0)
        return from_masked(filled.to_numpy(zero_copy_only=False), _nulls(array))
    if types.is_timestamp(dtype):
        return _instants(array.to_numpy(zero_copy_only=False), dtype.tz)
    if types.is_time(dtype):
        since_midnight = array.cast(pa.time64("ns")).view(pa.duration("ns"))
        return Numbers("time", array_microseconds(since_midnight.to_numpy(zero_copy_only=False)))
    if getattr(dtype, "extension_name", None) == _PERIOD:
        ordinals = array.storage.fill_null(0).to_numpy()
        return from_array(period_starts(ordinals, _nulls(array), dtype.freq))
    if types.is_primitive(dtype):
        return from_array(array.to_numpy(zero_copy_only=False))
    return from_objects(array.to_pylist())


def _nulls(column: Any) -> Any:
    return np.asarray(column.is_null())


def _instants(in_utc: Any, zone: Any) -> Numbers:
    return Numbers("datetime", array_microseconds(in_utc), zone=zone_name(zone))
