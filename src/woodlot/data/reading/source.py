"""Any table that a user may pass as X, opened for reading column by column."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data import limits
from woodlot.data.reading.cells import Cells, for_core
from woodlot.data.reading.records import NamedColumns, as_named_columns
from woodlot.data.reading.series import is_a, is_series, read_cells
from woodlot.data.reading.sparse_column import SparseColumn, as_sparse_column


@dataclass(frozen=True, slots=True)
class Source:
    n_rows: int
    n_columns: int
    column: Callable[[int], Any]
    """A function that returns the array or series at a position."""
    names: tuple[str, ...] | None = None
    """A frame's column names, as text even if they are numbers."""
    named: bool = False
    """True if the column names were all text to begin with."""
    matrix: Any = None
    """The whole table, if it is a numeric 2-D array or sparse matrix, as the core reads it."""
    kept: dict[int, Cells] | None = None
    """The columns read so far, for a frame that will be read twice."""
    is_unordered: bool = False
    """True if the columns' order means nothing, as with the keys of a JSON object."""
    n_threads: int = 1
    """The threads that may read a column."""

    def cells(self, position: int, name: str) -> Cells:
        if self.kept is not None and position in self.kept:
            return self.kept[position]
        cells = read_cells(self.column(position), f"Column {name!r}", self.n_threads)
        if self.kept is not None:
            self.kept[position] = cells
        return cells

    def sparse_column(self, position: int) -> SparseColumn | None:
        """Return the column at this position if it is a frame's sparse column of numbers."""
        return as_sparse_column(self.column(position)) if self.matrix is None else None

    def keeping_cells(self, n_threads: int = 1) -> Source:
        return replace(self, kept={}, n_threads=n_threads) if self.matrix is None else self


def open_table(X: Any, title: str = "X") -> Source:
    if isinstance(X, Source):
        return X
    X = _as_container(X)
    n_rows, n_columns = X.shape
    limits.check_shape(n_rows, n_columns)
    if isinstance(X, np.ndarray):
        if X.dtype.kind not in "biuf" or isinstance(X, np.ma.MaskedArray):
            return Source(n_rows, n_columns, lambda j: X[:, j])
        dense = for_core(X)
        return Source(n_rows, n_columns, lambda j: dense[:, j], matrix=dense)
    if _is_sparse(X):
        tidy = _tidy_csc(X)
        sparse = canonical_csc(tidy)
        # Categories are read before the conversion to floats, which would round long identifiers.
        exact = tidy if tidy.dtype.kind in "iu" else sparse
        return Source(n_rows, n_columns, lambda j: _dense_column(exact, j), matrix=sparse)

    if isinstance(X, NamedColumns):
        labels, columns = X.labels, X.columns
    elif is_a(X, "pandas", "DataFrame"):
        labels, columns = X.columns.tolist(), _pandas_columns(X)
    elif is_a(X, "polars", "DataFrame"):
        labels, columns = X.columns, X.get_columns()
    else:
        labels, columns = X.schema.names, X.columns
    names = tuple(map(str, labels))
    if len(set(names)) < n_columns:
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(
            f"{title} has {count} columns called {name!r}. Give each a name of its own."
        )
    named = all(isinstance(label, str) for label in labels)
    is_unordered = isinstance(X, NamedColumns)
    return Source(n_rows, n_columns, columns.__getitem__, names, named, is_unordered=is_unordered)


def count_rows(X: Any) -> int:
    """Count the rows of X. A table past the limits is refused here, before its target is read."""
    if isinstance(X, Source):
        return X.n_rows
    if isinstance(X, list | tuple):
        return len(X)
    n_rows, n_columns = _as_container(X).shape
    limits.check_shape(n_rows, n_columns)
    return int(n_rows)


