"""Numbers that stand for a category's levels: how common each is, and its rows' mean target."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from woodlot.data.features import Feature
from woodlot.engine.binned_table import BinnedTable
from woodlot.engine.binning import quantile_bins
from woodlot.engine.dataset import Dataset
from woodlot.model.bins import Bins

Floats = NDArray[np.float64]

_MOST_CLASSES = 8
"""Only the commonest classes get a feature each."""
_SMOOTHING = 10.0
"""A level's mean is shrunk as if it had this many more average rows."""


class LevelStatistics:
    """The sums, by fold and level, from which each member's own features are made.

    A member's lookup comes from its training folds alone. A training row's own value leaves out
    that row's fold as well, or the trees would read the target back from it.
    """

    def __init__(
        self, data: Dataset, categories: Sequence[int], folds: NDArray[np.int32], n_folds: int
    ) -> None:
        self._table = data.table
        self._n_folds = n_folds
        self._categories = []
        targets = list(_targets(data))
        for j in categories:
            column = data.table.features[j].column
            shape = n_folds + 1, data.table.schema.columns[column].n_codes + 1
            cells = folds * shape[1] + data.table.column(j)
            weights = data.totals(cells, shape[0] * shape[1]).reshape(shape)
            sums = [
                (label, prior, data.totals(cells, weights.size, values).reshape(shape))
                for label, prior, values in targets
            ]
            self._categories.append((column, cells, weights, sums))

    def table(self, held_out: int, max_bins: int) -> BinnedTable:
        """The table of the member that holds out this fold."""
        trains = (np.arange(self._n_folds + 1) != held_out)[:, None]
        trains[self._n_folds] = False
        features, all_bins, columns = [], [], []
        for column, cells, weights, sums in self._categories:
            counts = (weights * trains).sum(axis=0)
            statistics = [("count", np.broadcast_to(counts, weights.shape))]
            for label, prior, excess in sums:
                others = (excess * trains).sum(axis=0) - excess * trains
                statistics.append(
                    (label, prior + others / (counts - weights * trains + _SMOOTHING))
                )
            for label, by_fold in statistics:
                lookup = by_fold[self._n_folds].copy()
                bins = _bins_by_weight(lookup, counts, max_bins)
                features.append(Feature(column, "lookup", lookup, label))
                all_bins.append(bins)
                columns.append((bins.bounds.searchsorted(by_fold) + 1, cells))
        base = self._table
        table = BinnedTable(base.schema, features, all_bins, base.n_rows, base)
        for j, (bin_of_cell, cells) in enumerate(columns, len(base.features)):
            own = table.column(j)
            bin_of_cell.astype(own.dtype).take(cells, out=own, mode="clip")
        return table


def _targets(data: Dataset) -> Iterator[tuple[str, float, Floats]]:
    """A label, a mean, and each row's excess over that mean."""
    if data.classes is None:
        yield "mean target", data.prior[0], data.target - data.prior[0]
        return
    commonest = np.sort(np.argsort(-data.prior, kind="stable")[:_MOST_CLASSES])
    for k in commonest[1:] if data.n_classes == 2 else commonest:
        yield f"share of {data.classes[k]}", data.prior[k], (data.target == k) - data.prior[k]


def _bins_by_weight(values: Floats, weights: Floats, max_bins: int) -> Bins:
    order = np.argsort(values, kind="stable")
    so_far = np.cumsum(weights[order])
    points = (np.arange(4096) + 0.5) / 4096 * so_far[-1]
    return quantile_bins(values[order[so_far.searchsorted(points)]], max_bins)
