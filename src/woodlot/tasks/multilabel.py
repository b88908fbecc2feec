"""Predicting several yes-or-no labels with one model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from woodlot.data.targets.target_columns import check_two, several_columns, shared_classes
from woodlot.tasks.classification import CLASSIFICATION
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task


@dataclass(frozen=True)
class Multilabel(Task):
    name = "multilabel"
    objective = "multi_label_log_loss"
    forms = (
        ("tree", "mean", "identity"),
        ("forest", "mean", "identity"),
        ("boosting", "sum", "sigmoid"),
    )
    has_classes = True
    has_several_targets = True
    has_several_outputs = True

    @property
    def estimator_task(self) -> Task:
        return CLASSIFICATION

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        columns = several_columns(y, expected.n_rows).in_order(expected.column_names)
        classes, labels = columns.labels(expected.classes)
        if not expected.is_partition:
            check_two(classes)
        return TargetValues(y=labels, classes=classes, column_names=columns.names)

    def merge_classes(self, by_partition: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return check_two(shared_classes(list(by_partition)))


MULTILABEL = Multilabel()
