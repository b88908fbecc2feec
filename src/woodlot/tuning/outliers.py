"""Limiting the outliers in a target, where held-out rows show that this helps.

A mistyped value, or a code such as -9999, holds so much of the loss that a model learns little
else. A real peak looks the same, until trial models foresee it from the row's features.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product

import numpy as np

from woodlot.arrays import Floats, Mask
from woodlot.data.schema import TINY_TABLE
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.heavy_rows import largest
from woodlot.objectives.objective import Objective

Trial = Callable[[Dataset], Floats]
"""A function that trains quick fold models on one target, and returns out-of-fold predictions."""

_LEAST_GAP = 5.0
"""An outlier is at least this many times as far from the median as any value below it."""
_TIER_GAP = 2.0
_TAIL = 30
"""The number of values below a gap that show how long the target's tail is."""
_CHANCE_OF_GAP = 1e-3
_CHANCE_OF_FORESEEING = 0.01
_LEAST_GAIN = 0.03
"""Limiting must lower the ordinary rows' held-out squared error by this share."""
_SHARES = 0.03, 0.06
"""The range of the outliers' share of the rows through which they are limited less and less."""
_FEW, _MANY = (3, 8), (15, 40)
"""Two such ranges of the number of different outliers."""


@dataclass(frozen=True, eq=False)
class Outliers:
    limited: Dataset
    """The data that the trees are to learn from."""
    warnings: tuple[str, ...] = ()
    are_kept: bool = False
    """True if some outliers were left as they are, for the trees to learn."""


def limit_outliers(
    data: Dataset, trial: Callable[[int, Dataset], Floats], objective: Objective
) -> Outliers:
    """Limit the outliers of each target by itself. The trial is first told the target's position.

    Many different outliers are a part of the distribution, so they too are limited less as their
    number grows through the range `n_different`.
    """
    targets = data.targets
    # A few large claims are much of the total that a model of amounts must predict.
    n_different = _FEW if objective.built_in.name in ("gamma", "tweedie") else _MANY
    if data.communicator.total_rows <= TINY_TABLE:
        return Outliers(data)
    if targets.y.ndim == 1:
        return _limit(data, "y", partial(trial, 0), n_different)
    found = []
    for k, name in enumerate(targets.column_names or range(targets.y.shape[1])):
        one = replace(data, targets=targets.one_target(k))
        found.append(_limit(one, f"Target {name!r}", partial(trial, k), n_different))
    warnings = tuple(warning for outliers in found for warning in outliers.warnings)
    if warnings:
        data = _with_target(data, np.column_stack([each.limited.targets.y for each in found]))
    return Outliers(data, warnings, any(outliers.are_kept for outliers in found))


def _limit(data: Dataset, name: str, trial: Trial, n_different: tuple[int, int]) -> Outliers:
    y, communicator = data.targets.y, data.communicator
    median = communicator.quantile(y, None, 0.5, data.n_threads)
    distances = np.abs(y - median)
    edges = _tier_edges(data, distances)
    if not edges:
        return Outliers(data)
    reach = edges[-1]
    is_ordinary = distances <= reach
    low = communicator.min(y.min(initial=np.inf, where=is_ordinary))
    high = communicator.max(y.max(initial=-np.inf, where=is_ordinary))

    # In this trial, all the outliers stand out alike, so that none hides the others.
    fence = _LEAST_GAP * reach
    predictions = trial(_with_target(data, y.clip(median - fence, median + fence)))
    is_unforeseen, are_kept = np.zeros(len(y), np.bool_), False
    for (outer, inner), sign in product(pairwise([np.inf, *edges]), (1, -1)):
        in_tier = (inner < sign * (y - median)) & (distances <= outer)
        if _are_foreseen(data, sign * predictions, in_tier, is_ordinary):
            are_kept = True
        else:
            is_unforeseen |= in_tier

    values = communicator.concatenate(y[is_unforeseen])
    strength = _strength(values, communicator.total_rows, n_different)
    if not (len(values) and strength):
        return Outliers(data, are_kept=True)
    # What is left of the excess shrinks to nothing on a logarithmic scale.
    excess = (y - y.clip(low, high)) / reach
    left = np.sign(excess) * np.expm1((1 - strength) * np.log1p(np.abs(excess)))
    limited = _with_target(data, np.where(is_unforeseen, y.clip(low, high) + reach * left, y))
    before, after = (
        data.mean(np.where(is_ordinary, (trial(choice) - y) ** 2, 0.0))
        for choice in (data, limited)
    )
    if after < (1 - _LEAST_GAIN) * before:
        return Outliers(limited, (_warning(name, values, low, high),), are_kept)
    return Outliers(data, are_kept=True)


