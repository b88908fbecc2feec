"""Finding a column that decides the target by itself, as a shop's number decides its region.

Other columns often come close to such a target, and with fewer splits. Trees take those first, and
then never quite mend their mistakes. A candidate that has only the deciding column makes none.
"""

import numpy as np

from woodlot.dataset.dataset import Dataset

_MOST_FEATURES = 200
_MOST_UNEXPLAINED = 0.01
"""The most of the target's variance that may remain within the bins of a deciding column."""


def deciding_column(data: Dataset) -> int | None:
    """Return the column in whose bins the target varies least, if it hardly varies there."""
    matrix, y = data.matrix, data.targets.y
    if y.ndim > 1 or matrix.n_sparse or len(matrix.features) > _MOST_FEATURES:
        return None
    # Classes count as their numbers, which vary within a bin only if it has several classes.
    centred = y - data.mean(y.astype(np.float64))
    total = data.mean(centred**2) * data.n_training
    column, least = None, _MOST_UNEXPLAINED * total
    for j, feature in enumerate(matrix.features):
        bins, n_bins = matrix.column(j).astype(np.int32), matrix.count_bins(j)
        bins[data.training_rows.stop :] = n_bins  # The user's validation rows are set aside.
        weights, sums = (data.totals(bins, n_bins + 1, v)[:-1] for v in (None, centred))
        # A bin of one row says nothing, since its target cannot vary.
        n_free = data.n_training - np.count_nonzero(weights)
        if 2 * n_free < data.n_training:
            continue
        explained = (sums * (sums / np.where(weights > 0, weights, 1.0))).sum()
        unexplained = (total - explained) * data.n_training / n_free
        if unexplained < least:
            column, least = feature.column, unexplained
    return column