def take_rows(X: Any, positions: NDArray[Any] | Sequence[int]) -> Any:
    """Return the rows of a table or a column at these positions, in the same kind of container."""
    rows = np.asarray(positions, dtype=np.int64)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows.tolist()]
    if isinstance(X, Mapping) and not _is_sparse(X):
        records = _as_container(X)
        return {k: take_rows(v, rows) for k, v in zip(records.labels, records.columns, strict=True)}
    if not (is_series(X) or isinstance(X, np.ndarray) or is_a(X, "pandas", "Index", "Categorical")):
        X = _as_container(X) if hasattr(X, "columns") or _is_sparse(X) else np.asarray(X)
    if _is_sparse(X):
        return (X if X.format in ("csr", "csc") else X.tocsr())[rows]
    if isinstance(X, np.ndarray) or is_a(X, "polars", "DataFrame", "Series"):
        return X[rows]
    if is_a(X, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return _take_from_arrow(X, rows)
    return X.take(rows)


def canonical_csc(X: Any) -> Any:
    """Return a sparse matrix in the form that `Table` describes, leaving X unchanged."""
    matrix = _tidy_csc(X)
    dtype = matrix.dtype if matrix.dtype in (np.float32, np.float64) else np.float64
    matrix.data = np.require(np.ascontiguousarray(matrix.data, dtype), requirements="A")
    matrix.indices = np.ascontiguousarray(matrix.indices, np.int32)
    matrix.indptr = np.ascontiguousarray(matrix.indptr, np.int32)
    return matrix


def _pandas_columns(X: Any) -> list[Any]:
    """Return a frame's columns. For a few wide rows, copying beats making a series of each."""
    if len(X) <= 100 < X.shape[1]:
        dtype, *others = set(X.dtypes)
        if not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return list(X.to_numpy().T)
    return [series for _, series in X.items()]


def _tidy_csc(X: Any) -> Any:
    """Return a new CSC array with sorted, unique indices. It may share the arrays of X."""
    from scipy.sparse import csc_array

    limits.check_stored_values(X.nnz)
    matrix = csc_array(X)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _take_from_arrow(X: Any, rows: NDArray[np.int64]) -> Any:
    """Take rows from Arrow data. String views become strings, since `take` cannot do views."""
    import pyarrow as pa

    if is_series(X):
        return (X.cast(pa.large_string()) if X.type == pa.string_view() else X).take(rows)
    return type(X).from_arrays([_take_from_arrow(c, rows) for c in X.columns], X.schema.names)


def _is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def _dense_column(matrix: Any, position: int) -> NDArray[Any]:
    stored = slice(matrix.indptr[position], matrix.indptr[position + 1])
    column = np.zeros(matrix.shape[0], matrix.dtype)
    column[matrix.indices[stored]] = matrix.data[stored]
    return column


def _as_container(X: Any) -> Any:
    """Return X as a 2-D array, a sparse matrix, `NamedColumns`, or a library's data frame."""
    if is_a(X, "pandas", "DataFrame") or is_a(X, "polars", "DataFrame"):
        return X
    if is_a(X, "pyarrow", "Table", "RecordBatch"):
        return X
    # One of SciPy's sparse formats is a dict.
    if not _is_sparse(X) and (records := as_named_columns(X)):
        return records
    if X is None or isinstance(X, str | os.PathLike):
        raise TypeError(
            f"X must be a data frame, a 2-D array or a list of rows, not {type(X).__name__}."
        )
    if isinstance(X, list | tuple):
        X = _from_rows(X)
    elif isinstance(X, np.ndarray):
        X = X if np.ma.is_masked(X) else np.asarray(X)
    elif not _is_sparse(X):
        import narwhals.stable.v2 as nw

        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(
                "X is a lazy frame. Collect it first, or use woodlot.dask for Dask. Only fit's X "
                "may be a polars LazyFrame."
            )
        if isinstance(frame, nw.DataFrame):
            return frame.to_arrow()
        X = np.asarray(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {X.shape}. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X holds complex numbers.")
    return X


def _from_rows(rows: Sequence[Any]) -> NDArray[Any]:
    """Make an array in which each cell keeps its type. NumPy would turn mixed rows into text."""
    if not rows:
        return np.empty((0, 0))
    layouts = {(row.shape, row.dtype) if isinstance(row, np.ndarray) else None for row in rows}
    if len(layouts) == 1 and None not in layouts:
        return np.array(rows)
    cells = np.array(rows, dtype=object)
    if cells.ndim == 1 and isinstance(rows[0], list | tuple | np.ndarray):
        widths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
        row = next((i for i, width in enumerate(widths) if width != widths[0]), 0)
        raise ValueError(f"Row {row} of X has {widths[row]} values, but row 0 has {widths[0]}.")
    return cells.astype(np.float64) if set(map(type, cells.flat)) == {float} else cells
