"""The constant raw scores at which a loss is least, found from its gradient alone.

The hessian is not used, since many functions return a stand-in for it. Every decision rests on
exact sums, so all workers try the same constants.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.objectives.loss_function import LossFunction
from woodlot.objectives.score_scale import has_wrong_sign, spreads

Search = Generator[float, float, float]
"""A search yields each constant to try, is sent the slope there, and returns the best, or NaN."""

_FLAT = 1e-6
"""A mean gradient that is at most this share of the gradients' mean size counts as zero."""
_MOST_STRIDES, _MOST_CUTS, _MOST_SWEEPS = 100, 60, 12
_FEW_SCORES = 8
"""The most raw scores that are searched one at a time, which is safest if they act together."""
_NEAR_ZERO, _VANISHING = 2.0**-10, 1e-100


def best_constant(loss: LossFunction, default: Floats) -> Floats:
    """Search downhill from the default loss's constant, which is kept if it is a minimum."""
    constant, strides = _usable_start(loss, default), spreads(loss) / 8
    if has_wrong_sign(loss):
        raise _no_minimum()
    unsettled = list(range(len(constant)))
    for _ in range(_MOST_SWEEPS):
        before = constant.copy()
        is_few = len(unsettled) <= _FEW_SCORES
        for group in [[k] for k in unsettled] if is_few else [unsettled[:1], unsettled[1:]]:
            found = _search_together(loss, constant, group, strides)
            if np.isnan(found).any() and len(group) == 1:
                raise _no_minimum()
            constant[group] = np.where(np.isnan(found), constant[group], found)
        if len(constant) == 1 or np.allclose(constant, before, rtol=0, atol=1e-4 * strides):
            break
        unsettled = np.flatnonzero(_slopes(loss, constant, range(len(constant)))).tolist()
    return constant


def _no_minimum() -> ValueError:
    return ValueError(
        "The fit would diverge: by its gradient, the loss function falls without end as the raw "
        "scores run away from y. The gradient is the derivative by raw_score, such as "
        "raw_score - y for squared error. Check its sign."
    )


def _usable_start(loss: LossFunction, default: Floats) -> Floats:
    """Return the default, or another start if the gradients there are undefined or all 0."""
    data = loss.data

    def is_usable(constant: Floats) -> NDArray[np.bool_]:
        return loss.means(np.abs(loss.trial(loss.at_constant(constant)))) > 0

    usable = is_usable(default)
    if usable.all() or len(data.targets.classes):
        return default.copy()
    # A loss that ignores outliers is flat at a mean that they have drawn away.
    y = data.targets.y.reshape(-1, len(default)) - loss.at_constant(np.zeros(len(default)))
    medians = np.array([data.quantile(np.ascontiguousarray(column), 0.5) for column in y.T])
    constant = default.copy()
    # Targets that are all equal have no gradient at their mean, for a good reason.
    usable |= (default == medians) & np.isfinite(loss.means(loss.trial(loss.at_constant(default))))
    for candidate in medians, np.zeros(len(default)):
        trial = np.where(usable, constant, candidate)
        now_usable = is_usable(trial)
        constant, usable = np.where(now_usable, trial, constant), usable | now_usable
    return constant


def _slopes(loss: LossFunction, constant: Floats, columns: Sequence[int]) -> list[float]:
    """Return each raw score's mean gradient, which is 0 if it is flat and NaN if undefined."""
    gradient, slopes = loss.trial(loss.at_constant(constant)), []
    for k in columns:
        slope, size = loss.mean(gradient[:, k]), loss.mean(np.abs(gradient[:, k]))
        slopes.append(slope if abs(slope) > _FLAT * size else 0.0 if size >= 0 else math.nan)
    return slopes


def _search_together(
    loss: LossFunction, start: Floats, group: list[int], strides: Floats
) -> Floats:
    """Run a search for each of these raw scores, with one call of the function for all."""
    searches = {k: _downhill(float(start[k]), float(strides[k])) for k in group}
    trial, found = start.copy(), start.copy()
    trial[group] = [next(search) for search in searches.values()]
    while searches:
        for k, slope in zip(list(searches), _slopes(loss, trial, list(searches)), strict=True):
            try:
                trial[k] = searches[k].send(slope)
            except StopIteration as end:
                found[k] = end.value
                trial[k] = start[k] if math.isnan(end.value) else end.value
                del searches[k]
    return found[group]


def _downhill(start: float, stride: float) -> Search:
    """Take ever longer strides until the slope turns, and then close in on the turn."""
    here, slope = start, (yield start)
    if math.isnan(slope):
        return start
    if not slope:
        # A flat place may be a maximum.
        here, slope = start + stride, (yield start + stride)
        if not slope < 0:
            return start
    steepest = abs(slope)
    for _ in range(_MOST_STRIDES):
        if here * slope > 0 and abs(here) > _NEAR_ZERO * min(1.0, abs(start)):
            # Zero is neared by halves: a logarithm lies that way, and some losses end there.
            stride = min(stride, abs(here) / 2)
        there = here - math.copysign(stride, slope)
        new_slope = yield there
        if math.isnan(new_slope):
            stride /= 4
        elif not new_slope or (new_slope > 0) != (slope > 0):
            return (yield from _root(here, slope, there, new_slope))
        else:
            here, slope, stride = there, new_slope, 2 * stride
            steepest = max(steepest, abs(slope))
        if abs(slope) < _VANISHING:
            break
    # A loss that levels off, as Poisson's does for counts that are all 0, is left to the trees.
    return start if abs(slope) < 1e-3 * steepest else math.nan


def _root(a: float, slope_a: float, b: float, slope_b: float) -> Search:
    """Narrow a bracket, cutting by turns where a straight line would cross 0 and in the middle."""
    narrowest = 1e-9 * abs(b - a)
    for cut in range(_MOST_CUTS):
        if not slope_b or abs(b - a) <= narrowest:
            break
        share = 0.5 if cut % 2 else slope_a / (slope_a - slope_b)
        middle = a + share * (b - a)
        slope = yield middle
        if math.isnan(slope):
            break
        if slope and (slope > 0) == (slope_a > 0):
            a, slope_a = middle, slope
        else:
            b, slope_b = middle, slope
    return b
