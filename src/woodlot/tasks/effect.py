"""Estimating what a treatment does to each row's outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.targets.labels import read_numbers, target_name
from woodlot.metrics.qini import QiniCurve, error_of_mean, qini_influences
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Metrics, Truth
from woodlot.tasks.wording import Headline, Wording


@dataclass(frozen=True)
class Effect(Task):
    """No row's effect is ever seen, so the metrics take its doubly robust score for its y."""

    name = "effect"
    forms = (("forest", "mean", "identity"),)
    measures = ("average_effect", "stretch", "trees_per_half")
    needs = ("treatment",)
    estimates_effect = True
    wording = Wording(
        aim="It estimates what the treatment adds to each row's {target}.",
        headline=Headline(
            "qini", "has a Qini coefficient of", "for the order of its effects", "has"
        ),
        importance="fall in the Qini coefficient",
        importance_caveat=(
            "That shows where the effect differs. Changing such a column need not change it."
        ),
        title="treatment effects",
        forest="A causal forest",
        report_title="The treatment's effect on {target}",
        prediction="effect",
        leaf="Each leaf estimates the treatment's effect on {target}.",
        unnamed_target="outcome",
        baseline="The baseline gives every row the average effect of training, {constant}.",
        report_baseline="gives every row the same effect",
        plots="qini_curve",
    )

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        advice = " For an outcome of yes or no, pass True and False."
        return TargetValues(y=read_numbers(y, expected.n_rows, advice), name=target_name(y))

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        curve = QiniCurve.of(truth.y, predictions[:, 0], truth.weights)
        return Figures(
            {
                "qini": curve.coefficient(),
                "average_effect": float(curve.gains[-1]),
                "predicted_effect": float(np.average(predictions[:, 0], weights=truth.weights)),
            }
        )

    def standard_errors(self, truth: Truth, predictions: Floats) -> Metrics:
        terms = {
            "qini": qini_influences(truth.y, predictions[:, 0], truth.weights),
            "average_effect": truth.y,
            "predicted_effect": predictions[:, 0],
        }
        return {
            name: error_of_mean(values, truth.weights, truth.groups)
            for name, values in terms.items()
        }

    def explain_sum(self, terms: str, score: float) -> str:
        return f"Effect: {terms}."


EFFECT = Effect()
