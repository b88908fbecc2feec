"""Learning a distribution's second parameter, from rows that the trees of its mean did not see.

Errors on a model's own training rows are too small, and most of all where it overfits. The log of
the dispersion is modelled in two steps: by a curve in the mean, and then by boosted trees.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.boosting import Booster, BoostingSettings
from woodlot.arrays import Floats
from woodlot.backend.growing import TreeSettings
from woodlot.backend.keys import Purpose, key_for
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.splitting.copies import find_copies
from woodlot.dataset.splitting.splitters import (
    TRAIN,
    VALIDATE,
    CopyTrials,
    KFold,
    Splitter,
    TimeWindows,
)
from woodlot.dataset.targets import Targets
from woodlot.finishing.intervals import informative_features, validation_groups
from woodlot.metrics.distributions import Family
from woodlot.model.ensemble import Dispersion, FoldModel, Model
from woodlot.objectives.distributions import (
    MOST_ROWS,
    DispersionLoss,
    Likelihood,
    baseline_dispersion,
)
from woodlot.tuning.boosting_method import TrainedBoosting
from woodlot.tuning.folds import FoldSettings, make_folds
from woodlot.tuning.run import run

_ENOUGH_ROWS = 100
"""Held-out rows are enough if they are this many, or a quarter of the training rows."""
_TRIAL_FOLDS = 5
_FOLDS = 3
_FEWEST_BOOSTED_ROWS = 200
_N_KNOTS = 9
_STIFFNESS = 30.0
"""The inverse of the variance that is expected of the curve's change from one knot to the next."""
_CURVE_STEPS = 40
_TREES = TreeSettings(
    criterion="newton",
    max_leaves=8,
    min_rows_leaf=40,
    l2=20.0,
    max_features=0.5,
    random_thresholds=True,
    cautious_sets=True,
    pool_rare_categories=True,
)


def add_dispersion(family: Family, model: Model, trained: TrainedBoosting) -> Model:
    """Learn the dispersion from the fit's held-out rows, or else from those of trial models."""
    data, key = trained.learnt, key_for(trained.seed, Purpose.CALIBRATION)
    features, communicator = informative_features(model, data.matrix.features), data.communicator
    held_out = trained.out_of_sample(model, MOST_ROWS)
    n_held_out = communicator.sum(np.array([len(held_out.rows) if held_out else 0]))[0]
    if held_out and n_held_out >= min(_ENOUGH_ROWS, data.n_training / 4):
        source, rows, scores = data, held_out.rows, communicator.concatenate(held_out.scores)
    elif model.dispersion:  # An update keeps the earlier one.
        return model
    else:
        sampled = data.sample(np.arange(data.training_rows.stop), MOST_ROWS)
        targets = data.gather_targets(sampled)
        source = Dataset.of(data.gather(sampled, features), targets, data.n_threads)
        unseen, held_out = _scored_by_trials(model, trained, source, key), None
        rows, scores, features = unseen.rows, unseen.scores, list(range(len(features)))
    sample = Dataset.of(source.gather(rows, features), source.gather_targets(rows), data.n_threads)

    likelihood = Likelihood.of(family, sample.targets, scores)
    knots, values = _fit_curve(likelihood, scores[:, 0])
    fold_models, fitted = _boost(likelihood, sample, np.interp(scores[:, 0], knots, values), key)
    if held_out:
        first = communicator.count_before(len(rows))
        dispersions = likelihood.dispersions(fitted)[first : first + len(rows)]
        trained.with_dispersions = replace(held_out, dispersions=dispersions)
    baseline = baseline_dispersion(family, model, sample.targets)
    dispersion = Dispersion(family, likelihood.least, knots, values, fold_models, baseline)
    return replace(model, dispersion=dispersion)


def calibrate_dispersion(
    predictor: Predictor, table: Table, scores: Floats, truth: Targets
) -> Model:
    """Scale the dispersions to suit rows that the model has not seen, given their raw scores."""
    dispersion = predictor.model.dispersion
    assert dispersion is not None
    dispersion.family.check(truth.y)
    likelihood = Likelihood.of(dispersion.family, truth, scores, dispersion.least)
    # The penalty keeps a few lucky rows from taking away all the spread.
    shift = likelihood.best_shift(predictor.dispersion_scores(table, scores), penalty=1.0)
    return replace(predictor.model, dispersion=dispersion.shifted(shift))


