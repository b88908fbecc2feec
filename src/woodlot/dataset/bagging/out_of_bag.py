"""Predicting each training row from the trees that never drew it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.growing import Bootstrap
from woodlot.dataset.binned_prediction import BinnedPredictor, HeldOutRows
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Model


def out_of_bag_scores(
    model: Model, bootstrap: Bootstrap, data: Dataset, rows: NDArray[np.int64]
) -> Floats:
    """Score each row by the trees that never drew it, or give it NaN if every tree did."""
    blocks = out_of_bag_rows(model, bootstrap, data, rows)
    return np.concatenate([block.scores(block.predictor.table(block.rows)) for block in blocks])


def out_of_bag_rows(
    model: Model, bootstrap: Bootstrap, data: Dataset, rows: NDArray[np.int64], whole: bool = False
) -> Iterator[HeldOutRows]:
    """Yield the rows with their voters, in blocks that take little memory unless `whole` is set."""
    n_trees, binned = model.n_rounds, BinnedPredictor(model, 0, data.matrix, data.n_threads)
    bits = bootstrap.out_of_bag(0, n_trees).reshape(n_trees, (data.matrix.n_rows + 7) // 8)
    for block in [rows] if whole else binned.blocks(rows, n_trees):
        voters = bits.take(block // 8, axis=1) & (1 << block % 8).astype(np.uint8) != 0
        yield HeldOutRows(binned, block, voters)
