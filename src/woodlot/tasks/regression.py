"""Predicting one number."""

from __future__ import annotations

from dataclasses import dataclass

from woodlot.tasks.task import Task


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    objective = "squared_error"
    forms = (
        ("tree", "mean", "identity"),
        ("forest", "mean", "identity"),
        ("forest", "median", "identity"),
        ("adaboost", "weighted_median", "identity"),
        ("boosting", "sum", "identity"),
        ("boosting", "sum", "exp"),
    )
    several_targets_task = "multioutput"
    estimates_y = True


REGRESSION = Regression()