def _scored_by_trials(
    model: Model, trained: TrainedBoosting, data: Dataset, key: int
) -> OutOfSample:
    """Score the rows by quick models that did not see them, or if none can, by a constant."""
    n_rows = len(data.targets)
    n_folds = min(_TRIAL_FOLDS, n_rows)
    splitters: list[Splitter] = [KFold(n_folds, n_folds), KFold(2, 2)] if n_rows > 1 else []
    if data.targets.time is not None:
        splitters.insert(0, TimeWindows(_TRIAL_FOLDS, refits=False))
    elif copies := find_copies(data):
        splitters.insert(0, CopyTrials(copies, n_folds, n_folds))
    for splitter in splitters:
        try:
            splits = splitter.split(data, key)
        except ValueError:  # There are too few times or groups for it.
            continue
        pairs = [(split.rows(TRAIN), split.rows(VALIDATE)) for split in splits]
        pairs = [pair for pair in pairs if all(map(len, pair))]
        scored = zip(pairs, trained.trials(data, pairs), strict=True)
        unseen = OutOfSample.concatenate([OutOfSample.of(data, rows, s) for (_, rows), s in scored])
        return unseen.take(np.argsort(unseen.rows, kind="stable"))
    constants = data.targets.plus_offset(np.tile(model.first_score, (n_rows, 1)))
    return OutOfSample.of(data, np.arange(n_rows), constants)


def _fit_curve(likelihood: Likelihood, mean_scores: Floats) -> tuple[Floats, Floats]:
    """Return the knots and the values of a broken line, from the mean's raw score to the score.

    The loss has a penalty on the differences between neighbouring values, so a few rows give a
    line that is nearly level.
    """
    shares = np.linspace(0.01, 0.99, _N_KNOTS)
    knots = np.unique(np.sort(mean_scores)[(shares * len(mean_scores)).astype(np.intp)])
    places = np.interp(mean_scores, knots, np.arange(len(knots)))
    left = places.astype(np.intp)
    on_right = likelihood.weights * (places - left)
    on_left = likelihood.weights - on_right

    def by_knot(by_row: Floats) -> Floats:
        totals: NDArray[Any] = np.bincount(left, by_row * on_left, len(knots))
        return totals + np.bincount(left + 1, by_row * on_right, len(knots) + 1)[:-1]

    values = np.full(len(knots), likelihood.best_constant())
    for _ in range(_CURVE_STEPS):
        gradients, hessians = likelihood.derivatives(np.interp(mean_scores, knots, values))
        pull = _STIFFNESS * np.diff(np.r_[0.0, np.diff(values), 0.0])
        values += ((pull - by_knot(gradients)) / (by_knot(hessians) + 4 * _STIFFNESS)).clip(-1, 1)
    return knots, values


def _boost(
    likelihood: Likelihood, data: Dataset, start: Floats, seed: int
) -> tuple[tuple[FoldModel, ...], Floats]:
    """Boost from these scores. Return the fold models, and each row's out-of-fold score."""
    groups = validation_groups(data, _FOLDS)
    has_few_groups = groups is not None and len(np.unique(groups)) < _FOLDS
    if len(start) < _FEWEST_BOOSTED_ROWS or has_few_groups:
        return (), start
    targets = replace(data.targets, offset=start[:, None], groups=groups, time=None)
    settings = BoostingSettings(
        tree=_TREES,
        seed=seed,
        objective=DispersionLoss(likelihood),
        n_rounds=200,
        rate=0.15,
        patience=10,
    )
    folding = FoldSettings(splitter=KFold(_FOLDS, _FOLDS))
    booster = Booster(settings, make_folds(folding, settings, replace(data, targets=targets)))
    first_loss, result = booster.losses()[1], run(booster)
    if result.rounds[-1].validation_loss >= first_loss:
        return (), start
    return result.kept_fold_models(), result.rewind().validation.scores()[:, 0]
