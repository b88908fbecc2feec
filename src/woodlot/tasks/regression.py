"""Predicting one number."""

from dataclasses import dataclass
from typing import ClassVar

from woodlot.arrays import Floats
from woodlot.metrics.standard import number_metrics
from woodlot.tasks.task import Form, Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    objective = "squared_error"
    forms: ClassVar[tuple[Form, ...]] = (
        ("tree", "mean", "identity"),
        ("forest", "mean", "identity"),
        ("forest", "median", "identity"),
        ("adaboost", "weighted_median", "identity"),
        ("boosting", "sum", "identity"),
        ("boosting", "sum", "exp"),
    )
    several_targets_task = "multioutput"
    estimates_y = True
    wording = Wording(
        aim="It predicts {target}, a number, {intervals}.",
        headline=Headline("mae", "is off by", "on average (mean absolute error)", "is off by"),
        importance="rise in root mean squared error",
        baseline="The baseline always predicts {constant}.",
        report_baseline="always predicts {constant}",
    )

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        standard = number_metrics(truth.y, predictions[:, 0], truth.weights)
        return Figures(truth.objective_metrics(predictions) | standard)

    def importance_loss(self, truth: Truth, predictions: Floats) -> float:
        return self.squared_error(truth, predictions) ** 0.5


REGRESSION = Regression()
