"""The same columns in every container that Woodlot reads, and an encoded table as plain floats."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

from woodlot.data.reading.sparse_column import SparseColumn


def as_rows(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


def in_chunks(columns):
    table = pa.table(columns)
    return pa.concat_tables([table.slice(0, 1), table.slice(1)])


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas object": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame({k: pd.array(v) for k, v in columns.items()}),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "pyarrow chunks": in_chunks,
    "pyarrow batch": pa.record_batch,
}
TABLES = FRAMES | {
    "rows": as_rows,
    "object array": lambda columns: np.array(as_rows(columns), dtype=object),
}


def frame_of(column):
    """A table whose only column, called "a", is this series or array."""
    if isinstance(column, pl.Series):
        return pl.DataFrame({"a": column})
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"a": column})
    if isinstance(column, np.ndarray):
        return column[:, None]
    return pd.DataFrame({"a": column})


def _dense(column):
    if not isinstance(column, SparseColumn):
        return column
    dense = np.full(column.n_rows, column.fill)
    dense[column.rows] = column.values
    return dense


def floats(table):
    """Return a table's values as a matrix, after checking the layout that the core relies on."""
    values = table.values
    if sparse.issparse(values):
        assert values.format == "csc"
        assert sparse.csc_array(values).has_canonical_format
        assert values.indices.dtype == values.indptr.dtype == np.int32
        values = values.toarray()
    columns = list(map(_dense, values)) if isinstance(values, tuple) else list(values.T)
    for column in columns:
        assert type(column) is np.ndarray
        assert column.shape == (table.n_rows,)
        assert column.dtype.isnative
        assert column.flags.aligned
        assert column.dtype.kind in "biu" or column.dtype in (np.float32, np.float64)
    return np.column_stack(columns).astype(np.float64)
