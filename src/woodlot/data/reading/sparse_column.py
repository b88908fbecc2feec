"""A sparse column of a pandas frame, read without making it dense."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot.data.reading.cells import for_core
from woodlot.data.reading.series import is_a


class SparseColumn(NamedTuple):
    """A column that holds `values` at the ascending positions `rows`, and `fill` elsewhere."""

    values: NDArray[Any]
    rows: NDArray[np.int32]
    fill: float
    n_rows: int

    def values_at(self, rows: NDArray[np.int64] | None) -> NDArray[Any]:
        """Return the stored values that lie in these ascending rows, or all of them for None."""
        if rows is None:
            return self.values
        positions = rows.searchsorted(self.rows)
        is_inside = positions < len(rows)
        return self.values[is_inside][rows[positions[is_inside]] == self.rows[is_inside]]


def as_sparse_column(column: Any) -> SparseColumn | None:
    """Return a sparse pandas series of numbers or booleans as such, and None for any other."""
    dtype: Any = getattr(column, "dtype", None)
    if not is_a(dtype, "pandas", "SparseDtype") or dtype.subtype.kind not in "biuf":
        return None
    import pandas as pd

    array = column.array
    rows = np.ascontiguousarray(array.sp_index.to_int_index().indices, np.int32)
    fill = np.nan if pd.isna(dtype.fill_value) else float(dtype.fill_value)
    return SparseColumn(for_core(array.sp_values), rows, fill, len(array))
