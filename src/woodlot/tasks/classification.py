"""Predicting which one of some classes a row has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.targets.labels import encode_labels, read_labels, target_name
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task


@dataclass(frozen=True)
class Classification(Task):
    name = "classification"
    objective = "multiclass_log_loss"
    forms = (
        ("tree", "mean", "identity"),
        ("forest", "mean", "identity"),
        ("adaboost", "sum", "softmax_of_twice"),
        ("boosting", "sum", "logistic"),
        ("boosting", "sum", "softmax"),
    )
    several_targets_task = "multilabel"
    has_classes = True

    def default_objective(self, n_classes: int) -> str:
        return "binary_log_loss" if n_classes == 2 else self.objective

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        if expected.classes is None:
            classes, labels = read_labels(y, expected.n_rows, expected.counted_rows)
        else:
            classes, labels = expected.classes, encode_labels(y, expected.classes, expected.n_rows)
        return TargetValues(y=labels, classes=classes, name=target_name(y))

    def merge_classes(self, by_partition: Sequence[NDArray[Any]]) -> NDArray[Any]:
        labels = np.concatenate(by_partition)
        return read_labels(labels, len(labels), np.empty(0, np.int64))[0]

    def exclusive_classes(self, classes: NDArray[Any]) -> NDArray[Any]:
        return classes

    def as_given(self, values: TargetValues) -> NDArray[Any]:
        return values.classes.astype(object)[values.y]

    def perfect_predictions(self, values: TargetValues) -> NDArray[Any]:
        return values.y[:, None] == np.arange(len(values.classes))


CLASSIFICATION = Classification()
