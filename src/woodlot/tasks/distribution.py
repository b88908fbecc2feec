"""Predicting the whole distribution of one number. Training reads its y as regression does."""

from dataclasses import dataclass, replace

import numpy as np

from woodlot.arrays import Floats
from woodlot.metrics.standard import number_metrics
from woodlot.tasks.regression import REGRESSION, Regression
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth


@dataclass(frozen=True)
class Distribution(Regression):
    """The raw score gives the mean, and the model's `dispersion` the second parameter."""

    name = "distribution"
    forms = (("boosting", "sum", "identity"), ("boosting", "sum", "exp"))
    has_dispersion = True
    wording = replace(
        Regression.wording,
        aim="It predicts the distribution of {target}, with a mean and a spread for each row.",
        title="distributional regression",
        report_title="Predicting the distribution of {target}",
        baseline="The baseline gives every row one distribution, with a mean of {constant}.",
        offset_baseline="The baseline is the offset plus a constant, with one dispersion.",
        training_loss="of the means alone",
    )

    @property
    def estimator_task(self) -> Task:
        return REGRESSION

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        if truth.dispersions is None:  # Only the means are being evaluated, as in a learning curve.
            return super().metrics(truth, predictions)
        return _figures(truth, predictions[:, 0], truth.dispersions)

    def baseline_metrics(self, truth: Truth, baseline: Floats) -> Figures:
        if truth.dispersions is not None:
            truth = replace(truth, dispersions=np.full(len(baseline), truth.baseline_dispersion))
        return self.metrics(truth, baseline)


DISTRIBUTION = Distribution()


def _figures(truth: Truth, means: Floats, dispersions: Floats) -> Figures:
    family, y, weights = truth.family, truth.y, truth.weights
    assert family is not None
    family.check(y)
    by_row = {
        "log_score": family.log_scores(y, means, dispersions),
        "crps": family.crps(y, means, dispersions),
    }
    scores = {name: float(np.average(values, weights=weights)) for name, values in by_row.items()}
    return Figures(scores | number_metrics(y, means, weights))
