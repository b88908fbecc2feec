"""Predicting several quantiles of one number. Training reads its y as regression does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from woodlot.arrays import Floats
from woodlot.tasks.regression import REGRESSION
from woodlot.tasks.task import Task


@dataclass(frozen=True)
class Quantiles(Task):
    name = "quantiles"
    objective = "multi_quantile"
    # XGBoost's quantiles are not sorted, and so may cross.
    forms = (("boosting", "sum", "sorted"), ("boosting", "sum", "identity"))
    measures = ("quantiles",)
    has_several_outputs = True

    @property
    def estimator_task(self) -> Task:
        return REGRESSION

    def output_names(
        self, n_outputs: int, column_names: tuple[str, ...], measures: Mapping[Any, Floats]
    ) -> tuple[str, ...]:
        return tuple(f"quantile {q:g}" for q in measures["quantiles"])

    def offset_width(self, n_outputs: int) -> int:
        return 1


QUANTILES = Quantiles()
