"""Calibrating conformal intervals that are wider where the rows are harder.

A row's spread is a high quantile of its error. It is modelled in two steps: from the prediction,
and then by a small boosted model of what that leaves. Errors are measured in spreads, and keep
their signs, so that each side of an interval can reach as far as the errors on that side do.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.boosting import Booster, BoostingSettings
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import TreeSettings
from woodlot.data.features import Feature
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import KFold
from woodlot.dataset.targets import Targets
from woodlot.model.ensemble import ConformalIntervals, FoldModel, Model
from woodlot.objectives.regression import Quantile
from woodlot.tasks import REGRESSION
from woodlot.tuning.folds import FoldSettings, make_folds
from woodlot.tuning.run import run

MOST_ROWS = 10_000
"""The most calibration rows. Chance then moves a 90 % interval's coverage by about 0.3 points."""
_MOST_COLUMNS = 32
_ROWS_A_KNOT = 150
_FEWEST_BOOSTED_ROWS = 500
_FOLDS = 3
_QUANTILE = 0.9
"""The quantile of the errors that is the spread. Their mean says little where many are near 0."""
_LEAST_SPREAD = 0.02
"""The least spread, as a share of the usual one. Where every error was 0, the next may not be."""


def informative_features(model: Model, features: Sequence[Feature]) -> list[int]:
    """Choose the features that the spread is modelled on, from the columns that gain the most."""
    if len(model.schema.columns) <= _MOST_COLUMNS:
        return list(range(len(features)))
    gains = model.gain_by_column()
    gains[[column.kind == "ignored" for column in model.schema.columns]] = -1.0
    columns = set(np.argsort(-gains, kind="stable")[:_MOST_COLUMNS].tolist())
    return [j for j, feature in enumerate(features) if feature.column in columns]


def calibrate(
    matrix: BinMatrix,
    predictions: Floats,
    truth: Targets,
    was_negative: Sequence[bool],
    seed: int,
    n_threads: int,
) -> tuple[ConformalIntervals, ...]:
    """Calibrate intervals for each target, on rows that the predictions were not fitted on.

    `was_negative` says for each target whether it is known to be negative in any other rows.
    """
    y = truth.y.reshape(predictions.shape)
    targets = zip(predictions.T, y.T, np.logical_or(y.min(axis=0) < 0, was_negative), strict=True)
    truth = replace(truth, groups=validation_groups(Dataset.of(matrix, truth, n_threads), _FOLDS))
    return tuple(_calibrate_one(matrix, *one, truth, seed, n_threads) for one in targets)


def negative_targets(data: Dataset) -> list[bool]:
    """Tell for each target whether it is negative in a row of any worker."""
    columns = np.atleast_2d(data.targets.y.T)
    return [data.communicator.min(y.min(initial=0.0)) < 0 for y in columns]


def _calibrate_one(
    matrix: BinMatrix,
    predictions: Floats,
    y: Floats,
    may_be_negative: bool,
    truth: Targets,
    seed: int,
    n_threads: int,
) -> ConformalIntervals:
    weights = truth.sample_weight
    weights = None if weights is None or not np.ptp(weights) else weights / weights.max()
    errors = y - (predictions if may_be_negative else np.maximum(predictions, 0.0))
    bands = _bands(predictions)
    knots = np.sort(np.bincount(bands, predictions) / np.bincount(bands))
    spreads = _spread_by_band(bands, np.abs(errors), weights)
    zeros = (y == 0) * (1.0 if weights is None else weights)
    zero_shares = np.bincount(bands, zeros) / np.bincount(bands, weights)
    errors /= np.interp(predictions, knots, spreads)
    groups = truth.groups
    fold_models: tuple[FoldModel, ...] = ()
    if len(errors) >= _FEWEST_BOOSTED_ROWS and (groups is None or len(np.unique(groups)) >= _FOLDS):
        sizes = np.log(np.maximum(np.abs(errors), _LEAST_SPREAD))
        targets = Targets(task=REGRESSION, y=sizes, sample_weight=weights, groups=groups)
        fold_models, factors = _spread_model(Dataset.of(matrix, targets, n_threads), seed)
        errors /= factors
    order = np.argsort(errors, kind="stable")
    return ConformalIntervals(
        knots,
        spreads,
        fold_models,
        errors[order],
        None if weights is None else weights[order],
        zero_shares=None if may_be_negative else zero_shares,
        drift=0.0 if truth.time is None else _mean_without_extremes(errors, weights),
    )


def _mean_without_extremes(errors: Floats, weights: Floats | None) -> float:
    return float(np.average(errors.clip(*np.quantile(errors, [0.01, 0.99])), weights=weights))


def validation_groups(data: Dataset, n_folds: int) -> NDArray[np.int64] | None:
    """Return the stretches of time, the copies or the groups that a model of errors keeps whole."""
    if (time := data.targets.time) is not None:
        return np.quantile(time, np.arange(1, n_folds) / n_folds).searchsorted(time)
    copies = find_copies(data)
    return copies.codes.astype(np.int64) if copies else data.targets.groups


def _spread_model(data: Dataset, seed: int) -> tuple[tuple[FoldModel, ...], Floats]:
    """Train fold models of the spread. Return them, and each row's out-of-fold spread."""
    settings = BoostingSettings(
        tree=TreeSettings(
            criterion="newton",
            max_leaves=8,
            min_rows_leaf=40,
            l2=20.0,
            max_features=0.5,
            cautious_sets=True,
            pool_rare_categories=True,
        ),
        seed=seed,
        objective=Quantile(_QUANTILE),
        n_rounds=60,
        rate=0.15,
        patience=5,
    )
    folds = make_folds(FoldSettings(splitter=KFold(_FOLDS, _FOLDS)), settings, data)
    result = run(Booster(settings, folds))
    return result.model().fold_models, np.exp(result.rewind().validation.scores()[:, 0])


def _bands(predictions: Floats) -> NDArray[np.intp]:
    """Divide the rows into a few bands of equal size by their predictions, and number those."""
    n_bands = min(12, len(predictions) // _ROWS_A_KNOT + 1)
    edges = np.sort(predictions)[np.arange(1, n_bands) * len(predictions) // n_bands]
    return np.unique(edges.searchsorted(predictions), return_inverse=True)[1]


def _spread_by_band(bands: NDArray[np.intp], sizes: Floats, weights: Floats | None) -> Floats:
    def spread(rows: NDArray[np.bool_]) -> float:
        if weights is None:
            return float(np.quantile(sizes[rows], _QUANTILE))
        return float(
            np.quantile(sizes[rows], _QUANTILE, weights=weights[rows], method="inverted_cdf")
        )

    least = _LEAST_SPREAD * sizes.mean() or np.finfo(float).tiny
    return np.maximum([spread(bands == band) for band in range(bands.max() + 1)], least)
