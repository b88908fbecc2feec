"""Scoring a forest's out-of-bag predictions, by any of scikit-learn's kinds of metric."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from woodlot.data.warning import warn
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.metrics.metric import Metric
from woodlot.model.ensemble import Model
from woodlot.objectives.scorers import is_scorer, named_scorer, scorer_metric, title_of
from woodlot.tasks import Task

_WORDS_FOR_PROBABILITIES = ("prob", "score")


def flexible_metric(choice: Any, parameter: str, model: Model) -> Metric:
    scorer = as_scorer(choice, parameter, model.task)
    title = title_of(parameter, choice)
    return scorer_metric(scorer, title, model.task, model.classes, model.link)


def as_scorer(choice: Any, parameter: str, task: Task) -> Any:
    """Make a scorer from True, a scorer's name, a scorer, or a metric of (y_true, y_pred).

    A metric is given probabilities if its second argument's name asks for them, as y_proba does.
    """
    from sklearn.metrics import make_scorer

    if choice is True:
        choice = "accuracy" if task.has_classes else "r2"
    if isinstance(choice, str):
        return named_scorer(choice, parameter)
    if is_scorer(choice):
        return choice
    second = "".join(list(inspect.signature(choice).parameters)[1:2])
    has_one_label = task.has_classes and not task.has_several_targets
    if has_one_label and any(word in second for word in _WORDS_FOR_PROBABILITIES):
        return make_scorer(choice, response_method="predict_proba")
    return make_scorer(choice)


def with_oob_score(model: Model, unseen: OutOfSample | None, n_given: int, choice: Any) -> Model:
    if unseen is None:
        raise ValueError(
            "oob_score needs all the trees to have drawn alike from the same rows, but this warm "
            "start has other rows or another max_samples. Set oob_score=False."
        )
    by_row, score = np.full((n_given, model.n_outputs), np.nan), np.nan
    by_row[unseen.rows] = unseen.scores
    if len(unseen.rows):
        metric = flexible_metric(choice, "oob_score", model)
        score = metric.compute(unseen.targets.y, unseen.scores, unseen.targets.sample_weight)
    else:
        warn("Every tree drew every row, so oob_score_ is NaN. Use more trees.")
    return replace(model, measures={"out_of_bag": by_row, "out_of_bag_score": np.array([score])})
