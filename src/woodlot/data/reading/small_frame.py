"""A data frame of few rows, read as one array.

A library takes microseconds to hand over each column, however short. For a few rows, that is far
longer than the trees take.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot.data.reading.cells import CORE_DTYPES, for_core
from woodlot.data.reading.series import is_a

_MOST_ROWS_OF_OBJECTS = 32
_MOST_ROWS_OF_NUMBERS = 2048
_MOST_CELLS = 1 << 21
_NUMPY_NUMBERS = frozenset(map(type, CORE_DTYPES))


class SmallFrame(NamedTuple):
    labels: list[Any]
    cells: NDArray[Any]
    """The cells by row and column: either all numbers, or Python objects."""
    column: Callable[[int], Any]
    """A function that returns the series at a position."""


def read_small_frame(X: Any, as_numbers: bool) -> SmallFrame | None:
    """Read a small frame of common column types, and return None for any other X.

    If `as_numbers` is true, the integers of a numeric frame may be rounded to float64.
    """
    if is_a(X, "pandas", "DataFrame"):
        read = _from_pandas
    elif is_a(X, "polars", "DataFrame"):
        read = _from_polars
    elif is_a(X, "pyarrow", "Table", "RecordBatch"):
        read = _from_arrow
    else:
        return None
    n_rows, n_columns = X.shape
    most_rows = _MOST_ROWS_OF_NUMBERS if as_numbers else _MOST_ROWS_OF_OBJECTS
    is_small = n_rows <= most_rows and 0 < n_rows * n_columns <= _MOST_CELLS
    return read(X, as_numbers) if is_small else None


def _from_pandas(X: Any, as_numbers: bool) -> SmallFrame | None:
    types = set(map(type, X.dtypes.tolist()))
    if as_numbers and types <= _NUMPY_NUMBERS:
        cells = for_core(X.to_numpy()) if len(types) == 1 else X.to_numpy(np.float64)
    elif len(X) <= _MOST_ROWS_OF_OBJECTS and types <= _pandas_types():
        cells = X.to_numpy(object)
    else:
        return None
    return SmallFrame(X.columns.tolist(), cells, lambda position: X.iloc[:, position])


@cache
def _pandas_types() -> frozenset[type]:
    """Return the classes of the dtypes whose cells keep their meaning as Python objects."""
    import pandas as pd

    nullable = [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)]
    names = [*nullable, "Float32", "Float64", "boolean", "category", "string", "object", "M8[us]"]
    return _NUMPY_NUMBERS | {type(pd.api.types.pandas_dtype(name)) for name in names}


def _from_polars(X: Any, as_numbers: bool) -> SmallFrame | None:
    """Read row by row, since `to_numpy` needs polars' thread pool, which a forked child lacks."""
    if len(X) > _MOST_ROWS_OF_OBJECTS or not set(map(type, X.dtypes)) <= _polars_types():
        return None
    rows = [X.row(i) for i in range(len(X))]
    return SmallFrame(X.columns, np.array(rows, object), X.to_series)


@cache
def _polars_types() -> frozenset[type]:
    import polars as pl

    integers = [
        getattr(pl, f"{kind}{bits}") for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)
    ]
    others = [pl.Float32, pl.Float64, pl.Boolean, pl.String, pl.Categorical, pl.Enum]
    return frozenset(integers + others)


def _from_arrow(X: Any, as_numbers: bool) -> SmallFrame | None:
    import pyarrow as pa

    batches = X.to_batches() if isinstance(X, pa.Table) else [X]
    if not as_numbers or len(batches) != 1 or not hasattr(batches[0], "to_tensor"):
        return None
    # With a column of float64 among them, all the others are converted to that, and to no less.
    widened = batches[0].append_column("", pa.nulls(len(X), pa.float64()))
    try:
        cells = widened.to_tensor(null_to_nan=True).to_numpy()
    except (TypeError, NotImplementedError):  # Some column is not of integers or floats.
        return None
    return SmallFrame(X.schema.names, cells[:, :-1], X.column)
