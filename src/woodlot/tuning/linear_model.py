"""A penalised linear model on a few smooth shapes of each feature, tabulated on its bins.

It is a sum of one function of each feature, so one tree for each can stand for it.
"""

from collections.abc import Sequence

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.communicator import Communicator
from woodlot.backend.growing import CoreObjective, GrownTree, TreeSettings, cpu_boosting
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.targets import Targets
from woodlot.model.bins import Bins
from woodlot.objectives.objective import LinearLoss
from woodlot.tasks import MULTIOUTPUT

_STEPS = 30
_TOLERANCE = 1e-5
"""A fit ends when the gradient's squared size has fallen to this share of its first value."""
_BITS = 18
"""The bits kept of whatever multiplies the 15-bit design matrix, so that BLAS's sums are exact."""
_CONSTANT = 8.0
"""The intercept's column, which is large so that the penalty hardly holds it back."""
_LONGEST_STEP = 3.0
"""The longest step on a logarithmic scale, where a longer one may overshoot by far."""


class LinearModel:
    """A linear model of a sample that every worker has. It is the same on any processor."""

    def __init__(self, sample: BinMatrix, weights: Floats, start: Floats, loss: LinearLoss) -> None:
        """Build the design matrix. `start` is the rows' raw scores, which the model adds to."""
        self._loss, self._weights, self._scores = loss, weights[:, None], start
        columns = [sample.column(j) for j in range(len(sample.features))]
        shapes = [_shapes(sample, j, weights) for j in range(len(columns))]
        shapes[0] = np.column_stack([shapes[0], np.full(len(shapes[0]), _CONSTANT)])
        self._shapes = [np.rint(by_bin * 2**12) / 2**12 for by_bin in shapes]
        blocks, sizes = [], []
        for by_bin, bins in zip(self._shapes, columns, strict=True):
            blocks.append(by_bin[bins])
            sizes.append((by_bin**2 * np.bincount(bins, weights, len(by_bin))[:, None]).sum(axis=0))
        self._design, self._sizes = np.hstack(blocks), np.concatenate(sizes)
        self._coefficients = np.zeros((self._design.shape[1], start.shape[1]))

    def fit(self, penalty: float) -> list[Floats]:
        """Go on from the last fit, and return what each feature's bins add to each raw score."""
        self._descend(penalty)
        ends = np.cumsum([shapes.shape[1] for shapes in self._shapes])
        pairs = zip(self._shapes, np.split(self._coefficients, ends[:-1]), strict=True)
        return [(shapes[:, :, None] * coefficients).sum(axis=1) for shapes, coefficients in pairs]

    def _descend(self, penalty: float) -> None:
        """Run preconditioned conjugate gradients, with a secant step along each direction."""
        design, is_quadratic = self._design, self._loss.curvature is None
        diagonal = (self._sizes * (self._loss.curvature or 1.0) + penalty)[:, None]
        direction = before = np.zeros_like(self._coefficients)
        size = step = np.ones(1)
        for number in range(_STEPS):
            by_row = self._gradient(self._scores)
            gradient = design.T @ _rounded(by_row) + penalty * self._coefficients
            scaled = gradient / diagonal
            momentum = _ratio(self._dot(scaled, gradient - before), size).clip(0)
            before, size = gradient, self._dot(scaled, gradient)
            if not number:
                enough = size * _TOLERANCE
            if (size <= enough).all():
                return
            direction = _rounded(momentum * direction - scaled)
            change = design @ direction
            longest = np.inf if is_quadratic else _LONGEST_STEP / (np.abs(change).max() or 1.0)
            trial = np.minimum(np.where(step > 0, step, 1.0), longest)
            rise = self._dot(self._gradient(self._scores + trial * change) - by_row, change)
            curvature = rise / trial + penalty * self._dot(direction, direction)
            step = _ratio(-self._dot(gradient, direction), curvature).clip(0, longest)
            self._coefficients = self._coefficients + step * direction
            self._scores = self._scores + step * change

    def _gradient(self, scores: Floats) -> Floats:
        return self._loss.gradient(scores) * self._weights

    def _dot(self, first: Floats, second: Floats) -> Floats:
        """Return a dot product by NumPy's sums, since BLAS's differ with threads and processor."""
        return (first * second).sum(axis=None if self._loss.couples_outputs else 0, keepdims=True)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)


