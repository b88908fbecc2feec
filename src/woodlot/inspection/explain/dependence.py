"""How the mean prediction changes with one column, or with two."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import product
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.clock import DAY, microseconds
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import (
    check_count,
    columns_in_use,
    copy_columns,
    some_rows,
    with_columns,
)
from woodlot.inspection.explain.dependence_grid import Point, column_position, points_of
from woodlot.inspection.outputs import classes_of, outputs_of
from woodlot.inspection.printing.abbreviation import short_labels
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted, figure


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(Result):
    """The mean prediction with one column set, in every row, to each of several values.

    Attributes
    ----------
    column, kind
        The column's name, and "number", "boolean", "category", "text", "datetime", "time" or
        "duration".
    grid
        The values that were tried, as Python objects: ascending, or the commonest category first.
        A text column has None for the rows as they are, and then the words that were added.
    labels
        The values of `grid`, as text.
    average
        The mean prediction at each value, with a column for each class or output if there are any.
    at_missing
        The mean prediction with the column missing, or None if it is missing in none of the rows.
    classes
        A classifier's labels, or None.
    n_rows
        The number of rows that each mean is taken over.
    outputs
        The names of several targets, labels or quantiles, or None.
    measure
        The quantity that is averaged: "prediction", "probability", "score" or "log risk".
    """

    column: str
    kind: str
    grid: list[Any]
    labels: list[str]
    average: Floats
    at_missing: Floats | float | None
    classes: NDArray[Any] | None
    n_rows: int
    outputs: tuple[str, ...] | None
    measure: str
    _has_one_unit: bool

    def _blocks(self) -> Sequence[Block]:
        points: list[tuple[str, Any]] = list(zip(self.labels, self.average, strict=True))
        if self.at_missing is not None:
            points.append(("missing", self.at_missing))
        what = self.measure
        headings = output_labels(self) or [what]
        lines = [[label, *map(figure, np.ravel(means))] for label, means in points]
        change = "with a word added to" if self.kind == "text" else "for each value of"
        return [
            f"Mean {what} over {counted(self.n_rows, 'row')}, {change} {self.column}.",
            Grid([self.column, *headings], lines),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class PairDependence(Result):
    """The mean prediction with two columns set, in every row, to each pair of values.

    Attributes
    ----------
    columns, kinds, grid, labels
        The attributes of `PartialDependence`, once for each column. If a column is missing in any
        of these rows, its last value is None, with the label "missing".
    average
        The mean predictions, indexed by the two columns' values and then by any class or output.
    classes, n_rows, outputs, measure
        These attributes are the same as in `PartialDependence`.
    """

    columns: tuple[str, ...]
    kinds: tuple[str, ...]
    grid: tuple[list[Any], ...]
    labels: tuple[list[str], ...]
    average: Floats
    classes: NDArray[Any] | None
    n_rows: int
    outputs: tuple[str, ...] | None
    measure: str

    def _shown(self, k: int | None = None) -> tuple[str, Floats]:
        """Return the name and means of output k: by default class 1 of two, or the most varied."""
        names, means = output_labels(self), self.average
        if not names:
            return self.measure, means
        if k is None:
            is_binary = self.classes is not None and len(names) == 2
            k = 1 if is_binary else int(np.ptp(means, axis=(0, 1)).argmax())
        return f"{self.measure} of {names[k]}", means[:, :, k]

    def _blocks(self) -> Sequence[Block]:
        (first, second), (what, means) = self.columns, self._shown()
        lines = [[name, *map(figure, row)] for name, row in zip(self.labels[0], means, strict=True)]
        rows = counted(self.n_rows, "row")
        return [
            f"Mean {what} over {rows}, by {first} (down) and {second} (across).",
            Grid([first, *short_labels(self.labels[1], 24)], lines),
        ]


def output_labels(result: PartialDependence | PairDependence) -> list[str]:
    """Return the names of the classes or outputs along the last axis of `average`, if any."""
    return list(result.outputs or ()) if result.classes is None else list(map(str, result.classes))


@overload
def partial_dependence(
    model: Estimator,
    X: Any,
    column: str | int,
    *,
    n_points: int | None = None,
    max_rows: int | None = 2000,
    offset: Any = None,
) -> PartialDependence: ...
@overload
def partial_dependence(
    model: Estimator,
    X: Any,
    column: tuple[str | int, str | int],
    *,
    n_points: int | None = None,
    max_rows: int | None = 2000,
    offset: Any = None,
) -> PairDependence: ...
def partial_dependence(
    model: Estimator,
    X: Any,
    column: str | int | tuple[str | int, str | int],
    *,
    n_points: int | None = None,
    max_rows: int | None = 2000,
    offset: Any = None,
) -> PartialDependence | PairDependence:
    """Set a column, or two, to each of several values in all rows, and average the predictions.

    The features that are derived from the column change with it. Each row keeps any offset. A text
    column is not replaced: each of the words that matter most is added to every row's text.

    Parameters
    ----------
    model
        A fitted estimator.
    X
        The rows to average over. The values that are tried come from them too.
    column
        A name, or a position among the training columns; or a pair of them.
    n_points
        The most values to try, by default 20, or 10 for each of a pair: evenly spaced quantiles,
        or the commonest category and those that matter most.
    max_rows
        The most rows to average over. A longer table is sampled, unless this is None.
    offset
        The offsets, if the model was fitted with them: a column's name, or a value for each row.
        The default is the column that `fit` was given.
    """
    predictor = predictor_of(model)
    fitted = predictor.model
    # A frame's column may have a tuple for its name.
    is_several = isinstance(column, tuple | list) and str(column) not in fitted.schema.names
    wanted: Any = column if is_several else [column]
    chosen = [column_position(fitted, name) for name in wanted]
    if is_several and not len(chosen) == len(set(chosen)) == 2:
        raise ValueError(f"column must be one column or two different ones, not {column!r:.80}.")
    n_points = 20 // len(chosen) if n_points is None else n_points
    check_count("n_points", n_points, 2)
    table = predictor.encode(X, offset)
    sample = table.take(some_rows(table, max_rows))
    columns = copy_columns(fitted, sample, columns_in_use(fitted))
    axes = [points_of(predictor, table, sample, j, n_points) for j in chosen]
    classes, outputs = classes_of(fitted), outputs_of(fitted)

    def mean_at(points: Sequence[Point]) -> Floats:
        for j, point in zip(chosen, points, strict=True):
            columns[j] = point.cells()
        return predictor.link(predictor.scores(with_columns(sample, columns))).mean(axis=0)

    means = np.array([mean_at(points) for points in product(*axes)]).reshape(*map(len, axes), -1)
    means = means[..., 0] if classes is None and outputs is None else means
    varied = [fitted.schema.columns[j] for j in chosen]
    grid = tuple([point.value for point in axis] for axis in axes)
    labels = tuple([point.label for point in axis] for axis in axes)
    shared = classes, sample.n_rows, outputs, fitted.task.wording.prediction
    if is_several:
        names, kinds = tuple(c.name for c in varied), tuple(c.kind for c in varied)
        return PairDependence(names, kinds, grid, labels, means, *shared)
    has_missing = axes[0][-1].is_missing
    known, at_missing = slice(-1 if has_missing else None), means[-1] if has_missing else None
    return PartialDependence(
        varied[0].name,
        varied[0].kind,
        grid[0][known],
        labels[0][known],
        means[known],
        at_missing,
        *shared,
        not fitted.task.has_mixed_units,
    )


def positions_of(result: PartialDependence) -> Floats:
    """Return the values that were tried, as numbers for an axis."""
    clock = date | time | timedelta
    return np.array([microseconds(v) if isinstance(v, clock) else v for v in result.grid], float)


def spaced_labels(result: PartialDependence, most: int) -> list[tuple[float, str]]:
    """Return the positions and labels of the values nearest to even steps along the axis."""
    at, labels = positions_of(result), result.labels
    if result.kind == "datetime" and at[-1] - at[0] > 7 * DAY:
        labels = [label.partition(" ")[0] for label in labels]
    nearest = np.abs(at - np.linspace(at[0], at[-1], most)[:, None]).argmin(axis=1)
    return [(float(at[i]), labels[i]) for i in np.unique(nearest).tolist()]
