"""Arguments that are a column's name, or one value for each row, such as `offset` and `time`."""

import difflib
import hashlib
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.categories import as_category
from woodlot.data.clock import microseconds
from woodlot.data.reading.alignment import check_aligned
from woodlot.data.reading.cells import Cells, Numbers
from woodlot.data.reading.series import read_cells
from woodlot.data.reading.source import Source, count_rows, open_table
from woodlot.data.reading.vector import as_vector, finite_numbers, refuse_missing
from woodlot.data.written_dates import date_column, parse_date


class UnusableRole(ValueError):
    """The `groups` or the `time` of these rows cannot be used to validate on."""

    def __init__(self, message: str, argument: str = "") -> None:
        super().__init__(message)
        self.argument = argument


def column_name(argument: Any) -> str | None:
    return argument if isinstance(argument, str) else None


def column_or_array(X: Any, argument: Any, title: str) -> Any:
    """Return the argument's values as a 1-D array or a series, taken from X if it is a name."""
    if not isinstance(argument, str):
        check_aligned({"X": X, title: argument})
        return as_vector(argument, title, count_rows(X))
    source = open_table(X)
    if source.names is None:
        raise ValueError(
            f"{title} is the column {argument!r}, but X has no column names. Pass a data frame, "
            f"or give {title} one value for each row."
        )
    if argument not in source.names:
        raise absent_column(title, argument, source.names)
    return source.column(source.names.index(argument))


def absent_column(title: str, name: str, names: Sequence[str]) -> ValueError:
    near = difflib.get_close_matches(name, names[:1000], n=1)
    hint = f" Is {near[0]!r} meant?" if near else ""
    return ValueError(f"{title} is the column {name!r}, which X does not have.{hint}")


def without_columns(X: Any, names: Collection[str | None]) -> Any:
    """Return X without the named columns. A name that X does not have is ignored."""
    if not any(name is not None for name in names):
        return X
    if type(X) is dict and (rest := {key: cell for key, cell in X.items() if key not in names}):
        return rest
    source = open_table(X)
    if source.names is None:
        return X
    kept = [j for j, name in enumerate(source.names) if name not in names]
    if not kept:
        raise ValueError(f"X has no column to learn from besides {' and '.join(source.names)}.")
    kept_names = tuple(source.names[j] for j in kept)
    return Source(
        source.n_rows, len(kept), lambda j: source.column(kept[j]), kept_names, source.named
    )


def read_offset(X: Any, offset: Any, n_outputs: int, title: str = "offset") -> Floats:
    """Return the offsets, with a row for each row of X and a column for each raw score."""
    if n_outputs == 1:
        return finite_numbers(column_or_array(X, offset, title), described(title, offset))[:, None]
    shape = count_rows(X), n_outputs
    if np.shape(offset) != shape:
        raise ValueError(
            f"The model has {n_outputs} raw scores, one for each class or target, so {title} must "
            f"be an array of shape {shape}."
        )
    check_aligned({"X": X, title: offset})
    return np.column_stack([finite_numbers(column, title) for column in np.asarray(offset).T])


def read_groups(X: Any, groups: Any) -> NDArray[np.int64]:
    """Return a key for each row's group, which depends on neither other rows nor the container."""
    title = described("groups", groups)
    cells = read_cells(column_or_array(X, groups, "groups"), title)
    _refuse_missing(cells, title, "groups")
    if isinstance(cells, Numbers) and cells.values.dtype.kind in "biu":
        return cells.values.astype(np.int64)
    coded = cells.coded()
    return coded.spread([_group_key(value) for value in coded.used_values()], 0, np.int64)


def read_time(X: Any, time: Any) -> Floats:
    """Return a number for each row, which orders the rows by time."""
    title = described("time", time)
    cells = read_cells(column_or_array(X, time, "time"), title)
    _refuse_missing(cells, title, "time")
    if isinstance(cells, Numbers):
        return np.ascontiguousarray(cells.values, np.float64)
    values = cells.used_values()
    texts = {value for value in values if isinstance(value, str)}
    dates = date_column(column_name(time) or "time", texts) if texts else None
    order = dates.date_order if dates else None
    return cells.spread([_instant(value, title, order) for value in values], 0.0, np.float64)


def _refuse_missing(cells: Cells, title: str, argument: str) -> None:
    try:
        refuse_missing(cells.missing(), title)
    except ValueError as error:
        raise UnusableRole(str(error), argument) from None


def described(title: str, argument: Any) -> str:
    return f"The {title} column {argument!r}" if isinstance(argument, str) else title


def _group_key(value: Any) -> int:
    if isinstance(value, date | timedelta):
        value = microseconds(value)
    if isinstance(value, int | float) and abs(value) < 2**63 and value == int(value):
        return int(value)
    digest = hashlib.blake2b(repr(as_category(value)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _instant(value: Any, title: str, date_order: str | None) -> float:
    if isinstance(value, str):
        value = parse_date(value, date_order) or value
    if isinstance(value, date | timedelta):
        return float(microseconds(value))
    if value is None or isinstance(value, int | float):
        return float(value or 0)
    raise ValueError(f"{title} must hold dates or numbers, but holds {value!r:.60}. Convert it.")
