"""Numbers that stand for categories: how common each is, and its rows' mean target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.binning import quantile_bins
from woodlot.data.features import Feature
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import TRAIN, Split

Statistic = tuple[str, float, Floats]
"""A label, a mean, and the excess over that mean."""

_MOST_CLASSES = 8
"""The most classes (the commonest) or targets (the first) that get a feature each."""
_MOST_SMOOTHING = 10.0
"""A category's mean is shrunk as if it had up to this many more average rows."""
_QUANTILES = (np.arange(4096) + 0.5) / 4096


@dataclass(frozen=True, eq=False)
class _Cells:
    """The combinations of a part and a bin, in the order of the parts.

    Where there are many, only those that some row has are listed.
    """

    parts: NDArray[np.int64]
    bins: NDArray[np.int64]
    n_bins: int

    def visible_sums(self, sums: Floats, split: Split) -> tuple[Floats, Floats]:
        """Return each bin's sum over the training rows, and the sum that each cell may see."""
        (n_periods, n_folds), trains = split.roles.shape, split.roles.take(self.parts) == TRAIN
        sums = sums * trains
        total = np.bincount(self.bins, sums, self.n_bins).astype(np.float64)
        if n_periods == 1:
            return total, total[self.bins] - sums
        visible, so_far = np.empty(len(sums)), np.zeros((n_folds, self.n_bins))
        for start, end in pairwise(self.parts.searchsorted(np.arange(n_periods + 1) * n_folds)):
            folds, bins = self.parts[start:end] % n_folds, self.bins[start:end]
            visible[start:end] = so_far[:, bins].sum(axis=0)
            if n_folds > 1:
                visible[start:end] -= so_far[folds, bins]
            so_far[folds, bins] += sums[start:end]
        return total, np.where(trains, visible, total[self.bins])


@dataclass(frozen=True, eq=False)
class _ColumnSums:
    """The sums of one column in each cell."""

    column: int
    cells: _Cells
    cell_of_row: NDArray[np.int32]
    weights: Floats
    statistics: list[Statistic]
    squares: list[Floats]
    """For each statistic, the sum of the squares of its excess in each part."""


def encode_targets(
    data: Dataset, columns: frozenset[int], splits: Sequence[Split], max_bins: int, start: Floats
) -> Iterator[BinMatrix]:
    """Yield, for each split, the data's matrix with the encodings of these columns added.

    A fold model's lookup comes from its training rows alone. A training row's own value leaves out
    that row's fold as well, or the trees would read the target back from it; with time, it has only
    earlier periods. `start` is the prediction before any tree, which varies from row to row if
    there is an offset.
    """
    by_row = list(statistics_of(data, start))
    chosen = [j for j, feature in enumerate(data.matrix.features) if feature.column in columns]
    for _, alike in groupby(splits, lambda split: id(split.parts)):
        first, *others = alike
        squares = [data.totals(first.parts, first.roles.size, excess**2) for *_, excess in by_row]
        sums = [_add_up(data, j, first, by_row, squares) for j in chosen]
        yield from (_matrix(data, sums, split, max_bins) for split in (first, *others))


def statistics_of(data: Dataset, start: Floats) -> Iterator[Statistic]:
    targets, prior = data.targets, data.prior
    if targets.event is not None:
        yield "excess events", 0.0, targets.event - start[:, 0]
        return
    if not targets.n_classes:
        for k, y in enumerate(np.atleast_2d(targets.y.T)[:_MOST_CLASSES]):
            name = (
                "target" if targets.y.ndim == 1 else (targets.column_names or range(len(prior)))[k]
            )
            if targets.offset is None:
                yield f"mean {name}", prior[k], y - prior[k]
            else:
                yield f"mean residual of {name}", 0.0, y - start[:, k]
        return
    commonest = np.sort(np.argsort(-prior, kind="stable")[:_MOST_CLASSES])
    for k in commonest[1:] if data.n_classes == 2 else commonest:
        if targets.offset is None:
            yield f"share of {targets.classes[k]}", prior[k], (targets.y == k) - prior[k]
        else:
            yield f"mean residual of {targets.classes[k]}", 0.0, (targets.y == k) - start[:, k]


