"""The impurity of some rows and the gain of a cut, both from sums over the rows.

The sums of a set of rows are an array. It has a sum for each class or raw score, and then the
three at WEIGHT, COUNT and SPREAD. These are the formulas of cpp/tree/criteria.hpp.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from woodlot.arrays import Floats, Mask

VALUES, WEIGHT, COUNT, SPREAD = slice(-3), -3, -2, -1
_ROUNDING = 1e-13


class Criterion:
    """One node's rows, as a criterion adds them up."""

    name: ClassVar[str]
    centre: Floats | float = 0.0
    """The amount that was taken from each row's values, for each unit of its weight."""
    l2 = 0.0
    least_gain = -np.inf
    """The gain that a cut must exceed."""
    is_pure = False
    """True if all the rows have one target, so that the tree never searched the node."""
    _terms: Floats

    def sums_by_bin(self, bins: NDArray[Any], n_bins: int) -> Floats:
        return np.column_stack([np.bincount(bins, terms, n_bins) for terms in self._terms])

    def impurity(self, sums: Floats) -> Floats:
        raise NotImplementedError

    def gain(self, left: Floats, right: Floats) -> Floats:
        """Return the node's impurity less the weighted impurity of the two sides."""
        a, b = left[:, WEIGHT], right[:, WEIGHT]
        squares = np.square(self.contrast(left, right)).sum(axis=1)
        return _ratio(squares, a * b * np.square(a + b))

    def weighted_impurity(self, left: Floats, right: Floats) -> Floats:
        a, b = left[:, WEIGHT], right[:, WEIGHT]
        return _ratio(a * self.impurity(left) + b * self.impurity(right), a + b)

    def contrast(self, left: Floats, right: Floats) -> Floats:
        """Return a multiple of each value's mean on the left less its mean on the right."""
        a, b = left[:, WEIGHT, None] + self.l2, right[:, WEIGHT, None] + self.l2
        return _difference(left[:, VALUES] * b, right[:, VALUES] * a)

    def weight_of_gain(self, total: Floats) -> float:
        """Return the factor that turns a gain into the one that the tree stores."""
        return float(total[WEIGHT])

    def cost_of_a_leaf(self, total: Floats) -> float:
        """Return the part of the gain that every cut loses to the L2 penalty."""
        return 0.0

    def has_empty_side(self, left: Floats, right: Floats) -> Mask:
        return np.zeros(len(left), np.bool_)

    def values_to_order_by(self, total: Floats) -> NDArray[np.intp]:
        """Return the values by whose means a feature's categories may be put in order."""
        return np.arange(len(total[VALUES]))


class _OfClasses(Criterion):
    def __init__(self, labels: NDArray[Any], weights: Floats, n_classes: int) -> None:
        self._labels, self._weights, self._n_classes = labels, weights, n_classes
        self.is_pure = bool((labels == labels[0]).all())

    def sums_by_bin(self, bins: NDArray[Any], n_bins: int) -> Floats:
        cells = bins.astype(np.intp) * self._n_classes + self._labels
        by_class = np.bincount(cells, self._weights, n_bins * self._n_classes).reshape(n_bins, -1)
        counts = np.bincount(bins, minlength=n_bins)
        return np.column_stack([by_class, by_class.sum(axis=1), counts, np.zeros(n_bins)])

    def values_to_order_by(self, total: Floats) -> NDArray[np.intp]:
        return np.flatnonzero(total[VALUES])


class Gini(_OfClasses):
    name = "Gini impurity"

    def impurity(self, sums: Floats) -> Floats:
        return _difference(np.ones(len(sums)), np.square(_means(sums)).sum(axis=1))

    def values_to_order_by(self, total: Floats) -> NDArray[np.intp]:
        return np.array([1]) if self._n_classes == 2 else super().values_to_order_by(total)


class Entropy(_OfClasses):
    name = "entropy"

    def impurity(self, sums: Floats) -> Floats:
        shares = _means(sums)
        return np.abs(xlogy(shares, shares).sum(axis=1)) / np.log(2)

    def gain(self, left: Floats, right: Floats) -> Floats:
        return _information(left, right) / np.log(2)


