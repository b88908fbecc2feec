"""Predicting several yes-or-no labels with one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.targets.target_columns import check_two, several_columns, shared_classes
from woodlot.tasks.classification import CLASSIFICATION
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording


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
    wording = Wording(
        aim="It predicts several yes-or-no labels: {names}.",
        headline=Headline(
            "accuracy", "is right for", "of these rows' labels (accuracy)", "is right for"
        ),
        importance="rise in the labels' mean Brier score",
        title="yes-or-no classification",
        report_title="Predicting {outputs}",
        prediction="probability",
        output="label",
        part="label",
        plots="confusion_matrix",
    )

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

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        parts = []
        for y, chances in zip(truth.y.T, predictions.T, strict=True):
            label = replace(truth, y=y.astype(np.int32), positive=1)
            both = np.column_stack([1 - chances, chances])
            parts.append(CLASSIFICATION.metrics(label, both).overall)
        return truth.mean_over_outputs(parts, list(parts[0]))

    def importance_loss(self, truth: Truth, predictions: Floats) -> float:
        return self.squared_error(truth, predictions) / predictions.shape[1]


MULTILABEL = Multilabel()
