"""The weights that training uses, from the user's sample weights and class weights."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.communicator import Communicator
from woodlot.dataset.targets import Targets, weigh_classes


def training_weights(
    targets: Targets, class_weight: Any, communicator: Communicator, n_threads: int
) -> Floats | None:
    """Scaled to mean 1; None if they are all alike."""
    weights = _scaled(weigh_classes(targets, class_weight), communicator, n_threads)
    if class_weight != "balanced":
        return weights
    n_classes = len(targets.classes)
    totals = np.maximum(totals_by(targets.y, n_classes, weights, communicator, n_threads), 1e-250)
    shares = (1.0 if weights is None else weights) / totals[targets.y]
    return _scaled(shares, communicator, n_threads)


def totals_by(
    bins: NDArray[np.int32],
    n_bins: int,
    values: Floats | None,
    communicator: Communicator,
    n_threads: int,
) -> Floats:
    """Each bin's sum of the values, or its number of rows."""
    if values is None:
        return communicator.sum(np.bincount(bins, minlength=n_bins)).astype(np.float64)
    return communicator.exact_sums(values, bins, n_bins, n_threads)


def _scaled(weights: Floats | None, communicator: Communicator, n_threads: int) -> Floats | None:
    if weights is None:
        return None
    largest = communicator.max(weights.max(initial=0.0))
    if communicator.min(weights.min(initial=np.inf)) == largest:
        return None
    # Rounded to 40 bits, weights that differ by a common factor nearly always become the same.
    fractions, exponents = np.frexp(np.maximum(weights / largest, 1e-250))
    shares = np.ldexp(np.round(fractions * 2.0**40), exponents - 40)
    total = communicator.exact_sums(shares, None, 1, n_threads)[0]
    return shares * (communicator.total_rows / total)
