"""Rows that must stay together: the user's groups, or the copies of a row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from woodlot.dataset.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Groups:
    codes: NDArray[np.int32]
    """The group of each of this worker's training rows. All workers number the groups alike."""
    n_groups: int

    @classmethod
    def of_keys(cls, keys: NDArray[np.int64], data: Dataset) -> Groups:
        local_keys, codes = np.unique(keys, return_inverse=True)
        all_keys = np.unique(data.communicator.concatenate(local_keys))
        return cls(all_keys.searchsorted(local_keys).astype(np.int32)[codes], len(all_keys))


def groups_of(data: Dataset) -> Groups | None:
    """Return the groups that the user gave, if any."""
    keys = data.targets.groups
    return None if keys is None else Groups.of_keys(keys[data.training_rows], data)
