"""Predicting several numbers with one model."""

from dataclasses import dataclass
from typing import Any

from woodlot.arrays import Floats
from woodlot.data.targets.target_columns import several_columns
from woodlot.metrics.standard import number_metrics
from woodlot.tasks.regression import REGRESSION
from woodlot.tasks.target_values import Expected, TargetValues
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording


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
    has_mixed_units = True
    wording = Wording(
        aim="It predicts several numbers, {intervals}: {names}.",
        headline=Headline(
            "r2", "accounts for", "of an average target's variation (R²)", "accounts for"
        ),
        importance="fall in the targets' mean R²",
        shap_importance="share of the SHAP values' mean size, averaged over the targets",
        title="regression",
        report_title="Predicting {outputs}",
        output="target",
        part="target",
        training_loss="squared error in standard deviations",
    )

    @property
    def estimator_task(self) -> Task:
        return REGRESSION

    def read_y(self, y: Any, expected: Expected) -> TargetValues:
        columns = several_columns(y, expected.n_rows).in_order(expected.column_names)
        return TargetValues(y=columns.numbers(), column_names=columns.names)

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        pairs = zip(truth.y.T, predictions.T, strict=True)
        parts = [number_metrics(y, column, truth.weights) for y, column in pairs]
        # R² comes first, since it alone does not depend on the targets' units.
        return truth.mean_over_outputs(parts, ["r2", "rmse", "mae"])


MULTIOUTPUT = Multioutput()
