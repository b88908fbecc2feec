"""Rows that every worker needs, since a loss ties them to rows that other workers hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.backend.communicator import Communicator


class SharedRows:
    """This worker's view is its own unshared rows, and then the shared rows of all, in order."""

    def __init__(self, is_shared: NDArray[np.bool_], communicator: Communicator) -> None:
        self._communicator, self._is_shared = communicator, is_shared
        counts = communicator.stack(np.array([np.count_nonzero(is_shared)])).ravel()
        self._is_needed = communicator.size > 1 and counts.any()
        n_private, n_own = np.count_nonzero(~is_shared), counts[communicator.rank]
        self._places = np.empty(len(is_shared) if self._is_needed else 0, np.int64)
        if self._is_needed:
            self._places[~is_shared] = np.arange(n_private)
            self._places[is_shared] = (
                n_private + counts[: communicator.rank].sum() + np.arange(n_own)
            )

    def view(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each of this worker's rows."""
        if not self._is_needed:
            return values
        own = values[self._is_shared].astype(f"{values.dtype.kind}8")
        everyones = self._communicator.concatenate(own).astype(values.dtype)
        return np.concatenate([values[~self._is_shared], everyones])

    def own(self, view: NDArray[Any]) -> NDArray[Any]:
        return view[self._places] if self._is_needed else view
