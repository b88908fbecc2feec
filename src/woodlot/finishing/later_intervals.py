"""Prediction intervals for rows that are later than training, from trial models' errors."""

import math
from dataclasses import replace

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.keys import Purpose, key_for
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE, TimeWindows
from woodlot.finishing.intervals import MOST_ROWS, calibrate, informative_features
from woodlot.model.ensemble import LaterIntervals, Model
from woodlot.tuning.method import Validated

_MOST_TRIAL_ROWS = 20_000
_STRAY_SHARE = 0.01
_FEW_ROWS = 5_000
"""A table this small gets more windows, since each trial ends on a day with luck of its own."""


def later_intervals(model: Model, trained: Validated, date: int) -> LaterIntervals | None:
    """Calibrate on windows of the feature `date`. Every worker trains the same trials."""
    data, key = trained.learnt, key_for(trained.seed, Purpose.CALIBRATION)
    sample, time, after = _sample(model, data, date)
    try:
        windows = TimeWindows(9 if len(time) <= _FEW_ROWS else 5, refits=False).split(sample, key)
    except ValueError:  # There are too few dates or groups for windows in time.
        return None
    pairs = [(window.rows(TRAIN), window.rows(VALIDATE)) for window in windows]
    scored = zip(pairs, trained.trials(sample, pairs), strict=True)
    parts = [OutOfSample.of(sample, later, scores) for (_, later), scores in scored]
    distances = [time[later] - time[train].max() for train, later in pairs]
    unseen = OutOfSample.concatenate(parts)
    chosen = sample.sample(np.argsort(unseen.rows, kind="stable"), MOST_ROWS)
    unseen, ahead = unseen.take(chosen), np.concatenate(distances)[chosen]

    predictions = apply_link(model.link, unseen.scores)
    errors = np.abs(unseen.targets.y.reshape(predictions.shape) - predictions)
    intervals = model.intervals
    if data.targets.time is None:  # Otherwise, those are already from later rows.
        matrix = sample.gather(unseen.rows, list(range(len(sample.matrix.features))))
        negative = [known.zero_shares is None for known in intervals]
        intervals = calibrate(matrix, predictions, unseen.targets, negative, key, sample.n_threads)
    return LaterIntervals(
        column=data.matrix.features[date].column,
        after=after,
        horizon=float(ahead.mean()),
        growth=max(_growth(ahead, of_target) for of_target in errors.T),
        intervals=intervals,
    )


def _sample(model: Model, data: Dataset, date: int) -> tuple[Dataset, Floats, float]:
    """Gather some rows that have the date. Return them, their dates, and when training ends."""
    time, bins = data.targets.time, data.matrix.column(date)
    if time is None:
        time = np.concatenate([[np.nan], data.matrix.bins[date].bounds]).take(bins, mode="clip")
    time, communicator = time[data.training_rows], data.communicator
    first, last = (
        communicator.quantile(time[~np.isnan(time)], None, share, data.n_threads)
        for share in (_STRAY_SHARE, 1 - _STRAY_SHARE)
    )
    # A few dates far beyond the rest are mistyped, and must not put off the end.
    is_usable = time <= last + 10 * _STRAY_SHARE * (last - first)
    end = communicator.max(time.max(initial=-np.inf, where=is_usable))
    rows = data.sample(np.flatnonzero(is_usable), _MOST_TRIAL_ROWS)
    time = communicator.concatenate(time[rows])
    matrix = data.gather(rows, sorted({date, *informative_features(model, data.matrix.features)}))
    targets = replace(data.gather_targets(rows), time=time)
    return Dataset.of(matrix, targets, data.n_threads), time, end


def _growth(ahead: Floats, errors: Floats) -> float:
    """Return the power of the distance ahead that the errors grow by, as they do under a trend."""
    is_far = ahead > np.median(ahead)
    if not is_far.any():
        return 0.0
    near, far = errors[~is_far].mean(), errors[is_far].mean()
    if not 0 < near < far:
        return 0.0
    return min(1.0, math.log(far / near) / math.log(ahead[is_far].mean() / ahead[~is_far].mean()))
