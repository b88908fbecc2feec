"""Keeping a few heavy rows from drowning out all the others."""

from __future__ import annotations

import numpy as np

from woodlot.arrays import Floats, Rows
from woodlot.data.schema import TINY_TABLE
from woodlot.data.warning import warn
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.targets import Targets

_MOST_WEIGHT = 0.5
"""The share of all the weight beyond which one row decides every draw and every mean."""
_FEW_HEAVY_ROWS = 5
_HEAVY_SHARE = 0.02


def warn_of_heavy_row(targets: Targets, rows: Rows | None) -> None:
    weights = targets.sample_weight
    if weights is None or len(weights) <= TINY_TABLE:
        return
    row = int(weights.argmax())
    share = 1 / (weights / weights[row]).sum()
    if share > _MOST_WEIGHT:
        warn(
            f"Row {row if rows is None else rows[row]} has {share:.0%} of all the weight, so the "
            "model may learn little from the other rows. If that is not meant, cap the weights."
        )


def capped_weights(data: Dataset) -> Floats | None:
    """For early stopping, with a few very heavy rows made like the next. None if there are none.

    Balancing the classes makes such a row of each stray label.
    """
    if data.weights is None or data.communicator.total_rows <= TINY_TABLE:
        return None
    heaviest = largest(data, data.weights, _FEW_HEAVY_ROWS + 1)
    if heaviest[0] < max(2 * heaviest[-1], _HEAVY_SHARE * data.communicator.total_rows):
        return None
    return np.minimum(data.weights, heaviest[-1])


def largest(data: Dataset, values: Floats, n: int) -> Floats:
    """Return the `n` largest values of all workers, in descending order."""
    own = np.partition(values, -n)[-n:] if len(values) > n else values
    return np.sort(data.communicator.concatenate(own))[::-1][:n]
