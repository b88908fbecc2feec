"""scikit-learn's scorers as metrics."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from woodlot.arrays import Floats
from woodlot.backend.predictor import apply_link
from woodlot.metrics.metric import Metric
from woodlot.model.ensemble import Link
from woodlot.tasks import Task


class _StandIn(BaseEstimator):
    """The object that a scorer is given as its estimator. Its X is the raw scores themselves."""

    def __init__(self, link: Link, classes_: Any) -> None:
        self.link, self.classes_ = link, classes_


class _Classifier(ClassifierMixin, _StandIn):
    def predict(self, X: Floats) -> NDArray[Any]:
        return self.classes_.take(X[:, 0] > 0 if self.link == "logistic" else X.argmax(axis=1))

    def predict_proba(self, X: Floats) -> Any:
        return apply_link(self.link, X)

    # As among the estimators, neither a forest nor a model of several labels has this method.
    @available_if(lambda self: self.link not in ("identity", "sigmoid"))
    def decision_function(self, X: Floats) -> Floats:
        return X[:, 0] if self.link == "logistic" else X


class _LabelsClassifier(_Classifier):
    """A stand-in for a classifier of several labels, which it predicts as zeros and ones."""

    def predict(self, X: Floats) -> NDArray[Any]:
        return (apply_link(self.link, X) > 0.5).astype(int)

    def predict_proba(self, X: Floats) -> list[Floats]:
        return [np.column_stack([1 - p, p]) for p in apply_link(self.link, X).T]


class _Regressor(RegressorMixin, _StandIn):
    def predict(self, X: Floats) -> Floats:
        predictions = apply_link(self.link, X)
        return predictions if X.shape[1] > 1 else predictions[:, 0]


@dataclass(frozen=True)
class _ByName:
    """A scorer that was asked for by name, so its user could not say which class is positive."""

    scorer: Any

    def __call__(self, estimator: Any, X: Any, y: Any, **weights: Any) -> Any:
        return self.scorer(estimator, X, y, **weights)


def is_scorer(function: Any) -> bool:
    """Tell whether a function takes (estimator, X, y), where a metric takes (y_true, y_pred)."""
    arguments = inspect.signature(function).parameters.values()
    positional = [a for a in arguments if a.kind in (a.POSITIONAL_ONLY, a.POSITIONAL_OR_KEYWORD)]
    return sum(a.default is a.empty for a in positional) == 3


def named_scorer(name: str, parameter: str) -> Any:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        raise ValueError(f"{parameter}={name!r} is not in sklearn.metrics.get_scorer_names().")
    return _ByName(get_scorer(name))


def scorer_metric(scorer: Any, title: str, task: Task, classes: NDArray[Any], link: Link) -> Metric:
    """Make a metric that takes raw scores, since a scorer may ask for `decision_function`.

    `title` is how the user asked for it, such as scoring='f1'.
    """
    # scikit-learn takes the class 1 for positive. Without one it is the second, as in evaluate.
    if isinstance(scorer, _ByName) and len(classes) == 2 and 1 not in classes.tolist():
        classes = np.arange(2)

    def compute(y: NDArray[Any], scores: Floats, weights: Floats | None) -> float:
        weighted = {} if weights is None or not np.ptp(weights) else {"sample_weight": weights}
        known, truth = _Regressor(link, None), y
        if task.has_classes and y.ndim == 1:
            known, truth = _Classifier(link, classes), classes.take(y)
        elif task.has_classes:
            known, truth = _LabelsClassifier(link, [np.arange(2)] * y.shape[1]), y.astype(int)
        try:
            return float(scorer(known, scores, truth, **weighted))
        except (AttributeError, TypeError, ValueError) as error:
            kind = "classifier" if task.has_classes else "regressor"
            raise ValueError(f"{title} cannot score this {kind}'s predictions: {error}") from error

    return Metric(title, compute, greater_is_better=True)


def title_of(parameter: str, choice: Any) -> str:
    return f"{parameter}={getattr(choice, '__name__', choice)!r:.80}"
