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
from woodlot.data.warning import warn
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
from woodlot.dataset.targets import NO_ROWS, Targets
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
from woodlot.tuning.new_leaves import without_features
from woodlot.tuning.outliers import outlier_discounts, values_in_rows
from woodlot.tuning.run import run

_ENOUGH_ROWS = 100
"""Held-out rows are enough if they are this many, or a quarter of the training rows."""
_ENOUGH_RANDOM_ROWS = 2000
"""The same for a random holdout, for which trial models on all the rows can stand in."""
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


def add_dispersion(
    family: Family,
    model: Model,
    trained: TrainedBoosting,
    *,
    has_random_holdout: bool,
    limits_outliers: bool,
) -> Model:
    """Learn the dispersion from the fit's held-out rows, or else from those of trial models."""
    data, key = trained.learnt, key_for(trained.seed, Purpose.CALIBRATION)
    features, communicator = informative_features(model, data.matrix.features), data.communicator
    held_out = trained.out_of_sample(model, MOST_ROWS)
    own_rows = held_out.rows if held_out else NO_ROWS
    n_held_out = communicator.sum(np.array([len(own_rows)]))[0]
    enough = _ENOUGH_RANDOM_ROWS if has_random_holdout else _ENOUGH_ROWS
    if held_out and n_held_out >= min(enough, data.n_training / 4):
        source, rows, scores = data, own_rows, communicator.concatenate(held_out.scores)
        places = communicator.count_before(len(rows)) + np.arange(len(rows))
    elif model.dispersion:
        return _after_warm_start(model, trained)
    else:
        sampled = data.sample(np.arange(data.training_rows.stop), MOST_ROWS)
        if has_random_holdout:
            sampled = np.union1d(sampled, own_rows)
        else:
            held_out = None
        targets = data.gather_targets(sampled)
        source = Dataset.of(data.gather(sampled, features), targets, data.n_threads)
        unseen = _scored_by_trials(model, trained, source, key)
        rows, scores, features = unseen.rows, unseen.scores, list(range(len(features)))
        places = communicator.count_before(len(sampled)) + sampled.searchsorted(own_rows)
        if len(rows) < len(targets):
            held_out = None
    matrix, targets = source.gather(rows, features), source.gather_targets(rows)
    if limits_outliers and not family.is_possible(np.zeros(1)).all():
        targets, warnings = _without_tiny_targets(
            family, Dataset.of(matrix, targets, data.n_threads), scores
        )
        trained.warnings += warnings
    sample = Dataset.of(matrix, targets, data.n_threads)

    likelihood = Likelihood.of(family, targets, scores)
    knots, values = _fit_curve(likelihood, scores[:, 0])
    fold_models, fitted = _boost(likelihood, sample, np.interp(scores[:, 0], knots, values), key)
    if held_out:  # `places` are this worker's held-out rows among those that were gathered.
        dispersions = likelihood.dispersions(fitted)[places]
        trained.with_dispersions = replace(held_out, dispersions=dispersions)
    baseline = baseline_dispersion(family, model, targets)
    dispersion = Dispersion(family, likelihood.least, knots, values, fold_models, baseline)
    return replace(model, dispersion=dispersion)


def update_dispersion(model: Model, targets: Targets, scores: Floats) -> Model:
    """Keep an updated model's dispersion, but raise it if its new rows' errors clearly need that.

    The trees have seen these rows, so small errors are no evidence for a lower one.
    """
    dispersion = model.dispersion
    assert dispersion is not None
    baseline = baseline_dispersion(dispersion.family, model, targets)
    raised = _raised(dispersion, targets, scores)
    return replace(model, dispersion=replace(raised, baseline=baseline))


def calibrate_dispersion(
    predictor: Predictor, table: Table, scores: Floats, truth: Targets
) -> Model:
    """Scale the dispersions to suit rows that the model has not seen, given their raw scores."""
    model, dispersion = predictor.model, predictor.model.dispersion
    assert dispersion is not None
    family, before = dispersion.family, predictor.dispersion_scores(table, scores)
    family.check(truth.y)
    sizes = Likelihood.of(family, truth, scores, dispersion.least).error_sizes(before)
    truth, warnings = _without_outliers(without_features(model, truth, predictor.n_threads), sizes)
    for message in warnings:
        warn(message)
    # The penalty keeps a few lucky rows from taking away all the spread.
    shift = Likelihood.of(family, truth, scores, dispersion.least).best_shift(before, penalty=1.0)
    return replace(model, dispersion=dispersion.shifted(shift))


def _after_warm_start(model: Model, trained: TrainedBoosting) -> Model:
    """Update the dispersion by the new rows, and then by those that the new trees held out."""
    data, concatenate = trained.learnt, trained.learnt.communicator.concatenate
    rows = data.sample(np.arange(data.training_rows.stop), MOST_ROWS)
    seen = concatenate(trained.final_scores(model)[rows])
    model = update_dispersion(model, data.gather_targets(rows), seen)
    if model.dispersion and (unseen := trained.unseen_by_new_trees(model, MOST_ROWS)):
        targets, scores = data.gather_targets(unseen.rows), concatenate(unseen.scores)
        model = replace(model, dispersion=_raised(model.dispersion, targets, scores))
    return model


def _raised(dispersion: Dispersion, targets: Targets, scores: Floats) -> Dispersion:
    likelihood = Likelihood.of(dispersion.family, targets, scores, dispersion.least)
    return dispersion.shifted(likelihood.needed_rise(dispersion.curve(scores)))


def _without_tiny_targets(
    family: Family, data: Dataset, scores: Floats
) -> tuple[Targets, list[str]]:
    """Discount a target such as 1e-9, which is an outlier only on a logarithmic scale."""
    likelihood = Likelihood.of(family, data.targets, scores)
    sizes = likelihood.error_sizes(np.full(len(scores), np.log(likelihood.least)))
    return _without_outliers(data, np.where(likelihood.y < likelihood.means, sizes, 0.0))


def _without_outliers(data: Dataset, error_sizes: Floats) -> tuple[Targets, list[str]]:
    """Return the targets with less weight where an error is an outlier, and any warning of that."""
    targets, discounts = data.targets, outlier_discounts(data, error_sizes)
    if not len(outliers := targets.y[discounts < 1]):
        return targets, []
    weights = discounts if targets.sample_weight is None else discounts * targets.sample_weight
    return replace(targets, sample_weight=weights), [
        f"y is {values_in_rows(outliers)}, far more surprising than any other target. That would "
        "have widened every distribution, so it was given less weight. Correct any mistake."
    ]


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
