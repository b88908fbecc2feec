"""Confidence intervals of 95 % for the figures of a group of rows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri, stdtrit

from woodlot.arrays import Floats, Rows

FEWEST_UNITS = 10
"""A metric has no interval on fewer rows than this, or fewer queries or groups of rows."""
_N_BLOCKS = 20
_LEVEL = 0.975
_FROM_0_TO_1 = frozenset(
    {"accuracy", "balanced_accuracy", "roc_auc", "precision", "recall", "f1", "average_precision"}
    | {"ndcg", "map", "concordance", "brier_score"}
)


@dataclass(frozen=True)
class Estimate:
    """A figure, with its 95 % confidence interval.

    Attributes
    ----------
    value
        The figure for these rows, or NaN if they cannot define it.
    low, high
        The interval's ends. They are NaN if the rows are too few, or too alike, to give one.
    """

    value: float
    low: float = math.nan
    high: float = math.nan


def effective_rows(weights: Floats) -> float:
    """Return the number of equal rows whose mean would be as precise as these rows' (Kish)."""
    shares = weights / weights.max()
    return float(shares.sum() ** 2 / (shares**2).sum())


def share(is_counted: NDArray[np.bool_], weights: Floats) -> Estimate:
    """Return the weighted share of some rows with Wilson's interval, which suits few rows too."""
    if not len(weights):
        return Estimate(math.nan)
    value, z = float(np.average(is_counted, weights=weights)), float(ndtri(_LEVEL))
    pull = z**2 / effective_rows(weights)
    middle, reach = value + pull / 2, math.sqrt(pull * value * (1 - value) + pull**2 / 4)
    low, high = (middle - reach) / (1 + pull), (middle + reach) / (1 + pull)
    return Estimate(value, min(value, max(0.0, low)), max(value, min(1.0, high)))


def mean(values: Floats, weights: Floats, least_variances: Floats | None = None) -> Estimate:
    """Return a weighted mean with Student's interval.

    `least_variances` are the variances that the model expects of the values. A group in which a
    rare event happens not to occur looks more certain than it is, so they are a floor.
    """
    shares, n_rows = weights / weights.sum(), effective_rows(weights)
    value = float(np.average(values, weights=weights))
    if n_rows < 1.5:
        return Estimate(value)
    variance = ((shares * (values - value)) ** 2).sum() * n_rows / (n_rows - 1)
    if least_variances is not None:
        variance = max(variance, (shares**2 * least_variances).sum())
    reach = float(stdtrit(n_rows - 1, _LEVEL) * math.sqrt(variance))
    return Estimate(value, value - reach, value + reach)


def with_error(value: float, standard_error: float, n_units: int) -> Estimate:
    """Return a figure with Student's interval, from its error over so many rows or groups."""
    if n_units < FEWEST_UNITS:
        return Estimate(value)
    reach = float(stdtrit(n_units - 1, _LEVEL)) * standard_error
    return Estimate(value, value - reach, value + reach)


def jackknife(
    metrics_of: Callable[[Rows], Mapping[str, float]], units: NDArray[Any]
) -> dict[str, Estimate]:
    """Return metrics with intervals, from how they vary as each block of the rows is left out.

    `metrics_of` takes the positions of some rows. Rows that have the same unit stay together.
    """
    values = metrics_of(np.arange(len(units)))
    distinct, codes = np.unique(units, return_inverse=True)
    if len(distinct) < FEWEST_UNITS:
        return {name: Estimate(value) for name, value in values.items()}
    n_blocks = min(_N_BLOCKS, len(distinct))
    blocks = np.random.default_rng(0).permutation(len(distinct))[codes] % n_blocks
    trials = [metrics_of(np.flatnonzero(blocks != block)) for block in range(n_blocks)]
    return {
        name: _from_trials(name, value, np.array([trial[name] for trial in trials]))
        for name, value in values.items()
    }


def _from_trials(name: str, value: float, trials: Floats) -> Estimate:
    """Lay out an interval on a scale without bounds, so that it holds only possible values."""
    n_blocks = len(trials)
    error = math.sqrt((n_blocks - 1) * trials.var()) if np.isfinite(trials).all() else math.nan
    if not error > 1e-12 * abs(value):
        return Estimate(value)
    reach = float(stdtrit(n_blocks - 1, _LEVEL)) * error
    steps = np.array([-reach, reach])
    with np.errstate(all="ignore"):
        if name in _FROM_0_TO_1:
            ends = expit(logit(value) + steps / (value * (1 - value)))
        elif name == "r2":
            ends = 1 - (1 - value) * np.exp(-steps / (1 - value))
        elif name == "log_score":  # Its sign depends on the target's unit.
            ends = value + steps
        else:
            ends = value * np.exp(steps / value) if value > 0 else value + steps
    return Estimate(value, *ends.tolist()) if np.isfinite(ends).all() else Estimate(value)