def _rounded(columns: Floats) -> Floats:
    exponents = np.frexp(np.abs(columns).max(axis=0))[1] - _BITS
    return np.ldexp(np.rint(np.ldexp(columns, -exponents)), exponents)


def count_bins(matrix: BinMatrix, j: int) -> int:
    feature, bins = matrix.features[j], matrix.bins[j]
    if feature.reading == "category":
        return matrix.schema.columns[feature.column].n_codes + 1
    return len(bins.bounds) + (1 if bins.exact else 2)


def _shapes(sample: BinMatrix, j: int, weights: Floats) -> Floats:
    """Return a feature's columns of the design, by bin. The penalty holds a larger one back less.

    Each category has a column. A number has its standard score, softly clipped, its rank and that
    rank's square. Missing values have one of their own.
    """
    n_bins = count_bins(sample, j)
    totals = np.bincount(sample.column(j), weights, n_bins)
    if sample.features[j].reading == "category":
        return (np.eye(n_bins) - totals / totals.sum())[:, totals > 0]
    shares = totals[1:] / (totals[1:].sum() or 1.0)

    def standard(values: Floats) -> Floats:
        values = values - (shares * values).sum()
        return values / (np.sqrt((shares * values**2).sum()) or 1.0)

    n_values = np.count_nonzero(shares)
    if n_values <= 2:
        is_high = np.cumsum(shares > 0) > 1
        shapes = [1.5 * (is_high - shares[is_high].sum())]
    else:
        score = standard(_typical_values(sample.bins[j]))
        rank = standard(np.cumsum(shares) - shares / 2)
        shapes = [score / np.sqrt(1 + (score / 4) ** 2)]
        shapes += [0.5 * rank, 0.3 * standard(rank**2)] if n_values > 4 else []
    columns = [np.r_[0.0, shape.clip(-_CONSTANT, _CONSTANT)] for shape in shapes]
    if totals[0]:
        columns.append((np.arange(n_bins) == 0) - totals[0] / totals.sum())
    return np.column_stack(columns)


def _typical_values(bins: Bins) -> Floats:
    """Return a value for each bin but the missing values', scaled to lie near zero."""
    finite = bins.bounds[np.isfinite(bins.bounds)]
    bounds = np.clip(bins.bounds, finite.min(), finite.max()) / (np.abs(finite).max() or 1.0)
    if bins.exact:
        return bounds
    edges = np.r_[2 * bounds[0] - bounds[1], bounds, 2 * bounds[-1] - bounds[-2]]
    return (edges[1:] + edges[:-1]) / 2


def as_trees(
    matrix: BinMatrix,
    features: Sequence[int],
    tables: Sequence[Floats],
    weights: Sequence[Floats],
    counts: Sequence[Floats],
    limits: TreeSettings,
) -> list[GrownTree]:
    """Return the nearest tree to each feature's table, given each bin's weight and rows."""
    scales = np.max([np.abs(table).max(axis=0) for table in tables], axis=0)
    objective = CoreObjective("multi_squared_error", np.where(scales > 0, scales, 1.0).tolist())
    trees = []
    for j, table, bin_weights, n_rows in zip(features, tables, weights, counts, strict=True):
        # A bin stands as no more rows than it takes to fill a leaf.
        copies = np.minimum(n_rows, limits.min_rows_leaf).astype(np.int64) * (bin_weights > 0)
        bins = np.repeat(np.arange(len(bin_weights)), copies)
        by_bin = BinMatrix(matrix.schema, [matrix.features[j]], [matrix.bins[j]], len(bins))
        by_bin.column(0)[:] = bins
        data = Dataset(
            matrix=by_bin,
            targets=Targets(task=MULTIOUTPUT, y=table[bins]),
            weights=bin_weights[bins] / copies[bins],
            communicator=Communicator(len(bins)),
            n_threads=1,
        )
        settings = limits.core(by_bin.features)
        state = cpu_boosting(data.core, settings, objective, True, True, 1.0, np.inf, False)
        state.add_fold(by_bin.arranged(1), None, np.zeros(len(scales)), 0)
        state.grow(0)
        state.run()
        trees.append(state.take_round()[0].on_feature(j))
    return trees
