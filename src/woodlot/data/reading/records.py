"""Rows given by name, as a service gets them: a dict, a list of dicts or a pandas row."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.categories import CategoryIndex
from woodlot.data.clock import microseconds
from woodlot.data.column import Column
from woodlot.data.reading.alignment import check_aligned
from woodlot.data.reading.cells import EXACT_IN_FLOAT
from woodlot.data.reading.series import is_a, is_series

CellEncoder = Callable[[Any], float | None]
"""A function from a cell to its number, or to None if it needs a whole column's checks."""

_FLOATS = frozenset({float, np.float64, np.float32})
_INTEGERS = frozenset({int, bool, np.int64, np.int32, np.bool_})


class NamedColumns:
    """The columns that are made from rows given by name, or from a dict of columns."""

    def __init__(self, columns: dict[Any, Any], n_rows: int) -> None:
        self.labels, self.columns = list(columns), list(columns.values())
        self.shape = n_rows, len(columns)


def as_named_columns(X: Any) -> NamedColumns | None:
    """Return the columns of a dict, a list of dicts or a pandas row, and None for any other X."""
    if is_a(X, "pandas", "Series") and X.index.inferred_type == "string":
        if not X.index.is_unique:
            name = X.index[X.index.duplicated()][0]
            raise ValueError(f"X is one row, but has more than one value called {name!r}.")
        return _from_rows([dict(zip(X.index.tolist(), X.tolist(), strict=True))])
    if isinstance(X, Mapping):
        return _from_columns(X) if X and all(map(_is_column, X.values())) else _from_rows([X])
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _from_rows(X)
    return None


def _from_rows(rows: Sequence[Any]) -> NamedColumns:
    """Turn dicts into columns. A key that a row lacks is a missing value."""
    for position, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(f"Row 0 of X is a dict, but row {position} is {row!r:.60}.")
    labels = dict.fromkeys(chain.from_iterable(rows))
    columns = {key: _objects([row.get(key) for row in rows]) for key in labels}
    return NamedColumns(columns, len(rows))


def _from_columns(columns: Mapping[Any, Any]) -> NamedColumns:
    first = next(iter(columns))
    n_rows = len(columns[first])
    for label, cells in columns.items():
        if len(cells) != n_rows:
            raise ValueError(
                f"In X, column {label!r} has {len(cells):,} values, but {first!r} has {n_rows:,}."
            )
    check_aligned({f"X[{label!r}]": cells for label, cells in columns.items()})
    arrays = {k: _objects(v) if isinstance(v, Sequence) else v for k, v in columns.items()}
    return NamedColumns(arrays, n_rows)


def _is_column(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    return isinstance(value, list | tuple | range) or is_series(value)


def _objects(cells: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(cells, object, len(cells))


def cell_encoder(column: Column, index: CategoryIndex | None) -> CellEncoder:
    """Return a quick encoder for one cell. An array for each would take longer than the trees."""
    if index is not None:
        return lambda v: index.exact_code(v) if v is None or type(v) in (str, int, bool) else None
    if column.kind == "datetime":
        return lambda value: _instant(value, column.zone is not None)
    if column.kind == "boolean":
        return lambda value: value if type(value) is bool else _missing(value)
    if column.kind == "ignored":
        return lambda value: math.nan
    return _number if column.kind == "number" else lambda value: None


def _number(value: Any) -> float | None:
    if type(value) in _FLOATS or (type(value) in _INTEGERS and abs(value) < EXACT_IN_FLOAT):
        return value
    return _missing(value)


def _instant(value: Any, has_zone: bool) -> float | None:
    if type(value) is str:
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return None
    if type(value) in (date, datetime) and bool(getattr(value, "tzinfo", None)) == has_zone:
        return microseconds(value)
    return _missing(value)


def _missing(value: Any) -> float | None:
    return math.nan if value is None else None
