"""Fitting a straight line in time for each fold model, which its trees then start from.

The line is the one with the least loss on the fold model's training rows. For any slope, the
objective knows the best level. So only the slope is searched for, as the place where the residuals
no longer rise or fall with time. In a table of several series, that is the time within each series.
All workers search on the same rows, and so find the same line.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.predictor import apply_link
from woodlot.data.features import are_categories
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.splitters import TRAIN, Split, roles_by_fold
from woodlot.model.trend import Trend
from woodlot.objectives.objective import LONGEST_LOG_STEP, Objective
from woodlot.objectives.regression import Quantile
from woodlot.objectives.tweedie import Tweedie
from woodlot.tuning.series import Series, centred_within, find_series, quantile_levels

_MOST_ROWS = 100_000
_TURNS = 5
_PRECISION = 1e-7
"""The search ends when the slope is known to within this share of its size."""


def fit_trends(
    objective: Objective, data: Dataset, column: int, base: Floats, splits: Sequence[Split]
) -> list[Trend]:
    """Return each fold model's line. `base` is the constant that the line is added to."""
    assert data.targets.time is not None
    times, communicator = data.targets.time[data.training_rows], data.communicator
    first = communicator.min(times.min(initial=np.inf))
    last = communicator.max(times.max(initial=-np.inf))
    if not 0 < last - first < math.inf:
        raise ValueError("trend=True needs finite times, and at least two that are different.")
    origin = first + data.mean(times - first)
    farthest, trends = max(last - origin, origin - first), []
    categorical = np.flatnonzero(are_categories(data.matrix.features)).tolist()
    for roles in roles_by_fold(data, splits):
        rows = data.sample(np.flatnonzero(roles == TRAIN), _MOST_ROWS)
        sample = _gathered(data, rows)
        labels = [communicator.concatenate(data.matrix.column(j).take(rows)) for j in categorical]
        labels += [] if sample.targets.groups is None else [sample.targets.groups]
        assert sample.targets.time is not None
        scaled = (sample.targets.time - origin) / farthest
        lines = [_line(*part, scaled, labels) for part in objective.by_raw_score(sample)]
        levels, slopes = np.transpose(lines)
        # A fold model of counts that are all zero has no level of its own.
        levels = np.where(np.isfinite(levels), levels - base, 0.0)
        trends.append(Trend(column, origin, levels, slopes / farthest))
    return trends


def with_trend_as_offset(data: Dataset, trend: Trend) -> Dataset:
    assert data.targets.time is not None
    return _with_offset(data, trend.at(data.targets.time))


def _line(
    objective: Objective, data: Dataset, times: Floats, labels: Sequence[NDArray[Any]]
) -> tuple[float, float]:
    """Return the level and the slope for one raw score.

    The times are between -1 and 1. `labels` are the columns that may name each row's series.
    """
    if objective.link == "exp" and not data.prior[0]:
        return math.nan, 0.0
    middle = data.mean(times)
    centred = times - middle
    weights = np.ones(len(times)) if data.weights is None else data.weights
    residuals = objective.first_residuals(data)
    if isinstance(objective, Quantile):
        # Signs would hide the series under a steep trend, and one far value would hide them too.
        values = data.targets.less_offset()
        residuals = values.clip(*np.quantile(values, [0.01, 0.99]))
    series = find_series(labels, centred, residuals, weights)

    slope = 0.0
    if series and isinstance(objective, Quantile):
        # A quantile's residual is only a sign, which would say no more than whether the row's
        # series is a large one. So the series' levels and the slope are fitted in turn.
        within = centred_within(series, centred, weights)
        for _ in range(_TURNS):
            around_line = data.targets.less_offset() - slope * within
            levels = quantile_levels(series, around_line, weights, objective.quantile)
            slope = _slope(objective, _with_offset(data, levels[:, None]), within, weights, [])
    elif np.ptp(times):
        slope = _slope(objective, data, centred, weights, series)
    level = objective.first_score(_with_offset(data, slope * centred[:, None]))[0]
    return level - slope * middle, slope


def _slope(
    objective: Objective, data: Dataset, times: Floats, weights: Floats, series: Sequence[Series]
) -> float:
    """Return the slope at which the residuals neither rise nor fall. The times have a mean of 0."""
    from scipy.optimize import brentq

    @cache
    def drift(slope: float) -> float:
        """Return how much the residuals rise with time, which is less for a greater slope."""
        rows, influence = _with_offset(data, slope * times[:, None]), weights
        if series and isinstance(objective, Tweedie):
            # A series' level is a factor, which moves the residuals of large predictions most.
            scores = rows.targets.plus_offset(objective.first_score(rows)[None])
            influence = weights * apply_link("exp", (2 - objective.power) * scores)[:, 0]
        return data.mean(objective.first_residuals(rows) * centred_within(series, times, influence))

    steepest = LONGEST_LOG_STEP
    if objective.link != "exp":
        errors = np.abs(data.targets.less_offset() - objective.first_score(data))
        steepest = 2 * errors.max() / data.mean(np.abs(times))
    if drift(steepest) >= 0:
        return steepest
    if drift(-steepest) <= 0:
        return -steepest
    return float(brentq(drift, -steepest, steepest, (), 1e-14 * steepest, _PRECISION, disp=False))


def _with_offset(data: Dataset, scores: Floats) -> Dataset:
    return replace(data, targets=replace(data.targets, offset=data.targets.plus_offset(scores)))


def _gathered(data: Dataset, rows: Rows) -> Dataset:
    """Collect the targets of these rows from every worker, as a dataset that has no features."""
    targets = data.gather_targets(rows)
    return Dataset.of(BinMatrix(data.matrix.schema, (), (), len(targets)), targets, data.n_threads)
