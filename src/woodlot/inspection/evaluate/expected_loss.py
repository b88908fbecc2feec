"""From a boosted model's out-of-fold loss to the loss that new rows can expect."""

from __future__ import annotations

from dataclasses import replace

from woodlot.estimators.base import Estimator, model_of
from woodlot.estimators.fitting import Fitting
from woodlot.finishing.averaging import second_scores
from woodlot.inspection.evaluate.evaluation import Evaluation, evaluate_scores
from woodlot.training.plan import OutOfSample


def with_expected_loss(
    estimator: Estimator, fitting: Fitting, first: OutOfSample, out_of_fold: Evaluation
) -> Evaluation | None:
    """The out-of-fold loss flatters, since it chose the rounds and the weights. It is also too
    gloomy, since each row has one fold model's score and a new row the mean of all.

    None unless the model has random folds and is judged by a loss.
    """
    model, training, name = model_of(estimator), fitting.training, out_of_fold.loss
    loss = out_of_fold.metrics[name]
    if out_of_fold.greater_is_better or not loss > 0:
        return None
    second = second_scores(fitting.plan, training.data, model)
    if second is None:
        return None
    scores = first.scores[second.rows], second.scores
    one, other, mean = (
        evaluate_scores(estimator, own, second.targets).metrics[name]
        for own in (*scores, (scores[0] + scores[1]) / 2)
    )
    # A mean of two removes half of the models' variance, and a mean of k all but 1/k of it.
    gain = 2 * mean / (one + other) if one + other > 0 else 1.0
    expected = loss * gain ** (2 - 2 / len(model.fold_models))

    # Akaike's allowance for each number that the same rows chose.
    n_blended = max(1, sum(own.weight > 0 for own in model.candidates))
    n_chosen = n_blended - 1 + n_blended * bool(estimator.params_["n_iter_no_change"])
    expected += (
        n_chosen / out_of_fold.n_rows * (min(1.0, 4 * expected) if model.classes.size else expected)
    )

    metrics = out_of_fold.metrics | {name: expected}
    if name == "rmse":
        metrics["r2"] = 1 - (1 - metrics["r2"]) * (expected / loss) ** 2
    return replace(out_of_fold, metrics=metrics)
