"""Conformal intervals that are wider where the rows are harder.

A row's spread is a high quantile of its error. It is modelled in two steps: from the prediction,
and then by a small boosted model of what that leaves. Errors are measured in spreads, and an
interval reaches as many spreads each way as covers the wanted share of those errors.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.boosting import Booster, BoostingSettings
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.core_table import read_features
from woodlot.backend.growing import TreeSettings
from woodlot.backend.predictor import Predictor
from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import KFold
from woodlot.dataset.targets import Targets
from woodlot.model.ensemble import ConformalIntervals, FoldModel, LaterIntervals, Model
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
    matrix: BinMatrix, predictions: Floats, truth: Targets, seed: int, n_threads: int
) -> tuple[ConformalIntervals, ...]:
    """Calibrate intervals for each target, on rows that the predictions were not fitted on."""
    errors = np.abs(truth.y.reshape(predictions.shape) - predictions)
    pairs = zip(predictions.T, errors.T, strict=True)
    if truth.time is None and (copies := find_copies(Dataset.of(matrix, truth, n_threads))):
        truth = replace(truth, groups=copies.codes.astype(np.int64))
    return tuple(_calibrate_one(matrix, *pair, truth, seed, n_threads) for pair in pairs)


def _calibrate_one(
    matrix: BinMatrix,
    predictions: Floats,
    errors: Floats,
    truth: Targets,
    seed: int,
    n_threads: int,
) -> ConformalIntervals:
    weights = truth.sample_weight
    weights = None if weights is None or not np.ptp(weights) else weights / weights.max()
    knots, spreads = _spread_by_prediction(predictions, errors, weights)
    errors /= np.interp(predictions, knots, spreads)
    groups = _groups(truth)
    fold_models: tuple[FoldModel, ...] = ()
    if len(errors) >= _FEWEST_BOOSTED_ROWS and (groups is None or len(np.unique(groups)) >= _FOLDS):
        y = np.log(np.maximum(errors, _LEAST_SPREAD))
        targets = Targets(task=REGRESSION, y=y, sample_weight=weights, groups=groups)
        fold_models, factors = _spread_model(Dataset.of(matrix, targets, n_threads), seed)
        errors /= factors
    order = np.argsort(errors, kind="stable")
    weights = None if weights is None else weights[order]
    return ConformalIntervals(knots, spreads, fold_models, errors[order], weights)


def _groups(truth: Targets) -> NDArray[np.int64] | None:
    """Return the groups, or the stretches of time, that the spread model is validated on."""
    if truth.time is None:
        return truth.groups
    return np.quantile(truth.time, np.arange(1, _FOLDS) / _FOLDS).searchsorted(truth.time)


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


def interval_reach(
    predictor: Predictor, table: Table, predictions: Floats, output: int, coverage: float
) -> Floats:
    """Return how far each row's interval reaches on either side of one target's prediction."""

    def reach(intervals: ConformalIntervals, table: Table, predictions: Floats) -> Floats:
        factor = _spreads_to_cover(intervals, coverage)
        return factor * predictor.spreads(table, predictions, intervals)

    model = predictor.model
    found = reach(model.intervals[output], table, predictions)
    if later := model.later_intervals:
        ahead = time_ahead(later, table, model.schema)
        if len(rows := np.flatnonzero(ahead > 0)):
            wider = reach(later.intervals[output], table.take(rows), predictions[rows])
            wider *= np.maximum(1.0, ahead[rows] / later.horizon) ** later.growth
            found[rows] = np.maximum(found[rows], wider)
    return found


def time_ahead(later: LaterIntervals, table: Table, schema: Schema) -> Floats:
    """Return how long after training each row's date is, or NaN where it has none."""
    return read_features(table, [Feature(later.column, "number")], schema)[0] - later.after


def _spreads_to_cover(intervals: ConformalIntervals, coverage: float) -> float:
    """Return how many spreads an interval must reach to cover this share of the errors.

    The new row counts as one more, with the weight that a row drawn by weight has on average.
    """
    weights = np.ones(len(intervals.errors)) if intervals.weights is None else intervals.weights
    so_far = np.cumsum(weights)
    total = so_far[-1] + weights @ weights / so_far[-1]
    rank = so_far.searchsorted(total * coverage * (1 - 1e-13))
    if rank == len(weights):
        raise ValueError(
            f"coverage={coverage} is more than {len(weights):,} calibration rows can support, "
            f"which is {math.floor(so_far[-1] / total * 1e4) / 1e4}. Ask for less, or call "
            f"calibrate(X, y) with more rows; up to {MOST_ROWS:,} are used."
        )
    return float(intervals.errors[rank])


def _spread_by_prediction(
    predictions: Floats, errors: Floats, weights: Floats | None
) -> tuple[Floats, Floats]:
    """Return the mean prediction and the spread in each of a few equal bands of the predictions."""
    n_bands = min(12, len(errors) // _ROWS_A_KNOT + 1)
    edges = np.sort(predictions)[np.arange(1, n_bands) * len(errors) // n_bands]
    _, bands, counts = np.unique(
        edges.searchsorted(predictions), return_inverse=True, return_counts=True
    )

    def spread(rows: NDArray[np.bool_]) -> float:
        if weights is None:
            return float(np.quantile(errors[rows], _QUANTILE))
        return float(
            np.quantile(errors[rows], _QUANTILE, weights=weights[rows], method="inverted_cdf")
        )

    least = _LEAST_SPREAD * errors.mean() or np.finfo(float).tiny
    knots = np.sort(np.bincount(bands, predictions) / counts)
    return knots, np.maximum([spread(bands == band) for band in range(len(counts))], least)
