"""The target: numbers for a regressor, labels for a classifier."""

import math
from datetime import date, time, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data import limits
from woodlot.data.clock import microseconds
from woodlot.data.reading.cells import Cells, Coded, Numbers, kind_of
from woodlot.data.reading.series import read_cells
from woodlot.data.reading.source import take_rows
from woodlot.data.reading.vector import as_vector, finite_numbers, refuse_missing, vector_name

_FEW_ROWS = 100
"""A table of up to this many rows may be a toy example, with a different label in each row."""


def target_name(y: Any) -> str | None:
    name = vector_name(y)
    return name if isinstance(name, str) and name else None


def read_numbers(
    y: Any, n_rows: int, advice: str = " To predict labels, use a Classifier."
) -> Floats:
    """Read a regression target. The result may be the caller's array: do not write to it."""
    return finite_numbers(_as_target(y, n_rows), "y", advice)


def read_labels(
    y: Any, n_rows: int, rows: NDArray[np.int64] | None = None
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return the sorted classes, in the labels' type, and each row's position among them.

    Every row's label is a class. `rows` limits only the check that labels repeat.
    """
    found, codes = _factorise(y, n_rows)
    kept = codes if rows is None else codes[rows]
    if _FEW_ROWS < len(kept) < len(found) / 0.9 and len(np.unique(kept)) > 0.9 * len(kept):
        raise ValueError(
            f"y has {len(np.unique(kept)):,} different labels in {len(kept):,} rows. If it is a "
            "measurement, use a Regressor; an identifier cannot be predicted."
        )
    try:
        order = np.argsort(found)
    except TypeError:  # Members of an enumeration have no order but that of their names.
        order = np.argsort(_keys(found))
    return found[order], np.argsort(order).astype(np.int32).take(codes)


def encode_labels(y: Any, classes: NDArray[Any], n_rows: int) -> NDArray[np.int32]:
    """Return the position of every row's label among the classes of an earlier fit."""
    found, codes = _factorise(y, n_rows)
    known = {key: position for position, key in enumerate(_keys(classes))}
    positions = np.array([known.get(key, -1) for key in _keys(found)], np.int32).take(codes)
    if (positions < 0).any():
        row = int(positions.argmin())
        raise ValueError(
            f"y holds the label {found.tolist()[codes[row]]!r:.60} in row {row}, which is not "
            f"among the model's classes: {classes.tolist()!r:.200}."
        )
    return positions


def _as_target(y: Any, n_rows: int) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return as_vector(y, "y", n_rows)


def _factorise(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the labels that occur, in their original type, and each row's position among them."""
    vector = _as_target(y, n_rows)
    cells = read_cells(vector, "y")
    refuse_missing(cells.missing(), "y")
    if n_rows > 10 * limits.MAX_CLASSES:
        # Refuses a long column of identifiers without sorting it all.
        _label_codes(cells.take(slice(5 * limits.MAX_CLASSES)))
    n_labels, codes = _label_codes(cells)

    # One row of each class, taken from y itself, keeps the labels' type whatever it is.
    examples = np.empty(n_labels, np.int32)
    examples[codes] = np.arange(n_rows, dtype=np.int32)
    found = np.asarray(take_rows(vector, examples))
    if isinstance(y, list | tuple) and all(map(_suits_numpy, found)):
        typed = np.array(found.tolist())
        # NumPy rounds some mixes of large integers, and drops a text's trailing null characters.
        if typed.tolist() == found.tolist() or typed.dtype.kind in "Mm":
            found = typed
    return found, codes


def _suits_numpy(label: Any) -> bool:
    return type(label) in (str, bytes, bool, int, float) or isinstance(label, np.generic)


def _keys(labels: NDArray[Any]) -> list[Any]:
    """Return a key for each label, which is the same whichever library the label came from."""
    cells = read_cells(labels, "y")
    if isinstance(cells, Numbers):
        return cells.values.tolist()
    values = (cells.values[code] for code in cells.codes.tolist())
    return [microseconds(v) if isinstance(v, date | time | timedelta) else v for v in values]


def _label_codes(cells: Cells) -> tuple[int, NDArray[Any]]:
    """Return the number of different labels, and a code below that number for each row."""
    coded = cells.coded()
    values = coded.used_values()
    used = dict.fromkeys(values)
    used.pop(None, None)
    if not isinstance(cells, Numbers) or cells.kind == "number":
        _check_labels(coded, values)
    limits.check_classes(len(used))
    codes = {value: code for code, value in enumerate(used)}
    return len(used), coded.spread([codes.get(value, -1) for value in values], -1, np.intp)


def _check_labels(cells: Coded, values: list[Any]) -> None:
    def first(flags: list[bool]) -> tuple[int, Any]:
        row = int(cells.spread(flags, False, np.bool_).argmax())
        return row, values[cells.codes[row]]

    fractions = [isinstance(value, float) and not value.is_integer() for value in values]
    kinds = [None if value is None else kind_of(value) for value in values]
    if len(set(kinds) - {None}) > 1:
        row, label = first([kind is not None for kind in kinds])
        other_row, other = first([kind not in (None, kind_of(label)) for kind in kinds])
        raise ValueError(
            f"y mixes types of label: {label!r} in row {row} and {other!r} in row {other_row}. "
            "Convert them all to one type."
        )
    if any(fractions):
        row, label = first(fractions)
        if math.isinf(label):
            raise ValueError(f"y contains infinity, first in row {row}. Correct or drop that row.")
        raise ValueError(
            f"Unknown label type: continuous. y holds {label} in row {row}, but a classifier "
            "needs classes. To predict a measurement, use a Regressor."
        )
