"""The weights that training uses, from the user's sample weights and class weights."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.communicator import Communicator
from woodlot.data.targets.labels import encode_labels
from woodlot.dataset.targets import Targets


def training_weights(
    targets: Targets, class_weight: Any, communicator: Communicator, n_threads: int
) -> Floats | None:
    """Return the rows' weights, scaled to a mean of 1, or None if they are all alike."""
    weights = _scaled(weigh_classes(targets, class_weight), communicator, n_threads)
    if class_weight != "balanced":
        return weights
    n_classes = len(targets.classes)
    totals = np.maximum(totals_by(targets.y, n_classes, weights, communicator, n_threads), 1e-250)
    shares = (1.0 if weights is None else weights) / totals[targets.y]
    return _scaled(shares, communicator, n_threads)


def weigh_classes(targets: Targets, class_weight: Any) -> Floats | None:
    """Return the sample weights times those that a dict gives the classes."""
    if not isinstance(class_weight, Mapping):
        return targets.sample_weight
    factors = class_factors(targets.classes, class_weight)
    shares = factors[targets.y] / (factors.max() or 1.0)
    return shares if targets.sample_weight is None else targets.sample_weight * shares


def class_factors(classes: NDArray[Any], class_weight: Mapping[Any, Any]) -> Floats:
    """Return each class's weight, which is 1 for a class that is not in the dict."""
    factors, unknown = np.ones(len(classes)), []
    for label, factor in class_weight.items():
        if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
            raise ValueError(
                f"class_weight must hold numbers of at least 0, but {label!r} has {factor!r}."
            )
        try:
            factors[encode_labels([label], classes, 1)] = factor
        except ValueError:
            unknown.append(label)
    # A rare class may be absent from one fold, but then all the others must be named.
    if unknown and len(class_weight) - len(unknown) < len(classes):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, which is not among the classes: "
            f"{classes.tolist()!r:.200}."
        )
    return factors


def totals_by(
    bins: NDArray[np.int32],
    n_bins: int,
    values: Floats | None,
    communicator: Communicator,
    n_threads: int,
) -> Floats:
    """Return each bin's sum of the values, or its number of rows."""
    if values is None:
        return communicator.counts(bins, n_bins, n_threads).astype(np.float64)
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
