"""The last touches to the merged tables, which make them easier to read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from woodlot.dataset.dataset import Dataset
from woodlot.model.axes import Axis, Ranges
from woodlot.tuning.additive.tables import TermTable, means_of

_ROUNDING_ERROR = 4e-7


def about_the_average(constant: TermTable, tables: Sequence[TermTable]) -> list[TermTable]:
    """Return the constant and the tables, each shifted to a mean of 0 over the training rows.

    A value is then its row's SHAP value. Missing values that had too few rows keep their 0.
    """
    shifted = []
    for table in tables:
        covers, cells = table.covers[..., None] * (table.weights > 0), tuple(range(len(table.axes)))
        mean = means_of((covers * table.values).sum(cells), covers.sum(cells))
        shifted.append(replace(table, values=np.where(table.weights > 0, table.values - mean, 0.0)))
        constant = replace(constant, values=constant.values + mean)
    return [constant, *shifted]


def with_round_cuts(table: TermTable, data: Dataset) -> TermTable:
    """Move a cut such as 0.22999999 to a number of six digits, without passing a training value."""
    return replace(table, axes=tuple(_rounded(axis, data) for axis in table.axes))


def _rounded(axis: Axis, data: Dataset) -> Axis:
    matrix = data.matrix
    if not (
        isinstance(axis, Ranges) and matrix.features[axis.feature].may_be_float32(matrix.schema)
    ):
        return axis
    bins = matrix.bins[axis.feature]
    above, wanted = bins.bounds.searchsorted(axis.cuts, "right"), axis.cuts
    if bins.exact:
        lower, upper = (bins.bounds.take(k, mode="clip") for k in (above - 1, above))
        wanted = lower / 2 + upper / 2
    short = np.array([float(f"{cut:.6g}") for cut in wanted.tolist()])
    # Like any cut, the new one is the last number that rounds to some float32.
    with np.errstate(over="ignore"):
        singles = short.astype(np.float32)
        ends = (singles.astype(np.float64) + np.nextafter(singles, np.float32(np.inf))) / 2
        ends = np.where(ends.astype(np.float32) == singles, ends, np.nextafter(ends, -np.inf))
    is_free = bins.bounds.searchsorted(ends, "right") == above
    # A bin that is not exact may have values anywhere between its edges.
    is_near = bins.exact or np.abs(ends - axis.cuts) <= _ROUNDING_ERROR * np.abs(axis.cuts)
    return replace(axis, cuts=np.where(is_free & is_near & np.isfinite(ends), ends, axis.cuts))
