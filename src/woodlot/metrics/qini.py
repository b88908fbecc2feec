"""The Qini curve: what treating the rows in the order of their predicted effects would gain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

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
        return cls(*(np.r_[0.0, np.cumsum(terms)[last_of_ties]] for terms in by_row))

    def coefficient(self) -> float:
        """Return the area between the curve and the straight line of a random order."""
        return float(np.trapezoid(self.gains - self.shares * self.gains[-1], self.shares))
