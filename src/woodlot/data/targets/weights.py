"""Sample weights."""

from numbers import Real
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.reading.vector import as_vector, finite_numbers


def read_weights(sample_weight: Any, n_rows: int, title: str = "sample_weight") -> Floats | None:
    """Return the weights, unscaled. They may be the caller's array: do not write to it."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, float(sample_weight))
    weights = finite_numbers(as_vector(sample_weight, title, n_rows), title)
    if (weights < 0).any():
        row = (weights < 0).argmax()
        raise ValueError(f"{title} must not be negative, but row {row} holds {weights[row]}.")
    if n_rows and not weights.any():
        raise ValueError(f"Every weight in {title} is zero. At least one must be above zero.")
    return weights