class Variance(Criterion):
    """Squared error. The rows' `values` are by row and raw score, and are not weighted."""

    name = "variance"

    def __init__(self, values: Floats, weights: Floats) -> None:
        # Squares of the distances from the mean lose no digits to a target that is far from zero.
        mean = _ratio(weights @ values, weights.sum())
        self.centre = np.clip(mean, values.min(axis=0), values.max(axis=0))
        distances = (values - self.centre).T
        spread = weights * np.square(distances).sum(axis=0)
        self._terms = np.vstack([weights * distances, weights, np.ones(len(weights)), spread])
        self.is_pure = not distances.any()

    def impurity(self, sums: Floats) -> Floats:
        mean_square = _ratio(sums[:, SPREAD], sums[:, WEIGHT])
        return _difference(mean_square, np.square(_means(sums)).sum(axis=1))


class ResidualVariance(Variance):
    """Boosting's least squares. The `residuals` are already multiplied by their weights."""

    name = "residuals' variance"

    def __init__(self, residuals: Floats, weights: Floats) -> None:
        super().__init__(_ratio(residuals, weights[:, None]), weights)
        # A weight may have been rounded to zero while its residual was not.
        self._terms[VALUES] = (residuals - weights[:, None] * self.centre).T
        self.least_gain = _ROUNDING * float(np.square(self.centre).sum())


class Poisson(Criterion):
    name = "half Poisson deviance"

    def __init__(self, targets: Floats, weights: Floats) -> None:
        y, ones = targets[:, 0], np.ones(len(weights))
        self._terms = np.vstack([weights * y, weights, ones, weights * xlogy(y, y)])
        self.is_pure = bool((y == y[0]).all())

    def impurity(self, sums: Floats) -> Floats:
        mean = _means(sums)[:, 0]
        return _difference(_ratio(sums[:, SPREAD], sums[:, WEIGHT]), xlogy(mean, mean))

    def gain(self, left: Floats, right: Floats) -> Floats:
        return _information(left, right)

    def has_empty_side(self, left: Floats, right: Floats) -> Mask:
        return (left[:, 0] <= 0) | (right[:, 0] <= 0)


class Newton(Criterion):
    """Boosting's gain with hessians or an L2 penalty, in which −G² / (H + λ) is the impurity."""

    name = "Newton score"

    def __init__(self, residuals: Floats, weights: Floats, l2: float) -> None:
        self.l2 = l2
        self._terms = np.vstack([residuals.T, weights, np.ones(len(weights)), 0 * weights])
        self.least_gain = -_ROUNDING * float(self.impurity(self._terms.sum(axis=1)[None])[0])

    def impurity(self, sums: Floats) -> Floats:
        return -_ratio(np.square(sums[:, VALUES]).sum(axis=1), sums[:, WEIGHT] + self.l2)

    def gain(self, left: Floats, right: Floats) -> Floats:
        a, b = left[:, WEIGHT] + self.l2, right[:, WEIGHT] + self.l2
        squares = np.square(self.contrast(left, right)).sum(axis=1)
        return _ratio(squares, a * b * (a + b)) - self.cost_of_a_leaf(left[0] + right[0])

    def weighted_impurity(self, left: Floats, right: Floats) -> Floats:
        return self.impurity(left) + self.impurity(right)

    def weight_of_gain(self, total: Floats) -> float:
        return 1.0

    def cost_of_a_leaf(self, total: Floats) -> float:
        if not self.l2:
            return 0.0
        return float(-self.impurity(total[None])[0] * self.l2 / (total[WEIGHT] + 2 * self.l2))


def _means(sums: Floats) -> Floats:
    return _ratio(sums[:, VALUES], sums[:, WEIGHT, None])


def _information(left: Floats, right: Floats) -> Floats:
    """Return Σ s ln(s / the s expected by chance) over both sides' sums s, for a unit of weight."""
    total = left + right
    terms = np.hstack(
        [xlogy(side[:, VALUES], _ratio(_means(side), _means(total))) for side in (left, right)]
    )
    information = terms.sum(axis=1)
    is_rounding = information <= _ROUNDING * total[:, VALUES].sum(axis=1)
    return _ratio(np.where(is_rounding, 0.0, information), total[:, WEIGHT])


def _ratio(top: Any, bottom: Any) -> Floats:
    """Divide, with 0 wherever the bottom is 0."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


def _difference(first: Floats, second: Floats) -> Floats:
    """Subtract, with 0 wherever the two differ only by rounding."""
    difference = first - second
    return np.where(np.abs(difference) <= _ROUNDING * np.abs(first), 0.0, difference)
