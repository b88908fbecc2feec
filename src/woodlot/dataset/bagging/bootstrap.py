"""The rows that each tree of a forest draws."""

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.growing import Bootstrap, Draws, DrawsName
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.groups import Groups


def make_bootstrap(
    data: Dataset,
    n_draws: int,
    key: int,
    included: NDArray[np.bool_] | None,
    groups: Groups | None = None,
    draws: DrawsName = "bootstrap",
    trees_per_half: int = 0,
) -> Bootstrap:
    """Plan draws of `n_draws` rows of the whole table, or of as large a share of whole groups."""
    if groups and groups.n_groups < 2:
        raise ValueError("Drawing groups needs at least 2 of them, but groups has 1.")
    n_units = data.n_training
    if included is not None:
        n_units = int(data.communicator.sum(np.array([np.count_nonzero(included)]))[0])
        if groups:
            drawable = Groups.of_keys(groups.codes[included].astype(np.int64), data)
            groups = Groups(groups.codes.copy(), drawable.n_groups)
            groups.codes[included] = drawable.codes
    if groups:
        n_units = groups.n_groups
    n_draws = n_draws and max(1, round(n_draws * n_units / data.n_training))
    codes, n_groups = (groups.codes, groups.n_groups) if groups else (None, 0)
    return Bootstrap(
        data.core, n_draws, key, codes, n_groups, included, Draws[draws], trees_per_half
    )
