"""The estimators by family and task, and the task that a target calls for."""

import inspect
from typing import Any

import numpy as np

from woodlot.data.reading.cells import Numbers
from woodlot.data.reading.series import read_cells
from woodlot.data.reading.vector import as_vector
from woodlot.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from woodlot.estimators.base import Estimator
from woodlot.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from woodlot.estimators.causal import CausalForest
from woodlot.estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from woodlot.estimators.forest import RandomForestClassifier, RandomForestRegressor
from woodlot.estimators.isolation import IsolationForest
from woodlot.estimators.ranker import GradientBoostingRanker
from woodlot.estimators.survival import GradientBoostingSurvival
from woodlot.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from woodlot.tasks import CLASSIFICATION, REGRESSION, Task


def _by_task(*estimators: type[Estimator]) -> dict[str, type[Estimator]]:
    return {estimator._task.name: estimator for estimator in estimators}


FAMILIES = {
    "boosting": _by_task(
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        GradientBoostingRanker,
        GradientBoostingSurvival,
    ),
    "forest": _by_task(
        RandomForestClassifier, RandomForestRegressor, IsolationForest, CausalForest
    ),
    "extra_trees": _by_task(ExtraTreesClassifier, ExtraTreesRegressor),
    "adaboost": _by_task(AdaBoostClassifier, AdaBoostRegressor),
    "tree": _by_task(DecisionTreeClassifier, DecisionTreeRegressor),
}
"""The estimators of each family, by the name of their task."""

_TAKEN_BY = {
    "offset": "boosting",
    "groups": "boosting and random forests",
    "time": "boosting and random forests",
    "treatment": "CausalForest",
    "callbacks": "boosting, forests and AdaBoost",
    "checkpoint": "boosting, forests and AdaBoost",
}
"""The words for the estimators whose `fit` has each of these arguments."""

MOST_NUMBERED_CLASSES = 10


def task_of(y: Any, n_rows: int) -> Task:
    """Guess y's task. Numbers mean regression, unless they are a few whole values that repeat."""
    cells = read_cells(as_vector(y, "y", n_rows), "y")
    if isinstance(cells, Numbers):
        if cells.kind != "number":
            return CLASSIFICATION
        values = np.unique(cells.values[~cells.missing()])
    else:
        used = [value for value in cells.used_values() if value is not None]
        if cells.is_categorical or any(type(value) not in (int, float) for value in used):
            return CLASSIFICATION
        values = np.unique(np.array(used, float))
    is_few = len(values) <= max(2, min(MOST_NUMBERED_CLASSES, n_rows // 2))
    return CLASSIFICATION if is_few and (values == np.round(values)).all() else REGRESSION


def check_fit_arguments(estimator: Estimator, **arguments: Any) -> None:
    """Refuse any of these arguments that is given, but that the estimator's `fit` does not take."""
    if isinstance(estimator, GradientBoostingRanker) and arguments.get("time") is not None:
        raise ValueError("GradientBoostingRanker takes no time. Pass later queries as X_val.")
    taken = inspect.signature(estimator._public_class().fit).parameters
    for name, value in arguments.items():
        if value is not None and name not in taken:
            raise ValueError(
                f"{type(estimator).__name__} takes no {name}. That is for {_TAKEN_BY[name]}."
            )
