"""The losses of an error in the target's own unit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.growing import CoreObjective
from woodlot.dataset.dataset import Dataset
from woodlot.metrics.metric import Metric
from woodlot.objectives.leaf_rows import LeafRows
from woodlot.objectives.objective import Objective


class SquaredError(Objective):
    name = "squared_error"
    follows_outliers = True

    def first_score(self, data: Dataset) -> Floats:
        if data.targets.offset is None:
            return data.prior
        return np.array([data.mean(data.targets.less_offset())])

    def first_residuals(self, data: Dataset) -> Floats:
        return data.targets.less_offset() - self.first_score(data)

    def metric(self, baseline: Floats) -> Metric:
        return Metric("rmse", lambda y, p, w: math.sqrt(_mean((y - p[:, 0]) ** 2, w)))


class AbsoluteError(Objective):
    name = "absolute_error"

    def first_score(self, data: Dataset) -> Floats:
        return np.array([data.quantile(data.targets.less_offset(), 0.5)])

    def by_raw_score(self, data: Dataset) -> Iterator[tuple[Objective, Dataset]]:
        yield Quantile(0.5), data

    def leaf_values(self, rows: LeafRows) -> Floats:
        return rows.error_quantiles(0.5)

    def metric(self, baseline: Floats) -> Metric:
        return Metric("mae", lambda y, p, w: _mean(np.abs(y - p[:, 0]), w))


@dataclass(frozen=True)
class Quantile(Objective):
    name = "quantile"
    parameters = ("quantile",)
    quantile: float = math.nan

    def __post_init__(self) -> None:
        if math.isnan(self.quantile):
            raise ValueError("loss='quantile' needs the quantile to predict, such as quantile=0.9.")

    def first_score(self, data: Dataset) -> Floats:
        return np.array([data.quantile(data.targets.less_offset(), self.quantile)])

    def first_residuals(self, data: Dataset) -> Floats:
        errors = data.targets.less_offset() - self.first_score(data)
        residuals, is_tied = (
            np.where(errors < 0, self.quantile - 1, self.quantile),
            (errors == 0).astype(np.float64),
        )
        # The loss has a corner at an error of 0. Such rows take the slope that balances the others.
        return residuals - is_tied * data.mean(residuals) / (data.mean(is_tied) or 1.0)

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return CoreObjective(self.name, [self.quantile])

    def leaf_values(self, rows: LeafRows) -> Floats:
        return rows.error_quantiles(self.quantile)

    def metric(self, baseline: Floats) -> Metric:
        def pinball(y: Floats, predictions: Floats, weights: Floats | None) -> float:
            errors = y - predictions[:, 0]
            return _mean(errors * (self.quantile - (errors < 0)), weights)

        return Metric("pinball_loss", pinball)


@dataclass(frozen=True)
class Huber(AbsoluteError):
    """Huber's loss. The errors before any tree set its limit, so that rounds stay comparable."""

    name = "huber"
    parameters = ("quantile",)
    quantile: float = 0.9
    """The share of the errors that count as small."""

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        limit = data.quantile(np.abs(data.targets.less_offset() - first_score[0]), self.quantile)
        return CoreObjective(self.name, [self.quantile, limit or math.inf])

    def leaf_values(self, rows: LeafRows) -> Floats:
        errors, weights, medians = rows.errors, rows.weights, rows.error_quantiles(0.5)
        limit = np.quantile(np.abs(errors), self.quantile, weights=weights, method="inverted_cdf")
        clipped = (errors - medians[rows.leaves]).clip(-(limit or math.inf), limit or math.inf)
        return medians + rows.totals(weights * clipped) / rows.totals(weights)

    def metric(self, baseline: Floats) -> Metric:
        def huber(y: Floats, predictions: Floats, weights: Floats | None) -> float:
            first_errors = np.abs(y - baseline[:, 0])
            limit = np.quantile(first_errors, self.quantile, weights=weights, method="inverted_cdf")
            sizes = np.abs(y - predictions[:, 0])
            small = np.minimum(sizes, limit)
            return _mean(small * (sizes - small / 2), weights)

        return Metric("huber_loss", huber)


def _mean(values: Floats, weights: Floats | None) -> float:
    return float(np.average(values, weights=weights))