def outlier_discounts(data: Dataset, sizes: Floats) -> Floats:
    """Return a factor for each row's weight, which is below 1 if its error is an outlier.

    `sizes` are those of held-out errors. With its factor, an outlier adds as much to the squared
    error as the largest ordinary error does.
    """
    if not (edges := _tier_edges(data, sizes)):
        return np.ones(len(sizes))
    reach, communicator = edges[-1], data.communicator
    values = communicator.concatenate(data.targets.y[sizes > reach])
    strength = _strength(values, communicator.total_rows, _FEW)
    return (reach / np.maximum(sizes, reach)) ** (2 * strength)


def _strength(outliers: Floats, n_rows: int, n_different: tuple[int, int]) -> float:
    """Return how fully these values are limited, from 1 if they are few to 0 if they are many."""
    strength = np.interp(len(np.unique(outliers)), n_different, (1, 0))
    if len(outliers) > 1:
        strength *= np.interp(len(outliers) / n_rows, _SHARES, (1, 0))
    return float(strength)


def _tier_edges(data: Dataset, distances: Floats) -> list[float]:
    """Divide the outliers into tiers of like size, and return the distance just below each.

    The last is the distance of the farthest ordinary value. The list is empty if none lies beyond.
    """
    most = math.ceil(_SHARES[1] * data.communicator.total_rows)
    farthest = largest(data, distances, 6 * most + _TAIL)
    logs = np.log(farthest[farthest > 0])
    steps = logs[:-1] - logs[1:]
    # The outliers must be few among the values that differ from the median, too.
    gaps = np.flatnonzero(steps[: min(most, len(logs) // 6)] > math.log(_LEAST_GAP))
    for n_beyond in 1 + gaps[::-1]:
        # In a Pareto tail, the k-th step times k is exponential, with the same mean for every k.
        below = steps[n_beyond:][:_TAIL]
        mean_step = np.median(below * np.arange(1, len(below) + 1)) / math.log(2)
        if n_beyond * steps[n_beyond - 1] > -math.log(_CHANCE_OF_GAP) * mean_step:
            return farthest[1 + np.flatnonzero(steps[:n_beyond] > math.log(_TIER_GAP))].tolist()
    return []


def _are_foreseen(data: Dataset, predictions: Floats, in_tier: Mask, is_ordinary: Mask) -> bool:
    """Tell whether a tier's predictions are too high for chance, by Fisher's method."""
    from scipy.special import gammaincc

    communicator = data.communicator
    theirs = communicator.concatenate(predictions[in_tier])
    others = np.sort(predictions[is_ordinary])
    if not len(theirs):
        return False
    n_others = communicator.sum(np.array([len(others)]))[0]
    twice_below = others.searchsorted(theirs, "left") + others.searchsorted(theirs, "right")
    chances = 1 - (communicator.sum(twice_below) + 1) / (2 * (n_others + 1))
    # In a small table, the most extreme row shares its leaf with a few others.
    least_chance = max(_CHANCE_OF_FORESEEING, 4 / n_others) / len(theirs)
    return bool(gammaincc(len(theirs), -np.log(chances).sum()) < least_chance)


def _with_target(data: Dataset, y: Floats) -> Dataset:
    return replace(data, targets=replace(data.targets, y=y))


def values_in_rows(outliers: Floats) -> str:
    """Return words such as "-9999, 1e+06 in 3 rows"."""
    values = np.unique(outliers)
    listed = ", ".join(f"{value:g}" for value in values[:5]) + " or the like" * (len(values) > 5)
    return f"{listed} in " + ("1 row" if len(outliers) == 1 else f"{len(outliers):,} rows")


def _warning(name: str, outliers: Floats, low: float, high: float) -> str:
    found = values_in_rows(outliers)
    return (
        f"{name} is {found}, far outside the range {low:g} to {high:g} of the rest. No "
        "column explains that, and held-out rows were predicted better with it limited, so the "
        "model learnt it that way. Correct any mistake. To learn the target as it is, set "
        "n_iter_no_change=None."
    )
