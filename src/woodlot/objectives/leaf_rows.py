"""The rows in a tree's leaves, from which a loss works out each leaf's step again.

The core does this for the trees that it grows, in cpp/objective/. Here the tree is a fitted
model's, which has no bins.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class LeafRows:
    """Each row's leaf, and its figures for one raw score. Every leaf has a row."""

    leaves: NDArray[np.intp]
    weights: Floats
    y: Floats
    scores: Floats
    output: int
    """The position of the raw score."""
    residuals: Floats
    hessians: Floats
    """Residuals and hessians are weighted, and in the core's unit."""
    l2: float

    @property
    def errors(self) -> Floats:
        return self.y - self.scores

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.leaves, values).astype(np.float64, copy=False)

    def newton_steps(self) -> Floats:
        hessians = self.totals(self.hessians) + self.l2
        return self.totals(self.residuals) / np.where(hessians > 0, hessians, np.inf)

    def error_quantiles(self, alpha: float) -> Floats:
        """Return each leaf's lowest error that reaches this share of the leaf's weight."""
        return group_quantiles(self.errors, self.leaves, self.weights, alpha)


def group_quantiles(
    values: Floats, groups: NDArray[np.intp], weights: Floats, alpha: float
) -> Floats:
    """Return each group's lowest value that reaches this share of its weight. None is empty."""
    counts = np.bincount(groups)
    order, ends = np.lexsort([values, groups]), np.cumsum(counts)
    so_far = np.cumsum(weights[order])
    before = np.r_[0.0, so_far[ends[:-1] - 1]]
    places = so_far.searchsorted(before + alpha * (so_far[ends - 1] - before))
    return values[order[np.clip(places, ends - counts, ends - 1)]]
