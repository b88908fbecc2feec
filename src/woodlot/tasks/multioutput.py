"""Predicting several numbers with one model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from woodlot.data.targets.target_columns import several_columns
from woodlot.tasks.regression import REGRESSION
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task


@dataclass(frozen=True)
class Multioutput(Task):
    name = "multioutput"
    objective = "multi_squared_error"
    forms = (
        ("tree", "mean", "identity"),
        ("forest", "mean", "identity"),
        ("boosting", "sum", "identity"),
    )
    has_several_targets = True
    has_several_outputs = True
    estimates_y = True

    @property
    def estimator_task(self) -> Task:
        return REGRESSION

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        columns = several_columns(y, expected.n_rows).in_order(expected.column_names)
        return TargetValues(y=columns.numbers(), column_names=columns.names)


MULTIOUTPUT = Multioutput()
