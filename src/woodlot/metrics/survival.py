"""How well risks and survival curves foretell censored times."""

import math
from collections.abc import Iterable

import numpy as np

from woodlot.arrays import Floats


def concordance_index(
    event: Floats, time: Floats, risk: Floats, weights: Floats | None = None
) -> float:
    """Return Harrell's concordance index, or NaN if no two rows can be compared.

    Take the pairs in which one row is known to have had the event first. The index is the share of
    them in which that row has the higher risk. Equal risks count half.
    """
    weights = np.ones(len(time)) if weights is None else weights
    # A row that is censored at the time of an event outlasted it.
    _, places = np.unique(
        2 * np.unique(time, return_inverse=True)[1] + (event == 0), return_inverse=True
    )
    _, risks = np.unique(risk, return_inverse=True)
    n_risks, of_event, concordant, comparable = risks.max() + 1, weights * event, 0.0, 0.0
    # Each pair is met once: at the highest bit in which the two places differ.
    for bit in range(int(places.max()).bit_length()):
        is_later, starts = (places >> bit & 1).astype(bool), (places >> bit + 1) * n_risks
        keys = (starts + risks)[is_later]
        order = np.argsort(keys)
        keys, so_far = keys[order], np.r_[0.0, np.cumsum(weights[is_later][order])]
        start, rank, weight = starts[~is_later], risks[~is_later], of_event[~is_later]
        first, lower, upper, last = (
            so_far[keys.searchsorted(start + step)] for step in (0, rank, rank + 1, n_risks)
        )
        concordant += weight @ ((lower + upper) / 2 - first)
        comparable += weight @ (last - first)
    return float(concordant / comparable) if comparable else math.nan


def kaplan_meier(
    event: Floats, time: Floats, weights: Floats, at: Floats, *, of_censoring: bool = False
) -> Floats:
    """Estimate the chance of lasting beyond each time `at`, or of being still followed after it.

    Among rows of one time, the events come before the censoring.
    """
    times, places = np.unique(time, return_inverse=True)
    ended, censored = (np.bincount(places, weights * counted) for counted in (event, 1 - event))
    later = np.append(np.cumsum((ended + censored)[:0:-1])[::-1], 0.0)
    staying, leaving = (later, censored) if of_censoring else (later + censored, ended)
    shares = np.divide(staying, staying + leaving, out=np.ones(len(times)), where=leaving > 0)
    return np.r_[1.0, np.cumprod(shares)][times.searchsorted(at, "right")]


def brier_scores(
    event: Floats, time: Floats, weights: Floats, at: Floats, chances: Iterable[Floats]
) -> Floats:
    """Return Graf's Brier score at each time `at`, from the rows' chances of lasting beyond it.

    A row that was censored by then has no say. The others make up for it, each weighted by the
    inverse of its chance of having been followed so long.
    """
    followed = kaplan_meier(event, time, weights, np.r_[at, time], of_censoring=True)
    inverse = np.divide(1.0, followed, out=np.zeros(len(followed)), where=followed > 0)
    if_lasted, if_ended = inverse[: len(at)], event * inverse[len(at) :]
    errors = (
        np.where(time > moment, (1 - chance) ** 2 * factor, chance**2 * if_ended)
        for moment, factor, chance in zip(at, if_lasted, chances, strict=True)
    )
    return np.array([np.average(by_row, weights=weights) for by_row in errors])


def mean_over_time(at: Floats, values: Floats) -> float:
    if len(at) < 2:
        return float(values[0]) if len(at) else math.nan
    return float(np.trapezoid(values, at) / (at[-1] - at[0]))


def usual_times(event: Floats, time: Floats, weights: Floats) -> Floats:
    """Return the deciles of the events' times, short of the last time, which nobody outlasts."""
    ended = (event > 0) & (time < time.max())
    if not ended.any():
        return np.empty(0)
    shares = np.arange(1, 10) / 10
    return np.unique(
        np.quantile(time[ended], shares, weights=weights[ended], method="inverted_cdf")
    )
