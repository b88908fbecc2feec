"""A score from predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from woodlot.arrays import Floats

_LABELS = {
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "crps": "CRPS",
    "r2": "R²",
    "ndcg": "NDCG@10",
    "map": "MAP",
    "f1": "F1",
    "qini": "Qini coefficient",
    "concordance": "concordance index",
}
GREATER_IS_BETTER = ("ndcg", "concordance", "r2", "roc_auc", "qini")
"""The main metrics of which more is better. For the others, less is better."""
_PROPER_NAMES = ("brier", "huber", "poisson", "tweedie")


@dataclass(frozen=True)
class Metric:
    name: str
    compute: Callable[[NDArray[Any], Floats, Floats | None], float]
    """A function that computes the metric from y, the predictions and the weights.

    y holds numbers, or positions among the classes. The predictions have one column, or one for
    each class's probability.
    """
    greater_is_better: bool = False


def metric_label(name: str) -> str:
    """Return a metric's name as it is written in a sentence."""
    words = name.replace("_", " ")
    return _LABELS.get(name, words.capitalize() if name.startswith(_PROPER_NAMES) else words)
