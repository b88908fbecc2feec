"""The correction that `calibrate` makes to a classifier's probabilities."""

from dataclasses import dataclass

import numpy as np

from woodlot.arrays import Floats

SLOPES = 1e-3, 1e3
FLOORS = 1e-9, 1.0
"""The least and the greatest slope, and the same for the floor."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """A slope and an intercept for each raw score, on the scale on which scores are log-odds.

    Boosting and AdaBoost are sums on that scale, so their trees' weights and their bases already
    hold the correction. A forest or a tree gives shares, which `log_scale` first puts on it.
    """

    n_rows: int
    """The number of rows that it was learnt from."""
    slope: float
    intercepts: Floats
    floor: float | None
    """What is added to a share before its logarithm is taken. None if the model is a sum."""
    trained_weights: Floats
    trained_bases: Floats
    """By fold model, the trees' weights and the base as training left them."""


def log_scale(shares: Floats, floor: float, are_labels: bool) -> Floats:
    """Return the logarithms of the classes' shares, or the log-odds of each of several labels."""
    logarithms = np.log(shares + floor)
    return logarithms - np.log(1.0 - shares + floor) if are_labels else logarithms
