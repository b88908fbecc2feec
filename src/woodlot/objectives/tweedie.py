"""The deviances of counts and amounts, whose raw score is the logarithm of the mean."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.growing import CoreObjective
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.metrics.metric import Metric
from woodlot.objectives.leaf_rows import LeafRows
from woodlot.objectives.objective import Objective

_LARGEST_OFFSET = 80.0
"""The largest offset. Its exponential is about the most that a float32 gradient holds."""


@dataclass(frozen=True)
class Tweedie(Objective):
    name = "tweedie"
    link = "exp"
    follows_outliers = True
    parameters: ClassVar[tuple[str, ...]] = ("power",)
    power: float = 1.5

    def check_targets(self, data: Dataset) -> None:
        targets, communicator = data.targets, data.communicator
        parts = np.split(targets.y, [data.training_rows.stop])
        for name, y in zip(("y", "y_val"), parts, strict=True):
            least = communicator.min(y.min(initial=np.inf))
            if least < 0 or (least == 0 and self.power == 2):
                need = "above zero" if self.power == 2 else "of zero or more"
                raise ValueError(
                    f"loss={self.name!r} needs a target {need}, but {name} holds {least:g}."
                )
        if data.prior[0] == 0:
            raise ValueError(f"loss={self.name!r} needs a target above zero in at least one row.")
        if targets.offset is not None:
            size = communicator.max(np.abs(targets.offset).max(initial=0.0))
            if size > _LARGEST_OFFSET:
                raise ValueError(
                    f"The offset reaches ±{size:g}, but with loss={self.name!r} it is a logarithm, "
                    f"of at most ±{_LARGEST_OFFSET:g}. For an exposure, pass its logarithm."
                )

    def first_score(self, data: Dataset) -> Floats:
        y, offset = data.targets.y, data.targets.offset
        if offset is None:
            return np.log(data.prior)
        observed = y * apply_link("exp", (1 - self.power) * offset)[:, 0]
        expected = apply_link("exp", (2 - self.power) * offset)[:, 0]
        return np.log([data.mean(observed) / data.mean(expected)])

    def first_residuals(self, data: Dataset) -> Floats:
        scores = data.targets.plus_offset(self.first_score(data)[None])
        factors = apply_link("exp", (1 - self.power) * scores)[:, 0]
        return (data.targets.y - apply_link("exp", scores)[:, 0]) * factors

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        # The general formula divides by zero at the two ends.
        if self.power == 1:
            return CoreObjective("poisson", [self.gradient_unit(data)])
        if self.power == 2:
            return CoreObjective("gamma", [])
        return CoreObjective("tweedie", [self.power, self.gradient_unit(data)])

    def leaf_values(self, rows: LeafRows) -> Floats:
        """Return the shorter of Newton's step and the exact one, which may be infinite."""
        steps = rows.newton_steps()
        with np.errstate(divide="ignore", invalid="ignore"):
            exact = np.log1p((2 - self.power) * steps) - np.log1p((1 - self.power) * steps)
        return np.where(np.abs(exact) < np.abs(steps), exact, steps)

    def gradient_unit(self, data: Dataset) -> float:
        """Return the factor that gives an average row a hessian of about 1."""
        return math.exp((self.power - 2) * np.log(data.prior)[0])

    def metric(self, baseline: Floats) -> Metric:
        def deviance(y: Floats, predictions: Floats, weights: Floats | None) -> float:
            from sklearn.metrics import mean_tweedie_deviance

            means = predictions[:, 0]
            if means.min() <= 0 or y.min() < 0 or (y.min() == 0 and self.power == 2):
                return math.nan
            return float(mean_tweedie_deviance(y, means, sample_weight=weights, power=self.power))

        return Metric(f"{self.name}_deviance", deviance)


@dataclass(frozen=True)
class Poisson(Tweedie):
    name = "poisson"
    parameters = ()
    power: float = 1.0


@dataclass(frozen=True)
class Gamma(Tweedie):
    name = "gamma"
    parameters = ()
    power: float = 2.0
