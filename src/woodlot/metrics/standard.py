"""The metrics that every model of a task gets. One that the rows cannot define is NaN."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from woodlot.arrays import Floats
from woodlot.metrics.curves import Curve

_LEAST_PROBABILITY = 1e-15
"""A floor that keeps the log loss of a sure, wrong answer finite."""
_UNDER_A_HALF = math.nextafter(0.5, 0)


def log_loss(labels: NDArray[np.int32], probabilities: Floats, weights: Floats | None) -> float:
    of_truth = np.maximum(probabilities[np.arange(len(labels)), labels], _LEAST_PROBABILITY)
    return _mean(-np.log(of_truth), weights)


def chances_to_flag(probabilities: Floats, k: int) -> Floats:
    """Return the chances of class k, as they are compared with a threshold.

    A chance of exactly 0.5 may be a tie, which `predict` gives to the first class. The class that
    loses it counts as just under 0.5, so that a threshold of 0.5 agrees with `predict`.
    """
    chances, is_chosen = probabilities[:, k], probabilities.argmax(axis=1) == k
    # Rounding may leave both chances of a tie a little to one side of 0.5.
    least = 0.5 if probabilities.shape[1] == 2 else 0.0
    return np.where(is_chosen, np.maximum(chances, least), np.minimum(chances, _UNDER_A_HALF))


def label_chances_to_flag(chances: Floats) -> Floats:
    """Return the chances of yes-or-no labels as they are compared with a threshold. A tie is no."""
    return np.where(chances == 0.5, _UNDER_A_HALF, chances)


def classes_at(probabilities: Floats, threshold: float, positive: int = 1) -> NDArray[np.intp]:
    """Return each row's position among two classes, where a threshold decides the positive one."""
    return np.where(chances_to_flag(probabilities, positive) >= threshold, positive, 1 - positive)


def class_metrics(
    labels: NDArray[np.int32],
    probabilities: Floats,
    predicted: NDArray[Any],
    weights: Floats,
    positive: int | None = None,
) -> tuple[dict[str, float], list[dict[str, float]]]:
    """Return the metrics over all the classes, and those of each class against the rest.

    Precision, recall, F1 and average precision are the `positive` class's if there is one.
    Otherwise they are plain means over the classes that occur, as the other figures by class are.
    """
    n_classes, is_right = probabilities.shape[1], predicted == labels
    actual, flagged, hits = (
        np.bincount(classes, shares, n_classes)
        for classes, shares in (
            (labels, weights),
            (predicted, weights),
            (labels, weights * is_right),
        )
    )
    curves = (Curve.of(labels == k, probabilities[:, k], weights) for k in range(n_classes))
    areas, precisions = np.array(
        [(curve.roc_auc(), curve.average_precision()) for curve in curves]
    ).T
    with np.errstate(invalid="ignore"):
        # As in scikit-learn, a class that is never predicted has a precision of 0.
        by_class = {
            "precision": np.nan_to_num(hits / flagged),
            "recall": hits / actual,
            "f1": 2 * hits / (actual + flagged),
            "average_precision": precisions,
            "roc_auc": areas,
            "share": actual / actual.sum(),
        }
    overall = {
        "log_loss": log_loss(labels, probabilities, weights),
        "accuracy": _mean(is_right, weights),
        "balanced_accuracy": mean_of_known(by_class["recall"]),
        "roc_auc": float(areas[1]) if n_classes == 2 else mean_of_known(areas),
    }
    if positive is None:
        for name in ("precision", "recall", "f1"):
            overall[name] = float(np.nan_to_num(by_class[name][actual + flagged > 0]).mean())
        overall["average_precision"] = mean_of_known(precisions)
    else:
        for name in ("precision", "recall", "f1", "average_precision"):
            overall[name] = float(by_class[name][positive])
    return overall, [
        {n: float(values[k]) for n, values in by_class.items()} for k in range(n_classes)
    ]


def quantile_metrics(
    truth: Floats, predictions: Floats, weights: Floats, quantile: float
) -> dict[str, float]:
    errors = truth - predictions
    return {
        "pinball_loss": _mean(errors * (quantile - (errors < 0)), weights),
        "share_below": _mean(errors <= 0, weights),
    }


def number_metrics(truth: Floats, predictions: Floats, weights: Floats) -> dict[str, float]:
    errors = truth - predictions
    squared = _mean(errors**2, weights)
    variance = _mean((truth - _mean(truth, weights)) ** 2, weights) if np.ptp(truth) else 0.0
    return {
        "rmse": math.sqrt(squared),
        "mae": _mean(np.abs(errors), weights),
        "r2": 1 - squared / variance if variance else math.nan,
    }


def mean_of_known(values: ArrayLike) -> float:
    known = np.asarray(values)[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


def _mean(values: NDArray[Any], weights: Floats | None) -> float:
    return float(np.average(values, weights=weights))
