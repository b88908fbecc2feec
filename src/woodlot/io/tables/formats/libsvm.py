"""LIBSVM's lines: a label, perhaps a qid, and the features that are not 0 as index:value."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from woodlot.data.limits import MAX_COLUMNS
from woodlot.io.tables.cells.numbers import integers_if_whole
from woodlot.io.tables.errors import TableError, quoted
from woodlot.io.tables.formats.limits import check_cells
from woodlot.io.tables.grid import CellGrid
from woodlot.io.tables.read_options import ReadOptions
from woodlot.model.ensemble import Model

_START = re.compile(
    rb"(?:\s++|#.*+|[-+\d.e]++(?:[ \t]++qid:\d++)?[ \t]*+(?=[#\n]))*+"
    rb"(?!\d+[-.]\d+[-.]\d)[-+\d.,:eE]++[ \t]++(qid:\d++[ \t]*+)?(\d++:[-+\w.]++\s)"
)
_OTHER_CELL = re.compile(rb"[ \t]++[^\s:#]++\s")
_FEATURE = re.compile(r"x[0-9]{1,6}")
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|[-+]?inf|nan"
_LINE = rf"(?i)^\s*({_NUMBER})(\s+qid:[0-9]+)?(\s+[0-9]{{1,9}}:({_NUMBER}))*\s*(#.*)?$"


def is_libsvm(data: bytes) -> bool:
    """Tell LIBSVM by its first pair. A time of day looks like one, but other cells follow it."""
    found = _START.match(data)
    return found is not None and not _OTHER_CELL.match(data, found.end() - 1)


def read_libsvm(data: bytes, source: str, options: ReadOptions) -> CellGrid:
    from sklearn.datasets import load_svmlight_file

    if options.na_values or any(map(_FEATURE.fullmatch, [*options.drop, *options.text])):
        raise TableError(
            f"{source} is a LIBSVM file, whose features cannot be dropped, read as text or given "
            "markers of missing values. A missing value there is nan."
        )
    text = pl.read_lines(data).to_series()
    is_row = text.str.contains(r"^\s*[^#\s]")
    text, lines = text.filter(is_row), is_row.arg_true() + 1
    try:
        # Left to guess where indices begin, it could shift one file's columns and not another's.
        matrix, y = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except (ValueError, OverflowError) as error:
        wrong = lines.filter(~text.str.contains(_LINE))
        if wrong.is_empty():
            raise TableError(f"{source} cannot be read as LIBSVM: {error}") from None
        problem = f"line {wrong[0]} is not LIBSVM's one label and then pairs such as 3:0.5"
        raise TableError(f"{source}, {problem}. Where the label is not known, write 0.") from None
    if (last := matrix.shape[1] - 1) >= MAX_COLUMNS:
        raise TableError(f"{source} has the index {last:,}; the limit is {MAX_COLUMNS - 1:,}.")
    columns = [integers_if_whole(pl.Series("label", y, nan_to_null=True))]
    if (qid := text.str.extract(r"^\s*\S+\s+qid:(\S+)")).count():
        numbers = qid.cast(pl.Int64, strict=False)
        columns.append((numbers if numbers.count() == qid.count() else qid).alias("qid"))
    names = [column.name for column in columns]
    return CellGrid(source, names, columns, lines, "line", is_typed=True, matrix=matrix)


def features_for(model: Model, grid: CellGrid) -> Any:
    """Return the model's columns, of which x7 is index 7. An unknown index is left out.

    To XGBoost an absent index is a missing value, so its models get a dense array with NaN there.
    """
    schema, absent = model.schema, np.nan if model.imported_from == "XGBoost" else 0
    if named := [name for name in schema.names if not _FEATURE.fullmatch(name)]:
        problem = f"{grid.source} is a LIBSVM file, whose columns have no names"
        raise TableError(f"{problem}, but the model needs the column {quoted(named[0])}.")
    matrix, indices = grid.matrix, np.array([int(name[1:]) for name in schema.names])
    is_from_libsvm = schema.training_file is not None and schema.training_file.is_libsvm
    if schema.made_up_names and not is_from_libsvm and not (matrix.indices == 0).any():
        if matrix.shape[1] <= len(indices):
            raise TableError(
                f"{grid.source} does not show whether its indices begin at 0 or 1. Give any row "
                f"the pair 0:{absent:g} if at 0, or {len(indices)}:{absent:g} if at 1."
            )
        indices += 1
    matrix.resize(matrix.shape[0], max(matrix.shape[1], indices.max() + 1))
    if absent == 0:
        return matrix[:, indices]
    check_cells(matrix.shape[0], len(indices), grid.source, "Divide it into several files.")
    stored, dense = matrix[:, indices].tocoo(), np.full((matrix.shape[0], len(indices)), absent)
    dense[stored.row, stored.col] = stored.data
    return dense


def as_columns(matrix: Any, names: Sequence[str] | None, source: str) -> pl.DataFrame:
    """Make the matrix a dense frame. By default x7 is index 7, and x0 is there only if used."""
    advice = "It stays sparse with the woodlot command, or with scikit-learn's load_svmlight_file."
    check_cells(matrix.shape[0], matrix.shape[1], source, advice)
    if names is None:
        first = int(not (matrix.indices == 0).any())
        matrix, names = matrix[:, first:], [f"x{j}" for j in range(first, matrix.shape[1])]
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray(order="F")
    return pl.from_numpy(dense, list(names), orient="row")
