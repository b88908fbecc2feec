"""Finding the rows that are unlike the others, without labels."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.targets.labels import read_labels, target_name
from woodlot.metrics.curves import Curve
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording


@dataclass(frozen=True)
class Anomaly(Task):
    """A prediction is the anomaly score, from 0 to 1, and the raw score is its logarithm."""

    name = "anomaly"
    forms = (("forest", "mean", "exp"),)
    measures = ("threshold",)
    learns_from_y = False
    predicts_order = True
    flags_rows = True
    wording = Wording(
        aim="It scores how unlike the training rows a row is, from 0 to 1.",
        headline=Headline(
            "roc_auc",
            "scores the anomaly above the ordinary row in",
            "of pairs (ROC AUC)",
            "does so in",
        ),
        importance="fall in ROC AUC",
        importance_caveat="That shows what makes rows unusual, which need not make them wrong.",
        title="anomaly detection",
        forest="An isolation forest",
        report_title="Finding anomalies",
        prediction="anomaly score",
        leaf="Each leaf has the logarithm of an anomaly score. The nearer to 0, the odder.",
        y_value="label",
        baseline="The baseline gives all rows the same score, and flags them all.",
        report_baseline="gives all rows the same score",
        plots="roc or precision_recall",
    )

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        """Read labels to evaluate on as 1 for an anomaly, whose label is the second class."""
        if y is None:
            return TargetValues(y=np.zeros(expected.n_rows))
        labels, codes = read_labels(y, expected.n_rows)
        k = _anomalous_label(labels.tolist(), np.bincount(codes))
        is_anomaly = (codes == k).astype(np.float64)
        return TargetValues(y=is_anomaly, classes=labels[[1 - k, k]], name=target_name(y))

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        is_anomaly, scores, weights = truth.y == 1, predictions[:, 0], truth.weights
        curve = Curve.of(is_anomaly, scores, weights)
        is_flagged = truth.is_flagged(scores)
        n_found = weights[is_anomaly & is_flagged].sum()
        n_flagged, n_anomalies = weights[is_flagged].sum(), weights[is_anomaly].sum()
        return Figures(
            {
                "roc_auc": curve.roc_auc(),
                "average_precision": curve.average_precision(),
                "precision": float(n_found / n_flagged) if n_flagged else math.nan,
                "recall": float(n_found / n_anomalies) if n_anomalies else math.nan,
            }
        )

    def baseline_metrics(self, truth: Truth, baseline: Floats) -> Figures:
        return self.metrics(replace(truth, threshold=-math.inf), baseline)

    def explain_sum(self, terms: str, score: float) -> str:
        return f"Logarithm of the anomaly score: {terms}, so the score is {np.exp(score):.3f}."


ANOMALY = Anomaly()


def _anomalous_label(labels: list[Any], counts: Any) -> int:
    """Return the position of the anomalies' label: -1 as `predict` has it, 1, or the rarer."""
    if len(labels) > 2:
        raise ValueError(
            f"y must say of each row whether it is an anomaly, but it has {len(labels):,} labels: "
            f"{labels!r:.100}. Pass True for the anomalies."
        )
    if len(labels) < 2:
        raise ValueError(
            f"y is {labels[0]!r:.60} in every row. It needs both anomalies and ordinary rows."
        )
    if labels == [0, 1]:
        return 1
    if labels == [-1, 1]:
        return 0
    if counts[0] == counts[1]:
        raise ValueError(
            f"It is not clear which of the labels {labels!r:.100} marks an anomaly. Pass True for "
            "the anomalies."
        )
    return int(counts.argmin())
