"""The losses that have a raw score for each of several targets, labels or quantiles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.growing import CoreObjective
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Model
from woodlot.objectives.classification import BinaryLogLoss
from woodlot.objectives.leaf_rows import LeafRows
from woodlot.objectives.objective import Objective
from woodlot.objectives.regression import Quantile, SquaredError
from woodlot.tasks import CLASSIFICATION, QUANTILES


class MultiSquaredError(Objective):
    """Squared error in each target's standard deviations, so that its unit does not matter."""

    name = "multi_squared_error"
    follows_outliers = True

    def first_score(self, data: Dataset) -> Floats:
        return data.prior if data.targets.offset is None else data.means(data.targets.less_offset())

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return CoreObjective(self.name, self._deviations(data, first_score).tolist())

    def by_raw_score(self, data: Dataset) -> Iterator[tuple[Objective, Dataset]]:
        for k in range(data.targets.n_raw_scores):
            yield SquaredError(), replace(data, targets=data.targets.one_target(k))

    def leaf_values(self, rows: LeafRows) -> Floats:
        return rows.totals(rows.weights * rows.errors) / (rows.totals(rows.weights) + rows.l2)

    def gradient_unit(self, data: Dataset) -> Floats:
        return 1 / self._deviations(data, self.first_score(data))

    def _deviations(self, data: Dataset, first_score: Floats) -> Floats:
        deviations = np.sqrt(data.means((data.targets.less_offset() - first_score) ** 2))
        return np.where(deviations > 0, deviations, 1.0)


class MultiLabelLogLoss(Objective):
    name = "multi_label_log_loss"
    link = "sigmoid"

    def first_score(self, data: Dataset) -> Floats:
        targets, scores = data.targets, []
        for k, labels in enumerate(targets.y.T):
            offset = None if targets.offset is None else targets.offset[:, [k]]
            one = replace(targets, task=CLASSIFICATION, y=labels.astype(np.int32), offset=offset)
            scores.append(BinaryLogLoss().first_score(replace(data, targets=one)))
        return np.concatenate(scores)


@dataclass(frozen=True)
class MultiQuantile(Objective):
    """The pinball loss of several quantiles. Prediction sorts them, which can only lower it."""

    name = "multi_quantile"
    link = "sorted"
    quantiles: tuple[float, ...]

    def __post_init__(self) -> None:
        if any(low >= high for low, high in pairwise(self.quantiles)):
            raise ValueError(
                f"quantile must ascend, as predictions will, not {list(self.quantiles)!r:.120}."
            )

    def first_score(self, data: Dataset) -> Floats:
        return np.concatenate([Quantile(q).first_score(data) for q in self.quantiles])

    def core(self, data: Dataset, first_score: Floats) -> CoreObjective:
        return CoreObjective(self.name, list(self.quantiles))

    def by_raw_score(self, data: Dataset) -> Iterator[tuple[Objective, Dataset]]:
        return ((Quantile(q), data) for q in self.quantiles)

    def leaf_values(self, rows: LeafRows) -> Floats:
        return rows.error_quantiles(self.quantiles[rows.output])

    def resolved_parameters(self) -> dict[str, Any]:
        return {"loss": "quantile"}

    def finish(self, model: Model, data: Dataset, scores: Callable[[], Floats]) -> Model:
        measures = {**model.measures, "quantiles": np.array(self.quantiles)}
        return replace(model, task=QUANTILES, measures=measures)
