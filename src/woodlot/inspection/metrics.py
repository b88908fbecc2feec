"""The figures that predictions are judged by. One that the rows cannot define is NaN."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance, roc_auc_score

Floats = NDArray[np.float64]

LABELS = {
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "huber_loss": "Huber loss",
    "pinball_loss": "pinball loss",
    "poisson_deviance": "Poisson deviance",
    "gamma_deviance": "gamma deviance",
    "tweedie_deviance": "Tweedie deviance",
}

_LEAST_PROBABILITY = 1e-15
"""Keeps the log loss of a sure, wrong answer finite."""


def log_loss(labels: NDArray[np.int32], probabilities: Floats, weights: Floats) -> float:
    of_truth = np.maximum(probabilities[np.arange(len(labels)), labels], _LEAST_PROBABILITY)
    return _mean(-np.log(of_truth), weights)


def class_metrics(
    labels: NDArray[np.int32], probabilities: Floats, weights: Floats
) -> dict[str, float]:
    """Balanced accuracy and ROC AUC are plain means over the classes that occur."""
    is_right = probabilities.argmax(axis=1) == labels
    present = np.unique(labels)
    recalls = (
        np.bincount(labels, weights * is_right)[present] / np.bincount(labels, weights)[present]
    )
    # With two classes, either one's curve mirrors the other's.
    ranked = present[1:] if probabilities.shape[1] == 2 or len(present) == 1 else present
    areas = [roc_auc_score(labels == k, probabilities[:, k], sample_weight=weights) for k in ranked]
    return {
        "log_loss": log_loss(labels, probabilities, weights),
        "accuracy": _mean(is_right, weights),
        "balanced_accuracy": float(recalls.mean()),
        "roc_auc": float(np.mean(areas)) if areas else math.nan,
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


def own_loss(
    params: Mapping[str, Any], truth: Floats, predictions: Floats, weights: Floats, constant: float
) -> dict[str, float]:
    """The loss that a boosted regressor minimises; nothing if that is the squared error."""
    sizes = np.abs(truth - predictions)
    match name := params["loss"]:
        case "absolute_error":
            return {"mae": _mean(sizes, weights)}
        case "quantile":
            alpha = params["quantile"]
            loss = mean_pinball_loss(truth, predictions, sample_weight=weights, alpha=alpha)
            return {"pinball_loss": float(loss)}
        case "huber":
            # As in training, the constant's errors set the limit, so the two stay comparable.
            limit = np.quantile(
                np.abs(truth - constant), params["quantile"], weights=weights, method="inverted_cdf"
            )
            small = np.minimum(sizes, limit)
            return {"huber_loss": _mean(small * (sizes - small / 2), weights)}
        case "poisson" | "gamma" | "tweedie":
            power = {"poisson": 1.0, "gamma": 2.0}.get(name) or params["power"]
            loss = math.nan
            if predictions.min() > 0 and (truth.min() > 0 or (truth.min() == 0 and power < 2)):
                loss = mean_tweedie_deviance(truth, predictions, sample_weight=weights, power=power)
            return {f"{name}_deviance": float(loss)}
    return {}


def _mean(values: NDArray[Any], weights: Floats) -> float:
    return float(np.average(values, weights=weights))
