"""Predicting several quantiles of one number. Training reads its y as regression does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from woodlot.arrays import Floats
from woodlot.metrics.standard import quantile_metrics
from woodlot.tasks.regression import REGRESSION
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording


@dataclass(frozen=True)
class Quantiles(Task):
    name = "quantiles"
    objective = "multi_quantile"
    # XGBoost's quantiles are not sorted, and so may cross.
    forms = (("boosting", "sum", "sorted"), ("boosting", "sum", "identity"))
    measures = ("quantiles",)
    has_several_outputs = True
    wording = Wording(
        aim="It predicts several quantiles of {target}: {names}.",
        headline=Headline("pinball_loss", "has a loss of", "(pinball loss)", "has a loss of"),
        importance="rise in the mean pinball loss",
        title="quantile regression",
        report_title="Predicting quantiles of {target}",
        output="quantile",
        part="quantile",
    )

    @property
    def estimator_task(self) -> Task:
        return REGRESSION

    def output_names(
        self, n_outputs: int, column_names: tuple[str, ...], measures: Mapping[Any, Floats]
    ) -> tuple[str, ...]:
        return tuple(f"quantile {q:g}" for q in measures["quantiles"])

    def offset_width(self, n_outputs: int) -> int:
        return 1

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        pairs = zip(predictions.T, truth.measures["quantiles"], strict=True)
        parts = [quantile_metrics(truth.y, column, truth.weights, q) for column, q in pairs]
        return truth.mean_over_outputs(parts, ["pinball_loss"])


QUANTILES = Quantiles()
