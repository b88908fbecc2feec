"""A regressor's predictions against the truth, by tenths of the rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats


@dataclass(frozen=True, eq=False)
class Deciles:
    """Rows in ten groups by prediction. Equal predictions stay together, so there may be fewer."""

    predicted: Floats
    """Each group's mean prediction, the lowest first."""
    actual: Floats
    n_rows: NDArray[np.int64]
    total_predicted: float
    total_actual: float
    gini: float
    """The normalised Gini index: 1 if the predictions order the rows rightly, and 0 for chance."""


def deciles(truth: Floats, predictions: Floats, weights: Floats | None = None) -> Deciles:
    weights = np.ones(len(truth)) if weights is None else weights
    groups = quantile_groups(predictions, weights, 10)
    sizes = np.bincount(groups, weights)
    predicted, actual = (np.bincount(groups, weights * values) for values in (predictions, truth))
    return Deciles(
        predicted / sizes,
        actual / sizes,
        np.bincount(groups),
        float(predicted.sum()),
        float(actual.sum()),
        gini(truth, predictions, weights),
    )


def quantile_groups(values: Floats, weights: Floats, n_groups: int) -> NDArray[np.intp]:
    """Return each row's group, among groups of about equal weight. No group is empty."""
    places = np.minimum((_midranks(values, weights) * n_groups).astype(np.intp), n_groups - 1)
    return np.unique(places, return_inverse=True)[1]


def gini(truth: Floats, predictions: Floats, weights: Floats) -> float:
    """Return the normalised Gini index. A Lorenz curve's area follows a covariance of ranks."""
    if not np.ptp(truth):
        return math.nan
    excess = weights * (truth - np.average(truth, weights=weights))
    reached, best = (excess @ (_midranks(order, weights) - 0.5) for order in (predictions, truth))
    return float(reached / best)


def _midranks(values: Floats, weights: Floats) -> Floats:
    """Return, for each value, the share of the weight below it plus half the share at it."""
    ranks = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(ranks, weights) / weights.sum()
    return (np.cumsum(shares) - shares / 2)[ranks]
