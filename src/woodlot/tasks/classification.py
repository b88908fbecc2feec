"""Predicting which one of some classes a row has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.targets.labels import encode_labels, read_labels, target_name
from woodlot.metrics.standard import class_metrics, classes_at
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording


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
    wording = Wording(
        aim="It predicts {target}, a class: {names}.",
        headline=Headline("accuracy", "is right for", "of these rows (accuracy)", "is right for"),
        importance="rise in Brier score",
        prediction="probability",
        output="class",
        part="class",
        mean_of_parts="Precision, recall and F1 are means over the classes.",
        baseline="The baseline always predicts {constant}, with the training shares.",
        report_baseline="always answers “{constant}”",
        plots="confusion_matrix",
    )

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

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        predicted = predictions.argmax(axis=1)
        if truth.threshold is not None and truth.positive is not None:
            predicted = classes_at(predictions, truth.threshold, truth.positive)
        overall, parts = class_metrics(
            truth.y, predictions, predicted, truth.weights, truth.positive
        )
        return Figures(overall, dict(zip(map(str, truth.classes), parts, strict=True)))

    def importance_loss(self, truth: Truth, predictions: Floats) -> float:
        # Two classes have the same error, and the Brier score counts it once.
        return self.squared_error(truth, predictions) / (2 if len(truth.classes) == 2 else 1)

    def prior(self, values: TargetValues, weights: Floats) -> Floats:
        return np.bincount(values.y, weights, len(values.classes)) / weights.sum()

    def baseline_answer(self, constant: Floats, classes: NDArray[Any]) -> Any:
        return classes[constant.argmax()]


CLASSIFICATION = Classification()
