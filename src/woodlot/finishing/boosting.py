"""The finishing steps that only a boosted model has."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from woodlot.algorithms.boosting import Booster
from woodlot.arrays import Floats
from woodlot.backend.predictor import apply_link
from woodlot.model.ensemble import Measure, Model
from woodlot.model.updates import with_rounded_leaves
from woodlot.tuning.boosting_method import TrainedBoosting

Step = Callable[[Model, TrainedBoosting], Model]


def unless_updated(step: Step, model: Model, trained: TrainedBoosting) -> Model:
    """Take a step that needs all of the model's training rows, which an update does not have."""
    return model if model.updated_at else step(model, trained)


def round_leaves(model: Model, trained: TrainedBoosting) -> Model:
    """Round the values of this fit's leaves. Those of an earlier fit stay as they are."""
    earlier = trained.folds.earlier
    n_earlier = len(earlier.model.fold_models[0].trees.values) if earlier else 0
    return with_rounded_leaves(model, first=n_earlier)


def match_total(model: Model, trained: TrainedBoosting) -> Model:
    """Multiply a model of counts or amounts by a constant, so that it predicts training's total.

    Small steps on a logarithmic scale lower the many small means sooner than they raise the few
    large ones, so a model that stops early predicts too little in all. The total leaves out
    whatever was cut from outliers, which would otherwise be spread over every row.
    """
    data, scores = trained.learnt, trained.final_scores(model)
    shift = np.log(data.prior / data.mean(apply_link("exp", scores, data.n_threads)[:, 0]))
    return replace(
        model,
        fold_models=tuple(replace(fold, base=fold.base + shift) for fold in model.fold_models),
        measures={**model.measures, "first_score": trained.folds.base},
    )


def credit_trend(model: Model, trained: TrainedBoosting) -> Model:
    """Measure the trend's share of the fall in the training loss, for the time's importance."""
    assert model.trend is not None
    settings, folds = trained.run.booster.settings, replace(trained.folds, earlier=None)
    flat, sloped = (Booster(settings, f).losses()[0] for f in (replace(folds, trends=()), folds))
    by_line, by_trees = max(0.0, flat - sloped), max(0.0, sloped - model.measures["train_loss"][-1])
    share = by_line / (by_line + by_trees or 1.0)
    return replace(model, trend=replace(model.trend, gain_share=float(share)))


def finish_by_objective(model: Model, trained: TrainedBoosting) -> Model:
    """Let the objective add what its predictions need besides the trees."""

    def scores() -> Floats:
        data, unseen = trained.data, trained.out_of_sample(model)
        rows = np.arange(data.training_rows.stop)
        is_out_of_fold = unseen is not None and np.array_equal(unseen.rows, rows)
        # Every worker must choose alike.
        if data.communicator.min(is_out_of_fold) and unseen is not None:
            return unseen.scores
        return trained.final_scores(model)[rows]

    objective, earlier = trained.run.booster.settings.objective, trained.folds.earlier
    if earlier and earlier.is_update:
        return objective.finish_update(model, trained.data, scores, earlier.model, 0.0)
    return objective.finish(model, trained.data, scores)


def add_left_out_losses(model: Model, trained: TrainedBoosting) -> Model:
    """Add scikit-learn's `oob_scores_`. Earlier rounds that left no rows out have 0, as there."""
    result, earlier = trained.run, trained.folds.earlier
    losses = [result.booster.first_left_out_loss, *(r.left_out_loss for r in result.rounds)]
    scaled = deviance_factor(model) * np.array(losses)
    before = earlier.model.measures if earlier else {}
    if "oob_scores" in before:
        scaled[0] = before["oob_scores"][-1]
    new: dict[Measure, Floats] = {"oob_scores": scaled[1:], "oob_improvement": -np.diff(scaled)}
    zeros = np.zeros(model.n_rounds - len(result.rounds))
    joined = {name: np.r_[before.get(name, zeros), figures] for name, figures in new.items()}
    return replace(model, measures={**model.measures, **joined})


def deviance_factor(model: Model) -> int:
    """Return 2 for the log loss of two classes, which scikit-learn doubles, and otherwise 1."""
    return 2 if model.link == "logistic" else 1


def warn_if_cut_short(model: Model, trained: TrainedBoosting) -> Model:
    """Warn if an update that was to stop early used up the rounds that earlier fits had left."""
    n_added = len(trained.run.rounds)
    if model.updated_at and n_added and model.n_rounds == trained.run.booster.settings.n_rounds:
        trained.warnings.append(
            f"warm_start added only {n_added:,} rounds, and was still improving when the model "
            f"reached n_estimators={model.n_rounds:,}. Raise it, or set it to 'auto'."
        )
    return model


def warn_if_past_the_best(model: Model, trained: TrainedBoosting) -> Model:
    """Warn if the user's validation set did clearly better many rounds before the last."""
    scores = model.measures.get("validation_score", -model.measures["validation_loss"])
    # The rounds before an update may have been scored on another validation set.
    first = model.updated_at[-1] if model.updated_at else 0
    if np.isnan(scores[first:]).all():
        return model
    best = first + int(np.nanargmax(scores[first:]))
    is_long_ago = len(scores) - 1 - best >= max(20, len(scores) // 4)
    if is_long_ago and scores[best] - scores[-1] > 0.01 * abs(scores[best]):
        trained.warnings.append(
            f"On X_val, round {best + 1:,} was the best, but the model keeps all {len(scores):,}. "
            "Set n_iter_no_change, such as to 50, to stop early and keep the best."
        )
    return model
