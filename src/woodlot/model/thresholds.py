"""The round number that a threshold stands for."""

import numpy as np
from numpy.typing import ArrayLike

from woodlot.arrays import Floats


def nominal_thresholds(thresholds: ArrayLike) -> Floats:
    """Return each threshold as it is best shown, such as 97.5 for 97.5000038.

    A threshold on a column of numbers is the largest float64 that rounds to some float32, so that a
    value takes the same side in both widths. That float32 is returned. Any other threshold is
    returned as it is.
    """
    thresholds = np.asarray(thresholds, np.float64)
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
        is_last = np.nextafter(thresholds, np.inf).astype(np.float32) != rounded
    return np.where(is_last, rounded, thresholds)