def _add_up(
    data: Dataset, feature: int, split: Split, by_row: list[Statistic], squares: list[Floats]
) -> _ColumnSums:
    column = data.matrix.features[feature].column
    n_bins = data.matrix.schema.columns[column].n_codes + 1
    keys = split.parts * n_bins + data.matrix.column(feature)
    n_keys = split.roles.size * n_bins
    occupied, cell_of_row = np.arange(n_keys), keys
    if n_keys > data.n_training // 4:
        is_occupied = np.zeros(n_keys, np.bool_)
        is_occupied[keys] = True
        is_occupied[data.communicator.concatenate(np.flatnonzero(is_occupied))] = True
        occupied = np.flatnonzero(is_occupied)
        cell_of_row = (is_occupied.cumsum(dtype=np.int32) - 1).take(keys)
    cells = _Cells(*np.divmod(occupied, n_bins), n_bins)

    def sums(values: Floats | None) -> Floats:
        return data.totals(cell_of_row, len(cells.bins), values)

    statistics = [(label, mean, sums(excess)) for label, mean, excess in by_row]
    return _ColumnSums(column, cells, cell_of_row, sums(None), statistics, squares)


def _matrix(data: Dataset, columns: list[_ColumnSums], split: Split, max_bins: int) -> BinMatrix:
    base, features, samples, by_row = data.matrix, [], [], []
    for sums in columns:
        counts, visible_counts = sums.cells.visible_sums(sums.weights, split)
        encodings = [("count", counts, counts[sums.cells.bins])]
        for (label, mean, excess), squares in zip(sums.statistics, sums.squares, strict=True):
            total, visible = sums.cells.visible_sums(excess, split)
            smoothing = _smoothing(counts, total, squares[split.roles.ravel() == TRAIN].sum())
            lookup = mean + total / (counts + smoothing)
            encodings.append((label, lookup, mean + visible / (visible_counts + smoothing)))
        # The bins follow the values that the trees learn from, which are shrunk more than the
        # lookup. A threshold then falls midway between two categories, and not beside one.
        training_weights = sums.weights * (split.roles.take(sums.cells.parts) == TRAIN)
        for label, lookup, by_cell in encodings:
            features.append(Feature(sums.column, "lookup", lookup, label))
            samples.append(_sample_by_weight(by_cell, training_weights))
            by_row.append((by_cell, sums.cell_of_row))
    if not features:
        return base
    bins = quantile_bins(samples, max_bins, data.n_threads)
    matrix = BinMatrix(base.schema, features, bins, base.n_rows, base)
    matrix.fill_from_lookups(by_row, data.n_threads)
    return matrix


def _smoothing(counts: Floats, totals: Floats, sum_of_squares: float) -> float:
    """Return the variance within the categories ÷ the variance between them, up to a limit.

    That is the best number of average rows to add to each category. It is near 0 if the category
    decides the target.
    """
    counts, totals = counts[counts > 0], totals[counts > 0]
    n_rows, explained = counts.sum(), (totals * (totals / counts)).sum()
    if not 0 < sum_of_squares < np.inf:
        return _MOST_SMOOTHING
    # A few rows of the whole variance are added, in case hardly any category has two rows.
    variance, n_free = sum_of_squares / n_rows, max(0.0, n_rows - len(counts))
    unexplained = max(0.0, sum_of_squares - explained)
    within = (unexplained + _MOST_SMOOTHING * variance) / (n_free + _MOST_SMOOTHING)
    return float(within / max(variance - within, within / _MOST_SMOOTHING))


def _sample_by_weight(values: Floats, weights: Floats) -> Floats:
    """Return the values at evenly spaced quantiles."""
    order = np.argsort(values, kind="stable")
    so_far = np.cumsum(weights[order])
    n_up_to = (_QUANTILES * so_far[-1]).searchsorted(so_far, "right")
    return values[order].repeat(n_up_to - np.append(0, n_up_to[:-1]))
