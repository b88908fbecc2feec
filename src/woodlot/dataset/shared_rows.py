"""Rows that every worker needs, since a loss ties them to rows that other workers hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.communicator import Communicator


class SharedRows:
    """A view that holds this worker's unshared rows, and then all workers' shared rows in order."""

    def __init__(self, is_shared: NDArray[np.bool_], communicator: Communicator) -> None:
        self._communicator, self._is_shared = communicator, is_shared
        counts = communicator.stack(np.array([np.count_nonzero(is_shared)])).ravel()
        self._is_needed = communicator.size > 1 and counts.any()
        if self._is_needed:
            n_private, rank = np.count_nonzero(~is_shared), communicator.rank
            self._places = np.empty(len(is_shared), np.int64)
            self._places[~is_shared] = np.arange(n_private)
            self._places[is_shared] = n_private + counts[:rank].sum() + np.arange(counts[rank])

    def view(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the view of an array that has a value for each of this worker's rows."""
        if not self._is_needed:
            return values
        all_shared = self._communicator.concatenate(values[self._is_shared])
        return np.concatenate([values[~self._is_shared], all_shared])

    def local(self, view: NDArray[Any]) -> NDArray[Any]:
        """Pick the values of this worker's rows out of a view."""
        return view[self._places] if self._is_needed else view
