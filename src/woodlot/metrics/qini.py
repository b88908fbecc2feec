"""The Qini curve: what treating the rows in the order of their predicted effects would gain."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats


class QiniCurve(NamedTuple):
    """A point at the origin, and one for each distinct prediction, the highest first."""

    shares: Floats
    """The share of the rows that are treated."""
    gains: Floats
    """The rise in the mean outcome of all the rows. The last is the average effect."""

    @classmethod
    def of(cls, observed: Floats, predicted: Floats, weights: Floats) -> QiniCurve:
        """Build the curve from each row's doubly robust score and its predicted effect."""
        order = np.argsort(-predicted, kind="stable")
        ordered, shares = predicted[order], weights[order] / weights.sum()
        last_of_ties = np.append(ordered[1:] != ordered[:-1], True)
        by_row = shares, shares * observed[order]
        treated, gains = (np.r_[0.0, np.cumsum(terms)[last_of_ties]] for terms in by_row)
        return cls(treated / treated[-1], gains)

    def coefficient(self) -> float:
        """Return the area between the curve and the straight line of a random order."""
        return float(np.trapezoid(self.gains - self.shares * self.gains[-1], self.shares))


def qini_influences(observed: Floats, predicted: Floats, weights: Floats) -> Floats:
    """Return a value for each row, whose mean varies between samples as the coefficient does.

    The coefficient is the covariance of the scores with the ranks of the predictions. A row adds
    its own product, and also moves the rank of every row above it.
    """
    ties = np.unique(-predicted, return_inverse=True)[1]
    shares, excess = weights / weights.sum(), observed - np.average(observed, weights=weights)
    by_tie = np.bincount(ties, shares), np.bincount(ties, shares * excess)
    if len(by_tie[0]) == 1:
        return np.zeros(len(ties))
    share_above, excess_above = ((np.cumsum(sums) - sums / 2)[ties] for sums in by_tie)
    return excess * (0.5 - share_above) + excess_above


def error_of_mean(values: Floats, weights: Floats, groups: NDArray[np.int64] | None) -> float:
    """Return the standard error of a weighted mean. The rows of a group count as one."""
    terms = weights / weights.sum() * (values - np.average(values, weights=weights))
    if groups is not None:
        terms = np.bincount(np.unique(groups, return_inverse=True)[1], terms)
    n_units = len(terms)
    return math.sqrt(terms @ terms * n_units / (n_units - 1)) if n_units > 1 else math.nan
