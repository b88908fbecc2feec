"""What each threshold on a probability flags, and the areas under its curves."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats


class Curve(NamedTuple):
    """The weight of the rows that reach each distinct probability, the highest first."""

    thresholds: Floats
    true_positives: Floats
    false_positives: Floats

    @classmethod
    def of(cls, is_positive: NDArray[np.bool_], probabilities: Floats, weights: Floats) -> Curve:
        """Build the curve from each row's truth and probability. The weights must be positive."""
        order = np.argsort(-probabilities, kind="stable")
        ordered, weights = probabilities[order], weights[order]
        last_of_ties = np.append(ordered[1:] != ordered[:-1], True)
        hits = weights * is_positive[order]
        sums = (np.cumsum(by_row)[last_of_ties] for by_row in (hits, weights - hits))
        return cls(ordered[last_of_ties], *sums)

    def roc_auc(self) -> float:
        true, false = np.r_[0.0, self.true_positives], np.r_[0.0, self.false_positives]
        if not (true[-1] and false[-1]):
            return math.nan
        return float(np.trapezoid(true / true[-1], false / false[-1]))

    def average_precision(self) -> float:
        true = self.true_positives
        if not true[-1]:
            return math.nan
        return float(np.diff(true, prepend=0.0) @ (true / (true + self.false_positives)) / true[-1])
