"""Each task's metrics: over all its rows, and by class, target, label, quantile or time."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.dataset.targets import Targets
from woodlot.inspection.evaluate.thresholds import classes_at
from woodlot.inspection.printing.formatting import number_text
from woodlot.metrics.ranking import ranking_metrics
from woodlot.metrics.standard import class_metrics, mean_of_known, number_metrics, quantile_metrics
from woodlot.metrics.survival import (
    brier_scores,
    concordance_index,
    kaplan_meier,
    mean_over_time,
    usual_times,
)
from woodlot.model.ensemble import Model
from woodlot.objectives import built_in_objective
from woodlot.tasks import REGRESSION

Metrics = dict[str, float]


@dataclass(frozen=True)
class Figures:
    overall: Metrics
    """The one to judge by comes first."""
    parts: dict[str, Metrics] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores a model's predictions, or its baseline's, on some rows."""

    predictor: Predictor
    params: dict[str, Any]
    targets: Targets
    threshold: float | None = None
    positive: int | None = None
    times: Floats | None = None

    @property
    def constant(self) -> Floats:
        """Boosting starts from the best constant for its loss, which may be a quantile."""
        model = self.predictor.model
        if model.imported_from:
            return self._constant_of_rows()
        is_as_it_is = model.family == "boosting" and model.link in ("identity", "sorted")
        return model.first_score if is_as_it_is else model.prior

    @property
    def baseline(self) -> Floats:
        """It has any offset, or the trees would get the credit for that."""
        offset, constant = self.targets.offset, self.constant
        if offset is not None:
            return self.predictor.link(self.predictor.model.first_score + offset)
        return np.broadcast_to(constant, (len(self.targets), len(constant)))

    @property
    def weights(self) -> Floats:
        given = self.targets.sample_weight
        return np.ones(len(self.targets)) if given is None else given / given.max()

    def of_baseline(self) -> Figures:
        if self.predictor.model.task.name == "survival":
            return self._survival(self.baseline, is_baseline=True)
        return self.of(self.baseline)

    def of(self, predictions: Floats) -> Figures:
        """They have been through the link."""
        model, y, weights = self.predictor.model, self.targets.y, self.weights
        match model.task.name:
            case "classification":
                overall, parts = self._classes(y, predictions)
                return Figures(overall, dict(zip(map(str, model.classes), parts, strict=True)))
            case "regression":
                standard = number_metrics(y, predictions[:, 0], weights)
                return Figures(self._own_loss(predictions) | standard)
            case "ranking":
                assert self.targets.groups is not None
                return Figures(ranking_metrics(y, predictions[:, 0], self.targets.groups, weights))
            case "survival":
                return self._survival(predictions)
            case "quantiles":
                pairs = zip(predictions.T, model.measures["quantiles"], strict=True)
                parts = [quantile_metrics(y, own, weights, quantile) for own, quantile in pairs]
                return _averaged(model, parts, ["pinball_loss"])
            case "multioutput":
                pairs = zip(y.T, predictions.T, strict=True)
                parts = [number_metrics(*pair, weights) for pair in pairs]
                # R² alone does not depend on the targets' units.
                return _averaged(model, parts, ["r2", "rmse", "mae"])
            case _:
                second, pairs = replace(self, positive=1), zip(y.T, predictions.T, strict=True)
                parts = [
                    second._classes(truth.astype(np.int32), np.column_stack([1 - p, p]))[0]
                    for truth, p in pairs
                ]
                return _averaged(model, parts, list(parts[0]))

    def _constant_of_rows(self) -> Floats:
        """An imported model keeps nothing of its training rows."""
        model, y, weights = self.predictor.model, self.targets.y, self.weights
        if model.task.name == "classification":
            return np.bincount(y, weights, len(model.classes)) / weights.sum()
        by_loss = {"absolute_error": 0.5, "quantile": self.params.get("quantile")}
        quantiles = model.measures.get("quantiles", by_loss.get(self.params.get("loss", "")))
        if quantiles is None:
            return np.atleast_1d(np.average(y, axis=0, weights=weights))
        return np.quantile(y, np.atleast_1d(quantiles), weights=weights, method="inverted_cdf")

    def _classes(self, y: NDArray[Any], probabilities: Floats) -> tuple[Metrics, list[Metrics]]:
        predicted, k = probabilities.argmax(axis=1), self.positive
        if self.threshold is not None and k is not None:
            predicted = classes_at(probabilities, self.threshold, k)
        return class_metrics(y, probabilities, predicted, self.weights, k)

    def _own_loss(self, predictions: Floats) -> Metrics:
        if self.predictor.model.family != "boosting":
            return {}
        params = {"quantile": None, "power": None} | self.params
        own = built_in_objective(params, REGRESSION, 0).metric(self.baseline)
        assert own is not None
        return {own.name: own.compute(self.targets.y, predictions, self.weights)}

    def _survival(self, risks: Floats, is_baseline: bool = False) -> Figures:
        event, time, weights = self.targets.event, self.targets.y, self.weights
        assert event is not None
        at = usual_times(event, time, weights) if self.times is None else self.times
        by_time = (self.predictor.survival(risks, own)[:, 0] for own in at[:, None])
        chances = kaplan_meier(event, time, weights, at) if is_baseline else by_time
        scores = brier_scores(event, time, weights, at, chances)
        overall = {
            "concordance": concordance_index(event, time, risks[:, 0], weights),
            "brier_score": mean_over_time(at, scores),
        }
        pairs = zip(at.tolist(), scores.tolist(), strict=True)
        return Figures(overall, {number_text(t): {"brier_score": score} for t, score in pairs})


def _averaged(model: Model, parts: list[Metrics], names: list[str]) -> Figures:
    overall = {name: mean_of_known([part[name] for part in parts]) for name in names}
    return Figures(overall, dict(zip(model.output_names, parts, strict=True)))
