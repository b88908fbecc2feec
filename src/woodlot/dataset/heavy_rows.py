"""Keeping a few heavy rows from drowning out all the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from woodlot.arrays import Floats, Rows
from woodlot.data.schema import TINY_TABLE
from woodlot.data.warning import warn
from woodlot.dataset.dataset import Dataset

_MOST_WEIGHT = 0.5
"""The share of all the weight beyond which one row decides every draw and every mean."""
_FEW_HEAVY_ROWS = 5
_HEAVY_SHARE = 0.02


class HeaviestRow(NamedTuple):
    """The row with the most weight in one piece of a table."""

    row: int
    weight: float
    total: float
    """The weight of all the piece's rows, as a multiple of this row's."""

    @classmethod
    def of(cls, weights: Floats | None, rows: Rows | None) -> HeaviestRow | None:
        if weights is None or not len(weights):
            return None
        row = int(weights.argmax())
        return cls(row if rows is None else rows[row], weights[row], (weights / weights[row]).sum())


def warn_of_heavy_row(by_piece: Sequence[tuple[int, HeaviestRow | None]], n_rows: int) -> None:
    """Warn if one row has most of the weight, given each piece's first row and its heaviest."""
    known = [(first, heaviest) for first, heaviest in by_piece if heaviest]
    if not known or n_rows <= TINY_TABLE:
        return
    first, heaviest = max(known, key=lambda pair: pair[1].weight)
    share = 1 / sum(other.total * (other.weight / heaviest.weight) for _, other in known)
    if share > _MOST_WEIGHT:
        warn(
            f"Row {first + heaviest.row} has {share:.0%} of all the weight, so the model may learn "
            "little from the other rows. If that is not meant, cap the weights."
        )


def capped_weights(data: Dataset) -> Floats | None:
    """Return weights for early stopping, in which a few very heavy rows weigh as the next does.

    Balancing the classes makes such a row of each stray label. With no such rows, return None.
    """
    if data.weights is None or data.communicator.total_rows <= TINY_TABLE:
        return None
    heaviest = largest(data, data.weights, _FEW_HEAVY_ROWS + 1)
    if heaviest[0] < max(2 * heaviest[-1], _HEAVY_SHARE * data.communicator.total_rows):
        return None
    return np.minimum(data.weights, heaviest[-1])


def largest(data: Dataset, values: Floats, n: int) -> Floats:
    """Return the `n` largest values of all workers, in descending order."""
    local = np.partition(values, -n)[-n:] if len(values) > n else values
    return np.sort(data.communicator.concatenate(local))[::-1][:n]
