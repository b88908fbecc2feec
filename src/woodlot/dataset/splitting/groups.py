"""Rows that must stay together: the user's groups, or the copies of a row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from woodlot.dataset.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Groups:
    codes: NDArray[np.int32]
    """Of this worker's training rows. All workers number the groups alike."""
    n_groups: int

    @classmethod
    def of_keys(cls, keys: NDArray[np.int64], data: Dataset) -> Groups:
        own, codes = np.unique(keys, return_inverse=True)
        everyones = np.unique(data.communicator.concatenate(own))
        return cls(everyones.searchsorted(own).astype(np.int32)[codes], len(everyones))


def groups_of(data: Dataset) -> Groups | None:
    """Return the groups that the user gave, if any."""
    keys = data.targets.groups
    return None if keys is None else Groups.of_keys(keys[data.training_rows], data)
