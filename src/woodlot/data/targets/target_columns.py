"""A y of several columns: numbers, yes-or-no labels, or survival's (event, time)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data import limits
from woodlot.data.reading.source import open_table
from woodlot.data.reading.vector import as_vector, finite_numbers
from woodlot.data.targets.labels import encode_labels, read_labels


@dataclass(frozen=True, eq=False)
class TargetColumns:
    names: tuple[str, ...]
    """The columns' names, or nothing if they have none."""
    vectors: list[Any]

    def title(self, k: int) -> str:
        return f"y's column {self.names[k]!r}" if self.names else f"y's column {k}"

    def numbers(self) -> Floats:
        return np.column_stack(
            [finite_numbers(v, self.title(k)) for k, v in enumerate(self.vectors)]
        )

    def labels(self, classes: NDArray[Any] | None) -> tuple[NDArray[Any], Floats]:
        """Return the two shared classes, learnt unless given, and y with 1 for the second."""
        if classes is None:
            no_rows = np.empty(0, np.int64)
            classes = shared_classes(self._each(lambda y: read_labels(y, len(y), no_rows)[0]))
        columns = self._each(lambda y: encode_labels(y, classes, len(y)))
        return classes, np.column_stack(columns).astype(np.float64)

    def _each(self, read: Callable[[Any], NDArray[Any]]) -> list[NDArray[Any]]:
        """Apply `read` to each column, and add the column's name to any error."""
        results = []
        for k, vector in enumerate(self.vectors):
            try:
                results.append(read(vector))
            except ValueError as error:
                raise ValueError(f"In {self.title(k)}: {error}") from None
        return results

    def in_order(self, names: tuple[str, ...]) -> TargetColumns:
        """Return the columns in the order of these names, if both sides have names."""
        if not (names and self.names):
            return self
        if missing := [name for name in names if name not in self.names]:
            raise ValueError(f"y is missing the column {missing[0]!r}, which training had.")
        return TargetColumns(names, [self.vectors[self.names.index(name)] for name in names])


def target_columns(y: Any, n_rows: int) -> TargetColumns | None:
    """Return the columns of y, or None unless it has several."""
    if isinstance(y, TargetColumns):
        return y
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        names, vectors = tuple(fields), [y[name] for name in fields]
    else:
        if isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | np.ndarray):
            y = _from_rows(y)
        elif not hasattr(y, "shape") and hasattr(y, "__array__"):
            y = np.asarray(y)
        shape: Any = getattr(y, "shape", ())
        if len(shape) != 2 or shape[1] < 2:
            return None
        if shape[1] > limits.MAX_CLASSES:
            raise ValueError(f"y has {shape[1]:,} columns; the limit is {limits.MAX_CLASSES:,}.")
        if isinstance(y, np.ndarray):
            # An array keeps its own type, which the labels are to have.
            names, vectors = (), list(y.T if np.ma.isMaskedArray(y) else np.asarray(y).T)
        else:
            source = open_table(y, "y")
            names = source.names if source.named and source.names else ()
            vectors = [source.column(k) for k in range(source.n_columns)]
    return TargetColumns(names, [as_vector(vector, "y", n_rows) for vector in vectors])


def several_columns(y: Any, n_rows: int) -> TargetColumns:
    """Return the columns of a y that must have several."""
    if columns := target_columns(y, n_rows):
        return columns
    raise ValueError("y has one column, but training had several.")


def _from_rows(rows: Sequence[Any]) -> NDArray[Any]:
    widths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in rows]
    if len(set(widths)) > 1:
        row = next(i for i, width in enumerate(widths) if width != widths[0])
        raise ValueError(f"Row {row} of y has {widths[row]} values, but row 0 has {widths[0]}.")
    cells = np.array(rows, object)
    # Left to itself, NumPy turns a number or a NaN beside text into text.
    is_mixed = len({isinstance(cell, str) for cell in cells.flat}) > 1
    return cells if is_mixed else np.array(cells.tolist())


def shared_classes(found: list[NDArray[Any]]) -> NDArray[Any]:
    """Merge the classes found in each column or partition. Zeros or ones alone give 0 and 1."""
    if len({isinstance(label, str) for part in found for label in part.tolist()}) > 1:
        raise ValueError("The labels in y are text in one column and not in another. Convert them.")
    labels = np.concatenate(found)
    if labels.dtype == object and all(isinstance(label, int) for label in labels):
        labels = np.array(labels.tolist())
    if labels.dtype.kind in "biuf" and np.isin(labels, (0, 1)).all():
        return np.array([0, 1], labels.dtype)
    classes, _ = read_labels(labels, len(labels), np.empty(0, np.int64))
    if len(classes) > 2:
        raise ValueError(
            "A y of several columns must hold yes-or-no labels, the same two in all, but it has "
            f"{classes.tolist()!r:.120}. Fit a classifier for each column, or for numbers use a "
            "Regressor."
        )
    return classes


def check_two(classes: NDArray[Any]) -> NDArray[Any]:
    if len(classes) < 2:
        raise ValueError(
            f"Every label in y is {classes.tolist()[0]!r:.60}, so there is nothing to learn."
        )
    return classes


def read_survival(y: Any, n_rows: int) -> tuple[tuple[str, ...], Floats, Floats]:
    """Return the two columns' names, a 1 for each row that had the event, and the times."""
    columns = target_columns(y, n_rows)
    if columns is None or len(columns.vectors) != 2:
        raise ValueError("y must be a structured array or a table of two columns, (event, time).")
    event, time = np.ascontiguousarray(columns.numbers().T)
    if (is_wrong := ~np.isin(event, (0, 1))).any():
        raise ValueError(
            f"y must be (event, time), where the event is true or false, but {columns.title(0)} "
            f"holds {event[is_wrong.argmax()]:g} in row {is_wrong.argmax()}."
        )
    if (time < 0).any():
        row = (time < 0).argmax()
        raise ValueError(
            f"A time cannot be negative, but {columns.title(1)} holds {time[row]:g} in row {row}."
        )
    return columns.names, event, time
