"""Arguments that hold one value for each row of X: the target and the weights."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.reading.cells import Coded, Value
from woodlot.data.reading.series import is_a, is_series, read_cells
from woodlot.data.warning import warn


def as_vector(values: Any, title: str, n_rows: int) -> Any:
    """Return a 1-D array or series of `n_rows` values. A table of one column gives that column."""
    if isinstance(values, str):
        raise ValueError(
            f"{title} must have one value for each row, but it is the text {values!r:.60}. Pass "
            "the column itself, and leave it out of X. Only fit on a polars LazyFrame takes a name."
        )
    if is_a(values, "pandas", "Index", "Categorical"):
        import pandas as pd

        values = pd.Series(values)
    if not (is_series(values) or _is_frame(values) or np.ma.isMaskedArray(values)):
        values = (
            np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
        )
    if not is_series(values) and len(values.shape) != 1:
        if values.shape[1:] != (1,):
            raise ValueError(
                f"{title} should be a 1d array with one value for each row, but its shape is "
                f"{values.shape}."
            )
        values = _only_column(values)
        if title == "y":
            from sklearn.utils.validation import column_or_1d

            # Programs filter this warning by its text, so scikit-learn's own is passed on.
            with warnings.catch_warnings(record=True, action="always") as caught:
                column_or_1d(np.zeros((1, 1)), warn=True)
            warn(caught[0].message)
    if len(values) != n_rows:
        raise ValueError(
            f"X has {n_rows:,} rows but {title} has {len(values):,}: "
            "these are inconsistent numbers of samples."
        )
    return values


def finite_numbers(vector: Any, title: str, advice: str = "") -> Floats:
    """Return contiguous floats, perhaps without a copy. `advice` ends the error about text."""
    cells = read_cells(vector, title)
    if isinstance(cells, Coded):
        values = cells.used_values()
        numbers = [_as_float(value) for value in values]
        if None in numbers:
            row = int(cells.spread([n is None for n in numbers], False, np.bool_).argmax())
            raise ValueError(
                f"{title} must hold numbers, but row {row} holds "
                f"{values[cells.codes[row]]!r:.60}.{advice}"
            )
        result = cells.spread(numbers, np.nan, np.float64)
    elif cells.kind in ("number", "boolean"):
        result = np.ascontiguousarray(cells.with_nan(), dtype=np.float64)
    else:
        raise ValueError(f"{title} must hold numbers, not {cells.kind}s. Convert it, say to days.")
    if not np.isfinite(result).all():
        refuse_missing(np.isnan(result), title)
        row = int(np.isinf(result).argmax())
        raise ValueError(
            f"{title} contains infinity, first in row {row}. Correct or drop that row."
        )
    return result


def refuse_missing(is_missing: NDArray[np.bool_], title: str) -> None:
    if is_missing.any():
        raise ValueError(
            f"{title} has a missing value (such as NaN) in {np.count_nonzero(is_missing):,} of its "
            f"rows, first in row {is_missing.argmax()}. Fill in or drop those rows."
        )


def vector_name(values: Any) -> Any:
    if _is_frame(values) and values.shape[1] == 1:
        return values.schema.names[0] if is_a(values, "pyarrow", "Table") else values.columns[0]
    return getattr(values, "name", None) if is_series(values) else None


def _is_frame(values: Any) -> bool:
    return (
        is_a(values, "pandas", "DataFrame")
        or is_a(values, "polars", "DataFrame")
        or is_a(values, "pyarrow", "Table")
    )


def _only_column(table: Any) -> Any:
    if is_a(table, "pandas", "DataFrame"):
        return table.iloc[:, 0]
    return table.column(0) if is_a(table, "pyarrow", "Table") else table[:, 0]


def _as_float(value: Value) -> float | None:
    if value is None:
        return np.nan
    try:
        return float(value) if isinstance(value, str | int | float) else None
    except (ValueError, OverflowError):
        return None
